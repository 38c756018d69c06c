"""What is really there: the map's obstacles, and boxes that the map does not show."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtdp_planner.drive.body import Floats
from rtdp_planner.drive.surroundings import outline_points
from rtdp_planner.errors import InputError
from rtdp_planner.geometry import Pose
from rtdp_planner.jit.decorators import kernel
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.mapping.terrain import Kind, Terrain
from rtdp_planner.settings.planning import Settings

MAX_BOX_SIDE = 100.0
_OUTLINE_SPACING = 0.01


class World:
    """A wall's surface runs through the centres of its cells, as it does for the planner."""

    def __init__(self, grid: OccupancyMap, settings: Settings) -> None:
        self.grid = grid
        bare = Settings(robot_radius=0, clearance_distance=0, allow_unknown=settings.allow_unknown)
        self.solid = np.ascontiguousarray(Terrain(grid, bare).kind >= Kind.UNKNOWN)
        self.set_boxes(())

    def set_boxes(self, boxes: ArrayLike) -> None:
        """Replace the boxes with rows of centre x, centre y, width and height, in metres."""
        rows = np.array(boxes, dtype=np.float64)
        if rows.size and (rows.ndim != 2 or rows.shape[1] != 4):
            raise InputError(f"boxes have shape {rows.shape}; give rows of x, y, width, height")
        rows = rows.reshape(-1, 4)
        if not (np.isfinite(rows).all() and ((rows > 0) & (rows <= MAX_BOX_SIDE))[:, 2:].all()):
            raise InputError(
                f"boxes are {rows.tolist()}; give finite centres, "
                f"and sides above 0 and up to {MAX_BOX_SIDE:g} m"
            )
        self.boxes = rows
        self.box_outlines = np.concatenate([np.zeros((0, 2)), *map(_outline, rows)])

    def surfaces(self, pose: Pose, reach: float) -> Floats:
        """Points on every obstacle within `reach` metres of a pose."""
        near = (np.abs(self.box_outlines - pose[:2]) <= reach).all(axis=1)
        walls = outline_points(self.grid, self.solid, 1, pose, reach)
        return np.concatenate((walls, self.box_outlines[near]))

    def ranges(self, pose: Pose, angles: Floats, range_max: float) -> Floats:
        """Metres to the first obstacle along each ray from a pose; inf for none in range."""
        x, y, yaw = pose
        grid, ranges = self.grid, np.empty(len(angles))
        u, v = grid.to_grid(x, y)
        directions = angles + (yaw - grid.origin[2])
        _cast(self.solid, float(u), float(v), directions, range_max / grid.resolution, ranges)
        ranges *= grid.resolution
        if len(self.boxes):
            rays = np.stack((np.cos(angles + yaw), np.sin(angles + yaw)))[:, None, :]
            centres, halves = (self.boxes[:, :2] - (x, y)).T, self.boxes[:, 2:].T / 2
            rays[rays == 0] = 1e-12
            middle, spread = centres[..., None] / rays, halves[..., None] / np.abs(rays)
            enter, leave = (middle - spread).max(axis=0), (middle + spread).min(axis=0)
            hits = np.where((enter <= leave) & (leave > 0), np.maximum(enter, 0), np.inf)
            ranges = np.minimum(ranges, hits.min(axis=0))
        return np.where(ranges <= range_max, ranges, np.inf)


def _outline(box: Floats) -> Floats:
    corners = box[:2] + box[2:] / 2 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)])
    counts = 1 + np.ceil(box[[2, 3, 2, 3]] / _OUTLINE_SPACING).astype(int)
    return np.concatenate([np.linspace(corners[k], corners[k + 1], counts[k]) for k in range(4)])


@kernel
def _cast(
    solid: NDArray[np.bool_], u: float, v: float, directions: Floats, limit: float, out: Floats
) -> None:
    """Walk each ray (Amanatides and Woo, 1987) to the middle of the first solid cell."""
    height, width = solid.shape
    for ray in range(len(directions)):
        du, dv = math.cos(directions[ray]), math.sin(directions[ray])
        column, row = math.floor(u), math.floor(v)
        per_column, per_row = 1 / max(abs(du), 1e-12), 1 / max(abs(dv), 1e-12)
        next_column = (column + 1 - u if du > 0 else u - column) * per_column
        next_row = (row + 1 - v if dv > 0 else v - row) * per_row
        travelled = 0.0
        out[ray] = math.inf
        while travelled <= limit and 0 <= row < height and 0 <= column < width:
            if solid[row, column]:
                out[ray] = (travelled + min(next_column, next_row)) / 2
                break
            if next_column < next_row:
                travelled = next_column
                next_column += per_column
                column += 1 if du > 0 else -1
            else:
                travelled = next_row
                next_row += per_row
                row += 1 if dv > 0 else -1
