"""One policy's transitions in a compact form, and sweeps that evaluate it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, kernel
from rtdp_planner.jit.simd import prefetch
from rtdp_planner.mdp.model import (
    Model,
    action_cost,
    action_count,
    outcome,
    outcome_count,
)
from rtdp_planner.solvers.base import Floats, States
from rtdp_planner.solvers.sweeps import (
    BACKUPS_PER_CALL,
    Actions,
)

ENTRIES_AHEAD = 64
"""How long before its use a value is prefetched."""


class Chain(NamedTuple):
    """A compact copy of the policy's actions, by place in the order, for fast evaluation.

    A place has room for its widest action, so a change of action moves nothing else.
    """

    actions: Actions
    costs: Floats
    first: States
    successors: NDArray[np.uint32]
    weights: Floats
    """Probabilities times the discount."""
    safe: Floats
    """The action stays greedy until the progress record's `moved` reaches this."""
    candidates: NDArray[np.int32]
    """Room for a batch's places whose action may not be greedy."""
    prefetching: bool
    """`successors` then goes on for `ENTRIES_AHEAD` past the last place."""


@inline
def _widest_action(model: Model, state: int) -> int:
    """The most outcomes that an offered action has."""
    widest = 0
    for action in range(action_count(model, state)):
        if action_cost(model, state, action) < math.inf:
            widest = max(widest, outcome_count(model, state, action))
    return widest


@kernel
def room_for(model: Model, order: States) -> int:
    room = 0
    for state in order:
        room += _widest_action(model, state)
    return room


@inline
def follow(
    model: Model,
    order: States,
    policy: Actions,
    chain: Chain,
    progress: Any,
    first: int,
    fresh: bool,
) -> None:
    """Copy the actions that changed since place `first`, while they are still in the cache."""
    for place in range(first, progress["position"]):
        state = order[place]
        action = policy[state]
        if fresh:
            chain.first[place + 1] = chain.first[place] + _widest_action(model, state)
        elif action == chain.actions[place]:
            continue
        chain.actions[place] = action
        progress["switched"] += 1.0 / len(order)
        if action >= 0:
            _copy(model, state, action, chain, place, progress["terminals"] > 0)
        else:
            chain.costs[place] = 0.0


@inline
def _copy(model: Model, state: int, action: int, chain: Chain, place: int, in_place: bool) -> None:
    first, count = chain.first[place], outcome_count(model, state, action)
    staying = 0.0
    for index in range(count if in_place else 0):
        successor, probability = outcome(model, state, action, index)
        staying += model.discount * probability * (successor == state)
    # In place, the chance of staying put is summed as a series, which saves many sweeps.
    summed = 0.0 < staying < 0.99
    scale = 1.0 / (1.0 - staying) if summed else 1.0
    chain.costs[place] = scale * action_cost(model, state, action)
    for index in range(chain.first[place + 1] - first):
        successor, weight = state, 0.0
        if index < count:
            successor, probability = outcome(model, state, action, index)
            weight = 0.0 if summed and successor == state else scale * model.discount * probability
        entry = np.uint64(first + index)
        chain.successors[entry], chain.weights[entry] = successor, weight


@inline
def followed(chain: Chain, place: Any, values: Floats, prefetching: bool) -> float:
    """The Q value of the chain's action."""
    cost = chain.costs[place]
    for entry in range(np.uint64(chain.first[place]), np.uint64(chain.first[place + np.uint64(1)])):
        if prefetching:
            prefetch(values, chain.successors[entry + np.uint64(ENTRIES_AHEAD)])
        cost += chain.weights[entry] * values[chain.successors[entry]]
    return cost


@inline
def evaluate(
    order: States, chain: Chain, source: Floats, target: Floats, progress: Any, centred: bool
) -> int:
    """Like `sweep`, for the chain's one action."""
    first, drift, pull = progress["position"], progress["drift"], progress["discount"] / len(order)
    last = min(first + BACKUPS_PER_CALL, len(order))
    fall, rise = (progress["fall"], progress["rise"]) if first else (math.inf, -math.inf)
    for place in range(np.uint64(first), np.uint64(last)):
        cost = followed(chain, place, source, centred and chain.prefetching)
        state = np.uint64(order[place])
        change = cost - source[state]
        if centred:
            cost, change = cost - drift, change - drift
            drift += pull * change
        fall, rise = min(fall, change), max(rise, change)
        target[state] = cost
    progress["position"], progress["fall"], progress["rise"], progress["drift"] = (
        last,
        fall,
        rise,
        drift,
    )
    return last - first
