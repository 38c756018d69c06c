"""Simulated people: those who follow a recording, and those who step aside."""

import cmath
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtdp_planner.errors import InputError
from rtdp_planner.jit.decorators import kernel, subroutine
from rtdp_planner.sim.shapes import Floats, Points, cast_discs
from rtdp_planner.sim.world import World

HEIGHT = 1.75
_HIP_HEIGHT = 0.8
_LEG_RADIUS = 0.06
_LEG_OFFSET = 0.1  # metres to each side
_LEG_SWING = 0.2  # metres ahead and behind, at 1 m/s or more
_STRIDE = 1.4  # metres for a step with each leg

_ACCELERATION = 2.5  # m/s^2
_LOOK_SECONDS = 3.0
_PERSONAL_SPACE = 0.2  # metres between bodies
_LOOKAHEAD = 1.2  # metres along the route
_ROUTE_SPACING = 0.1
_PATIENCE = 3.0  # seconds without progress, after which a walker turns back


class People:
    """Discs to the touch. With `legs`, a sensor below the hips sees two swinging legs."""

    def __init__(self, count: int, radius: float, legs: bool) -> None:
        if not 0 < radius <= 5:
            raise InputError(f"a person's radius is {radius!r}; give above 0 and up to 5 m")
        self.radius, self.legs = float(radius), legs
        self.ids = np.arange(count)
        """Which of the tracks or routes are in the world now, in the order of `positions`."""
        self.positions: Points = np.zeros(count, complex)
        self.velocities: Points = np.zeros(count, complex)
        self._facing = np.ones(count, complex)
        self._walked = self.ids * 0.37

    def shorten(self, origin: complex, height: float, rays: Points, ranges: Floats) -> None:
        """Lower the range of each unit ray that meets someone."""
        if self.legs and height < _HIP_HEIGHT:
            swing = np.sin(self._walked[self.ids] * (math.tau / _STRIDE))
            swing *= _LEG_SWING * np.minimum(np.abs(self.velocities), 1.0)
            leg = (swing + 1j * _LEG_OFFSET) * self._facing[self.ids]
            for legs in (self.positions + leg, self.positions - leg):
                cast_discs(legs, _LEG_RADIUS, origin, rays, ranges)
        elif height <= HEIGHT:
            cast_discs(self.positions, self.radius, origin, rays, ranges)

    def _swing_legs(self, dt: float) -> None:
        if self.legs:
            speeds = np.abs(self.velocities)
            self._walked[self.ids] += speeds * dt
            moving = speeds > 0.1
            self._facing[self.ids[moving]] = self.velocities[moving] / speeds[moving]


class Recording(People):
    """People who ignore everything. Each is there from the first row of a track to its last.

    A track is rows of time, x and y. The world's time 0 is `start` on the tracks' clock.
    """

    def __init__(
        self,
        tracks: Sequence[ArrayLike],
        start: float = 0.0,
        *,
        radius: float = 0.25,
        legs: bool = False,
    ) -> None:
        super().__init__(len(tracks), radius, legs)
        checked = [_rows(track, "track", "time, x and y", 3) for track in tracks]
        if any((np.diff(track[:, 0]) <= 0).any() for track in checked):
            raise InputError("a track's times do not rise; give its rows in order of time")
        spans = np.reshape([track[[0, -1], 0] for track in checked], (-1, 2)) - start
        self.first, self.last = spans.T
        """When each person comes and goes, on the world's clock."""
        # With the tracks laid end to end in time, one interpolation serves everyone.
        lengths = self.last - self.first + 1
        self._shifts = np.cumsum(lengths) - lengths - self.first
        rows = np.concatenate([np.zeros((0, 3)), *checked])
        self._times = rows[:, 0] - start + np.repeat(self._shifts, [len(t) for t in checked])
        self._places = rows[:, 1] + 1j * rows[:, 2]

    def move(self, world: World, dt: float) -> None:
        self.ids = np.flatnonzero((self.first <= world.time) & (world.time < self.last - 1e-6))
        times = world.time + self._shifts[self.ids]
        row = self._times.searchsorted(times + 1e-7) - 1
        step = self._places[row + 1] - self._places[row]
        self.velocities = step / (self._times[row + 1] - self._times[row])
        self.positions = self._places[row] + self.velocities * (times - self._times[row])
        self._swing_legs(dt)


def read_tracks(path: str | Path, frame_rate: float = 25.0) -> list[Floats]:
    """The tracks in a text file of frame, person, x and y, as in the ETH and UCY recordings."""
    try:
        rows = _rows(np.loadtxt(path, ndmin=2), "recording", "frame, person, x and y", 4)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is no recording of people: {error}") from error
    rows = rows[np.lexsort((rows[:, 0], rows[:, 1]))]
    tracks = np.split(rows[:, [0, 2, 3]] / (frame_rate, 1, 1), np.diff(rows[:, 1]).nonzero()[0] + 1)
    return [track for track in tracks if len(track) > 1]


class Walkers(People):
    """People who walk to and fro along routes, and avoid walls, obstacles, robots and each other.

    Each takes the velocity that best trades its wish against the time to a collision, as in van
    den Berg, Lin and Manocha (2008), but expects nobody to give way. One who is held up turns back.
    A route is rows of x and y. `speeds` is in m/s, for all or for each.
    """

    def __init__(
        self,
        routes: Sequence[ArrayLike],
        speeds: ArrayLike = 1.2,
        *,
        radius: float = 0.25,
        legs: bool = True,
    ) -> None:
        super().__init__(len(routes), radius, legs)
        self._speeds = np.zeros(len(routes)) + np.asarray(speeds, float)
        if not ((self._speeds > 0) & (self._speeds <= 10)).all():
            raise InputError(f"the walking speeds are {speeds!r}; give above 0 and up to 10 m/s")
        self._routes = [_evenly_spaced(_rows(route, "route", "x and y", 2)) for route in routes]
        self.positions[:] = [route[0] for route in self._routes]
        self._reached, self._held = [0] * len(routes), [0.0] * len(routes)
        self._obstacles: tuple[list[object], Points] = [], np.zeros(0, complex)

    def move(self, world: World, dt: float) -> None:
        steps = math.ceil(dt / 0.1)
        for _ in range(steps):
            wishes = np.array([self._wish(i, dt / steps) for i in range(len(self.ids))], "D")
            walls = world.walls.clearance, world.walls.origin, world.walls.scale
            places, velocities, radii = self._bodies(world)
            _walk(wishes, places, velocities, radii, walls, dt / steps)
            self.positions, self.velocities = places[: len(wishes)], velocities[: len(wishes)]
            self._swing_legs(dt / steps)

    def _wish(self, index: int, dt: float) -> complex:
        route, reached, place = self._routes[index], self._reached[index], self.positions[index]
        ahead = route[reached : reached + round(_LOOKAHEAD / _ROUTE_SPACING)]
        passed = int(np.abs(ahead - place).argmin())
        self._reached[index] += passed
        self._held[index] = 0.0 if passed else self._held[index] + dt
        if self._held[index] > _PATIENCE or reached + passed >= len(route) - 3:
            self._routes[index], self._held[index] = route[::-1], 0.0
            self._reached[index] = len(route) - 1 - reached - passed
        return cmath.rect(self._speeds[index], cmath.phase(ahead[-1] - place))

    def _bodies(self, world: World) -> tuple[Points, Points, Floats]:
        """The place, velocity and radius of each walker, and then of all that they avoid."""
        if self._obstacles[0] != world.obstacles:
            outlines = [obstacle.shape.outline(0.1) for obstacle in world.obstacles]
            self._obstacles = [*world.obstacles], np.concatenate([np.zeros(0, complex), *outlines])
        crowds = [self, *(crowd for crowd in world.crowds if crowd is not self)]
        parts = [(c.positions, c.velocities, np.full(len(c.ids), c.radius)) for c in crowds]
        for robot in world.robots:
            velocity = complex(*robot.velocity[:2]) * cmath.rect(1, robot.pose[2])
            body = complex(*robot.pose[:2]), velocity, robot.reach
            parts.append(tuple(np.array([value]) for value in body))  # type: ignore[arg-type]
        points = self._obstacles[1]
        parts.append((points, 0 * points, np.zeros(len(points))))
        places, velocities, radii = map(np.concatenate, zip(*parts, strict=True))
        return places, velocities, radii


def _rows(values: ArrayLike, name: str, columns: str, width: int) -> Floats:
    rows = np.asarray(values, dtype=np.float64)
    if rows.ndim != 2 or rows.shape[1] != width or len(rows) < 2 or not (abs(rows) < 1e10).all():
        raise InputError(
            f"a {name} has shape {rows.shape}; give 2 or more finite rows of {columns}"
        )
    return rows


def _evenly_spaced(route: Floats) -> Points:
    points = route[:, 0] + 1j * route[:, 1]
    along = np.append(0, np.abs(np.diff(points)).cumsum())
    if along[-1] > 1e5:
        raise InputError(f"a route is {along[-1]:g} m long; give at most 100 km")
    wanted = np.linspace(0, along[-1], 2 + int(along[-1] / _ROUTE_SPACING))
    return np.interp(wanted, along, points).astype(complex)


_Walls = tuple[NDArray[np.float32], complex, complex]


@subroutine
def _clearance(walls: _Walls, place: complex) -> float:
    clearance, origin, scale = walls
    cell = (place - origin) * scale
    inside = 0 <= cell.imag < clearance.shape[0] and 0 <= cell.real < clearance.shape[1]
    return clearance[int(cell.imag), int(cell.real)] if inside else 0.0


@subroutine
def _seconds_to_touch(offset: complex, closing: complex, distance: float) -> float:
    """When something at `offset`, approached at the velocity `closing`, is `distance` away."""
    toward, speed = (offset * closing.conjugate()).real, closing.real**2 + closing.imag**2
    root = toward**2 - speed * (offset.real**2 + offset.imag**2 - distance**2)
    return max((toward - math.sqrt(root)) / speed, 0.0) if toward > 0 and root > 0 else math.inf


@kernel
def _walk(
    wishes: Points, places: Points, velocities: Points, radii: Floats, walls: _Walls, dt: float
) -> None:
    for me in range(len(wishes)):
        place, now, wish = places[me], velocities[me], wishes[me]
        room = min(radii[me], _clearance(walls, place))
        best, least = 0j, math.inf
        for option in range(73):
            # Turns to the right come first, so that two who meet squarely both keep right.
            turn = (option % 24 + 1) // 2 * (1 - 2 * (option % 2)) * math.tau / 24
            velocity = wish * cmath.rect(1 - option // 24 / 3, turn)
            cost = abs(velocity - wish) + 0.3 * abs(velocity - now) + 1e-4 * option
            if cost >= least:
                continue
            for tick in range(1, 9):
                if _clearance(walls, place + velocity * (0.08 * tick)) < room:
                    cost += 4.0 / tick
                    break
            urgency = 0.0
            for other in range(len(places)):
                if other != me:
                    offset, closing = places[other] - place, velocity - velocities[other]
                    apart = radii[me] + radii[other]
                    for space, weight, soonest in ((0.0, 1.5, 0.2), (_PERSONAL_SPACE, 0.6, 1.2)):
                        seconds = _seconds_to_touch(offset, closing, apart + space)
                        if seconds < _LOOK_SECONDS:
                            urgency = max(urgency, weight / (seconds + soonest))
            if cost + urgency < least:
                best, least = velocity, cost + urgency
        now += (best - now) * min(_ACCELERATION * dt / max(abs(best - now), 1e-9), 1.0)
        # Nobody steps into a wall or a body, whatever their momentum.
        step = place + now * dt
        stopped = _clearance(walls, step) < min(room, 0.8 * radii[me])
        for other in range(len(places)):
            apart = min(abs(places[other] - place), radii[me] + radii[other] + 0.02)
            stopped |= other != me and abs(places[other] - step) < apart
        places[me], velocities[me] = (place, 0j) if stopped else (step, now)
