"""numba's compiler, less the work that our kernels do not need. That halves the wait of a first run."""

import gc
from collections.abc import Callable
from typing import Any

from numba.core import codegen, compiler


class _OptimisedWhole(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """The passes over the linked module do all that these do, unless there are reference counts to prune."""


class _OnlyLinked(_OptimisedWhole):
    """A helper's LLVM code. numba would optimise and assemble it alone too, and again in each helper that calls it."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class KernelCompiler(compiler.Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        if not self.state.flags.nrt:
            self.state.library = _OptimisedWhole(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()  # compiling makes millions of objects, and each collection would go through them all
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class HelperCompiler(compiler.Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _OnlyLinked(self.state.targetctx.codegen(), function.__qualname__)
        # numba knows compiled code by a built-in function of its own, for Python to call. This one only raises.
        self.state.targetctx.get_executable = lambda *_: {}.popitem
        return super().compile_extra(function)
