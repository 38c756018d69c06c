"""What every solver shares: the loop that owns the clock, and what a run reports."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.mdp.bellman import Values
from rtdp_planner.mdp.model import Heuristic, Model
from rtdp_planner.solvers.budget import Budget

States = NDArray[np.int64]
Floats = NDArray[np.float64]
Stop = Literal["converged", "deadline", "cancelled", "max_steps", "precision"]
"""`precision`: values no longer move in floating point, yet the bounds are too far apart."""

# Keeps rounding from undoing `upper - lower <= tolerance * lower` for whoever checks it.
MARGIN = 1.0 - 1e-6


class Tolerance(NamedTuple):
    """Converged means upper - lower <= absolute + relative x lower."""

    relative: float = 0.0
    absolute: float = 0.0


class Result(NamedTuple):
    """Why a run stopped, and what is proved at its start state whatever the reason."""

    stop: Stop
    lower: float
    """At most the optimal cost."""
    upper: float
    """At least the cost of the greedy policy; infinity if nothing is proved."""
    backups: int
    """Made in this run."""
    touched: int
    """States backed up since the last reset."""
    seconds: float
    steps: int
    """Sweeps, rounds or trials finished in this run."""


@dataclass(frozen=True)
class Step:
    """One sweep, round or trial."""

    index: int
    """Counted from 1 in each run."""
    change: float
    """The largest change of a value."""
    lower: float
    upper: float
    bound: float
    """The greedy policy costs at most this much more than the optimum."""
    touched: int
    seconds: float
    """Since the run began, without the time spent in `on_step`."""
    values: Callable[[], Values]
    """The solver's `policy_values`; call it before `on_step` returns."""


class Solver(ABC):
    """A resumable solver: it keeps its values from one run to the next.

    The model is either discounted or has positive costs. `heuristic` may be replaced
    between runs by one that is at least as tight.
    """

    model: Model
    heuristic: Heuristic

    def __init__(self, model: Model, heuristic: Heuristic, states: Callable[[], States]) -> None:
        self._states = states
        self.reset(model, heuristic)

    def run(
        self,
        start: int | None,
        tolerance: float | Tolerance,
        budget: Budget,
        on_step: Callable[[Step], None] | None = None,
        max_steps: int | None = None,
    ) -> Result:
        """Work until the bounds at `start` meet; a plain number is a relative tolerance.

        Without a start every listed state must converge, and the last one is reported.
        """
        began = perf_counter()
        relative, absolute = tolerance if isinstance(tolerance, Tolerance) else (tolerance, 0.0)
        self._open(start, relative * MARGIN, absolute * MARGIN, budget)
        limit = sys.maxsize if max_steps is None else max_steps
        steps = backups = 0
        while True:
            spent: Stop | None = "max_steps" if steps >= limit else budget.spent()
            allowed = 0 if spent else 1 if on_step else limit - steps
            stop, finished, made = self._advance(allowed)
            steps += finished
            backups += made
            if allowed:
                budget.backups -= made
            if on_step and finished:
                paused = perf_counter()
                on_step(self._step(steps, paused - began))
                began += perf_counter() - paused
            if stop := stop or spent:
                lower, upper, touched = self._report()
                return Result(stop, lower, upper, backups, touched, perf_counter() - began, steps)

    def bounds(self, states: States) -> tuple[Floats, Floats]:
        """Proved lower and upper bounds on the optimal cost of these states."""
        _, lower, upper = self.read(states)
        return lower, upper

    def estimates(self, states: States) -> Floats:
        """The values that the algorithm itself holds for these states."""
        return self.read(states)[0]

    def _step(self, index: int, seconds: float) -> Step:
        lower, upper, touched = self._report()
        change = self._change()
        bound = self._bound(change, upper - lower if upper > lower else 0.0)
        return Step(index, change, lower, upper, bound, touched, seconds, self.policy_values)

    def _bound(self, change: float, gap: float) -> float:
        return gap

    @abstractmethod
    def reset(self, model: Model, heuristic: Heuristic) -> None:
        """Forget all values, and keep the buffers."""

    @abstractmethod
    def policy_values(self) -> Values:
        """Values for `backup`: acting greedily on them costs at most the last run's `upper`.

        While that is infinite they are the solver's current estimate. They are valid until
        the solver next works.
        """

    @abstractmethod
    def read(self, states: States) -> Floats:
        """Three rows for these states: the solver's estimates, lower bounds and upper bounds."""

    @abstractmethod
    def visited(self) -> States:
        """The states backed up since the last reset."""

    @abstractmethod
    def _open(self, start: int | None, relative: float, absolute: float, budget: Budget) -> None:
        """Begin a run."""

    @abstractmethod
    def _advance(self, steps: int) -> tuple[Stop | None, int, int]:
        """Work for about 2 ms and at most `steps` steps: why to stop, steps and backups made."""

    @abstractmethod
    def _report(self) -> tuple[float, float, int]:
        """The bounds at the start, and the number of states touched."""

    @abstractmethod
    def _change(self) -> float:
        """The largest change in the last step."""
