"""What is really there: walls, obstacles that the map lacks, people and robots."""

import copy
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from rtdp_planner.drive.velocity import Velocity
from rtdp_planner.errors import InputError
from rtdp_planner.geometry import Pose
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.settings.planning import Settings
from rtdp_planner.sim.shapes import Floats, Points, Shape, Walls

MAX_BOX_SIDE = 100.0


@dataclass(frozen=True)
class Obstacle:
    """A box that the map lacks, such as a pallet or a shut door. Lengths are in metres."""

    x: float
    y: float
    length: float
    """Along `yaw`."""
    width: float
    yaw: float = 0.0
    height: float = 2.0
    """Sensors above this see over it."""
    comes: float = -math.inf
    goes: float = math.inf
    """It stands between these times on the world's clock."""
    every: float = math.inf
    """It does so again after each such period, as a door that opens and shuts."""
    room: float = -math.inf
    """It does not come while a robot or a person is nearer than this."""

    def __post_init__(self) -> None:
        sides = self.length, self.width, self.height
        repeats = self.every == math.inf or (self.every > 0 and math.isfinite(self.comes))
        placed = math.isfinite(self.x + self.y + self.yaw) and self.comes <= self.goes
        if not (placed and repeats and all(0 < side <= MAX_BOX_SIDE for side in sides)):
            raise InputError(
                f"a box is {self}; give a finite centre, sides above 0 and up to "
                f"{MAX_BOX_SIDE:g} m, and a time to go that is after the time to come. "
                "One that repeats needs a time to come, and a period above 0"
            )

    def is_due(self, time: float) -> bool:
        if self.every < math.inf and time > self.comes:
            time = self.comes + (time - self.comes) % self.every
        return self.comes <= time < self.goes

    @cached_property
    def shape(self) -> Shape:
        half = complex(self.length, self.width) / 2
        corners = np.array([half, -half.conjugate(), -half, half.conjugate()])
        return Shape(corners).at((self.x, self.y, self.yaw))


class Robot(Protocol):
    """What the world knows of a robot."""

    pose: Pose
    shape: Shape
    reach: float

    @property
    def velocity(self) -> Velocity: ...

    def feel_people(self) -> None: ...


class Crowd(Protocol):
    """What the world knows of a group of people."""

    positions: Points
    velocities: Points
    ids: np.ndarray
    radius: float

    def move(self, world: "World", dt: float) -> None: ...

    def shorten(self, origin: complex, height: float, rays: Points, ranges: Floats) -> None: ...


class World:
    """Unknown cells are solid unless `settings` allows them. Robots join it as they are made."""

    def __init__(self, grid: OccupancyMap, settings: Settings | None = None) -> None:
        self.grid = grid
        self.walls = Walls(grid, bool(settings and settings.allow_unknown))
        self._empty()

    def _empty(self) -> None:
        self.time = 0.0
        self.robots: list[Robot] = []
        self.crowds: list[Crowd] = []
        self.obstacles: list[Obstacle] = []
        """Those that stand now."""
        self._scheduled: list[Obstacle] = []
        self._boxes: list[Obstacle] = []

    def emptied(self) -> "World":
        """A new world with only these walls, which is quicker than reading the map again."""
        other = copy.copy(self)
        other._empty()
        return other

    def add(self, *things: Obstacle | Crowd) -> None:
        for thing in things:
            if isinstance(thing, Obstacle):
                self._scheduled.append(thing)
            else:
                self.crowds.append(thing)
        self.advance(0.0)

    def remove(self, *things: Obstacle | Crowd) -> None:
        self.crowds = [crowd for crowd in self.crowds if crowd not in things]
        self._scheduled = [obstacle for obstacle in self._scheduled if obstacle not in things]
        self.advance(0.0)

    @property
    def boxes(self) -> Floats:
        """The standing obstacles, as rows of centre x, centre y, length and width."""
        return np.reshape([(o.x, o.y, o.length, o.width) for o in self.obstacles], (-1, 4))

    def set_boxes(self, boxes: ArrayLike) -> None:
        """Replace the last call's boxes with rows of centre x, centre y, length and width."""
        rows = np.array(boxes, dtype=np.float64)
        if rows.size and (rows.ndim != 2 or rows.shape[1] != 4):
            raise InputError(f"boxes have shape {rows.shape}; give rows of x, y, width, height")
        old, self._boxes = self._boxes, [Obstacle(*row) for row in rows.reshape(-1, 4).tolist()]
        self.remove(*old)
        self.add(*self._boxes)

    @property
    def people(self) -> Floats:
        """Everyone, as rows of x, y, vx, vy and radius."""
        rows = [
            (place.real, place.imag, velocity.real, velocity.imag, crowd.radius)
            for crowd in self.crowds
            for place, velocity in zip(crowd.positions, crowd.velocities, strict=True)
        ]
        return np.reshape(rows, (-1, 5))

    def advance(self, dt: float) -> None:
        """Move the clock, the people and the obstacles on. Robots move as they are driven."""
        if not 0 <= dt < math.inf:
            raise InputError(f"the step is {dt!r} s; give a finite time of 0 or more")
        self.time = round(self.time + dt, 9)
        for crowd in self.crowds:
            crowd.move(self, dt)
        self.obstacles = [o for o in self._scheduled if o.is_due(self.time) and self._has_room(o)]
        for robot in self.robots:
            robot.feel_people()

    def _has_room(self, obstacle: Obstacle) -> bool:
        if obstacle.room == -math.inf or obstacle in self.obstacles:
            return True
        people = [Shape(p, crowd.radius) for crowd in self.crowds for p in crowd.positions[:, None]]
        bodies = people + [robot.shape for robot in self.robots]
        return all(obstacle.shape.gap(body) >= obstacle.room for body in bodies)

    def nearest(
        self, shape: Shape, most: float, own: Robot | None = None
    ) -> tuple[float, "Walls | Obstacle | Robot"]:
        """The gap from a shape to the nearest solid thing, up to `most` metres, and that thing."""
        least = self.walls.gap(shape, most)
        nearest: Walls | Obstacle | Robot = self.walls
        for thing in self._solids(own, most):
            if (gap := shape.gap(thing.shape)) < least:
                least, nearest = gap, thing
        return least, nearest

    def ranges(
        self,
        pose: Pose,
        angles: Floats,
        range_max: float,
        height: float = 0.2,
        own: Robot | None = None,
    ) -> Floats:
        """Metres to the first face along each level ray from a pose; inf for none in range."""
        origin, rays = complex(pose[0], pose[1]), np.exp(1j * (angles + pose[2]))
        ranges = self.walls.ranges(origin, rays, range_max)
        for thing in self._solids(own, range_max):
            if not isinstance(thing, Obstacle) or height <= thing.height:
                thing.shape.shorten(origin, rays, ranges)
        for crowd in self.crowds:
            crowd.shorten(origin, height, rays, ranges)
        ranges[ranges > range_max] = np.inf
        return ranges

    def _solids(self, own: Robot | None, metres: float) -> list[Obstacle | Robot]:
        """Without the robots that are much further than this from `own`."""
        robots = self.robots
        if own:
            place, most = own.pose[:2], metres + own.reach + 1.0
            robots = [
                robot
                for robot in robots
                if math.dist(robot.pose[:2], place) < most + robot.reach and robot is not own
            ]
        return [*self.obstacles, *robots]
