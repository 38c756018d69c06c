"""The topics that describe the world and the robot."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import LaserScan

from rtdp_planner.errors import InputError, MapError
from rtdp_planner.mapping.masks import MASKS
from rtdp_planner.ros import topics, wire
from rtdp_planner.ros.clock import measured_at, now
from rtdp_planner.ros.convert import read_cells, read_grid, seconds
from rtdp_planner.ros.localizer import Localizer
from rtdp_planner.ros.topics import Feed
from rtdp_planner.ros.world import World

try:
    from map_msgs.msg import OccupancyGridUpdate
except ImportError:
    OccupancyGridUpdate = None

SCANS_PER_CYCLE = 8
"""Of the scans that come within one cycle, only so many of the newest are used."""

_GRID = (topics.LATCHED, topics.NEWEST, topics.NEWEST_LOSSY)
_SCANS = QoSProfile(depth=SCANS_PER_CYCLE, reliability=ReliabilityPolicy.BEST_EFFORT)
_POSE_TOPICS = {
    "odom": (Odometry, wire.read_odometry),
    "pose": (PoseStamped, wire.read_pose_stamped),
}


class Inputs:
    """Checks messages and writes them into the world."""

    def __init__(
        self, node: Node, world: World, localizer: Localizer, refuse: Callable[[str], None]
    ) -> None:
        self._node, self._world, self._localizer, self._refuse = node, world, localizer, refuse
        self._scans: deque[LaserScan] = deque(maxlen=SCANS_PER_CYCLE)

    def feeds(self) -> dict[str, Feed]:
        """What the current parameters ask to listen to."""
        options = self._world.options
        sources = {"map": "" if options.map else "map", "costmap": "costmap"}
        sources |= {name: getattr(options, f"{name}_topic") for name in MASKS}
        feeds = {
            name: Feed(topic, OccupancyGrid, _GRID, partial(self._on_grid, name))
            for name, topic in sources.items()
            if topic
        }
        for name in ("map", "costmap") if OccupancyGridUpdate else ():
            # Patches follow their grid's topic wherever that is remapped to, as in Nav2 and RViz.
            plain, topic = f"{name}_updates", self._node.resolve_topic_name(name) + "_updates"
            expanded = self._node.resolve_topic_name(plain, only_expand=True)
            topic = topic if self._node.resolve_topic_name(plain) == expanded else plain
            callback = partial(self._on_patch, name)
            feeds[plain] = Feed(topic, OccupancyGridUpdate, (topics.EVERY,), callback)
        feeds["scan"] = Feed("scan", LaserScan, (_SCANS,), self._scans.append, frequent=True)
        if (source := options.pose_source) in _POSE_TOPICS:
            kind, read = _POSE_TOPICS[source]
            newest, take = (topics.NEWEST_LOSSY,), self._localizer.take
            feeds["robot"] = Feed(source, kind, newest, take, frequent=True, read=read)
        return feeds

    def read_scans(self) -> None:
        """Use the scans that are waiting. By now the poses that they were taken from are in."""
        while self._scans:
            try:
                self._read_scan(self._scans.popleft())
            except InputError as error:
                self._refuse(f"scan: {error}")

    def _read_scan(self, scan: LaserScan) -> None:
        if not scan.ranges:
            raise MapError("the scan has no ranges; check the laser's driver")
        stamp = measured_at(self._node, seconds(scan.header.stamp))
        sensor, flipped = self._localizer.sensor(scan.header.frame_id, stamp)
        ranges = np.frombuffer(scan.ranges, np.float32)
        angles = scan.angle_min + scan.angle_increment * np.arange(len(ranges), dtype=np.float64)
        limits = scan.range_min, scan.range_max
        self._world.observe(sensor, -angles if flipped else angles, ranges, limits, stamp)

    def _on_grid(self, name: str, message: OccupancyGrid) -> None:
        grid, frame = read_grid(message), message.header.frame_id
        map_frame = self._world.options.map_frame
        if name == "map" and frame.lstrip("/") not in ("", map_frame):
            raise MapError(f"the map is in frame {frame!r}, not {map_frame!r}; set map_frame")
        if (origin := self._localizer.to_map(frame, grid.origin)) != grid.origin:
            grid = replace(grid, origin=origin)
        self._world.set_grid(name, grid, now(self._node))

    def _on_patch(self, name: str, message: Any) -> None:
        data = read_cells(message.width, message.height, message.data)
        self._world.patch(name, message.y, message.x, data, now(self._node))
