"""Values for just the heading states that the wave reaches, and the bounds that they prove."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline
from rtdp_planner.jit.simd import least, most
from rtdp_planner.models.grid.bounds import Distance, GridBounds, wave_value
from rtdp_planner.models.heading.lattice import OCTILE
from rtdp_planner.models.heading.model import unravel
from rtdp_planner.models.heading.pages import LARGEST, Tiling, locate

_NO_PAGES = np.empty(0, np.int64)


class Circle(NamedTuple):
    """The straight-line distance to a disc, in the lattice's rows and columns, `step` m apart."""

    row: int = 0
    column: int = 0
    radius: float = math.inf
    step: float = 0.0

    @classmethod
    def around(cls, rows: NDArray[np.int64], columns: NDArray[np.int64], step: float) -> "Circle":
        radius = float(np.hypot(rows - rows[0], columns - columns[0]).max())
        return cls(int(rows[0]), int(columns[0]), radius, step)


class Cutoff(NamedTuple):
    """`level`, less a lower bound on the cost of getting to a cell from where the robot was.

    A state whose cost to go is above its cell's cutoff is on no trip that costs under `level`.
    """

    level: float = 0.0
    robot: Circle = Circle()
    plane: GridBounds = GridBounds(Distance(1))
    """The 2-D wave from the robot's cell, with no slip and no weights."""
    pitch: int = 1
    last: tuple[int, int] = (0, 0)
    """The lattice's last row and column."""


class HeadingBounds(NamedTuple):
    """Values are kept in pages, which are found through directories."""

    tiling: Tiling
    goal: Circle = Circle()
    cutoff: Cutoff = Cutoff()
    uppers: NDArray[np.int64] = _NO_PAGES
    lowers: NDArray[np.int64] = _NO_PAGES
    """The pages of the easier problem in which the robot may stop anywhere for its cutoff."""
    single: NDArray[np.float32] = np.empty(0, np.float32)
    double: NDArray[np.float64] = np.empty(0)
    lower_scale: float = 1.0
    upper_scale: float = 1.0

    def lower(self, state: int) -> float:
        row, _, column = unravel(state, self.tiling.stride, self.tiling.headings)
        if column == self.tiling.stride - 1:  # A car's curves end here.
            return 0.0
        bound = straight_line(self.goal, row, column)
        if not len(self.lowers):
            return bound
        value = paged(self, self.lowers, state)
        if value == math.inf:
            value = self.cutoff.level - from_robot(self.cutoff, row, column)
        return max(bound, value * self.lower_scale)

    def upper(self, state: int) -> float:
        if not len(self.uppers):
            return 0.0 if state == self.tiling.stride - 1 else math.inf
        return paged(self, self.uppers, state) * self.upper_scale


@inline
def paged(bounds: HeadingBounds, directory: NDArray[np.int64], state: int) -> float:
    row, heading, column = unravel(state, bounds.tiling.stride, bounds.tiling.headings)
    entry, slot = locate(bounds.tiling, row, heading, column)
    slot = np.uint64(directory[np.uint64(entry)] + slot)
    value = np.float64(bounds.single[slot]) if len(bounds.single) else bounds.double[slot]
    return float(value) if value < LARGEST else math.inf


@inline
def straight_line(circle: Circle, row: int, column: int) -> float:
    cells = math.sqrt((row - circle.row) ** 2 + (column - circle.column) ** 2)
    return most(cells - circle.radius, 0.0) * circle.step


@inline
def plane_state(cutoff: Cutoff, row: int, column: int) -> int:
    """The 2-D wave's state for a row and column of the lattice."""
    y, x = min(row, cutoff.last[0]) * cutoff.pitch, min(column, cutoff.last[1]) * cutoff.pitch
    return (y + 1) * cutoff.plane.goal.stride + x + 1


@inline
def from_robot(cutoff: Cutoff, row: int, column: int) -> float:
    """No move that was open when this was measured makes it grow by more than the move costs."""
    plane = cutoff.plane
    around = least(wave_value(plane, plane_state(cutoff, row, column)), plane.lower_threshold)
    return most(around * (plane.lower_scale / OCTILE), straight_line(cutoff.robot, row, column))
