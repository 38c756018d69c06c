"""Policy iteration.

Howard, "Dynamic Programming and Markov Processes", 1960.

A round evaluates the policy exactly, then changes each action that a backup beats by more than
rounding, so ties cannot make it circle. Without a discount the first policy is made sure to
finish, and improvement keeps it so.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from rtdp_planner.jit.decorators import kernel
from rtdp_planner.mdp.bellman import backup
from rtdp_planner.mdp.graph import approach, outward
from rtdp_planner.mdp.model import Model
from rtdp_planner.mdp.rows import Indices, Rows, flatten
from rtdp_planner.solvers.background import Job
from rtdp_planner.solvers.base import Floats, States
from rtdp_planner.solvers.linear import policy_costs
from rtdp_planner.solvers.sweeps import CONVERGED, STALLED, WORKING, SweepSolver, check_stop, prove

_TIE = 8 * float(np.finfo(float).eps)


class _Round(NamedTuple):
    values: Floats
    residuals: Floats
    policy: Indices
    """Each place's action in the next round."""
    stable: bool


def _improved(best: Floats, greedy: Indices, own: Floats, policy: Indices) -> Indices:
    """The greedy choices, but the policy's `own` in a tie."""
    noise = _TIE * np.abs(best[np.isfinite(best)]).max(initial=0.0)
    return np.where((policy >= 0) & (own <= best + noise), policy, greedy)


def improved(
    rows: Rows, discount: float, values: Floats, policy: Indices | None = None
) -> tuple[Indices, Floats]:
    """Each state's greedy row, which is the policy's own in a tie, and its backed-up value."""
    # Terminal states have row -1, which finds this last 0.
    q_values = np.append(rows.costs + (discount * (rows.matrix @ values) if discount else 0.0), 0.0)
    greedy = rows.least(q_values[:-1])
    best = q_values[greedy]
    return greedy if policy is None else _improved(best, greedy, q_values[policy], policy), best


def backed_up(model: Model, order: States, values: Floats) -> tuple[Indices, Floats]:
    """The greedy actions and their Q values. These and `values` go by place in the order."""
    by_state = np.zeros(model.state_count())
    by_state[order] = values
    actions, best = np.empty(len(order), np.int64), np.empty(len(order))
    _back_up(model, order, by_state, actions, best)
    return actions, best


@kernel
def _back_up(model: Model, order: States, values: Floats, actions: Indices, best: Floats) -> None:
    for place, state in enumerate(order):
        best[place], actions[place] = backup(model, values, state)


def _round(model: Model, order: States, policy: Indices, guess: Floats) -> _Round:
    chain = flatten(model, order, policy)
    values, own = policy_costs(chain, model.discount, guess), np.zeros(len(order))
    own[chain.owners] = chain.costs + model.discount * (chain.matrix @ values)
    greedy, best = backed_up(model, order, values)
    better = _improved(best, greedy, own, policy)
    return _Round(values, best - values, better, np.array_equal(better, policy))


def _first_round(model: Model, order: States, values: Floats, given: Indices | None) -> _Round:
    policy, best = backed_up(model, order, values)
    trusted, ends = best <= values * (1.0 + 1e-6), policy < 0
    if given is not None:
        wanted = given[order] >= 0
        policy[wanted], trusted[wanted] = given[order][wanted], True
    if model.discount == 1.0:
        # A policy that is greedy on optimistic values may finish, but only after an age.
        sound = np.zeros(len(order), bool)
        sound[outward(flatten(model, order, np.where(trusted, policy, -1)), ends)] = True
        if not sound.all():
            rows = flatten(model, order)
            policy = np.where(sound, policy, rows.actions[approach(rows, sound)])
    return _round(model, order, policy, values)


class PolicyIteration(SweepSolver):
    """Holds the policy as a sparse matrix. A round is never cut short, but left to go on."""

    def _set_up(self, order: States) -> Iterator[bool]:
        self._given: Indices | None = None
        self._last: _Round | None = None
        self._job: Job[_Round] | None = None
        return super()._set_up(order)

    def start_with(self, actions: Indices) -> None:
        """Begin with these actions, indexed by state; -1 leaves the choice open."""
        self._listed()
        self._given = actions

    def _work(self, order: States, steps: int) -> tuple[int, int, int]:
        if self._job is None:
            call = partial(_first_round, self.model, order, self._values[order], self._given)
            if self._last is not None:
                call = partial(_round, self.model, order, self._last.policy, self._last.values)
            self._job = Job(call, len(order))
        last = self._job.result()
        if last is None:
            return WORKING, 0, 0
        progress, self._last, self._job = self._progress, last, None
        change = np.abs(last.values - self._values[order]).max()
        # Rounding can pass for an improvement, but cannot keep lowering the values.
        stuck = progress["touched"] and last.values.sum() >= self._values[order].sum()
        self._values[order] = last.values
        progress["change"], progress["touched"] = change, len(order)
        progress["least"], progress["most"] = last.values.min(), last.values.max()
        prove(progress, last.residuals.min(), last.residuals.max())
        result = check_stop(progress, self._values, self._stop_rule)
        if result != CONVERGED and (last.stable or stuck):
            result = STALLED
        return result, 1, len(order)
