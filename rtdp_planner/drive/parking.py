"""The last few decimetres: drive to the goal, turn to its yaw, and check the result at rest."""

import math

from rtdp_planner.drive.body import GOAL_BRAKING, Limits
from rtdp_planner.drive.velocity import REST, Velocity, approach_speed, turn_rate_for
from rtdp_planner.geometry import Pose, wrapped

_EXACT = 0.005  # metres
_STRAIGHT = 0.12  # the last metres, in which it does not steer
_EXACT_YAW = 0.025
_LEAST_SPEED, _LEAST_TURN_RATE = 0.04, 0.1
_PATIENCE = 3.0  # seconds after which anything within the tolerance will do
_HELD = 0.5  # seconds for which the braking check may refuse a move before it is given up
_TURN_SECONDS = 0.25


class Parking:
    """For one goal. `target` is the free place nearest to it."""

    def __init__(
        self, goal: tuple[float, ...], limits: Limits, tolerances: tuple[float, float], round_: bool
    ) -> None:
        self.done = False
        """At rest within the tolerances."""
        self._goal, self._limits, self._round = goal, limits, round_
        self._tolerance, self._yaw_tolerance = max(tolerances[0], 0.02), tolerances[1]
        self._held, self._gear, self._lined_up = 0.0, 1.0, False
        self._enter("position")

    def velocity(
        self, pose: Pose, target: tuple[float, float], at_rest: bool, held: bool, dt: float
    ) -> Velocity:
        """`at_rest` says that the pose was measured after the base stopped."""
        self._seconds += dt
        self._held = self._held + dt if held else 0.0
        if self._phase == "position":
            if (velocity := self._drive(pose, target)) is not None:
                return velocity
            self._enter("yaw")
        if self._phase == "yaw":
            if (velocity := self._turn(pose)) is not None:
                return velocity
            self._enter("check")
        if at_rest:
            # Once it is done, noise in the pose must not start it again.
            distance = math.dist(pose[:2], self._goal[:2]) - 0.1 * self.done
            turn = abs(self._yaw_error(pose)) - 0.1 * self.done
            self.done = distance <= self._tolerance and turn <= self._yaw_tolerance
            if not self.done:
                self._lined_up = False
                self._enter("position" if distance > self._tolerance else "yaw")
        return REST

    def _enter(self, phase: str) -> None:
        self._phase, self._seconds, self._held, self._long_way = phase, 0.0, 0.0, 0.0

    def _allowed(self, exact: float, tolerance: float) -> float:
        """The error that ends a phase. It grows, so that a coarse base ends too."""
        late = 1.0 if self._held >= _HELD else min(max(self._seconds / _PATIENCE - 0.5, 0.0), 1.0)
        return min(exact, 0.8 * tolerance) * (1 - late) + 0.8 * tolerance * late

    def _drive(self, pose: Pose, target: tuple[float, float]) -> Velocity | None:
        limits, distance = self._limits, math.dist(pose[:2], target)
        bearing = wrapped(math.atan2(target[1] - pose[1], target[0] - pose[0]) - pose[2])
        ahead, beside = distance * math.cos(bearing), abs(distance * math.sin(bearing))
        allowed = self._allowed(_EXACT, self._tolerance)
        # To mend an error to the side, a base with wheels must turn. That is not worth it for a
        # long body, or for what only noise in the pose has added since it was lined up.
        self._lined_up |= beside <= _EXACT
        aside = 0.7 * self._tolerance if self._lined_up or not self._round else 3 * _EXACT
        aside, passed = max(allowed, aside), self._gear * ahead < 0
        there = beside <= aside and (abs(ahead) <= allowed or (passed and distance <= aside))
        there = distance <= 2 * allowed if limits.sideways else there
        within = math.dist(pose[:2], self._goal[:2]) <= self._tolerance
        if within and (there or self._held >= _HELD):
            return None
        speed = approach_speed(distance, GOAL_BRAKING * limits.deceleration, 0.05)
        speed = min(max(speed, _LEAST_SPEED), limits.speed)
        if limits.sideways:
            return Velocity(speed * math.cos(bearing), speed * math.sin(bearing))
        self._gear = -1.0 if ahead < 0 and limits.reverse_speed else 1.0
        if self._gear < 0:
            bearing, speed = wrapped(bearing + math.pi), -min(speed, limits.reverse_speed)
        if beside <= aside and self._gear * ahead > 0 and (distance < _STRAIGHT or not self._round):
            return Velocity(speed)
        speed *= max(1 - (bearing / 0.7) ** 2, 0.0)
        return Velocity(speed, 0.0, turn_rate_for(bearing, limits, _TURN_SECONDS))

    def _turn(self, pose: Pose) -> Velocity | None:
        error = self._yaw_error(pose)
        if abs(error) <= self._allowed(_EXACT_YAW, self._yaw_tolerance):
            return None
        if self._held >= _HELD:
            if abs(error) <= self._yaw_tolerance:
                return None
            self._long_way, self._held = -(self._long_way or math.copysign(1.0, error)), 0.0
        if self._long_way * error < 0 and abs(error) > self._yaw_tolerance:
            error += self._long_way * math.tau
        if abs(error) > 0.5:
            self._seconds = 0.0
        rate = abs(turn_rate_for(error, self._limits, _TURN_SECONDS))
        least = min(_LEAST_TURN_RATE, self._limits.turn_rate)
        return Velocity(turn=math.copysign(max(rate, least), error))

    def _yaw_error(self, pose: Pose) -> float:
        return wrapped(self._goal[2] - pose[2]) if len(self._goal) > 2 else 0.0
