"""One grid's values on another grid's cells, whatever their origins, yaws and resolutions."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import kernel
from rtdp_planner.mapping.occupancy import Box, OccupancyMap

VALUES = np.arange(256).astype(np.uint8).view(np.int8)
"""Every cell value, ordered so that `table[value]` reads a table made from this, -1 included."""

# In cells. Overlaps thinner than this are rounding, not geometry.
_SLIVER = 1e-3


class Layer(NamedTuple):
    """Values over a box of the planning grid."""

    box: Box
    data: NDArray[np.int8]

    def window(self, box: Box) -> tuple[tuple[slice, slice], NDArray[np.int8]] | None:
        """Where the layer lies in an array that covers `box`, and its values there."""
        shared = self.box.overlap(box)
        return None if shared is None else (shared.within(box), self.data[shared.within(self.box)])


def cover(source: OccupancyMap, box: Box, target: OccupancyMap) -> Box | None:
    """A box of the target's cells outside which none overlaps `box` of the source."""
    u, v = target.to_grid(*source.corners(box))
    return target.box.overlap(
        Box(math.floor(v.min()), math.ceil(v.max()), math.floor(u.min()), math.ceil(u.max()))
    )


def resample(
    source: OccupancyMap, target: OccupancyMap, box: Box, rank: NDArray[np.float64], outside: int
) -> NDArray[np.int8]:
    """For each target cell in `box`, the highest-ranking value among the source cells it overlaps.

    So no wall or zone is lost, however thin. The cell under the centre wins ties. Beyond the
    source's edges the value is `outside`.
    """
    turn = target.origin[2] - source.origin[2]
    scale = target.resolution / source.resolution
    u, v = source.to_grid(*target.origin[:2])
    cells = np.full(box.shape, outside, np.int8)
    if turn == 0 and scale == 1 and max(abs(u - round(u)), abs(v - round(v))) < _SLIVER:
        window = Layer(source.box.moved(-round(v), -round(u)), source.data).window(box)
        if window is not None:
            cells[window[0]] = window[1]
    else:
        data = source.data.view()
        data.flags.writeable = False  # One type of array, so one compiled kernel.
        pose = (u, v, math.cos(turn), math.sin(turn), scale)
        _highest(data, pose, box.row0, box.column0, rank, outside, cells)
    return cells


def bands(centres: NDArray[np.float64], size: float, count: int) -> NDArray[np.int64]:
    """For cells of a size on one axis: the first of `count` unit cells under each, and the end."""
    half = size / 2 - _SLIVER * min(size, 1.0)
    firsts = np.floor(centres - half).clip(0, count - 1)
    return np.column_stack([firsts, np.ceil(centres + half).clip(firsts + 1, count)]).astype("i8")


def look_up(table: NDArray[np.float32], cells: NDArray[np.int8]) -> NDArray[np.float32]:
    """`table[cells]`, without numpy's detour through 64-bit indices."""
    found = np.empty(cells.shape, np.float32)
    _look_up(table, np.ascontiguousarray(cells).view(np.uint8).ravel(), found.ravel())
    return found


@kernel
def _look_up(
    table: NDArray[np.float32], cells: NDArray[np.uint8], found: NDArray[np.float32]
) -> None:
    for index in range(len(cells)):
        found[index] = table[cells[index]]


@kernel
def _highest(
    data: NDArray[np.int8],
    pose: tuple[float, float, float, float, float],
    row0: int,
    column0: int,
    rank: NDArray[np.float64],
    outside: int,
    cells: NDArray[np.int8],
) -> None:
    """Two squares overlap unless an axis of one of them separates them."""
    u0, v0, cos, sin, scale = pose
    height, width = data.shape
    spread, sliver = abs(cos) + abs(sin), _SLIVER * min(scale, 1.0)
    half, apart = scale * spread / 2 - sliver, (scale + spread) / 2 - sliver
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            x, y = (column0 + column + 0.5) * scale, (row0 + row + 0.5) * scale
            u, v = u0 + cos * x - sin * y, v0 + sin * x + cos * y
            best = int(data[int(v), int(u)]) if 0 <= u < width and 0 <= v < height else outside
            overhangs = u < half or v < half or u + half > width or v + half > height
            if overhangs and rank[outside] > rank[best]:
                best = outside
            for j in range(int(max(v - half, 0)), min(math.floor(v + half) + 1, height)):
                for i in range(int(max(u - half, 0)), min(math.floor(u + half) + 1, width)):
                    if rank[data[j, i]] > rank[best]:
                        du, dv = i + 0.5 - u, j + 0.5 - v
                        if max(abs(cos * du + sin * dv), abs(cos * dv - sin * du)) < apart:
                            best = int(data[j, i])
            cells[row, column] = best
