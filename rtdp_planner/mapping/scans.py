"""Obstacles that a laser has seen: marked by echoes, cleared by rays, and forgotten with age."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtdp_planner.errors import MapError
from rtdp_planner.mapping.occupancy import MAX_COORDINATE

MAX_BEAMS = 100_000
MAX_MARKS = 200_000


class ScanLayer:
    """The latest echo in each square of `cell_size`, in the map frame. Lasers may share one.

    An echo beyond `max_range` metres marks nothing, and a mark lasts `lifetime` seconds.
    """

    def __init__(self, cell_size: float, lifetime: float, max_range: float) -> None:
        if not (0 < cell_size < math.inf and lifetime > 0 and max_range > 0):
            raise MapError(
                f"cell_size is {cell_size}, lifetime {lifetime} and max_range {max_range}; "
                "make them all positive"
            )
        self._cell_size, self._lifetime, self._max_range = cell_size, lifetime, max_range
        self._points = np.empty(0, np.complex128)
        self._seen = np.empty(0)
        self._squares = np.empty(0, np.int64)

    def observe(
        self,
        sensor_pose: Sequence[float],
        angles: ArrayLike,
        ranges: ArrayLike,
        range_min: float,
        range_max: float,
        now: float,
    ) -> None:
        """Take in a scan from x, y, yaw. A malformed one is a `MapError`, and changes nothing.

        As REP 117 has it, +inf is no echo and clears the whole ray, -inf is an obstacle nearer
        than `range_min`, and NaN or a finite range outside the limits says nothing.
        """
        angles, ranges = np.asarray(angles, np.float64), np.asarray(ranges, np.float64)
        _check_scan(sensor_pose, angles, ranges, range_min, range_max, now)
        sensor = complex(sensor_pose[0], sensor_pose[1])
        bearings = angles + sensor_pose[2]
        reach = min(range_max, self._max_range)
        within = (ranges >= range_min) & (ranges <= range_max)
        says_free = (within | (ranges == math.inf)) & (ranges > 0)
        free = np.minimum(ranges, reach, out=np.zeros(ranges.size), where=says_free)
        kept = self._alive(now)
        kept[self._seen_through(sensor, bearings, free, range_min)] = False

        hit = (says_free & (ranges <= reach) & (ranges < math.inf)) | (ranges == -math.inf)
        hits = sensor + np.maximum(ranges[hit], range_min) * np.exp(1j * bearings[hit])
        points = np.concatenate([hits, self._points[kept]])
        seen = np.concatenate([np.full(hits.size, float(now)), self._seen[kept]])
        squares = np.concatenate([self._squares_of(hits), self._squares[kept]])
        # The marks are in order already, so this sort is little more than a merge.
        order = squares.argsort(kind="stable")
        first = np.ones(order.size, bool)
        first[1:] = squares[order[1:]] != squares[order[:-1]]
        newest = order[first]
        if newest.size > MAX_MARKS:
            newest = newest[np.sort(np.argsort(-seen[newest], kind="stable")[:MAX_MARKS])]
        self._points, self._seen, self._squares = points[newest], seen[newest], squares[newest]

    def points(self, now: float) -> NDArray[np.float64]:
        """Rows of x, y for the marks that have not expired."""
        return self._points[self._alive(now)].view(np.float64).reshape(-1, 2)

    def _alive(self, now: float) -> NDArray[np.bool_]:
        # The distance either way, so that marks also expire after the clock has jumped back.
        return np.abs(now - self._seen) <= self._lifetime

    def _squares_of(self, points: NDArray[np.complex128]) -> NDArray[np.int64]:
        """A number for each point's square. It repeats only after 2**32 squares."""
        indices = np.floor(points.view(np.float64) / self._cell_size).astype(np.int64)
        return (indices[::2] << 32) + indices[1::2]

    def _seen_through(
        self, sensor: complex, bearings: NDArray[np.float64], free: NDArray[np.float64], near: float
    ) -> NDArray[np.intp]:
        """The marks that the rays on both sides pass by more than a cell.

        Tracing single rays would leave marks between far rays, and wear away grazed walls.
        """
        if bearings.size < 2:
            return np.empty(0, np.intp)
        offsets = self._points - sensor
        distances = np.sqrt(offsets.real**2 + offsets.imag**2)
        beyond = distances + self._cell_size
        marks = ((beyond < free.max()) & (distances >= near * (1 - 1e-9))).nonzero()[0]
        turned = bearings % math.tau
        order = turned.argsort(kind="stable")
        turned, free = turned[order], free[order]
        before = np.arange(-1, turned.size - 1)
        steps = np.sort(np.abs(bearings[1:] - bearings[:-1]))
        spacing = (steps[steps.size // 2] + steps[(steps.size - 1) // 2]) / 2
        in_view = (turned - turned[before]) % math.tau <= 2.5 * spacing
        between = np.minimum(free, free[before]) * in_view
        directions = np.arctan2(offsets.imag[marks], offsets.real[marks])
        after = turned.searchsorted(directions + math.tau * (directions < 0))
        return marks[beyond[marks] < between.take(after, mode="wrap")]


def _check_scan(
    pose: Sequence[float],
    angles: NDArray[np.float64],
    ranges: NDArray[np.float64],
    range_min: float,
    range_max: float,
    now: float,
) -> None:
    if angles.ndim != 1 or angles.shape != ranges.shape or angles.size > MAX_BEAMS:
        raise MapError(
            f"the scan has {angles.size} angles and {ranges.size} ranges; "
            f"give one of each for at most {MAX_BEAMS:,} beams"
        )
    if not np.isfinite(angles).all():
        raise MapError("the scan's angles are not finite; check angle_min and angle_increment")
    if len(pose) != 3 or not all(abs(number) <= MAX_COORDINATE for number in pose):
        raise MapError(f"the sensor's pose is {tuple(pose)}; give a finite x, y and yaw")
    if not 0 <= range_min < min(range_max, MAX_COORDINATE):
        raise MapError(
            f"range_min is {range_min} and range_max {range_max}; keep 0 <= range_min < range_max"
        )
    if not math.isfinite(now):
        raise MapError(f"the scan's time is {now}; give finite seconds")
