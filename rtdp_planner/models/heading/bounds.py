"""Values for just the heading states that the wave reaches, and the bounds that they prove."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline
from rtdp_planner.jit.simd import least, most
from rtdp_planner.models.grid.bounds import GridBounds, wave_value
from rtdp_planner.models.heading.lattice import HEADINGS
from rtdp_planner.models.heading.window import LARGEST
from rtdp_planner.models.runs import LINE

# A way over eight neighbours is up to this much longer than a straight line. The last digit is
# rounded up, which leaves room for rounding in what is divided by it.
_OCTILE = 1.0825
_NO_PAGES = np.empty(0, np.int32)


class Circle(NamedTuple):
    """The straight-line distance to a disc of cells."""

    row: int
    column: int
    radius: float
    step: float


class Cutoff(NamedTuple):
    """`level`, less a lower bound on the cost of getting to a cell from where the robot was.

    A state whose cost to go is above its cell's cutoff is on no trip that costs under `level`.
    """

    level: float
    robot: Circle
    plane: GridBounds
    """The 2-D wave from the robot's cell, with no slip and no weights."""


class HeadingBounds(NamedTuple):
    """Values are kept in pages of one line, found through directories. Page 0 is all unknown."""

    stride: int
    goal: Circle
    cutoff: Cutoff
    uppers: NDArray[np.int32] = _NO_PAGES
    lowers: NDArray[np.int32] = _NO_PAGES
    """The pages of the easier problem in which the robot may stop anywhere for its cutoff."""
    single: NDArray[np.float32] = np.empty(0, np.float32)
    double: NDArray[np.float64] = np.empty(0)
    lower_scale: float = 1.0
    upper_scale: float = 1.0

    def lower(self, state: int) -> float:
        line, column = divmod(state, self.stride)
        row = line // HEADINGS
        bound = straight_line(self.goal, row, column)
        if len(self.lowers):
            value = min(paged(self, self.lowers, state), cutoff_at(self.cutoff, row, column))
            return max(bound, value * self.lower_scale)
        return bound

    def upper(self, state: int) -> float:
        return paged(self, self.uppers, state) * self.upper_scale if len(self.uppers) else math.inf


@inline
def paged(bounds: HeadingBounds, directory: NDArray[np.int32], state: int) -> float:
    slot = np.uint64(np.int64(directory[np.uint64(state // LINE)]) * LINE + state % LINE)
    value = np.float64(bounds.single[slot]) if len(bounds.single) else bounds.double[slot]
    return float(value) if value < LARGEST else math.inf


@inline
def straight_line(circle: Circle, row: int, column: int) -> float:
    cells = math.sqrt((row - circle.row) ** 2 + (column - circle.column) ** 2)
    return most(cells - circle.radius, 0.0) * circle.step


@inline
def from_robot(cutoff: Cutoff, row: int, column: int) -> float:
    """No move makes this grow by more than the move costs."""
    plane = cutoff.plane
    around = least(
        wave_value(plane, (row + 1) * plane.goal.stride + column + 1), plane.lower_threshold
    )
    return most(around * (plane.lower_scale / _OCTILE), straight_line(cutoff.robot, row, column))


@inline
def cutoff_at(cutoff: Cutoff, row: int, column: int) -> float:
    if cutoff.level == math.inf:
        return math.inf
    return most(cutoff.level - from_robot(cutoff, row, column), 0.0)
