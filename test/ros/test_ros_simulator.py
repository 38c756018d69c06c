"""The simulator node by itself."""

import numpy as np
import pytest
from geometry_msgs.msg import Twist, Vector3
from nav_msgs.msg import Odometry
from rig import save_map
from sensor_msgs.msg import LaserScan
from visualization_msgs.msg import MarkerArray

from rtdp_planner.ros.probe import SIMULATOR


def test_the_base_has_inertia_and_the_laser_sees_doors_and_people(site, tmp_path):
    world = save_map(tmp_path, np.zeros((100, 200), np.int8))
    place = {"start_x": 1.0, "start_y": 1.0, "start_yaw": 0.0}
    site.start(SIMULATOR, map=world, drive=True, doors="4 0 4 2 9999 1", people="1 3 6 3", **place)
    speeds = site.listen("odom", Odometry, read=lambda message: message.twist.twist.linear.x)
    scans = site.listen("scan", LaserScan, read=lambda message: np.array(message.ranges))
    markers = site.listen("rtdp_simulator/markers", MarkerArray, read=lambda m: m.markers)

    def people():
        return [m.pose.position.x for m in markers[-1] if m.ns == "people"] if markers else []

    site.until(lambda: speeds and scans and people() and people()[0] > 2, what="someone to walk")
    assert scans[-1][180] == pytest.approx(2.97, abs=0.05)
    site.until(lambda: np.isfinite(scans[-1][202:280]).any(), what="echoes from legs")

    assert "write x y x y" in site.set("rtdp_simulator", doors="1 2 3", people="")
    assert site.set("rtdp_simulator", doors="") == ""
    site.until(lambda: np.isinf(scans[-1][180]), what="the door to go")
    assert people()

    order = Twist(linear=Vector3(x=0.4))
    site.stream("cmd_vel", lambda: order)
    site.until(lambda: speeds[-1] == pytest.approx(0.4), what="the commanded speed")
    assert len({speed for speed in speeds if 0 < speed < 0.39}) >= 4

    # As a car, it turns no tighter than its radius.
    twists = site.listen("odom", Odometry, read=lambda message: message.twist.twist)
    assert not site.set("rtdp_simulator", motion="heading", min_turning_radius=2.0)
    order.angular.z = 1.5
    turning = site.until(lambda: [each for each in twists if each.angular.z > 0.19])
    assert all(each.angular.z <= each.linear.x / 2.0 + 1e-6 for each in turning)
