"""The heading wave's kernel: which tile to settle next, and which tiles that affects."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit import simd
from rtdp_planner.jit.decorators import kernel, subroutine
from rtdp_planner.mdp.heap import Heap, pop, push
from rtdp_planner.models.heading.bounds import Cutoff, from_robot
from rtdp_planner.models.heading.model import HeadingModel
from rtdp_planner.models.heading.pages import (
    BLANK,
    LARGEST,
    Pages,
    Tiling,
    corner,
    locate,
    reserved,
    writable,
)
from rtdp_planner.models.heading.settle import CAP, GROW, Stencil, Visit, mark_sources, settle
from rtdp_planner.models.runs import LINE, Run, put

_LEAD = 0.4
"""A neighbour's key is the least value that moved, plus this share of the way to it."""


class Tiles(NamedTuple):
    """What lasts of each tile from one task to the next."""

    rows: NDArray[np.int64]
    """How many are on the map."""
    seen: NDArray[np.uint32]
    """By row too, as bits: the headings that have been backed up."""
    pruned: NDArray[np.uint32]
    """Likewise those in which a cutoff has kept a value out, or one was withdrawn."""
    lows: NDArray[np.float64]
    """The least key that it has had; infinite until it is opened."""
    raised: NDArray[np.float64]
    """A level of its own, which holds where it is above the cutoff's."""
    distances: NDArray[np.int64]
    cutoffs: NDArray[np.int64]
    """These two are pages, or 0."""
    measured: NDArray[np.bool_]
    """Whether its `distances` are those of the present cutoff."""
    edited: NDArray[np.bool_]
    """Whether its moves have changed since the cutoffs were measured."""
    capped: NDArray[np.bool_]
    """Whether its lower values come from its present values and cutoffs."""

    @classmethod
    def of(cls, tiling: Tiling, height: int) -> "Tiles":
        """`height` is the lattice's."""
        count, border = tiling.height * tiling.width, tiling.border
        rows = np.zeros((tiling.width, tiling.height), np.int64)
        rows[border:-border, border:-border] = LINE
        rows[border:-border, -border - 1] -= -height % LINE
        seen, pruned = np.zeros((2, count, LINE), np.uint32)
        distances, cutoffs = np.zeros((2, count), np.int64)
        lows, raised, flags = np.full(count, math.inf), np.zeros(count), np.zeros((3, count), bool)
        return cls(rows.ravel(), seen, pruned, lows, raised, distances, cutoffs, *flags)

    def clear(self) -> None:
        opened = np.flatnonzero(self.lows < math.inf)
        self.seen[opened], self.pruned[opened], self.lows[opened] = 0, 0, math.inf
        for each in self[4:]:
            each.fill(0)


class Front(NamedTuple):
    """A tile is pending while its key is finite."""

    keys: NDArray[np.float64]
    dirty: NDArray[np.uint32]
    """By tile and row, as bits: the headings to back up."""
    visited: NDArray[np.bool_]
    heap: Heap

    @classmethod
    def of(cls, count: int) -> "Front":
        dirty, visited = np.zeros((count, LINE), np.uint32), np.zeros(count, bool)
        return cls(np.full(count, math.inf), dirty, visited, Heap.of(count))

    def schedule(self, tiles: Tiles, which: NDArray[np.int64], rows: Any) -> None:
        self.dirty[which] |= rows
        self.keys[which] = np.minimum(np.minimum(tiles.lows[which], LARGEST), self.keys[which])

    def clear(self) -> None:
        self.dirty[self.keys < math.inf] = 0
        self.keys.fill(math.inf)
        self.visited.fill(False)


@kernel
def seed(
    stencil: Stencil,
    uppers: Pages,
    tiles: Tiles,
    front: Front,
    states: NDArray[np.int64],
    values: NDArray[np.float64],
) -> None:
    """Give some states their final values, and schedule those that lead to them."""
    for index, state in enumerate(states):
        entry, slot = locate(stencil.tiling, state)
        uppers.pool[writable(uppers, entry) + slot] = values[index]
        tile, heading = divmod(entry, stencil.tiling.headings)
        tiles.lows[tile], line = 0.0, tile * LINE + slot // LINE
        mark_sources(stencil, front.dirty.reshape(-1), line, heading, 1 << slot % LINE)
        _schedule_around(stencil.tiling, tiles, front, tile, values[index], 0.0)


@kernel
def advance(
    model: HeadingModel,
    stencil: Stencil,
    uppers: Pages,
    lowers: Pages,
    cutoff: Cutoff,
    tiles: Tiles,
    front: Front,
    task: int,
    backup_budget: int,
) -> tuple[bool, int, int]:
    """Settle pending tiles in order of value.

    Returns whether all have converged, how many lines were backed up, and how many more states
    have a value.
    """
    tiling, heap, backups, gained = stencil.tiling, front.heap, 0, 0
    dirty, seen, pruned = front.dirty.reshape(-1), tiles.seen.reshape(-1), tiles.pruned.reshape(-1)
    for tile, key in enumerate(front.keys):
        if key < math.inf:
            push(heap, tile, key)
    while heap.items[0] and backups < backup_budget:
        tile = pop(heap)
        key, level = front.keys[tile], max(cutoff.level, tiles.raised[tile])
        _measure(tiling, uppers, cutoff, tiles, tile)
        if task == CAP:
            for up in range(-tiling.border, tiling.border + 1):
                for right in range(-tiling.border, tiling.border + 1):
                    other = tile + right * tiling.height + up
                    if tiles.rows[other] and not tiles.capped[other]:
                        _cap(stencil, (uppers, lowers), cutoff, tiles, dirty, other)
        rows, distances = tiles.rows[tile], tiles.distances[tile]
        visit = Visit(tile, rows, dirty, seen, pruned, distances, level, task)
        lines, more, lowest = settle(model, stencil, lowers if task == CAP else uppers, visit)
        backups, gained = backups + lines + 1, gained + more
        front.keys[tile], front.visited[tile] = math.inf, True
        if task == GROW or tiles.lows[tile] == math.inf:
            tiles.lows[tile] = min(tiles.lows[tile], key)
        tiles.capped[tile] &= task == CAP or lowest > LARGEST
        key = lowest if lowest < LARGEST else key
        _schedule_around(tiling, tiles, front, tile, key, _LEAD * LINE * cutoff.robot.step)
    converged = not heap.items[0]
    while heap.items[0]:
        pop(heap)
    return converged, backups, gained


@subroutine
def _schedule_around(
    tiling: Tiling, tiles: Tiles, front: Front, tile: int, key: float, side: float
) -> None:
    """Schedule a tile, and those that a move can join to it, if they have dirty lines."""
    for right in range(-tiling.border, tiling.border + 1):
        for up in range(-tiling.border, tiling.border + 1):
            other, further = tile + right * tiling.height + up, key + side * math.hypot(up, right)
            dirty = simd.bits(simd.load(front.dirty.reshape(-1), other * LINE) != 0)
            if dirty & (1 << tiles.rows[other]) - 1 and further < front.keys[other]:
                front.keys[other] = further
                push(front.heap, other, further)


@subroutine
def _measure(tiling: Tiling, pages: Pages, cutoff: Cutoff, tiles: Tiles, tile: int) -> None:
    if not tiles.measured[tile]:
        (top, left), page = corner(tiling, tile), reserved(pages, tiles.distances, tile)
        for y in range(LINE):
            distances = Run(pages.pool, page + y * LINE)
            for x in range(LINE):
                put(distances, x, from_robot(cutoff, top + y, left + x, tiles.edited[tile]))
        tiles.measured[tile] = True


@subroutine
def _cap(
    stencil: Stencil,
    both: tuple[Pages, Pages],
    cutoff: Cutoff,
    tiles: Tiles,
    dirty: NDArray[np.uint32],
    tile: int,
) -> None:
    """Start a tile's lower values at its values or its cutoffs, whichever are less.

    The lines that lead to one that this lowers become dirty.
    """
    (uppers, lowers), headings = both, stencil.tiling.headings
    _measure(stencil.tiling, uppers, cutoff, tiles, tile)
    pool, cutoffs = uppers.pool, reserved(uppers, tiles.cutoffs, tile)
    tiles.capped[tile], level = True, max(cutoff.level, tiles.raised[tile])
    for first in range(0, LINE * LINE, LINE):
        distances = simd.load(pool, tiles.distances[tile] + first)
        simd.store(pool, cutoffs + first, simd.most(level - distances, 0.0))
    for heading in range(headings):
        entry = tile * headings + heading
        values, old = uppers.directory[entry], lowers.directory[entry]
        old, lowers.directory[entry] = cutoffs if old == BLANK else old, cutoffs
        if values == BLANK:
            continue
        page = lowers.directory[entry] = reserved(lowers, lowers.owned, entry)
        for row in range(LINE):
            first = row * LINE
            new = simd.least(simd.load(pool, values + first), simd.load(pool, cutoffs + first))
            fallen = simd.bits(new < simd.load(pool, old + first))
            simd.store(pool, page + first, new)
            if fallen:
                mark_sources(stencil, dirty, tile * LINE + row, heading, fallen)
