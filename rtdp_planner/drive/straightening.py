"""Cuts out the zigzag that a route over headings makes along an aisle between two of them."""

import math

import numpy as np

from rtdp_planner.drive.body import Body, Floats, Limits
from rtdp_planner.drive.legs import lengths
from rtdp_planner.drive.local_map import LocalMap, measure
from rtdp_planner.geometry import wrapped

_SLANT = 0.5  # radians between the route and a line that replaces it, at most
_SHORTEST = 1.5  # metres of such a line
_ROOM = 0.15  # metres that it keeps from obstacles
_TRIED = 6


def straightened(
    local: LocalMap, body: Body, limits: Limits, route: Floats, metres: float
) -> Floats:
    """The route with the line in place of its start that saves most time in its first metres."""
    along = lengths(route)
    first, last = along.searchsorted((_SHORTEST, min(metres, along[-1] - _SHORTEST)))
    if first >= last:
        return route
    seconds = np.cumsum(measure(local, body, limits, route[1:last])[1] * np.diff(along[:last]))
    best, most = route, 0.0
    for row in np.unique(np.linspace(first, last - 1, _TRIED, dtype=int)):
        east, north = route[row, :2] - route[0, :2]
        yaw = math.atan2(north, east)
        if np.abs(wrapped(route[: row + 1, 2] - yaw)).max() > _SLANT:
            break
        line = np.linspace((*route[0, :2], yaw), (*route[row, :2], yaw), row + 1)
        gaps, paces = measure(local, body, limits, line)
        saved = seconds[row - 1] - paces[1:].mean() * math.hypot(east, north)
        if saved > most and gaps.min() >= _ROOM:
            best, most = np.vstack((line[:-1], route[row:])), saved
    return best
