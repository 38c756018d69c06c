"""Choosing a velocity: bounded RTDP on the local model, for a fixed number of backups."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.drive.body import Floats
from rtdp_planner.drive.local_model import (
    ACTIONS,
    END,
    START,
    STEPS,
    WORK,
    Graph,
    LocalHeuristic,
    LocalModel,
    begin,
)
from rtdp_planner.geometry import Pose
from rtdp_planner.jit.decorators import kernel
from rtdp_planner.mdp.bellman import Values, backup, q_value
from rtdp_planner.solvers.base import Tolerance
from rtdp_planner.solvers.brtdp import BoundedRtdp
from rtdp_planner.solvers.budget import Budget

MAX_TRACKS = 256
"""The nearest so many are looked at."""

_OPTIMISM, _TOLERANCE = 0.08, 0.02  # seconds, for a robot that may drive at top speed
_SLICE = 250  # backups between looks at the work
_WORK_PER_BACKUP = 100  # a round robot's among a few movers. Where they cost more, fewer are made


class Choice(NamedTuple):
    """What the best trajectories that were found begin with."""

    actions: list[tuple[float, float]]
    """Speeds and turning speeds for the first step, the best first."""
    trajectory: Floats
    contact_probability: float


class LocalPlanner:
    """Owns the buffers of the model and of its solver."""

    def __init__(self, backups: int) -> None:
        self.graph = Graph.of(backups + 2 * STEPS, MAX_TRACKS)
        self.backups = 0
        """Made in the last cycle."""
        self._most_work = _WORK_PER_BACKUP * max(backups, _SLICE)
        self._solver: BoundedRtdp | None = None

    def choose(
        self, model: LocalModel, pose: Pose, speed: float, turn: float, backups: int
    ) -> Choice:
        begin(model, pose, speed, turn)
        pace = float(self.graph.states[START]["top_speed"]) / model.limits.speed
        heuristic = LocalHeuristic(self.graph.states, _OPTIMISM * pace)
        if self._solver is None:
            self._solver = BoundedRtdp(model, heuristic, lambda: np.empty(0, np.int64))
        self._solver.reset(model, heuristic)
        backups, self.backups = max(backups, 2 * STEPS + 2), 0
        while self.backups < backups and self.graph.counts[WORK] < self._most_work:
            # Each call has a fixed cost, so one takes as many slices as will surely fit.
            left = self.backups * (self._most_work / max(self.graph.counts[WORK], 1) - 1)
            slices = max(int(0.8 * left / _SLICE), 1)
            budget = Budget(backups=min(backups - self.backups, slices * _SLICE))
            self.backups += self._solver.run(
                START, Tolerance(absolute=_TOLERANCE * pace), budget
            ).backups
            if budget.backups > 0:
                break
        costs, poses = np.empty(ACTIONS), np.empty((STEPS + 1, 3))
        count, chance = _read_policy(model, self._solver.policy_values(), costs, poses)
        edges = self.graph.edges[costs.argsort(kind="stable")[: np.isfinite(costs).sum()]]
        return Choice(edges[["speed", "turn"]].tolist(), poses[:count], chance)

    def trials(self) -> list[Floats]:
        """The steps that the last cycle's trials took, each as two rows of x and y."""
        states = self.graph.states[: self.graph.counts[0]]
        expanded = (states["first_edge"] >= 0) & (states["step"] < STEPS)
        firsts = states["first_edge"][expanded]
        successors = self.graph.edges["successor"][firsts[:, None] + np.arange(ACTIONS)]
        rows, columns = np.nonzero(expanded[successors])
        points = np.column_stack((states["x"], states["y"]))
        return list(np.stack((points[expanded][rows], points[successors[rows, columns]]), axis=1))


@kernel
def _read_policy(
    model: LocalModel, values: Values, costs: Floats, poses: NDArray[Any]
) -> tuple[int, float]:
    """Write the first actions' costs and the greedy trajectory. Gives its length and its risk."""
    for action in range(ACTIONS):
        costs[action] = q_value(model, values, START, action)
    state, count, untouched = START, 0, 1.0
    while state != END:
        record = model.graph.states[state]
        poses[count, 0], poses[count, 1], poses[count, 2] = record["x"], record["y"], record["yaw"]
        count += 1
        if record["first_edge"] < 0:
            break
        cost, action = backup(model, values, state)
        if cost == math.inf:
            break
        edge = model.graph.edges[record["first_edge"] + action]
        state, untouched = int(np.int64(edge["successor"])), untouched * (1.0 - edge["chance"])
    return count, 1.0 - untouched
