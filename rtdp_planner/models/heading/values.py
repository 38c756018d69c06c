"""The heading wave's upper and lower values, the work that is pending on them, and their bounds."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.simd import aligned
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.models.endpoints import Cell
from rtdp_planner.models.heading.bounds import Cutoff, HeadingBounds
from rtdp_planner.models.heading.front import Focus, Front, Tiles, advance, distance, seed
from rtdp_planner.models.heading.lattice import CREEP
from rtdp_planner.models.heading.model import place
from rtdp_planner.models.heading.pages import BLANK, LARGEST, PAGE, UNKNOWN, Pages, Tiling, locate
from rtdp_planner.models.heading.settle import CAP, GROW, LIFT, RISE, Stencil
from rtdp_planner.models.heading.space import HeadingSpace
from rtdp_planner.models.motion import States
from rtdp_planner.models.runs import LINE
from rtdp_planner.settings import Settings
from rtdp_planner.solvers.budget import Budget

MOST_RAISE = 3.0
"""Metres by which a repair may pass the cutoffs."""

_LINES_PER_CALL = 32_768
_TIGHTEST = 1e-6
_ERRORS = {real: 4.0 * float(np.finfo(real).eps) for real in (np.float32, np.float64)}
# Shares of the tolerance: for falls and rises too small to be made, and for rounding on either
# side. A small edit needs no repair if its cost fits in the rest.
_FALL, _RISE, _ROUNDING = 0.3, 0.15, 0.18
_MOST_RISE, _RISING_LINES = 4.0, 65_536
"""A value ahead of the robot is raised, and not withdrawn, if it rises by at most so many of the
cheapest moves. Values that support only each other would rise for ever, so that ends after so
many lines."""
_FIRST_LINES = 8192
"""Values are withdrawn for so long even without budget, so that a small edit stops no robot."""
_AHEAD = 3.0
"""If that is not enough, all tiles within so many metres of the focus's level are forgotten."""


class Starts(NamedTuple):
    """The states from which a trip may begin, and what it costs to get to each."""

    states: States
    costs: NDArray[np.float64]
    cell: Cell
    """The robot's, on the planning grid."""


class WaveValues:
    """`bounds` holds what is proved."""

    def __init__(self, space: HeadingSpace, settings: Settings, free: NDArray[np.uint32]) -> None:
        """`free` is as in `Tiles`."""
        self._space, self._model, lattice = space, space.model, space.model.lattice
        self._tolerance, self._reverses = max(settings.tolerance, _TIGHTEST), settings.allow_reverse
        self.cheapest = float(min(lattice.slow.min(), lattice.fast[:, :CREEP].min()))
        self.tiling = Tiling.of(space.model)
        self.tiles = Tiles.of(self.tiling, space.box.row1, free)
        self.fronts = [Front.of(len(self.tiles.rows)) for _ in range(4)]
        """By task. A value that is withdrawn counts as held back from growing."""
        self.fronts[RISE] = self.fronts[RISE]._replace(held=self.fronts[GROW].held)
        self.edits = np.zeros_like(self.fronts[GROW].held)
        """By tile and row, as bits: the headings that have changed since the cutoffs' map."""
        self.all_headings = np.uint32((1 << space.headings) - 1)
        self._blank = self.bounds = HeadingBounds(self.tiling)
        self.cutoff, self.focus = Cutoff(), Focus()
        self.is_stale = False
        """Whether some values may rest on the model as it was, and so be no upper bounds."""
        self._dearest = 0.0
        """No value is above this."""
        self.lines = self._edited_at = 0
        """How many have been backed up, and how many had been at the last edit."""
        self._use(np.float32)

    def warm_up(self, thorough: bool) -> None:
        """Compile the kernels; with `thorough`, also for the precision that long trips need."""
        model, tiles, front = self._model, self.tiles, Front.of(0)
        for real in (np.float32, np.float64) if thorough else (np.float32,):
            pages = self._uppers._replace(pool=np.empty(0, real))
            stencil = Stencil.of(real, model, (0.0,) * 3, False)
            seed(stencil, pages, tiles, front, np.empty(0, np.int64), np.empty(0))
            arrays = model, stencil, pages, pages, self.cutoff, self.focus, tiles, front
            advance(*arrays, 0.0, GROW, 0)

    def restart(self, blank: HeadingBounds) -> None:
        """Forget everything, and start from the space's goal."""
        self._blank, self.is_stale = blank, False
        for each in (self.tiles, self.fronts[GROW], self.fronts[RISE]):
            each.clear()
        self._uppers.directory.fill(BLANK)
        for pages in (self._uppers, self._lowers):
            pages.owned.fill(0)
        self._uppers.used[0] = BLANK + PAGE
        goals, finishes = self._space.goals, self._space.finishes
        states = np.concatenate([goals, finishes])
        values = np.concatenate([np.zeros(len(goals)), self._model.finish_costs[finishes]])
        seed(self._stencil, self._uppers, self.tiles, self.fronts[GROW], states, values)
        self._dearest = float(values.max(initial=0.0))
        self.publish_uppers()

    def edit(self, states: States, headings: NDArray[np.uint32]) -> None:
        """Schedule the lines that have changed: some headings, as bits, in each state's line."""
        entries, slots = locate(self.tiling, *place(self._model, states))
        edited, which = np.unique(entries // self.tiling.headings, return_inverse=True)
        rows = np.zeros((len(edited), LINE), np.uint32)
        rows[which, slots // LINE] = headings
        for lines in (self.edits, self.fronts[GROW].held, self.fronts[LIFT].held):
            lines[edited] |= rows
        for task in (RISE, CAP):
            self.fronts[task].schedule(self.tiles, edited, rows)
        self.is_stale, self._edited_at = True, self.lines
        self.publish_uppers()

    def set_cutoff(self, cutoff: Cutoff) -> None:
        self.cutoff = cutoff
        self.tiles.measured.fill(False)

    def set_level(self, level: float) -> None:
        """Set that of the cutoffs, as far as rounding allows, and schedule what it may let grow."""
        if level > self.highest() and self._uppers.pool.dtype == np.float32:
            self._use(np.float64)
            self.restart(self._blank)
        self.cutoff = self.cutoff._replace(level=min(level, self.highest()))
        self._dearest = max(self._dearest, self.cutoff.level + MOST_RAISE)
        self.set_focus(Focus())
        self.release(GROW)
        self.fronts[RISE].visited.fill(False)
        self.publish_uppers()

    def set_focus(self, focus: Focus) -> None:
        self.focus = focus
        self.tiles.focused.fill(False)

    def release(self, task: int, which: NDArray[np.int64] | None = None) -> None:
        """Schedule the lines that were held back, in some tiles or in all."""
        front = self.fronts[task]
        which = (
            np.flatnonzero(front.visited | self.fronts[RISE].visited) if which is None else which
        )
        which = which[front.held[which].any(axis=1)]
        front.schedule(self.tiles, which, front.held[which])
        front.held[which] = 0

    def start_proof(self, level: float) -> None:
        """Begin the lower values anew, from the upper ones and the cutoffs of a level."""
        tiles, self.cutoff = self.tiles, self.cutoff._replace(level=level)
        self.set_focus(Focus())
        for task in (CAP, LIFT):
            self.fronts[task].clear()
        self._lowers.directory.fill(BLANK)
        tiles.capped[:], tiles.valued[:] = False, tiles.counts > 0
        first = np.flatnonzero(tiles.valued | self.edits.any(axis=1))
        self.fronts[CAP].schedule(tiles, first, self.edits[first])

    def run(self, task: int, budget: Budget, on_round: Callable[[], None] | None = None) -> bool:
        """Back up a task's tiles until they converge. False if the budget ran out first."""
        front, pages = self.fronts[task], (self._uppers, self._lowers)
        arrays = self._model, self._stencil, *pages, self.cutoff, self.focus, self.tiles, front
        converged = front.keys.min() == math.inf
        while not converged and not budget.spent():
            most = max(int(min(_LINES_PER_CALL * LINE, budget.backups)) // LINE, 1)
            may_rise = self.focus.level < math.inf and self.lines < self._edited_at + _RISING_LINES
            highest = self.focus.level - _AHEAD if may_rise else 0.0
            converged, lines = advance(*arrays, highest, task, most)
            self.lines, budget.backups = self.lines + lines, budget.backups - lines * LINE
            if on_round and not converged:
                on_round()
        return bool(converged)

    def withdraw(self, budget: Budget) -> bool:
        """Raise or remove the values that edits have left too low. False if the budget ran out."""
        if self.is_stale:
            tiles, lines = self.tiles, self.lines
            if not self.run(RISE, Budget(backups=_FIRST_LINES * LINE)):
                behind = (tiles.lows > self.focus.level - _AHEAD) & (tiles.lows > 0.0)
                self._forget(np.flatnonzero(behind & (tiles.counts > 0)))
            budget.backups -= (self.lines - lines) * LINE
            self.is_stale = not self.run(RISE, budget)
            self.publish_uppers()
        return not self.is_stale

    def publish_uppers(self) -> None:
        """They hold at any time, so a robot need not wait for the proof."""
        self.bounds = self._bounds(self._blank.lowers, self._blank.cutoff)

    def publish_all(self) -> None:
        """For upper values that have converged with none held back, and so bound both ways."""
        self.bounds = self._bounds(self._uppers.directory, self.cutoff._replace(level=math.inf))

    def publish_proof(self, starts: Starts) -> bool:
        """Add the lower values, which must have converged, if they prove the best start's cost."""
        self.bounds = self.with_lowers()
        if not (holds := self.covers(int(starts.states[self.best(starts)[0]]))):
            self.publish_uppers()
        return holds

    def with_lowers(self) -> HeadingBounds:
        return self._bounds(self._lowers.directory, self.cutoff)

    def covers(self, state: int | None) -> bool:
        """Whether the bounds at a state, or at all, meet, or it is known to have no way."""
        bounds = self.bounds
        if not len(bounds.lowers):
            return False
        if bounds.cutoff.level == math.inf or state is None:
            return bounds.cutoff.level == math.inf
        return self._meet(bounds.lower(state), bounds.upper(state))

    def are_close(self, lower: float, upper: float) -> bool:
        """Whether a lower and an upper value would give bounds that meet."""
        bounds = self.bounds
        return self._meet(lower * bounds.lower_scale, upper * bounds.upper_scale)

    def best(self, starts: Starts) -> tuple[int, float]:
        """The index of the start with the cheapest trip so far, and that trip's cost."""
        totals = starts.costs + self.stored(starts.states)
        index = int(totals.argmin())
        return index, math.inf if self.is_stale else float(totals[index])

    def travelled(self, starts: Starts) -> float:
        """About how far the robot is, in the cutoffs, from where they were measured."""
        index = int(starts.costs.argmin())
        row, _, column = place(self._model, int(starts.states[index]))
        return max(float(distance(self.cutoff, self.tiles, row, column) - starts.costs[index]), 0.0)

    def tiles_near(self, starts: Starts, metres: float) -> NDArray[np.int64]:
        row, column = (each // self._space.pitch for each in starts.cell)
        box = Box(row, row + 1, column, column + 1).grown(round(metres / self.cutoff.robot.step))
        return self.tiling.tiles_in(box.overlap(self._space.box) or box).ravel()

    def stored(self, states: States) -> NDArray[Any]:
        """The upper values, even if they are stale; infinite where there are none."""
        entries, slots = locate(self.tiling, *place(self._model, states))
        values = self._uppers.pool[self._uppers.directory[entries] + slots]
        return np.where(values < LARGEST, values, math.inf)

    def image(self, box: Box) -> NDArray[np.float32]:
        """The least value over all headings in a box of the lattice; infinite where it has none."""
        tiles, pages = (
            self.tiling.tiles_in(box),
            self._uppers.pool.reshape(-1, LINE + 1, LINE)[:, :LINE],
        )
        by_heading = self._uppers.directory.reshape(-1, self.tiling.headings)[tiles] // PAGE
        rows, columns = np.nonzero((by_heading != BLANK // PAGE).any(axis=2))
        least = pages[by_heading[rows, columns, 0]]
        for heading in range(1, self.tiling.headings):
            np.minimum(least, pages[by_heading[rows, columns, heading]], out=least)
        image = np.full((len(tiles), LINE, tiles.shape[1], LINE), math.inf, np.float32)
        image[rows, :, columns] = np.where(least < LARGEST, least, math.inf)
        inside = box.moved(-(box.row0 // LINE) * LINE, -(box.column0 // LINE) * LINE)
        return image.reshape(len(tiles) * LINE, -1)[inside.slices]

    def highest(self, real: Any = None) -> float:
        """The largest value whose backup's rounding fits in its share of the tolerance."""
        allowed = _ROUNDING * self._tolerance / (1.0 + self._tolerance) * self.cheapest
        return min(allowed / _ERRORS[real or self._uppers.pool.dtype.type], float(LARGEST) / 2.0)

    def _meet(self, lower: float, upper: float) -> bool:
        return upper <= (1.0 + 0.999 * self._tolerance) * lower

    def _forget(self, which: NDArray[np.int64]) -> None:
        """Withdraw whole tiles, which is far quicker than finding what each value rests on."""
        tiles, tiling, rises = self.tiles, self.tiling, self.fronts[RISE]
        self._uppers.directory.reshape(-1, tiling.headings)[which] = BLANK
        tiles.counts[which], rises.held[which], rises.visited[which] = 0, self.all_headings, True
        steps = np.arange(-tiling.border, tiling.border + 1)
        around = np.unique(np.add.outer(which, np.add.outer(steps, steps * tiling.height)))
        rises.schedule(tiles, around[tiles.counts[around] > 0], self.all_headings)

    def _bounds(self, lowers: NDArray[np.int64], cutoff: Cutoff) -> HeadingBounds:
        pool, tolerance = self._uppers.pool, self._tolerance
        rounding = _ROUNDING * min(self._dearest / self.highest(), 1.0)
        return HeadingBounds(
            self.tiling,
            self._blank.goal,
            cutoff,
            uppers=self._blank.uppers if self.is_stale else self._uppers.directory,
            lowers=lowers,
            single=pool if pool.dtype == np.float32 else self._blank.single,
            double=pool if pool.dtype == np.float64 else self._blank.double,
            lower_scale=1.0 / (1.0 + (_FALL + rounding) * tolerance),
            upper_scale=1.0 / (1.0 - (_RISE + rounding) * tolerance / (1.0 + tolerance)),
        )

    def _use(self, real: Any) -> None:
        # Room for both bounds of every state, but only the pages that are filled take up memory.
        entries, used = len(self.tiles.rows) * self.tiling.headings, np.array([BLANK + PAGE])
        on_map = int(np.count_nonzero(self.tiles.rows))
        pool = aligned((on_map * (2 * self.tiling.headings + 3) + 3) * PAGE, real)
        pool[: BLANK + PAGE] = UNKNOWN
        self._uppers, self._lowers = (
            Pages(np.full(entries, BLANK), np.zeros(entries, np.int64), pool, used)
            for _ in range(2)
        )
        fall, rise = _FALL * self._tolerance, _RISE * self._tolerance / (1.0 + self._tolerance)
        steps = np.multiply((fall, rise, _MOST_RISE), self.cheapest)
        self._stencil = Stencil.of(real, self._model, steps, self._reverses)
