"""The wave's kernels: which tile to settle next, and what each tile holds."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.mapping.directions import STEPS
from rtdp_planner.mdp.heap import Heap, pop, push
from rtdp_planner.mdp.jit import inline, kernel, vectorised
from rtdp_planner.models.grid.tiles import Sheet, fetch, settle, spread
from rtdp_planner.models.runs import ALL_LINES, LINE, Real, Run, at, least, most, put

TILE = np.dtype(
    [
        # The rows and columns whose neighbours have moved since they were backed up.
        ("rows", "i8"),
        ("columns", "i8"),
        # The finite values of the tile with its border, and how many of its own cells have one.
        ("low", "f8"),
        ("high", "f8"),
        ("count", "i4"),
        ("surveyed", "?"),
    ],
    align=True,
)
_NONE, _ZERO = np.float32(math.inf), np.float32(0.0)


class Front(NamedTuple):
    """The tiles, row by row. A tile is pending while its key is finite."""

    keys: NDArray[np.float64]
    """The least value that has moved on the tile's border."""
    opened: NDArray[np.bool_]
    tiles: NDArray[Any]
    width: int

    @classmethod
    def of(cls, height: int, width: int) -> "Front":
        count = height * width
        return cls(np.full(count, math.inf), np.zeros(count, bool), np.zeros(count, TILE), width)

    def wake_opened(self) -> None:
        """Have every line of every opened tile backed up."""
        tiles = np.flatnonzero(self.opened)
        self.keys[tiles] = np.nan_to_num(self.tiles["low"][tiles])
        self.tiles["rows"][tiles] = self.tiles["columns"][tiles] = ALL_LINES


class Undo(NamedTuple):
    """Copies of tiles as they were when first opened. `tiles[0]` is their number plus one."""

    tiles: NDArray[np.int64]
    values: NDArray[Any]


@kernel
def advance(
    sheet: Sheet, front: Front, heap: Heap, undo: Undo, watch: int, margin: float, fuel: int
) -> tuple[bool, int]:
    """Settle pending tiles in order of value, opening none that is `margin` beyond `watch`.

    Returns whether all opened tiles are at rest, and how many lines were backed up.
    """
    for tile, key in enumerate(front.keys):
        if key < math.inf:
            push(heap, tile, key)
    backups = 0
    at_rest = True
    while heap.items[0]:
        tile = pop(heap)
        key, record = front.keys[tile], front.tiles[tile]
        if not front.opened[tile] and key >= sheet.values[watch] + margin:
            continue
        if backups >= fuel:
            at_rest = False
            continue
        corner = _corner(sheet, front, tile)
        if not front.opened[tile]:
            fetch(sheet, corner)
            if len(undo.values):
                _save(sheet, undo, tile, corner)
        rows, columns, settled, made = settle(sheet, corner, record["rows"], record["columns"])
        backups += made
        front.opened[tile], front.keys[tile] = True, math.inf
        record["rows"], record["columns"], record["surveyed"] = 0, 0, False
        if not settled:
            _wake(front, heap, tile, ALL_LINES, ALL_LINES, key)
        if rows:
            _wake_neighbours(sheet, front, heap, tile, rows, columns)
    return at_rest, backups


@inline
def _corner(sheet: Sheet, front: Front, tile: int) -> int:
    row, column = divmod(tile, front.width)
    return (row * LINE + 1) * sheet.model.stride + column * LINE + 1


@inline
def _wake(front: Front, heap: Heap, tile: int, rows: int, columns: int, key: float) -> None:
    front.tiles[tile]["rows"] |= rows
    front.tiles[tile]["columns"] |= columns
    front.keys[tile] = min(front.keys[tile], key)
    push(heap, tile, front.keys[tile])


@inline
def _wake_neighbours(
    sheet: Sheet, front: Front, heap: Heap, tile: int, rows: int, columns: int
) -> None:
    """Wake each tile beside an edge or a corner on which values may have moved."""
    stride, last = sheet.model.stride, LINE - 1
    corner = _corner(sheet, front, tile)
    for up, right in STEPS:
        other = tile + up * front.width + right
        row, column = last * (up > 0), last * (right > 0)
        edge_rows = rows & (1 << row) if up else rows
        edge_columns = columns & (1 << column) if right else columns
        on_map = 0 <= other < len(front.keys) and 0 <= tile % front.width + right < front.width
        if not (edge_rows and edge_columns and on_map):
            continue
        edge = Run(sheet.values, corner + row * stride + column)
        moved, step = (edge_rows, stride) if not up else (1, 0) if right else (edge_columns, 1)
        key = _NONE
        for index in range(LINE if step else 1):
            key = least(key, at(edge, index * step) if moved >> index & 1 else _NONE)
        if key < math.inf:
            dirty_rows = 1 << (last - row) if up else spread(edge_rows)
            dirty_columns = 1 << (last - column) if right else spread(edge_columns)
            _wake(front, heap, other, dirty_rows, dirty_columns, key)


@kernel
def survey(sheet: Sheet, front: Front) -> tuple[float, int]:
    """Bring the opened tiles' records up to date. Returns the largest value, and their number."""
    highest, total = 0.0, 0
    for tile, opened in enumerate(front.opened):
        if opened:
            record = front.tiles[tile]
            if not record["surveyed"]:
                _measure(sheet, _corner(sheet, front, tile), record)
            highest, total = max(highest, record["high"]), total + record["count"]
    return highest, total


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
        count += finite if 0 <= row < LINE else 0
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
    """Forget the values from `level` up, and wake the tiles from which they grow again."""
    for tile, key in enumerate(front.keys):
        record = front.tiles[tile]
        if level <= key < math.inf:
            front.keys[tile], record["rows"], record["columns"] = math.inf, 0, 0
        if not front.opened[tile]:
            continue
        # A pending tile's border has moved since it was surveyed.
        record["surveyed"] &= key == math.inf
        if level and not record["surveyed"]:
            _measure(sheet, _corner(sheet, front, tile), record)
    for tile, opened in enumerate(front.opened):
        record = front.tiles[tile]
        if opened and (not level or record["high"] >= level):
            _erase(sheet, _corner(sheet, front, tile), level)
            front.opened[tile], record["surveyed"] = record["low"] < level, False
            if front.opened[tile]:
                _wake_whole(front, tile, record["low"])
    for goal in goals:
        sheet.values[goal] = 0.0
        row, column = divmod(goal - sheet.model.stride - 1, sheet.model.stride)
        for y in range(max(row - 1, 0) // LINE, (row + 1) // LINE + 1):
            for x in range(max(column - 1, 0) // LINE, min((column + 1) // LINE + 1, front.width)):
                if y * front.width < len(front.keys):
                    # Opened now, so that it is erased even if the wave never runs.
                    front.opened[y * front.width + x] = True
                    _wake_whole(front, y * front.width + x, 0.0)


@inline
def _wake_whole(front: Front, tile: int, key: float) -> None:
    record = front.tiles[tile]
    front.keys[tile], record["rows"], record["columns"] = key, ALL_LINES, ALL_LINES


@vectorised
def _erase(sheet: Sheet, corner: int, level: float) -> None:
    for row in range(LINE):
        line = Run(sheet.values, corner + row * sheet.model.stride)
        for x in range(len(sheet.scratch.cells)):
            put(line, x, at(line, x) if at(line, x) < level else _NONE)


@kernel
def wake_across(front: Front, target: Front, level: float) -> None:
    """Reset `target` to wake the opened tiles in which a value under `level` may meet one over."""
    for tile, opened in enumerate(front.opened):
        record = front.tiles[tile]
        target.keys[tile], target.opened[tile] = math.inf, False
        target.tiles[tile]["rows"] = target.tiles[tile]["columns"] = 0
        if opened and record["low"] < level <= record["high"]:
            _wake_whole(target, tile, 0.0)


@inline
def _save(sheet: Sheet, undo: Undo, tile: int, corner: int) -> None:
    slot = undo.tiles[0]
    undo.tiles[0], undo.tiles[slot] = slot + 1, tile
    for row in range(LINE):
        line = Run(sheet.values, corner + row * sheet.model.stride)
        copy = Run(undo.values, (slot * LINE + row) * LINE)
        for x in range(len(sheet.scratch.cells)):
            put(copy, x, at(line, x))


@kernel
def restore(sheet: Sheet, front: Front, undo: Undo) -> float:
    """Put the saved tiles back, and return the least value that differed from its copy."""
    lows = sheet.scratch.spare[:LINE]
    lows[:] = _NONE
    for slot in range(1, undo.tiles[0]):
        corner = _corner(sheet, front, undo.tiles[slot])
        for row in range(LINE):
            line = Run(sheet.values, corner + row * sheet.model.stride)
            copy = Run(undo.values, (slot * LINE + row) * LINE)
            for x in range(len(sheet.scratch.cells)):
                value, saved = at(line, x), at(copy, x)
                lows[x] = least(lows[x], value if value != saved else _NONE)
                put(line, x, saved)
    undo.tiles[0] = 1
    lowest = math.inf
    for low in lows:
        lowest = min(lowest, low)
    return lowest
