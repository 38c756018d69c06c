"""What each single outcome costs and how long it takes, where a model gives only the mean cost."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline
from rtdp_planner.mdp.model import Model, action_cost, outcome, outcome_count


class Timing(NamedTuple):
    """A state is `((row + border) * headings + heading) * stride + column + border`."""

    lengths: NDArray[np.float64]
    """By heading, action and outcome: the metres that top speed would cover meanwhile."""
    distances: NDArray[np.float64]
    """The metres that it does cover, or would have but for a bump."""
    limits: NDArray[np.float32]
    """Each cell's speed limit; empty if there are none."""
    stride: int
    border: int
    max_speed: float
    bump_cost: float
    """As in the model."""


@inline
def locate(timing: Timing, state: int) -> tuple[int, float]:
    """A state's heading, and the seconds that its speed limit allows for a metre."""
    if len(timing.lengths) == 1 and not timing.limits.size:
        return 0, 0.0
    line = np.uint64(state) // np.uint64(timing.stride)
    heading = int(np.int64(line % np.uint64(len(timing.lengths))))
    if not timing.limits.size:
        return heading, 0.0
    row, column = np.int64(line) // len(timing.lengths), state - np.int64(line) * timing.stride
    return heading, 1.0 / timing.limits[row - timing.border, column - timing.border]


@inline
def duration(timing: Timing, heading: int, action: int, index: int, pace: float) -> float:
    unlimited = timing.lengths[heading, action, index] / timing.max_speed
    return max(unlimited, timing.distances[heading, action, index] * pace)


@inline
def means(
    model: Model, timing: Timing, state: int, action: int
) -> tuple[float, float, float, float]:
    """An action's cost without its bumps, its length, its seconds, and its chance of a bump."""
    heading, pace = locate(timing, state)
    length = seconds = bump = 0.0
    for index in range(outcome_count(model, state, action)):
        successor, probability = outcome(model, state, action, index)
        length += probability * timing.lengths[heading, action, index]
        seconds += probability * duration(timing, heading, action, index, pace)
        bump += probability * (successor == state)
    return action_cost(model, state, action) - bump * timing.bump_cost, length, seconds, bump
