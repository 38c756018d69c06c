"""A trip's risk figures, worked out on the planning thread while it has nothing else to do."""

import math
from collections.abc import Callable

from rtdp_planner.plan import Plan
from rtdp_planner.planner import Planner
from rtdp_planner.risk.assessment import Assessment
from rtdp_planner.risk.figures import Risk, risk_figures
from rtdp_planner.solvers.budget import Budget

# The longer the trip, the dearer its figures, and the less they change in a period.
_LITTLE_CHANGE = 0.02
_MOST_PERIODS = 5


class RiskMonitor:
    """For one goal. Only `update` needs the planning thread."""

    def __init__(self) -> None:
        self._latest: tuple[Risk, float, float] | None = None
        """With the plan's cost and the time when they were worked out."""
        self._job: tuple[Assessment, Plan, float] | None = None
        self._assessed: Plan | None = None

    @property
    def risk(self) -> Risk | None:
        return self._latest and self._latest[0]

    def seconds_left(self, plan: Plan) -> float | None:
        """The expected time, scaled to the cost that is left now."""
        latest = self._latest
        if not latest or plan.upper == math.inf:
            return None
        return latest[0].seconds * plan.cost / latest[1] if latest[1] else 0.0

    def figures(self, time: float, plan: Plan) -> dict[str, object]:
        latest, seconds = self._latest, self.seconds_left(plan)
        if not latest or seconds is None:
            return {}
        return {
            **risk_figures(latest[0]),
            "expected_seconds": seconds,
            "risk_age": time - latest[2],
        }

    def is_due(self, time: float, plan: Plan, period: float) -> bool:
        if plan.upper == math.inf or not len(plan.cells) or plan is self._assessed:
            return False
        if self._job or not self._latest:
            return True
        _, cost, then = self._latest
        little = abs(plan.cost - cost) < _LITTLE_CHANGE * cost
        return time - then >= period * (_MOST_PERIODS if little else 1)

    def update(self, time: float, planner: Planner, plan: Plan, wanted: Callable[[], bool]) -> None:
        """Go on until the figures are ready, or the thread is `wanted`."""
        if self._job is None and (policy := planner.trip_policy()):
            self._job = Assessment(policy), plan, time
        if self._job:
            assessment, subject, began = self._job
            if risk := assessment.run(Budget(cancel=wanted)):
                self._latest, self._assessed = (risk, subject.cost, began), subject
            if risk or not assessment.trip_policy.is_current():
                self._job = None
