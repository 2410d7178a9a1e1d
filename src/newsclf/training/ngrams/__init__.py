"""Fitting models on n-gram features."""
