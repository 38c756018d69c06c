"""The heading model as the planner sees it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import InputError, PoseError, StartOccupiedError
from rtdp_planner.geometry import wrapped
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mapping.terrain import Kind, Terrain
from rtdp_planner.models.endpoints import Endpoint, Fits, GoalRegion, goal_region, start_cell
from rtdp_planner.models.escape import find_escape
from rtdp_planner.models.grid.bounds import Distance, GridBounds
from rtdp_planner.models.heading.bounds import Circle, Cutoff, HeadingBounds
from rtdp_planner.models.heading.lattice import HEADINGS, STAND, YAWS
from rtdp_planner.models.heading.model import (
    ACTIONS,
    ALIVE,
    FAST,
    VALID,
    intended,
    outcome_move,
    place,
)
from rtdp_planner.models.heading.space import HeadingSpace
from rtdp_planner.models.heading.wave import HeadingWave
from rtdp_planner.models.motion import Entry, Outcome, States
from rtdp_planner.models.timing import Timing
from rtdp_planner.solvers.budget import Budget
from rtdp_planner.solvers.choice import TRIAL_SOLVERS

# The two headings on either side of a yaw are within this of it.
_BETWEEN_HEADINGS = math.atan(0.5) - 1e-6
_NOWHERE = Circle(0, 0, 0.0, 0.0)
_NO_CUTOFF = Cutoff(0.0, _NOWHERE, GridBounds(Distance(1)))


class HeadingMotion:
    """A `Motion` whose states are cells with a heading."""

    regions: list[GoalRegion]

    def __init__(self, terrain: Terrain) -> None:
        self._terrain, self._settings = terrain, terrain.settings
        self._space = HeadingSpace(terrain)
        self.model = self._space.model
        self._blank = HeadingBounds(self.model.stride, _NOWHERE, _NO_CUTOFF)
        uses_wave = self._settings.heuristic == "wave"
        self._wave = HeadingWave(self._space, terrain, self._blank) if uses_wave else None
        self._unreachable: int | None = None

    @property
    def heuristic(self) -> HeadingBounds:
        return self._wave.bounds if self._wave else self._blank

    @property
    def backups(self) -> int:
        return self._wave.backups if self._wave else 0

    @property
    def touched(self) -> int:
        return self._wave.touched if self._wave else 0

    def warm_up(self, thorough: bool) -> None:
        self._space.trapped(0)
        if self._wave:
            self._wave.warm_up(thorough)

    def edit(self, box: Box) -> None:
        changed, self._unreachable = self._space.refresh(box), None
        if self._wave:
            self._wave.repair(box, changed)

    def set_goal(self, *poses: Endpoint) -> bool:
        space, settings = self._space, self._settings
        self.regions = [goal_region(self._terrain, pose, self.fits(pose)) for pose in poses]
        parts = [
            space.state(rows[:, None], self._goal_headings(pose), columns[:, None]).ravel()
            for pose, (rows, columns, _) in zip(poses, self.regions, strict=True)
        ]
        goals = np.unique(np.concatenate(parts))
        goals = goals[space.valid(goals)]
        if np.array_equal(goals, space.goals):
            return False
        space.set_goal(goals)
        rows, columns = np.concatenate([region[:2] for region in self.regions], axis=1)
        radius = float(np.hypot(rows - rows[0], columns - columns[0]).max())
        step = 0.0 if settings.heuristic == "zero" else self._terrain.grid.resolution
        self._blank = self._blank._replace(goal=Circle(int(rows[0]), int(columns[0]), radius, step))
        self._unreachable = None
        if self._wave:
            self._wave.restart(self._blank)
        return True

    def fits(self, goal: Endpoint) -> Fits | None:
        space, headings = self._space, self._goal_headings(goal)

        def fits(row: Any, column: Any, live: bool) -> Any:
            if live:
                states = np.add.outer(space.state(row, 0, column), headings * self.model.stride)
                return space.valid(states).any(axis=-1)
            box = Box(row, row + 1, column, column + 1).grown(space.sweeps.reach)
            kinds = self._terrain.solid_kinds(box, space.sweeps.parts, live=False)
            return any(kinds[space.sweeps.covered(h, STAND)].max() < Kind.KEEPOUT for h in headings)

        return fits if self._settings.corners else None

    def enter(self, start: Endpoint) -> Entry:
        space, (row, column) = self._space, start_cell(self._terrain.grid, start)
        if len(start) < 3:
            raise PoseError(f"the start {start} has no yaw; motion heading needs x, y and yaw")
        offsets = self._offsets(start[2])
        headings = [int(h) for h in np.argsort(offsets)[:2] if offsets[h] < _BETWEEN_HEADINGS]
        for heading in headings:
            if space.valid(state := space.state(row, heading, column)):
                return Entry(state, np.empty((0, 3)))
        moves = space.sweeps.escape_moves
        escape = find_escape(self._terrain, moves, (row, column), headings, space.states_in)
        if escape is None:
            raise StartOccupiedError(
                f"the robot does not fit at the start ({start[0]:g}, {start[1]:g}, yaw "
                f"{start[2]:g}), and has no safe way out within escape_distance "
                f"({self._settings.escape_distance:g} m); move it clear of obstacles and "
                "keepout zones"
            )
        states, action = space.state(*escape.poses.T), ACTIONS[FAST + escape.first_move]
        return Entry(int(states[-1]), self.path(states[:-1]), escape.cost, action)

    def prepare(
        self,
        state: int | None,
        budget: Budget,
        on_round: Callable[[], None] | None,
        margin: float = 0.0,
    ) -> bool:
        # Only the wave under trials does without the list of all states.
        listed = not self._wave or self._settings.solver not in ("auto", *TRIAL_SOLVERS)
        return self._grow(state, budget, on_round) and (not listed or self._space.connect(budget))

    def _grow(self, state: int | None, budget: Budget, on_round: Callable[[], None] | None) -> bool:
        wave = self._wave
        if not wave or wave.covers(state) or (state is not None and state == self._unreachable):
            return True
        if (state is not None and self._space.trapped(state)) or not wave.grow(
            state, budget, on_round
        ):
            self._unreachable = state
            return True
        return wave.covers(state)

    def reaches(self, state: int) -> bool:
        if self._wave:
            return state != self._unreachable and self.estimate(state) < math.inf
        self._space.connected()
        return bool(self.model.words[state] & ALIVE)

    def at_most(self, count: int) -> bool:
        return self._space.at_most(count)

    def connected(self) -> States:
        return self._space.connected()

    def state_count(self) -> int:
        """Every pose in which the robot fits: to find which have a way would take seconds."""
        rows = self.model.words.reshape(self._terrain.grid.height, -1)
        return sum(int(np.count_nonzero(row & VALID)) for row in rows)

    def estimate(self, state: int) -> float:
        return float(self._wave.values(np.array([state]))[0]) if self._wave else math.inf

    def path(self, states: States) -> NDArray[np.float64]:
        rows, headings, columns = place(self.model, states)
        grid = self._terrain.grid
        return np.column_stack(
            [*grid.centre(rows, columns), wrapped(YAWS[headings] + grid.origin[2])]
        )

    def cells(self, states: States) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        rows, _, columns = place(self.model, states)
        return rows, columns

    def action_name(self, action: int) -> str:
        return ACTIONS[action]

    def image(self, box: Box) -> NDArray[np.float32]:
        return self._wave.image(box) if self._wave else np.full(box.shape, math.inf, np.float32)

    def cell_states(self, rows: NDArray[np.int64], columns: NDArray[np.int64]) -> States:
        return self._space.state(rows[:, None], np.arange(HEADINGS), columns[:, None])

    def bearings(self, states: States, actions: NDArray[np.int64]) -> NDArray[np.float64]:
        backward = actions == ACTIONS.index("reverse")
        return wrapped(self.path(states)[:, 2] + math.pi * backward)

    def timing(self) -> Timing:
        model, lattice = self.model, self.model.lattice
        moves = np.array(
            [[outcome_move(a, k, 0.0)[0] for k in range(5)] for a in range(len(ACTIONS))]
        )
        lengths = np.hstack([lattice.fast[:, moves[:FAST]], lattice.slow[:, moves[FAST:]]])
        cells = np.hypot(lattice.steps[:, moves, 0], lattice.steps[:, moves, 1])
        lengths, cells = np.ascontiguousarray(lengths), np.ascontiguousarray(cells)
        distances = cells * self._terrain.grid.resolution
        speed = self._settings.max_speed
        return Timing(
            lengths,
            distances,
            self._terrain.speed_limits(),
            model.stride,
            0,
            speed,
            model.bump_cost,
        )

    def outcomes(self, pose: Endpoint, action: str) -> list[Outcome]:
        if action not in ACTIONS:
            raise InputError(f"the action is {action!r}; give one of {', '.join(ACTIONS)}")
        index, entry = ACTIONS.index(action), self.enter(pose)
        state = entry.state
        if action == entry.action:
            escape = [*entry.poses.tolist(), *self.path(np.array([state])).tolist()]
            return [Outcome(1.0, tuple(escape[1]), False)]
        if len(entry.poses) or not self.model.words[state] >> intended(index) & 1:
            return [Outcome(1.0, (pose[0], pose[1], pose[2]), True)]
        moves = [
            self.model.outcome(state, index, k)
            for k in range(self.model.outcome_count(state, index))
        ]
        poses = self.path(np.array([ahead for ahead, _ in moves])).tolist()
        return [
            Outcome(chance, tuple(reached), ahead == state)
            for (ahead, chance), reached in zip(moves, poses, strict=True)
        ]

    def _goal_headings(self, goal: Endpoint) -> NDArray[np.int64]:
        if len(goal) < 3:
            return np.arange(HEADINGS)
        offsets = self._offsets(goal[2])
        return np.flatnonzero(offsets <= max(self._settings.yaw_tolerance, offsets.min()))

    def _offsets(self, yaw: float) -> NDArray[np.float64]:
        return np.abs(wrapped(YAWS + self._terrain.grid.origin[2] - yaw))
