"""The map as it was given and at the planning resolution, kept in step."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import MapError, SettingsError
from rtdp_planner.mapping.occupancy import OCCUPIED_FROM, Box, OccupancyMap, check_size
from rtdp_planner.mapping.resample import VALUES, cover, resample
from rtdp_planner.mapping.specks import find_specks, most_cells

# A planning cell is occupied if any part of it is, and otherwise unknown if any part is.
_RANK = np.where(VALUES < 0, OCCUPIED_FROM - 0.5, VALUES)


class StaticMap:
    """Owns a copy of the cells, so that a caller may edit its own array and send it again."""

    def __init__(self, grid: OccupancyMap, resolution: float) -> None:
        self._cells = self._planning_cells = grid.data.copy()
        self.given = self.planning = replace(grid, data=_read_only(self._cells))
        self.specks = find_specks(self.given, grid.box)
        """The sorted `row * width + column` of the given cells that are in specks."""
        if resolution and not math.isclose(resolution, grid.resolution, rel_tol=1e-7):
            scale = grid.resolution / resolution
            try:
                height, width = (math.ceil(min(n * scale, 1e9) - 1e-6) for n in grid.data.shape)
                check_size(width, height)
                self._planning_cells = np.zeros((height, width), np.int8)
                view = _read_only(self._planning_cells)
                self.planning = OccupancyMap(view, resolution, grid.origin)
            except MapError as error:
                raise SettingsError(f"at a resolution of {resolution:g} m, {error}") from error
            self._resample(self.planning.box)

    def write(self, row: int, column: int, data: NDArray[np.int8]) -> list[Box]:
        """Overwrite given cells, and return boxes that hold every planning cell that changed."""
        box = Box(row, row + data.shape[0], column, column + data.shape[1])
        if box.overlap(self.given.box) != box:
            raise MapError(
                f"a patch of {data.shape[1]} x {data.shape[0]} cells at column {column}, row {row} "
                f"leaves the {self.given.width} x {self.given.height} map; send the whole map first"
            )
        differs = Box.of(self._cells[box.slices] != data)
        if differs is None:
            return []
        changed = differs.moved(row, column)
        self._cells[changed.slices] = data[differs.slices]
        changed = self._update_specks(changed)
        if self.planning is self.given:
            return [changed]
        covered = cover(self.given, changed, self.planning)
        return [self._resample(covered)] if covered else []

    def _update_specks(self, changed: Box) -> Box:
        """Returns `changed`, grown to hold the specks that came or went."""
        grid, most = self.given, most_cells(self.given)
        near = changed.grown(most)
        found = find_specks(grid, near.grown(most + 1).overlap(grid.box) or changed)
        old, new = (
            cells[near.holds(*np.divmod(cells, grid.width))] for cells in (self.specks, found)
        )
        differ = np.setxor1d(old, new, assume_unique=True)
        if not differ.size:
            return changed
        self.specks = np.setxor1d(self.specks, differ, assume_unique=True)
        return Box.around(*np.divmod(differ, grid.width)).union(changed)

    def _resample(self, box: Box) -> Box:
        self._planning_cells[box.slices] = resample(self.given, self.planning, box, _RANK, 100)
        return box


def _read_only(cells: NDArray[np.int8]) -> NDArray[np.int8]:
    view = cells.view()
    view.flags.writeable = False
    return view
