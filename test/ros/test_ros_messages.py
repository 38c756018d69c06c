"""Messages that are written or read as bytes, against rclpy and against `struct`."""

import array
import math
import struct

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point
from nav_msgs.msg import Path
from rclpy.serialization import deserialize_message
from scipy.spatial import KDTree
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header
from visualization_msgs.msg import Marker, MarkerArray

from rtdp_planner.errors import MapError
from rtdp_planner.mapping.messages import read_fields, thinned
from rtdp_planner.ros.convert import sendable, stamped_pose
from rtdp_planner.ros.outputs import cdr

# Every length up to the widest alignment, and letters of several bytes.
FRAMES = ["base_link"[:length] for length in range(10)] + ["倉庫"]


def header(frame):
    return Header(stamp=Time(sec=1_800_000_000, nanosec=250_000_000), frame_id=frame)


def check(data, expected):
    assert deserialize_message(data, type(expected)) == expected


@pytest.mark.parametrize("frame", FRAMES)
def test_paths_are_read_back_by_rclpy(frame):
    for count in (0, 1, 2, 5):
        rows = np.column_stack((np.arange(count) + 0.5, -np.arange(count), np.zeros(count)))
        rows[1::2, 2] = math.pi
        path = Path(header=header(frame), poses=[stamped_pose(header(frame), row) for row in rows])
        check(cdr.path(header(frame), rows), path)


@pytest.mark.parametrize("frame", FRAMES)
def test_markers_are_read_back_by_rclpy(frame):
    def markers(points):
        first = Marker(header=header(frame), ns=frame[1:], points=points, text="after")
        return MarkerArray(markers=[first, Marker(points=[Point(x=7.0)])])

    for count in (0, 1, 4):
        rows = np.arange(3.0 * count).reshape(-1, 3)
        points = [Point(x=x, y=y, z=z) for x, y, z in rows.tolist()]
        check(cdr.with_points(markers([]), rows), markers(points))


def test_text_that_ros_cannot_carry_is_still_sent():
    assert sendable("a\0b\udcff") == "a?b?"


def random_cloud(random):
    """A cloud with its fields in any order, type and byte order, with padding; and its points."""
    height, width, big = random.integers(1, 5), random.integers(1, 5), bool(random.integers(2))
    cloud = PointCloud2(height=int(height), width=int(width), is_bigendian=big)
    names, layout = random.permutation(["x", "y", "z", "intensity"]).tolist(), "<>"[big]
    for name in names:
        layout += "x" * random.integers(4)
        kind, offset = int(random.integers(1, 9)), struct.calcsize(layout)
        cloud.fields.append(PointField(name=name, offset=offset, datatype=kind, count=1))
        layout += " bBhHiIfd"[kind]
    layout += "x" * random.integers(4)
    values, gap = random.integers(100, size=(height, width, 4)), bytes(int(random.integers(4)))
    rows = [b"".join(struct.pack(layout, *point) for point in row) + gap for row in values.tolist()]
    cloud.point_step, cloud.row_step = struct.calcsize(layout), len(rows[0])
    cloud.data = array.array("B", b"".join(rows))
    return cloud, values.reshape(-1, 4)[:, [names.index(name) for name in "xyz"]]


def test_a_cloud_of_any_layout_is_read():
    random = np.random.default_rng(0)
    for _ in range(200):
        cloud, points = random_cloud(random)
        assert np.array_equal(read_fields(cloud, "xyz"), points)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("width", 4_000_000_000, "thin it"),
        ("height", 1000, "bytes of data"),
        ("point_step", 1, "point_step"),
        ("fields", [], "no number called 'x'"),
    ],
)
def test_a_malformed_cloud_is_refused(name, value, words):
    cloud, _ = random_cloud(np.random.default_rng(0))
    setattr(cloud, name, value)
    with pytest.raises(MapError, match=words):
        read_fields(cloud, "xyz")


def test_thinning_keeps_a_point_near_every_point():
    dense = np.random.default_rng(0).uniform(-0.2, 0.2, (50_000, 3))
    points = np.vstack([dense, (3.0, -2.0, 0.5), (math.nan, 0.0, 0.0)])
    kept = thinned(points)
    assert len(kept) == 1001
    assert KDTree(kept).query(points[:-1])[0].max() < 0.07
