"""Velocities, how fast they may change, and where they lead."""

import math
from typing import NamedTuple

from rtdp_planner.settings.driving import DriveSettings


class Velocity(NamedTuple):
    """In the robot's frame: m/s, m/s and rad/s."""

    forward: float = 0.0
    left: float = 0.0
    turn: float = 0.0

    @property
    def speed(self) -> float:
        return math.hypot(self.forward, self.left)


REST = Velocity()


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
