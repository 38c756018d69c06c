"""The `grid4` and `grid8` models: a robot that slips to either side of the move it intends."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline
from rtdp_planner.mapping.directions import STEPS
from rtdp_planner.mdp.bellman import NO_ACTION, Values, value
from rtdp_planner.mdp.model import action_cost, action_count, outcome

# A cell is one word, and 0 where it is blocked. Bit k says that the outcome in direction k is
# open, and the upper half is the weight in 256ths.
OPEN = 0x00FF
GOAL = 0x0100
SEEN = 0x0200
"""Set only while a search runs."""
EVEN = 0x0400
"""Set in a tile's first cell if all its cells are alike, so that one row stands for all."""
WEIGHT_SHIFT = 16
WEIGHT_ONE = 256

DROPPED = 2.0**100
"""A value that stands for infinity, but that no backup replaces."""

_ROWS, _COLUMNS = zip(*STEPS, strict=True)
DIAGONAL = math.sqrt(2.0)


class GridModel(NamedTuple):
    """A state is an index into `cells`: rows of `stride` words, with a blocked border."""

    cells: NDArray[np.uint32]
    slips: NDArray[np.float32]
    """Each cell's own slip, or empty where `slip` holds everywhere."""
    stride: int
    turn: int
    """Eighths of a circle from one move to the next: 1 for `grid8`, 2 for `grid4`."""
    slip: float
    bump_cost: float
    resolution: float
    discount: float = 1.0

    def state_count(self) -> int:
        return len(self.cells)

    def action_count(self, state: int) -> int:
        return 16 >> self.turn if 0 < _cell(self, state) & (OPEN | GOAL) < GOAL else 0

    def action_cost(self, state: int, action: int) -> float:
        cell, direction = _cell(self, state), action * self.turn
        if not cell >> direction & 1:
            return math.inf
        slip = slip_at(self, state)
        left, right = (direction + self.turn) & 7, (direction - self.turn) & 7
        length = (1.0 - slip) * _length(direction) + slip * _length(left)
        bumps = 2 - (cell >> left & 1) - (cell >> right & 1)
        metre = (cell >> WEIGHT_SHIFT) * (self.resolution / WEIGHT_ONE)
        return length * metre + 0.5 * slip * bumps * self.bump_cost

    def outcome_count(self, state: int, action: int) -> int:
        return 3 if slip_at(self, state) > 0.0 else 1

    def outcome(self, state: int, action: int, index: int) -> tuple[int, float]:
        """Outcome 0 is the intended move, 1 the slip to its left and 2 the slip to its right."""
        side = -1 if index == 2 else index
        direction = ((action + side) * self.turn) & 7
        is_open = _cell(self, state) >> direction & 1
        slip = slip_at(self, state)
        return state + is_open * offset(self, direction), 0.5 * slip if index else 1.0 - slip

    def backup(self, values: Values, state: int) -> tuple[float, int]:
        """A move's slips end where its neighbours intend to, so those values are read once."""
        count, slip = action_count(self, state), slip_at(self, state)
        best, choice = math.inf if count else 0.0, NO_ACTION
        right = meant = left = 0.0
        for action in range(-2, count if count else -2):
            right, meant, left = meant, left, value(values, outcome(self, state, action, 1)[0])
            if action >= 0:
                ahead = (1.0 - slip) * meant
                if slip > 0.0:
                    ahead = ahead + 0.5 * slip * left + 0.5 * slip * right
                cost = action_cost(self, state, action) + ahead
                if cost < best:
                    best, choice = cost, action
        return best, choice


@inline
def offset(model: GridModel, direction: int) -> int:
    """How a state's number changes with a step in a direction."""
    return int(_ROWS[direction] * model.stride + _COLUMNS[direction])


@inline
def slip_at(model: GridModel, state: int) -> float:
    return float(np.float64(model.slips[np.uint64(state)])) if len(model.slips) else model.slip


@inline
def is_even(model: GridModel, corner: int) -> bool:
    return _cell(model, corner) & EVEN != 0


@inline
def _cell(model: GridModel, state: int) -> int:
    return int(np.int64(model.cells[np.uint64(state)]))


@inline
def _length(direction: int) -> float:
    return DIAGONAL if direction & 1 else 1.0
