"""Modified policy iteration.

Puterman and Shin, "Modified policy iteration algorithms for discounted Markov decision
problems", Management Science 24, 1978.

A round is some sweeps that evaluate the last greedy policy, then one sweep of full backups.
With no evaluation sweeps it is value iteration, and with many it is policy iteration.

Sweeps are in place if the model has an end to spread values from. If not, all values are off
by nearly the same amount, which the bounds remove for free, but only after a Jacobi sweep.
Evaluation then stays in place by taking the drift of the mean value off each backup, which
moves its fixed point by a constant. That halves the sweeps where states mix quickly; since it
need not converge elsewhere, it gives way to Jacobi sweeps when it falters. A Jacobi sweep also
skips the other actions of a state while the values have moved too little for any of them to
catch up (Hastings, "A test for nonoptimal actions in undiscounted finite Markov decision
chains", Management Science 23, 1976).
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rtdp_planner.jit.decorators import inline, kernel, subroutine
from rtdp_planner.jit.simd import prefetch
from rtdp_planner.mdp.bellman import NO_ACTION, q_value
from rtdp_planner.mdp.model import (
    Heuristic,
    Model,
    action_cost,
    action_count,
    outcome,
    outcome_count,
)
from rtdp_planner.solvers.base import Floats, States
from rtdp_planner.solvers.chain import ENTRIES_AHEAD, Chain, evaluate, follow, followed, room_for
from rtdp_planner.solvers.sweeps import (
    BACKUPS_PER_CALL,
    WORKING,
    Actions,
    StopRule,
    SweepSolver,
    check_stop,
    in_pieces,
)
from rtdp_planner.solvers.vi import close_sweep, sweep

_BATCH = 512
# Without an end there is no order in which successors lie near each other. So beyond this many
# states, values are prefetched, this many backups before their use.
_CACHED, _BACKUPS_AHEAD = 1 << 17, 4
_ROUNDS = 100_000
_CENTRED_ROUNDS = 30
_UP = 1.0 + 8 * float(np.finfo(float).eps)
"""Rounds a sum up, so that a large one does not swallow small terms."""


@inline
def _ranked(model: Model, values: Floats, state: int) -> tuple[float, int, float]:
    """The least Q value, the first action that has it, and its lead over the next."""
    best, second, choice = math.inf, math.inf, NO_ACTION
    for action in range(action_count(model, state)):
        cost = q_value(model, values, state, action)
        choice = action if cost < best else choice
        best, second = min(best, cost), min(second, max(best, cost))
    return best, choice, second - best


@inline
def _fetch_successors(model: Model, values: Floats, state: int) -> None:
    for action in range(action_count(model, state)):
        if action_cost(model, state, action) < math.inf:
            for index in range(outcome_count(model, state, action)):
                prefetch(values, outcome(model, state, action, index)[0])


@subroutine
def _improve(
    model: Model,
    order: States,
    source: Floats,
    target: Floats,
    policy: Actions,
    chain: Chain,
    progress: Any,
) -> int:
    """Like `sweep`, for a model without an end, with a `target` that is not the `source`."""
    first, moved, fresh = progress["position"], progress["moved"], progress["touched"] < len(order)
    last = min(first + _BATCH, len(order))
    fall, rise = (progress["fall"], progress["rise"]) if first else (math.inf, -math.inf)
    # Listing the states whose action may change first spares an unpredictable branch.
    candidates = 0
    for place in range(np.uint64(first), np.uint64(last)):
        chain.candidates[np.uint64(candidates)] = place
        candidates += fresh | (not moved < chain.safe[place])
    if candidates < last - first:
        for place in range(np.uint64(first), np.uint64(last)):
            target[np.uint64(order[place])] = followed(chain, place, source, chain.prefetching)
    for turn in range(candidates):
        if chain.prefetching and turn + _BACKUPS_AHEAD < candidates:
            _fetch_successors(model, source, order[chain.candidates[turn + _BACKUPS_AHEAD]])
        recheck = np.uint64(chain.candidates[np.uint64(turn)])
        index = np.uint64(order[recheck])
        target[index], policy[index], lead = _ranked(model, source, order[recheck])
        chain.safe[recheck] = moved + lead
    for place in range(np.uint64(first), np.uint64(last)):
        change = target[np.uint64(order[place])] - source[np.uint64(order[place])]
        fall, rise = min(fall, change), max(rise, change)
    progress["position"], progress["fall"], progress["rise"] = last, fall, rise
    progress["touched"] = max(progress["touched"], last)
    return last - first


@inline
def _close_evaluation(progress: Any, stop_rule: StopRule, centred: bool) -> None:
    """Count the sweep, and skip the rest if they would be more exact than the stop rule needs."""
    relative, absolute = stop_rule[3:]
    fall, rise = progress["fall"], progress["rise"]
    spread = max(rise, 0.0) - min(fall, 0.0) if progress["terminals"] else rise - fall
    enough = absolute * (1.0 - progress["discount"])
    if progress["discount"] == 1.0:
        enough = progress["cheapest"] * (relative + absolute / progress["most"]) / 2.0
    if centred:
        # The more actions the last round switched, the less this policy's exact value matters.
        enough = max(
            enough, 0.5 * math.sqrt(progress["switched"]) * (progress["high"] - progress["low"])
        )
    progress["phase"] = 0 if spread <= enough else progress["phase"] - 1
    progress["unsteady"] |= centred and spread > 4.0 * progress["spread"]
    progress["position"], progress["spread"] = 0, min(spread, progress["spread"])


@inline
def _adopt(order: States, target: Floats, values: Floats) -> float:
    """Take over a Jacobi sweep's values, and return their mean change."""
    total = 0.0
    for state in order:
        total += target[np.uint64(state)] - values[np.uint64(state)]
        values[np.uint64(state)] = target[np.uint64(state)]
    return total / len(order)


@kernel
def iterate(
    model: Model,
    order: States,
    values: Floats,
    target: Floats,
    policy: Actions,
    chain: Chain,
    records: Any,
    stop_rule: StopRule,
    evaluation_sweeps: int,
    steps: int,
) -> tuple[int, int, int]:
    """The progress record's phase is the number of evaluation sweeps still to make."""
    progress = records[0]
    in_place = progress["terminals"] > 0
    finished = backups = 0
    while backups < BACKUPS_PER_CALL:
        centred = progress["phase"] > 0 and not (in_place or progress["unsteady"])
        # Constant flags let the compiler drop what each case does not need.
        if centred:
            backups += evaluate(order, chain, values, values, progress, True)
        elif progress["phase"]:
            backups += evaluate(order, chain, values, target, progress, False)
        else:
            first, fresh = progress["position"], progress["touched"] < len(order)
            if first == 0:
                progress["switched"] = 0.0
            if evaluation_sweeps and not in_place:
                backups += _improve(model, order, values, target, policy, chain, progress)
            else:
                backups += sweep(model, order, values, target, policy, progress, _BATCH)
            if evaluation_sweeps:
                follow(model, order, policy, chain, progress, first, fresh)
        if progress["position"] < len(order):
            continue
        progress["moved"] = (
            progress["moved"] + progress["discount"] * (progress["rise"] - progress["fall"])
        ) * _UP
        if not (in_place or centred):
            progress["drift"] = progress["discount"] * _adopt(order, target, values)
        if progress["phase"]:
            _close_evaluation(progress, stop_rule, centred)
            continue
        close_sweep(progress, order, values, in_place)
        progress["rounds"], progress["spread"] = progress["rounds"] + 1, math.inf
        progress["unsteady"] |= progress["rounds"] > _CENTRED_ROUNDS
        # From a start that is not pessimistic only value iteration is sure to converge.
        progress["phase"] = evaluation_sweeps if progress["rounds"] < _ROUNDS + len(order) else 0
        finished += 1
        result = check_stop(progress, values, stop_rule)
        next_round = (1 + evaluation_sweeps) * len(order)
        if result != WORKING or finished == steps or backups + next_round > BACKUPS_PER_CALL:
            return result, finished, backups
    return WORKING, finished, backups


class ModifiedPolicyIteration(SweepSolver):
    """`evaluation_sweeps` is the most in a round; it ends sooner once they change nothing."""

    def __init__(
        self,
        model: Model,
        heuristic: Heuristic,
        states: Callable[[], States],
        evaluation_sweeps: int = 10,
    ) -> None:
        self._evaluation_sweeps = evaluation_sweeps
        super().__init__(model, heuristic, states)

    def _set_up(self, order: States) -> Iterator[bool]:
        yield from super()._set_up(order)
        rooms: list[int] = []
        yield from in_pieces(
            len(order),
            BACKUPS_PER_CALL,
            lambda part: rooms.append(room_for(self.model, order[part])),
        )
        places, room = len(order), sum(rooms)
        self._target = self._values if self._progress["terminals"] else self._values.copy()
        self._chain = Chain(
            np.empty(places, np.int32),
            np.empty(places),
            np.zeros(places + 1, np.int64),
            np.zeros(room + ENTRIES_AHEAD, np.uint32),
            np.empty(room),
            np.empty(places),
            np.empty(_BATCH, np.int32),
            bool(places > _CACHED and not self._progress["terminals"]),
        )

    def _work(self, order: States, steps: int) -> tuple[int, int, int]:
        return iterate(
            self.model,
            order,
            self._values,
            self._target,
            self._policy,
            self._chain,
            self._records,
            self._stop_rule,
            self._evaluation_sweeps,
            steps,
        )
