"""Policy evaluation forward from the start: probability is pushed toward the goal, and counted.

A level falls through the values, more slowly than the robot does. Each round pushes on the mass
of the states above it, so what has slipped back catches up. Mass too small to push is written off
where it lies, and that is the error.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, kernel
from rtdp_planner.mdp.bellman import NO_ACTION, Values, backup, value
from rtdp_planner.mdp.model import Model, action_cost, action_count, outcome, outcome_count
from rtdp_planner.models.timing import Timing, means
from rtdp_planner.risk.working_set import (
    ARRIVED,
    MOVING,
    NEW,
    OUTCOMES,
    STRANDED,
    WorkingSet,
    place_of,
)

CURSOR = np.dtype(
    [
        ("least", "f8"),  # the smallest mass that is pushed into a new state
        ("level", "f8"),
        ("fall", "f8"),
        ("cost_left", "f8"),  # the cost that is left before a policy is taken to go in circles
        # How much of the working set and of the log is in use.
        ("nodes", "i8"),
        ("links", "i8"),
        ("logged", "i8"),
        # The round under way.
        ("side", "i8"),
        ("position", "i8"),
        ("count", "i8"),
        ("filled", "i8"),
        ("waiting", "f8"),  # the highest value that was under the level
        ("heaviest", "f8"),
        ("stride", "f8"),  # the cost of the heaviest push
        # The totals.
        ("travel", "f8"),
        ("seconds", "f8"),
        ("bumps", "f8"),
        ("bumped", "f8"),
        ("unresolved", "f8"),
        ("to_go", "f8"),  # the value of the mass that is unresolved
        ("stranded", "f8"),
    ],
    align=True,
)
CROSSING = np.dtype([("state", "u4"), ("ahead", "u4"), ("chance", "f4")])
"""A move from `state` that is meant to end at `ahead`, or an arrival if they are the same."""

# Pushing from a state whose action is known is cheap, and there are many to leave mass in.
_KNOWN_SHARE = 1 / 8
_STEPS_PER_BACKUP = 16
_PACE = 0.45

WORKING, FULL, ENDED = range(3)


@kernel
def push_on(
    planned: Model,
    values: Values,
    world: Model,
    timing: Timing,
    working: WorkingSet,
    cursors: Any,
    backup_budget: int,
) -> int:
    """Move in `world` by the actions that are greedy in `planned`."""
    cursor = cursors[0]
    while backup_budget > 0:
        if cursor["position"] == cursor["count"] and not _next_round(cursor):
            return ENDED
        queue, later = working.queues[cursor["side"]], working.queues[1 - cursor["side"]]
        position, filled = cursor["position"], cursor["filled"]
        while position < cursor["count"] and backup_budget > 0:
            number = queue[np.uint64(position)]
            node = working.nodes[number]
            if node["value"] < cursor["level"]:
                cursor["waiting"] = max(cursor["waiting"], node["value"])
                later[np.uint64(filled)] = number
                filled += 1
            else:
                if not node["count"]:
                    if cursor["nodes"] + OUTCOMES > len(working.nodes):
                        return FULL
                    _link(planned, values, world, timing, working, cursor, node)
                    backup_budget -= _STEPS_PER_BACKUP
                # A stranded node keeps its infinite limit, and so collects mass.
                if node["kind"] == MOVING:
                    filled = _push(timing, working, later, filled, cursor, node)
            position += 1
            backup_budget -= 1
        cursor["position"], cursor["filled"] = position, filled
    return WORKING


@inline
def _next_round(cursor: Any) -> bool:
    if cursor["filled"] == 0 or cursor["cost_left"] < 0.0:
        return False
    if cursor["heaviest"] > 0.0:
        # One costly step beside a wall must not let the level run away from the rest.
        cursor["fall"] = min(_PACE * cursor["stride"], 1.5 * cursor["fall"])
        cursor["level"] -= cursor["fall"]
        cursor["cost_left"] -= cursor["fall"]
    elif cursor["waiting"] > -math.inf:
        cursor["level"] = cursor["waiting"]
    cursor["side"], cursor["position"], cursor["count"] = 1 - cursor["side"], 0, cursor["filled"]
    cursor["filled"], cursor["heaviest"], cursor["waiting"] = 0, 0.0, -math.inf
    return True


@inline
def _link(
    planned: Model,
    values: Values,
    world: Model,
    timing: Timing,
    working: WorkingSet,
    cursor: Any,
    node: Any,
) -> None:
    """Decide a new node's action, and link it to the nodes of that action's outcomes."""
    state, last = int(np.int64(node["state"])), cursor["links"]
    if node["kind"] == NEW:
        node["kind"], node["action"] = choose(planned, values, world, state)
    if node["kind"] != MOVING:
        return
    action = int(np.int64(node["action"]))
    node["travel"], _, node["seconds"], node["bump"] = means(world, timing, state, action)
    for index in range(outcome_count(world, state, action)):
        successor, probability = outcome(world, state, action, index)
        if index == 0:
            node["ahead"] = successor
        if successor != state:
            link = working.links[np.uint64(last)]
            link["target"] = _node_of(world, values, working, cursor, successor)
            link["chance"] = probability
            last += 1
    node["first"], node["count"], cursor["links"] = cursor["links"], last - cursor["links"], last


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
def _node_of(world: Model, values: Values, working: WorkingSet, cursor: Any, state: int) -> Any:
    """The number of a state's node. The caller has made sure of room for a new one."""
    place = place_of(working, state)
    if not working.by_state[place]:
        working.by_state[place] = cursor["nodes"]
        node = working.nodes[np.uint64(cursor["nodes"])]
        node["mass"], node["clean"], node["entries"], node["count"] = 0.0, 0.0, 0.0, 0
        node["state"], node["value"] = state, value(values, state)
        going = action_count(world, state) > 0
        node["kind"], node["limit"] = (NEW, cursor["least"]) if going else (ARRIVED, math.inf)
        cursor["nodes"] += 1
    return working.by_state[place]


@inline
def _push(
    timing: Timing, working: WorkingSet, later: Any, filled: int, cursor: Any, node: Any
) -> int:
    mass, clean, bump = node["mass"], node["clean"], node["bump"]
    node["mass"], node["clean"], node["limit"] = 0.0, 0.0, cursor["least"] * _KNOWN_SHARE
    node["entries"] += mass
    if mass > cursor["heaviest"]:
        cursor["heaviest"], cursor["stride"] = mass, node["travel"] + bump * timing.bump_cost
    tries = mass
    if bump:
        # After a bump the robot tries again, so all of the mass leaves in the end.
        tries /= 1.0 - bump
        cursor["bumped"] += clean * bump
    for index in range(np.uint64(node["first"]), np.uint64(node["first"] + node["count"])):
        chance, number = working.links[index]["chance"], working.links[index]["target"]
        target = working.nodes[number]
        mass, limit = target["mass"] + tries * chance, target["limit"]
        target["mass"] = mass
        target["clean"] += clean * chance
        # No processor could predict a branch here.
        target["limit"] = math.inf if mass > limit else limit
        later[np.uint64(filled)] = number
        filled += mass > limit
    return filled


@kernel
def move_on(
    old: NDArray[Any],
    young: int,
    working: WorkingSet,
    log: NDArray[Any],
    cursors: Any,
) -> None:
    """Move to `working` the nodes that are queued or from `young` on, and add up the others."""
    cursor = cursors[0]
    for number, node in enumerate(old):
        queued = node["limit"] == math.inf and node["kind"] <= MOVING
        if number < young and not queued:
            _retire(log, cursor, node)
            continue
        node["count"] = 0
        working.by_state[place_of(working, node["state"])] = cursor["nodes"]
        working.nodes[cursor["nodes"]] = node
        working.queues[1 - cursor["side"], cursor["filled"]] = cursor["nodes"]
        cursor["nodes"] += 1
        cursor["filled"] += queued


@inline
def _retire(log: NDArray[Any], cursor: Any, node: Any) -> None:
    state, mass, crossing = node["state"], node["mass"], log[np.uint64(cursor["logged"])]
    if node["kind"] == ARRIVED:
        crossing["state"], crossing["ahead"], crossing["chance"] = state, state, mass
        cursor["logged"] += 1
        return
    if node["kind"] == MOVING:
        tries = node["entries"] / (1.0 - node["bump"])
        cursor["travel"] += tries * node["travel"]
        cursor["seconds"] += tries * node["seconds"]
        cursor["bumps"] += tries * node["bump"]
        crossing["state"], crossing["ahead"] = state, node["ahead"]
        crossing["chance"] = node["entries"]
        cursor["logged"] += 1
    if node["kind"] == STRANDED or node["value"] == math.inf:
        cursor["stranded"] += mass
    else:
        cursor["unresolved"] += mass
        cursor["to_go"] += mass * node["value"]
