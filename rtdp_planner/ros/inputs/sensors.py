"""Lasers, point clouds and a user's own tracker."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import LaserScan, PointCloud2

from rtdp_planner.errors import MapError
from rtdp_planner.geometry import Pose
from rtdp_planner.mapping.messages import (
    LEVEL,
    read_fields,
    read_scan,
    scan_points,
    seconds,
    thinned,
)
from rtdp_planner.navigation.command import FrameError
from rtdp_planner.ros.clock import now
from rtdp_planner.ros.topics import Feed
from rtdp_planner.settings.node import NodeSettings

if TYPE_CHECKING:
    from rtdp_planner.ros.node import PlannerNode

MAX_SOURCES = 16
"""On one topic."""

_QUEUE = QoSProfile(depth=8, reliability=ReliabilityPolicy.BEST_EFFORT)
_FLOOR_FRAME = "base_footprint"  # REP 120
_PERSON_RADIUS = 0.3  # metres, for a tracker that gives none


class _Mount(NamedTuple):
    """Where a sensor is, on the robot or on the map."""

    pose: Pose
    height: float
    on_robot: bool
    rotation: NDArray[np.float64]
    offset: NDArray[np.float64]

    def level(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """The sensor's points as x and y in the level frame at `pose`, and z above the floor."""
        return np.asarray(np.einsum("ij,nj->ni", self.rotation, points) + self.offset)


class Sensors:
    """Converts without the lock, and takes it to look up frames and to call the navigator."""

    def __init__(self, node: "PlannerNode") -> None:
        self._node, self._navigator, self._frames = node, node.navigator, node.frames
        self._topics: dict[str, set[str]] = {}
        """The sources that have been heard on each topic. They are told apart by frame."""
        self._expected: set[str] = set()

    def configure(self, options: NodeSettings) -> dict[str, Feed]:
        """Returns what to listen to. A topic that is named counts as dead until it is heard."""
        scans, clouds = options.scan_topics.split(), options.cloud_topics.split()
        kinds: dict[str, tuple[type, Callable[[str, Any], None]]] = {
            **dict.fromkeys(scans or ["scan"], (LaserScan, self._on_scan)),
            **dict.fromkeys(clouds, (PointCloud2, self._on_cloud)),
        }
        for name in self._topics.keys() - kinds.keys():
            for source in self._topics.pop(name):
                self._navigator.forget_source(source)
        self._topics = {name: self._topics.get(name, set()) for name in kinds}
        expected = {name for name in scans + clouds if not self._topics[name]}
        for name in self._expected - expected:
            self._navigator.forget_source(name)
        for name in expected - self._expected:
            self._navigator.expect_source(name)
        self._expected = expected
        feeds = {
            f"{kind.__name__} {name}": Feed(name, kind, (_QUEUE,), partial(callback, name))
            for name, (kind, callback) in kinds.items()
        }
        if options.tracks_topic:
            feeds["tracks"] = Feed(options.tracks_topic, PointCloud2, (_QUEUE,), self._on_tracks)
        return feeds

    def _on_scan(self, topic: str, scan: LaserScan) -> None:
        angles, ranges, *limits = read_scan(scan)
        mount = self._mount(scan.header.frame_id)
        upright = mount.rotation[2, 2]
        if abs(upright) >= LEVEL:
            reading = math.copysign(1, upright) * angles, ranges, *limits
            self._observe(self._navigator.observe, topic, scan, mount, *reading)
        else:
            self._observe_points(topic, scan, mount, scan_points(angles, ranges, *limits))

    def _on_cloud(self, topic: str, cloud: PointCloud2) -> None:
        points, mount = read_fields(cloud, "xyz"), self._mount(cloud.header.frame_id, True)
        self._observe_points(topic, cloud, mount, points[points.any(axis=1)])  # 0 is no reading

    def _observe_points(self, topic: str, message: Any, mount: _Mount, points: Any) -> None:
        observe = partial(self._navigator.observe_cloud, height=mount.height)
        self._observe(observe, topic, message, mount, thinned(mount.level(points)))

    def _on_tracks(self, cloud: PointCloud2) -> None:
        sized = any(field.name == "radius" for field in cloud.fields)
        rows = read_fields(cloud, ["x", "y", "vx", "vy", *["radius"] * sized])
        rows = rows if sized else np.column_stack((rows, np.full(len(rows), _PERSON_RADIUS)))
        with self._node.lock:
            fixed, frame = self._navigator.options.map_frame, cloud.header.frame_id
            rotation, shift = self._frames.placement(fixed, frame)
            rows[:, :2] = rows[:, :2] @ rotation[:2, :2].T + shift[:2]
            rows[:, 2:4] = rows[:, 2:4] @ rotation[:2, :2].T
            stamp = seconds(cloud.header.stamp) or None
            self._navigator.observe_tracks(now(self._node), rows, stamp=stamp)

    def _observe(
        self,
        observe: Callable[..., None],
        topic: str,
        message: Any,
        mount: _Mount,
        *reading: Any,
    ) -> None:
        with self._node.lock:
            if (sources := self._topics.get(topic)) is None:
                return
            frame = message.header.frame_id.lstrip("/") or self._navigator.options.base_frame
            source = f"{topic} (frame {frame})"
            if source not in sources and len(sources) >= MAX_SOURCES:
                raise MapError(f"{frame!r} is a frame too many; a topic may have {MAX_SOURCES}")
            when = {"stamp": seconds(message.header.stamp) or None, "on_robot": mount.on_robot}
            observe(now(self._node), mount.pose, *reading, source, **when)
            sources.add(source)
            if topic in self._expected:
                self._expected.remove(topic)
                self._navigator.forget_source(topic)
                self._navigator.expect_source(source)

    def _mount(self, frame: str, cloud: bool = False) -> _Mount:
        with self._node.lock:
            options, frames = self._navigator.options, self._frames
            frame = frame.lstrip("/") or options.base_frame
            on_robot, above_base = (
                frames.moves_with_robot(frame),
                frames.ancestors(options.base_frame),
            )
            parent = options.base_frame if on_robot else options.map_frame
            rotation, shift = frames.placement(parent, frame)
            if now(self._node) - frames.valid_until(parent, frame) > options.pose_timeout:
                raise FrameError(f"TF from {frame!r} to {parent!r} is stale; check its publisher")
            if on_robot and _FLOOR_FRAME in above_base[1:]:
                shift[2] += frames.placement(_FLOOR_FRAME, parent)[1][2]
            x, y, yaw = shift[0], shift[1], math.atan2(rotation[1, 0], rotation[0, 0])
            if cloud and not on_robot and frame in (options.map_frame, *above_base):
                # Points in the map or the odometry frame were seen from the robot.
                x, y, yaw = self._node.locate()
        cos, sin = math.cos(yaw), math.sin(yaw)
        unturn = np.array([[cos, sin, 0.0], [-sin, cos, 0.0], [0.0, 0.0, 1.0]])
        pose = float(x), float(y), yaw
        return _Mount(
            pose, float(shift[2]), on_robot, unturn @ rotation, unturn @ (shift - (x, y, 0.0))
        )
