"""Travel times from many poses to many."""

import math
import reprlib
from collections.abc import Callable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import cycle
from typing import Any, NamedTuple, Protocol

import numpy as np

from rtdp_planner.drive.body import Floats
from rtdp_planner.drive.time_model import TimeModel
from rtdp_planner.errors import (
    GoalOccupiedError,
    GoalOutsideMapError,
    PoseError,
    StartOccupiedError,
    StartOutsideMapError,
)
from rtdp_planner.geometry import wrapped
from rtdp_planner.jit.decorators import THREADS
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.mdp.model import Heuristic, upper
from rtdp_planner.models.endpoints import (
    MAX_GOALS,
    Endpoint,
    Place,
    checked_pose,
)
from rtdp_planner.models.motion import Entry
from rtdp_planner.models.route import routes_from
from rtdp_planner.plan import Plan
from rtdp_planner.policy import make_motion
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.solvers.budget import Budget

FEW_STARTS = 6  # starts up to which a plan for each is quicker than a solve of the whole map
_SAME = 1e-6  # metres or radians
_YAWS = np.arange(8) * math.pi / 4


class Router(Protocol):
    """A `Planner` that solves by the wave, and whose goal may be changed."""

    terrain: Terrain

    def plan(
        self,
        start: Place,
        goal: Place,
        *,
        cancel: Callable[[], bool] | None = None,
        whole_map: bool = False,
    ) -> Plan: ...

    def variant(self) -> "Router": ...


def travel_times(
    router: Router,
    starts: Sequence[Place],
    goals: Sequence[Place],
    drive: DriveSettings,
    on_goal: Callable[[], object] = lambda: None,
) -> Floats:
    """Seconds from each start, by row, to each goal. See `Planner.travel_times`."""
    terrain = router.terrain
    origins, ends = _checked("start", starts, terrain), _checked("goal", goals, terrain)
    is_large = min(len(origins), len(ends)) > FEW_STARTS and THREADS > 1
    routers = [router, router.variant()] if is_large else [router]
    solvers = [_Columns(each, origins, drive).times_to for each in routers]
    times = np.empty((len(origins), len(ends)))
    with ExitStack() as stack:
        columns = _in_turn(solvers, ends, stack) if is_large else map(solvers[0], ends)
        for column, found in enumerate(columns):
            times[:, column] = found
            on_goal()
    first, last = (
        np.reshape([(*pose, math.nan)[:3] for pose in each], (-1, 3)) for each in (origins, ends)
    )
    apart = np.abs(first[:, None, :2] - last[:, :2]).max(axis=2) > _SAME
    turns = (np.abs(wrapped(first[:, None, 2] - last[:, 2])) > _SAME) & drive.final_heading
    return np.where(apart | turns, times, 0.0)


def route_of(router: Router, start: Endpoint, goal: Endpoint, **options: Any) -> Floats | None:
    """The route that the controller is given; None if there is none.

    A body with a heading may face any way at a start without a yaw.
    """
    settings, plans = router.terrain.settings, []
    for yaw in _YAWS if settings.has_heading and len(start) < 3 else [None]:
        with suppress(StartOccupiedError, GoalOccupiedError):
            plans.append(router.plan(start if yaw is None else (*start, yaw), goal, **options))
    best = min(
        (plan for plan in plans if len(plan.cells)), key=lambda plan: plan.cost, default=None
    )
    return None if best is None else (best.cells if settings.can_spin else best.path)


def at_rest(pose: Sequence[float]) -> Floats:
    """A state for a `TimeModel`."""
    return np.array([*(*pose, math.nan)[:3], 0.0, 0.0, 0.0])


def _in_turn(
    solvers: Sequence[Callable[[Endpoint], Floats]], goals: list[Endpoint], stack: ExitStack
) -> Iterator[Floats]:
    """Each solver takes every so many of the goals, on a thread that ends with the stack."""
    threads = [ThreadPoolExecutor(1) for _ in solvers]
    for thread in threads:
        stack.callback(thread.shutdown, cancel_futures=True)
    turns = zip(cycle(threads), cycle(solvers), goals)
    return map(Future.result, [thread.submit(solve, goal) for thread, solve, goal in turns])


class _Columns:
    """The seconds from each start to one goal after another."""

    def __init__(self, router: Router, starts: list[Endpoint], drive: DriveSettings) -> None:
        terrain, settings = router.terrain, router.terrain.settings
        self._router, self._starts = router, starts
        self._model = TimeModel(terrain, drive, terrain.obstacles)
        is_plain = settings.max_bump_probability == 1 and not settings.goal_search_radius
        self._many = len(starts) > FEW_STARTS and is_plain
        self._tree = _RouteTree(self._model, starts) if self._many and settings.can_spin else None

    def times_to(self, goal: Endpoint) -> Floats:
        found = self._tree.times_to(goal) if self._tree else None
        if found is None:
            return np.array([self._planned_time(start, goal) for start in self._starts])
        return found

    def _planned_time(self, start: Endpoint, goal: Endpoint) -> float:
        route = route_of(self._router, start, goal, whole_map=self._many)
        if route is None:
            return math.inf
        return self._model.seconds(route, at_rest((*start, *route[0, 2:])), goal)


def _checked(name: str, places: Sequence[Place], terrain: Terrain) -> list[Endpoint]:
    if isinstance(places, str) or not isinstance(places, Sized) or len(places) > MAX_GOALS:
        raise PoseError(f"the {name}s are {reprlib.repr(places)}; give a list of up to {MAX_GOALS}")
    poses = [checked_pose(name, place, terrain.site) for place in places]
    for place, pose in zip(places, poses, strict=True):
        if terrain.grid.cell_at(pose[0], pose[1]) is None:
            error = StartOutsideMapError if name == "start" else GoalOutsideMapError
            what = f"station {place!r}" if isinstance(place, str) else name
            raise error(f"the {what} at {pose[:2]} is not on the map; move it, or leave it out")
    return poses


class _Uppers(NamedTuple):
    """A finished wave's bounds, as values."""

    bounds: Heuristic

    def value(self, state: int) -> float:
        return upper(self.bounds, state)


class _RouteTree:
    """The routes from many starts to a goal, read together from one solve of the whole map."""

    def __init__(self, model: TimeModel, starts: list[Endpoint]) -> None:
        self._model, self._motion, self._count = model, make_motion(model.terrain), len(starts)
        entries: list[tuple[int, Entry, Floats]] = []
        for index, start in enumerate(starts):
            any_yaw = model.settings.has_heading and len(start) < 3
            for pose in [(*start, yaw) for yaw in _YAWS] if any_yaw else [start]:
                with suppress(StartOccupiedError):
                    entries.append((index, self._motion.enter(pose), at_rest(pose)))
        self._owners = np.array([each[0] for each in entries], np.int64)
        self._entries = [each[1] for each in entries]
        self._states = np.reshape([each[2] for each in entries], (-1, 6))

    def times_to(self, goal: Endpoint) -> Floats | None:
        """None if something covers the goal, so that each route ends somewhere else."""
        motion, times = self._motion, np.full(self._count, math.inf)
        try:
            motion.set_goal(goal)
        except GoalOccupiedError:
            return times
        if motion.regions[0].covered:
            return None
        motion.prepare(None, Budget(), None)
        costs = np.array([entry.cost + motion.estimate(entry.state) for entry in self._entries])
        order = np.lexsort((costs, self._owners))
        best = order[np.unique(self._owners[order], return_index=True)[1]]
        best = best[costs[best] < math.inf]
        if not len(best):
            return times
        entries, states = [self._entries[index] for index in best], self._states[best]
        firsts = np.array([entry.state for entry in entries])
        cells, ends = routes_from(
            motion.model, _Uppers(motion.heuristic), firsts, self._model.stride
        )
        rows = motion.path(cells)
        escapes = [entry.poses[:: self._model.stride] for entry in entries]
        sizes = np.array([len(escape) for escape in escapes])
        if sizes.any():
            rows = np.insert(rows, np.repeat(np.append(0, ends[:-1]), sizes), np.vstack(escapes), 0)
            ends += sizes.cumsum()
        width = min(rows.shape[1], len(goal))
        rows[np.append(0, ends[:-1])], rows[ends - 1, :width] = (
            states[:, : rows.shape[1]],
            goal[:width],
        )
        times[self._owners[best]] = self._model.of_routes(rows, ends, states, goal)
        return times
