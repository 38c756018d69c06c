"""The terrain round the robot during one cycle, and where the body may be in it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.drive.body import Body, Floats, Shape, gap_at
from rtdp_planner.drive.ground import Ground, ground_of, kind_at
from rtdp_planner.geometry import Pose
from rtdp_planner.jit.decorators import inline, kernel, subroutine
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.mapping.terrain import Kind, Terrain

# In cells. Routes may pass obstacles with no room at all, and no robot tracks them exactly.
_SLACK = 0.1


def outline_points(
    grid: OccupancyMap, levels: NDArray[Any], solid: int, pose: Pose, reach: float
) -> Floats:
    """Centres of the exposed obstacle cells within `reach` of a pose.

    Obstacles are the cells whose level is at least `solid`, and all that is off the map.
    """
    u, v = grid.to_grid(pose[0], pose[1])
    half = math.ceil(reach / grid.resolution) + 1
    cells = np.empty(((2 * half + 1) ** 2, 2))
    points = cells[: _outline(levels, int(solid), math.floor(v), math.floor(u), half, cells)]
    if len(points):
        points[:, 0], points[:, 1] = grid.centre(points[:, 0], points[:, 1])
    return points


@inline
def _is_solid(levels: NDArray[Any], solid: int, row: int, column: int) -> bool:
    inside = 0 <= row < levels.shape[0] and 0 <= column < levels.shape[1]
    return not inside or levels[row, column] >= solid


@kernel
def _outline(
    levels: NDArray[Any], solid: int, mid_row: int, mid_column: int, half: int, cells: Floats
) -> int:
    count = 0
    for row in range(mid_row - half, mid_row + half + 1):
        for column in range(mid_column - half, mid_column + half + 1):
            if _is_solid(levels, solid, row, column) and not (
                _is_solid(levels, solid, row - 1, column)
                and _is_solid(levels, solid, row + 1, column)
                and _is_solid(levels, solid, row, column - 1)
                and _is_solid(levels, solid, row, column + 1)
            ):
                cells[count, 0], cells[count, 1] = row, column
                count += 1
    return count


class Space(NamedTuple):
    """`Surroundings`, for kernels."""

    ground: Ground
    shape: Shape
    points: Floats
    worst_kind: int
    least_gap: float


@subroutine
def admits(space: Space, x: float, y: float, yaw: float, gap: float) -> bool:
    """Whether a pose keeps `gap` metres from obstacles, and is a safe place to be.

    A robot on a free cell stays on free cells. One that has strayed may move about in the
    inflation or keepout zone that it is in, but no nearer to an obstacle that it is too near.
    """
    if kind_at(space.ground, x, y) > space.worst_kind:
        return False
    return gap_at(space.shape, space.points, x, y, yaw) >= max(gap, space.least_gap)


class Surroundings:
    """Answers for poses up to `reach` metres from the robot."""

    def __init__(self, terrain: Terrain, body: Body, pose: Pose, reach: float) -> None:
        self.terrain = terrain
        self.body = body
        self.pose = pose
        self.cell_size = terrain.grid.resolution
        ground, reach = ground_of(terrain), reach + body.reach
        self.kind = kind_at(ground, pose[0], pose[1])
        """What the robot stands on."""
        # Free cells keep a disc out of keepout zones, but not a polygon's corners. A polygon
        # that is in a zone already must be able to move through it.
        zones = (Kind.KEEPOUT,) if body.swing and self.kind != Kind.KEEPOUT else ()
        for solid in (*zones, Kind.UNKNOWN):
            points = outline_points(terrain.grid, terrain.kind, solid, pose, reach)
            self.gap = float(body.gaps(pose, points)[0])
            """Metres between the body and the nearest obstacle now."""
            if self.gap >= -_SLACK * self.cell_size:
                break
        worst_kind = self.kind if self.kind < Kind.UNKNOWN else int(Kind.FREE)
        least_gap = min(self.gap - 1e-9, -_SLACK * self.cell_size)
        self.space = Space(ground, body.shape, points, worst_kind, least_gap)

    def gaps(self, poses: Floats) -> Floats:
        return self.body.gaps(poses, self.space.points)
