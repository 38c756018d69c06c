"""The small messages of every cycle: the action, the next pose and the velocity."""

from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from rclpy.duration import Duration
from rclpy.node import Node
from std_msgs.msg import String

from rtdp_planner.drive.velocity import REST, Velocity
from rtdp_planner.geometry import Pose
from rtdp_planner.plan import STOP
from rtdp_planner.ros import wire
from rtdp_planner.ros.clock import nanoseconds
from rtdp_planner.ros.topics import STREAM, advertise
from rtdp_planner.ros.trip import Report
from rtdp_planner.settings.node import NodeSettings

_ZEROS = 10  # sent after a trip even where cmd_vel is then left to others


class Commands:
    """What the robot is told to do."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._options = NodeSettings()
        self._action = advertise(node, String, "~/action", STREAM)
        self._next_pose = advertise(node, PoseStamped, "~/next_pose", STREAM)
        self._cmd_vel = None
        self._zeros_left = 0

    def configure(self, options: NodeSettings) -> None:
        self._options = options
        kind = TwistStamped if options.enable_stamped_cmd_vel else Twist
        if self._cmd_vel and not (options.drive and self._cmd_vel.msg_type is kind):
            self._drive(REST)
            self.flush()
            self._node.destroy_publisher(self._cmd_vel)
            self._cmd_vel = None
        if options.drive and not self._cmd_vel:
            self._cmd_vel = advertise(self._node, kind, "cmd_vel", STREAM)

    def publish(self, report: Report, pose: Pose | None, on_trip: bool) -> None:
        self._zeros_left = _ZEROS if on_trip else self._zeros_left - 1
        if self._options.idle_cmd_vel or self._zeros_left >= 0:
            self._drive(report.velocity)
        target = report.plan.next_pose if report.plan and report.action != STOP else pose
        if target and self._next_pose.get_subscription_count():
            self._next_pose.publish(self._stamped(self._options.map_frame, wire.pose(*target)))
        self._action.publish(wire.string(report.action))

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

    def _drive(self, velocity: Velocity) -> None:
        if self._cmd_vel is None:
            return
        message = wire.twist(*velocity)
        if self._cmd_vel.msg_type is TwistStamped:
            message = self._stamped(self._options.base_frame, message)
        self._cmd_vel.publish(message)

    def _stamped(self, frame: str, message: bytes) -> bytes:
        return wire.stamped(nanoseconds(self._node), frame, message)
