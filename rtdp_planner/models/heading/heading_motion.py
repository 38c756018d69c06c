"""The heading model as the planner sees it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import GoalOccupiedError, InputError, PoseError, StartOccupiedError
from rtdp_planner.geometry import Pose, wrapped
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mapping.terrain import Kind, Terrain
from rtdp_planner.models.endpoints import (
    Cell,
    Endpoint,
    Fits,
    GoalRegion,
    Goals,
    goal_region,
    start_cell,
    window,
)
from rtdp_planner.models.escape import find_escape
from rtdp_planner.models.heading.bounds import Circle, HeadingBounds
from rtdp_planner.models.heading.collision import Scene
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
from rtdp_planner.models.heading.pages import Tiling
from rtdp_planner.models.heading.space import HeadingSpace
from rtdp_planner.models.heading.values import Starts
from rtdp_planner.models.heading.wave import HeadingWave
from rtdp_planner.models.motion import Entry, Outcome, States
from rtdp_planner.models.timing import Timing
from rtdp_planner.solvers.budget import Budget
from rtdp_planner.solvers.choice import TRIAL_SOLVERS

# The two headings on either side of a yaw are within this of it.
_BETWEEN_HEADINGS = math.atan(0.5) - 1e-6
_DOCKING = 0.3
"""The most metres from a goal that only its exact pose fits to the states that stand in for it."""


class HeadingMotion:
    """A `Motion` whose states are cells with a heading."""

    regions: list[GoalRegion]
    actions: tuple[str, ...] = ACTIONS

    def __init__(self, terrain: Terrain) -> None:
        self._terrain, self._settings = terrain, terrain.settings
        self._space = HeadingSpace(terrain)
        self.model = self._space.model
        self._blank = HeadingBounds(Tiling.of(self.model))
        uses_wave = self._settings.heuristic == "wave"
        self._wave = HeadingWave(self._space, terrain) if uses_wave else None
        self._unreachable: int | None = None
        self._poses: Goals = ()
        self._surroundings: Box | None = None
        """An edit outside this box leaves the ways to end at those poses as they are."""

    @property
    def heuristic(self) -> HeadingBounds:
        return self._wave.values.bounds if self._wave else self._blank

    @property
    def backups(self) -> int:
        return self._wave.backups if self._wave else 0

    @property
    def touched(self) -> int:
        return int(self._wave.values.tiles.counts.sum()) if self._wave else 0

    def warm_up(self, thorough: bool) -> None:
        self._space.trapped(np.zeros(1, np.int64))
        if thorough:  # For a goal that only its exact pose fits.
            Scene.of(self._terrain, Box(0, 1, 0, 1), 1).gap((0.0, 0.0, 0.0))
        if self._wave:
            self._wave.warm_up(thorough)

    def edit(self, box: Box) -> None:
        lines, self._unreachable = self._space.refresh(box), None
        if self._surroundings and self._surroundings.overlap(box):
            self._surroundings = None
        if self._wave:
            self._wave.edit(box, *lines)

    def set_goal(self, *poses: Endpoint) -> bool:
        if poses == self._poses and self._surroundings:
            return False
        changed, metres = self._set_goal(poses)
        rows, columns = np.concatenate([region[:2] for region in self.regions], axis=1)
        metres += self._settings.goal_tolerance
        cells = math.ceil(metres / self._terrain.grid.resolution) + self._space.sweeps.reach
        self._poses, self._surroundings = poses, Box.around(rows, columns).grown(cells)
        return changed

    def _set_goal(self, poses: Goals) -> tuple[bool, float]:
        """Whether the model changed, and within how many metres of a goal that was decided."""
        self.regions, parts = map(list, zip(*map(self._ends, poses), strict=True))
        goals = np.unique(np.concatenate(parts))
        if np.array_equal(goals, self._space.goals):
            return False, _DOCKING
        self._space.set_goal(goals)
        self._restart(goals)
        return True, _DOCKING

    def region(self, goal: Endpoint) -> GoalRegion:
        return self._ends(goal)[0]

    def _ends(self, goal: Endpoint) -> tuple[GoalRegion, States]:
        """A goal's region, and the states that end the trip there."""
        space = self._space
        try:
            rows, columns, _ = region = goal_region(self._terrain, goal, self.fits(goal))
        except GoalOccupiedError:
            if docked := self._docked(goal):
                return docked
            raise
        states = space.state(rows[:, None], self._goal_headings(goal), columns[:, None])
        states = states[space.valid(states)]
        tight = region.covered or space.cut_off(states)
        return (tight and self._docked(goal)) or (region, states)

    def _docked(self, goal: Endpoint) -> tuple[GoalRegion, States] | None:
        """The nearest states that can be driven to, for a goal that only its exact pose fits."""
        terrain, space, settings = self._terrain, self._space, self._settings
        if len(goal) < 3 or not settings.corners:
            return None
        # The body then covers the line to each of them, so no wall is in between.
        cell, metres = start_cell(terrain.grid, goal), min(_DOCKING, 2.0 * settings.blocked_radius)
        box = window(terrain.grid, cell, metres)
        scene = Scene.of(terrain, box, space.sweeps.parts)
        if scene.gap(self._own_pose(goal)) <= scene.padding:
            return None
        rows, headings, columns = np.nonzero(space.states_in(box))
        states = space.state(rows + box.row0, headings, columns + box.column0)
        gaps = np.hypot(*(self.path(states)[:, :2] - goal[:2]).T)
        gaps[self._offsets(goal[2])[headings] >= _BETWEEN_HEADINGS] = math.inf
        for reach in np.linspace(0.0, metres, 7)[1:]:
            if not space.cut_off(near := states[gaps <= reach]):
                return GoalRegion(*space.cells(near), False), near
        return None

    def _restart(self, ends: States) -> None:
        """Begin again toward these states."""
        step = (
            self._space.pitch * self._terrain.grid.resolution * (self._settings.heuristic != "zero")
        )
        circle = Circle.around(*place(self.model, ends)[::2], step) if len(ends) else Circle()
        self._blank, self._unreachable = self._blank._replace(goal=circle), None
        if self._wave:
            self._wave.restart(self._blank)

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
        space, (row, column) = self._space, self._start_cell(start)
        offsets = self._offsets(start[2])
        headings = [int(h) for h in np.argsort(offsets)[:2] if offsets[h] < _BETWEEN_HEADINGS]
        for heading in headings:
            if space.valid(state := space.state(row, heading, column)):
                return Entry(state, np.empty((0, 3)))
        moves = space.sweeps.escape_moves
        escape = find_escape(self._terrain, moves, (row, column), headings, space.states_in)
        if escape is None:
            raise self._no_way_out(start)
        states, action = space.state(*escape.poses.T), ACTIONS[FAST + escape.first_move]
        return Entry(int(states[-1]), self.path(states[:-1]), escape.cost, action)

    def join(self, start: Endpoint, entry: Entry, budget: Budget) -> Entry:
        return entry

    def prepare(
        self,
        state: int | None,
        budget: Budget,
        on_round: Callable[[], None] | None,
        margin: float = 0.0,
    ) -> bool:
        # Only the wave under trials does without the list of all states.
        listed = not self._wave or self._settings.solver not in ("auto", *TRIAL_SOLVERS)
        wave, hopeless = self._wave, state is not None and state == self._unreachable
        if wave and not (hopeless or wave.values.covers(state)):
            starts = (
                None
                if state is None
                else Starts(np.array([state]), np.zeros(1), self._space.cells(state))
            )
            if not wave.grow(starts, budget, on_round, margin):
                self._unreachable = state
            elif not wave.values.covers(state):
                return False
        return not listed or self._space.connect(budget)

    def reaches(self, state: int) -> bool:
        if self._wave or state == self._unreachable:
            return state != self._unreachable and self.estimate(state) < math.inf
        self._space.connected()
        return bool(self.model.words[state] & ALIVE)

    def at_most(self, count: int) -> bool:
        return self.touched <= count and self._space.at_most(count)

    def connected(self) -> States:
        return self._space.connected()

    def state_count(self) -> int:
        """Every pose in which the robot fits: to find which have a way would take seconds."""
        rows = self.model.words.reshape(len(self.model.weights), -1)
        return sum(int(np.count_nonzero(row & VALID)) for row in rows)

    def estimate(self, state: int) -> float:
        if not self._wave or self._wave.values.is_stale:
            return math.inf
        return float(self._wave.values.stored(np.array([state]))[0])

    def path(self, states: States) -> NDArray[np.float64]:
        grid, yaws = self._terrain.grid, YAWS[place(self.model, states)[1]]
        return np.column_stack(
            [*grid.centre(*self._space.cells(states)), wrapped(yaws + grid.origin[2])]
        )

    def cells(self, states: States) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        return self._space.cells(states)

    def action_name(self, action: int) -> str:
        return ACTIONS[action]

    def image(self, box: Box) -> NDArray[np.float32]:
        if not self._wave:
            return np.full(box.shape, math.inf, np.float32)
        rows, columns = self._nearest(
            np.arange(box.row0, box.row1), np.arange(box.column0, box.column1)
        )
        image = self._wave.values.image(Box.around(rows, columns))
        return image if image.shape == box.shape else image[rows - rows[0]][:, columns - columns[0]]

    def cell_states(self, rows: NDArray[np.int64], columns: NDArray[np.int64]) -> States:
        rows, columns = self._nearest(rows[:, None], columns[:, None])
        return self._space.state(rows, np.arange(self._space.headings), columns)

    def _nearest(self, rows: Any, columns: Any) -> tuple[Any, Any]:
        """The lattice's rows and columns that are nearest to those of the planning grid."""
        pitch, (height, width) = self._space.pitch, self._space.box.shape
        rows, columns = (rows + pitch // 2) // pitch, (columns + pitch // 2) // pitch
        return np.minimum(rows, height - 1), np.minimum(columns, width - 1)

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
        distances, pitch = cells * lattice.pitch * self._terrain.grid.resolution, lattice.pitch
        # The curves that end a car's trip count as the median one.
        costs = model.finish_costs[self._space.finishes]
        finish = np.full((len(lengths), 1, 5), np.median(costs) if len(costs) else 1.0)
        lengths, distances = (np.hstack([each, finish]).copy() for each in (lengths, distances))
        speed = self._settings.max_speed
        return Timing(
            lengths,
            distances,
            np.ascontiguousarray(self._terrain.speed_limits()[::pitch, ::pitch]),
            model.stride,
            0,
            speed,
            model.bump_cost,
        )

    def outcomes(self, pose: Endpoint, action: str) -> list[Outcome]:
        index, entry = self._action_index(action), self.enter(pose)
        if action == entry.action:
            escape = [*entry.poses.tolist(), *self.path(np.array([entry.state])).tolist()]
            return [Outcome(1.0, tuple(escape[1]), False)]
        if len(entry.poses):
            return [Outcome(1.0, (pose[0], pose[1], pose[2]), True)]
        return self._outcomes(entry.state, pose, index)

    def _outcomes(self, state: int, pose: Endpoint, action: int) -> list[Outcome]:
        model = self.model
        if not model.words[state] >> intended(action) & 1:
            return [Outcome(1.0, (pose[0], pose[1], pose[2]), True)]
        moves = [model.outcome(state, action, k) for k in range(model.outcome_count(state, action))]
        poses = self.path(np.array([ahead for ahead, _ in moves])).tolist()
        return [
            Outcome(chance, tuple(reached), ahead == state)
            for (ahead, chance), reached in zip(moves, poses, strict=True)
        ]

    def _action_index(self, action: str) -> int:
        if action not in self.actions:
            raise InputError(f"the action is {action!r}; give one of {', '.join(self.actions)}")
        return self.actions.index(action)

    def _start_cell(self, start: Endpoint) -> Cell:
        cell = start_cell(self._terrain.grid, start)
        if len(start) < 3:
            raise PoseError(f"the start {start} has no yaw; motion heading needs x, y and yaw")
        return cell

    def _no_way_out(self, start: Endpoint) -> StartOccupiedError:
        return StartOccupiedError(
            f"the robot does not fit at the start ({start[0]:g}, {start[1]:g}, yaw "
            f"{start[2]:g}), and has no safe way out within escape_distance "
            f"({self._settings.escape_distance:g} m); move it clear of obstacles and "
            "keepout zones"
        )

    def _own(self, pose: Endpoint) -> Endpoint:
        """In metres along the grid's axes."""
        grid = self._terrain.grid
        u, v = grid.to_grid(pose[0], pose[1])
        yaws = (wrapped(yaw - grid.origin[2]) for yaw in pose[2:])
        return u * grid.resolution, v * grid.resolution, *yaws

    def _own_pose(self, pose: Endpoint) -> Pose:
        x, y, yaw = self._own(pose)
        return x, y, yaw

    def _goal_headings(self, goal: Endpoint) -> NDArray[np.int64]:
        if len(goal) < 3:
            return np.arange(HEADINGS)
        offsets = self._offsets(goal[2])
        return np.flatnonzero(offsets <= max(self._settings.yaw_tolerance, offsets.min()))

    def _offsets(self, yaw: float) -> NDArray[np.float64]:
        return np.abs(wrapped(YAWS[:HEADINGS] + self._terrain.grid.origin[2] - yaw))
