"""Vectors for kernels: `WIDTH` floats, 32-bit words or flags.

Floats have `+ - * /`, `abs` and comparisons, words `& | << >> !=`, and flags `& |`. A number beside
a vector stands for a vector of its copies. Each function's body is its meaning in numpy, which runs
when the JIT is off; its decorator gives the instructions that a kernel gets instead.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numpy.typing import NDArray

from rtdp_planner.jit.lowering import INT32, WIDTH, Pointers, VectorType, lowered, shuffle

BLOCK = 8
"""The side of the square that `transpose` takes."""

Vector = Any

_FLAGS, _INDEX = VectorType(types.boolean), types.int64
_LANES = range(WIDTH)
_ALIGNMENT = 4
_CACHE_LINE = 64


def aligned(count: int, dtype: Any, first: int = 0) -> NDArray[Any]:
    """Zeros whose element `first` starts a cache line, so that vectors from there split none."""
    size = np.dtype(dtype).itemsize
    room = np.zeros(count + _CACHE_LINE // size, dtype)
    return room[-(room.ctypes.data + first * size) % _CACHE_LINE // size :][:count]


def _align_stack(builder: Any) -> None:
    """One aligned variable aligns the whole frame. An empty instruction keeps it in use."""
    with builder.goto_entry_block():
        variable = builder.alloca(INT32)
    variable.align = _CACHE_LINE
    builder.asm(ir.FunctionType(ir.VoidType(), [variable.type]), "", "r", [variable], True)


@lowered(types.none, _align_stack)
def align_stack() -> None:
    """For a kernel or subroutine with more vectors than registers.

    The others wait on the stack, where by default most of them split a cache line, and some a page.
    """


def _common(*kinds: Any) -> Any:
    """The one kind of vector among some types."""
    vectors = {kind for kind in kinds if isinstance(kind, VectorType)}
    return vectors.pop() if len(vectors) == 1 else None


def _alike(*kinds: Any, gives: Any = None) -> Any:
    vector = _common(*kinds)
    return vector and (gives or vector)(*[vector] * len(kinds))


def _alike_or_numbers(*kinds: Any) -> Any:
    return _alike(*kinds) or max(kinds)(*[max(kinds)] * len(kinds))


def _is_word(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.IntType)


def _compare(sign: str, builder: Any, a: Any, b: Any) -> Any:
    if _is_word(a):
        return builder.icmp_unsigned(sign, a, b)
    return (builder.fcmp_unordered if sign == "!=" else builder.fcmp_ordered)(sign, a, b)


def _pick(sign: str, builder: Any, *items: Any) -> Any:
    """The least or the most, by a balanced tree."""
    if len(items) == 1:
        return items[0]
    half = len(items) // 2
    a, b = _pick(sign, builder, *items[:half]), _pick(sign, builder, *items[half:])
    return builder.select(builder.fcmp_ordered(sign, a, b), a, b)


def _operators() -> None:
    fused = {"flags": ["contract"]}
    arithmetic: dict[Callable[..., Any], Callable[..., Any]] = {
        operator.add: partial(ir.IRBuilder.fadd, **fused),
        operator.sub: partial(ir.IRBuilder.fsub, **fused),
        operator.mul: partial(ir.IRBuilder.fmul, **fused),
        operator.truediv: ir.IRBuilder.fdiv,
        operator.and_: ir.IRBuilder.and_,
        operator.or_: ir.IRBuilder.or_,
        operator.lshift: ir.IRBuilder.shl,
        operator.rshift: ir.IRBuilder.lshr,
    }
    for function, emit in arithmetic.items():
        lowered(_alike, emit, VectorType, VectorType)(function)
    signs = {
        operator.lt: "<",
        operator.le: "<=",
        operator.gt: ">",
        operator.ge: ">=",
        operator.ne: "!=",
    }
    for function, sign in signs.items():
        typed = partial(_alike, gives=_FLAGS)
        lowered(typed, partial(_compare, sign), VectorType, VectorType)(function)
    lowered(_alike, lambda b, v: _pick(">", b, v, b.fsub(v.type(None), v)), VectorType)(abs)


_operators()


@lowered(_alike_or_numbers, partial(_pick, "<"))
def least(*floats: Any) -> Any:
    """Of numbers, or element by element of vectors."""
    return reduce(np.minimum, floats) if np.ndarray in map(type, floats) else min(floats)


@lowered(_alike_or_numbers, partial(_pick, ">"))
def most(*floats: Any) -> Any:
    return reduce(np.maximum, floats) if np.ndarray in map(type, floats) else max(floats)


def _fold(sign: str, builder: Any, vector: Any) -> Any:
    while half := vector.type.count // 2:
        halves = (shuffle(builder, vector, vector, _LANES[k : k + half]) for k in (0, half))
        vector = _pick(sign, builder, *halves)
    return builder.extract_element(vector, INT32(0))


@lowered(lambda vector: vector.element(vector), partial(_fold, "<"))
def smallest(floats: Vector) -> Any:
    return floats.min()


@lowered(lambda vector: vector.element(vector), partial(_fold, ">"))
def largest(floats: Vector) -> Any:
    return floats.max()


@lowered(lambda flags, a, b: (kind := _common(a, b))(flags, kind, kind), ir.IRBuilder.select)
def where(flags: Vector, chosen: Any, other: Any) -> Vector:
    return np.where(flags, chosen, other)


@lowered(lambda _, like: like(like, like), lambda builder, copies, like: copies)
def filled(number: Any, like: Vector) -> Vector:
    """Copies of a number, in the type of another vector."""
    return np.full_like(like, number)


def _convert(builder: Any, vector: Any, like: Any) -> Any:
    if _is_word(vector):
        return builder.sitofp(vector, like.type)
    narrows = isinstance(like.type.element, ir.FloatType)
    return (builder.fptrunc if narrows else builder.fpext)(vector, like.type)


@lowered(lambda vector, like: like(vector, like), _convert)
def converted(vector: Vector, like: Vector) -> Vector:
    """Floats, or words under 2 ** 31, as floats of another vector's type."""
    return vector.astype(like.dtype)


@lowered(
    lambda: VectorType(types.float64)(),
    lambda _: ir.VectorType(ir.DoubleType(), WIDTH)([float(lane) for lane in _LANES]),
)
def counting() -> Vector:
    """0.0, 1.0, 2.0 and so on."""
    return np.arange(float(WIDTH))


def _packed(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, INT32), ir.IntType(64))


@lowered(_INDEX, _packed)
def bits(flags: Vector) -> int:
    """Bit k is flag k."""
    return int(np.packbits(flags, bitorder="little").view("<u4")[0])


@lowered(_INDEX, lambda builder, flags: builder.ctpop(_packed(builder, flags)))
def count(flags: Vector) -> int:
    return int(flags.sum())


_NOT_ZERO = ir.IntType(1)(1)


@lowered(lambda _: _INDEX(_INDEX), lambda builder, word: builder.cttz(word, _NOT_ZERO))
def lowest_bit(word: int) -> int:
    """Of a word that is not 0."""
    return int(word & -word).bit_length() - 1


@lowered(
    lambda _: _INDEX(_INDEX),
    lambda builder, word: builder.sub(word.type(63), builder.ctlz(word, _NOT_ZERO)),
)
def highest_bit(word: int) -> int:
    return int(word).bit_length() - 1


@lowered(
    lambda _: _FLAGS(types.uint32),
    lambda builder, word: builder.bitcast(word, ir.VectorType(ir.IntType(1), WIDTH)),
)
def flags_of(word: int) -> Vector:
    """The inverse of `bits`."""
    return word >> np.arange(WIDTH) & 1 != 0


@lowered(_alike, lambda builder, vector, end: shuffle(builder, vector, end, [*_LANES[1:], WIDTH]))
def following(vector: Vector, end: Any) -> Vector:
    """Each element's successor, and `end` for the last."""
    return np.append(vector[1:], vector.dtype.type(end))


@lowered(
    _alike,
    lambda builder, vector, end: shuffle(builder, end, vector, range(WIDTH - 1, 2 * WIDTH - 1)),
)
def preceding(vector: Vector, end: Any) -> Vector:
    """Each element's predecessor, and `end` for the first."""
    return np.append(vector.dtype.type(end), vector[:-1])


def _reading(array: Any, *indices: Any) -> Any:
    return VectorType(array.dtype)(array, *[_INDEX] * len(indices))


@lowered(_reading, lambda builder, at, first: builder.load(at(first, WIDTH), align=_ALIGNMENT))
def load(array: NDArray[Any], first: int) -> Vector:
    return array[first : first + WIDTH].copy()


def _steps(builder: Any, first: Any, step: Any, number: int) -> list[Any]:
    return [builder.add(first, builder.mul(step, step.type(k))) for k in range(number)]


def _gather(builder: Any, at: Pointers, first: Any, step: Any) -> Any:
    parts = [builder.load(at(k, 1), align=_ALIGNMENT) for k in _steps(builder, first, step, WIDTH)]
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [shuffle(builder, a, b, both) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


@lowered(_reading, _gather)
def gather(array: NDArray[Any], first: int, step: int) -> Vector:
    """Every `step`-th element."""
    return array[first::step][:WIDTH].copy()


@lowered(
    lambda array, *_: types.none(array, _INDEX, VectorType(array.dtype)),
    lambda builder, at, first, vector: builder.store(vector, at(first, WIDTH), align=_ALIGNMENT),
)
def store(array: NDArray[Any], first: int, vector: Any) -> None:
    array[first : first + WIDTH] = vector


def _prefetch(builder: Any, at: Pointers, index: Any) -> None:
    address = builder.bitcast(at(index, 1), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [address.type, INT32, INT32, INT32])
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0i8")
    builder.call(hint, [address, INT32(0), INT32(3), INT32(1)])  # to read, to keep, data


@lowered(lambda array, _: types.none(array, _INDEX), _prefetch)
def prefetch(array: NDArray[Any], index: int) -> None:
    """Start bringing an element into the cache."""


# Two rounds interleave rows two apart within each half, and a third swaps halves: shuffles that
# every instruction set has.
_INTERLEAVED = (0, 8, 1, 9, 4, 12, 5, 13), (2, 10, 3, 11, 6, 14, 7, 15)
_HALVES = (0, 1, 2, 3, 8, 9, 10, 11), (4, 5, 6, 7, 12, 13, 14, 15)


def _transpose(builder: Any, source: Pointers, *places: Any) -> None:
    first, pitch, target, target_first, target_pitch = places
    starts = _steps(builder, first, pitch, BLOCK)
    rows = [builder.load(source(start, BLOCK), align=_ALIGNMENT) for start in starts]
    for _ in range(2):
        pairs = [(rows[k], rows[k + 2]) for k in (0, 1, 4, 5)]
        rows = [shuffle(builder, *pair, picks) for pair in pairs for picks in _INTERLEAVED]
    rows = [shuffle(builder, rows[k], rows[k + 4], picks) for picks in _HALVES for k in range(4)]
    for row, start in zip(rows, _steps(builder, target_first, target_pitch, BLOCK), strict=True):
        builder.store(row, target(start, BLOCK), align=_ALIGNMENT)


@lowered(lambda a, _, __, b, *___: types.none(a, _INDEX, _INDEX, b, _INDEX, _INDEX), _transpose)
def transpose(
    source: NDArray[Any],
    first: int,
    pitch: int,
    target: NDArray[Any],
    target_first: int,
    target_pitch: int,
) -> None:
    """Copy a block, its rows as columns. Each array's rows are its own pitch apart."""
    rows, columns = np.indices((BLOCK, BLOCK))
    target[target_first + columns * target_pitch + rows] = source[first + rows * pitch + columns]
