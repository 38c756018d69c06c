"""navigate_to_pose and navigate_through_poses, in place of Nav2's bt_navigator."""

import math
from concurrent.futures import Future as Job
from dataclasses import dataclass, field
from functools import partial
from time import monotonic
from types import ModuleType
from typing import TYPE_CHECKING, Any

from rtdp_planner.errors import InputError
from rtdp_planner.geometry import Pose
from rtdp_planner.navigation.command import Command, Goal
from rtdp_planner.ros.clock import header, now
from rtdp_planner.ros.convert import stamped_pose
from rtdp_planner.ros.nav2.messages import duration, fill, framed, listed, set_error
from rtdp_planner.ros.nav2.servers import conclude, goal_id, outcome, serve

if TYPE_CHECKING:
    from rtdp_planner.ros.node import PlannerNode

_FEEDBACK_PERIOD = 0.1
# In seconds. Humble counts them from the goal's acceptance, so they must outlast any trip.
_KEEP_RESULTS = 6 * 3600


@dataclass(eq=False)
class _Trip:
    goal: Goal
    news: "Job[Command]" = field(default_factory=Job)
    """Finished by the next command that the client should hear of."""
    told_at: float = -math.inf


class NavigateActions:
    def __init__(self, node: "PlannerNode", actions: ModuleType, messages: ModuleType) -> None:
        self._node, self._actions, self._messages = node, actions, messages
        self._trips: dict[bytes, _Trip] = {}
        self._servers: list[Any] = []

    def configure(self) -> None:
        """Serve the actions unless they are left to bt_navigator."""
        node, actions = self._node, self._actions

        def is_wanted() -> bool:
            return node.navigator.options.navigate

        if is_wanted() and not self._servers:
            self._servers = [
                serve(
                    node,
                    kind,
                    name,
                    partial(self.execute, kind),
                    is_wanted,
                    self._cancel,
                    _KEEP_RESULTS,
                )
                for kind, name in (
                    (actions.NavigateToPose, "navigate_to_pose"),
                    (actions.NavigateThroughPoses, "navigate_through_poses"),
                )
            ]
        elif not is_wanted() and not self._trips:
            self.close()

    def close(self) -> None:
        while self._servers:
            self._servers.pop().destroy()

    def on_command(self, command: Command) -> None:
        """Wake the goals that have ended, or whose feedback is due."""
        for trip in self._trips.values():
            is_due = trip.goal.outcome or monotonic() - trip.told_at >= _FEEDBACK_PERIOD
            if is_due and not trip.news.done():
                trip.told_at = monotonic()
                trip.news.set_result(command)

    async def execute(self, kind: Any, handle: Any) -> Any:
        node, request, result = self._node, handle.request, kind.Result()
        poses: list[Pose] = []

        def read() -> tuple[Pose, list[Pose]]:
            given = listed(request.poses) if hasattr(request, "poses") else [request.pose]
            if not given:
                raise InputError("the goal has no poses; give at least one")
            poses.extend([node.frames.read(framed(pose), "goal") for pose in given])
            return poses[-1], poses[:-1]

        goal, last = None, Command("failed", "the goal ended before it began", "UNKNOWN")
        with node.lock:
            if node.active and not handle.is_cancel_requested:
                goal, last = node.start_goal(read), node.command
        if goal:
            last = await self._follow(kind, handle, goal, poses)
        arrived = last.state == "arrived"
        if not arrived and not handle.is_cancel_requested:
            set_error(result, last, self._planner_result(request))
        self._set_statuses(result, poses, len(goal.via) + 1 if goal else len(poses), last)
        conclude(handle, arrived)
        return result

    async def _follow(self, kind: Any, handle: Any, goal: Goal, poses: list[Pose]) -> Command:
        """Send feedback until the goal ends, and return its last command."""
        node, feedback, began = self._node, kind.Feedback(), now(self._node)
        with node.lock:
            trip = self._trips[goal_id(handle)] = _Trip(goal)
        try:
            while not goal.outcome:
                command = await outcome(node, trip.news)
                with node.lock:
                    trip.news, pose = Job(), node.navigator.pose
                # The message is reused, so the distance stands while there is no route.
                if pose:
                    feedback.current_pose = stamped_pose(self._header(), pose)
                if command.metres_left is not None and command.seconds_left is not None:
                    feedback.distance_remaining = float(command.metres_left)
                    feedback.estimated_time_remaining = duration(command.seconds_left)
                feedback.navigation_time = duration(now(node) - began)
                fill(feedback, number_of_poses_remaining=len(goal.via) + 1)
                self._set_statuses(feedback, poses, len(goal.via) + 1)
                if not goal.outcome:
                    handle.publish_feedback(feedback)
            return goal.outcome
        finally:
            with node.lock:
                del self._trips[goal_id(handle)]

    def _cancel(self, key: bytes) -> None:
        with self._node.lock:
            if (trip := self._trips.get(key)) and not trip.goal.outcome:
                self._node.cancel_goal("the goal was cancelled")

    def _header(self) -> Any:
        return header(self._node, self._node.navigator.options.map_frame)

    def _planner_result(self, request: Any) -> Any:
        through = hasattr(request, "poses")
        actions = self._actions
        return (actions.ComputePathThroughPoses if through else actions.ComputePathToPose).Result

    def _set_statuses(
        self, message: Any, poses: list[Pose], left: int, last: Command | None = None
    ) -> None:
        """Since Kilted, navigate_through_poses says what became of each pose."""
        if not hasattr(message, "waypoint_statuses"):
            return
        kind, stamp = self._messages.WaypointStatus, self._header()
        passed = len(poses) - (0 if last and last.state == "arrived" else left)
        if not message.waypoint_statuses:
            message.waypoint_statuses = [
                kind(waypoint_index=index, waypoint_pose=stamped_pose(stamp, pose))
                for index, pose in enumerate(poses)
            ]
        for status in message.waypoint_statuses[:passed]:
            status.waypoint_status = kind.COMPLETED
        for status in message.waypoint_statuses[passed:][:1] if last and last.error else ():
            status.waypoint_status = kind.FAILED
            status.error_code, status.error_msg = message.error_code, message.error_msg
