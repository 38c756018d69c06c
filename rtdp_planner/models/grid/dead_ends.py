"""Dead ends: states that the robot can enter, with no way to the goal. Only lanes make them.

The search keeps one bit for each cell, so a whole tile is one vector: a word for each of its rows.
The words of a column of tiles are consecutive, and the next column's are `pitch` on.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, kernel
from rtdp_planner.jit.simd import (
    Vector,
    aligned,
    bits,
    filled,
    flags_of,
    following,
    load,
    preceding,
    store,
    where,
)
from rtdp_planner.mapping.directions import STEPS
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mdp.heap import Heap, pop, push
from rtdp_planner.models.grid.model import GridModel
from rtdp_planner.models.runs import ALL_LINES, LINE
from rtdp_planner.solvers.base import States

Words = NDArray[np.uint32]


class DeadEnds(NamedTuple):
    """Bits for the cells of a map, inside a border of one blank tile."""

    opens: Words
    """For each direction in turn, whether it is open with no dead end blocked."""
    states: Words
    """Whether the cell is free."""
    in_lane: Words
    alive: Words
    """Whether the cell has a way to the goal."""
    dead: Words
    """The cells of lanes that have none. Every step into a dead end is into one of these."""
    pitch: int

    @classmethod
    def of(cls, height: int, width: int) -> "DeadEnds":
        """For a map of so many tiles."""
        pitch = (height + 2) * LINE
        size = (width + 2) * pitch
        opens = aligned(len(STEPS) * size, np.uint32)
        states, in_lane, alive, dead = aligned(4 * size, np.uint32).reshape(4, size)
        return cls(opens, states, in_lane, alive, dead, pitch)

    def is_alive(self, row: int, column: int) -> bool:
        return bool(self.alive[_word(self, row, column // LINE)] >> column % LINE & 1)

    def search(self, model: GridModel, goals: States) -> Box | None:
        """Find the dead ends anew. Returns the cells whose moves that changes."""
        self.alive.fill(0)
        _search(self, model, goals, Heap.of(len(self.alive) // LINE))
        dead = self.in_lane & ~self.alive
        differs = (dead != self.dead).reshape(-1, self.pitch)
        if not (changed := differs.any() and Box.of(differs)):
            return None
        self.dead[:] = dead
        left, right, bottom, top = changed
        return Box(bottom, top, left * LINE, right * LINE).moved(-LINE, -LINE).grown(1)


@kernel
def block(ends: DeadEnds, model: GridModel, lanes: NDArray[np.uint8], box: Box) -> None:
    """Take in freshly packed lines, and block their moves against lanes and into dead ends."""
    for row in range(box.row0, box.row1):
        for left in range(box.column0, box.column1, LINE):
            first, word = (row + 1) * model.stride + left + 1, _word(ends, row, left // LINE)
            in_lane = 0
            for index, against in enumerate(lanes[row, left : left + LINE]):
                model.cells[np.uint64(first + index)] &= ~np.uint32(against)
                in_lane |= int(against != 0) << index
            words = load(model.cells, first)
            ends.states[word] = bits(words != 0)
            ends.in_lane[word] = in_lane & ends.states[word]
            for direction, (up, right) in enumerate(STEPS):
                ends.opens[direction * len(ends.alive) + word] = bits(words & 1 << direction != 0)
                dead, beyond = ends.dead[word + up], ends.dead[word + up + right * ends.pitch]
                trapped = flags_of(_shifted(np.int64(dead), np.int64(beyond), right) & ALL_LINES)
                words = where(trapped, words & (ALL_LINES ^ 1 << direction), words)
            store(model.cells, first, words)


@kernel
def _search(ends: DeadEnds, model: GridModel, goals: States, pending: Heap) -> None:
    for goal in goals:
        row, column = divmod(goal - model.stride - 1, model.stride)
        word = _word(ends, row, column // LINE)
        ends.alive[word] |= 1 << column % LINE
        push(pending, word // LINE, 0.0)
        _wake_neighbours(ends, pending, word // LINE, 0.0)
    visits = 0.0
    while pending.items[0]:
        tile, visits = pop(pending), visits + 1.0
        if _spread(ends, tile * LINE, model.turn):
            _wake_neighbours(ends, pending, tile, visits)


@inline
def _wake_neighbours(ends: DeadEnds, pending: Heap, tile: int, key: float) -> None:
    for up, right in STEPS:
        other = tile + up + right * (ends.pitch // LINE)
        if not pending.places[other]:
            alive = load(ends.alive, other * LINE)
            if bits(load(ends.states, other * LINE) | alive != alive):
                push(pending, other, key)


@inline
def _spread(ends: DeadEnds, first: int, turn: int) -> bool:
    """Let a tile's cells follow their open moves to cells that are alive. True if any did."""
    own, grew = load(ends.alive, first), False
    while bits(load(ends.states, first) | own != own):
        grown = own
        for direction in range(0, len(STEPS), turn):
            up, right = STEPS[direction]
            beside = load(ends.alive, first + up), load(ends.alive, first + up + right * ends.pitch)
            grown = grown | _opens(ends, first, direction) & _shifted(*beside, right)
        if not bits(grown != own):
            break
        own, grew = _filled_in(ends, first, grown), True
        store(ends.alive, first, own)
    return grew


@inline
def _filled_in(ends: DeadEnds, first: int, alive: Vector) -> Vector:
    """The same for just the straight moves within the tile, which need no memory."""
    east, north = _opens(ends, first, 0), _opens(ends, first, 2)
    west, south = _opens(ends, first, 4), _opens(ends, first, 6)
    if not bits(east & north & west & south != ALL_LINES):
        return filled(ALL_LINES, alive)
    while True:
        grown = alive | east & alive >> 1 | west & alive << 1
        grown = grown | north & following(grown, 0) | south & preceding(grown, 0)
        if not bits(grown != alive):
            return alive
        alive = grown


@inline
def _opens(ends: DeadEnds, first: int, direction: int) -> Vector:
    return load(ends.opens, direction * len(ends.alive) + first)


@inline
def _shifted(own: Vector, beyond: Vector, right: int) -> Vector:
    """Each cell's bit becomes that of the cell so far to its right, which may be `beyond`."""
    if right > 0:
        return own >> 1 | beyond << (LINE - 1)
    return own << 1 | beyond >> (LINE - 1) if right else own


@inline
def _word(ends: DeadEnds, row: int, column_of_tiles: int) -> int:
    return (column_of_tiles + 1) * ends.pitch + LINE + row
