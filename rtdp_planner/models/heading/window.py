"""Settling one tile of the heading wave, in a window that holds its surroundings too."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.mdp.jit import inline, subroutine, vectorised
from rtdp_planner.models.heading.lattice import (
    AHEAD,
    ARC_LEFT,
    ARC_RIGHT,
    CREEP,
    HEADINGS,
    LONGEST,
    MOVES,
    REVERSE,
    TURN_LEFT,
    TURN_RIGHT,
    VEER_LEFT,
    VEER_RIGHT,
)
from rtdp_planner.models.heading.model import HeadingModel
from rtdp_planner.models.runs import ALL_LINES, LINE, Real, Run, at, least, put, shared_bits

SIDE = LINE + 2 * LONGEST
UNKNOWN = np.float32(1e37)
"""Stands for no value. It is finite, so that a probability of 0 can multiply it."""
LARGEST = np.float32(1e15)
"""A backup above this has met an unknown."""

_ZERO, _QUARTER, _HALF, _ONE = (np.float32(number) for number in (0.0, 0.25, 0.5, 1.0))
# Headings near the flow depend on each other, and the rest on them, so they are settled first.
_GROUPS = (5, HEADINGS)
_PASSES = 64
_FORWARD = (1 << REVERSE) - 1


class Window(NamedTuple):
    """A tile's values by heading, row and column with a border, and all else that it needs."""

    values: NDArray[Any]
    ceilings: NDArray[Any]
    """By row and column with the border: no value is kept that is not below its cell's."""
    weights: NDArray[Any]
    slips: NDArray[Any]
    spare: NDArray[Any]
    costs: NDArray[Any]
    """The lattice's fast and slow costs, the bump cost, and the least fall, in the values' type."""
    words: NDArray[np.uint16]
    """The model's, by heading, row and column."""
    moved: NDArray[np.int64]
    """For each heading, the rows in which values moved."""

    @classmethod
    def of(cls, real: Any, model: HeadingModel, fall: float) -> "Window":
        sizes = HEADINGS * SIDE * SIDE, SIDE * SIDE, LINE * LINE, LINE * LINE, LINE
        others = np.tile([model.bump_cost, fall], (HEADINGS, 1))
        costs = np.hstack([model.lattice.fast, model.lattice.slow, others]).astype(real)
        values, ceilings, weights, slips, spare = (np.zeros(size, real) for size in sizes)
        words, moved = np.zeros(HEADINGS * LINE * LINE, np.uint16), np.zeros(HEADINGS, np.int64)
        return cls(values, ceilings, weights, slips, spare, costs, words, moved)


@inline
def line_of(window: Window, heading: int, row: int) -> Run:
    """A row of the tile, from its first column on."""
    return Run(window.values, (heading * SIDE + row + LONGEST) * SIDE + LONGEST)


@inline
def words_of(window: Window, heading: int, row: int) -> Run:
    return Run(window.words, (heading * LINE + row) * LINE)


@inline
def shifted(lines: int, by: int) -> int:
    return (lines << by if by > 0 else lines >> -by) & ALL_LINES


@subroutine
def settle(
    model: HeadingModel,
    window: Window,
    dirty: NDArray[np.int64],
    rows: int,
    flow: int,
    rising: bool,
) -> tuple[int, bool, int]:
    """Back up the dirty rows of each heading, those nearest the heading `flow` first.

    Values only fall; with `rising`, those that no action supports any more become unknown.
    Returns the columns in which values moved, whether a ceiling kept a value out, and how many
    lines were backed up.
    """
    steps, columns, pruned, backups = model.lattice.steps, 0, False, 0
    window.moved[:] = 0
    for group in _GROUPS:
        for _ in range(_PASSES):
            before = backups
            for rank in range(group):
                heading = (flow + (rank + 1) // 2 * (1 if rank & 1 else -1)) % HEADINGS
                dirty[heading] &= (1 << rows) - 1
                if not dirty[heading]:
                    continue
                # A row is backed up after the rows that it drives toward.
                downward, moved = steps[heading, AHEAD, 0] > 0, 0
                for count in range(rows):
                    row = rows - 1 - count if downward else count
                    if dirty[heading] >> row & 1:
                        dirty[heading] &= ~(1 << row)
                        words = words_of(window, heading, row)
                        # A constant flag lets the compiler drop what the open floor does not need.
                        if shared_bits(words, len(window.spare)) & _FORWARD == _FORWARD:
                            lanes, cut = _back_up(model, window, words, heading, row, rising, True)
                        else:
                            lanes, cut = _back_up(model, window, words, heading, row, rising, False)
                        columns, pruned, backups = columns | lanes, pruned | cut, backups + 1
                        if lanes:
                            moved |= 1 << row
                            _disturb(steps, dirty, heading, 1 << row, True)
                window.moved[heading] |= moved
                _disturb(steps, dirty, heading, moved, False)
            if backups == before:
                break
    return columns, pruned, backups


@inline
def _disturb(
    steps: NDArray[np.int64], dirty: NDArray[np.int64], heading: int, rows: int, own: bool
) -> None:
    """Mark the rows, of this heading or else of its neighbours, with a move into these."""
    for move in range(MOVES):
        source = (2 * heading - steps[heading, move, 2]) & (HEADINGS - 1)
        if (source == heading) == own:
            dirty[source] |= shifted(rows, -steps[source, move, 0])


@inline
def _target(model: HeadingModel, window: Window, heading: int, row: int, move: int) -> Any:
    """The values that a move from this line leads to, its bit, and its fast and slow costs."""
    steps, costs = model.lattice.steps, window.costs
    line = line_of(window, steps[heading, move, 2], row + steps[heading, move, 0])
    ends = Run(window.values, line.first + steps[heading, move, 1])
    return ends, np.uint32(1 << move), costs[heading, move], costs[heading, MOVES + move]


@vectorised
def _slowly(target: Any, x: int, word: Any, weight: Real) -> Real:
    cost = at(target[0], x) + weight * target[3]
    return cost if np.uint32(word & target[1]) else UNKNOWN


@vectorised
def _quickly(target: Any, x: int, word: Any, weight: Real, bump: Real) -> tuple[Real, Real]:
    """An outcome's cost with what follows if it is open, and 1 if it is, else 0."""
    value, is_open = at(target[0], x), np.uint32(word & target[1]) != 0
    return weight * target[2] + (value if is_open else bump), _ONE if is_open else _ZERO


@vectorised
def _mixed(meant: Any, hit: Real, cost: Real, opens: Real, miss: Real, plain: bool) -> Real:
    """A fast action's cost, with the self-loop of its blocked outcomes solved."""
    total = hit * meant[0] + miss * cost
    return total if plain else total / (hit + miss * opens) if meant[1] else UNKNOWN


@vectorised
def _back_up(
    model: HeadingModel,
    window: Window,
    words: Run,
    heading: int,
    row: int,
    rising: bool,
    plain: bool,
) -> tuple[int, bool]:
    """The model's Bellman backup for a line. `plain` promises that all but reversing is open."""
    ahead = _target(model, window, heading, row, AHEAD)
    arc_left = _target(model, window, heading, row, ARC_LEFT)
    arc_right = _target(model, window, heading, row, ARC_RIGHT)
    veer_left = _target(model, window, heading, row, VEER_LEFT)
    veer_right = _target(model, window, heading, row, VEER_RIGHT)
    creep = _target(model, window, heading, row, CREEP)
    turn_left = _target(model, window, heading, row, TURN_LEFT)
    turn_right = _target(model, window, heading, row, TURN_RIGHT)
    reverse = _target(model, window, heading, row, REVERSE)
    bump, fall = window.costs[heading, 2 * MOVES], window.costs[heading, 2 * MOVES + 1]
    own, spare = line_of(window, heading, row), window.spare
    weights, slips = Run(window.weights, row * LINE), Run(window.slips, row * LINE)
    ceilings = Run(window.ceilings, (row + LONGEST) * SIDE + LONGEST)
    moved, pruned = np.uint32(0), False
    for x in range(LINE):
        word = np.uint32(at(words, x) | (_FORWARD if plain else 0))
        weight, slip = at(weights, x), at(slips, x)
        best = least(_slowly(ahead, x, word, weight), _slowly(creep, x, word, weight))
        arc = least(_slowly(arc_left, x, word, weight), _slowly(arc_right, x, word, weight))
        veer = least(_slowly(veer_left, x, word, weight), _slowly(veer_right, x, word, weight))
        turn = least(_slowly(turn_left, x, word, weight), _slowly(turn_right, x, word, weight))
        best = least(least(best, least(arc, veer)), least(turn, _slowly(reverse, x, word, weight)))

        on = _quickly(ahead, x, word, weight, bump)
        al, ar = (
            _quickly(arc_left, x, word, weight, bump),
            _quickly(arc_right, x, word, weight, bump),
        )
        vl = _quickly(veer_left, x, word, weight, bump)
        vr = _quickly(veer_right, x, word, weight, bump)
        hit, half = _ONE - slip, _HALF * slip
        aside = (al[0] + ar[0]) + (vl[0] + vr[0]), (al[1] + ar[1]) + (vl[1] + vr[1])
        best = least(best, _mixed(on, hit, aside[0], aside[1], _QUARTER * slip, plain))
        best = least(best, _mixed(al, hit, on[0] + vl[0], on[1] + vl[1], half, plain))
        best = least(best, _mixed(ar, hit, on[0] + vr[0], on[1] + vr[1], half, plain))

        value = at(own, x)
        better = (best + weight * fall < value) & (best < LARGEST) & (not rising)
        falls = better & (best < at(ceilings, x))
        # Only the goal's states hold 0.
        lost = rising & (best > value) & (value > _ZERO) & (value < LARGEST)
        spare[x] = best if falls else UNKNOWN if lost else value
        moved = np.uint32(moved | (np.uint32(1 << x) if falls | lost else np.uint32(0)))
        pruned |= better & (not falls)
    if moved:
        for x in range(len(spare)):
            put(own, x, spare[x])
    return int(np.int64(moved)), pruned
