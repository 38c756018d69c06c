"""Real-time dynamic programming.

Barto, Bradtke and Singh, "Learning to act using real-time dynamic programming", Artificial
Intelligence 72, 1995.

A trial backs up the current state, takes the greedy action and samples the successor, until
the goal. The paper converges only in the limit and has no test for stopping. Here a trial that
changes next to nothing is followed by a check of all that the greedy policy can reach. States
that fail it may be too unlikely ever to be sampled, so the next trials start from them, as the
paper's set of start states allows. Values change in trials alone.
"""

from typing import Any

from rtdp_planner.jit.decorators import inline, kernel
from rtdp_planner.mdp.model import Heuristic, Model, action_count
from rtdp_planner.solvers.base import States
from rtdp_planner.solvers.labels import check, label, open_check, residual_share
from rtdp_planner.solvers.search import (
    CHECKING,
    FORWARD,
    LABELLING,
    Report,
    Search,
    bound,
    busy,
    end_trial,
    lower_backup,
    move,
    refinement_done,
    report,
    store_lower,
)
from rtdp_planner.solvers.store import Store
from rtdp_planner.solvers.trials import TrialSolver


@inline
def _forward(search: Search) -> bool:
    """Back up the current state and move on; False at the end of the trial."""
    cursor = search.cursor
    state = cursor["state"]
    if action_count(search.model, state) == 0:
        return False
    cost, action = lower_backup(search, state)
    share = residual_share(search, state, action, abs(cost - bound(search, state, True)))
    cursor["share"] = max(cursor["share"], share)
    store_lower(search, state, cost)
    cursor["depth"] += 1
    return action >= 0 and not refinement_done(cursor) and move(search, action)


@inline
def _seek_failure(search: Search) -> None:
    """Move the start of the trial to the next checked state, if that still fails."""
    cursor = search.cursor
    cursor["tail"] -= 1
    state = search.queue[cursor["tail"]]
    cost, action = lower_backup(search, state)
    if residual_share(search, state, action, cost - bound(search, state, True)) > 1.0:
        cursor["state"] = state
        cursor["depth"] = 1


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
            if cursor["depth"] == 0 and cursor["tail"] > 0:
                _seek_failure(search)
            elif not _forward(search):
                if cursor["share"] <= 1.0 and cursor["tail"] == 0 and not cursor["refining"]:
                    open_check(search, starts[cursor["next_start"]])
                else:
                    end_trial(cursor)
        elif cursor["phase"] == CHECKING:
            check(search)
        else:
            if cursor["phase"] == LABELLING:
                label(search)
                cursor["tail"] = 0
            end_trial(cursor)
    return report(search, starts)


class Rtdp(TrialSolver):
    """The textbook algorithm, with a proof added so that it can stop."""

    _kernel = _trials
