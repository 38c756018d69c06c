"""Specks: patches of unknown cells so small, and so far out in the open, that they are floor."""

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import kernel
from rtdp_planner.mapping.occupancy import OCCUPIED_FROM, Box, OccupancyMap

MAX_AREA = 0.01
"""In square metres."""

_STRIP_CELLS = 1 << 18


def most_cells(grid: OccupancyMap) -> int:
    """How many cells a speck may have."""
    return int(MAX_AREA / grid.resolution**2 * (1 + 1e-6))


def find_specks(grid: OccupancyMap, box: Box) -> NDArray[np.int64]:
    """The sorted `row * width + column` of the cells of every speck that a box surrounds."""
    most, found = most_cells(grid), [np.empty(0, np.int64)]
    for strip in box.strips(_STRIP_CELLS, 8 * most) if most else ():
        window = strip.grown(most + 1).overlap(box) or strip
        cells = grid.data[window.slices]
        unknown = (cells < 0).ravel()
        # A patch's first cell has no unknown cell to its west or south.
        width = window.shape[1]
        firsts = np.flatnonzero(unknown[width:] > (unknown[width - 1 : -1] | unknown[:-width]))
        if firsts.size:
            patch, flags = np.empty(min(most, cells.size) + 9, np.int64), unknown.view(np.uint8)
            _mark(cells.copy(), firsts + width, most, patch, flags)
            rows, columns = np.divmod(np.flatnonzero(flags == _SPECK), width)
            found.append((rows + window.row0) * grid.width + columns + window.column0)
    return np.unique(np.concatenate(found))


_UNSEEN, _SPECK, _LARGE = 1, 2, 3


@kernel
def _mark(
    cells: NDArray[np.int8],
    firsts: NDArray[np.int64],
    most: int,
    patch: NDArray[np.int64],
    flags: NDArray[np.uint8],
) -> None:
    """Flood the patch of each first cell, until it proves too large or meets a wall or the edge."""
    height, width = cells.shape
    for first in firsts:
        if flags[first] != _UNSEEN:
            continue
        patch[0], flags[first] = first, _SPECK
        head, count, is_speck = 0, 1, True
        while is_speck and head < count:
            row, column = divmod(patch[head], width)
            head += 1
            is_speck = 0 < row < height - 1 and 0 < column < width - 1
            if not is_speck:
                break
            for y in range(row - 1, row + 2):
                for x in range(column - 1, column + 2):
                    other = y * width + x
                    if cells[y, x] >= OCCUPIED_FROM or flags[other] == _LARGE:
                        is_speck = False
                    elif flags[other] == _UNSEEN:
                        patch[count], flags[other] = other, _SPECK
                        count += 1
            is_speck = is_speck and count <= most
        for index in range(0 if is_speck else count):
            flags[patch[index]] = _LARGE
