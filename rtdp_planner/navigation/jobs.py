"""Goals from what users ask for: one place, the nearest of several, or a tour."""

import math
from collections.abc import Sequence

from rtdp_planner.errors import InputError
from rtdp_planner.mapping.site import Site
from rtdp_planner.models.endpoints import Endpoint, Goals, Place, checked_goals
from rtdp_planner.navigation.command import Goal


def go_to(goal: Place, via: Sequence[Place], site: Site) -> Goal:
    poses, names = _resolved([*via, goal], site)
    return Goal(poses[-1], via=poses[:-1], names=names)


def go_to_nearest(goals: Sequence[Place], site: Site) -> Goal:
    poses, names = _resolved(goals, site)
    return Goal(poses[0], choices=poses, names=names)


def visit(goals: Sequence[Place], dwell: float, site: Site) -> Goal:
    if not (isinstance(dwell, int | float) and 0 <= dwell < math.inf):
        raise InputError(f"dwell is {dwell!r}; give finite seconds, 0 or more")
    poses, names = _resolved(goals, site)
    return Goal(poses[-1], stops=poses[:-1], dwell=dwell, names=names)


def figures(goal: Goal) -> dict[str, object]:
    """What the status says of a job's progress."""
    figures: dict[str, object] = {}
    if station := goal.names.get((*goal.stops, goal.pose)[0]):
        figures["station"] = station
    if goal.stops or goal.visited:
        figures |= {"stops_visited": goal.visited, "stops_left": len(goal.stops) + 1}
    return figures


def _resolved(places: Sequence[Place], site: Site) -> tuple[Goals, dict[Endpoint, str]]:
    poses = checked_goals(places, site)
    given = zip(poses, places, strict=True)
    return poses, {pose: name for pose, name in given if isinstance(name, str)}
