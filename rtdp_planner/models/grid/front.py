"""The wave's main kernel: which tile to settle next.

A tile's key is the least, over the values that have moved on its border, of the value plus the
distance to the robot. So the wave heads for the robot, as A* does. But among tiles of about the
same key the lowest values go first, since a tile that is settled before the one that feeds it must
be settled again.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, subroutine
from rtdp_planner.jit.simd import (
    Vector,
    converted,
    count,
    counting,
    filled,
    flags_of,
    gather,
    largest,
    least,
    load,
    most,
    smallest,
    where,
)
from rtdp_planner.mapping.directions import STEPS
from rtdp_planner.mdp.heap import Heap, pop, push
from rtdp_planner.models.grid.bounds import Distance, length
from rtdp_planner.models.grid.tiles import ValueGrid, fetch, settle
from rtdp_planner.models.runs import ALL_LINES, LINE, spread

TILE = np.dtype(
    [
        # The rows and columns whose neighbours have moved since they were backed up.
        ("rows", "i8"),
        ("columns", "i8"),
        # While it is pending, the least value that has moved on its border.
        ("entry", "f8"),
        # The tile's least and greatest value, and how many it has.
        ("low", "f8"),
        ("high", "f8"),
        ("count", "i4"),
        # For the harder problem: whether it was written since it was copied, and its highest value.
        ("changed", "?"),
        ("ceiling", "f8"),
    ],
    align=True,
)


class Front(NamedTuple):
    """The tiles, row by row. A tile is pending while its key is finite."""

    keys: NDArray[np.float64]
    opened: NDArray[np.bool_]
    tiles: NDArray[Any]
    span: NDArray[np.int64]
    """The first scheduled tile, and one past the last: all that kernels look through."""
    width: int

    @classmethod
    def of(cls, height: int, width: int) -> "Front":
        size = height * width
        keys, opened, tiles = np.full(size, math.inf), np.zeros(size, bool), np.zeros(size, TILE)
        tiles["low"] = tiles["ceiling"] = math.inf
        return cls(keys, opened, tiles, np.array([size, 0], np.int64), width)

    def lowest_pending(self) -> float:
        """The least value in a pending tile."""
        return float(self.tiles["low"][self.opened & (self.keys < math.inf)].min(initial=math.inf))

    def schedule_opened(self) -> None:
        """Have every line of every opened tile backed up."""
        tiles = np.flatnonzero(self.opened)
        self.keys[tiles] = self.tiles["entry"][tiles] = np.nan_to_num(self.tiles["low"][tiles])
        self.tiles["rows"][tiles] = self.tiles["columns"][tiles] = ALL_LINES


@subroutine
def advance(
    grid: ValueGrid,
    front: Front,
    heap: Heap,
    robot: Distance,
    watch: int,
    margin: float,
    backup_budget: int,
) -> tuple[bool, int]:
    """Settle pending tiles by their keys, opening none that is `margin` beyond `watch`'s value.

    Returns whether all opened tiles have converged, and how many lines were backed up.
    """
    for tile in scheduled(front):
        if front.keys[tile] < math.inf:
            _queue(grid, front, heap, tile)
    backups = 0
    converged = True
    while heap.items[0]:
        tile = pop(heap)
        key, record = front.keys[tile], front.tiles[tile]
        if not (front.opened[tile] or key < grid.values[watch] + margin):
            continue
        if backups >= backup_budget:
            converged = False
            continue
        corner = corner_of(grid, front, tile)
        if not front.opened[tile]:
            fetch(grid, corner)
        rows, columns, settled, made = settle(
            grid, corner, record["rows"], record["columns"], record["ceiling"]
        )
        backups += made
        front.opened[tile], front.keys[tile] = True, math.inf
        record["rows"] = record["columns"] = 0
        if not settled:
            schedule(front, tile, ALL_LINES, ALL_LINES, key, record["entry"])
            _queue(grid, front, heap, tile)
        if rows:
            measure(grid, corner, record)
            _schedule_neighbours(grid, front, heap, robot, tile, rows, columns)
    return converged, backups


@inline
def rekey(grid: ValueGrid, front: Front, robot: Distance) -> None:
    """Key the pending tiles anew from their borders, and drop unopened ones that have none."""
    for tile in scheduled(front):
        old = front.keys[tile]
        if old < math.inf:
            row, column = first_cell(front, tile)
            key = entry = math.inf
            for side in (-1, LINE):
                for top, left in (
                    (row, column + side),
                    (row + side, column - 1),
                    (row + side, column + 1),
                ):
                    edge = _edge_key(grid, robot, top, left, top == row, ALL_LINES)
                    key, entry = min(key, edge[0]), min(entry, edge[1])
            if key < math.inf or not front.opened[tile]:
                front.keys[tile], front.tiles[tile]["entry"] = key, entry


@subroutine
def measure(grid: ValueGrid, corner: int, record: Any) -> None:
    """Bring a tile's record up to date."""
    low = load(grid.values, corner)
    high, total = filled(0.0, low), 0
    for row in range(LINE):
        line = load(grid.values, corner + row * grid.model.stride)
        low, high = least(low, line), most(high, where(line < math.inf, line, 0.0))
        total += count(line < math.inf)
    record["low"], record["high"] = smallest(low), largest(high)
    record["count"], record["changed"] = total, True


@inline
def scheduled(front: Front) -> range:
    return range(front.span[0], front.span[1])


@inline
def clear(front: Front) -> None:
    """Leave no tile opened or pending."""
    for tile in scheduled(front):
        front.keys[tile], front.opened[tile] = math.inf, False
        front.tiles[tile]["rows"] = front.tiles[tile]["columns"] = 0
    front.span[0], front.span[1] = len(front.keys), 0


@inline
def first_cell(front: Front, tile: int) -> tuple[int, int]:
    """The row and column of a tile's south-west cell, counted from the blocked border."""
    row, column = divmod(tile, front.width)
    return row * LINE + 1, column * LINE + 1


@inline
def corner_of(grid: ValueGrid, front: Front, tile: int) -> int:
    row, column = first_cell(front, tile)
    return row * grid.model.stride + column


@inline
def neighbour(front: Any, tile: int, up: int, right: int) -> int:
    """The tile beside another; -1 off the map."""
    other = tile + up * front.width + right
    on_map = 0 <= other < len(front.keys) and 0 <= tile % front.width + right < front.width
    return other if on_map else -1


@inline
def schedule(front: Front, tile: int, rows: int, columns: int, key: float, entry: float) -> None:
    record = front.tiles[tile]
    record["rows"] |= rows
    record["columns"] |= columns
    record["entry"] = min(record["entry"], entry) if front.keys[tile] < math.inf else entry
    front.keys[tile] = min(front.keys[tile], key)
    front.span[0], front.span[1] = min(front.span[0], tile), max(front.span[1], tile + 1)


@inline
def schedule_around(front: Front, tile: int, key: float) -> None:
    """Schedule a tile, and the edges of its opened neighbours that face it."""
    schedule(front, tile, ALL_LINES, ALL_LINES, key, key)
    for up, right in STEPS:
        other = neighbour(front, tile, up, right)
        if other >= 0 and front.opened[other]:
            schedule(front, other, facing(up, ALL_LINES), facing(right, ALL_LINES), key, key)


@inline
def _queue(grid: ValueGrid, front: Front, heap: Heap, tile: int) -> None:
    """By bands of keys that are half a tile wide, and within a band by value."""
    band, entry = 2 * front.keys[tile] / (LINE * grid.model.resolution), front.tiles[tile]["entry"]
    push(heap, tile, np.floor(band) + entry / (entry + 1.0))


@inline
def _schedule_neighbours(
    grid: ValueGrid, front: Front, heap: Heap, robot: Distance, tile: int, rows: int, columns: int
) -> None:
    """Schedule each tile beside an edge or a corner on which values may have moved."""
    (first_row, first_column), last = first_cell(front, tile), LINE - 1
    for up, right in STEPS:
        row, column = last * (up > 0), last * (right > 0)
        edge_rows = rows & (1 << row) if up else rows
        edge_columns = columns & (1 << column) if right else columns
        other = neighbour(front, tile, up, right) if edge_rows and edge_columns else -1
        if other < 0:
            continue
        if up:
            key, entry = _edge_key(grid, robot, first_row + row, first_column, False, edge_columns)
        else:
            key, entry = _edge_key(grid, robot, first_row, first_column + column, True, edge_rows)
        if key < math.inf:
            if not front.opened[other] and front.keys[other] == math.inf:
                # Once now, to bring it from memory, and again at its turn, into the first cache.
                fetch(grid, corner_of(grid, front, other))
            schedule(front, other, facing(up, edge_rows), facing(right, edge_columns), key, entry)
            _queue(grid, front, heap, other)


@inline
def facing(side: int, moved: int) -> int:
    """The lines next to a tile's `moved` ones, in the tile before it (-1), beside it or after."""
    return spread(moved) if side == 0 else 1 if side > 0 else 1 << (LINE - 1)


@inline
def keys_along(values: Vector, robot: Distance, row: Any, column: Any) -> Vector:
    """The keys of a line of cells, whose row or column is a vector."""
    away = length(robot, row, column)
    return converted(values, away) + away


@subroutine
def _edge_key(
    grid: ValueGrid, robot: Distance, row: int, column: int, upward: bool, chosen: int
) -> tuple[float, float]:
    """The least key and value of the chosen cells in a line that runs north or east."""
    stride, among = grid.model.stride, flags_of(chosen)
    if upward:
        values = where(among, gather(grid.values, row * stride + column, stride), math.inf)
        keys = keys_along(values, robot, row + counting(), column)
    else:
        values = where(among, load(grid.values, row * stride + column), math.inf)
        keys = keys_along(values, robot, row, column + counting())
    return smallest(keys), np.float64(smallest(values))
