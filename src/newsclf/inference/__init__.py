"""A saved folder in, labels out."""
