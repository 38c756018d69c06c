"""The kernels of the wave's lower bound, which is the answer to an easier problem.

In it the robot may stop in any cell and pay the cell's ceiling: the rim's key, less the cell's
distance to the robot. Tiles near the rim are copied, capped at their ceilings, settled again, and
then put back.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.mdp.jit import inline, kernel, vectorised
from rtdp_planner.models.grid.bounds import Distance, length
from rtdp_planner.models.grid.front import Front, clear, first_cell, neighbour, wake, woken
from rtdp_planner.models.grid.tiles import Sheet
from rtdp_planner.models.runs import ALL_LINES, LINE, Run, at, least, most, put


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
    across = 2.0 * LINE * (robot.step + robot.corner)
    clear(trial)
    for tile in woken(front):
        if front.opened[tile]:
            row, column = first_cell(front, tile)
            near = front.tiles[tile]["high"] + length(robot, row, column) + across >= rim
            if near and _straddles(sheet, robot, rim, row, column):
                wake(trial, tile, ALL_LINES, ALL_LINES, front.tiles[tile]["low"])


@vectorised
def _straddles(sheet: Sheet, robot: Distance, rim: float, top: int, left: int) -> bool:
    under = over = False
    for row in range(top - 1, top + LINE + 1):
        line = Run(sheet.values, row * sheet.model.stride + left - 1)
        for x in range(len(sheet.scratch.cells) + 2):
            key = at(line, x) + length(robot, row, left - 1 + x)
            under, over = under | (key < rim), over | ((key >= rim) & (key < math.inf))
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
def _ceiling(robot: Distance, rim: float, row: int, column: int) -> float:
    return most(rim - length(robot, row, column), 0.0)


@vectorised
def _cap(sheet: Sheet, front: Front, undo: Undo, robot: Distance, rim: float, tile: int) -> None:
    slot = undo.tiles[0]
    undo.tiles[0], undo.tiles[slot], undo.saved[tile] = slot + 1, tile, True
    top, left = first_cell(front, tile)
    for y in range(LINE):
        first = (top + y) * sheet.model.stride + left
        line, cells = Run(sheet.values, first), Run(sheet.model.cells, first)
        copy = Run(undo.values, (slot * LINE + y) * LINE)
        for x in range(len(sheet.scratch.cells)):
            value, ceiling = at(line, x), _ceiling(robot, rim, top + y, left + x)
            put(copy, x, value)
            put(line, x, least(value, ceiling) if at(cells, x) else value)


@kernel
def restore(sheet: Sheet, trial: Front, undo: Undo, robot: Distance, rim: float) -> float:
    """Put the tiles back. Returns the least key of a value that was not its copy's, or `rim`."""
    lowest = rim
    for slot in range(1, undo.tiles[0]):
        tile = undo.tiles[slot]
        top, left = first_cell(trial, tile)
        undo.saved[tile] = False
        for y in range(LINE):
            line = Run(sheet.values, (top + y) * sheet.model.stride + left)
            copy = Run(undo.values, (slot * LINE + y) * LINE)
            if trial.opened[tile]:
                lowest = _least_change(sheet, line, copy, robot, top + y, left, lowest)
            for x in range(len(sheet.scratch.cells)):
                put(line, x, at(copy, x))
    undo.tiles[0] = 1
    return lowest


@vectorised
def _least_change(
    sheet: Sheet, line: Run, copy: Run, robot: Distance, row: int, left: int, lowest: float
) -> float:
    # Few lines lower it, and to look whether one does is SIMD.
    lowers = False
    for x in range(len(sheet.scratch.cells)):
        lowers |= (at(line, x) != at(copy, x)) & (
            at(line, x) + length(robot, row, left + x) < lowest
        )
    for x in range(LINE if lowers else 0):
        if at(line, x) != at(copy, x):
            lowest = least(lowest, at(line, x) + length(robot, row, left + x))
    return lowest
