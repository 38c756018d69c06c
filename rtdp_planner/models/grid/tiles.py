"""Settling one square tile of the wave by Gauss-Seidel sweeps of whole lines.

A line is dirty until it has been backed up, without moving, since its neighbours last moved. Each
sweep goes by rows or by columns, whichever has fewer dirty lines or else in turn, and back the way
it last came. Value that enters by one edge so crosses the tile in one sweep, and a second changes
nothing.
"""

import math
from typing import Any, NamedTuple

from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, subroutine
from rtdp_planner.jit.simd import (
    align_stack,
    bits,
    count,
    flags_of,
    highest_bit,
    lowest_bit,
    prefetch,
)
from rtdp_planner.models.grid.columns import Columns, copy_back, copy_out, lines_of, strips_around
from rtdp_planner.models.grid.lines import Lines, Terms, back_up_line, words_of
from rtdp_planner.models.grid.model import OPEN, GridModel, is_even
from rtdp_planner.models.runs import ALL_LINES, LINE, Run, at, spread

_VISIT_SWEEPS = 32


class ValueGrid(NamedTuple):
    """The wave's values, indexed as the model's cells are, and what backs them up."""

    model: GridModel
    values: NDArray[Any]
    terms: Terms
    columns: Columns


@subroutine
def settle(
    grid: ValueGrid, corner: int, rows: int, columns: int, ceiling: float
) -> tuple[int, int, bool, int]:
    """Back up a tile, starting where the dirty rows cross the dirty columns.

    Returns the rows and the columns in which values moved, whether the tile has converged, and
    how many lines were backed up.
    """
    align_stack()
    across, east, north = _flow(grid, corner)
    moved_rows = moved_columns = backups = copied = 0
    for _ in range(_VISIT_SWEEPS):
        spared = count(flags_of(rows)) - count(flags_of(columns))
        across = spared > 0 if spared else across ^ (backups > 0)
        dirty, step = (columns, east) if across else (rows, north)
        left, lines, places, copied, made = _sweep(
            grid, corner, across, step, dirty, copied, ceiling
        )
        backups += made
        rows, columns = (spread(places), left) if across else (left, spread(places))
        moved_rows |= places if across else lines
        moved_columns |= lines if across else places
        east, north = (-east, north) if across else (east, -north)
        if not left:
            break
    return moved_rows, moved_columns, left == 0, backups


@inline
def _flow(grid: ValueGrid, corner: int) -> tuple[bool, int, int]:
    """Whether value enters mostly along the rows, and its sign to the east and to the north."""
    values, stride = grid.values, grid.model.stride
    south, south_slope = _edge(Run(values, corner - stride), 1)
    north, north_slope = _edge(Run(values, corner + LINE * stride), 1)
    west, west_slope = _edge(Run(values, corner - 1), stride)
    east, east_slope = _edge(Run(values, corner + LINE), stride)
    along = south_slope if south <= north else north_slope
    upward = west_slope if west <= east else east_slope
    by_columns = min(south, north) == math.inf or (min(west, east) < math.inf and along > upward)
    return by_columns, 1 if west <= east else -1, 1 if south <= north else -1


@inline
def _edge(edge: Run, step: int) -> tuple[float, float]:
    """A sample of the values along an edge, and of their slope."""
    a, b = at(edge, step * (LINE // 4)), at(edge, step * (3 * LINE // 4))
    return min(a, b), abs(a - b) if max(a, b) < math.inf else 0.0


@inline
def _sweep(
    grid: ValueGrid, corner: int, across: bool, step: int, dirty: int, copied: int, ceiling: float
) -> tuple[int, int, int, int, int]:
    """Back up the dirty lines in turn. `copied` says which strips of columns are at hand.

    Returns the lines left dirty, the lines that moved, the places along them that moved, the
    strips now at hand, and how many lines were backed up.
    """
    model, values, stride = grid.model, grid.values, grid.model.stride
    lines = lines_of(grid.columns, model, values, corner, across)
    moved_lines = places = backups = 0
    while dirty:
        index = lowest_bit(dirty) if step > 0 else highest_bit(dirty)
        dirty ^= 1 << index
        if across and strips_around(index) & ~copied:
            copy_out(grid.columns, model, values, corner, strips_around(index) & ~copied)
            copied |= strips_around(index)
        backups += 1
        moved = _back_up(grid, lines, index, ceiling)
        if moved:
            places |= moved
            moved_lines |= 1 << index
            dirty |= 2 << index & ALL_LINES if step > 0 else 1 << index >> 1
    if moved_lines and across:
        copy_back(grid.columns, values, stride, corner, moved_lines, places)
    elif moved_lines:
        copied = 0
    left = (moved_lines | (moved_lines >> 1 if step > 0 else moved_lines << 1)) & ALL_LINES
    return left, moved_lines, places, copied, backups


@inline
def _back_up(grid: ValueGrid, lines: Lines, index: int, ceiling: float) -> int:
    plain = not bits(words_of(lines, index) & OPEN != OPEN) and not len(lines.slips)
    # Constant flags let the compiler drop what each case does not need.
    if grid.model.turn == 1:
        if plain:
            return back_up_line(grid.terms, lines, index, ceiling, True, True)
        return back_up_line(grid.terms, lines, index, ceiling, True, False)
    if plain:
        return back_up_line(grid.terms, lines, index, ceiling, False, True)
    return back_up_line(grid.terms, lines, index, ceiling, False, False)


@inline
def fetch(grid: ValueGrid, corner: int) -> None:
    """Start reading a tile, so that its cache misses overlap."""
    model = grid.model
    for row in range(-1, LINE + 1):
        for column in (-1, 0, LINE // 2, LINE):
            prefetch(grid.values, corner + row * model.stride + column)
    for row in range(1 if is_even(model, corner) else LINE):
        for column in (0, LINE // 2):
            prefetch(model.cells, corner + row * model.stride + column)
