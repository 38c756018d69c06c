"""Lines of cells, as the waves' kernels read and write them.

LLVM turns a loop over a line into SIMD only if its indices are unsigned, which `at` and `put`
see to, and only if it has not first unrolled the loop into scalar code. It does that to short
loops of a constant count, so those take their count from the length of a buffer.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.mdp.jit import inline, vectorised

LINE = 32
"""Cells in a line, and lines in a tile."""

ALL_LINES = (1 << LINE) - 1

Real = Any
"""A float32 or a float64, as the values are."""


class Run(NamedTuple):
    """Consecutive elements of an array, from `first` on."""

    array: NDArray[Any]
    first: Any


@inline
def at(run: Run, index: int) -> Any:
    return run.array[np.uint64(run.first + index)]


@inline
def put(run: Run, index: int, item: Any) -> None:
    run.array[np.uint64(run.first + index)] = item


@vectorised
def least(a: Real, b: Real) -> Real:
    return a if a < b else b


@vectorised
def most(a: Real, b: Real) -> Real:
    return a if a > b else b


@inline
def shared_bits(words: Run, count: int) -> Any:
    """The bits that are set in each of some words."""
    shared = np.uint32(0xFFFFFFFF)
    for x in range(count):
        shared = np.uint32(shared & at(words, x))
    return shared
