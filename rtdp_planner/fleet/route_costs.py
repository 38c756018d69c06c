"""The waits that other robots would cause, as delays for the planner.

Each change makes the wave repair its values. So a delay is added only once it lies on the route,
changes only by doubling, and stays until its cause has gone.
"""

import math
from collections.abc import Sequence

import numpy as np

from rtdp_planner.fleet.intent import SPACING, Floats, Intent
from rtdp_planner.fleet.right_of_way import Meeting, ends_on
from rtdp_planner.fleet.roster import Roster
from rtdp_planner.fleet.sections import OPPOSING, ROOM, TOUCH, distances

_STANDING = 1.0  # seconds after which a robot is driven round
_LEAST_WAIT, _LONGEST_WAIT = 4.0, 512.0  # seconds that are expected of one that stands
_PARKING_WAIT = 16.0  # the least, if it has parked or will
_SILENT_WAIT = 8.0  # seconds that a silent robot counts as having stood
_WORTHWHILE = 2.0  # seconds
_APART = 3.0  # metres between the delays along a section

Delay = tuple[float, float, float, float]
"""x, y, radius and seconds."""


class RouteCosts:
    """For one goal."""

    def __init__(self) -> None:
        self.has_grown = False
        """Whether the last notes added to the delays."""
        self._standing: dict[int, Delay] = {}
        self._turns: dict[int, list[Delay]] = {}

    @property
    def delays(self) -> Floats:
        turns = (delay for delays in self._turns.values() for delay in delays)
        return np.reshape([*self._standing.values(), *turns], (-1, 4))

    def note_standing(
        self, me: Intent, goal: Floats, others: Sequence[Intent], roster: Roster
    ) -> None:
        """A robot that stands is expected to stand as long again."""
        old, self._standing = self._standing, {}
        # One that was driven round stays in mind, however far the new route leads from it.
        known_robots = (roster.live[sender].intent for sender in old if sender in roster.live)
        robots = [(other, other.stood) for other in (*others, *known_robots)]
        robots += [(heard.intent, _SILENT_WAIT) for heard in roster.silent.values()]
        for other, stood in robots:
            if stood < _STANDING:
                continue
            known, place, bodies = old.get(other.sender), other.position, me.radius + other.radius
            size = min(bodies + 2 * TOUCH, math.dist(place, goal[:2]) - TOUCH)
            if known and math.dist(known[:2], place) < 2 * TOUCH:
                place, size = known[:2], known[2]
            elif size < bodies - TOUCH or distances(me.route, place).min() > size + TOUCH:
                continue
            least = _LEAST_WAIT if len(other.route) else _PARKING_WAIT
            seconds = 2.0 ** math.ceil(math.log2(min(max(2 * stood, least), _LONGEST_WAIT)))
            self._standing[other.sender] = *place, size, seconds
        self.has_grown = any(old.get(key) != delay for key, delay in self._standing.items())

    def note_meetings(self, me: Intent, others: Sequence[Intent], meetings: list[Meeting]) -> None:
        old, self._turns = self._turns, {}
        for other in others:
            if other.sender in old and len(other.route):
                near = me.radius + other.radius + ROOM
                kept = [d for d in old[other.sender] if distances(other.route, d).min() < near]
                self._turns[other.sender] = kept
        for other, section, _, yields in meetings:
            rows = me.route[section.first : section.last + 1]
            due, through = me.seconds_to(section.first), me.seconds_to(section.last)
            wait = other.seconds_to(section.their_last) - due
            is_met = other.seconds_to(section.their_first) < through + _WORTHWHILE
            delays = self._turns.setdefault(other.sender, [])
            if not (yields and is_met):
                continue
            size = min(rows[:, 2].min() / 2 + SPACING, me.radius + other.radius + ROOM)
            if section.their_last == len(other.route) - 1 and ends_on(other, me):
                x, y = other.route[-1, :2].tolist()
                is_shared = math.dist((x, y), me.route[-1, :2]) < size + me.radius
                if not is_shared and all(delay[:2] != (x, y) for delay in delays):
                    delays.append((x, y, size, _PARKING_WAIT))
            is_priced = any(distances(rows, delay).min() < delay[2] for delay in delays)
            if section.direction == OPPOSING and wait > _WORTHWHILE and not is_priced:
                count = min(math.ceil(len(rows) * SPACING / _APART / 2) * 2 - 1, 15)
                places = rows[((np.arange(count) + 0.5) * len(rows) / count).astype(int)]
                delays += [(x, y, size, wait / count) for x, y, _ in places.tolist()]
        self.has_grown |= any(set(new) - set(old.get(key, ())) for key, new in self._turns.items())
