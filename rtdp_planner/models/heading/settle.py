"""Settling one tile of the heading wave, a line of states at a time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, subroutine
from rtdp_planner.jit.simd import (
    Vector,
    align_stack,
    bits,
    converted,
    count,
    filled,
    flags_of,
    least,
    load,
    lowest_bit,
    prefetch,
    smallest,
    store,
    where,
)
from rtdp_planner.models.heading.lattice import (
    AHEAD,
    ARC_LEFT,
    ARC_RIGHT,
    CREEP,
    MOVES,
    REVERSE,
    TURN_LEFT,
    TURN_RIGHT,
    VEER_LEFT,
    VEER_RIGHT,
)
from rtdp_planner.models.heading.model import FINISHES, GOAL, VALID, HeadingModel
from rtdp_planner.models.heading.pages import (
    BLANK,
    LARGEST,
    SHIFT,
    UNKNOWN,
    Pages,
    Tiling,
    corner,
    writable,
)
from rtdp_planner.models.runs import ALL_LINES, LINE, Run, at

GROW, RISE, CAP, LIFT = range(4)
"""What the wave does: upper values fall, or rise or are withdrawn; lower values fall, or rise."""

_SURE = np.float32(0.9)
"""A move costs more than this share of its cost in the open, whatever the rounding."""
_FAST = (1 << CREEP) - 1
"""The moves that fast actions can come out as."""
_LAST, _COSTS = LINE - 1, 2 * MOVES + 4


class Stencil(NamedTuple):
    """The model as a line's backup reads it."""

    tiling: Tiling
    weights: NDArray[np.float32]
    slips: NDArray[np.float32]
    costs: NDArray[Any]
    """The lattice's fast and slow costs, the bump cost, and the `steps`, in the values' type."""
    leads: NDArray[np.int64]
    """By heading and move, in fours: how many entries on it ends, then rows, then columns, and as
    bits the columns that stay in that entry's tile."""
    sources: NDArray[np.int64]
    """By heading and move, in fours, of the lines with that move into a line: how many lines on
    the western one is, as bits the columns that it and the eastern one reach, and their heading."""
    halves: tuple[int, int]
    """As bits, the headings that do not go south, and those that do not go north."""
    moves: int
    """How many the robot has."""
    spins: bool

    @classmethod
    def of(cls, real: Any, model: HeadingModel, steps: Any, reverses: bool) -> "Stencil":
        """`steps` are the least fall that is made, and the least and most rise."""
        tiling, lattice = Tiling.of(model), model.lattice
        headings, moves = tiling.headings, MOVES if reverses else REVERSE
        others = np.tile([model.bump_cost, *steps], (headings, 1))
        costs = np.hstack([lattice.fast, lattice.slow, others]).astype(real)
        up, right, end = np.moveaxis(lattice.steps, -1, 0)
        entries = (right // LINE * tiling.height + up // LINE) * headings + end - np.c_[:headings]
        leads = np.stack([entries, up % LINE, right % LINE, ALL_LINES >> right % LINE], axis=-1)
        ahead = up[:, AHEAD]
        halves = [int((side << np.arange(headings)).sum()) for side in (ahead >= 0, ahead <= 0)]
        up, right, _ = np.moveaxis(-lattice.steps[lattice.sources, np.arange(MOVES)], -1, 0)
        lines, west = right // LINE * tiling.height * LINE + up, ALL_LINES >> right % LINE
        sources = np.stack([lines, west, ALL_LINES ^ west, 1 << lattice.sources], axis=-1)
        arrays = model.weights.ravel(), model.slips.ravel(), costs.ravel(), leads.ravel()
        both, spins = (halves[0], halves[1]), not lattice.radius
        return cls(tiling, *arrays, sources.ravel(), both, moves, spins)


class Visit(NamedTuple):
    """What settling a tile needs. The arrays are by line, and hold headings as bits."""

    tile: int
    rows: int
    dirty: NDArray[np.uint32]
    held: NDArray[np.uint32]
    ceilings: int
    """A page."""
    task: int
    highest: float
    """A value that must rise above this is withdrawn."""


@subroutine
def settle(
    model: HeadingModel, stencil: Stencil, pages: Pages, visit: Visit
) -> tuple[int, int, float]:
    """Back up a tile's dirty lines, each after the rows that it drives toward.

    Returns how many were backed up, how many more states have a value, and the least that moved.
    """
    align_stack()
    (top, left), headings = corner(stencil.tiling, visit.tile), stencil.tiling.headings
    lowest, backups, gained = filled(UNKNOWN, load(pages.pool, 0)), 0, 0
    # Turns on the spot chain within a row. With reversing, to follow them costs more than it saves.
    repeats = visit.task == GROW and stencil.spins and stencil.moves == REVERSE
    # The direction with more dirty rows most often feeds the other, so it goes first.
    (north, south), rows = stencil.halves, load(visit.dirty, visit.tile * LINE)
    first = int(count(rows & (south & ~north) != 0) > count(rows & (north & ~south) != 0))
    for half in range(2):
        southward = half ^ first
        allowed = stencil.halves[southward]
        for index in range(visit.rows):
            row = index if southward else visit.rows - 1 - index
            number, cell = visit.tile * LINE + row, (top + row) * model.stride + left
            line = np.uint64(number)
            due = int(np.int64(visit.dirty[line])) & allowed
            if not due:
                continue
            weight = converted(least(load(stencil.weights, cell), LARGEST), lowest)
            slip = filled(model.slip, lowest)
            if len(stencil.slips):
                slip = converted(load(stencil.slips, cell), lowest)
            ceiling = load(pages.pool, visit.ceilings + row * LINE)
            onward = min(max(row + (2 if southward else -2), 0), visit.rows - 1) - row
            ahead = onward * headings * model.stride
            prefetch(stencil.weights, cell + onward * model.stride)
            prefetch(stencil.weights, cell + onward * model.stride + LINE - 1)
            while due:
                heading = lowest_bit(due)
                due, entry = due & due - 1, visit.tile * headings + heading
                visit.dirty[line] ^= 1 << heading
                state = ((top + row) * headings + heading) * model.stride + left
                words, page = load(model.words, state), pages.directory[np.uint64(entry)]
                prefetch(model.words, state + ahead)
                if visit.task == RISE:
                    if page == BLANK:
                        continue
                elif not bits(words & VALID != 0):
                    continue
                value, backups = load(pages.pool, page + row * LINE), backups + 1
                best, back = _back_up(stencil, pages, (entry, heading, row), words, weight, slip)
                best = where(words & (GOAL | FINISHES) != 0, value, best)
                steps = Run(stencil.costs, heading * _COSTS + 2 * MOVES + 1)
                fall = weight * at(steps, 0)
                if visit.task == GROW:
                    moves = (best + fall < value) & (best < LARGEST)
                    held, moves = bits(moves & (best >= ceiling)), moves & (best < ceiling)
                    gained += count(moves & (value > LARGEST))
                elif visit.task == CAP:
                    moves, held = best + fall < value, 0
                elif visit.task == RISE:
                    moves = (best > value + weight * at(steps, 1)) & (value < LARGEST)
                    lost = moves & (best > least(value + at(steps, 2), visit.highest))
                    best, held = where(lost, UNKNOWN, best), bits(lost)
                    gained -= count(lost)
                else:
                    moves = (best > value + fall) & (words & VALID != 0)
                    held, best = bits(moves & (best > ceiling)), least(best, ceiling)
                    moves = moves & (best > value + fall)
                visit.held[line] |= (held != 0) << heading
                if bits(moves):
                    if page != pages.owned[np.uint64(entry)]:
                        page = writable(pages, entry)
                    store(pages.pool, page + row * LINE, where(moves, best, value))
                    moved = where(moves, least(best, value), UNKNOWN)
                    lowest = least(lowest, moved)
                    matters = _matters(stencil, heading, moved, back)
                    mark_sources(stencil, visit.dirty, number, heading, bits(moves), matters)
                    if repeats:
                        due = int(np.int64(visit.dirty[line])) & allowed
    return backups, gained, np.float64(smallest(lowest))


@inline
def _matters(stencil: Stencil, heading: int, moved: Vector, back: Any) -> tuple[bool, bool, bool]:
    """Whether values that moved may matter to the lines that turn left, right or back into them.

    `back` holds those lines' values, where a move from here leads straight back to them.
    """
    costs = Run(stencil.costs, heading * _COSTS + MOVES)
    left = bits(moved + at(costs, TURN_RIGHT) * _SURE < back[0]) != 0
    right = bits(moved + at(costs, TURN_LEFT) * _SURE < back[1]) != 0
    reverse = bits(moved + at(costs, REVERSE) * _SURE < back[2]) != 0
    return left | (not stencil.spins), right | (not stencil.spins), reverse


@inline
def mark_sources(
    stencil: Stencil, dirty: NDArray[np.uint32], line: int, heading: int, columns: int, matters: Any
) -> None:
    """Mark the lines with a move into some columns of a line. See `_matters` for the last three."""
    for move in range(MOVES):
        if move < REVERSE or stencil.moves > REVERSE:
            table = Run(stencil.sources, (heading * MOVES + move) * 4)
            west, bit = line + at(table, 0), at(table, 3)
            bit *= move < TURN_LEFT or matters[max(move - TURN_LEFT, 0)]
            # Negating any columns sets all the higher bits, which spares a branch that would miss.
            dirty[np.uint64(west)] |= bit & -(columns & at(table, 1)) >> LINE
            east = np.uint64(west + stencil.tiling.height * LINE)
            dirty[east] |= bit & -(columns & at(table, 2)) >> LINE


@inline
def _move(
    stencil: Stencil, pages: Pages, line: Any, move: int, words: Vector, weight: Vector
) -> Any:
    """A move's Q value if made slowly, the same as an outcome at speed, where it is open, and
    the value at its end."""
    (entry, heading, row), tiling = line, stencil.tiling
    lead, costs = (
        Run(stencil.leads, (heading * MOVES + move) * 4),
        Run(stencil.costs, heading * _COSTS),
    )
    row += at(lead, 1)
    entry += at(lead, 0) + (row >> SHIFT) * tiling.headings
    # The ends of a line's moves lie in two pages, side by side.
    first, beside = (row & _LAST) * LINE + at(lead, 2), entry + tiling.height * tiling.headings
    end = load(pages.pool, pages.directory[np.uint64(entry)] + first)
    if move < TURN_LEFT or at(lead, 2):
        east = load(pages.pool, pages.directory[np.uint64(beside)] + first - LINE)
        end = where(flags_of(at(lead, 3)), end, east)
    is_open = words & 1 << move != 0
    slowly = where(is_open, end + weight * at(costs, MOVES + move), UNKNOWN)
    fast = weight * at(costs, move) + where(is_open, end, at(costs, 2 * MOVES))
    return slowly, fast, is_open, end


@inline
def _share(move: Any, chance: Vector) -> Vector:
    return where(move[2], chance, 0.0)


@inline
def _back_up(
    stencil: Stencil, pages: Pages, line: Any, words: Vector, weight: Vector, slip: Vector
) -> Any:
    """The model's Bellman backup for a line: an entry, its heading, and a row.

    It also returns the values that `_matters` needs.
    """
    on = _move(stencil, pages, line, AHEAD, words, weight)
    arc_left = _move(stencil, pages, line, ARC_LEFT, words, weight)
    arc_right = _move(stencil, pages, line, ARC_RIGHT, words, weight)
    veer_left = _move(stencil, pages, line, VEER_LEFT, words, weight)
    veer_right = _move(stencil, pages, line, VEER_RIGHT, words, weight)
    best = least(on[0], arc_left[0], arc_right[0], veer_left[0], veer_right[0])
    creep = _move(stencil, pages, line, CREEP, words, weight)
    turn_left = _move(stencil, pages, line, TURN_LEFT, words, weight)
    turn_right = _move(stencil, pages, line, TURN_RIGHT, words, weight)
    best, ahead = least(best, creep[0], turn_left[0], turn_right[0]), creep[3]
    if stencil.moves > REVERSE:
        reverse = _move(stencil, pages, line, REVERSE, words, weight)
        best, ahead = least(best, reverse[0]), ahead if stencil.spins else reverse[3]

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
    return least(best, forward, left, right), (turn_right[3], turn_left[3], ahead)
