"""Settling one tile of the heading wave, in a window that holds its surroundings too."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, subroutine
from rtdp_planner.jit.simd import (
    Vector,
    aligned,
    bits,
    highest_bit,
    least,
    load,
    lowest_bit,
    store,
    where,
)
from rtdp_planner.models.heading.lattice import (
    AHEAD,
    ARC_LEFT,
    ARC_RIGHT,
    CREEP,
    HEADINGS,
    LONGEST,
    MOVES,
    REVERSE,
    VEER_LEFT,
    VEER_RIGHT,
)
from rtdp_planner.models.heading.model import HeadingModel
from rtdp_planner.models.runs import ALL_LINES, LINE

SIDE = LINE + 2 * LONGEST
UNKNOWN = np.float32(1e37)
"""Stands for no value. It is finite, so that a probability of 0 can multiply it."""
LARGEST = np.float32(1e15)
"""A backup above this has met an unknown."""

# Headings near the flow depend on each other, and the rest on them, so they are settled first.
_GROUPS = (5, HEADINGS)
_PASSES = 64
_FAST = (1 << CREEP) - 1
"""The moves that fast actions can come out as."""


class Window(NamedTuple):
    """A tile's values by heading, row and column with a border, and all else that it needs."""

    values: NDArray[Any]
    cutoffs: NDArray[Any]
    """By row and column with the border: no value is kept that is not below its cell's."""
    weights: NDArray[Any]
    slips: NDArray[Any]
    costs: NDArray[Any]
    """The lattice's fast and slow costs, the bump cost, and the least fall, in the values' type."""
    offsets: NDArray[np.int64]
    """By heading and move: how far along `values` it leads."""
    sources: NDArray[np.int64]
    """By heading: the rows of the same heading with a move into row `LONGEST`."""
    borders: NDArray[np.int64]
    """By heading: how far moves that end on it go south, north, west and east."""
    moved: NDArray[np.int64]
    """For each heading, the rows in which values moved."""

    @classmethod
    def of(cls, real: Any, model: HeadingModel, fall: float, reverses: bool) -> "Window":
        values = aligned(HEADINGS * SIDE * SIDE, real, LONGEST)
        cutoffs = aligned(SIDE * SIDE, real, LONGEST)
        weights, slips = aligned(LINE * LINE, real), aligned(LINE * LINE, real)
        others = np.tile([model.bump_cost, fall], (HEADINGS, 1))
        costs = np.hstack([model.lattice.fast, model.lattice.slow, others]).astype(real)
        up, right, end = np.moveaxis(model.lattice.steps, -1, 0)
        turn = end - np.arange(HEADINGS)[:, None]
        offsets = np.ascontiguousarray((turn * SIDE + up) * SIDE + right)
        made = (np.arange(MOVES) != REVERSE) | reverses
        sources = np.bitwise_or.reduce((made & (turn == 0)) << LONGEST - up, axis=1)
        borders = np.zeros((HEADINGS, 4), np.int64)
        np.maximum.at(borders, end[:, made], np.stack([-up, up, -right, right], axis=-1)[:, made])
        moved = np.zeros(HEADINGS, np.int64)
        return cls(values, cutoffs, weights, slips, costs, offsets, sources, borders, moved)


@inline
def line_of(heading: int, row: int) -> int:
    """Where a row of the tile begins in a window's values."""
    return (heading * SIDE + row + LONGEST) * SIDE + LONGEST


@inline
def shifted(lines: int, by: int) -> int:
    return (lines << by if by > 0 else lines >> -by) & ALL_LINES


@subroutine
def settle(
    model: HeadingModel,
    window: Window,
    dirty: NDArray[np.int64],
    pruned: NDArray[np.int64],
    corner: int,
    rows: int,
    flow: int,
    rising: bool,
) -> tuple[int, int]:
    """Back up the dirty rows of each heading, those nearest the heading `flow` first.

    Values only fall; with `rising`, those that no action supports any more become unknown.
    `corner` is the tile's first state, and `pruned` gets the rows in which a cutoff kept a value
    out. Returns the columns in which values moved, and how many lines were backed up.
    """
    steps, columns, backups = model.lattice.steps, 0, 0
    window.moved[:] = 0
    for group in _GROUPS:
        for _ in range(_PASSES):
            before = backups
            for rank in range(group):
                heading = (flow + (rank + 1) // 2 * (1 if rank & 1 else -1)) % HEADINGS
                # A row is backed up after the rows that it drives toward.
                downward, moved, cut = steps[heading, AHEAD, 0] > 0, 0, 0
                due, ahead = dirty[heading], (1 << rows) - 1
                while due & ahead:
                    row = highest_bit(due & ahead) if downward else lowest_bit(due & ahead)
                    due &= ~(1 << row)
                    ahead &= (1 << row) - 1 if downward else -2 << row
                    words = load(model.words, corner + (row * HEADINGS + heading) * model.stride)
                    lanes, kept_out = _back_up(window, words, heading, row, rising)
                    columns, cut, backups = columns | lanes, cut | kept_out << row, backups + 1
                    moved |= (lanes != 0) << row
                    due |= (lanes != 0) * window.sources[heading] << row >> LONGEST
                dirty[heading] = due & (1 << rows) - 1
                pruned[heading] |= cut
                if moved:
                    window.moved[heading] |= moved
                    _mark_dirty(steps, dirty, heading, moved)
            if backups == before:
                break
    return columns, backups


@inline
def _mark_dirty(
    steps: NDArray[np.int64], dirty: NDArray[np.int64], heading: int, rows: int
) -> None:
    """Mark the rows of the neighbouring headings with a move into these."""
    for side, arc in ((-1, ARC_LEFT), (1, ARC_RIGHT)):
        source = (heading + side) % HEADINGS
        dirty[source] |= rows | shifted(rows, -steps[source, arc, 0])


@inline
def _move(
    window: Window, heading: int, first: int, move: int, words: Vector, weight: Vector
) -> Any:
    """A move's Q value if made slowly, the same as an outcome at speed, and where it is open."""
    costs, own, kind = window.costs, np.uint64(heading), np.uint64(move)
    end, is_open = load(window.values, first + window.offsets[own, kind]), words & 1 << move != 0
    slowly = where(is_open, end + weight * costs[own, kind + np.uint64(MOVES)], UNKNOWN)
    return slowly, weight * costs[own, kind] + where(is_open, end, costs[own, 2 * MOVES]), is_open


@inline
def _share(move: Any, chance: Vector) -> Vector:
    return where(move[2], chance, 0.0)


@inline
def _back_up(
    window: Window, words: Vector, heading: int, row: int, rising: bool
) -> tuple[int, int]:
    """The model's Bellman backup for a line: the cells that moved, and whether any was kept out."""
    first, weight = line_of(heading, row), load(window.weights, row * LINE)
    on = _move(window, heading, first, AHEAD, words, weight)
    arc_left = _move(window, heading, first, ARC_LEFT, words, weight)
    arc_right = _move(window, heading, first, ARC_RIGHT, words, weight)
    veer_left = _move(window, heading, first, VEER_LEFT, words, weight)
    veer_right = _move(window, heading, first, VEER_RIGHT, words, weight)
    best = least(on[0], arc_left[0], arc_right[0], veer_left[0], veer_right[0])
    for move in range(CREEP, MOVES):
        best = least(best, _move(window, heading, first, move, words, weight)[0])

    slip = load(window.slips, row * LINE)
    hit, half, quarter = 1.0 - slip, 0.5 * slip, 0.25 * slip
    aside = (arc_left[1] + arc_right[1]) + (veer_left[1] + veer_right[1])
    forward = hit * on[1] + quarter * aside
    left = hit * arc_left[1] + half * (on[1] + veer_left[1])
    right = hit * arc_right[1] + half * (on[1] + veer_right[1])
    if bits(words & _FAST != _FAST):
        # A blocked outcome leads back to the state itself, and that loop is solved.
        arcs = _share(arc_left, quarter) + _share(arc_right, quarter)
        veers = _share(veer_left, quarter) + _share(veer_right, quarter)
        forward = where(on[2], forward / (hit + (arcs + veers)), UNKNOWN)
        leaving = hit + _share(on, half)
        left = where(arc_left[2], left / (leaving + _share(veer_left, half)), UNKNOWN)
        right = where(arc_right[2], right / (leaving + _share(veer_right, half)), UNKNOWN)
    best, value = least(best, forward, left, right), load(window.values, first)

    if rising:
        # Only the goal's states hold 0.
        lost = (best > value) & (value > 0.0) & (value < LARGEST)
        store(window.values, first, where(lost, UNKNOWN, value))
        return bits(lost), 0
    fall = window.costs[np.uint64(heading), 2 * MOVES + 1]
    better = (best + weight * fall < value) & (best < LARGEST)
    falls = better & (best < load(window.cutoffs, line_of(0, row)))
    store(window.values, first, where(falls, best, value))
    return bits(falls), int(bits(better) != bits(falls))
