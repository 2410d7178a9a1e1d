"""Memory for the tables that kernels read at random."""

import numpy as np

HUGE_PAGE = 1 << 21
SMALL = 1 << 16


def for_lookups(array: np.ndarray) -> np.ndarray:
    """A copy that starts on a huge page, since on small pages most lookups would also miss the TLB.

    NumPy asks the system for huge pages for any allocation of 4 MB or more.
    """
    if array.nbytes < SMALL:
        return np.ascontiguousarray(array)
    memory = np.empty(array.nbytes + 2 * HUGE_PAGE, np.uint8)
    copy = memory[-memory.ctypes.data % HUGE_PAGE :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
