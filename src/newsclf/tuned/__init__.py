"""The tuned CPU path: the plain models' own weights and layers, run without padding."""
