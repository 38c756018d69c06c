"""Any finite MDP, under the user's own names for states and actions."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import ModelError
from rtdp_planner.mdp.model import Model
from rtdp_planner.mdp.problem import Problem, reduced
from rtdp_planner.mdp.reading import checked, labelled, read_matrices, read_outcomes
from rtdp_planner.mdp.rows import Indices, Rows, flatten
from rtdp_planner.mdp.table import Table

# NumPy converts a Python float anew in every operation.
_ZERO = np.zeros(())


def _is_number(value: Any) -> bool:
    return isinstance(value, Real)


class TabularMdp:
    """A validated MDP. Build one with a `from_` method; it does not change afterwards.

    Its numbers are rewards to maximise or, with `costs=True`, costs to minimise. Values come
    back in the same sense: as an array if the states are numbered 0, 1, 2..., else as a dict.
    """

    states: Sequence[Hashable]
    actions: Sequence[Hashable]
    discount: float
    sign: float
    """Turns the user's numbers into costs, and back."""
    rows: Rows

    def __init__(
        self,
        rows: Rows,
        states: Sequence[Hashable],
        actions: Sequence[Hashable],
        discount: float,
        costs: bool,
    ) -> None:
        if not _is_number(discount) or not 0.0 <= discount <= 1.0:
            raise ModelError(f"discount is {discount!r}; give a number from 0 to 1")
        if not states:
            raise ModelError("the model has no states; give it at least one")
        self.states, self.actions, self.discount = states, actions, float(discount)
        self.sign = 1.0 if costs else -1.0
        self.rows = rows
        rows = checked(rows, self.describe)
        self.rows = rows._replace(costs=self.sign * rows.costs)

    @classmethod
    def from_table(cls, table: Any, discount: float = 1.0, *, costs: bool = False) -> "TabularMdp":
        """From Gymnasium's layout: `table[state][action] = [(p, next, reward, done), ...]`.

        Both levels are dicts or lists. Nothing counts after `done`, which may be left out.
        A state without actions is terminal.
        """
        entries = dict(labelled(table, "the table"))
        numbers = range(len(entries))
        numbered = all(isinstance(state, Integral) and int(state) in numbers for state in entries)
        states: list[Hashable] = list(numbers if numbered else entries)
        rows, actions = read_outcomes(states, entries.__getitem__, None)
        return cls(rows, numbers if numbered else states, actions, discount, costs)

    @classmethod
    def from_function(
        cls,
        successors: Callable[[Any], Any],
        start: Hashable,
        discount: float = 1.0,
        *,
        costs: bool = False,
        max_states: int = 1_000_000,
    ) -> "TabularMdp":
        """From all that `start` can reach; `successors(state)` is what `table[state]` would be."""
        if not isinstance(start, Hashable):
            raise ModelError(f"the start {start!r} is not hashable; use a tuple or the like")
        states = [start]
        rows, actions = read_outcomes(states, successors, max_states)
        return cls(rows, states, actions, discount, costs)

    @classmethod
    def from_matrices(
        cls,
        transitions: Any,
        rewards: Any,
        discount: float = 1.0,
        *,
        costs: bool = False,
        terminal: Iterable[int] = (),
    ) -> "TabularMdp":
        """From sparse or dense matrices, and expected `rewards[state, action]`.

        `transitions` is a list or dict of one (states, states) matrix for each action, or one
        matrix whose row `state * actions + action` holds the successors. A reward of minus
        infinity, or a cost of infinity, withholds an action.
        """
        barred = math.inf if costs else -math.inf
        rows, actions = read_matrices(transitions, rewards, barred, terminal)
        return cls(rows, range(rows.state_count - 1), actions, discount, costs)

    @classmethod
    def from_model(cls, model: Model, states: Indices) -> "TabularMdp":
        """From a compiled model, such as a map's, on states that are closed under successors."""
        rows = flatten(model, np.ascontiguousarray(states, np.int64))
        rows.matrix.resize(len(rows.costs), len(states) + 1)
        actions = range(rows.actions.max(initial=0) + 1)
        return cls(rows, np.asarray(states).tolist(), actions, model.discount, True)

    def __repr__(self) -> str:
        size = f"{len(self.states)} states, {self.rows.matrix.nnz} transitions"
        return f"TabularMdp({size}, discount={self.discount})"

    @cached_property
    def table(self) -> Table:
        """The model as given, in costs, for kernels."""
        return self.rows.table(self.discount)

    @cached_property
    def problem(self) -> Problem:
        """The model as solvers need it."""
        return reduced(self.rows, self.discount, self.describe)

    @cached_property
    def _numbers(self) -> dict[Hashable, int]:
        return {state: number for number, state in enumerate(self.states)}

    def number(self, state: Hashable) -> int:
        """The state's place in `states`."""
        try:
            if isinstance(self.states, range) and isinstance(state, Integral):
                return self.states.index(int(state))
            return self._numbers[state]
        except (KeyError, TypeError, ValueError):
            raise ModelError(
                f"{state!r} is not a state of the model; give one such as {self.states[0]!r}"
            ) from None

    def describe(self, row: int) -> str:
        """A row, in the user's words."""
        state, action = self.states[self.rows.owners[row]], self.actions[self.rows.actions[row]]
        return f"state {state!r}, action {action!r}"

    def by_state(self, entries: Any) -> Any:
        """An array or list in the order of `states`, made fit to be indexed by state."""
        if isinstance(self.states, range):
            return entries
        listed = entries.tolist() if isinstance(entries, np.ndarray) else entries
        return dict(zip(self.states, listed, strict=True))

    def in_order(self, entries: Any, name: str) -> Sequence[Any]:
        """A dict, function or sequence over states, in their order; None where a dict has none."""
        if isinstance(entries, Mapping):
            for state in entries:
                self.number(state)
            return [entries.get(state) for state in self.states]
        if callable(entries):
            return [entries(state) for state in self.states]
        if not hasattr(entries, "__len__") or len(entries) != len(self.states):
            raise ModelError(
                f"{name} must be a dict, a function of the state, or a list with an entry for "
                f"each of the {len(self.states)} states, not {entries!r:.60}"
            )
        return entries

    def values_out(self, costs: NDArray[np.float64]) -> Any:
        """Costs to go as the user's values. Adding 0 spares them the sight of -0.0."""
        costs = costs[: len(self.states)]
        return self.by_state(_ZERO - costs if self.sign < 0 else _ZERO + costs)

    def values_in(self, values: Any, name: str) -> NDArray[np.float64]:
        """The user's values, or one number for all, as costs to go; 0 in terminal states."""
        costs = np.zeros(self.rows.state_count)
        entries = values if _is_number(values) else self.in_order(values, name)
        try:
            costs[:-1] = self.sign * np.asarray(entries, dtype=float)
        except (TypeError, ValueError) as error:
            raise ModelError(f"{name} must hold one number for each state: {error}") from None
        costs[~self.rows.acting()] = 0.0
        for state in np.flatnonzero(~(costs > -math.inf))[:1]:
            raise ModelError(
                f"{name} has no usable value for state {self.states[state]!r}; give a finite one"
            )
        return costs

    def policy_out(self, rows: Indices) -> Any:
        """Each state's row as its action; None for -1."""
        labels = [*self.actions, None]
        numbers = np.append(self.rows.actions, -1)[rows[:-1]]
        return self.by_state([labels[number] for number in numbers.tolist()])
