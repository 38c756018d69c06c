"""Compiling a helper only as far as a kernel needs it.

Numba optimises and assembles every function, although a helper's own machine code never runs:
each kernel links in its instructions and compiles them again. That is half of a first run's wait.
"""

from operator import attrgetter
from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler

# The import fails if a method that is overridden or called below has moved.
attrgetter(
    "_optimize_final_module",
    "_finalize_final_module",
    "_ensure_finalized",
    "get_pointer_to_function",
    "codegen",
)(codegen.JITCodeLibrary)
attrgetter("compile_extra")(compiler.Compiler)


class _Unassembled(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        """Numba asks this to store a pointer in the machine code, of which there is none."""
        return SimpleNamespace(set_env=lambda name, environment: None)


class HelperCompiler(compiler.Compiler):
    """For functions that only kernels call."""

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _Unassembled(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)
