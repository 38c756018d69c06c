"""Evaluating a trip's policy, in slices."""

import math
import weakref
from collections.abc import Generator, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import InputError
from rtdp_planner.mdp.bellman import value
from rtdp_planner.models.timing import Timing
from rtdp_planner.risk import flow
from rtdp_planner.risk.figures import Risk
from rtdp_planner.risk.trip_policy import TripPolicy
from rtdp_planner.risk.working_set import NODE, WorkingSet, sparse_array
from rtdp_planner.solvers.budget import Budget

PRECISION = 1e-4
FINEST = 1e-12

# Each is under a millisecond, which is the longest that a waiting question is kept.
_BACKUPS_PER_CALL, _NODES = 65_536, 32_768
_FIRST_SIZE = 1 << 13
_CIRCLING = 200
"""A policy that has cost this many times its value is given up on."""

Crossings = NDArray[Any]


class Assessment:
    """Resumable. At most `precision` of the probability is left unresolved, unless stranded."""

    def __init__(self, trip_policy: TripPolicy, precision: float = PRECISION) -> None:
        if not FINEST <= precision <= 0.1:
            raise InputError(f"precision is {precision!r}; give a number from {FINEST:g} to 0.1")
        self.trip_policy, self._precision = trip_policy, precision
        self._risk: Risk | None = None
        # Without the proxy, a cycle would keep old maps' arrays until a full garbage collection.
        self._slices = Assessment._work(weakref.proxy(self))

    def run(self, budget: Budget) -> Risk | None:
        """None if the budget ran out first, or the policy is no longer current."""
        while self._risk is None and self.trip_policy.is_current() and not budget.spent():
            self._risk = next(self._slices)
            budget.backups -= _BACKUPS_PER_CALL // 8
        return self._risk

    def _work(self) -> Iterator[Risk | None]:
        trip_policy = self.trip_policy
        timing, top = (
            trip_policy.world.timing(),
            value(trip_policy.values(), trip_policy.entry.state),
        )
        # Unresolved mass is left along both edges of the way, at the headings that lead on.
        steps = 1.0 + min(top, 1e6) / trip_policy.terrain.grid.resolution
        least = self._precision / (steps * (2.0 + 0.75 * len(timing.lengths)))
        while True:
            cursor, log = yield from self._spread(timing, top, least)
            if cursor["unresolved"] <= self._precision or cursor["cost_left"] < 0.0:
                break
            least *= 0.25 * self._precision / cursor["unresolved"]
        yield self._figures(cursor, top, log)

    def _spread(
        self, timing: Timing, top: float, least: float
    ) -> Generator[None, None, tuple[Any, list[Crossings]]]:
        """Push all the probability from the start, as far as pieces above `least` go."""
        trip_policy, world = self.trip_policy, self.trip_policy.world.model
        working, cursors = WorkingSet.of(_FIRST_SIZE), np.zeros(1, flow.CURSOR)
        cursor = cursors[0]
        log: list[Crossings] = []
        cursor["least"], cursor["waiting"] = least, top
        step = cursor["fall"] = trip_policy.terrain.grid.resolution
        cursor["cost_left"] = _CIRCLING * (min(top, 1e6) + 20.0 * step)
        start = np.zeros(1, NODE)
        start["mass"], start["clean"], start["limit"] = 1.0, 1.0, math.inf
        start["state"], start["value"] = trip_policy.entry.state, top
        yield from _move_on(start, 0, working, cursors, log)
        while True:
            status = flow.push_on(
                trip_policy.planned,
                trip_policy.values(),
                world,
                timing,
                working,
                cursors,
                _BACKUPS_PER_CALL,
            )
            yield None
            nodes, size = working.nodes[1 : cursor["nodes"]], len(working.nodes)
            if status == flow.ENDED:
                nodes["limit"] = 0.0  # what still goes in circles is given up too
                yield from _move_on(nodes, size, working, cursors, log)
                return cursor, log
            if status == flow.FULL:
                if 8 * cursor["count"] > size:
                    working = WorkingSet.of(2 * size)
                yield from _move_on(nodes, 3 * size // 4, working, cursors, log)

    def _figures(self, cursor: Any, top: float, log: list[Crossings]) -> Risk:
        settings, escape = self.trip_policy.terrain.settings, self.trip_policy.entry.cost
        totals = dict(zip(cursor.dtype.names, cursor.item(), strict=True))
        # What the unresolved mass has still to do is taken to be like what was counted.
        whole = 1.0 + (totals["to_go"] / top if 0.0 < top < math.inf else 0.0)
        return Risk(
            cost=escape + whole * (totals["travel"] + totals["bumps"] * settings.bump_cost),
            seconds=escape / settings.max_speed + whole * totals["seconds"],
            bumps=whole * totals["bumps"],
            bump_probability=min(totals["bumped"], 1.0),
            unresolved=totals["unresolved"] + totals["stranded"],
            stranded=totals["stranded"],
            passage=partial(_passage, self.trip_policy, log),
        )


def _move_on(
    nodes: NDArray[Any], young: int, working: WorkingSet, cursors: Any, log: list[Crossings]
) -> Iterator[None]:
    """Fill `working` afresh, with the nodes that are queued or from `young` on."""
    cursor, crossings = cursors[0], sparse_array(len(nodes), flow.CROSSING)
    working.by_state.fill(0)
    cursor["nodes"] = 1
    for field in ("links", "logged", "position", "count", "filled"):
        cursor[field] = 0
    for first in range(0, len(nodes), _NODES):
        flow.move_on(nodes[first : first + _NODES], young - first, working, crossings, cursors)
        yield None
    log.append(crossings[: cursor["logged"]])


def _passage(trip_policy: TripPolicy, log: list[Crossings]) -> NDArray[np.float32]:
    """Each move is spread over the cells from its start up to, but without, its end."""
    crossings = np.concatenate(log)
    states, ahead = (crossings[field].astype(np.int64) for field in ("state", "ahead"))
    starts = np.array(trip_policy.world.cells(states))
    moves = np.array(trip_policy.world.cells(ahead)) - starts
    counts = np.abs(moves).max(axis=0) + (states == ahead)
    image = np.zeros(trip_policy.terrain.kind.shape, np.float32)
    for step in range(counts.max(initial=0)):
        going = counts > step
        along = np.rint(moves[:, going] * step / counts[going]).astype(np.int64)
        np.add.at(image, tuple(starts[:, going] + along), crossings["chance"][going])
    return np.minimum(image, np.float32(1.0), out=image)
