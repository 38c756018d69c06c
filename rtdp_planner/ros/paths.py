"""A plan's route as a Path.

A long one is thousands of Python objects. They are slow to make, and while many are alive each
full garbage collection holds every thread for longer than a cycle.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion
from nav_msgs.msg import Path
from numpy.typing import NDArray
from std_msgs.msg import Header


def with_yaws(path: NDArray[np.float64], goal_yaw: float) -> NDArray[np.float64]:
    """Rows of x, y and yaw. Where the path has no yaw, each pose faces the next."""
    if path.shape[1] == 3 or not len(path):
        return path.reshape(-1, 3)
    dx, dy = np.diff(path, axis=0).T
    return np.column_stack([path, np.append(np.arctan2(dy, dx), goal_yaw)])


def path_message(header: Header, poses: NDArray[np.float64]) -> Path:
    """For an action's result, which cannot be sent as bytes, and which the server keeps."""
    return Path(header=header, poses=_Poses(header, poses))


class _Poses(Sequence[Any]):
    """Rows of x, y and yaw that are PoseStamped messages only while they are being sent."""

    def __init__(self, header: Header, rows: NDArray[np.float64]) -> None:
        self._header, self._rows = header, rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]

    def __iter__(self) -> Iterator[PoseStamped]:
        xs, ys, yaws = self._rows.T.tolist()
        turns = {yaw: Quaternion(z=math.sin(yaw / 2), w=math.cos(yaw / 2)) for yaw in set(yaws)}
        # Their constructors first build a default for every field, which takes ten times as long.
        blank: Any = object.__new__
        for x, y, yaw in zip(xs, ys, yaws, strict=True):
            point, pose, stamped = blank(Point), blank(Pose), blank(PoseStamped)
            point._x, point._y, point._z = x, y, 0.0
            pose._position, pose._orientation = point, turns[yaw]
            stamped._header, stamped._pose = self._header, pose
            yield stamped
