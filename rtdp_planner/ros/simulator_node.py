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
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.planning import Settings
from rtdp_planner.settings.simulator import SimulatorSettings
from rtdp_planner.sim.base import Base
from rtdp_planner.sim.people import HEIGHT, Walkers
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.scene import read_obstacles, read_people
from rtdp_planner.sim.sensors import RANGE_MAX, RANGE_MIN
from rtdp_planner.sim.world import Obstacle

try:
    from tf2_ros import TransformBroadcaster
except ImportError:
    TransformBroadcaster = None

_COMMAND_TIMEOUT = 0.5  # seconds, as in diff_drive_controller
_LONGEST_STEP = 10.0  # seconds of a jump of the clock that the world follows
_PALLET = 1.2  # metres a side
_COLOURS = {
    "robot": ColorRGBA(g=0.8, b=0.2, a=1.0),
    "boxes": ColorRGBA(r=0.8, g=0.5, b=0.1, a=1.0),
    "people": ColorRGBA(r=0.6, g=0.3, b=0.8, a=0.6),
}


class SimulatorNode(Node):
    """Takes at most one action a cycle: the newest that came since it last moved."""

    def __init__(self) -> None:
        super().__init__("rtdp_simulator", automatically_declare_parameters_from_overrides=True)
        RosLog(self)
        groups = SimulatorSettings, Settings, DriveSettings
        self._settings = Parameters(self, groups, self._configure)
        if self._settings.fault:
            raise SettingsError(self._settings.fault)
        options = self._options = self._settings[SimulatorSettings]
        self._robot = self._make_robot((options.start_x, options.start_y, options.start_yaw))
        self._pose = advertise(self, PoseStamped, "pose", topics.STREAM)
        self._odom = advertise(self, Odometry, "odom", topics.STREAM)
        self._scan = advertise(self, LaserScan, "scan", topics.STREAM)
        self._status = advertise(self, DiagnosticStatus, "~/status", topics.LATCHED)
        self._markers = advertise(self, MarkerArray, "~/markers", topics.STREAM)
        self._tf = TransformBroadcaster and TransformBroadcaster(self)
        self._feeds = topics.Subscriptions(self, self._warn)
        self._action, self._velocity = STOP, REST
        self._time = self._commanded_at = self._scanned_at = now(self)
        self._pallets: list[Obstacle] = []
        self._scene: tuple[list[Obstacle], list[Walkers]] = [], []
        self._counts: dict[str, int] = {}
        self._timer = self.create_timer(1 / options.rate, self._cycle)
        self._configure()

    def recover(self, error: Exception) -> None:
        self._action, self._velocity = STOP, REST

    def finish(self) -> None:
        self._timer.cancel()

    def _make_robot(self, pose: Pose) -> SimulatedRobot:
        settings = self._settings[Settings]
        grid = load_map(self._settings[SimulatorSettings].map or bundled_map())
        return SimulatedRobot(grid, settings, pose, settings.seed)

    def _configure(self) -> None:
        """Whatever can refuse the parameters comes before the first change."""
        old, options, robot = self._options, self._settings[SimulatorSettings], self._robot
        if options.map != old.map or self._settings[Settings] != robot.settings:
            robot = self._make_robot(robot.pose)
            robot.world.time = self._robot.world.time
        obstacles, crowds = read_obstacles(options), self._scene[1]
        if not crowds or robot is not self._robot or _crowd_of(options) != _crowd_of(old):
            crowds = read_people(options, robot.world.grid)
        robot.world.remove(*self._scene[0], *self._scene[1], *self._pallets)
        robot.world.add(*obstacles, *crowds, *self._pallets)
        self._options, self._robot, self._scene = options, robot, (obstacles, crowds)
        robot.noise = options.noise
        robot.base = Base.of(
            self._settings[DriveSettings],
            delay=options.base_delay,
            deadband=options.base_deadband,
            turn_deadband=options.base_turn_deadband,
        )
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
        hit = [box for box in self._pallets if max(abs(x - box.x), abs(y - box.y)) <= _PALLET / 2]
        self._robot.world.remove(*self._pallets)
        kept = [box for box in self._pallets if box not in hit]
        self._pallets = kept if hit else [*kept, Obstacle(x, y, _PALLET, _PALLET)]
        self._robot.world.add(*self._pallets)

    def _cycle(self) -> None:
        options, before = self._options, self._time
        self._time = time = now(self)
        action, self._action = self._action, STOP
        if not 0 <= time - self._commanded_at <= _COMMAND_TIMEOUT:
            self._velocity = REST
        elapsed = max(time - before, 0.0)
        self._robot.world.advance(min(elapsed, _LONGEST_STEP))
        try:
            self._robot.act(action)
            self._robot.drive(self._velocity, min(elapsed, 2 / options.rate))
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
            twist.linear.x, twist.linear.y, twist.angular.z = map(float, self._robot.velocity)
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
        robot, world = self._robot, self._robot.world
        across = 2 * max(robot.settings.robot_radius, 0.05)
        shapes = [("robot", Marker.CYLINDER, robot.pose, (across, across, 0.3))]
        shapes += [
            ("boxes", Marker.CUBE, (box.x, box.y, box.yaw), (box.length, box.width, 0.5))
            for box in world.obstacles
        ]
        shapes += [
            ("people", Marker.CYLINDER, (x, y, 0.0), (2 * radius, 2 * radius, HEIGHT))
            for x, y, _, _, radius in world.people.tolist()
        ]
        markers: list[Any] = [Marker(header=stamp, action=Marker.DELETEALL)]
        for index, (name, kind, pose, size) in enumerate(shapes):
            shape = marker(stamp, name, kind, size)
            shape.id, shape.pose, shape.color = index, pose_message(pose), _COLOURS[name]
            shape.pose.position.z = size[2] / 2
            markers.append(shape)
        self._markers.publish(MarkerArray(markers=markers))


def _crowd_of(options: SimulatorSettings) -> tuple[str, float, bool]:
    return options.people, options.people_speed, options.drive


def main() -> int:
    return run(SimulatorNode)


if __name__ == "__main__":
    sys.exit(main())
