"""How kernels are compiled."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from newsclf.console import note

# Reordering sums lets loops vectorise. NaN and infinity keep their meaning, so a diverged run still shows.
FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


class _QuickCache(FunctionCache):
    """numba readies its compiler, and imports SciPy, before it loads cached code, which needs only the runtime."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        loaded = self._load_overload(signature, context)
        if loaded is None and sys.stderr.isatty():
            _announce_compiling()
        return loaded


@cache
def _announce_compiling() -> None:
    note("Compiling code for this CPU. Later runs skip this wait.")


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use, release the GIL, and keep the machine code for the next process."""
    compiled = numba.njit(function, **{"nogil": True, "fastmath": FAST_MATH, "error_model": "numpy"} | options)
    with suppress(RuntimeError):  # neither the install nor the home folder is writable
        compiled._cache = (FunctionCache if options.get("parallel") else _QuickCache)(function)
    return compiled


def holding_the_gil(function: Callable[..., Any]) -> Any:
    """A kernel that reads Python objects."""
    return kernel(function, nogil=False)


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that is pasted into the kernels that call it."""
    return kernel(function, inline="always")


def threaded(function: Callable[..., Any]) -> Any:
    """A kernel whose `prange` loops use numba's threads. For training only: those threads do not survive a fork."""
    return kernel(function, parallel=True)


def borrowing(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, so it can do without the atomic reference counts of its arrays."""
    return kernel(function, _nrt=False)
