"""The route that the robot has committed to, and how far along it the robot is."""

import math

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.drive.body import Floats
from rtdp_planner.drive.ground import Ground, ground_of, lanes_at, price_at
from rtdp_planner.geometry import Pose
from rtdp_planner.jit.decorators import inline, kernel
from rtdp_planner.mapping.terrain import Terrain


class Route:
    """A plan's path as a line, measured in metres from its start."""

    def __init__(self, path: Floats, terrain: Terrain) -> None:
        self.poses = np.zeros((max(len(path), 2), 3))
        self.poses[:, : path.shape[1]] = path
        self.along = np.empty(len(self.poses))
        _measure(self.poses, self.along)
        self._lanes = self._lanes_in(terrain)
        self.index = 0
        """The step that the robot is on."""
        self.progress = 0.0
        self.offset = 0.0
        """Metres from the robot to the line."""

    @property
    def remaining(self) -> float:
        return float(self.along[-1]) - self.progress

    def at(self, distances: Floats | list[float]) -> Floats:
        """The poses at these rising distances from the start; the line's ends beyond them."""
        poses = np.empty((len(distances), 3))
        _interpolate(self.poses, self.along, np.asarray(distances, np.float64), poses)
        return poses

    def advance(self, pose: Pose, window: float) -> None:
        """Move to the point nearest to the robot in the next `window` metres."""
        self._project(pose, window, len(self.poses) - 1)

    def _project(self, pose: Pose, window: float, end: int) -> None:
        self.index, self.progress, self.offset = _nearest(
            self.poses, self.along, self.index, end, self.progress + window, pose[0], pose[1]
        )

    def cost(self, terrain: Terrain, metres: float = math.inf) -> float:
        """The weighted length of the next `metres`; infinite if they are blocked."""
        return _cost(ground_of(terrain), self.poses, self.along, self.index, self.progress + metres)

    def lanes_changed(self, terrain: Terrain) -> bool:
        """Whether the one-way rules along the route differ from when it was planned."""
        return self._lanes != self._lanes_in(terrain)

    def _lanes_in(self, terrain: Terrain) -> bytes:
        if terrain.lanes is None:
            return b""
        lanes = np.empty(len(self.poses), np.uint8)
        _read_lanes(ground_of(terrain), self.poses, lanes)
        return lanes.tobytes()


@inline
def _step(poses: Floats, index: int) -> tuple[float, float]:
    return poses[index + 1, 0] - poses[index, 0], poses[index + 1, 1] - poses[index, 1]


@inline
def _is_before(along: Floats, index: int, distance: float) -> bool:
    """Whether a step begins no later than the first pose that is `distance` along."""
    return index == 0 or along[index - 1] < distance


@kernel
def _measure(poses: Floats, along: Floats) -> None:
    along[0] = 0.0
    for index in range(len(poses) - 1):
        east, north = _step(poses, index)
        along[index + 1] = along[index] + math.sqrt(east * east + north * north)


@kernel
def _interpolate(poses: Floats, along: Floats, distances: Floats, out: Floats) -> None:
    """`distances` rise. Of several poses at one distance, the last counts."""
    before = 0
    for index in range(len(distances)):
        distance = distances[index]
        while before + 1 < len(along) and along[before + 1] <= distance:
            before += 1
        after = min(before + 1, len(along) - 1)
        between = along[before] < distance < along[after]
        share = (distance - along[before]) / (along[after] - along[before]) if between else 0.0
        for axis in range(3):
            first = poses[before, axis]
            out[index, axis] = first + share * (poses[after, axis] - first)


@kernel
def _nearest(
    poses: Floats, along: Floats, first: int, end: int, farthest: float, x: float, y: float
) -> tuple[int, float, float]:
    """The step nearest to a point, the distance along the route there, and that to the point."""
    nearest, progress, least = first, along[first], math.inf
    for index in range(first, end):
        if index > first and not _is_before(along, index, farthest):
            break
        east, north = _step(poses, index)
        dx, dy = x - poses[index, 0], y - poses[index, 1]
        squared = east * east + north * north
        share = min(max((dx * east + dy * north) / (squared + 1e-18), 0.0), 1.0)
        offset = (dx - share * east) ** 2 + (dy - share * north) ** 2
        if offset < least:
            nearest, progress, least = index, along[index] + share * math.sqrt(squared), offset
    return nearest, progress, math.sqrt(least)


@kernel
def _cost(ground: Ground, poses: Floats, along: Floats, first: int, farthest: float) -> float:
    total = 0.0
    for index in range(first, len(poses) - 1):
        if not _is_before(along, index, farthest):
            break
        price = price_at(ground, poses[index + 1, 0], poses[index + 1, 1])
        if price == math.inf:
            return math.inf
        total += price * (along[index + 1] - along[index])
    return total


@kernel
def _read_lanes(ground: Ground, poses: Floats, lanes: NDArray[np.uint8]) -> None:
    for index in range(len(poses)):
        lanes[index] = lanes_at(ground, poses[index, 0], poses[index, 1])
