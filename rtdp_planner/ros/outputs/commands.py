"""The small messages of every cycle: the action, the next pose and the velocity."""

import math
from contextlib import suppress
from time import sleep
from typing import Any

from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from rclpy.duration import Duration
from rclpy.node import Node
from std_msgs.msg import String

from rtdp_planner.drive.velocity import REST, Velocity
from rtdp_planner.geometry import Pose
from rtdp_planner.navigation.command import Command
from rtdp_planner.plan import STOP
from rtdp_planner.ros.topics import STREAM, advertise
from rtdp_planner.settings.node import NodeSettings

_STOP_ATTEMPTS = 40
_ZEROS = 10  # sent after a trip even where cmd_vel is then left to others


class Commands:
    """What the robot is told to do."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._options = NodeSettings()
        self._action = advertise(node, String, "~/action", STREAM)
        self._next_pose = advertise(node, PoseStamped, "~/next_pose", STREAM)
        self._cmd_vel: Any = None
        self._zeros_left = 0
        # Filling a message in takes a fraction of the time that making one does.
        self._velocity, self._target, self._word = TwistStamped(), PoseStamped(), String()

    def configure(self, options: NodeSettings) -> None:
        self._options = options
        kind = TwistStamped if options.enable_stamped_cmd_vel else Twist
        if self._cmd_vel and not (options.drive and self._cmd_vel.msg_type is kind):
            if self._zeros_left > 0:
                self._drive(REST)
            self.flush()
            self._node.destroy_publisher(self._cmd_vel)
            self._cmd_vel = None
        if options.drive and not self._cmd_vel:
            self._cmd_vel = advertise(self._node, kind, "cmd_vel", STREAM)

    def publish(self, command: Command, pose: Pose | None, on_trip: bool) -> None:
        busy = on_trip or command.velocity != REST
        self._zeros_left = _ZEROS if busy else self._zeros_left
        if self._cmd_vel and (self._zeros_left > 0 or self._holds_the_base()):
            self._drive(command.velocity)
        self._zeros_left -= not busy
        target = command.plan.next_pose if command.plan and command.action != STOP else pose
        if target and self._next_pose.get_subscription_count():
            position, orientation = self._target.pose.position, self._target.pose.orientation
            position.x, position.y = float(target[0]), float(target[1])
            orientation.z, orientation.w = math.sin(target[2] / 2), math.cos(target[2] / 2)
            self._next_pose.publish(self._stamped(self._target, self._options.map_frame))
        self._word.data = command.action
        self._action.publish(self._word)

    def stop(self) -> None:
        """For the last time, and even if publishing fails for a while."""
        for _ in range(_STOP_ATTEMPTS):
            with suppress(Exception):
                self.publish(Command("waiting", ""), None, on_trip=False)
                return self.flush()
            sleep(0.05)

    def flush(self) -> None:
        """Wait briefly for the last commands to arrive, before their publishers go."""
        for publisher in filter(None, (self._cmd_vel, self._action)):
            publisher.wait_for_all_acked(Duration(seconds=0.2))

    def mismatch(self) -> str:
        """A warning if the base wants the other type of cmd_vel. ROS itself says nothing."""
        if self._cmd_vel is None:
            return ""
        ours, topic = self._cmd_vel.msg_type.__name__, self._cmd_vel.topic_name
        for reader in self._node.get_subscriptions_info_by_topic(topic):
            if (theirs := reader.topic_type.rpartition("/")[2]) != ours:
                return (
                    f"{reader.node_name} reads {topic} as {theirs}, but it is sent as {ours}; "
                    f"set enable_stamped_cmd_vel to {str(ours == 'Twist').lower()}"
                )
        return ""

    def _holds_the_base(self) -> bool:
        """Whether to send zeros without a goal. They would fight another publisher's commands."""
        topic = self._cmd_vel.topic_name
        return self._options.idle_cmd_vel and self._node.count_publishers(topic) <= 1

    def _drive(self, velocity: Velocity) -> None:
        twist = self._velocity.twist
        twist.linear.x, twist.linear.y, twist.angular.z = map(float, velocity)
        if self._cmd_vel.msg_type is TwistStamped:
            twist = self._stamped(self._velocity, self._options.base_frame)
        self._cmd_vel.publish(twist)

    def _stamped(self, message: Any, frame: str) -> Any:
        message.header.frame_id = frame
        stamp = message.header.stamp
        stamp.sec, stamp.nanosec = self._node.get_clock().now().seconds_nanoseconds()
        return message
