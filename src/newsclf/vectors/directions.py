"""Vectors as directions."""

import numpy as np


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each vector at length 1. A vector of zeros stays as it is."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-9)
