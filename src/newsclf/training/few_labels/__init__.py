"""Learning from class names, a few labelled rows and unlabelled text, through a sentence encoder."""
