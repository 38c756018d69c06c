"""The heading wave: values grow from the goal over just the states that a good trip can use.

A 2-D wave from the robot bounds the cost of getting to each cell. A state is kept only if that
and its cost to go add up to less than a level, which rises until the bounds at the robot meet.
Values fall from unknown, so they are upper bounds. The lower bound lets the robot stop anywhere
for what is left of the level. docs/model.md has the argument.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.simd import aligned
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.models.endpoints import Cell
from rtdp_planner.models.grid.bounds import Distance, GridBounds
from rtdp_planner.models.grid.space import GridSpace
from rtdp_planner.models.grid.wave import Wave
from rtdp_planner.models.heading.bounds import (
    Circle,
    Cutoff,
    HeadingBounds,
    from_robot,
    straight_line,
)
from rtdp_planner.models.heading.front import Front, Tiles, advance, seed
from rtdp_planner.models.heading.lattice import CREEP, TURN_LEFT
from rtdp_planner.models.heading.model import place
from rtdp_planner.models.heading.pages import BLANK, LARGEST, PAGE, UNKNOWN, Pages, locate
from rtdp_planner.models.heading.settle import CAP, GROW, RISE, Stencil
from rtdp_planner.models.heading.space import HeadingSpace
from rtdp_planner.models.motion import States
from rtdp_planner.models.runs import LINE
from rtdp_planner.solvers.budget import Budget

_LINES_PER_CALL = 65_536
_TIGHTEST = 1e-6
_ERRORS = {real: 4.0 * float(np.finfo(real).eps) for real in (np.float32, np.float64)}
# Shares of the tolerance: for falls too small to be made, and for rounding on either side.
_FALL, _ROUNDING = 0.55, 0.18
# The first level is the 2-D bound, this much more, and what turning may add: a quarter turn on the
# spot, or most of a car's circle. The excess then grows, faster each time, so that a goal with no
# way to it is soon told.
_FIRST_EXCESS, _CAR_TURN = 0.08, 4.0
_GROWTH, _GROWTH_FACTOR = 1.5, 1.04
_MARGIN = 0.12
"""The share of that turning by which the level must pass the robot's cost before a proof."""
_SPARE = 0.4
"""Metres of a higher level that are kept, so that a small detour needs no more."""
_STRAYED = 3.0
"""Metres from where the cutoffs were measured, beyond which more work measures them again."""
_RAISES = ((3.0, 1.0), (4.5, 3.0))
"""Before the level rises everywhere, it does within so many metres of the robot, by so many."""


class Starts(NamedTuple):
    """The states from which a trip may begin, and what it costs to get to each."""

    states: States
    costs: NDArray[np.float64]
    cell: Cell | None
    """The robot's, on the planning grid."""


class HeadingWave:
    """Resumable and repairable. `bounds` holds what is proved."""

    def __init__(self, space: HeadingSpace, terrain: Terrain, blank: HeadingBounds) -> None:
        self._space, self._model, self._tiling = space, space.model, blank.tiling
        self._tolerance = max(terrain.settings.tolerance, _TIGHTEST)
        self._reverses, lattice = terrain.settings.allow_reverse, space.model.lattice
        self._cheapest = float(min(lattice.slow.min(), lattice.fast[:, :CREEP].min()))
        self._turning = lattice.radius * terrain.grid.resolution * _CAR_TURN or float(
            lattice.slow[:4, TURN_LEFT].sum()
        )
        self._kinds = terrain.kind
        self._plane = GridSpace(terrain, bare=True)
        self._plane_wave = Wave(self._plane, 0.01, steered=False)
        self._plane_from: States | None = None
        self._unseen: Box | None = None
        """What the 2-D wave has yet to be told of. The cutoffs read its values as they were."""
        self._tiles = Tiles.of(self._tiling, space.box.row1)
        count = len(self._tiles.rows)
        self._front, self._proof, self._withdrawal = (Front.of(count) for _ in range(3))
        self._blank = self.bounds = blank
        self._step = space.pitch * terrain.grid.resolution
        last = space.box.row1 - 1, space.box.column1 - 1
        self._cutoff = self._no_cutoff = Cutoff(
            0.0, Circle(step=self._step), pitch=space.pitch, last=last
        )
        self._goal_bound = self._margin = self._growth = 0.0
        self._raises: int | None = None
        """How many have been tried since the last proof that held; None before the first."""
        self._dearest = 0.0
        """No value is above this."""
        self._lines = self.touched = 0
        self._all = np.uint32((1 << space.headings) - 1)
        self._use(np.float32)

    @property
    def backups(self) -> int:
        return self._lines * LINE + self._plane_wave.backups

    def warm_up(self, thorough: bool) -> None:
        """Compile the kernels; with `thorough`, also for the precision that long trips need."""
        self._plane_wave.warm_up(thorough)
        model, tiles, front = self._model, self._tiles, Front.of(0)
        for real in (np.float32, np.float64) if thorough else (np.float32,):
            pages = self._uppers._replace(pool=np.empty(0, real))
            stencil = Stencil.of(real, model, 0.0, False)
            seed(stencil, pages, tiles, front, np.empty(0, np.int64), np.empty(0))
            advance(model, stencil, pages, pages, self._cutoff, tiles, front, 0, 0)

    def restart(self, blank: HeadingBounds) -> None:
        """Forget everything, and start from the space's goal."""
        self._blank, self._cutoff, self._raises = blank, self._no_cutoff, None
        self._front.clear()
        self._proof.clear()
        self._tiles.clear()
        for pages in (self._uppers, self._lowers):
            pages.directory.fill(BLANK)
            pages.owned.fill(0)
        self._uppers.used[0] = BLANK + PAGE
        goals, finishes = self._space.goals, self._space.finishes
        states = np.concatenate([goals, finishes])
        values = np.concatenate([np.zeros(len(goals)), self._model.finish_costs[finishes]])
        seed(self._stencil, self._uppers, self._tiles, self._front, states, values)
        self._dearest = float(values.max(initial=0.0))
        self.touched, self.bounds = len(states), self._bounds(blank.lowers, blank.cutoff)

    def repair(self, changed: Box, box: Box) -> None:
        """Withdraw the values that depended on the model as it was within `box`, and no others."""
        self._unseen, self._plane_from = changed.union(self._unseen), None
        self.bounds = self._bounds(self._blank.lowers, self._blank.cutoff)
        tiles, withdrawal, edited = (
            self._tiles,
            self._withdrawal,
            self._tiling.tiles_in(box).ravel(),
        )
        opened = edited[tiles.lows[edited] < math.inf]
        withdrawal.clear()
        withdrawal.schedule(tiles, opened, tiles.seen[opened])
        self._run(withdrawal, RISE, Budget())
        self._schedule_pruned(np.flatnonzero(withdrawal.visited))
        self._mark_edited(edited)

    def _mark_edited(self, edited: NDArray[np.int64]) -> None:
        tiles = self._tiles
        self._front.schedule(tiles, edited, self._all)
        tiles.measured[edited] &= tiles.edited[edited]
        tiles.edited[edited], tiles.capped[edited] = True, False

    def covers(self, state: int | None) -> bool:
        """Whether the bounds at a state, or at all, meet, or it is known to have no way."""
        bounds = self.bounds
        if not len(bounds.lowers):
            return False
        if bounds.cutoff.level == math.inf or state is None:
            return bounds.cutoff.level == math.inf
        return bounds.upper(state) <= (1.0 + 0.999 * self._tolerance) * bounds.lower(state)

    def best(self, starts: Starts) -> tuple[int, float]:
        """The index of the start with the cheapest trip so far, and that trip's cost."""
        totals = starts.costs + self.values(starts.states)
        index = int(totals.argmin())
        return index, float(totals[index])

    def grow(
        self, starts: Starts | None, budget: Budget, on_round: Callable[[], None] | None
    ) -> bool:
        """Work until the best start, or every state, is covered, or the budget is spent.

        False if the starts are seen to have no way before that.
        """
        # The values are upper bounds at any time, so a robot need not wait for the proof.
        self.bounds = self._bounds(self._blank.lowers, self._blank.cutoff)
        if starts is None and (self._cutoff.robot.radius < math.inf or not self._cutoff.level):
            self._set_cutoff(self._no_cutoff, self._highest())
        elif starts and self._strayed(starts) and not self._measure_from(starts, budget):
            return self._goal_bound < math.inf
        failures = 0
        while self._run(self._front, GROW, budget, on_round):
            if not self._tiles.pruned.any() or self._cutoff.level >= self._highest(np.float64):
                endless = self._cutoff._replace(level=math.inf)
                self.bounds = self._bounds(self._uppers.directory, endless)
                break
            if starts is None:
                self._set_level(self._highest(np.float64))
                continue
            (index, cost), level = self.best(starts), self._cutoff.level
            if cost + self._margin <= level or (self._raises is not None and cost < math.inf):
                if self._raises is None and level > (enough := cost + 2.0 * self._margin + _SPARE):
                    # A lower level makes for a smaller proof, and for smaller repairs.
                    self._cutoff, level = self._cutoff._replace(level=enough), enough
                    self._uncap()
                if not self._prove(budget):
                    break
                if self.covers(int(starts.states[index])):
                    self._raises = 0
                    break
                self.bounds = self._bounds(self._blank.lowers, self._blank.cutoff)
                self._margin = max(self._margin, 2.0 * (level - cost))
            failures += cost == math.inf
            if failures == 2 and cost == math.inf and self._space.trapped(starts.states):
                return False
            if self._raises is None:
                excess = (level - self._goal_bound) * self._growth
                self._growth *= _GROWTH_FACTOR
                self._set_level(min(self._goal_bound + excess, cost + 1.5 * self._margin))
            elif self._raises < len(_RAISES) and level + _RAISES[-1][1] < self._highest():
                self._raise_near(starts, *_RAISES[self._raises])
                self._raises += 1
            elif not self._measure_from(starts, budget):
                return self._goal_bound < math.inf
        return True

    def image(self, box: Box) -> NDArray[np.float32]:
        """The least value over all headings in a box of the lattice; infinite where it has none."""
        tiles, pages = (
            self._tiling.tiles_in(box),
            self._uppers.pool.reshape(-1, LINE + 1, LINE)[:, :LINE],
        )
        by_heading = self._uppers.directory.reshape(-1, self._tiling.headings)[tiles] // PAGE
        rows, columns = np.nonzero((by_heading != BLANK // PAGE).any(axis=2))
        least = pages[by_heading[rows, columns, 0]]
        for heading in range(1, self._tiling.headings):
            np.minimum(least, pages[by_heading[rows, columns, heading]], out=least)
        image = np.full((len(tiles), LINE, tiles.shape[1], LINE), math.inf, np.float32)
        image[rows, :, columns] = np.where(least < LARGEST, least, math.inf)
        inside = box.moved(-(box.row0 // LINE) * LINE, -(box.column0 // LINE) * LINE)
        return image.reshape(len(tiles) * LINE, -1)[inside.slices]

    def values(self, states: States) -> NDArray[Any]:
        """Infinite where the wave has not been."""
        entries, slots = locate(self._tiling, states)
        values = self._uppers.pool[self._uppers.directory[entries] + slots]
        return np.where(values < LARGEST, values, math.inf)

    def _strayed(self, starts: Starts) -> bool:
        robot, (row, _, column) = self._cutoff.robot, place(self._model, int(starts.states[0]))
        return robot.radius == math.inf or straight_line(robot, row, column) > _STRAYED

    def _measure_from(self, starts: Starts, budget: Budget) -> bool:
        """Measure the cutoffs from the robot. False without budget, or without a way."""
        space, plane, wave = self._space, self._plane, self._plane_wave
        self._cutoff, self._raises = self._no_cutoff, None
        if self._unseen:
            plane.refresh(self._unseen)
        is_free = starts.cell is not None and not self._kinds[starts.cell]
        rows, columns = np.array(starts.cell)[:, None] if is_free else space.cells(starts.states)
        cells, self._unseen = np.unique(plane.state(rows, columns)), None
        if self._plane_from is None or not np.array_equal(cells, self._plane_from):
            self._plane_from = cells
            plane.set_goal(cells)
            wave.restart()
        ends = space.finishes if len(space.finishes) else space.goals
        goals = plane.state(*space.cells(ends))
        while not budget.spent() and not wave.covers(goals[nearest := wave.values[goals].argmin()]):
            wave.grow(goals[nearest], budget)
        self._goal_bound = 0.0 if budget.spent() else math.inf
        if not self._goal_bound or wave.values[goals[nearest]] == math.inf:
            # A car's first curve may pass where the 2-D wave cannot.
            return is_free and self._measure_from(starts._replace(cell=None), budget)
        robot = Circle.around(rows // space.pitch, columns // space.pitch, self._step)
        bounds = wave.bounds(GridBounds(Distance(plane.model.stride)))
        cutoff = self._no_cutoff._replace(robot=robot, plane=bounds)
        self._goal_bound = from_robot(cutoff, *place(self._model, int(ends[nearest]))[::2], False)
        self._margin, self._growth = self._cheapest + _MARGIN * self._turning, _GROWTH
        level = self.best(starts)[1] + 1.5 * self._margin
        if level == math.inf:
            level = self._goal_bound * (1.0 + _FIRST_EXCESS) + self._turning
        self._set_cutoff(cutoff, level)
        return True

    def _set_cutoff(self, cutoff: Cutoff, level: float) -> None:
        tiles, self._cutoff, self._raises = self._tiles, cutoff, None
        for each in (tiles.measured, tiles.edited, tiles.raised):
            each.fill(0)
        self._set_level(level)

    def _set_level(self, level: float) -> None:
        if level > self._highest() and self._uppers.pool.dtype == np.float32:
            cutoff, edited = self._cutoff, np.flatnonzero(self._tiles.edited)
            self._use(np.float64)
            self.restart(self._blank)
            self._cutoff = cutoff
            self._mark_edited(edited)
        self._cutoff = self._cutoff._replace(level=min(level, self._highest()))
        self._dearest = max(self._dearest, self._cutoff.level + _RAISES[-1][1])
        self._uncap()
        self._schedule_pruned(np.flatnonzero(self._tiles.lows < math.inf))

    def _uncap(self) -> None:
        self._proof.clear()
        self._tiles.capped.fill(False)
        self._lowers.directory.fill(BLANK)

    def _raise_near(self, starts: Starts, metres: float, more: float) -> None:
        tiles, (row, _, column) = self._tiles, place(self._model, int(starts.states[0]))
        box = Box(row, row + 1, column, column + 1).grown(round(metres / self._step))
        near = self._tiling.tiles_in(box.overlap(self._space.box) or box).ravel()
        near = near[tiles.raised[near] < self._cutoff.level + more]
        tiles.raised[near], tiles.capped[near] = self._cutoff.level + more, False
        self._front.schedule(tiles, near, tiles.pruned[near])
        tiles.pruned[near], tiles.seen[near] = 0, self._all

    def _schedule_pruned(self, which: NDArray[np.int64]) -> None:
        pruned = self._tiles.pruned
        which = which[pruned[which].any(axis=1)]
        self._front.schedule(self._tiles, which, pruned[which])
        pruned[which] = 0

    def _prove(self, budget: Budget) -> bool:
        """Solve the easier problem where it has changed. False if the budget ran out first."""
        tiles = self._tiles
        stale = np.flatnonzero((tiles.lows < math.inf) & ~tiles.capped)
        self._proof.schedule(tiles, stale, tiles.seen[stale])
        if not self._run(self._proof, CAP, budget):
            return False
        self.bounds = self._bounds(self._lowers.directory, self._cutoff)
        return True

    def _run(
        self, front: Front, task: int, budget: Budget, on_round: Callable[[], None] | None = None
    ) -> bool:
        """Back up a front's tiles until they converge. False if the budget ran out first."""
        arrays = self._model, self._stencil, self._uppers, self._lowers, self._cutoff, self._tiles
        while not budget.spent():
            most = max(int(min(_LINES_PER_CALL * LINE, budget.backups)) // LINE, 1)
            converged, lines, gained = advance(*arrays, front, task, most)
            self._lines, self.touched = self._lines + lines, self.touched + gained
            if lines:  # or a slice would lose its one step to a front that has converged
                budget.backups -= lines * LINE
            if converged:
                return True
            if on_round:
                on_round()
        return False

    def _bounds(self, lowers: NDArray[np.int64], cutoff: Cutoff) -> HeadingBounds:
        pool, tolerance = self._uppers.pool, self._tolerance
        rounding = _ROUNDING * min(self._dearest / self._highest(), 1.0)
        return self._blank._replace(
            cutoff=cutoff,
            uppers=self._uppers.directory,
            lowers=lowers,
            single=pool if pool.dtype == np.float32 else self._blank.single,
            double=pool if pool.dtype == np.float64 else self._blank.double,
            lower_scale=1.0 / (1.0 + (_FALL + rounding) * tolerance),
            upper_scale=1.0 / (1.0 - rounding * tolerance / (1.0 + tolerance)),
        )

    def _highest(self, real: Any = None) -> float:
        """The largest value whose backup's rounding fits in its share of the tolerance."""
        allowed = _ROUNDING * self._tolerance / (1.0 + self._tolerance) * self._cheapest
        return min(allowed / _ERRORS[real or self._uppers.pool.dtype.type], float(LARGEST) / 2.0)

    def _use(self, real: Any) -> None:
        # Room for both bounds of every state, but only the pages that are filled take up memory.
        entries, used = len(self._tiles.rows) * self._tiling.headings, np.array([BLANK + PAGE])
        on_map = int(np.count_nonzero(self._tiles.rows))
        pool = aligned((2 * on_map * (self._tiling.headings + 1) + 3) * PAGE, real)
        pool[: BLANK + PAGE] = UNKNOWN
        self._uppers, self._lowers = (
            Pages(np.full(entries, BLANK), np.zeros(entries, np.int64), pool, used)
            for _ in range(2)
        )
        fall = _FALL * self._tolerance * self._cheapest
        self._stencil = Stencil.of(real, self._model, fall, self._reverses)
