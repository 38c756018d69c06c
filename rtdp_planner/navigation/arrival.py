"""The time that is left of a goal, worked out on the planning thread and counted down between."""

import logging
import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rtdp_planner.drive.body import Floats
from rtdp_planner.drive.follower import Follower
from rtdp_planner.drive.time_model import TimeModel
from rtdp_planner.drive.velocity import REST
from rtdp_planner.errors import PlannerError
from rtdp_planner.geometry import Pose
from rtdp_planner.mapping.masks import MASKS
from rtdp_planner.models.endpoints import Goals
from rtdp_planner.navigation.arrival_margin import ArrivalMargin, Promise, standard_error
from rtdp_planner.navigation.blockage import Blockage
from rtdp_planner.navigation.blockage_history import BlockageHistory
from rtdp_planner.navigation.command import Command, Goal
from rtdp_planner.navigation.planning import Planning
from rtdp_planner.navigation.world import World
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.solvers.budget import Budget
from rtdp_planner.travel import Router, route_of

_PERIOD = 0.2  # seconds between estimates
_RENEWAL = 10.0  # seconds until a changed costmap is measured, or a leg without a route is tried
_LEGS, _SLICE = 25, 0.02  # later legs that one estimate plans, and the seconds it has on a thread
_SPARSE = 0.5  # metres between the points of a later leg that are checked for known blockages
_log = logging.getLogger(__name__)


class Progress(NamedTuple):
    """How far a goal has got."""

    goal: Goal
    route: Floats | None
    """What is left of the way to the next pose; None unless the robot is on it."""
    blockage: Blockage | None
    """The one that it waits for."""
    dwell_left: float | None
    """At a stop."""
    is_paused: bool


class _Estimate(NamedTuple):
    time: float
    poses_left: int
    first: float
    """Seconds to the next pose."""
    later: float
    """Seconds of driving from there on."""
    points: Floats
    """Along the whole way."""
    is_whole: bool
    """Whether every later leg has been planned."""


@dataclass
class _Countdown:
    """Control's, for one goal."""

    goal: Goal
    time: float
    asked_at: float = -math.inf
    job: "Future[_Estimate] | None" = None
    estimate: _Estimate | None = None
    first: float = 0.0
    """What is left of the estimate's."""
    spread: tuple[float, bool] = (0.0, False)
    promise: Promise | None = None
    was_paused: bool = False


@dataclass
class _Tour:
    """The planning thread's: the legs after the first."""

    key: object
    time: float
    state: Floats
    """At the end of the last leg that is planned."""
    poses_left: int
    legs: deque[tuple[float, Floats]] = field(default_factory=deque)
    router: Router | None = None


class ArrivalEstimator:
    """Lasts from goal to goal."""

    def __init__(self, world: World, planning: Planning, follower: Follower) -> None:
        self._world, self._planning, self._follower = world, planning, follower
        self._margin = ArrivalMargin()
        self._countdown: _Countdown | None = None
        self._model: TimeModel | None = None
        self._model_key: object = None
        self._model_version, self._model_time = -1, -math.inf
        self._tour: _Tour | None = None

    def annotated(
        self,
        command: Command,
        time: float,
        pose: Pose,
        progress: Progress,
        history: BlockageHistory,
    ) -> Command:
        """The command with its `seconds_left` and `seconds_left_95`."""
        goal, now = progress.goal, self._countdown
        self._countdown = now = now if now and now.goal is goal else _Countdown(goal, time)
        now.was_paused |= progress.is_paused
        now.first = max(now.first - (time - now.time) * (command.velocity != REST), 0.0)
        now.time = time
        if command.state == "arrived":
            if now.promise and not now.was_paused:
                self._margin.learn(now.promise, time)
            return replace(command, seconds_left=0.0, seconds_left_95=0.0)
        self._ask_if_due(now, pose, progress)
        blockage = progress.blockage
        waiting = (blockage.point, _waited(blockage, time)) if blockage else None
        if estimate := _answer(now):
            now.estimate, now.first = estimate, max(estimate.first - (time - estimate.time), 0.0)
            if (seconds := estimate.first + estimate.later) < math.inf:
                sigma = standard_error(seconds, self._world.settings.has_heading)
                now.spread = self._margin.spread(sigma, estimate.points, history, waiting)
        estimate = now.estimate
        if command.state == "failed" or not estimate or estimate.later == math.inf:
            return replace(command, seconds_left=None)
        seconds = estimate.later + goal.dwell * len(goal.stops)
        if progress.dwell_left is not None:
            seconds -= goal.dwell - progress.dwell_left
        elif estimate.poses_left == len(goal.ahead):
            seconds += now.first
        seconds += history.expected_wait(*waiting) if waiting else 0.0
        if not now.promise and estimate.is_whole:
            now.promise = Promise(time + seconds, *now.spread)
        latest = seconds + self._margin.scaled(*now.spread)
        return replace(command, seconds_left=seconds, seconds_left_95=latest)

    def _ask_if_due(self, now: _Countdown, pose: Pose, progress: Progress) -> None:
        follower, goal, world, time = self._follower, now.goal, self._world, now.time
        is_known = now.estimate and now.estimate.poses_left == len(goal.ahead)
        planning = self._planning
        period = _PERIOD * (6 if planning.has_planned else 3 if planning.has_scan else 1)
        # Parking keeps to the moves that it has begun, so the last estimate holds.
        holds = follower.is_parking or time - now.asked_at < period - 1e-6
        if now.job or progress.route is None or (is_known and holds):
            return
        if (route := follower.tracker.route if follower.tracker else progress.route) is None:
            return
        masks = (id(world.grids.get(name)) for name in MASKS)
        key = world.settings, follower.drive, world.map_version, *masks
        model = partial(self._current_model, time, key, world.version, follower.drive)
        state = np.array([*pose, *follower.velocity])
        job = partial(self._work, time, model, (goal, key), state, route, goal.ahead, len(goal.via))
        now.job, now.asked_at = self._planning.submit(job), time

    def _current_model(
        self, time: float, key: object, version: int, drive: DriveSettings
    ) -> TimeModel:
        model, terrain = self._model, self._planning.routes.planner.terrain
        is_old = version != self._model_version and abs(time - self._model_time) > _RENEWAL
        if not model or is_old or key != self._model_key or terrain is not model.terrain:
            self._model = model = TimeModel(terrain, drive, np.empty((0, 2)))
            self._model_key, self._model_version, self._model_time = key, version, time
        return model

    def _work(
        self,
        time: float,
        current_model: Callable[[], TimeModel],
        key: object,
        state: Floats,
        route: Floats,
        poses: Goals,
        vias: int,
    ) -> _Estimate:
        """On the planning thread. The first `vias` poses are passed, and the others parked at."""
        model, tour = current_model(), self._tour
        first = model.seconds(route, state, () if vias else poses[0])
        is_cut = tour and any(seconds == math.inf for seconds, _ in tour.legs)
        if tour and (tour.key != key or (is_cut and abs(time - tour.time) > _RENEWAL)):
            tour = None
        if not tour or tour.poses_left - len(poses) > len(tour.legs):
            self._tour = tour = _Tour(key, time, state, len(poses))
        for _ in range(tour.poses_left - len(poses)):
            tour.legs.popleft()
        tour.poses_left = len(poses)
        self._plan_legs(model, tour, poses, vias)
        unplanned = list(pairwise(poses[len(tour.legs) :]))
        later = sum(math.dist(a[:2], b[:2]) for a, b in unplanned) / model.settings.max_speed
        later += sum(seconds for seconds, _ in tour.legs)
        points = np.vstack([_sparse(route, model), *(points for _, points in tour.legs)])
        return _Estimate(time, len(poses), first, later, points, not unplanned)

    def _plan_legs(self, model: TimeModel, tour: _Tour, poses: Goals, vias: int) -> None:
        budget = Budget(_SLICE if self._planning.threaded else None)
        for index in range(len(tour.legs) + 1, len(poses))[:_LEGS]:
            tour.router = tour.router or self._planning.routes.planner.router()
            start = tuple(tour.state[:3].tolist())
            route = route_of(tour.router, start, poses[index], cancel=lambda: bool(budget.spent()))
            if route is not None:
                seconds = model.seconds(route, tour.state, poses[index] if index >= vias else ())
                tour.legs.append((seconds, _sparse(route, model)))
            elif budget.spent():
                return
            else:
                tour.legs.append((math.inf, np.empty((0, 2))))
        if len(tour.legs) + 1 == len(poses):
            tour.router = None


def _answer(now: _Countdown) -> _Estimate | None:
    """The job's, once."""
    if not (now.job and now.job.done()):
        return None
    job, now.job = now.job, None
    # The status already tells of a planner that is lost.
    if (error := job.exception()) and not isinstance(error, PlannerError):
        _log.error("the time left is not known", exc_info=error)
    return None if error else job.result()


def _sparse(route: Floats, model: TimeModel) -> Floats:
    cells = 1 if model.settings.has_heading else _SPARSE / model.terrain.grid.resolution
    return route[:: max(int(cells), 1), :2]


def _waited(blockage: Blockage, time: float) -> float:
    return 0.0 if blockage.seen_at in (None, -math.inf) else time - blockage.seen_at
