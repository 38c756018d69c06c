"""The last few decimetres: drive to the goal, turn to its yaw, and check the result at rest."""

import math

from rtdp_planner.drive.body import GOAL_BRAKING, Limits
from rtdp_planner.drive.docking import run_speed, slope
from rtdp_planner.drive.local_model import PARKING_DISTANCE
from rtdp_planner.drive.manoeuvre import Move
from rtdp_planner.drive.velocity import REST, Velocity, approach_speed, clamped, turn_rate_for
from rtdp_planner.geometry import Pose, wrapped
from rtdp_planner.jit.decorators import inline
from rtdp_planner.settings.planning import Settings

EXACT, EXACT_YAW = 0.005, 0.025
"""The metres and radians of error at which a move or a turn is over."""
MANOEUVRE_SPEED = 0.6
"""The most m/s of a long body's moves."""

_STRAIGHT = 0.12  # the last metres, in which it does not steer
_AIM = 0.25  # metres ahead on a manoeuvre's line at which it steers
_LEAST_SPEED, _LEAST_TURN_RATE = 0.04, 0.1
_PATIENCE = 3.0  # seconds after which anything within the tolerance will do
_HELD = 0.5  # seconds for which the braking check may refuse a move before it is given up
_SECONDS = 0.25, 0.6, 1.2  # in which an error is removed: at first, and after each overshoot
_OVERSHOOT = 0.04  # metres or radians that noise does not explain


def parking_range(settings: Settings) -> float:
    """Metres from the goal at which parking begins."""
    return max(2 * PARKING_DISTANCE, settings.goal_tolerance)


def tolerances_of(settings: Settings) -> tuple[float, float]:
    return max(settings.goal_tolerance, 0.02), settings.yaw_tolerance


def is_parked(
    pose: Pose, goal: tuple[float, ...], tolerances: tuple[float, float], was_parked: bool
) -> bool:
    slack = 0.1 * was_parked  # noise in the pose must not start it again
    turn = abs(wrapped(goal[2] - pose[2])) if goal[2:] else 0.0
    return math.dist(pose[:2], goal[:2]) <= tolerances[0] + slack and turn <= tolerances[1] + slack


@inline
def parking_speed(distance: float, limits: Limits, seconds: float = _SECONDS[0]) -> float:
    """The m/s so many metres from the end of a move, unless the base is slower."""
    delay = seconds - _SECONDS[0] + 0.05
    return max(approach_speed(distance, GOAL_BRAKING * limits.deceleration, delay), _LEAST_SPEED)


@inline
def parking_turn_rate(error: float, limits: Limits, seconds: float = _SECONDS[0]) -> float:
    """The rad/s so many radians from the end of a turn."""
    least = min(_LEAST_TURN_RATE, limits.turn_rate)
    return max(abs(turn_rate_for(error, limits, seconds)), least)


class _Approach:
    """Toward zero error. A base that obeys later than it is said to is approached more gently."""

    def __init__(self) -> None:
        self._overshoots, self._side = 0, 0.0

    def seconds(self, error: float) -> float:
        """In which to remove this error."""
        if abs(error) > _OVERSHOOT:
            self._overshoots += self._side * error < 0
            self._side = error
        return _SECONDS[min(self._overshoots, len(_SECONDS) - 1)]

    def restart(self) -> None:
        """The next error is another one."""
        self._side = 0.0


class Parking:
    """For one goal. A round robot heads for it, and a long one follows a manoeuvre."""

    def __init__(
        self, goal: tuple[float, ...], limits: Limits, tolerances: tuple[float, float]
    ) -> None:
        self.done = False
        """At rest within the tolerances."""
        self.tolerances = tolerances
        self.goal, self._limits = goal, limits
        self._moves: list[Move] | None = None
        self._gear, self._lined_up, self._held = 1.0, False, 0.0
        self._along, self._steering, self._turns = _Approach(), _Approach(), _Approach()
        self._checked: Pose | None = None
        self._push = 0.0
        """Seconds for which a move goes on at least, as shorter ones have not moved the base."""
        self._enter("position")

    @property
    def needs_manoeuvre(self) -> bool:
        """For a long body: the last one, if any, was held up or has missed."""
        return self._phase == "position" and (self._moves is None or self._held >= _HELD)

    @property
    def has_moves(self) -> bool:
        return bool(self._moves)

    def follow(self, moves: list[Move]) -> None:
        self._moves = moves
        self._enter("position")

    def velocity(
        self, pose: Pose, target: tuple[float, float], at_rest: bool, held: bool, dt: float
    ) -> Velocity:
        """`target` is the free place nearest to the goal.

        `at_rest` says that the pose was measured after the base stopped.
        """
        self._seconds += dt
        self._held = self._held + dt if held else 0.0
        while self._moves:
            move = self._moves[0]
            velocity = self._run(pose, move) if move.metres else self._turn(pose, move)
            if velocity is not None:
                return velocity
            del self._moves[0]
            self._enter("position")
        if self._moves is not None:
            self._moves = None
            self._enter("check")
        if self._phase == "position":
            if (velocity := self._drive(pose, target)) is not None:
                return velocity
            self._enter("yaw")
        if self._phase == "yaw":
            yaw = self.goal[2] if len(self.goal) > 2 else pose[2]
            if (velocity := self._turn(pose, Move(0.0, 0.0, (0.0, 0.0, yaw)))) is not None:
                return velocity
            self._enter("check")
        if at_rest:
            self._check(pose)
        return REST

    def _enter(self, phase: str) -> None:
        self._phase, self._seconds, self._held, self._turned = phase, 0.0, 0.0, 0.0
        self._yaw: float | None = None
        if phase != "check" and self._checked is None:
            self._steering.restart()
            self._turns.restart()

    def _check(self, pose: Pose) -> None:
        self.done = is_parked(pose, self.goal, self.tolerances, self.done)
        if not self.done:
            last, self._checked, self._lined_up = self._checked, pose, False
            moved = math.dist(pose[:2], last[:2]) + abs(pose[2] - last[2]) if last else math.inf
            self._push = self._push + 0.1 if moved < 0.01 else 0.0
            self._enter("position")

    def _allowed(self, exact: float, tolerance: float) -> float:
        """The error that ends a phase. It grows, so that a coarse base ends too."""
        late = 1.0 if self._held >= _HELD else min(max(self._seconds / _PATIENCE - 0.5, 0.0), 1.0)
        return min(exact, 0.3 * tolerance) * (1 - late) + 0.8 * tolerance * late

    def _speed(self, distance: float, ahead: float, gear: float) -> float:
        limits = self._limits
        speed = parking_speed(distance, limits, self._along.seconds(ahead))
        return gear * min(speed, limits.speed if gear > 0 else limits.reverse_speed)

    def _steered(self, speed: float, bearing: float) -> Velocity:
        turn = turn_rate_for(bearing, self._limits, self._steering.seconds(bearing))
        return Velocity(speed * max(1 - (bearing / 0.7) ** 2, 0.0), 0.0, turn)

    def _drive(self, pose: Pose, target: tuple[float, float]) -> Velocity | None:
        limits, distance, tolerance = self._limits, math.dist(pose[:2], target), self.tolerances[0]
        bearing = wrapped(math.atan2(target[1] - pose[1], target[0] - pose[0]) - pose[2])
        ahead, beside = distance * math.cos(bearing), abs(distance * math.sin(bearing))
        allowed = self._allowed(EXACT, tolerance)
        # To mend an error to the side, a base with wheels must turn. That is not worth it for
        # what only noise in the pose has added since it was lined up.
        self._lined_up |= beside <= EXACT
        aside = max(allowed, 0.7 * tolerance if self._lined_up else 3 * EXACT)
        passed = self._gear * ahead < 0
        there = beside <= aside and (abs(ahead) <= allowed or (passed and distance <= aside))
        there = distance <= 2 * allowed if limits.sideways else there
        # After a miss, only what is out of tolerance is mended.
        there |= self._checked is not None and self._is_near(self._checked)
        pushing = self._seconds <= self._push and not self._is_near(self._checked or pose)
        if self._is_near(pose) and not pushing and (there or self._held >= _HELD):
            return None
        self._gear = -1.0 if ahead < 0 and limits.reverse_speed else 1.0
        speed = self._speed(distance, ahead, self._gear)
        if limits.sideways:
            return Velocity(speed * math.cos(bearing), speed * math.sin(bearing))
        if beside <= aside and self._gear * ahead > 0 and distance < _STRAIGHT:
            return Velocity(speed)
        return self._steered(speed, bearing if self._gear > 0 else wrapped(bearing + math.pi))

    def _is_near(self, pose: Pose) -> bool:
        return math.dist(pose[:2], self.goal[:2]) <= self.tolerances[0]

    def _run(self, pose: Pose, move: Move) -> Velocity | None:
        """Along a move's line, to its end."""
        (x, y, yaw), gear = move.end, math.copysign(1.0, move.metres)
        east, north = x - pose[0], y - pose[1]
        ahead = gear * (east * math.cos(yaw) + north * math.sin(yaw))
        aside = gear * (north * math.cos(yaw) - east * math.sin(yaw))
        if ahead <= EXACT and self._seconds > self._push:
            return None
        speed, toward = clamped(self._speed(ahead, 0.0, gear), MANOEUVRE_SPEED), aside / _AIM
        if move.overhang:
            gentle = max(1.5 * ahead, _LEAST_SPEED) if move.end == self.goal else math.inf
            speed = clamped(speed, min(gentle, run_speed(min(self.tolerances))))
            toward = float(slope(aside, move.overhang))
        return self._steered(speed, wrapped(yaw + math.atan(toward) - pose[2]))

    def _turn(self, pose: Pose, move: Move) -> Velocity | None:
        """To a move's yaw, the way round that the move says."""
        self._turned += wrapped(pose[2] - (pose[2] if self._yaw is None else self._yaw))
        error, self._yaw = wrapped(move.end[2] - pose[2]), pose[2]
        if move.turn:
            error += math.tau * round((move.turn - self._turned - error) / math.tau)
        pushing = error and self._seconds <= self._push
        if abs(error) <= self._allowed(EXACT_YAW, self.tolerances[1]) and not pushing:
            return None
        if abs(error) > 0.5:
            self._seconds = 0.0
        rate = parking_turn_rate(error, self._limits, self._turns.seconds(error))
        return Velocity(turn=math.copysign(rate, error))
