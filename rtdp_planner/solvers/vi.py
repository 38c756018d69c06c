"""Value iteration with in-place (Gauss-Seidel) sweeps.

Bellman, "Dynamic Programming", 1957; Puterman, "Markov Decision Processes", 1994, 6.3.

Since a state's backup, no successor has moved by more than the sweep's largest change. That
bounds every residual without another pass.
"""

import math
from typing import Any

import numpy as np

from rtdp_planner.jit.decorators import inline, kernel, subroutine
from rtdp_planner.mdp.bellman import backup
from rtdp_planner.mdp.model import Model
from rtdp_planner.solvers.base import Floats, States
from rtdp_planner.solvers.sweeps import (
    BACKUPS_PER_CALL,
    WORKING,
    Actions,
    StopRule,
    SweepSolver,
    check_stop,
    note_extremes,
    prove,
)


@subroutine
def sweep(
    model: Model,
    order: States,
    source: Floats,
    target: Floats,
    policy: Actions,
    progress: Any,
    backup_budget: int,
) -> int:
    """Back up the sweep's next states, noting greedy actions. Returns how many."""
    first = progress["position"]
    last = min(first + backup_budget, len(order))
    fall, rise = (progress["fall"], progress["rise"]) if first else (math.inf, -math.inf)
    for position in range(first, last):
        state = order[np.uint64(position)]
        index = np.uint64(state)
        cost, policy[index] = backup(model, source, state)
        change = cost - source[index]
        fall, rise = min(fall, change), max(rise, change)
        target[index] = cost
    progress["position"], progress["fall"], progress["rise"] = last, fall, rise
    progress["touched"] = max(progress["touched"], last)
    return last - first


@inline
def close_sweep(progress: Any, order: States, values: Floats, in_place: bool) -> None:
    """Record what a finished sweep proves."""
    fall, rise, discount = progress["fall"], progress["rise"], progress["discount"]
    progress["position"], progress["change"] = 0, max(-fall, rise)
    if in_place:
        fall, rise = min(fall, 0.0), max(rise, 0.0)
    note_extremes(progress, order, values)
    prove(progress, discount * fall, discount * rise)


@kernel
def _iterate(
    model: Model,
    order: States,
    values: Floats,
    policy: Actions,
    records: Any,
    stop_rule: StopRule,
    steps: int,
) -> tuple[int, int, int]:
    progress = records[0]
    finished = backups = 0
    while True:
        backups += sweep(model, order, values, values, policy, progress, BACKUPS_PER_CALL)
        if progress["position"] < len(order):
            return WORKING, finished, backups
        close_sweep(progress, order, values, True)
        finished += 1
        outcome = check_stop(progress, values, stop_rule)
        if outcome != WORKING or finished == steps or backups + len(order) > BACKUPS_PER_CALL:
            return outcome, finished, backups


class ValueIteration(SweepSolver):
    """Sweeps the states in the listed order."""

    def _work(self, order: States, steps: int) -> tuple[int, int, int]:
        return _iterate(
            self.model, order, self._values, self._policy, self._records, self._stop_rule, steps
        )

    def _bound(self, change: float, gap: float) -> float:
        discount = self.model.discount
        return (
            2.0 * discount * change / (1.0 - discount)
            if discount < 1.0
            else super()._bound(change, gap)
        )
