"""Which states have a way to the goal, and keeping the robot among them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import kernel
from rtdp_planner.jit.simd import bits, load, store, where
from rtdp_planner.models.grid.model import SEEN, GridModel, offset
from rtdp_planner.models.runs import LINE
from rtdp_planner.solvers.base import States


@kernel
def flood(model: GridModel, goals: States, queue: States, turn: int) -> int:
    """Search backward along every `turn`-th direction until the queue is full.

    Returns the number of states found.
    """
    cells, count, head = model.cells, len(goals), 0
    for index, goal in enumerate(goals):
        queue[index] = goal
        cells[goal] |= SEEN
    while head < count <= len(queue) - 8:
        state = queue[head]
        head += 1
        for direction in range(0, 8, turn):
            source = np.uint64(state - offset(model, direction))
            if cells[source] & (SEEN | 1 << direction) == 1 << direction:
                queue[count] = source
                cells[source] |= SEEN
                count += 1
    for state in queue[:count]:
        cells[state] &= ~SEEN
    return count


@kernel
def block_dead_ends(model: GridModel, values: NDArray[Any]) -> tuple[int, int]:
    """Block each outcome from a state with a finite value into one without.

    Returns the first row of the map that changed, and one past the last.
    """
    stride, height = model.stride, len(values) // model.stride - 2
    lowest, beyond = height, 0
    for row in range(height):
        for first in range((row + 1) * stride + 1, (row + 2) * stride - LINE, LINE):
            words, known = load(model.cells, first), load(values, first) < math.inf
            kept = words
            for direction in range(0, 8, model.turn):
                trapped = known & (load(values, first + offset(model, direction)) >= math.inf)
                kept = where(trapped, kept & ~(1 << direction), kept)
            if bits(kept != words):
                store(model.cells, first, kept)
                lowest, beyond = min(lowest, row), row + 1
    return lowest, beyond
