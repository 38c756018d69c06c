"""Nav2's messages, whose fields differ between distributions, to plain values and back."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from numpy.typing import NDArray
from rclpy.duration import Duration
from std_msgs.msg import Header

from rtdp_planner.errors import InputError
from rtdp_planner.navigation.command import Command, FrameError
from rtdp_planner.ros.convert import stamped_pose

MAX_POSES = 1000
"""The most poses that one goal may lead through."""

_MOST_REUSED = 10_000  # poses: 500 m of path in 5 cm cells, and 3 MB


def fill(message: Any, **fields: Any) -> Any:
    """Set those of the fields that this distribution's message has."""
    for name, value in fields.items():
        if hasattr(message, name):
            setattr(message, name, value)
    return message


def set_error(result: Any, command: Command, planner_result: Any) -> Any:
    """Where the action has no such code, the planner's is passed up, as bt_navigator does."""
    name = command.error or "UNKNOWN"
    code = getattr(result, name, getattr(planner_result, name, 0))
    return fill(result, error_code=code, error_msg=command.reason)


def listed(poses: Any) -> list[PoseStamped]:
    """From a list or, since Kilted, a `nav_msgs/Goals`, whose frame stands in for an empty one."""
    items = list(getattr(poses, "goals", poses))
    if len(items) > MAX_POSES:
        raise InputError(f"the goal has {len(items):,} poses; send at most {MAX_POSES:,} at a time")
    for item in items if hasattr(poses, "header") else ():
        item.header.frame_id = item.header.frame_id or poses.header.frame_id
    return items


def framed(pose: PoseStamped) -> PoseStamped:
    """A pose without a frame is most often one that a behaviour tree left blank."""
    if not pose.header.frame_id:
        raise FrameError("the goal has no frame; set header.frame_id, for example to map")
    return pose


def duration(seconds: float) -> Any:
    return Duration(seconds=min(max(seconds, 0.0), 1e9)).to_msg()


def path_message(header: Header, poses: NDArray[np.float64]) -> Path:
    """From rows of x, y and yaw."""
    return Path(header=header, poses=_Poses(header, poses))


class _Poses(Sequence[Any]):
    """Rows that are PoseStamped messages only while they are being sent.

    An action server keeps its results. As thousands of objects each, they would make every full
    garbage collection hold all threads for longer than a control cycle. Building a message takes
    twenty times as long as filling one, so each iteration fills those of the one before. Only the
    executor's thread iterates.
    """

    _reused: ClassVar[list[PoseStamped]] = []

    def __init__(self, header: Header, rows: NDArray[np.float64]) -> None:
        self._header, self._rows = header, rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _Poses(self._header, self._rows[index])
        return stamped_pose(self._header, self._rows[index])

    def __iter__(self) -> Iterator[PoseStamped]:
        rows, header = self._rows, self._header
        messages = self._reused[: len(rows)]
        messages += [stamped_pose(header, (0, 0, 0)) for _ in rows[len(messages) :]]
        self._reused.extend(messages[len(self._reused) : _MOST_REUSED])
        columns = rows[:, 0], rows[:, 1], np.sin(rows[:, 2] / 2), np.cos(rows[:, 2] / 2)
        for message, x, y, z, w in zip(messages, *(each.tolist() for each in columns), strict=True):
            place, turn = message.pose.position, message.pose.orientation
            message.header, place.x, place.y, turn.z, turn.w = header, x, y, z, w
        return iter(messages)
