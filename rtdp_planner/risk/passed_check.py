"""A trip that has passed its risk limit, and a quick screen for the edits that follow."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mapping.terrain import Kind, Terrain
from rtdp_planner.risk.figures import Risk
from rtdp_planner.settings.footprint import outer_radius


class PassedCheck:
    """A laser edits the terrain on nearly every scan, and most edits change no risk."""

    def __init__(self, terrain: Terrain, risk: Risk, slack: float) -> None:
        """`slack` is the chance of a bump that the limit has to spare."""
        self._terrain, self._passage, self._slack = terrain, risk.passage(), slack
        self._free = terrain.kind == Kind.FREE.value
        self._changed: Box | None = None
        self._screened = True
        settings = terrain.settings
        # Cells from the robot's way to the furthest newly blocked one that a slip could meet.
        self._reach = 1
        if settings.motion == "heading":
            swing = outer_radius(settings.corners) if settings.corners else 0.0
            beyond = max(swing + settings.footprint_padding - settings.blocked_radius, 0.0)
            self._reach = 3 + math.ceil(beyond / terrain.grid.resolution)

    def edit(self, box: Box) -> None:
        self._changed, self._screened = box.union(self._changed), False

    def holds(self, path: NDArray[np.float64]) -> bool:
        """Whether the route keeps to the way, and the way is unlikely to meet what is new."""
        if self._screened or self._changed is None:
            return True
        self._screened, grid = True, self._terrain.grid
        if not self._passage.flat[grid.cells_under(path[1:-1])].all():
            return False
        box = self._changed.grown(self._reach).overlap(grid.box) or self._changed
        blocked = self._free[box.slices] & (self._terrain.kind[box.slices] != Kind.FREE.value)
        if (new := Box.of(blocked)) is None:
            return True
        new = new.grown(self._reach).overlap(Box(0, box.shape[0], 0, box.shape[1])) or new
        beside = ndimage.maximum_filter(blocked[new.slices], 2 * self._reach + 1, mode="constant")
        return bool(self._passage[box.slices][new.slices][beside].sum() <= self._slack)
