"""Prioritized sweeping.

Moore and Atkeson, "Prioritized sweeping: reinforcement learning with less data and less time",
Machine Learning 13, 1993.

The state of highest priority is backed up next, and its change raises the priority of those
that lead to it. Here the raises add up, so a priority is never less than the state's residual
and the top of the heap proves the bounds. A step is as many backups as there are states.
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
    SweepSolver,
    check_stop,
    note_extremes,
    prove,
)

_BACKUPS_PER_CALL = BACKUPS_PER_CALL // 8


class PriorityQueue(NamedTuple):
    """A max-heap of all states, and who leads to whom. States go by their place in the order."""

    heap: Indices
    priorities: Floats
    """In the heap's order."""
    ranks: Indices
    """Where each state is in the heap."""
    first: NDArray[np.int32]
    predecessors: NDArray[np.int32]
    weights: Floats
    """The discount times the predecessor's greatest chance of coming here."""
    seen: Any


def _queue(model: Model, order: States, values: Floats) -> PriorityQueue:
    count, room = len(order), measure(model, order)[1]
    residuals = np.abs(backed_up(model, order, values)[1] - values)
    heap, ranks = np.argsort(-residuals, kind="stable"), np.empty(count, np.int64)
    ranks[heap] = np.arange(count)
    links = np.zeros(room), np.zeros(room, np.int32), np.zeros(count + 1, np.int32)
    _link(model, order, places_of(model, order), links, np.full(count, -1), np.zeros(count))
    users = sparse.csr_matrix(links, (count, count)).tocsc()
    first, predecessors = (
        part.astype(np.int32, copy=False) for part in (users.indptr, users.indices)
    )
    return PriorityQueue(
        heap, residuals[heap], ranks, first, predecessors, users.data, np.zeros(count, bool)
    )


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


@inline
def _put(queue: PriorityQueue, rank: int, place: int, priority: float) -> None:
    queue.heap[rank], queue.priorities[rank], queue.ranks[place] = place, priority, rank


@inline
def _raise(queue: PriorityQueue, place: int, amount: float) -> None:
    rank = queue.ranks[place]
    priority = queue.priorities[rank] + amount
    while rank > 0 and queue.priorities[(rank - 1) >> 1] < priority:
        parent = (rank - 1) >> 1
        _put(queue, rank, queue.heap[parent], queue.priorities[parent])
        rank = parent
    _put(queue, rank, place, priority)


@inline
def _take(queue: PriorityQueue) -> int:
    """The top state, which sinks with priority 0."""
    place, rank, size = queue.heap[0], 0, len(queue.heap)
    while 2 * rank + 1 < size:
        child = 2 * rank + 1
        if child + 1 < size:
            child += queue.priorities[child + 1] > queue.priorities[child]
        _put(queue, rank, queue.heap[child], queue.priorities[child])
        rank = child
    _put(queue, rank, place, 0.0)
    return place


@kernel
def _iterate(
    model: Model,
    order: States,
    values: Floats,
    queue: PriorityQueue,
    records: Any,
    stop_rule: StopRule,
    steps: int,
) -> tuple[int, int, int]:
    progress = records[0]
    finished = backups = 0
    while backups < _BACKUPS_PER_CALL:
        if queue.priorities[0] > 0.0:
            place = _take(queue)
            cost, _ = backup(model, values, order[place])
            change = abs(cost - values[order[place]])
            values[order[place]] = cost
            for entry in range(queue.first[place], queue.first[place + 1]):
                _raise(queue, queue.predecessors[entry], queue.weights[entry] * change)
            progress["touched"] += not queue.seen[place]
            queue.seen[place] = True
            progress["rise"] = max(progress["rise"], change)
            progress["position"] += 1
            backups += 1
        top = queue.priorities[0]
        if progress["position"] == len(order) or top == 0.0:
            progress["change"], progress["rise"], progress["position"] = progress["rise"], 0.0, 0
            note_extremes(progress, order, values)
            prove(progress, -top, top)
            finished += 1
            result = check_stop(progress, values, stop_rule)
            if result != WORKING or finished == steps or backups + len(order) > _BACKUPS_PER_CALL:
                return result, finished, backups
    return WORKING, finished, backups


class PrioritizedSweeping(SweepSolver):
    """Spends its backups where values are moving."""

    def _set_up(self, order: States) -> Iterator[bool]:
        self._job: Job[PriorityQueue] | None = None
        self._queue: PriorityQueue | None = None
        return super()._set_up(order)

    def visited(self) -> States:
        if self._order is None or self._queue is None:
            return np.empty(0, np.int64)
        return self._order[self._queue.seen]

    def _work(self, order: States, steps: int) -> tuple[int, int, int]:
        if self._queue is None:
            if self._job is None:
                call = partial(_queue, self.model, order, self._values[order])
                self._job = Job(call, len(order))
            self._queue = self._job.result()
            return WORKING, 0, 0
        return _iterate(
            self.model, order, self._values, self._queue, self._records, self._stop_rule, steps
        )
