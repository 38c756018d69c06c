"""The one place that sets numba's options.

Kernels run without the GIL and without reference counting, so they cannot allocate:
Python passes in every buffer.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from rtdp_planner.errors import MissingDependencyError

try:
    import numba
    from numba.core import caching, types
    from numba.core.runtime import rtsys
    from numba.extending import overload, register_jitable
except ImportError as error:
    raise MissingDependencyError(
        f"numba cannot be imported ({error}). Install it beside the numpy you have with: "
        "python3 -m pip install --user --break-system-packages numba "
        "\"numpy==$(python3 -c 'import numpy; print(numpy.__version__)')\""
    ) from error

F = TypeVar("F", bound=Callable[..., Any])

_PACKAGE = __name__.partition(".")[0]
_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rf"^from ({_PACKAGE}[\w.]*) import \(?\s*(\w+)", re.MULTILINE)
# Without forced inlining, or with reference counting, a backup is ten times slower.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}
_INLINED = {**_OPTIONS, "forceinline": True}


def kernel(function: F) -> F:
    """Compile a function that Python calls, and cache it on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    if not numba.config.DISABLE_JIT:
        compiled._cache = _SourceCache(function)
    return cast(F, compiled)


def inline(function: F) -> F:
    """Let kernels call a helper, inlined. From Python it stays a plain function."""
    return cast(F, register_jitable(**_INLINED)(function))


def subroutine(function: F) -> F:
    """Like `inline`, for a large helper that is called from several places."""
    return cast(F, register_jitable(**_OPTIONS)(function))


def vectorised(function: F) -> F:
    """Like `inline`, for arithmetic that never meets NaN and may fuse multiplies with adds."""
    return cast(F, register_jitable(**_INLINED, fastmath={"contract", "nnan", "nsz"})(function))


def dispatched(function: F) -> F:
    """Make `name(owner, ...)` compile to the method `name` of the owner's NamedTuple class."""

    @overload(function, jit_options=_INLINED, strict=False)
    def _pick(owner: Any, *arguments: Any) -> Any:
        return getattr(owner.instance_class, function.__name__)

    return function


class _SourceCache(caching.FunctionCache):
    """A disk cache with one entry for each digest of argument types and sources.

    Numba's own cache watches only the kernel's file, so it goes stale when a callee changes;
    it names argument classes in an index that other processes may fail to import; and two
    processes that compile different signatures at once can swap each other's entries.
    """

    def _index_key(self, sig: Any, codegen: Any) -> str:
        return self._digest

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if self._select(sig, target_context.codegen()):
            # The base class first loads the whole compiler, 0.3 s that a cached kernel can spare.
            rtsys.initialize(target_context)
            with self._guard_against_spurious_io_errors():
                return self._load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        if self._select(sig, data.library.codegen):
            super().save_overload(sig, data)

    def _select(self, signature: Any, codegen: Any) -> bool:
        """Point at the signature's entry. Code from outside the package is never cached."""
        modules = {self._py_func.__module__, *_class_modules(signature)}
        if any(module.partition(".")[0] != _PACKAGE for module in modules):
            return False
        facts = (str(signature), codegen.magic_tuple(), numba.config.BOUNDSCHECK, _sources(modules))
        self._digest = hashlib.sha256(repr(facts).encode()).hexdigest()[:20]
        self._cache_file = caching.IndexDataCacheFile(
            self._cache_path, f"{self._impl.filename_base}.{self._digest}", self._digest
        )
        return True


def _class_modules(argument_types: Any) -> Iterator[str]:
    for argument in argument_types:
        if isinstance(argument, types.BaseNamedTuple):
            yield argument.instance_class.__module__
        if isinstance(argument, types.BaseTuple):
            yield from _class_modules(argument)


def _sources(modules: set[str]) -> dict[str, str]:
    """Digests of the modules, and of all that they import from the package."""
    found, pending = set(modules), list(modules)
    while pending:
        for parent, name in _IMPORT.findall(_source(pending.pop())):
            fresh = {parent, f"{parent}.{name}"} - found
            found |= fresh
            pending += fresh
    return {name: hashlib.sha256(_source(name).encode()).hexdigest() for name in sorted(found)}


@cache
def _source(module: str) -> str:
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_text(encoding="utf-8") if path.is_file() else ""
