"""The robots that have been heard, each with its newest intent."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from rtdp_planner.fleet.intent import LAPSE, MAX_ROBOTS, PERIOD, SPACING, Intent

_REMEMBERED = 300.0  # seconds for which a silent robot is known


@dataclass
class Heard:
    intent: Intent
    time: float
    """Of the hearer's first cycle after it came, on the hearer's clock."""
    position: tuple[float, float]
    reach: float
    """Metres from there that hold its body and its route."""


class Roster:
    def __init__(self) -> None:
        self.live: dict[int, Heard] = {}
        self.silent: dict[int, Heard] = {}
        """Their claims have lapsed. Both are by sender."""
        self._undated: dict[int, Heard] = {}
        self._checked_at = -math.inf

    def hear(self, intent: Intent) -> str:
        """Keep an intent unless a newer one is known. Says why not, if there is no room."""
        known = self.live.get(intent.sender) or self.silent.get(intent.sender)
        if known and intent.sequence <= known.intent.sequence:
            return ""
        if len(self.live) >= MAX_ROBOTS and intent.sender not in self.live:
            return f"over {MAX_ROBOTS} robots are heard; give each area its own fleet_topic"
        self.silent.pop(intent.sender, None)
        reach = intent.radius + len(intent.route) * SPACING
        heard = Heard(intent, math.inf, intent.position, reach)
        self.live[intent.sender] = self._undated[intent.sender] = heard
        return ""

    def advance(self, time: float) -> None:
        """Date what has come since the last cycle, and let old claims lapse."""
        while self._undated:
            self._undated.popitem()[1].time = time
        if abs(time - self._checked_at) < PERIOD:
            return
        self._checked_at = time
        for sender in [key for key, heard in self.live.items() if abs(time - heard.time) > LAPSE]:
            self.silent[sender] = self.live.pop(sender)
        for sender, heard in list(self.silent.items()):
            if abs(time - heard.time) > _REMEMBERED or len(self.silent) > MAX_ROBOTS:
                del self.silent[sender]

    def near(self, point: tuple[float, float], metres: float) -> list[Heard]:
        """The live robots whose body or route may come this near a point."""
        return [h for h in self.live.values() if math.dist(point, h.position) < metres + h.reach]

    def waiting_chain(self, names: Iterable[str]) -> list[Intent]:
        """The robots with these names, those that they wait for, and so on."""
        chain: list[Intent] = []
        known, wanted = set[str](), set(names)
        while wanted:
            found = [heard.intent for heard in self.live.values() if heard.intent.name in wanted]
            chain, known = chain + found, known | wanted
            wanted = {name for other in found for name in other.waiting_for} - known
        return chain
