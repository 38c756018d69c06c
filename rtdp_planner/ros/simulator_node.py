"""A simulated robot as a node: it obeys the planner's actions or cmd_vel, and carries a laser."""

import array
import math
import sys
from functools import partial
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from geometry_msgs.msg import (
    PointStamped,
    PoseStamped,
    PoseWithCovarianceStamped,
    TransformStamped,
    Twist,
    TwistStamped,
)
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import LaserScan
from std_msgs.msg import ColorRGBA, Header, String
from visualization_msgs.msg import Marker, MarkerArray

from rtdp_planner.drive.velocity import REST, Velocity
from rtdp_planner.errors import InputError, SettingsError
from rtdp_planner.geometry import Pose
from rtdp_planner.mapping.bundled import bundled_map
from rtdp_planner.mapping.files import load_map
from rtdp_planner.plan import STOP
from rtdp_planner.ros import topics
from rtdp_planner.ros.clock import header, now
from rtdp_planner.ros.convert import marker, pose_message, read_pose, stamped_pose
from rtdp_planner.ros.parameters import Parameters
from rtdp_planner.ros.spin import RosLog, run
from rtdp_planner.ros.topics import Feed, advertise
from rtdp_planner.settings.planning import Settings
from rtdp_planner.settings.simulator import SimulatorSettings
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.sensors import RANGE_MAX, RANGE_MIN

try:
    from tf2_ros import TransformBroadcaster
except ImportError:
    TransformBroadcaster = None

Box = tuple[float, ...]

_COMMAND_TIMEOUT = 0.5  # seconds, as in diff_drive_controller
_PALLET = 1.2  # metres a side


class SimulatorNode(Node):
    """Takes at most one action a cycle: the newest that came since it last moved."""

    def __init__(self) -> None:
        super().__init__("rtdp_simulator", automatically_declare_parameters_from_overrides=True)
        RosLog(self)
        self._settings = Parameters(self, (SimulatorSettings, Settings), self._configure)
        if self._settings.fault:
            raise SettingsError(self._settings.fault)
        options = self._options = self._settings[SimulatorSettings]
        self._schedule = _read_obstacles(options.obstacles)
        self._robot = self._make_robot((options.start_x, options.start_y, options.start_yaw))
        self._pose = advertise(self, PoseStamped, "pose", topics.STREAM)
        self._odom = advertise(self, Odometry, "odom", topics.STREAM)
        self._scan = advertise(self, LaserScan, "scan", topics.STREAM)
        self._status = advertise(self, DiagnosticStatus, "~/status", topics.LATCHED)
        self._markers = advertise(self, MarkerArray, "~/markers", topics.STREAM)
        self._tf = TransformBroadcaster and TransformBroadcaster(self)
        self._feeds = topics.Subscriptions(self, self._warn)
        self._action, self._velocity = STOP, REST
        self._began = self._time = self._commanded_at = self._scanned_at = now(self)
        self._pallets: list[Box] = []
        self._boxes: list[Box] = []
        self._counts: dict[str, int] = {}
        self._timer = self.create_timer(1 / options.rate, self._cycle)
        self._configure()

    def recover(self, error: Exception) -> None:
        self._action, self._velocity = STOP, REST

    def finish(self) -> None:
        self._timer.cancel()

    def _make_robot(self, pose: Pose) -> SimulatedRobot:
        settings = self._settings[Settings]
        grid = load_map(self._options.map or bundled_map())
        self._boxes = []
        return SimulatedRobot(grid, settings, pose, settings.seed)

    def _configure(self) -> None:
        old, options = self._options, self._settings[SimulatorSettings]
        self._options = options
        try:
            self._schedule = _read_obstacles(options.obstacles)
            if options.map != old.map or self._settings[Settings] != self._robot.settings:
                self._robot = self._make_robot(self._robot.pose)
        except InputError as error:
            self._warn(str(error))
        self._robot.noise = options.noise
        self._timer.timer_period_ns = int(1e9 / options.rate)
        newest = (topics.NEWEST_LOSSY,)
        feeds = {
            "place": Feed("initialpose", PoseWithCovarianceStamped, newest, self._on_place),
            "pallet": Feed("clicked_point", PointStamped, newest, self._on_click),
        }
        order = partial(Feed, profiles=newest)
        if not options.drive:
            feeds["action"] = order("rtdp_planner/action", String, callback=self._on_action)
        elif options.enable_stamped_cmd_vel:
            feeds["stamped"] = order(
                "cmd_vel", TwistStamped, callback=lambda m: self._on_twist(m.twist)
            )
        else:
            feeds["twist"] = order("cmd_vel", Twist, callback=self._on_twist)
        self._feeds.keep(feeds)

    def _warn(self, message: str) -> None:
        self.get_logger().warning(message, throttle_duration_sec=1.0)

    def _on_action(self, message: String) -> None:
        self._action = message.data

    def _on_twist(self, message: Twist) -> None:
        self._velocity = Velocity(message.linear.x, message.linear.y, message.angular.z)
        self._commanded_at = now(self)

    def _on_place(self, message: PoseWithCovarianceStamped) -> None:
        self._robot.place(read_pose(message.pose.pose.position, message.pose.pose.orientation))

    def _on_click(self, message: PointStamped) -> None:
        """Put down a pallet, or take away the one that was clicked."""
        x, y = message.point.x, message.point.y
        if self._robot.world.grid.cell_at(x, y) is None:
            raise InputError(f"({x}, {y}) is off the map; click on it")
        kept = [box for box in self._pallets if max(abs(x - box[0]), abs(y - box[1])) > _PALLET / 2]
        self._pallets = kept if kept != self._pallets else [*kept, (x, y, _PALLET, _PALLET)]

    def _cycle(self) -> None:
        options, before = self._options, self._time
        self._time = time = now(self)
        action, self._action = self._action, STOP
        if not 0 <= time - self._commanded_at <= _COMMAND_TIMEOUT:
            self._velocity = REST
        boxes = [box[:4] for box in self._schedule if box[4] <= time - self._began < box[5]]
        try:
            if (boxes := boxes + self._pallets) != self._boxes:
                self._boxes = boxes
                self._robot.set_boxes(np.reshape(boxes, (-1, 4)))
            self._robot.act(action)
            self._robot.drive(self._velocity, min(max(time - before, 0.0), 2 / options.rate))
        except InputError as error:
            self._warn(str(error))
        stamp = header(self, options.map_frame)
        self._publish_pose(stamp)
        self._publish_counts()
        period = 1 / options.scan_rate if options.scan_rate else math.inf
        if abs(time - self._scanned_at) >= period - 0.5 / options.rate:
            self._scanned_at = time
            self._publish_scan(Header(stamp=stamp.stamp, frame_id=options.base_frame))
        if self._markers.get_subscription_count():
            self._publish_markers(stamp)

    def _publish_pose(self, stamp: Header) -> None:
        options, pose = self._options, stamped_pose(stamp, self._robot.pose)
        odom = Header(stamp=stamp.stamp, frame_id=options.odom_frame)
        self._pose.publish(pose)
        if self._odom.get_subscription_count():
            message = Odometry(header=odom, child_frame_id=options.base_frame)
            message.pose.pose, twist = pose.pose, message.twist.twist
            twist.linear.x, twist.linear.y, twist.angular.z = map(float, self._velocity)
            self._odom.publish(message)
        if self._tf:
            base = TransformStamped(header=odom, child_frame_id=options.base_frame)
            base.transform.translation.x, base.transform.translation.y = self._robot.pose[:2]
            base.transform.rotation = pose.pose.orientation
            drift = TransformStamped(header=stamp, child_frame_id=options.odom_frame)
            self._tf.sendTransform([base, drift] if odom.frame_id != stamp.frame_id else [base])

    def _publish_counts(self) -> None:
        counts = {"bumps": self._robot.bumps, "contacts": self._robot.contacts}
        if counts != self._counts:
            self._counts = counts
            values = [KeyValue(key=key, value=str(count)) for key, count in counts.items()]
            self._status.publish(DiagnosticStatus(name=self.get_name(), values=values))

    def _publish_scan(self, stamp: Header) -> None:
        angles, ranges = self._robot.scan()
        scan = LaserScan(header=stamp, range_min=RANGE_MIN, range_max=RANGE_MAX)
        scan.angle_min, scan.angle_max = float(angles[0]), float(angles[-1])
        scan.angle_increment = float(angles[1] - angles[0])
        scan.ranges = array.array("f", ranges.astype(np.float32).tobytes())
        self._scan.publish(scan)

    def _publish_markers(self, stamp: Header) -> None:
        across = 2 * max(self._robot.settings.robot_radius, 0.05)
        body = marker(stamp, "robot", Marker.CYLINDER, (across, across, 0.3))
        body.pose, body.color = pose_message(self._robot.pose), ColorRGBA(g=0.8, b=0.2, a=1.0)
        markers: list[Any] = [Marker(header=stamp, action=Marker.DELETEALL), body]
        for index, (x, y, width, height) in enumerate(self._boxes):
            box = marker(stamp, "boxes", Marker.CUBE, (width, height, 0.5))
            box.id, box.pose = index, pose_message((x, y, 0.0))
            box.color = ColorRGBA(r=0.8, g=0.5, b=0.1, a=1.0)
            markers.append(box)
        self._markers.publish(MarkerArray(markers=markers))


def _read_obstacles(text: str) -> list[Box]:
    """Rows of x, y, width, height, and the seconds at which the box comes and goes."""
    boxes = []
    for part in filter(str.strip, text.split(";")):
        try:
            numbers = tuple(map(float, part.split()))
        except ValueError:
            numbers = ()
        if not 4 <= len(numbers) <= 6:
            raise SettingsError(f"obstacles has {part!r}; write x y width height [comes [goes]]")
        boxes.append((*numbers, *(0.0, math.inf)[len(numbers) - 4 :]))
    return boxes


def main() -> int:
    return run(SimulatorNode)


if __name__ == "__main__":
    sys.exit(main())
