"""The one place that sets numba's options.

Kernels run without the GIL and without reference counting, so they cannot allocate:
Python passes in every buffer.
"""

import logging
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar, cast

from rtdp_planner.errors import MissingDependencyError

try:
    import numba
    from numba.extending import overload, register_jitable
except (ImportError, AttributeError) as error:  # The second comes of an old `coverage`.
    raise MissingDependencyError(
        f"numba cannot be imported ({error}). Install it beside the numpy you have with: "
        "python3 -m pip install --user --break-system-packages 'numba<0.69' 'coverage>=7.6.1' "
        "\"numpy==$(python3 -c 'import numpy; print(numpy.__version__)')\""
    ) from error

F = TypeVar("F", bound=Callable[..., Any])

THREADS: int = numba.config.NUMBA_NUM_THREADS
"""The cores that the process may use, unless `NUMBA_NUM_THREADS` is set."""


def _extra(module: str, name: str) -> Any:
    """A speed-up that rests on numba's internals; None if those have moved."""
    try:
        return getattr(import_module(f"rtdp_planner.jit.{module}"), name)
    except (ImportError, AttributeError, TypeError) as error:
        text = "starting is slower with numba %s (%s); install numba<0.69"
        logging.getLogger(__name__).warning(text, numba.__version__, error)
        return None


_CACHE, _COMPILER = _extra("cache", "SourceCache"), _extra("linking", "HelperCompiler")
# Without forced inlining, or with reference counting, a backup is ten times slower.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_HELPER = {**_OPTIONS, "pipeline_class": _COMPILER} if _COMPILER else _OPTIONS
_INLINED = {**_HELPER, "forceinline": True}


def kernel(function: F) -> F:
    """Compile a function that Python calls, and cache it on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    if _CACHE and not numba.config.DISABLE_JIT:
        compiled._cache = _CACHE(function)
    return cast(F, compiled)


def inline(function: F) -> F:
    """Let kernels call a helper, inlined. From Python it stays a plain function."""
    return cast(F, register_jitable(**_INLINED)(function))


def subroutine(function: F) -> F:
    """Like `inline`, for a large helper that is called from several places."""
    return cast(F, register_jitable(**_HELPER)(function))


def dispatched_or(default: Callable[..., Any] | None) -> Callable[[F], F]:
    """Make `name(owner, ...)` compile to the method `name` of the owner's NamedTuple class.

    An owner without such a method gets `default`.
    """

    def register(function: F) -> F:
        @overload(function, jit_options=_INLINED, strict=False)
        def _pick(owner: Any, *arguments: Any) -> Any:
            return getattr(getattr(owner, "instance_class", None), function.__name__, default)

        return function

    return register


def dispatched(function: F) -> F:
    """Like `dispatched_or`, for a method that every owner has."""
    return dispatched_or(None)(function)
