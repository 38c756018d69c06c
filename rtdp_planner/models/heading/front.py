"""The heading wave's kernel: which tile to settle next, and moving it to and from its pages."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit import simd
from rtdp_planner.jit.decorators import inline, kernel, subroutine
from rtdp_planner.mapping.directions import STEPS
from rtdp_planner.mdp.heap import Heap, pop, push
from rtdp_planner.models.grid.front import neighbour
from rtdp_planner.models.heading.bounds import Cutoff, cutoff_at
from rtdp_planner.models.heading.lattice import HEADINGS, LONGEST, MOVES
from rtdp_planner.models.heading.model import HeadingModel, slip_at
from rtdp_planner.models.heading.window import (
    LARGEST,
    SIDE,
    UNKNOWN,
    Window,
    line_of,
    settle,
    shifted,
)
from rtdp_planner.models.runs import ALL_LINES, LINE, Run, at, put

GROW, CAP, RISE = range(3)
"""What the wave does: lower values; the same with unknowns at their cutoff; or withdraw them."""

_EDGE = (1 << LONGEST) - 1


class Pages(NamedTuple):
    """Lines of values. Pages below `shared` belong to another directory, and are copied first."""

    directory: NDArray[np.int32]
    pool: NDArray[Any]
    used: NDArray[np.int64]
    """How many pages of the pool are taken, and how many states have a value."""
    shared: int


class Front(NamedTuple):
    """The tiles, row by row. A tile is pending while its key is finite."""

    keys: NDArray[np.float64]
    dirty: NDArray[np.int64]
    """By tile and heading, the rows to back up."""
    flows: NDArray[np.int64]
    """The heading toward the neighbour that scheduled the tile with the least value."""
    opened: NDArray[np.bool_]
    pruned: NDArray[np.int64]
    """By tile and heading, the rows in which a cutoff has kept a value out."""
    width: int

    @classmethod
    def of(cls, height: int, width: int) -> "Front":
        count = height * width
        dirty, pruned = np.zeros((2, count, HEADINGS), np.int64)
        flows, opened = np.zeros(count, np.int64), np.zeros(count, bool)
        return cls(np.full(count, math.inf), dirty, flows, opened, pruned, width)

    def schedule(self, which: NDArray[Any], keys: float | NDArray[np.float64]) -> None:
        """Have every line of some tiles backed up."""
        self.keys[which], self.dirty[which] = keys, ALL_LINES

    def clear(self) -> None:
        self.dirty[self.keys < math.inf] = 0
        self.keys.fill(math.inf)
        self.pruned[self.opened] = 0
        self.opened.fill(False)

    def schedule_pruned(self, keys: NDArray[np.float64]) -> None:
        """Have just the lines that met a cutoff backed up."""
        tiles = np.flatnonzero(self.opened)
        tiles = tiles[self.pruned[tiles].any(axis=1)]
        self.dirty[tiles] |= self.pruned[tiles]
        self.keys[tiles], self.pruned[tiles] = keys[tiles], 0


@kernel
def advance(
    model: HeadingModel,
    window: Window,
    pages: Pages,
    cutoff: Cutoff,
    front: Front,
    heap: Heap,
    lows: NDArray[np.float64],
    task: int,
    backup_budget: int,
) -> tuple[bool, int]:
    """Settle pending tiles in order of value, noting in `lows` the least key that each has had.

    Returns whether all have converged, and how many lines were backed up.
    """
    for tile, key in enumerate(front.keys):
        if key < math.inf:
            push(heap, tile, key)
    backups, converged = 0, True
    while heap.items[0]:
        tile = pop(heap)
        if backups >= backup_budget:
            converged = False
            continue
        top, left = tile // front.width * LINE, tile % front.width * LINE
        rows, corner = min(len(model.weights) - top, LINE), top * HEADINGS * model.stride + left
        key, dirty = front.keys[tile], front.dirty[tile]
        _load_cells(model, window, cutoff, top, left, LONGEST if task == CAP else 0)
        _load_values(model, window, pages, top, left, task == CAP)
        pruned, flow = front.pruned[tile], front.flows[tile]
        columns, made = settle(model, window, dirty, pruned, corner, rows, flow, task == RISE)
        backups += made + LINE * HEADINGS // 2
        front.keys[tile], front.opened[tile] = math.inf, True
        lows[tile] = min(lows[tile], key)
        for heading in range(HEADINGS):
            if dirty[heading] & (1 << rows) - 1:
                front.keys[tile] = key
                push(heap, tile, key)
        if columns:
            _store(model, window, pages, corner)
            _schedule_neighbours(model, window, front, heap, tile, columns, key)
    return converged, backups


@inline
def _load_cells(
    model: HeadingModel, window: Window, cutoff: Cutoff, top: int, left: int, border: int
) -> None:
    height, width = model.weights.shape
    first, last = max(left - border, 0), min(left + LINE + border, width)
    for row in range(max(top - border, 0), min(top + LINE + border, height)):
        cutoffs = Run(window.cutoffs, (row - top + LONGEST) * SIDE + first - left + LONGEST)
        for x in range(last - first):
            put(cutoffs, x, simd.least(cutoff_at(cutoff, row, first + x), LARGEST))
    for y in range(min(height - top, LINE)):
        weights, slips = Run(window.weights, y * LINE), Run(window.slips, y * LINE)
        for x in range(min(width - left, LINE)):
            cell = np.uint64(top + y), np.uint64(left + x)
            put(weights, x, simd.least(model.weights[cell], LARGEST))
            put(slips, x, slip_at(model, cell[0], cell[1]))


@subroutine
def _load_values(
    model: HeadingModel, window: Window, pages: Pages, top: int, left: int, capped: bool
) -> None:
    """Where no open move can end, the window keeps old numbers."""
    lines, entry, height = model.stride // LINE, left // LINE, len(model.weights) - top
    for heading in range(HEADINGS):
        south, north, west, east = window.borders[heading]
        for row in range(max(-top, -south), min(height, LINE + north)):
            own = ((top + row) * HEADINGS + heading) * lines + entry
            entries, first = Run(pages.directory, own), line_of(heading, row)
            if 0 <= row < LINE:
                simd.prefetch(model.words, own * LINE)
            if west and entry:
                _copy_edge(
                    pages.pool, (at(entries, -1) + 1) * LINE - LONGEST, window, first - LONGEST
                )
            if east and entry + 1 < lines:
                _copy_edge(pages.pool, at(entries, 1) * LINE, window, first + LINE)
            simd.store(window.values, first, simd.load(pages.pool, at(entries, 0) * LINE))
        for index in range(0, SIDE * SIDE if capped else 0, LINE):
            first = heading * SIDE * SIDE + index
            values, cutoffs = simd.load(window.values, first), simd.load(window.cutoffs, index)
            simd.store(window.values, first, simd.least(values, cutoffs))


@inline
def _copy_edge(pool: NDArray[Any], source: Any, window: Window, target: int) -> None:
    for x in range(LONGEST):
        put(Run(window.values, target), x, at(Run(pool, source), x))


@inline
def _store(model: HeadingModel, window: Window, pages: Pages, corner: int) -> None:
    for heading in range(HEADINGS):
        for row in range(LINE):
            if window.moved[heading] >> row & 1:
                entry = (corner + (row * HEADINGS + heading) * model.stride) // LINE
                before = simd.load(pages.pool, pages.directory[entry] * LINE)
                if pages.directory[entry] < pages.shared:
                    pages.directory[entry] = pages.used[0]
                    pages.used[0] += 1
                after = simd.load(window.values, line_of(heading, row))
                simd.store(pages.pool, pages.directory[entry] * LINE, after)
                pages.used[1] += simd.count(after < LARGEST) - simd.count(before < LARGEST)


@subroutine
def _schedule_neighbours(
    model: HeadingModel,
    window: Window,
    front: Front,
    heap: Heap,
    tile: int,
    columns: int,
    key: float,
) -> None:
    """Mark the rows of other tiles from which a move leads to a value that moved."""
    steps = model.lattice.steps
    for direction, (up, right) in enumerate(STEPS):
        other = neighbour(front, tile, up, right)
        if other < 0 or (right and not columns & _EDGE << (LINE - LONGEST) * (right > 0)):
            continue
        scheduled = 0
        for heading in range(HEADINGS):
            for move in range(MOVES):
                if right == 0 or steps[heading, move, 1] * right < 0:
                    moved = window.moved[steps[heading, move, 2]]
                    rows = shifted(moved, -steps[heading, move, 0] - up * LINE)
                    front.dirty[other, heading] |= rows
                    scheduled |= rows
        if scheduled:
            nearest = _least_beside(window, up, right)
            nearest = nearest if nearest < LARGEST else key
            if nearest < front.keys[other]:
                front.keys[other] = nearest
                if not front.opened[other]:
                    front.flows[other] = (2 * direction + HEADINGS // 2) % HEADINGS
            push(heap, other, front.keys[other])


@inline
def _least_beside(window: Window, up: int, right: int) -> float:
    """A sample of the least value along one of the tile's edges, or at a corner."""
    lowest = np.float64(UNKNOWN)
    for heading in range(HEADINGS):
        for along in range(0, LINE if up == 0 or right == 0 else 1, 4):
            row = (LINE - 1) * (up > 0) if up else along
            column = (LINE - 1) * (right > 0) if right else along
            lowest = min(lowest, window.values[line_of(heading, row) + column])
    return float(lowest)
