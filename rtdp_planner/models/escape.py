"""The way into a model from a start that it does not allow: Dijkstra's search over safe moves.

A move is safe if the robot comes no nearer to an obstacle than it was, unless it keeps enough
room, and if its centre enters no keepout zone from outside.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, kernel
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mapping.terrain import Kind, Terrain
from rtdp_planner.mdp.heap import Heap, pop, push
from rtdp_planner.models.endpoints import Cell, window

_FIRST_REACH = 6
"""In cells. Most escapes are a cell or two, so the window starts small."""
_MOST_CHECKED_CELLS = 100_000_000
"""A search with a footprint gives up after about a tenth of a second."""
_VISIT = np.dtype([("cost", "f8"), ("length", "f8"), ("parent", "i8"), ("move", "i8")])


class Moves(NamedTuple):
    """Tables by heading and move. The last move stands still."""

    steps: NDArray[np.int64]
    """The change of row and of column, and the heading at the end."""
    costs: NDArray[np.float64]
    """Infinite where the move is not offered."""
    lines: NDArray[np.int64]
    """The rows and columns that the centre passes, in order. The last may repeat."""
    reach: int
    """No move touches a cell further from its start."""
    parts: int = 1
    body: NDArray[np.int64] = np.empty((0, 0, 0, 2), np.int64)
    """The rows and columns, in `parts` of a cell, that a footprint touches; empty for a disc."""
    rooms: NDArray[np.float64] = np.empty((0, 0, 0))
    """The room that an obstacle in each of those leaves, in rising order. The last is enough."""


class Escape(NamedTuple):
    """`poses` are rows of row, heading and column, from the start to a state."""

    poses: NDArray[np.int64]
    first_move: int
    cost: float


def find_escape(
    terrain: Terrain,
    moves: Moves,
    cell: Cell,
    headings: list[int],
    states_in: Callable[[Box], NDArray[np.bool_]],
) -> Escape | None:
    """The cheapest escape within escape_distance, from the heading that leaves the most room.

    `states_in` flags the states of a box by row, heading and column.
    """
    grid, settings = terrain.grid, terrain.settings
    cells, longest = _FIRST_REACH, settings.escape_distance / grid.resolution
    while True:
        box = window(grid, cell, min(cells, longest) * grid.resolution)
        outer, states = box.grown(moves.reach), states_in(box)
        kind = terrain.solid_kinds(outer, 1)
        solid = terrain.solid_kinds(outer, moves.parts) if moves.parts > 1 else kind
        enough = np.float32(max(settings.blocked_radius, 1e-3))
        around = kind, solid, np.minimum(terrain.clearance(outer, keepout=False), enough)
        row, column = cell[0] - box.row0, cell[1] - box.column0
        visits, heap = np.zeros(states.size, _VISIT), Heap.of(states.size)
        start = row, np.array(headings, np.int64), column
        end = _search(moves, around, states, start, float(min(cells, longest)), visits, heap)
        if end >= 0:
            way = [end]
            while visits[way[-1]]["parent"] > 0:
                way.append(visits[way[-1]]["parent"] - 1)
            poses = np.column_stack(np.unravel_index(way[::-1], states.shape))
            poses += (box.row0, 0, box.column0)
            return Escape(poses, int(visits[way[-2]]["move"]), float(visits[end]["cost"]))
        if cells >= longest or terrain.kind[cell] > Kind.KEEPOUT:
            return None
        cells *= 3


@kernel
def _search(
    moves: Moves,
    around: Any,
    states: NDArray[np.bool_],
    start: Any,
    longest: float,
    visits: NDArray[Any],
    heap: Heap,
) -> int:
    """Returns the index in `states` at which the escape ends, or -1. A parent is an index + 1."""
    (height, count, width), stand = states.shape, moves.costs.shape[1] - 1
    row, headings, column = start
    first, most = -1, 0.0
    for heading in headings:
        room = _room(moves, around, row, heading, column, stand)
        if room > most:
            first, most = (row * count + heading) * width + column, room
    if first >= 0:
        visits[first]["parent"] = -1
        push(heap, first, 0.0)
    checked = 0
    while heap.items[0] and checked < _MOST_CHECKED_CELLS:
        index = pop(heap)
        row, heading, column = index // width // count, index // width % count, index % width
        if states[row, heading, column]:
            return index
        visit, here = visits[index], _room(moves, around, row, heading, column, stand)
        for move in range(stand):
            up, right, turned = moves.steps[heading, move]
            cost = visit["cost"] + moves.costs[heading, move]
            length = visit["length"] + math.sqrt(up * up + right * right)
            inside = 0 <= row + up < height and 0 <= column + right < width
            if not inside or length > longest + 1e-9 or cost == math.inf:
                continue
            other = ((row + up) * count + turned) * width + column + right
            ahead = visits[other]
            if ahead["parent"] and cost >= ahead["cost"] - 1e-9:
                continue
            checked += moves.rooms.shape[2]
            if _room(moves, around, row, heading, column, move) >= max(here - 1e-6, 1e-9):
                ahead["cost"], ahead["length"] = cost, length
                ahead["parent"], ahead["move"] = index + 1, move
                push(heap, other, cost)
    return -1


@inline
def _room(moves: Moves, around: Any, row: int, heading: int, column: int, move: int) -> float:
    """The least distance to an obstacle in a move, in metres and up to enough; 0 if unsafe."""
    kind, solid, clearance = around
    row, column, line = row + moves.reach, column + moves.reach, moves.lines[heading, move]
    allowed = Kind.KEEPOUT.value if kind[row, column] == Kind.KEEPOUT.value else Kind.INFLATED.value
    room, y, x = math.inf, row, column
    for index in range(len(line)):
        next_y, next_x = row + line[index, 0], column + line[index, 1]
        if max(kind[next_y, next_x], kind[y, next_x], kind[next_y, x]) > allowed:
            return 0.0
        room, y, x = min(room, clearance[next_y, next_x]), next_y, next_x
    if not moves.rooms.size:
        return room
    body, rooms = moves.body[heading, move], moves.rooms[heading, move]
    for index in range(len(body)):
        y, x = row * moves.parts + body[index, 0], column * moves.parts + body[index, 1]
        if solid[np.uint64(y), np.uint64(x)] >= Kind.UNKNOWN.value:
            return float(rooms[index])
    return float(rooms[-1])
