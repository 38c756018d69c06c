"""Many bases ignore small commands. This finds out how small, and raises them."""

import math

from rtdp_planner.drive.body import Limits
from rtdp_planner.drive.velocity import Velocity
from rtdp_planner.geometry import Pose, wrapped

_WINDOW = 1.0  # seconds over which commands are compared with motion
_MOST = 0.25, 0.8  # the largest deadbands that are believed, in m/s and rad/s
_LEAST_TRAVEL = 0.025, 0.06  # metres and radians that can be told from noise in the pose


class Deadband:
    def __init__(self, limits: Limits) -> None:
        self._most = min(_MOST[0], limits.speed), min(_MOST[1], limits.turn_rate)
        self._least = [0.0, 0.0]
        self._first: Pose | None = None
        self._seconds, self._asked = 0.0, [0.0, 0.0]

    def observe(self, pose: Pose, command: Velocity, dt: float) -> None:
        first = self._first = self._first or pose
        self._seconds += dt
        self._asked = [self._asked[0] + command.speed * dt, self._asked[1] + command.turn * dt]
        if self._seconds < _WINDOW:
            return
        moved = math.dist(pose[:2], first[:2]), abs(wrapped(pose[2] - first[2]))
        for axis, asked in enumerate(map(abs, self._asked)):
            rate = asked / self._seconds
            if (
                asked > _LEAST_TRAVEL[axis]
                and moved[axis] < 0.3 * asked
                and rate <= self._most[axis]
            ):
                self._least[axis] = min(1.6 * max(rate, self._least[axis]), self._most[axis])
        self._first, self._seconds, self._asked = pose, 0.0, [0.0, 0.0]

    def raised(self, wanted: Velocity) -> Velocity:
        """A slight turn on the move is left alone: it is asked for again when it has grown."""
        (forward, left, turn), speed = wanted, wanted.speed
        if 0.25 * self._least[0] < speed < self._least[0]:
            forward, left = (part * self._least[0] / speed for part in (forward, left))
        if (0.25 * self._least[1] if speed else 0.0) < abs(turn) < self._least[1]:
            turn = math.copysign(self._least[1], turn)
        return Velocity(forward, left, turn)
