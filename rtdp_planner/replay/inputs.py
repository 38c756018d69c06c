"""Which topics of a bag a navigator hears, and handing their messages to it."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from rtdp_planner.calibration.bags import TF, Bag, BagError, measured
from rtdp_planner.errors import InputError, PoseError
from rtdp_planner.geometry import Pose, compose
from rtdp_planner.mapping import messages
from rtdp_planner.mapping.masks import MASKS
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.navigator import Navigator
from rtdp_planner.replay import jobs
from rtdp_planner.settings.node import NodeSettings

_GRID = "nav_msgs/msg/OccupancyGrid"
_SCAN, _CLOUD = "sensor_msgs/msg/LaserScan", "sensor_msgs/msg/PointCloud2"
_log = logging.getLogger(__name__)


class Inputs:
    """A topic's name is looked for in the namespace of the poses, at the root, and then below."""

    def __init__(self, bag: Bag, options: NodeSettings, poses: str, has_goals: bool) -> None:
        self._bag, self._frames = bag, bag.frames
        self.poses, self._pose_frame = bag.pose_topic(poses)
        self.namespace = self.poses.rpartition("/")[0]
        self._tf = self.poses if self.poses in bag.of_type(TF) else self._find("tf", *TF)
        self._tree = bag.transforms(self._tf or f"{self.namespace}/tf")
        self.sensors = [self._need(name, _SCAN) for name in options.scan_topics.split()]
        if not self.sensors:
            scans = [
                name for name in bag.of_type((_SCAN,)) if name.startswith(f"{self.namespace}/")
            ]
            self.sensors = [found] if (found := self._find("scan", _SCAN)) else scans
        self.sensors += [self._need(name, _CLOUD) for name in options.cloud_topics.split()]
        self.map, costmap = self._find("map", _GRID), f"{self.namespace}/costmap"
        self._grids = {costmap: "costmap"} if costmap in bag.of_type((_GRID,)) else {}
        for name in MASKS:
            if topic := getattr(options, f"{name}_topic"):
                self._grids[self._need(topic, _GRID)] = name
        self.goals = {} if has_goals else self._all(jobs.GOALS) or self._all(jobs.ROUTES)
        self._jobs, self._asked = jobs.Jobs(self._on_map), self.goals | self._all(jobs.FOOTPRINTS)
        if options.fleet_topic and (topic := self._find(options.fleet_topic, jobs.INTENT)):
            self._asked[topic] = "intent"
        self.echoes: dict[str, Any] = {}
        """Each laser's latest, as rows of x and y on the robot."""
        self._warned: set[str] = set()

    def first_map(self) -> OccupancyMap:
        """From here on, the map follows its topic."""
        if not self.map:
            raise self._bag.lacks("no map", "give one with --map")
        self._grids[self.map] = "map"
        return messages.read_grid(next(self._bag.read(self.map))[2])

    def trail(self, spacing: float) -> Iterator[tuple[float, tuple[float, float]]]:
        """Times and positions some metres apart, and the last, from a second pass over the bag."""
        with Bag(self._bag.path, self._frames) as bag:
            kept, last = (math.inf, math.inf), None
            for time, (x, y, _) in bag.poses(self.poses):
                if math.isfinite(x + y):
                    last = time - bag.start, (x, y)
                    if math.dist(kept, (x, y)) >= spacing:
                        yield last
                        kept, last = (x, y), None
            yield from [last] if last else ()

    def messages(self) -> Iterator[tuple[str, float, Any]]:
        """Times count from the start of the bag."""
        topics = {self.poses, self._tf, *self._asked, *self.sensors, *self._grids} - {""}
        for topic, time, message in self._bag.read(*topics):
            yield topic, time - self._bag.start, message

    def give(self, navigator: Navigator, topic: str, time: float, message: Any) -> Any:
        """A message that cannot be used is left out, as in the node. Returns any stamped pose."""
        start = self._bag.start
        try:
            if topic == self.poses:
                if found := self._bag.pose_in(message, start + time, self._tree):
                    stamp, pose = found[0] - start, self._on_map(self._pose_frame, found[1])
                    navigator.set_pose(time, pose, stamp)
                    return min(stamp, time), pose
            elif topic == self._tf:
                self._tree.add(message)
            elif topic in self._asked:
                self._jobs.give(navigator, self._asked[topic], message)
            elif topic in self._grids:
                grid, name = messages.read_grid(message), self._grids[topic]
                if name != "map":
                    grid = replace(grid, origin=self._on_map(message.header.frame_id, grid.origin))
                navigator.set_grid(time, name, grid.copy())
            else:
                stamp = measured(start + time, message.header) - start
                self._give_reading(navigator, topic, time, stamp, message)
        except InputError as error:
            self._warn(topic, f"a message at {time:.1f} s is left out: {error}")
        return None

    def _give_reading(
        self, navigator: Navigator, topic: str, time: float, stamp: float, message: Any
    ) -> None:
        frame = message.header.frame_id.lstrip("/") or self._frames.base
        matrix = self._tree.matrix(self._frames.base, frame)
        if matrix is None:
            if self._tf:
                raise PoseError(f"TF does not join {frame!r} to the base; record /tf_static")
            self._warn(topic, "the bag has no TF, so the sensor is taken to be at the base")
            matrix = np.eye(4)
        rotation, shift = matrix[:3, :3], matrix[:3, 3]
        mount = shift[0], shift[1], math.atan2(rotation[1, 0], rotation[0, 0])
        options: dict[str, Any] = {"source": f"{topic} (frame {frame})", "stamp": stamp}
        if hasattr(message, "ranges"):
            angles, ranges, least, most = messages.read_scan(message)
            points = messages.scan_points(angles, ranges, least, most) @ rotation.T + shift
            self.echoes[topic] = points[:, :2]
            if abs(rotation[2, 2]) >= messages.LEVEL:
                scan = np.sign(rotation[2, 2]) * angles, ranges, least, most
                navigator.observe(time, mount, *scan, on_robot=True, **options)
                return
        else:
            points = messages.read_fields(message, "xyz")
            points = messages.thinned(points[points.any(axis=1)] @ rotation.T + shift)
            # Points in the map or the odometry frame were seen from the robot.
            if self._tree.pose(frame, self._frames.base):
                mount = 0.0, 0.0, 0.0
        floor = self._tree.matrix("base_footprint", self._frames.base)
        lift = 0.0 if floor is None else floor[2, 3]
        level = (points[:, :2] @ (1, 1j) - complex(*mount[:2])) * np.exp(-1j * mount[2])
        points = np.column_stack([level.real, level.imag, points[:, 2] + lift])
        navigator.observe_cloud(
            time, mount, points, height=shift[2] + lift, on_robot=True, **options
        )

    def _on_map(self, frame: str, pose: Pose) -> Pose:
        found = self._tree.pose(self._frames.map, frame.lstrip("/") or self._frames.map)
        if found is None:
            raise PoseError(f"TF does not lead from {frame!r} to the map; set map_frame")
        return compose(found[0], pose)

    def _find(self, name: str, *kinds: str) -> str:
        topics = self._bag.of_type(kinds)
        for exact in (f"{self.namespace}/{name}", "/" + name.lstrip("/")):
            if exact in topics:
                return exact
        found = [topic for topic in topics if topic.endswith(f"/{name}")]
        found = [topic for topic in found if topic.startswith(f"{self.namespace}/")]
        if len(found) > 1:
            raise BagError(
                f"{name} may be {' or '.join(found)}; name one robot's poses with --poses"
            )
        return found[0] if found else ""

    def _all(self, kinds: dict[str, str]) -> dict[str, str]:
        """The names that the bag has, by topic."""
        return {topic: name for name, kind in kinds.items() if (topic := self._find(name, kind))}

    def _need(self, name: str, kind: str) -> str:
        return self._find(name, kind) or self._bag.named(name, (kind,))

    def _warn(self, topic: str, text: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            _log.warning("%s: %s", topic, text)
