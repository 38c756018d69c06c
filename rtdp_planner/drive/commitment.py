"""When to give up the route in hand for the plan's.

A policy changes its mind at no cost, but a robot must brake and turn. Equal routes swap with
every cell, and laser noise opens and shuts a tight gap several times a second.
"""

import math

from rtdp_planner.drive.route import Route
from rtdp_planner.mapping.terrain import Terrain

# Seconds for which a different route must stay different before the robot takes it. Each change
# of route doubles them, and they fade again, so the robot cannot shuttle between two for ever.
_PATIENCE = (0.5, 32.0)
_FADE_SECONDS = 120.0
_LONGEST_WAIT = 5.0  # seconds in front of a gap that has shut, in case it opens again


class Commitment:
    """Holds one goal's route. `hysteresis` is a difference in cost not worth a change."""

    def __init__(self, hysteresis: float) -> None:
        self.route: Route | None = None
        self._hysteresis = hysteresis
        self._patience = _PATIENCE[0]
        self._doubted = 0.0

    def choose(self, fresh: Route, terrain: Terrain, near: float, held: bool, dt: float) -> Route:
        """The route to follow, for a robot that looks `near` metres ahead and may be `held` up."""
        kept = self.route
        self._patience = max(self._patience * math.exp(-dt / _FADE_SECONDS), _PATIENCE[0])
        if kept is not None and self._hysteresis > 0 and not kept.lanes_changed(terrain):
            cost = kept.cost(terrain)
            blocked = held or (cost == math.inf and kept.cost(terrain, near) == math.inf)
            # Dearer is doubted too: the planner then sees a risk that this plain sum does not.
            agreed = abs(cost - fresh.cost(terrain)) < self._hysteresis and not held
            self._doubted = 0.0 if agreed else self._doubted + dt
            elsewhere = abs(kept.remaining - fresh.remaining) > self._hysteresis
            wait = min(self._patience, _LONGEST_WAIT) * elsewhere if blocked else self._patience
            if self._doubted < wait:
                return kept
            if elsewhere:
                self._patience = min(2 * self._patience, _PATIENCE[1])
        self.route, self._doubted = fresh, 0.0
        return fresh
