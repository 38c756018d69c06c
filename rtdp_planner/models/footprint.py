"""The cells that a polygon covers as it moves."""

import math

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, kernel

Floats = NDArray[np.float64]

DEEPEST = -1.5
"""In cells. A robot with an obstacle further inside its outline than this may not move."""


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


def swept_gaps(
    corners: Floats, poses: Floats, size: int, margin: float, deepest: float = 0.0
) -> Floats:
    """How near a polygon comes to each cell's square on its way through some poses.

    All is in cells, from the middle of an answer of `size` cells a side. A gap is negative by
    about the depth of an overlap, down to `deepest`, and may be infinite beyond `margin`.
    """
    moves = np.diff(poses, axis=0)
    travel = np.hypot(*moves[:, :2].T) + np.abs(moves[:, 2]) * np.hypot(*corners.T).max()
    # No corner moves over a cell from one pose to the next, so its way is nearly straight.
    along = np.linspace(0, len(moves), len(moves) * math.ceil(travel.max()) + 1)
    x, y, yaw = (np.interp(along, np.arange(len(poses)), each)[:, None] for each in poses.T)
    points = (corners @ [1, 1j]) * np.exp(1j * yaw) + x + 1j * y + (1 + 1j) * (size - 1) / 2
    gaps = np.full((size, size), math.inf)
    _sweep(np.stack([points.real, points.imag], axis=-1), margin + 2.0, deepest, gaps)
    return gaps


@kernel
def _sweep(outlines: Floats, margin: float, deepest: float, gaps: Floats) -> None:
    for index, corners in enumerate(outlines):
        before = outlines[max(index - 1, 0)]
        left, right, bottom, top = extent(corners)
        for row in range(max(int(bottom - margin), 0), min(int(top + margin) + 2, len(gaps))):
            for column in range(
                max(int(left - margin), 0), min(int(right + margin) + 2, len(gaps))
            ):
                if gaps[row, column] > deepest:
                    gap = square_gap(corners, before, row, column, min(gaps[row, column], margin))
                    gaps[row, column] = min(gaps[row, column], gap)


@inline
def extent(corners: Floats) -> tuple[float, float, float, float]:
    """The least and most x, and the least and most y."""
    left = bottom = math.inf
    right = top = -math.inf
    for k in range(len(corners)):
        x, y = corners[k, 0], corners[k, 1]
        left, right, bottom, top = min(left, x), max(right, x), min(bottom, y), max(top, y)
    return left, right, bottom, top


@inline
def square_gap(corners: Floats, before: Floats, row: int, column: int, enough: float) -> float:
    """From a cell's square to a polygon and to its corners' ways from `before`.

    Those bound what the polygon sweeps. The answer is exact between 0 and `enough`.
    """
    gap = signed_distance(corners, column, row) - 0.5
    if 0.0 < gap < enough + 1.25:
        for k in range(len(corners)):
            x, y = corners[k, 0] - column, corners[k, 1] - row
            edge = corners[k - 1, 0] - column, corners[k - 1, 1] - row
            way = before[k, 0] - column, before[k, 1] - row
            gap = min(gap, _to_square(x, y, edge), _to_square(x, y, way))
    return gap


@inline
def _to_square(ax: float, ay: float, end: tuple[float, float]) -> float:
    """From a segment to the unit square round the origin."""
    bx, by = end
    dx, dy = bx - ax, by - ay
    cross = ax * dy - ay * dx
    beside = abs(cross) - 0.5 * (abs(dx) + abs(dy))
    if beside <= 0.0 and max(min(ax, bx), min(ay, by), -max(ax, bx), -max(ay, by)) <= 0.5:
        return 0.0
    squared = min(
        max(abs(ax) - 0.5, 0.0) ** 2 + max(abs(ay) - 0.5, 0.0) ** 2,
        max(abs(bx) - 0.5, 0.0) ** 2 + max(abs(by) - 0.5, 0.0) ** 2,
    )
    # The square's corner that is nearest the segment's line.
    x, y = math.copysign(0.5, cross * dy), math.copysign(0.5, -cross * dx)
    if beside > 0.0 and 0.0 <= (x - ax) * dx + (y - ay) * dy <= dx * dx + dy * dy:
        squared = min(squared, beside * beside / (dx * dx + dy * dy))
    return math.sqrt(squared)
