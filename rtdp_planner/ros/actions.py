"""Nav2's compute_path_to_pose and navigate_to_pose, with the fields that this ROS's Nav2 has."""

from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import Any

import numpy as np
from nav2_msgs.action import ComputePathToPose, NavigateToPose
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.task import Future

from rtdp_planner.errors import InputError
from rtdp_planner.ros.clock import header, now
from rtdp_planner.ros.convert import stamped_pose
from rtdp_planner.ros.engine import Question
from rtdp_planner.ros.navigator import Navigator
from rtdp_planner.ros.paths import path_message, with_yaws
from rtdp_planner.ros.trip import Report, Trip, failure

MAX_QUERIES = 16
"""Path requests that may wait at once. More are rejected."""

_FEEDBACK_PERIOD = 0.1
_KEEP_RESULTS = 15  # seconds; Humble's default of 900 makes every status message long


def set_error(result: Any, report: Report) -> Any:
    """Humble's results have no error fields, and Jazzy's navigate_to_pose has no codes."""
    if hasattr(result, "error_code"):
        # Where the action has no such code, the planner's is passed up, as bt_navigator does.
        name = report.error or "UNKNOWN"
        result.error_code = getattr(
            result if hasattr(result, name) else ComputePathToPose.Result, name
        )
    if hasattr(result, "error_msg"):
        result.error_msg = report.reason
    return result


class Actions:
    """Both servers. Their goals wait on futures, so the executor is never held."""

    def __init__(self, node: Node, navigator: Navigator) -> None:
        self._node, self._navigator = node, navigator
        self._trips: dict[bytes, Trip] = {}
        self._queries: dict[Trip, Future] = {}
        self._paths = self._serve(ComputePathToPose, "compute_path_to_pose", self._compute_path)
        self._trips_server = None

    def configure(self) -> None:
        wanted = self._navigator.world.options.navigate
        if wanted and not self._trips_server:
            self._trips_server = self._serve(NavigateToPose, "navigate_to_pose", self._navigate)
        elif self._trips_server and not wanted and not self._trips:
            self._trips_server.destroy()
            self._trips_server = None

    def abort_queries(self, reason: str) -> None:
        for query in list(self._queries):
            self._settle(query, Report("failed", reason, "UNKNOWN"))

    def close(self) -> None:
        for server in filter(None, (self._paths, self._trips_server)):
            server.destroy()

    def _serve(self, kind: Any, name: str, execute: Callable[[Any], Any]) -> ActionServer:
        return ActionServer(
            self._node,
            kind,
            name,
            execute,
            goal_callback=self._on_goal,
            cancel_callback=self._on_cancel,
            result_timeout=_KEEP_RESULTS,
        )

    def _on_goal(self, request: Any) -> GoalResponse:
        if isinstance(request, NavigateToPose.Goal):
            welcome = self._navigator.world.options.navigate
        else:
            welcome = len(self._queries) < MAX_QUERIES
        return GoalResponse.ACCEPT if welcome and self._navigator.pilot else GoalResponse.REJECT

    def _on_cancel(self, handle: Any) -> CancelResponse:
        trip, pilot = self._trips.get(bytes(handle.goal_id.uuid)), self._navigator.pilot
        if trip in self._queries:
            self._settle(trip, Report("waiting", "the request was cancelled"))
        elif pilot and trip and trip is pilot.trip:
            pilot.cancel()
        return CancelResponse.ACCEPT

    async def _navigate(self, handle: Any) -> Any:
        navigator, began, fed_at = self._navigator, now(self._node), 0.0
        finished = Future()

        def listener(trip: Trip, report: Report) -> None:
            nonlocal fed_at
            if trip.over.is_set():
                self._resolve(finished, report)
            elif monotonic() - fed_at >= _FEEDBACK_PERIOD:
                fed_at = monotonic()
                handle.publish_feedback(self._feedback(feedback, report, began))

        feedback = NavigateToPose.Feedback()
        report = Report("failed", "the goal ended before it began", "UNKNOWN")
        if navigator.pilot and not handle.is_cancel_requested:
            trip = navigator.pilot.start(handle.request.pose, listener)
            report = await self._until(finished, handle, trip)
        return _conclude(handle, NavigateToPose.Result(), report, report.state == "arrived")

    def _feedback(self, feedback: Any, report: Report, began: float) -> Any:
        """Updated in place, so that the distance stands while there is no route."""
        world, pose = self._navigator.world, self._navigator.localizer.latest
        if pose:
            feedback.current_pose = stamped_pose(header(self._node, world.options.map_frame), pose)
        feedback.navigation_time = _duration(now(self._node) - began)
        if report.plan and len(report.plan.path):
            metres = float(np.hypot(*np.diff(report.plan.path[:, :2], axis=0).T).sum())
            feedback.distance_remaining = metres
            sure = metres / world.settings.max_speed
            seconds = report.forecast.seconds if report.forecast else sure
            feedback.estimated_time_remaining = _duration(seconds)
        return feedback

    async def _compute_path(self, handle: Any) -> Any:
        began, result = monotonic(), ComputePathToPose.Result()
        navigator, options = self._navigator, self._navigator.world.options
        question = self._question(handle.request)
        if isinstance(question, Report):
            return _conclude(handle, result, question, False)
        query = question.trip
        self._queries[query] = Future()
        job = partial(navigator.backend.engine.route, question)
        navigator.backend.when_loaded(
            lambda: navigator.backend.ask(job, partial(self._settle, query))
        )
        report = await self._until(self._queries[query], handle, query)
        found = report.state in ("following", "arrived")
        if found and report.plan:
            stamp = header(self._node, options.map_frame)
            result.path = path_message(stamp, with_yaws(report.plan.path, query.goal[2]))
        elif report.state == "planning":
            reason = f"no route within path_timeout, {options.path_timeout:g} s; raise it"
            report = Report("failed", reason, "TIMEOUT")
        if navigator.pilot and not navigator.pilot.trip:
            navigator.display.show(report.plan, query.goal)
        result.planning_time = _duration(monotonic() - began)
        return _conclude(handle, result, report, found)

    def _question(self, request: Any) -> Question | Report:
        """What to ask the planner, or why not."""
        pilot = self._navigator.pilot
        localizer, options = self._navigator.localizer, self._navigator.world.options
        if pilot is None or pilot.fault or self._navigator.backend.fault:
            reason = (pilot.fault or self._navigator.backend.fault) if pilot else "it is inactive"
            return Report("failed", f"the planner cannot plan: {reason}", "UNKNOWN")
        if request.planner_id not in ("", options.planner_id):
            reason = f"there is no planner {request.planner_id!r}; ask for {options.planner_id!r}"
            return Report("failed", reason, "INVALID_PLANNER")
        try:
            start = (
                localizer.read(request.start, "start") if request.use_start else localizer.locate()
            )
            goal = localizer.read_action_goal(request.goal)
            return Question(Trip(goal), start, options.path_timeout)
        except InputError as error:
            return failure(error)

    def _settle(self, query: Trip, report: Report) -> None:
        query.over.set()
        if (future := self._queries.pop(query, None)) is not None:
            self._resolve(future, report)

    def _resolve(self, future: Future, report: Report) -> None:
        future.set_result(report)
        self._node.executor.wake()  # this may be another thread's turn

    async def _until(self, future: Future, handle: Any, trip: Trip) -> Any:
        """The future's report. Meanwhile a cancel request can find the trip."""
        key = bytes(handle.goal_id.uuid)
        self._trips[key] = trip
        try:
            return await future
        finally:
            del self._trips[key]


def _conclude(handle: Any, result: Any, report: Report, succeeded: bool) -> Any:
    if succeeded:
        handle.succeed()
    elif handle.is_cancel_requested:
        handle.canceled()
    else:
        set_error(result, report)
        handle.abort()
    return result


def _duration(seconds: float) -> Any:
    return Duration(seconds=max(seconds, 0.0)).to_msg()
