"""The terrain round the robot during one cycle, and where the body may be in it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.drive.body import Body, Floats
from rtdp_planner.drive.motion import Pose
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.mapping.terrain import Kind, Terrain

# In cells. Routes may pass obstacles with no room at all, and no robot tracks them exactly.
_SLACK = 0.1


def cells_at(grid: OccupancyMap, poses: Floats) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The flat index of the cell under each pose (0 off the map), and whether it is on the map."""
    u, v = grid.to_grid(poses[:, 0], poses[:, 1])
    inside = (u >= 0) & (u < grid.width) & (v >= 0) & (v < grid.height)
    return (v.astype(np.intp) * grid.width + u.astype(np.intp)) * inside, inside


def outline_points(
    grid: OccupancyMap, levels: NDArray[Any], solid: int, pose: Pose, reach: float
) -> Floats:
    """Centres of the exposed obstacle cells within `reach` of a pose.

    Obstacles are the cells whose level is at least `solid`, and all that is off the map.
    """
    u, v = grid.to_grid(pose[0], pose[1])
    half = math.ceil(reach / grid.resolution) + 2
    row0, column0 = math.floor(v) - half, math.floor(u) - half
    window = np.ones((2 * half + 1, 2 * half + 1), dtype=bool)
    top, left = max(-row0, 0), max(-column0, 0)
    part = levels[
        row0 + top : max(row0 + len(window), 0), column0 + left : max(column0 + len(window), 0)
    ]
    window[top : top + part.shape[0], left : left + part.shape[1]] = part >= solid
    buried = window[:-2, 1:-1] & window[2:, 1:-1] & window[1:-1, :-2] & window[1:-1, 2:]
    rows, columns = np.divmod(np.flatnonzero(window[1:-1, 1:-1] & ~buried), len(buried))
    return np.column_stack(grid.centre(rows + row0 + 1, columns + column0 + 1))


class Surroundings:
    """Answers for poses up to `reach` metres from the robot."""

    def __init__(self, terrain: Terrain, body: Body, pose: Pose, reach: float) -> None:
        self.terrain = terrain
        self.body = body
        self.pose = pose
        self.cell_size = terrain.grid.resolution
        here, reach = np.array([pose]), reach + body.reach
        self.kind = int(self.kinds(here)[0])
        """What the robot stands on."""
        # Free cells keep a disc out of keepout zones, but not a polygon's corners. A polygon
        # that is in a zone already must be able to move through it.
        zones = (Kind.KEEPOUT,) if body.swing and self.kind != Kind.KEEPOUT else ()
        for solid in (*zones, Kind.UNKNOWN):
            self._points = outline_points(terrain.grid, terrain.kind, solid, pose, reach)
            self.gap = float(self.gaps(here)[0])
            """Metres between the body and the nearest obstacle now."""
            if self.gap >= -_SLACK * self.cell_size:
                break
        self._worst_kind = self.kind if self.kind < Kind.UNKNOWN else int(Kind.FREE)
        self._least_gap = min(self.gap - 1e-9, -_SLACK * self.cell_size)

    def kinds(self, poses: Floats) -> NDArray[np.uint8]:
        cells, inside = cells_at(self.terrain.grid, poses)
        return np.where(inside, self.terrain.kind.take(cells), np.uint8(Kind.OCCUPIED))

    def gaps(self, poses: Floats) -> Floats:
        return self.body.gaps(poses, self._points)

    def allows(self, poses: Floats, gap: float = -math.inf) -> bool:
        """Whether the poses keep `gap` metres from obstacles, and are all safe places to be.

        A robot on a free cell stays on free cells. One that has strayed may move about in the
        inflation or keepout zone that it is in, but no nearer to an obstacle that it is too near.
        """
        return bool(
            self.kinds(poses).max() <= self._worst_kind
            and self.gaps(poses).min() >= max(gap, self._least_gap)
        )
