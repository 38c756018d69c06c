"""How long the controller takes over a route, for a robot that can turn on the spot.

RTDP is far too slow to run for every pair of a matrix. This drives the route by pure pursuit
(Coulter, 1992) with RTDP's own steering law, top speeds and braking distances. Where RTDP would
search, the robot goes as fast as leaves it room to finish its turn.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.drive.body import GOAL_BRAKING, PLANNED_BRAKING, Floats, Limits
from rtdp_planner.drive.cost_to_go import AIM, GEAR, LEG_END, METRES, YAW, X, Y
from rtdp_planner.drive.local_model import STATE, STEP, guided_turn, top_turn_rate
from rtdp_planner.drive.velocity import approach_speed, clamped, facing_rate
from rtdp_planner.geometry import wrapped
from rtdp_planner.jit.decorators import inline, kernel, subroutine

ROOM, TOP, COS, SIN, SPEED = range(5)
"""A survey's columns: the metres beside the body, and the top speed there. `pursue` adds the way
that the route goes, and the speed from which the robot can brake for all that follows."""

_TICK = STEP / 4  # seconds, while the speed or the turn changes
_STEADY = 0.1  # radians of heading error under which a whole step is taken at once
_TURNED = 0.2  # radians before the end of a turn on the spot at which the robot sets off
_SHORTEST = 0.05  # metres of a leg that is driven
_LEAST_ROOM = 0.02  # metres
_BEND = 1.0  # metres to each side over which a bend is measured
_AIM_PER_ROOM = 4.0  # RTDP keeps less closely to the route where there is room
_MOST_TICKS = 2000  # for each row


class Pursuit(NamedTuple):
    route: Floats
    """The columns of a `CostToGo`, for several routes end to end."""
    survey: Floats
    limits: Limits
    stops: bool
    """Whether the robot must come to rest at a route's end."""
    within: float
    """Metres from that end at which the pursuit is over."""


def pursue(pursuit: Pursuit, ends: NDArray[np.int64], states: Floats) -> Floats:
    """Each route's seconds. Each state is a pose and a velocity, and is replaced by the last.

    A yaw of NaN faces the way that the route goes.
    """
    seconds = np.empty(len(ends))
    _pursue_all(pursuit, ends, states, np.zeros(1, STATE), seconds)
    return seconds


@kernel
def _pursue_all(
    pursuit: Pursuit, ends: NDArray[np.int64], states: Floats, robot: Any, seconds: Floats
) -> None:
    for index in range(len(ends)):
        first, last = ends[index - 1] if index else 0, ends[index] - 1
        _limit_speeds(pursuit, robot[0], first, last)
        seconds[index] = _pursue(pursuit, robot[0], first, last, states[index])


@inline
def _curve_speed(robot: Any, limits: Limits, radius: float) -> float:
    if limits.sideways:  # its rate of turn falls with its speed
        robot["speed"] = limits.speed
        return math.sqrt(radius * top_turn_rate(robot, limits) * limits.speed)
    return radius * limits.turn_rate


@subroutine
def _limit_speeds(pursuit: Pursuit, robot: Any, first: int, last: int) -> None:
    route, survey, limits = pursuit.route, pursuit.survey, pursuit.limits
    for row in range(first, last + 1):
        a, b = max(row - 2, first), min(row + 2, last, int(route[row, LEG_END]))
        a = a if route[a, LEG_END] == route[row, LEG_END] or row == last else row
        east, north = route[b, X] - route[a, X], route[b, Y] - route[a, Y]
        scale = 1 / (math.sqrt(east * east + north * north) + 1e-12)
        survey[row, COS], survey[row, SIN] = east * scale, north * scale
    speed, a, b = limits.speed, last, last
    for row in range(last, first - 1, -1):
        metres, end, top = route[row, METRES], route[row, LEG_END], survey[row, TOP] or math.inf
        a = min(a, row)
        while a > first and route[a, METRES] - metres < _BEND and route[a - 1, LEG_END] == end:
            a -= 1
        while b > row and (metres - route[b - 1, METRES] >= _BEND or b >= end):
            b -= 1
        cos = survey[a, COS] * survey[b, COS] + survey[a, SIN] * survey[b, SIN]
        if cos < 0.99 and route[row, GEAR]:
            arc = route[a, METRES] - route[b, METRES] + 2 * max(survey[row, ROOM], _LEAST_ROOM)
            top = min(top, _curve_speed(robot, limits, arc / math.acos(max(cos, -1.0))))
        ahead = metres - route[min(row + 1, last), METRES]
        speed = math.sqrt(speed * speed + 2 * PLANNED_BRAKING * limits.deceleration * ahead)
        survey[row, SPEED] = speed = min(top, speed)


@inline
def _bearing(
    pursuit: Pursuit, row: int, end: int, last: int, state: tuple[float, float, float]
) -> float:
    """The yaw that a robot at x and y, with a speed, steers for on a leg that ends at `end`."""
    route, survey, (x, y, speed) = pursuit.route, pursuit.survey, state
    gear, metres, aim, room = route[row, GEAR], route[row, METRES], row, survey[row, ROOM]
    if not gear:
        return float(route[end, YAW])
    nearest = AIM + STEP * abs(speed)
    while aim < end and metres - route[aim, METRES] < max(nearest, _AIM_PER_ROOM * room):
        aim, room = aim + 1, min(room, survey[aim, ROOM])
    beyond = max(AIM - (metres - route[end, METRES]), 0.0) if aim == end < last else 0.0
    east = route[aim, X] + beyond * survey[end - 1, COS] - x
    return math.atan2(gear * (route[aim, Y] + beyond * survey[end - 1, SIN] - y), gear * east)


@inline
def _wanted_speed(
    pursuit: Pursuit, robot: Any, row: int, end: int, to_stop: float, to_goal: float
) -> float:
    route, survey, limits = pursuit.route, pursuit.survey, pursuit.limits
    error, ahead, speed = abs(robot["heading_error"]), row, survey[row, SPEED]
    if error >= math.pi / 2:
        return 0.0
    # A step must end at a speed that its end allows.
    while ahead < end and route[row, METRES] - route[ahead, METRES] < STEP * abs(robot["speed"]):
        ahead += 1
        speed = min(speed, survey[ahead, SPEED])
    if to_stop < math.inf:
        # The speed is that at the tick's end, by when the stop is nearer.
        stopping = approach_speed(to_stop, GOAL_BRAKING * limits.deceleration, 0.05 + _TICK / 2)
        speed = min(speed, max(stopping, limits.creep_speed))
    if error > _STEADY:  # the turn must fit into the room, and must not circle the goal
        radius = max(survey[row, ROOM], _LEAST_ROOM) / (1 - math.cos(error))
        speed = min(speed, _curve_speed(robot, limits, min(radius, to_goal / 2 / math.sin(error))))
    return float(speed * route[row, GEAR])


@subroutine
def _pursue(pursuit: Pursuit, robot: Any, row: int, last: int, state: Floats) -> float:
    """For a base that moves sideways, `yaw` is its direction of travel."""
    route, survey, limits, stops, within = pursuit
    x, y, facing, speed, turn = state[0], state[1], state[2], state[3], state[5]
    yaw, seconds = facing, 0.0
    if limits.sideways:
        speed = math.hypot(state[3], state[4])
        yaw = facing + math.atan2(state[4], state[3]) if speed else math.nan
    for _ in range(_MOST_TICKS * (last - row + 1)):
        end, gear = min(int(route[row, LEG_END]), last), route[row, GEAR]
        while gear and row < end:
            ahead = (x - route[row, X]) * survey[row, COS] + (y - route[row, Y]) * survey[row, SIN]
            if 2 * ahead < route[row, METRES] - route[row + 1, METRES]:
                break
            row += 1
        to_stop = route[row, METRES] - route[end, METRES]
        to_goal = math.sqrt((route[last, X] - x) ** 2 + (route[last, Y] - y) ** 2)
        is_near = to_goal <= within and route[row, METRES] - route[last, METRES] <= 2 * within
        if row == last or is_near:
            break
        # The way from the robot's own pose to its cell's centre is no leg, and may seem backward.
        if row == end or (gear and to_stop < _SHORTEST and end < last) or not survey[row, TOP]:
            row = end
            continue
        bearing = _bearing(pursuit, row, end, last, (x, y, speed))
        yaw, facing = yaw if yaw == yaw else bearing, facing if facing == facing else bearing
        robot["speed"], robot["heading_error"] = speed, wrapped(bearing - yaw)
        error, steering = abs(robot["heading_error"]), guided_turn(robot, limits)
        if not gear and error < _TURNED:
            row = end
            continue
        straight = math.sqrt((route[end, X] - x) ** 2 + (route[end, Y] - y) ** 2)
        to_stop = max(straight, to_stop / 4) if stops or end < last else math.inf
        change = _wanted_speed(pursuit, robot, row, end, to_stop, to_goal) - speed
        braking = speed * speed / (2 * PLANNED_BRAKING * limits.deceleration)
        is_far = min(to_goal - within, to_stop - braking) > STEP * abs(speed)
        is_steady = error < _STEADY and not change and is_far
        dt, spin = STEP if is_steady else _TICK, steering
        if limits.sideways:
            spin = facing_rate(wrapped(yaw - facing), speed, limits)
        spin = clamped(spin - turn, limits.turn_acceleration * dt)
        most = limits.deceleration if change * speed < 0 else limits.acceleration
        change = clamped(change, most * dt)
        length, facing = (speed + change / 2) * dt, facing + (turn + spin / 2) * dt
        turned = steering * dt if limits.sideways else facing - yaw
        x, y = x + length * math.cos(yaw + turned / 2), y + length * math.sin(yaw + turned / 2)
        yaw, speed, turn, seconds = yaw + turned, speed + change, turn + spin, seconds + dt
    yaw = yaw if yaw == yaw else math.atan2(route[last, Y] - y, route[last, X] - x)
    facing = facing if facing == facing else yaw
    state[0], state[1], state[2], state[5] = x, y, facing, turn
    state[3], state[4] = speed * math.cos(yaw - facing), speed * math.sin(yaw - facing)
    return seconds
