"""For one goal: how far the other robots let this one drive, and where it gives way to them."""

import math
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rtdp_planner.drive.body import PLANNED_BRAKING, Floats
from rtdp_planner.drive.follower import Follower
from rtdp_planner.fleet.intent import MAX_ROUTE, MAX_WAITING_FOR, SPACING, Intent
from rtdp_planner.fleet.member import Member
from rtdp_planner.fleet.passing import side_step
from rtdp_planner.fleet.refuge import REACHED, Refuge, find_refuge, kept_clear
from rtdp_planner.fleet.right_of_way import PATIENCE, Ruling, Stop, rule
from rtdp_planner.fleet.route_costs import RouteCosts
from rtdp_planner.fleet.sections import OPPOSING, ROOM, distances, passing_width
from rtdp_planner.geometry import Pose
from rtdp_planner.navigation.command import place
from rtdp_planner.navigation.planning import Planning

_NOTICE = 1.5  # seconds of driving that are claimed beyond the braking distance
_SETTLING = 1.0  # seconds for which intents may cross, and routes change, before a robot gives way
_JAM = 4.0, 0.4, 12  # seconds in which a jammed robot gains under so many metres; rows made narrow
_ATTEMPTS = 2  # to give way in vain, after which the pause between them doubles
_LEAST_ROWS = 32  # that are told, however wide the way is
_NEXT = 1 / 64  # between the ranks of a robot and of one that gives way to it
_SILENT_WAIT = 8.0  # seconds that a silent robot counts as having stood
_NO_ROUTE = np.empty((0, 3))


class GivingWay(NamedTuple):
    point: tuple[float, float]
    first: list[Intent]
    rank: float
    ends_early: bool
    """As soon as the robot is off their routes."""


class Turns:
    def __init__(self, member: Member, planning: Planning, follower: Follower) -> None:
        self._member, self._planning, self._follower = member, planning, follower
        self.costs = RouteCosts()
        self.giving_way: GivingWay | None = None
        self.metres = math.inf
        """Of the route, that may be driven."""
        self.ahead: tuple[float, float] | None = None
        """What a robot that waits should face."""
        self.side_step = 0.0
        """Metres to the right of the route, to pass an oncoming robot."""
        self.keeps_to_route = False
        """Whether control must follow the route itself, as the others expect."""
        self.fields: dict[str, Any] = {}
        """For the robot's intent."""
        self.reason = ""
        self.waiting_for: tuple[str, ...] = ()
        self.ends_at_refuge = False
        """Whether `metres` is the way to one."""
        self.queue_moves = self.is_crowded = False
        self.reviewed_at = self._searched_at = -math.inf
        self._rank = member.next_rank()
        self._borrowed_rank = math.inf, -math.inf
        """With the time until which it holds."""
        self._route, self._ruling = _NO_ROUTE, Ruling()
        self._squares: set[tuple[int, int]] = set()
        self._advanced_at = self._free_at = self._in_way_since = self._held_since = math.inf
        self._jam_place, self._is_jammed = (math.inf, math.inf), False
        self._waiting_place: tuple[float, float] | None = None
        self._search: tuple[Future[Refuge | None], list[Intent], bool] | None = None
        self._attempts = 0
        """To give way, since the robot last got further."""
        self._failed: list[tuple[float, float]] = []

    def withdraw(self) -> None:
        """The robot stands for a reason of its own, or has no route, so it claims nothing."""
        self._route, self._ruling, self.fields = _NO_ROUTE, Ruling(), {"rank": self._rank}
        self._free_at, self.queue_moves = math.inf, False
        self._jam_place = math.inf, math.inf

    def abandon_refuge(self) -> None:
        """The planner has no route to it."""
        if self.giving_way:
            self._failed.append(self.giving_way.point)
        self.giving_way = None

    def review(self, time: float, pose: Pose, route: Floats, ends: bool, is_blocked: bool) -> None:
        """The robot stays where `route` `ends`. A sensed obstacle may have it blocked."""
        member, limits = self._member, self._follower.limits
        self.reviewed_at, self.ends_at_refuge = time, False
        braking = self._follower.velocity.speed**2 / (2 * limits.deceleration)
        metres = limits.speed * (
            limits.speed / (2 * PLANNED_BRAKING * limits.deceleration) + _NOTICE
        )
        horizon = math.ceil((metres + 1.0) / SPACING)
        me = self._describe(time, pose, route, ends, horizon)
        near = member.roster.near(pose[:2], me.radius + 2 * ROOM + len(me.route) * SPACING)
        others = [heard.intent for heard in near]
        parks = ends and not self.giving_way
        ruling = self._ruling = rule(me, others, horizon, math.floor(braking / SPACING), parks)

        stop = ruling.stops[0] if ruling.stops else None
        is_held = stop is not None and stop.rows < horizon
        stops = [each for each in ruling.stops if stop and is_held and each.rows <= stop.rows + 2]
        self.waiting_for = tuple(dict.fromkeys(each.other.name for each in stops))[:MAX_WAITING_FOR]
        chain = member.roster.waiting_chain(self.waiting_for)
        cycle = _leading_to(me.name, chain) if me.stood > _SETTLING else set()
        self.queue_moves = any(len(each.route) and each.waited < PATIENCE for each in chain)
        self.reason = _reason(me, stop, self.waiting_for, cycle)
        self.metres = max(stop.rows - 1, 0) * SPACING if stop else math.inf
        self._keep_waiting_place(pose, horizon)
        self.ahead = (route[4, 0], route[4, 1]) if len(route) > 4 else None
        narrow = me.route[:horizon, 2].min() < passing_width(me.radius, me.radius)
        self.keeps_to_route = bool(ruling.meetings) or (narrow and bool(others))
        self.side_step = 0.0 if narrow else side_step(me, others)
        is_urgent = is_held and me.waited > PATIENCE and all(len(each.route) for each in chain)
        self.fields |= {"cleared": ruling.cleared, "claimed": ruling.claimed}
        self.fields |= {"urgent": is_urgent, "waiting_for": self.waiting_for}

        standing = [(other, other.stood) for other in others]
        standing += [(heard.intent, _SILENT_WAIT) for heard in member.roster.silent.values()]
        self.costs.note_standing(me.route, route[-1], me.radius, standing)
        self.costs.note_meetings(me, others, ruling.meetings)
        self._check_jam(time, me, others, is_blocked or self.metres < 2 * REACHED)
        self._give_way(time, me, others, stops, cycle)
        if self.giving_way:
            names = tuple(dict.fromkeys(other.name for other in self.giving_way.first))
            self.ends_at_refuge = self.metres >= len(route) * SPACING
            self.metres = min(self.metres, len(route) * SPACING)
            self.reason = self.reason if cycle else f"giving way to {', '.join(names)}"
            self.waiting_for = self.waiting_for or names

    def _describe(self, time: float, pose: Pose, route: Floats, ends: bool, horizon: int) -> Intent:
        """The robot's intent, with as much of its last claim as the route still follows."""
        member, square = self._member, (math.floor(pose[0]), math.floor(pose[1]))
        if not self._squares or not (self.giving_way or square in self._squares):
            self._squares.add(square)
            self._advanced_at, self._attempts = time, 0
        narrow = np.flatnonzero(route[:, 2] < passing_width(member.radius, member.largest_radius))
        told = route[: max(_LEAST_ROWS, 2 * horizon, *(narrow[-1:] + horizon))].copy()
        told[: _JAM[2] * self._is_jammed, 2] = 0.0
        passed = same = 0
        if len(old := self._route):
            passed = int(distances(old[:horizon], pose).argmin())
            same = min(len(old) - passed, len(told))
            strays = np.hypot(*(told[:same, :2] - old[passed:][:same, :2]).T) > 3 * SPACING
            same = int(strays.argmax()) if strays.any() else same
        self._route, ruling = told, self._ruling
        rank = self._borrowed_rank[0] if time < self._borrowed_rank[1] else self._rank
        self.fields = {
            "route": told,
            "rank": max(min(rank, self.giving_way.rank) if self.giving_way else rank, -1e12),
            "waited": time - self._advanced_at,
            "cleared": min(max(ruling.cleared - passed, 0), same),
            "claimed": min(max(ruling.claimed - passed, 0), same),
            "ends": (ends or bool(self.giving_way)) and len(told) == len(route) < MAX_ROUTE,
            "jammed": self._is_jammed,
        }
        return member.describe(**self.fields)

    def _keep_waiting_place(self, pose: Pose, horizon: int) -> None:
        """A robot that has drawn aside stays there until its turn."""
        if self.giving_way or not self._waiting_place:
            return
        stops = [s for s in self._ruling.stops if s.why != "queue" and s.rows < 2 * horizon]
        if stops and math.dist(self._waiting_place, pose[:2]) < 2 * REACHED:
            self.metres, self.waiting_for = 0.0, self.waiting_for or (stops[0].other.name,)
        else:
            self._waiting_place = None

    def _check_jam(self, time: float, me: Intent, others: list[Intent], is_held: bool) -> None:
        """Where the map has room and yet robots do not get past each other, they take turns."""
        moved = math.dist(me.position, self._jam_place)
        if moved > (2 * ROOM if self._is_jammed else _JAM[1]):
            self._jam_place, self._free_at, self._is_jammed = me.position, time, False
        if is_held or (self._follower.is_parking and len(me.route) < 3):
            self._free_at = time
        self.is_crowded = any(_is_beside(me, other) for other in others)
        self._is_jammed = self.is_crowded and (self._is_jammed or time - self._free_at > _JAM[0])

    def _give_way(
        self, time: float, me: Intent, others: list[Intent], stops: list[Stop], cycle: set[str]
    ) -> None:
        ruling = self._ruling
        first = list(ruling.give_way_to)
        for other in ruling.in_way_of:  # in a cycle, the later rank tries first
            is_due = other.order < me.order or me.stood > _JAM[0]
            if is_due and other.name in cycle and me.name in other.waiting_for:
                first.append(other)
        first += [
            other
            for other in others
            if other.jammed and _is_beside(me, other) and (me.jammed or self.metres < 2 * REACHED)
            if (not me.jammed or other.order < me.order) and me.name not in other.waiting_for
        ]
        self._held_since = min(self._held_since, time) if stops else math.inf
        self._in_way_since = min(self._in_way_since, time) if first else math.inf
        if self.giving_way and self._has_given_way(me, others, self.giving_way):
            self._waiting_place, self.giving_way = me.position, None
            return
        pause = _SETTLING * 2 ** max(self._attempts - _ATTEMPTS, 0)
        if not self._search and time - self._searched_at >= pause:
            toward = None
            is_held = time - self._held_since >= _SETTLING
            if is_held and not (first or self.giving_way or self._waiting_place):
                first, toward = self._passing_by(me, stops)
            if toward or time - self._in_way_since >= _SETTLING:
                given = {"me": me, "others": others, "first": first, "toward": toward}
                search = partial(find_refuge, **given, failed=self._failed[-8:])
                job = partial(self._planning.routes.call, lambda planner: search(planner.terrain))
                self._search = self._planning.submit(job), first, toward is None
                self._searched_at = time
        if self._search and self._search[0].done():
            (future, first, must), self._search = self._search, None
            self._take_refuge(
                time, me, None if future.exception() else future.result(), first, must
            )

    def _passing_by(
        self, me: Intent, stops: list[Stop]
    ) -> tuple[list[Intent], tuple[float, float] | None]:
        """The oncoming robots whose routes pass where this one would wait, and that place."""
        if all(stop.why == "queue" for stop in stops):
            return [], None
        x, y, _ = me.route[max(stops[0].rows - 1, 0)].tolist()
        first = [
            other
            for other, section, _, yields in self._ruling.meetings
            if section.direction == OPPOSING
            if other.claimed > section.their_first or other.urgent
            if yields or any(other is stop.other for stop in stops)
            if distances(other.route, (x, y)).min() < me.radius + other.radius + 2 * SPACING
            and section.first < stops[0].rows + _LEAST_ROWS / 4
        ]
        return first, (x, y) if first else None

    def _take_refuge(
        self, time: float, me: Intent, refuge: Refuge | None, first: list[Intent], must: bool
    ) -> None:
        rank, self._attempts = min(other.rank for other in first), self._attempts + must
        if refuge and refuge.past:
            rank = min(other.rank for other in refuge.past) - _NEXT
            self.giving_way = GivingWay(refuge.point, first, rank, False)
        elif refuge and math.dist(refuge.point, me.position) > REACHED:
            self.giving_way = GivingWay(
                refuge.point, first, rank + _NEXT if must else me.rank, must
            )
        elif not must:
            self._waiting_place = me.position
        elif not refuge:  # the other robot may have room
            self._borrowed_rank = rank - _NEXT, time + PATIENCE
            self._searched_at = time + _JAM[0]
        self._in_way_since = math.inf

    def _has_given_way(self, me: Intent, others: list[Intent], way: GivingWay) -> bool:
        """Or can no longer do so there."""
        if len(me.route) <= 3 and math.dist(me.position, way.point) <= REACHED + 0.05:
            return True
        stop = self._ruling.stops[0] if self._ruling.stops else None
        is_stuck = me.jammed or not stop or stop.why == "parked" or not way.ends_early
        if is_stuck and min(me.stood, self.reviewed_at - self._searched_at) > 2 * _JAM[0]:
            self._failed.append(way.point)
            return True
        senders = {other.sender for other in way.first}
        return way.ends_early and all(
            distances(kept_clear(me, other, True), me.position).min(initial=math.inf)
            > me.radius + other.radius + ROOM + REACHED
            for other in others
            if other.sender in senders
        )


def _is_beside(me: Intent, other: Intent) -> bool:
    return math.dist(me.position, other.position) < me.radius + other.radius + 2 * ROOM


def _leading_to(name: str, chain: list[Intent]) -> set[str]:
    """The names on every cycle of waiting through a robot, given all that it waits for."""
    names = {name}
    while more := {o.name for o in chain if o.stood and names.intersection(o.waiting_for)} - names:
        names |= more
    return names if len(names) > 1 else set()


def _reason(me: Intent, stop: Stop | None, names: tuple[str, ...], cycle: set[str]) -> str:
    if stop is None:
        return ""
    listed, name = ", ".join(names) or stop.other.name, stop.other.name
    if cycle:
        return f"{', '.join(sorted(cycle))} wait for each other"
    if stop.why == "parked":
        verb = "will park" if len(stop.other.route) else "stands"
        spot = stop.other.route[-1] if len(stop.other.route) else stop.other.position
        return f"waiting for {name}, which {verb} in the way at {place(spot)}"
    if stop.why == "goal":
        return f"waiting for {name} to pass the goal"
    return (
        f"waiting behind {listed}"
        if stop.why == "queue"
        else f"waiting for its turn, after {listed}"
    )
