"""The end of a car's route: an approach with steering to spare, and shunting after a miss."""

import math
from itertools import product

import numpy as np

from rtdp_planner.drive.body import Floats
from rtdp_planner.drive.legs import GEAR, METRES, ROW_STEP, legs_of
from rtdp_planner.drive.local_map import measure
from rtdp_planner.drive.rollout import Course, roll_out
from rtdp_planner.drive.velocity import REST
from rtdp_planner.geometry import Pose, compose, wrapped
from rtdp_planner.models.heading.curves import Car, curve_length, curve_poses, shortest_curve

_APPROACHES = (0.8, 1.2), (0.4, 1.1), (0.25, 1.0), (0.0, 1.1)
"""Metres of the last straight, and the share of the least radius that the curves before it have."""
_STARTS = 8  # places on a leg from which each is tried
_DETOUR = 1.0  # turning radii that an approach may add
_ROOM = 0.06  # metres that it keeps from obstacles, if the leg and the goal do
_RUNS = (0.0, 0.3, 0.6, 1.0, 1.5, 2.2)  # metres of a shunt


def with_approach(course: Course, leg: Floats, row: int, goal: Pose) -> Floats | None:
    """A path from a row of the last leg, whose end leaves the steering some turn to spare.

    A shortest route ends at full lock, where an error to the outside cannot be mended.
    """
    gear, rest = int(leg[0, GEAR]), leg[row:]
    room = min(measure(course.local, course.body, course.limits, rest)[0].min() - 1e-3, _ROOM)
    # The first part of the leg stays, as the car cannot steer at once.
    firsts = np.unique(np.linspace(min(6, len(rest) - 1), len(rest) - 1, _STARTS, dtype=int))
    for (straight, share), first in product(_APPROACHES, firsts[::-1].tolist()):
        longest = rest[first, METRES] + _DETOUR * course.limits.turning_radius
        path = curve_to(
            course, tuple(rest[first, :3]), goal, gear, (straight, share), longest, room
        )
        if path is not None:
            return np.vstack((rest[:first, :3], path))
    return None


def loop_to(course: Course, pose: Pose, goal: Pose) -> Floats | None:
    """A way forward to a goal that the planner takes for reached."""
    ways = (
        curve_to(course, pose, goal, 1, each, math.inf, course.least_gap) for each in _APPROACHES
    )
    return next((way for way in ways if way is not None), None)


def curve_to(
    course: Course,
    start: Pose,
    goal: Pose,
    gear: int,
    approach: tuple[float, float],
    longest: float,
    room: float,
) -> Floats | None:
    """The shortest path with such an approach, if it is short enough and keeps this gap."""
    straight, car = approach[0], Car(approach[1] * course.limits.turning_radius)
    curve = shortest_curve(start, compose(goal, (-gear * straight, 0.0, 0.0)), car, gear)
    if curve_length(curve) + straight > longest:
        return None
    last = _line(goal, -gear * straight, 0.0)
    path = np.vstack((curve_poses(start, curve, ROW_STEP), last[1:]))
    gaps = measure(course.local, course.body, course.limits, path)[0]
    return path if gaps[1:].min(initial=math.inf) >= room else None


def shunt(course: Course, pose: Pose, goal: tuple[float, ...], tolerance: float) -> Floats | None:
    """A path along the goal's own line, away from it and back, that ends nearer than the pose."""
    limits, line = course.limits, (goal[0], goal[1], goal[2] if goal[2:] else pose[2])
    offset = complex(pose[0] - goal[0], pose[1] - goal[1]) * np.exp(-1j * line[2])
    least, best = 0.8 * math.hypot(abs(offset), wrapped(pose[2] - line[2])), None
    for run, side in product(_RUNS, (-1, 1)):
        cusp = offset.real + side * run
        path = np.vstack((_line(line, offset.real, cusp), _line(line, cusp, 0.0)))
        parts, end, miss = legs_of(path, limits), pose, math.inf
        if not limits.reverse_speed and any(leg[0, GEAR] < 0 for leg in parts):
            continue
        for leg in parts:
            rollout = roll_out(course, leg, 0, end, REST)
            end, miss = rollout.end, rollout.miss
            if rollout.least_gap < course.least_gap or rollout.metres_left > ROW_STEP:
                miss = math.inf
                break
        if miss < least:
            least, best = 0.8 * miss, path
        if miss < 0.4 * tolerance:
            break
    return best


def _line(pose: Pose, first: float, last: float) -> Floats:
    """Poses from so many metres ahead of one to so many."""
    ahead = np.linspace(first, last, math.ceil(abs(last - first) / ROW_STEP) + 1)[:, None]
    line: Floats = pose + ahead * (math.cos(pose[2]), math.sin(pose[2]), 0.0)
    return line
