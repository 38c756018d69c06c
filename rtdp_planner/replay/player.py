"""A navigator that is stepped through a bag, at the poses that were recorded."""

import logging
import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from rtdp_planner.calibration.bags import Bag
from rtdp_planner.fleet.message import default_name
from rtdp_planner.geometry import Pose
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.models.endpoints import Place
from rtdp_planner.navigation.command import Goal
from rtdp_planner.navigator import Navigator
from rtdp_planner.replay.causes import Cause, WatchedFollower, find_cause
from rtdp_planner.replay.inputs import Inputs
from rtdp_planner.replay.timeline import Moment
from rtdp_planner.settings.files import pick
from rtdp_planner.settings.node import NodeSettings

_MOMENT = 0.2  # seconds between the cycles that are explained
_SPEED_SECONDS = 0.5  # over which the recorded speed is measured
_LAG = 1.5  # seconds for which the recorded robot must be slower than the commands
_SILENCE = 5.0  # seconds without any message, after which time is skipped
_SPACING, _AHEAD = 2.0, 3  # metres between goals along a trail, and how many the robot is behind
_MOVED_ON = 0.3  # metres from where a goal failed, at which it is given again
_SLOWER = Cause("recording", "the recorded robot is slower than the navigator would drive")
_log = logging.getLogger(__name__)


class Player:
    """Without a `grid` the map is the bag's, and without `goals` so are they."""

    def __init__(
        self,
        bag: Bag,
        grid: OccupancyMap | None = None,
        goals: Sequence[Place] = (),
        poses: str = "",
        **parameters: Any,
    ) -> None:
        self.inputs = inputs = Inputs(bag, pick(NodeSettings, parameters), poses, bool(goals))
        parameters["robot_name"] = parameters.get("robot_name") or default_name(inputs.namespace)
        if not inputs.sensors:
            _log.warning("the bag has no scans, so no mover or unmapped obstacle can be a cause")
            parameters["require_scan"] = False
        self._trail: Iterator[tuple[float, Place]] = iter(())
        if not (goals or inputs.goals):
            _log.warning("the bag has no goals, so the navigator follows its trail; see --goal")
            self._trail = inputs.trail(_SPACING)
            parameters = {"goal_search_radius": 0.5, **parameters}
        self._ahead: deque[tuple[float, Place]] = deque([(-math.inf, ())], _AHEAD)
        self.navigator = navigator = Navigator(grid or inputs.first_map(), **parameters)
        navigator.follower = self._follower = WatchedFollower(navigator.drive, navigator.settings)
        if goals:
            navigator.visit(goals, navigator.options.dwell_time)
        self._cycles = max(round(_MOMENT * navigator.options.rate), 1)
        self.period = self._cycles / navigator.options.rate
        """Seconds between moments."""
        self._poses: deque[tuple[float, Pose]] = deque()
        self._speeds = deque([0.0], max(round(_LAG / self.period), 1))
        self._failed: tuple[Goal, Pose] | None = None

    def play(self, begin: float = 0.0, end: float = math.inf) -> Iterator[Moment]:
        """From one time to another, in seconds from the start of the bag."""
        navigator, rate = self.navigator, self.navigator.options.rate
        cycle, heard = math.ceil(begin * rate), 0.0
        for topic, time, message in self.inputs.messages():
            while cycle / rate < min(time - 1e-6, end):
                if cycle / rate > heard + _SILENCE or not navigator.pose:
                    cycle = math.ceil(time * rate - 1e-6)
                    break
                if moment := self._step(cycle / rate, cycle % self._cycles == 0):
                    yield moment
                cycle += 1
            if time > end:
                return
            heard = time
            if pose := self.inputs.give(navigator, topic, time, message):
                self._poses.append(pose)
                while len(self._poses) > 2 and pose[0] - self._poses[1][0] >= _SPEED_SECONDS:
                    self._poses.popleft()

    def _step(self, time: float, is_watched: bool) -> Moment | None:
        navigator, follower = self.navigator, self._follower
        (early, first), (late, pose) = self._poses[0], self._poses[-1]
        ahead = self._ahead[-1]
        while self._ahead[0][0] <= time and (further := next(self._trail, None)):
            self._ahead.append(further)
        if self._ahead[-1] is not ahead:
            navigator.set_goal(self._ahead[-1][1])
        if self._failed and math.dist(pose[:2], self._failed[1][:2]) > _MOVED_ON:
            goal, self._failed = self._failed[0], None
            if navigator.goal is None:
                navigator.visit([goal.names.get(stop, stop) for stop in goal.ahead], goal.dwell)
        goal_before, follower.is_watched, follower.asked = navigator.goal, is_watched, None
        command = navigator.step(time)
        if goal_before:
            self._failed = (goal_before, pose) if command.state == "failed" else None
        if not is_watched:
            return None
        speed = command.velocity.speed
        recorded = math.dist(first[:2], pose[:2]) / (late - early) if late > early else 0.0
        self._speeds.append(speed)
        is_slower = recorded < 0.5 * min(self._speeds) - 0.04
        cause = _SLOWER if is_slower else find_cause(navigator, follower, command)
        return Moment(time, pose, speed, recorded, cause)
