"""Many bases ignore small commands. This finds out how small, and raises them."""

import math

from rtdp_planner.drive.body import Limits
from rtdp_planner.drive.velocity import Velocity
from rtdp_planner.geometry import Pose, wrapped

_WINDOW = 1.0  # seconds of commands that are compared with motion; longer than any base's delay
_MOST = 0.25, 0.8  # the largest deadbands that are believed, in m/s and rad/s
_LEAST_TRAVEL = 0.025, 0.06  # metres and radians that can be told from noise in the pose


class _Axis:
    """Driving, or turning."""

    def __init__(self, most: float, least_travel: float) -> None:
        self.least = 0.0
        self._most, self._least_travel = most, least_travel
        self._first: Pose = (0.0, 0.0, 0.0)
        self._seconds = self._asked = self._furthest = 0.0

    def observe(self, pose: Pose, rate: float, dt: float, turns: bool) -> None:
        if not self._asked or rate * self._asked < 0:
            self._first, self._seconds, self._asked, self._furthest = pose, 0.0, 0.0, 0.0
        self._seconds, self._asked = self._seconds + dt * bool(rate), self._asked + rate * dt
        first, asked = self._first, abs(self._asked)
        moved = abs(wrapped(pose[2] - first[2])) if turns else math.dist(pose[:2], first[:2])
        self._furthest = max(self._furthest, moved)
        if self._seconds < _WINDOW:
            return
        mean, self._asked = asked / self._seconds, 0.0
        # A late base may have gone on the old way and come back.
        stood = moved < 0.3 * asked and self._furthest < self._least_travel + 0.05 * asked
        if stood and asked > self._least_travel and mean <= self._most:
            self.least = min(1.6 * max(mean, self.least), self._most)


class Deadband:
    def __init__(self, limits: Limits) -> None:
        self._speed = _Axis(min(_MOST[0], limits.speed), _LEAST_TRAVEL[0])
        self._turn = _Axis(min(_MOST[1], limits.turn_rate), _LEAST_TRAVEL[1])
        self._last_turn, self._steers = 0.0, limits.turning_radius > 0

    def observe(self, pose: Pose, command: Velocity, dt: float) -> None:
        self._speed.observe(pose, math.copysign(command.speed, command.forward), dt, False)
        self._turn.observe(pose, command.turn, dt, True)
        if command.turn and not command.speed:
            if command.turn * self._last_turn < 0:  # it has overshot, so a smaller one may do
                self._turn.least *= 0.7
            self._last_turn = command.turn

    def raised(self, wanted: Velocity) -> Velocity:
        """A slight turn on the move is left alone: it is asked for again when it has grown."""
        (forward, left, turn), speed = wanted, wanted.speed
        least_speed, least_turn = self._speed.least, self._turn.least
        if self._steers:  # its turn is its steering, which must stay as it is
            return wanted.at_speed(least_speed) if 1e-3 < speed < least_speed else wanted
        if 0.25 * least_speed < speed < least_speed:
            forward, left, _ = wanted.at_speed(least_speed)
        if (0.25 * least_turn if speed else 0.0) < abs(turn) < least_turn:
            turn = math.copysign(least_turn, turn)
        return Velocity(forward, left, turn)
