"""Lines of cells, as the waves' kernels read and write them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline
from rtdp_planner.jit.lowering import WIDTH

LINE = WIDTH
"""Cells in a line, which is one vector, and lines in a tile."""

ALL_LINES = (1 << LINE) - 1

Real = Any
"""A float32 or a float64, as the values are."""


class Run(NamedTuple):
    """Consecutive elements of an array, from `first` on."""

    array: NDArray[Any]
    first: Any


@inline
def at(run: Run, index: int) -> Any:
    # An unsigned index spares the test for wrapping round, which would keep a loop from SIMD.
    return run.array[np.uint64(run.first + index)]


@inline
def put(run: Run, index: int, item: Any) -> None:
    run.array[np.uint64(run.first + index)] = item


@inline
def spread(lines: int) -> int:
    """From a bit for each of some lines or cells, those and the ones beside them."""
    return (lines | lines << 1 | lines >> 1) & ALL_LINES
