"""Any model as a sparse matrix, for the jobs that SciPy does best."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rtdp_planner.errors import ModelError
from rtdp_planner.jit.decorators import inline, kernel
from rtdp_planner.mdp.model import Model, action_cost, action_count, outcome, outcome_count
from rtdp_planner.mdp.table import Table

Indices = NDArray[np.int64]
MAX_OUTCOMES = 2**31 - 1
_ALL: Indices = np.empty(0, np.int64)


class Rows(NamedTuple):
    """One row for each offered action, sorted by state. A state without rows is terminal."""

    owners: Indices
    """The state of each row."""
    actions: Indices
    costs: NDArray[np.float64]
    matrix: Any
    """CSR, rows x states: the probability of each successor."""

    @property
    def state_count(self) -> int:
        return self.matrix.shape[1]

    def first_rows(self) -> Indices:
        """Where each state's rows begin, and where the last one's end."""
        return np.append(0, np.cumsum(np.bincount(self.owners, minlength=self.state_count)))

    def acting(self) -> NDArray[np.bool_]:
        """Which states are not terminal."""
        return np.bincount(self.owners, minlength=self.state_count) > 0

    def take(self, chosen: NDArray[Any]) -> "Rows":
        """The rows that a mask or an index array picks."""
        return Rows(
            self.owners[chosen], self.actions[chosen], self.costs[chosen], self.matrix[chosen]
        )

    def least(self, scores: NDArray[Any]) -> Indices:
        """Each state's first row of least score, or -1 if it has no rows."""
        acting, best = self.acting(), np.full(self.state_count, -1)
        if len(scores):
            first, least = self.first_rows()[:-1][acting], np.zeros(self.state_count)
            least[acting] = np.minimum.reduceat(scores, first)
            ties = np.flatnonzero(scores == least[self.owners])
            best[acting] = ties[np.searchsorted(ties, first)]
        return best

    def table(self, discount: float) -> Table:
        """The same as a model for kernels, in which a state's actions are its rows in order."""
        return Table(
            self.first_rows().astype(np.uint32),
            np.ascontiguousarray(self.costs, np.float64),
            self.matrix.indptr.astype(np.uint32),
            self.matrix.indices.astype(np.int32, copy=False).view(np.uint32),
            self.matrix.data,
            float(discount),
        )


def flatten(model: Model, states: Indices, policy: Indices = _ALL) -> Rows:
    """The rows of states that are closed under successors, renumbered by their place.

    Given a `policy` of an action for each place, just the rows of those.
    """
    row_count, outcomes = measure(model, states, policy)
    owners, actions = np.empty((2, row_count), np.int64)
    costs, first = np.empty(row_count), np.zeros(row_count + 1, np.int32)
    successors, probabilities = np.empty(outcomes, np.int32), np.empty(outcomes)
    columns, parts = (owners, actions, costs), (probabilities, successors, first)
    if not _copy(model, states, policy, places_of(model, states), columns, parts):
        raise ModelError("the model changed while it was being read")
    matrix = sparse.csr_matrix(parts, (row_count, len(states)))
    matrix.sum_duplicates()
    return Rows(owners, actions, costs, matrix)


def measure(model: Model, states: Indices, policy: Indices = _ALL) -> tuple[int, int]:
    """How many rows and outcomes `flatten` would find."""
    rows, outcomes = _measure(model, states, policy)
    if outcomes > MAX_OUTCOMES:
        raise ModelError(
            f"the model has {outcomes:,} outcomes, and a matrix holds {MAX_OUTCOMES:,}; "
            "use a solver that needs none, such as vi or brtdp"
        )
    return rows, outcomes


def places_of(model: Model, states: Indices) -> NDArray[np.int32]:
    """Where each state is in the list."""
    places = np.zeros(model.state_count(), np.int32)
    places[states] = np.arange(len(states))
    return places


@inline
def _wanted(model: Model, state: int, policy: Indices, place: int) -> tuple[int, int]:
    """A range of actions."""
    count = action_count(model, state)
    return (max(policy[place], 0), min(policy[place] + 1, count)) if len(policy) else (0, count)


@kernel
def _measure(model: Model, states: Indices, policy: Indices) -> tuple[int, int]:
    rows = outcomes = 0
    for place, state in enumerate(states):
        for action in range(*_wanted(model, state, policy, place)):
            if action_cost(model, state, action) < math.inf:
                rows += 1
                outcomes += outcome_count(model, state, action)
    return rows, outcomes


@kernel
def _copy(
    model: Model, states: Indices, policy: Indices, places: Any, columns: Any, matrix: Any
) -> bool:
    """False unless the buffers fit: a map may be edited under a job that was left to run."""
    owners, actions, costs = columns
    probabilities, successors, first = matrix
    row = entry = 0
    for place, state in enumerate(states):
        for action in range(*_wanted(model, state, policy, place)):
            cost = action_cost(model, state, action)
            if cost < math.inf:
                count = outcome_count(model, state, action)
                if row == len(costs) or entry + count > len(successors):
                    return False
                owners[row], actions[row], costs[row] = place, action, cost
                for index in range(count):
                    successor, probabilities[entry] = outcome(model, state, action, index)
                    successors[entry] = places[successor]
                    entry += 1
                row += 1
                first[row] = entry
    return row == len(costs) and entry == len(successors)
