"""The robot's pose, from TF or from a topic."""

import math
from typing import TYPE_CHECKING, Any

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry

from rtdp_planner.errors import PoseError
from rtdp_planner.geometry import Pose
from rtdp_planner.mapping.messages import read_pose, seconds
from rtdp_planner.navigation.command import FrameError
from rtdp_planner.ros.clock import now
from rtdp_planner.ros.inputs.frames import MOVING, STATIC, TFMessage
from rtdp_planner.ros.topics import NEWEST_LOSSY, Feed
from rtdp_planner.settings.node import NodeSettings

if TYPE_CHECKING:
    from rtdp_planner.ros.node import PlannerNode


class Poses:
    """Gives the navigator each pose with the time of its measurement, or why there is none."""

    def __init__(self, node: "PlannerNode") -> None:
        self._node, self._navigator, self._frames = node, node.navigator, node.frames
        self._source: tuple[str, ...] = ()
        self.restart()

    def restart(self) -> None:
        self._measured = -math.inf
        self._stamp = self._arrival = 0.0
        self._trouble = ""

    def configure(self, options: NodeSettings) -> dict[str, Feed]:
        """Returns what to listen to."""
        source = options.pose_source
        if self._source != (wanted := (source, options.map_frame, options.base_frame)):
            self._source = wanted
            self.restart()
            self._explain(f"publish it on {source}, or change pose_source")
        feeds = {}
        if TFMessage:
            feeds["tf_static"] = Feed("/tf_static", TFMessage, (STATIC,), self._on_static)
            feeds["tf"] = Feed("/tf", TFMessage, (MOVING,), self._on_transforms)
        if source != "tf":
            kind = Odometry if source == "odom" else PoseStamped
            feeds["robot"] = Feed(source, kind, (NEWEST_LOSSY,), self._on_pose)
        return feeds

    def read_tf(self, time: float) -> None:
        if self._navigator.options.pose_source == "tf":
            try:
                self._record(time, *self._frames.robot())
            except PoseError as error:
                self._explain(str(error))

    def locate(self) -> Pose:
        """The robot's pose now, or a `FrameError` that says why there is none."""
        time, timeout = now(self._node), self._navigator.options.pose_timeout
        self.read_tf(time)
        pose = self._navigator.pose
        if pose is None or time - self._measured > timeout:
            why = self._trouble or "check the localiser"
            raise FrameError(f"there is no robot pose within pose_timeout, {timeout:g} s: {why}")
        return pose

    def _on_static(self, message: Any) -> None:
        with self._node.lock:
            self._frames.take_static(message.transforms)

    def _on_transforms(self, message: Any) -> None:
        with self._node.lock:
            self._frames.take(time := now(self._node), message.transforms)
            if self._navigator.goal:  # at rest, the cycles read it often enough
                self.read_tf(time)
                self._node.step_if_needed()
        self._node.let_planner_answer()

    def _on_pose(self, message: Any) -> None:
        given = message.pose.pose if isinstance(message, Odometry) else message.pose
        frame, stamp = message.header.frame_id, seconds(message.header.stamp)
        with self._node.lock:
            time, map_frame = now(self._node), self._navigator.options.map_frame
            if stamp != self._stamp or not stamp:
                self._stamp, self._arrival = stamp, time
            try:
                pose = self._frames.to_map(frame, read_pose(given.position, given.orientation))
                known = self._frames.valid_until(map_frame, frame or map_frame)
                self._record(time, pose, min(stamp or time, self._arrival, known))
            except PoseError as error:
                self._explain(str(error))
                raise
            self._node.step_if_needed()
        self._node.let_planner_answer()

    def _record(self, time: float, pose: Pose, measured: float) -> None:
        measured = min(measured, time)
        if measured != self._measured or pose != self._navigator.pose:
            self._navigator.set_pose(time, pose, measured)
            self._measured = measured
        self._explain("")

    def _explain(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._trouble = trouble
            self._navigator.set_fault("pose", trouble)
