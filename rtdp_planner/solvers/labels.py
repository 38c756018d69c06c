"""Upper bounds from residuals: the labelling of Bonet and Geffner's LRTDP, made a proof.

Let L be the lower values, and W = L + share x (absolute + relative x L). Follow the greedy
actions from a state, through every outcome, as far as states whose upper value is at most W.
If each state on the way has

    residual <= share x (relative x (action cost - residual) + (1 - discount) x absolute)

then backing up W there cannot raise it. So W bounds the cost of that policy, and may join the
upper values: the minimum of two such functions is another. A state is labelled solved by just
that: with a share of at most 1, its bounds are within the tolerance.
"""

import math

from rtdp_planner.jit.decorators import inline, subroutine
from rtdp_planner.mdp.model import action_cost, action_count, outcome, outcome_count
from rtdp_planner.solvers.search import (
    BACKWARD,
    CHECKING,
    LABELLING,
    UPDATING,
    Search,
    allowance,
    bound,
    end_trial,
    has_room,
    lower_backup,
    raise_lower,
    store_upper,
    within,
)
from rtdp_planner.solvers.store import claim, find


@inline
def residual_share(search: Search, state: int, action: int, residual: float) -> float:
    """The share of the tolerance that this residual needs."""
    if not residual > 0.0:
        return 0.0
    if action < 0:
        return math.inf
    cursor, model = search.cursor, search.model
    room = cursor["relative"] * (action_cost(model, state, action) - residual)
    room += (1.0 - model.discount) * cursor["absolute"]
    return residual / room if room > 0.0 else math.inf


@inline
def open_check(search: Search, state: int) -> None:
    cursor = search.cursor
    cursor["phase"], cursor["head"], cursor["tail"], cursor["share"] = CHECKING, 0, 0, 0.0
    cursor["mark"] += 1
    _enqueue(search, state)


@subroutine
def check(search: Search) -> None:
    """Examine the next state. After the last, the phase is LABELLING, or UPDATING if one failed."""
    cursor, model = search.cursor, search.model
    state = search.queue[cursor["head"]]
    cost, action = lower_backup(search, state)
    share = residual_share(search, state, action, cost - bound(search, state, True))
    # The paper stops at every failure, and then needs a check for each layer of states behind
    # it. Going on through known states, as Hansen and Zilberstein's ILAO* does, corrects them all.
    known = search.store.slots[find(search.store, state)]["backed_up"]
    if action >= 0 and (known or share <= 1.0):
        count = outcome_count(model, state, action)
        if not has_room(search, count):
            return
        for index in range(count):
            _enqueue(search, outcome(model, state, action, index)[0])
    cursor["share"] = max(cursor["share"], share)
    cursor["head"] += 1
    if cursor["head"] == cursor["tail"]:
        cursor["phase"] = LABELLING if cursor["share"] <= 1.0 else UPDATING


@subroutine
def _enqueue(search: Search, state: int) -> None:
    cursor, store = search.cursor, search.store
    if store.slots[find(store, state)]["mark"] == cursor["mark"]:
        return
    low, high = bound(search, state, True), bound(search, state, False)
    if cursor["tail"] > 0 and within(cursor, low, high):
        if high > low:
            cursor["share"] = max(cursor["share"], min((high - low) / allowance(cursor, low), 1.0))
        return
    store.slots[claim(store, state)]["mark"] = cursor["mark"]
    search.queue[cursor["tail"]] = state
    cursor["tail"] += 1


@subroutine
def label(search: Search) -> None:
    """Store the proved upper values, all at once: a part of them would prove nothing."""
    cursor = search.cursor
    for index in range(cursor["tail"]):
        state = search.queue[index]
        low = bound(search, state, True)
        acts = action_count(search.model, state) > 0
        slack = cursor["share"] * allowance(cursor, low) if acts else 0.0
        store_upper(search, state, low + slack)
    cursor["phase"] = BACKWARD


@inline
def check_solved(search: Search) -> None:
    """One step of LRTDP's CheckSolved. A failed check backs up what it saw and ends the trial."""
    cursor = search.cursor
    if cursor["phase"] == CHECKING:
        check(search)
    elif cursor["phase"] == LABELLING:
        label(search)
    else:
        cursor["tail"] -= 1
        raise_lower(search, search.queue[cursor["tail"]])
        if cursor["tail"] == 0:
            end_trial(cursor)
