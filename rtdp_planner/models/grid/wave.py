"""The wave: values that grow outward from the goal, until they prove bounds at the robot.

docs/model.md has the argument. In short: every cell of an opened tile keeps its Bellman residual
within a fraction of its cheapest move, so the values, scaled, bound the optimum on both sides.
At the frontier, the upper bound pays for walking back from an unsolved cell, and the lower bound
lets the robot stop anywhere for a price that the frontier sets.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mdp.heap import Heap
from rtdp_planner.models.grid.bounds import Distance, GridBounds, length
from rtdp_planner.models.grid.columns import Columns
from rtdp_planner.models.grid.front import Front, advance, rekey
from rtdp_planner.models.grid.lines import Terms
from rtdp_planner.models.grid.lower_bound import (
    Undo,
    cap_pending,
    exchange,
    restore,
    schedule_frontier,
)
from rtdp_planner.models.grid.model import DIAGONAL, WEIGHT_ONE
from rtdp_planner.models.grid.space import GridSpace
from rtdp_planner.models.grid.tile_values import draw, forget_from, summary
from rtdp_planner.models.grid.tiles import ValueGrid
from rtdp_planner.models.runs import LINE
from rtdp_planner.solvers.budget import Budget

NOWHERE = 0
"""A state on the blocked border. To wait for its value is to solve the whole map."""

_LINES_PER_CALL = 32_768
"""Lines backed up in one call of a kernel: about 2 ms."""
_WATCHED_LINES_PER_CALL = 4_096
_MARGIN_STEPS = 16
_WALK_BACK_SLIP = 0.47
"""Walking back takes 1 / (1 - 2 slip) moves, so from about here on the whole map is solved."""
_HUGE = 1e30
_NO_GOALS = np.empty(0, np.int64)
# Shares of the tolerance: for values that are too low, and for rounding on either side.
_RISE, _ROUNDING = 0.2, 0.02


class Wave:
    """Resumable and repairable. Its work and the memory it writes follow the trip."""

    def __init__(self, space: GridSpace, tolerance: float, steered: bool = True) -> None:
        """Unless it is `steered` toward the robot, it grows evenly on all sides."""
        self._space, self._tolerance, self._steered = space, tolerance, steered
        self._front, self._scratch = Front.of(*space.tile_shape), Front.of(*space.tile_shape)
        self._heap = Heap.of(len(self._front.keys))
        self.values: NDArray[Any] = np.empty(0, np.int8)
        """Indexed by state; infinite where the wave has not been."""
        self._grid: ValueGrid
        self._detour = self._walk_back()
        self._use(np.float32 if self._can_round(np.float32, 0.0) else np.float64)
        self._robot, self._keyed = Distance(space.model.stride), True
        self._lower_threshold, self._converged = 0.0, True
        self._lead = 0.0
        """How far beyond the robot's value tiles are opened. It doubles until the proof holds."""
        self._paused_frontier: float | None = None
        """The frontier of a proof that the budget cut short."""
        self.backups = 0
        """Made since the wave was built."""
        self.touched = 0

    def warm_up(self, thorough: bool) -> None:
        """Compile the kernels; with `thorough`, also for the precision that long trips need."""
        front, robot = Front.of(0, 1), self._robot
        for real in (np.float32, np.float64) if thorough else (self.values.dtype.type,):
            grid = self._grid_of(np.empty(0, real))
            undo = Undo.of(0, real)
            advance(grid, front, self._heap, robot, NOWHERE, 0.0, 0)
            rekey(grid, front, robot)
            summary(front)
            forget_from(grid, front, 0.0, _NO_GOALS)
            draw(grid, front, robot, 0.0, np.empty((0, 0), np.int64), np.empty(0, np.float32))
            exchange(grid, front, undo)
            schedule_frontier(grid, front, front, robot, 0.0)
            cap_pending(grid, front, undo, robot, 0.0)
            restore(grid, front, undo, robot, 0.0)

    def image(self, box: Box) -> NDArray[np.float32]:
        """The settled values in a box of the map, and infinity in its other cells."""
        self._key_by(self._robot)
        tiles = self._space.tiles_in(box)
        image = np.full(np.multiply(tiles.shape, LINE), math.inf, np.float32)
        draw(self._grid, self._front, self._robot, summary(self._front)[2], tiles, image.ravel())
        return image[box.moved(-(box.row0 // LINE) * LINE, -(box.column0 // LINE) * LINE).slices]

    def restart(self) -> None:
        """Forget everything, and start from the space's goal."""
        self._forget_from(0.0, self._space.goals)

    def repair(self, box: Box) -> None:
        """Forget what a change to the model within `box` may have made wrong.

        Value flows outward, so a state cheaper than all in the box depends on the box only
        through slips, which backups correct. The others are forgotten, and grow again.
        """
        level = float(self._space.image(self.values)[box.slices].min())
        if level < math.inf and not self._converged:
            # Only a converged value is sure to have a lower neighbour. Another might outlive its
            # way to the goal, and then rise for ever.
            level = min(level, self._front.lowest_pending())
        if level == 0.0 or self._walk_back() != self._detour:
            self.restart()
        else:
            # Even if no value is forgotten, the proof read cells that may have changed.
            self._forget_from(level, _NO_GOALS)

    def covers(self, state: int, margin: float = 0.0) -> bool:
        """Whether the bounds at a state are within the tolerance, or it is known to have no way.

        With a `margin` the same holds wherever a detour of so many metres can lead.
        """
        away = length(self._robot, *divmod(state, self._robot.stride))
        return (
            self._lower_threshold > 0.0
            and float(self.values[state]) + margin <= self._lower_threshold - away
        )

    def grow(
        self,
        state: int,
        budget: Budget,
        on_round: Callable[[], None] | None = None,
        margin: float = 0.0,
    ) -> None:
        """Work until `state` is covered or the budget is spent. It can be resumed."""
        model, backup_budget = (
            self._space.model,
            _WATCHED_LINES_PER_CALL if on_round else _LINES_PER_CALL,
        )
        watch = state if self._may_stop_early() else NOWHERE
        steered = self._steered and watch != NOWHERE
        while not self.covers(state, margin):
            if budget.spent():
                return
            if self._paused_frontier is not None:
                self._prove_lower_bound(self._paused_frontier, budget)
                continue
            self._lower_threshold, self._lead = 0.0, self._lead or _MARGIN_STEPS * model.resolution
            self._key_by(Distance.to(model, watch) if steered else Distance(model.stride))
            lead = self._lead + margin
            self._converged = self._advance(
                self._grid, self._front, watch, lead, backup_budget, budget
            )
            highest, self.touched, frontier = summary(self._front)
            if not self._can_round(self.values.dtype.type, highest):
                self._raise_precision(highest)
            elif not self._converged:
                if on_round:
                    on_round()
            elif not self._may_stop_early() and self._grid.terms.detour < _HUGE:
                # No walk back is proved, so the finished values are checked without it.
                if not self._space.reversible:
                    self._space.block_dead_ends(self.values)
                terms = self._grid.terms._replace(detour=self.values.dtype.type(_HUGE))
                self._grid = self._grid._replace(terms=terms)
                self._front.schedule_opened()
            else:
                self._lead *= 2.0
                self._prove_lower_bound(frontier, budget)
        self._lead = 0.0

    def bounds(self, blank: GridBounds) -> GridBounds:
        """What is proved now. It shares the wave's values, so it holds until they next change."""
        if not self._lower_threshold:
            return blank
        single = self.values.dtype == np.float32
        return blank._replace(
            robot=self._robot,
            lower_threshold=self._lower_threshold,
            single=self.values if single else blank.single,
            double=blank.double if single else self.values,
            lower_scale=1.0 / (1.0 + (1.0 - _RISE - _ROUNDING) * self._tolerance),
            upper_scale=1.0 / (1.0 - self._rise),
        )

    def _key_by(self, robot: Distance) -> None:
        if robot != self._robot or not self._keyed:
            rekey(self._grid, self._front, robot)
        self._robot, self._keyed = robot, True

    def _advance(
        self,
        grid: ValueGrid,
        front: Front,
        watch: int,
        lead: float,
        backup_budget: int,
        budget: Budget,
    ) -> bool:
        backup_budget = max(int(min(backup_budget * LINE, budget.backups)) // LINE, 1)
        converged, lines = advance(grid, front, self._heap, self._robot, watch, lead, backup_budget)
        self.backups += lines * LINE
        budget.backups -= lines * LINE
        return converged

    def _prove_lower_bound(self, frontier: float, budget: Budget) -> None:
        """Find the least key at which the easier problem's values differ, or pause on the way."""
        if frontier == math.inf:
            self._lower_threshold = math.inf
            return
        scratch, undo, robot = self._scratch, self._undo, self._robot
        terms = self._grid.terms._replace(rise=self.values.dtype.type(_HUGE))
        grid = self._grid._replace(terms=terms)
        if self._paused_frontier is None:
            schedule_frontier(grid, self._front, scratch, robot, frontier)
        else:
            exchange(grid, scratch, undo)
        while (pending := cap_pending(grid, scratch, undo, robot, frontier)) and not budget.spent():
            # With this lead it opens no tile, so it reads none that is not capped.
            self._advance(
                grid, scratch, int(self._space.goals[0]), -math.inf, _LINES_PER_CALL, budget
            )
        self._paused_frontier = frontier if pending else None
        if pending:
            exchange(grid, scratch, undo)
        else:
            self._lower_threshold = restore(grid, scratch, undo, robot, frontier)

    def _forget_from(self, level: float, goals: NDArray[np.int64]) -> None:
        forget_from(self._grid, self._front, level, goals)
        if self._paused_frontier is not None:
            self._undo.saved[:], self._undo.tiles[0] = False, 1
        self._paused_frontier, self._lead = None, 0.0
        self._lower_threshold, self.touched, self._keyed = 0.0, 0, False
        self._converged |= level < math.inf
        detour = self._walk_back()
        if detour != self._detour or self._grid.terms.detour >= _HUGE:
            self._detour, real = detour, self.values.dtype.type
            self._use(real if self._can_round(real, 0.0) else np.float64)

    def _may_stop_early(self) -> bool:
        return self._space.reversible and self._space.slipperiest < _WALK_BACK_SLIP

    def _walk_back(self) -> float:
        """What one sure step costs at most: a slip is undone by two more, so K = c + 2 slip K."""
        space, model = self._space, self._space.model
        slip = min(space.slipperiest, _WALK_BACK_SLIP)
        costliest = space.heaviest * model.resolution * DIAGONAL + slip * model.bump_cost
        return costliest / (1.0 - 2.0 * slip)

    @property
    def _rise(self) -> float:
        return _RISE * self._tolerance / (1.0 + self._tolerance)

    def _can_round(self, real: Any, highest: float) -> bool:
        """Whether a type's rounding fits in its share of the tolerance."""
        model, unit = self._space.model, float(np.finfo(real).eps) / 2.0
        if not self._may_stop_early() and real is np.float32:
            return False
        relative = 2.0 * self._detour + model.bump_cost if self._may_stop_early() else highest
        allowed = self._rise * model.resolution
        stored = math.ldexp(unit, math.frexp(highest)[1] - 1)  # half the spacing of such values
        return 8.0 * unit * relative < allowed * _ROUNDING / _RISE and stored < 0.8 * allowed

    def _raise_precision(self, highest: float) -> None:
        """Go on in double precision, and if even that is too coarse, prove what it allows."""
        while not self._can_round(np.float64, highest):
            self._tolerance *= 2.0
        self._use(np.float64)
        self._front.schedule_opened()

    def _use(self, real: Any) -> None:
        """Set the values' type, and the terms of a backup."""
        if self.values.dtype != real:
            old, self.values = self.values, self._space.by_state(real)
            self.values[:] = old if len(old) else math.inf
            self._undo = Undo.of(len(self._front.keys), real)
        self._grid = self._grid_of(self.values)

    def _grid_of(self, values: NDArray[Any]) -> ValueGrid:
        model, real = self._space.model, values.dtype.type
        return ValueGrid(model, values, self._terms(real), Columns.of(model, real))

    def _terms(self, real: Any) -> Terms:
        model = self._space.model
        step = model.resolution / WEIGHT_ONE
        terms = Terms(
            straight=step,
            diagonal=step * DIAGONAL,
            slip=model.slip,
            bump_cost=model.bump_cost,
            detour=self._detour * (1.0 + self._tolerance),
            fall=(1.0 - _RISE - 2.0 * _ROUNDING) * self._tolerance * step,
            rise=self._rise * (1.0 - _ROUNDING / _RISE) * step,
        )
        return Terms(*map(real, terms))
