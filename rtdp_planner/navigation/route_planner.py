"""All that runs on the planning thread: edits, the goal's solve, and what control is handed."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from rtdp_planner.drive.body import Floats
from rtdp_planner.drive.follower import warm_up
from rtdp_planner.drive.local_map import Frame, LocalMap, LocalMapper, Singles, frame_of, window
from rtdp_planner.drive.time_model import TimeModel
from rtdp_planner.errors import GoalOccupiedError, MapError, PlannerError, StartOccupiedError
from rtdp_planner.fleet import sections
from rtdp_planner.fleet.intent import Intent
from rtdp_planner.geometry import Pose
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.mapping.terrain import Files
from rtdp_planner.models.endpoints import Endpoint, Goals, Place
from rtdp_planner.navigation.command import Command, State, failure
from rtdp_planner.navigation.kept_route import KeptRoute
from rtdp_planner.navigation.risk_monitor import RiskMonitor
from rtdp_planner.navigation.worker import Worker
from rtdp_planner.navigation.world import Edit
from rtdp_planner.perception.perception import Perception
from rtdp_planner.plan import STOP, Plan
from rtdp_planner.planner import Planner, without_files
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.node import NodeSettings
from rtdp_planner.settings.planning import Settings
from rtdp_planner.solvers.base import Step

T = TypeVar("T")

AT_GOAL = "the robot is at the goal"
PLANNING = Command("planning", "the solver is at work")

_ESCAPING = "the robot is in inflation or a keepout zone, and escapes by the shortest safe way"
_MAP_ALONE_SECONDS = 0.5
_MARGIN = 2.0  # metres of detour for which control gets values, to pass people by
# What a second of solve_time stands for where work is counted: with the wave, and without.
_BACKUPS_PER_SECOND = 400_000_000, 8_000_000
_NO_POINTS = np.empty((0, 2))
_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Leg:
    """The way to one pose of a goal. The fields from `map_route` on are the planning thread's."""

    targets: Goals
    """The nearest will do."""
    target: Endpoint
    """The one that the robot's route leads to."""
    is_over: bool = False
    map_route: Floats | None = None
    """The route on the map alone, if sensed obstacles were there from the start."""
    had_route: bool = False
    """A blockage is worth waiting out only if the map itself has a route."""
    is_solved: bool = False
    steps: int = 0
    stepped_at: float = -math.inf
    """With `step_delay`: the sweeps or trials so far, and the monotonic time of the last."""
    risk: RiskMonitor = field(default_factory=RiskMonitor)
    kept: KeptRoute = field(default_factory=KeptRoute)


@dataclass(frozen=True, eq=False)
class Request:
    """What should the robot do from here?"""

    leg: Leg
    pose: Pose
    time: float
    version: int
    obstacles: Floats
    options: NodeSettings
    radius: float
    """Metres round the robot that control needs; 0 if it does not drive."""
    route: Floats | None = None
    """What is left of the one that a car, or a robot that docks, keeps to."""
    width: float = 0.0
    """Up to how many metres the width of the way is measured; 0 outside a fleet."""
    seconds: float = math.inf
    """Of planning, if that is less than `solve_time`."""
    robots: Sequence[Intent] = ()
    """Those that are among the obstacles."""


@dataclass(frozen=True, eq=False)
class Result:
    """The answer. Nothing in it changes afterwards."""

    request: Request
    command: Command
    settings: Settings | None = None
    local: LocalMap | None = None
    values: tuple[Frame, Singles] | None = None
    route: Floats | None = None
    """The plan's route with its widths, as an intent gives it."""

    @property
    def is_final(self) -> bool:
        """Whether more time would change nothing."""
        plan = self.command.plan
        return not self.command.step and not (plan and plan.status == "not_converged")


@dataclass(frozen=True, eq=False)
class Loss:
    """An error has left the planner in doubt, so it must be built anew."""

    reason: str
    """Why it cannot be from this version of the world; empty if it may."""
    version: int


class RoutePlanner:
    """Control appends to `edits`, sets `request`, and reads `result` and `loss`."""

    def __init__(self, worker: Worker, planner: Planner | None = None) -> None:
        self.edits: deque[tuple[int, Edit]] = deque()
        """Each with the version of the world that it belongs to."""
        self.request: Request | None = None
        self.result: Result | None = None
        self.loss: Loss | None = None
        self._worker, self._mapper, self._planner = worker, LocalMapper(), planner
        self._path_planner: Planner | None = None
        self._files: Files = planner.terrain.files if planner else {}
        """The last planner's, so that the next needs no file that may have been damaged since."""
        self._drive = DriveSettings()
        self._queued: Future[None] | None = None
        self._assessing: Future[None] | None = None

    @property
    def planner(self) -> Planner:
        if self._planner is None:
            reason = self.loss and self.loss.reason
            raise MapError(reason or "there is no map; publish one, or set the map parameter")
        return self._planner

    @property
    def path_planner(self) -> Planner:
        """Its solution is its own, so that a path request leaves the goal's alone."""
        self._path_planner = self._path_planner or self.planner.with_own_goal()
        return self._path_planner

    def set_drive(self, drive: DriveSettings) -> None:
        self._drive = drive
        if planner := self._planner:
            planner.drive = drive

    def apply_edits(self) -> None:
        while self.edits:
            version, edit = self.edits.popleft()
            try:
                if isinstance(edit, tuple):
                    self._planner = self._path_planner = None
                    self._planner = Planner(*edit[:2], {**self._files, **edit[2]})
                    self._planner.drive = self._drive
                    self._planner.warm_up(thorough=self._worker.threaded)
                elif self._planner:
                    edit(self._planner)
                self._files = self._planner.terrain.files if self._planner else self._files
            except Exception as error:
                self._planner, self.loss = None, Loss(_failure(error).reason, version)

    def call(self, function: Callable[[Planner], T]) -> T:
        self.apply_edits()
        return function(self.planner)

    def prepare(self, pose: Pose, radius: float) -> bool:
        """Apply the edits and cut the local map ahead of a request. Says if there was any need."""
        had_edits, fields = bool(self.edits), self._mapper.count
        self._worker.submit(partial(self.call, lambda p: self._mapper.cut(p.terrain, pose, radius)))
        return had_edits or fields != self._mapper.count

    def resume(self) -> None:
        """Have `work` run, unless it is waiting to already."""
        if not self._worker.threaded:
            self.work()
        elif not self._queued or self._queued.running() or self._queued.done():
            self._queued = self._worker.submit(self.work)

    def work(self) -> None:
        """Answer the newest request. On a thread, go on until it is solved or another job waits."""
        while self._answer_if_open() and self._worker.threaded:
            if self._worker.has_waiting_jobs:
                if self.result and not self.result.is_final:
                    self.resume()
                return

    def assess(self, time: float) -> None:
        """Have the thread renew the risk figures when they are due. Any other job goes first."""
        idle = self._assessing is None or self._assessing.done()
        if self._worker.threaded and idle and self._risk_due(time):
            self._assessing = self._worker.submit(partial(self._assess, time))

    def _risk_due(self, time: float) -> tuple[RiskMonitor, Plan] | None:
        result = self.result
        if not (result and result.is_final and (plan := result.command.plan)):
            return None
        risk, period = result.request.leg.risk, 1 / result.request.options.display_rate
        return (risk, plan) if risk.is_due(time, plan, period) else None

    def _assess(self, time: float) -> None:
        if not self._worker.has_waiting_jobs and (due := self._risk_due(time)):
            due[0].update(time, self.planner, due[1], lambda: self._worker.has_waiting_jobs)

    def find_path(
        self,
        start: Place,
        goal: Place,
        timeout: float,
        cancel: Callable[[], bool] | None,
        options: NodeSettings,
        **extra: Any,
    ) -> Command:
        """A path request, in slices between which the goal's own solve goes on."""
        began, slices = time.monotonic(), 0
        try:
            while True:
                self.apply_edits()
                seconds = min(options.solve_time, timeout)
                command = self._plan(
                    self.path_planner, start, (goal,), seconds, cancel=cancel, **extra
                )
                slices += 1
                spent = time.monotonic() - began if self._worker.threaded else slices * seconds
                if (
                    not (command.plan and command.plan.status == "not_converged")
                    or spent >= timeout
                ):
                    return command
                self._answer_if_open()
        except Exception as error:
            return _failure(error)

    def _answer_if_open(self) -> bool:
        """Make one slice of the solve, if the newest request needs one."""
        request, result = self.request, self.result
        self.apply_edits()
        if request is None or request.leg.is_over:
            return False
        if result and result.request is request and result.is_final:
            return False
        if (
            self._worker.threaded
            and time.monotonic() - request.leg.stepped_at < request.options.step_delay
        ):
            time.sleep(0.005)
            return True
        try:
            self.result = self._answer(request)
        except Exception as error:
            self.result = Result(request, _failure(error))
            if not isinstance(error, PlannerError):
                self._planner, self.loss = None, Loss("", request.version)
        self._worker.on_result()
        return True

    def _answer(self, request: Request) -> Result:
        planner, leg, options = self.planner, request.leg, request.options
        if request.radius and len(request.obstacles) and not leg.had_route:
            self._plan_on_map_alone(request, keep_costmap=True)
        seconds = min(request.seconds, options.solve_time)
        if options.step_delay and not leg.is_solved:
            command = self._step_slowly(request)
        else:
            extra = {"cancel": lambda: leg.is_over, "margin": _MARGIN if request.radius else 0.0}
            command = self._plan(planner, request.pose, leg.targets, seconds, **extra)
        if request.radius and (request.route is not None or not planner.settings.can_spin):
            command = leg.kept.answer(command, request.route, request.version)
        if command.error and not leg.had_route:
            self._plan_on_map_alone(request, keep_costmap=False)
            command = command if leg.had_route else replace(command, state="failed")
        result = Result(request, command, planner.settings)
        leg.had_route |= command.state in ("following", "arrived")
        leg.is_solved |= result.is_final
        if not request.radius:
            return result
        local = self._mapper.cut(planner.terrain, request.pose, request.radius)
        result = replace(result, local=local)
        if request.width and command.plan and len(cells := command.plan.cells):
            route = sections.measured(cells, planner.terrain, request.width, request.robots)
            result = replace(result, route=route)
        box = window(planner.grid, request.pose, request.radius).overlap(planner.grid.box)
        if box and command.plan and len(command.plan.cells) and not planner.settings.has_heading:
            frame = frame_of(planner.grid, box, planner.grid.resolution)
            return replace(result, values=(frame, np.ascontiguousarray(planner.values(box))))
        return result

    def _plan(
        self,
        planner: Planner,
        start: Place,
        goals: Sequence[Place],
        seconds: float,
        **options: Any,
    ) -> Command:
        """Plan for a slice of time, and say what that means for the robot."""
        if seconds < math.inf and self._worker.threaded:
            options["deadline"] = seconds
        elif seconds < math.inf:
            rate = _BACKUPS_PER_SECOND[planner.settings.heuristic != "wave"]
            options["max_backups"] = math.ceil(seconds * rate)
        try:
            plan = planner.plan(start, *goals, **options)
        except (StartOccupiedError, GoalOccupiedError) as error:
            return failure(error, "waiting")
        if plan.status in ("unreachable", "too_risky"):
            return Command("waiting", plan.reason, "NO_VALID_PATH", plan)
        if plan.arrived:
            return Command("arrived", AT_GOAL, plan=plan)
        state: State = "planning" if plan.action == STOP else "following"
        reason = _ESCAPING if plan.escaping else plan.reason
        return Command(state, reason, plan=plan, action=plan.action)

    def _plan_on_map_alone(self, request: Request, keep_costmap: bool) -> None:
        planner, leg = self.planner, request.leg
        obstacles, costmap = planner.terrain.obstacles, planner.terrain.costmap
        if not len(obstacles) and (keep_costmap or costmap is None):
            return
        planner.set_obstacles(_NO_POINTS)
        planner.set_costmap(costmap if keep_costmap else None)
        try:
            command = self._plan(planner, request.pose, leg.targets, _MAP_ALONE_SECONDS)
        finally:
            planner.set_costmap(costmap)
            planner.set_obstacles(obstacles)
        leg.had_route = not command.error
        if command.plan and len(command.plan.cells):
            leg.map_route = command.plan.cells

    def _step_slowly(self, request: Request) -> Command:
        """With `step_delay`: one sweep or trial, which is then drawn."""
        leg, steps = request.leg, list[Step]()
        stop = {"cancel": lambda: leg.is_over or bool(steps), "on_step": steps.append}
        command = self._plan(self.planner, request.pose, leg.targets, math.inf, **stop)
        if not (steps and command.plan and command.plan.status == "cancelled"):
            return command
        leg.steps, leg.stepped_at = leg.steps + 1, time.monotonic()
        return replace(PLANNING, step=replace(steps[-1], index=leg.steps))


def compile_kernels(settings: Settings) -> None:
    """So that no cycle waits for the compiler. This uses the wait for a map."""
    plain = without_files(settings).updated({"resolution": 0.0})
    Planner(OccupancyMap(np.zeros((32, 32), np.int8), 0.5), plain).warm_up()
    Perception.warm_up()
    TimeModel.warm_up()
    warm_up()
    sections.warm_up()


def _failure(error: Exception) -> Command:
    if not isinstance(error, PlannerError):
        _log.error("the planner has failed", exc_info=error)
    return failure(error)
