"""What `solve` answers, in the user's own states, actions and sense of value."""

import math
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np

from rtdp_planner.mdp.problem import original_rows
from rtdp_planner.mdp.tabular import TabularMdp
from rtdp_planner.solvers.base import Floats, Result, States, Step
from rtdp_planner.solvers.pi import improved


class Evaluation:
    """Values and their proved bounds, each indexed by state, and why the work stopped."""

    def __init__(
        self,
        mdp: TabularMdp,
        result: Result,
        rows: Floats,
        visited: States,
        history: list[Step],
    ) -> None:
        """`rows` begins with those of `Solver.read` for every state, end to end."""
        self._mdp, self._rows, self._visited, self.history = mdp, rows, visited, history
        self.stop, _, _, self.backups, self.touched, self.seconds, self.steps = result
        self.values = shown(mdp, rows)

    def __repr__(self) -> str:
        work = f"steps={self.steps}, backups={self.backups}, touched={self.touched}"
        return f"{type(self).__name__}(stop={self.stop!r}, {work})"

    def _row(self, index: int) -> Floats:
        count = self._mdp.rows.state_count
        return self._rows[index * count :][:count]

    @property
    def converged(self) -> bool:
        return self.stop == "converged"

    @cached_property
    def lower(self) -> Any:
        """At most the true values."""
        return shown(self._mdp, self._row(1 if self._mdp.sign > 0 else 2))

    @cached_property
    def upper(self) -> Any:
        """At least the true values."""
        return shown(self._mdp, self._row(2 if self._mdp.sign > 0 else 1))

    @cached_property
    def visited(self) -> list[Hashable]:
        """The states that were backed up."""
        states, numbers = self._mdp.states, np.sort(self._visited).tolist()
        return [states[number] for number in numbers if number < len(states)]


class Solution(Evaluation):
    """The optimal values, and a policy whose own value lies between the same bounds."""

    @cached_property
    def policy(self) -> Any:
        """Each state's action; None in terminal states and dead ends."""
        mdp, problem = self._mdp, self._mdp.problem
        proved, cost = improved(problem.rows, mdp.discount, self._row(2))
        optimistic, _ = improved(problem.rows, mdp.discount, self._row(0))
        chosen = np.where(cost < math.inf, proved, optimistic)
        return mdp.policy_out(original_rows(problem, mdp.rows, chosen))


def shown(mdp: TabularMdp, values: Floats) -> Any:
    """A solver's values as the user's."""
    if mdp.discount == 1.0:
        values = values[: len(mdp.states) + 1] + mdp.problem.offset
    return mdp.values_out(values)
