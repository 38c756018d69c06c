"""How long a car takes over its legs, at the speeds that its tracker allows."""

import math

import numpy as np

from rtdp_planner.drive.body import PLANNED_BRAKING, Floats, Limits
from rtdp_planner.drive.car_parking import with_approach
from rtdp_planner.drive.legs import (
    CURVATURE,
    GEAR,
    METRES,
    SPEED,
    STEERING_SPEED,
    YAW,
    legs_of,
    steering_delay,
)
from rtdp_planner.drive.parking import EXACT
from rtdp_planner.drive.path_tracker import stopping_speed
from rtdp_planner.drive.rollout import Course
from rtdp_planner.jit.decorators import kernel

_CYCLE = 0.05  # seconds


def last_legs(course: Course, leg: Floats, goal: tuple[float, ...]) -> list[Floats]:
    """The last leg as the tracker will change it, once it is within the course's horizon."""
    row = int(np.count_nonzero(leg[:, METRES] > course.horizon))
    path = with_approach(course, leg, row, (goal[0], goal[1], (*goal, leg[-1, YAW])[2]))
    return [leg] if path is None else legs_of(np.vstack((leg[:row, :3], path)), course.limits)


def car_seconds(
    legs: list[Floats], tops: list[Floats], limits: Limits, state: Floats, within: float
) -> float:
    """Until `within` metres of the last leg's end. `tops` are the top speeds along each.

    `state` is a pose and a velocity, and is replaced by the last.
    """
    seconds, forward = 0.0, float(state[3])
    wheels = state[5] / forward if forward else 0.0
    for leg, top in zip(legs, tops, strict=True):
        gear, braking = leg[0, GEAR], 2 * PLANNED_BRAKING * limits.deceleration * leg[:, METRES]
        squares = np.minimum.accumulate((top**2 - braking)[::-1])[::-1] + braking
        speeds = np.minimum(np.sqrt(squares.clip(0.0)), leg[:, SPEED])
        delay = 0.0 if forward else steering_delay(limits, wheels, gear * leg[0, CURVATURE])
        short = within if leg is legs[-1] else 0.0
        start = leg[0, METRES], limits, gear * forward, float(delay)
        more, speed = _drive(speeds, *start, max(short, EXACT))
        end = leg[min(int(np.count_nonzero(leg[:, METRES] > short)), len(leg) - 1)]
        seconds, wheels, forward = seconds + more, gear * end[CURVATURE], gear * speed * bool(short)
        state[:] = *end[:3], forward, 0.0, wheels * forward
    return seconds


@kernel
def _drive(
    speeds: Floats, length: float, limits: Limits, speed: float, delay: float, within: float
) -> tuple[float, float]:
    metres, seconds, last = length, 0.0, len(speeds) - 1
    while metres > within:
        row = min(max(math.floor((1 - metres / length) * last + 0.5), 0), last - 1)
        wanted = min(max(speeds[row], STEERING_SPEED), stopping_speed(metres, limits))
        change = (min(wanted, STEERING_SPEED) if seconds < delay else wanted) - speed
        gain = limits.deceleration if speed < 0 else limits.acceleration
        speed += min(max(change, -limits.deceleration * _CYCLE), gain * _CYCLE)
        metres, seconds = metres - speed * _CYCLE, seconds + _CYCLE
    return seconds, speed
