"""One simulated robot's topics: it obeys actions or cmd_vel, and reports its pose and its scans."""

import array
import math
from functools import partial

import numpy as np
from geometry_msgs.msg import PoseStamped, TransformStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header, String

from rtdp_planner.drive.velocity import REST, Velocity
from rtdp_planner.plan import STOP
from rtdp_planner.ros.convert import stamped_pose
from rtdp_planner.ros.inputs.frames import MOVING, TFMessage
from rtdp_planner.ros.topics import NEWEST_LOSSY, STREAM, Feed, advertise
from rtdp_planner.settings.simulator import SimulatorSettings
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.sensors import RANGE_MAX, RANGE_MIN

_COMMAND_TIMEOUT = 0.5  # seconds, as in diff_drive_controller


class Robot:
    """Takes at most one action a cycle: the newest that came since it last moved."""

    def __init__(self, node: Node, name: str, body: SimulatedRobot) -> None:
        """A robot of a fleet has a name, which is the namespace of its topics."""
        self.name, self.body, self._prefix = name, body, name and f"{name}/"
        self.has_order = False
        """Whether one has come since it last moved."""
        self._pose = advertise(node, PoseStamped, f"{self._prefix}pose", STREAM)
        self._odom = advertise(node, Odometry, f"{self._prefix}odom", STREAM)
        self._scan = advertise(node, LaserScan, f"{self._prefix}scan", STREAM)
        self._tf = TFMessage and advertise(node, TFMessage, f"{name}/tf", MOVING)
        self._order_age = self._scan_age = 0.0
        self.stop()

    def feeds(self, options: SimulatorSettings) -> dict[str, Feed]:
        order = partial(Feed, profiles=(NEWEST_LOSSY,), callback=self._on_order)
        if options.drive:
            feed = order(
                f"{self._prefix}cmd_vel", TwistStamped if options.enable_stamped_cmd_vel else Twist
            )
        else:
            feed = order(f"{self._prefix}rtdp_planner/action", String)
        return {f"{self.name} {feed.kind.__name__}": feed}

    def stop(self) -> None:
        self._action, self._velocity = STOP, REST

    def move(self, elapsed: float, longest: float) -> None:
        """Obey for the seconds that have passed, or for `longest` if that is less."""
        self._order_age = 0.0 if self.has_order else self._order_age + elapsed
        self._scan_age += elapsed
        action, self._action, self.has_order = self._action, STOP, False
        if self._order_age >= _COMMAND_TIMEOUT:
            self._velocity = REST
        self.body.act(action)
        self.body.drive(self._velocity, min(elapsed, longest))

    def report(self, stamp: Header, options: SimulatorSettings) -> None:
        self._publish_pose(stamp, options)
        period = 1 / options.scan_rate if options.scan_rate else math.inf
        if self._scan_age >= period - 0.5 / options.rate:
            self._scan_age = 0.0
            self._publish_scan(Header(stamp=stamp.stamp, frame_id=options.base_frame))

    def _on_order(self, message: String | Twist | TwistStamped) -> None:
        self.has_order = True
        if isinstance(message, String):
            self._action = message.data
        else:
            twist = message if isinstance(message, Twist) else message.twist
            self._velocity = Velocity(twist.linear.x, twist.linear.y, twist.angular.z)

    def _publish_pose(self, stamp: Header, options: SimulatorSettings) -> None:
        pose = stamped_pose(stamp, self.body.pose)
        odom = Header(stamp=stamp.stamp, frame_id=options.odom_frame)
        self._pose.publish(pose)
        if self._odom.get_subscription_count():
            message = Odometry(header=odom, child_frame_id=options.base_frame)
            message.pose.pose, twist = pose.pose, message.twist.twist
            twist.linear.x, twist.linear.y, twist.angular.z = map(float, self.body.velocity)
            self._odom.publish(message)
        if self._tf:
            base = TransformStamped(header=odom, child_frame_id=options.base_frame)
            base.transform.translation.x, base.transform.translation.y = self.body.pose[:2]
            base.transform.rotation = pose.pose.orientation
            drift = TransformStamped(header=stamp, child_frame_id=options.odom_frame)
            links = [base, drift] if odom.frame_id != stamp.frame_id else [base]
            self._tf.publish(TFMessage(transforms=links))

    def _publish_scan(self, stamp: Header) -> None:
        angles, ranges = self.body.scan()
        scan = LaserScan(header=stamp, range_min=RANGE_MIN, range_max=RANGE_MAX)
        scan.angle_min, scan.angle_max = float(angles[0]), float(angles[-1])
        scan.angle_increment = float(angles[1] - angles[0])
        scan.ranges = array.array("f", ranges.astype(np.float32).tobytes())
        self._scan.publish(scan)
