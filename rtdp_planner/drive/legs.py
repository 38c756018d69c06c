"""A car's route as legs from cusp to cusp, with their speeds, and the steering that follows one.

The steering is rear-wheel feedback, as surveyed by Paden et al., "A survey of motion planning and
control techniques for self-driving urban vehicles", 2016. A curvature here is the turn for each
metre driven, in either gear.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rtdp_planner.drive.body import PLANNED_BRAKING, Floats, Limits
from rtdp_planner.drive.velocity import clamped
from rtdp_planner.geometry import Pose, wrapped
from rtdp_planner.jit.decorators import inline

inline(wrapped)

X, Y, YAW, METRES, GEAR, COS, SIN, STEERED_YAW, CURVATURE, SPEED = range(10)
"""A leg's columns. METRES is what is left of it, and COS and SIN are of the way that it goes.
STEERED_YAW and CURVATURE allow for the time that steering takes."""

ROW_STEP = 0.05
"""Metres between a leg's rows, at most."""
STEERING_SPEED = 0.03
"""The m/s at which a car creeps while its wheels turn. A base steers only while it is to move."""

_SHORTEST = 0.01  # metres of a leg that is worth driving
_CUT = 0.02  # metres by which a car may cut the start of a full-lock turn, to have time to steer
_FREE_STEERING = 0.2  # seconds of steering that are not waited for
_LAST_METRES = 2.5  # of a route, in which a sharp curve is taken slowly
_SHARP = 0.5  # the share of full lock in such a curve
_LAST_SPEED = 0.25  # m/s at the end of such a curve, and as much again for each metre before it
_STEEPEST = 0.9  # radians at which a car heads for its route


class Place(NamedTuple):
    """Where a pose is on a leg."""

    row: int
    metres: float
    """To the leg's end; negative beyond it."""
    aside: float
    """Metres to the left of the way that it goes."""
    yaw_error: float


def lengths(path: Floats) -> Floats:
    """Metres from a path's start to each of its rows."""
    return np.append(0.0, np.hypot(*np.diff(path[:, :2], axis=0).T).cumsum())


def legs_of(path: Floats, limits: Limits) -> list[Floats]:
    """The legs of a path whose rows are x, y and the body's yaw."""
    path = path[np.append(True, np.diff(lengths(path)) > 1e-6)]
    east, north = np.diff(path[:, :2], axis=0).T
    gears = np.where(east * np.cos(path[:-1, 2]) + north * np.sin(path[:-1, 2]) < 0, -1.0, 1.0)
    cusps = [0, *(np.flatnonzero(np.diff(gears)) + 1).tolist(), len(gears)]
    parts = ((path[first : last + 1], first) for first, last in pairwise(cusps))
    return [
        _leg(part, gears[first], limits) for part, first in parts if lengths(part)[-1] >= _SHORTEST
    ]


def _leg(path: Floats, gear: float, limits: Limits) -> Floats:
    given = lengths(path)
    along = np.linspace(0.0, given[-1], math.ceil(given[-1] / ROW_STEP - 1e-6) + 1)
    x, y, yaw = (np.interp(along, given, part) for part in (*path.T[:2], np.unwrap(path[:, 2])))
    # The wheels turn over some way, so each jump in curvature is spread over that way.
    half = max(round(steering_distance(limits) / along[1] / 2), 1)
    half = min(half, 4 * len(along))
    window = np.full(2 * half + 1, 1 / (2 * half + 1))
    spread = np.convolve(np.pad(yaw, half + 1, "reflect", reflect_type="odd"), window, "valid")
    curvature = (spread[2:] - spread[:-2]) / (2 * along[1])
    change = np.abs(np.diff(spread, 2)) / along[1] ** 2
    steering = 1 / (limits.turning_radius * limits.steering_time * change + 1e-9)
    bend = np.abs(curvature) + 1e-9
    speeds = np.minimum.reduce(
        [
            steering.clip(limits.creep_speed),
            limits.turn_rate / bend,
            np.sqrt(sideways_acceleration(limits) / bend),
            np.full(len(along), limits.speed if gear > 0 else limits.reverse_speed),
        ]
    )
    last = along[::-1] < _LAST_METRES
    # It steers best when it is slow, and a miss would cost it a loop.
    if not limits.reverse_speed and bend[last].max() * limits.turning_radius > _SHARP:
        speeds[last] = np.minimum(speeds[last], _LAST_SPEED * (1 + along[::-1][last]))
    braking = 2 * PLANNED_BRAKING * limits.deceleration * along
    speeds[-1] = 0.0
    squares = np.minimum.accumulate((speeds**2 + braking)[::-1])[::-1] - braking
    way = np.full(len(along), gear), gear * np.cos(yaw), gear * np.sin(yaw)
    return np.column_stack(
        (x, y, yaw, along[::-1], *way, spread[1:-1], curvature, np.sqrt(squares.clip(0.0)))
    )


@inline
def steering_distance(limits: Limits) -> float:
    """The metres in which a car steers from one curvature to another."""
    return math.sqrt(24 * _CUT * limits.turning_radius)


@inline
def sideways_acceleration(limits: Limits) -> float:
    """The most that a car's curves may give."""
    return limits.deceleration


@inline
def steering_delay(limits: Limits, last: float, first: float) -> float:
    """Seconds that a car creeps for after a stop, between two values of turn / forward.

    Some bases hold their wheels while they stand, and others straighten them.
    """
    change = max(abs(first - last), abs(first))
    return max(change * limits.turning_radius * limits.steering_time - _FREE_STEERING, 0.0)


@inline
def steering_speed(limits: Limits, change: float) -> float:
    """The speed at which a car can change its curvature by so much in its steering distance."""
    seconds = abs(change) * limits.turning_radius * limits.steering_time
    return max(steering_distance(limits) / (seconds + 1e-9), limits.creep_speed)


@inline
def place_on(leg: Floats, row: int, pose: Pose) -> Place:
    """The nearest place that is reached by going along the leg from a row."""
    (x, y, yaw), last, step = pose, len(leg) - 1, leg[0, METRES] - leg[1, METRES]
    ahead = 0.0
    for attempt in range(6):
        ahead = (x - leg[row, X]) * leg[row, COS] + (y - leg[row, Y]) * leg[row, SIN]
        nearer = min(max(row + math.floor(clamped(ahead / step, 12.0) + 0.5), 0), last)
        if nearer == row or attempt == 5:
            break
        row = nearer
    aside = (y - leg[row, Y]) * leg[row, COS] - (x - leg[row, X]) * leg[row, SIN]
    error = wrapped(yaw - leg[row, STEERED_YAW] - clamped(ahead, step) * leg[row, CURVATURE])
    return Place(row, leg[row, METRES] - ahead, aside, error)


@inline
def approach_angle(limits: Limits, aside: float, speed: float) -> float:
    """The angle to a line at which a car heads for it. It can still straighten in time."""
    angle = min(abs(aside) / (2 * _settling(limits, speed)), _STEEPEST)
    return -math.copysign(min(angle, math.sqrt(abs(aside) / limits.turning_radius)), aside)


@inline
def _settling(limits: Limits, speed: float) -> float:
    """Metres in which an error falls to a third. Faster steering would swing."""
    return 0.2 + 0.7 * speed * max(limits.steering_time, 0.7)


@inline
def wanted_curvature(
    leg: Floats, place: Place, limits: Limits, speed: float, offset: float
) -> float:
    """To run `offset` metres to the left of the leg, at a speed of either sign."""
    speed, bend = abs(speed), leg[place.row, CURVATURE]
    error = approach_angle(limits, place.aside - offset, speed) - place.yaw_error
    bend *= math.cos(place.yaw_error) / max(1 - bend * place.aside, 0.5)
    most = min(limits.turn_rate, sideways_acceleration(limits) / (speed + 1e-9)) / (speed + 1e-9)
    return clamped(
        bend + 2 * error / _settling(limits, speed), min(1 / limits.turning_radius, most)
    )
