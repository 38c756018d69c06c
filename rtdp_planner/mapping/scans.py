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
        echo = (ranges >= range_min) & (ranges <= range_max) & (ranges > 0) & np.isfinite(ranges)
        free = np.where(echo | np.isposinf(ranges), np.minimum(ranges, reach), 0)
        kept = self._alive(now) & ~self._seen_through(sensor, bearings, free, range_min)

        hit = (echo & (ranges <= reach)) | np.isneginf(ranges)
        hits = sensor + np.maximum(ranges[hit], range_min) * np.exp(1j * bearings[hit])
        points = np.concatenate([hits, self._points[kept]])
        seen = np.concatenate([np.full(hits.size, now), self._seen[kept]])
        squares = np.floor(points.real / self._cell_size) + 1j * np.floor(
            points.imag / self._cell_size
        )
        newest = np.sort(np.unique(squares, return_index=True)[1])[:MAX_MARKS]
        self._points, self._seen = points[newest], seen[newest]

    def points(self, now: float) -> NDArray[np.float64]:
        """Rows of x, y for the marks that have not expired."""
        return self._points[self._alive(now)].view(np.float64).reshape(-1, 2)

    def _alive(self, now: float) -> NDArray[np.bool_]:
        # The distance either way, so that marks also expire after the clock has jumped back.
        return np.abs(now - self._seen) <= self._lifetime

    def _seen_through(
        self, sensor: complex, bearings: NDArray[np.float64], free: NDArray[np.float64], near: float
    ) -> NDArray[np.bool_]:
        """The marks that the rays on both sides pass by more than a cell.

        Tracing single rays would leave marks between far rays, and wear away grazed walls.
        """
        if bearings.size < 2:
            return np.zeros(self._points.size, bool)
        turned = bearings % math.tau
        order = np.argsort(turned)
        turned, free = turned[order], free[order]
        offsets = self._points - sensor
        after = turned.searchsorted(np.angle(offsets) % math.tau) % turned.size
        spacing = np.median(np.abs(np.diff(bearings)))
        in_view = (turned[after] - turned[after - 1]) % math.tau <= 2.5 * spacing
        distance = np.abs(offsets)
        passed = distance + self._cell_size < np.minimum(free[after], free[after - 1])
        return in_view & passed & (distance >= near * (1 - 1e-9))  # type: ignore[no-any-return]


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
