"""How much later than its estimate a robot arrives on one trip in twenty.

The margin is the 95th percentile of the estimate's own error plus the time lost at the places on
the route that are known to get blocked. The robot then scales it so that it would have held on
95% of its latest trips, which is conformal prediction (Vovk, Gammerman and Shafer, 2005).
"""

import math
from collections import deque
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from rtdp_planner.drive.body import Floats
from rtdp_planner.navigation.blockage_history import BlockageHistory

LEVEL = 0.95

_ERROR = 0.4, 0.03  # the estimate's standard deviation: in seconds, and as a share of itself
_TRIPS = 19, 99  # the fewest that show a 95th percentile, and the most that are kept
_DRAWS = 2000
_SAME_PLACE = 2.0  # metres from a blockage within which a known place is its own


class Promise(NamedTuple):
    """A goal's first estimate."""

    time: float
    margin: float
    has_places: bool


def standard_error(seconds: float, has_heading: bool) -> float:
    """Of an estimate. Carts and cars manoeuvre, and so are twice as hard to predict."""
    return (1 + has_heading) * math.hypot(_ERROR[0], _ERROR[1] * seconds)


class ArrivalMargin:
    def __init__(self) -> None:
        self._lateness: list[deque[float]] = [deque(maxlen=_TRIPS[1]) for _ in range(2)]
        """In margins: of trips that passed no known place, and of the others."""
        self._scales = [1.0, 1.0]

    def spread(
        self,
        sigma: float,
        points: Floats,
        history: BlockageHistory,
        waiting: tuple[Sequence[float], float] | None,
    ) -> tuple[float, bool]:
        """The margin before scaling, and whether blockages count in it.

        `points` are along the way. `waiting` is a blockage's place, and the seconds waited there.
        """
        places = history.entered(points)
        if not (places or waiting):
            return sigma * float(ndtri(LEVEL)), False
        late = sigma * ndtri(_levels(0))
        if waiting:
            late += history.losses(waiting[0], _levels(1), waiting[1]) - history.expected_wait(
                *waiting
            )
            places = [place for place in places if math.dist(place, waiting[0]) > _SAME_PLACE]
        for index, place in enumerate(places):
            late += history.losses(place, _levels(2 + index % 64))
        return max(float(np.quantile(late, LEVEL)), sigma), True

    def scaled(self, margin: float, has_places: bool) -> float:
        return margin * self._scales[has_places]

    def learn(self, promise: Promise, arrived_at: float) -> None:
        lateness = self._lateness[promise.has_places]
        lateness.append((arrived_at - promise.time) / promise.margin)
        if (count := len(lateness)) >= _TRIPS[0]:
            scale = np.interp(LEVEL * (count + 1) - 1, range(count), sorted(lateness))
            self._scales[promise.has_places] = max(float(scale), 0.0)


@cache
def _levels(source: int) -> Floats:
    """Evenly spread probabilities, in an order of their own for each source of delay."""
    return (np.random.default_rng(source).permutation(_DRAWS) + 0.5) / _DRAWS
