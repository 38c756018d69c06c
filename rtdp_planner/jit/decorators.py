"""The one place that sets numba's options.

Kernels run without the GIL and without reference counting, so they cannot allocate:
Python passes in every buffer.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from rtdp_planner.errors import MissingDependencyError

try:
    import numba
    from numba.extending import overload, register_jitable

    from rtdp_planner.jit.cache import SourceCache
    from rtdp_planner.jit.linking import HelperCompiler
except ImportError as error:
    raise MissingDependencyError(
        f"numba cannot be imported ({error}). Install it beside the numpy you have with: "
        "python3 -m pip install --user --break-system-packages numba "
        "\"numpy==$(python3 -c 'import numpy; print(numpy.__version__)')\""
    ) from error

F = TypeVar("F", bound=Callable[..., Any])

# Without forced inlining, or with reference counting, a backup is ten times slower.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_HELPER = {**_OPTIONS, "pipeline_class": HelperCompiler}
_INLINED = {**_HELPER, "forceinline": True}


def kernel(function: F) -> F:
    """Compile a function that Python calls, and cache it on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    if not numba.config.DISABLE_JIT:
        compiled._cache = SourceCache(function)
    return cast(F, compiled)


def inline(function: F) -> F:
    """Let kernels call a helper, inlined. From Python it stays a plain function."""
    return cast(F, register_jitable(**_INLINED)(function))


def subroutine(function: F) -> F:
    """Like `inline`, for a large helper that is called from several places."""
    return cast(F, register_jitable(**_HELPER)(function))


def chosen(function: Callable[..., Any]) -> Callable[[F], F]:
    """Decorates a function from argument types to the helper that kernels inline for `function`."""
    return cast(Callable[[F], F], overload(function, jit_options=_INLINED, strict=False))


def dispatched(function: F) -> F:
    """Make `name(owner, ...)` compile to the method `name` of the owner's NamedTuple class."""

    @chosen(function)
    def _pick(owner: Any, *arguments: Any) -> Any:
        return getattr(owner.instance_class, function.__name__)

    return function
