"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Reordering sums lets loops vectorise. NaN and infinity keep their meaning, so a diverged run still shows.
FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use, release the GIL, and keep the machine code for the next process."""
    compiled = numba.njit(function, nogil=True, fastmath=FAST_MATH, error_model="numpy", **options)
    try:
        compiled.enable_caching()
    except RuntimeError:  # neither the install nor the home folder is writable
        return compiled
    return compiled


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that is pasted into the kernels that call it."""
    return kernel(function, inline="always")


def threaded(function: Callable[..., Any]) -> Any:
    """A kernel whose `prange` loops use numba's threads. For training only: those threads do not survive a fork."""
    return kernel(function, parallel=True)


def borrowing(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, so it can do without the atomic reference counts of its arrays."""
    return kernel(function, _nrt=False)
