"""What the solvers that back up every state share, and how their bounds are proved.

Suppose that one more backup would change every value V by between `low` and `high`. With a
discount, the optimum and the greedy policy's cost both lie between V + low / (1 - discount)
and V + high / (1 - discount) (MacQueen, 1966). Without one, and with no action cheaper than c,
they lie between V / (1 - low / c) and V / (1 - high / c): backing up the first of these cannot
lower it, and backing up the second cannot raise it.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, kernel
from rtdp_planner.mdp.model import (
    Heuristic,
    Model,
    action_cost,
    action_count,
    lower,
    upper,
)
from rtdp_planner.solvers.base import Floats, Solver, States, Stop
from rtdp_planner.solvers.budget import Budget

Actions = NDArray[np.int32]

BACKUPS_PER_CALL = 32_768
"""Backups in one call of a kernel."""
_BULK = 1 << 19
"""Values that are filled or copied without a pause."""
_NONE: Floats = np.empty(0)
"""Stands for the proved values until the buffer has been cleared."""
WORKING, CONVERGED, STALLED = range(3)
_STOPS: tuple[Stop | None, ...] = (None, "converged", "precision")
_ROUNDING = 64 * float(np.finfo(float).eps)
_STALL_STEPS = 200
"""How many steps may end with residuals as small as rounding before a solver gives up."""

PROGRESS = np.dtype(
    [
        # Facts about the model.
        ("discount", "f8"),
        ("cheapest", "f8"),
        ("terminals", "i8"),
        # What the last finished step proved; `least` and `most` span the values.
        ("low", "f8"),
        ("high", "f8"),
        ("least", "f8"),
        ("most", "f8"),
        ("change", "f8"),
        ("touched", "i8"),
        ("stalled_steps", "i8"),
        ("rounds", "i8"),
        # The step under way.
        ("phase", "i8"),
        ("position", "i8"),
        ("fall", "f8"),
        ("rise", "f8"),
        ("switched", "f8"),
        ("drift", "f8"),
        ("spread", "f8"),
        ("moved", "f8"),  # the most by which all sweeps so far can have favoured one action
        ("unsteady", "?"),
    ],
    align=True,
)

StopRule = tuple[int, float, float, float, float]
"""The start or -1, the bounds known there already, and the relative and absolute tolerance."""


class Swept(NamedTuple):
    """The solver's own values where it has them and they prove more, else the heuristic's."""

    values: Floats
    heuristic: Heuristic
    own: bool

    def value(self, state: int) -> float:
        if self.own and held(self.values, state) < math.inf:
            return self.values[state]
        return upper(self.heuristic, state)


@inline
def held(values: Floats, state: int) -> float:
    return values[state] if len(values) else math.inf


def in_pieces(count: int, size: int, work: Callable[[slice], object]) -> Iterator[bool]:
    """Work through a range, with a pause between pieces."""
    for first in range(0, count, size):
        if first:
            yield True
        work(slice(first, first + size))


@inline
def bracket(progress: Any, cost: float) -> tuple[float, float]:
    """The bounds that the progress record proves for a value."""
    low, high, discount = progress["low"], progress["high"], progress["discount"]
    if high == math.inf:
        return -math.inf, math.inf
    if discount < 1.0:
        return cost + low / (1.0 - discount), cost + high / (1.0 - discount)
    cheapest = progress["cheapest"]
    # A policy that never ends can have a residual of just that cost, less a rounding error.
    above = cost / (1.0 - high / cheapest) if high < 0.99 * cheapest else math.inf
    return cost / (1.0 - low / cheapest), above


@inline
def prove(progress: Any, low: float, high: float) -> None:
    """Record the range of the residuals, which includes 0 if any state is terminal."""
    if progress["terminals"] or progress["discount"] == 1.0:
        low, high = min(low, 0.0), max(high, 0.0)
    progress["low"], progress["high"] = low, high
    noise = _ROUNDING * max(abs(progress["least"]), abs(progress["most"]))
    progress["stalled_steps"] = progress["stalled_steps"] + 1 if high - low <= noise else 0


@inline
def note_extremes(progress: Any, order: States, values: Floats) -> None:
    least, most = math.inf, -math.inf
    for state in order:
        cost = values[np.uint64(state)]
        least, most = min(least, cost), max(most, cost)
    progress["least"], progress["most"] = least, most


@inline
def check_stop(progress: Any, values: Floats, stop_rule: StopRule) -> int:
    """Whether the last finished step met the stop rule, or can get no nearer to it."""
    start, known_low, known_high, relative, absolute = stop_rule
    met = True
    for extreme in (progress["least"], progress["most"]):
        low, high = bracket(progress, extreme if start < 0 else values[start])
        low, high = max(low, known_low), min(high, known_high)
        met = met and high - low <= absolute + relative * low
    if met:
        return CONVERGED
    return STALLED if progress["stalled_steps"] > _STALL_STEPS else WORKING


class SweepSolver(Solver):
    """Holds a value for every listed state, and proves bounds from all their residuals."""

    reported: int | None = None
    """The state that a run without a start reports, in place of the last."""

    def __init__(self, model: Model, heuristic: Heuristic, states: Callable[[], States]) -> None:
        self._values = self._proved = _NONE
        self._order: States | None = None
        super().__init__(model, heuristic, states)

    def reset(self, model: Model, heuristic: Heuristic) -> None:
        self.model, self.heuristic = model, heuristic
        if len(self._values) != model.state_count():
            self._values, self._proved = np.empty(model.state_count()), _NONE
            self._policy: Actions = np.empty(len(self._values), np.int32)
        elif self._order is not None and self._proved is not _NONE:
            self._proved = self._values if len(self._order) <= _BULK else _NONE
            if self._proved is self._values:
                self._values[self._order] = math.inf
        self._order, self._own = None, False
        self._set_up_steps: Iterator[bool] = iter(())
        """Work that comes before the next backup, and yields True at each pause."""
        self._records = np.zeros(1, PROGRESS)
        self._progress = self._records[0]

    def policy_values(self) -> Swept:
        return Swept(self._proved, self.heuristic, self._own)

    def read(self, states: States) -> Floats:
        self._listed()
        rows = np.empty((3, len(states)))
        _read(self.model, self.heuristic, self._proved, self._records, states, rows)
        return rows

    def start_from(self, values: Floats | None) -> None:
        """Before the first run: begin with these values, indexed by state, or else the usual."""
        order = self._listed()
        while next(self._set_up_steps, False):
            pass
        if values is not None:
            self._values[order] = values[order]

    def visited(self) -> States:
        if self._order is None:
            return np.empty(0, np.int64)
        return self._order[: self._progress["touched"]]

    def _listed(self) -> States:
        if self._order is None:
            self._order = self._states()
            self._fresh, self._set_up_steps = True, self._set_up(self._order)
            next(self._set_up_steps, False)
        return self._order

    def _set_up(self, order: States) -> Iterator[bool]:
        """Set the first values, and all else that the algorithm needs."""
        begin(self.model, self.heuristic, order[:0], self._values, self._records, True)
        if self._proved is _NONE:
            yield from in_pieces(
                len(self._values), _BULK, lambda part: self._values[part].fill(math.inf)
            )
            self._proved = self._values
        yield from in_pieces(
            len(order),
            BACKUPS_PER_CALL,
            lambda part: begin(
                self.model, self.heuristic, order[part], self._values, self._records, False
            ),
        )

    def _keep_proved(self) -> Iterator[bool]:
        """Values caught in mid-step prove nothing, so the last proved ones are kept."""
        kept = np.empty_like(self._values)
        yield from in_pieces(
            len(kept), _BULK, lambda part: np.copyto(kept[part], self._values[part])
        )
        self._proved = kept

    def _open(self, start: int | None, relative: float, absolute: float, budget: Budget) -> None:
        order = self._listed()
        shown = self.reported if start is None else start
        self._start = int(order[-1] if shown is None else shown)
        self._known = self.heuristic.lower(self._start), self.heuristic.upper(self._start)
        self._stop_rule: StopRule = (-1, -math.inf, math.inf, relative, absolute)
        if start is not None:
            low, high = map(float, self._known)
            self._stop_rule = (self._start, low, high, relative, absolute)
        self._interruptible, self._opening = budget.limited, True

    def _advance(self, steps: int) -> tuple[Stop | None, int, int]:
        if not steps or (self._opening and not self._fresh):
            self._opening = False
            values = self._values if self._proved is _NONE else self._proved
            stop = _STOPS[check_stop(self._progress, values, self._stop_rule)]
            if stop or not steps:
                return stop, 0, 0
        if next(self._set_up_steps, False):
            return None, 0, 0
        if self._interruptible and self._proved is self._values and not self._fresh:
            self._set_up_steps = self._keep_proved()
            if next(self._set_up_steps, False):
                return None, 0, 0
        outcome, finished, backups = self._work(self._listed(), steps)
        self._opening = False
        if finished:
            self._proved, self._fresh = self._values, False
        return _STOPS[outcome], finished, backups

    @abstractmethod
    def _work(self, order: States, steps: int) -> tuple[int, int, int]:
        """Whether to stop, and the steps and backups made. A call ends with its step."""

    def _report(self) -> tuple[float, float, int]:
        low, high = -math.inf, math.inf
        if self.model.action_count(self._start) == 0:
            low = high = 0.0
        elif (cost := held(self._proved, self._start)) < math.inf:
            low, high = bracket(self._progress, cost)
        known_low, known_high = self._known
        self._own = bool(high <= known_high or (self._stop_rule[0] < 0 and high < math.inf))
        low = float(max(low, known_low))
        return (
            low,
            max(low, float(high if self._own else known_high)),
            int(self._progress["touched"]),
        )

    def _bound(self, change: float, gap: float) -> float:
        if self._stop_rule[0] >= 0:
            return gap
        low, high = bracket(self._progress, self._progress["most"])
        return float(high - low)

    def _change(self) -> float:
        return float(self._progress["change"])


@kernel
def begin(
    model: Model, heuristic: Heuristic, order: States, values: Floats, records: Any, afresh: bool
) -> None:
    progress = records[0]
    if afresh:
        progress["discount"], progress["cheapest"] = model.discount, 1e300
        progress["low"], progress["high"] = -math.inf, math.inf
    for state in order:
        count = action_count(model, state)
        if count == 0:
            progress["terminals"] += 1
            values[state] = 0.0
            continue
        # From above, a sweep outward from the goal never builds on values not yet reached.
        above = upper(heuristic, state)
        values[state] = above if above < math.inf else lower(heuristic, state)
        if model.discount == 1.0:
            for action in range(count):
                progress["cheapest"] = min(progress["cheapest"], action_cost(model, state, action))


@inline
def read_bounds(
    model: Model, heuristic: Heuristic, values: Floats, progress: Any, state: int
) -> tuple[float, float, float]:
    """A state's estimate, lower bound and upper bound."""
    if action_count(model, state) == 0:
        return 0.0, 0.0, 0.0
    own, low, high = held(values, state), lower(heuristic, state), upper(heuristic, state)
    if own < math.inf:
        own_low, own_high = bracket(progress, own)
        # Only after Jacobi sweeps can the values lie outside what they prove.
        own = min(max(own, own_low), own_high)
        low, high = max(low, own_low), min(high, own_high)
    return own, low, max(low, high)


@kernel
def _read(
    model: Model, heuristic: Heuristic, values: Floats, records: Any, states: States, rows: Floats
) -> None:
    for index, state in enumerate(states):
        rows[0, index], rows[1, index], rows[2, index] = read_bounds(
            model, heuristic, values, records[0], state
        )
