"""The heading wave: values grow from the goal over just the states that a good trip can use.

A 2-D wave from the robot bounds the cost of getting to each cell. A state is kept only if that
and its cost to go add up to less than a level, which rises until the bounds at the robot meet.
Values fall from unknown, so they are upper bounds. The lower bound lets the robot stop anywhere
for what is left of the level. docs/model.md has the argument.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mapping.terrain import Terrain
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
from rtdp_planner.models.heading.lattice import TURN_LEFT
from rtdp_planner.models.heading.model import place
from rtdp_planner.models.heading.repair import Repair
from rtdp_planner.models.heading.settle import CAP, GROW
from rtdp_planner.models.heading.space import HeadingSpace
from rtdp_planner.models.heading.values import Starts, WaveValues
from rtdp_planner.models.motion import States
from rtdp_planner.models.runs import LINE
from rtdp_planner.solvers.budget import Budget

# The first level is the 2-D bound, this much more, and what turning may add: a quarter turn on the
# spot, or most of a car's circle. The excess then grows, faster each time, so that a goal with no
# way to it is soon told.
_FIRST_EXCESS, _CAR_TURN = 0.08, 4.0
_GROWTH, _GROWTH_FACTOR = 1.5, 1.04
_MARGIN = 0.12
"""The share of that turning by which the level must pass the robot's cost before a proof."""
_SPARE, _SPARE_SHARE = 0.4, 0.01
"""Metres of a higher level that are kept for detours, and a share of the cost that always is."""
_EDITED_SPARE = 2.0
"""Metres that always are, once a detour has needed a new proof."""
_STRAYED = 3.0
"""The cutoffs serve within so many metres of where they were measured, or of an opened tile."""
_TRAP_LINES = 30_000
"""After so much work without a way, it is worth a look whether the robot is shut in."""


class HeadingWave:
    """Resumable and repairable. `values.bounds` holds what is proved."""

    def __init__(self, space: HeadingSpace, terrain: Terrain) -> None:
        self._space, self._kinds, lattice = space, terrain.kind, space.model.lattice
        self._turning = lattice.radius * terrain.grid.resolution * _CAR_TURN or float(
            lattice.slow[:4, TURN_LEFT].sum()
        )
        self._plane = GridSpace(terrain, bare=True)
        self._plane_wave = Wave(self._plane, 0.01, steered=False)
        self._source: Circle | None = None
        """Where the 2-D wave began, while it is under way."""
        self._unseen: Box | None = None
        """What the 2-D wave has yet to be told of. The cutoffs read its values as they were."""
        self.values = WaveValues(space, terrain.settings, self._plane.model.cells)
        robot, last = Circle(step=space.pitch * terrain.grid.resolution), space.box.shape
        self._no_cutoff = Cutoff(0.0, robot, pitch=space.pitch, last=(last[0] - 1, last[1] - 1))
        self.values.cutoff = self._no_cutoff
        self._goal_bound = self._margin = self._growth = self._spare = 0.0
        self._is_proving = self._is_repairable = False
        """Whether lower values were begun at this level, and have since held or been edited."""
        self._repair: Repair | None = None
        self._measured_at = 0
        """The lines that had been backed up when the cutoffs were measured."""

    @property
    def backups(self) -> int:
        return self.values.lines * LINE + self._plane_wave.backups

    def warm_up(self, thorough: bool) -> None:
        """Compile the kernels; with `thorough`, also for the precision that long trips need."""
        self._plane_wave.warm_up(thorough)
        self.values.warm_up(thorough)

    def restart(self, blank: HeadingBounds) -> None:
        """Forget everything, and start from the space's goal."""
        self._drop_cutoff()
        self._source, self._spare = None, 0.0
        self.values.restart(blank)

    def edit(self, box: Box, states: States, headings: NDArray[np.uint32]) -> None:
        """Note a change to the terrain in a box, and to the model as `refresh` gives it."""
        self._unseen = box.union(self._unseen)
        if len(states):
            self.values.edit(states, headings)
            self._is_repairable |= self._is_proving
            if self._repair:
                self._repair.note_edit()

    def grow(
        self,
        starts: Starts | None,
        budget: Budget,
        on_round: Callable[[], None] | None = None,
        detour: float = 0.0,
    ) -> bool:
        """Work until the best start, or every state, is covered, or the budget is spent.

        False if the starts are seen to have no way before that. A new proof leaves room for a
        `detour` of so many metres.
        """
        values, self._spare = self.values, max(self._spare, detour)
        values.publish_uppers()
        if self._has_strayed(starts) if starts else values.cutoff.robot.radius < math.inf:
            self._drop_cutoff()
        if starts and self._is_repairable:
            self._repair = self._repair or Repair(values, self._space, starts, self._margin)
            verdict = self._repair.run(starts, budget)
            self._repair = self._repair if verdict == "pending" else None
            if verdict != "failed":
                return verdict != "trapped"
            self._spare = max(self._spare, _EDITED_SPARE * bool(values.edits.any()))
            self._drop_cutoff()
        if values.is_stale:
            if not values.withdraw(budget):
                return True
            values.release(GROW)
        if not values.cutoff.level:
            if starts is None:
                values.set_level(values.highest())
            elif not self._measure_from(starts, budget):
                return self._goal_bound < math.inf
        return self._solve(starts, budget, on_round)

    def _solve(
        self, starts: Starts | None, budget: Budget, on_round: Callable[[], None] | None
    ) -> bool:
        """Raise the level until the proof holds."""
        values, may_be_trapped = self.values, True
        while values.run(GROW, budget, on_round):
            level, highest = values.cutoff.level, values.highest(np.float64)
            if not values.fronts[GROW].held.any() or level >= highest:
                values.publish_all()
                self._is_proving = False
                break
            if starts is None:
                values.set_level(highest)
                continue
            cost = self._cost(starts)
            if self._is_proving or cost + self._margin + self._spare <= level:
                if not self._is_proving:
                    # A lower level makes for a smaller proof.
                    values.start_proof(min(level, self._wanted(cost) + 0.5 * self._margin + _SPARE))
                    self._is_proving = True
                if not values.run(CAP, budget):
                    break
                if values.publish_proof(starts):
                    self._is_repairable = True
                    break
                unused = values.cutoff.level - cost - self._spare
                self._margin, self._is_proving = max(self._margin, 2.0 * unused), False
            has_worked = values.lines > self._measured_at + _TRAP_LINES
            if cost == math.inf and may_be_trapped and has_worked:
                if self._space.trapped(starts.states):
                    return False
                may_be_trapped = False
            excess = (level - self._spare - self._goal_bound) * self._growth
            self._growth *= _GROWTH_FACTOR
            level = self._goal_bound + self._spare + max(excess, self._margin)
            values.set_level(min(level, self._wanted(cost)))
        return True

    def _cost(self, starts: Starts) -> float:
        """Of the best trip so far, with the way from where the cutoffs were measured."""
        return self.values.best(starts)[1] + self.values.travelled(starts)

    def _wanted(self, cost: float) -> float:
        """The level at which to prove a cost."""
        return cost * (1.0 + _SPARE_SHARE) + 1.5 * self._margin + self._spare

    def _is_far(self, robot: Circle, starts: Starts) -> bool:
        row, column = (each // self._space.pitch for each in starts.cell)
        return straight_line(robot, row, column) > _STRAYED

    def _has_strayed(self, starts: Starts) -> bool:
        """Whether the robot is far from where the cutoffs were measured, and from all values."""
        values, robot = self.values, self.values.cutoff.robot
        if robot.radius == math.inf or not self._is_far(robot, starts):
            return robot.radius == math.inf
        return bool(values.tiles.lows[values.tiles_near(starts, _STRAYED)].min() == math.inf)

    def _drop_cutoff(self) -> None:
        self.values.set_cutoff(self._no_cutoff)
        self._repair = None
        self._is_proving = self._is_repairable = False

    def _measure_from(self, starts: Starts, budget: Budget) -> bool:
        """Measure the cutoffs from the robot. False without budget, or without a way."""
        space, plane, wave, values = self._space, self._plane, self._plane_wave, self.values
        # A car's first curve may pass where the 2-D wave cannot, so its states are tried too.
        sources = [np.array([plane.state(*starts.cell)])] * (not self._kinds[starts.cell])
        sources.append(np.unique(plane.state(*space.cells(starts.states))))
        ends = space.finishes if len(space.finishes) else space.goals
        goals, self._goal_bound = plane.state(*space.cells(ends)), 0.0
        while sources:
            if self._source is None or self._is_far(self._source, starts):
                self._source = self._start_plane(sources[0])
            while not wave.covers(goals[nearest := wave.values[goals].argmin()]):
                if budget.spent():
                    return False
                wave.grow(goals[nearest], budget)
            robot, self._source = self._source, None
            if wave.values[goals[nearest]] < math.inf:
                break
            # A wave that began before an edit, or somewhere else, rules out nothing.
            while not self._unseen and any(np.array_equal(each, plane.goals) for each in sources):
                sources.pop(0)
        else:
            self._goal_bound = math.inf
            return False
        bounds = wave.bounds(GridBounds(Distance(plane.model.stride)))
        values.set_cutoff(self._no_cutoff._replace(robot=robot, plane=bounds))
        self._goal_bound = from_robot(values.cutoff, *place(space.model, int(ends[nearest]))[::2])
        self._margin, self._growth = values.cheapest + _MARGIN * self._turning, _GROWTH
        level, self._measured_at = self._wanted(self._cost(starts)), values.lines
        if level == math.inf:
            level = self._goal_bound * (1.0 + _FIRST_EXCESS) + self._turning + self._spare
        values.set_level(level)
        return True

    def _start_plane(self, cells: States) -> Circle:
        """Bring the 2-D wave up to date, and let it grow from some of its states."""
        plane, pitch = self._plane, self._space.pitch
        if self._unseen:
            plane.refresh(self._unseen)
            self.values.edits.fill(0)
        if self._unseen or not np.array_equal(cells, plane.goals):
            plane.set_goal(cells)
            self._plane_wave.restart()
        (rows, columns), self._unseen = plane.cell(cells), None
        return Circle.around(rows // pitch, columns // pitch, self._no_cutoff.robot.step)
