"""The chance of touching a mover, from its track."""

import math
from typing import NamedTuple

from rtdp_planner.drive.body import Body, Floats
from rtdp_planner.jit.decorators import inline
from rtdp_planner.models.footprint import signed_distance

X, Y, VX, VY, RADIUS, POSITION_SIGMA, VELOCITY_SIGMA = range(7)
"""A track's columns."""
FORECAST, FORECAST_STEP = 8, 0.4
"""Any columns from this one on say where the mover means to go: the metres east and north of its
place, now and after each step of so many seconds."""
Move = tuple[float, float, float, float, float, float]
"""The robot's: x, y, the cosine and sine of its yaw, and the metres east and north that it goes."""
MOVES, PACE, CHANCE = 24, 6, 7
"""An array of so many moves has a row for each part of a `Move`, and then for the robot's speed and
its chance of contact. The count is a constant, so that the compiler makes whole vectors of them."""

_FAR = 4.0  # standard deviations beyond which there is no chance
_SPREAD = 0.08  # metres: the standard deviation of a mover's position now
_SPREAD_RATE = 0.09  # m/s by which that grows for a walker, besides the track's own doubt
_SPREAD_SECONDS = 2.5  # it grows no further, since the robot will have seen more by then
_ROOM_PER_SPEED = 0.1  # metres more that a mover is given for each m/s of the robot's speed
_ROOM_AHEAD = 0.15  # seconds of its own way that a mover is given, so the robot passes behind
_KEEP_RIGHT = 0.06  # seconds; it is expected this much to its right, so two robots agree on a side


class Way(NamedTuple):
    """A mover's straight move, with the spread of its place at first, its growth, and its limit."""

    x: float
    y: float
    east: float
    north: float
    radius: float
    sigma: float
    growth: float
    last_sigma: float


@inline
def gap_to(body: Body, east: float, north: float, yaw: float, radius: float) -> float:
    """Metres between the body and a disc that is this far from its centre."""
    if body.swing == 0.0:
        return math.sqrt(east * east + north * north) - body.radius - radius
    cos, sin = math.cos(yaw), math.sin(yaw)
    outline = signed_distance(body.corners, cos * east + sin * north, cos * north - sin * east)
    return outline - body.radius - radius


@inline
def spread(track: Floats) -> tuple[float, float]:
    """The standard deviation of a mover's place, and how fast it grows: slowly if it stands."""
    walking = min(0.25 + 1.5 * (abs(track[VX]) + abs(track[VY])), 1.0)
    rate = _SPREAD_RATE * walking + 0.2 * min(track[VELOCITY_SIGMA], 1.0)
    return float(max(_SPREAD, track[POSITION_SIGMA])), float(rate)


@inline
def place_at(track: Floats, seconds: float) -> tuple[float, float]:
    """Where a mover will be: by its forecast if it has one, or else at its present velocity."""
    if len(track) <= FORECAST:
        return track[X] + track[VX] * seconds, track[Y] + track[VY] * seconds
    step = min(int(seconds / FORECAST_STEP), (len(track) - FORECAST) // 2 - 2)
    at, share = FORECAST + 2 * step, seconds / FORECAST_STEP - step
    east = track[at] + share * (track[at + 2] - track[at])
    return track[X] + east, track[Y] + track[at + 1] + share * (track[at + 3] - track[at + 1])


@inline
def chance_within(gap: float, sigma: float) -> float:
    """The chance that normal noise closes a gap, by a logistic curve."""
    # This is exp to four digits, in a form that the compiler can vectorise.
    small = max(gap / sigma, -3 * _FAR) * (1.7 / 64)
    odds = 1.0 + small * (1.0 + small * (0.5 + small * (1 / 6)))
    for _ in range(6):
        odds *= odds
    return 1.0 / (1.0 + odds) if gap < _FAR * sigma else 0.0


@inline
def expect(track: Floats, began: float, seconds: float, row: Floats) -> None:
    """Write a mover's `Way` over so many seconds from a time."""
    first, last = place_at(track, began), place_at(track, began + seconds)
    vx, vy = (last[0] - first[0]) / seconds, (last[1] - first[1]) / seconds
    row[0] = first[0] + vx * _ROOM_AHEAD + vy * _KEEP_RIGHT
    row[1] = first[1] + vy * _ROOM_AHEAD - vx * _KEEP_RIGHT
    row[2], row[3], row[4] = vx * seconds, vy * seconds, track[RADIUS]
    sigma, rate = spread(track)
    row[5] = sigma + rate * min(began, _SPREAD_SECONDS)
    row[6], row[7] = rate * seconds, sigma + rate * _SPREAD_SECONDS


@inline
def add_chances(
    body: Body, ways: Floats, usual: Move, speed: float, leeway: float, moves: Floats
) -> int:
    """Add up the moves' chances of contact, and count the movers that were near enough for one.

    Each move is at no more than `speed`, and stays within `leeway` metres of the `usual` one.
    """
    count = 0
    for index in range(len(ways)):
        row = ways[index]
        way = Way(row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7])
        if _may_meet(body, way, usual, speed, leeway):
            count += 1
            for k in range(MOVES):
                move = moves[0, k], moves[1, k], moves[2, k], moves[3, k], moves[4, k], moves[5, k]
                moves[CHANCE, k] += _chance(body, way, move, moves[PACE, k])
    return count


@inline
def _may_meet(body: Body, way: Way, move: Move, speed: float, leeway: float) -> bool:
    dx, dy, _ = _nearest(way, move)
    sigma = min(way.sigma + way.growth, way.last_sigma)
    reach = body.reach + way.radius + _ROOM_PER_SPEED * speed + _FAR * sigma + leeway
    return bool(dx * dx + dy * dy < reach * reach)


@inline
def _nearest(way: Way, move: Move) -> tuple[float, float, float]:
    """From the robot to the mover when they are nearest, and the share of the move then done."""
    dx, dy = way.x - move[0], way.y - move[1]
    ex, ey = way.east - move[4], way.north - move[5]
    share = min(max(-(dx * ex + dy * ey) / (ex * ex + ey * ey + 1e-9), 0.0), 1.0)
    return dx + share * ex, dy + share * ey, share


@inline
def _chance(body: Body, way: Way, move: Move, speed: float) -> float:
    """A footprint counts as the rectangle round it."""
    dx, dy, share = _nearest(way, move)
    sigma = min(way.sigma + share * way.growth, way.last_sigma)
    size, room = body.reach + way.radius, _ROOM_PER_SPEED * speed
    (x, y, length, width), cos, sin = body.box, move[2], move[3]
    ahead, aside = abs(cos * dx + sin * dy - x) - length, abs(cos * dy - sin * dx - y) - width
    gap = math.sqrt(max(ahead, 0.0) ** 2 + max(aside, 0.0) ** 2) + min(max(ahead, aside), 0.0)
    chance = chance_within(gap - body.radius - way.radius - room, sigma)
    # A mover whose place is very uncertain is unlikely to be at any one place.
    return float(chance * size * size / (size * size + sigma * sigma))
