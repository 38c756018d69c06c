"""The robot's recent poses and commands, and so where it was or will be at any time."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Sequence

from rtdp_planner.drive.body import Limits
from rtdp_planner.drive.velocity import REST, Velocity, advanced
from rtdp_planner.errors import PoseError
from rtdp_planner.geometry import Pose, wrapped
from rtdp_planner.mapping.occupancy import MAX_COORDINATE

_LENGTH = 400
_STILL, _STILL_SECONDS = 0.025, 0.15  # a robot at rest moves less than this, in m and rad
_LATEST_REST, _NEGLIGIBLE = 1.0, 0.05  # seconds


class PoseHistory:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._poses: deque[tuple[float, Pose]] = deque(maxlen=_LENGTH)
        self._commands: deque[tuple[float, Velocity]] = deque(maxlen=_LENGTH)
        """Each with the time at which the wheels obey it."""
        self._stamp: float | None = None
        self._moved_until = self._coasts_until = -math.inf

    @property
    def latest(self) -> tuple[float, Pose] | None:
        """The last pose, however old, with the time at which it was measured."""
        return self._poses[-1] if self._poses else None

    def add(self, time: float, pose: Sequence[float], stamp: float | None) -> None:
        """A stamp from the future counts from its arrival, and one that repeats is no newer."""
        if len(pose) != 3 or not all(abs(number) <= MAX_COORDINATE for number in pose):
            raise PoseError(f"the robot's pose is {tuple(pose)}; give finite x, y and yaw")
        repeated = stamp is not None and stamp == self._stamp and self._poses
        measured = self._poses[-1][0] if repeated else time if stamp is None else min(stamp, time)
        while self._poses and self._poses[-1][0] >= measured:
            self._poses.pop()
        self._poses.append((measured, (float(pose[0]), float(pose[1]), float(pose[2]))))
        self._stamp = stamp

    def commanded(self, obeyed_at: float, velocity: Velocity, limits: Limits) -> None:
        last = self._commands[-1][1] if self._commands else REST
        if velocity != REST or last != REST:
            braking = last.speed / limits.deceleration
            seconds = max(braking, abs(last.turn) / limits.turn_acceleration)
            self._coasts_until = obeyed_at + seconds if velocity == REST else -math.inf
            self._commands.append((obeyed_at, velocity))
            self._moved_until = obeyed_at if velocity == REST else math.inf

    def is_coasting(self, obeyed_at: float) -> bool:
        """Whether the base, told to stop at once, would still be braking when it next obeys."""
        return obeyed_at < self._coasts_until - _NEGLIGIBLE and not self._seems_still()

    def is_at_rest(self) -> bool:
        """Whether the last pose was measured after the wheels stopped."""
        # A base may obey later than it is said to, so the poses have a say for a while.
        return self._seems_still() or self._poses[-1][0] > self._moved_until + _LATEST_REST

    def _seems_still(self) -> bool:
        measured, pose = self._poses[-1]
        before = self.at(measured - _STILL_SECONDS)
        moved = max(math.dist(pose[:2], before[:2]), abs(wrapped(pose[2] - before[2])))
        return measured >= self._moved_until and moved < _STILL

    def at(self, time: float) -> Pose:
        """Between measurements by interpolation, and after the last by the commands since."""
        index = bisect_left(self._poses, time, key=lambda entry: entry[0])
        if index == len(self._poses):
            return self._predicted(time)
        (late, (x1, y1, yaw1)), (early, (x0, y0, yaw0)) = (self._poses[index - i] for i in (0, 1))
        if index == 0:
            return x1, y1, yaw1
        part = (time - early) / (late - early)
        return x0 + part * (x1 - x0), y0 + part * (y1 - y0), yaw0 + part * wrapped(yaw1 - yaw0)

    def _predicted(self, time: float) -> Pose:
        measured, pose = self._poses[-1]
        spans, end = [], time
        for began, velocity in reversed(self._commands):
            if began < end:
                spans.append((velocity, end - max(began, measured)))
                end = began
            if began <= measured:
                break
        for velocity, seconds in reversed(spans):
            pose = advanced(pose, velocity, seconds)
        return pose
