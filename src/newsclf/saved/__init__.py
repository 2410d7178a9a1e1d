"""The model folder: its format, and how it is written and opened."""
