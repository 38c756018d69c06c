"""For one goal: when a robot leaves its route to let others pass, and when it has done so."""

import math
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from rtdp_planner.errors import PlannerError
from rtdp_planner.fleet.intent import SPACING, Intent
from rtdp_planner.fleet.refuge import REACHED, Refuge, find_refuge, kept_clear
from rtdp_planner.fleet.right_of_way import PATIENCE, Ruling, Stop, parks_last
from rtdp_planner.fleet.sections import OPPOSING, ROOM, distances, is_beside
from rtdp_planner.navigation.planning import Planning

SETTLING = 1.0
"""Seconds for which intents may cross, and routes change, before a robot gives way."""

_OTHERS_FIRST = 4.0  # seconds that another robot is left to try first
_STUCK = 8.0  # seconds of standing after which a refuge is given up
_ATTEMPTS = 2  # to give way in vain, after which the pause between them doubles
_NEXT = 1 / 64  # between the ranks of a robot and of one that gives way to it
_NEAR = 8  # rows beyond a robot's stop in which a section is one that it waits for

Point = tuple[float, float]


class Detour(NamedTuple):
    refuge: Point
    first: list[Intent]
    """Those that it lets pass."""
    rank: float
    """By which it clears its own way there."""
    kind: str
    """back, to get off their routes; out, past robots that must make way; aside, to wait."""


class GivingWay:
    def __init__(self, planning: Planning) -> None:
        self.detour: Detour | None = None
        self.waiting_place: Point | None = None
        """Where it has drawn aside, and stays until its turn."""
        self.attempts = 0
        """Since the robot last got further."""
        self.is_courteous = True
        """Whether it puts off parking for others. Not if it would then be shut out in turn."""
        self._planning, self._searched_at = planning, -math.inf
        self._in_way_since = self._held_since = math.inf
        self._borrowed_rank, self._borrowed_until = math.inf, -math.inf
        self._search: tuple[Future[Refuge | None], list[Intent], bool] | None = None
        self._failed: list[Point] = []

    def rank(self, time: float, own: float) -> float:
        rank = self._borrowed_rank if time < self._borrowed_until else own
        return max(min(rank, self.detour.rank) if self.detour else rank, -1e12)

    def end(self, place: Point, has_failed: bool) -> None:
        if self.detour and has_failed:
            self._failed = [*self._failed[-7:], self.detour.refuge]
        self.detour, self.waiting_place = None, place

    def review(
        self, time: float, me: Intent, others: list[Intent], ruling: Ruling, cycle: set[str]
    ) -> None:
        first = _must_let_pass(me, others, ruling, cycle)
        self._held_since = min(self._held_since, time) if ruling.holding else math.inf
        self._in_way_since = min(self._in_way_since, time) if first else math.inf
        if detour := self.detour:
            is_queued = detour.kind == "back" and any(s.why != "parked" for s in ruling.holding)
            is_stuck = min(me.stood, time - self._searched_at) > _STUCK
            has_failed = is_stuck and (me.jammed or not is_queued)
            if has_failed or _is_done(me, others, detour):
                self.end(me.position, has_failed)
                return
        pause = SETTLING * 2 ** max(self.attempts - _ATTEMPTS, 0)
        # Two robots that gave way to each other at once must not do so for ever.
        settling = SETTLING * (1 + 2 * bool(self.attempts and me.sender >> self.attempts % 32 & 1))
        if not self._search and time - self._searched_at >= pause:
            toward, is_held = None, time - self._held_since >= SETTLING
            if is_held and not (first or self.detour or self.waiting_place):
                first, toward = _passing_by(me, ruling)
            if toward or time - self._in_way_since >= settling:
                given = me, others, first, toward, self._failed
                search = partial(
                    self._planning.routes.call, lambda planner: find_refuge(planner.terrain, *given)
                )
                self._search = self._planning.submit(search), first, toward is None
                self._searched_at = time
        if self._search and self._search[0].done():
            (future, first, must), self._search = self._search, None
            if not isinstance(future.exception(), PlannerError):  # the planner may have been lost
                self._take(time, me, future.result(), first, must)

    def _take(
        self, time: float, me: Intent, refuge: Refuge | None, first: list[Intent], must: bool
    ) -> None:
        rank, self._in_way_since = min(other.rank for other in first), math.inf
        self.attempts += must
        if must and refuge and self.is_courteous and any(parks_last(me, o) for o in refuge.beyond):
            self.is_courteous = False
        elif refuge and refuge.past:
            rank = min(other.rank for other in refuge.past) - _NEXT
            self.detour = Detour(refuge.point, first, rank, "out")
        elif refuge and math.dist(refuge.point, me.position) > REACHED:
            rank, kind = (rank + _NEXT, "back") if must else (me.rank, "aside")
            self.detour = Detour(refuge.point, first, rank, kind)
        elif not must:
            self.waiting_place = me.position
        elif not refuge:  # the other robot may have room
            self._borrowed_rank, self._borrowed_until = rank - _NEXT, time + PATIENCE
            self._searched_at = time + _OTHERS_FIRST


def _must_let_pass(
    me: Intent, others: list[Intent], ruling: Ruling, cycle: set[str]
) -> list[Intent]:
    """Those that meet this robot head-on and go first, wait for it in a cycle, or are jammed."""
    first = list(ruling.give_way_to)
    for other in ruling.in_way_of:
        is_due = other.order < me.order or me.stood > _OTHERS_FIRST
        if is_due and other.name in cycle and me.name in other.waiting_for:
            first.append(other)
    for other in others:
        if other.jammed and is_beside(me, other) and me.name not in other.waiting_for:
            is_held = ruling.cleared < 4 and bool(ruling.holding)
            is_due = other.order < me.order if me.jammed else is_held
            first += [other] if is_due else []
    return first


def _passing_by(me: Intent, ruling: Ruling) -> tuple[list[Intent], Point | None]:
    """The oncoming robots whose routes pass where this one would wait, and that place."""
    stops: list[Stop] = ruling.holding
    if all(stop.why == "queue" for stop in stops):
        return [], None
    x, y, _ = me.route[min(max(stops[0].rows, 1), len(me.route)) - 1].tolist()
    first = [
        other
        for other, section, _, may_yield in ruling.meetings
        if section.direction == OPPOSING and section.first < stops[0].rows + _NEAR
        if other.claimed > section.their_first or other.urgent
        if may_yield or any(other is stop.other for stop in stops)
        if distances(other.route, (x, y)).min() < me.radius + other.radius + 2 * SPACING
    ]
    return first, (x, y) if first else None


def _is_done(me: Intent, others: list[Intent], detour: Detour) -> bool:
    if len(me.route) <= 3 and math.dist(me.position, detour.refuge) <= REACHED + 0.05:
        return True
    senders = {other.sender for other in detour.first}
    return detour.kind == "back" and all(
        distances(kept_clear(me, other, True), me.position).min(initial=math.inf)
        > me.radius + other.radius + ROOM + REACHED
        for other in others
        if other.sender in senders
    )
