"""Mending the heading wave's proof near the robot, after an edit or where it has no values.

The cutoffs stay as they are. Upper values grow, and lower ones are lifted, only where a trip from
the robot may cost less than a level of the repair's own. So the work follows the detour, and
not the distance to the goal.
"""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.models.heading.bounds import Circle
from rtdp_planner.models.heading.front import Focus
from rtdp_planner.models.heading.pages import LARGEST, corner
from rtdp_planner.models.heading.settle import CAP, GROW, LIFT, RISE
from rtdp_planner.models.heading.space import HeadingSpace
from rtdp_planner.models.heading.values import MOST_RAISE, Starts, WaveValues
from rtdp_planner.models.runs import LINE
from rtdp_planner.solvers.budget import Budget

Verdict = Literal["proved", "pending", "trapped", "failed"]

_DETOUR = 0.1
"""Metres more that a trip is first allowed, beside the margin. Each later step is doubled."""
_REACH = 4.0
"""Metres from the robot within which values may pass their cutoffs."""
_LIFTS = (0.0, 0.0), (1.0, 0.0), (1.5, 1.0)
"""Lower values are lifted to so many margins and metres above the robot's cost, in turn."""
_TRAP_TRIES = 3
"""After so many without a way, it is worth a look whether the robot is shut in."""


class Repair:
    """It can be resumed, also from another start and after more edits."""

    def __init__(
        self, values: WaveValues, space: HeadingSpace, starts: Starts, margin: float
    ) -> None:
        """The level must pass the robot's cost by `margin`."""
        self._values, self._space, self._margin = values, space, margin
        self._step, self._tries = _DETOUR + 1.5 * margin, 0
        cost = float((starts.costs + values.stored(starts.states)).min())
        if cost == math.inf:
            index, bounds = int(starts.costs.argmin()), values.with_lowers()
            cost = float(starts.costs[index]) + bounds.lower(int(starts.states[index]))
        self._level = cost + self._step + values.travelled(starts)
        """For trips from where the cutoffs were measured, so that it holds as the robot drives."""
        self._set_focus(starts, cost + self._step)
        self.note_edit()

    def note_edit(self) -> None:
        self._has_grown, self._lifts = False, 0

    def run(self, starts: Starts, budget: Budget) -> Verdict:
        values = self._values
        while values.withdraw(budget) and all(values.run(t, budget) for t in (CAP, GROW, LIFT)):
            if values.publish_proof(starts):
                return "proved"
            if budget.spent():
                break
            cost = values.best(starts)[1]
            self._tries = self._tries + 1 if cost == math.inf else 0
            if self._tries == _TRAP_TRIES and self._space.trapped(starts.states):
                return "trapped"
            if not self._schedule(starts, cost):
                return "failed"
        return "pending"

    def _schedule(self, starts: Starts, cost: float) -> bool:
        """The cheapest work that may yet close the gap at the robot. False if there is none."""
        values, travelled = self._values, self._values.travelled(starts)
        level = self._level - travelled
        if not self._has_grown:
            self._has_grown = True
        elif cost + self._margin > level:
            self._step *= 2.0
            level = min(level + self._step, cost + 1.5 * self._margin)
        else:
            # A robot that turns on the spot can drive straight out of reach, and stop there for
            # its cutoff. So lifting beyond the cutoffs is of use only to a car.
            most = math.inf if self._space.model.lattice.radius else values.cutoff.level - travelled
            if self._lifts == len(_LIFTS) or not values.are_close(most, cost):
                return False
            margins, metres = _LIFTS[self._lifts]
            level, self._lifts = min(cost + margins * self._margin + metres, most), self._lifts + 1
            return self._release(starts, level, [GROW, LIFT] if metres else [LIFT])
        self._level = level + travelled
        return self._release(starts, level, [GROW])

    def _release(self, starts: Starts, level: float, tasks: list[int]) -> bool:
        """False if the level is too far above the cutoffs."""
        values, more = self._values, self._set_focus(starts, level)
        if more >= MOST_RAISE or level >= values.highest():
            return False
        affected = values.fronts[RISE].visited
        if values.focus.reach:
            near = values.tiles_near(starts, _REACH)
            affected[near] = True
            if LIFT in tasks:
                values.fronts[LIFT].held[near] = values.all_headings
        tiles = self._in_focus(np.flatnonzero(affected | values.fronts[LIFT].visited))
        for task in tasks:
            values.release(task, tiles)
        return True

    def _in_focus(self, tiles: NDArray[np.int64]) -> NDArray[np.int64]:
        """Those whose values may be low enough, for their distance from the robot."""
        (level, robot, *_), lows = self._values.focus, self._values.tiles.lows[tiles]
        rows, columns = corner(self._values.tiling, tiles)
        away = np.hypot(rows + (LINE / 2 - robot.row), columns + (LINE / 2 - robot.column))
        return tiles[(lows + (away - 1.5 * LINE) * robot.step < level) | (lows >= LARGEST)]

    def _set_focus(self, starts: Starts, level: float) -> float:
        """Returns by how much it passes the cutoffs."""
        values, cutoff = self._values, self._values.cutoff
        row, column = (int(each) // cutoff.pitch for each in starts.cell)
        robot, travelled = Circle(row, column, 0.0, cutoff.robot.step), values.travelled(starts)
        more = level + travelled - cutoff.level
        values.set_focus(Focus(level, robot, travelled, _REACH * (more > 1e-6)))
        return more
