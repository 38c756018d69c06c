"""Driving toward one pose, on the planner's last result and the newest sensing."""

import math
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from rtdp_planner.drive.body import Floats
from rtdp_planner.drive.collision_checker import Surroundings
from rtdp_planner.drive.cost_to_go import METRES, NO_VALUES, CostToGo, make_cost_to_go
from rtdp_planner.drive.follower import Follower
from rtdp_planner.drive.legs import lengths
from rtdp_planner.drive.local_map import (
    Frame,
    LocalMap,
    Singles,
    to_cells,
    with_points,
    with_smoothed_echoes,
)
from rtdp_planner.drive.local_model import PARKING_DISTANCE
from rtdp_planner.drive.path_tracker import PathTracker, turning_room
from rtdp_planner.drive.straightening import straightened
from rtdp_planner.drive.velocity import REST
from rtdp_planner.fleet.member import Member
from rtdp_planner.fleet.passing import shifted
from rtdp_planner.geometry import Pose
from rtdp_planner.navigation.blockage import BlockageMonitor
from rtdp_planner.navigation.command import Command
from rtdp_planner.navigation.route_planner import AT_GOAL, PLANNING, Leg, Result
from rtdp_planner.navigation.turns import Turns
from rtdp_planner.perception.perception import Perception
from rtdp_planner.plan import STOP

_OLD_PLAN = 0.5  # seconds after which the robot may have left the values that came with a plan
_STALL_SECONDS = 5.0  # in which a robot that gets nowhere has its way ruled out
_FORK = 0.15  # metres between two routes that have parted


class Driver:
    """For one leg of a goal."""

    def __init__(
        self, leg: Leg, is_last: bool, follower: Follower, blockages: BlockageMonitor, turns: Turns
    ) -> None:
        self._leg, self._is_last, self._turns = leg, is_last, turns
        self._follower, self._blockages = follower, blockages
        self._answer = PLANNING
        """The last one with a route, or with the reason why there is none."""
        self._cost: CostToGo | None = None
        self._way: tuple[Floats, tuple[Frame, Singles]] | None = None
        """The route and the values that the cost is made of."""
        self._is_held = False
        self._planned_at, self._pose = -math.inf, (0.0, 0.0, 0.0)
        self._stall_seconds, self._stall_commands = 0.0, np.zeros(3)
        if follower.tracker:
            follower.tracker.aim_at(leg.targets)

    @property
    def kept_route(self) -> Floats | None:
        """A car's, or a docking's, unless the planner is to look for another."""
        follower, blockages = self._follower, self._blockages
        if blockages.blockage or self._turns.costs.has_grown:
            return None
        if follower.is_docking and follower.is_parking and self._is_last:
            return np.array([self._pose, (*self._leg.target, 0.0)[:3]])
        return follower.tracker.route if follower.tracker else None

    def take(self, time: float, pose: Pose, result: Result) -> None:
        """Take in a new result, which the blockage monitor has seen."""
        blockages, values = self._blockages, NO_VALUES
        if result.command.state != "planning":
            self._answer, self._planned_at = result.command, time
            route = blockages.approach
            if route is None and not result.command.error:
                route, values = blockages.route, result.values or NO_VALUES
            if route is not None and (tracker := self._follower.tracker):
                route = self._hand_over(tracker, time, route, result)
        elif time - self._planned_at > _OLD_PLAN and self._cost and blockages.approach is None:
            route = blockages.advance(pose)
        else:
            return
        follower = self._follower
        if route is not None and route.shape[1] == 3 and result.local and not follower.tracker:
            # The route goes round sensed obstacles, and so must a line.
            local = with_points(result.local, follower.body, result.request.obstacles)
            route = straightened(local, follower.body, follower.limits, route, follower.radius)
        self._way = None if route is None else (route, values)

    def aim(self, local: LocalMap | None) -> None:
        """Make the cost that control follows, as far as the other robots let this one drive."""
        follower, turns, self._cost = self._follower, self._turns, None
        if self._way is None:
            return
        (route, values), stops = self._way, self._is_last or self._blockages.approach is not None
        self._is_held = turns.metres < follower.radius + 1.0
        if values is not NO_VALUES and (self._is_held or turns.keeps_to_route or turns.side_step):
            route, values = _centred(route, values[0]), NO_VALUES
        if turns.side_step and route.shape[1] == 2 and local:
            route = shifted(route, turns.side_step, local, follower.body.radius)
        if self._is_held:
            steers_round = follower.tracker and not turns.ends_at_refuge
            room = turning_room(follower.limits) if steers_round else 0.0
            route, stops = _cut(route, max(turns.metres - room, 0.0)), True
        lookahead, radius = follower.drive.lookahead, follower.radius
        self._cost = make_cost_to_go(route, follower.settings, lookahead, radius, values, stops)

    def _hand_over(
        self, tracker: PathTracker, time: float, route: Floats, result: Result
    ) -> Floats:
        """Give a car a route if it needs one. Returns as much of `route` as it may drive."""
        blockages, plan, follower = self._blockages, result.command.plan, self._follower
        if not blockages.blockage:
            is_old = result.request.route is None and tracker.is_parking
            if plan and plan.path is not result.request.route and not is_old:
                tracker.offer(plan.path)
            return route
        if not tracker.has_route and blockages.route is not None:
            tracker.offer(blockages.route)
        along, limits = lengths(route), follower.limits
        overhang = follower.body.reach - follower.settings.blocked_radius
        metres = along[-1] - overhang - turning_room(limits) + 0.5
        if not limits.reverse_speed and plan and not result.command.error:
            # It cannot come back for the way round, so it waits before that branches off.
            parted = cKDTree(plan.path[:, :2]).query(route[:, :2])[0] > _FORK
            fork = along[parted.argmax()] if parted.any() else math.inf
            metres = min(metres, fork - turning_room(limits))
            if follower.velocity == REST and blockages.blockage.seen_at is None:
                blockages.blockage.seen_at = time  # or a wait out of sight would never end
        return route[: int(along.searchsorted(metres)) + 1]

    def drive(
        self, time: float, pose: Pose, around: Surroundings, dt: float, at_rest: bool
    ) -> Command:
        follower, blockages, answer, cost = (
            self._follower,
            self._blockages,
            self._answer,
            self._cost,
        )
        note, self._pose = blockages.reason(time), pose
        if cost is None:
            return replace(answer, velocity=follower.brake(pose, around, dt), action=STOP)
        has_room = math.dist(pose[:2], cost.end) > PARKING_DISTANCE < cost.route[0, METRES]
        has_room |= bool(follower.tracker)  # a car stops by itself
        if self._is_held:
            return self._approach_turn(pose, around, cost if has_room else None, dt)
        if blockages.blockage:
            if has_room:
                follower.steer(pose, around, cost, (), dt)
            else:
                follower.face(pose, around, blockages.blockage.point, dt)
            if follower.velocity == REST or follower.reason:
                velocity = follower.velocity
                return Command("waiting", note, answer.error, answer.plan, velocity=velocity)
            return self._following(replace(answer, action=STOP, error=""), note)

        escaping = bool(answer.plan and answer.plan.escaping)
        goal = self._leg.target if self._is_last else ()
        follower.steer(pose, around, cost, goal, dt, escaping, at_rest)
        if follower.done:
            return Command("arrived", AT_GOAL, plan=answer.plan)
        self._check_way(pose, around, dt)
        if follower.reason:
            velocity = follower.velocity
            return Command(
                "waiting", follower.reason, "NO_VALID_PATH", answer.plan, velocity=velocity
            )
        parking = follower.is_parking or answer.state == "arrived"
        return self._following(answer, "parking at the goal" if parking else note or answer.reason)

    def _approach_turn(
        self, pose: Pose, around: Surroundings, cost: CostToGo | None, dt: float
    ) -> Command:
        """Drive as far as another robot allows, and wait there."""
        follower, turns, answer = self._follower, self._turns, self._answer
        if cost:
            follower.steer(pose, around, cost, (), dt, bool(answer.plan and answer.plan.escaping))
        elif turns.ahead:
            follower.face(pose, around, turns.ahead, dt)
        else:
            follower.brake(pose, around, dt)
        if (follower.velocity == REST or follower.reason) if cost else not follower.velocity.speed:
            command = Command("waiting", turns.reason, plan=answer.plan, velocity=follower.velocity)
        else:
            reason = turns.reason if turns.waiting_for else answer.reason
            command = self._following(replace(answer, error=""), reason)
        return replace(command, waiting_for=turns.waiting_for)

    def _following(self, answer: Command, reason: str) -> Command:
        choice = self._follower.choice
        return replace(
            answer,
            state="following",
            reason=reason,
            velocity=self._follower.velocity,
            trajectory=choice.trajectory if choice else None,
            contact_probability=choice.contact_probability if choice else 0.0,
        )

    def _check_way(self, pose: Pose, around: Surroundings, dt: float) -> None:
        """Have the planner avoid a place that it takes for open, and that control cannot pass."""
        follower, route = self._follower, self._blockages.route
        movers = np.hypot(*(around.tracks[:, :2] - pose[:2]).T)
        tracker, near = follower.tracker, follower.body.reach + 0.8
        near += turning_room(follower.limits) if tracker else 0.0
        if route is None or follower.is_parking or self._turns.is_crowded or (movers < near).any():
            return
        if follower.recovery.is_active and not follower.reason:
            return
        self._stall_seconds += dt
        velocity = follower.velocity  # a car's moves to and fro do not cancel out
        self._stall_commands += np.multiply((velocity.speed, 0, 0) if tracker else velocity, dt)
        if self._stall_seconds < _STALL_SECONDS * (
            2 if tracker else 1
        ):  # a car takes time to steer
            return
        forward, left, turn = self._stall_commands
        self._stall_seconds, self._stall_commands = 0.0, np.zeros(3)
        travel = math.hypot(forward, left) + 0.2 * abs(turn)
        if travel > 0.4 * follower.limits.creep_speed * _STALL_SECONDS:
            return
        beyond = np.hypot(*(route[:, :2] - pose[:2]).T) > follower.body.reach + 0.15
        if tracker and tracker.obstacle_at:
            self._blockages.rule_out(tracker.obstacle_at[:2])
        elif beyond.any():
            self._blockages.rule_out(tuple(route[beyond.argmax(), :2].tolist()))


class SurroundingsKeeper:
    """Joins the planner's local map with the newest sensing, again only when either is new."""

    def __init__(self) -> None:
        self.local: LocalMap | None = None
        self._joined: LocalMap | None = None
        self._marked: LocalMap | None = None
        self._key: tuple[object, object, object] = None, None, None

    def surroundings(
        self, time: float, perception: Perception, follower: Follower, member: Member
    ) -> Surroundings | None:
        if (local := self.local) is None:
            return None
        key = (
            local.distances,
            perception.marks_version,
            (perception.scan_count, follower.is_tight),
        )
        if self._marked is None or self._key[0] is not key[0] or self._key[1] != key[1]:
            self._marked = with_points(local, follower.body, perception.marks()[0])
            self._joined = None
        if self._joined is None or self._key[2] != key[2]:
            given = self._marked, follower.body, perception.echoes()
            # A corner may stand out between marks. A car's routes leave room for that.
            walls = self._marked if follower.tracker else local
            is_tight = follower.is_tight
            self._joined = with_smoothed_echoes(*given, walls) if is_tight else with_points(*given)
        self._key = key
        joined = local._replace(distances=self._joined.distances, marked=self._marked.distances)
        poses = follower.choice.trajectory if follower.choice else None
        tracks = member.forecasts(perception.tracks(time), poses)
        return Surroundings(joined, tracks, *perception.views())


def _centred(route: Floats, frame: Frame) -> Floats:
    """Start it on the line through the cells' centres. On large cells it may cut a corner."""
    if len(route) < 3:
        return route
    u, v = to_cells(frame, *route[0])
    off_centre = complex(u % 1 - 0.5, v % 1 - 0.5) * complex(*frame[2:4]) / frame[4]
    centre = complex(*route[0]) - off_centre
    step = complex(*route[1]) - centre
    start = centre + step * (off_centre / step).real if step else centre
    return np.vstack(((start.real, start.imag), route[1:]))


def _cut(route: Floats, metres: float) -> Floats:
    """The first so many metres."""
    along = lengths(route)
    count = int(along.searchsorted(metres, "right"))
    end = route[count - 1].copy()
    end[:2] = [np.interp(metres, along, route[:, axis]) for axis in (0, 1)]
    return np.vstack((route[:count], end))
