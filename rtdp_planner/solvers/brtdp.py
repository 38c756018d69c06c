"""Bounded RTDP.

McMahan, Likhachev and Gordon, "Bounded real-time dynamic programming: RTDP with monotone
upper bounds and performance guarantees", ICML 2005.

Trials back up both bounds and go where they differ most. The paper needs a finite upper bound
to begin with; where the heuristic has none, LRTDP's labelling supplies it.
"""

import math
from typing import Any

from rtdp_planner.jit.decorators import inline, kernel, subroutine
from rtdp_planner.mdp.bellman import backup
from rtdp_planner.mdp.model import Heuristic, Model, action_count, outcome, outcome_count
from rtdp_planner.solvers.base import States
from rtdp_planner.solvers.labels import check_solved, open_check
from rtdp_planner.solvers.search import (
    BACKWARD,
    FORWARD,
    Report,
    Search,
    bound,
    busy,
    end_trial,
    move,
    pop,
    push,
    raise_lower,
    refinement_done,
    report,
    solved,
    store_upper,
    uniform,
)
from rtdp_planner.solvers.store import Store, Stored
from rtdp_planner.solvers.trials import TrialSolver

_TAU = 10.0
"""A trial ends where the expected gap ahead is this many times smaller than at its start."""


@inline
def _back_up(search: Search, state: int) -> int:
    cost, _ = backup(search.model, Stored(search.store, search.heuristic, False), state)
    cursor, old = search.cursor, bound(search, state, False)
    cursor["backup_budget"] -= 1
    if cost < old < math.inf:
        cursor["change"] = max(cursor["change"], old - cost)
    store_upper(search, state, cost)
    return raise_lower(search, state)


@subroutine
def _gap(search: Search, state: int) -> float:
    low, high = bound(search, state, True), bound(search, state, False)
    return high - low if high > low else 0.0


@inline
def _forward(search: Search, start: int) -> bool:
    """Back up the current state and move on; False at the end of the trial."""
    model, cursor = search.model, search.cursor
    state = cursor["state"]
    if action_count(model, state) == 0:
        store_upper(search, state, 0.0)
        return False
    push(search, state)
    action = _back_up(search, state)
    if action < 0 or refinement_done(cursor):
        return False
    count, ahead = outcome_count(model, state, action), 0.0
    for index in range(count):
        successor, probability = outcome(model, state, action, index)
        ahead += probability * _gap(search, successor)
    if ahead == math.inf or cursor["refining"]:
        return move(search, action)
    if ahead <= _gap(search, start) / _TAU:
        return False
    draw = uniform(cursor) * ahead
    for index in range(count):
        cursor["state"], probability = outcome(model, state, action, index)
        draw -= probability * _gap(search, cursor["state"])
        if draw < 0.0:
            break
    # The gap may shrink as fast at the start as ahead, so the test above need never fire.
    return cursor["depth"] < 64 + 2 * cursor["touched"]


@kernel
def _trials(
    model: Model,
    heuristic: Heuristic,
    store: Store,
    trail: States,
    queue: States,
    cursors: Any,
    starts: States,
    relative: float,
    absolute: float,
) -> Report:
    cursor = cursors[0]
    search = Search(model, heuristic, store, trail, queue, cursor)
    while busy(search, starts, relative, absolute):
        if cursor["phase"] == FORWARD:
            if not _forward(search, starts[cursor["next_start"]]):
                cursor["phase"] = BACKWARD
        elif cursor["phase"] == BACKWARD:
            state = pop(search)
            if state < 0:
                end_trial(cursor)
            else:
                _back_up(search, state)
                # Rounding can also hold the two bounds apart, with nothing left to change.
                stuck = cursor["change"] == 0.0 or _gap(search, state) == math.inf
                if stuck and not cursor["refining"] and not solved(search, state):
                    open_check(search, state)
        else:
            check_solved(search)
    return report(search, starts)


class BoundedRtdp(TrialSolver):
    """The solver for a heuristic with two close bounds, such as the wave."""

    _kernel = _trials
