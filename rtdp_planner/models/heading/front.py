"""The heading wave's kernel: which tile to settle next, and which tiles that affects."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit import simd
from rtdp_planner.jit.decorators import inline, kernel, subroutine
from rtdp_planner.mdp.heap import Heap, pop, push
from rtdp_planner.models.heading.bounds import (
    Circle,
    Cutoff,
    from_robot,
    plane_state,
    straight_line,
)
from rtdp_planner.models.heading.model import HeadingModel, unravel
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
from rtdp_planner.models.runs import LINE, Run, at, put

_EVERY = True, True, True
_LEAD = 0.4
"""A neighbour's key is the least value that moved, plus this share of the way to it."""


class Focus(NamedTuple):
    """What a repair works on: the states on trips from the robot that may cost under `level`."""

    level: float = math.inf
    robot: Circle = Circle(radius=0.0)
    travelled: float = 0.0
    """The robot's own distance in the cutoff."""
    reach: float = 0.0
    """Metres from the robot within which values may pass their cutoffs."""


class Tiles(NamedTuple):
    """What lasts of each tile from one task to the next."""

    rows: NDArray[np.int64]
    """How many are on the map."""
    free: NDArray[np.uint32]
    """By state of the 2-D wave: 0 if it was blocked when the cutoffs were measured."""
    lows: NDArray[np.float64]
    """The least key that it has had; infinite until it is opened."""
    counts: NDArray[np.int64]
    """How many of its states have an upper value."""
    distances: NDArray[np.int64]
    cutoffs: NDArray[np.int64]
    ceilings: NDArray[np.int64]
    """These three are pages, or 0. No value is stored or lifted above its ceiling."""
    measured: NDArray[np.bool_]
    """Whether its `distances` are those of the present cutoff."""
    focused: NDArray[np.bool_]
    """Whether its `ceilings` are those of the present level and focus."""
    capped: NDArray[np.bool_]
    """Whether it has lower values. If not, they are its cutoffs."""
    valued: NDArray[np.bool_]
    """Whether its lower values will start from its upper ones."""

    @classmethod
    def of(cls, tiling: Tiling, height: int, free: NDArray[np.uint32]) -> "Tiles":
        """`height` is the lattice's."""
        count, border = tiling.height * tiling.width, tiling.border
        rows = np.zeros((tiling.width, tiling.height), np.int64)
        rows[border:-border, border:-border] = LINE
        rows[border:-border, -border - 1] -= -height % LINE
        numbers, flags = np.zeros((4, count), np.int64), np.zeros((4, count), bool)
        return cls(rows.ravel(), free, np.full(count, math.inf), *numbers, *flags)

    def clear(self) -> None:
        self.lows.fill(math.inf)
        for each in self[3:]:
            each.fill(0)


class Front(NamedTuple):
    """A tile is pending while its key is finite."""

    keys: NDArray[np.float64]
    dirty: NDArray[np.uint32]
    """By tile and row, as bits: the headings to back up."""
    held: NDArray[np.uint32]
    """Likewise those in which a ceiling has held a value back, or one was withdrawn."""
    visited: NDArray[np.bool_]
    heap: Heap

    @classmethod
    def of(cls, count: int) -> "Front":
        (dirty, held), visited = np.zeros((2, count, LINE), np.uint32), np.zeros(count, bool)
        return cls(np.full(count, math.inf), dirty, held, visited, Heap.of(count))

    def schedule(self, tiles: Tiles, which: NDArray[np.int64], rows: Any) -> None:
        self.dirty[which] |= rows
        self.keys[which] = np.minimum(np.minimum(tiles.lows[which], LARGEST), self.keys[which])

    def clear(self) -> None:
        self.dirty[self.keys < math.inf] = 0
        self.keys.fill(math.inf)
        self.held.fill(0)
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
        row, heading, column = unravel(state, stencil.tiling.stride, stencil.tiling.headings)
        entry, slot = locate(stencil.tiling, row, heading, column)
        uppers.pool[writable(uppers, entry) + slot] = values[index]
        tile = entry // stencil.tiling.headings
        tiles.lows[tile], line = 0.0, tile * LINE + slot // LINE
        tiles.counts[tile] += 1
        mark_sources(stencil, front.dirty.reshape(-1), line, heading, 1 << slot % LINE, _EVERY)
        _schedule_around(stencil.tiling, tiles, front, tile, values[index], 0.0)


@kernel
def advance(
    model: HeadingModel,
    stencil: Stencil,
    uppers: Pages,
    lowers: Pages,
    cutoff: Cutoff,
    focus: Focus,
    tiles: Tiles,
    front: Front,
    highest: float,
    task: int,
    backup_budget: int,
) -> tuple[bool, int]:
    """Settle pending tiles in order of value.

    Returns whether all have converged, and how many lines were backed up. `highest` is as in a
    `Visit`.
    """
    tiling, heap, backups = stencil.tiling, front.heap, 0
    dirty, held, border = front.dirty.reshape(-1), front.held.reshape(-1), tiling.border
    for tile, key in enumerate(front.keys):
        if key < math.inf:
            push(heap, tile, key)
    while heap.items[0] and backups < backup_budget:
        tile = pop(heap)
        key = front.keys[tile]
        _measure(tiling, uppers, cutoff, tiles, tile)
        _focus(tiling, uppers, cutoff.level, focus, tiles, tile)
        for up in range(-border, border + 1 if task >= CAP else -border):
            for right in range(-border, border + 1):
                other = tile + right * tiling.height + up
                if tiles.rows[other] and not tiles.capped[other]:
                    backups += _cap(stencil, (uppers, lowers), cutoff, tiles, dirty, other)
        visit = Visit(tile, tiles.rows[tile], dirty, held, tiles.ceilings[tile], task, highest)
        lines, more, lowest = settle(model, stencil, lowers if task >= CAP else uppers, visit)
        backups, tiles.counts[tile] = backups + lines + 1, tiles.counts[tile] + more
        front.keys[tile], front.visited[tile] = math.inf, True
        if task == GROW:
            tiles.lows[tile] = min(tiles.lows[tile], key)
        key = lowest if lowest < LARGEST else key
        _schedule_around(tiling, tiles, front, tile, key, _LEAD * LINE * cutoff.robot.step)
    converged = not heap.items[0]
    while heap.items[0]:
        pop(heap)
    return converged, backups


@subroutine
def _schedule_around(
    tiling: Tiling, tiles: Tiles, front: Front, tile: int, key: float, side: float
) -> None:
    """Schedule a tile, and those that a move can join to it, if they have dirty lines."""
    for right in range(-tiling.border, tiling.border + 1):
        for up in range(-tiling.border, tiling.border + 1):
            other = tile + right * tiling.height + up
            further = key + side * math.sqrt(up * up + right * right)
            dirty = simd.bits(simd.load(front.dirty.reshape(-1), other * LINE) != 0)
            if dirty & (1 << tiles.rows[other]) - 1 and further < front.keys[other]:
                front.keys[other] = further
                push(front.heap, other, further)


@inline
def distance(cutoff: Cutoff, tiles: Tiles, row: int, column: int) -> float:
    """From the robot. An edit may free a blocked cell, so it must not get a low cutoff."""
    if tiles.free[plane_state(cutoff, row, column)]:
        return from_robot(cutoff, row, column)
    return straight_line(cutoff.robot, row, column)


@subroutine
def _measure(tiling: Tiling, pages: Pages, cutoff: Cutoff, tiles: Tiles, tile: int) -> None:
    if not tiles.measured[tile]:
        (top, left), page = corner(tiling, tile), reserved(pages, tiles.distances, tile)
        for y in range(LINE):
            distances = Run(pages.pool, page + y * LINE)
            for x in range(LINE):
                put(distances, x, distance(cutoff, tiles, top + y, left + x))
        tiles.measured[tile] = True


@inline
def _focus(
    tiling: Tiling, pages: Pages, level: float, focus: Focus, tiles: Tiles, tile: int
) -> None:
    if not tiles.focused[tile]:
        (top, left), page = corner(tiling, tile), reserved(pages, tiles.ceilings, tile)
        for y in range(LINE):
            distances = Run(pages.pool, tiles.distances[tile] + y * LINE)
            ceilings = Run(pages.pool, page + y * LINE)
            for x in range(LINE):
                measured, away = at(distances, x), straight_line(focus.robot, top + y, left + x)
                ceiling = focus.level - simd.most(away, measured - focus.travelled)
                cutoff = math.inf if away < focus.reach else level - measured
                put(ceilings, x, simd.least(ceiling, cutoff))
        tiles.focused[tile] = True


@subroutine
def _cap(
    stencil: Stencil,
    both: tuple[Pages, Pages],
    cutoff: Cutoff,
    tiles: Tiles,
    dirty: NDArray[np.uint32],
    tile: int,
) -> int:
    """Start a tile's lower values at its cutoffs, or if it is `valued`, at any lesser values.

    The lines that lead to those become dirty. Returns the work, in backups of a line.
    """
    (uppers, lowers), headings, lines = both, stencil.tiling.headings, 0
    _measure(stencil.tiling, uppers, cutoff, tiles, tile)
    pool, cutoffs = uppers.pool, reserved(uppers, tiles.cutoffs, tile)
    for first in range(0, LINE * LINE, LINE):
        distances = simd.load(pool, tiles.distances[tile] + first)
        simd.store(pool, cutoffs + first, simd.most(cutoff.level - distances, 0.0))
    for heading in range(headings):
        entry = tile * headings + heading
        values, lowers.directory[entry] = uppers.directory[entry], cutoffs
        if values == BLANK or not tiles.valued[tile]:
            continue
        page = lowers.directory[entry] = reserved(lowers, lowers.owned, entry)
        for row in range(LINE):
            first, lines = row * LINE, lines + 1
            value, price = simd.load(pool, values + first), simd.load(pool, cutoffs + first)
            simd.store(pool, page + first, simd.least(value, price))
            fallen = simd.bits(value < price)
            if fallen:
                mark_sources(stencil, dirty, tile * LINE + row, heading, fallen, _EVERY)
    tiles.capped[tile], tiles.valued[tile] = True, False
    return lines // 2
