"""The chance of touching a mover, from its track."""

import math

from rtdp_planner.drive.body import Body, Floats
from rtdp_planner.jit.decorators import inline
from rtdp_planner.models.footprint import signed_distance

X, Y, VX, VY, RADIUS, POSITION_SIGMA, VELOCITY_SIGMA = range(7)
"""A track's columns."""
FORECAST, FORECAST_STEP = 8, 0.4
"""Any columns from this one on say where the mover means to go: the metres east and north of its
place, now and after each step of so many seconds."""

_SPREAD = 0.08  # metres: the standard deviation of a mover's position now
_SPREAD_RATE = 0.09  # m/s by which that grows for a walker, besides the track's own doubt
_SPREAD_SECONDS = 2.5  # it grows no further, since the robot will have seen more by then
_ROOM_PER_SPEED = 0.1  # metres more that a mover is given for each m/s of the robot's speed
_ROOM_AHEAD = 0.15  # seconds of its own way that a mover is given, so the robot passes behind
_KEEP_RIGHT = 0.06  # seconds; it is expected this much to its right, so two robots agree on a side


@inline
def gap_to(body: Body, east: float, north: float, yaw: float, radius: float) -> float:
    """Metres between the body and a disc that is this far from its centre."""
    if body.swing == 0.0:
        return math.sqrt(east * east + north * north) - body.radius - radius
    cos, sin = math.cos(yaw), math.sin(yaw)
    outline = signed_distance(body.corners, cos * east + sin * north, cos * north - sin * east)
    return outline - body.radius - radius


@inline
def spread(track: Floats, seconds: float) -> float:
    """The standard deviation of where a mover will be. One that stands is likely to stay."""
    walking = min(0.25 + 1.5 * (abs(track[VX]) + abs(track[VY])), 1.0)
    rate = _SPREAD_RATE * walking + 0.2 * min(track[VELOCITY_SIGMA], 1.0)
    return float(max(_SPREAD, track[POSITION_SIGMA]) + rate * min(seconds, _SPREAD_SECONDS))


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
    return 1.0 / (1.0 + math.exp(1.7 * gap / sigma)) if gap < 4.0 * sigma else 0.0


@inline
def contact_chance(
    body: Body,
    track: Floats,
    move: tuple[float, float, float, float, float],
    began: float,
    seconds: float,
) -> float:
    """For a straight move, given as x, y, yaw and the metres east and north that it goes."""
    x, y, yaw, east, north = move
    first, last = place_at(track, began), place_at(track, began + seconds)
    vx, vy = (last[0] - first[0]) / seconds, (last[1] - first[1]) / seconds
    dx = first[0] + vx * _ROOM_AHEAD + vy * _KEEP_RIGHT - x
    dy = first[1] + vy * _ROOM_AHEAD - vx * _KEEP_RIGHT - y
    ex, ey = vx * seconds - east, vy * seconds - north
    share = min(max(-(dx * ex + dy * ey) / (ex * ex + ey * ey + 1e-9), 0.0), 1.0)
    room = _ROOM_PER_SPEED * math.sqrt(east * east + north * north) / seconds
    gap = gap_to(body, dx + share * ex, dy + share * ey, yaw, track[RADIUS] + room)
    sigma, size = spread(track, began + share * seconds), body.reach + track[RADIUS]
    # A mover whose place is very uncertain is unlikely to be at any one place.
    return chance_within(gap, sigma) * size * size / (size * size + sigma * sigma)
