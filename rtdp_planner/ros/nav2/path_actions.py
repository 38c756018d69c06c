"""compute_path_to_pose and compute_path_through_poses, which never move the robot."""

from concurrent.futures import Future as Job
from concurrent.futures import InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from time import monotonic
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from rtdp_planner.errors import InputError
from rtdp_planner.geometry import Pose
from rtdp_planner.navigation.command import Command, failure
from rtdp_planner.navigation.route_planner import PLANNING
from rtdp_planner.plan import with_headings
from rtdp_planner.ros.clock import header
from rtdp_planner.ros.nav2.messages import duration, fill, framed, listed, path_message, set_error
from rtdp_planner.ros.nav2.servers import conclude, goal_id, outcome, serve

if TYPE_CHECKING:
    from rtdp_planner.ros.node import PlannerNode

MAX_QUERIES = 16
"""Path requests that may wait at once. More are rejected."""

_KEEP_RESULTS = 15  # seconds; trees ask every second, and each kept goal lengthens the status


@dataclass(eq=False)
class _Query:
    """One request. `leg` is the answer that it waits for."""

    leg: "Job[Command]" = field(default_factory=Job)
    stopped: Command | None = None

    def answer(self, command: Command) -> None:
        with suppress(InvalidStateError):  # the planner and a cancel request may both answer
            self.leg.set_result(command)

    def stop(self, reason: str) -> None:
        self.stopped = Command("failed", reason, "UNKNOWN")
        self.answer(self.stopped)


class PathActions:
    def __init__(self, node: "PlannerNode", actions: ModuleType) -> None:
        self._node = node
        self._queries: dict[bytes, _Query] = {}
        self._servers = [
            serve(
                node,
                kind,
                name,
                partial(self.execute, kind),
                lambda: len(self._queries) < MAX_QUERIES,
                self._cancel,
                _KEEP_RESULTS,
            )
            for kind, name in (
                (actions.ComputePathToPose, "compute_path_to_pose"),
                (actions.ComputePathThroughPoses, "compute_path_through_poses"),
            )
        ]

    def abort(self, reason: str) -> None:
        for query in list(self._queries.values()):
            query.stop(reason)

    def close(self) -> None:
        for server in self._servers:
            server.destroy()

    async def execute(self, kind: Any, handle: Any) -> Any:
        node, request, result, began = self._node, handle.request, kind.Result(), monotonic()
        query = self._queries[goal_id(handle)] = _Query()
        if handle.is_cancel_requested:
            self._cancel(goal_id(handle))
        try:
            await self._wait_for_planner(query)
            start, goals, refusal = self._read(request)
            legs, error = ([], refusal) if refusal else await self._plan(query, start, goals)
        except Exception as cause:
            legs, error = [], failure(cause)
        finally:
            del self._queries[goal_id(handle)]
        may_end_early = hasattr(request, "goals") and node.navigator.options.allow_partial_planning
        found = bool(legs) and not query.stopped and (error is None or may_end_early)
        if found:
            paths = [leg.plan.path for leg in legs if leg.plan]
            rows = np.concatenate([paths[0], *(path[1:] for path in paths[1:])])
            result.path = path_message(header(node, node.navigator.options.map_frame), rows)
            fill(result, last_reached_index=len(legs) - 1 if error else -1)
            whole = legs[-1].plan and legs[-1].plan.changed(path=rows)
            node.display.show_path(replace(legs[-1], plan=whole), goals[len(legs) - 1])
        if error and not handle.is_cancel_requested:
            node.get_logger().warning(f"no path: {error.reason}")
            set_error(result, error, result)
        result.planning_time = duration(monotonic() - began)
        conclude(handle, found)
        return result

    def _cancel(self, key: bytes) -> None:
        if query := self._queries.get(key):
            query.stop("the request was cancelled")

    async def _wait_for_planner(self, query: _Query) -> None:
        """The first run compiles for a while, so the robot's pose is read only afterwards."""
        with self._node.lock:
            if not self._node.navigator.is_building:
                return
            job = self._node.navigator.call(lambda _: None)
        job.add_done_callback(lambda _: query.answer(PLANNING))
        await outcome(self._node, query.leg)

    def _read(self, request: Any) -> tuple[Pose | None, list[Pose], Command | None]:
        """The start, the poses to pass, and why the request is refused if it is."""
        node, names = self._node, self._node.navigator.options.planner_id.split()
        if hasattr(request, "goals"):
            poses = listed(request.goals)
        else:
            poses = listed([*getattr(request, "viapoints", ()), request.goal])
        if request.planner_id not in ("", *names):
            reason = f"there is no planner {request.planner_id!r}; ask for {' or '.join(names)}"
            return None, [], Command("failed", reason, "INVALID_PLANNER")
        if not poses:
            reason = "the request has no poses; give at least one"
            return None, [], Command("failed", reason, "NO_VIAPOINTS_GIVEN")
        with node.lock:
            if node.fault or not node.active:
                raise InputError(f"the planner cannot plan: {node.fault or 'it is inactive'}")
            start = node.frames.read(request.start, "start") if request.use_start else node.locate()
            return start, [node.frames.read(framed(pose), "goal") for pose in poses], None

    async def _plan(
        self, query: _Query, start: Pose | None, goals: list[Pose]
    ) -> tuple[list[Command], Command | None]:
        """The legs that have a route, and what is wrong with the next."""
        node, legs = self._node, list[Command]()
        timeout = node.navigator.options.path_timeout
        for goal in goals:
            query.leg = Job()
            if query.stopped:
                return legs, query.stopped
            with node.lock:
                job = node.navigator.find_path(start, goal, timeout, lambda: bool(query.stopped))
            job.add_done_callback(lambda done: query.answer(done.result()))
            command = await outcome(node, query.leg)
            if command.state == "planning":
                reason = f"no route within path_timeout, {timeout:g} s; raise it"
                command = Command("failed", reason, "TIMEOUT")
            if command.error or command.plan is None:
                where = f"pose {len(legs) + 1} of {len(goals)}: " * (len(goals) > 1)
                return legs, replace(command, reason=where + command.reason)
            path = with_headings(command.plan.path, goal[2])
            legs.append(replace(command, plan=command.plan.changed(path=path)))
            # A blocked goal is moved, so the next leg starts where this one ends.
            start = path[-1, 0], path[-1, 1], path[-1, 2]
        return legs, None
