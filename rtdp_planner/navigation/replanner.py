"""When to ask the planner again on one leg, and for how long it may work."""

import math

from rtdp_planner.drive.body import Floats
from rtdp_planner.fleet.intent import SPACING
from rtdp_planner.geometry import Pose
from rtdp_planner.navigation.parts import Parts
from rtdp_planner.navigation.route_planner import Leg, Request, Result
from rtdp_planner.navigation.turns import Turns

REPLAN_PERIOD = 0.2
"""Seconds between requests, while nothing but the pose and the sensed obstacles changes."""

_SLICE = 0.001  # seconds of planning in a cycle, without a thread, while the robot has a way
_UNSOLVED, _UNROUTED = 5.0, 0.8  # seconds for which those may leave it without a proof, or a route


class Replanner:
    def __init__(self, parts: Parts, leg: Leg, turns: Turns) -> None:
        self._parts, self._leg, self._turns = parts, leg, turns
        self.request: Request | None = None
        self.result: Result | None = None
        """The last that was made, and the last that was taken."""
        self.unanswered: tuple[float, int] | None = None
        """When the oldest edit that has no result yet was passed on, and its version."""
        self._key: object = None
        self._prepared: Floats | None = None
        """The obstacles that the planner has been given for the next request."""
        self._solved_at = self._routed_at = -math.inf
        """When a request last came after a final result, and after one that was not `planning`."""

    def has_news(self, pose: Pose) -> bool:
        """Without `drive`: whether the robot is in a new cell, or a result is waiting."""
        return self._new_result() is not None or self._key_for(pose) != self._key

    def ask_again(self) -> None:
        """The planner has changed, although the robot and the world may not have."""
        self._key = None

    def ask_if_due(self, time: float, pose: Pose, kept_route: Floats | None) -> None:
        parts, last, key = self._parts, self.request, self._key_for(pose)
        planning, options, member = parts.planning, parts.world.options, parts.member
        turns = self._turns if options.drive and member.is_active else None
        edited = last is None or last.version != planning.version or last.options is not options
        if last and not edited:
            seconds = self._seconds_due(time, last)
            obstacles = self._obstacles(pose, last, turns, seconds) if seconds else None
            if obstacles is None:
                return
            unchanged = key == self._key and obstacles is last.obstacles and not options.drive
            if unchanged and (planning.threaded or not self._is_solving):
                return
        else:
            obstacles, seconds = parts.obstacles(turns), math.inf
            self._solved_at, self._prepared = -math.inf, None
        if edited or not options.drive:
            self.note_unanswered(time, planning.version)
        radius = parts.follower.radius if options.drive else 0.0
        width = member.passing_width + SPACING if turns else 0.0
        given = obstacles, options, radius, kept_route, width, seconds, self._turns.obstacles
        self._key, self.request = key, Request(self._leg, pose, time, planning.version, *given)
        planning.ask(self.request)

    def note_unanswered(self, time: float, version: int) -> float:
        """Note that a version of the world needs a result. Gives the seconds waited so far."""
        self.unanswered = self.unanswered or (time, version)
        return time - self.unanswered[0]

    def take(self, time: float) -> Result | None:
        """The result that has come since the last call, if one has."""
        result, version = self._new_result(), self._parts.planning.version
        self.result = result or self.result
        if result and self.unanswered and result.request.version >= self.unanswered[1]:
            self.unanswered = (time, version) if result.request.version != version else None
        return result

    @property
    def _is_solving(self) -> bool:
        return self.result is not None and not self.result.is_final

    def _seconds_due(self, time: float, last: Request) -> float:
        """For how long to plan in this cycle, if the world is as it was: 0, a slice, or in full."""
        planning = self._parts.planning
        if not last.options.drive:
            return math.inf
        if not self._is_solving and time - last.time < REPLAN_PERIOD - 1e-6:
            return 0.0
        if planning.threaded or not self._can_wait(time):
            return math.inf
        return 0.0 if planning.has_scan else _SLICE

    def _obstacles(
        self, pose: Pose, last: Request, turns: Turns | None, seconds: float
    ) -> Floats | None:
        """Those to plan among; None if taking them in has used up this cycle's slice."""
        parts, planning = self._parts, self._parts.planning
        prepared, self._prepared = self._prepared, None
        if prepared is not None:
            return prepared
        # New obstacles would undo a solve's work, so they wait until it is finished.
        waits = planning.routes.edits or (self._is_solving and seconds == math.inf)
        obstacles = last.obstacles if waits else parts.obstacles(turns)
        # A footprint's moves and distances take as long as a slice, so they get a cycle.
        is_slow = seconds < math.inf and parts.world.settings.has_heading
        if is_slow and planning.routes.prepare(pose, parts.follower.radius):
            self._prepared, planning.has_planned = obstacles, True
            return None
        return obstacles

    def _can_wait(self, time: float) -> bool:
        """Whether the robot has a way to drive on while a solve takes its time."""
        result, tracker = self.result, self._parts.follower.tracker
        if not (result and self._leg.is_solved):
            return False
        self._solved_at = time if result.is_final else self._solved_at
        if result.command.state != "planning":
            self._routed_at = time
        elif tracker:
            return tracker.is_on_route and time - self._solved_at < _UNSOLVED
        return time - self._solved_at < _UNSOLVED and time - self._routed_at < _UNROUTED

    def _new_result(self) -> Result | None:
        result = self._parts.planning.routes.result
        return (
            result
            if result and result is not self.result and result.request.leg is self._leg
            else None
        )

    def _key_for(self, pose: Pose) -> object:
        """Equal for poses and worlds in which the policy's action is the same."""
        world = self._parts.world
        grid, settings = world.grids["map"], world.settings
        scale = grid.resolution / (settings.resolution or grid.resolution)
        cell = [math.floor(at * scale + 1e-7) for at in grid.to_grid(pose[0], pose[1])]
        return cell, settings.has_heading and round(10 * pose[2]), world.version
