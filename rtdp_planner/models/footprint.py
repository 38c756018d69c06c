"""The cells that a polygon covers as it moves."""

import math

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, kernel

Floats = NDArray[np.float64]


@inline
def signed_distance(corners: Floats, x: float, y: float) -> float:
    """From a point to a polygon's outline; negative inside it."""
    squared, inside = math.inf, False
    for k in range(len(corners)):
        ax, ay = corners[k - 1, 0] - x, corners[k - 1, 1] - y
        bx, by = corners[k, 0] - x, corners[k, 1] - y
        dx, dy = bx - ax, by - ay
        along = min(max(-(ax * dx + ay * dy) / (dx * dx + dy * dy + 1e-18), 0.0), 1.0)
        squared = min(squared, (ax + along * dx) ** 2 + (ay + along * dy) ** 2)
        if (ay > 0) != (by > 0) and ax - ay * dx / dy > 0:
            inside = not inside
    return -math.sqrt(squared) if inside else math.sqrt(squared)


def swept_gaps(corners: Floats, start: Floats, end: Floats, reach: int) -> Floats:
    """How near a polygon comes to each cell's centre on its way between two poses.

    All is in cells. The answer spans `reach` cells to each side of cell (0, 0). The way is
    sampled finely enough that no point of the outline moves over half a cell at a time.
    """
    travel = math.dist(start[:2], end[:2]) + abs(end[2] - start[2]) * np.hypot(*corners.T).max()
    gaps = np.full((2 * reach + 1, 2 * reach + 1), math.inf)
    _sweep(corners, np.linspace(start, end, math.ceil(2.0 * travel) + 1), gaps)
    return gaps


@kernel
def _sweep(corners: Floats, poses: Floats, gaps: Floats) -> None:
    reach = len(gaps) // 2
    for index in range(len(poses)):
        cos, sin = math.cos(poses[index, 2]), math.sin(poses[index, 2])
        for row in range(len(gaps)):
            for column in range(len(gaps)):
                if gaps[row, column] > 0.0:
                    east, north = column - reach - poses[index, 0], row - reach - poses[index, 1]
                    gap = signed_distance(
                        corners, cos * east + sin * north, cos * north - sin * east
                    )
                    gaps[row, column] = min(gaps[row, column], gap)
