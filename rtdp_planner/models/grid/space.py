"""A terrain's cells as the states of a grid model, kept up to date as the terrain changes."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import kernel
from rtdp_planner.jit.simd import aligned, bits, load
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.models.grid.dead_ends import DeadEnds, block
from rtdp_planner.models.grid.model import (
    EVEN,
    GOAL,
    WEIGHT_ONE,
    WEIGHT_SHIFT,
    GridModel,
)
from rtdp_planner.models.grid.reach import flood
from rtdp_planner.models.runs import LINE
from rtdp_planner.settings import Settings
from rtdp_planner.solvers.base import States

_HEAVIEST = 0xFFFF / WEIGHT_ONE
_STRIP_CELLS = 1 << 16
_BARE = Settings(slip=0.0, clearance_weight=0.0)
_NO_STATES: States = np.empty(0, np.int64)


class GridSpace:
    """Owns the model's arrays. Rows are padded to whole tiles, inside a blocked border."""

    def __init__(self, terrain: Terrain, bare: bool = False) -> None:
        """A `bare` model has the terrain's states, eight moves, and no slip, weights or lanes."""
        settings = _BARE if bare else terrain.settings
        self._terrain, self._bare = terrain, bare
        self._slip, self._lanes = (None, None) if bare else (terrain.slip, terrain.lanes)
        self.tile_shape = -(-terrain.grid.height // LINE), -(-terrain.grid.width // LINE)
        # An odd number of cache lines to a row spreads a column over the whole cache.
        stride = self.tile_shape[1] * LINE + 16
        self._size = (self.tile_shape[0] * LINE + 2) * stride
        self.model = GridModel(
            cells=self.by_state(np.uint32),
            slips=np.empty(0, np.float32) if self._slip is None else self.by_state(np.float32),
            stride=stride,
            turn=2 if settings.motion == "grid4" else 1,
            slip=settings.slip,
            bump_cost=settings.bump_cost,
            resolution=terrain.grid.resolution,
        )
        self.reversible = self._lanes is None
        """Whether every move can be taken back."""
        self.heaviest = 1.0 + settings.clearance_weight
        self.slipperiest = settings.slip
        """These two are at least each state's weight and slip."""
        self.goals = _NO_STATES
        self._connected: States | None = None
        self._dead_ends = None if self.reversible else DeadEnds.of(*self.tile_shape)
        self.refresh(terrain.grid.box)

    def by_state(self, dtype: Any, times: int = 1) -> NDArray[Any]:
        """A zero for each state, so many times over. Each row of a tile starts a cache line."""
        return aligned(self._size * times, dtype, first=1)

    def state(self, row: Any, column: Any) -> Any:
        """The state of a cell, or the states of arrays of them."""
        return (row + 1) * self.model.stride + column + 1

    def cell(self, state: Any) -> tuple[Any, Any]:
        """The inverse of `state`."""
        row, column = divmod(state, self.model.stride)
        return row - 1, column - 1

    def image(self, by_state: NDArray[Any]) -> NDArray[Any]:
        """A view in the map's shape of an array that is indexed by state."""
        grid = self._terrain.grid
        return by_state.reshape(-1, self.model.stride)[1 : grid.height + 1, 1 : grid.width + 1]

    def tiles_in(self, box: Box) -> NDArray[np.int64]:
        """The rows of tiles that overlap a box, which may reach off the map."""
        box = box.overlap(self._terrain.grid.box) or box
        rows = np.arange(box.row0 // LINE, -(-box.row1 // LINE))
        columns = np.arange(box.column0 // LINE, -(-box.column1 // LINE))
        return np.add.outer(rows * self.tile_shape[1], columns)

    def refresh(self, changed: Box) -> Box:
        """Take in a change to the terrain. Returns the box in which the model changed."""
        box, goals = self._around(changed), self.goals
        self.set_goal(_NO_STATES)
        self._pack(box)
        return box.union(self.set_goal(goals))

    def set_goal(self, goals: States) -> Box | None:
        """Make these states, and no others, end the trip. Returns where dead ends came or went."""
        self.model.cells[self.goals] &= ~np.uint32(GOAL)
        changed = None
        if self._dead_ends and len(goals):
            changed = self._dead_ends.search(self.model, goals)
        if changed := changed and changed.overlap(self._terrain.grid.box):
            self._pack(changed)
        self.model.cells[goals] |= GOAL
        self.goals, self._connected = goals, None
        return changed

    def is_cut_off(self, state: int) -> bool:
        """True only for a state with no way to the goal. Without lanes that is not known."""
        return self._dead_ends is not None and not self._dead_ends.is_alive(*self.cell(state))

    def connected(self) -> States:
        """The states with a way to the goal, nearest first."""
        if self._connected is None:
            self._connected = self._flood(len(self.model.cells))
        return self._connected

    def at_most(self, count: int) -> bool:
        """Whether no more than `count` states have a way to the goal. The work follows `count`."""
        if self._connected is None and len(found := self._flood(count + 1)) <= count:
            self._connected = found
        return self._connected is not None and len(self._connected) <= count

    def _flood(self, limit: int) -> States:
        queue = np.empty(max(min(limit, self._size), len(self.goals)) + 8, np.int64)
        # Without lanes, a diagonal joins only what two straight moves join.
        turn = 2 if self.reversible else self.model.turn
        return queue[: flood(self.model, self.goals, queue, turn)]

    def _around(self, box: Box) -> Box:
        return box.grown(1).overlap(self._terrain.grid.box) or box

    def _pack(self, box: Box) -> None:
        if self._dead_ends:
            right = min(-(-box.column1 // LINE) * LINE, self._terrain.grid.width)
            box = box._replace(column0=box.column0 // LINE * LINE, column1=right)
        for strip in box.strips(_STRIP_CELLS, 8):
            self._pack_strip(strip)
        self._mark_even(box)

    def _mark_even(self, box: Box) -> None:
        rows, columns = np.divmod(self.tiles_in(box).ravel(), self.tile_shape[1])
        _mark_even(self.model, self.state(rows * LINE, columns * LINE))

    def _pack_strip(self, box: Box) -> None:
        outer, known = box.grown(1), self._around(box)
        weights = np.full(outer.shape, math.inf, np.float32)
        weights[known.within(outer)] = self._terrain.weight[known.slices]
        first, limit = self.state(box.row0, box.column0), 1.0 if self._bare else _HEAVIEST
        heaviest = _pack(self.model, weights, first, limit)
        self.heaviest = max(self.heaviest, math.ceil(heaviest / WEIGHT_ONE))
        if self._dead_ends and self._lanes is not None:
            # Slips against a lane are blocked too, or a policy would wait for one to carry it.
            block(self._dead_ends, self.model, self._lanes, Box(*map(int, box)))
        if self._slip is not None:
            self.image(self.model.slips)[box.slices] = self._slip[box.slices]
            self.slipperiest = max(self.slipperiest, float(self._slip[box.slices].max()))


@kernel
def _pack(model: GridModel, weights: NDArray[np.float32], first: int, limit: float) -> int:
    """Write the words within a one-cell border, from state `first` on. Returns the top weight."""
    blocked, most, heaviest = np.float32(math.inf), np.float32(limit), np.int32(0)
    for row in range(len(weights) - 2):
        south, own, north = weights[row], weights[row + 1], weights[row + 2]
        words = model.cells[first + row * model.stride :]
        for x in range(len(own) - 2):
            west, middle, east = np.uint64(x), np.uint64(x + 1), np.uint64(x + 2)
            e, n = np.int32(own[east] < blocked), np.int32(north[middle] < blocked)
            w, s = np.int32(own[west] < blocked), np.int32(south[middle] < blocked)
            # A diagonal needs both cells beside it.
            ne, nw = n & e & (north[east] < blocked), n & w & (north[west] < blocked)
            sw, se = s & w & (south[west] < blocked), s & e & (south[east] < blocked)
            opens = e | ne << 1 | n << 2 | nw << 3 | w << 4 | sw << 5 | s << 6 | se << 7
            scaled = np.int32(min(own[middle], most) * np.float32(WEIGHT_ONE) + np.float32(0.5))
            weight = scaled if own[middle] < blocked else np.int32(0)
            words[west] = np.int64(weight) << WEIGHT_SHIFT | opens if weight else 0
            heaviest = max(heaviest, weight)
    return int(heaviest)


@kernel
def _mark_even(model: GridModel, corners: States) -> None:
    for corner in corners:
        model.cells[corner] &= ~np.uint32(EVEN)
        unlike = 0
        for row in range(LINE):
            unlike |= bits(load(model.cells, corner + row * model.stride) != model.cells[corner])
        if model.cells[corner] and not unlike:
            model.cells[corner] |= EVEN
