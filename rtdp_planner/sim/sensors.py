"""Simulated lasers, depth cameras and localisation, with the ways in which they fail."""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from rtdp_planner.errors import InputError
from rtdp_planner.geometry import Pose, compose, wrapped
from rtdp_planner.sim.shapes import Floats, cast_discs
from rtdp_planner.sim.world import Robot, World

RANGE_MIN = 0.05
RANGE_MAX = 8.0
FAULTS = ("", "silent", "nan", "zero", "frozen")
_POST_RADIUS = 0.012
_ERROR_SECONDS = 1.0  # the time constant of the localisation error
_YAW_ERROR_PER_METRE = 0.5


@dataclass
class Laser:
    """A level scanner. Any field may be changed during a trip. Lengths are in metres."""

    name: str = "scan"
    mount: Pose = (0.0, 0.0, 0.0)
    height: float = 0.2
    field_of_view: float = math.tau
    rays: int = 360
    range_min: float = RANGE_MIN
    range_max: float = RANGE_MAX
    noise: float = 0.01
    period: float = 0.1
    no_echo: float = math.inf
    """What the driver reports for no echo. Some report `range_max`, 0 or NaN."""
    dropout: float = 0.0
    """The share of readings that are lost, as NaN."""
    posts: tuple[tuple[float, float], ...] = ()
    """Where the robot's own posts stand, in its frame."""
    stamp_lead: float = 0.0
    """Seconds by which its clock is ahead."""
    fault: str = ""
    """One of FAULTS: it sends nothing, only NaN, only 0, or its last message again and again."""

    @property
    def angles(self) -> Floats:
        steps = self.rays if self.field_of_view >= math.tau else max(self.rays - 1, 1)
        return (np.arange(self.rays) / steps - 0.5) * self.field_of_view

    def read(self, world: World, robot: Robot, random: np.random.Generator) -> Floats:
        """A range for each of `angles`: `no_echo` for none, and -inf for one too near."""
        ranges = self._ranges(world, robot, random, self.height)
        ranges[ranges == np.inf] = self.no_echo
        return ranges

    def _ranges(
        self, world: World, robot: Robot, random: np.random.Generator, height: float
    ) -> Floats:
        if self.fault not in FAULTS:
            raise InputError(f"the fault of {self.name} is {self.fault!r}; give one of {FAULTS}")
        if self.fault in ("nan", "zero"):
            return np.full(self.rays, math.nan if self.fault == "nan" else 0.0)
        angles, (x, y, yaw) = self.angles, self.mount
        pose = compose(robot.pose, self.mount)
        ranges = world.ranges(pose, angles, self.range_max, height, robot)
        if self.posts:
            posts = np.array([complex(*post) for post in self.posts])
            cast_discs(posts, _POST_RADIUS, complex(x, y), np.exp(1j * (angles + yaw)), ranges)
        ranges += self.noise * random.standard_normal(self.rays)
        ranges[ranges > self.range_max] = np.inf
        ranges[ranges < self.range_min] = -np.inf
        if self.dropout:
            ranges[random.random(self.rays) < self.dropout] = np.nan
        return ranges


@dataclass
class DepthCamera(Laser):
    """Level fans of rays at several heights, and the floor beneath the lowest."""

    name: str = "cloud"
    field_of_view: float = 1.5
    rays: int = 90
    range_min: float = 0.2
    range_max: float = 5.0
    heights: tuple[float, ...] = (0.12, 0.4, 1.0)

    def read(self, world: World, robot: Robot, random: np.random.Generator) -> Floats:
        """Rows of x and y in the sensor's frame, and z above the floor; NaN for no reading."""
        fans = [self._ranges(world, robot, random, height) for height in self.heights]
        floor = np.linspace(self.range_min, self.range_max, 6)[:, None]
        ranges = np.vstack((*fans, np.where(floor < fans[0], floor, np.nan)))
        points = np.where(np.isfinite(ranges), ranges, np.nan) * np.exp(1j * self.angles)
        z = np.repeat((*self.heights, *[0.0] * len(floor)), self.rays)
        return np.column_stack((points.real.ravel(), points.imag.ravel(), z))


@dataclass
class Localizer:
    """Reports a pose with a wandering error. Any field may be changed during a trip."""

    noise: float = 0.01
    """The error's standard deviation in metres. In radians it is half that."""
    age: float = 0.0
    """Seconds from measuring a pose to reporting it."""
    offset: Pose = (0.0, 0.0, 0.0)
    """A further error. Changing it makes the pose jump."""
    stamp_lead: float = 0.0
    """Seconds by which its clock is ahead."""
    silent: bool = False
    _error: Floats = field(default_factory=lambda: np.zeros(3), init=False, repr=False)
    _time: float = field(default=-math.inf, init=False, repr=False)
    _queue: deque[tuple[Pose, float]] = field(default_factory=deque, init=False, repr=False)

    def read(
        self, time: float, pose: Pose, random: np.random.Generator
    ) -> tuple[Pose, float] | None:
        """Measure the true pose. Returns the newest pose and stamp that are due, if any."""
        kept, self._time = math.exp((self._time - time) / _ERROR_SECONDS), time
        self._error = kept * self._error + math.sqrt(1 - kept**2) * random.standard_normal(3)
        error = self._error * self.noise * (1, 1, _YAW_ERROR_PER_METRE)
        x, y, yaw = (error + pose + self.offset).tolist()
        self._queue.append(((x, y, wrapped(yaw)), time))
        due = None
        while self._queue and self._queue[0][1] <= time - self.age + 1e-9:
            due = self._queue.popleft()
        return None if self.silent or due is None else (due[0], due[1] + self.stamp_lead)
