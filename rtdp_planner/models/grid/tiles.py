"""Settling one square tile of the wave by Gauss-Seidel sweeps of whole lines.

Value crosses a tile in one sweep if the lines lie across its flow, so sweeps go by rows or by
columns, whichever the tile's border suggests, and only over lines whose neighbours have moved.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.mdp.jit import inline, subroutine
from rtdp_planner.models.grid.lines import Line, Terms, back_up_line
from rtdp_planner.models.grid.model import OPEN, GridModel
from rtdp_planner.models.runs import ALL_LINES, LINE, Run, at, put, shared_bits

_PITCH = LINE + 16
# A line that needs more backups than this has value flowing along it: the sweep should turn.
# With four moves every action slips along the line, so open floor gets more. Both are even.
_LINE_BACKUPS, _GRID4_LINE_BACKUPS = 4, 6
_STUCK_LINES = 2
_VISIT_SWEEPS = 32


class Scratch(NamedTuple):
    """Buffers for a sweep: a tile's columns laid out as rows, and one line of everything else."""

    columns: NDArray[Any]
    spare: NDArray[Any]
    cells: NDArray[np.uint32]
    slips: NDArray[Any]

    @classmethod
    def of(cls, real: type) -> "Scratch":
        columns: NDArray[Any] = np.zeros((LINE + 2) * _PITCH, real)
        return cls(columns, np.zeros(_PITCH, real), np.zeros(LINE, np.uint32), np.zeros(LINE, real))


class Sheet(NamedTuple):
    """The wave's values, indexed as the model's cells are, and what backs them up."""

    model: GridModel
    values: NDArray[Any]
    terms: Terms
    scratch: Scratch


@inline
def spread(lines: int) -> int:
    """The lines, and those beside them."""
    return (lines | lines << 1 | lines >> 1) & ALL_LINES


@subroutine
def settle(sheet: Sheet, corner: int, rows: int, columns: int) -> tuple[int, int, bool, int]:
    """Back up a tile, starting where the dirty rows cross the dirty columns.

    Returns the rows and the columns in which values moved, whether the tile is at rest, and
    how many lines were backed up.
    """
    by_columns, east, north = _flow(sheet, corner)
    # A look at one line often shows that a neighbour's change makes no difference.
    one_row, one_column = rows & (rows - 1) == 0, columns & (columns - 1) == 0
    across = one_column if one_row != one_column else by_columns
    moved_rows = moved_columns = backups = 0
    for count in range(_VISIT_SWEEPS):
        dirty, step = (columns, east) if across else (rows, north)
        left, lines, lanes, stuck, made = _sweep(sheet, corner, across, step, dirty)
        backups += made
        rows, columns = (spread(lanes), left) if across else (left, spread(lanes))
        moved_rows |= lanes if across else lines
        moved_columns |= lines if across else lanes
        if not left:
            break
        if across == by_columns:
            east, north = (-east, north) if across else (east, -north)
            by_columns ^= stuck > _STUCK_LINES or count > 0
        across = by_columns
    return moved_rows, moved_columns, left == 0, backups


@inline
def _flow(sheet: Sheet, corner: int) -> tuple[bool, int, int]:
    """Whether value enters mostly along the rows, and its sign to the east and to the north."""
    values, stride = sheet.values, sheet.model.stride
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
    sheet: Sheet, corner: int, across: bool, step: int, dirty: int
) -> tuple[int, int, int, int, int]:
    """Settle the dirty lines in turn.

    Returns the lines left dirty, the lines that moved, the places along them that moved, how
    many lines did not come to rest, and how many were backed up.
    """
    model, scratch = sheet.model, sheet.scratch
    # Rows are backed up where they lie. Columns are copied out, three at a time, and back.
    array = scratch.columns if across else sheet.values
    origin, pitch = (_PITCH + 1, _PITCH) if across else (corner, model.stride)
    left = lines = lanes = stuck = backups = 0
    copied = -3
    for count in range(LINE):
        index = count if step > 0 else LINE - 1 - count
        if not dirty >> index & 1:
            continue
        state = corner + index * (1 if across else model.stride)
        own = Run(array, origin + index * pitch)
        cells = Run(scratch.cells, 0) if across else Run(model.cells, state)
        if across:
            for side in range(-1, 2):
                if abs(index + side - copied) > 1:
                    column = Run(sheet.values, state + side - model.stride)
                    _copy(column, model.stride, Run(array, own.first + side * pitch - 1), 1, 2)
            copied = index
            _copy(Run(model.cells, state), model.stride, cells, 1, 0)
        if len(model.slips):
            _copy(
                Run(model.slips, state), model.stride if across else 1, Run(scratch.slips, 0), 1, 0
            )
        below, above = Run(array, own.first - pitch), Run(array, own.first + pitch)
        moved, moving, made = _settle_line(
            sheet, Line(cells, scratch.slips, below, above, across), own
        )
        backups += made
        if moved:
            if across:
                _copy(own, 1, Run(sheet.values, state), model.stride, 0)
            lanes |= moved
            lines |= 1 << index
            dirty |= spread(1 << index)
            left |= (1 << index >> 1 if step > 0 else 2 << index) | int(moving) << index
            stuck += moving
    return left & ALL_LINES, lines, lanes, stuck, backups


@inline
def _copy(source: Run, source_step: int, target: Run, target_step: int, extra: int) -> None:
    for index in range(LINE + extra):
        put(target, index * target_step, at(source, index * source_step))


@inline
def _settle_line(sheet: Sheet, line: Line, own: Run) -> tuple[int, bool, int]:
    """The cells that moved, whether they are still moving, and how many backups it took."""
    plain = _is_plain(sheet, line.cells)
    diagonals, terms = sheet.model.turn == 1, sheet.terms
    # Values go to the spare line and back, so an even number of backups needs no copy.
    old, new = own, Run(sheet.scratch.spare, 1)
    put(new, -1, at(old, -1))
    put(new, LINE, at(old, LINE))
    moved, limit = 0, _GRID4_LINE_BACKUPS if plain and not diagonals else _LINE_BACKUPS
    for count in range(limit):
        # Constant flags let the compiler drop what each case does not need.
        if diagonals and plain:
            moving = back_up_line(terms, line, old, new, True, True)
        elif diagonals:
            moving = back_up_line(terms, line, old, new, True, False)
        elif plain:
            moving = back_up_line(terms, line, old, new, False, True)
        else:
            moving = back_up_line(terms, line, old, new, False, False)
        if not moving:
            return moved, False, count + 1
        moved |= moving
        old, new = new, old
    return moved, True, limit


@inline
def _is_plain(sheet: Sheet, cells: Run) -> bool:
    shared = shared_bits(cells, len(sheet.scratch.cells))
    return bool(shared & OPEN == OPEN) and not len(sheet.model.slips)


@inline
def fetch(sheet: Sheet, corner: int) -> None:
    """Read a little of each of a tile's rows, so that their cache misses overlap."""
    cells, values = np.uint32(0), np.float32(0.0)
    for row in range(LINE):
        first = corner + row * sheet.model.stride
        for x in (0, LINE // 2, LINE - 1):
            cells = np.uint32(cells | at(Run(sheet.model.cells, first), x))
            values += at(Run(sheet.values, first), x)
    sheet.scratch.cells[0], sheet.scratch.spare[0] = cells, values
