"""Reading the wave's tiles, and forgetting their values."""

import math

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, kernel
from rtdp_planner.jit.simd import (
    converted,
    counting,
    load,
    store,
    where,
)
from rtdp_planner.models.grid.bounds import Distance
from rtdp_planner.models.grid.front import (
    Front,
    clear,
    corner_of,
    first_cell,
    keys_along,
    measure,
    rekey,
    schedule,
    schedule_around,
    scheduled,
)
from rtdp_planner.models.grid.tiles import ValueGrid
from rtdp_planner.models.runs import ALL_LINES, LINE


@inline
def summary(front: Front) -> tuple[float, int, float]:
    """The largest value, how many values there are, and the least key of an unopened tile."""
    highest, total, frontier = 0.0, 0, math.inf
    for tile in scheduled(front):
        if front.opened[tile]:
            record = front.tiles[tile]
            highest, total = max(highest, record["high"]), total + record["count"]
        else:
            frontier = min(frontier, front.keys[tile])
    return highest, total, frontier


@kernel
def forget_from(grid: ValueGrid, front: Front, level: float, goals: NDArray[np.int64]) -> None:
    """Forget the values from `level` up, and schedule the tiles from which they grow again.

    Unless `level` is 0, the keys then need making anew.
    """
    for tile in scheduled(front):
        record = front.tiles[tile]
        if front.opened[tile] and (not level or record["high"] >= level):
            corner = corner_of(grid, front, tile)
            _erase(grid, corner, level)
            front.opened[tile] = record["low"] < level
            record["low"], record["high"], record["count"] = math.inf, 0.0, 0
            record["changed"] = True
            if front.opened[tile]:
                measure(grid, corner, record)
            if level:
                schedule_around(front, tile, level)
    if not level:
        clear(front)
    for goal in goals:
        grid.values[goal] = 0.0
        row, column = divmod(goal - grid.model.stride - 1, grid.model.stride)
        for y in range(max(row - 1, 0) // LINE, (row + 1) // LINE + 1):
            for x in range(max(column - 1, 0) // LINE, min((column + 1) // LINE + 1, front.width)):
                if y * front.width < len(front.keys):
                    # Opened now, so that it is erased even if the wave never runs.
                    tile = y * front.width + x
                    front.opened[tile] = True
                    measure(grid, corner_of(grid, front, tile), front.tiles[tile])
                    schedule(front, tile, ALL_LINES, ALL_LINES, 0.0, 0.0)


@inline
def _erase(grid: ValueGrid, corner: int, level: float) -> None:
    for row in range(LINE):
        first = corner + row * grid.model.stride
        line = load(grid.values, first)
        store(grid.values, first, where(line < level, line, math.inf))


@kernel
def draw(
    grid: ValueGrid,
    front: Front,
    robot: Distance,
    keyed: bool,
    tiles: NDArray[np.int64],
    image: NDArray[np.float32],
) -> None:
    """Copy the values within the frontier, for rows of tiles. The others may still fall."""
    if not keyed:
        rekey(grid, front, robot)
    (height, width), frontier = tiles.shape, summary(front)[2]
    for index in range(height * width):
        up, right = divmod(index, width)
        top, left = first_cell(front, tiles[up, right])
        for y in range(LINE if front.opened[tiles[up, right]] else 0):
            first = ((up * LINE + y) * width + right) * LINE
            line = load(grid.values, (top + y) * grid.model.stride + left)
            blank, within = load(image, first), keys_along(line, robot, top + y, left + counting())
            store(image, first, where(within <= frontier, converted(line, blank), blank))
