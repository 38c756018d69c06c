"""Where each frame is, from TF, and how old that knowledge is."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from scipy.spatial.transform import Rotation

from rtdp_planner.errors import GoalOutsideMapError, StartOutsideMapError
from rtdp_planner.geometry import Pose, compose
from rtdp_planner.mapping.messages import read_pose, seconds
from rtdp_planner.navigation.command import FrameError
from rtdp_planner.settings.node import NodeSettings

try:
    import tf2_ros
    from tf2_msgs.msg import TFMessage
except ImportError:
    tf2_ros = TFMessage = None

MOVING = QoSProfile(depth=100)
STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)

_LEAD = 1.5
"""A localiser may date its transform up to so many seconds ahead. AMCL's default is 1."""


class _Link(NamedTuple):
    """A frame's newest transform to its parent. A static one is never old."""

    parent: str
    stamp: float = math.inf
    arrival: float = math.inf

    @property
    def valid_until(self) -> float:
        return self.stamp if self.stamp <= self.arrival + _LEAD else self.arrival


class Frames:
    """A tf2 buffer, and when each link in it was last renewed. Used under the node's lock."""

    def __init__(self) -> None:
        self.options = NodeSettings()
        self._static: dict[str, Any] = {}
        self.restart()

    def restart(self) -> None:
        """Forget all but the static transforms. `Buffer.clear` drops those too, on Lyrical."""
        self._buffer = tf2_ros and tf2_ros.Buffer()
        self._links: dict[str, _Link] = {}
        self.take_static(list(self._static.values()))

    def take_static(self, transforms: list[Any]) -> None:
        for transform in transforms:
            child = transform.child_frame_id.lstrip("/")
            self._static[child] = transform
            self._links[child] = _Link(transform.header.frame_id.lstrip("/"))
            self._buffer.set_transform_static(transform, "tf_static")

    def take(self, time: float, transforms: list[Any]) -> None:
        for transform in transforms:
            if not seconds(transform.header.stamp):
                transform.header.stamp = Time(seconds=time).to_msg()
            child, stamp = transform.child_frame_id.lstrip("/"), seconds(transform.header.stamp)
            old = self._links.get(child)
            if old and stamp < old.stamp and old.arrival + _LEAD < time < old.stamp:
                # tf2 would go on answering with the stray transform from the future.
                self.restart()
                old = None
            if old is None or stamp > old.stamp or old.stamp == math.inf:
                self._links[child] = _Link(transform.header.frame_id.lstrip("/"), stamp, time)
            self._buffer.set_transform(transform, "tf")

    def robot(self) -> tuple[Pose, float]:
        """The robot's latest pose, and when it was measured. That is never after it arrived."""
        options = self.options
        pose, stamp = self._planar(options.map_frame, options.base_frame)
        moving = self._moving_links(options.map_frame, options.base_frame)
        if not moving:
            return pose, math.inf
        # The link nearest the robot is its odometry, which cannot be known ahead of time.
        lead = max(moving[0].stamp - moving[0].arrival, 0.0)
        return pose, min(stamp - lead, *(link.valid_until for link in moving))

    def valid_until(self, parent: str, child: str) -> float:
        """The time up to which every link between two frames is known."""
        links = self._moving_links(parent, child)
        return min((link.valid_until for link in links), default=math.inf)

    def to_map(self, frame: str, pose: Pose) -> Pose:
        """A pose in the map frame. One that names no frame is taken to be in it."""
        if frame.lstrip("/") in ("", self.options.map_frame):
            return pose
        return compose(self._planar(self.options.map_frame, frame)[0], pose)

    def read(self, message: Any, role: Literal["start", "goal"]) -> Pose:
        """A PoseStamped in the map frame, or an `InputError`."""
        pose = read_pose(message.pose.position, message.pose.orientation)
        if not all(map(math.isfinite, pose)):
            outside = GoalOutsideMapError if role == "goal" else StartOutsideMapError
            raise outside(f"the {role} is {pose[:2]}; give a finite place on the map")
        return self.to_map(message.header.frame_id, pose)

    def placement(self, parent: str, child: str) -> tuple[NDArray[Any], NDArray[Any]]:
        """The rotation matrix and the translation that take points from `child` to `parent`."""
        found = self._lookup(parent, child)
        if found is None:
            return np.eye(3), np.zeros(3)
        turn, shift = found.transform.rotation, found.transform.translation
        rotation = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w])
        return rotation.as_matrix(), np.array([shift.x, shift.y, shift.z])

    def ancestors(self, frame: str) -> list[str]:
        """A frame, its parent, and so on up to the root."""
        line = [frame.lstrip("/")]
        while (link := self._links.get(line[-1])) and link.parent not in line:
            line.append(link.parent)
        return line

    def moves_with_robot(self, frame: str) -> bool:
        """Whether the way from the base to a frame leaves out the robot's odometry."""
        base, fixed = self.options.base_frame, self.options.map_frame
        if frame.lstrip("/") == fixed:
            return False
        odometry = self._moving_links(fixed, base)[:1]
        return not any(
            link is other for link in odometry for other in self._moving_links(frame, base)
        )

    def _moving_links(self, parent: str, child: str) -> list[_Link]:
        """The links between two frames that are not static, from the child's end."""
        up, down = self.ancestors(child), self.ancestors(parent)
        between = [frame for frame in up + down[::-1] if (frame in up) != (frame in down)]
        links = filter(None, map(self._links.get, between))
        return [link for link in links if link.stamp < math.inf]

    def _planar(self, parent: str, child: str) -> tuple[Pose, float]:
        found = self._lookup(parent, child)
        if found is None:
            return (0.0, 0.0, 0.0), math.inf
        pose = read_pose(found.transform.translation, found.transform.rotation)
        return pose, seconds(found.header.stamp)

    def _lookup(self, parent: str, child: str) -> Any:
        """The latest transform; None from a frame to itself."""
        parent, child = parent.lstrip("/"), child.lstrip("/")
        if child in (parent, ""):
            return None
        if self._buffer is None:
            raise FrameError(
                f"frame {child!r} needs TF to reach {parent!r}, and tf2_ros is not installed; "
                f"install it, or use pose_source odom or pose with all data in {parent!r}"
            )
        try:
            return self._buffer.lookup_transform(parent, child, Time())
        except tf2_ros.TransformException as error:
            raise FrameError(f"TF has no way from {child!r} to {parent!r}: {error}") from error
