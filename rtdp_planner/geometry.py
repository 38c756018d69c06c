"""Poses, angles and quaternions in the plane."""

import math
from typing import Any, TypeVar

from numpy.typing import NDArray

from rtdp_planner.errors import PoseError

Pose = tuple[float, float, float]
"""x and y in metres, and yaw in radians."""

Angle = TypeVar("Angle", float, NDArray[Any])


def wrapped(angle: Angle) -> Angle:
    """The same angle, or angles, above -pi and up to pi."""
    return angle + math.tau * ((math.pi - angle) // math.tau)


def compose(outer: Pose, inner: Pose) -> Pose:
    """`inner`, which is given in the frame that lies at `outer`."""
    x, y, yaw = outer
    cos, sin = math.cos(yaw), math.sin(yaw)
    dx, dy = cos * inner[0] - sin * inner[1], sin * inner[0] + cos * inner[1]
    return x + dx, y + dy, wrapped(yaw + inner[2])


def quaternion_yaw(quaternion: Any) -> float:
    """The yaw of anything with x, y, z and w. It need not be normalised."""
    x, y, z, w = quaternion.x, quaternion.y, quaternion.z, quaternion.w
    if not 1e-12 < x * x + y * y + z * z + w * w < math.inf:
        raise PoseError(f"the quaternion is {(x, y, z, w)}; set w to 1 for no rotation")
    return math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
