"""The Bellman backup, written once for every model and every way of holding values."""

import math
from typing import Any

import numpy as np

from rtdp_planner.jit.decorators import dispatched_or, inline
from rtdp_planner.mdp.model import Model, action_cost, action_count, outcome, outcome_count

Values = Any
"""A 1-D array indexed by state, or a NamedTuple with a method `value(state)`."""

NO_ACTION = -1


def _element(values: Any, state: int) -> Any:
    # An unsigned index spares the test for wrapping round.
    return values[np.uint64(state)]


@dispatched_or(_element)
def value(values: Values, state: int) -> float:
    """The cost to go that `values` holds for a state."""
    return float(values[state] if isinstance(values, np.ndarray) else values.value(state))


@inline
def q_value(model: Model, values: Values, state: int, action: int) -> float:
    """The cost of taking an action and then paying `values`; infinity if it is not offered."""
    cost = action_cost(model, state, action)
    if cost == math.inf:
        return math.inf
    ahead = 0.0
    for index in range(outcome_count(model, state, action)):
        successor, probability = outcome(model, state, action, index)
        ahead += probability * value(values, successor)
    return cost + model.discount * ahead


def by_actions(model: Model, values: Values, state: int) -> tuple[float, int]:
    """`backup` for any model."""
    count = action_count(model, state)
    best, choice = math.inf if count else 0.0, NO_ACTION
    for action in range(count):
        cost = q_value(model, values, state, action)
        if cost < best:
            best, choice = cost, action
    return best, choice


@dispatched_or(by_actions)
def backup(model: Model, values: Values, state: int) -> tuple[float, int]:
    """The least Q value and the first action that has it.

    The action is `NO_ACTION` in a terminal state, and where every Q value is infinite. A model
    whose actions share their successors may have a quicker method of this name, which must give
    the same answer to the last bit.
    """
    return getattr(type(model), "backup", by_actions)(model, values, state)
