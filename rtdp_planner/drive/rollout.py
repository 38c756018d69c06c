"""Where a car's steering would take it along a leg, and the offset that keeps it clear."""

import math
from typing import NamedTuple

import numpy as np

from rtdp_planner.drive import legs
from rtdp_planner.drive.body import PLANNED_BRAKING, Body, Floats, Limits
from rtdp_planner.drive.legs import GEAR, ROW_STEP, SPEED, YAW, X, Y
from rtdp_planner.drive.local_map import LocalMap, gap_at, is_forbidden, top_speed_at
from rtdp_planner.drive.velocity import Velocity, steered
from rtdp_planner.geometry import Pose
from rtdp_planner.jit.decorators import inline, kernel

OFFSETS = np.array(
    [(0.0, 0.0)]
    + [
        (side * offset, metres)
        for offset in (0.04, 0.1, 0.2, 0.4)
        for metres in (0.5, 1.2, 3.0)
        for side in (1, -1)
    ]
)
"""Rows of metres to the left of a leg, and the metres for which the car aims there."""

_ROOM = 0.15  # metres that a car likes to keep from obstacles
_ROOM_PRICE, _END_PRICE = 4.0, 10.0  # beside 1 for a square metre of error in each metre driven
_GOOD = 0.002  # a cost for which no other offset is tried
_DEEP = 0.02  # metres of overlap that noise does not explain


class Rollout(NamedTuple):
    cost: float
    offset: float
    least_gap: float
    free_metres: float
    """Before an obstacle or a rule ends it; infinite if none does."""
    top_speed: float
    """Now, so that the car can slow down for each obstacle that it passes."""
    end: Pose
    metres_left: float
    """Of the leg, at that end."""
    miss: float
    """Metres from the leg at that end, with a radian counted as a metre."""


class Course(NamedTuple):
    """What all rollouts of a cycle share."""

    local: LocalMap
    body: Body
    limits: Limits
    least_gap: float
    horizon: float


def roll_out(
    course: Course, leg: Floats, row: int, pose: Pose, now: Velocity, offsets: Floats = OFFSETS
) -> Rollout:
    """The cheapest rollout with one of these offsets."""
    return _cheapest(course, leg, row, pose, float(now.forward), float(now.turn), offsets)


@kernel
def _cheapest(
    course: Course, leg: Floats, row: int, pose: Pose, forward: float, turn: float, offsets: Floats
) -> Rollout:
    best = Rollout(math.inf, 0.0, 0.0, 0.0, 0.0, pose, 0.0, 0.0)
    for index in range(len(offsets)):
        start, aim = (row, pose, abs(forward), turn), (offsets[index, 0], offsets[index, 1])
        rollout = _drive(course, leg, start, aim, best.cost)
        best = rollout if rollout.cost < best.cost else best
        if best.cost < _GOOD:
            break
    return best


@inline
def _drive(
    course: Course,
    leg: Floats,
    start: tuple[int, Pose, float, float],
    aim: tuple[float, float],
    limit: float,
) -> Rollout:
    """It is cut short once it costs more than `limit`."""
    (local, body, limits, least_gap, horizon), (row, (x, y, yaw), speed, turn) = course, start
    gear, place = leg[0, GEAR], legs.place_on(leg, row, (x, y, yaw))
    end_gap = max(gap_at(local, body, leg[-1, X], leg[-1, Y], leg[-1, YAW]), 0.0)
    braking, curvature = 2 * PLANNED_BRAKING * limits.deceleration, turn / (speed + 1e-12)
    cost, driven, least, free, top = 0.25 * _GOOD * (aim[0] != 0), 0.0, math.inf, math.inf, math.inf
    gap, allowed, ends = 0.0, limits.speed, place.metres <= horizon
    horizon += ends  # a rollout that strays must not escape the price of its miss
    while driven < horizon and place.metres > 1e-3 and cost < limit:
        step = min(ROW_STEP, place.metres)
        wanted = legs.wanted_curvature(leg, place, limits, speed, aim[0] * (driven < aim[1]))
        curvature = curvature if speed > legs.STEERING_SPEED + 1e-9 else wanted
        allowed = min(
            allowed, leg[place.row, SPEED], legs.steering_speed(limits, wanted - curvature)
        )
        slowest = max(speed**2 - 2 * limits.deceleration * step, 0.25 * limits.creep_speed**2)
        speed = math.sqrt(max(min(allowed**2, speed**2 + 2 * limits.acceleration * step), slowest))
        before, curvature = curvature, steered(limits, curvature, wanted, step / speed)
        turned = (before + curvature) / 2 * step
        east, north = (
            gear * step * math.cos(yaw + turned / 2),
            gear * step * math.sin(yaw + turned / 2),
        )
        forbidden = is_forbidden(local, x, y, x + east, y + north)
        x, y, yaw, driven = x + east, y + north, yaw + turned, driven + step
        gap, place = gap_at(local, body, x, y, yaw), legs.place_on(leg, place.row, (x, y, yaw))
        least = min(least, gap)
        if forbidden or gap < least_gap - min(_DEEP, 0.4 * body.radius):
            free, cost = driven, cost + 1 + min(horizon - driven, place.metres)
            break
        allowed = top_speed_at(local, body, limits, x, y, gap, gear)
        top = min(top, math.sqrt(allowed**2 + braking * max(driven - 2 * ROW_STEP, 0.0)))
        lacking = max(min(_ROOM, end_gap + 0.08 * place.metres) - gap, 0.0)
        cost += step * (place.aside**2 + _ROOM_PRICE * lacking**2 + 0.5 * (gap < least_gap))
    miss = math.hypot(place.aside, place.yaw_error)
    cost += _END_PRICE * miss**2 * ends
    return Rollout(cost, aim[0], least, free, top, (x, y, yaw), place.metres, miss)
