"""Parking a long body to a fine tolerance, or where it has no room to turn on the spot.

It manoeuvres to a place with room, and from that runs onto
the goal's own line at an angle that keeps its leading corner from crossing the place it will have.
"""

import math
from itertools import product

import numpy as np

from rtdp_planner.drive.body import Body, Floats, Limits
from rtdp_planner.drive.local_map import LocalMap, gap, measure
from rtdp_planner.drive.manoeuvre import Move, manoeuvre_to
from rtdp_planner.geometry import Pose
from rtdp_planner.settings.planning import Settings

DOCKING_RANGE = 2.5
"""Metres from the goal at which a robot that docks leaves its route."""
DOCKING_SPEED = 0.25
"""The m/s of the last run, for a fine tolerance."""

_FINE = 0.05  # metres or radians of tolerance under which a long body docks
_RUNS = (0.4, 0.8, 1.3, 1.9, 2.4, 3.0)  # metres of the last run
_ASIDES = (0.0, 0.05, -0.05, 0.15, -0.15, 0.3, -0.3, 0.45, -0.45)  # metres from the line, before it
_AIM = 0.25  # metres ahead on the line at which it steers, if its leading corner allows
_SHARE, _SWING = 0.75, 0.008  # that corner swings by this share of the error, and so many metres
_STEEPEST = 0.7
_ERROR_PRICE = 6.0  # seconds for an error of the whole tolerance
_SAMPLES = 30


def docks(settings: Settings) -> bool:
    """Whether the tolerances are so fine that every goal with a yaw is docked at."""
    fine = min(settings.goal_tolerance, settings.yaw_tolerance) < _FINE
    return fine and settings.can_spin and Body.of(settings).swing > 0


def run_speed(tolerance: float) -> float:
    """The m/s of the last run."""
    return DOCKING_SPEED * (1 if tolerance < _FINE else 2)


def docking_gap(local: LocalMap, body: Body, goal: Pose, is_fine: bool) -> float | None:
    """The least gap while docking at a goal; None if there is room to park by turning there.

    For a fine tolerance it takes up to half the padding, if the goal itself has little more.
    """
    if is_fine:
        return max(gap(local, body, *goal) - 0.04, -0.5 * body.radius)
    disc = Body(np.zeros((1, 2)), body.reach, 0.0, body.reach)
    return None if gap(local, disc, *goal) > 0.03 else math.inf


def slope(aside: Floats | float, overhang: Floats | float) -> Floats:
    """Metres toward the line for each metre along it, if the body leads by `overhang` metres."""
    size = np.abs(aside)
    steepness = np.minimum(np.minimum(size / _AIM, (_SHARE * size + _SWING) / overhang), _STEEPEST)
    return np.copysign(steepness, aside)


def find_docking(
    local: LocalMap,
    body: Body,
    limits: Limits,
    pose: Pose,
    speed: float,
    goal: Pose,
    tolerance: float,
    least_gap: float,
) -> list[Move] | None:
    """A manoeuvre, the last run and the last small turn."""
    centre, facing = complex(*goal[:2]), np.exp(1j * goal[2])
    own = (complex(*pose[:2]) - centre) / facing
    gears = (1.0, -1.0) if limits.reverse_speed else (1.0,)
    starts = [(*each, gear) for *each, gear in product(_RUNS, _ASIDES, gears)]
    starts += [
        (max(-g * own.real, 0.0), own.imag, g) for g in gears if g * own.real < 0.5 * tolerance
    ]
    runs, aside, gear = np.transpose(starts)
    overhang = np.maximum((gear * body.corners[:, :1]).max(axis=0), _AIM)
    poses = np.empty((len(runs), _SAMPLES + 1, 3))
    for index in range(_SAMPLES + 1):
        place = centre + facing * (gear * runs * (index / _SAMPLES - 1) + 1j * aside)
        toward = slope(aside, overhang)
        poses[:, index] = np.transpose((place.real, place.imag, goal[2] - gear * np.arctan(toward)))
        aside = aside - toward * runs / _SAMPLES
    seconds = runs / run_speed(tolerance) + _ERROR_PRICE * np.abs(aside) / tolerance
    usable = [
        index
        for index in np.flatnonzero(np.abs(aside) <= 0.7 * tolerance)
        if measure(local, body, limits, poses[index])[0].min() >= least_gap
    ]
    ends = np.column_stack((poses[:, 0], seconds))[usable]
    found = manoeuvre_to(local, body, limits, pose, speed, ends, (0.0,), (0.03, least_gap))
    if found is None:
        return None
    moves, index = found[0], int(usable[found[1]])
    run = Move(float(gear[index] * max(runs[index], 1e-6)), 0.0, goal, float(overhang[index]))
    return [*moves, run, Move(0.0, 0.0, goal)]
