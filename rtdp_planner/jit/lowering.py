"""Teaching numba a vector type, and functions whose code is given as LLVM instructions."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, config, types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast, models, register_model

from rtdp_planner.jit.decorators import F

WIDTH = 32
INT32 = ir.IntType(32)

Pointers = Callable[[Any, int], Any]
"""An array as `emit` gets it: from an index and a count to a pointer to that many elements."""


class VectorType(types.Type):
    """`WIDTH` elements, which LLVM spreads over whatever SIMD registers the processor has."""

    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Vector({element})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, WIDTH))


@lower_cast(types.Number, VectorType)
def _copies(context: Any, builder: Any, source: Any, target: VectorType, number: Any) -> Any:
    blank = context.get_value_type(target)(ir.Undefined)
    number = context.cast(builder, number, source, target.element)
    return shuffle(builder, builder.insert_element(blank, number, INT32(0)), blank, [0] * WIDTH)


def shuffle(builder: Any, a: Any, b: Any, picks: Sequence[int]) -> Any:
    """The picked elements of `a` followed by `b`."""
    return builder.shuffle_vector(a, b, ir.VectorType(INT32, len(picks))(list(picks)))


def lowered(
    signature: Callable[..., Any], emit: Callable[..., Any], *takes: Any
) -> Callable[[F], F]:
    """In a kernel, a call of the function becomes `emit(builder, *arguments)`.

    `signature` maps the arguments' types to the call's, to which they are converted, or to None
    if they do not suit. A function that numba knows already must say what kinds it `takes`.
    """

    def lower(context: Any, builder: Any, typed: Any, arguments: Any) -> Any:
        given = [
            _pointers(context, builder, kind, item) if isinstance(kind, types.Array) else item
            for kind, item in zip(typed.args, arguments, strict=True)
        ]
        result = emit(builder, *given)
        return context.get_dummy_value() if typed.return_type == types.none else result

    def register(function: F) -> F:
        class Template(AbstractTemplate):
            key = function

            def generic(self, arguments: Any, _: Any) -> Any:
                return signature(*map(types.unliteral, arguments))

        infer_global(function, types.Function(Template))
        lower_builtin(function, *takes or [types.VarArg(types.Any)])(lower)
        return function

    return register


def _pointers(context: Any, builder: Any, kind: Any, item: Any) -> Pointers:
    array = context.make_array(kind)(context, builder, item)

    def pointer(first: Any, count: int) -> Any:
        if config.BOUNDSCHECK:
            for end in (first, builder.add(first, first.type(count - 1))):
                cgutils.do_boundscheck(context, builder, end, array.nitems)
        elements = ir.VectorType(context.get_data_type(kind.dtype), count)
        return builder.bitcast(builder.gep(array.data, [first]), elements.as_pointer())

    return pointer
