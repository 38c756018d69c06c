"""`grid4` and `grid8` as the planner sees them."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import InputError
from rtdp_planner.geometry import wrapped
from rtdp_planner.mapping.directions import NAMES, STEPS
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mapping.terrain import Kind, Terrain
from rtdp_planner.models.endpoints import Endpoint, GoalRegion, goal_region, no_way_out, start_cell
from rtdp_planner.models.escape import Moves, find_escape
from rtdp_planner.models.grid.bounds import Distance, GridBounds
from rtdp_planner.models.grid.dead_ends import DeadEnds, block
from rtdp_planner.models.grid.space import GridSpace
from rtdp_planner.models.grid.wave import NOWHERE, Wave
from rtdp_planner.models.motion import Entry, Outcome, States
from rtdp_planner.models.timing import Timing
from rtdp_planner.solvers.budget import Budget

_NO_POSES = np.empty((0, 2))


class GridMotion:
    """A `Motion` whose states are cells."""

    regions: list[GoalRegion]

    def __init__(self, terrain: Terrain) -> None:
        settings = terrain.settings
        self._terrain, self._settings = terrain, settings
        self._space = GridSpace(terrain)
        self.model = self._space.model
        # Without slip a tight answer costs little, and users expect the exact length.
        tolerance = settings.tolerance if self._space.slipperiest else min(settings.tolerance, 1e-7)
        self._wave = Wave(self._space, tolerance) if settings.heuristic == "wave" else None
        self.heuristic = self._blank = GridBounds(Distance(self.model.stride))
        self._reached: NDArray[np.float64] | None = None

    @property
    def backups(self) -> int:
        return self._wave.backups if self._wave else 0

    @property
    def touched(self) -> int:
        return self._wave.touched if self._wave else 0

    def warm_up(self, thorough: bool) -> None:
        self._space.at_most(0)
        if thorough or not self._space.reversible:
            ends = DeadEnds.of(0, 0)
            block(ends, self.model, np.empty((0, 0), np.uint8), Box(0, 0, 0, 0))
            ends.search(self.model, np.empty(0, np.int64))
        if self._wave:
            self._wave.warm_up(thorough)

    def edit(self, box: Box) -> None:
        box = self._space.refresh(box)
        if self._wave and len(self._space.goals):
            self._wave.repair(box)
        self._forget()

    def set_goal(self, *poses: Endpoint) -> bool:
        space = self._space
        self.regions = [goal_region(self._terrain, pose) for pose in poses]
        parts = [space.state(region.rows, region.columns) for region in self.regions]
        goals = parts[0] if len(parts) == 1 else np.unique(np.concatenate(parts))
        if len(goals) == len(space.goals) and set(goals.tolist()) == set(space.goals.tolist()):
            return False
        space.set_goal(goals)
        if self._wave:
            self._wave.restart()
        if self._settings.heuristic != "zero":
            self._blank = GridBounds.around(Distance.to(self.model, goals[0]), goals)
        self._forget()
        return True

    def fits(self, goal: Endpoint) -> None:
        return None

    def enter(self, start: Endpoint) -> Entry:
        terrain, turn = self._terrain, self.model.turn
        cell = start_cell(terrain.grid, start)
        if not terrain.kind.item(cell):
            return Entry(self._space.state(*cell), _NO_POSES)
        steps = np.array([[(*step, 0) for step in (*STEPS[::turn], (0, 0))]], np.int64)
        costs = np.hypot(steps[..., 0], steps[..., 1]) * self.model.resolution
        moves = Moves(steps, costs, steps[:, :, None, :2].copy(), 1)
        escape = find_escape(
            terrain, moves, cell, [0], lambda box: terrain.kind[box.slices][:, None] == 0
        )
        if escape is None:
            raise no_way_out(terrain, start)
        states = self._space.state(escape.poses[:, 0], escape.poses[:, 2])
        action = NAMES[escape.first_move * turn]
        return Entry(int(states[-1]), self.path(states[:-1]), escape.cost, action)

    def region(self, goal: Endpoint) -> GoalRegion:
        return goal_region(self._terrain, goal)

    def join(self, start: Endpoint, entry: Entry, budget: Budget) -> Entry:
        return entry

    def prepare(
        self,
        state: int | None,
        budget: Budget,
        on_round: Callable[[], None] | None,
        margin: float = 0.0,
    ) -> bool:
        wave, watch = self._wave, NOWHERE if state is None else state
        if not wave or (state is not None and self._space.is_cut_off(state)):
            return True
        if not wave.covers(watch, margin):
            self._forget()
            wave.grow(watch, budget, on_round, margin)
        if not self.heuristic.lower_threshold:
            self.heuristic = wave.bounds(self._blank)
        return wave.covers(watch, margin)

    def reaches(self, state: int) -> bool:
        return bool((self._wave.values if self._wave else self._reach())[state] < math.inf)

    def at_most(self, count: int) -> bool:
        return self.touched <= count and self._space.at_most(count)

    def connected(self) -> States:
        return self._space.connected()

    def state_count(self) -> int:
        return self.touched if self._wave and self._wave.covers(NOWHERE) else len(self.connected())

    def estimate(self, state: int) -> float:
        return float(self._wave.values[state]) if self._wave else math.inf

    def path(self, states: States) -> NDArray[np.float64]:
        return self._terrain.grid.centres(*self.cells(states))

    def cells(self, states: States) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        return self._space.cell(states)

    def action_name(self, action: int) -> str:
        return NAMES[action * self.model.turn]

    def image(self, box: Box) -> NDArray[np.float32]:
        return self._wave.image(box) if self._wave else np.full(box.shape, math.inf, np.float32)

    def cell_states(self, rows: NDArray[np.int64], columns: NDArray[np.int64]) -> States:
        return self._space.state(rows, columns)[:, None]

    def bearings(self, states: States, actions: NDArray[np.int64]) -> NDArray[np.float64]:
        return self._bearing(actions * self.model.turn)

    def timing(self) -> Timing:
        model = self.model
        steps = np.hypot(*np.transpose(STEPS[:: model.turn])) * model.resolution
        lengths = np.column_stack([steps, np.roll(steps, -1), np.roll(steps, 1)])[None]
        speed = self._settings.max_speed
        return Timing(
            lengths, lengths, self._terrain.speed_limits(), model.stride, 1, speed, model.bump_cost
        )

    def outcomes(self, pose: Endpoint, action: str) -> Iterator[Outcome]:
        names, grid = NAMES[:: self.model.turn], self._terrain.grid
        if action not in names:
            raise InputError(f"the action is {action!r}; give one of {', '.join(names)}")
        direction, cell = NAMES.index(action), start_cell(grid, pose)
        yaw, state = self._bearing(direction), self._space.state(*cell)
        if not self._terrain.kind.item(cell):
            index = direction // self.model.turn
            count = self.model.outcome_count(state, index)
            moves: Iterable[Any] = (self.model.outcome(state, index, k) for k in range(count))
        else:
            # The model has no slip outside its states: an escape goes as meant, or meets a wall.
            row, column = cell[0] + STEPS[direction][0], cell[1] + STEPS[direction][1]
            on_map = 0 <= row < grid.height and 0 <= column < grid.width
            is_open = on_map and self._terrain.kind[row, column] < Kind.UNKNOWN
            moves = [(self._space.state(row, column) if is_open else state, 1.0)]
        for ahead, chance in moves:
            yield Outcome(chance, (*grid.centre(*self._space.cell(ahead)), yaw), ahead == state)

    def _bearing(self, direction: Any) -> Any:
        return wrapped(self._terrain.grid.origin[2] + direction * (math.pi / 4))

    def _forget(self) -> None:
        self.heuristic, self._reached = self._blank, None

    def _reach(self) -> NDArray[np.float64]:
        """Values that are finite in just the connected states."""
        if self._reached is None:
            self._reached = np.full(self.model.state_count(), math.inf)
            self._reached[self.connected()] = 0.0
        return self._reached
