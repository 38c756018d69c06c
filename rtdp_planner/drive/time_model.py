"""The seconds that the controller takes to drive routes on one terrain, and to park."""

import math
import weakref
from functools import cache, lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.drive import legs
from rtdp_planner.drive.body import Body, Floats, Limits
from rtdp_planner.drive.car_time import car_seconds, last_legs
from rtdp_planner.drive.cost_to_go import GEAR, YAW, X, Y, make_cost_to_go
from rtdp_planner.drive.local_map import (
    LocalMap,
    LocalMapper,
    gap_at,
    top_speed_at,
    window,
    with_points,
)
from rtdp_planner.drive.parking_time import ParkingTimer
from rtdp_planner.drive.pursuit import ROOM, SPEED, TOP, Pursuit, pursue
from rtdp_planner.drive.rollout import Course
from rtdp_planner.drive.velocity import Velocity
from rtdp_planner.jit.decorators import kernel, subroutine
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.planning import Settings

VIA_RADIUS = 0.7
"""Metres of route before a via pose at which it counts as passed, as in Nav2."""

_ROW_STEP = 0.1  # metres between the cells of a route that are looked at
_ECHO_NOISE = 0.02  # metres by which a laser's nearest echo falls short of a wall
_ASIDE = 0.2  # metres by which a robot leaves its route to have as much room
_SETTLING = 0.25  # seconds in which the robot is seen to be at rest
_NEAR = 5.0  # metres round a goal in which the robot may manoeuvre
_TILE = 8.0  # metres: the side of the squares in which distances to obstacles are measured


class TimeModel:
    """It measures the terrain as routes need it, and does not follow later edits."""

    def __init__(self, terrain: Terrain, drive: DriveSettings, obstacles: Floats) -> None:
        """`obstacles` are sensed points, which slow the robot as mapped ones do."""
        self._obstacles = obstacles
        self.terrain, self.drive, self.settings = terrain, drive, terrain.settings
        self._body, self._limits = Body.of(self.settings), Limits.of(drive, self.settings)
        cells = max(round(_ROW_STEP / terrain.grid.resolution), 1)
        self.stride = 1 if self.settings.has_heading else cells
        """Of a route's rows, only every so many are needed."""
        own = weakref.proxy(self)  # a cycle would leave the terrain to the garbage collector
        self._tile = cache(partial(TimeModel._cut_tile, own))
        self._near = lru_cache(1)(partial(TimeModel._cut_near, own))
        self._parking = ParkingTimer(self.settings, self._near)

    @staticmethod
    def warm_up() -> None:
        """Compile the kernels, which serve every vehicle."""
        terrain = Terrain(OccupancyMap(np.zeros((8, 8), np.int8), 0.5), Settings())
        route = np.array([(1.0, 1.0), (3.0, 1.0)])
        TimeModel(terrain, DriveSettings(), route[:0]).seconds(route, np.zeros(6), ())
        terrain = terrain.with_settings(Settings(motion="heading", min_turning_radius=1.0))
        route = np.column_stack((route, (0.0, 0.0)))
        TimeModel(terrain, DriveSettings(), route[:0, :2]).seconds(route, np.zeros(6), ())

    def seconds(self, route: Floats, state: Floats, goal: tuple[float, ...]) -> float:
        """`of_routes` for one route, with all its rows."""
        rows = np.vstack((route[: -1 : self.stride], route[-1]))
        return float(self.of_routes(rows, np.array([len(rows)]), state[None], goal)[0])

    def of_routes(
        self, rows: Floats, ends: NDArray[np.int64], states: Floats, goal: tuple[float, ...]
    ) -> Floats:
        """The seconds for routes to one place, which are given end to end.

        Each of `states` is the robot's pose and velocity at the start of one. The robot parks at
        `goal`, or passes the place if that is empty. `states` become those at the end.
        """
        drive, limits, place = self.drive, self._limits, rows[-1, :2].tolist()
        goal = goal and (*place, *goal[2 : 2 + drive.final_heading])
        if limits.turning_radius:
            paths = zip(np.split(rows, ends[:-1]), states, strict=True)
            seconds = np.array([self._car_seconds(path, state, goal) for path, state in paths])
        else:
            route = make_cost_to_go(rows, self.settings, drive.lookahead, math.inf).route
            within = self._parking.range(goal) if goal else VIA_RADIUS
            survey = self._survey(route, route[:, GEAR])
            seconds = pursue(Pursuit(route, survey, limits, bool(goal), within), ends, states)
        if goal and not limits.turning_radius:
            limits = limits._replace(speed=min(limits.speed, self.terrain.speed_limit(*place)))
            seconds += [
                self._parking.seconds((x, y, yaw), Velocity(*velocity), goal, limits)
                for x, y, yaw, *velocity in states.tolist()
            ]
        if goal:
            seconds += drive.reaction_time + _SETTLING
            states[:, : len(goal)], states[:, 3:] = goal, 0.0
        return seconds

    def _car_seconds(self, path: Floats, state: Floats, goal: tuple[float, ...]) -> float:
        parts = legs.legs_of(path, self._limits)
        if goal and parts:
            course = Course(self._near(goal[0], goal[1]), self._body, self._limits, 0.0, _NEAR)
            parts[-1:] = last_legs(course, parts[-1], goal)
        tops = [self._survey(leg, leg[:, legs.GEAR])[:, TOP] for leg in parts]
        return car_seconds(parts, tops, self._limits, state, 0.0 if goal else VIA_RADIUS)

    def _survey(self, route: Floats, gears: Floats) -> Floats:
        survey, (columns, rows) = np.empty((len(route), SPEED + 1)), np.floor(route.T[:2] / _TILE)
        survey[:, TOP], tiles = gears, columns + 1j * rows
        for tile in set(tiles[np.append(True, tiles[1:] != tiles[:-1])].tolist()):
            inside = np.flatnonzero(tiles == tile)
            _measure(self._tile(tile), self._body, self._limits, route, inside, survey)
        return survey

    def _cut_tile(self, tile: complex) -> LocalMap:
        centre = (tile + 0.5 + 0.5j) * _TILE
        turn = self.terrain.grid.origin[2]
        half = _TILE / 2 * (abs(math.cos(turn)) + abs(math.sin(turn)))
        return self._cut(centre.real, centre.imag, half)

    def _cut_near(self, x: float, y: float) -> LocalMap:
        return self._cut(x, y, _NEAR)

    def _cut(self, x: float, y: float, radius: float) -> LocalMap:
        """For poses within a radius of a point."""
        terrain, around = self.terrain, ((x, y, 0.0), radius + self._body.reach + 1.0)
        boxes = window(terrain.given, *around), window(terrain.grid, *around)
        return with_points(LocalMapper().cut_box(terrain, *boxes), self._body, self._obstacles)


@subroutine
def _widest_gap(local: LocalMap, body: Body, route: Floats, row: int, gap: float) -> float:
    """A route may graze an obstacle, which the controller gives more room if it can."""
    before, after = route[max(row - 1, 0)], route[min(row + 1, len(route) - 1)]
    way = math.atan2(after[Y] - before[Y], after[X] - before[X])
    for aside in (_ASIDE / 2, -_ASIDE / 2, _ASIDE, -_ASIDE):
        x, y = route[row, X] - aside * math.sin(way), route[row, Y] + aside * math.cos(way)
        gap = max(gap, gap_at(local, body, x, y, route[row, YAW]))
    return min(gap, _ASIDE)


@kernel
def _measure(
    local: LocalMap,
    body: Body,
    limits: Limits,
    route: Floats,
    rows: NDArray[np.int64],
    survey: Floats,
) -> None:
    """The survey's TOP holds each row's gear until then."""
    for row in rows:
        x, y, yaw = route[row, X], route[row, Y], route[row, YAW]
        gap = gap_at(local, body, x, y, yaw)
        if gap < _ASIDE:
            gap = _widest_gap(local, body, route, row, gap)
        is_cart = body.swing > 0 and not limits.turning_radius  # its echoes are smoothed
        sensed = gap - _ECHO_NOISE * (not is_cart and gap + body.reach < local.horizon - 1e-3)
        top = top_speed_at(local, body, limits, x, y, sensed, survey[row, TOP] or 1.0)
        survey[row, ROOM], survey[row, TOP] = gap, top
