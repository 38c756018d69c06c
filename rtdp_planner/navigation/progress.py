"""The progress checker: it notices a base that does not move, and a trip that gets nowhere."""

import math
from collections import Counter

import numpy as np

from rtdp_planner.drive.velocity import REST, Velocity
from rtdp_planner.geometry import Pose, wrapped

_MOVED = 0.15, 0.3  # metres and radians that noise in the pose does not explain
_JAM_SECONDS, _JAM_TRAVEL = 7.0, 0.45  # of commands, before a base that stands still is jammed
_METRES_PER_RADIAN = 0.4
_STRIDE = 0.5  # metres that count as progress
_VISITS = 6  # strides into one square metre that do. The map is finite, so every goal ends


class ProgressChecker:
    """For one goal."""

    def __init__(self, time: float) -> None:
        self.progressed_at = time
        self._still: Pose | None = None
        self._stride: Pose | None = None
        self._seconds, self._told = 0.0, np.zeros(3)
        self._visits: Counter[tuple[int, int]] = Counter()

    @property
    def is_jammed(self) -> bool:
        """Commands to and fro cancel out, so a robot that hesitates among people is not."""
        travel = math.hypot(*self._told[:2]) + _METRES_PER_RADIAN * abs(self._told[2])
        return bool(self._seconds >= _JAM_SECONDS and travel >= _JAM_TRAVEL)

    def observe(self, time: float, pose: Pose, command: Velocity, dt: float) -> None:
        still = self._still = self._still or pose
        if (
            math.dist(pose[:2], still[:2]) > _MOVED[0]
            or abs(wrapped(pose[2] - still[2])) > _MOVED[1]
        ):
            self._still, self._seconds, self._told = pose, 0.0, np.zeros(3)
        elif command != REST:
            self._seconds, self._told = self._seconds + dt, self._told + np.multiply(command, dt)
        stride = self._stride = self._stride or pose
        if math.dist(pose[:2], stride[:2]) >= _STRIDE:
            square = math.floor(pose[0]), math.floor(pose[1])
            self._stride = pose
            self._visits[square] += 1
            if self._visits[square] <= _VISITS:
                self.progressed_at = time
