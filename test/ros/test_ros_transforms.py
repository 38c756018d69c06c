"""Poses, goals, costmaps and scans through TF. These need tf2_ros, which has no wheel."""

import itertools
import math

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Quaternion, TransformStamped
from rclpy.duration import Duration
from rclpy.time import Time as RosTime
from rig import START, depot_cells, wall_points
from rosgraph_msgs.msg import Clock
from scipy.spatial.transform import Rotation

from rtdp_planner.ros.inputs.frames import STATIC, Frames

pytest.importorskip("tf2_ros", reason="tf2_ros is not installed; source a ROS distribution")
TFMessage = pytest.importorskip("tf2_msgs.msg").TFMessage

# The odometry frame lies at (2, 1), turned a quarter, so START is here in it.
IN_ODOM = (0.05, 0.95, -math.pi / 2)


def transform(site, parent, child, pose, ahead=0.0):
    stamped = site.stamped(pose, parent)
    message = TransformStamped(header=stamped.header, child_frame_id=child)
    message.header.stamp = (site.node.get_clock().now() + Duration(seconds=ahead)).to_msg()
    message.transform.translation.x, message.transform.translation.y = pose[:2]
    message.transform.rotation = stamped.pose.orientation
    return TFMessage(transforms=[message])


@pytest.fixture
def tree(site):
    """AMCL and odometry, as timers that a test may cancel."""
    site.set(pose_source="tf", display_rate=20.0, route_hysteresis=0.0)
    site.send_grid("map", depot_cells())
    site.odometry = IN_ODOM
    site.amcl = site.stream(
        "tf", lambda: transform(site, "map", "odom", (2.0, 1.0, math.pi / 2), 1)
    )
    site.wheels = site.stream("tf", lambda: transform(site, "odom", "base_link", site.odometry))
    site.expect("waiting", "no goal")
    return site


def test_the_robot_and_its_goal_come_through_tf(tree):
    tree.send_goal(tree.stamped((0.05, -7.05, 0.0), "odom"))
    points = tree.expect_aisle("south")
    assert points[[0, -1]] == pytest.approx(np.array([START[:2], (9.05, 1.05)]))
    tree.odometry = (0.05, 0.75, 0.0)
    tree.until(lambda: tree.expect_aisle("south")[0, 0] == pytest.approx(1.25))


@pytest.mark.parametrize("part", ["amcl", "wheels"])
def test_a_resting_robot_is_not_stale_but_dead_tf_stops_it(tree, part):
    velocities = tree.drive_off(pose_timeout=0.5)
    getattr(tree, part).cancel()
    tree.expect("waiting", "pose is stale")
    tree.expect_rest(velocities)


def test_a_rolling_costmap_in_the_odometry_frame_lands_in_the_right_aisle(tree):
    tree.send_goal()
    tree.expect_aisle("south")
    tree.send_grid(
        "costmap", np.full((4, 20), 100, np.int8), origin=(-1.0, -3.2, 0.0), frame="odom"
    )
    tree.expect_aisle("north")


def test_a_laser_that_is_offset_and_upside_down_marks_the_right_cells(tree):
    mount(tree, "laser", (1.5, 0.5, 0.0), (math.pi, 0.0, 0.0))
    tree.pose = (2.55, 1.55, 0.0)  # of the laser

    def mirrored():
        scan = tree.scan(5.0, "laser")
        scan.ranges.reverse()
        return scan

    tree.stream("scan", mirrored)
    tree.send_goal()
    tree.expect_aisle("north")


def mount(site, frame, place=(0.0, 0.0, 0.0), angles=(0.0, 0.0, 0.0), parent="base_link"):
    """Fix a frame with a roll, a pitch and a yaw. Returns its rotation."""
    message, rotation = (
        transform(site, parent, frame, (*place[:2], 0.0)),
        Rotation.from_euler("xyz", angles),
    )
    message.transforms[0].transform.translation.z = place[2]
    quaternion = dict(zip("xyzw", rotation.as_quat().tolist(), strict=True))
    message.transforms[0].transform.rotation = Quaternion(**quaternion)
    site.send("tf_static", message, STATIC)
    return rotation


@pytest.mark.parametrize("frame", ["optical", "odom"])
def test_a_cloud_in_any_frame_marks_the_right_cells(tree, frame):
    place = (0.2, 0.1, 0.9)
    rotation = mount(tree, "optical", place, (-1.9, 0.1, -1.4))
    points = np.array(wall_points(3.9))
    if frame == "odom":
        points = Rotation.from_euler("z", IN_ODOM[2]).apply(points) + np.array([*IN_ODOM[:2], 0.0])
    else:
        points = rotation.inv().apply(points - place)
    tree.set(cloud_topics="points")
    tree.stream("points", lambda: tree.cloud(points, frame=frame))
    tree.send_goal()
    tree.expect_aisle("north")


def test_a_laser_that_is_tilted_at_the_floor_marks_only_what_stands_on_it(tree):
    tilt, height, wall = 0.2, 1.0, math.inf
    mount(tree, "laser", (0.0, 0.0, height), (0.0, tilt, 0.0))

    def scan():
        ahead = min(height / math.tan(tilt), wall - START[0])
        tree.pose = START
        return tree.scan(START[0] + ahead / math.cos(tilt), "laser")

    tree.set(scan_topics="scan", obstacle_range=8.0)
    tree.stream("scan", scan)
    tree.expect("waiting", "no goal")
    tree.cycles(20)
    tree.send_goal()
    tree.expect_aisle("south")
    wall = 4.5
    tree.expect_aisle("north")


def test_of_two_lasers_on_one_topic_the_one_that_dies_stops_the_robot(tree):
    tree.pose, lasers = START, {}
    for frame in ("front", "rear"):
        mount(tree, frame)
        lasers[frame] = tree.stream("scan", lambda frame=frame: tree.scan(frame=frame))
    tree.cycles(20)
    velocities = tree.drive_off(require_scan=True, scan_timeout=1.0)
    lasers["front"].cancel()
    tree.expect("waiting", "frame front")
    tree.expect_rest(velocities)


def test_static_transforms_outlast_a_jump_back_in_time(tree):
    ticks = itertools.count(100)
    mount(tree, "dock", (9.05, 1.05, 0.0), parent="map")
    tree.send_goal(tree.stamped((0.0, 0.0), "dock"))
    tree.set(use_sim_time=True)
    tree.amcl.cancel()
    tree.wheels.cancel()
    tree.stream("clock", lambda: Clock(clock=Time(sec=next(ticks))))
    tree.expect("failed")
    tree.send_goal(tree.stamped((0.0, 0.0), "dock"))
    assert tree.status["goal"] == "9.050 1.050 0.000"


def feed(frames, time, **leads):
    """map -> odom -> base_link: the links whose child is named, each stamped so far ahead."""
    for child, lead in leads.items():
        message = TransformStamped(child_frame_id=child)
        message.header.frame_id = {"odom": "map", "base_link": "odom"}[child]
        message.header.stamp = RosTime(seconds=time + lead).to_msg()
        message.transform.translation.x = time if child == "base_link" else 0.0
        frames.take(time, [message])


@pytest.mark.parametrize(
    ("leads", "silent", "measured"),
    [
        ({"odom": 1, "base_link": 0}, None, 114),
        ({"odom": 1, "base_link": 0}, "odom", 113),
        ({"odom": 1, "base_link": 0}, "base_link", 112),
        ({"odom": 1, "base_link": 1}, "base_link", 112),
        ({"odom": 5, "base_link": 0}, "odom", 112),
        ({"odom": 10, "base_link": 10}, None, 114),
        ({"odom": 10, "base_link": 10}, "base_link", 112),
        ({"odom": 10, "base_link": 10}, "odom", 112),
    ],
)
def test_a_link_that_is_stamped_ahead_ages_from_its_arrival(leads, silent, measured):
    frames = Frames()
    for time in np.arange(100, 114.1, 0.25).tolist():
        live = {child: lead for child, lead in leads.items() if child != silent or time <= 112}
        feed(frames, time, **live)
        if time > 112 and silent:  # the last one is repeated
            feed(frames, time, **{silent: 112 + leads[silent] - time})
    assert frames.robot()[1] == pytest.approx(measured)


def test_one_stray_transform_from_the_future_is_got_over():
    frames = Frames()
    feed(frames, 100.0, odom=1, base_link=1000)
    for time in np.arange(100, 104.1, 0.25).tolist():
        feed(frames, time, odom=1, base_link=0)
    assert frames.robot() == (pytest.approx((104, 0, 0)), pytest.approx(104))
