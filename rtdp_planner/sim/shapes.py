"""Exact gaps and rays for polygons, discs and the squares of a map.

The controller shares none of this, so that a mistake in its geometry shows as a contact.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from rtdp_planner.geometry import Pose
from rtdp_planner.jit.decorators import kernel, subroutine
from rtdp_planner.mapping.occupancy import OCCUPIED_FROM, OccupancyMap

Floats = NDArray[np.float64]
Points = NDArray[np.complex128]
"""x + iy."""

_SPECK_AREA = 0.01 + 1e-9  # m^2


class Shape(NamedTuple):
    """A polygon grown by a radius. A disc has one corner."""

    corners: Points
    radius: float = 0.0

    def at(self, pose: Pose) -> "Shape":
        turn = complex(math.cos(pose[2]), math.sin(pose[2]))
        return Shape(self.corners * turn + complex(pose[0], pose[1]), self.radius)

    def gap(self, other: "Shape") -> float:
        """Metres between the two; negative where they overlap."""
        return _gap(self.corners, other.corners) - self.radius - other.radius

    def shorten(self, origin: complex, rays: Points, ranges: Floats) -> None:
        """Lower the range of each unit ray that meets this shape."""
        if len(self.corners) == 1:
            cast_discs(self.corners, self.radius, origin, rays, ranges)
        else:
            _cast_polygon(self.corners, origin, rays, ranges)

    def outline(self, spacing: float) -> Points:
        """Points along the polygon's edges, at most `spacing` metres apart."""
        edges = zip(self.corners, np.roll(self.corners, -1), strict=True)
        return np.concatenate([np.linspace(a, b, 2 + int(abs(b - a) / spacing)) for a, b in edges])


class Walls:
    """A map's solid squares. Specks are floor. The map's edge stops bodies, but gives no echo."""

    def __init__(self, grid: OccupancyMap, allow_unknown: bool = False) -> None:
        self.grid = grid
        self.solid = grid.data >= OCCUPIED_FROM
        if not allow_unknown:
            # Unknown cells that touch an occupied cell or the edge join its patch, which is large.
            blocked = np.pad(self.solid | (grid.data < 0), 1, constant_values=True)
            patches = ndimage.label(blocked, np.ones((3, 3)))[0]
            large = np.bincount(patches.ravel()) * grid.resolution**2 > _SPECK_AREA
            large[patches[np.pad(self.solid, 1, constant_values=True)]] = True
            self.solid = (large[patches] & blocked)[1:-1, 1:-1]
        steps = ndimage.distance_transform_cdt(np.pad(~self.solid, 1))[1:-1, 1:-1]
        self._steps = np.minimum(steps, 255).astype(np.uint8)
        self.origin = complex(*grid.origin[:2])
        self.scale = complex(math.cos(grid.origin[2]), -math.sin(grid.origin[2])) / grid.resolution
        """A point's column + i row is (point - origin) x scale."""
        self._square = np.empty(4, np.complex128)

    @cached_property
    def clearance(self) -> NDArray[np.float32]:
        """Metres from each cell's centre to a wall, to within half a cell."""
        cells = ndimage.distance_transform_edt(np.pad(~self.solid, 1))[1:-1, 1:-1]
        return ((cells - 0.5) * self.grid.resolution).astype(np.float32)

    def gap(self, shape: Shape, most: float) -> float:
        """Metres from a shape to the nearest wall, up to `most`."""
        size, corners = self.grid.resolution, (shape.corners - self.origin) * self.scale
        cells = _wall_gap(self._steps, corners, max(most + shape.radius, 0.0) / size, self._square)
        return min(cells * size - shape.radius, most)

    def ranges(self, origin: complex, rays: Points, most: float) -> Floats:
        """Metres along each unit ray to a wall's face; inf for none within `most`."""
        ranges = np.empty(len(rays))
        _cast_walls(
            self._steps, (origin - self.origin) * self.scale, rays * self.scale, most, ranges
        )
        return ranges


@subroutine
def _cross(a: complex, b: complex) -> float:
    return a.real * b.imag - a.imag * b.real


@subroutine
def _signed_distance(corners: Points, point: complex) -> float:
    least, inside, a = math.inf, False, corners[len(corners) - 1] - point
    for corner in corners:
        b = corner - point
        edge = b - a
        along = -(a * edge.conjugate()).real / max(edge.real**2 + edge.imag**2, 1e-18)
        nearest = a + edge * min(max(along, 0.0), 1.0)
        least = min(least, nearest.real**2 + nearest.imag**2)
        if (a.imag > 0) != (b.imag > 0) and (_cross(a, b) > 0) == (b.imag > 0):
            inside = not inside
        a = b
    return -math.sqrt(least) if inside else math.sqrt(least)


@kernel
def _gap(one: Points, other: Points) -> float:
    least = math.inf
    for corner in one:
        least = min(least, _signed_distance(other, corner))
    for corner in other:
        least = min(least, _signed_distance(one, corner))
    # Thin polygons can cross with no corner of either inside the other.
    for i in range(len(one)):
        for j in range(len(other)):
            a, b, c, d = one[i - 1], one[i], other[j - 1], other[j]
            apart = _cross(b - a, c - a) * _cross(b - a, d - a) >= 0
            if not apart and _cross(d - c, a - c) * _cross(d - c, b - c) < 0:
                return -abs(least)
    return least


@kernel
def _wall_gap(steps: NDArray[np.uint8], corners: Points, most: float, square: Points) -> float:
    """In cells. `steps` is each cell's chessboard distance from a solid one."""
    height, width = steps.shape
    left = bottom = math.inf
    right = top = -math.inf
    for corner in corners:
        left, right = min(left, corner.real), max(right, corner.real)
        bottom, top = min(bottom, corner.imag), max(top, corner.imag)
    least = min(most, left, bottom, width - right, height - top)
    for row in range(max(int(bottom - most), 0), min(int(top + most) + 1, height)):
        column = max(int(left - most), 0)
        while column < min(int(right + most) + 1, width):
            if steps[row, column] == 0:
                dx = max(left - column - 1, column - right, 0.0)
                dy = max(bottom - row - 1, row - top, 0.0)
                if dx * dx + dy * dy <= max(least, 0.0) ** 2:
                    square[0], square[1] = complex(column, row), complex(column + 1, row)
                    square[2], square[3] = square[1] + 1j, square[0] + 1j
                    least = min(least, _gap(corners, square))
            column += max(int(steps[row, column]), 1)
    return least


@kernel
def _cast_walls(
    steps: NDArray[np.uint8], origin: complex, rays: Points, most: float, ranges: Floats
) -> None:
    """Each ray leaves the largest free square round its cell, until it enters a solid cell."""
    height, width = steps.shape
    for index in range(len(rays)):
        du, dv = rays[index].real, rays[index].imag
        per_column, per_row = 1 / max(abs(du), 1e-12), 1 / max(abs(dv), 1e-12)
        u, v, metres = origin.real, origin.imag, 0.0
        ranges[index] = math.inf
        while metres <= most and 0 <= u < width and 0 <= v < height:
            column, row = int(u), int(v)
            free = int(steps[row, column])
            if free == 0:
                ranges[index] = metres
                break
            across = (column + free - u if du >= 0 else u - column + free - 1) * per_column
            up = (row + free - v if dv >= 0 else v - row + free - 1) * per_row
            # The step is just past the edge, so a ray that runs along one does not stall on it.
            metres += min(across + 1e-9 * per_column, up + 1e-9 * per_row)
            u, v = origin.real + du * metres, origin.imag + dv * metres


@kernel
def cast_discs(
    centres: Points, radius: float, origin: complex, rays: Points, ranges: Floats
) -> None:
    """Lower the range of each unit ray that meets a disc. A disc over the origin gives 0."""
    for centre in centres:
        x, y = centre.real - origin.real, centre.imag - origin.imag
        outside = x * x + y * y - radius * radius
        for index in range(len(rays)):
            along = x * rays[index].real + y * rays[index].imag
            if outside < 0:
                ranges[index] = 0.0
            elif along > 0 and along * along >= outside:
                ranges[index] = min(ranges[index], along - math.sqrt(along * along - outside))


@kernel
def _cast_polygon(corners: Points, origin: complex, rays: Points, ranges: Floats) -> None:
    for corner in range(len(corners)):
        a, b = corners[corner - 1] - origin, corners[corner] - origin
        for index in range(len(rays)):
            if _cross(rays[index], a) * _cross(rays[index], b) <= 0:
                metres = _cross(a, b) / _cross(rays[index], b - a)
                if 0 <= metres < ranges[index]:
                    ranges[index] = metres
