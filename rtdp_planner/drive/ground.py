"""The terrain as the follower's kernels read it: by x and y in metres."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.mapping.terrain import Kind, Terrain

_OFF_THE_MAP = int(Kind.OCCUPIED)
_NO_SLIP, _NO_LANES = np.empty((0, 0), np.float32), np.empty((0, 0), np.uint8)


class Ground(NamedTuple):
    """A terrain's own arrays, with empty ones for those that it lacks."""

    kind: NDArray[np.uint8]
    weight: NDArray[np.float32]
    slip: NDArray[np.float32]
    lanes: NDArray[np.uint8]
    frame: tuple[float, float, float, float, float]


def ground_of(terrain: Terrain) -> Ground:
    slip = _NO_SLIP if terrain.slip is None else terrain.slip
    lanes = _NO_LANES if terrain.lanes is None else terrain.lanes
    return Ground(terrain.kind, terrain.weight, slip, lanes, _frame(terrain.grid))


def _frame(grid: OccupancyMap) -> tuple[float, float, float, float, float]:
    left, bottom, yaw = grid.origin
    return left, bottom, math.cos(yaw), math.sin(yaw), grid.resolution


@inline
def _cell(ground: Ground, x: float, y: float) -> tuple[int, int]:
    """The row and column under a point, or -1 off the map."""
    left, bottom, cos, sin, size = ground.frame
    dx, dy = x - left, y - bottom
    u, v = (cos * dx + sin * dy) / size, (cos * dy - sin * dx) / size
    if 0 <= u < ground.kind.shape[1] and 0 <= v < ground.kind.shape[0]:
        return int(v), int(u)
    return -1, -1


@inline
def kind_at(ground: Ground, x: float, y: float) -> int:
    row, column = _cell(ground, x, y)
    return _OFF_THE_MAP if row < 0 else int(ground.kind[row, column])


@inline
def price_at(ground: Ground, x: float, y: float) -> float:
    """Roughly what a metre costs there, for comparing ways; infinite where it is blocked."""
    row, column = _cell(ground, x, y)
    if row < 0:
        return math.inf
    slip = float(ground.slip[row, column]) if len(ground.slip) else 0.0
    return float(ground.weight[row, column]) * (1 + 2 * slip)


@inline
def lanes_at(ground: Ground, x: float, y: float) -> int:
    """A bit for each direction that is forbidden there."""
    if not len(ground.lanes):
        return 0
    row, column = _cell(ground, x, y)
    return 0 if row < 0 else int(ground.lanes[row, column])
