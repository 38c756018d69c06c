"""The heading wave: values grow from the goal over just the states that a good trip can use.

A 2-D wave from the robot bounds the cost of getting to each cell. A state is kept only if that
and its cost to go add up to less than a level, which rises until the bounds at the robot meet.
Values fall from unknown, so they are upper bounds. The lower bound lets the robot stop anywhere
for what is left of the level. docs/model.md has the argument.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.simd import aligned
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.mdp.heap import Heap
from rtdp_planner.models.grid.bounds import Distance, GridBounds
from rtdp_planner.models.grid.space import GridSpace
from rtdp_planner.models.grid.wave import Wave
from rtdp_planner.models.heading.bounds import Circle, Cutoff, HeadingBounds, from_robot
from rtdp_planner.models.heading.front import CAP, GROW, RISE, Front, Pages, advance
from rtdp_planner.models.heading.lattice import HEADINGS, LONGEST, TURN_LEFT
from rtdp_planner.models.heading.model import place
from rtdp_planner.models.heading.space import HeadingSpace
from rtdp_planner.models.heading.window import LARGEST, UNKNOWN, Window
from rtdp_planner.models.runs import LINE
from rtdp_planner.solvers.budget import Budget

_LINES_PER_CALL = 65_536
_EVERYWHERE = -2
"""Stands for the start's cell while the whole map is solved."""
_TIGHTEST = 1e-6
# Shares of the tolerance: for falls too small to be made, and for rounding on either side.
_FALL, _ROUNDING = 0.55, 0.18
# The first level is the 2-D bound, this much more, and a quarter turn. Its excess then grows,
# faster each time, so that a goal with no way to it is soon told.
_FIRST_EXCESS = 0.04
_GROWTH, _GROWTH_FACTOR = 1.2, 1.04


class HeadingWave:
    """Resumable and repairable. `bounds` holds what is proved."""

    def __init__(self, space: HeadingSpace, terrain: Terrain, blank: HeadingBounds) -> None:
        self._space, self._model = space, space.model
        self._tolerance = max(terrain.settings.tolerance, _TIGHTEST)
        self._reverses = terrain.settings.allow_reverse
        self._plane = GridSpace(terrain, bare=True)
        self._plane_wave = Wave(self._plane, 0.01, steered=False)
        self._front, self._scratch = (
            Front.of(*self._plane.tile_shape),
            Front.of(*self._plane.tile_shape),
        )
        self._heap = Heap.of(len(self._front.keys))
        self._lows = np.full(len(self._front.keys), math.inf)
        self._directory = np.zeros(len(self._model.words) // LINE, np.int32)
        self._blank = self.bounds = blank
        self._cutoff = blank.cutoff
        self._start_cell = self._plane_from = -1
        self._goal_bound = self._margin = self._growth = 0.0
        self._lines = self.touched = 0
        self._proof: Pages | None = None
        """The pages of a proof that the budget cut short."""
        self._use(np.float32)

    @property
    def backups(self) -> int:
        return self._lines * LINE + self._plane_wave.backups

    def warm_up(self, thorough: bool) -> None:
        """Compile the kernels; with `thorough`, also for the precision that long trips need."""
        self._plane_wave.warm_up(thorough)
        for real in (np.float32, np.float64) if thorough else (np.float32,):
            pages = self._pages._replace(pool=np.empty(0, real))
            window, front = Window.of(real, self._model, 0.0, False), Front.of(0, 1)
            advance(self._model, window, pages, self._cutoff, front, self._heap, self._lows, 0, 0)

    def restart(self, blank: HeadingBounds) -> None:
        """Forget everything, and start from the space's goal."""
        self._blank = self.bounds = blank
        self._start_cell, self._proof = -1, None
        self._directory.fill(0)
        self._front.clear()
        self._lows.fill(math.inf)
        goals, pool = self._space.goals, self._pages.pool
        entries = np.unique(goals // LINE)
        self._kept, self.touched = len(entries) + 1, len(goals)
        self._directory[entries] = np.arange(1, self._kept)
        pool[: self._kept * LINE] = UNKNOWN
        pool[self._directory[goals // LINE].astype(np.int64) * LINE + goals % LINE] = 0.0
        rows, _, columns = place(self._model, goals)
        around = Box(rows.min(), rows.max() + 1, columns.min(), columns.max() + 1).grown(LONGEST)
        self._front.schedule(self._plane.tiles_in(around).ravel(), 0.0)

    def repair(self, changed: Box, box: Box) -> None:
        """Withdraw the values that depended on the model as it was within `box`, and no others."""
        self._plane.refresh(changed)
        self._proof = None
        self.bounds, self._start_cell, self._plane_from = self._blank, -1, -1
        tiles, scratch = self._plane.tiles_in(box).ravel(), self._scratch
        tiles = tiles[self._front.opened[tiles]]
        scratch.clear()
        scratch.flows[:] = self._front.flows
        scratch.schedule(tiles, self._lows[tiles])
        self._run(scratch, self._main_pages(), RISE, Budget())
        tiles = np.flatnonzero(scratch.opened & self._front.opened)
        self._front.schedule(tiles, self._lows[tiles])
        # A move that has opened may start in a tile that has not, but only beside one that has.
        tiles = self._plane.tiles_in(box).ravel()
        self._front.schedule(tiles, np.minimum(self._lows[tiles], LARGEST))

    def covers(self, state: int | None) -> bool:
        """Whether the bounds at a state, or at all, meet, or it is known to have no way."""
        if not len(self.bounds.lowers):
            return False
        if self.bounds.cutoff.level == math.inf or state is None:
            return self.bounds.cutoff.level == math.inf
        return self.bounds.upper(state) <= (1.0 + 0.999 * self._tolerance) * self.bounds.lower(
            state
        )

    def grow(self, state: int | None, budget: Budget, on_round: Callable[[], None] | None) -> bool:
        """Work until `state` is covered or the budget is spent. False if it has no way at all."""
        self.bounds = self._blank
        reachable = self._grow(state, budget, on_round)
        if self.bounds is self._blank:
            # The values are upper bounds at any time, so a robot need not wait for the proof.
            self.bounds = self._bounds(self._blank.lowers, self._blank.cutoff)
        return reachable

    def _grow(self, state: int | None, budget: Budget, on_round: Callable[[], None] | None) -> bool:
        if state is None and self._start_cell != _EVERYWHERE:
            self._start_cell, self._goal_bound = _EVERYWHERE, 0.0
            self._cutoff = self._blank.cutoff
            self._set_level(self._highest())
        elif state is not None and not self._set_start(state, budget):
            return self._start_cell < 0
        while self._proof or self._run(self._front, self._main_pages(), GROW, budget, on_round):
            found = self._bounds(self._directory, self._cutoff)
            if not self._front.pruned.any() or self._cutoff.level >= self._highest(np.float64):
                self.bounds = found._replace(cutoff=self._cutoff._replace(level=math.inf))
                break
            if state is None:
                self._set_level(self._highest(np.float64))
                continue
            cost = found.upper(state)
            if cost + self._margin > self._cutoff.level:
                excess = (self._cutoff.level - self._goal_bound) * self._growth
                self._growth *= _GROWTH_FACTOR
                self._set_level(min(self._goal_bound + excess, cost + 1.5 * self._margin))
                continue
            self._prove(budget)
            if self._proof or self.covers(state):
                break
            self.bounds, self._margin = self._blank, 2.0 * (self._cutoff.level - cost)
        return True

    def image(self, box: Box) -> NDArray[np.float32]:
        """The least value over all headings in each cell of a box; infinite where it has none."""
        first, last = box.column0 // LINE, -(-box.column1 // LINE)
        by_heading = self._directory.reshape(-1, HEADINGS, self._model.stride // LINE)
        by_heading = by_heading[box.row0 : box.row1, :, first:last]
        rows, lines = np.nonzero(by_heading.any(axis=1))
        pages = self._pages.pool.reshape(-1, LINE)
        least = pages[by_heading[rows, 0, lines]]
        for heading in range(1, HEADINGS):
            np.minimum(least, pages[by_heading[rows, heading, lines]], out=least)
        image = np.full((len(by_heading), last - first, LINE), math.inf, np.float32)
        image[rows, lines] = np.where(least < LARGEST, least, math.inf)
        return image.reshape(len(image), -1)[:, box.column0 % LINE :][:, : box.shape[1]]

    def values(self, states: NDArray[np.int64]) -> NDArray[Any]:
        """Infinite where the wave has not been."""
        pages = self._directory[states // LINE].astype(np.int64)
        values = self._pages.pool[pages * LINE + states % LINE]
        return np.where(values < LARGEST, values, math.inf)

    def _set_start(self, state: int, budget: Budget) -> bool:
        """Measure the cutoffs from the robot's cell. False without budget, or without a way."""
        row, _, column = place(self._model, state)
        cell, goal, plane = self._plane.state(row, column), self._blank.goal, self._plane_wave
        if cell == self._start_cell and self._goal_bound < math.inf:
            return True
        self._start_cell = -1
        if cell != self._plane_from:
            self._plane_from = cell
            self._plane.set_goal(np.array([cell]))
            plane.restart()
        rows, _, columns = place(self._model, self._space.goals)
        goals = self._plane.state(rows, columns)
        while not budget.spent() and not plane.covers(
            nearest := goals[plane.values[goals].argmin()]
        ):
            plane.grow(nearest, budget)
        if budget.spent():
            return False
        self._start_cell, self._goal_bound = cell, math.inf
        if plane.values[nearest] == math.inf:
            return False
        robot = Circle(row, column, 0.0, self._plane.model.resolution)
        blank = GridBounds(Distance(self._plane.model.stride))
        self._cutoff = Cutoff(0.0, robot, plane.bounds(blank))
        self._goal_bound = from_robot(self._cutoff, *self._plane.cell(int(nearest)))
        quarter_turn = float(self._model.lattice.slow[: HEADINGS // 4, TURN_LEFT].sum())
        self._margin, self._growth = self._cheapest, _GROWTH
        first = self._goal_bound * (1.0 + _FIRST_EXCESS) + quarter_turn + goal.radius * robot.step
        known = float(self.values(np.array([state]))[0])
        self._set_level(known + 1.5 * self._margin if known < math.inf else first)
        return True

    def _set_level(self, level: float) -> None:
        if level > self._highest() and self._pages.pool.dtype == np.float32:
            start_cell = self._start_cell
            self._use(np.float64)
            self.restart(self._blank)
            self._start_cell = start_cell
        self._cutoff = self._cutoff._replace(level=min(level, self._highest()))
        self._front.schedule_pruned(self._lows)
        self._proof = None

    def _prove(self, budget: Budget) -> None:
        """Solve the easier problem, in pages of its own where it differs."""
        scratch, tiles = self._scratch, np.flatnonzero(self._front.opened)
        if self._proof is None:
            scratch.clear()
            scratch.flows[:] = self._front.flows
            scratch.schedule(tiles, self._lows[tiles])
            directory = self._directory.copy()
            self._proof = self._main_pages()._replace(directory=directory, shared=self._kept)
        if self._run(scratch, self._proof, CAP, budget):
            self.bounds, self._proof = self._bounds(self._proof.directory, self._cutoff), None

    def _run(
        self,
        front: Front,
        pages: Pages,
        task: int,
        budget: Budget,
        on_round: Callable[[], None] | None = None,
    ) -> bool:
        """Back up a front's tiles until they converge. False if the budget ran out first."""
        lows = self._lows if task == GROW else self._lows.copy()
        while not budget.spent():
            converged, lines = advance(
                self._model,
                self._window,
                pages,
                self._cutoff,
                front,
                self._heap,
                lows,
                task,
                max(int(min(_LINES_PER_CALL * LINE, budget.backups)) // LINE, 1),
            )
            self._lines += lines
            budget.backups -= lines * LINE
            if task != CAP:
                self._kept, self.touched = pages.used.tolist()
            if converged:
                return True
            if on_round:
                on_round()
        return False

    def _main_pages(self) -> Pages:
        """The pages of upper bounds. Any others in the pool are given up."""
        self._pages.used[:] = self._kept, self.touched
        return self._pages

    def _bounds(self, lowers: NDArray[np.int32], cutoff: Cutoff) -> HeadingBounds:
        pool, tolerance = self._pages.pool, self._tolerance
        bounds = self._blank._replace(
            cutoff=cutoff,
            uppers=self._directory,
            lowers=lowers,
            lower_scale=1.0 / (1.0 + (_FALL + _ROUNDING) * tolerance),
            upper_scale=1.0 / (1.0 - _ROUNDING * tolerance / (1.0 + tolerance)),
        )
        if pool.dtype == np.float32:
            return bounds._replace(single=pool)
        return bounds._replace(double=pool)

    @property
    def _cheapest(self) -> float:
        lattice = self._model.lattice
        return float(min(lattice.slow.min(), lattice.fast[:, : TURN_LEFT - 1].min()))

    def _highest(self, real: Any = None) -> float:
        """The largest value whose backup's rounding fits in its share of the tolerance."""
        allowed = _ROUNDING * self._tolerance / (1.0 + self._tolerance) * self._cheapest
        error = 4.0 * float(np.finfo(real or self._pages.pool.dtype).eps)
        return min(allowed / error, float(LARGEST) / 2.0)

    def _use(self, real: Any) -> None:
        # Room for both bounds of every state, but only the pages that are filled take up memory.
        pool = aligned((2 * len(self._directory) + 1) * LINE, real)
        pool[:LINE] = UNKNOWN
        self._pages, self._kept = Pages(self._directory, pool, np.ones(2, np.int64), 1), 1
        fall = _FALL * self._tolerance * self._cheapest
        self._window = Window.of(real, self._model, fall, self._reverses)
