"""Any finite MDP as one that solvers can prove bounds on: discounted, or with positive costs.

A discounted model is one already. An undiscounted one is changed in three ways, none of which
moves an optimal policy:

1. States that can reach one another for ever at no cost are merged, and may stop for free.
2. Dead ends, from which no policy is sure to finish, cost infinity. Actions that risk one go.
3. A potential h is taken off the values, so that cost + E[h(next)] - h(state) is positive
   (Ng, Harada and Russell, "Policy invariance under reward transformations", ICML 1999).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rtdp_planner.errors import ModelError
from rtdp_planner.mdp.graph import Mask, approach, end_components, outward, sure_rows
from rtdp_planner.mdp.rows import Indices, Rows
from rtdp_planner.mdp.table import ListedBounds, Table

Floats = NDArray[np.float64]

_LINK, _STAY = -1, -2
# Bounds multiply rounding errors by the ratio of the values to the least cost.
_MAX_RATIO = 1e9
_POTENTIAL_SECONDS = 20.0


class Problem(NamedTuple):
    """The model that is solved, with the states numbered as in the original."""

    table: Table
    rows: Rows
    """The table's rows; `actions` holds the original row of each, or a negative number."""
    bounds: ListedBounds
    states: Indices
    order: Indices
    """The states nearest the end first, without the ends that nothing leads to."""
    offset: Floats
    """Added to a value, gives the original cost: the potential, or infinity in a dead end."""
    free: Mask
    """The original rows that lie on cycles without cost."""


def reduced(rows: Rows, discount: float, describe: Callable[[int], str]) -> Problem:
    """The problem for a model whose last state is terminal. `describe` names a row."""
    count, free = rows.state_count, np.zeros(len(rows.costs), bool)
    rows, offset = rows._replace(actions=np.arange(len(free))), np.zeros(count)
    if discount < 1.0:
        bounds = _discounted_bounds(rows, discount)
    else:
        rows, free = _merged(rows)
        ends = ~rows.acting()
        rows = _without_dead_ends(rows, ends, describe)
        offset = _potential(rows, describe)
        rows = rows._replace(costs=_shaped(rows, offset))
        offset[~ends & ~rows.acting()] = math.inf
        bounds = ListedBounds(np.zeros(count), np.where(rows.acting(), math.inf, 0.0))
    return Problem(rows.table(discount), rows, bounds, np.arange(count), _order(rows), offset, free)


def original_rows(problem: Problem, original: Rows, chosen: Indices) -> Indices:
    """Turn each state's chosen row of the problem into one of the original, or -1 for none."""
    policy = np.full(original.state_count, -1)
    picked = problem.rows.actions[chosen[chosen >= 0]]
    picked = picked[picked >= 0]
    if problem.free.any():
        # Merged states head, at no cost, for the one whose action leaves.
        exits = np.zeros(original.state_count, bool)
        exits[original.owners[picked]] = True
        inner = approach(original.take(problem.free), exits)
        policy[inner >= 0] = np.flatnonzero(problem.free)[inner[inner >= 0]]
    policy[original.owners[picked]] = picked
    return policy


def _order(rows: Rows) -> Indices:
    acting = rows.acting()
    ends = np.zeros(rows.state_count, bool)
    ends[rows.matrix.indices] = True
    ends &= ~acting
    near = outward(rows, ends) if ends.any() else np.empty(0, np.int64)
    acting[near] = False
    order = np.append(near, np.flatnonzero(acting))
    return order if len(order) else np.zeros(1, np.int64)


def _discounted_bounds(rows: Rows, discount: float) -> ListedBounds:
    """The best constants: what a row would cost if it were repeated until the end."""
    acting = rows.acting()
    repeated = rows.costs / (1.0 - discount * np.minimum(rows.matrix @ acting, 1.0))
    best = repeated[rows.least(repeated)[acting]] if acting.any() else np.zeros(1)
    return ListedBounds(np.where(acting, best.min(), 0.0), np.where(acting, best.max(), 0.0))


def _merged(rows: Rows) -> tuple[Rows, Mask]:
    """Each free component's first state takes the rows that leave it; the others link to it."""
    if rows.costs.all():
        return rows, np.zeros(len(rows.costs), bool)
    free, components = end_components(rows, rows.costs == 0.0)
    members, end = np.unique(rows.owners[free]), rows.state_count - 1
    _, first, component = np.unique(components, return_index=True, return_inverse=True)
    leaders, others = first[component], rows.take(~free)
    leads = leaders[members] == members
    added = sparse.csr_matrix(
        (np.ones(len(members)), (np.arange(len(members)), np.where(leads, end, leaders[members]))),
        (len(members), rows.state_count),
    )
    merged = Rows(
        np.append(leaders[others.owners], members),
        np.append(others.actions, np.where(leads, _STAY, _LINK)),
        np.append(others.costs, np.zeros(len(members))),
        sparse.vstack([others.matrix, added], format="csr"),
    )
    return merged.take(np.argsort(merged.owners, kind="stable")), free


def _without_dead_ends(rows: Rows, ends: Mask, describe: Callable[[int], str]) -> Rows:
    sure = sure_rows(rows, ends)
    if sure.all():
        return rows
    alive = rows.take(sure)
    endless, _ = end_components(rows, ~alive.acting()[rows.owners])
    gains = np.flatnonzero(endless & (rows.costs < 0.0))
    if len(gains):
        raise _endless(describe(rows.actions[gains[0]]))
    return alive


def _shaped(rows: Rows, potential: Floats) -> Floats:
    return rows.costs + rows.matrix @ potential - potential[rows.owners]


def _potential(rows: Rows, describe: Callable[[int], str]) -> Floats:
    """Optimistic values under which every cost is positive."""
    if (rows.costs > 0.0).all():
        return np.zeros(rows.state_count)
    acting, gainful = rows.acting(), rows.costs <= 0.0
    ending = (rows.matrix @ ~acting)[gainful]
    margin = np.abs(rows.costs[rows.costs != 0.0]).min() if rows.costs.any() else 1.0
    if ending.all():
        # Prizes come only with a chance of finishing, so one constant will do.
        potential = acting * ((rows.costs[gainful] - margin) / ending).min()
        if _well_scaled(rows, potential):
            return potential
    scale = np.abs(rows.costs).max() or 1.0
    potential = _programmed_potential(rows, scale, describe)
    # Where free steps can go on for long, the potential is so large that it drowns the values.
    excess = np.abs(potential).max() / scale
    return _programmed_potential(rows, scale / excess, describe) if excess > 100.0 else potential


def _programmed_potential(rows: Rows, margin: float, describe: Callable[[int], str]) -> Floats:
    """Raise the least shaped cost to `margin`, or to the mean cost of the best endless policy."""
    from scipy.optimize import linprog  # Slow to import, and seldom needed.

    count, acting = len(rows.costs), rows.acting()
    own = sparse.csr_matrix((np.ones(count), (np.arange(count), rows.owners)), rows.matrix.shape)
    answer = linprog(
        np.append(np.zeros(acting.sum()), -1.0),
        A_ub=sparse.hstack([(own - rows.matrix)[:, acting], np.ones((count, 1))]),
        b_ub=rows.costs / margin,
        bounds=[(None, None)] * acting.sum() + [(None, 1.0)],
        method="highs",
        options={"time_limit": _POTENTIAL_SECONDS},
    )
    if answer.success:
        potential = np.zeros(rows.state_count)
        potential[acting] = answer.x[:-1] * margin
        if _well_scaled(rows, potential):
            return potential
        # The dual solution is how often the best endless policy takes each row.
        gains = np.flatnonzero((answer.ineqlin.marginals < 0.0) & (rows.costs < 0.0))
        if len(gains) and answer.x[-1] < 1.0 / _MAX_RATIO:
            raise _endless(describe(rows.actions[gains[0]]))
    raise ModelError(
        "no optimistic values were found: the model is too large for steps that cost nothing or "
        "less, or they can go on for too long. Give every step a cost, or use a discount below 1"
    )


def _well_scaled(rows: Rows, potential: Floats) -> bool:
    return _shaped(rows, potential).min() * _MAX_RATIO > np.abs(potential).max()


def _endless(row: str) -> ModelError:
    return ModelError(
        f"{row} gains something and can be repeated for ever, so the total has no limit. "
        "End the cycle, make it cost more than it gains, or use a discount below 1"
    )
