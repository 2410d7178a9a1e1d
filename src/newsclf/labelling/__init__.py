"""Labelling a pool of texts by hand, with a model that chooses what to ask."""
