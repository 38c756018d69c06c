"""A point cloud as a range image, which says what the sensor saw through at each height."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtdp_planner.errors import MapError
from rtdp_planner.geometry import Pose
from rtdp_planner.jit.decorators import inline, kernel
from rtdp_planner.mapping.occupancy import MAX_COORDINATE
from rtdp_planner.mapping.scans import BEARING, Floats, Scan, X, Y, Z, read_scan

MAX_POINTS = 2_000_000

_COLUMNS, _ROWS = 360, 360  # A degree of bearing, by half a degree of elevation.
_WINDOW = 0.06  # Metres above and below a mark in which rays say something about it.
_SPREAD = 3  # Columns between the rays of the sparsest cloud that can clear.


def check_cloud(points: ArrayLike, height: float) -> Floats:
    """The finite rows of x, y, z, or a `MapError`."""
    try:
        rows = np.asarray(points, np.float64)
    except (TypeError, ValueError) as error:
        raise MapError(f"the cloud cannot be read ({error}); give rows of x, y, z") from error
    if rows.size and (rows.ndim != 2 or rows.shape[1] != 3 or len(rows) > MAX_POINTS):
        raise MapError(
            f"the cloud has shape {rows.shape}; give at most {MAX_POINTS:,} rows of x, y, z"
        )
    if not abs(height) <= MAX_COORDINATE:
        raise MapError(f"the sensor's height is {height}; give metres above the floor")
    rows = rows.reshape(-1, 3)
    return rows.compress(np.abs(rows) @ np.ones(3) <= MAX_COORDINATE, axis=0)


@dataclass
class FieldOfView:
    """The extremes at which a sensor has ever had a point."""

    nearest: float = math.inf
    top_row: int = -1


class Cloud:
    """Points in the map frame, with `slack` added to the rays that end on the floor or a wall."""

    def __init__(
        self,
        pose: Pose,
        height: float,
        points: Floats,
        band: tuple[float, float],
        slack: float,
        cell: float,
    ) -> None:
        self._sensor, self._slack = (float(pose[0]), float(pose[1]), float(height)), slack
        self._image = np.full((_COLUMNS, _ROWS), math.inf, np.float32)
        self._columns = np.zeros((_COLUMNS, 3))
        self._columns[:, 0] = math.inf
        self._pixels = np.empty((len(points), 3))
        _project(points, *self._sensor, self._pixels)
        self._inside = (points[:, Z] >= band[0]) & (points[:, Z] <= band[1])
        self._floor = points[:, Z] < band[0]
        inside = points.compress(self._inside, axis=0)
        self._squares = np.empty(len(inside), np.int64)
        slots, lowest = np.full(2 * len(inside) + 1, -1), np.empty((len(inside), 3))
        self.obstacles = lowest[: _thin(inside, cell, slots, self._squares, lowest)]
        """The lowest point within the band in each square of `cell`: floor rays can clear it."""

    def scan(self, mapped: NDArray[np.bool_], view: FieldOfView) -> Scan:
        """Fill the image, given which obstacles are mapped. The scan has the nearest by bearing."""
        self.mapped, solid = mapped, self._floor.copy()
        solid[self._inside] = mapped[self._squares]
        _fill(
            self._pixels,
            self._inside,
            np.where(solid, self._slack, 0.0),
            self._image,
            self._columns,
        )
        view.nearest = min(view.nearest, float(self._pixels[:, 2].min(initial=math.inf)))
        view.top_row = max(view.top_row, int(self._pixels[:, 1].max(initial=-1)))
        self._view = view
        nearest, bearings, floor = self._columns.T
        empty = np.isinf(nearest)
        bearings = np.where(empty, (np.arange(_COLUMNS) + 0.5) * math.tau / _COLUMNS, bearings)
        ranges = np.where(empty, floor, nearest)
        says = ranges > 0
        scan = read_scan((*self._sensor[:2], 0.0), bearings[says], ranges[says], 0.0, math.inf)
        scan.rays[empty[says], :BEARING] = math.nan
        return scan

    def misses(self, marks: Floats, depth: float, side: float) -> Floats:
        """1 for each mark that rays pass on both sides, above and below; otherwise 0."""
        misses, view = np.zeros(len(marks)), self._view
        pixels = np.empty((len(marks), 3))
        _project(np.ascontiguousarray(marks[:, :3]), *self._sensor, pixels)
        _look_through(self._image, pixels, view.nearest, view.top_row, depth, side, misses)
        return misses


@kernel
def _thin(
    points: Floats,
    cell: float,
    slots: NDArray[np.int64],
    squares: NDArray[np.int64],
    lowest: Floats,
) -> int:
    """Number the squares that hold points, in a hash table. Sorting is slower."""
    count = 0
    for index in range(len(points)):
        u, v = math.floor(points[index, X] / cell), math.floor(points[index, Y] / cell)
        slot = (u * 73_856_093 + v * 19_349_663) % len(slots)
        while slots[slot] >= 0 and not (
            math.floor(lowest[slots[slot], X] / cell) == u
            and math.floor(lowest[slots[slot], Y] / cell) == v
        ):
            slot = (slot + 1) % len(slots)
        if slots[slot] < 0:
            slots[slot], lowest[count, Z], count = count, math.inf, count + 1
        square = squares[index] = slots[slot]
        if points[index, Z] < lowest[square, Z]:
            for axis in range(3):
                lowest[square, axis] = points[index, axis]
    return count


@kernel
def _project(points: Floats, x: float, y: float, height: float, pixels: Floats) -> None:
    """Rows of column, row and level distance."""
    for index in range(len(points)):
        dx, dy = points[index, X] - x, points[index, Y] - y
        distance = math.sqrt(dx * dx + dy * dy)
        elevation = math.atan2(points[index, Z] - height, distance)
        pixels[index, 0] = (math.atan2(dy, dx) / math.tau * _COLUMNS + _COLUMNS) % _COLUMNS
        pixels[index, 1] = min((elevation / math.pi + 0.5) * _ROWS, _ROWS - 1)
        pixels[index, 2] = distance


@kernel
def _fill(
    pixels: Floats,
    inside: NDArray[np.bool_],
    slack: Floats,
    image: NDArray[np.float32],
    columns: Floats,
) -> None:
    """`columns` gets the nearest obstacle, its bearing, and the furthest floor."""
    for index in range(len(pixels)):
        column, row, distance = int(pixels[index, 0]), int(pixels[index, 1]), pixels[index, 2]
        image[column, row] = min(image[column, row], distance + slack[index])
        if not inside[index]:
            if slack[index] > 0:
                columns[column, 2] = max(columns[column, 2], distance)
        elif distance < columns[column, 0]:
            columns[column, 0] = distance
            columns[column, 1] = pixels[index, 0] * math.tau / _COLUMNS


@inline
def _open_above(image: NDArray[np.float32], column: int, row: int, beyond: float) -> bool:
    """Whether the column's highest point is below the row, and further than `beyond`."""
    for top in range(_ROWS - 1, -1, -1):
        if image[column, top] < math.inf:
            return bool(top <= row and image[column, top] > beyond)
    return False


@kernel
def _look_through(
    image: NDArray[np.float32],
    pixels: Floats,
    nearest: float,
    top_row: int,
    depth: float,
    side: float,
    misses: Floats,
) -> None:
    for index in range(len(pixels)):
        column0, row0, distance = int(pixels[index, 0]), int(pixels[index, 1]), pixels[index, 2]
        if distance < max(nearest - depth, 1e-3):
            continue
        level = math.cos((row0 / _ROWS - 0.5) * math.pi) ** 2
        rows = math.ceil(min(_WINDOW * level / distance / math.pi, 0.1) * _ROWS)
        columns = max(math.ceil(min(side / distance / math.tau, 0.05) * _COLUMNS), _SPREAD)
        left = right = above = below = blocked = False
        for across in range(-columns, columns + 1):
            column = (column0 + across) % _COLUMNS
            beside = (abs(across) - 1) * math.tau / _COLUMNS * distance > side
            for row in range(max(row0 - rows, 0), min(row0 + rows + 1, _ROWS)):
                if image[column, row] <= distance + depth:
                    blocked = blocked or not beside
                elif image[column, row] < math.inf:
                    left, right = left or across >= 0, right or across <= 0
                    above, below = above or row >= row0, below or row <= row0
        # A ray that meets nothing leaves no point. It shows as a column that ends below the mark.
        if not blocked and (
            (left and right and above and below)
            or (row0 <= top_row and _open_above(image, column0, row0, distance + depth))
        ):
            misses[index] = 1.0
