"""Policy iteration.

Howard, "Dynamic Programming and Markov Processes", 1960.

A round evaluates the policy exactly, then changes each action that a backup beats by more than
rounding, so ties cannot make it circle. Without a discount the first policy is made sure to
finish, and improvement keeps it so.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from rtdp_planner.mdp.graph import approach, outward
from rtdp_planner.mdp.model import Model
from rtdp_planner.mdp.rows import Indices, Rows, flatten
from rtdp_planner.solvers.background import Job
from rtdp_planner.solvers.base import Floats, States
from rtdp_planner.solvers.linear import policy_costs
from rtdp_planner.solvers.sweeps import CONVERGED, STALLED, WORKING, SweepSolver, prove, verdict

_TIE = 8 * float(np.finfo(float).eps)


class _Round(NamedTuple):
    rows: Rows
    values: Floats
    residuals: Floats
    policy: Indices
    """Each state's row in the next round."""
    stable: bool


def improved(
    rows: Rows, discount: float, values: Floats, policy: Indices | None = None
) -> tuple[Indices, Floats]:
    """Each state's greedy row, which is the policy's own in a tie, and its backed-up value."""
    # Terminal states have row -1, which finds this last 0.
    q_values = np.append(rows.costs + (discount * (rows.matrix @ values) if discount else 0.0), 0.0)
    greedy = rows.least(q_values[:-1])
    best = q_values[greedy]
    if policy is not None:
        noise = _TIE * np.abs(best[np.isfinite(best)]).max(initial=0.0)
        greedy = np.where((policy >= 0) & (q_values[policy] <= best + noise), policy, greedy)
    return greedy, best


def _round(rows: Rows, discount: float, policy: Indices) -> _Round:
    values = policy_costs(rows.take(policy[policy >= 0]), discount)
    better, best = improved(rows, discount, values, policy)
    return _Round(rows, values, best - values, better, np.array_equal(better, policy))


def _first_round(model: Model, order: States, values: Floats, given: Indices | None) -> _Round:
    rows = flatten(model, order)
    policy, best = improved(rows, model.discount, values)
    trusted = best <= values * (1.0 + 1e-6)
    if given is not None:
        wanted = np.flatnonzero(rows.actions == given[order][rows.owners])
        policy[rows.owners[wanted]], trusted[rows.owners[wanted]] = wanted, True
    if model.discount == 1.0:
        # A policy that is greedy on optimistic values may finish, but only after an age.
        ends, sound = ~rows.acting(), np.zeros(len(order), bool)
        sound[outward(rows.take(policy[trusted & ~ends]), ends)] = True
        policy = np.where(sound, policy, approach(rows, sound))
    return _round(rows, model.discount, policy)


class PolicyIteration(SweepSolver):
    """Holds the model as a sparse matrix. A round is never cut short, but left to go on."""

    def _prepare(self, order: States) -> None:
        self._given: Indices | None = None
        self._last: _Round | None = None
        self._job: Job[_Round] | None = None

    def start_with(self, actions: Indices) -> None:
        """Begin with these actions, indexed by state; -1 leaves the choice open."""
        self._listed()
        self._given = actions

    def _work(self, order: States, steps: int) -> tuple[int, int, int]:
        if self._job is None:
            call = partial(_first_round, self.model, order, self._values[order], self._given)
            if self._last is not None:
                call = partial(_round, self._last.rows, self.model.discount, self._last.policy)
            self._job = Job(call, len(order))
        last = self._job.result()
        if last is None:
            return WORKING, 0, 0
        book, self._last, self._job = self._book, last, None
        change = np.abs(last.values - self._values[order]).max()
        # Rounding can pass for an improvement, but cannot keep lowering the values.
        stuck = book["touched"] and last.values.sum() >= self._values[order].sum()
        self._values[order] = last.values
        book["change"], book["touched"] = change, len(order)
        book["least"], book["most"] = last.values.min(), last.values.max()
        prove(book, last.residuals.min(), last.residuals.max())
        result = verdict(book, self._values, self._aim)
        if result != CONVERGED and (last.stable or stuck):
            result = STALLED
        return result, 1, len(order)
