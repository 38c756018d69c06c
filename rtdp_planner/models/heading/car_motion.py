"""The heading model of a car, which joins and leaves its lattice by exact curves."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.geometry import Pose, wrapped
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mapping.terrain import Kind, Terrain
from rtdp_planner.mdp.bellman import NO_ACTION
from rtdp_planner.models.endpoints import MAX_GOALS, Endpoint, Fits, GoalRegion, Goals, goal_region
from rtdp_planner.models.footprint import DEEPEST
from rtdp_planner.models.heading.car_goals import CarGoal, fitting
from rtdp_planner.models.heading.car_paths import (
    cost_of,
    curve_between,
    curves_through,
    joined,
    rejoined,
    smoothed,
    standing,
    still_free,
    total_cost,
)
from rtdp_planner.models.heading.collision import GAP, GEAR, Leeway, Scene, pose_in
from rtdp_planner.models.heading.connections import (
    Connections,
    Connector,
    gears_of,
    leeway_at,
    longest_nearby,
)
from rtdp_planner.models.heading.curves import (
    BACKWARD,
    EITHER,
    FORWARD,
    Floats,
    curve_length,
    shortest_curve,
)
from rtdp_planner.models.heading.heading_motion import HeadingMotion
from rtdp_planner.models.heading.lattice import YAWS
from rtdp_planner.models.heading.model import ACTIONS, ALIVE, FINISH, FINISHES
from rtdp_planner.models.heading.values import Starts
from rtdp_planner.models.motion import Entry, Outcome, States
from rtdp_planner.solvers.budget import Budget

_FORWARD = (*ACTIONS[:-3], "tight_left", "tight_right", "change_gear", "finish", "join")
CAR_ACTIONS = (*_FORWARD, "reverse", *(f"reverse_{name}" for name in _FORWARD[1:]))
_JOIN = len(_FORWARD) - 1

_SWITCH_COST, _SWITCH_SHARE = 0.3, 0.01
"""Another way must be cheaper than the last by so many metres, and this share of its cost."""
_LOCK_COST = 0.3
"""For a robot that is being driven, the extra cost of a radian near full lock, in radii."""
_SPLICES = 5.0, 7.0, 10.0
"""Metres along a new route at which it may go on as the last path."""
_MOST_TARGETS = 64
"""With more, no search is made for tight ways to each."""


class _Departure(NamedTuple):
    """The last start, and how it joins the model."""

    start: Endpoint
    entry: Entry
    curve: Floats
    """From the start to the entry's state."""
    rest: Floats | None = None
    """Of the last path, from this start."""


class CarMotion(HeadingMotion):
    """A `Motion` that never turns tighter than `min_turning_radius`."""

    actions = CAR_ACTIONS

    def __init__(self, terrain: Terrain) -> None:
        super().__init__(terrain)
        self._scene = Scene.of(terrain, terrain.grid.box, self._space.sweeps.parts)
        self._end = self.model.stride - 1
        self._near = 2.0 * self._scene.car.radius + 1.0
        """Metres within which one curve may lead from the start to the goal."""
        self._goals: list[CarGoal] = []
        self._finishes = Connections.cheapest([])
        self._departure: _Departure | None = None
        self.is_undecided = False
        """Whether the time ran out before the last start had joined the lattice."""
        self._driven = self._thorough = self._is_shut_in = False
        self._edited: Box | None = None
        self._joins: dict[tuple[Pose, bool], Connections] = {}
        self._enclosure: States | None = None
        """The states near the last start, if it has no way to the goal's surroundings."""
        self._path: Floats | None = None
        """The last one, which must be checked again where the terrain has been edited since."""

    def warm_up(self, thorough: bool) -> None:
        super().warm_up(thorough)
        scene, pose = self._scene, (0.0, 0.0, 0.0)
        leeway, rows = (
            leeway_at(scene, self._terrain, pose, 0.0),
            curve_between(scene, pose, pose, FORWARD, 1.0),
        )
        next(Connector(self.model, scene, pose, True, leeway).nearby())
        cost_of(scene, rows)
        still_free(scene, smoothed(scene, rows, False), self._terrain.grid.box)
        shortest_curve(pose, pose, scene.car)
        rejoined(scene, rows, (0.0, 0.0, 0.1), leeway, False)

    def edit(self, box: Box) -> None:
        super().edit(box)
        self._scene.refresh(self._terrain, box)
        self._joins.clear()
        self._departure, self._edited = None, box.union(self._edited)

    def _set_goal(self, poses: Goals) -> tuple[bool, float]:
        regions = [self.region(pose) for pose in poses]
        goals = [
            CarGoal.of(self._own(p), r, self._scene) for p, r in zip(poses, regions, strict=True)
        ]
        self._path = self._path if goals == self._goals else None
        self.regions, self._goals, self._departure = regions, goals, None
        self._thorough &= poses == self._poses
        around = self._space, self._scene, self._terrain, self._thorough
        finishes = Connections.cheapest(part for goal in goals for part in goal.finishes(*around))
        metres = longest_nearby(self.model, self._scene)
        metres += 2.0 * self._near * self._thorough
        if len(self._space.goals) and all(map(np.array_equal, finishes[:3], self._finishes)):
            self._finishes = finishes
            return False, metres
        self._finishes, self.model.finish_costs[finishes.states] = finishes, finishes.costs + 1e-3
        self._space.set_goal(np.array([self._end]), finishes.states)
        self._restart(finishes.states)
        return True, metres

    def try_harder(self) -> bool:
        """Let the next `set_goal` find more ways to end, unless that was tried or is no use."""
        if self._thorough or sum(len(goal.targets) for goal in self._goals) > _MOST_TARGETS:
            return False
        if self._enclosure is not None:
            places = self._space.poses(self._enclosure) @ (1, 1j, 0)
            gaps = np.subtract.outer(places, [complex(*goal.pose[:2]) for goal in self._goals])
            if np.abs(gaps).min(initial=math.inf) > 2.0 * self._near:
                return False
        self._thorough, self._surroundings = True, None
        return True

    def region(self, goal: Endpoint) -> GoalRegion:
        cell = self._terrain.grid.cell_at(*goal[:2])
        if cell and self._settings.corners and fitting(self._scene, self._own(goal)):
            return GoalRegion(np.array(cell[:1]), np.array(cell[1:]), False)
        return goal_region(self._terrain, goal, self.fits(goal))

    def fits(self, goal: Endpoint) -> Fits | None:
        yaw, size = self._own(goal)[2:], self._scene.resolution

        def fits(row: int, column: int, live: bool) -> bool:
            scene, parts = self._scene, self._space.sweeps.parts
            if not live:
                scene = Scene.of(self._terrain, Box(row, row + 1, column, column + 1), parts, live)
            return bool(fitting(scene, ((column + 0.5) * size, (row + 0.5) * size, *yaw)))

        return np.vectorize(fits, [bool]) if self._settings.corners else None

    def enter(self, start: Endpoint) -> Entry:
        """It only checks the start. Where to join the lattice depends on the goal."""
        self._start_cell(start)
        if self._scene.gap(self._own_pose(start), Kind.UNKNOWN.value) <= DEEPEST * self._scene.size:
            raise self._no_way_out(start)
        return Entry(self._end, np.empty((0, 3)))

    def join(self, start: Endpoint, entry: Entry, budget: Budget) -> Entry:
        scene, pose = self._scene, self._own_pose(start)
        leeway, self.is_undecided = leeway_at(scene, self._terrain, pose, 0.01), False
        escaping = leeway.solid > Kind.KEEPOUT or scene.gap(pose) <= scene.padding
        rest = self._rest(pose, leeway)
        arrived = any(goal.within(pose, self._settings) for goal in self._goals)
        curve = rest if rest is not None and len(rest) * scene.step < self._near else None
        if curve is None:
            curve = self._direct(pose, leeway, arrived)
        state, cost = self._end, math.inf if curve is None else total_cost(scene, curve)
        if not arrived and (curve is None or curve is not rest):
            index, total, starts = self._choose(pose, leeway, rest, budget)
            if total < cost:
                state, cost = int(starts.states[index]), float(starts.costs[index])
                curve = self._leaving(starts, index)
            elif curve is None and budget.spent():
                self.is_undecided = True
            elif curve is None and rest is not None:
                curve, cost = rest, total_cost(scene, rest)
            elif curve is None and escaping and not len(starts.states):
                raise self._no_way_out(start)
        if state == self._end:
            self._unreachable = state if curve is None else None
        curve = standing(pose) if curve is None else curve
        if escaping and not arrived:
            cost_of(scene, priced := curve.copy())
            if (
                np.sum(priced[1:, GAP] <= scene.padding) * scene.step
                > self._settings.escape_distance
            ):
                raise self._no_way_out(start)
        action = self._name(_JOIN, curve[1, GEAR] < 0) if len(curve) > 1 and not arrived else ""
        poses = self._in_map(curve[:-1] if escaping and not arrived else curve[:0])
        entry = Entry(state, poses, cost if action else 0.0, action)
        self._departure = _Departure(start, entry, curve, rest)
        return entry

    def prepare(
        self,
        state: int | None,
        budget: Budget,
        on_round: Callable[[], None] | None,
        margin: float = 0.0,
    ) -> bool:
        self._driven = margin > 0.0
        if self.is_undecided or (state == self._end and self._wave):
            return not self.is_undecided
        return super().prepare(state, budget, on_round, margin)

    def reaches(self, state: int) -> bool:
        return state != self._unreachable if state == self._end else super().reaches(state)

    def route(self, states: States, action: int) -> tuple[Floats, Floats, str]:
        """For the last start: the curves through some states, the smooth path, the first action."""
        assert self._departure
        (start, entry, rows, rest), scene = self._departure, self._scene
        if len(states) > 1:
            finish = self._finishes.states.searchsorted(states[-2])
            last = self._finishes.paths[finish]
            poses = np.vstack([self._space.poses(states[:-1]), last[0, :3]])
            gears, radii = gears_of(self.model, states), np.full(len(states), scene.car.radius)
            gears[-1], radii[-1] = gears[-2], self._finishes.radii[finish]
            rows = joined(rows, curves_through(scene, poses, gears, radii), last)
        path = rest if rest is not None and not self._edited else rows
        if path is not rest:
            scene = scene._replace(lock_cost=_LOCK_COST * scene.car.radius * self._driven)
            cost = cost_of(scene, rows)
            most = cost * (1.0 + _SWITCH_SHARE) + _SWITCH_COST
            if rest is not None and total_cost(scene, rest) <= most:
                path = rest
            elif entry.action or len(states) > 1:
                path = self._smoothed(scene, rows, cost)
        self._path, self._edited = path, None
        name = entry.action
        if not name and action != NO_ACTION:
            name = self._name(action, gears_of(self.model, states)[0] == BACKWARD)
        return self._as_given(rows, start), self._as_given(path, start), name

    def path(self, states: States) -> Floats:
        poses = super().path(states)
        if (ends := states == self._end).any():
            poses[ends] = self._in_map(self._last_poses(np.roll(states, 1)[ends]))
        return poses

    def cells(self, states: States) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        (rows, columns), ends, region = super().cells(states), states == self._end, self.regions[0]
        return np.where(ends, region.rows[0], rows), np.where(ends, region.columns[0], columns)

    def bearings(self, states: States, actions: NDArray[np.int64]) -> Floats:
        backward = (gears_of(self.model, states) < 0) ^ (actions == _FORWARD.index("change_gear"))
        return wrapped(self.path(states)[:, 2] + math.pi * backward)

    def outcomes(self, pose: Endpoint, action: str) -> list[Outcome]:
        backward, index = divmod(self._action_index(action), len(_FORWARD))
        if index == _JOIN and self._goals:
            if not self._departure or self._departure.start != pose:
                self.join(pose, self.enter(pose), Budget())
            if self._departure and self._departure.entry.action == action:
                return [Outcome(1.0, tuple(self._in_map(self._departure.curve[-1:])[0]), False)]
        self.enter(pose)
        own = self._states_at(self._own_pose(pose))
        for state in own[gears_of(self.model, own) == (BACKWARD if backward else FORWARD)].tolist():
            finishes = bool(self.model.words[state] & FINISHES)
            if finishes and index == FINISH:
                return [Outcome(1.0, tuple(self.path(np.array([state, self._end]))[1]), False)]
            if index < FINISH:
                return self._outcomes(state, pose, index)
        return [Outcome(1.0, (pose[0], pose[1], pose[2]), True)]

    def _rest(self, pose: Pose, leeway: Leeway, may_miss: bool = True) -> Floats | None:
        """The last path from a pose near it, if that is free and still ends at a goal."""
        scene, reverses = self._scene, self._settings.allow_reverse
        found = self._path is not None and rejoined(scene, self._path, pose, leeway, reverses)
        if not found:
            return None
        rest, exact = found
        if exact:
            return rest if not self._edited or still_free(scene, rest, self._edited) else None
        ends = may_miss and any(goal.within(rest[-1], self._settings) for goal in self._goals)
        return rest if ends and cost_of(scene, rest, leeway) < math.inf else None

    def _smoothed(self, scene: Scene, rows: Floats, cost: float) -> Floats:
        """Where a long route has come back to the last path, the rest of that is kept."""
        reverses = self._settings.allow_reverse
        for row in (round(metres / scene.step) for metres in _SPLICES):
            if 3 * row > len(rows):
                break
            rest = self._rest(pose_in(rows, row), Leeway(scene.padding), False)
            path = rows if rest is None else joined(rows[: row + 1], rest)
            if rest is not None and total_cost(scene, path) <= cost:
                end = min(3 * row // 2, len(path) - 1)
                return joined(smoothed(scene, path[: end + 1], reverses), path[end:])
        return smoothed(scene, rows, reverses)

    def _direct(self, pose: Pose, leeway: Leeway, arrived: bool) -> Floats | None:
        """The cheapest single curve to a goal that is near. A robot that has arrived may stay."""
        scene, gears = self._scene, EITHER if self._settings.allow_reverse else FORWARD
        best, found = math.inf, standing(pose) if arrived else None
        for target in (target for goal in self._goals for target in goal.targets):
            if (apart := math.dist(pose[:2], target[:2])) < self._near:
                length = curve_length(shortest_curve(pose, target, scene.car, gears))
                if length < (1.1 * apart if arrived else self._near):
                    rows = curve_between(scene, pose, target, gears, scene.car.radius)
                    if (cost := cost_of(scene, rows, leeway)) < best:
                        best, found = cost, rows
        return found

    def _choose(
        self, pose: Pose, leeway: Leeway, rest: Floats | None, budget: Budget
    ) -> tuple[int, float, Connections]:
        """The index of the connection with the cheapest trip, its cost, and the connections."""
        own, index, cost = self._states_at(pose), 0, math.inf
        self._is_shut_in, self._enclosure = False, None
        starts = Connections.of(own, np.zeros(len(own)), 1.0, standing(pose))
        connector = Connector(self.model, self._scene, pose, True, leeway)
        cell = int(pose[1] / self._scene.resolution), int(pose[0] / self._scene.resolution)
        # A pose that is a state starts there. Longer curves are tried only if there is no way.
        for effort in range(3):
            if effort == 1:
                starts = self._nearby(connector, rest is None)
            elif effort and (not len(starts.states) or self._space.trapped(starts.states)):
                starts = Connections.cheapest(connector.further(self._settings.escape_distance))
            elif effort:
                break
            if effort and rest is not None and len(rest) > 1:
                changes = gears_of(self.model, starts.states) != rest[1, GEAR]
                starts = starts._replace(costs=starts.costs + changes * self._settings.cusp_cost)
            if len(starts.states) and len(self._finishes.states):
                index, cost = self._best(Starts(starts.states, starts.costs, cell), budget)
                if cost < math.inf or budget.spent():
                    break
        if cost == math.inf and (self._is_shut_in or not len(starts.states)):
            self._enclosure = self._space.ahead_of(starts.states)
        return index, cost, starts

    def _nearby(self, connector: Connector, turning: bool) -> Connections:
        """They are remembered, since a matrix of travel times asks from each start many times."""
        if (key := (connector.pose, turning)) not in self._joins:
            if len(self._joins) > MAX_GOALS:
                self._joins.clear()
            self._joins[key] = Connections.cheapest(connector.nearby(turning))
        return self._joins[key]

    def _best(self, starts: Starts, budget: Budget) -> tuple[int, float]:
        if self._wave:
            values = self._wave.values
            if not values.covers(int(starts.states[values.best(starts)[0]])):
                self._is_shut_in = not self._wave.grow(starts, budget)
            return values.best(starts)
        self._space.connect(budget)
        goal, poses = pose_in(self._finishes.paths[0], -1), self._space.poses(starts.states)
        curves = (shortest_curve(pose, goal, self._scene.car) for pose in poses)
        totals = starts.costs + list(map(curve_length, curves))
        totals[self.model.words[starts.states] & ALIVE == 0] = math.inf
        return int(totals.argmin()), float(totals.min())

    def _leaving(self, starts: Connections, index: int) -> Floats:
        path, state = starts.paths[index], starts.states[index : index + 1]
        end, gear = pose_in(self._space.poses(state), 0), int(gears_of(self.model, state)[0])
        return joined(
            path, curve_between(self._scene, pose_in(path, -1), end, gear, starts.radii[index])
        )

    def _last_poses(self, states: States) -> Floats:
        """Where the trip ends from some states that finish it. From others, at the first goal."""
        paths = dict(zip(self._finishes.states.tolist(), self._finishes.paths, strict=True))
        x, y, yaw, *_ = *self._goals[0].pose, 0.0
        first = standing((x, y, yaw))
        return np.array([pose_in(paths.get(state, first), -1) for state in states.tolist()])

    def _states_at(self, pose: Pose) -> States:
        """The states, one in each gear, that are exactly this pose."""
        size, pitch = self._scene.resolution, self._space.pitch
        row, column = (pose[1] / size - 0.5) / pitch, (pose[0] / size - 0.5) / pitch
        if abs(row - round(row)) + abs(column - round(column)) > 1e-7:
            return np.empty(0, np.int64)
        headings = np.flatnonzero(abs(wrapped(YAWS[: self._space.headings] - pose[2])) < 1e-8)
        states = self._space.state(round(row), headings, round(column))
        return states[self._space.valid(states)]

    def _name(self, action: int, backward: Any) -> str:
        return CAR_ACTIONS[action + len(_FORWARD) * bool(backward)]

    def _in_map(self, rows: Floats) -> Floats:
        grid, poses = self._terrain.grid, np.empty((len(rows), 3))
        poses[:, 0], poses[:, 1] = grid.to_world(*rows[:, :2].T / grid.resolution)
        poses[:, 2] = wrapped(rows[:, 2] + grid.origin[2])
        return poses

    def _as_given(self, rows: Floats, start: Endpoint) -> Floats:
        """In the map frame, and without rounding at the ends."""
        poses = self._in_map(rows if len(rows) > 1 else rows[[0, 0]])
        for goal in self._poses:
            turn = wrapped(goal[2] - poses[-1, 2]) if len(goal) > 2 else 0.0
            if math.dist(goal[:2], poses[-1, :2]) + abs(turn) < 1e-6:
                poses[-1, : len(goal)] = goal
        poses[0] = start
        return poses
