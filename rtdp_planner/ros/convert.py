"""Messages from plain values. `mapping/messages.py` reads those that a bag may hold too."""

import array
import math
from collections.abc import Sequence
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PoseStamped, Quaternion, Vector3
from geometry_msgs.msg import Pose as PoseMessage
from nav_msgs.msg import OccupancyGrid
from numpy.typing import NDArray
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker

from rtdp_planner.mapping.occupancy import OccupancyMap


def sendable(text: str) -> str:
    """A name from a file or a message may hold what a ROS string cannot."""
    return text.replace("\0", "?").encode(errors="replace").decode()


def read_status(message: DiagnosticStatus) -> dict[str, str]:
    return {"state": message.message, **{pair.key: pair.value for pair in message.values}}


def pose_message(pose: Sequence[float]) -> PoseMessage:
    x, y, yaw = map(float, pose)
    orientation = Quaternion(z=math.sin(yaw / 2), w=math.cos(yaw / 2))
    return PoseMessage(position=Point(x=x, y=y), orientation=orientation)


def stamped_pose(header: Header, pose: Sequence[float]) -> PoseStamped:
    return PoseStamped(header=header, pose=pose_message(pose))


def grid_message(header: Header, grid: OccupancyMap, cells: NDArray[Any]) -> OccupancyGrid:
    """One byte a cell, laid over `grid`."""
    message = OccupancyGrid(header=header)
    message.info.resolution = grid.resolution
    message.info.height, message.info.width = cells.shape
    message.info.origin = pose_message(grid.origin)
    # rclpy checks a list or a numpy array element by element, which is a hundred times slower.
    message.data = array.array("b", cells.tobytes())
    return message


def marker(header: Header, name: str, kind: int, scale: tuple[float, float, float]) -> Marker:
    """A white marker at the origin."""
    x, y, z = map(float, scale)
    white = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
    return Marker(header=header, ns=name, type=kind, scale=Vector3(x=x, y=y, z=z), color=white)


def label(header: Header, name: str, text: str, place: Any, height: float) -> Marker:
    """Text at an x and a y."""
    made = marker(header, name, Marker.TEXT_VIEW_FACING, (0.0, 0.0, height))
    made.text, made.pose = text, pose_message((*place, 0.0))
    made.pose.position.z = float(height)
    return made
