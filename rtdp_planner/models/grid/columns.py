"""A tile's columns laid out as rows, so that they too can be backed up as lines.

They are copied in strips, only as they are needed. The strips start half a strip outside the
tile, so that one strip holds an edge column and both its neighbours.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, subroutine
from rtdp_planner.jit.simd import BLOCK, aligned, transpose
from rtdp_planner.models.grid.lines import Lines
from rtdp_planner.models.grid.model import GridModel, is_even
from rtdp_planner.models.runs import LINE, Run

_OUTSIDE = BLOCK // 2
_STRIPS = LINE // BLOCK + 1


class Columns(NamedTuple):
    """Room for the copies. `slips` is empty if the model's is."""

    values: NDArray[Any]
    cells: NDArray[np.uint32]
    slips: NDArray[np.float32]

    @classmethod
    def of(cls, model: GridModel, real: Any) -> "Columns":
        size = _STRIPS * BLOCK * LINE
        slips = aligned(size if len(model.slips) else 0, np.float32)
        return cls(aligned(size, real), aligned(size, np.uint32), slips)


@inline
def lines_of(
    columns: Columns, model: GridModel, values: NDArray[Any], corner: int, across: bool
) -> Lines:
    """A tile's rows where they lie, or the copies of its columns."""
    along, end_pitch = (model.stride, 1) if across else (1, model.stride)
    first, pitch = (_OUTSIDE * LINE, LINE) if across else (corner, model.stride)
    even = is_even(model, corner)
    copied = across and not even
    return Lines(
        columns.values if across else values,
        columns.slips if across else model.slips,
        first,
        pitch,
        Run(columns.cells if copied else model.cells, first if copied else corner),
        0 if even else pitch,
        Run(values, corner - along),
        Run(values, corner + LINE * along),
        end_pitch,
        across,
    )


@inline
def strips_around(column: int) -> int:
    """A bit for the strips that hold a column and its neighbours."""
    return 1 << (column + _OUTSIDE - 1) // BLOCK | 1 << (column + _OUTSIDE + 1) // BLOCK


@subroutine
def copy_out(
    columns: Columns, model: GridModel, values: NDArray[Any], corner: int, strips: int
) -> None:
    for strip in range(_STRIPS):
        for row in range(0, LINE if strips >> strip & 1 else 0, BLOCK):
            block, copy = _places(model.stride, corner, strip, row)
            transpose(values, block, model.stride, columns.values, copy, LINE)
            if not is_even(model, corner):
                transpose(model.cells, block, model.stride, columns.cells, copy, LINE)
            if len(model.slips):
                transpose(model.slips, block, model.stride, columns.slips, copy, LINE)


@inline
def copy_back(
    columns: Columns, values: NDArray[Any], stride: int, corner: int, moved: int, rows: int
) -> None:
    """Write back the blocks in which the `moved` columns cross the `rows`."""
    whole = (1 << BLOCK) - 1
    for strip in range(_STRIPS):
        for row in range(0, LINE if moved << _OUTSIDE >> strip * BLOCK & whole else 0, BLOCK):
            if rows >> row & whole:
                block, copy = _places(stride, corner, strip, row)
                transpose(columns.values, copy, LINE, values, block, stride)


@inline
def _places(stride: int, corner: int, strip: int, row: int) -> tuple[int, int]:
    return corner + row * stride + strip * BLOCK - _OUTSIDE, strip * BLOCK * LINE + row
