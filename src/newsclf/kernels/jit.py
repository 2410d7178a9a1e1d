"""How kernels are compiled, and cached for the next process."""

import hashlib
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core import caching
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

from newsclf.console import note
from newsclf.kernels.compilers import HelperCompiler, KernelCompiler

# Reordering sums lets loops vectorise. NaN and infinity keep their meaning, so a diverged run still shows.
FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
OPTIONS = {"nogil": True, "fastmath": FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _cache_folder() -> str | None:
    """Named after the source of all the kernels: numba checks only a kernel's own file, not the helpers it inlines."""
    kernels = Path(__file__).parent
    source = b"".join(path.read_bytes() for path in sorted(kernels.glob("*.py")))
    name = f"newsclf-{hashlib.sha256(numba.__version__.encode() + source).hexdigest()[:16]}"
    for root in filter(None, [numba.config.CACHE_DIR, user_cache_dir("numba", False), kernels / "__pycache__"]):
        with suppress(OSError):
            Path(root, name).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=Path(root, name)).close()
            return str(Path(root, name))
    return None


class _Locator(caching.InTreeCacheLocator):
    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Any:
        return cls(function, file) if _cache_folder() else None

    def get_cache_path(self) -> str | None:
        return _cache_folder()


class _Located(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)  # numba's setting, NUMBA_CACHE_LOCATOR_CLASSES, would move other packages' caches


class _Cache(caching.FunctionCache):
    _impl_class = _Located


class _QuickCache(_Cache):
    """numba readies its compiler, and imports SciPy, before it loads cached code, which needs only the runtime."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():  # on Windows, another process may hold the file
            if loaded := self._load_overload(signature, context):
                return loaded
        if sys.stderr.isatty():
            _announce_compiling()
        return None


@cache
def _announce_compiling() -> None:
    note("Compiling code for this CPU. Later runs skip this wait.")


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use, release the GIL, and keep the machine code for the next process."""
    compiled = numba.njit(function, pipeline_class=KernelCompiler, **OPTIONS | options)
    with suppress(RuntimeError):  # no cache folder is writable
        compiled._cache = (_Cache if options.get("parallel") else _QuickCache)(function)
    return compiled


def holding_the_gil(function: Callable[..., Any]) -> Any:
    """A borrowing kernel that reads Python objects."""
    return kernel(function, nogil=False, _nrt=False)


def helper(function: Callable[..., Any], **options: Any) -> Any:
    """A function that allocates nothing, and that only kernels may call: it has no wrapper for Python."""
    return numba.njit(function, pipeline_class=HelperCompiler, no_cpython_wrapper=True, _nrt=False, **OPTIONS | options)


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that is pasted into the kernels that call it."""
    return helper(function, forceinline=True)


def threaded(function: Callable[..., Any]) -> Any:
    """A kernel whose `prange` loops use numba's threads. For training only: those threads do not survive a fork."""
    return kernel(function, parallel=True)


def borrowing(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, so it can do without the atomic reference counts of its arrays."""
    return kernel(function, _nrt=False)


def awaits_caching(compiled: Any) -> bool:
    """Whether there is a cache, and it lacks this kernel."""
    return bool(folder := _cache_folder()) and not any(Path(str(folder)).glob(f"*.{compiled.__name__}-*.nbi"))


def without_dispatch(call: partial) -> partial:
    """The same call of a kernel, with its arguments' types looked up once. That takes longer than a short text does."""
    return partial(call.func.compile(tuple(map(numba.typeof, call.args))), *call.args)  # type: ignore[attr-defined]
