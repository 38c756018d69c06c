"""Long paths and markers, as the CDR bytes that rclpy would send for them.

Through Python objects a path of 2,700 poses takes 30 ms, and a marker of 40,000 points 80 ms.
"""

import struct
from typing import Any

import numpy as np
from geometry_msgs.msg import Point
from numpy.typing import NDArray
from rclpy.serialization import serialize_message
from std_msgs.msg import Header

_PREAMBLE = 4  # bytes that name the encoding; each number is aligned to its size after them
_STAND_IN = -1.2345678e300


def path(stamp: Header, poses: NDArray[np.float64]) -> bytes:
    """A Path, from rows of x, y and yaw."""
    preamble, frame = serialize_message(stamp)[:_PREAMBLE], stamp.frame_id.encode() + b"\0"
    header = struct.pack("=iII", stamp.stamp.sec, stamp.stamp.nanosec, len(frame)) + frame
    body = _aligned(header, 4) + struct.pack("=I", len(poses))
    if not len(poses):
        return bytes(preamble + body)
    # Each pose ends aligned, so every header but the first has the same padding.
    padded = np.frombuffer(_aligned(header, 8), np.uint64)
    rows = np.zeros((len(poses), len(padded) + 7))
    rows.view(np.uint64)[:, :-7], rows[:, -7:-5] = padded, poses[:, :2]
    rows[:, -2], rows[:, -1] = np.sin(poses[:, 2] / 2), np.cos(poses[:, 2] / 2)
    return bytes(preamble + _aligned(body + header, 8) + rows.ravel()[len(padded) :].tobytes())


def with_points(markers: Any, points: NDArray[np.float64]) -> bytes:
    """A MarkerArray whose first marker is given rows of x, y and z as its points."""
    # Markers differ between distributions, so rclpy writes all but the points. A marker's count
    # of points always ends aligned, and so do the points.
    markers.markers[0].points = [Point(x=_STAND_IN, y=_STAND_IN, z=_STAND_IN)]
    stand_in = struct.pack("=I3d", 1, _STAND_IN, _STAND_IN, _STAND_IN)
    real = struct.pack("=I", len(points)) + points.tobytes()
    return bytes(serialize_message(markers)).replace(stand_in, real, 1)


def _aligned(body: bytes, size: int) -> bytes:
    return body + bytes(-len(body) % size)
