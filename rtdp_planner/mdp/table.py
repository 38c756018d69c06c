"""A model held as compressed sparse rows, and a heuristic held as two arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Table(NamedTuple):
    """One row for each action of each state. Indices are unsigned, which is faster in numba."""

    first_row: NDArray[np.uint32]
    """For each state, and one past the last."""
    costs: NDArray[np.float64]
    first_outcome: NDArray[np.uint32]
    """For each row, and one past the last."""
    successors: NDArray[np.uint32]
    probabilities: NDArray[np.float64]
    discount: float

    def state_count(self) -> int:
        return len(self.first_row) - 1

    def action_count(self, state: int) -> int:
        first = np.int64(self.first_row[np.uint64(state)])
        return int(np.int64(self.first_row[np.uint64(state + 1)]) - first)

    def action_cost(self, state: int, action: int) -> float:
        return self.costs[np.uint64(np.int64(self.first_row[np.uint64(state)]) + action)]

    def outcome_count(self, state: int, action: int) -> int:
        row = np.int64(self.first_row[np.uint64(state)]) + action
        first = np.int64(self.first_outcome[np.uint64(row)])
        return int(np.int64(self.first_outcome[np.uint64(row + 1)]) - first)

    def outcome(self, state: int, action: int, index: int) -> tuple[int, float]:
        row = np.uint64(np.int64(self.first_row[np.uint64(state)]) + action)
        entry = np.uint64(np.int64(self.first_outcome[row]) + index)
        return int(np.int64(self.successors[entry])), self.probabilities[entry]


class ListedBounds(NamedTuple):
    """A heuristic that lists both bounds for every state."""

    lowers: NDArray[np.float64]
    uppers: NDArray[np.float64]

    def lower(self, state: int) -> float:
        return self.lowers[np.uint64(state)]

    def upper(self, state: int) -> float:
        return self.uppers[np.uint64(state)]
