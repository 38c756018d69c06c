"""Velocities, how fast they may change, and where they lead."""

import math
from typing import NamedTuple

import numpy as np

from rtdp_planner.drive.body import Floats
from rtdp_planner.settings.driving import DriveSettings

Pose = tuple[float, float, float]


class Velocity(NamedTuple):
    """In the robot's frame: m/s, m/s and rad/s."""

    forward: float = 0.0
    left: float = 0.0
    turn: float = 0.0

    @property
    def speed(self) -> float:
        return math.hypot(self.forward, self.left)


REST = Velocity()


def wrapped(angle: float) -> float:
    """The same angle between -pi and pi."""
    return math.remainder(angle, math.tau)


def clamped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


def toward(now: Velocity, wanted: Velocity, drive: DriveSettings, dt: float) -> Velocity:
    """The velocity nearest to the wanted one that the base can reach in `dt` seconds."""
    old = complex(now.forward, now.left)
    new = complex(wanted.forward, wanted.left)
    slowing = ((new - old) * old.conjugate()).real < 0
    most = (drive.max_deceleration if slowing else drive.max_acceleration) * dt
    if abs(new - old) > most:
        new = old + (new - old) * most / abs(new - old)
    # Whatever is left of a step after passing through rest is acceleration again.
    reversed_ = (new * old.conjugate()).real < 0
    fastest = (0.0 if reversed_ else abs(old)) + drive.max_acceleration * dt
    if abs(new) > fastest:
        new *= fastest / abs(new)
    turn = now.turn + clamped(wanted.turn - now.turn, drive.max_turn_acceleration * dt)
    return Velocity(new.real, new.imag, turn)


def approach_speed(distance: float, deceleration: float, delay: float) -> float:
    """The speed from which braking after `delay` seconds ends within `distance`."""
    lost = deceleration * delay
    return math.sqrt(lost * lost + 2 * deceleration * max(distance, 0.0)) - lost


def braking_run(
    pose: Pose, velocity: Velocity, hold: float, stop_times: tuple[float, float], count: int
) -> tuple[Floats, Floats]:
    """`count` poses, and the speed at each, of holding a velocity and then braking to rest.

    `stop_times` are the seconds that it takes to stop moving, and to stop turning.
    """
    step = (hold + max(stop_times)) / count
    braked = np.maximum((np.arange(count) + 0.5) * step - hold, 0.0)
    moving, turning = (np.maximum(1 - braked / max(time, 1e-9), 0.0) for time in stop_times)
    turns = velocity.turn * step * turning
    yaws = pose[2] + np.cumsum(turns)
    steps = (
        complex(velocity.forward, velocity.left) * step * moving * np.exp(1j * (yaws - turns / 2))
    )
    places = complex(pose[0], pose[1]) + np.cumsum(steps)
    return np.column_stack((places.real, places.imag, yaws)), velocity.speed * moving
