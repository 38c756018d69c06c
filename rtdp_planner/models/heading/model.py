"""The heading model's actions and their outcomes.

At full speed the robot goes ahead or along an arc, and may slip into a neighbouring move: off
its line, or off its heading. Every move can also be made slowly, which costs more and does not
slip. So whatever a slip can do the robot can do on purpose, and a state has a finite cost
exactly when some chain of open moves leads from it to the goal.

A car ends its trip by a curve to the exact goal. A state that has such a curve offers nothing else.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline
from rtdp_planner.jit.simd import least, lowest_bit
from rtdp_planner.mdp.bellman import NO_ACTION, Values, value
from rtdp_planner.models.heading.lattice import (
    AHEAD,
    ARC_LEFT,
    ARC_RIGHT,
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
FINISH = len(ACTIONS)
"""The action that follows a state's curve. It leads to the state `stride - 1`, off the map."""

# A state's word has a bit for each open move, then these.
VALID = 1 << STAND
GOAL = VALID << 1
SEEN = VALID << 2
ALIVE = VALID << 3
"""The state has a way to the goal. It is set in all such only while `dead_ends_blocked`."""
FINISHES = VALID << 4
"""The state has a curve to the goal."""

_SLIPS = (
    (AHEAD, ARC_LEFT, ARC_RIGHT, VEER_LEFT, VEER_RIGHT),
    (ARC_LEFT, AHEAD, VEER_LEFT, AHEAD, AHEAD),
    (ARC_RIGHT, AHEAD, VEER_RIGHT, AHEAD, AHEAD),
)
# By fast action and move: the share of the slip.
_SHARES = np.array(
    [[0.0, 0.25, 0.25, 0.25, 0.25], [0.5, 0.0, 0.0, 0.5, 0.0], [0.5, 0.0, 0.0, 0.0, 0.5]]
)


class HeadingModel(NamedTuple):
    """A state is `(row * headings + heading) * stride + column`, in the lattice's own rows."""

    words: NDArray[np.uint16]
    weights: NDArray[np.float32]
    slips: NDArray[np.float32]
    """Each cell's own slip, or empty where `slip` holds everywhere."""
    finish_costs: NDArray[np.float32]
    """By state, where it `FINISHES`."""
    lattice: Lattice
    dead_ends_blocked: NDArray[np.bool_]
    """One flag: actions that may end in a state that is not `ALIVE` are not offered."""
    stride: int
    slip: float
    bump_cost: float
    discount: float = 1.0

    def state_count(self) -> int:
        return len(self.words)

    def action_count(self, state: int) -> int:
        word = _word(self, state)
        return len(ACTIONS) + (word & FINISHES != 0) if word & (VALID | GOAL) == VALID else 0

    def action_cost(self, state: int, action: int) -> float:
        row, heading, column = _place(self, state)
        word, weight = _word(self, state), np.float64(self.weights[row, column])
        if word & FINISHES:
            return np.float64(self.finish_costs[state]) if action == FINISH else math.inf
        if action == FINISH or not word >> intended(action) & 1:
            return math.inf
        slip, cost = slip_at(self, row, column), 0.0
        for index in range(_count(action, slip)):
            move, chance = outcome_move(action, index, slip)
            is_open = word >> move & 1
            if is_open and _is_dead_end(self, successor(self, state, heading, move)):
                return math.inf
            lengths = self.lattice.fast if action < FAST else self.lattice.slow
            cost += chance * _price(self, weight * lengths[heading, move], is_open)
        return cost

    def outcome_count(self, state: int, action: int) -> int:
        row, _, column = _place(self, state)
        return _count(action, slip_at(self, row, column))

    def outcome(self, state: int, action: int, index: int) -> tuple[int, float]:
        """Outcome 0 is the intended move."""
        if action == FINISH:
            return self.stride - 1, 1.0
        row, heading, column = _place(self, state)
        move, chance = outcome_move(action, index, slip_at(self, row, column))
        is_open = _word(self, state) >> move & 1
        return successor(self, state, heading, move) if is_open else state, chance

    def backup(self, values: Values, state: int) -> tuple[float, int]:
        """The twenty outcomes of all actions end in nine states, so each of those is read once."""
        word = _word(self, state)
        if word & (VALID | GOAL) != VALID:
            return 0.0, NO_ACTION
        if word & FINISHES:
            finish = np.float64(self.finish_costs[state]) + value(values, self.stride - 1)
            return finish, FINISH if finish < math.inf else NO_ACTION
        row, heading, column = _place(self, state)
        weight, slip = np.float64(self.weights[row, column]), slip_at(self, row, column)
        best, choice = math.inf, NO_ACTION
        forward = left = right = 0.0, 0.0
        for move in range(MOVES):
            is_open = word >> move & 1
            end = successor(self, state, heading, move) if is_open else state
            to_go = math.inf if is_open and _is_dead_end(self, end) else value(values, end)
            cost = weight * self.lattice.slow[heading, move] + to_go if is_open else math.inf
            best, choice = least(best, cost), choice + (cost < best) * (FAST + move - choice)
            if move <= VEER_RIGHT:
                cost = _price(self, weight * self.lattice.fast[heading, move], is_open)
                forward = _added(forward, _chance(AHEAD, move, slip), cost, to_go)
                left = _added(left, _chance(ARC_LEFT, move, slip), cost, to_go)
                right = _added(right, _chance(ARC_RIGHT, move, slip), cost, to_go)
        for action, sums in ((ARC_RIGHT, right), (ARC_LEFT, left), (AHEAD, forward)):
            cost = sums[0] + sums[1]
            if word >> action & 1 and cost <= best and cost < math.inf:
                best, choice = cost, action
        return best, choice


@inline
def _chance(action: int, move: int, slip: float) -> float:
    """The chance that a fast action comes out as a move."""
    return 1.0 - slip if move == action else float(_SHARES[action, move]) * slip


@inline
def _added(sums: Any, chance: float, cost: float, to_go: float) -> tuple[float, float]:
    """An action's expected cost and expected value, with one more outcome."""
    return (sums[0] + chance * cost, sums[1] + chance * to_go) if chance else sums


@inline
def _price(model: HeadingModel, travel: float, is_open: int) -> float:
    return travel if is_open else travel + model.bump_cost


@inline
def _is_dead_end(model: HeadingModel, state: int) -> bool:
    return model.dead_ends_blocked[0] and not _word(model, state) & ALIVE


@inline
def place(model: HeadingModel, state: Any) -> tuple[Any, Any, Any]:
    """A state's row, heading and column, or those of an array of states."""
    line, column = divmod(state, model.stride)
    row, heading = divmod(line, len(model.lattice.steps))
    return row, heading, column


@inline
def unravel(state: int, stride: int, headings: int) -> tuple[int, int, int]:
    """`place` of one state. Without signs, the compiler divides once however often it is asked."""
    line = int(np.int64(np.uint64(state) // np.uint64(stride)))
    return line >> lowest_bit(headings), line & headings - 1, state - line * stride


@inline
def _place(model: HeadingModel, state: int) -> tuple[Any, int, Any]:
    row, heading, column = unravel(state, model.stride, len(model.lattice.steps))
    return np.uint64(row), heading, np.uint64(column)


@inline
def _word(model: HeadingModel, state: int) -> int:
    return int(np.int64(model.words[np.uint64(state)]))


@inline
def successor(model: HeadingModel, state: int, heading: Any, move: Any) -> int:
    steps, heading, move = model.lattice.steps, np.uint64(heading), np.uint64(move)
    lines = steps[heading, move, 0] * len(steps) + steps[heading, move, 2] - np.int64(heading)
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
    move = _SLIPS[action][index]
    return move, _chance(action, move, slip)
