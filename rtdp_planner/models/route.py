"""Reading a policy out of values, on any model."""

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import kernel, subroutine
from rtdp_planner.mdp.bellman import NO_ACTION, Values, backup, value
from rtdp_planner.mdp.model import Model, action_count, outcome, outcome_count
from rtdp_planner.solvers.base import States

_FIRST_PIECE = 128
"""Steps. Each later piece is twice as long, and all are far longer with no route to join."""
_BITS = 15


def likeliest_route(model: Model, values: Values, start: int, known: States) -> tuple[States, int]:
    """The states from the start to the goal and the first action; no states if there is no way.

    Each step is the greedy action's likeliest outcome among those that lower the value, so the
    route cannot loop. Values that have not converged may lead to a state that has none.
    `known` is an earlier route, or empty. A route that has joined it goes on as it does.
    """
    pieces, first, state, arrived = [np.array([start], np.int64)], NO_ACTION, int(start), False
    while not arrived:
        if len(pieces) > 1 and len(joined := np.flatnonzero(known == state)):
            pieces.append(known[joined[0] + 1 :])
            break
        piece = np.empty(_FIRST_PIECE << (len(pieces) - 1 if len(known) else 6), np.int64)
        count, action, state, arrived = _descend(model, values, state, piece)
        if not (count or arrived):
            return piece[:0], NO_ACTION
        first = action if len(pieces) == 1 else first
        pieces.append(piece[:count])
    return np.concatenate(pieces), first


def routes_from(model: Model, values: Values, starts: States, stride: int) -> tuple[States, States]:
    """Every `stride`-th state and the last of many routes, end to end, and where each ends.

    The values must have converged. Steps that routes share are worked out once.
    """
    steps, ends = np.full((1 << _BITS, 2), -1, np.int64), np.empty(len(starts), np.int64)
    routes = np.empty(8 * _FIRST_PIECE * len(starts), np.int64)
    while not _descend_all(model, values, starts, stride, steps, routes, ends):
        routes = np.empty(4 * len(routes), np.int64)
    return routes[: ends[-1]], ends


def greedy_actions(model: Model, values: Values, states: States) -> NDArray[np.int64]:
    actions = np.empty(len(states), np.int64)
    _choose(model, values, states, actions)
    return actions


@subroutine
def _likeliest_step(model: Model, values: Values, state: int) -> tuple[int, int]:
    """The next state and the action; the same state if there is none."""
    _, action = backup(model, values, state)
    here, likeliest, chance = value(values, state), state, 0.0
    for index in range(0 if action == NO_ACTION else outcome_count(model, state, action)):
        successor, probability = outcome(model, state, action, index)
        if probability > chance and value(values, successor) < here:
            likeliest, chance = successor, probability
    return likeliest, action


@kernel
def _descend(model: Model, values: Values, state: int, route: States) -> tuple[int, int, int, bool]:
    """Returns the number of steps, the first action, the last state, and if that is a goal."""
    count, first = 0, NO_ACTION
    while count < len(route):
        successor, action = _likeliest_step(model, values, state)
        if successor == state:
            break
        first = first if count else action
        route[count] = state = successor
        count += 1
    return count, first, state, not action_count(model, state)


@kernel
def _descend_all(
    model: Model,
    values: Values,
    starts: States,
    stride: int,
    steps: States,
    routes: States,
    ends: States,
) -> bool:
    """False if `routes` is too short. `steps` is a hash table of states and their successors."""
    count = 0
    for index, state in enumerate(starts):
        last, skip = -1, 0
        while state != last:
            if count + 2 > len(routes):
                return False
            if not skip:
                routes[count], count, skip = state, count + 1, stride
            step = steps[np.uint64(state) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _BITS)]
            if step[0] != state:
                step[0], step[1] = state, _likeliest_step(model, values, state)[0]
            last, state, skip = state, step[1], skip - 1
        routes[count] = state
        ends[index] = count = count + 1
    return True


@kernel
def _choose(model: Model, values: Values, states: States, actions: NDArray[np.int64]) -> None:
    for index, state in enumerate(states):
        actions[index] = backup(model, values, state)[1]
