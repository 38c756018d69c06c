"""How a robot's base answers its commands."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from rtdp_planner.drive.velocity import REST, Velocity, clamped
from rtdp_planner.errors import InputError
from rtdp_planner.settings.driving import DriveSettings

_LONGEST_RAMP = 0.05  # seconds over which a changing velocity is taken as its mean
FULL_LOCK = 0.6
"""The largest steering angle of a simulated car, in radians."""


@dataclass(frozen=True)
class Base:
    """By default it is ideal: it does exactly as told, at once."""

    acceleration: float = math.inf
    deceleration: float = math.inf
    turn_acceleration: float = math.inf
    delay: float = 0.0
    """Seconds from a command to the wheels."""
    deadband: float = 0.0
    turn_deadband: float = 0.0
    """Commands below these m/s and rad/s are taken as zero."""
    gain: float = 1.0
    turn_gain: float = 1.0
    """The share of each command that the wheels reach. A jammed base has 0 for both."""
    veer: float = 0.0
    """Radians that it turns unasked in each metre, as with unequal wheels."""
    steering_time: float = 0.0
    """Seconds that a car's wheels take from straight ahead to full lock."""

    def __post_init__(self) -> None:
        rates = self.acceleration, self.deceleration, self.turn_acceleration
        gains = self.gain, self.turn_gain, abs(self.veer)
        rest = self.delay, self.deadband, self.turn_deadband, self.steering_time, *gains
        if not (all(x > 0 for x in rates) and all(0 <= x <= 100 for x in rest)):
            raise InputError(f"the base is {self}; give accelerations above 0, and 0 to 100 else")

    @classmethod
    def of(cls, drive: DriveSettings, **changes: float) -> "Base":
        """A base that can do just what `drive` says, 50 ms late, and ignores the least commands."""
        usual = {
            "acceleration": drive.max_acceleration,
            "deceleration": abs(drive.max_deceleration),
            "turn_acceleration": drive.max_turn_acceleration,
            "steering_time": drive.steering_time,
            "delay": 0.05,
            "deadband": 0.005,
            "turn_deadband": 0.01,
        }
        return cls(**usual | changes)

    def target(self, command: Velocity) -> Velocity:
        """The velocity at which the base settles."""
        gain = self.gain * (command.speed >= self.deadband)
        turn = command.turn * self.turn_gain * (abs(command.turn) >= self.turn_deadband)
        forward = command.forward * gain
        return Velocity(forward, command.left * gain, turn + self.veer * forward)

    def ramp(self, now: Velocity, target: Velocity, dt: float) -> tuple[Velocity, Velocity]:
        """The velocity after `dt` seconds, and the mean over them."""
        old, new = complex(now.forward, now.left), complex(target.forward, target.left)
        slowing = ((new - old) * old.conjugate()).real < 0
        end, mean = _ramp(old, new, self.deceleration if slowing else self.acceleration, dt)
        turn, mean_turn = _ramp(now.turn, target.turn, self.turn_acceleration, dt)
        last = Velocity(end.real, end.imag, turn.real)
        return last, Velocity(mean.real, mean.imag, mean_turn.real)


def _ramp(old: complex, new: complex, rate: float, dt: float) -> tuple[complex, complex]:
    share = abs(new - old) / rate / dt
    if share <= 1:
        return new, new + (old - new) * share / 2
    return old + (new - old) / share, old + (new - old) / share / 2


class Wheels:
    """A base's velocity, and the commands that are on their way to it.

    With a turning radius they are a car's: a command sets their steering angle, and only rolling
    turns the body.
    """

    def __init__(self, turning_radius: float = 0.0) -> None:
        self.steering = 0.0
        self._wheelbase = turning_radius * math.tan(FULL_LOCK)
        self.velocity = self._command = REST
        self._time = 0.0
        self._queue: deque[tuple[float, Velocity]] = deque()

    def run(self, base: Base, command: Velocity, dt: float) -> Iterator[tuple[Velocity, float]]:
        """Send a command, and yield the mean velocity and length of each part of `dt` seconds."""
        self._queue.append((self._time + base.delay, command))
        end = self._time + dt
        while self._time < end - 1e-9:
            while self._queue and self._queue[0][0] <= self._time + 1e-9:
                self._command = self._queue.popleft()[1]
            target = base.target(self._command)
            seconds = min(end, self._queue[0][0] if self._queue else end) - self._time
            if self._wheelbase or (target != self.velocity and base.acceleration < math.inf):
                seconds = min(seconds, _LONGEST_RAMP)
            if self._wheelbase:
                mean = self._roll(base, target.forward, seconds)
            else:
                self.velocity, mean = base.ramp(self.velocity, target, seconds)
            self._time += seconds
            yield mean, seconds

    def _roll(self, base: Base, forward: float, dt: float) -> Velocity:
        """A car's mean velocity. Its wheels stay as they are while it is told to stand."""
        wanted, command = self.steering, self._command
        if forward:
            curvature = base.turn_gain * command.turn / command.forward + base.veer
            wanted = clamped(math.atan(self._wheelbase * curvature), FULL_LOCK)
        rate = FULL_LOCK / base.steering_time if base.steering_time else math.inf
        angle, mean_angle = _ramp(self.steering, wanted, rate, dt)
        self.steering = angle.real
        self.velocity, mean = (
            Velocity(speed, 0.0, speed * math.tan(steering.real) / self._wheelbase)
            for (speed, _, _), steering in zip(
                base.ramp(self.velocity, Velocity(forward), dt), (angle, mean_angle), strict=True
            )
        )
        return mean
