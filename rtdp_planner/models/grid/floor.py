"""The kernels of the wave's lower bound, which is the answer to an easier problem.

In it the robot may stop in any cell and pay the cell's ceiling: the rim's key, less the cell's
distance to the robot. Tiles near the rim are copied, capped at their ceilings, settled again, and
then put back.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, kernel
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
    wake,
    woken,
)
from rtdp_planner.models.grid.tiles import Sheet
from rtdp_planner.models.runs import ALL_LINES, LINE


class Undo(NamedTuple):
    """Copies of tiles. `tiles[0]` is their number plus one."""

    tiles: NDArray[np.int64]
    saved: NDArray[np.bool_]
    values: NDArray[Any]

    @classmethod
    def of(cls, count: int, real: Any) -> "Undo":
        # Room for every tile, but only the pages that the rim fills are ever lent.
        values = np.empty((count + 1) * LINE * LINE, real)
        return cls(np.ones(count + 1, np.int64), np.zeros(count, bool), values)


@kernel
def wake_rim(sheet: Sheet, front: Front, trial: Front, robot: Distance, rim: float) -> None:
    """Reset `trial` to wake the tiles in which a value under its ceiling may meet one over it."""
    # How far a key in the tile, or a step from it, may be from the highest value at its corner.
    reach = (LINE + 1) * (robot.step + robot.corner) + sheet.terms.detour
    clear(trial)
    for tile in woken(front):
        if front.opened[tile]:
            row, column = first_cell(front, tile)
            near = front.tiles[tile]["high"] + length(robot, row, column) + reach >= rim
            if near and _straddles(sheet, robot, rim, row, column):
                low = front.tiles[tile]["low"]
                wake(trial, tile, ALL_LINES, ALL_LINES, low, low)


@inline
def _straddles(sheet: Sheet, robot: Distance, rim: float, top: int, left: int) -> bool:
    under = over = 0
    for row in range(top - 1, top + LINE + 1):
        for column in (left - 1, left + 1):
            line = load(sheet.values, row * sheet.model.stride + column)
            keys = keys_along(line, robot, row, column + counting())
            under, over = under | bits(keys < rim), over | bits((keys >= rim) & (keys < math.inf))
        if under and over:
            return True
    return False


@kernel
def cap_pending(sheet: Sheet, trial: Front, undo: Undo, robot: Distance, rim: float) -> bool:
    """Open the pending tiles, first copying and capping them and their neighbours.

    False if no tile was pending.
    """
    found = False
    for tile in woken(trial):
        if trial.keys[tile] < math.inf:
            found, trial.opened[tile] = True, True
            for up in range(-1, 2):
                for right in range(-1, 2):
                    other = neighbour(trial, tile, up, right)
                    if other >= 0 and not undo.saved[other]:
                        _cap(sheet, trial, undo, robot, rim, other)
    return found


@inline
def _cap(sheet: Sheet, front: Front, undo: Undo, robot: Distance, rim: float, tile: int) -> None:
    slot = undo.tiles[0]
    undo.tiles[0], undo.tiles[slot], undo.saved[tile] = slot + 1, tile, True
    top, left = first_cell(front, tile)
    for y in range(LINE):
        first = (top + y) * sheet.model.stride + left
        line, ceiling = load(sheet.values, first), rim - length(robot, top + y, left + counting())
        store(undo.values, (slot * LINE + y) * LINE, line)
        capped = least(line, converted(most(ceiling, 0.0), line))
        store(sheet.values, first, where(load(sheet.model.cells, first) != 0, capped, line))


@kernel
def exchange(sheet: Sheet, trial: Front, undo: Undo) -> None:
    """Swap the capped tiles with their copies, to set an unfinished proof aside or to resume it."""
    for slot in range(1, undo.tiles[0]):
        top, left = first_cell(trial, undo.tiles[slot])
        for y in range(LINE):
            first, saved = (top + y) * sheet.model.stride + left, (slot * LINE + y) * LINE
            line = load(sheet.values, first)
            store(sheet.values, first, load(undo.values, saved))
            store(undo.values, saved, line)


@kernel
def restore(sheet: Sheet, trial: Front, undo: Undo, robot: Distance, rim: float) -> float:
    """Put the tiles back. Returns the least key of a value that was not its copy's, or `rim`."""
    lowest = filled(rim, counting())
    for slot in range(1, undo.tiles[0]):
        tile = undo.tiles[slot]
        top, left = first_cell(trial, tile)
        undo.saved[tile] = False
        for y in range(LINE):
            first = (top + y) * sheet.model.stride + left
            copy = load(undo.values, (slot * LINE + y) * LINE)
            if trial.opened[tile]:
                line = load(sheet.values, first)
                keys = keys_along(line, robot, top + y, left + counting())
                lowest = least(lowest, where(line != copy, keys, math.inf))
            store(sheet.values, first, copy)
    undo.tiles[0] = 1
    return float(smallest(lowest))
