"""The validated recipe: everything that decides a run."""
