"""The braking check: a command goes out only if the robot can still stop safely after it."""

import math
from typing import NamedTuple

import numpy as np

from rtdp_planner.drive import contact
from rtdp_planner.drive.body import Body, Floats, Limits
from rtdp_planner.drive.local_map import LocalMap, gap_at, is_forbidden, speed_limit_at
from rtdp_planner.geometry import Pose
from rtdp_planner.jit.decorators import inline, kernel

CLEAR, OBSTACLE, MOVER, UNSEEN, RULE = range(5)
"""What the check finds first."""

NO_VIEWS = np.empty((0, 2)), np.empty((0, 360))

_SAMPLE = 0.02  # metres that any part of the body moves between two looks
_MOVER_MARGIN = 0.03  # metres, which grow by the next for each second ahead
_MOVER_MARGIN_RATE = 0.15


class Surroundings(NamedTuple):
    """All that the robot knows of what is round it."""

    local: LocalMap
    tracks: Floats
    view_origins: Floats
    view_ranges: Floats
    """For each sensor, the metres seen free in each degree; NaN where it does not look."""


@kernel
def check_braking(
    around: Surroundings,
    body: Body,
    limits: Limits,
    pose: Pose,
    velocity: tuple[float, float, float],
    hold: float,
    effort: float,
    least_gap: float,
) -> int:
    """Hold a velocity for some seconds, and then brake with a share of the brakes.

    An obstacle is reported before anything else, as only that can be worth a stop at once.
    """
    (x, y, yaw), (forward, left, turn), local = pose, velocity, around.local
    speed = math.hypot(forward, left)
    stop_time = speed / (effort * limits.deceleration) + 1e-9
    turn_time = abs(turn) / (effort * limits.turn_acceleration) + 1e-9
    turn_time = stop_time if limits.turning_radius else turn_time  # a car keeps to its curve
    seconds = hold + max(stop_time, turn_time)
    count = 4 + int((speed + abs(turn) * body.swing) * seconds / (2 * _SAMPLE))
    step, found = seconds / count, CLEAR
    for index in range(count):
        time = (index + 0.5) * step
        moving = max(1 - max(time - hold, 0.0) / stop_time, 0.0)
        turned = turn * step * max(1 - max(time - hold, 0.0) / turn_time, 0.0)
        cos, sin = math.cos(yaw + turned / 2), math.sin(yaw + turned / 2)
        east, north = (cos * forward - sin * left) * moving, (sin * forward + cos * left) * moving
        forbidden = is_forbidden(local, x, y, x + east * step, y + north * step)
        x, y, yaw = x + east * step, y + north * step, yaw + turned
        if gap_at(local, body, x, y, yaw) < least_gap:
            return OBSTACLE
        if found != CLEAR:
            continue
        if forbidden or speed * moving > speed_limit_at(local, x, y) + 1e-6:
            found = RULE
        elif _meets_mover(around.tracks, body, (x, y, yaw), (east, north, turned / step), time):
            found = MOVER
        elif speed > limits.creep_speed + 1e-9 and moving > 0.0:
            found = (
                CLEAR if _is_seen(around, body, (x, y, yaw), math.atan2(north, east)) else UNSEEN
            )
    return found


@inline
def _meets_mover(
    tracks: Floats, body: Body, pose: Pose, velocity: tuple[float, float, float], time: float
) -> bool:
    """Whether the robot's own motion closes the last of the gap to a mover."""
    (x, y, yaw), (east, north, turn) = pose, velocity
    for index in range(len(tracks)):
        track = tracks[index]
        dx = track[contact.X] + track[contact.VX] * time - x
        dy = track[contact.Y] + track[contact.VY] * time - y
        gap = contact.gap_to(body, dx, dy, yaw, track[contact.RADIUS])
        if gap < _MOVER_MARGIN + _MOVER_MARGIN_RATE * time:
            dx, dy = dx - 0.01 * east, dy - 0.01 * north
            if contact.gap_to(body, dx, dy, yaw + 0.01 * turn, track[contact.RADIUS]) < gap - 1e-6:
                return True
    return False


@inline
def _is_seen(around: Surroundings, body: Body, pose: Pose, course: float) -> bool:
    """Whether a sensor looks at the body's leading edge, and none finds it hidden."""
    watched = len(around.view_origins) == 0
    # The edge is taken a little inside the body, so that a wall beside it does not hide it.
    (x, y, yaw), reach = pose, body.radius - 0.05
    cos, sin = math.cos(course - yaw), math.sin(course - yaw)
    for index in range(len(body.corners)):
        reach = max(reach, cos * body.corners[index, 0] + sin * body.corners[index, 1])
    for side in (0.0, -0.8, 0.8):
        if side and body.swing:
            break
        edge_x, edge_y = x + reach * math.cos(course + side), y + reach * math.sin(course + side)
        for index in range(len(around.view_origins)):
            dx, dy = edge_x - around.view_origins[index, 0], edge_y - around.view_origins[index, 1]
            free = around.view_ranges[index, math.floor(math.degrees(math.atan2(dy, dx))) % 360]
            distance = math.sqrt(dx * dx + dy * dy)
            if distance > free:
                return False
            # A sensor on the leading edge has its first centimetres behind it.
            watched |= free == free or (distance < 0.1 and not side)
    return watched
