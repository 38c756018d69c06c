"""A motion model with the solver that works on it."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import cast

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import GoalOccupiedError
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.mdp.bellman import NO_ACTION
from rtdp_planner.models.endpoints import (
    Endpoint,
    Goals,
    other_goals,
    parking_cell,
    reached_goal,
)
from rtdp_planner.models.grid.grid_motion import GridMotion
from rtdp_planner.models.heading.car_motion import CarMotion
from rtdp_planner.models.heading.heading_motion import HeadingMotion
from rtdp_planner.models.motion import Entry, Motion, Outcome
from rtdp_planner.models.paths import PathMaker
from rtdp_planner.models.route import greedy_actions, likeliest_route
from rtdp_planner.plan import STOP, Backups, Plan, Rows, Status
from rtdp_planner.risk.trip_policy import TripPolicy
from rtdp_planner.solvers.base import Result, Solver, Step
from rtdp_planner.solvers.budget import Budget
from rtdp_planner.solvers.choice import TRIAL_SOLVERS, make_solver
from rtdp_planner.solvers.search import REFINEMENT_STEPS

_SAME_START = 0.25
"""In metres."""
_NO_ROUTE = np.empty(0, np.int64)
_VERDICTS: dict[str, tuple[Status, str]] = {
    "converged": ("solved", "the bounds are within the tolerance"),
    "deadline": ("not_converged", "the deadline came first; plan again to go on"),
    "cancelled": ("cancelled", "the plan was cancelled"),
    "precision": ("not_converged", "rounding keeps the bounds apart; raise tolerance"),
    "unreachable": ("unreachable", "no route joins the start to the goal"),
}


def make_motion(terrain: Terrain) -> Motion:
    if not terrain.settings.can_spin:
        return CarMotion(terrain)
    return HeadingMotion(terrain) if terrain.settings.has_heading else GridMotion(terrain)


class Policy:
    """What a `Planner` has solved. It lasts as long as the terrain's arrays and settings."""

    def __init__(self, terrain: Terrain, revision: int) -> None:
        self.motion = make_motion(terrain)
        self.settings, self.grid = terrain.settings, terrain.grid
        self.revision, self._terrain = revision, terrain
        self._paths = PathMaker(self.grid, self.settings)
        self._solvers: dict[str, Solver] = {}
        self.forget()
        self._start: Endpoint = ()
        self._asked: Goals = ()
        self._others: list[Endpoint] | None = None
        """The places to try if the goal cannot be reached, once they have been looked for."""

    def edit(self, box: Box) -> None:
        self.motion.edit(box)
        self.forget()

    def forget(self) -> None:
        """The model has changed, so the goal is checked again, and the solver starts afresh."""
        self._goals: Goals = ()
        """Those that end the trip: the ones asked for that are free, or another place."""
        self._goal: Endpoint = ()
        """The one of them that the last route led to."""
        self._solver: Solver | None = None
        self._entry: Entry | None = None
        self._name, self._version = "", object()
        self._last_route = _NO_ROUTE
        self.revision += 1

    def plan(
        self,
        start: Endpoint,
        goals: Goals,
        budget: Budget,
        whole_map: bool,
        on_step: Callable[[Step], None] | None,
        margin: float,
    ) -> Plan:
        began, self._entry = perf_counter(), None
        motion, spent_before = self.motion, self.motion.backups
        entry = motion.enter(start)
        self._ask(goals, start)
        while True:
            entry = motion.join(start, entry, budget)
            result = self._solve(entry.state, budget, whole_map, on_step, margin)
            if result.lower < math.inf:
                break
            if isinstance(motion, CarMotion) and motion.try_harder():
                self._set_goals(self._goals)
            elif not self._try_another_goal(goals):
                break
        status, reason = _VERDICTS[result.stop if result.lower < math.inf else "unreachable"]
        backups = Backups(result.backups, motion.backups - spent_before)
        if backups.heuristic or (backups.trials and not motion.touched):
            self.revision += 1
        # A cycle's one short trial changes values only near the robot, where the route is new.
        if backups.heuristic or backups.trials > 2 * REFINEMENT_STEPS:
            self._last_route = _NO_ROUTE
        path, smooth, action, covered = self._route(entry, result, start)
        is_asked = self._goal in goals
        self._entry = entry if len(path) else None
        return Plan(
            status=status,
            reason=reason,
            solver=self._name,
            cost=entry.cost + self._estimate(entry.state, result),
            lower=entry.cost + result.lower,
            upper=entry.cost + result.upper,
            action=action,
            next_pose=next(iter(self.outcomes(start, action))).pose,
            path=smooth,
            cells=path,
            arrived=action == STOP and len(path) > 0,
            escaping=len(entry.poses) > 0,
            touched=max(motion.touched, result.touched),
            backups=backups,
            seconds=perf_counter() - began,
            bump_price=self.settings.bump_cost,
            goal_moved=len(path) > 0 and (covered or not is_asked),
            goal_index=(goals.index(self._goal) if is_asked else 0) if len(path) else None,
        )

    def trip_policy(self, terrain: Terrain) -> TripPolicy | None:
        """The last plan's, if it has a route and nothing has changed since."""
        motion, solver, version = self.motion, self._solver, self._version
        if solver is None or self._entry is None:
            return None
        heuristic = motion.heuristic

        def is_current() -> bool:
            return self._version is version and motion.heuristic is heuristic

        values = solver.policy_values
        return TripPolicy(
            motion.model, values, is_current, self._entry, self._goal, motion, terrain
        )

    def values(self, box: Box) -> NDArray[np.float32]:
        if (inside := box.overlap(self.grid.box)) != box:
            values = np.full(box.shape, math.nan, np.float32)
            if inside:
                values[inside.within(box)] = self.values(inside)
            return values
        image = np.ascontiguousarray(self.motion.image(box))
        if self._solver and not (self.motion.touched and self._name in TRIAL_SOLVERS):
            states = self._solver.visited()
            states = states[box.holds(*self.motion.cells(states))]
            rows, columns = self.motion.cells(states)
            cells = rows - box.row0, columns - box.column0
            image[cells] = math.inf
            np.minimum.at(image, cells, self._solver.estimates(states).astype(np.float32))
        image[image == math.inf] = math.nan
        return image

    def arrows(self, stride: int) -> NDArray[np.float64]:
        if not self._solver:
            return np.empty((0, 4))
        motion, first = self.motion, stride // 2
        thinned = self.values(self.grid.box)[first::stride, first::stride]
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
        cells = np.zeros(self.grid.data.shape, bool)
        if self._solver:
            cells[self.motion.cells(self._solver.visited())] = True
        return cells

    def outcomes(self, pose: Endpoint, action: str) -> Iterable[Outcome]:
        if action == STOP:
            return [Outcome(1.0, (pose[0], pose[1], pose[2] if len(pose) > 2 else 0.0), False)]
        return self.motion.outcomes(pose, action)

    def _ask(self, goals: Goals, start: Endpoint) -> None:
        """Set the free goals, or the nearest free place to a blocked one, unless that is done."""
        # Which other places can be reached depends on the start, which may have jumped.
        near = self._others is None or math.dist(start[:2], self._start[:2]) < _SAME_START
        self._start = start
        if goals == self._asked and self._goals and near:
            return
        self._asked, self._others = (), None
        try:
            self._set_goals(goals)
        except GoalOccupiedError:
            if len(goals) > 1 and (free := tuple(filter(self._is_free, goals))):
                self._set_goals(free)
            elif not self._try_another_goal(goals):
                raise
        self._asked = goals

    def _is_free(self, goal: Endpoint) -> bool:
        try:
            self.motion.region(goal)
        except GoalOccupiedError:
            return False
        return True

    def _try_another_goal(self, goals: Goals) -> bool:
        if self._others is None and self.settings.goal_search_radius and len(goals) == 1:
            self._others = other_goals(self._terrain, goals[0], self.motion.fits(goals[0]))
        if not self._others:
            return False
        self._set_goals((self._others.pop(0),))
        return True

    def _set_goals(self, goals: Goals) -> None:
        if self.motion.set_goal(*goals):
            self.forget()
        self._goals = goals

    def _prepare(
        self, state: int | None, budget: Budget, on_round: Callable[[], None] | None, margin: float
    ) -> bool:
        """Choose the solver, and ready the heuristic for it. False if the budget ran out."""
        motion, name = self.motion, self._name or self.settings.solver
        # The wave to the robot most often shows that the map is not small, with no search.
        ready = name != "auto" or motion.prepare(state, budget, on_round, margin)
        if name == "auto":
            name = "vi" if motion.at_most(self.settings.vi_max_states) else "brtdp"
        self._name = name
        return ready and motion.prepare(
            state if name in TRIAL_SOLVERS else None, budget, on_round, margin
        )

    def _solve(
        self,
        state: int,
        budget: Budget,
        whole_map: bool,
        on_step: Callable[[Step], None] | None,
        margin: float,
    ) -> Result:
        motion, began, rounds = self.motion, perf_counter(), 0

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

        if not self._prepare(None if whole_map else state, budget, on_step and on_round, margin):
            stop = budget.spent() or "cancelled"
            is_bounded = motion.heuristic.upper(state) < math.inf and not self._is_undecided()
            if self._name in TRIAL_SOLVERS and is_bounded:
                return self._current_solver().run(state, 0.0, Budget(0.0))._replace(stop=stop)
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
        return result._replace(backups=backups + result.backups) if backups else result

    def _current_solver(self) -> Solver:
        motion, settings = self.motion, self.settings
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
        guess = self.motion.estimate(state)
        if self._solver and (guess == math.inf or self._name not in TRIAL_SOLVERS):
            guess = float(self._solver.estimates(np.array([state]))[0])
        return min(max(guess, result.lower), result.upper) if guess < math.inf else result.lower

    def _is_undecided(self) -> bool:
        return isinstance(self.motion, CarMotion) and self.motion.is_undecided

    def _route(self, entry: Entry, result: Result, start: Endpoint) -> tuple[Rows, Rows, str, bool]:
        """The route, its smooth path, the first action, and whether the goal is covered."""
        motion, solver = self.motion, self._solver
        current = solver and solver.heuristic is motion.heuristic and result.lower < math.inf
        if not (solver and current) or result.stop == "cancelled" or self._is_undecided():
            return entry.poses[:0], entry.poses[:0], STOP, False
        values = solver.policy_values()
        states, action = likeliest_route(motion.model, values, entry.state, self._last_route)
        self._last_route = states if result.stop == "converged" else _NO_ROUTE
        if not len(states):
            return entry.poses[:0], entry.poses[:0], STOP, False
        driven = motion.route(states, action) if isinstance(motion, CarMotion) else None
        path = driven[1] if driven else np.concatenate([entry.poses, motion.path(states)])
        reached = self.grid.cell_at(*path[-1, :2].tolist()) or (0, 0)
        index = reached_goal(self._goals, motion.regions, reached, path[-1])
        self._goal = goal = self._goals[index]
        region = motion.regions[index]
        if driven:
            return driven[0], driven[1], driven[2] or STOP, region.covered
        if region.covered:
            # Only the model knows where else a footprint fits.
            cell = reached if motion.fits(goal) else parking_cell(self._terrain, region, reached)
            goal = (*self.grid.centre(*cell), *goal[2:])
        if len(path) == 1 or reached != self.grid.cell_at(*goal[:2]):
            path = np.concatenate([path, path[-1:]])
        for row, pose in ((0, start), (-1, goal)):
            given = pose[: path.shape[1]]
            path[row, : len(given)] = given
        name = STOP if action == NO_ACTION else motion.action_name(action)
        smooth = partial(self._paths.make, path, len(entry.poses), self._terrain.snapshots.take())
        return path, cast(Rows, smooth), entry.action or name, region.covered
