"""A robot to try the planner on: it slips, drifts, carries sensors and touches things."""

import cmath
import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rtdp_planner.drive.velocity import REST, Velocity
from rtdp_planner.errors import InputError, PoseError
from rtdp_planner.geometry import Pose, wrapped
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.plan import STOP
from rtdp_planner.planner import Planner
from rtdp_planner.settings.planning import Settings
from rtdp_planner.sim.base import Base, Wheels
from rtdp_planner.sim.sensors import Laser
from rtdp_planner.sim.shapes import Floats, Shape
from rtdp_planner.sim.world import Obstacle, World

MAX_STEP = 100.0
"""The most metres, or radians, in one call of `drive`."""
_SUBSTEP = 0.01  # metres that any part of the body moves between checks for contact
_WATCHED = 0.5  # metres round the body in which `least_gap` is exact
_IDEAL = Base()


class Contact(NamedTuple):
    """The start of a touch."""

    time: float
    kind: str
    """wall, obstacle, robot or person."""
    speed: float
    """The robot's own, in m/s."""
    pose: Pose


class SimulatedRobot:
    """Moves by model steps (`act`) or by velocities (`drive`), in a `World` or alone on a map.

    `noise` is the drift after a metre of driving: its standard deviation in metres along and
    across the way, and in radians. The body is the one that `settings` describes, less `padding`
    metres all round. Without `sensors` it has one laser of `rays` rays and `range_noise` metres.
    """

    def __init__(
        self,
        grid: OccupancyMap | World,
        settings: Settings,
        pose: Sequence[float],
        seed: int = 0,
        *,
        noise: float = 0.02,
        range_noise: float = 0.01,
        rays: int = 360,
        padding: float = 0.0,
        base: Base | None = None,
        sensors: Sequence[Laser] | None = None,
    ) -> None:
        self.world = grid if isinstance(grid, World) else World(grid, settings)
        self.settings = settings
        self.noise = noise
        self.base = base
        """Without one, `drive` is obeyed at once, and a `Trip` fits `Base.of` its limits."""
        self.sensors = [Laser(rays=rays, noise=range_noise)] if sensors is None else list(sensors)
        self.bumps = 0
        """Model steps that slipped toward a blocked cell."""
        self.contact_log: list[Contact] = []
        self.least_gap = _WATCHED
        """The nearest that driving has brought the body to anything but a person, in metres."""
        corners = np.array([complex(*corner) for corner in settings.corners or [(0, 0)]])
        self._body = Shape(corners, (0.0 if settings.corners else settings.robot_radius) - padding)
        self._swing = float(np.abs(corners).max())
        self.reach = self._swing + self._body.radius
        self._random = np.random.default_rng(seed)
        self._modelled: list[Obstacle] = []
        self._people: set[tuple[int, int]] = set()
        self.place(pose)
        self.world.robots.append(self)
        # These compile the kernels before any clock runs.
        self.world.ranges(self.pose, np.zeros(1), 1.0)
        self.world.nearest(self.shape, _WATCHED)

    @property
    def contacts(self) -> int:
        """Times that the body has touched something."""
        return len(self.contact_log)

    @property
    def velocity(self) -> Velocity:
        """How the base really moves."""
        return self._wheels.velocity

    def place(self, pose: Sequence[float]) -> None:
        """Pick the robot up and put it down at x, y[, yaw], at rest."""
        if len(pose) not in (2, 3) or not np.isfinite(pose).all():
            raise PoseError(f"the pose is {tuple(pose)}; give finite x, y and optionally yaw")
        if self.world.grid.cell_at(pose[0], pose[1]) is None:
            raise PoseError(f"the pose {tuple(pose)} is off the map; choose a place on it")
        self.pose: Pose = (float(pose[0]), float(pose[1]), float((*pose, 0.0)[2]))
        self.shape = self._body.at(self.pose)
        self._wheels, self._touching = Wheels(self.settings.min_turning_radius), False

    def set_boxes(self, boxes: ArrayLike) -> None:
        """Replace the obstacles that the map lacks: rows of centre x, centre y, width, height."""
        self.world.set_boxes(boxes)

    def act(self, action: str) -> None:
        """Take one step of the planner's model, slipping as it says."""
        if action == STOP:
            return
        if self._modelled != self.world.obstacles:
            self._modelled = list(self.world.obstacles)
            points = np.concatenate([[], *(box.shape.outline(0.01) for box in self._modelled)])
            self._model.set_obstacles(np.column_stack((points.real, points.imag)))
        chances, poses, bumped = zip(*self._model.outcomes(self.pose, action), strict=True)
        drawn = self._random.choice(len(chances), p=np.divide(chances, sum(chances)))
        self.place(poses[drawn])
        self.bumps += bool(bumped[drawn])

    def drive(self, velocity: Sequence[float], dt: float) -> None:
        """Command forward, left and turning speeds for `dt` seconds. Solid things stop the body."""
        command = Velocity(*velocity)
        if not (dt >= 0 and command.speed * dt <= MAX_STEP and abs(command.turn) * dt <= MAX_STEP):
            raise InputError(
                f"the velocity is {tuple(velocity)} for {dt!r} s; give finite numbers that make "
                f"at most {MAX_STEP:g} m and {MAX_STEP:g} rad"
            )
        for mean, seconds in self._wheels.run(self.base or _IDEAL, command, dt):
            if mean != REST:
                self._move(mean, seconds)

    def scan(self, sensor: Laser | None = None) -> tuple[Floats, Floats]:
        """The angles and the reading of a sensor, by default the first."""
        sensor = sensor or self.sensors[0]
        return sensor.angles, sensor.read(self.world, self, self._random)

    def feel_people(self) -> None:
        """Log each person who has begun to touch the body. People do not stop it."""
        centre, touching = complex(*self.pose[:2]), set()
        for crowd in self.world.crowds:
            for row in np.flatnonzero(np.abs(crowd.positions - centre) < self.reach + crowd.radius):
                if self.shape.gap(Shape(crowd.positions[row : row + 1], crowd.radius)) < 0:
                    touching.add((id(crowd), int(crowd.ids[row])))
        for _ in touching - self._people:
            self._log("person", self.velocity.speed)
        self._people = touching

    @cached_property
    def _model(self) -> Planner:
        return Planner(self.world.grid, self.settings)

    def _log(self, kind: str, speed: float) -> None:
        self.contact_log.append(Contact(self.world.time, kind, speed, self.pose))

    def _move(self, velocity: Velocity, dt: float) -> None:
        shift, angle = complex(velocity.forward, velocity.left) * dt, velocity.turn * dt
        # Drift is a random walk over the distance, so it does not depend on the length of a cycle.
        along, across, yaw = (self.noise * self._random.standard_normal(3)).tolist()
        angle += yaw * math.sqrt(abs(shift) + abs(angle))
        shift += complex(along, across) * math.sqrt(abs(shift))
        travel = abs(shift) + abs(angle) * self._swing
        start, done = self.pose, 0.0
        gap = self.world.nearest(self.shape, _WATCHED, self)[0]
        while done < 1:
            # No part of the body can touch anything before it has moved as far as the gap.
            done = min(done + max(gap, _SUBSTEP) / max(travel, 1e-12), 1.0)
            half = angle * done / 2
            chord = shift * cmath.rect(
                done * (math.sin(half) / half if half else 1), start[2] + half
            )
            pose = start[0] + chord.real, start[1] + chord.imag, wrapped(start[2] + 2 * half)
            shape, before = self._body.at(pose), gap
            gap, thing = self.world.nearest(shape, _WATCHED, self)
            self.least_gap = min(self.least_gap, gap)
            # A body that was put down overlapping something may still move away from it.
            if gap < min(before, 0.0) - 1e-9:
                self._hit(thing, velocity.speed)
                return
            self.pose, self.shape = pose, shape
            self._touching &= gap < 2 * _SUBSTEP

    def _hit(self, thing: object, speed: float) -> None:
        if isinstance(thing, SimulatedRobot):
            thing._stop_against("robot", thing.velocity.speed)
            self._stop_against("robot", speed)
        else:
            self._stop_against("obstacle" if isinstance(thing, Obstacle) else "wall", speed)

    def _stop_against(self, kind: str, speed: float) -> None:
        if not self._touching:
            self._log(kind, speed)
        self._touching, self._wheels.velocity = True, REST
