"""Echoes that are no news: those from the robot's own body, mapped walls or known movers."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.geometry import Pose
from rtdp_planner.jit.decorators import inline, kernel
from rtdp_planner.mapping.occupancy import OCCUPIED_FROM, OccupancyMap
from rtdp_planner.mapping.scans import FREE, Flags, Floats, Scan, X, Y
from rtdp_planner.mapping.specks import most_cells
from rtdp_planner.models.footprint import signed_distance
from rtdp_planner.settings.planning import Settings

_BODY_NOISE = 0.03  # Metres that an echo from the body's edge may lie outside it.
_MAX_NOISE = 0.04
_MAX_RINGS = 24


class Body:
    """The robot's outline: its footprint, or else the disc of `robot_radius`."""

    def __init__(self, settings: Settings) -> None:
        self._corners = np.array(settings.corners, np.float64).reshape(-1, 2)
        self._radius = float(np.hypot(*self._corners.T).max(initial=0) or settings.robot_radius)

    def distances(self, pose: Pose, points: Floats) -> Floats:
        """From rows that start x, y to the outline: negative inside, and exact only near it."""
        distances = np.empty(len(points))
        x, y, yaw = map(float, pose)
        _body_distances(self._corners, self._radius, x, y, yaw, points, distances)
        return distances

    def removed_from(self, scan: Scan, pose: Pose) -> Scan:
        """The scan without rays that end on the body, or just outside it beside one that does."""
        distances = self.distances(pose, scan.rays)
        close = distances <= _BODY_NOISE
        if not close.any():
            return scan
        runs = np.cumsum(~close)
        own = close & (np.bincount(runs, distances <= 0)[runs] > 0)
        return replace(scan, rays=scan.rays[~own])


def range_noise(scan: Scan) -> float:
    """The standard deviation of ranges, from how far echoes lie off their neighbours' mean."""
    ranges = scan.rays[:, FREE] + 0 * scan.rays[:, X]
    bends = np.abs(ranges[:-2] - 2 * ranges[1:-1] + ranges[2:])
    bends = np.sort(bends[bends < 8 * _MAX_NOISE])
    # The lower quartile ignores curves and corners. For normal noise it is 0.78 deviations.
    return min(float(bends[len(bends) // 4]) / 0.78, _MAX_NOISE) if len(bends) >= 8 else 0.01


def wall_distances(
    grid: OccupancyMap | None, unknown_blocks: bool, points: Floats, reach: float
) -> Floats:
    """From rows that start x, y to the nearest wall's square; infinite beyond `reach`.

    Some maps' walls are unknown cells. So where those block the robot, their edge is a wall too.
    """
    distances = np.full(len(points), math.inf)
    if grid is not None:
        cells = grid.data.view()
        cells.flags.writeable = False  # One array type, so that the kernel compiles once.
        speck = most_cells(grid) if unknown_blocks else -1
        _wall_distances(cells, speck, grid.resolution, *grid.origin, points, reach, distances)
    return distances


def on_walls(distances: Floats, tolerance: Floats, noise: float) -> Flags:
    """Which of a scan's echoes are a mapped wall's. One that noise moved follows its neighbours."""
    mapped = distances <= tolerance
    doubtful = np.flatnonzero(~mapped & (distances <= tolerance + 3 * noise))
    if len(doubtful):
        around = mapped.take(doubtful[:, None] + (-2, -1, 1, 2), mode="wrap")
        mapped[doubtful] = around.sum(axis=1) >= 2
    return mapped


def within(points: Floats, centres: Floats, radii: Floats) -> Flags:
    """Which points lie in any of some discs. Both are rows that start x, y."""
    inside = np.zeros(len(points), bool)
    if len(centres):
        _within(np.ascontiguousarray(points), centres, radii.copy(), inside)
    return inside


@kernel
def _within(points: Floats, centres: Floats, radii: Floats, inside: Flags) -> None:
    for index in range(len(points)):
        for k in range(len(centres)):
            dx, dy = points[index, X] - centres[k, X], points[index, Y] - centres[k, Y]
            if dx * dx + dy * dy <= radii[k] ** 2:
                inside[index] = True
                break


@kernel
def _body_distances(
    corners: Floats, radius: float, x: float, y: float, yaw: float, points: Floats, out: Floats
) -> None:
    cos, sin = math.cos(yaw), math.sin(yaw)
    for index in range(len(points)):
        dx, dy = points[index, X] - x, points[index, Y] - y
        out[index] = math.sqrt(dx * dx + dy * dy) - radius
        if len(corners) and out[index] <= _BODY_NOISE:
            out[index] = signed_distance(corners, cos * dx + sin * dy, cos * dy - sin * dx)


@inline
def _is_wall(cells: NDArray[np.int8], row: int, column: int, speck: int) -> bool:
    """An unknown cell is one if it borders on known cells, in a run too long for a speck."""
    if cells[row, column] >= 0 or speck < 0:
        return bool(cells[row, column] >= OCCUPIED_FROM)
    borders = is_long = False
    for up, right in ((0, 1), (1, 0)):
        run = 1
        for sign in (-1, 1):
            for step in range(1, max(speck, 1) + 1):
                r, c = row + sign * step * up, column + sign * step * right
                inside = 0 <= r < cells.shape[0] and 0 <= c < cells.shape[1]
                if not inside or cells[r, c] >= 0:
                    borders |= inside and step == 1
                    break
                run += 1
        is_long |= run > speck
    return borders and is_long


@kernel
def _wall_distances(
    cells: NDArray[np.int8],
    speck: int,
    resolution: float,
    left: float,
    bottom: float,
    yaw: float,
    points: Floats,
    reach: float,
    out: Floats,
) -> None:
    height, width = cells.shape
    cos, sin = math.cos(yaw) / resolution, math.sin(yaw) / resolution
    rings = min(math.ceil(reach / resolution), _MAX_RINGS)
    for index in range(len(points)):
        dx, dy = points[index, X] - left, points[index, Y] - bottom
        u, v = cos * dx + sin * dy, cos * dy - sin * dx
        if not (-rings < u < width + rings and -rings < v < height + rings):
            continue
        row0, column0, least = math.floor(v), math.floor(u), math.inf
        for ring in range(rings + 1):
            for row in range(max(row0 - ring, 0), min(row0 + ring + 1, height)):
                stride = 1 if abs(row - row0) == ring else 2 * ring
                for column in range(column0 - ring, column0 + ring + 1, stride):
                    if 0 <= column < width and _is_wall(cells, row, column, speck):
                        across = max(abs(u - column - 0.5) - 0.5, 0.0)
                        least = min(least, across**2 + max(abs(v - row - 0.5) - 0.5, 0.0) ** 2)
            if least <= ring * ring:
                break
        if math.sqrt(least) * resolution <= reach:
            out[index] = math.sqrt(least) * resolution
