"""All that runs on the planner's thread. No ROS here."""

import gc
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.calibration.adaptive import Adapter, Lesson
from rtdp_planner.calibration.observer import Timed
from rtdp_planner.drive.follower import Follower
from rtdp_planner.errors import GoalOccupiedError, MapError, StartOccupiedError
from rtdp_planner.geometry import Pose
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.plan import STOP
from rtdp_planner.planner import Planner
from rtdp_planner.ros.outlook import Outlook
from rtdp_planner.ros.trip import Report, State, Trip, failure
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.planning import Settings
from rtdp_planner.solvers.base import Step

Edit = Callable[["Engine"], object]

_NO_POINTS = np.empty((0, 2))
_PROBE_SECONDS = 0.5
_AT_GOAL = "the robot is at the goal"
_ESCAPING = "the robot is in inflation or a keepout zone, and escapes by the shortest safe way"


@dataclass(frozen=True)
class Question:
    """What should the robot do from here?"""

    trip: Trip
    pose: Pose
    deadline: float | None
    dt: float = 0.0
    from_rest: bool = True
    on_step: Callable[[Step], None] | None = None


class Engine:
    """Owns the planner and the follower."""

    def __init__(self) -> None:
        self.outlook = Outlook()
        self._planner: Planner | None = None
        self._adapter: tuple[object, Adapter] | None = None
        self._follower: Follower | None = None
        self._costmap: OccupancyMap | None = None
        self._points: NDArray[np.float64] = _NO_POINTS

    @property
    def planner(self) -> Planner:
        if self._planner is None:
            raise MapError("there is no usable map; publish one, or set the map parameter")
        return self._planner

    @property
    def revision(self) -> int:
        """Changes with the planner's values. Any thread may read it."""
        return planner.revision if (planner := self._planner) else 0

    def apply(self, edits: Iterable[Edit]) -> None:
        """Make the edits. If one fails the planner is dropped, as it no longer knows the world."""
        try:
            for edit in edits:
                edit(self)
        except Exception:
            self._planner = None
            raise

    def compile(self, settings: Settings) -> None:
        """Use the wait for a map to compile the kernels."""
        plain = replace(
            settings, resolution=0.0, keepout_mask="", speed_mask="", lane_mask="", slip_mask=""
        )
        Planner(OccupancyMap(np.zeros((32, 32), np.int8), 0.5), plain).warm_up()

    def build(self, grid: OccupancyMap, settings: Settings) -> None:
        self._planner, self._costmap, self._points = None, None, _NO_POINTS
        self._adapter = None
        self._planner = Planner(grid, settings)
        self._planner.warm_up()

    def settle(self) -> None:
        """A full collection over numba's objects holds the GIL for several cycles. Have it now."""
        gc.unfreeze()
        gc.collect()
        gc.freeze()

    def configure(self, settings: Settings) -> None:
        self.planner.configure(settings)
        self.planner.warm_up()

    def set_drive(self, drive: DriveSettings | None) -> None:
        self._follower = Follower(drive, self.planner.settings) if drive else None

    def set_costmap(self, grid: OccupancyMap | None) -> None:
        self.planner.set_costmap(grid)
        self._costmap = grid

    def set_mask(self, name: str, mask: OccupancyMap) -> None:
        self.planner.set_mask(name, mask)
        if name == "slip":
            self._adapter = None

    def adapt(self, poses: list[Timed], commands: list[Timed]) -> Lesson | None:
        """Learn from the robot's moves. On another grid or model the counts start again."""
        if (planner := self._planner) is None:
            return None
        basis = planner.grid.geometry, planner.settings.motion, planner.settings.slip_mask
        if self._adapter is None or self._adapter[0] != basis:
            self._adapter = basis, Adapter(planner)
        return self._adapter[1].learn(poses, commands)

    def set_obstacles(self, points: NDArray[np.float64]) -> None:
        self.planner.set_obstacles(points)
        self._points = points

    def route(self, question: Question) -> Report:
        """Plan, and say what that means for the robot."""
        trip = question.trip
        try:
            plan = self.planner.plan(
                question.pose,
                trip.goal,
                deadline=question.deadline,
                cancel=trip.over.is_set,
                on_step=question.on_step,
            )
        except (StartOccupiedError, GoalOccupiedError) as error:
            return failure(error, "waiting")
        if plan.status in ("unreachable", "too_risky"):
            return Report("waiting", plan.reason, "NO_VALID_PATH", plan)
        if plan.arrived:
            return Report("arrived", _AT_GOAL, plan=plan)
        state: State = "planning" if plan.action == STOP else "following"
        return Report(
            state, _ESCAPING if plan.escaping else plan.reason, plan=plan, action=plan.action
        )

    def steer(self, question: Question) -> Report:
        """`route`, with a velocity and the risk, and a blockage that will not pass as a failure."""
        report = self._steer(question)
        course = self.planner.trip_policy() if report.plan and len(report.plan.path) else None
        return replace(report, forecast=self.outlook.note(question.trip, report.plan, course))

    def _steer(self, question: Question) -> Report:
        report = self.route(question)
        if report.error:
            passing = question.trip.patient or self._open_on_the_map(question)
            return report if passing else replace(report, state="failed")
        follower, plan = self._follower, report.plan
        if follower is None or plan is None:
            return report
        if question.from_rest:
            follower.stop()
        terrain = self.planner.terrain
        velocity = follower.command(question.pose, plan, question.trip.goal, terrain, question.dt)
        if follower.done:
            return Report("arrived", _AT_GOAL, plan=plan)
        if follower.reason:
            return Report("waiting", follower.reason, "NO_VALID_PATH", plan, velocity=velocity)
        if plan.arrived:
            report = replace(report, state="following", reason="parking at the goal")
        return replace(report, velocity=velocity)

    def _open_on_the_map(self, question: Question) -> bool:
        """Whether only obstacles from the costmap and the laser are in the way."""
        if self._costmap is None and not len(self._points):
            return False
        self.planner.set_costmap(None)
        self.planner.set_obstacles(_NO_POINTS)
        try:
            return not self.route(Question(question.trip, question.pose, _PROBE_SECONDS)).error
        finally:
            self.planner.set_costmap(self._costmap)
            self.planner.set_obstacles(self._points)
