"""The planner's terrain in the costs of a Nav2 costmap, 0 to 255. It needs no ROS."""

import math

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mapping.terrain import Kind, Terrain
from rtdp_planner.settings.footprint import Corners
from rtdp_planner.settings.planning import Settings

MAX_GRADED, INSCRIBED, LETHAL, UNKNOWN = 252, 253, 254, 255

OCCUPANCY = np.array([0, *(1 + 97 * np.arange(MAX_GRADED) // 251), 99, 100, -1], np.int8)
"""Each cost as Nav2 publishes it in an OccupancyGrid."""

_BY_KIND = np.zeros(len(Kind), np.uint8)
_BY_KIND[[Kind.INFLATED, Kind.KEEPOUT, Kind.OCCUPIED]] = INSCRIBED, LETHAL, LETHAL
_BY_KIND[Kind.UNKNOWN] = UNKNOWN


def cell_costs(terrain: Terrain, box: Box) -> NDArray[np.uint8]:
    """The graded costs span the clearance cost. A speed limit is no cost, as in Nav2."""
    settings, kind = terrain.settings, terrain.kind[box.slices]
    weight = terrain.weight[box.slices]
    if (limits := terrain.speed_limits(box)).size:
        weight = weight * np.minimum(limits / np.float32(settings.max_speed), 1)
    graded = weight - np.float32(1)
    graded *= np.float32(MAX_GRADED / (settings.clearance_weight or 1.0))
    costs = np.rint(np.clip(graded, 0, MAX_GRADED, out=graded), out=graded).astype(np.uint8)
    if settings.allow_unknown:
        costs[(terrain.grid.data[box.slices] < 0) & (kind == Kind.FREE.value)] = UNKNOWN
    return np.maximum(costs, _BY_KIND.take(kind), out=costs)


def pose_costs(
    terrain: Terrain, poses: NDArray[np.float64], corners: Corners = (), unknown: int = UNKNOWN
) -> NDArray[np.int16]:
    """At rows of x, y and yaw: the cell's cost, or the worst under the centre and an outline.

    It is -1 where any of that is off the map. Unknown cells cost `unknown`, but hide no obstacle.
    """
    grid, costs = terrain.grid, np.full(len(poses), -1, np.int16)
    offsets = np.concatenate([[0j], _edge_points(corners, grid.resolution / 2)])
    usable = np.flatnonzero(np.isfinite(poses).all(axis=1))
    # In pieces, so that neither the points nor the box round them take much memory.
    for piece in np.array_split(usable, len(usable) // 64 + 1):
        x, y, yaw = poses[piece, :, None].transpose(1, 0, 2)
        points = x + 1j * y + np.exp(1j * yaw) * offsets
        u, v = np.floor(np.array(grid.to_grid(points.real, points.imag)) + 1e-7)
        on_map = ((u >= 0) & (u < grid.width) & (v >= 0) & (v < grid.height)).all(axis=1)
        if on_map.any():
            rows, columns = v[on_map].astype(int), u[on_map].astype(int)
            box = Box(rows.min(), rows.max() + 1, columns.min(), columns.max() + 1)
            under = cell_costs(terrain, box)[rows - box.row0, columns - box.column0]
            worst = np.where(under == UNKNOWN, unknown, under).max(axis=1)
            costs[piece[on_map]] = np.where((under == LETHAL).any(axis=1), LETHAL, worst)
    return costs


def outline_of(settings: Settings) -> Corners:
    """As Nav2 publishes it: a polygon padded along each axis, or 16 corners for a disc."""
    if settings.corners:
        corners = np.array(settings.corners)
        corners += np.sign(corners) * settings.footprint_padding
    else:
        angles = np.arange(16) * math.tau / 16
        corners = settings.robot_radius * np.column_stack([np.cos(angles), np.sin(angles)])
    return tuple(map(tuple, corners.tolist()))


def _edge_points(corners: Corners, spacing: float) -> NDArray[np.complex128]:
    """Points along the edges, as x + iy."""
    ends = [complex(*corner) for corner in corners]
    edges = [
        np.linspace(first, last, math.ceil(abs(last - first) / spacing), endpoint=False)
        for first, last in zip(ends, ends[1:] + ends[:1], strict=True)
    ]
    return np.concatenate([np.empty(0, complex), *edges])
