"""Keeping a trip's chance of a bump under a limit, by raising the price of a bump.

This is Lagrangian relaxation. The price rises in jumps until the policy passes, and is then
bisected. A trip that has passed is checked again only when an edit may have changed its risk.
"""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.models.endpoints import Endpoint, Goals
from rtdp_planner.risk.assessment import PRECISION, Assessment
from rtdp_planner.risk.figures import Risk
from rtdp_planner.risk.passed_check import PassedCheck
from rtdp_planner.risk.trip_policy import TripPolicy
from rtdp_planner.settings.planning import MAX_BUMP_COST, Settings
from rtdp_planner.solvers.budget import Budget

Verdict = Literal["passed", "refused", "pending", "repriced"]

_JUMP, _CLOSE = 8.0, 1.5
_FINEST = 1e-9
_SAME_TRIP = 0.5
"""Metres, beyond a diagonal step, that a start may lie from the last and continue its trip."""


class _Try(NamedTuple):
    price: float
    cost: float


class RiskLimit:
    """Says at which `price` to plan, and judges the policies that come of it."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._limit = settings, settings.max_bump_probability
        self._precision = min(max(self._limit / 20.0, _FINEST), PRECISION)
        self._trip: tuple[Endpoint, Goals] | None = None
        self._begin()

    def _begin(self) -> None:
        self.price = self._settings.bump_cost
        self.least = math.inf
        """The least chance of a bump that any price has given."""
        self._failed: _Try | None = None
        self._passed: _Try | None = None
        self._job: Assessment | None = None
        self._passed_check: PassedCheck | None = None
        self._refused = False

    def approach(self, start: Endpoint, goals: Goals, cell_size: float) -> None:
        """Note the next question. Another goal, or a start elsewhere, is another trip."""
        last, self._trip = self._trip, (start, goals)
        near = _SAME_TRIP + 1.5 * cell_size
        if last is None or goals != last[1] or math.dist(start[:2], last[0][:2]) > near:
            self._begin()

    def edit(self, box: Box) -> None:
        """Take in a change to the terrain's obstacles or weights."""
        if self._passed_check:
            self._passed_check.edit(box)

    def recheck(self) -> None:
        """Have the trip checked again."""
        self._passed_check = None

    def judge(self, trip_policy: TripPolicy, path: NDArray[np.float64], budget: Budget) -> Verdict:
        """After `repriced`, plan at the new `price` and ask again. After `pending`, ask again."""
        if self._passed_check and self._passed_check.holds(path):
            return "passed"
        self._passed_check = None
        job = self._job
        moved = job and self._refused and job.trip_policy.entry.state != trip_policy.entry.state
        if job is None or moved or not job.trip_policy.is_current():
            job = self._job = Assessment(trip_policy, self._precision)
        risk = job.run(budget)
        if risk is None:
            return "pending"
        verdict = self._weigh(trip_policy, risk)
        if verdict != "refused":
            self._job = None
        return verdict

    def _weigh(self, trip_policy: TripPolicy, risk: Risk) -> Verdict:
        tried = _Try(self.price, risk.cost)
        slack = self._limit + _FINEST - risk.bump_probability - risk.unresolved
        passes = slack >= 0.0
        if passes and self._refused:
            self._begin()
            return "repriced"
        self.least = min(math.inf if self._refused else self.least, risk.bump_probability)
        if passes:
            self._passed = tried
        else:
            self._failed = tried
            if self._passed and self._passed.price <= self.price:
                self._passed = None
        low, high = self._failed, self._passed
        if high is None:
            self._refused = self.price >= MAX_BUMP_COST
            self.price = min(max(_JUMP * self.price, 1.0), MAX_BUMP_COST)
            return "refused" if self._refused else "repriced"
        if low and self._is_worth_splitting(low, high):
            self.price = math.sqrt(max(low.price, high.price / _JUMP) * high.price)
        elif passes:
            self._passed_check = PassedCheck(trip_policy.terrain, risk, slack)
            self._failed, self.least = None, math.inf
            return "passed"
        else:
            self.price = high.price
        return "repriced"

    def _is_worth_splitting(self, low: _Try, high: _Try) -> bool:
        costlier = high.cost > (1.0 + self._settings.tolerance) * low.cost
        return costlier and high.price > _CLOSE * max(low.price, 0.01)
