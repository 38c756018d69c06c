"""Policy evaluation forward from the start: probability flows downhill, and is counted on its way.

A level falls through the values, at half the pace of the robot. Each round pushes on the mass of
the states above it, so what has slipped back catches up, and most states are pushed only once.
Mass too small to push stays where it is: none is lost, and what is left over is the error.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.mdp.bellman import NO_ACTION, Values, backup, value
from rtdp_planner.mdp.jit import inline, kernel
from rtdp_planner.mdp.model import Model, action_cost, action_count, outcome, outcome_count
from rtdp_planner.models.meter import Meter, means
from rtdp_planner.risk.sites import SPARE_PAGES
from rtdp_planner.solvers.store import PAGE, Store, claim, find, spare_pages

NEW, MOVING, ARRIVED, STRANDED = range(4)

SITE = np.dtype(
    [
        ("mass", "f8"),  # the chance of being here, and not yet pushed on
        ("clean", "f8"),  # the part of it that has had no bump
        ("entries", "f8"),  # the mass pushed on so far
        ("ahead", "i4"),  # the intended successor, less the state
        ("action", "i2"),
        ("kind", "i1"),
        ("queued", "?"),
    ],
    align=True,
)
CURSOR = np.dtype(
    [
        ("least", "f8"),  # the smallest mass that is pushed into a new state
        ("level", "f8"),
        ("fall", "f8"),
        ("patience", "f8"),  # the cost that is left before a policy is taken to go in circles
        ("bumped", "f8"),
        # The round under way reads one row of the queues, and fills the other.
        ("side", "i8"),
        ("position", "i8"),
        ("count", "i8"),
        ("filled", "i8"),
        ("waiting", "f8"),  # the highest value that was under the level
        ("heaviest", "f8"),
        ("leader", "i8"),
    ],
    align=True,
)

# Pushing from a state whose action is known is cheap, and there are many to leave crumbs in.
_KNOWN_SHARE = 1 / 32
_BACKUP_FUEL = 8

Queues = NDArray[np.int64]


@kernel
def push_on(
    planned: Model,
    values: Values,
    world: Model,
    sites: Store,
    queues: Queues,
    cursors: Any,
    fuel: int,
) -> bool:
    """Move in `world` by the actions that are greedy in `planned`. True once nothing is queued."""
    cursor = cursors[0]
    while fuel > 0 and spare_pages(sites) >= SPARE_PAGES:
        if cursor["position"] == cursor["count"] and not _next_round(planned, sites, cursor):
            return True
        state = queues[cursor["side"], cursor["position"]]
        cursor["position"] += 1
        fuel -= 1
        slot = find(sites, state)
        site = sites.slots[slot]
        if site["kind"] == NEW and math.isnan(sites.lowers[slot]):
            sites.lowers[slot] = value(values, state)
        if sites.lowers[slot] < cursor["level"]:
            cursor["waiting"] = max(cursor["waiting"], sites.lowers[slot])
            _enqueue(queues, cursor, state)
            continue
        if site["kind"] == NEW:
            _decide(planned, values, world, state, site)
            fuel -= _BACKUP_FUEL
        # The other kinds stay marked as queued, and so collect mass for good.
        if site["kind"] == MOVING:
            _push(world, sites, queues, cursor, state, site)
    return False


@inline
def _next_round(planned: Model, sites: Store, cursor: Any) -> bool:
    if cursor["filled"] == 0 or cursor["patience"] < 0.0:
        return False
    if cursor["heaviest"] > 0.0:
        slot = find(sites, cursor["leader"])
        cost = action_cost(planned, cursor["leader"], int(np.int64(sites.slots[slot]["action"])))
        # One dear step beside a wall must not let the level run away from the rest.
        cursor["fall"] = min(0.5 * cost, 1.5 * cursor["fall"])
        cursor["level"] -= cursor["fall"]
        cursor["patience"] -= cursor["fall"]
    elif cursor["waiting"] > -math.inf:
        cursor["level"] = cursor["waiting"]
    cursor["side"], cursor["position"], cursor["count"] = 1 - cursor["side"], 0, cursor["filled"]
    cursor["filled"], cursor["heaviest"], cursor["waiting"] = 0, 0.0, -math.inf
    return True


@inline
def _enqueue(queues: Queues, cursor: Any, state: int) -> None:
    queues[1 - cursor["side"], cursor["filled"]] = state
    cursor["filled"] += 1


@inline
def choose(planned: Model, values: Values, world: Model, state: int) -> tuple[int, int]:
    """A state's kind, and the policy's action there."""
    if not action_count(world, state):
        return ARRIVED, NO_ACTION
    action = backup(planned, values, state)[1]
    if action == NO_ACTION or action_cost(world, state, action) == math.inf:
        return STRANDED, NO_ACTION
    return MOVING, action


@inline
def _decide(planned: Model, values: Values, world: Model, state: int, site: Any) -> None:
    kind, action = choose(planned, values, world, state)
    site["kind"], site["action"] = kind, action
    if kind == MOVING:
        site["ahead"] = outcome(world, state, action, 0)[0] - state


@inline
def _push(world: Model, sites: Store, queues: Queues, cursor: Any, state: int, site: Any) -> None:
    action, mass, clean = int(np.int64(site["action"])), site["mass"], site["clean"]
    count, bump = outcome_count(world, state, action), 0.0
    for index in range(count):
        successor, probability = outcome(world, state, action, index)
        bump += probability * (successor == state)
    site["mass"], site["clean"], site["queued"] = 0.0, 0.0, False
    site["entries"] += mass
    cursor["bumped"] += clean * bump
    if mass > cursor["heaviest"]:
        cursor["heaviest"], cursor["leader"] = mass, state
    # After a bump the robot tries again, so all of the mass leaves in the end.
    tries = mass / (1.0 - bump)
    for index in range(count):
        successor, probability = outcome(world, state, action, index)
        if successor != state:
            target = sites.slots[claim(sites, successor)]
            target["mass"] += tries * probability
            target["clean"] += clean * probability
            least = cursor["least"] * (1.0 if target["kind"] == NEW else _KNOWN_SHARE)
            if target["mass"] > least and not target["queued"]:
                target["queued"] = True
                _enqueue(queues, cursor, successor)


TRAVEL, SECONDS, BUMPS, LOOSE, LOST, TO_GO = range(6)


@kernel
def tally(
    world: Model, meter: Meter, values: Values, sites: Store, first: int, last: int, sums: Any
) -> None:
    """Add some pages to `sums`. TO_GO is the value of the mass that is LOOSE; LOST is stranded."""
    for slot in range(first * PAGE, last * PAGE):
        site, state = sites.slots[slot], sites.owners[slot // PAGE] * PAGE + slot % PAGE
        if site["entries"] > 0.0:
            travel, _, seconds, bump = means(world, meter, state, int(np.int64(site["action"])))
            tries = site["entries"] / (1.0 - bump)
            sums[TRAVEL] += tries * travel
            sums[SECONDS] += tries * seconds
            sums[BUMPS] += tries * bump
        if site["mass"] > 0.0 and action_count(world, state):
            to_go = value(values, state)
            if site["kind"] == STRANDED or to_go == math.inf:
                sums[LOST] += site["mass"]
            else:
                sums[LOOSE] += site["mass"]
                sums[TO_GO] += site["mass"] * to_go
