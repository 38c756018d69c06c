"""What is proved about a grid model's costs before a solver starts: all three heuristics."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, kernel
from rtdp_planner.jit.simd import least, most
from rtdp_planner.models.grid.model import DIAGONAL, DROPPED, GridModel


class Distance(NamedTuple):
    """The length of the shortest way to a cell on an empty map; with no `step`, zero.

    No outcome changes it by more than the outcome costs.
    """

    stride: int
    row: int = 0
    column: int = 0
    """These count from the blocked border, as states do."""
    step: float = 0.0
    corner: float = 0.0
    """What a step along both axes adds to a step along one."""

    @classmethod
    def to(cls, model: GridModel, state: int) -> "Distance":
        step, (row, column) = model.resolution, divmod(int(state), model.stride)
        return cls(
            model.stride, row, column, step, step * (DIAGONAL - 1.0 if model.turn == 1 else 1.0)
        )


class GridBounds(NamedTuple):
    """The wave's values scaled into bounds. Without a wave, the distance to the goal alone."""

    goal: Distance
    reach: float = 0.0
    """How far from the goal's cell the trip can end."""
    robot: Distance = Distance(1)
    lower_threshold: float = 0.0
    """No state costs less than the smaller of its value and this less its distance to `robot`."""
    single: NDArray[np.float32] = np.empty(0, np.float32)
    double: NDArray[np.float64] = np.empty(0)
    """The wave's values are in one of these two; one type spares compiling each solver twice."""
    lower_scale: float = 1.0
    upper_scale: float = 1.0
    upper_offset: int = 0
    """Where the values of the upper bound begin, if it has its own."""

    @classmethod
    def around(cls, goal: Distance, goals: NDArray[np.int64]) -> "GridBounds":
        """`goals` are all the states that end the trip."""
        return cls(goal, _furthest(goal, goals))

    def lower(self, state: int) -> float:
        row, column = divmod(state, self.goal.stride)
        value, cutoff = (
            wave_value(self, state),
            self.lower_threshold - length(self.robot, row, column),
        )
        if value <= cutoff:
            return value * self.lower_scale
        return max(cutoff * self.lower_scale, length(self.goal, row, column) - self.reach, 0.0)

    def upper(self, state: int) -> float:
        value = wave_value(self, state + self.upper_offset)
        return value * self.upper_scale if value < DROPPED else math.inf


@inline
def wave_value(bounds: GridBounds, state: int) -> float:
    if len(bounds.single):
        return float(np.float64(bounds.single[np.uint64(state)]))
    return float(bounds.double[np.uint64(state)]) if len(bounds.double) else math.inf


@inline
def length(distance: Distance, row: Any, column: Any) -> Any:
    """From a cell, or from a vector of them."""
    up, right = abs(row - distance.row) * 1.0, abs(column - distance.column) * 1.0
    return most(up, right) * distance.step + least(up, right) * distance.corner


@kernel
def _furthest(distance: Distance, states: NDArray[np.int64]) -> float:
    furthest = 0.0
    for state in states:
        row, column = divmod(state, distance.stride)
        furthest = max(furthest, length(distance, row, column))
    return furthest
