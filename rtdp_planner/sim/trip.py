"""The whole loop without ROS: sensors, navigator and simulated robot."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rtdp_planner.drive.velocity import Velocity
from rtdp_planner.errors import InputError
from rtdp_planner.navigation.command import Command
from rtdp_planner.navigator import Navigator
from rtdp_planner.planner import Planner
from rtdp_planner.sim.base import Base
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.sensors import DepthCamera, Laser, Localizer
from rtdp_planner.sim.shapes import Floats


class Trip:
    """Drives a robot to a goal, a cycle at a time, on its world's clock.

    A `Planner` gets a navigator with `parameters`. A robot without a base gets one with the
    navigator's limits. `pose_noise` is the `noise` of the trip's `localizer`.
    """

    command: Command
    """The latest, from the first cycle on."""

    def __init__(
        self,
        navigator: Navigator | Planner,
        robot: SimulatedRobot,
        goal: Sequence[float],
        *,
        pose_noise: float = 0.01,
        seed: int = 0,
        **parameters: Any,
    ) -> None:
        if isinstance(navigator, Planner):
            navigator = Navigator(navigator, **parameters)
        elif parameters:
            navigator.configure(**parameters)
        self.navigator, self.robot, self.goal = navigator, robot, goal
        self.localizer = Localizer(pose_noise)
        self.dt = 1 / navigator.options.rate
        self.trail = [robot.pose]
        """The true pose before the first cycle, and after each."""
        self.commands: list[Velocity] = []
        self._random = np.random.default_rng((seed, 1))
        self._due: dict[int, float] = {}
        self._readings: dict[int, tuple[Floats, Floats, float]] = {}
        robot.base = robot.base or Base.of(navigator.drive)
        for sensor in robot.sensors:
            navigator.expect_source(sensor.name)
        navigator.set_goal(goal)

    @property
    def time(self) -> float:
        """Seconds since the trip began."""
        return len(self.commands) * self.dt

    @property
    def done(self) -> bool:
        """Whether the goal has ended, either way."""
        return bool(self.commands) and self.command.state in ("arrived", "failed")

    @property
    def arrived(self) -> bool:
        return self.done and self.command.state == "arrived"

    def run(self, seconds: float) -> bool:
        """Drive for at most this much simulated time, and say whether the robot has arrived."""
        return run_together([self], seconds)

    def step(self) -> None:
        step_together([self])

    def _decide(self) -> None:
        time = self.robot.world.time
        if report := self.localizer.read(time, self.robot.pose, self._random):
            self.navigator.set_pose(time, *report)
        for sensor in self.robot.sensors:
            due = self._due.get(id(sensor), -math.inf)
            if time >= due - 1e-6 and sensor.fault != "silent":
                self._due[id(sensor)] = (due if time - due < self.dt else time) + sensor.period
                self._observe(time, sensor)
        self.command = self.navigator.step(time)

    def _observe(self, time: float, sensor: Laser) -> None:
        if sensor.fault != "frozen" or id(sensor) not in self._readings:
            self._readings[id(sensor)] = *self.robot.scan(sensor), time + sensor.stamp_lead
        angles, values, stamp = self._readings[id(sensor)]
        options: dict[str, Any] = {"source": sensor.name, "stamp": stamp, "on_robot": True}
        if isinstance(sensor, DepthCamera):
            self.navigator.observe_cloud(
                time, sensor.mount, values, height=sensor.height, **options
            )
        else:
            limits = sensor.range_min, sensor.range_max
            self.navigator.observe(time, sensor.mount, angles, values, *limits, **options)


def step_together(trips: Sequence[Trip]) -> None:
    """One cycle of several trips in one world. All sense and decide before any moves."""
    if len({(id(trip.robot.world), trip.dt) for trip in trips}) != 1:
        raise InputError("the trips differ in world or rate; give their robots one World and rate")
    for trip in trips:
        trip._decide()
    for trip in trips:
        trip.robot.drive(trip.command.velocity, trip.dt)
        trip.commands.append(trip.command.velocity)
        trip.trail.append(trip.robot.pose)
    trips[0].robot.world.advance(trips[0].dt)


def run_together(trips: Sequence[Trip], seconds: float) -> bool:
    """Step until every goal has ended or the time is up, and say whether all have arrived."""
    for _ in range(round(seconds / trips[0].dt)):
        step_together(trips)
        if all(trip.done for trip in trips):
            break
    return all(trip.arrived for trip in trips)
