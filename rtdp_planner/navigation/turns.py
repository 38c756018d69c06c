"""For one goal: how far the other robots let this one drive, and what it tells them."""

import math
from typing import Any

import numpy as np

from rtdp_planner.drive.body import PLANNED_BRAKING, Floats
from rtdp_planner.drive.follower import Follower
from rtdp_planner.fleet.intent import MAX_ROUTE, MAX_WAITING_FOR, SPACING, Intent
from rtdp_planner.fleet.member import Member
from rtdp_planner.fleet.passing import side_step
from rtdp_planner.fleet.refuge import REACHED
from rtdp_planner.fleet.right_of_way import PATIENCE, Ruling, Stop, rule
from rtdp_planner.fleet.route_costs import RouteCosts
from rtdp_planner.fleet.sections import ROOM, distances, is_beside, passing_width, resampled
from rtdp_planner.geometry import Pose
from rtdp_planner.navigation.command import place
from rtdp_planner.navigation.giving_way import SETTLING, GivingWay
from rtdp_planner.navigation.planning import Planning

_NOTICE = 1.5  # seconds of driving that are claimed beyond the braking distance
_JAM_SECONDS, _JAM_METRES = 4.0, 0.4  # a jammed robot gains less in that time
_LONG_JAM_SECONDS = 12.0  # where the planner takes long bodies round each other
_STANDOFF = 2.0  # metres from each other at which those may have to wait
_JAM_ROWS = 12  # of its route, which it then calls narrow
_LEAST_ROWS = 32  # that are told, however wide the way is
_NO_ROUTE = np.empty((0, 3))


class Turns:
    def __init__(self, member: Member, planning: Planning, follower: Follower) -> None:
        self._member, self._follower = member, follower
        self.costs, self.giving_way = RouteCosts(), GivingWay(planning)
        self.fields: dict[str, Any] = {}
        """For the robot's intent."""
        self.metres = math.inf
        """Of the route, that may be driven."""
        self.ends_at_refuge = False
        """Whether those are the way to one."""
        self.side_step = 0.0
        """Metres to the right of the route, to pass an oncoming robot."""
        self.keeps_to_route = False
        """Whether control must follow the route itself, as the others expect."""
        self.ahead: tuple[float, float] | None = None
        """What a robot that waits should face."""
        self.obstacles: list[Intent] = []
        """The robots that are left to the planner, as it knows the shape of a long body."""
        self.waiting_for: tuple[str, ...] = ()
        self.reason, self.reviewed_at = "", -math.inf
        self.queue_moves = self.is_crowded = False
        self._rank, self._ruling = member.next_rank(), Ruling()
        self._measured = self._told = _NO_ROUTE
        self._squares: set[tuple[int, int]] = set()
        self._advanced_at = self._free_at = self._jammed_at = math.inf
        self._jam_place, self._is_jammed = (math.inf, math.inf), False

    def withdraw(self) -> None:
        """The robot stands for a reason of its own, or has no route, so it claims nothing."""
        self._told, self._ruling, self.fields = _NO_ROUTE, Ruling(), {"rank": self._rank}
        self._jam_place, self.queue_moves, self.obstacles = (math.inf, math.inf), False, []

    def with_widths(self, path: Floats, measured: Floats | None) -> Floats:
        """A path as a route. One that the robot keeps to has the widths that it had before."""
        if measured is not None:
            self._measured = measured
            return measured
        route, old = resampled(path), self._measured
        if count := min(len(route), len(old)):
            is_same = np.isclose(route[-count:, :2], old[-count:, :2], 0, 2 * SPACING).all(axis=1)
            route[-count:, 2] = old[-count:, 2] * is_same
        return route

    def obstacles_at(self, point: tuple[float, float]) -> tuple[str, ...]:
        """The names of the robots that are obstacles about here."""
        return _names([o for o in self.obstacles if math.dist(point, o.position) < o.radius + ROOM])

    def review(self, time: float, pose: Pose, route: Floats, ends: bool, is_blocked: bool) -> None:
        """The robot stays where `route` `ends`. A sensed obstacle may have it blocked."""
        member, limits, giving_way = self._member, self._follower.limits, self.giving_way
        braking = self._follower.velocity.speed**2 / (2 * limits.deceleration)
        seconds = limits.speed / (2 * PLANNED_BRAKING * limits.deceleration) + _NOTICE
        horizon = math.ceil((limits.speed * seconds + 1.0) / SPACING)
        me = self._describe(time, pose, route, ends, horizon)
        near = member.roster.near(me.position, me.radius + 2 * ROOM + len(me.route) * SPACING)
        others = [heard.intent for heard in near]
        parks = ends and giving_way.is_courteous and not giving_way.detour
        ruling = self._ruling = rule(me, others, horizon, math.floor(braking / SPACING), parks)

        stops = ruling.holding or ruling.stops[:1]
        self.metres = max(stops[0].rows - 1, 0) * SPACING if stops else math.inf
        holding = ruling.holding
        if giving_way.waiting_place and not giving_way.detour:
            turns = [s for s in ruling.stops if s.why != "queue" and s.rows < 2 * horizon]
            if turns and math.dist(giving_way.waiting_place, me.position) < 2 * REACHED:
                self.metres, holding = 0.0, holding or turns[:1]
            else:
                giving_way.waiting_place = None
        self.waiting_for = _names([stop.other for stop in holding])
        chain = member.roster.waiting_chain(self.waiting_for)
        cycle = _cycle(me.name, chain) if me.stood > SETTLING else set()
        self.queue_moves = any(len(each.route) and each.waited < PATIENCE for each in chain)
        self.reason = _reason(holding or stops, cycle) if stops else ""
        is_urgent = bool(chain) and me.waited > PATIENCE and all(len(o.route) for o in chain)
        is_urgent &= not (cycle and me.stood > 2 * PATIENCE)
        self.fields |= {"cleared": ruling.cleared, "claimed": ruling.claimed}
        self.fields |= {"urgent": is_urgent, "waiting_for": self.waiting_for}

        is_narrow = me.route[:horizon, 2].min() < passing_width(me.half_width, me.half_width)
        self.keeps_to_route = bool(ruling.meetings or (is_narrow and others))
        self.side_step = 0.0 if is_narrow else side_step(me, others)
        self.ahead = (route[4, 0], route[4, 1]) if len(route) > 4 else None
        ruled = {stop.other for stop in ruling.stops} | {each.other for each in ruling.meetings}
        long = (other for other in others if me.overhang or other.overhang)
        self.obstacles = [other for other in long if not (other.waiting_for or other in ruled)]
        delaying = [other for other in others if other not in self.obstacles]
        self.costs.note_standing(me, route[-1], delaying, member.roster)
        self.costs.note_meetings(me, others, ruling.meetings)
        self._check_jam(time, me, others, is_blocked)
        giving_way.review(time, me, others, ruling, cycle)
        self.reviewed_at, self.ends_at_refuge = time, False
        if detour := giving_way.detour:
            self.ends_at_refuge = self.metres >= len(route) * SPACING
            self.metres, names = min(self.metres, len(route) * SPACING), _names(detour.first)
            self.reason = self.reason if cycle else f"giving way to {', '.join(names)}"
            self.waiting_for = self.waiting_for or names

    def _describe(self, time: float, pose: Pose, route: Floats, ends: bool, horizon: int) -> Intent:
        """The robot's intent, with as much of its last claim as the route still follows."""
        member, detour = self._member, self.giving_way.detour
        square = math.floor(pose[0]), math.floor(pose[1])
        if not (detour or square in self._squares):
            self._squares.add(square)
            self._advanced_at, self.giving_way.attempts = time, 0
        narrow = np.flatnonzero(route[:, 2] < member.passing_width)
        told = route[: max(_LEAST_ROWS, 2 * horizon, *(narrow[-1:] + horizon))].copy()
        told[: _JAM_ROWS * self._is_jammed, 2] = 0.0
        passed = same = 0
        if len(old := self._told):
            passed = int(distances(old[:horizon], pose).argmin())
            same = min(len(old) - passed, len(told))
            strays = np.hypot(*(told[:same, :2] - old[passed:][:same, :2]).T) > 3 * SPACING
            same = int(strays.argmax()) if strays.any() else same
        self._told = told
        self.fields = {
            "route": told,
            "rank": self.giving_way.rank(time, self._rank),
            "waited": max(time - self._advanced_at, 0.0),
            "cleared": min(max(self._ruling.cleared - passed, 0), same),
            "claimed": min(max(self._ruling.claimed - passed, 0), same),
            "ends": (ends or bool(detour)) and len(told) == len(route) < MAX_ROUTE,
            "urgent": self.fields.get("urgent", False),
            "jammed": self._is_jammed,
        }
        return member.describe(**self.fields)

    def _check_jam(self, time: float, me: Intent, others: list[Intent], is_blocked: bool) -> None:
        """Where the map has room and yet robots do not get past each other, they take turns."""
        if math.dist(me.position, self._jam_place) > (2 * ROOM if self._is_jammed else _JAM_METRES):
            self._jam_place, self._free_at, self._is_jammed = me.position, time, False
        is_parked_in = any(stop.why == "parked" for stop in self._ruling.holding)
        if self._is_jammed and is_parked_in and time - self._jammed_at > _JAM_SECONDS:
            self._is_jammed, self._free_at = False, time  # the route may lead round it by now
        others = [o for o in others if len(o.route) or o not in self.obstacles]
        reach = me.radius + _STANDOFF
        may_block = any(
            other in self.obstacles
            and math.dist(me.position, other.position) < reach + other.radius
            for other in others
        )
        is_held = (is_blocked and not may_block) or self.metres < 2 * REACHED
        if is_held or (self._follower.is_parking and len(me.route) < 3):
            self._free_at = time
        self.is_crowded = may_block or any(is_beside(me, other) for other in others)
        seconds = _LONG_JAM_SECONDS if may_block else _JAM_SECONDS
        is_stalled = self._is_jammed or time - self._free_at > seconds
        self._jammed_at = self._jammed_at if self._is_jammed else time
        self._is_jammed = self.is_crowded and is_stalled


def _names(robots: list[Intent]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(robot.name for robot in robots))[:MAX_WAITING_FOR]


def _cycle(name: str, chain: list[Intent]) -> set[str]:
    """The names on every cycle of waiting through a robot, given all that it waits for."""
    names = {name}
    while more := {o.name for o in chain if o.stood and names.intersection(o.waiting_for)} - names:
        names |= more
    return names if len(names) > 1 else set()


def _reason(stops: list[Stop], cycle: set[str]) -> str:
    (_, other, why), names = stops[0], ", ".join(_names([stop.other for stop in stops]))
    if cycle:
        return f"{', '.join(sorted(cycle))} wait for each other"
    if why == "parked" and len(other.route):
        return f"waiting for {other.name}, which will park in the way at {place(other.route[-1])}"
    if why == "parked":
        return f"waiting for {other.name}, which stands in the way at {place(other.position)}"
    if why == "goal":
        return f"waiting for {other.name} to pass the goal"
    return f"waiting behind {names}" if why == "queue" else f"waiting for its turn, after {names}"
