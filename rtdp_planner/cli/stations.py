"""Which of a site's stations a robot cannot get to, or cannot leave."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from rtdp_planner.errors import PoseError
from rtdp_planner.models.endpoints import Endpoint, window
from rtdp_planner.planner import Planner
from rtdp_planner.travel import FEW_STARTS

# Only whether there is a route matters here, and the goal may not move.
QUICK = {
    "slip": 0.0,
    "slip_mask": "",
    "solver": "auto",
    "heuristic": "wave",
    "tolerance": 1.0,
    "max_bump_probability": 1.0,
    "goal_search_radius": 0.0,
}
_MOST_ORIGINS = 4
_ROOM = 3.0  # metres round a station in which open floor is counted


def unreachable(
    planner: Planner, start: Endpoint | None = None, on_station: Callable[[], object] = tuple
) -> tuple[Endpoint | str | None, dict[str, str]]:
    """An origin, and what is wrong with each station that has no route from it and back.

    Without a `start`, the origin is a station in the largest group that was found to be joined.
    """
    if start is not None:
        planner.plan(start, start)  # refuses a start that is no place to be
        return start, _faults(planner, start, on_station)
    stations, blocked = planner.site.stations, {}
    tried: dict[str, dict[str, str]] = {}
    for name in sorted(stations, key=lambda name: -_room(planner, stations[name])):
        if any(name not in faults for faults in tried.values()):
            continue
        try:
            origin = _route_end(planner, stations[name], stations[name])
        except PoseError as error:
            blocked[name] = f"blocked: {error}"
            continue
        tried[name] = _faults(planner, origin or stations[name], on_station)
        if 2 * len(tried[name]) <= len(stations) or len(tried) == _MOST_ORIGINS:
            break
    best = min(tried, key=lambda name: len(tried[name]), default=None)
    return best, tried[best] if best else blocked


def _room(planner: Planner, pose: Endpoint) -> int:
    """A vehicle can most likely turn round where this is largest."""
    grid, kind = planner.grid, planner.terrain.kind
    cell = grid.cell_at(*pose[:2])
    if cell is None or kind[cell]:
        return 0
    return int(np.count_nonzero(kind[window(grid, cell, _ROOM).slices] == 0))


def _faults(planner: Planner, origin: Endpoint, on_station: Callable[[], object]) -> dict[str, str]:
    """A trip to a station starts at the nearest one that is joined to the origin, to be short."""
    stations, back = planner.site.stations, planner.with_own_goal()
    joined, faults = [origin], {}
    places = np.full(len(stations) + 1, complex(*origin[:2]))
    for name in sorted(stations, key=lambda name: math.dist(stations[name][:2], origin[:2])):
        pose = stations[name]
        nearest = np.abs(places[: len(joined)] - complex(*pose[:2])).argmin()
        try:
            arrival = _route_end(planner, joined[nearest], pose)
        except PoseError as error:
            faults[name] = f"blocked: {error}"
        else:
            leaves = None
            with suppress(PoseError):
                leaves = _route_end(back, arrival or pose, origin, len(stations) > FEW_STARTS)
            if arrival and leaves:
                places[len(joined)] = complex(*pose[:2])
                joined.append(arrival)
            else:
                fails = ["get there"] * (not arrival) + ["leave"] * (not leaves)
                faults[name] = f"cannot {' or '.join(fails)}"
        on_station()
    return {name: faults[name] for name in stations if name in faults}


def _route_end(
    planner: Planner, start: Endpoint, goal: Endpoint, whole_map: bool = False
) -> Endpoint | None:
    """Where a route ends, if there is one. A start without a yaw may face any way."""
    if planner.settings.has_heading and len(start) == 2:
        for eighth in (2, 4, 6, 1, 3, 5, 7):
            with suppress(PoseError):
                if end := _route_end(planner, (*start, eighth * math.pi / 4), goal, whole_map):
                    return end
        start = *start, 0.0
    cells = planner.plan(start, goal, whole_map=whole_map).cells
    return (*goal, *cells[-1, len(goal) :].tolist()) if len(cells) else None
