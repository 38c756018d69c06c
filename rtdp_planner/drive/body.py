"""The robot's shape, and its distance from obstacles."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtdp_planner.jit.decorators import kernel, subroutine
from rtdp_planner.models.footprint import signed_distance
from rtdp_planner.settings.planning import Settings

Floats = NDArray[np.float64]


class Shape(NamedTuple):
    """A `Body`, for kernels."""

    corners: Floats
    swing: float
    radius: float


class Body:
    """A polygon in the robot's frame, grown by a radius. A disc has one corner."""

    def __init__(self, corners: ArrayLike, radius: float) -> None:
        self.corners = np.array(corners, dtype=np.float64)
        self.radius = radius
        self.swing = float(np.hypot(*self.corners.T).max())
        """How far a corner moves for each radian turned."""
        self.reach = self.swing + self.radius
        self.shape = Shape(self.corners, self.swing, float(radius))
        self.gaps(np.zeros((1, 3)), np.zeros((0, 2)))

    @classmethod
    def real(cls, settings: Settings, padding: float = 0.0) -> "Body":
        """The footprint, or else the disc, less `padding` metres all round."""
        if settings.corners:
            return cls(settings.corners, -padding)
        return cls([(0, 0)], settings.robot_radius - padding)

    @classmethod
    def planned(cls, settings: Settings) -> "Body":
        """The shape that the planner makes room for."""
        if settings.corners and settings.motion == "heading":
            return cls(settings.corners, settings.footprint_padding)
        return cls([(0, 0)], settings.blocked_radius)

    def gaps(self, poses: ArrayLike, points: Floats) -> Floats:
        """Metres from the body at each pose to the nearest point; negative when it covers one."""
        rows = np.array(poses, dtype=np.float64, order="C").reshape(-1, 3)
        gaps = np.empty(len(rows))
        _gaps(self.shape, np.ascontiguousarray(points), rows, gaps)
        return gaps


@subroutine
def gap_at(shape: Shape, points: Floats, x: float, y: float, yaw: float) -> float:
    """One of `Body.gaps`."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    least = worth_a_look = math.inf
    for index in range(len(points)):
        east, north = points[index, 0] - x, points[index, 1] - y
        if east * east + north * north < worth_a_look:
            ahead, left = cos * east + sin * north, cos * north - sin * east
            least = min(least, signed_distance(shape.corners, ahead, left))
            worth_a_look = (max(least, 0.0) + shape.swing) ** 2
    return least - shape.radius


@kernel
def _gaps(shape: Shape, points: Floats, poses: Floats, gaps: Floats) -> None:
    for index in range(len(poses)):
        gaps[index] = gap_at(shape, points, poses[index, 0], poses[index, 1], poses[index, 2])
