"""Plots, pages, the model card and word maps."""
