"""The map as it was given and at the planning resolution, kept in step."""

import math
from dataclasses import replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import MapError, SettingsError
from rtdp_planner.mapping.occupancy import OCCUPIED_FROM, Box, OccupancyMap, check_size
from rtdp_planner.mapping.resample import bands, cover
from rtdp_planner.mapping.specks import find_specks, most_cells

_UNKNOWN_RANK = 2 * OCCUPIED_FROM - 1
"""A known value ranks as its double, so unknown comes just below occupied."""
_STRIP_CELLS = 1 << 19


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
        around = self._cells[(changed.grown(1).overlap(self.given.box) or changed).slices]
        near_unknown = min(around.min(), data.min()) < 0
        self._cells[changed.slices] = data[differs.slices]
        if near_unknown:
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
        """A planning cell is occupied if any part of it is, or else unknown if any part is."""
        scale, given = self.planning.resolution / self.given.resolution, self.given
        for strip in box.strips(int(_STRIP_CELLS / scale**2), 1):
            # The last band of cells that overhang the map lies one beyond it.
            rows = bands((np.arange(*strip[:2]) + 0.5) * scale, scale, given.height + 1)
            columns = bands((np.arange(*strip[2:]) + 0.5) * scale, scale, given.width + 1)
            window = Box(rows[0, 0], rows[-1, 1], columns[0, 0], columns[-1, 1])
            data, ranks = self._cells[window.slices], np.full(window.shape, 200, np.uint8)
            known = ranks[: data.shape[0], : data.shape[1]]
            np.multiply(data.view(np.uint8), np.uint8(2), out=known)
            known -= (data < 0) * np.uint8(254 - _UNKNOWN_RANK)
            for axis, band in enumerate((rows - window.row0, columns - window.column0)):
                first, last = band[:, 0], band[:, 1] - 1
                parts = (np.minimum(first + k, last) for k in range((last - first).max() + 1))
                ranks = reduce(np.maximum, [ranks.take(part, axis) for part in parts])
            self._planning_cells[strip.slices] = (ranks >> 1).view(np.int8) | -(ranks & 1).view(
                "i1"
            )
        return box


def _read_only(cells: NDArray[np.int8]) -> NDArray[np.int8]:
    view = cells.view()
    view.flags.writeable = False
    return view
