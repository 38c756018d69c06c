"""The planner's values round the robot, in seconds: the local model's heuristic.

Where the wave has no value, as in inflation or for a robot whose heading matters, the cost is
that of joining the planner's route and following it.
"""

import math
from typing import NamedTuple

import numpy as np

from rtdp_planner.drive.body import Floats
from rtdp_planner.drive.legs import lengths as lengths
from rtdp_planner.drive.local_map import Frame, Singles, cell_value, to_cells
from rtdp_planner.geometry import Pose, wrapped
from rtdp_planner.jit.decorators import inline, kernel, subroutine
from rtdp_planner.settings.planning import Settings

X, Y, YAW, SECONDS, METRES, GEAR, LEG_END, AIM_X, AIM_Y = range(9)
"""A route's columns. METRES is what is left to drive, and LEG_END the last row in this gear."""

AIM = 0.4
"""Metres along the route at which the robot steers."""

NO_VALUES = (0.0, 0.0, 1.0, 0.0, 1.0), np.empty((0, 0), np.float32)

OFF_ROUTE = 1.5
"""Metres of cost for each metre beside the route."""

_STRIDE = 0.5  # metres of route in which a step's end is looked for, and on while it comes nearer
_METRES_PER_RADIAN = 0.5  # how a difference in heading counts in finding the nearest route pose


class CostToGo(NamedTuple):
    frame: Frame
    values: Singles
    """Seconds from each planning cell's centre, NaN where there are none."""
    route: Floats
    end: tuple[float, float]
    """Where the whole route ends, which may be beyond the rows that are kept."""
    stops: bool
    """Whether the robot must come to rest there."""
    yaw_weight: float
    smoothing: float
    """Metres to each side over which the values' slope is taken."""
    max_speed: float
    pull: float = 1.0
    """The share of its distance from the route that counts against a pose."""


class Guidance(NamedTuple):
    """What `guidance_at` says of a pose."""

    seconds: float
    heading_error: float
    """The turn that would make the robot drive the way the cost falls."""
    gear: float
    """1 for forward, -1 for backward and 0 for a turn on the spot."""
    metres_to_stop: float
    metres_to_end: float


def make_cost_to_go(
    path: Floats,
    settings: Settings,
    lookahead: float,
    radius: float,
    values: tuple[Frame, Singles] = NO_VALUES,
    stops: bool = True,
) -> CostToGo:
    """For the first `radius` metres of a path. `values` are in metres."""
    along, has_heading = lengths(path), path.shape[1] == 3
    count = max(int(along.searchsorted(radius)) + 1, 2)
    route = np.zeros((min(count, max(len(path), 2)), AIM_Y + 1))
    route[:, : path.shape[1]], route[:, METRES] = path[:count], along[-1] - along[:count]
    frame, seconds = values[0], values[1] / np.float32(settings.max_speed)
    speeds = settings.max_speed, settings.max_speed * settings.slow_speed, settings.max_turn_rate
    _complete(route, has_heading, speeds, frame, seconds)
    smoothing = min(lookahead / 4, settings.blocked_radius)
    end, weight = (float(path[-1, 0]), float(path[-1, 1])), _METRES_PER_RADIAN * has_heading
    return CostToGo(frame, seconds, route, end, stops, weight, smoothing, settings.max_speed)


@kernel
def _complete(
    route: Floats, has_heading: bool, speeds: tuple[float, ...], frame: Frame, values: Singles
) -> None:
    """Fill in the columns that follow from the poses and from METRES."""
    last = len(route) - 1
    for row in range(1, last + 1):
        route[row, YAW] = route[row - 1, YAW] + wrapped(route[row, YAW] - route[row - 1, YAW])
    route[last, SECONDS], route[last, LEG_END] = route[last, METRES] / speeds[0], last
    for row in range(last - 1, -1, -1):
        here, after = route[row], route[row + 1]
        east, north, turn = after[X] - here[X], after[Y] - here[Y], abs(after[YAW] - here[YAW])
        length, gear = here[METRES] - after[METRES], 1.0
        if has_heading:
            ahead = east * math.cos(here[YAW]) + north * math.sin(here[YAW])
            gear = 0.0 if abs(ahead) <= 0.5 * length + 1e-6 else math.copysign(1.0, ahead)
        here[GEAR] = gear
        here[LEG_END] = after[LEG_END] if gear == after[GEAR] or row == last - 1 else row + 1
        here[SECONDS] = after[SECONDS] + max(
            length / speeds[1 if gear < 0 else 0], turn / speeds[2]
        )
        value = cell_value(frame, values, here[X], here[Y], math.nan)
        if value == value:
            here[SECONDS] = value
        aim = row + 1
        while aim < here[LEG_END] and here[METRES] - route[aim, METRES] < AIM:
            aim += 1
        here[AIM_X], here[AIM_Y] = route[aim, X], route[aim, Y]
        if has_heading:  # beyond a leg's end, the aim goes on along the last heading
            beyond = gear * max(AIM - (here[METRES] - route[aim, METRES]), 0.0)
            here[AIM_X] += beyond * math.cos(route[aim, YAW])
            here[AIM_Y] += beyond * math.sin(route[aim, YAW])
    value = cell_value(frame, values, route[last, X], route[last, Y], math.nan)
    if values.size:
        route[last, SECONDS] = value if value == value else route[last - 1, SECONDS]


@inline
def _interpolate(cost: CostToGo, x: float, y: float) -> tuple[float, float, float, float]:
    """The value, its slopes along the columns and rows, and the weight of the cells that had one.

    The slopes are NaN unless all four did.
    """
    u, v = to_cells(cost.frame, x, y)
    u, v, values = u - 0.5, v - 0.5, cost.values
    if not (0 <= u < values.shape[1] - 1 and 0 <= v < values.shape[0] - 1):
        return math.nan, math.nan, math.nan, 0.0
    column, row, one = np.uint64(u), np.uint64(v), np.uint64(1)
    right, up = u - column, v - row
    a, b = np.float64(values[row, column]), np.float64(values[row, column + one])
    c, d = np.float64(values[row + one, column]), np.float64(values[row + one, column + one])
    low, high = a + right * (b - a), c + right * (d - c)
    if low + high == low + high:
        return low + up * (high - low), (1 - up) * (b - a) + up * (d - c), high - low, 1.0
    total = known = 0.0
    for value, weight in (
        (a, (1 - right) * (1 - up)),
        (b, right * (1 - up)),
        (c, (1 - right) * up),
        (d, right * up),
    ):
        if value == value:
            total, known = total + weight * value, known + weight
    return total / known, math.nan, math.nan, known


@inline
def guidance_at(cost: CostToGo, x: float, y: float, yaw: float) -> Guidance:
    return guidance_near(cost, x, y, yaw, -1)[0]


@inline
def guidance_near(cost: CostToGo, x: float, y: float, yaw: float, row: int) -> tuple[Guidance, int]:
    """For a pose a step on from a row of the route, or from -1 for any. Gives its row too."""
    seconds, across, upward, known = _interpolate(cost, x, y)
    if across != across or across == upward == 0.0:
        place = _project(cost.route, cost.yaw_weight, (x, y, yaw), row)
        guidance = _along_route(cost, (x, y, yaw), place)
        if known < 0.05:
            return guidance, place[0]
        seconds += (1 - known) * OFF_ROUTE / (cost.frame[4] * cost.max_speed)
        return Guidance(seconds, guidance[1], 1.0, guidance[3], guidance[4]), -1
    _, _, cos, sin, _ = cost.frame
    east, north, step = cos * across - sin * upward, sin * across + cos * upward, cost.smoothing
    wide_east = _interpolate(cost, x + step, y)[0] - _interpolate(cost, x - step, y)[0]
    wide_north = _interpolate(cost, x, y + step)[0] - _interpolate(cost, x, y - step)[0]
    if abs(wide_east) + abs(wide_north) > 0.0:
        east, north = wide_east, wide_north
    # The goal may be near and yet behind a wall, and then its cost is far above its distance.
    straight = math.sqrt((cost.end[0] - x) ** 2 + (cost.end[1] - y) ** 2)
    metres = max(straight, seconds * cost.max_speed / 4) if cost.stops else math.inf
    return Guidance(seconds, wrapped(math.atan2(-north, -east) - yaw), 1.0, metres, straight), -1


@subroutine
def _project(route: Floats, weight: float, pose: Pose, near: int) -> tuple[int, float, float]:
    """The route's nearest step, the share of it that is done, and the distance to it."""
    (x, y, yaw), nearest, done, least = pose, 0, 0.0, math.inf
    farthest = route[near, METRES] - _STRIDE if near >= 0 else -math.inf
    for row in range(max(near - 2, 0), len(route) - 1):
        if route[row, METRES] < farthest and row > nearest + 2:
            break
        dx, dy, dyaw = x - route[row, X], y - route[row, Y], (yaw - route[row, YAW]) * weight
        east, north = route[row + 1, X] - route[row, X], route[row + 1, Y] - route[row, Y]
        turn = (route[row + 1, YAW] - route[row, YAW]) * weight
        share = (dx * east + dy * north + dyaw * turn) / (east**2 + north**2 + turn**2 + 1e-12)
        share = min(max(share, 0.0), 1.0)
        squared = (dx - share * east) ** 2 + (dy - share * north) ** 2 + (dyaw - share * turn) ** 2
        if squared <= least + 1e-12:
            nearest, done, least = row, share, squared
    return nearest, done, math.sqrt(least)


@inline
def _along_route(cost: CostToGo, pose: Pose, place: tuple[int, float, float]) -> Guidance:
    (x, y, yaw), (row, done, offset), route, stops = pose, place, cost.route, cost.stops
    here, after = route[row], route[row + 1]
    seconds = here[SECONDS] + done * (after[SECONDS] - here[SECONDS])
    seconds += cost.pull * OFF_ROUTE * offset / cost.max_speed
    gear, end = here[GEAR], int(here[LEG_END])
    metres = here[METRES] + done * (after[METRES] - here[METRES])
    if gear == 0.0:
        return Guidance(seconds, route[end, YAW] - yaw, 0.0, math.inf, metres + offset)
    x += (1 - cost.pull) * (here[X] + done * (after[X] - here[X]) - x)
    y += (1 - cost.pull) * (here[Y] + done * (after[Y] - here[Y]) - y)
    bearing = math.atan2(gear * (here[AIM_Y] - y), gear * (here[AIM_X] - x))
    to_stop = metres - route[end, METRES] if end < len(route) - 1 else metres if stops else math.inf
    return Guidance(seconds, wrapped(bearing - yaw), gear, to_stop + offset, metres + offset)


@kernel
def remaining(cost: CostToGo, x: float, y: float, yaw: float) -> tuple[float, float]:
    """The metres that are left of the route, and the turn toward the way that the cost falls."""
    row, done, _ = _project(cost.route, cost.yaw_weight, (x, y, yaw), -1)
    metres = (1 - done) * cost.route[row, METRES] + done * cost.route[row + 1, METRES]
    return metres, guidance_at(cost, x, y, yaw).heading_error
