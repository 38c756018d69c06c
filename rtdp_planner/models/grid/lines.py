"""The grid model's Bellman backup for a line of cells at once.

It differs from `mdp.bellman.backup` in one way: no slip counts for more than the cell's own value
plus `detour`. So a slip into a cell that the wave has not reached has a finite price. docs/model.md
says why the bounds survive this.
"""

from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline
from rtdp_planner.jit.simd import (
    Vector,
    bits,
    converted,
    filled,
    flags_of,
    following,
    least,
    load,
    preceding,
    store,
    where,
)
from rtdp_planner.models.grid.model import DROPPED, OPEN, WEIGHT_SHIFT
from rtdp_planner.models.runs import Real, Run, at, spread

# Rounds in which a line's cells take in each other's changes. Each leaves about `slip` of the
# error with four moves, and half that with eight. A new line starts from a good guess.
_ROUNDS, _NEW_GRID4_ROUNDS, _NEW_GRID8_ROUNDS = 3, 2, 1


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
    """A tile's rows, or its columns laid out as rows. The two arrays are indexed alike."""

    values: NDArray[Any]
    slips: NDArray[np.float32]
    first: int
    pitch: int
    cells: Run
    cell_pitch: int
    west: Run
    east: Run
    """The values beyond the two ends of the first line. Those of the next are `end_pitch` on."""
    end_pitch: int
    across: bool
    """The lines are columns, so their east is the grid's north."""


Way = tuple[Vector, Vector]
"""The values in one direction, infinite where the move is blocked, and flags where it is open."""


class Moves(NamedTuple):
    """The chances of the intended outcome and of each slip, and what each kind of move costs."""

    hit: Vector
    miss: Vector
    straight: Vector
    diagonal: Vector


class Choices(NamedTuple):
    """The least Q values, less the cell's own value, by how they depend on the rest of the line.

    With four moves the last three are the same: north and south may slip either way.
    """

    to_east: Vector
    to_west: Vector
    slipping_east: Vector
    slipping_west: Vector
    rest: Vector


@inline
def words_of(lines: Lines, index: int) -> Vector:
    return load(lines.cells.array, lines.cells.first + index * lines.cell_pitch)


@inline
def back_up_line(
    terms: Terms, lines: Lines, index: int, ceiling: Real, diagonals: bool, plain: bool
) -> int:
    """Back up a line, and return a bit for each cell whose value moved.

    A value that rises above `ceiling` is dropped. `plain` promises that every move is open and
    slips by `terms.slip`. Sums are taken relative to the cell's own value, so their rounding does
    not grow with the values.
    """
    first = lines.first + index * lines.pitch
    own, words = load(lines.values, first), words_of(lines, index)
    weight, slip = converted(words >> WEIGHT_SHIFT, own), filled(terms.slip, own)
    if plain:
        words = filled(OPEN, words)
    elif len(lines.slips):
        slip = converted(load(lines.slips, first), own)
    hit, aside = 1.0 - slip, terms.diagonal if diagonals else terms.straight
    straight = weight * (hit * terms.straight + slip * aside)
    moves = Moves(hit, 0.5 * slip, straight, weight * (hit * aside + slip * terms.straight))

    ways, unknown = _ways(lines, index, words, own), (own >= inf) & (words != 0)
    fresh = not bits(own < inf)
    if bits(unknown):
        own = where(unknown, _guess(moves, ways, diagonals), own)
        ways = _ways(lines, index, words, own)
    choices = _choices(terms, moves, ways, own, diagonals)
    change = least(*choices)

    # Neither the goal's cells, which alone hold 0, nor those that have no value.
    live = (own > 0.0) & (own < DROPPED)
    near = ways[0][0] - own < terms.detour, ways[4][0] - own < terms.detour
    if fresh:
        # Most lines that move are new. All their cells move, so no round waits for flags.
        for _ in range(_NEW_GRID8_ROUNDS if diagonals else _NEW_GRID4_ROUNDS):
            change = _revised(terms, moves, choices, near, where(live, change, 0.0), diagonals)
        store(lines.values, first, where(live, own + change, own))
        return bits(live)
    fall, rise = where(live, weight * -terms.fall, -inf), where(live, weight * terms.rise, inf)
    moved = bits(live & unknown | (change < fall) | (change > rise))
    if not moved:
        return 0
    # The cells beside those will most often have to move too. To ask in each round is slower.
    moving = flags_of(spread(spread(moved))) & live
    for _ in range(_ROUNDS):
        change = _revised(terms, moves, choices, near, where(moving, change, 0.0), diagonals)
    risen = own + change
    store(lines.values, first, where(moving, where(risen > ceiling, DROPPED, risen), own))
    return bits(moving)


@inline
def _ways(lines: Lines, index: int, words: Vector, own: Vector) -> tuple[Way, ...]:
    """Counter-clockwise from the line's east."""
    first, end, across = lines.first + index * lines.pitch, index * lines.end_pitch, lines.across
    above, below = load(lines.values, first + lines.pitch), load(lines.values, first - lines.pitch)
    up, down = end + lines.end_pitch, end - lines.end_pitch
    return (
        _way(words, 0, across, following(own, at(lines.east, end))),
        _way(words, 1, across, following(above, at(lines.east, up))),
        _way(words, 2, across, above),
        _way(words, 3, across, preceding(above, at(lines.west, up))),
        _way(words, 4, across, preceding(own, at(lines.west, end))),
        _way(words, 5, across, preceding(below, at(lines.west, down))),
        _way(words, 6, across, below),
        _way(words, 7, across, following(below, at(lines.east, down))),
    )


@inline
def _way(words: Vector, direction: int, across: bool, values: Vector) -> Way:
    is_open = words & (1 << ((2 - direction) & 7 if across else direction)) != 0
    return where(is_open, values, inf), is_open


@inline
def _guess(moves: Moves, ways: tuple[Way, ...], diagonals: bool) -> Vector:
    """A first value: about what the cheapest move would cost in the open."""
    beside = least(ways[0][0], ways[4][0], ways[2][0], ways[6][0])
    if not diagonals:
        # A slip to the side makes no headway.
        return beside + moves.straight / moves.hit
    corner = least(ways[1][0], ways[3][0], ways[5][0], ways[7][0])
    return least(beside + moves.straight, corner + moves.diagonal)


@inline
def _choices(
    terms: Terms, moves: Moves, ways: tuple[Way, ...], own: Vector, diagonals: bool
) -> Choices:
    hit, miss, straight, diagonal = moves
    east, north_east, north, north_west, west, south_west, south, south_east = ways
    e, n = _slipped(terms, east, own), _slipped(terms, north, own)
    w, s = _slipped(terms, west, own), _slipped(terms, south, own)
    if not diagonals:
        along = straight + miss * (n + s)
        across = straight + hit * (least(north[0], south[0]) - own) + miss * (e + w)
        to_east, to_west = along + hit * (east[0] - own), along + hit * (west[0] - own)
        return Choices(to_east, to_west, across, across, across)
    ne, nw = _slipped(terms, north_east, own), _slipped(terms, north_west, own)
    sw, se = _slipped(terms, south_west, own), _slipped(terms, south_east, own)
    up, down = diagonal + miss * n, diagonal + miss * s
    return Choices(
        straight + hit * (east[0] - own) + miss * (ne + se),
        straight + hit * (west[0] - own) + miss * (nw + sw),
        miss * e + least(up + hit * (north_east[0] - own), down + hit * (south_east[0] - own)),
        miss * w + least(up + hit * (north_west[0] - own), down + hit * (south_west[0] - own)),
        least(
            straight + hit * (north[0] - own) + miss * (ne + nw),
            straight + hit * (south[0] - own) + miss * (se + sw),
        ),
    )


@inline
def _slipped(terms: Terms, way: Way, own: Vector) -> Vector:
    """What a slip that way adds to the cell's own value."""
    return where(way[1], least(way[0] - own, terms.detour), terms.bump_cost)


@inline
def _revised(
    terms: Terms, moves: Moves, choices: Choices, near: Any, change: Vector, diagonals: bool
) -> Vector:
    """The least of the choices, once the line's cells have changed by so much."""
    none = terms.rise - terms.rise  # for a constant 0, LLVM picks a slower shuffle
    # A slip that is blocked, or that pays the detour, ends in the cell itself.
    east = where(near[0], following(change, none), change)
    west = where(near[1], preceding(change, none), change)
    to_east, to_west, slipping_east, slipping_west, rest = choices
    if diagonals:
        rest = least(rest, slipping_east + moves.miss * east, slipping_west + moves.miss * west)
    else:
        rest = rest + moves.miss * (east + west)
    return least(rest, to_east + moves.hit * east, to_west + moves.hit * west)
