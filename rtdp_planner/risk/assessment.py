"""Evaluating a course, a little at a time."""

import math
from collections.abc import Generator, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import InputError
from rtdp_planner.mdp.bellman import value
from rtdp_planner.risk import flow
from rtdp_planner.risk.course import Course
from rtdp_planner.risk.figures import Risk
from rtdp_planner.risk.sites import SPARE_PAGES, blank_sites, enlarged, sparse_array
from rtdp_planner.solvers.budget import Budget
from rtdp_planner.solvers.store import PAGE, Store, claim, spare_pages

PRECISION = 1e-4
FINEST = 1e-12

# Each is under a millisecond, which is the longest that a waiting question is kept.
_FUEL, _PAGES = 16_384, 512
_CIRCLING = 200
"""A policy that has cost this many times its value is given up on."""


class Assessment:
    """Resumable. At most `precision` of the probability is left unresolved, unless stranded."""

    def __init__(self, course: Course, precision: float = PRECISION) -> None:
        if not FINEST <= precision <= 0.1:
            raise InputError(f"precision is {precision!r}; give a number from {FINEST:g} to 0.1")
        self.course, self._precision = course, precision
        self._risk: Risk | None = None
        self._slices = self._work()

    def run(self, budget: Budget) -> Risk | None:
        """None if the budget ran out first, or the course is no longer current."""
        while self._risk is None and self.course.is_current() and not budget.spent():
            self._risk = next(self._slices)
        return self._risk

    def _work(self) -> Iterator[Risk | None]:
        course = self.course
        meter, top = course.world.meter(), value(course.values(), course.entry.state)
        # Crumbs are left along both edges of the way, at every heading.
        steps = 1.0 + min(top, 1e6) / course.terrain.grid.resolution
        least = self._precision / (3.0 * steps * len(meter.lengths))
        while True:
            sites, cursor = yield from self._spread(top, least)
            sums, pages = np.zeros(6), int(sites.owners[0])
            for first in range(1, pages, _PAGES):
                last = min(first + _PAGES, pages)
                flow.tally(course.world.model, meter, course.values(), sites, first, last, sums)
                yield None
            if sums[flow.LOOSE] <= self._precision or cursor["patience"] < 0.0:
                break
            least *= 0.25 * self._precision / sums[flow.LOOSE]
        yield self._figures(sums.tolist(), float(cursor["bumped"]), top, sites)

    def _spread(self, top: float, least: float) -> Generator[None, None, tuple[Store, Any]]:
        """Push all the probability from the start, as far as pieces above `least` go."""
        course, world = self.course, self.course.world.model
        sites, cursors = blank_sites(world.state_count(), flow.SITE), np.zeros(1, flow.CURSOR)
        site, cursor = sites.slots[claim(sites, course.entry.state)], cursors[0]
        site["mass"], site["clean"], site["queued"] = 1.0, 1.0, True
        cursor["least"], cursor["level"], cursor["count"] = least, top, 1
        step = cursor["fall"] = course.terrain.grid.resolution
        cursor["patience"] = _CIRCLING * (min(top, 1e6) + 20.0 * step)
        queues = _queues(sites)
        queues[0, 0] = course.entry.state
        while not flow.push_on(
            course.planned, course.values(), world, sites, queues, cursors, _FUEL
        ):
            if spare_pages(sites) < SPARE_PAGES:
                sites, queued = enlarged(sites), queues[:, : max(cursor["count"], cursor["filled"])]
                queues = _queues(sites)
                queues[:, : queued.shape[1]] = queued
            yield None
        return sites, cursor

    def _figures(self, sums: list[float], bumped: float, top: float, sites: Store) -> Risk:
        settings, escape = self.course.terrain.settings, self.course.entry.cost
        travel, seconds, bumps, loose, lost, to_go = sums
        # What the unresolved mass has still to do is taken to be like what was counted.
        rest = to_go / top if 0.0 < top < math.inf else 0.0
        travel, seconds, bumps = (total * (1.0 + rest) for total in (travel, seconds, bumps))
        return Risk(
            cost=escape + travel + bumps * settings.bump_cost,
            seconds=escape / settings.max_speed + seconds,
            bumps=bumps,
            bump_probability=min(bumped, 1.0),
            unresolved=loose + lost,
            stranded=lost,
            passage=partial(_passage, self.course, sites),
        )


def _queues(sites: Store) -> NDArray[np.int64]:
    return sparse_array(2 * len(sites.slots), np.dtype(np.int64)).reshape(2, -1)


def _passage(course: Course, sites: Store) -> NDArray[np.float32]:
    """Each move is spread over the cells from its start up to, but without, its end."""
    records = sites.slots[: sites.owners[0] * PAGE]
    slots = np.flatnonzero((records["kind"] == flow.MOVING) | (records["kind"] == flow.ARRIVED))
    states, records = sites.owners[slots // PAGE] * PAGE + slots % PAGE, records[slots]
    arrived = records["kind"] == flow.ARRIVED
    chances = np.where(arrived, records["mass"], records["entries"])
    starts = np.array(course.world.cells(states))
    moves = np.array(course.world.cells(states + records["ahead"])) - starts
    counts = np.abs(moves).max(axis=0) + arrived
    image = np.zeros(course.terrain.kind.shape, np.float32)
    for step in range(counts.max(initial=0)):
        going = counts > step
        along = np.rint(moves[:, going] * step / counts[going]).astype(np.int64)
        np.add.at(image, tuple(starts[:, going] + along), chances[going].astype(np.float32))
    return np.minimum(image, np.float32(1.0), out=image)
