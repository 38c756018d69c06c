"""Messages as bytes, against rclpy's own serialisation."""

import gc
import math
import struct

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion, Twist, TwistStamped, Vector3
from nav_msgs.msg import Odometry, Path
from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import Header, String
from visualization_msgs.msg import Marker, MarkerArray

from rtdp_planner.errors import PoseError
from rtdp_planner.ros import wire
from rtdp_planner.ros.convert import stamped_pose
from rtdp_planner.ros.paths import path_message

# Every length up to the widest alignment, and letters of several bytes.
FRAMES = ["base_link"[:length] for length in range(10)] + ["倉庫"]
NANOSECONDS = 1_800_000_000_250_000_000
POSE = Pose(position=Point(x=1.5, y=-2.0), orientation=Quaternion(z=math.sin(1), w=math.cos(1)))


def header(frame):
    return Header(stamp=Time(sec=1_800_000_000, nanosec=250_000_000), frame_id=frame)


def check(data, expected):
    assert deserialize_message(data, type(expected)) == expected


@pytest.mark.parametrize("frame", FRAMES)
def test_commands_are_read_back_by_rclpy(frame):
    twist = Twist(linear=Vector3(x=0.5, y=-0.25), angular=Vector3(z=1.0))
    check(wire.string(frame), String(data=frame))
    check(data := wire.twist(0.5, -0.25, 1.0), twist)
    check(wire.stamped(NANOSECONDS, frame, data), TwistStamped(header=header(frame), twist=twist))
    data = wire.stamped(NANOSECONDS, frame, wire.pose(1.5, -2.0, 2.0))
    check(data, PoseStamped(header=header(frame), pose=POSE))


@pytest.mark.parametrize("name", FRAMES)
def test_a_status_is_read_back_by_rclpy(name):
    values = {frame: len(frame) / 3 for frame in FRAMES}
    pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
    status = DiagnosticStatus(level=DiagnosticStatus.WARN, name=name, message="ok", values=pairs)
    check(data := wire.status(DiagnosticStatus.WARN, name, "ok", values), status)
    check(wire.diagnostics(NANOSECONDS, data), DiagnosticArray(header=header(""), status=[status]))


@pytest.mark.parametrize("frame", FRAMES)
def test_paths_are_read_back_by_rclpy(frame):
    for count in (0, 1, 2, 5):
        rows = np.column_stack((np.arange(count) + 0.5, -np.arange(count), np.zeros(count)))
        rows[1::2, 2] = math.pi
        path = Path(header=header(frame), poses=[stamped_pose(header(frame), row) for row in rows])
        check(wire.path(NANOSECONDS, frame, rows), path)
        check(serialize_message(path_message(header(frame), rows)), path)


def test_a_kept_path_gives_the_garbage_collector_nothing_to_walk():
    gc.collect()
    before, path = len(gc.get_objects()), path_message(header("map"), np.zeros((5000, 3)))
    assert len(serialize_message(path)) > 5000 * 56
    assert len(gc.get_objects()) < before + 1000


@pytest.mark.parametrize("frame", FRAMES)
def test_markers_are_read_back_by_rclpy(frame):
    def markers(points):
        first = Marker(header=header(frame), ns=frame[1:], points=points, text="after")
        return MarkerArray(markers=[first, Marker(points=[Point(x=7.0)])])

    for count in (0, 1, 4):
        rows = np.arange(3.0 * count).reshape(-1, 3)
        points = [Point(x=x, y=y, z=z) for x, y, z in rows.tolist()]
        check(wire.with_points(markers([]), rows), markers(points))


def test_text_that_ros_cannot_carry_is_still_sent():
    check(wire.string("a\0b\udcff"), String(data="a?b?"))


@pytest.mark.parametrize("frame", FRAMES)
def test_poses_from_rclpy_are_read(frame):
    expected = (1_800_000_000.25, frame, 1.5, -2.0, [0, 0, math.sin(1), math.cos(1)])
    stamped = PoseStamped(header=header(frame), pose=POSE)
    assert wire.read_pose_stamped(serialize_message(stamped)) == expected
    for child in FRAMES:
        odometry = Odometry(header=header(frame), child_frame_id=child)
        odometry.pose.pose = POSE
        assert wire.read_odometry(serialize_message(odometry)) == expected


@pytest.mark.parametrize("order, mark", [(">", b"\0\0\0\0"), ("<", b"\0\1\0\0")])
def test_a_pose_is_read_in_either_byte_order(order, mark):
    data = mark + struct.pack(order + "iII4s7d", 7, 0, 4, b"map", 1.5, -2.0, 0, 0, 0, 0, 1)
    assert wire.read_pose_stamped(data) == (7.0, "map", 1.5, -2.0, [0, 0, 0, 1])


def test_a_pose_that_is_cut_short_is_refused():
    data = serialize_message(PoseStamped(header=header("map"), pose=POSE))
    for length in range(4, 76):
        with pytest.raises(PoseError, match=f"ends after {length} bytes"):
            wire.read_pose_stamped(data[:length])
