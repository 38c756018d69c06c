"""The model and heuristic interfaces that every solver is written against.

Both are NamedTuples of arrays and numbers with plain methods. Kernels call the free
functions below, which numba binds to those methods at compile time.
"""

from typing import Protocol

from rtdp_planner.jit.decorators import dispatched


class Model(Protocol):
    """A finite MDP that minimises cost. States and actions are numbered from 0."""

    @property
    def discount(self) -> float:
        """1 for a shortest path problem."""

    def state_count(self) -> int:
        """One more than the largest state number. Some numbers may be unused."""

    def action_count(self, state: int) -> int:
        """0 for a terminal state, whose value is 0."""

    def action_cost(self, state: int, action: int) -> float:
        """The expected cost, or infinity if the action is not offered in this state."""

    def outcome_count(self, state: int, action: int) -> int:
        """How many outcomes an offered action has."""

    def outcome(self, state: int, action: int, index: int) -> tuple[int, float]:
        """A successor and its probability, which is positive. Successors may repeat."""


class Heuristic(Protocol):
    """What is proved about the optimal cost to go before a solver starts."""

    def lower(self, state: int) -> float:
        """At most the optimal cost."""

    def upper(self, state: int) -> float:
        """At least the cost of acting greedily on `upper`; infinity if nothing is known."""


@dispatched
def state_count(model: Model) -> int:
    return model.state_count()


@dispatched
def action_count(model: Model, state: int) -> int:
    return model.action_count(state)


@dispatched
def action_cost(model: Model, state: int, action: int) -> float:
    return model.action_cost(state, action)


@dispatched
def outcome_count(model: Model, state: int, action: int) -> int:
    return model.outcome_count(state, action)


@dispatched
def outcome(model: Model, state: int, action: int, index: int) -> tuple[int, float]:
    return model.outcome(state, action, index)


@dispatched
def lower(heuristic: Heuristic, state: int) -> float:
    return heuristic.lower(state)


@dispatched
def upper(heuristic: Heuristic, state: int) -> float:
    return heuristic.upper(state)
