"""The Python side of the solvers that run trials."""

import math
import random
import weakref
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from rtdp_planner.jit.decorators import kernel
from rtdp_planner.mdp.bellman import value
from rtdp_planner.mdp.model import Heuristic, Model, action_count, lower
from rtdp_planner.solvers.base import Floats, Solver, States, Stop
from rtdp_planner.solvers.budget import Budget
from rtdp_planner.solvers.search import CURSOR, IDLE, RANDOM_MODULUS, TRAIL
from rtdp_planner.solvers.store import Store, Stored, backed_up, doubled, emptied

_BACKUPS_PER_CALL = 16_384


class TrialSolver(Solver):
    """Keeps a lower and an upper value for each touched state; the policy follows the upper."""

    _kernel: ClassVar[Any]

    def __init__(
        self, model: Model, heuristic: Heuristic, states: Callable[[], States], seed: int = 0
    ) -> None:
        self._first_random = random.Random(seed).randrange(1, RANDOM_MODULUS)
        self._store: Store = emptied(None, model.state_count())
        self._trail = np.empty(TRAIL, np.int64)
        self._queue = np.empty(len(self._store.lowers), np.int64)
        super().__init__(model, heuristic, states)

    def reset(self, model: Model, heuristic: Heuristic) -> None:
        self.model, self.heuristic = model, heuristic
        self._store = emptied(self._store, model.state_count())
        self._cursors = np.zeros(1, CURSOR)
        self._cursor = self._cursors[0]
        self._cursor["random"] = self._first_random
        self._task: tuple[int | None, float, float] | None = None
        self._task_heuristic = heuristic
        self._lower, self._upper = -math.inf, math.inf

    def policy_values(self) -> Stored:
        unproved = self._task is not None and self._upper == math.inf
        return Stored(self._store, self.heuristic, unproved)

    def visited(self) -> States:
        return backed_up(self._store)

    def read(self, states: States) -> Floats:
        rows = np.empty((3, len(states)))
        _read(self.model, self._store, self.heuristic, states, rows)
        return rows

    def _open(self, start: int | None, relative: float, absolute: float, budget: Budget) -> None:
        # A strong reference would keep the caller alive through `cancel`, in a cycle with its map.
        self._budget = weakref.proxy(budget)
        cursor, task = self._cursor, (start, relative, absolute)
        # A check that was cut short holds only for the same question and the same values.
        if task != self._task or self.heuristic is not self._task_heuristic or cursor["converged"]:
            self._task, self._task_heuristic = task, self.heuristic
            self._starts = self._states() if start is None else np.array([start], np.int64)
            self._tolerance = relative, absolute
            cursor["phase"], cursor["next_start"], cursor["tail"] = IDLE, 0, 0
            cursor["converged"], cursor["refining"] = False, start is not None
            cursor["scale"] = max(abs(absolute), 1e-300)

    def _advance(self, steps: int) -> tuple[Stop | None, int, int]:
        cursor = self._cursor
        if cursor["store_full"]:
            cursor["store_full"] = False
            self._store = doubled(self._store)
            self._queue = np.concatenate([self._queue, np.empty_like(self._queue)])
        cursor["backup_budget"], cursor["allowed"] = (
            min(_BACKUPS_PER_CALL, self._budget.backups) if steps else 0,
            steps,
        )
        converged, trials, backups, self._lower, self._upper = type(self)._kernel(
            self.model,
            self.heuristic,
            self._store,
            self._trail,
            self._queue,
            self._cursors,
            self._starts,
            *self._tolerance,
        )
        return "converged" if converged else None, trials, backups

    def _report(self) -> tuple[float, float, int]:
        return self._lower, self._upper, int(self._cursor["touched"])

    def _change(self) -> float:
        return float(self._cursor["change"])


@kernel
def _read(model: Model, store: Store, heuristic: Heuristic, states: States, rows: Floats) -> None:
    for index, state in enumerate(states):
        own = value(Stored(store, heuristic, True), state)
        high = value(Stored(store, heuristic, False), state)
        rows[0, index] = own
        rows[1, index] = max(own, lower(heuristic, state))
        rows[2, index] = high if action_count(model, state) else 0.0
