"""The frequent and the long messages, as the CDR bytes that rclpy also sends and receives.

Building a message's Python objects and converting them costs more than sending it.
"""

import math
import struct
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from geometry_msgs.msg import Point, PoseStamped
from nav_msgs.msg import Odometry
from numpy.typing import NDArray
from rclpy.serialization import deserialize_message, serialize_message

from rtdp_planner.errors import PoseError

# Plain CDR in this machine's byte order. Each number is aligned to its size, counted from here on.
_PLAIN = bytes((0, sys.byteorder == "little", 0, 0))
_STAND_IN = -1.2345678e300


class Sighting(NamedTuple):
    """A pose as it was sent, not yet checked."""

    stamp: float
    frame: str
    x: float
    y: float
    quaternion: Sequence[float]


@lru_cache
def string(text: str) -> bytes:
    return _PLAIN + _texts(b"", [text])


def twist(forward: float, left: float, turn: float) -> bytes:
    return _PLAIN + struct.pack("=6d", forward, left, 0, 0, 0, turn)


def pose(x: float, y: float, yaw: float) -> bytes:
    return _PLAIN + struct.pack("=7d", x, y, 0, 0, 0, math.sin(yaw / 2), math.cos(yaw / 2))


def stamped(nanoseconds: int, frame: str, message: bytes) -> bytes:
    """A Pose as a PoseStamped, or a Twist as a TwistStamped."""
    return _PLAIN + _aligned(_header(nanoseconds, frame), 8) + message[len(_PLAIN) :]


def path(nanoseconds: int, frame: str, poses: NDArray[np.float64]) -> bytes:
    """A Path, from rows of x, y and yaw."""
    header = _header(nanoseconds, frame)
    body = _counted(header, len(poses))
    if not len(poses):
        return _PLAIN + body
    # Each pose ends aligned, so every header but the first has the same padding.
    padded = np.frombuffer(_aligned(header, 8), np.uint64)
    rows = np.zeros((len(poses), len(padded) + 7))
    rows.view(np.uint64)[:, :-7], rows[:, -7:-5] = padded, poses[:, :2]
    rows[:, -2], rows[:, -1] = np.sin(poses[:, 2] / 2), np.cos(poses[:, 2] / 2)
    return _PLAIN + _aligned(body + header, 8) + rows.ravel()[len(padded) :].tobytes()


def with_points(markers: Any, points: NDArray[np.float64]) -> bytes:
    """A MarkerArray whose first marker is given rows of x, y and z as its points."""
    # Markers differ between distributions, so rclpy writes all but the points. A marker's count
    # of points always ends aligned, and so do the points.
    markers.markers[0].points = [Point(x=_STAND_IN, y=_STAND_IN, z=_STAND_IN)]
    stand_in = struct.pack("=I3d", 1, _STAND_IN, _STAND_IN, _STAND_IN)
    real = struct.pack("=I", len(points)) + points.tobytes()
    return bytes(serialize_message(markers)).replace(stand_in, real, 1)


def status(level: bytes, name: str, message: str, values: Mapping[str, object]) -> bytes:
    """A DiagnosticStatus."""
    body = _counted(_texts(level, [name, message, ""]), len(values))
    return _PLAIN + _texts(body, map(str, chain.from_iterable(values.items())))


def diagnostics(nanoseconds: int, message: bytes) -> bytes:
    """A DiagnosticStatus as a DiagnosticArray of one."""
    return _PLAIN + _counted(_header(nanoseconds, ""), 1) + message[len(_PLAIN) :]


def read_pose_stamped(data: bytes) -> Sighting:
    return _read_sighting(data, PoseStamped, frames=1)


def read_odometry(data: bytes) -> Sighting:
    return _read_sighting(data, Odometry, frames=2)


def _aligned(body: bytes, size: int) -> bytes:
    return body + bytes(-len(body) % size)


def _counted(body: bytes, count: int) -> bytes:
    """The body, and then the length of the sequence or string that follows."""
    return _aligned(body, 4) + struct.pack("=I", count)


def _texts(body: bytes, texts: Iterable[str]) -> bytes:
    for text in texts:
        # A name from a file or a message may hold what a ROS string cannot.
        letters = text.replace("\0", "?").encode(errors="replace") + b"\0"
        body = _counted(body, len(letters)) + letters
    return body


def _header(nanoseconds: int, frame: str) -> bytes:
    return _texts(struct.pack("=iI", *divmod(nanoseconds, 1_000_000_000)), [frame])


def _read_sighting(data: bytes, kind: Any, frames: int) -> Sighting:
    """From a message that begins with a stamp, so many frames' names, and a Pose."""
    if data[:2] != _PLAIN[:2]:
        data = serialize_message(deserialize_message(data, kind))
    body = data[len(_PLAIN) :]
    try:
        seconds, nanoseconds, length = struct.unpack_from("=iII", body)
        frame, end = body[12 : 11 + length].decode(errors="replace"), 12 + length
        for _ in range(frames - 1):
            end += -end % 4
            end += 4 + struct.unpack_from("=I", body, end)[0]
        x, y, _, *quaternion = struct.unpack_from("=7d", body, end + -end % 8)
    except struct.error as error:
        raise PoseError(
            f"the message ends after {len(data)} bytes; send a whole {kind.__name__}"
        ) from error
    return Sighting(seconds + nanoseconds * 1e-9, frame, x, y, quaternion)
