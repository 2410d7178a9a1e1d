"""Fitting models by gradient descent, through `Trainer`."""
