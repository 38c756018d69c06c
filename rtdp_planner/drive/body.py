"""The robot's shape, and its distance from obstacles."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtdp_planner.mdp.jit import kernel
from rtdp_planner.models.footprint import signed_distance
from rtdp_planner.settings.planning import Settings

Floats = NDArray[np.float64]


class Body:
    """A polygon in the robot's frame, grown by a radius. A disc has one corner."""

    def __init__(self, corners: ArrayLike, radius: float) -> None:
        self.corners = np.array(corners, dtype=np.float64)
        self.radius = radius
        self.swing = float(np.hypot(*self.corners.T).max())
        """How far a corner moves for each radian turned."""
        self.reach = self.swing + self.radius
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
        distances = np.empty(len(rows))
        _distances(self.corners, rows, np.ascontiguousarray(points), distances)
        return distances - self.radius


@kernel
def _distances(corners: Floats, poses: Floats, points: Floats, out: Floats) -> None:
    """The least signed distance from the polygon at each pose to any of the points."""
    swing = 0.0
    for k in range(len(corners)):
        swing = max(swing, math.hypot(corners[k, 0], corners[k, 1]))
    for i in range(len(poses)):
        cos, sin = math.cos(poses[i, 2]), math.sin(poses[i, 2])
        least = worth_a_look = math.inf
        for j in range(len(points)):
            east, north = points[j, 0] - poses[i, 0], points[j, 1] - poses[i, 1]
            if east * east + north * north >= worth_a_look:
                continue
            x, y = cos * east + sin * north, cos * north - sin * east
            least = min(least, signed_distance(corners, x, y))
            worth_a_look = (max(least, 0.0) + swing) ** 2
        out[i] = least
