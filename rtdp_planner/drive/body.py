"""The robot's shape, and its distance from obstacles."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtdp_planner.mdp.jit import kernel
from rtdp_planner.settings.planning import Settings

Floats = NDArray[np.float64]


class Body:
    """A polygon in the robot's frame, grown by a radius. A disc has one corner."""

    def __init__(self, settings: Settings, padding: float = 0.0) -> None:
        """The shape that the planner allows for, less `padding` metres all round."""
        self.corners = np.zeros((1, 2))
        self.radius = settings.robot_radius - padding
        self.swing = float(np.hypot(*self.corners.T).max())
        """How far a corner moves for each radian turned."""
        self.reach = self.swing + self.radius
        self.gaps(np.zeros((1, 3)), np.zeros((0, 2)))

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
            squared, inside = math.inf, False
            for k in range(len(corners)):
                ax, ay = corners[k - 1, 0] - x, corners[k - 1, 1] - y
                bx, by = corners[k, 0] - x, corners[k, 1] - y
                dx, dy = bx - ax, by - ay
                t = min(max(-(ax * dx + ay * dy) / (dx * dx + dy * dy + 1e-18), 0.0), 1.0)
                squared = min(squared, (ax + t * dx) ** 2 + (ay + t * dy) ** 2)
                if (ay > 0) != (by > 0) and ax - ay * dx / dy > 0:
                    inside = not inside
            least = min(least, -math.sqrt(squared) if inside else math.sqrt(squared))
            worth_a_look = (max(least, 0.0) + swing) ** 2
        out[i] = least
