"""How long the controller takes over a route, for a robot that can turn on the spot.

RTDP is far too slow to run for every pair of a matrix. This drives the route by pure pursuit
(Coulter, 1992) with RTDP's own steering law, top speeds and braking distances. Where RTDP would
search, the robot goes as fast as leaves it room to finish its turn.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.drive.body import GOAL_BRAKING, Floats, Limits
from rtdp_planner.drive.cost_to_go import AIM, GEAR, LEG_END, METRES, YAW, X, Y
from rtdp_planner.drive.local_model import STATE, STEP, guided_turn, top_turn_rate
from rtdp_planner.drive.velocity import approach_speed, clamped, facing_rate
from rtdp_planner.geometry import wrapped
from rtdp_planner.jit.decorators import inline, kernel, subroutine

ROOM, TOP = range(2)
"""The columns of a survey: the metres beside the body, and the top speed there."""

_TICK = STEP / 4  # seconds, while the speed or the turn changes
_STEADY = 0.1  # radians of heading error under which a whole step is taken at once
_SHORTEST = 0.05  # metres of a leg that is driven
_LEAST_ROOM = 0.02  # metres
K = np.array([0.6, 1, 2, 0.4, 4, 0.2, 1.57, 0.4, 1, 1, 0.02, 0, 1, 0, 0, 0.25])


def pursue(
    route: Floats,
    survey: Floats,
    ends: NDArray[np.int64],
    states: Floats,
    limits: Limits,
    stops: bool,
    within: float,
) -> Floats:
    """The seconds for each of several routes, until `within` metres of its end.

    `route` has the columns of a `CostToGo`, for all of them end to end. Each of `states` is a pose
    and a velocity, and is replaced by the last. A yaw of NaN faces the way that the route goes.
    """
    seconds, scratch = np.empty(len(ends)), np.empty((len(route), 3))
    robot = np.zeros(1, STATE)
    _pursue_all(route, survey, scratch, ends, states, robot, limits, stops, within, seconds, K)
    return seconds


@kernel
def _pursue_all(
    route: Floats,
    survey: Floats,
    scratch: Floats,
    ends: NDArray[np.int64],
    states: Floats,
    robot: NDArray[Any],
    limits: Limits,
    stops: bool,
    within: float,
    seconds: Floats,
    K: Floats,
) -> None:
    first = 0
    for index in range(len(ends)):
        last = ends[index] - 1
        _limit_speeds(route, survey, scratch, first, last, robot[0], limits, K)
        seconds[index] = _pursue(
            route, survey, scratch, first, last, states[index], robot[0], limits, stops, within, K
        )
        first = last + 1


@inline
def _curve_speed(robot: Any, limits: Limits, radius: float) -> float:
    rate = top_turn_rate(robot, limits)
    if limits.sideways:  # its rate falls with its speed
        return math.sqrt(radius * rate * max(abs(robot["speed"]), 0.2 * limits.acceleration))
    return radius * rate


@subroutine
def _limit_speeds(
    route: Floats,
    survey: Floats,
    scratch: Floats,
    first: int,
    last: int,
    robot: Any,
    limits: Limits,
    K: Floats,
) -> None:
    """Write each row's direction, and the speed from which it can brake for all that follows."""
    for row in range(first, last + 1):
        a, b = max(row - 2, first), min(row + 2, last)
        if route[a, LEG_END] != route[row, LEG_END] and row < last:
            a = row
        b = min(b, max(int(route[row, LEG_END]), row)) if row < last else b
        east, north = route[b, X] - route[a, X], route[b, Y] - route[a, Y]
        scale = 1 / (math.sqrt(east * east + north * north) + 1e-12)
        scratch[row, 0], scratch[row, 1] = east * scale, north * scale
    speed, a, b = limits.speed, last, last
    braking = 2 * K[0] * limits.deceleration
    for row in range(last, first - 1, -1):
        metres, top = route[row, METRES], survey[row, TOP]
        while (
            a > first
            and route[a, METRES] - metres < K[1]
            and route[a - 1, LEG_END] == route[row, LEG_END]
        ):
            a -= 1
        a = min(a, row)
        while b > row and (metres - route[b - 1, METRES] >= K[1] or b >= route[row, LEG_END]):
            b -= 1
        cos = scratch[a, 0] * scratch[b, 0] + scratch[a, 1] * scratch[b, 1]
        if cos < 0.99 and a < b and route[row, GEAR]:
            arc = route[a, METRES] - route[b, METRES] + K[2] * survey[row, ROOM]
            top = min(top, _curve_speed(robot, limits, arc / math.acos(max(cos, -1.0))))
        ahead = metres - route[min(row + 1, last), METRES]
        scratch[row, 2] = speed = min(top or math.inf, math.sqrt(speed * speed + braking * ahead))


@subroutine
def _pursue(
    route: Floats,
    survey: Floats,
    scratch: Floats,
    row: int,
    last: int,
    state: Floats,
    robot: Any,
    limits: Limits,
    stops: bool,
    within: float,
    K: Floats,
) -> float:
    x, y, body, speed, turn = state[0], state[1], state[2], state[3], state[5]
    yaw, seconds, aim = body, 0.0, row
    if limits.sideways:  # it is steered by its direction of travel
        speed, yaw = math.hypot(state[3], state[4]), body + math.atan2(state[4], state[3])
        yaw = yaw if speed > 0.02 else math.nan
    for _ in range(1000 * (last - row + 1)):
        end, gear = min(int(route[row, LEG_END]), last), route[row, GEAR]
        while gear and row < end:
            half = 0.5 * (route[row, METRES] - route[row + 1, METRES])
            if (x - route[row, X]) * scratch[row, 0] + (y - route[row, Y]) * scratch[row, 1] < half:
                break
            row += 1
        metres, room = route[row, METRES], survey[row, ROOM]
        to_end = math.sqrt((route[last, X] - x) ** 2 + (route[last, Y] - y) ** 2)
        if row == last or (to_end <= within and metres - route[last, METRES] <= 2 * within):
            break
        to_stop = metres - route[end, METRES]
        # The way from the robot's own pose to its cell's centre is no leg.
        if (gear and to_stop < _SHORTEST and end < last) or not survey[row, TOP]:
            row = end
        if row == end:
            continue
        wanted = 0.0
        if gear:
            # RTDP keeps less closely to the route where there is room.
            aim, least = row, room
            while aim < end and metres - route[aim, METRES] < max(
                AIM + K[3] * abs(speed), K[4] * least
            ):
                least = min(least, survey[aim, ROOM])
                aim += 1
            east, north = route[aim, X] - x, route[aim, Y] - y
            if aim == end < last and to_stop < AIM:
                east += (AIM - to_stop) * scratch[end - 1, 0]
                north += (AIM - to_stop) * scratch[end - 1, 1]
            bearing = math.atan2(gear * north, gear * east)
        else:
            bearing = route[end, YAW]
        yaw = yaw if yaw == yaw else bearing
        body = body if body == body else bearing
        error = wrapped(bearing - yaw)
        if not gear and abs(error) < K[5]:
            row = end
            continue
        robot["speed"], robot["heading_error"] = speed, error
        if gear and abs(error) < K[6]:
            ahead, wanted = row, scratch[row, 2]
            while ahead < end and metres - route[ahead, METRES] < K[7] * abs(speed):
                ahead += 1
                wanted = min(wanted, scratch[ahead, 2])
            if stops or end < last:
                to_stop = to_stop if end < last else max(to_end, to_stop / 4)
                stopping = approach_speed(to_stop, GOAL_BRAKING * limits.deceleration, 0.05)
                wanted = min(wanted, max(stopping, limits.creep_speed))
            if abs(error) > _STEADY:
                radius = K[8] * max(room, _LEAST_ROOM) / (1 - math.cos(error))
                radius = min(radius, K[9] * to_end / (2 * abs(math.sin(error))))
                wanted = min(wanted, _curve_speed(robot, limits, radius))
            wanted *= gear
        steady = abs(error) < _STEADY and wanted == speed and to_end > within + STEP * abs(speed)
        dt, old_speed, old_turn = STEP if steady else _TICK, speed, turn
        slowing = (wanted - speed) * speed < 0
        speed += clamped(
            wanted - speed, dt * (limits.deceleration if slowing else limits.acceleration)
        )
        steering = guided_turn(robot, limits)
        spin = facing_rate(wrapped(yaw - body), speed, limits) if limits.sideways else steering
        turn += clamped(spin - turn, limits.turn_acceleration * dt)
        body += (old_turn + turn) * dt / 2
        turned = steering * dt if limits.sideways else body - yaw
        length = (old_speed + speed) * dt / 2
        x, y = x + length * math.cos(yaw + turned / 2), y + length * math.sin(yaw + turned / 2)
        yaw, seconds = yaw + turned, seconds + dt
    if yaw != yaw:  # it has not moved
        yaw = math.atan2(route[last, Y] - y, route[last, X] - x)
    body = body if body == body else yaw
    state[0], state[1], state[2], state[5] = x, y, body, turn
    state[3], state[4] = speed * math.cos(yaw - body), speed * math.sin(yaw - body)
    return seconds
