"""Settling one tile of the heading wave, a line of states at a time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, subroutine
from rtdp_planner.jit.simd import (
    Vector,
    bits,
    converted,
    count,
    filled,
    flags_of,
    highest_bit,
    least,
    load,
    lowest_bit,
    smallest,
    store,
    where,
)
from rtdp_planner.models.heading.lattice import (
    AHEAD,
    ARC_LEFT,
    ARC_RIGHT,
    CREEP,
    HEADINGS,
    MOVES,
    REVERSE,
    TURN_LEFT,
    TURN_RIGHT,
    VEER_LEFT,
    VEER_RIGHT,
)
from rtdp_planner.models.heading.model import FINISHES, GOAL, HeadingModel
from rtdp_planner.models.heading.pages import LARGEST, UNKNOWN, Pages, Tiling, corner, writable
from rtdp_planner.models.runs import ALL_LINES, LINE

GROW, CAP, RISE = range(3)
"""What the wave does: lower values; the same with unknowns at their cutoff; or withdraw them."""

# Headings near the flow depend on each other, and the rest on them, so they are settled first.
_GROUPS = (5, HEADINGS)
_PASSES = 64
_FAST = (1 << CREEP) - 1
"""The moves that fast actions can come out as."""
_LAST = LINE - 1


class Stencil(NamedTuple):
    """The model as a line's backup reads it, and what the last tile's backups did."""

    tiling: Tiling
    weights: NDArray[np.float32]
    slips: NDArray[np.float32]
    costs: NDArray[Any]
    """The lattice's fast and slow costs, the bump cost, and the least fall, in the values' type."""
    leads: NDArray[np.int64]
    """By heading and move: how many entries on it ends, then rows, then columns, and as bits the
    columns that stay in that entry's tile."""
    sources: NDArray[np.int64]
    """By heading: as bits, the rows of the same heading with a move into the last row."""
    moves: int
    """How many the robot has."""
    moved: NDArray[np.int64]
    """By heading: as bits, the rows and the columns in which values moved."""
    lowest: NDArray[np.float64]
    """By heading: the least value that moved."""

    @classmethod
    def of(cls, real: Any, model: HeadingModel, fall: float, reverses: bool) -> "Stencil":
        tiling, lattice = Tiling.of(model), model.lattice
        headings, moves = tiling.headings, MOVES if reverses else REVERSE
        others = np.tile([model.bump_cost, fall], (headings, 1))
        costs = np.hstack([lattice.fast, lattice.slow, others]).astype(real)
        up, right, end = np.moveaxis(lattice.steps, -1, 0)
        turn = end - np.arange(headings)[:, None]
        entries = (up // LINE * tiling.width + right // LINE) * headings + turn
        leads = np.stack([entries, up % LINE, right % LINE, ALL_LINES >> right % LINE], axis=-1)
        straight = (np.arange(MOVES) < moves) & (turn == 0)
        sources = np.bitwise_or.reduce(straight << (_LAST - up) * straight, axis=1)
        moved, lowest = np.zeros((headings, 2), np.int64), np.zeros(headings)
        weights, slips = model.weights.ravel(), model.slips.ravel()
        return cls(tiling, weights, slips, costs, leads, sources, moves, moved, lowest)


class Tile(NamedTuple):
    """One visit. The arrays are by heading, and hold rows as bits."""

    number: int
    rows: int
    dirty: NDArray[np.int64]
    seen: NDArray[np.int64]
    pruned: NDArray[np.int64]
    flow: int
    distances: int
    """The page of its cells' distances from the robot."""
    level: float
    task: int


@subroutine
def settle(model: HeadingModel, stencil: Stencil, pages: Pages, tile: Tile) -> tuple[int, int]:
    """Back up the dirty rows of each heading, those nearest the heading `flow` first.

    Returns how many lines were backed up, and how many more states have a value.
    """
    headings, backups, gained = stencil.tiling.headings, 0, 0
    for heading in range(headings):
        stencil.moved[heading, 0] = stencil.moved[heading, 1] = 0
        stencil.lowest[heading] = UNKNOWN
    for group in _GROUPS:
        for _ in range(_PASSES):
            before = backups
            for rank in range(group):
                first = (tile.flow + (rank + 1) // 2 * (1 if rank & 1 else -1)) % HEADINGS
                for heading in range(first, headings, HEADINGS):
                    if tile.dirty[heading] & tile.rows:
                        lines, more = _sweep(model, stencil, pages, tile, heading)
                        backups, gained = backups + lines, gained + more
            if backups == before:
                break
    return backups, gained


@inline
def _sweep(
    model: HeadingModel, stencil: Stencil, pages: Pages, tile: Tile, heading: int
) -> tuple[int, int]:
    """One pass over a heading's dirty rows, each after the rows that it drives toward."""
    (top, left), steps = corner(stencil.tiling, tile.number), model.lattice.steps
    entry, own = tile.number * len(steps) + heading, np.uint64(heading)
    page, downward = pages.directory[entry], steps[own, AHEAD, 0] > 0
    due, ahead, backups, gained = tile.dirty[own], tile.rows, 0, 0
    rows = columns = seen = pruned = 0
    lowest = filled(UNKNOWN, load(pages.pool, page))
    while due & ahead:
        row = highest_bit(due & ahead) if downward else lowest_bit(due & ahead)
        due, seen, backups = due & ~(1 << row), seen | 1 << row, backups + 1
        ahead &= (1 << row) - 1 if downward else -2 << row
        words = load(model.words, ((top + row) * len(steps) + heading) * model.stride + left)
        value, cell = load(pages.pool, page + row * LINE), (top + row) * model.stride + left
        weight = converted(least(load(stencil.weights, cell), LARGEST), value)
        slip = filled(model.slip, value)
        if len(stencil.slips):
            slip = converted(load(stencil.slips, cell), value)
        best = _back_up(stencil, pages, (entry, heading, row), words, weight, slip)
        best = where(words & (GOAL | FINISHES) != 0, value, best)
        if tile.task == RISE:
            moves, best = (best > value) & (value < LARGEST), filled(UNKNOWN, value)
            gained, pruned = gained - count(moves), pruned | (bits(moves) != 0) << row
        else:
            moves = (best + weight * stencil.costs[own, 2 * MOVES + 1] < value) & (best < LARGEST)
            if tile.task == GROW:
                kept = best + load(pages.pool, tile.distances + row * LINE) < tile.level
                pruned |= (bits(moves) & ~bits(kept) != 0) << row
                moves = moves & kept
                gained += count(moves & (value > LARGEST))
        if bits(moves):
            if not rows:
                page = writable(pages, entry)
            store(pages.pool, page + row * LINE, where(moves, best, value))
            lowest = where(moves, least(lowest, best, value), lowest)
            rows, columns = rows | 1 << row, columns | bits(moves)
            due |= stencil.sources[own] >> _LAST - row
    tile.dirty[own] = due & tile.rows
    tile.seen[own] |= seen
    tile.pruned[own] |= pruned
    if rows:
        stencil.moved[own, 0] |= rows
        stencil.moved[own, 1] |= columns
        stencil.lowest[own] = min(stencil.lowest[own], smallest(lowest))
        for move in (ARC_LEFT, ARC_RIGHT, TURN_LEFT, TURN_RIGHT, REVERSE):
            source = np.uint64(model.lattice.sources[own, move])
            if source != own and _shifted(columns, -steps[source, move, 1]):
                tile.dirty[source] |= _shifted(rows, -steps[source, move, 0])
    return backups, gained


@inline
def _shifted(lines: int, by: int) -> int:
    return (lines << by if by > 0 else lines >> -by) & ALL_LINES


@inline
def _move(
    stencil: Stencil, pages: Pages, line: Any, move: int, words: Vector, weight: Vector
) -> Any:
    """A move's Q value if made slowly, the same as an outcome at speed, and where it is open."""
    (entry, heading, row), tiling, costs = line, stencil.tiling, stencil.costs
    own, kind = np.uint64(heading), np.uint64(move)
    row += stencil.leads[own, kind, 1]
    entry += stencil.leads[own, kind, 0] + (row >= LINE) * tiling.width * tiling.headings
    # The ends of a line's moves lie in two pages, side by side.
    first = (row & _LAST) * LINE + stencil.leads[own, kind, 2]
    west = load(pages.pool, pages.directory[np.uint64(entry)] + first)
    east = load(pages.pool, pages.directory[np.uint64(entry + tiling.headings)] + first - LINE)
    end, is_open = where(flags_of(stencil.leads[own, kind, 3]), west, east), words & 1 << move != 0
    slowly = where(is_open, end + weight * costs[own, kind + np.uint64(MOVES)], UNKNOWN)
    return slowly, weight * costs[own, kind] + where(is_open, end, costs[own, 2 * MOVES]), is_open


@inline
def _share(move: Any, chance: Vector) -> Vector:
    return where(move[2], chance, 0.0)


@inline
def _back_up(
    stencil: Stencil, pages: Pages, line: Any, words: Vector, weight: Vector, slip: Vector
) -> Vector:
    """The model's Bellman backup for a line: an entry, its heading, and a row."""
    on = _move(stencil, pages, line, AHEAD, words, weight)
    arc_left = _move(stencil, pages, line, ARC_LEFT, words, weight)
    arc_right = _move(stencil, pages, line, ARC_RIGHT, words, weight)
    veer_left = _move(stencil, pages, line, VEER_LEFT, words, weight)
    veer_right = _move(stencil, pages, line, VEER_RIGHT, words, weight)
    best = least(on[0], arc_left[0], arc_right[0], veer_left[0], veer_right[0])
    for move in range(CREEP, stencil.moves):
        best = least(best, _move(stencil, pages, line, move, words, weight)[0])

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
    return least(best, forward, left, right)
