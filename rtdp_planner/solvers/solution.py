"""What `solve` answers, in the user's own states, actions and sense of value."""

import math
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np

from rtdp_planner.mdp.problem import original_rows
from rtdp_planner.mdp.tabular import TabularMdp
from rtdp_planner.solvers.base import Floats, Result, Solver, Step
from rtdp_planner.solvers.pi import improved


class Evaluation:
    """Values and their proved bounds, each indexed by state, and why the work stopped."""

    def __init__(
        self, mdp: TabularMdp, solver: Solver, result: Result, history: list[Step], optimistic: bool
    ) -> None:
        self._mdp, self._solver = mdp, solver
        self.stop, self.steps, self.seconds = result.stop, result.steps, result.seconds
        self.backups, self.touched, self.history = result.backups, result.touched, history
        self._estimates, self._lower, self._upper = solver.read(mdp.problem.states)
        if not optimistic:
            self._lower = mdp.problem.brackets.lowers
        self.values = shown(mdp, self._estimates)

    def __repr__(self) -> str:
        work = f"steps={self.steps}, backups={self.backups}, touched={self.touched}"
        return f"{type(self).__name__}(stop={self.stop!r}, {work})"

    @property
    def converged(self) -> bool:
        return self.stop == "converged"

    @cached_property
    def lower(self) -> Any:
        """At most the true values."""
        return shown(self._mdp, self._lower if self._mdp.sign > 0 else self._upper)

    @cached_property
    def upper(self) -> Any:
        """At least the true values."""
        return shown(self._mdp, self._upper if self._mdp.sign > 0 else self._lower)

    @cached_property
    def visited(self) -> list[Hashable]:
        """The states that were backed up."""
        states, numbers = self._mdp.states, np.sort(self._solver.visited()).tolist()
        return [states[number] for number in numbers if number < len(states)]


class Solution(Evaluation):
    """The optimal values, and a policy whose own value lies between the same bounds."""

    @cached_property
    def policy(self) -> Any:
        """Each state's action; None in terminal states and dead ends."""
        mdp, problem = self._mdp, self._mdp.problem
        proved, cost = improved(problem.rows, mdp.discount, self._upper)
        hopeful, _ = improved(problem.rows, mdp.discount, self._estimates)
        chosen = np.where(cost < math.inf, proved, hopeful)
        return mdp.policy_out(original_rows(problem, mdp.rows, chosen))


def shown(mdp: TabularMdp, values: Floats) -> Any:
    """A solver's values as the user's."""
    return mdp.values_out(values if mdp.discount < 1.0 else values + mdp.problem.offset)
