"""The wave: values that grow outward from the goal, until they prove bounds at the robot.

docs/model.md has the argument. In short: every cell of an opened tile keeps its Bellman residual
within a fraction of its cheapest move, so the values, scaled, bound the optimum on both sides.
At the frontier, the lower bound lets the robot stop anywhere for a price that the frontier sets.
The upper bound pays for walking back from an unsolved cell, or else never risks slipping into one.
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
from rtdp_planner.models.grid.front import Front
from rtdp_planner.models.grid.lines import Terms
from rtdp_planner.models.grid.lower_bound import Undo
from rtdp_planner.models.grid.model import DROPPED
from rtdp_planner.models.grid.rounds import Proof, run_round
from rtdp_planner.models.grid.space import GridSpace
from rtdp_planner.models.grid.stages import WHOLE_MAP, Stage
from rtdp_planner.models.grid.tile_values import draw, forget_from
from rtdp_planner.models.grid.tiles import ValueGrid
from rtdp_planner.models.grid.upper_bound import copy_changed
from rtdp_planner.models.runs import LINE
from rtdp_planner.solvers.budget import Budget

NOWHERE = 0
"""A state on the blocked border. To wait for its value is to solve the whole map."""

_LINES_PER_CALL = 32_768
"""Lines backed up in one call of a kernel: about 2 ms."""
_WATCHED_LINES_PER_CALL = 4_096
_MARGIN_STEPS = 8
_WHOLE_MAP_LINES, _FEWEST_TILES = 1024, 32
"""About how many lines of each tile a whole map with lanes can take, and the least size counted."""
_NO_GOALS = np.empty(0, np.int64)


class Wave:
    """Resumable and repairable. Its work and the memory it writes follow the trip."""

    def __init__(self, space: GridSpace, tolerance: float, steered: bool = True) -> None:
        """Unless it is `steered` toward the robot, it grows evenly on all sides."""
        self._space, self._steered = space, steered
        self._front, self._scratch = Front.of(*space.tile_shape), Front.of(*space.tile_shape)
        self._heap = Heap.of(len(self._front.keys))
        self.values: NDArray[Any] = np.empty(0, np.int8)
        """Indexed by state; infinite where the wave has not been."""
        self._both = self.values
        """The values, and then the harder problem's if there is one."""
        self._robot, self._keyed = Distance(space.model.stride), True
        self._lower_threshold, self._converged = 0.0, True
        self._lead = 0.0
        """How far beyond the robot's value tiles are opened. It doubles until the proof holds."""
        self._copied = self._checked = False
        """Whether the harder problem has been begun from the values as they are, and solved."""
        self._anew = False
        """Whether its next solve gives the cells that it has dropped another chance."""
        self._spent = 0
        """Backups with no cap on slips, since the last proof."""
        self._highest = self._first_lead = 0.0
        self._grid: ValueGrid
        self._proof: Proof
        self._begin(Stage.of(space, tolerance), np.float32)
        self.backups = 0
        """Made since the wave was built."""
        self.touched = 0

    def warm_up(self, thorough: bool) -> None:
        """Compile the kernels; with `thorough`, also for images and the precision of long trips."""
        front, robot = Front.of(0, 1), self._robot
        for real in (np.float32, np.float64) if thorough else (self.values.dtype.type,):
            grid = self._grid_of(np.empty(0, real))
            proof = Proof(grid.terms, 0.0, front, Undo.of(0, real))
            run_round(grid, front, self._heap, proof, robot, True, NOWHERE, 0.0, 0.0, 0)
            forget_from(grid, front, 0.0, _NO_GOALS)
            if thorough:
                draw(grid, front, robot, True, np.empty((0, 0), np.int64), np.empty(0, np.float32))
            if thorough or self._harder:
                copy_changed(grid, front, grid, front, False, 0.0)

    def image(self, box: Box) -> NDArray[np.float32]:
        """The settled values in a box of the map, and infinity in its other cells."""
        tiles = self._space.tiles_in(box)
        image = np.full(np.multiply(tiles.shape, LINE), math.inf, np.float32)
        draw(self._grid, self._front, self._robot, self._keyed, tiles, image.ravel())
        self._keyed = True
        return image[box.moved(-(box.row0 // LINE) * LINE, -(box.column0 // LINE) * LINE).slices]

    def restart(self) -> None:
        """Forget everything, and start from the space's goal."""
        self._first_lead = 0.0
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
        if self._stage.number:
            # Even the lowest values may depend on the box, and would be slow to rise.
            self._forget_from(0.0, self._space.goals, self._stage.number)
        elif level == 0.0 or self._is_outdated():
            self.restart()
        else:
            # Even if no value is forgotten, the proof read cells that may have changed.
            self._forget_from(level, _NO_GOALS)

    def covers(self, state: int, margin: float = 0.0) -> bool:
        """Whether the bounds at a state are within the tolerance, or it is known to have no way.

        With a `margin` the values are also settled wherever a detour of so many metres can lead.
        """
        if not self._is_bounded_below(state, margin):
            return False
        if self._harder is None or (state != NOWHERE and self.values[state] == math.inf):
            return True
        lower_scale, upper_scale = self._scales()
        allowed = (1.0 + 0.999 * self._stage.tolerance) * lower_scale * float(self.values[state])
        return (
            self._checked and upper_scale * float(self._harder.values[state]) <= allowed < DROPPED
        )

    def grow(
        self,
        state: int,
        budget: Budget,
        on_round: Callable[[], None] | None = None,
        margin: float = 0.0,
    ) -> None:
        """Work until `state` is covered or the budget is spent. It can be resumed."""
        lines = _WATCHED_LINES_PER_CALL if on_round else _LINES_PER_CALL
        while not self.covers(state, margin):
            if budget.spent():
                return
            if self._harder and state == NOWHERE:
                self._forget_from(0.0, self._space.goals, WHOLE_MAP)
            elif self._has_failed():
                self._forget_from(0.0, self._space.goals, self._stage.number + 1)
            elif self._harder is None or not self._is_bounded_below(state, margin):
                self._grow(state, margin, lines, budget)
                if on_round and not self._converged:
                    on_round()
            elif not self._checked:
                self._prove_upper_bound(self._harder, lines, budget)
            else:
                # The robot risks a slip out of the solved cells, so more of them are needed.
                self._lead = max(self._lead, 4.0 * self._headroom(state))
                self._lower_threshold, self._anew = 0.0, True
        if self._stage.harder_share and self._lead:
            # What a lane needed once, it will after the next edit.
            self._first_lead = min(0.5 * self._lead, 3.0 * self._stage.depth)
        self._lead, self._spent = 0.0, 0

    def bounds(self, blank: GridBounds) -> GridBounds:
        """What is proved now. It shares the wave's values, so it holds until they next change."""
        harder = self._harder is not None
        if not self._lower_threshold or (harder and not self._checked):
            return blank
        single = self.values.dtype == np.float32
        return GridBounds(
            blank.goal,
            blank.reach,
            self._robot,
            self._lower_threshold,
            self._both if single else blank.single,
            blank.double if single else self._both,
            *self._scales(),
            harder * len(self.values),
        )

    def _has_failed(self) -> bool:
        """Whether to go on to the next stage: this one's check cannot succeed, or is too slow."""
        if self._spent > _WHOLE_MAP_LINES * LINE * max(len(self._front.keys), _FEWEST_TILES):
            return not self._stage.is_last
        return self._lower_threshold == math.inf and (self._checked or self._anew)

    def _is_bounded_below(self, state: int, margin: float) -> bool:
        if self._lower_threshold in (0.0, math.inf):
            return self._lower_threshold > 0.0
        return self._headroom(state) >= margin

    def _headroom(self, state: int) -> float:
        """How far a state's key is under the lower threshold."""
        robot = self._robot
        cell = divmod(state, robot.stride)
        away = 0.0 if cell == (robot.row, robot.column) else length(robot, *cell)
        return self._lower_threshold - away - self.values.item(state)

    def _grow(self, state: int, margin: float, lines: int, budget: Budget) -> None:
        model, watch = self._space.model, NOWHERE if self._stage.whole else state
        if self._proof.undo.tiles[0] == 1:
            steered = self._steered and watch != NOWHERE
            robot = Distance.to(model, watch) if steered else Distance(model.stride)
            self._robot, self._keyed = robot, self._keyed and robot == self._robot
        self._lead = self._lead or max(self._first_lead, _MARGIN_STEPS * model.resolution)
        capped = self._stage.whole and self._grid.terms.detour < DROPPED
        provable = -1.0 if capped else self._provable
        self._converged, self._highest, self.touched, self._lower_threshold = self._round(
            self._grid,
            self._front,
            self._keyed,
            watch,
            self._lead + margin,
            provable,
            lines,
            budget,
        )
        self._keyed, self._copied, self._checked = True, False, False
        if self._highest > self._provable and (self._converged or not self._stage.whole):
            self._raise_precision()
        elif self._converged and capped:
            # No walk back is proved, so the finished values are checked without it.
            self._grid = self._grid_of(self.values, detour=DROPPED)
            self._front.schedule_opened()
        elif self._lower_threshold:
            self._lead *= 2.0

    def _prove_upper_bound(self, harder: ValueGrid, lines: int, budget: Budget) -> None:
        if not self._copied:
            copy_changed(
                self._grid, self._front, harder, self._copies, self._anew, self._stage.most_rise
            )
        done = self._round(harder, self._copies, True, NOWHERE, -math.inf, -1.0, lines, budget)[0]
        self._copied, self._checked, self._anew = True, done, False

    def _round(
        self,
        grid: ValueGrid,
        front: Front,
        keyed: bool,
        watch: int,
        lead: float,
        provable: float,
        lines: int,
        budget: Budget,
    ) -> tuple[bool, float, int, float]:
        lines = max(int(min(lines * LINE, budget.backups)) // LINE, 1)
        converged, made, highest, total, threshold = run_round(
            grid, front, self._heap, self._proof, self._robot, keyed, watch, lead, provable, lines
        )
        self.backups += made * LINE
        self._spent += made * LINE * int(grid.terms.detour >= DROPPED)
        budget.backups -= made * LINE
        return converged, highest, total, threshold

    def _forget_from(self, level: float, goals: NDArray[np.int64], stage: int = 0) -> None:
        forget_from(self._grid, self._front, level, goals)
        if self._proof.undo.tiles[0] > 1:
            self._proof.undo.saved[:], self._proof.undo.tiles[0] = False, 1
        self._lower_threshold, self._lead, self._highest = 0.0, 0.0, 0.0
        self.touched, self._keyed, self._spent, self._anew = 0, False, 0, False
        self._converged |= level < math.inf
        old = self._stage
        if stage or old.number or old.whole or self._is_outdated():
            real = self.values.dtype.type if old.walks_back else np.float32
            self._begin(Stage.of(self._space, old.tolerance, stage), real)

    def _is_outdated(self) -> bool:
        """Whether the cap on slips no longer suits the model."""
        return (self._space.heaviest, self._space.slipperiest) != self._stage.limits

    def _begin(self, stage: Stage, real: Any) -> None:
        self._stage = stage
        self._use(real if stage.largest(real) > 0.0 else np.float64)

    def _scales(self) -> tuple[float, float]:
        return self._stage.scales(self.values.dtype.type, self._highest)

    def _raise_precision(self) -> None:
        """Go on in double precision, and if even that is too coarse, prove what it allows."""
        while self._stage.largest(np.float64) <= self._highest:
            self._stage = self._stage._replace(tolerance=2.0 * self._stage.tolerance)
        self._use(np.float64)
        self._front.schedule_opened()

    def _use(self, real: Any) -> None:
        """Set the values' type, and the terms of a backup."""
        size, times = len(self._space.model.cells), 2 if self._stage.harder_share else 1
        if self.values.dtype != real or len(self._both) != times * size:
            old, self._both = self.values, self._space.by_state(real, times)
            self._both.fill(math.inf)
            self.values = self._both[:size]
            self.values[: len(old)] = old
            self._undo = Undo.of(len(self._front.keys), real)
            self._copies = (
                Front.of(*self._space.tile_shape) if self._stage.harder_share else self._scratch
            )
            self._front.tiles["changed"] = self._front.opened
        self._provable = self._stage.largest(real)
        self._grid = self._grid_of(self.values)
        easier = self._grid.terms._replace(rise=real(DROPPED))
        self._proof = Proof(easier, self._stage.depth, self._scratch, self._undo)
        self._harder: ValueGrid | None = None
        if self._stage.harder_share:
            self._harder = self._grid_of(self._both[size:], detour=DROPPED, fall=DROPPED)

    def _grid_of(self, values: NDArray[Any], **changes: float) -> ValueGrid:
        model, real = self._space.model, values.dtype.type
        terms = self._stage.terms()._replace(**changes)
        return ValueGrid(model, values, Terms(*map(real, terms)), Columns.of(model, real))
