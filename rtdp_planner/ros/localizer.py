"""Where the robot is, and where other frames are, in the map frame."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Callable
from typing import Any, Literal

from rclpy.node import Node
from rclpy.time import Time

from rtdp_planner.errors import GoalOutsideMapError, PoseError, StartOutsideMapError
from rtdp_planner.geometry import Pose, wrapped
from rtdp_planner.ros.clock import measured_at, now
from rtdp_planner.ros.convert import read_pose, read_yaw, seconds
from rtdp_planner.ros.streams import Streams
from rtdp_planner.ros.trip import FrameError
from rtdp_planner.ros.wire import Sighting
from rtdp_planner.settings.node import NodeSettings

try:
    import tf2_ros
except ImportError:
    tf2_ros = None

_HISTORY = 200
_IDENTITY = (0.0, 0.0, 0.0)


def compose(outer: Pose, inner: Pose) -> Pose:
    """`inner`, which is given in the frame that lies at `outer`."""
    x, y, yaw = outer
    cos, sin = math.cos(yaw), math.sin(yaw)
    dx, dy = cos * inner[0] - sin * inner[1], sin * inner[0] + cos * inner[1]
    return x + dx, y + dy, wrapped(yaw + inner[2])


class Localizer:
    """The robot's recent poses, from TF or from a topic. `on_move` is called for each."""

    def __init__(self, node: Node, streams: Streams, on_move: Callable[[], None]) -> None:
        self._node, self._streams, self._on_move = node, streams, on_move
        self._options = NodeSettings()
        self._history: deque[tuple[float, Pose]] = deque(maxlen=_HISTORY)
        self._trouble = ""
        self._buffer = self._listener = None
        if tf2_ros is not None:
            self._buffer = tf2_ros.Buffer()
            self._listener = _listen(self._buffer, node, self._on_transforms)
            streams.add(self._listener.tf_sub)

    def configure(self, options: NodeSettings) -> None:
        old, self._options = self._options, options
        names = "pose_source", "map_frame", "base_frame"
        if any(getattr(old, name) != getattr(options, name) for name in names):
            self._history.clear()
            self._trouble = ""

    def restart_clock(self) -> None:
        """Time has jumped back, and TF would ignore all that is older than what it holds."""
        self._history.clear()
        if self._buffer is not None:
            self._buffer.clear()

    def close(self) -> None:
        if self._listener is not None:
            self._streams.discard(self._listener.tf_sub)
            self._listener.unregister()

    @property
    def latest(self) -> Pose | None:
        """The last good pose, however old."""
        return self._history[-1][1] if self._history else None

    @property
    def measurement(self) -> tuple[float, Pose] | None:
        """`latest`, with the time at which it was measured."""
        return self._history[-1] if self._history else None

    def locate(self) -> Pose:
        """The robot's pose now, or a `FrameError` that says why there is none."""
        source, timeout = self._options.pose_source, self._options.pose_timeout
        if source == "tf":
            self._read_tf()
        if not self._history:
            why = self._trouble or f"publish it on {source}, or change pose_source"
            raise FrameError(f"there is no robot pose yet: {why}")
        stamp, pose = self._history[-1]
        if now(self._node) - stamp > timeout:
            why = self._trouble or "check the localiser, and that every node has one use_sim_time"
            raise FrameError(f"the pose is stale: over pose_timeout, {timeout:g} s, old; {why}")
        return pose

    def take(self, seen: Sighting) -> None:
        """Take in the robot's pose from a topic."""
        try:
            frame, frame_stamp, _ = self._lookup(self._options.map_frame, seen.frame)
            pose = compose(frame, (seen.x, seen.y, read_yaw(*seen.quaternion)))
            stamp = measured_at(self._node, seen.stamp, self._streams.unread_since)
            self._record(min(stamp, frame_stamp), pose)
        except PoseError as error:
            self._trouble = str(error)
            raise
        self._on_move()

    def to_map(self, frame: str, pose: Pose) -> Pose:
        """A pose in the map frame. One that names no frame is taken to be in it."""
        return compose(self._lookup(self._options.map_frame, frame)[0], pose)

    def read(self, message: Any, role: Literal["start", "goal"]) -> Pose:
        """A PoseStamped in the map frame, or an `InputError`."""
        pose = read_pose(message.pose.position, message.pose.orientation)
        if not all(map(math.isfinite, pose)):
            outside = GoalOutsideMapError if role == "goal" else StartOutsideMapError
            raise outside(f"the {role} is {pose[:2]}; give a finite place on the map")
        return self.to_map(message.header.frame_id, pose)

    def read_action_goal(self, message: Any) -> Pose:
        """Like `read`. A behaviour tree sends a blank pose for a port that was never set."""
        if not message.header.frame_id:
            raise FrameError("the goal has no frame; set its header.frame_id")
        return self.read(message, "goal")

    def sensor(self, frame: str, stamp: float) -> tuple[Pose, bool]:
        """Where a sensor was at some time, and whether it is mounted upside down."""
        if frame == self._options.map_frame:
            return _IDENTITY, False
        mount, _, flipped = self._lookup(self._options.base_frame, frame)
        self.locate()
        return compose(self._pose_at(stamp), mount), flipped

    def _pose_at(self, stamp: float) -> Pose:
        index = bisect_left(self._history, stamp, key=lambda entry: entry[0])
        if index in (0, len(self._history)):
            return self._history[-1 if index else 0][1]
        (early, (x0, y0, yaw0)), (late, (x1, y1, yaw1)) = (self._history[index - i] for i in (1, 0))
        part = (stamp - early) / (late - early)
        return x0 + part * (x1 - x0), y0 + part * (y1 - y0), yaw0 + part * wrapped(yaw1 - yaw0)

    def _record(self, stamp: float, pose: Pose) -> None:
        if not all(map(math.isfinite, pose)):
            raise PoseError(f"the robot's pose is {pose}; give finite numbers")
        while self._history and self._history[-1][0] >= stamp:
            self._history.pop()
        self._history.append((stamp, pose))
        self._trouble = ""

    def _on_transforms(self) -> None:
        if self._options.pose_source == "tf":
            self._read_tf()
            self._on_move()

    def _read_tf(self) -> None:
        try:
            pose, stamp, _ = self._lookup(self._options.map_frame, self._options.base_frame)
            self._record(min(stamp, now(self._node)), pose)
        except PoseError as error:
            self._trouble = str(error)

    def _lookup(self, parent: str, child: str) -> tuple[Pose, float, bool]:
        """The latest transform, its time (infinite if static), and whether it turns z down."""
        child = child.lstrip("/")
        if child in (parent, ""):
            return _IDENTITY, math.inf, False
        if self._buffer is None:
            raise FrameError(
                f"frame {child!r} needs TF to reach {parent!r}, and tf2_ros is not installed; "
                f"install it, or use pose_source odom or pose with all data in {parent!r}"
            )
        try:
            found = self._buffer.lookup_transform(parent, child, Time())
        except tf2_ros.TransformException as error:
            raise FrameError(f"TF has no way from {child!r} to {parent!r}: {error}") from error
        rotation = found.transform.rotation
        pose = read_pose(found.transform.translation, rotation)
        return pose, seconds(found.header.stamp) or math.inf, rotation.x**2 + rotation.y**2 > 0.5


def _listen(buffer: Any, node: Node, on_transforms: Callable[[], None]) -> Any:
    """A listener that also tells when transforms come, so that a move is answered at once."""

    class Listener(tf2_ros.TransformListener):
        def callback(self, data: Any) -> None:
            super().callback(data)
            on_transforms()

    return Listener(buffer, node)
