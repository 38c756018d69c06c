"""The wave's lower bound, which is the answer to an easier problem.

In it the robot may stop in any cell and pay the cell's cutoff: the frontier's key, less the cell's
distance to the robot. Tiles near the frontier are copied, capped at their cutoffs, settled again,
and then put back.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, subroutine
from rtdp_planner.jit.simd import (
    bits,
    converted,
    counting,
    filled,
    least,
    load,
    most,
    smallest,
    store,
    where,
)
from rtdp_planner.models.grid.bounds import Distance, length
from rtdp_planner.models.grid.front import (
    Front,
    clear,
    first_cell,
    keys_along,
    neighbour,
    schedule,
    scheduled,
)
from rtdp_planner.models.grid.tiles import ValueGrid
from rtdp_planner.models.runs import ALL_LINES, LINE


class Undo(NamedTuple):
    """Copies of tiles. `tiles[0]` is their number plus one."""

    tiles: NDArray[np.int64]
    saved: NDArray[np.bool_]
    values: NDArray[Any]

    @classmethod
    def of(cls, count: int, real: Any) -> "Undo":
        # Room for every tile, but only the pages that the frontier fills take up memory.
        values = np.empty((count + 1) * LINE * LINE, real)
        return cls(np.ones(count + 1, np.int64), np.zeros(count, bool), values)


@inline
def schedule_frontier(
    grid: ValueGrid, front: Front, scratch: Front, robot: Distance, frontier: float, depth: float
) -> None:
    """Reset `scratch` to hold the tiles in which a value under its cutoff may meet one over it."""
    # How far a key in the tile, or a step from it, may be from the highest value at its corner.
    reach = (LINE + 1) * (robot.step + robot.corner) + depth
    clear(scratch)
    for tile in scheduled(front):
        if front.opened[tile]:
            row, column = first_cell(front, tile)
            if front.tiles[tile]["high"] + length(robot, row, column) + reach >= frontier:
                rows, columns = _straddling(grid, robot, frontier, row, column)
                if rows:
                    low = front.tiles[tile]["low"]
                    schedule(scratch, tile, rows, columns, low, low)


@inline
def _straddling(
    grid: ValueGrid, robot: Distance, frontier: float, top: int, left: int
) -> tuple[int, int]:
    """The rows and columns of the cells that have keys on both sides of the frontier about them."""
    rows = columns = under = over = last_under = last_over = 0
    # In the values' own type, which is quicker, and so with room for its rounding.
    offsets, room = converted(counting(), load(grid.values, 0)), 1e-6 * frontier
    for y in range(-1, LINE + 1):
        low = high = 0
        for x in (0, 2):
            first = (top + y) * grid.model.stride + left + x - 1
            keys = load(grid.values, first) + length(robot, top + y, left + x - 1 + offsets)
            low |= bits(keys < frontier + room) << x
            high |= bits((keys >= frontier - room) & (load(grid.model.cells, first) != 0)) << x
        low, high = low | low >> 1 | low >> 2, high | high >> 1 | high >> 2
        # `under` and `over` hold the two rows before this one.
        both = (under | low) & (over | high) & ALL_LINES if y > 0 else 0
        rows, columns = rows | (both != 0) << max(y - 1, 0), columns | both
        under, over, last_under, last_over = last_under | low, last_over | high, low, high
    return rows, columns


@inline
def cap_pending(
    grid: ValueGrid, scratch: Front, undo: Undo, robot: Distance, frontier: float
) -> bool:
    """Open the pending tiles, first copying and capping them and their neighbours.

    False if no tile was pending.
    """
    found = False
    for tile in scheduled(scratch):
        if scratch.keys[tile] < math.inf:
            found, scratch.opened[tile] = True, True
            for up in range(-1, 2):
                for right in range(-1, 2):
                    other = neighbour(scratch, tile, up, right)
                    if other >= 0 and not undo.saved[other]:
                        _cap(grid, scratch, undo, robot, frontier, other)
    return found


@inline
def _cap(
    grid: ValueGrid, front: Front, undo: Undo, robot: Distance, frontier: float, tile: int
) -> None:
    slot = undo.tiles[0]
    undo.tiles[0], undo.tiles[slot], undo.saved[tile] = slot + 1, tile, True
    top, left = first_cell(front, tile)
    for y in range(LINE):
        first = (top + y) * grid.model.stride + left
        line, cutoff = (
            load(grid.values, first),
            frontier - length(robot, top + y, left + counting()),
        )
        store(undo.values, (slot * LINE + y) * LINE, line)
        capped = least(line, converted(most(cutoff, 0.0), line))
        store(grid.values, first, where(load(grid.model.cells, first) != 0, capped, line))


@subroutine
def exchange(grid: ValueGrid, scratch: Front, undo: Undo) -> None:
    """Swap the capped tiles with their copies, to set an unfinished proof aside or to resume it."""
    for slot in range(1, undo.tiles[0]):
        top, left = first_cell(scratch, undo.tiles[slot])
        for y in range(LINE):
            first, saved = (top + y) * grid.model.stride + left, (slot * LINE + y) * LINE
            line = load(grid.values, first)
            store(grid.values, first, load(undo.values, saved))
            store(undo.values, saved, line)


@inline
def restore(grid: ValueGrid, scratch: Front, undo: Undo, robot: Distance, frontier: float) -> float:
    """Put the tiles back. Returns the least key at which a value changed, or `frontier`."""
    lowest = filled(frontier, counting())
    for slot in range(1, undo.tiles[0]):
        tile = undo.tiles[slot]
        top, left = first_cell(scratch, tile)
        undo.saved[tile] = False
        for y in range(LINE):
            first = (top + y) * grid.model.stride + left
            copy = load(undo.values, (slot * LINE + y) * LINE)
            if scratch.opened[tile]:
                line = load(grid.values, first)
                keys = keys_along(line, robot, top + y, left + counting())
                lowest = least(lowest, where(line != copy, keys, math.inf))
            store(grid.values, first, copy)
    undo.tiles[0] = 1
    return float(smallest(lowest))
