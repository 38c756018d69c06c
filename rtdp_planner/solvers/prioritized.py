"""Prioritized sweeping.

Moore and Atkeson, "Prioritized sweeping: reinforcement learning with less data and less time",
Machine Learning 13, 1993.

The state of highest priority is backed up next, and its change raises the priority of those
that lead to it. Here the raises add up, so a priority is never less than the state's residual
and the top of the heap proves the bounds. A step is as many backups as there are states.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rtdp_planner.mdp.bellman import backup
from rtdp_planner.mdp.jit import inline, kernel
from rtdp_planner.mdp.model import Model
from rtdp_planner.mdp.rows import Indices, flatten
from rtdp_planner.solvers.background import Job
from rtdp_planner.solvers.base import Floats, States
from rtdp_planner.solvers.pi import improved
from rtdp_planner.solvers.sweeps import (
    FUEL,
    WORKING,
    Aim,
    SweepSolver,
    note_extremes,
    prove,
    verdict,
)

_FUEL = FUEL // 8


class Agenda(NamedTuple):
    """A max-heap of all states, and who leads to whom. States go by their place in the order."""

    heap: Indices
    priorities: Floats
    """In the heap's order."""
    ranks: Indices
    """Where each state is in the heap."""
    first: Indices
    predecessors: Indices
    weights: Floats
    """The discount times the predecessor's greatest chance of coming here."""
    seen: Any


def _agenda(model: Model, order: States, values: Floats) -> Agenda:
    rows, count = flatten(model, order), len(order)
    residuals = np.abs(improved(rows, model.discount, values)[1] - values)
    heap = np.argsort(-residuals, kind="stable")
    users = rows.matrix.tocsc()
    pairs = np.repeat(np.arange(count), np.diff(users.indptr)) * count + rows.owners[users.indices]
    runs = np.flatnonzero(np.diff(pairs, prepend=-1))
    successors, predecessors = np.divmod(pairs[runs], count)
    return Agenda(
        heap,
        residuals[heap],
        np.argsort(heap),
        np.searchsorted(successors, np.arange(count + 1)),
        predecessors,
        model.discount * np.maximum.reduceat(users.data, runs),
        np.zeros(count, bool),
    )


@inline
def _put(agenda: Agenda, rank: int, place: int, priority: float) -> None:
    agenda.heap[rank], agenda.priorities[rank], agenda.ranks[place] = place, priority, rank


@inline
def _raise(agenda: Agenda, place: int, amount: float) -> None:
    rank = agenda.ranks[place]
    priority = agenda.priorities[rank] + amount
    while rank > 0 and agenda.priorities[(rank - 1) >> 1] < priority:
        parent = (rank - 1) >> 1
        _put(agenda, rank, agenda.heap[parent], agenda.priorities[parent])
        rank = parent
    _put(agenda, rank, place, priority)


@inline
def _take(agenda: Agenda) -> int:
    """The top state, which sinks with priority 0."""
    place, rank, size = agenda.heap[0], 0, len(agenda.heap)
    while 2 * rank + 1 < size:
        child = 2 * rank + 1
        if child + 1 < size:
            child += agenda.priorities[child + 1] > agenda.priorities[child]
        _put(agenda, rank, agenda.heap[child], agenda.priorities[child])
        rank = child
    _put(agenda, rank, place, 0.0)
    return place


@kernel
def _iterate(
    model: Model, order: States, values: Floats, agenda: Agenda, ledger: Any, aim: Aim, steps: int
) -> tuple[int, int, int]:
    book = ledger[0]
    finished = backups = 0
    while backups < _FUEL:
        if agenda.priorities[0] > 0.0:
            place = _take(agenda)
            cost, _ = backup(model, values, order[place])
            change = abs(cost - values[order[place]])
            values[order[place]] = cost
            for entry in range(agenda.first[place], agenda.first[place + 1]):
                _raise(agenda, agenda.predecessors[entry], agenda.weights[entry] * change)
            book["touched"] += not agenda.seen[place]
            agenda.seen[place] = True
            book["rise"] = max(book["rise"], change)
            book["position"] += 1
            backups += 1
        top = agenda.priorities[0]
        if book["position"] == len(order) or top == 0.0:
            book["change"], book["rise"], book["position"] = book["rise"], 0.0, 0
            note_extremes(book, order, values)
            prove(book, -top, top)
            finished += 1
            result = verdict(book, values, aim)
            if result != WORKING or finished == steps or backups + len(order) > _FUEL:
                return result, finished, backups
    return WORKING, finished, backups


class PrioritizedSweeping(SweepSolver):
    """Spends its backups where values are moving."""

    def _prepare(self, order: States) -> None:
        self._job: Job[Agenda] | None = None
        self._agenda: Agenda | None = None

    def visited(self) -> States:
        if self._order is None or self._agenda is None:
            return np.empty(0, np.int64)
        return self._order[self._agenda.seen]

    def _work(self, order: States, steps: int) -> tuple[int, int, int]:
        if self._agenda is None:
            if self._job is None:
                call = partial(_agenda, self.model, order, self._values[order])
                self._job = Job(call, len(order))
            self._agenda = self._job.result()
            return WORKING, 0, 0
        return _iterate(
            self.model, order, self._values, self._agenda, self._ledger, self._aim, steps
        )
