"""The grid model's Bellman backup for a line of cells at once.

It differs from `mdp.bellman.backup` in one way: no slip counts for more than the cell's own value
plus `detour`. So a slip into a cell that the wave has not reached has a finite price. docs/model.md
says why the bounds survive this.
"""

from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.mdp.jit import inline
from rtdp_planner.mdp.simd import (
    Vector,
    bits,
    converted,
    filled,
    following,
    least,
    load,
    preceding,
    store,
    where,
)
from rtdp_planner.models.grid.model import OPEN, WEIGHT_SHIFT
from rtdp_planner.models.runs import Real, Run, at

# Rounds in which a line's cells take in each other's changes. Each leaves about `slip` of the
# error with four moves, and half that with eight.
_GRID4_ROUNDS, _GRID8_ROUNDS = 3, 2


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


class Lines(NamedTuple):
    """A tile's rows, or its columns laid out as rows. The three arrays are indexed alike."""

    values: NDArray[Any]
    cells: NDArray[np.uint32]
    slips: NDArray[np.float32]
    first: int
    pitch: int
    west: Run
    east: Run
    """The values beyond the two ends of the first line. Those of the next are `end_pitch` on."""
    end_pitch: int
    across: bool
    """The lines are columns, so their east is the grid's north."""


@inline
def back_up_line(terms: Terms, lines: Lines, index: int, diagonals: bool, plain: bool) -> int:
    """Back up a line, and return a bit for each cell whose value moved.

    `plain` promises that every move is open and slips by `terms.slip`. Sums are taken relative
    to the cell's own value, so their rounding does not grow with the values.
    """
    first, end, across = lines.first + index * lines.pitch, index * lines.end_pitch, lines.across
    own, words = load(lines.values, first), load(lines.cells, first)
    weight, slip = converted(words >> WEIGHT_SHIFT, own), filled(terms.slip, own)
    if plain:
        words = filled(OPEN, words)
    elif len(lines.slips):
        slip = converted(load(lines.slips, first), own)
    hit, miss = 1.0 - slip, 0.5 * slip
    aside = terms.diagonal if diagonals else terms.straight
    straight = weight * (hit * terms.straight + slip * aside)
    diagonal = weight * (hit * terms.diagonal + slip * terms.straight)

    above, below = load(lines.values, first + lines.pitch), load(lines.values, first - lines.pitch)
    up, down = end + lines.end_pitch, end - lines.end_pitch
    north, south = _way(words, 2, across, above), _way(words, 6, across, below)
    north_east = _way(words, 1, across, following(above, at(lines.east, up)))
    north_west = _way(words, 3, across, preceding(above, at(lines.west, up)))
    south_west = _way(words, 5, across, preceding(below, at(lines.west, down)))
    south_east = _way(words, 7, across, following(below, at(lines.east, down)))
    east = _way(words, 0, across, following(own, at(lines.east, end)))
    west = _way(words, 4, across, preceding(own, at(lines.west, end)))

    # A cell without a value starts from a guess: its cheapest move, as if that did not slip.
    unknown = (own >= inf) & (words != 0)
    if bits(unknown):
        guess = least(east[0], west[0], north[0], south[0])
        if diagonals:
            corner = least(north_east[0], north_west[0], south_west[0], south_east[0])
            guess = least(guess + straight, corner + diagonal)
        else:
            guess = guess + straight * (1.0 + slip * (1.0 + slip))
        own = where(unknown, guess, own)
        east = _way(words, 0, across, following(own, at(lines.east, end)))
        west = _way(words, 4, across, preceding(own, at(lines.west, end)))

    # The best Q value of the moves that intend east, that intend west, that may slip east, that
    # may slip west, and of the rest.
    e, n = _slipped(terms, east, own), _slipped(terms, north, own)
    w, s = _slipped(terms, west, own), _slipped(terms, south, own)
    if diagonals:
        ne, nw = _slipped(terms, north_east, own), _slipped(terms, north_west, own)
        sw, se = _slipped(terms, south_west, own), _slipped(terms, south_east, own)
        to_east = straight + hit * (east[0] - own) + miss * (ne + se)
        to_west = straight + hit * (west[0] - own) + miss * (nw + sw)
        upper, lower = diagonal + miss * n, diagonal + miss * s
        by_east = miss * e + least(
            upper + hit * (north_east[0] - own), lower + hit * (south_east[0] - own)
        )
        by_west = miss * w + least(
            upper + hit * (north_west[0] - own), lower + hit * (south_west[0] - own)
        )
        rest = least(
            straight + hit * (north[0] - own) + miss * (ne + nw),
            straight + hit * (south[0] - own) + miss * (se + sw),
        )
    else:
        sideways = straight + miss * (n + s)
        to_east, to_west = sideways + hit * (east[0] - own), sideways + hit * (west[0] - own)
        rest = straight + hit * (least(north[0], south[0]) - own) + miss * (e + w)
        by_east = by_west = rest
    change = least(to_east, to_west, by_east, by_west, rest)

    # Neither the goal's cells, which alone hold 0, nor those that still have no value.
    live = own - own < own
    fall, rise = where(live, weight * -terms.fall, -inf), where(live, weight * terms.rise, inf)
    moves = live & unknown | (change < fall) | (change > rise)
    if not bits(moves):
        return 0
    near_east, near_west = east[0] - own < terms.detour, west[0] - own < terms.detour
    for to_come in range(_GRID8_ROUNDS if diagonals else _GRID4_ROUNDS, 0, -1):
        change = where(moves, change, 0.0)
        # A slip that is blocked, or that pays the detour, ends in the cell itself.
        e = where(near_east, following(change, 0.0), change)
        w = where(near_west, preceding(change, 0.0), change)
        if diagonals:
            slipping = least(rest, by_east + miss * e, by_west + miss * w)
        else:
            slipping = rest + miss * (e + w)
        change = least(slipping, to_east + hit * e, to_west + hit * w)
        if to_come > 1:
            moves = moves | (change < fall) | (change > rise)
    store(lines.values, first, where(moves, own + change, own))
    return bits(moves)


@inline
def _way(words: Vector, direction: int, across: bool, values: Vector) -> tuple[Vector, Vector]:
    """The values in a direction, infinite where the move is blocked, and where it is open."""
    is_open = words & (1 << ((2 - direction) & 7 if across else direction)) != 0
    return where(is_open, values, inf), is_open


@inline
def _slipped(terms: Terms, way: tuple[Vector, Vector], own: Vector) -> Vector:
    """What a slip that way adds to the cell's own value."""
    return where(way[1], least(way[0] - own, terms.detour), terms.bump_cost)
