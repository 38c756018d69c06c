"""Cuts a scan's unmapped echoes into convex outlines, each of which may be one thing."""

import math

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, kernel
from rtdp_planner.mapping.scans import BEARING, FREE, Flags, Floats, Scan, X, Y

Indices = NDArray[np.int64]

_GRAZING = math.radians(8)  # A surface is followed until rays meet it at less than this.
_MAX_STEP = 0.6  # Metres between neighbouring echoes of one thing.
_NOTCH = 0.05  # Metres, beyond noise, that an outline dips between two things.


class Segments:
    """Runs of rays, in order of bearing. `rays[starts[k]:stops[k]]` are those of segment k."""

    def __init__(self, scan: Scan, chosen: Flags, noise: float) -> None:
        self.rays: Indices = np.flatnonzero(chosen)
        first = np.zeros(len(self.rays), bool)
        _join(scan.rays, self.rays, scan.spacing, noise, first)
        if len(first) and not first[0]:
            shift = int(first.argmax())  # The last segment goes on past bearing 0.
            self.rays = np.concatenate([self.rays[shift:], self.rays[:shift]])
            first = np.concatenate([[True], first[shift + 1 :], first[:shift]])
        self.points: NDArray[np.complex128] = scan.rays[self.rays, X] + 1j * scan.rays[self.rays, Y]
        _cut_at_notches(self.points, _NOTCH + 3 * noise, np.empty(len(first), np.int64), first)
        self.labels: Indices = first.cumsum() - 1
        """For each of `rays`, its segment."""
        self.starts: Indices = np.flatnonzero(first)
        self.counts: Indices = np.bincount(self.labels)
        self.stops: Indices = self.starts + self.counts
        ranges, right, left = scan.rays[:, FREE], self.rays[self.starts], self.rays[self.stops - 1]
        beside = np.minimum(ranges[right - 1], ranges.take(left + 1, mode="wrap"))
        self._shaded = beside < ranges[right]
        gaps = ranges[right] * scan.spacing
        self.widths: Floats = np.abs(self.points[self.stops - 1] - self.points[self.starts]) + gaps
        """From end to end, with the gap between two rays."""

    def mark_widths(self) -> Floats:
        """For each echo its segment's width; negative where that is only an upper limit."""
        widths = np.where(self.counts > 1, self.widths, -2 * self.widths)
        widths[self._shaded] = -math.inf
        return widths[self.labels]

    def points_of(self, segments: list[int]) -> NDArray[np.complex128]:
        return np.concatenate([self.points[self.starts[k] : self.stops[k]] for k in segments])


@kernel
def _join(rays: Floats, chosen: Indices, spacing: float, noise: float, first: Flags) -> None:
    for index in range(len(chosen)):
        a, b = chosen[index - 1], chosen[index]
        angle = (rays[b, BEARING] - rays[a, BEARING]) % math.tau
        step = math.hypot(rays[b, X] - rays[a, X], rays[b, Y] - rays[a, Y])
        limit = min(rays[a, FREE], rays[b, FREE]) * angle / _GRAZING + 0.03 + 4 * noise
        adjacent = (b - a) % len(rays) == 1 and angle <= 3.5 * spacing
        first[index] = not adjacent or step > min(limit, _MAX_STEP)


@inline
def _behind(a: complex, b: complex, point: complex) -> float:
    """How far a point lies behind the line from a to b, which runs anticlockwise as seen."""
    return ((point - a).conjugate() * (b - a)).imag / (abs(b - a) + 1e-12)


@kernel
def _cut_at_notches(
    points: NDArray[np.complex128], notch: float, hull: Indices, first: Flags
) -> None:
    """Cut each run at the point furthest behind its convex hull, until all are convex."""
    start = 0
    while start < len(points):
        stop, size = start, 0
        while stop < len(points) and (stop == start or not first[stop]):
            while (
                size > 1
                and _behind(points[hull[size - 2]], points[stop], points[hull[size - 1]]) > 0
            ):
                size -= 1
            hull[size] = stop
            size, stop = size + 1, stop + 1
        convex = True
        for edge in range(size - 1):
            deepest, cut = notch, -1
            for index in range(hull[edge] + 1, hull[edge + 1]):
                depth = _behind(points[hull[edge]], points[hull[edge + 1]], points[index])
                if depth > deepest:
                    deepest, cut = depth, index
            if cut >= 0:
                before, after = points[cut] - points[cut - 1], points[cut + 1] - points[cut]
                first[cut if abs(before) > abs(after) else cut + 1] = True
                convex = False
        if convex:
            start = stop
