"""A solver's steps in the user's terms."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from rtdp_planner.errors import SettingsError
from rtdp_planner.mdp.tabular import TabularMdp
from rtdp_planner.solvers.base import Solver, Step
from rtdp_planner.solvers.solution import shown


class Recorder:
    """An `on_step` that converts each step, hands it to the user's own, and keeps it."""

    def __init__(
        self,
        mdp: TabularMdp,
        solver: Solver,
        state: int,
        optimistic: bool,
        keep: bool | Literal["values"],
        on_step: Callable[[Step], None] | None,
    ) -> None:
        self._mdp, self._solver, self._state, self._optimistic = mdp, solver, state, optimistic
        self._keep, self._on_step = keep, on_step
        self.steps: list[Step] = []

    def __call__(self, step: Step) -> None:
        problem = self._mdp.problem
        if not self._optimistic:
            step = replace(step, lower=problem.bounds.lower(self._state), bound=math.inf)
        ends = (step.lower, step.upper)
        lower, upper = sorted(self._mdp.sign * (end + problem.offset[self._state]) for end in ends)
        step = replace(step, lower=float(lower), upper=float(upper), values=self._values)
        if self._on_step:
            self._on_step(step)
        if self._keep == "values":
            values = self._values()
            self.steps.append(replace(step, values=lambda: values))
        elif self._keep:
            self.steps.append(replace(step, values=_not_kept))

    def _values(self) -> Any:
        return shown(self._mdp, self._solver.read(self._mdp.problem.states)[0])


def _not_kept() -> Any:
    raise SettingsError("history=True keeps no values; solve with history='values'")
