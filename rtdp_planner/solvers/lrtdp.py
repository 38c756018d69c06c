"""Labelled RTDP.

Bonet and Geffner, "Labeled RTDP: improving the convergence of real-time dynamic programming",
ICAPS 2003.

A trial ends at a solved state. On the way back it labels states as solved, until one fails.
"""

from typing import Any

from rtdp_planner.jit.decorators import inline, kernel
from rtdp_planner.mdp.model import Heuristic, Model, action_count
from rtdp_planner.solvers.base import States
from rtdp_planner.solvers.labels import check_solved, open_check
from rtdp_planner.solvers.search import (
    BACKWARD,
    FORWARD,
    Report,
    Search,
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
)
from rtdp_planner.solvers.store import Store
from rtdp_planner.solvers.trials import TrialSolver


@inline
def _forward(search: Search) -> bool:
    """Back up the current state and move on; False at the end of the trial."""
    cursor = search.cursor
    state = cursor["state"]
    if action_count(search.model, state) == 0:
        store_upper(search, state, 0.0)
        return False
    if cursor["depth"] > 0 and not cursor["refining"] and solved(search, state):
        return False
    push(search, state)
    action = raise_lower(search, state)
    return action >= 0 and not refinement_done(cursor) and move(search, action)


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
            if not _forward(search):
                cursor["phase"] = BACKWARD
        elif cursor["phase"] == BACKWARD:
            state = pop(search)
            if state < 0 or cursor["refining"]:
                end_trial(cursor)
            elif not solved(search, state):
                open_check(search, state)
        else:
            check_solved(search)
    return report(search, starts)


class LabelledRtdp(TrialSolver):
    """The solver for a start state and a heuristic that has only a lower bound."""

    _kernel = _trials
