"""Where the user wants a solver to begin, checked and put in the solver's terms."""

import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from rtdp_planner.errors import ModelError
from rtdp_planner.mdp.rows import Indices
from rtdp_planner.mdp.table import ListedBounds
from rtdp_planner.mdp.tabular import TabularMdp
from rtdp_planner.solvers.base import Floats, States
from rtdp_planner.solvers.pi import improved
from rtdp_planner.solvers.policies import likeliest_rows


def first_values(mdp: TabularMdp, initial: Any) -> Floats:
    """The user's initial values in the problem that is solved."""
    problem, costs = mdp.problem, mdp.values_in(initial, "initial")
    acting, values = problem.rows.acting(), np.zeros(len(costs))
    values[acting] = costs[acting] - problem.offset[acting]
    for state in np.flatnonzero(values == math.inf)[:1]:
        raise ModelError(f"initial is infinite in state {mdp.states[state]!r}; give a finite value")
    return values


def trial_bounds(mdp: TabularMdp, values: Floats, ends: bool) -> tuple[ListedBounds, bool]:
    """The heuristic for trials from these values, and whether they are provably optimistic.

    They are if no backup would make one more so. Others are allowed if the run `ends` anyway.
    """
    problem = mdp.problem
    if mdp.discount == 1.0:
        # Costs are positive, so this only drops needless optimism, which the proof cannot use.
        values = np.maximum(values, 0.0)
    _, backed_up = improved(problem.rows, mdp.discount, values)
    wrong = np.flatnonzero(backed_up < values - 1e-14 * np.abs(values).max())
    if len(wrong) and not ends:
        raise ModelError(
            f"initial is not provably optimistic: a backup of state {mdp.states[wrong[0]]!r} "
            "improves on it, so trials could prove nothing. Leave it out, or set max_steps to "
            "run that many trials regardless"
        )
    return ListedBounds(values, problem.bounds.uppers), not len(wrong)


def first_actions(mdp: TabularMdp, policy: Any) -> Indices:
    """The policy's action numbers in the problem that is solved; -1 where it has none there."""
    rows, wanted = mdp.problem.rows, likeliest_rows(mdp, policy)
    kept = np.flatnonzero(np.isin(rows.actions, wanted[wanted >= 0]))
    actions = np.full(rows.state_count, -1)
    actions[rows.owners[kept]] = kept - rows.first_rows()[rows.owners[kept]]
    return actions


def sweep_order(mdp: TabularMdp, order: Iterable[Hashable]) -> States:
    """The named states, then the others as usual."""
    named = np.array([mdp.number(state) for state in order], np.int64)
    for state in np.flatnonzero(np.bincount(named, minlength=1) > 1)[:1]:
        raise ModelError(
            f"order names state {mdp.states[state]!r} more than once; a sweep proves its bounds "
            "from one backup of each. Use back_up for an order with repeats"
        )
    usual = mdp.problem.order
    return np.append(named, usual[~np.isin(usual, named)])
