"""Memory for the tables that kernels read at random."""

import math
from typing import Any

import numpy as np

HUGE_PAGE = 1 << 21
SMALL = 1 << 16


def zeros_for_lookups(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that start on a huge page, since on small pages most lookups would also miss the TLB.

    NumPy asks the system for huge pages for any allocation of 4 MB or more.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < SMALL:
        return np.zeros(shape, dtype)
    memory = np.zeros(size + 2 * HUGE_PAGE, np.uint8)
    return memory[-memory.ctypes.data % HUGE_PAGE :][:size].view(dtype).reshape(shape)


def for_lookups(array: np.ndarray) -> np.ndarray:
    copy = zeros_for_lookups(array.shape, array.dtype)
    copy[...] = array
    return copy
