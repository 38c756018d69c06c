"""The progress checker: it notices a base that does not move, and a trip that gets nowhere."""

import logging
import math
from collections import Counter

import numpy as np

from rtdp_planner.drive.velocity import REST, Velocity
from rtdp_planner.geometry import Pose, wrapped
from rtdp_planner.navigation.command import Command
from rtdp_planner.plan import STOP

_TURNED = 0.3  # radians that noise in the pose does not explain
_JAM_SECONDS, _JAM_TRAVEL = 7.0, 0.45  # of commands, before a base that stands still is jammed
_RESPONSE = 1.0  # seconds that a base has to act on the last of those commands
_METRES_PER_RADIAN = 0.4
_STRIDE = 0.5  # metres that count as progress
_VISITS = 6  # strides into one square metre that do. The map is finite, so every goal ends
_LOG_PERIOD = 10.0
_log = logging.getLogger(__name__)


class _Standstill:
    """The commands since the robot last turned, or moved by so many metres."""

    def __init__(self, metres: float, counts_driving: bool) -> None:
        self._metres, self._counts_driving = metres, counts_driving
        self._seconds, self._overdue, self._told = 0.0, 0.0, np.zeros(3)
        self._first: Pose | None = None

    @property
    def is_jam(self) -> bool:
        return self._seconds >= _JAM_SECONDS and self._overdue >= _RESPONSE

    def observe(self, pose: Pose, command: Velocity, dt: float) -> None:
        """Commands to and fro cancel out, so a robot that hesitates among people is not jammed."""
        first = self._first = self._first or pose
        moved = math.dist(pose[:2], first[:2]) > self._metres
        if moved or abs(wrapped(pose[2] - first[2])) > _TURNED:
            self._first, self._seconds, self._overdue, self._told = pose, 0.0, 0.0, np.zeros(3)
        elif command != REST:
            self._seconds, self._told = self._seconds + dt, self._told + np.multiply(command, dt)
            forward, left, turn = self._told.tolist()
            driven = self._counts_driving * math.hypot(forward, left)
            is_enough = driven + _METRES_PER_RADIAN * abs(turn) >= _JAM_TRAVEL
            self._overdue = (self._overdue + dt) * is_enough


class ProgressChecker:
    """For one goal."""

    def __init__(self, time: float) -> None:
        self.progressed_at = time
        # A base that cannot turn may still roll. One that only veers goes further than a metre.
        self._still, self._straight = _Standstill(0.15, True), _Standstill(1.0, False)
        self._stride: Pose | None = None
        self._visits: Counter[tuple[int, int]] = Counter()

    @property
    def is_jammed(self) -> bool:
        return self._still.is_jam or self._straight.is_jam

    def observe(self, time: float, pose: Pose, command: Velocity, dt: float, counts: bool) -> None:
        """Unless a move `counts`, it is no progress."""
        self._still.observe(pose, command, dt)
        self._straight.observe(pose, command, dt)
        stride = self._stride = self._stride or pose
        if math.dist(pose[:2], stride[:2]) >= _STRIDE:
            square = math.floor(pose[0]), math.floor(pose[1])
            self._stride = pose
            self._visits[square] += 1
            if counts and self._visits[square] <= _VISITS:
                self.progressed_at = time


class StandstillLog:
    """Says now and then why a robot with a goal has not moved for a while."""

    logged_at = -math.inf

    def observe(self, time: float, command: Command, has_goal: bool, drives: bool) -> None:
        standing = command.velocity == REST if drives else command.action == STOP
        if not (has_goal and standing) or self.logged_at == -math.inf:
            self.logged_at = time - _LOG_PERIOD + 2.0
        elif time - self.logged_at >= _LOG_PERIOD:
            self.logged_at = time
            _log.warning("the robot stands still, %s: %s", command.state, command.reason)
