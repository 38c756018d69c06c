"""Where on a terrain a trip may start and end."""

import heapq
import math
import reprlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import (
    GoalOccupiedError,
    GoalOutsideMapError,
    PoseError,
    StartOccupiedError,
    StartOutsideMapError,
)
from rtdp_planner.jit.decorators import inline, kernel
from rtdp_planner.mapping.directions import STEPS
from rtdp_planner.mapping.occupancy import Box, OccupancyMap
from rtdp_planner.mapping.terrain import Kind, Terrain

Endpoint = tuple[float, ...]
"""x, y and perhaps yaw, in the map frame."""
Cell = tuple[int, int]

_OBSTRUCTIONS = {
    Kind.INFLATED: "is within robot_radius of an obstacle or a keepout zone; move it further out",
    Kind.KEEPOUT: "is in a keepout zone; move it out",
    Kind.UNKNOWN: "is in unknown space; move it to mapped space, or set allow_unknown",
    Kind.OCCUPIED: "is in an obstacle; move it to free space",
}


def checked_pose(name: str, pose: Sequence[float]) -> Endpoint:
    """The pose as plain floats."""
    try:
        numbers = () if isinstance(pose, (str, bytes)) else tuple(map(float, pose))
    except (TypeError, ValueError, OverflowError):
        numbers = ()
    if len(numbers) not in (2, 3) or not all(map(math.isfinite, numbers[2:])):
        raise PoseError(f"the {name} is {reprlib.repr(pose)}; give finite x, y and perhaps yaw")
    return numbers


def start_cell(grid: OccupancyMap, start: Endpoint) -> Cell:
    return _cell(grid, "start", start, StartOutsideMapError)


def goal_cell(terrain: Terrain, goal: Endpoint) -> Cell:
    """The goal's cell, which must be free."""
    cell = _cell(terrain.grid, "goal", goal, GoalOutsideMapError)
    if kind := Kind(terrain.kind[cell]):
        raise GoalOccupiedError(f"the goal {_text(goal)} {_OBSTRUCTIONS[kind]}")
    return cell


def goal_cells(terrain: Terrain, goal: Endpoint, tolerance: float) -> tuple[NDArray[np.int64], ...]:
    """The rows and columns of the goal's cell, then of the states near it and in sight of it."""
    grid, (row, column) = terrain.grid, goal_cell(terrain, goal)
    box = window(grid, (row, column), tolerance)
    found = np.empty((2, math.prod(box.shape)), np.int64)
    u, v = grid.to_grid(goal[0], goal[1])
    count = _near(terrain.kind, tuple(box), row, column, u, v, tolerance / grid.resolution, found)
    return found[0, :count], found[1, :count]


def way_out(terrain: Terrain, start: Endpoint, turn: int) -> list[Cell]:
    """The shortest safe way from the start's cell to a state, both included.

    Safe means never nearer to an obstacle than the cell before, unless clear of it by
    robot_radius, and never into a keepout zone from outside it.
    """
    settings, grid = terrain.settings, terrain.grid
    first = start_cell(grid, start)
    kind = Kind(terrain.kind[first])
    if kind == Kind.FREE:
        return [first]
    if kind in (Kind.INFLATED, Kind.KEEPOUT):
        # Most escapes are a cell or two, so a small window is tried first.
        for reach in (min(6 * grid.resolution, settings.escape_distance), settings.escape_distance):
            if way := _search(terrain, first, reach, turn):
                return way
        raise StartOccupiedError(
            f"the start {_text(start)} has no safe way out within escape_distance "
            f"({settings.escape_distance:g} m): it {_OBSTRUCTIONS[kind]}"
        )
    raise StartOccupiedError(f"the start {_text(start)} {_OBSTRUCTIONS[kind]}")


def _search(terrain: Terrain, first: Cell, reach: float, turn: int) -> list[Cell]:
    """Dijkstra's search, which ends at the first free cell."""
    grid = terrain.grid
    box = window(grid, first, reach)
    room = np.minimum(terrain.clearance(box, keepout=False), terrain.settings.blocked_radius)

    def passable(source: Cell, row: int, column: int) -> bool:
        if not (box.row0 <= row < box.row1 and box.column0 <= column < box.column1):
            return False
        kind = terrain.kind[row, column]
        return bool(kind <= max(Kind.INFLATED, terrain.kind[source]))

    def roominess(cell: Cell) -> float:
        return float(room[cell[0] - box.row0, cell[1] - box.column0])

    parents: dict[Cell, Cell] = {}
    queue = [(0.0, first, first)]
    while queue:
        length, cell, parent = heapq.heappop(queue)
        if cell in parents or length * grid.resolution > reach:
            continue
        parents[cell] = parent
        if terrain.kind[cell] == Kind.FREE:
            way = [cell]
            while way[-1] != first:
                way.append(parents[way[-1]])
            return way[::-1]
        for up, right in STEPS[::turn]:
            ahead = row, column = cell[0] + up, cell[1] + right
            swept = ahead, (row, cell[1]), (cell[0], column)
            if ahead in parents or not all(passable(cell, *each) for each in swept):
                continue
            if roominess(ahead) >= roominess(cell):
                heapq.heappush(queue, (length + math.hypot(up, right), ahead, cell))
    return []


def _cell(grid: OccupancyMap, name: str, pose: Endpoint, error: type[PoseError]) -> Cell:
    if cell := grid.cell_at(pose[0], pose[1]):
        return cell
    x, y = grid.to_world(np.array([0, 1, 0, 1]) * grid.width, np.array([0, 0, 1, 1]) * grid.height)
    raise error(
        f"the {name} {_text(pose)} is not on the map; give a point with x from {x.min():g} to "
        f"{x.max():g} and y from {y.min():g} to {y.max():g} m"
    )


def window(grid: OccupancyMap, cell: Cell, metres: float) -> Box:
    """The part of the map that holds all within some metres of a cell."""
    own = Box(cell[0], cell[0] + 1, cell[1], cell[1] + 1)
    return own.grown(math.ceil(metres / grid.resolution) + 1).overlap(grid.box) or own


def _text(pose: Endpoint) -> str:
    return f"({pose[0]:g}, {pose[1]:g})"


@kernel
def _near(
    kind: NDArray[np.uint8],
    box: tuple[int, ...],
    row: int,
    column: int,
    u: float,
    v: float,
    radius: float,
    found: NDArray[np.int64],
) -> int:
    """List the goal's cell, and the free cells in its sight within `radius` of the point (u, v)."""
    found[0, 0], found[1, 0], count = row, column, 1
    for y in range(box[0], box[1]):
        for x in range(box[2], box[3]):
            near = math.hypot(x + 0.5 - u, y + 0.5 - v) <= radius + 1e-7
            other = y != row or x != column
            if near and other and kind[y, x] == Kind.FREE.value and _sees(kind, row, column, y, x):
                found[0, count], found[1, count] = y, x
                count += 1
    return count


@inline
def _sees(kind: NDArray[np.uint8], row: int, column: int, to_row: int, to_column: int) -> bool:
    """Whether the line between two cells' centres touches no obstacle, even at a corner."""
    height, width = abs(to_row - row), abs(to_column - column)
    up, right = np.sign(to_row - row), np.sign(to_column - column)
    y = x = 0
    while y < height or x < width:
        lead = (2 * x + 1) * height - (2 * y + 1) * width
        if lead == 0 and kind[row + up * (y + 1), column + right * x] > Kind.INFLATED.value:
            return False
        y, x = (y + 1, x) if lead > 0 else (y, x + 1)
        if kind[row + up * y, column + right * x] > Kind.INFLATED.value:
            return False
    return True
