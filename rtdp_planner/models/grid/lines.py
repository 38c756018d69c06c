"""The grid model's Bellman backup for a line of cells at once, in a form that compiles to SIMD.

It differs from `mdp.bellman.backup` in one way: no successor counts for more than the best
neighbour plus `detour`. So a successor that the wave has not reached
has a finite value. docs/model.md says why the bounds survive this.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.mdp.jit import inline, vectorised
from rtdp_planner.models.grid.model import OPEN, WEIGHT_SHIFT
from rtdp_planner.models.runs import LINE, Real, Run, at, least, put

_NEVER = np.float32(math.inf)
# Stands in for infinity where one is taken from another.
_UNKNOWN = np.float32(1e32)
_ZERO, _HALF, _ONE = np.float32(0.0), np.float32(0.5), np.float32(1.0)


class Terms(NamedTuple):
    """The numbers of a backup. `straight`, `diagonal`, `fall` and `rise` are per unit of weight."""

    straight: Real
    diagonal: Real
    slip: Real
    bump_cost: Real
    detour: Real
    fall: Real
    """A value is left alone unless its backup is lower by more than this,"""
    rise: Real
    """or higher by more than this."""


class Line(NamedTuple):
    """A line's cells and slips, and the values of the lines beside it."""

    cells: Run
    slips: NDArray[Any]
    below: Run
    above: Run
    across: bool
    """The line is a column, so its east is the grid's north."""


@inline
def _bit(direction: int, across: bool) -> Any:
    return np.uint32(1 << ((2 - direction) & 7 if across else direction))


@vectorised
def _neighbour(run: Run, index: int, cell: Any, bit: Any) -> tuple[Real, Real, bool]:
    """Its value; 0 if the move to it is open, else infinity; and whether it is."""
    is_open = np.uint32(cell & bit) != 0
    return at(run, index), _ZERO if is_open else _NEVER, is_open


@vectorised
def _nearer(a: Any, b: Any) -> Real:
    return least(a[0] + a[1], b[0] + b[1])


@vectorised
def _outcome(neighbour: Any, near: Real, cap: Real, bump: Real) -> Real:
    return least(neighbour[0] - near, cap) if neighbour[2] else bump


@vectorised
def back_up_line(terms: Terms, line: Line, old: Run, new: Run, diagonals: bool, plain: bool) -> int:
    """Back up `old` into `new`, and return a bit for each cell whose value moved.

    `plain` promises that every move is open and slips by `terms.slip`. Sums are taken
    relative to the best neighbour, so their rounding does not grow with the values.
    """
    moved, across = np.uint32(0), line.across
    for x in range(LINE):
        word = at(line.cells, x)
        cell = np.uint32(OPEN) if plain else word
        weight = np.float32(np.int32(word >> WEIGHT_SHIFT))
        slip = terms.slip if plain else line.slips[x]
        hit, miss = _ONE - slip, _HALF * slip

        east = _neighbour(old, x + 1, cell, _bit(0, across))
        north = _neighbour(line.above, x, cell, _bit(2, across))
        west = _neighbour(old, x - 1, cell, _bit(4, across))
        south = _neighbour(line.below, x, cell, _bit(6, across))
        north_east = _neighbour(line.above, x + 1, cell, _bit(1, across))
        north_west = _neighbour(line.above, x - 1, cell, _bit(3, across))
        south_west = _neighbour(line.below, x - 1, cell, _bit(5, across))
        south_east = _neighbour(line.below, x + 1, cell, _bit(7, across))
        near = least(_nearer(east, west), least(_nearer(north, south), _UNKNOWN))
        if diagonals:
            corner = least(_nearer(north_east, north_west), _nearer(south_west, south_east))
            near = least(near, corner)

        value = at(old, x)
        own = least(value, _UNKNOWN) - near
        cap = terms.detour
        bump = least(own, cap) + terms.bump_cost
        e, n = _outcome(east, near, cap, bump), _outcome(north, near, cap, bump)
        w, s = _outcome(west, near, cap, bump), _outcome(south, near, cap, bump)
        if diagonals:
            ne, nw = _outcome(north_east, near, cap, bump), _outcome(north_west, near, cap, bump)
            sw, se = _outcome(south_west, near, cap, bump), _outcome(south_east, near, cap, bump)
            straight = least(
                least(hit * e + east[1] + miss * (ne + se), hit * w + west[1] + miss * (nw + sw)),
                least(hit * n + north[1] + miss * (ne + nw), hit * s + south[1] + miss * (sw + se)),
            )
            northward = least(
                hit * ne + north_east[1] + miss * (n + e), hit * nw + north_west[1] + miss * (n + w)
            )
            southward = least(
                hit * sw + south_west[1] + miss * (s + w), hit * se + south_east[1] + miss * (s + e)
            )
            best = least(
                straight + weight * (hit * terms.straight + slip * terms.diagonal),
                least(northward, southward)
                + weight * (hit * terms.diagonal + slip * terms.straight),
            )
        else:
            best = weight * terms.straight + least(
                least(hit * e + east[1], hit * w + west[1]) + miss * (n + s),
                least(hit * n + north[1], hit * s + south[1]) + miss * (e + w),
            )

        falls = best < own - weight * terms.fall
        rises = (best > own + weight * terms.rise) & (value < _UNKNOWN)
        # Only the goal's cells hold 0.
        moves = (falls | rises) & (value > _ZERO)
        put(new, x, near + best if moves else value)
        moved = np.uint32(moved | (np.uint32(1 << x) if moves else np.uint32(0)))
    return int(np.int64(moved))
