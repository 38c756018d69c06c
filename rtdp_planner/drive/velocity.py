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

    def at_speed(self, speed: float) -> "Velocity":
        """Along the same curve."""
        return Velocity(*(part * speed / self.speed for part in self)) if self.speed else self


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
    if limits.turning_radius:
        return _steered(now, wanted, 0.0 if reversed_ or abs(new) < 1e-6 else new.real, limits, dt)
    turn = now.turn + clamped(wanted.turn - now.turn, limits.turn_acceleration * dt)
    return Velocity(new.real, new.imag, turn)


def _steered(
    now: Velocity, wanted: Velocity, forward: float, limits: Limits, dt: float
) -> Velocity:
    """A car's next velocity. Unless it is told to steer, it keeps to its curve as it brakes."""
    if not forward:
        return REST
    curvature = wanted.turn / wanted.forward if wanted.forward else None
    if now.forward:
        last = now.turn / now.forward
        curvature = last if curvature is None else steered(limits, last, curvature, dt)
    change = clamped((curvature or 0.0) * forward - now.turn, limits.turn_acceleration * dt)
    most = min(abs(forward) / limits.turning_radius, limits.turn_rate)
    return Velocity(forward, 0.0, clamped(now.turn + change, most))


@inline
def steered(limits: Limits, curvature: float, wanted: float, seconds: float) -> float:
    """A car's curvature after it has steered toward another for some seconds."""
    most = seconds / (limits.turning_radius * limits.steering_time)
    return curvature + clamped(wanted - curvature, most)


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


@inline
def facing_rate(bearing: float, speed: float, limits: Limits) -> float:
    """The turn that brings a base that moves sideways to face the way it goes.

    It leaves most of the acceleration for steering.
    """
    most = min(limits.acceleration, limits.deceleration) / (3 * speed + 1e-9)
    return clamped(turn_rate_for(bearing, limits, 0.5), most)
