"""Which sensed obstacles the planner routes round. Control avoids all until they are seen gone."""

import math

import numpy as np

from rtdp_planner.drive.body import Floats
from rtdp_planner.geometry import Pose

_NEAR = 2.0  # metres within which a mark that has not been cleared always counts
_IN_VIEW = 2.0  # seconds since a mark was seen


class ObstacleMemory:
    """All that was seen since shortly before the goal began counts until the goal ends.

    So a long way round does not outlast the memory of its cause. Older marks are left out, and
    the robot comes back to look at them if its route leads there.
    """

    def __init__(self) -> None:
        self.obstacles: Floats = np.empty((0, 2))
        """A new array whenever it changes."""
        self._pinned = self.obstacles
        self._since = -math.inf

    def begin(self, time: float, lifetime: float) -> None:
        self._since = time - lifetime
        self.unpin()

    def look_again(self, time: float) -> None:
        """There is no route, so all that is out of sight may have gone."""
        self.begin(time, _IN_VIEW)

    def pin(self, points: Floats) -> None:
        """Keep these as obstacles whatever the sensors say, while any other route is left."""
        self._pinned = np.unique(np.concatenate([self._pinned, points]), axis=0)

    def unpin(self) -> None:
        self._pinned = self._pinned[:0]

    def update(self, points: Floats, seen: Floats, robot: Pose | None) -> None:
        counted = seen >= self._since
        if robot and not counted.all():
            counted |= np.hypot(*(points - robot[:2]).T) < _NEAR
        obstacles = np.concatenate([points[counted], self._pinned])
        if not np.array_equal(obstacles, self.obstacles):
            self.obstacles = obstacles
