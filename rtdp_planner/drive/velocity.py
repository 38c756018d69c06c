"""Velocities, how fast they may change, and where they lead."""

import math
from typing import NamedTuple

from rtdp_planner.drive.body import PLANNED_BRAKING, Limits
from rtdp_planner.geometry import Pose, compose
from rtdp_planner.jit.decorators import inline


class Velocity(NamedTuple):
    """In the robot's frame: m/s, m/s and rad/s."""

    forward: float = 0.0
    left: float = 0.0
    turn: float = 0.0

    @property
    def speed(self) -> float:
        return math.hypot(self.forward, self.left)


REST = Velocity()


@inline
def clamped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


def toward(now: Velocity, wanted: Velocity, limits: Limits, dt: float) -> Velocity:
    """The velocity nearest to the wanted one that the base can reach in `dt` seconds."""
    old = complex(now.forward, now.left)
    new = complex(wanted.forward, wanted.left)
    slowing = ((new - old) * old.conjugate()).real < 0
    most = (limits.deceleration if slowing else limits.acceleration) * dt
    if abs(new - old) > most:
        new = old + (new - old) * most / abs(new - old)
    # Whatever is left of a step after passing through rest is acceleration again.
    reversed_ = (new * old.conjugate()).real < 0
    fastest = (0.0 if reversed_ else abs(old)) + limits.acceleration * dt
    if abs(new) > fastest:
        new *= fastest / abs(new)
    turn = now.turn + clamped(wanted.turn - now.turn, limits.turn_acceleration * dt)
    return Velocity(new.real, new.imag, turn)


def advanced(pose: Pose, velocity: Velocity, dt: float) -> Pose:
    """Where a velocity leads in a short time."""
    half = velocity.turn * dt / 2
    return compose((*pose[:2], pose[2] + half), (velocity.forward * dt, velocity.left * dt, half))


@inline
def approach_speed(distance: float, deceleration: float, delay: float) -> float:
    """The speed from which braking after `delay` seconds ends within `distance`."""
    lost = deceleration * delay
    return math.sqrt(lost * lost + 2 * deceleration * max(distance, 0.0)) - lost


@inline
def turn_rate_for(angle: float, limits: Limits, seconds: float) -> float:
    """The turning speed that removes an angle in about so many seconds, without overshooting."""
    braked = approach_speed(abs(angle), PLANNED_BRAKING * limits.turn_acceleration, 0.05)
    return clamped(angle / seconds, min(limits.turn_rate, braked))
