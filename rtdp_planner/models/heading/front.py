"""The heading wave's kernel: which tile to settle next, and which tiles that affects."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit import simd
from rtdp_planner.jit.decorators import inline, kernel, subroutine
from rtdp_planner.mdp.heap import Heap, pop, push
from rtdp_planner.models.heading.bounds import Cutoff, from_robot
from rtdp_planner.models.heading.lattice import HEADINGS
from rtdp_planner.models.heading.model import HeadingModel
from rtdp_planner.models.heading.pages import (
    BLANK,
    LARGEST,
    PAGE,
    Pages,
    Tiling,
    corner,
    locate,
    reserved,
    writable,
)
from rtdp_planner.models.heading.settle import CAP, GROW, Stencil, Tile, settle
from rtdp_planner.models.runs import ALL_LINES, LINE, Run, put


class Tiles(NamedTuple):
    """What lasts of each tile from one task to the next. Rows are held as bits."""

    rows: NDArray[np.int64]
    """Those that are on the map."""
    seen: NDArray[np.int64]
    """By heading too, those that have been backed up."""
    pruned: NDArray[np.int64]
    """By heading too, those in which a cutoff has kept a value out, or one was withdrawn."""
    lows: NDArray[np.float64]
    """The least key that it has had; infinite until it is opened."""
    flows: NDArray[np.int64]
    """The heading toward the neighbour that scheduled it with the least value."""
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
        rows = np.zeros((tiling.height, tiling.width), np.int64)
        rows[border:-border, border:-border] = ALL_LINES
        rows[-border - 1] >>= -height % LINE
        seen, pruned = np.zeros((2, count, tiling.headings), np.int64)
        flows, distances, cutoffs = np.zeros((3, count), np.int64)
        lows, raised, flags = np.full(count, math.inf), np.zeros(count), np.zeros((3, count), bool)
        return cls(rows.ravel(), seen, pruned, lows, flows, raised, distances, cutoffs, *flags)

    def clear(self) -> None:
        opened = np.flatnonzero(self.lows < math.inf)
        self.seen[opened], self.pruned[opened], self.lows[opened] = 0, 0, math.inf
        for each in self[5:]:
            each.fill(0)


class Front(NamedTuple):
    """A tile is pending while its key is finite."""

    keys: NDArray[np.float64]
    dirty: NDArray[np.int64]
    """By tile and heading, the rows to back up."""
    visited: NDArray[np.bool_]
    heap: Heap

    @classmethod
    def of(cls, count: int, headings: int) -> "Front":
        dirty, visited = np.zeros((count, headings), np.int64), np.zeros(count, bool)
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
    model: HeadingModel,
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
        tiles.lows[tile], moved = 0.0, (1 << slot // LINE, 1 << slot % LINE)
        _schedule_sources(model, stencil, tiles, front, (tile, heading, -1), moved, values[index])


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
    for tile, key in enumerate(front.keys):
        if key < math.inf:
            push(heap, tile, key)
    while heap.items[0] and backups < backup_budget:
        tile = pop(heap)
        key, dirty, level = (
            front.keys[tile],
            front.dirty[tile],
            max(cutoff.level, tiles.raised[tile]),
        )
        _measure(tiling, uppers, cutoff, tiles, tile)
        if task == CAP:
            for up in range(-tiling.border, tiling.border + 1):
                for right in range(-tiling.border, tiling.border + 1):
                    _cap(tiling, uppers, lowers, cutoff, tiles, tile + up * tiling.width + right)
        records = tiles.seen[tile], tiles.pruned[tile], tiles.flows[tile], tiles.distances[tile]
        visit = Tile(
            tile,
            tiles.rows[tile],
            dirty,
            records[0],
            records[1],
            records[2],
            records[3],
            level,
            task,
        )
        lines, more = settle(model, stencil, lowers if task == CAP else uppers, visit)
        backups, gained = backups + lines + 1, gained + more
        front.keys[tile], front.visited[tile] = math.inf, True
        if task == GROW or tiles.lows[tile] == math.inf:
            tiles.lows[tile] = min(tiles.lows[tile], key)
        for heading in range(tiling.headings):
            if dirty[heading] & tiles.rows[tile]:
                front.keys[tile] = key
                push(heap, tile, key)
            moved = stencil.moved[heading, 0], stencil.moved[heading, 1]
            if moved[0]:
                tiles.capped[tile] &= task == CAP
                further = stencil.lowest[heading] + LINE * model.lattice.pitch * cutoff.robot.step
                _schedule_sources(
                    model, stencil, tiles, front, (tile, heading, tile), moved, further
                )
    converged = not heap.items[0]
    while heap.items[0]:
        pop(heap)
    return converged, backups, gained


@subroutine
def _schedule_sources(
    model: HeadingModel,
    stencil: Stencil,
    tiles: Tiles,
    front: Front,
    where: tuple[int, int, int],
    moved: tuple[int, int],
    key: float,
) -> None:
    """Mark the rows with a move into some rows and columns of a tile and heading.

    The last of `where` is a tile that is left out.
    """
    (tile, heading, settled), steps = where, model.lattice.steps
    for move in range(stencil.moves):
        source = model.lattice.sources[heading, move]
        down, left = -steps[source, move, 0], -steps[source, move, 1]
        first = tile + down // LINE * stencil.tiling.width + left // LINE
        for part in range(4):
            other = first + (part >> 1) * stencil.tiling.width + (part & 1)
            rows = moved[0] << down % LINE >> (part >> 1) * LINE & tiles.rows[other]
            if (
                rows
                and other != settled
                and moved[1] << left % LINE >> (part & 1) * LINE & ALL_LINES
            ):
                front.dirty[other, source] |= rows
                if key < front.keys[other]:
                    front.keys[other] = key
                    push(front.heap, other, key)
                    if tiles.lows[other] == math.inf:
                        tiles.flows[other] = source % HEADINGS


@subroutine
def _measure(tiling: Tiling, pages: Pages, cutoff: Cutoff, tiles: Tiles, tile: int) -> None:
    if not tiles.measured[tile]:
        (top, left), page = corner(tiling, tile), reserved(pages, tiles.distances, tile)
        for y in range(LINE):
            distances = Run(pages.pool, page + y * LINE)
            for x in range(LINE):
                put(distances, x, from_robot(cutoff, top + y, left + x, tiles.edited[tile]))
        tiles.measured[tile] = True


@inline
def _cap(
    tiling: Tiling, uppers: Pages, lowers: Pages, cutoff: Cutoff, tiles: Tiles, tile: int
) -> None:
    """Start a tile's lower values at its values or its cutoffs, whichever are less."""
    if tiles.capped[tile] or not tiles.rows[tile]:
        return
    _measure(tiling, uppers, cutoff, tiles, tile)
    pool, cutoffs = uppers.pool, reserved(uppers, tiles.cutoffs, tile)
    tiles.capped[tile], level = True, max(cutoff.level, tiles.raised[tile])
    for first in range(0, PAGE, LINE):
        distances = simd.load(pool, tiles.distances[tile] + first)
        simd.store(pool, cutoffs + first, simd.most(level - distances, 0.0))
    for entry in range(tile * tiling.headings, (tile + 1) * tiling.headings):
        values, lowers.directory[entry] = uppers.directory[entry], cutoffs
        if values != BLANK:
            page = lowers.directory[entry] = reserved(lowers, lowers.owned, entry)
            for first in range(0, PAGE, LINE):
                both = simd.load(pool, values + first), simd.load(pool, cutoffs + first)
                simd.store(pool, page + first, simd.least(both[0], both[1]))
