"""The one facade: from a map, a start and a goal to a plan."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from time import perf_counter

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtdp_planner.errors import InputError
from rtdp_planner.mapping.occupancy import Box, OccupancyMap
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.mdp.bellman import NO_ACTION
from rtdp_planner.models.grid_motion import GridMotion
from rtdp_planner.models.heading.motion import HeadingMotion
from rtdp_planner.models.motion import Entry, Motion, Outcome
from rtdp_planner.models.places import Pose, checked_pose
from rtdp_planner.models.route import greedy_actions, likeliest_route
from rtdp_planner.plan import STOP, Backups, Plan, Status
from rtdp_planner.settings import Settings
from rtdp_planner.solvers.base import Result, Solver, Step
from rtdp_planner.solvers.budget import Budget
from rtdp_planner.solvers.choice import make_solver

_TRIAL_SOLVERS = ("rtdp", "lrtdp", "brtdp")
_VERDICTS: dict[str, tuple[Status, str]] = {
    "converged": ("solved", "the bounds are within the tolerance"),
    "deadline": ("not_converged", "the deadline came first; plan again to go on"),
    "cancelled": ("cancelled", "the plan was cancelled"),
    "precision": ("not_converged", "rounding keeps the bounds apart; raise tolerance"),
    "unreachable": ("unreachable", "no route joins the start to the goal"),
}


class Planner:
    """Plans on one map, and keeps its values from one call to the next.

    One thread owns a planner. Kernels release the GIL, so other threads run while it solves.
    """

    def __init__(self, grid: OccupancyMap, settings: Settings | None = None) -> None:
        self.revision = 0
        """Rises whenever `values` may have changed."""
        self._adopt(Terrain(grid, settings or Settings()))

    @property
    def grid(self) -> OccupancyMap:
        """The map at the planning resolution."""
        return self.terrain.grid

    @property
    def settings(self) -> Settings:
        return self.terrain.settings

    def configure(self, settings: Settings) -> None:
        """Change the settings, all or none. The map, masks and layers stay."""
        if settings != self.settings:
            self._adopt(self.terrain.with_settings(settings))

    def update_map(self, grid: OccupancyMap) -> None:
        """Replace the map, keeping the values that still hold; the next plan repairs the rest."""
        self._edited(self.terrain.update_map(grid))

    def patch_map(self, row: int, column: int, data: ArrayLike) -> None:
        """Overwrite a rectangle of the map, in the cells of the map as it was given."""
        self._edited(self.terrain.patch_map(row, column, data))

    def set_costmap(self, grid: OccupancyMap | None) -> None:
        """Replace the Nav2 costmap, which is in the map frame and already inflated."""
        self._edited(self.terrain.set_costmap(grid))

    def set_mask(self, name: str, grid: OccupancyMap | None) -> None:
        """Replace or remove the `keepout`, `speed`, `lane` or `slip` mask."""
        self._edited(self.terrain.set_mask(name, grid))

    def set_obstacles(self, points: ArrayLike) -> None:
        """Replace the sensed obstacles with rows of x, y."""
        self._edited(self.terrain.set_obstacles(points))

    def warm_up(self) -> None:
        """Compile every kernel that these settings use, so that no plan waits for it."""
        Terrain.warm_up()
        self._motion.warm_up()
        masks = dict.fromkeys(("keepout_mask", "speed_mask", "lane_mask", "slip_mask"), "")
        size = self.grid.resolution
        small = self.settings.updated(
            {**masks, "robot_radius": 0.0, "footprint": "", "resolution": 0.0}
        )
        for most in (0, 1000):
            rehearsal = Planner(
                OccupancyMap(np.zeros((3, 3), np.int8), size),
                replace(small, vi_max_states=most, goal_tolerance=0.0, slip=0.2, tolerance=0.01),
            )
            rehearsal.plan((0.5 * size, 0.5 * size, 0.0), (2.5 * size, 2.5 * size))
            rehearsal.arrows(1)

    def plan(
        self,
        start: Sequence[float],
        goal: Sequence[float],
        *,
        deadline: float | None = None,
        cancel: Callable[[], bool] | None = None,
        whole_map: bool = False,
        on_step: Callable[[Step], None] | None = None,
    ) -> Plan:
        """Solve from `start` to `goal`, each (x, y[, yaw]), resuming if the goal is the last one.

        `deadline` is in seconds from now, and `cancel` is polled every few milliseconds.
        `whole_map` solves every state that has a way to the goal. `on_step` is told of each
        sweep, trial or round of the wave. A pose that cannot be used raises a `PoseError`.
        """
        began, budget = perf_counter(), Budget(deadline, cancel)
        start, goal = checked_pose("start", start), checked_pose("goal", goal)
        motion, spent_before = self._motion, self._motion.backups
        entry = motion.enter(start)
        self._aim(goal)
        result = self._solve(entry.state, budget, whole_map, on_step)
        status, reason = _VERDICTS[result.stop if result.lower < math.inf else "unreachable"]
        backups = Backups(result.backups, motion.backups - spent_before)
        if backups.heuristic or (backups.trials and not motion.touched):
            self.revision += 1
        path, action = self._route(entry, result, start, goal)
        return Plan(
            status=status,
            reason=reason,
            solver=self._name,
            cost=entry.cost + self._estimate(entry.state, result),
            lower=entry.cost + result.lower,
            upper=entry.cost + result.upper,
            action=action,
            next_pose=self._next_pose(start, action),
            path=path,
            arrived=action == STOP and len(path) > 0,
            escaping=len(entry.poses) > 0,
            touched=max(motion.touched, result.touched),
            backups=backups,
            seconds=perf_counter() - began,
        )

    def values(self) -> NDArray[np.float32]:
        """The cost to go in metres from each cell, NaN where there is none. A new array."""
        image = self._motion.image()
        if self._solver and not (self._motion.touched and self._name in _TRIAL_SOLVERS):
            states = self._solver.visited()
            cells = self._motion.cells(states)
            image[cells] = math.inf
            np.minimum.at(image, cells, self._solver.estimates(states).astype(np.float32))
        image[image == math.inf] = math.nan
        return image

    def arrows(self, stride: int) -> NDArray[np.float64]:
        """Rows of x, y, yaw and value: the greedy policy on every `stride`-th row and column."""
        if stride < 1:
            raise InputError(f"stride is {stride}; give 1 or more")
        if not self._solver:
            return np.empty((0, 4))
        motion, first = self._motion, stride // 2
        thinned = self.values()[first::stride, first::stride]
        rows, columns = np.nonzero(thinned > 0.0)
        choices = motion.cell_states(first + rows * stride, first + columns * stride)
        costs = self._solver.estimates(choices.ravel()).reshape(choices.shape)
        states = choices[np.arange(len(choices)), costs.argmin(axis=1)]
        actions = greedy_actions(motion.model, self._solver.policy_values(), states)
        arrows = (
            motion.path(states)[:, :2],
            motion.bearings(states, actions),
            thinned[rows, columns],
        )
        return np.column_stack(arrows)[actions != NO_ACTION]

    def visited(self) -> NDArray[np.bool_]:
        """The cells that the solver, as against the wave, has backed up."""
        cells = np.zeros(self.grid.data.shape, bool)
        if self._solver:
            cells[self._motion.cells(self._solver.visited())] = True
        return cells

    def state_count(self) -> int:
        """How many cells have a way to the last goal; with `heading`, how many poses are free."""
        return self._motion.state_count()

    def outcomes(self, pose: Sequence[float], action: str) -> list[Outcome]:
        """What the model says may come of an action, for a simulated robot to draw from."""
        pose = checked_pose("pose", pose)
        if action == STOP:
            return [Outcome(1.0, _with_yaw(pose), False)]
        return self._motion.outcomes(pose, action)

    def _adopt(self, terrain: Terrain) -> None:
        heading = terrain.settings.motion == "heading"
        self._motion: Motion = (
            HeadingMotion(terrain) if heading else GridMotion(terrain, terrain.settings)
        )
        self.terrain = terrain
        self._arrays = terrain.weight, terrain.slip, terrain.lanes
        self._solvers: dict[str, Solver] = {}
        self._forget()

    def _edited(self, box: Box | None) -> None:
        arrays = self.terrain.weight, self.terrain.slip, self.terrain.lanes
        if box and all(map(operator.is_, arrays, self._arrays)):
            self._motion.edit(box)
            self._forget()
        elif box:
            self._adopt(self.terrain)

    def _forget(self) -> None:
        """The model has changed, so the goal is checked again, and the solver starts afresh."""
        self._goal: Pose | None = None
        self._solver: Solver | None = None
        self._name = ""
        self.revision += 1

    def _aim(self, goal: Pose) -> None:
        if goal != self._goal and self._motion.aim(goal):
            self._forget()
        self._goal = goal
        if not self._name:
            self._name = self.settings.solver
            if self._name == "auto":
                self._name = "vi" if self._motion.at_most(self.settings.vi_max_states) else "brtdp"

    def _solve(
        self, state: int, budget: Budget, whole_map: bool, on_step: Callable[[Step], None] | None
    ) -> Result:
        motion, began, rounds = self._motion, perf_counter(), 0

        def on_round() -> None:
            nonlocal rounds
            rounds += 1
            self.revision += 1
            low, seconds = motion.heuristic.lower(state), perf_counter() - began
            if on_step:
                on_step(Step(rounds, 0.0, low, math.inf, math.inf, motion.touched, seconds, tuple))

        def after_rounds(step: Step) -> None:
            self.revision += 1
            if on_step:
                touched = max(step.touched, motion.touched)
                seconds = step.seconds + prepared
                on_step(replace(step, index=rounds + step.index, touched=touched, seconds=seconds))

        everywhere = whole_map or self._name not in _TRIAL_SOLVERS
        if not motion.prepare(None if everywhere else state, budget, on_step and on_round):
            stop = budget.spent() or "cancelled"
            return Result(stop, motion.heuristic.lower(state), math.inf, 0, 0, 0.0, 0)
        if not motion.reaches(state):
            return Result("converged", math.inf, math.inf, 0, 0, 0.0, 0)
        prepared, solver = perf_counter() - began, self._current_solver()
        tolerance, told, backups = self.settings.tolerance, on_step and after_rounds, 0
        # A finished wave has already proved every state.
        if whole_map and not motion.touched:
            whole = solver.run(None, tolerance, budget, told)
            if whole.stop != "converged":
                return solver.run(state, tolerance, Budget(0.0))._replace(
                    stop=whole.stop, backups=whole.backups
                )
            backups, rounds = whole.backups, rounds + whole.steps
        result = solver.run(state, tolerance, budget, told)
        return result._replace(backups=backups + result.backups)

    def _current_solver(self) -> Solver:
        motion, settings = self._motion, self.settings
        if self._solver is None and self._name in self._solvers:
            self._solvers[self._name].reset(motion.model, motion.heuristic)
        elif self._solver is None:
            self._solvers[self._name] = make_solver(
                self._name,
                motion.model,
                motion.heuristic,
                states=motion.connected,
                seed=settings.seed,
                evaluation_sweeps=settings.evaluation_sweeps,
            )
        self._solver = self._solvers[self._name]
        self._solver.heuristic = motion.heuristic
        return self._solver

    def _estimate(self, state: int, result: Result) -> float:
        guess = self._motion.estimate(state)
        if self._solver and (guess == math.inf or self._name not in _TRIAL_SOLVERS):
            guess = float(self._solver.estimates(np.array([state]))[0])
        return min(max(guess, result.lower), result.upper) if guess < math.inf else result.lower

    def _route(
        self, entry: Entry, result: Result, start: Pose, goal: Pose
    ) -> tuple[NDArray[np.float64], str]:
        """The path from the start to the goal as they were given, and the first action."""
        motion, solver = self._motion, self._solver
        current = solver and solver.heuristic is motion.heuristic and result.lower < math.inf
        if not (solver and current) or result.stop == "cancelled":
            return entry.poses[:0], STOP
        states, action = likeliest_route(motion.model, solver.policy_values(), entry.state)
        if not len(states):
            return entry.poses[:0], STOP
        path = np.concatenate([entry.poses, motion.path(states)])
        if len(path) == 1 or self.grid.cell_at(*path[-1, :2]) != self.grid.cell_at(*goal[:2]):
            path = np.concatenate([path, path[-1:]])
        for row, pose in ((0, start), (-1, goal)):
            given = pose[: path.shape[1]]
            path[row, : len(given)] = given
        return path, entry.action or (STOP if action == NO_ACTION else motion.action_name(action))

    def _next_pose(self, start: Pose, action: str) -> tuple[float, float, float]:
        return self.outcomes(start, action)[0].pose


def _with_yaw(pose: Pose) -> tuple[float, float, float]:
    return pose[0], pose[1], pose[2] if len(pose) > 2 else 0.0
