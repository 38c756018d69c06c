"""The heading model's actions and their outcomes.

At full speed the robot goes ahead or along an arc, and may slip into a neighbouring move: off
its line, or off its heading. Every move can also be made slowly, which costs more and does not
slip. So whatever a slip can do the robot can do on purpose, and a state has a finite cost
exactly when some chain of open moves leads from it to the goal.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.mdp.jit import inline
from rtdp_planner.models.heading.lattice import (
    AHEAD,
    ARC_LEFT,
    ARC_RIGHT,
    HEADINGS,
    MOVES,
    STAND,
    VEER_LEFT,
    VEER_RIGHT,
    Lattice,
)

ACTIONS = (
    *("forward", "arc_left", "arc_right"),
    *("slow_forward", "slow_arc_left", "slow_arc_right", "veer_left", "veer_right"),
    *("creep", "turn_left", "turn_right", "reverse"),
)
FAST = len(ACTIONS) - MOVES
"""Action `a` below this intends move `a` at full speed; the others make move `a - FAST` slowly."""

# A state's word has a bit for each open move, then these.
VALID = 1 << STAND
GOAL = VALID << 1
SEEN = VALID << 2
ALIVE = VALID << 3
"""The state has a way to the goal. Set only while `fenced`."""

_SLIPS = (
    (AHEAD, ARC_LEFT, ARC_RIGHT, VEER_LEFT, VEER_RIGHT),
    (ARC_LEFT, AHEAD, VEER_LEFT, AHEAD, AHEAD),
    (ARC_RIGHT, AHEAD, VEER_RIGHT, AHEAD, AHEAD),
)


class HeadingModel(NamedTuple):
    """A state is `(row * HEADINGS + heading) * stride + column`."""

    words: NDArray[np.uint16]
    weights: NDArray[np.float32]
    slips: NDArray[np.float32]
    """Each cell's own slip, or empty where `slip` holds everywhere."""
    lattice: Lattice
    fenced: NDArray[np.bool_]
    """One flag: actions that may end in a state that is not `ALIVE` are not offered."""
    stride: int
    slip: float
    bump_cost: float
    discount: float = 1.0

    def state_count(self) -> int:
        return len(self.words)

    def action_count(self, state: int) -> int:
        return len(ACTIONS) if self.words[state] & (VALID | GOAL) == VALID else 0

    def action_cost(self, state: int, action: int) -> float:
        row, heading, column = place(self, state)
        word, weight = self.words[state], np.float64(self.weights[row, column])
        if not word >> intended(action) & 1:
            return math.inf
        slip, cost = slip_at(self, row, column), 0.0
        for index in range(_count(action, slip)):
            move, chance = outcome_move(action, index, slip)
            if not word >> move & 1:
                cost += chance * self.bump_cost
            elif self.fenced[0] and not self.words[successor(self, state, heading, move)] & ALIVE:
                return math.inf
            lengths = self.lattice.fast if action < FAST else self.lattice.slow
            cost += chance * weight * lengths[heading, move]
        return cost

    def outcome_count(self, state: int, action: int) -> int:
        row, _, column = place(self, state)
        return _count(action, slip_at(self, row, column))

    def outcome(self, state: int, action: int, index: int) -> tuple[int, float]:
        """Outcome 0 is the intended move."""
        row, heading, column = place(self, state)
        move, chance = outcome_move(action, index, slip_at(self, row, column))
        return successor(self, state, heading, move) if self.words[
            state
        ] >> move & 1 else state, chance


@inline
def place(model: HeadingModel, state: Any) -> tuple[Any, Any, Any]:
    """A state's row, heading and column, or those of an array of states."""
    line, column = divmod(state, model.stride)
    return line // HEADINGS, line % HEADINGS, column


@inline
def successor(model: HeadingModel, state: int, heading: int, move: int) -> int:
    steps = model.lattice.steps
    lines = steps[heading, move, 0] * HEADINGS + steps[heading, move, 2] - heading
    return state + lines * model.stride + steps[heading, move, 1]


@inline
def intended(action: int) -> int:
    return action if action < FAST else action - FAST


@inline
def slip_at(model: HeadingModel, row: Any, column: Any) -> float:
    return float(np.float64(model.slips[row, column])) if model.slips.size else model.slip


@inline
def _count(action: int, slip: float) -> int:
    return 1 if action >= FAST or slip == 0.0 else 5 if action == AHEAD else 3


@inline
def outcome_move(action: int, index: int, slip: float) -> tuple[int, float]:
    if action >= FAST:
        return action - FAST, 1.0
    share = 0.25 if action == AHEAD else 0.5
    return _SLIPS[action][index], share * slip if index else 1.0 - slip
