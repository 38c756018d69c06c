"""The steps that trials are made of.

A trial can be far longer than a deadline, so its whole state lives in a cursor, and a kernel
takes one small step after another until its budget of backups runs out.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, subroutine
from rtdp_planner.mdp.bellman import backup, value
from rtdp_planner.mdp.model import Heuristic, Model, action_count, lower, outcome, outcome_count
from rtdp_planner.solvers.store import Store, Stored, claim, spare_pages

IDLE, FORWARD, BACKWARD, CHECKING, LABELLING, UPDATING = range(6)

TRAIL = 1 << 14
"""How many of a trial's last states are remembered for the way back."""
REFINEMENT_STEPS = 48
"""The length of the one trial that is made from a start that is already proved."""
RANDOM_MODULUS = 2**31 - 1

Report = tuple[bool, int, int, float, float]

CURSOR = np.dtype(
    [
        # What Python asks for, and what it reads back.
        ("backup_budget", "i8"),
        ("allowed", "i8"),
        ("trials", "i8"),
        ("backups", "i8"),
        ("touched", "i8"),
        ("converged", "?"),
        ("store_full", "?"),
        ("change", "f8"),
        # The trial under way.
        ("next_start", "i8"),
        ("refining", "?"),
        ("phase", "i8"),
        ("state", "i8"),
        ("depth", "i8"),
        ("oldest", "i8"),
        ("random", "i8"),
        ("scale", "f8"),
        ("relative", "f8"),
        ("absolute", "f8"),
        # The check under way.
        ("head", "i8"),
        ("tail", "i8"),
        ("mark", "i4"),
        ("share", "f8"),
    ],
    align=True,
)


class Search(NamedTuple):
    """All that a step needs.

    A call of a `subroutine` copies all of it, so those that every step uses call no others.
    """

    model: Model
    heuristic: Heuristic
    store: Store
    trail: NDArray[np.int64]
    queue: NDArray[np.int64]
    cursor: Any


@inline
def bound(search: Search, state: int, optimistic: bool) -> float:
    """The state's lower or upper value."""
    return value(Stored(search.store, search.heuristic, optimistic), state)


@subroutine
def lower_backup(search: Search, state: int) -> tuple[float, int]:
    """The least Q value under the lower values, and the greedy action. Nothing is stored."""
    search.cursor["backup_budget"] -= 1
    search.cursor["backups"] += 1
    return backup(search.model, Stored(search.store, search.heuristic, True), state)


@subroutine
def store_lower(search: Search, state: int, cost: float) -> None:
    cursor, store = search.cursor, search.store
    old = bound(search, state, True)
    if cost != old:
        cursor["change"] = max(cursor["change"], abs(cost - old))
    slot = claim(store, state)
    store.lowers[slot] = cost
    if not store.slots[slot]["backed_up"]:
        store.slots[slot]["backed_up"] = True
        cursor["touched"] += 1


@inline
def store_upper(search: Search, state: int, cost: float) -> None:
    slot = search.store.slots[claim(search.store, state)]
    slot["upper"] = min(slot["upper"], cost)


@inline
def best_lower(search: Search, state: int) -> float:
    """The heuristic may have tightened since the state was stored."""
    return max(bound(search, state, True), lower(search.heuristic, state))


@inline
def raise_lower(search: Search, state: int) -> int:
    """Back up the lower value, which never falls, and return the greedy action."""
    cost, action = lower_backup(search, state)
    store_lower(search, state, max(cost, best_lower(search, state)))
    return action


@inline
def allowance(cursor: Any, cost: float) -> float:
    """The gap that is tolerated above a lower value."""
    return cursor["absolute"] + cursor["relative"] * cost


@inline
def within(cursor: Any, low: float, high: float) -> bool:
    return low == math.inf or high <= low + allowance(cursor, low)


@subroutine
def solved(search: Search, state: int) -> bool:
    high = bound(search, state, False)
    return within(search.cursor, bound(search, state, True), high)


@inline
def uniform(cursor: Any) -> float:
    """Park and Miller's generator: numba's own is shared by all solvers on a thread."""
    cursor["random"] = cursor["random"] * 48271 % RANDOM_MODULUS
    return cursor["random"] / RANDOM_MODULUS


@subroutine
def move(search: Search, action: int) -> bool:
    """Go to a sampled successor. A discount is the chance of going on, so trials end."""
    model, cursor = search.model, search.cursor
    state, draw = cursor["state"], uniform(cursor)
    for index in range(outcome_count(model, state, action)):
        cursor["state"], probability = outcome(model, state, action, index)
        draw -= probability
        if draw < 0.0:
            break
    return model.discount == 1.0 or uniform(cursor) < model.discount


@inline
def push(search: Search, state: int) -> None:
    cursor = search.cursor
    search.trail[cursor["depth"] % TRAIL] = state
    cursor["depth"] += 1
    cursor["oldest"] = max(cursor["oldest"], cursor["depth"] - TRAIL)


@inline
def pop(search: Search) -> int:
    """The last state of the trail, or -1 when none is left."""
    cursor = search.cursor
    if cursor["depth"] == cursor["oldest"]:
        return -1
    cursor["depth"] -= 1
    return search.trail[cursor["depth"] % TRAIL]


@inline
def refinement_done(cursor: Any) -> bool:
    return cursor["refining"] and cursor["depth"] >= REFINEMENT_STEPS


@inline
def end_trial(cursor: Any) -> None:
    cursor["phase"], cursor["refining"] = IDLE, False
    cursor["trials"] += 1


@inline
def has_room(search: Search, pages: int) -> bool:
    """If not, the kernel returns and Python enlarges the store."""
    if spare_pages(search.store) < pages:
        search.cursor["store_full"], search.cursor["backup_budget"] = True, 0
        return False
    return True


@inline
def busy(search: Search, starts: NDArray[np.int64], relative: float, absolute: float) -> bool:
    """Whether to take another step. Between trials, opens one at the first unproved start."""
    cursor = search.cursor
    if cursor["phase"] == IDLE or cursor["backup_budget"] <= 0:
        _choose_start(search, starts, relative, absolute)
    return cursor["phase"] != IDLE and cursor["backup_budget"] > 0 and has_room(search, 1)


@subroutine
def _choose_start(
    search: Search, starts: NDArray[np.int64], relative: float, absolute: float
) -> None:
    cursor = search.cursor
    working = cursor["backup_budget"] > 0 and cursor["trials"] < cursor["allowed"]
    if cursor["phase"] != IDLE and cursor["allowed"] > 0:
        return
    while cursor["next_start"] < len(starts):
        start = starts[cursor["next_start"]]
        low = best_lower(search, start)
        proved = low == math.inf or bound(search, start, False) <= low + (absolute + relative * low)
        if working and (cursor["refining"] or not proved):
            cursor["relative"], cursor["absolute"] = relative, absolute
            if search.model.discount == 1.0:
                # Without a discount, residuals prove only a gap in proportion to the value.
                # The scale rises in jumps, because each rise undoes the labels.
                if 1.25 * low > cursor["scale"]:
                    cursor["scale"] = 2.0 * low
                cursor["relative"] += absolute / cursor["scale"]
                cursor["absolute"] = 0.0
            cursor["phase"], cursor["state"], cursor["refining"] = FORWARD, start, proved
            cursor["depth"], cursor["oldest"], cursor["change"], cursor["share"] = 0, 0, 0.0, 0.0
            return
        if not proved:
            return
        cursor["next_start"] += 1
    cursor["converged"] = True


@inline
def report(search: Search, starts: NDArray[np.int64]) -> Report:
    """What a kernel returns: converged, trials and backups made, the last start's bounds."""
    cursor, start = search.cursor, starts[-1]
    trials, backups = cursor["trials"], cursor["backups"]
    cursor["trials"], cursor["backups"] = 0, 0
    low = best_lower(search, start)
    high = bound(search, start, False) if action_count(search.model, start) else 0.0
    return cursor["converged"], trials, backups, low, max(low, high)
