"""The movers that a user's own tracker reports."""

import math

import numpy as np
from numpy.typing import ArrayLike

from rtdp_planner.errors import MapError
from rtdp_planner.mapping.occupancy import MAX_COORDINATE
from rtdp_planner.mapping.scans import Flags, Floats
from rtdp_planner.perception.background import within

MAX_TRACKS = 1000
MAX_RADIUS = 10.0

_TRUSTED = 1.0  # Seconds for which they hide echoes. They are predicted for twice that.
_POSITION_SIGMA, _VELOCITY_SIGMA = 0.05, 0.15


class GivenTracks:
    """The latest list. Their ids are negative."""

    def __init__(self) -> None:
        self._rows, self._time, self._stamp = np.empty((0, 5)), -math.inf, math.nan

    def replace(self, time: float, rows: ArrayLike, stamp: float) -> None:
        """Take rows of x, y, vx, vy and radius, unless their stamp is old or a repeat."""
        try:
            rows = np.array(rows, np.float64)
        except (TypeError, ValueError) as error:
            raise MapError(f"the tracks cannot be read ({error}); give rows of numbers") from error
        if rows.size and (rows.ndim != 2 or rows.shape[1] != 5 or len(rows) > MAX_TRACKS):
            raise MapError(
                f"the tracks have shape {rows.shape}; "
                f"give at most {MAX_TRACKS:,} rows of x, y, vx, vy and radius"
            )
        rows = rows.reshape(-1, 5)
        good = (np.abs(rows) <= MAX_COORDINATE).all(axis=1)
        good &= (rows[:, 4] >= 0) & (rows[:, 4] <= MAX_RADIUS)
        if not good.all():
            raise MapError(
                f"a track is {rows[good.argmin()].tolist()}; "
                f"give finite numbers, and a radius from 0 to {MAX_RADIUS:g} m"
            )
        if not math.isfinite(time + stamp):
            raise MapError(f"the tracks' time is {time} and stamp {stamp}; give finite seconds")
        if (stamp != self._stamp or stamp == time) and min(stamp, time) >= self._time:
            self._rows, self._time, self._stamp = rows, min(stamp, time), stamp

    def rows(self, time: float) -> Floats:
        """As `Perception.tracks`."""
        age = time - self._time
        if not len(self._rows) or abs(age) > 2 * _TRUSTED:
            return np.empty((0, 8))
        rows = np.empty((len(self._rows), 8))
        rows[:, :5], rows[:, 7] = self._rows, -1 - np.arange(len(rows))
        rows[:, :2] += age * rows[:, 2:4]
        rows[:, 5:7] = math.hypot(_POSITION_SIGMA, _VELOCITY_SIGMA * age), _VELOCITY_SIGMA
        return rows

    def covers(self, time: float, points: Floats, margin: float = 0.0) -> Flags:
        """Which rows that start x, y lie within `margin` of a track that is recent enough."""
        if not len(self._rows):
            return np.zeros(len(points), bool)
        discs = self.rows(time if time - self._time <= _TRUSTED else math.inf)
        return within(points, discs, discs[:, 4] + margin)
