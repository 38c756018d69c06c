"""Where on a terrain a trip may start and end."""

import math
import reprlib
from collections.abc import Callable, Sequence, Sized
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import (
    GoalOccupiedError,
    GoalOutsideMapError,
    PoseError,
    StartOccupiedError,
    StartOutsideMapError,
)
from rtdp_planner.geometry import wrapped
from rtdp_planner.jit.decorators import inline, kernel
from rtdp_planner.mapping.occupancy import Box, OccupancyMap
from rtdp_planner.mapping.site import Site
from rtdp_planner.mapping.terrain import Kind, Terrain

Endpoint = tuple[float, ...]
"""x, y and perhaps yaw, in the map frame."""
Place = Sequence[float] | str
"""A pose as users give it, or the name of a station."""
Goals = tuple[Endpoint, ...]
Cell = tuple[int, int]
Fits = Callable[[Any, Any, bool], Any]
"""Whether a footprint fits at rows and columns: as things are, or else on the bare map."""

MAX_GOALS = 1000
_NO_SITE = Site()
_OBSTRUCTIONS = {
    Kind.INFLATED: "is within robot_radius of an obstacle or a keepout zone; move it further out",
    Kind.KEEPOUT: "is in a keepout zone; move it out",
    Kind.UNKNOWN: "is in unknown space; move it to mapped space, or set allow_unknown",
    Kind.OCCUPIED: "is in an obstacle; move it to free space",
}


def checked_pose(name: str, pose: Place, site: Site = _NO_SITE) -> Endpoint:
    """The pose, or that of the site's station, as plain floats."""
    pose = site.pose(pose)
    try:
        numbers = () if isinstance(pose, bytes) else tuple(map(float, pose))
    except (TypeError, ValueError, OverflowError):
        numbers = ()
    if len(numbers) not in (2, 3) or not all(map(math.isfinite, numbers[2:])):
        raise PoseError(f"the {name} is {reprlib.repr(pose)}; give finite x, y and perhaps yaw")
    return numbers


def checked_goals(goals: Sequence[Place], site: Site) -> Goals:
    """Several poses or stations as plain floats."""
    if isinstance(goals, str) or not isinstance(goals, Sized) or not 0 < len(goals) <= MAX_GOALS:
        raise PoseError(f"the goals are {reprlib.repr(goals)}; give a list of 1 to {MAX_GOALS}")
    return tuple(checked_pose("goal", goal, site) for goal in goals)


def start_cell(grid: OccupancyMap, start: Endpoint) -> Cell:
    return _cell(grid, "start", start, StartOutsideMapError)


class GoalRegion(NamedTuple):
    """The cells that end a trip, the nearest to the goal first."""

    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    covered: bool
    """The goal's own cell is free on the map, but a sensed obstacle or the costmap blocks it."""


def goal_region(terrain: Terrain, goal: Endpoint, fits: Fits | None = None) -> GoalRegion:
    """The goal's cell, and the states within goal_tolerance that no obstacle hides from it."""
    grid, tolerance = terrain.grid, terrain.settings.goal_tolerance
    cell = _cell(grid, "goal", goal, GoalOutsideMapError)
    box = window(grid, cell, tolerance)
    row, column = cell[0] - box.row0, cell[1] - box.column0
    kind = sight = terrain.kind[box.slices].copy()
    covered = bool(kind[row, column] or (fits and not fits(*cell, True)))
    if covered:
        mapped = terrain.mapped_kinds(box)
        if own := Kind(mapped[row, column]):
            raise GoalOccupiedError(f"the goal {_text(goal)} {_OBSTRUCTIONS[own]}")
        if fits and not fits(*cell, False):
            raise GoalOccupiedError(
                f"the footprint does not fit at the goal {goal}; move or turn the goal"
            )
        sight = mapped if kind[row, column] > Kind.INFLATED else kind
    rows, columns = _free_cells(terrain, goal, box, tolerance, sight)
    if fits:
        fitting = fits(rows, columns, True)
        rows, columns = rows[fitting], columns[fitting]
    if not len(rows):
        raise GoalOccupiedError(
            f"the goal {_text(goal)} is covered by a sensed obstacle or the costmap, and no place "
            f"within goal_tolerance ({tolerance:g} m) is free; clear it, or move the goal"
        )
    return GoalRegion(rows, columns, covered)


def reached_goal(
    goals: Goals, regions: Sequence[GoalRegion], cell: Cell, end: NDArray[np.float64]
) -> int:
    """The index of the goal at which a route ends. Where regions overlap, the nearest pose."""

    def rank(index: int) -> tuple[bool, float]:
        rows, columns, _ = regions[index]
        return not ((rows == cell[0]) & (columns == cell[1])).any(), remoteness(end, goals[index])

    return min(range(len(goals)), key=rank) if len(goals) > 1 else 0


def remoteness(end: NDArray[np.float64], goal: Endpoint) -> float:
    """Metres plus radians between a route's last row and a goal."""
    turn = abs(wrapped(goal[2] - end[2])) if len(goal) == len(end) == 3 else 0.0
    return float(math.dist(goal[:2], end[:2]) + turn)


def parking_cell(terrain: Terrain, region: GoalRegion, reached: Cell) -> Cell:
    """The region's first cell that a straight line through free cells joins to a reached one."""
    index = _first_in_sight(terrain.kind, *reached, region.rows, region.columns)
    return int(region.rows[index]), int(region.columns[index])


def other_goals(terrain: Terrain, goal: Endpoint, fits: Fits | None = None) -> list[Endpoint]:
    """The nearest place to a goal in each separate free area within goal_search_radius."""
    from scipy import ndimage  # Slow to import, and seldom needed.

    grid, radius = terrain.grid, terrain.settings.goal_search_radius
    box = window(grid, _cell(grid, "goal", goal, GoalOutsideMapError), radius)
    areas = ndimage.label(terrain.kind[box.slices] == Kind.FREE.value)[0]
    rows, columns = _free_cells(terrain, goal, box, radius, np.zeros(box.shape, np.uint8))
    if fits:
        fitting = fits(rows, columns, True)
        rows, columns = rows[fitting], columns[fitting]
    firsts = np.unique(areas[rows - box.row0, columns - box.column0], return_index=True)[1]
    return [(*grid.centre(int(rows[k]), int(columns[k])), *goal[2:]) for k in sorted(firsts)]


def no_way_out(terrain: Terrain, start: Endpoint) -> StartOccupiedError:
    """The error for a start from which no escape was found."""
    kind = Kind(terrain.kind[start_cell(terrain.grid, start)])
    if kind > Kind.KEEPOUT:
        return StartOccupiedError(f"the start {_text(start)} {_OBSTRUCTIONS[kind]}")
    return StartOccupiedError(
        f"the start {_text(start)} has no safe way out within escape_distance "
        f"({terrain.settings.escape_distance:g} m): it {_OBSTRUCTIONS[kind]}"
    )


def _free_cells(
    terrain: Terrain, goal: Endpoint, box: Box, metres: float, sight: NDArray[np.uint8]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The free cells of a box that are near a goal and not hidden in `sight`, nearest first."""
    grid, gaps = terrain.grid, np.empty(sight.size)
    point = *grid.to_grid(goal[0], goal[1]), metres / grid.resolution
    own = grid.cell_at(goal[0], goal[1]) or (0, 0)
    count = _measure(terrain.kind, sight, (box.row0, box.column0), own, point, gaps)
    rows, columns = np.divmod(gaps.argsort(kind="stable")[:count], box.shape[1])
    return rows + box.row0, columns + box.column0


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
def _measure(
    kind: NDArray[np.uint8],
    sight: NDArray[np.uint8],
    corner: Cell,
    own: Cell,
    point: tuple[float, float, float],
    gaps: NDArray[np.float64],
) -> int:
    """Write each cell's distance to the point, or infinity. Returns how many are finite."""
    (u, v, radius), count, row, column = point, 0, own[0] - corner[0], own[1] - corner[1]
    for index in range(len(gaps)):
        y, x = divmod(index, sight.shape[1])
        gap = math.hypot(corner[1] + x + 0.5 - u, corner[0] + y + 0.5 - v)
        gap = 0.0 if y == row and x == column else gap
        near = gap <= radius + 1e-7 and kind[corner[0] + y, corner[1] + x] == Kind.FREE.value
        counts = near and _sees(sight, Kind.INFLATED.value, row, column, y, x)
        gaps[index], count = gap if counts else math.inf, count + counts
    return count


@kernel
def _first_in_sight(
    kind: NDArray[np.uint8],
    row: int,
    column: int,
    rows: NDArray[np.int64],
    columns: NDArray[np.int64],
) -> int:
    for index in range(len(rows)):
        if _sees(kind, Kind.FREE.value, row, column, rows[index], columns[index]):
            return index
    return 0


@inline
def _sees(
    kind: NDArray[np.uint8], most: int, row: int, column: int, to_row: int, to_column: int
) -> bool:
    """Whether the line between two centres touches no kind above `most`, even at a corner."""
    height, width = abs(to_row - row), abs(to_column - column)
    up, right = np.sign(to_row - row), np.sign(to_column - column)
    y = x = 0
    while y < height or x < width:
        lead = (2 * x + 1) * height - (2 * y + 1) * width
        if lead == 0 and kind[row + up * (y + 1), column + right * x] > most:
            return False
        y, x = (y + 1, x) if lead > 0 else (y, x + 1)
        if kind[row + up * y, column + right * x] > most:
            return False
    return True
