"""Who goes first in each section, and so how far a robot may drive. docs/fleet.md has the argument.

Both robots of a pair work the order out from the same two intents, so they agree without answers.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rtdp_planner.fleet.intent import SPACING, Intent
from rtdp_planner.fleet.sections import (
    OPPOSING,
    ROOM,
    SAME,
    TOUCH,
    Section,
    distances,
    find_sections,
    passing_width,
)

PATIENCE = 15.0
"""Seconds without getting further, after which a robot is urgent."""
SOON = 20.0
"""Seconds after a robot is through within which another must be due, to be made room for."""

_COURTESY = 60.0  # seconds for which a robot puts off parking on another's route
_SPARE = 2.0  # seconds by which a robot must be through before an urgent one is due
_HEAD_START = 4  # rows that a robot is given at a merge once it has set off into it
_FOLLOWING = 3  # rows by which a robot may be nearer to one ahead that drives on
_BEYOND = 12  # rows that are claimed past a section, as room for those that follow


class Stop(NamedTuple):
    """So many rows may be driven, because of another robot."""

    rows: int
    other: Intent
    why: str = "turn"
    """turn, queue, parked or goal. The last is this robot's goal, on the other's route."""


class Meeting(NamedTuple):
    other: Intent
    section: Section
    yields: bool
    """Whether the other robot goes first."""
    may_yield: bool
    """Or is expected to."""


@dataclass
class Ruling:
    cleared: int = 0
    claimed: int = 0
    stops: list[Stop] = field(default_factory=list)
    """The nearest first."""
    holding: list[Stop] = field(default_factory=list)
    """Those of them that stop the robot within its horizon, at about the same place."""
    meetings: list[Meeting] = field(default_factory=list)
    in_way_of: list[Intent] = field(default_factory=list)
    """The robots whose routes this one stands on."""
    give_way_to: list[Intent] = field(default_factory=list)
    """Those of them that go first."""


def rule(me: Intent, others: Sequence[Intent], horizon: int, braking: int, parks: bool) -> Ruling:
    """A robot takes the next `horizon` rows if it may, and cannot stop within `braking` rows.

    It `parks` if its route ends at its goal.
    """
    ruling = Ruling()
    lasting: list[Stop] = []  # those that no robot's present claim will lift
    owed, no_stopping, through = list[Meeting](), list[Meeting](), list[Section]()
    for other in others:
        if not len(other.route):
            lasting += _stop_before(me, other, other.position, braking)
            continue
        for section in find_sections(me, other):
            first, direction, is_senior = section.first, section.direction, other.order < me.order
            mine = _case(me, other, first, section.their_first, direction)
            theirs = _case(other, me, section.their_first, first, direction)
            yields = _yields(me, other, section, mine, theirs)
            meeting = Meeting(other, section, yields, yields or (is_senior and not any(mine)))
            ruling.meetings.append(meeting)
            can_stop = not mine.in_way and (first >= braking or not mine.holds)
            lead, at_goal = _lead(me, other, section), section.last == len(me.route) - 1
            defers = parks and at_goal and lead < SOON and parks_last(me, other)
            if mine.in_way:
                ruling.in_way_of.append(other)
                locks_in = defers and direction == OPPOSING and me.name in other.waiting_for
                if yields or (locks_in and not theirs.in_way):
                    ruling.give_way_to.append(other)
            if yields:
                lasting += _behind(me, other, section, braking)
                follows = theirs.in_way and direction == SAME and not other.stood
                rows = first + _FOLLOWING * follows
                ruling.stops.append(Stop(rows, other, "queue" if direction == SAME else "turn"))
            elif theirs.in_way:
                near = distances(me.route, other.position) < me.radius + other.radius + 2 * ROOM
                lasting.append(Stop(int(near.argmax()), other, "turn"))
            elif defers and can_stop:
                lasting.append(Stop(first, other, "goal"))
            else:
                is_owed = is_senior and other.urgent and lead < _SPARE
                if is_owed and direction != SAME and not any(mine):
                    owed.append(meeting)
                is_wanted = (is_senior and lead < SOON) or other.claimed > section.their_first
                if is_wanted and direction != SAME and can_stop:
                    no_stopping.append(meeting)
                if direction == OPPOSING or (is_wanted and direction != SAME):
                    through.append(section)
    for other, section, *_ in owed:
        if not any(_shares_turn(each, other, section) for each in ruling.meetings):
            lasting.append(Stop(section.first, other, "turn"))

    limit = min(lasting, key=lambda stop: stop.rows, default=None)
    rows = limit.rows if limit else len(me.route)
    for other, section, *_ in sorted(no_stopping, key=lambda each: -each.section.first):
        if section.first < rows <= section.last + 1 and (limit or me.ends):
            rows, limit = section.first, Stop(section.first, (limit or Stop(0, other)).other)
            lasting.append(limit)
    ruling.stops = sorted(lasting + ruling.stops, key=lambda stop: stop.rows)
    ruling.claimed = min(_wanted(through, horizon), rows)
    ruling.cleared = min(horizon, ruling.claimed, *(stop.rows for stop in ruling.stops[:1]))
    if ruling.stops and (nearest := ruling.stops[0].rows) < horizon:
        ruling.holding = [stop for stop in ruling.stops if stop.rows <= nearest + 2]
    return ruling


class _Case(NamedTuple):
    """A robot's case for going first. The earlier field counts for more."""

    in_way: bool
    holds: bool
    has_entered: bool


def _case(one: Intent, other: Intent, first: int, their_first: int, direction: int) -> _Case:
    holds = (one.claimed if direction == OPPOSING else one.cleared) > first
    if first:
        return _Case(False, holds, False)
    gap = distances(other.route[their_first:], one.position).min()
    near = min(one.radius + other.radius + TOUCH, math.dist(other.position, one.position) - TOUCH)
    is_inside = one.route[0, 2] < passing_width(one.half_width, other.half_width)
    return _Case(bool(gap < near), holds, bool(holds and is_inside))


def _yields(me: Intent, other: Intent, section: Section, mine: _Case, theirs: _Case) -> bool:
    """Whether the other robot goes first. If neither has a case, neither does yet."""
    is_senior = other.order < me.order
    if mine.in_way and theirs.in_way:
        return parks_last(me, other) or (is_senior and not parks_last(other, me))
    if mine.in_way or theirs.in_way:
        return theirs.in_way
    if section.direction == SAME and not (_is_stuck(me) or _is_stuck(other)):
        behind = section.behind + _HEAD_START * (theirs.holds - mine.holds)
        if abs(behind) > 1:
            return behind > 0
    return theirs > mine or (theirs == mine and theirs.holds and is_senior)


def _is_stuck(robot: Intent) -> bool:
    """Whether it has long waited for something else than its turn."""
    return robot.stood > PATIENCE and not robot.urgent


def _shares_turn(leader: Meeting, urgent: Intent, section: Section) -> bool:
    """Whether this robot follows one that the urgent robot must let through anyway."""
    turn = leader.section
    overlaps = turn.first <= section.last and section.first <= turn.last
    is_leader = leader.yields and turn.direction == SAME and leader.other.claimed > turn.their_first
    return is_leader and overlaps and leader.other.order < urgent.order


def _wanted(through: list[Section], horizon: int) -> int:
    """The rows to claim. One that is claimed of these sections takes the rest with it."""
    wanted = reached = horizon
    for section in sorted(through, key=lambda section: section.first):
        if section.first >= reached:
            return min(wanted, section.first)
        reached, wanted = max(reached, section.last + 2), max(wanted, section.last + _BEYOND)
    return wanted


def _lead(me: Intent, other: Intent, section: Section) -> float:
    """The seconds by which this robot would be through before the other is due."""
    return other.seconds_to(section.their_first) - me.seconds_to(section.last)


def ends_on(one: Intent, other: Intent) -> bool:
    """Whether the first robot will stay where it blocks the other's route."""
    reach = one.radius + other.radius + TOUCH
    return one.ends and bool(distances(other.route, one.route[-1]).min() < reach)


def parks_last(one: Intent, other: Intent) -> bool:
    """Whether the first robot, by parking, would shut out one that could pass first."""
    return one.waited < _COURTESY and ends_on(one, other) and not ends_on(other, one)


def _behind(me: Intent, other: Intent, section: Section, braking: int) -> list[Stop]:
    """Where this robot must stop even when the other has driven all that it has claimed."""
    stops = []
    if other.ends and section.their_last == len(other.route) - 1:
        stops = _stop_before(me, other, tuple(other.route[-1]), braking)
    if section.direction == OPPOSING:
        return [*stops, Stop(section.first, other, "turn")]
    reached = section.furthest >= other.claimed - 1
    if reached.any():
        stops.append(Stop(section.first + int(reached.argmax()), other, "queue"))
    return stops


def _stop_before(me: Intent, other: Intent, place: tuple[float, ...], braking: int) -> list[Stop]:
    """For a robot that stays at a place: outside its narrow stretch, so that it can come out."""
    gaps = distances(me.route, place)
    bodies = me.radius + other.radius
    # A route that starts beside the other robot may graze it, and control steers round that.
    margin = ROOM if me.jammed else -TOUCH if gaps[0] < bodies + ROOM else TOUCH / 2
    blocked = gaps < min(bodies + margin, gaps[0] - TOUCH)
    width = passing_width(me.half_width, other.half_width)
    if me.overhang or other.overhang:
        # Discs say too little. Where there may be room, the planner goes by what the sensors see.
        blocked &= me.route[:, 2] < width - ROOM
    if not blocked.any():
        return []
    row = int(blocked.argmax())
    wide = np.flatnonzero(me.route[: row + 1, 2] >= width)
    outside = wide[-1] + 1 if len(wide) and (wide[-1] + 1 >= braking or me.stood) else row
    return [Stop(max(min(int(outside), row - round(2 * ROOM / SPACING)), 0), other, "parked")]
