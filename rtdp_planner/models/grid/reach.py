"""Listing the states that have a way to the goal."""

import numpy as np

from rtdp_planner.jit.decorators import kernel
from rtdp_planner.models.grid.model import SEEN, GridModel, offset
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
        cells[state] &= ~np.uint32(SEEN)
    return count
