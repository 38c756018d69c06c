"""A robot to try the planner on: it slips, drifts, carries a laser and touches things."""

import cmath
import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from rtdp_planner.drive.body import Body, Floats
from rtdp_planner.errors import InputError, PoseError
from rtdp_planner.geometry import Pose, wrapped
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.plan import STOP
from rtdp_planner.planner import Planner
from rtdp_planner.settings.planning import Settings
from rtdp_planner.sim.world import World

RANGE_MIN = 0.05
RANGE_MAX = 8.0
MAX_STEP = 100.0
"""The most metres, or radians, in one call of `drive`."""
_SUBSTEP = 0.02  # metres that any part of the body moves between checks for contact
_WATCHED = 0.5  # metres round the body in which `least_gap` is exact


class SimulatedRobot:
    """Moves by model steps (`act`) or by velocities (`drive`), through a `World`.

    `noise` is the drift after a metre of driving: its standard deviation in metres along and
    across the way, and in radians. `range_noise` is the laser's, in metres. The body is the one
    that `settings` describes, less `padding` metres all round.
    """

    def __init__(
        self,
        grid: OccupancyMap,
        settings: Settings,
        pose: Sequence[float],
        seed: int = 0,
        *,
        noise: float = 0.02,
        range_noise: float = 0.01,
        rays: int = 360,
        padding: float = 0.0,
    ) -> None:
        self.world = World(grid, settings)
        self.settings = settings
        self.noise = noise
        self.range_noise = range_noise
        self.bumps = 0
        """Model steps that slipped toward a blocked cell."""
        self.contacts = 0
        """Times that driving ran the body into an obstacle."""
        self.least_gap = _WATCHED
        """The nearest that driving has brought the body to an obstacle, in metres."""
        self._body = Body.real(settings, padding)
        self._random = np.random.default_rng(seed)
        self._angles = np.linspace(-math.pi, math.pi, rays, endpoint=False)
        self._model_is_stale = False
        self.place(pose)
        self.world.ranges(self.pose, self._angles, RANGE_MAX)  # compiles the laser

    def place(self, pose: Sequence[float]) -> None:
        """Pick the robot up and put it down at x, y[, yaw]."""
        if len(pose) not in (2, 3) or not np.isfinite(pose).all():
            raise PoseError(f"the pose is {tuple(pose)}; give finite x, y and optionally yaw")
        if self.world.grid.cell_at(pose[0], pose[1]) is None:
            raise PoseError(f"the pose {tuple(pose)} is off the map; choose a place on it")
        self.pose: Pose = (float(pose[0]), float(pose[1]), float((*pose, 0.0)[2]))
        self._touching = False

    def set_boxes(self, boxes: ArrayLike) -> None:
        """Replace the obstacles that the map lacks: rows of centre x, centre y, width, height."""
        self.world.set_boxes(boxes)
        self._model_is_stale = True

    def act(self, action: str) -> None:
        """Take one step of the planner's model, slipping as it says."""
        if action == STOP:
            return
        if self._model_is_stale:
            self._model.set_obstacles(self.world.box_outlines)
            self._model_is_stale = False
        chances, poses, bumped = zip(*self._model.outcomes(self.pose, action), strict=True)
        drawn = self._random.choice(len(chances), p=np.divide(chances, sum(chances)))
        self.place(poses[drawn])
        self.bumps += bool(bumped[drawn])

    def drive(self, velocity: Sequence[float], dt: float) -> None:
        """Move at forward, left and turning speeds for `dt` seconds, or until something is hit."""
        forward, left, turn = velocity
        shift, angle = complex(forward, left) * dt, turn * dt
        if not (dt >= 0 and abs(shift) <= MAX_STEP and abs(angle) <= MAX_STEP):
            raise InputError(
                f"the velocity is {tuple(velocity)} for {dt!r} s; give finite numbers that make "
                f"at most {MAX_STEP:g} m and {MAX_STEP:g} rad"
            )
        if shift == 0 and angle == 0:
            return
        # Drift is a random walk over the distance, so it does not depend on the length of a cycle.
        along, across, yaw = self.noise * self._random.standard_normal(3)
        angle += yaw * math.sqrt(abs(shift) + abs(angle))
        shift += complex(along, across) * math.sqrt(abs(shift))
        count = 1 + int((abs(shift) + abs(angle) * max(self._body.swing, 0.1)) / _SUBSTEP)
        poses = [self.pose]
        for _ in range(count):
            x, y, yaw = poses[-1]
            step = shift / count * cmath.exp(1j * (yaw + angle / count / 2))
            poses.append((x + step.real, y + step.imag, wrapped(yaw + angle / count)))
        self._move_through(poses, abs(shift))

    def scan(self) -> tuple[Floats, Floats]:
        """Angles from straight ahead, and ranges: inf for no echo, -inf for one too near."""
        ranges = self.world.ranges(self.pose, self._angles, RANGE_MAX)
        ranges += self.range_noise * self._random.standard_normal(len(ranges))
        ranges[ranges > RANGE_MAX] = np.inf
        ranges[ranges < RANGE_MIN] = -np.inf
        return self._angles.copy(), ranges

    @cached_property
    def _model(self) -> Planner:
        return Planner(self.world.grid, self.settings)

    def _move_through(self, poses: list[Pose], length: float) -> None:
        surfaces = self.world.surfaces(self.pose, self._body.reach + length + _WATCHED)
        gaps = self._body.gaps(poses, surfaces)
        # A body that was put down overlapping something may still move away from it.
        pressing = (gaps[1:] < 0) & (gaps[1:] < gaps[:-1] - 1e-12)
        touching = bool(pressing.any())
        last = int(pressing.argmax()) if touching else len(pressing)
        self.contacts += touching and not self._touching
        self._touching = touching
        self.least_gap = min(self.least_gap, float(gaps[: last + 2].min()))
        self.pose = poses[last]
