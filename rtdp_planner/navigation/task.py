"""The work on one goal: what the planner's answers mean, and when to give up."""

import math
from dataclasses import replace
from functools import partial
from itertools import pairwise

from rtdp_planner.drive.cost_to_go import lengths
from rtdp_planner.drive.time_model import VIA_RADIUS
from rtdp_planner.drive.velocity import REST, Velocity
from rtdp_planner.geometry import Pose
from rtdp_planner.models.endpoints import remoteness
from rtdp_planner.navigation.arrival import Progress
from rtdp_planner.navigation.blockage import BlockageMonitor
from rtdp_planner.navigation.command import Command, Goal, place
from rtdp_planner.navigation.driver import Driver
from rtdp_planner.navigation.parts import Parts
from rtdp_planner.navigation.progress import ProgressChecker
from rtdp_planner.navigation.replanner import REPLAN_PERIOD, Replanner
from rtdp_planner.navigation.route_planner import PLANNING, Leg, Result
from rtdp_planner.navigation.turns import Turns
from rtdp_planner.plan import STOP

PATIENCE = 0.04
"""Seconds that a robot without `drive` keeps its last action while an answer is awaited."""

_EDIT_GRACE = 0.07  # seconds for which a robot drives on after an edit that it has no plan for
_COASTING = Command("waiting", "the base is still braking after a stop")
PAUSED = Command("waiting", "the robot is paused; resume to go on")
_LEAST_STALL = 30.0  # seconds without progress before a goal fails, however short wait_timeout is


class Task:
    def __init__(self, goal: Goal, parts: Parts) -> None:
        self.goal, self._parts = goal, parts
        self._parked_at: float | None = None
        """When the robot came to the stop that it dwells at."""
        self._is_paused = False
        self._put_off = 0.0
        """The metres of route that were left when the robot began to give way."""
        self._begin()
        self._start_leg()

    def _begin(self) -> None:
        """Start the clocks, and join the end of every queue."""
        parts = self._parts
        self.turns = Turns(parts.member, parts.planning, parts.follower)
        self._progress: ProgressChecker | None = None
        self._waiting_since: float | None = None
        self._last_wait = -math.inf, ""
        """For another robot: when it was, and its reason."""

    def _start_leg(self) -> None:
        parts, goal, way = self._parts, self.goal, self.turns.giving_way.detour
        targets = (way.refuge,) if way else goal.choices or goal.ahead[:1]
        self.leg, self._detour = Leg(targets, way.refuge if way else goal.ahead[0]), way
        self._blockages = BlockageMonitor(parts.history, parts.memory)
        is_last = not (goal.via or way)
        parts.follower.recovery.cancel()
        self._driver = Driver(self.leg, is_last, parts.follower, self._blockages, self.turns)
        self.replanner = Replanner(parts, self.leg, self.turns)
        self._metres = math.inf

    def step(self, time: float, pose: Pose, dt: float, paused: bool) -> Command:
        parts, goal, driving = self._parts, self.goal, self._parts.world.options.drive
        if self._is_paused and not paused:  # no wait for a blockage counts the time in between
            self._begin()
            self._restart_leg()
        self._is_paused = paused
        if self._parked_at is not None:
            if paused or time - self._parked_at < goal.dwell:
                reason = f"the robot dwells at {goal.describe(goal.stops[0])} for {goal.dwell:g} s"
                return PAUSED if paused else Command("waiting", reason)
            self._parked_at, goal.stops, goal.visited = None, goal.stops[1:], goal.visited + 1
            self._begin()
            self._restart_leg()
        self.replanner.ask_if_due(time, pose, self._driver.kept_route)
        if result := self.replanner.take(time):
            self._take(time, pose, result)
        elif parts.member.is_active and time - self.turns.reviewed_at > 2 * REPLAN_PERIOD:
            self._take_turns(time, pose)
        parts.planning.routes.assess(time)
        latest = self.replanner.result
        if self._detour and latest and latest.command.error:
            self.turns.giving_way.end(pose[:2], has_failed=True)
        if self.turns.giving_way.detour is not self._detour:
            self._put_off = self._put_off if self._detour else self._metres
            self._restart_leg()
            return replace(PLANNING, velocity=self._brake(time, dt))
        if latest and latest.command.state == "failed":
            return latest.command
        if paused:
            return self._pause(time, dt)
        if goal.via and not self._detour and self._has_passed_via():
            goal.via, self._progress, self._waiting_since = goal.via[1:], None, None
            self._restart_leg()
            return self.step(time, pose, dt, paused)
        command = self._drive(time, dt) if driving else self._relay(time, pose, result is not None)
        if command.state == "arrived" and goal.stops:
            self._parked_at = time
            self.hold()
            return Command("waiting", f"the robot has come to {goal.describe(goal.stops[0])}")
        if command.state == "arrived" and goal.pose in goal.names:
            command = replace(command, reason=f"{command.reason}, {goal.describe(goal.pose)}")
        blockage = self._blockages.blockage
        if blockage and (names := parts.member.silent_at(blockage.point)):
            reason = f"{command.reason}; {', '.join(names)} fell silent there"
            command = replace(command, reason=reason, waiting_for=names)
        elif blockage and (names := self.turns.obstacles_at(blockage.point)):
            reason = f"{command.reason}; that is {', '.join(names)}"
            command = replace(command, reason=reason, waiting_for=names)
        route, plan = self._blockages.route, command.plan
        if route is None or plan is None:
            return command
        further = sum(math.dist(a[:2], b[:2]) for a, b in pairwise(goal.ahead))
        further += self._put_off if self._detour else 0.0
        speed = parts.world.settings.max_speed
        seconds = self.leg.risk.seconds_left(plan) or self._metres / speed
        return replace(
            command, metres_left=self._metres + further, seconds_left=seconds + further / speed
        )

    def progress(self, time: float) -> Progress:
        blockages, parked_at = self._blockages, self._parked_at
        if parked_at is not None:
            dwell = max(parked_at + self.goal.dwell - time, 0.0)
            return Progress(self.goal, None, None, dwell, self._is_paused)
        route = None if self._detour else blockages.route
        return Progress(self.goal, route, blockages.blockage, None, self._is_paused)

    def hold(self) -> None:
        """A stop rule holds the robot, so it no longer waits by its own choice."""
        self._blockages.chose_to_wait = False
        self.turns.withdraw()
        self._parts.follower.stop()

    def supervise(self, time: float, pose: Pose | None, command: Command, dt: float) -> Command:
        """The same command, or a failure if the goal has had its time."""
        options = self._parts.world.options
        if self._is_paused or self._parked_at is not None:
            return command
        timeout, progress = options.wait_timeout, self._progress or ProgressChecker(time)
        self._progress = progress
        self._last_wait = (time, command.reason) if command.waiting_for else self._last_wait
        if pose:
            progress.observe(time, pose, command.velocity, dt, not self._detour)
        if self._blockages.chose_to_wait or self.turns.queue_moves or command.step:
            progress.progressed_at, self._waiting_since = time, None
        elif command.state == "following":
            self._waiting_since = None
        elif command.state == "waiting" and self._waiting_since is None:
            self._waiting_since = time
        where = f" at {place(pose)}" if pose else ""
        if progress.is_jammed:
            reason = (
                f"the base does not move as it is told{where}; check its emergency stop, "
                "and for something in its way that the sensors miss"
            )
            return Command("failed", reason, "TIMEOUT")
        if command.state in ("arrived", "failed") or not timeout:
            return command
        starts = [t for t in (self._waiting_since, self._blockages.cut_off_at) if t is not None]
        if command.state == "waiting" and time - min(starts, default=time) > timeout:
            reason = f"gave up{where} after wait_timeout, {timeout:g} s: {command.reason}"
        elif time - progress.progressed_at > (stall := max(timeout + 1, _LEAST_STALL)):
            waited_at, why = self._last_wait
            why = why if waited_at > progress.progressed_at else command.reason
            reason = f"gave up{where} after {stall:g} s without progress: {why}"
        else:
            return command
        return Command("failed", reason, command.error or "TIMEOUT")

    def _restart_leg(self) -> None:
        self.leg.is_over = True
        self._start_leg()

    def _pause(self, time: float, dt: float) -> Command:
        parts, follower = self._parts, self._parts.follower
        if not parts.world.options.drive:
            return PAUSED
        pose = parts.poses.at(time + follower.drive.reaction_time)
        return replace(PAUSED, velocity=follower.slow_down(pose, parts.surroundings(time), dt))

    def _brake(self, time: float, dt: float) -> Velocity:
        parts, follower = self._parts, self._parts.follower
        pose = parts.poses.at(time + follower.drive.reaction_time)
        return follower.brake(pose, parts.surroundings(time), dt)

    def _take(self, time: float, pose: Pose, result: Result) -> None:
        parts, blockages, command = self._parts, self._blockages, result.command
        if blockages.route is None:
            blockages.route = self.leg.map_route
        if command.state not in ("planning", "failed"):
            fresh = command.plan.cells if command.plan and not command.error else None
            groups = parts.world.settings, parts.follower.drive, parts.world.options
            blockages.review(time, pose, fresh, result.request.obstacles, groups)
        choices = () if self._detour else self.goal.choices
        if choices and (route := blockages.route) is not None:
            # The robot may keep to an older route than the plan's, to wait for a blockage.
            self.leg.target = self.goal.pose = min(choices, key=partial(remoteness, route[-1]))
        self._metres = math.inf if blockages.route is None else float(lengths(blockages.route)[-1])
        if result.local:
            parts.keeper.local = result.local
            self._driver.take(time, pose, result)
            self._take_turns(time, pose)

    def _take_turns(self, time: float, pose: Pose) -> None:
        """Settle with the other robots how much of the route may be driven."""
        result, blockages = self.replanner.result, self._blockages
        path = blockages.route
        if self._is_paused or path is None or not (result and result.local):
            self.turns.withdraw()
        elif result.request.width:
            is_fresh = result.command.plan and result.command.plan.cells is path
            route = self.turns.with_widths(path, result.route if is_fresh else None)
            self.turns.review(time, pose, route, not self.goal.via, bool(blockages.blockage))
        self._driver.aim(self._parts.keeper.local)

    def _has_passed_via(self) -> bool:
        result = self.replanner.result
        if result is None or result.command.error:
            return False
        return result.command.state == "arrived" or self._metres <= VIA_RADIUS

    def _relay(self, time: float, pose: Pose, is_new: bool) -> Command:
        """Without `drive`: the policy's action, if it is for this cell and this world."""
        replanner, world = self.replanner, self._parts.world
        result = replanner.result
        if result and result.command.state == "planning":
            return result.command
        if result and result.request.version == world.version:
            cell = world.settings.resolution or world.grids["map"].resolution
            near = math.dist(result.request.pose[:2], pose[:2]) <= 0.75 * cell
            if result.request is replanner.request or (is_new and near):
                blocked = self._blockages.blockage
                reason = self._blockages.reason(time) if blocked else result.command.reason
                return replace(result.command, reason=reason)
        waited = replanner.note_unanswered(time, world.version)
        return replace(PLANNING, pending=waited < PATIENCE)

    def _drive(self, time: float, dt: float) -> Command:
        parts, result, follower = self._parts, self.replanner.result, self._parts.follower
        obeyed_at = time + follower.drive.reaction_time
        pose = parts.poses.at(obeyed_at)
        around = parts.surroundings(time)
        unanswered = self.replanner.unanswered
        late = unanswered and time - unanswered[0] > _EDIT_GRACE
        if result is None or around is None or late or result.settings != follower.settings:
            return replace(PLANNING, velocity=follower.brake(pose, around, dt))
        if result.command.error and not self._blockages.blockage and not follower.is_reconfigured:
            return replace(result.command, velocity=follower.stop())
        if follower.velocity == REST and parts.poses.is_coasting(obeyed_at):
            return _COASTING
        at_rest = follower.velocity == REST and parts.poses.is_at_rest()
        command = self._driver.drive(time, pose, around, dt, at_rest)
        return replace(command, step=result.command.step) if command.action == STOP else command
