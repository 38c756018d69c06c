"""What is proved about a grid model's costs before a solver starts: all three heuristics."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.mdp.jit import inline, kernel
from rtdp_planner.models.grid.model import DIAGONAL


class Distance(NamedTuple):
    """The length of the shortest way to the goal on an empty map; with no `step`, zero."""

    stride: int
    row: int
    column: int
    corner: float
    """What a step along both axes adds to a step along one."""
    reach: float
    """How many steps from the goal's cell the trip can end."""
    step: float

    @classmethod
    def to(cls, goals: NDArray[np.int64], stride: int, turn: int, step: float) -> "Distance":
        """`goals` are the states that end the trip."""
        corner = DIAGONAL - 1.0 if turn == 1 else 1.0
        in_steps = cls(stride, *divmod(int(goals[0]), stride), corner, 0.0, 1.0)
        return in_steps._replace(reach=_furthest(in_steps, goals), step=step)


class GridBounds(NamedTuple):
    """The wave's values scaled into bounds, over a `Distance`. Without a wave, that alone."""

    distance: Distance
    single: NDArray[np.float32] = np.empty(0, np.float32)
    double: NDArray[np.float64] = np.empty(0)
    """The wave's values are in one of these two; one type spares compiling each solver twice."""
    floor: float = 0.0
    """No state with a larger value, or none, costs less than one with this value."""
    shrink: float = 1.0
    stretch: float = 1.0

    def lower(self, state: int) -> float:
        value = wave_value(self, state)
        if value <= self.floor:
            return value * self.shrink
        return max(self.floor * self.shrink, _straight_line(self.distance, state))

    def upper(self, state: int) -> float:
        return wave_value(self, state) * self.stretch


@inline
def wave_value(bounds: GridBounds, state: int) -> float:
    if len(bounds.single):
        return float(np.float64(bounds.single[np.uint64(state)]))
    return float(bounds.double[np.uint64(state)]) if len(bounds.double) else math.inf


@inline
def _straight_line(distance: Distance, state: int) -> float:
    row, column = divmod(state, distance.stride)
    up, right = abs(row - distance.row), abs(column - distance.column)
    steps = max(up, right) + distance.corner * min(up, right) - distance.reach
    return max(steps, 0.0) * distance.step


@kernel
def _furthest(distance: Distance, states: NDArray[np.int64]) -> float:
    furthest = 0.0
    for state in states:
        furthest = max(furthest, _straight_line(distance, state))
    return furthest
