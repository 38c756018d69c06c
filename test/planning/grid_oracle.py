"""An exact solver for the grid models, written from their definition and sharing no code."""

import math

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import spsolve

from rtdp_planner import OccupancyMap, Settings

MOVES = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]


class Oracle:
    """Policy iteration with linear solves, on a planner's terrain, to one goal cell."""

    def __init__(self, terrain, goal):
        settings, self.shape = terrain.settings, terrain.kind.shape
        self.free = np.pad(terrain.kind == 0, 1)
        self.goal = np.ravel_multi_index(goal, self.shape)
        turn = 2 if settings.motion == "grid4" else 1
        self.directions = range(0, 8, turn)
        self.own = np.arange(terrain.kind.size)
        lanes = np.zeros(self.own.size, int) if terrain.lanes is None else terrain.lanes.ravel()
        self.opens = {k: self._open(k) & (lanes >> k & 1 == 0) for k in self.directions}
        links = sum(self._step(k, self.opens[k], self.opens[k] * 1.0) for k in self.directions)
        links.eliminate_zeros()
        self.hops = dijkstra(links.T, indices=self.goal, unweighted=True)
        alive = np.isfinite(self.hops)
        for k in self.directions:
            self.opens[k] &= alive[self._target(k, self.opens[k])]
        slip = settings.slip if terrain.slip is None else terrain.slip.ravel().astype(float)
        weight = np.round(np.minimum(terrain.weight.ravel(), 255.99).astype(float) * 256 + 1e-9)
        metre = weight / 256 * terrain.grid.resolution
        self.steps, self.costs = [], []
        for k in self.directions:
            outcomes = [(k, 1 - slip), ((k + turn) % 8, slip / 2), ((k - turn) % 8, slip / 2)]
            self.steps.append(sum(self._step(j, self.opens[j], p) for j, p in outcomes))
            cost = sum(
                p * (metre * math.hypot(*MOVES[j]) + settings.bump_cost * ~self.opens[j])
                for j, p in outcomes
            )
            self.costs.append(np.where(self.opens[k], cost, np.inf))
        self.live = np.flatnonzero(alive & (self.own != self.goal))

    def nearer(self):
        """A policy that intends the fewest steps."""
        nearer = [
            np.where(np.isfinite(cost), self.hops[self._target(k, self.opens[k])], np.inf)
            for k, cost in zip(self.directions, self.costs, strict=True)
        ]
        return np.argmin(nearer, axis=0)

    def optimum(self):
        """The optimal cost of every cell."""
        policy = self.nearer()
        while True:
            values = self.evaluate(policy).ravel()
            finite = np.nan_to_num(values, posinf=0.0)
            q = np.array([c + p @ finite for c, p in zip(self.costs, self.steps, strict=True)])
            better = self.live[q.min(axis=0)[self.live] < values[self.live] * (1 - 1e-11)]
            if not better.size:
                return values.reshape(self.shape)
            policy[better] = q.argmin(axis=0)[better]

    def evaluate(self, policy):
        """The cost of following one action index for each cell."""
        policy = policy.ravel()
        step = sum(sparse.diags((policy == a) * 1.0) @ p for a, p in enumerate(self.steps))
        cost = np.array(self.costs)[policy, self.own][self.live]
        values = np.full(self.own.size, np.inf)
        values[self.goal] = 0.0
        if self.live.size:
            system = sparse.identity(self.live.size) - step.tocsr()[self.live][:, self.live]
            values[self.live] = spsolve(system.tocsc(), cost)
        return values.reshape(self.shape)

    def _open(self, k):
        def shifted(up, right):
            return np.roll(self.free, (-up, -right), (0, 1))[1:-1, 1:-1].ravel()

        up, right = MOVES[k]
        return shifted(0, 0) & shifted(up, right) & shifted(up, 0) & shifted(0, right)

    def _target(self, k, moves):
        return self.own + moves * (MOVES[k][0] * self.shape[1] + MOVES[k][1])

    def _step(self, k, moves, chance):
        entries = np.broadcast_to(chance, self.own.shape), (self.own, self._target(k, moves))
        return sparse.csr_matrix(entries, shape=(self.own.size,) * 2)


def random_map(rng, largest=110):
    """Boxes, thin walls and speckle, on up to a few tiles each way."""
    height, width = rng.integers(4, largest, 2)
    data = np.where(rng.random((height, width)) < rng.choice([0, 0.02, 0.2]), 100, 0)
    for _ in range(rng.integers(0, 12)):
        data[random_box(rng, data.shape)] = rng.choice([100, -1])
    return OccupancyMap(data, float(rng.choice([0.05, 0.3])), (-1.0, 2.0, rng.choice([0.0, 0.7])))


def random_box(rng, shape):
    row, column = rng.integers(shape[0]), rng.integers(shape[1])
    height, width = rng.permutation([rng.integers(1, 4), rng.integers(1, max(shape) // 2 + 2)])
    return slice(row, row + height), slice(column, column + width)


def random_settings(rng, **fixed):
    drawn = {
        "motion": str(rng.choice(["grid4", "grid8"])),
        "slip": rng.choice([0.0, 0.05, 0.2, 0.2, 0.4, 0.5, 0.7]),
        "bump_cost": rng.choice([0.0, 0.5, 5.0]),
        "clearance_weight": rng.choice([0.0, 1.0, 8.0]),
        "robot_radius": rng.choice([0.0, 0.06]),
        "tolerance": rng.choice([0.01, 0.01, 0.2, 1e-4]),
        "goal_tolerance": 0.0,
        "vi_max_states": 0,
    }
    return Settings(**{**drawn, **fixed})


def random_cell(rng, planner):
    """A free cell, or None."""
    cells = np.argwhere(planner.terrain.kind == 0)
    return tuple(rng.choice(cells).tolist()) if len(cells) else None


def assert_bounds_hold(plan, exact, tolerance):
    assert plan.lower <= exact * (1 + 1e-9)
    assert plan.upper >= exact * (1 - 1e-9)
    assert plan.lower <= plan.cost <= plan.upper
    if plan.status in ("solved", "unreachable"):
        assert (plan.status == "unreachable") == math.isinf(exact)
    if plan.status == "solved":
        assert plan.upper - plan.lower <= tolerance * plan.lower
