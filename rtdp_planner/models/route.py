"""Reading a policy out of values, on any model."""

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import kernel
from rtdp_planner.mdp.bellman import NO_ACTION, Values, backup, value
from rtdp_planner.mdp.model import Model, action_count, outcome, outcome_count
from rtdp_planner.solvers.base import States

_FIRST_PIECE = 128
"""Steps. Each later piece is twice as long."""


def likeliest_route(model: Model, values: Values, start: int, known: States) -> tuple[States, int]:
    """The states from the start to the goal and the first action; no states if there is no way.

    Each step is the greedy action's likeliest outcome among those that lower the value, so the
    route cannot loop. Values that have not converged may lead to a state that has none.
    `known` is an earlier route, or empty. A route that has joined it goes on as it does.
    """
    pieces, first = [np.array([start], np.int64)], NO_ACTION
    while model.action_count(state := int(pieces[-1][-1])):
        if len(pieces) > 1 and len(joined := np.flatnonzero(known == state)):
            pieces.append(known[joined[0] + 1 :])
            break
        piece = np.empty(_FIRST_PIECE << (len(pieces) - 1), np.int64)
        count, action = _descend(model, values, state, piece)
        if not count:
            return piece[:0], NO_ACTION
        first = action if len(pieces) == 1 else first
        pieces.append(piece[:count])
    return np.concatenate(pieces), first


def greedy_actions(model: Model, values: Values, states: States) -> NDArray[np.int64]:
    actions = np.empty(len(states), np.int64)
    _choose(model, values, states, actions)
    return actions


@kernel
def _descend(model: Model, values: Values, state: int, route: States) -> tuple[int, int]:
    count, first = 0, NO_ACTION
    while count < len(route) and action_count(model, state):
        _, action = backup(model, values, state)
        if action == NO_ACTION:
            break
        here, likeliest, chance = value(values, state), state, 0.0
        for index in range(outcome_count(model, state, action)):
            successor, probability = outcome(model, state, action, index)
            if probability > chance and value(values, successor) < here:
                likeliest, chance = successor, probability
        if not chance:
            break
        first = first if count else action
        route[count] = state = likeliest
        count += 1
    return count, first


@kernel
def _choose(model: Model, values: Values, states: States, actions: NDArray[np.int64]) -> None:
    for index, state in enumerate(states):
        actions[index] = backup(model, values, state)[1]
