"""Poses, goals, costmaps and scans through TF. These need tf2_ros, which has no wheel."""

import math

import numpy as np
import pytest
from geometry_msgs.msg import Quaternion, TransformStamped
from rclpy.duration import Duration
from rig import START, depot_cells

from rtdp_planner.ros.topics import LATCHED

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
    site.set(pose_source="tf", display_rate=20.0)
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
    mount = transform(tree, "base_link", "laser", (1.5, 0.5, 0.0))
    mount.transforms[0].transform.rotation = Quaternion(x=1.0, w=0.0)
    tree.send("tf_static", mount, LATCHED)
    tree.pose = (2.55, 1.55, 0.0)  # of the laser

    def mirrored():
        scan = tree.scan(5.0, "laser")
        scan.ranges.reverse()
        return scan

    tree.stream("scan", mirrored)
    tree.send_goal()
    tree.expect_aisle("north")
