"""Scans and clouds wait here for the next cycle, by when the pose that they were taken at is in."""

import logging
import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rtdp_planner.drive.body import Floats
from rtdp_planner.errors import InputError, MapError
from rtdp_planner.geometry import Pose, compose
from rtdp_planner.mapping.scans import check_scan
from rtdp_planner.navigation.pose_history import PoseHistory
from rtdp_planner.perception.perception import Perception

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


class SensorInputs:
    """The navigator's calls for its sensors."""

    def __init__(self, perception: Perception) -> None:
        self._perception, self._readings = perception, Readings()

    def observe(
        self,
        time: float,
        sensor_pose: Sequence[float],
        angles: ArrayLike,
        ranges: ArrayLike,
        range_min: float,
        range_max: float,
        source: str = "scan",
        *,
        stamp: float | None = None,
        on_robot: bool = False,
    ) -> None:
        """Take in a scan. The sensor's pose is on the map or, with `on_robot`, on the base."""
        scan = np.array(angles, np.float64), np.array(ranges, np.float64), range_min, range_max
        check_scan(*scan)

        def take(sensor: Pose, robot: Pose) -> None:
            self._perception.observe(time, sensor, robot, *scan, source, stamp)

        self._queue(time, stamp, sensor_pose, on_robot, take)

    def observe_cloud(
        self,
        time: float,
        sensor_pose: Sequence[float],
        points: ArrayLike,
        source: str = "cloud",
        *,
        height: float,
        stamp: float | None = None,
        on_robot: bool = False,
    ) -> None:
        """Take in rows of x and y from the sensor, and z above the floor, as is its `height`."""
        cloud = np.array(points, np.float64)

        def take(sensor: Pose, robot: Pose) -> None:
            self._perception.observe_cloud(time, sensor, robot, cloud, source, stamp, height=height)

        self._queue(time, stamp, sensor_pose, on_robot, take)

    def observe_tracks(self, time: float, rows: ArrayLike, *, stamp: float | None = None) -> None:
        """Take in another tracker's movers: rows of x, y, vx, vy and radius on the map."""
        self._perception.observe_tracks(time, rows, stamp)

    def forget_source(self, source: str) -> None:
        self._perception.forget_source(source)

    def tracks(self, time: float) -> Floats:
        """Movers: rows of x, y, vx, vy, radius, the sigmas of position and velocity, and an id."""
        return self._perception.tracks(time)

    def _queue(
        self,
        time: float,
        stamp: float | None,
        sensor_pose: Sequence[float],
        on_robot: bool,
        take: Callable[[Pose, Pose], None],
    ) -> None:
        if len(sensor_pose) != 3 or not all(map(math.isfinite, (time, *sensor_pose))):
            raise MapError(
                f"the sensor is at {tuple(sensor_pose)} at {time} s; give finite numbers"
            )
        x, y, yaw = map(float, sensor_pose)
        measured = time if stamp is None else min(stamp, time)
        self._readings.append(Reading(measured, (x, y, yaw), on_robot, take))
