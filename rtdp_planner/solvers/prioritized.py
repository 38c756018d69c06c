"""Prioritized sweeping.

Moore and Atkeson, "Prioritized sweeping: reinforcement learning with less data and less time",
Machine Learning 13, 1993.

A state's change raises the priority of those that lead to it. Here the raises add up, so a
priority is never less than the state's residual, and the highest proves the bounds. A heap costs
ten times a backup, so a step goes through the states in order, and backs up those whose priority
is not far below the highest.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rtdp_planner.jit.decorators import inline, kernel
from rtdp_planner.mdp.bellman import backup
from rtdp_planner.mdp.model import Model, action_cost, action_count, outcome, outcome_count
from rtdp_planner.mdp.rows import Indices, measure, places_of
from rtdp_planner.solvers.background import Job
from rtdp_planner.solvers.base import Floats, States
from rtdp_planner.solvers.pi import backed_up
from rtdp_planner.solvers.sweeps import (
    BACKUPS_PER_CALL,
    WORKING,
    StopRule,
    check_stop,
    in_pieces,
    note_extremes,
    prove,
)
from rtdp_planner.solvers.vi import ValueIteration

_SHARE = 0.001  # of the highest priority, from which a state is backed up


class Priorities(NamedTuple):
    """Each state's priority, and who leads to whom. States go by their place in the order."""

    priorities: Floats
    first: NDArray[np.int32]
    predecessors: NDArray[np.int32]
    weights: Floats
    """The discount times the predecessor's greatest chance of coming here."""
    seen: Any


def _queue(model: Model, order: States, values: Floats, seen: bool) -> Priorities:
    count, room = len(order), measure(model, order)[1]
    residuals = np.abs(backed_up(model, order, values)[1] - values)
    links = np.zeros(room), np.zeros(room, np.int32), np.zeros(count + 1, np.int32)
    _link(model, order, places_of(model, order), links, np.full(count, -1), np.zeros(count))
    users = sparse.csr_matrix(links, (count, count)).tocsc()
    first, predecessors = (
        part.astype(np.int32, copy=False) for part in (users.indptr, users.indices)
    )
    return Priorities(residuals, first, predecessors, users.data, np.full(count, seen))


@kernel
def _link(
    model: Model, order: States, places: Any, links: Any, entries: Indices, chances: Floats
) -> None:
    """Fill sparse rows with each place's weight on each of its successors."""
    weights, successors, first = links
    size = 0
    for place, state in enumerate(order):
        for action in range(action_count(model, state)):
            if action_cost(model, state, action) == math.inf:
                continue
            count = outcome_count(model, state, action)
            # Outcomes may repeat a successor, so its chance is a running sum.
            for index in range(count):
                chances[places[outcome(model, state, action, index)[0]]] = 0.0
            for index in range(count):
                successor, probability = outcome(model, state, action, index)
                there = places[successor]
                chances[there] += model.discount * probability
                # There is room, unless the map was edited under a job that was left to run.
                if entries[there] < first[place] and size < len(weights):
                    entries[there], successors[size] = size, there
                    size += 1
                weights[entries[there]] = max(weights[entries[there]], chances[there])
        first[place + 1] = size


@kernel
def _estimate(model: Model, order: States, values: Floats, known: Any) -> None:
    """Raise optimistic values outward from the goal. An outcome further out counts as staying put.

    Backups alone raise them by only one step's cost at a time.
    """
    for state in order:
        best = math.inf
        for action in range(action_count(model, state)):
            cost, chance = action_cost(model, state, action), 0.0
            for index in range(outcome_count(model, state, action) if cost < math.inf else 0):
                successor, probability = outcome(model, state, action, index)
                if known[successor]:
                    cost, chance = cost + probability * values[successor], chance + probability
            best = min(best, cost / chance) if chance else best
        values[state], known[state] = max(values[state], best if best < math.inf else 0.0), True


@kernel
def _iterate(
    model: Model,
    order: States,
    values: Floats,
    queue: Priorities,
    records: Any,
    stop_rule: StopRule,
    steps: int,
) -> tuple[int, int, int]:
    progress, priorities = records[0], queue.priorities
    finished = backups = looks = 0
    while True:
        first = progress["position"]
        last = min(first + BACKUPS_PER_CALL, len(order))
        if not first:
            progress["spread"], progress["rise"] = _SHARE * _highest(priorities), 0.0
        for place in range(first, last):
            if priorities[place] > progress["spread"]:
                cost, _ = backup(model, values, order[place])
                change = abs(cost - values[order[place]])
                values[order[place]], priorities[place] = cost, 0.0
                for entry in range(queue.first[place], queue.first[place + 1]):
                    priorities[np.uint64(queue.predecessors[entry])] += (
                        queue.weights[entry] * change
                    )
                progress["touched"] += not queue.seen[place]
                queue.seen[place] = True
                progress["rise"] = max(progress["rise"], change)
                backups += 1
        progress["position"], looks = last % len(order), looks + last - first
        if last < len(order):
            return WORKING, finished, backups
        progress["change"], top = progress["rise"], _highest(priorities)
        note_extremes(progress, order, values)
        prove(progress, -top, top)
        finished += 1
        result = check_stop(progress, values, stop_rule)
        if result != WORKING or finished == steps or looks + len(order) > BACKUPS_PER_CALL:
            return result, finished, backups


@inline
def _highest(priorities: Floats) -> float:
    highest = 0.0
    for priority in priorities:
        highest = max(highest, priority)
    return highest


class PrioritizedSweeping(ValueIteration):
    """Spends its backups where values are moving.

    From a wave's values the first step is a plain sweep. That most often proves the bounds, and
    listing who leads to whom takes many times as long.
    """

    def _set_up(self, order: States) -> Iterator[bool]:
        self._job: Job[Priorities] | None = None
        self._queue: Priorities | None = None
        self._sweeps_first = False
        return self._start_values(order)

    def _start_values(self, order: States) -> Iterator[bool]:
        yield from super()._set_up(order)
        if self.model.discount < 1.0:
            return
        self._sweeps_first = self.heuristic.upper(int(order[-1])) < math.inf
        if not self._sweeps_first:
            known = np.zeros(len(self._values), bool)
            yield from in_pieces(
                len(order),
                BACKUPS_PER_CALL,
                lambda part: _estimate(self.model, order[part], self._values, known),
            )

    def visited(self) -> States:
        if self._order is None or self._queue is None:
            return super().visited()
        return self._order[self._queue.seen]

    def _work(self, order: States, steps: int) -> tuple[int, int, int]:
        if self._sweeps_first and self._fresh:
            return super()._work(order, 1)
        if self._queue is None:
            if self._job is None:
                call = partial(_queue, self.model, order, self._values[order], self._sweeps_first)
                self._job = Job(call, len(order))
            self._queue = self._job.result()
            return WORKING, 0, 0
        return _iterate(
            self.model, order, self._values, self._queue, self._records, self._stop_rule, steps
        )
