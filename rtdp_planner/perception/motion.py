"""What a sensor's recent scans say about motion: space that has been filled, or vacated."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from rtdp_planner.mapping.scans import FREE, Flags, Floats, Scan

Indices = NDArray[np.int64]

BACKGROUND, UNTRACKED = -1, 0
"""The owners of rays that belong to no track: mapped, marked or without an echo; and the rest."""

_KEPT = 0.75  # Seconds.
_INTERVAL = 0.045  # A fast sensor's scans are kept only this often.
_STANDING = 0.19  # Seconds that an echo stays in place before it is a mark.
_DEPTH, _SIDE = 0.1, 0.05  # Metres by which rays must pass a point for it to have been free.
_JUMPED = 0.15  # With this share of the background seen through, it is the pose that moved.


class Past(NamedTuple):
    time: float
    scan: Scan
    owners: Indices
    """For each ray, the id of its track."""
    unmarked: Floats
    """The x and y of echoes that were neither mapped nor marked."""


class History:
    """One sensor's scans of the last moment."""

    def __init__(self) -> None:
        self._scans: deque[Past] = deque()

    def add(self, past: Past) -> None:
        if not self._scans or past.time - self._scans[-1].time >= _INTERVAL:
            self._scans.append(past)
        while len(self._scans) > 2 and past.time - self._scans[0].time > _KEPT:
            self._scans.popleft()

    def stood(self, time: float, points: Floats, radius: float) -> Flags:
        """Which points had an unmarked echo within `radius`, long enough ago."""
        old = [past.unmarked for past in self._scans if time - past.time >= _STANDING]
        if not sum(map(len, old)):
            return np.zeros(len(points), bool)
        distances: Floats = cKDTree(np.concatenate(old)).query(points, 1, 0, 2, radius)[0]
        return distances <= radius

    def changes(self, time: float, scan: Scan, rays: Indices) -> tuple[Flags, Indices]:
        """Which of these rays end in space that was free, and the owners of echoes now gone.

        Something still that comes into view or is hidden does neither.
        """
        filled, vacated = np.zeros(len(rays), bool), np.empty(0, np.int64)
        old = [past for past in self._scans if time - past.time >= _STANDING * 0.75]
        ends = scan.rays[rays]
        for past in old[:1] + old[1:][-1:]:
            gone = scan.gaps(past.scan.rays, _DEPTH, _SIDE)[:, 0] < np.inf
            still = (past.owners == BACKGROUND) & ~np.isnan(past.scan.rays[:, 0])
            still &= past.scan.rays[:, FREE] < 12.0
            if np.count_nonzero(gone & still) <= max(_JUMPED * np.count_nonzero(still), 8):
                filled |= past.scan.gaps(ends, _DEPTH, _SIDE)[:, 0] < np.inf
                owners = past.owners[gone & (past.owners > UNTRACKED)]
                vacated = max(vacated, owners, key=len)
        return filled, vacated
