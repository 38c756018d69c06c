"""Reading the wave's tiles, and forgetting their values."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.mdp.jit import kernel, vectorised
from rtdp_planner.models.grid.bounds import Distance, length
from rtdp_planner.models.grid.front import Front, clear, corner_of, first_cell, wake, woken
from rtdp_planner.models.grid.tiles import Sheet
from rtdp_planner.models.runs import ALL_LINES, LINE, Real, Run, at, least, most, put

_NONE, _ZERO = np.float32(math.inf), np.float32(0.0)


@kernel
def survey(sheet: Sheet, front: Front) -> tuple[float, int, float]:
    """Bring the opened tiles' records up to date.

    Returns the largest value, how many values there are, and the least key of an unopened tile.
    """
    highest, total, rim = 0.0, 0, math.inf
    for tile in woken(front):
        if front.opened[tile]:
            record = front.tiles[tile]
            # A pending tile's border may have moved since it was surveyed.
            if not record["surveyed"] or front.keys[tile] < math.inf:
                _measure(sheet, corner_of(sheet, front, tile), record)
            highest, total = max(highest, record["high"]), total + record["count"]
        else:
            rim = min(rim, front.keys[tile])
    return highest, total, rim


@vectorised
def _measure(sheet: Sheet, corner: int, record: Any) -> None:
    # A running least and most for each column, since those of a whole line would not be SIMD.
    lows, highs = Run(sheet.scratch.columns, 0), Run(sheet.scratch.spare, 0)
    lows.array[:LINE], highs.array[:LINE] = _NONE, _ZERO
    low, high, count = _NONE, _ZERO, 0
    for row in range(-1, LINE + 1):
        line = Run(sheet.values, corner + row * sheet.model.stride)
        finite = np.int32(0)
        for x in range(len(sheet.scratch.cells)):
            value = at(line, x)
            put(lows, x, least(at(lows, x), value))
            put(highs, x, most(at(highs, x), _finite(value)))
            finite = np.int32(finite + (value < _NONE))
        count += int(finite) if 0 <= row < LINE else 0
        west, east = at(line, -1), at(line, LINE)
        low, high = least(low, least(west, east)), most(high, most(_finite(west), _finite(east)))
    for x in range(LINE):
        low, high = least(low, at(lows, x)), most(high, at(highs, x))
    record["low"], record["high"], record["count"], record["surveyed"] = low, high, count, True


@vectorised
def _finite(value: Real) -> Real:
    return value if value < _NONE else _ZERO


@kernel
def rewind(sheet: Sheet, front: Front, level: float, goals: NDArray[np.int64]) -> None:
    """Forget the values from `level` up, and wake the tiles from which they grow again.

    Unless `level` is 0 the records must be up to date, and the keys then need making anew.
    """
    for tile in woken(front):
        record = front.tiles[tile]
        if front.opened[tile] and (not level or record["high"] >= level):
            _erase(sheet, corner_of(sheet, front, tile), level)
            front.opened[tile], record["surveyed"] = record["low"] < level, False
            if front.opened[tile]:
                wake(front, tile, ALL_LINES, ALL_LINES, record["low"])
    if not level:
        clear(front)
    for goal in goals:
        sheet.values[goal] = 0.0
        row, column = divmod(goal - sheet.model.stride - 1, sheet.model.stride)
        for y in range(max(row - 1, 0) // LINE, (row + 1) // LINE + 1):
            for x in range(max(column - 1, 0) // LINE, min((column + 1) // LINE + 1, front.width)):
                if y * front.width < len(front.keys):
                    # Opened now, so that it is erased even if the wave never runs.
                    front.opened[y * front.width + x] = True
                    wake(front, y * front.width + x, ALL_LINES, ALL_LINES, 0.0)


@vectorised
def _erase(sheet: Sheet, corner: int, level: float) -> None:
    for row in range(LINE):
        line = Run(sheet.values, corner + row * sheet.model.stride)
        for x in range(len(sheet.scratch.cells)):
            put(line, x, at(line, x) if at(line, x) < level else _NONE)


@kernel
def draw(
    sheet: Sheet, front: Front, robot: Distance, rim: float, image: NDArray[np.float32]
) -> None:
    """Copy the values that lie within the rim. A shorter way may still reach the others."""
    height, width = image.shape
    for tile in woken(front):
        top, left = first_cell(front, tile)
        for row in range(top, min(top + LINE, height + 1) if front.opened[tile] else top):
            for column in range(left, min(left + LINE, width + 1)):
                value = at(Run(sheet.values, row * sheet.model.stride), column)
                if value + length(robot, row, column) <= rim:
                    image[np.uint64(row - 1), np.uint64(column - 1)] = value
