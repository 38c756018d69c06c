"""Scans and clouds wait here for the next cycle, by when the pose that they were taken at is in."""

import logging
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from rtdp_planner.errors import InputError
from rtdp_planner.geometry import Pose, compose
from rtdp_planner.navigation.pose_history import PoseHistory

READINGS_PER_CYCLE = 32
"""Of all that come within one cycle, only so many of the newest are used."""

_log = logging.getLogger(__name__)


class Reading(NamedTuple):
    time: float
    """When it was measured."""
    sensor_pose: Pose
    on_robot: bool
    """Whether that pose is in the robot's frame."""
    take: Callable[[Pose, Pose], None]
    """From the sensor's pose and the robot's, in the map frame."""


class Readings(deque[Reading]):
    def __init__(self) -> None:
        super().__init__(maxlen=READINGS_PER_CYCLE)

    def take_in(self, poses: PoseHistory, pose_timeout: float) -> None:
        """One that cannot be placed on the map is dropped, so its source goes stale."""
        while self:
            reading, latest = self.popleft(), poses.latest
            robot = poses.at(reading.time) if latest else reading.sensor_pose
            if reading.on_robot and (not latest or reading.time - latest[0] > pose_timeout):
                continue
            sensor = (
                compose(robot, reading.sensor_pose) if reading.on_robot else reading.sensor_pose
            )
            try:
                reading.take(sensor, robot)
            except InputError as error:
                _log.warning("a sensor's reading was refused: %s", error)
