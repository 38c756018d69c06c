"""The route that the robot has committed to, and how far along it the robot is."""

import math

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.drive.body import Floats
from rtdp_planner.drive.motion import Pose
from rtdp_planner.drive.surroundings import cells_at
from rtdp_planner.mapping.terrain import Terrain


def prices(terrain: Terrain, cells: NDArray[np.intp]) -> NDArray[np.float32]:
    """Roughly what a metre costs in each cell, for comparing ways; infinite where blocked."""
    weights = terrain.weight.take(cells)
    return weights if terrain.slip is None else weights * (1 + 2 * terrain.slip.take(cells))


class Route:
    """A plan's path as a line, measured in metres from its start."""

    def __init__(self, path: Floats, terrain: Terrain) -> None:
        self.poses = np.zeros((max(len(path), 2), 3))
        self.poses[:, : path.shape[1]] = path
        self._places = self.poses[:, 0] + 1j * self.poses[:, 1]
        self.steps = np.diff(self._places)
        self.along = np.concatenate(([0.0], np.cumsum(np.abs(self.steps))))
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
        """The poses at these distances from the start; the line's ends beyond them."""
        return np.column_stack([np.interp(distances, self.along, row) for row in self.poses.T])

    def advance(self, pose: Pose, window: float) -> None:
        """Move to the point nearest to the robot in the next `window` metres."""
        self._project(pose, window, len(self.steps))

    def _project(self, pose: Pose, window: float, end: int) -> None:
        last = int(self.along.searchsorted(self.progress + window)) + 1
        span = slice(self.index, min(last, end))
        steps, away = self.steps[span], complex(pose[0], pose[1]) - self._places[span]
        lengths = np.abs(steps)
        shares = np.minimum(np.maximum((away * steps.conj()).real / (lengths**2 + 1e-18), 0), 1)
        offsets = np.abs(away - shares * steps)
        nearest = int(offsets.argmin())
        self.index += nearest
        self.progress = float(self.along[self.index] + shares[nearest] * lengths[nearest])
        self.offset = float(offsets[nearest])

    def cost(self, terrain: Terrain, metres: float = math.inf) -> float:
        """The weighted length of the next `metres`; infinite if they are blocked."""
        span = slice(self.index, int(self.along.searchsorted(self.progress + metres)) + 2)
        cells, inside = cells_at(terrain.grid, self.poses[span])
        weights = prices(terrain, cells[1:])
        if not (inside.all() and np.isfinite(weights).all()):
            return math.inf
        return float(weights @ np.diff(self.along[span]))

    def lanes_changed(self, terrain: Terrain) -> bool:
        """Whether the one-way rules along the route differ from when it was planned."""
        return self._lanes != self._lanes_in(terrain)

    def _lanes_in(self, terrain: Terrain) -> bytes:
        lanes = terrain.lanes
        return b"" if lanes is None else lanes.take(cells_at(terrain.grid, self.poses)[0]).tobytes()
