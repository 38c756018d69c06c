"""The robot's behaviour: from goals, poses and sensing to a command on every cycle."""

import logging
import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, replace
from functools import partial
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from rtdp_planner.drive.body import Floats
from rtdp_planner.drive.follower import Follower
from rtdp_planner.drive.velocity import REST
from rtdp_planner.errors import InputError, MapError
from rtdp_planner.fleet.intent import Intent
from rtdp_planner.fleet.member import Member
from rtdp_planner.fleet.sections import overhang_of
from rtdp_planner.geometry import Pose
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.mapping.site import Site
from rtdp_planner.models.endpoints import Place
from rtdp_planner.navigation import jobs
from rtdp_planner.navigation.arrival import ArrivalEstimator
from rtdp_planner.navigation.blockage_history import BlockageHistory
from rtdp_planner.navigation.command import NO_GOAL, Command, Goal, State, failure
from rtdp_planner.navigation.driver import SurroundingsKeeper
from rtdp_planner.navigation.loop_delay import LoopDelay
from rtdp_planner.navigation.obstacle_memory import ObstacleMemory
from rtdp_planner.navigation.parts import Parts
from rtdp_planner.navigation.planning import Planning
from rtdp_planner.navigation.pose_history import PoseHistory
from rtdp_planner.navigation.progress import StandstillLog
from rtdp_planner.navigation.readings import SensorInputs
from rtdp_planner.navigation.slip_learner import SlipLearner
from rtdp_planner.navigation.stop_rules import StopRules
from rtdp_planner.navigation.task import Task
from rtdp_planner.navigation.worker import Worker
from rtdp_planner.navigation.world import World
from rtdp_planner.perception.perception import Perception
from rtdp_planner.planner import Planner
from rtdp_planner.risk.figures import Risk
from rtdp_planner.settings.declare import refuse_unknown
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.files import PARAMETERS, pick
from rtdp_planner.settings.node import NodeSettings
from rtdp_planner.settings.planning import Settings

T = TypeVar("T")

_PATH_PAUSE = 10.0  # seconds without a path request that end a trip which another node drives
_KEPT_BESIDE = 0.5  # metres round the body
_log = logging.getLogger(__name__)


class Navigator(SensorInputs):
    """Owns the goal, the sensing and every rule for stopping. One thread at a time may use it.

    Times are seconds on the caller's clock. Without a `worker` it plans within `step` and counts
    its work in backups, so the same inputs give the same commands. It takes any parameter by
    name, and `drive` is true unless it is given.
    """

    def __init__(
        self, grid: OccupancyMap | Planner | None, worker: Worker | None = None, **parameters: Any
    ) -> None:
        """`grid` may also be a `Planner`, whose map and settings the navigator then takes over."""
        planner = grid if isinstance(grid, Planner) else None
        self._parameters = {
            "drive": True,
            **(asdict(planner.settings) | asdict(planner.drive) if planner else {}),
        }
        settings, drive, options = self._checked(parameters)
        self._parameters |= parameters
        worker, world = worker or Worker(), World(settings, options)
        if isinstance(grid, OccupancyMap) and not worker.threaded:
            planner = Planner(grid, settings, world.files)
        if planner:
            planner.configure(settings, world.files)
            world.adopt(planner.terrain.given)
        self._world, self._planning = world, Planning(worker, world, planner)
        super().__init__(Perception(options, settings))
        self._poses, self.follower = PoseHistory(), Follower(drive, settings)
        self._memory, self._history = ObstacleMemory(), BlockageHistory(options.blockage_file)
        self._keeper, self._learner = SurroundingsKeeper(), SlipLearner()
        self._member, self._standstill = Member(), StandstillLog()
        self._arrival = ArrivalEstimator(world, self._planning, self.follower)
        self._planning.routes.set_drive(drive)
        self._delay = LoopDelay()
        self.command = NO_GOAL
        """The last one."""
        self.goal_count = 0
        self.is_paused = self._has_news = False
        self._task: Task | None = None
        self._outcome = NO_GOAL
        self._rules = StopRules(world, self._planning, self._poses, self._perception)
        self._time, self._is_new_goal, self._sensed_map = -math.inf, False, -1
        self._path_asked_at = self._passed_at = -math.inf
        if not planner and grid is not None:
            self.set_grid(0.0, "map", grid)  # type: ignore[arg-type]

    @property
    def settings(self) -> Settings:
        return self._world.settings

    @property
    def drive(self) -> DriveSettings:
        return self.follower.drive

    @property
    def options(self) -> NodeSettings:
        return self._world.options

    @property
    def planner(self) -> Planner:
        """The one beneath. With a planning thread, use it only through `call`."""
        return self._planning.routes.planner

    @property
    def path_planner(self) -> Planner:
        """The one that answers `find_path`."""
        return self._planning.routes.path_planner

    @property
    def site(self) -> Site:
        """The stations and zones of `site_file`."""
        return self._world.site

    @property
    def world_version(self) -> int:
        """Rises when a map, a mask, the costmap, a setting or a sensed obstacle changes."""
        return self._world.version + self._perception.marks_version

    @property
    def pose(self) -> Pose | None:
        """The last one, however old."""
        latest = self._poses.latest
        return latest and latest[1]

    @property
    def goal(self) -> Goal | None:
        return self._task.goal if self._task else None

    @property
    def risk(self) -> Risk | None:
        """Of the rest of the trip. A planning thread works it out in its spare time."""
        return self._task.leg.risk.risk if self._task else None

    @property
    def is_building(self) -> bool:
        """Whether a map is being inflated, or the kernels compiled."""
        return self._planning.is_building

    @property
    def needs_step(self) -> bool:
        """Without `drive`, whether a step now would say something new."""
        task, pose, is_due = self._task, self.pose, self._is_new_goal or self._has_news
        if not (task and pose) or self.options.drive or self._rules.check(self._time, True):
            return is_due
        return is_due or task.replanner.has_news(pose)

    def configure(self, **parameters: Any) -> None:
        """Change parameters, all or none. The robot drives on, or brakes within its limits."""
        settings, drive, options = self._checked(parameters)
        old = self.options
        changed = options.blockage_file != old.blockage_file
        history = BlockageHistory(options.blockage_file) if changed else self._history
        self._world.configure(settings, old if options == old else options)
        self._parameters, self._history = self._parameters | parameters, history
        self._perception.configure(options, settings)
        self.follower.configure(drive, settings)
        self._planning.routes.set_drive(drive)
        if not options.adapt:
            self._learner = SlipLearner()
        if self._task and options.map_frame != old.map_frame:
            self._end(Command("failed", "map_frame changed; send the goal again", "TF_ERROR"))
        elif self._task and (changed or options.drive != old.drive):
            self._task.leg.is_over, self._task = True, Task(self._task.goal, self._parts())
        self._planning.update_world()

    def set_grid(
        self,
        time: float,
        name: str,
        grid: OccupancyMap | None,
        lock: AbstractContextManager[Any] | None = None,
    ) -> None:
        """Replace or remove the `map`, the `costmap`, or a mask.

        Given the `lock` that guards the navigator, it takes that only once the grid is checked
        and copied. One thread must then make every change to grids and parameters.
        """
        if not (grid is None or isinstance(grid, OccupancyMap)):
            raise MapError(f"the {name} is a {type(grid).__name__}; give an OccupancyMap")
        store = self._world.prepare_grid(time, name, grid)
        with lock or nullcontext():
            store()
            self._planning.update_world()

    def patch_grid(self, time: float, name: str, row: int, column: int, data: ArrayLike) -> None:
        """Overwrite a rectangle of the `map` or the `costmap`."""
        self._world.patch(time, name, row, column, data)
        self._planning.update_world()

    def set_pose(self, time: float, pose: Sequence[float], stamp: float | None = None) -> None:
        """Take in a pose that came at `time`, and was measured at `stamp` if that is known."""
        self._check_clock(time)
        self._poses.add(time, pose, stamp)
        if self.options.adapt and (latest := self._poses.latest):
            self._learner.poses.append(latest)

    def expect_source(self, source: str) -> None:
        """Count a sensor as dead until it is heard."""
        self._perception.expect(source, self._time)

    def clear_obstacles(
        self,
        centre: Sequence[float] | None = None,
        distance: float = math.inf,
        outside: bool = False,
    ) -> None:
        """Forget the marks within a distance of a point, or beyond it, or all.

        Those beside the robot stay, as its sensors may be too near to find them again.
        """
        beside = self.pose and (self.pose[:2], self.follower.body.reach + _KEPT_BESIDE)
        self._perception.clear(centre, distance, outside, beside)
        self._memory.unpin()

    def set_goal(self, goal: Place, via: Sequence[Place] = ()) -> Goal:
        """Replace the goal: x, y and perhaps yaw, or a station. The robot passes `via` first."""
        return self._start(lambda: jobs.go_to(goal, via, self.site))

    def go_to_nearest(self, goals: Sequence[Place]) -> Goal:
        """Replace the goal with whichever of these is nearest, as the robot learns of the way."""
        return self._start(lambda: jobs.go_to_nearest(goals, self.site))

    def visit(self, goals: Sequence[Place], dwell: float = 0.0) -> Goal:
        """Replace the goal with a tour. The robot parks at each stop for `dwell` seconds."""
        return self._start(lambda: jobs.visit(goals, dwell, self.site))

    def pause(self) -> None:
        """Brake gently, and stand until `resume`, whatever goals come in between."""
        self.is_paused = self._has_news = True

    def resume(self) -> None:
        self.is_paused, self._has_news = False, True

    def cancel(self, reason: str = "the goal was cancelled") -> bool:
        """Drop the goal and stop. Says whether there was one."""
        had_goal = self._task is not None
        if had_goal:
            self._end(Command("waiting", reason))
        return had_goal

    def fail(self, error: BaseException) -> None:
        """A goal came that cannot be used. Its sender wants the last one no more, so it stops."""
        self.goal_count += 1
        self._end(failure(error))

    def intent(self) -> Intent | None:
        """For the other robots to `hear`. The same until the next is due; None without a pose."""
        if "map" not in self._world.grids or self._rules.check_pose(self._time):
            return None
        fields = self._task.turns.fields if self._task else {}
        return self._member.intent(self.command.velocity, self.command.trajectory, fields)

    def hear(self, intent: Intent | None) -> str:
        """Take in another robot's intent. Says what is wrong with it, if anything is."""
        self._introduce()
        return self._member.hear(intent)

    def set_fault(self, key: str, reason: str, state: State = "waiting", error: str = "") -> None:
        """Hold the robot for a reason that only the caller can know, until an empty one lifts it.

        The key `pose` holds nothing, and explains why there is no fresh pose.
        """
        self._rules.set_fault(key, reason, state, error)

    def step(self, time: float, pose: Sequence[float] | None = None) -> Command:
        """One cycle. A pose that cannot be used stops the robot and raises a `PoseError`."""
        if pose is not None:
            try:
                self.set_pose(time, pose)
            except InputError:
                self.follower.stop()
                raise
        self._check_clock(time)
        delay, follower = self._delay, self.follower
        gap = max(time - self._time, 0.0)
        dt = delay.measure(gap, 1 / self.options.rate, follower.velocity != REST)
        follower.hold = delay.seconds
        follower.speed_share = min(delay.speed_limit / follower.limits.speed, 1.0)
        self._time = time
        self._take_in()
        task, command = self._task, self._rules.check(time, self._task is not None)
        if task is None:
            idle = command and (command.state == "failed" or self._outcome is NO_GOAL)
            command = command if command and idle else self._outcome
        else:
            if self._is_new_goal:
                self._memory.begin(time, self.options.obstacle_lifetime)
            if command:
                task.hold()
            command = command or task.step(time, self.pose, dt, self.is_paused)  # type: ignore[arg-type]
            if not self._planning.is_building:
                command = task.supervise(time, self.pose, command, dt)
            if self.options.drive and self.pose:
                where = self.pose, task.progress(time), self._history
                command = self._arrival.annotated(command, time, *where)
            if command.state in ("arrived", "failed"):
                self._end(command)
        if command.pending and self.command.state == "planning":  # it holds back nothing new
            command = replace(command, pending=False)
        self._is_new_goal = self._has_news = False
        obeyed_at = time + self.drive.reaction_time
        self._poses.commanded(obeyed_at, command.velocity, self.follower.limits)
        if not command.pending:
            self.command = command
            self._learn(time, command)
            has_goal = task is not None and not self.is_paused
            self._standstill.observe(time, command, has_goal, self.options.drive)
        return command

    def find_path(
        self,
        start: Place | None,
        goal: Place,
        timeout: float,
        cancel: Callable[[], bool] | None = None,
        **options: Any,
    ) -> "Future[Command]":
        """Plan from a pose, or the robot's, beside the trip. `options` go to `Planner.plan`."""
        self._path_asked_at = self._time
        self._update_planner()
        if refusal := self._rules.check_path_request(self._time, start is None):
            return Worker().submit(lambda: refusal)
        ends = (self.pose or ()) if start is None else start, goal
        job = partial(self._planning.routes.find_path, *ends, timeout, cancel, self.options)
        return self._planning.submit(partial(job, **options))

    def call(self, function: Callable[[Planner], T]) -> "Future[T]":
        """Run a function on the planner, with all that the navigator knows by now."""
        self._update_planner()
        return self._planning.submit(partial(self._planning.routes.call, function))

    def trials(self) -> list[Floats]:
        """The steps that RTDP's trials took in the last cycle, each as rows of x and y."""
        return self.follower.trials()

    def figures(self) -> dict[str, object]:
        """What the status says besides the last command's plan."""
        task, plan, figures = self._task, self.command.plan, self._learner.figures()
        figures["paused"] = self.is_paused
        if self._member.is_active:
            figures["robots_heard"] = len(self._member.roster.live)
            figures["waiting_for"] = ", ".join(self.command.waiting_for)
        if task:
            figures |= jobs.figures(task.goal)
        if task and plan:
            figures |= task.leg.risk.figures(self._time, plan)
        if task and self.options.drive:
            figures["contact_probability"] = self.command.contact_probability
            figures["movers"] = len(set(self.tracks(self._time)[:, 7]))
            figures |= {"loop_delay": self._delay.seconds, "speed_share": self.follower.speed_share}
            figures["control_backups"] = self.follower.local_planner.backups
        return figures

    def _checked(self, changes: dict[str, Any]) -> tuple[Settings, DriveSettings, NodeSettings]:
        refuse_unknown(changes, PARAMETERS)
        values = self._parameters | changes
        return pick(Settings, values), pick(DriveSettings, values), pick(NodeSettings, values)

    def _start(self, make: Callable[[], Goal]) -> Goal:
        try:
            fresh = make()
        except InputError as error:
            self.fail(error)
            raise
        self._retire(Command("failed", "a new goal has replaced this one", "UNKNOWN"))
        self._planning.update_world(at_once=True)  # the goal may be meant for the newest map
        self._task, self._is_new_goal = Task(fresh, self._parts()), True
        self.goal_count += 1
        return fresh

    def _introduce(self) -> None:
        member, follower = self._member, self.follower
        member.name, member.map_id = self.options.robot_name or "unnamed", self._world.map_id
        member.radius, member.speed = follower.body.reach, follower.limits.speed
        member.overhang = overhang_of(follower.body)
        member.is_active |= bool(self.options.robot_name)

    def _parts(self) -> Parts:
        sensing = self._poses, self._perception, self._memory, self._history
        driving = self.follower, self._keeper, self._member
        return Parts(self._world, self._planning, *sensing, *driving)

    def _take_in(self) -> None:
        world = self._world
        self._planning.update_world()
        if world.map_version != self._sensed_map and "map" in world.grids:
            self._sensed_map = world.map_version
            self._perception.set_map(world.grids["map"])
        self._planning.begin_cycle(bool(self._readings))
        self._take_in_readings()
        if pose := self.pose:
            self._introduce()
            self._member.advance(self._time, pose, self.command.velocity)
        if self._task is None and self._time - self._path_asked_at > _PATH_PAUSE:
            self._memory.begin(self._time, self.options.obstacle_lifetime)

    def _update_planner(self) -> None:
        self._planning.update_world(at_once=True)
        if self._task is None or not self.options.drive:  # a trip passes them on at its own pace
            self._take_in_readings()
            self._parts().obstacles()

    def _take_in_readings(self) -> None:
        if not self._planning.is_building:  # else their kernels would wait for the compiler
            self._readings.take_in(self._poses, self.options.pose_timeout)

    def _check_clock(self, time: float) -> None:
        if not math.isfinite(time):
            raise InputError(f"the time is {time}; give finite seconds")
        if time < self._time - 1e-3:
            reason = f"time jumped back by {self._time - time:.3g} s; send the goal again"
            self._poses.clear()
            self._world.restart_clock(time)
            self._perception.restart_clock(time)
            self._time = self._passed_at = self._standstill.logged_at = time
            self._path_asked_at = -math.inf
            if self._task:
                self._end(Command("failed", reason, "TF_ERROR"))

    def _end(self, outcome: Command) -> None:
        """Stop the robot, and say why until the next goal."""
        self._outcome = self.command = outcome
        obeyed_at = self._time + self.drive.reaction_time
        self._poses.commanded(obeyed_at, self.follower.stop(), self.follower.limits)
        self._retire(outcome)

    def _retire(self, outcome: Command) -> None:
        task, self._task = self._task, None
        if task:
            task.goal.outcome, task.leg.is_over = outcome, True
            if self._history.path:
                self._planning.submit(partial(_save, self._history))

    def _learn(self, time: float, command: Command) -> None:
        if self.pose and time - self._passed_at >= 1.0:
            self._passed_at = time
            self._history.passed(self.pose)
        if self.options.adapt:
            told = command.velocity if self.options.drive else command.action
            self._learner.commands.append((time, told))
            self._learner.update(time, self.options, self._world.grids.get("slip"), self.call)
            if self._learner.has_new_lesson() and self._task:
                self._task.replanner.ask_again()


def _save(history: BlockageHistory) -> None:
    try:
        history.save()
    except InputError as error:
        _log.warning("the blockage history was not saved: %s", error)
