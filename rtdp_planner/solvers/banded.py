"""First values for a long chain of states, on which sweeps alone would take quadratic time.

A sweep carries a value only a few states against its order. But a chain's matrix is banded, so a
policy is evaluated exactly in linear time, and a search like Dijkstra's finds a good policy.
"""

import math
from typing import Any

import numpy as np

from rtdp_planner.jit.decorators import kernel
from rtdp_planner.mdp.heap import Heap, pop, push
from rtdp_planner.mdp.problem import Problem
from rtdp_planner.mdp.rows import Indices, Rows
from rtdp_planner.solvers.base import Floats
from rtdp_planner.solvers.budget import Budget
from rtdp_planner.solvers.linear import policy_costs
from rtdp_planner.solvers.pi import improved

_LEAST_STATES, _MOST_BAND, _MOST_ROUNDS = 1000, 32, 30
_SHORT_HORIZON = 0.99
"""Up to this discount, the horizon already limits the number of sweeps."""


def chain_values(problem: Problem, budget: Budget) -> Floats | None:
    """The values that policy iteration finds; None unless the problem is a long chain."""
    rows, discount = problem.rows, problem.table.discount
    if discount <= _SHORT_HORIZON or len(problem.order) < _LEAST_STATES or not _is_banded(problem):
        return None
    policy, values = _search(rows, discount), None
    for _ in range(_MOST_ROUNDS):
        if budget.spent():
            break
        values = policy_costs(rows.take(policy[policy >= 0]), discount)
        before, policy = policy, improved(rows, discount, values, policy)[0]
        if np.array_equal(before, policy):
            break
    return values


def _is_banded(problem: Problem) -> bool:
    """Whether moves join only nearby states, as they are numbered or as they are swept."""
    rows, places = problem.rows, np.zeros_like(problem.states)
    places[problem.order] = np.arange(len(problem.order))
    moves = rows.owners, rows.matrix.indptr, rows.matrix.indices, rows.acting()
    return _within_band(*moves, problem.states) or _within_band(*moves, places)


@kernel
def _within_band(owners: Indices, first: Any, ends: Any, acting: Any, places: Indices) -> bool:
    for row, owner in enumerate(owners):
        for end in ends[first[row] : first[row + 1]]:
            if acting[end] and abs(places[end] - places[owner]) > _MOST_BAND:
                return False
    return True


def _search(rows: Rows, discount: float) -> Indices:
    """Each state's row, or -1. Without a discount, the policy is sure to finish."""
    users, policy = rows.matrix.tocsc(), np.full(rows.state_count, -1)
    sums = np.column_stack([rows.costs, np.full(len(rows.costs), 1.0 - discount)])
    estimates = np.where(rows.acting(), math.inf, 0.0)
    matrix = discount * users.data, users.indices, users.indptr
    _settle(matrix, rows.owners, sums, estimates, policy, Heap.of(rows.state_count))
    return policy


@kernel
def _settle(
    users: Any, owners: Indices, sums: Floats, estimates: Floats, policy: Indices, heap: Heap
) -> None:
    """Settle the cheapest state first. An outcome that is not settled counts as staying put.

    `sums` has each row's cost with its settled outcomes, and its chance of not staying put.
    """
    chances, rows, first = users
    for row, owner in enumerate(owners):
        if sums[row, 0] / sums[row, 1] < estimates[owner]:
            estimates[owner], policy[owner] = sums[row, 0] / sums[row, 1], row
    for state, estimate in enumerate(estimates):
        push(heap, state, estimate)
    while heap.items[0]:
        state = pop(heap)
        for entry in range(first[state], first[state + 1]):
            row = rows[entry]
            sums[row, 0] += chances[entry] * estimates[state]
            sums[row, 1] += chances[entry]
            owner, estimate = owners[row], sums[row, 0] / sums[row, 1]
            if heap.places[owner] and estimate < estimates[owner]:
                estimates[owner], policy[owner] = estimate, row
                push(heap, owner, estimate)
