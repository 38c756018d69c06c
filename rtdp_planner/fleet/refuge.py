"""The nearest place at which a robot is out of the others' way."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

from rtdp_planner.fleet.intent import SPACING, Floats, Intent
from rtdp_planner.fleet.right_of_way import SOON
from rtdp_planner.fleet.sections import ROOM, distances, passing_width
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mapping.terrain import Terrain

REACHED = 0.35
"""Metres from a refuge at which a robot is there."""

_CELL = 0.2  # metres, or the planning cell if that is larger
_WINDOWS = 4.0, 16.0, 64.0  # metres round the robot that are searched, one after another
_PAST_SENIOR, _PAST_JUNIOR = 1000.0, 2.0  # metres of cost for each metre through another robot
_ON_ROUTE = 6.0  # metres of cost for each metre by which a place is too near a route


class Refuge(NamedTuple):
    point: tuple[float, float]
    past: list[Intent]
    """The robots that go first and yet must make way, as it can be reached only past them."""
    beyond: list[Intent]
    """Those that go first, and will park on the way back from it."""


def kept_clear(me: Intent, other: Intent, goes_first: bool) -> Floats:
    """The rows of another robot's route near which this one may not wait."""
    rows = other.claimed
    if goes_first or other.order < me.order:
        rows = len(other.route) if goes_first else max(rows, round(SOON * other.speed / SPACING))
    route = other.route[:rows]
    return route[route[:, 2] < passing_width(me.half_width, other.half_width)]


def find_refuge(
    terrain: Terrain,
    me: Intent,
    others: Sequence[Intent],
    first: Sequence[Intent],
    toward: tuple[float, float] | None,
    failed: Sequence[tuple[float, float]],
) -> Refuge | None:
    """A place to let those that go `first` pass, away from any that could not be reached.

    A robot that only waits for its turn looks for one close by, `toward` where it would stop.
    """
    refuge = None
    for metres in _WINDOWS[: 1 if toward else None]:
        points, cell, free = _free_cells(terrain, me.position, metres)
        if not len(points):
            return None
        steps, costs = np.ones(len(points)), np.zeros(len(points))
        own = distances(points, me.position)
        bodies_at = []
        for place in failed:
            costs[distances(points, place) < 2 * REACHED] = math.inf
        for other in others:
            is_first, bodies = other in first, me.radius + other.radius
            gaps = distances(points, other.position)
            inside = (gaps < max(bodies, 0.75 * cell)) & (gaps < own)
            bodies_at.append(inside)
            is_senior = is_first or other.order < me.order
            price = _PAST_SENIOR if is_senior else _PAST_JUNIOR
            steps[inside] += price if len(other.route) else math.inf
            stays = other.route[-1] if other.ends else other.position if other.stood else None
            if stays is not None:
                costs[distances(points, stays) < bodies + REACHED] = math.inf
            clear = bodies + ROOM + REACHED
            gaps = _gaps(points, kept_clear(me, other, is_first), clear)
            costs[gaps < clear] = math.inf
            if toward:  # the way there must need no turn
                steps[gaps < bodies + ROOM] += _ON_ROUTE
            share = 1.0 if is_first else 0.3
            costs -= share * _ON_ROUTE * _gaps(points, other.route, bodies + ROOM)
        start = int(own.argmin())
        driven, before = dijkstra(_graph(free, steps * cell), False, start, True)
        costs += distances(points, toward) + 0.3 * driven if toward else driven
        if costs[best := int(costs.argmin())] == math.inf:
            continue
        way = [best]
        while way[-1] != start:
            way.append(before[way[-1]])
        ending = (other for other in first if other.ends)
        beyond = [o for o in ending if distances(points[way], o.route[-1]).min() < me.radius]
        way = [index for index in way if steps[index] >= _PAST_SENIOR]
        past = [other for other, at in zip(others, bodies_at, strict=True) if at[way].any()]
        refuge = Refuge((float(points[best, 0]), float(points[best, 1])), past, beyond)
        is_shut_in = own[driven < _PAST_SENIOR * cell / 2].max() < metres - 2 * cell
        if is_shut_in or not past:
            break
    return None if toward and refuge and refuge.past else refuge


def _gaps(points: Floats, rows: Floats, most: float) -> Floats:
    if not len(rows):
        return np.full(len(points), most)
    gaps: Floats = cKDTree(rows[:, :2]).query(points, distance_upper_bound=most)[0]
    return np.minimum(gaps, most)


def _free_cells(
    terrain: Terrain, centre: tuple[float, float], metres: float
) -> tuple[Floats, float, NDArray[np.bool_]]:
    """The cheapest planning cell of each coarse one, their size, and which of those have any."""
    grid = terrain.grid
    size = max(round(_CELL / grid.resolution), 1)
    column, row = (int(at) for at in grid.to_grid(*centre))
    box = Box(row, row + 1, column, column + 1).grown(math.ceil(metres / grid.resolution))
    box = box.overlap(grid.box) or Box(0, 1, 0, 1)
    padding = [(0, -side % size) for side in box.shape]
    weights = np.where(terrain.kind[box.slices], np.inf, terrain.weight[box.slices])
    weights = np.pad(weights, padding, constant_values=np.inf)
    squares = weights.reshape(len(weights) // size, size, -1, size).swapaxes(1, 2)
    blocks = squares.reshape(*squares.shape[:2], -1)
    free = blocks.min(axis=2) < np.inf
    (rows, columns), (up, right) = free.nonzero(), np.divmod(blocks[free].argmin(axis=1), size)
    points = grid.centre(box.row0 + rows * size + up, box.column0 + columns * size + right)
    return np.column_stack(points), size * grid.resolution, free


def _graph(free: NDArray[np.bool_], steps: Floats) -> sparse.csr_matrix:
    """Joins each free cell to its neighbours, and cuts no corner."""
    ids = np.full(free.shape, -1)
    ids[free] = np.where(steps < np.inf, np.arange(len(steps)), -1)
    square = (ids[1:, 1:] >= 0) & (ids[1:, :-1] >= 0) & (ids[:-1, 1:] >= 0) & (ids[:-1, :-1] >= 0)
    edges = []
    for one, other, length in (
        (ids[1:], ids[:-1], 1.0),
        (ids[:, 1:], ids[:, :-1], 1.0),
        (ids[1:, 1:][square], ids[:-1, :-1][square], math.sqrt(2)),
        (ids[1:, :-1][square], ids[:-1, 1:][square], math.sqrt(2)),
    ):
        a, b = (side[(one >= 0) & (other >= 0)] for side in (one, other))
        edges.append((a, b, length * (steps[a] + steps[b]) / 2))
    a, b, costs = map(np.concatenate, zip(*edges, strict=True))
    return sparse.csr_matrix((costs, (a, b)), shape=(len(steps), len(steps)))
