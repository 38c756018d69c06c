"""What a sensor's recent scans say about motion: space that has been filled, or vacated."""

from collections import Counter, deque
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from rtdp_planner.mapping.scans import Flags, Floats, Scan
from rtdp_planner.perception.segments import Indices, Segments

DEPTH, SIDE = 0.1, 0.05
"""Metres by which rays must pass a point, beyond it and beside it, to show that it is free."""

BACKGROUND, UNTRACKED = -1, 0
"""The owners of rays that belong to no track: mapped or marked echoes, and the rest."""

_KEPT = 0.75  # Seconds.
_INTERVAL = 0.045  # A fast sensor's scans are kept only this often.
_STANDING = 0.19  # Seconds that an echo stays in place before it is a mark.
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

    def changes(
        self, time: float, scan: Scan, segments: Segments
    ) -> tuple[list[int], Counter[int]]:
        """Counts of echoes: by segment, those in space that was free; by track, those now gone.

        Something still that comes into view or is hidden has neither.
        """
        filled, vacated = np.zeros(len(segments.rays), bool), Counter[int]()
        old = [past for past in self._scans if time - past.time >= _STANDING * 0.75]
        ends = scan.rays[segments.rays]
        for past in old[:1] + old[1:][-1:]:
            gone = past.owners[scan.gaps(past.scan.rays, DEPTH, SIDE)[:, 0] < np.inf]
            limit = max(_JUMPED * np.count_nonzero(past.owners == BACKGROUND), 8)
            if np.count_nonzero(gone == BACKGROUND) <= limit:
                filled |= past.scan.gaps(ends, DEPTH, SIDE)[:, 0] < np.inf
                vacated |= Counter(gone[gone > UNTRACKED].tolist())
        return np.bincount(segments.labels, filled).tolist(), vacated
