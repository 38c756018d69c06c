"""Many seeded episodes of following a policy, one model step at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import InputError
from rtdp_planner.jit.decorators import inline, kernel
from rtdp_planner.mdp.bellman import Values, value
from rtdp_planner.mdp.model import Model, outcome, outcome_count
from rtdp_planner.models.timing import Timing, duration, locate, means
from rtdp_planner.risk.flow import choose
from rtdp_planner.risk.trip_policy import TripPolicy
from rtdp_planner.risk.working_set import ARRIVED, MOVING, NEW, STRANDED
from rtdp_planner.sim.sites import blank_sites, enlarged
from rtdp_planner.solvers.store import Store, claim, find, spare_pages

MAX_EPISODES = 10_000_000

_FUEL = 1 << 20
_PATIENCE = 200
"""An episode is given up after this many times the steps of a sure one."""

# What a step needs from a state, worked out on the first visit.
_SITE = np.dtype(
    [("weight", "f8"), ("pace", "f4"), ("heading", "i1"), ("action", "i1"), ("kind", "i1")],
    align=True,
)
_EPISODE = np.dtype(
    [("travel", "f8"), ("seconds", "f8"), ("bumps", "i8"), ("steps", "i8"), ("end", "i8")]
)
_CURSOR = np.dtype([("episode", "i8"), ("state", "i8"), ("random", "u8"), ("traced", "i8")])
_TRACE = 1 << 19


@dataclass(frozen=True, eq=False)
class Rollouts:
    """One element for each episode."""

    arrived: NDArray[np.bool_]
    stranded: NDArray[np.bool_]
    """It ended where the policy has no action."""
    cost: NDArray[np.float64]
    seconds: NDArray[np.float64]
    bumps: NDArray[np.int64]
    steps: NDArray[np.int64]
    trails: list[NDArray[np.float64]]
    """The first few episodes' paths. A bump repeats a row."""


def roll_out(
    course: TripPolicy,
    episodes: int,
    seed: int = 0,
    *,
    trails: int = 0,
    on_progress: Callable[[int], object] | None = None,
) -> Rollouts:
    """Follow a course. `on_progress` is told how many episodes have ended."""
    check_episodes(episodes)
    if not course.is_current():
        raise InputError("the planner has changed since this course was taken; take it again")
    world, meter, entry = course.world.model, course.world.timing(), course.entry
    values, settings = course.values(), course.terrain.settings
    sites, table = blank_sites(world.state_count(), _SITE), np.zeros(episodes, _EPISODE)
    cursors, trace = np.zeros(1, _CURSOR), np.empty(_TRACE, np.int64)
    cursors["state"], cursors["random"] = entry.state, np.random.PCG64(seed).random_raw()
    sure = min(value(values, entry.state), 1e6) / course.terrain.grid.resolution
    task = entry.state, _PATIENCE * (10 + math.ceil(sure)), trails
    while cursors["episode"][0] < episodes:
        if not spare_pages(sites):
            sites = enlarged(sites)
        _roll(course.planned, values, world, meter, sites, table, trace, cursors, task)
        if on_progress:
            on_progress(int(cursors["episode"][0]))
    ends = np.cumsum(table["steps"][:trails])
    return Rollouts(
        arrived=table["end"] == ARRIVED,
        stranded=table["end"] == STRANDED,
        cost=entry.cost + table["travel"] + table["bumps"] * settings.bump_cost,
        seconds=entry.cost / settings.max_speed + table["seconds"],
        bumps=table["bumps"],
        steps=table["steps"],
        trails=[
            course.world.path(np.append(entry.state, states))
            for states in np.split(trace, ends[ends <= _TRACE])[:-1]
        ],
    )


def check_episodes(episodes: int) -> None:
    if not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"episodes is {episodes}; give 1 to {MAX_EPISODES:,}")


@kernel
def _roll(
    planned: Model,
    values: Values,
    world: Model,
    meter: Timing,
    sites: Store,
    table: Any,
    trace: NDArray[np.int64],
    cursors: Any,
    task: tuple[int, int, int],
) -> None:
    (start, longest, trails), cursor = task, cursors[0]
    state, random = cursor["state"], cursor["random"]
    for _ in range(_FUEL):
        episode, site = table[cursor["episode"]], sites.slots[find(sites, state)]
        if site["kind"] == NEW:
            if not spare_pages(sites):
                break
            site = sites.slots[claim(sites, state)]
            _survey(planned, values, world, meter, state, site)
        if site["kind"] != MOVING or episode["steps"] == longest:
            episode["end"], state = site["kind"], start
            cursor["episode"] += 1
            if cursor["episode"] == len(table):
                break
            continue
        random, draw = _uniform(random)
        action, index = int(np.int64(site["action"])), 0
        # Counting, and not leaving the loop, spares a branch that no processor could predict.
        for earlier in range(outcome_count(world, state, action) - 1):
            draw -= outcome(world, state, action, earlier)[1]
            index += draw >= 0.0
        successor, heading = outcome(world, state, action, index)[0], int(np.int64(site["heading"]))
        episode["travel"] += site["weight"] * meter.lengths[heading, action, index]
        episode["seconds"] += duration(meter, heading, action, index, site["pace"])
        episode["bumps"] += successor == state
        episode["steps"] += 1
        state = successor
        if cursor["episode"] < trails and cursor["traced"] < len(trace):
            trace[cursor["traced"]] = state
            cursor["traced"] += 1
    cursor["state"], cursor["random"] = state, random


@inline
def _survey(
    planned: Model, values: Values, world: Model, meter: Timing, state: int, site: Any
) -> None:
    kind, action = choose(planned, values, world, state)
    site["kind"], site["action"] = kind, action
    if kind == MOVING:
        travel, length, _, _ = means(world, meter, state, action)
        site["weight"] = travel / length
        site["heading"], site["pace"] = locate(meter, state)


@inline
def _uniform(random: Any) -> tuple[Any, float]:
    """Knuth's 64-bit congruential generator: the solvers' repeats within a million long trips."""
    random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return random, np.int64(random >> np.uint64(11)) / 2.0**53
