"""A trip's risk figures, worked out on the planner's thread while it has nothing else to do."""

import math
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple

from rtdp_planner.plan import Plan
from rtdp_planner.risk.assessment import Assessment
from rtdp_planner.risk.figures import Risk
from rtdp_planner.risk.trip_policy import TripPolicy
from rtdp_planner.ros.trip import Forecast, Trip
from rtdp_planner.solvers.budget import Budget

# The longer the trip, the dearer its figures, and the less they change in a period.
_LITTLE_CHANGE = 0.02
_MOST_PERIODS = 5


class _Subject(NamedTuple):
    trip: Trip
    course: TripPolicy
    cost: float


class Outlook:
    """Only `is_due`, `risk` and `count` may be used from another thread."""

    def __init__(self) -> None:
        self.risk: Risk | None = None
        """The latest, for the last trip that was steered."""
        self.count = 0
        """Rises whenever `risk` changes."""
        self._latest: _Subject | None = None
        self._assessed: _Subject | None = None
        self._job: tuple[_Subject, Assessment] | None = None
        self._began = self._finished = -math.inf

    def note(self, trip: Trip, plan: Plan | None, course: TripPolicy | None) -> Forecast | None:
        """Take in a cycle's plan, and give the figures that are ready. This takes no time."""
        proved = plan and course and plan.upper < math.inf
        last = self._latest
        self._latest = _Subject(trip, course, plan.cost) if plan and course and proved else None
        if self._latest is None or last is None or last.trip is not trip:
            self.count += self.risk is not None
            self.risk, self._assessed, self._job, self._began = None, None, None, -math.inf
        if not (self.risk and self._assessed and plan):
            return None
        left = plan.cost / self._assessed.cost if self._assessed.cost else 0.0
        return Forecast(self.risk, self.risk.seconds * left, monotonic() - self._finished)

    def is_due(self, period: float) -> bool:
        latest, assessed = self._latest, self._assessed
        if self._job or latest is None:
            return self._job is not None
        same = assessed and assessed.course.entry.state == latest.course.entry.state
        fresh = assessed and same and assessed.course.is_current()
        if assessed and abs(latest.cost - assessed.cost) < _LITTLE_CHANGE * assessed.cost:
            period *= _MOST_PERIODS
        return not fresh and monotonic() - self._began >= period

    def work(self, wanted_elsewhere: Callable[[], bool]) -> None:
        """Go on until the figures are ready, or the thread is wanted."""
        job, self._job = self._job, None
        if job is None and self._latest:
            job, self._began = (self._latest, Assessment(self._latest.course)), monotonic()
        if job is None:
            return
        subject, assessment = job
        if risk := assessment.run(Budget(cancel=wanted_elsewhere)):
            self.risk, self._assessed, self._finished = risk, subject, monotonic()
            self.count += 1
        elif subject.course.is_current() and not subject.trip.over.is_set():
            self._job = job
