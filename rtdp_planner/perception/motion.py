"""What a sensor's recent scans say about motion: space that has been filled, or vacated."""

from collections import Counter, deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from rtdp_planner.mapping.scans import Flags, Floats, Scan, X, Y
from rtdp_planner.perception.segments import Indices, Segments

DEPTH, SIDE = 0.1, 0.05
"""Metres by which rays must pass a point, beyond it and beside it, to show that it is free."""
WANDER = 0.01
"""Radians by which the pose's yaw may differ from one moment to the next."""

BACKGROUND, UNTRACKED = -1, 0
"""The owners of rays that belong to no track: mapped or marked echoes, and the rest."""

_KEPT = 0.75  # Seconds.
_INTERVAL = 0.045  # A fast sensor's scans are kept only this often.
_STANDING = 0.19  # Seconds that an echo stays in place before it is a mark.
_RAGGED = 4.5  # Dropouts in a scan. A filter for four posts makes fewer.
_SCATTER = 0.2  # Metres by which the echoes of a faint surface scatter.
_SHIFTED = 0.15  # The share of still echoes that are seen through after a jump.
_JUMP, _ACCELERATION = 0.06, 2.0  # A sensor strays this far from its course, in m and m/s^2.


class Past(NamedTuple):
    time: float
    scan: Scan
    owners: Indices
    """For each ray, the id of its track."""
    shown: Flags
    """For each ray, whether it has an echo that is not a mover's."""
    unmarked: Floats
    """The x and y of echoes that were neither mapped nor marked."""


class History:
    """One sensor's scans of the last moment."""

    def __init__(self) -> None:
        self._scans: deque[Past] = deque()
        self._dropouts, self._jumped = 0.0, -np.inf

    @property
    def ragged(self) -> bool:
        """Whether the sensor drops many readings. Faint surfaces then come and go, and scatter."""
        return self._dropouts > _RAGGED

    def add(self, past: Past) -> None:
        self._dropouts += (past.scan.dropouts - self._dropouts) * (0.02 if self._scans else 1)
        if not self._scans or past.time - self._scans[-1].time >= _INTERVAL:
            self._scans.append(past)
        while len(self._scans) > 2 and past.time - self._scans[0].time > _KEPT:
            self._scans.popleft()

    def velocity(self, time: float, scan: Scan) -> complex:
        """The sensor's, since the oldest scan."""
        if not self._scans or time <= self._scans[0].time:
            return 0j
        past = self._scans[0]
        return (complex(*scan.origin) - complex(*past.scan.origin)) / (time - past.time)

    def stood(self, time: float, points: Floats, radius: float) -> Flags:
        """Which points had an unmarked echo within `radius`, long enough ago."""
        old = [past.unmarked for past in self._scans if time - past.time >= _STANDING]
        if not (len(points) and sum(map(len, old))):
            return np.zeros(len(points), bool)
        distances: Floats = cKDTree(np.concatenate(old)).query(points, 1, 0, 2, radius)[0]
        return distances <= radius

    def overlap(self, points: NDArray[np.complex128], owner: int, until: float) -> float:
        """The share of a track's echoes that lie on its own or still echoes, up to a time.

        Other tracks do not count, since people walk in each other's steps, unless it is `ragged`.
        """
        points = points[:: len(points) // 64 + 1]
        old = [past for past in self._scans if past.time <= until] or [self._scans[0]]
        rays, owners, shown = (
            np.concatenate(column)
            for column in zip(*((p.scan.rays, p.owners, p.shown) for p in old), strict=True)
        )
        rays = rays[(owners == owner) | (shown if self.ragged else owners == BACKGROUND)]
        echoes = rays[:, X] + 1j * rays[:, Y]
        radius = (
            SIDE + WANDER * abs(points[0] - complex(*old[0].scan.origin)) + _SCATTER * self.ragged
        )
        echoes = echoes[np.abs(echoes - points[0]) < abs(points - points[0]).max() + radius]
        return float((np.abs(points[:, None] - echoes) < radius).any(axis=1).mean())

    def changes(
        self, time: float, scan: Scan, segments: Segments
    ) -> tuple[list[int], Counter[int]]:
        """Counts of echoes: by segment, those in space that was free; by track, those now gone.

        Something still that comes into view or is hidden has neither.
        """
        filled, vacated = np.zeros(len(segments.rays), bool), Counter[int]()
        old = [p for p in self._scans if self._jumped <= p.time <= time - _STANDING * 0.75]
        ends = scan.rays[segments.rays]
        for past in old[:1] + old[1:][-1:]:
            gone = past.owners[scan.passes(past.scan.rays, DEPTH, SIDE, WANDER)]
            if not _shifted(past, gone):
                filled |= past.scan.passes(ends, DEPTH, SIDE, WANDER)
                vacated |= Counter(gone[gone > UNTRACKED].tolist())
        return np.bincount(segments.labels, filled).tolist(), vacated

    def note_jump(self, time: float, scan: Scan) -> bool:
        """Whether the pose has just jumped. Earlier scans then show no motion."""
        if len(self._scans) < 2 or time - self._jumped < _KEPT:
            return False
        before, last = self._scans[-2], self._scans[-1]
        dt, here = time - last.time, complex(*last.scan.origin)
        velocity = (here - complex(*before.scan.origin)) / (last.time - before.time)
        swerved = abs(complex(*scan.origin) - here - velocity * dt) > _JUMP + _ACCELERATION * dt**2
        gone = last.owners[scan.passes(last.scan.rays, _JUMP, SIDE)]
        if swerved or (_shifted(last, gone) and not self.ragged):
            self._jumped = time
        return self._jumped == time


def _shifted(past: Past, gone: Indices) -> bool:
    """Whether so many still echoes have gone that it was the pose that moved."""
    still = np.count_nonzero(past.owners == BACKGROUND)
    return bool(np.count_nonzero(gone == BACKGROUND) > max(_SHIFTED * still, 15))
