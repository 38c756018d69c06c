"""An exact Euclidean distance transform, cut off at a reach, and inflation on top of it.

The transform is separable (Saito and Toriwaki, 1994): first the distance to a source along
each column, then the least of that squared plus the sideways offset squared. With a cut-off both
passes are loops over whole rows without branches, which the compiler vectorises.

Inflation measures from a planning cell's centre to the squares of the obstacles' own cells. Where
those are smaller, one in the cell's own row or column counts as straight ahead. So the whole move
between two free cells keeps the radius too, and coarse cells cannot step through a narrow door.
"""

import math
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import SettingsError
from rtdp_planner.jit.decorators import kernel
from rtdp_planner.jit.lowering import WIDTH
from rtdp_planner.jit.simd import least, load, smallest, store
from rtdp_planner.mapping.occupancy import Box, OccupancyMap
from rtdp_planner.mapping.resample import bands
from rtdp_planner.settings.planning import Settings

MAX_REACH = 512
"""The most cells that robot_radius + clearance_distance may span."""

# Relative. Makes "within" hold at exactly the radius, also for a radius that was a float32.
_ROUNDING = 1e-6
_FAR = 1 << 29


class Kind(IntEnum):
    """What a cell is to the planner. Where several apply, the highest wins."""

    FREE = 0
    INFLATED = 1
    KEEPOUT = 2
    UNKNOWN = 3
    OCCUPIED = 4


SPECK = 1
"""Among the sources of inflation, where no cell is INFLATED: it costs, but does not block."""


class Inflation:
    """The blocked band and the clearance weight of a planning grid's cells."""

    def __init__(self, settings: Settings, resolution: float, sources: OccupancyMap) -> None:
        """`sources` has the planning grid's origin, and cells that are no larger."""
        self._settings, self._resolution, self._bounds = settings, resolution, sources.box.grown(1)
        self.scale = resolution / sources.resolution
        """Source cells to a planning cell."""
        radius, fade = settings.blocked_radius, settings.clearance_distance
        self._blocked_reach, self.clearance_reach = (
            int(metres / resolution * (1 + _ROUNDING) + 0.5) for metres in (radius, radius + fade)
        )
        if self.clearance_reach > MAX_REACH:
            raise SettingsError(
                f"robot_radius + clearance_distance is {radius + fade:g} m, over {MAX_REACH} cells "
                f"of {resolution:g} m; reduce them, or raise resolution"
            )
        self.reach = self.clearance_reach if settings.clearance_weight else self._blocked_reach
        """How many planning cells a source can affect on each side."""
        half_cells = np.arange((2 * self.reach + 1) ** 2 + 1 if self.scale == 1 else 0)
        self._table = self._weights(np.sqrt(half_cells) * resolution / 2)

    def window(self, box: Box, reach: int) -> Box:
        """The source cells within `reach` planning cells of a box."""
        outer = box.grown(reach)
        if self.scale == 1:
            return outer
        row0, row1, column0, column1 = (edge * self.scale for edge in outer)
        scaled = Box(math.floor(row0), math.ceil(row1), math.floor(column0), math.ceil(column1))
        return scaled.overlap(self._bounds) or scaled

    def apply(
        self, sources: NDArray[np.uint8], box: Box, has_specks: bool
    ) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
        """The kinds and weights in a box, from the sources in its `window` of `reach`."""
        radius = self._settings.blocked_radius * (1 + _ROUNDING)
        has_specks = has_specks and self._settings.clearance_weight > 0
        if self.scale != 1:
            kind, metres = self._coarse(sources, box, self.reach, Kind.KEEPOUT)
            blocked = metres <= radius
            if has_specks:
                metres = self._coarse(sources, box, self.reach, SPECK)[1]
            weight = self._weights(metres)
            weight[blocked] = np.inf
            return np.maximum(kind, blocked), weight
        reach, near = self.reach, self._blocked_reach if has_specks else self.reach
        blocking = _squares(sources, reach, near, Kind.KEEPOUT, True)
        costing = _squares(sources, reach, reach, SPECK, True) if has_specks else blocking
        kind, weight = np.empty(box.shape, np.uint8), np.empty(box.shape, np.float32)
        limit = int((2 * radius / self._resolution) ** 2)
        _inflate(sources, blocking, costing, reach, limit, self._table, kind, weight)
        return kind, weight

    def clearance(self, sources: NDArray[np.uint8], box: Box, lowest: Kind) -> NDArray[np.float32]:
        """Metres to the sources from `lowest` up, given the `window` of `clearance_reach`."""
        reach = self.clearance_reach
        if self.scale != 1:
            return self._coarse(sources, box, reach, lowest)[1]
        half_cells = np.sqrt(_squares(sources, reach, reach, lowest, True))
        return half_cells * np.float32(self._resolution / 2)

    def _weights(self, metres: NDArray[Any]) -> NDArray[np.float32]:
        settings = self._settings
        beyond = np.maximum(metres - settings.blocked_radius, 0.0)
        nearness = np.maximum(1.0 - beyond / max(settings.clearance_distance, 1e-9), 0.0)
        return np.asarray(1.0 + settings.clearance_weight * nearness**2, np.float32)

    def _coarse(
        self, sources: NDArray[np.uint8], box: Box, reach: int, lowest: int
    ) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
        """The highest source under each cell, and the metres to the nearest, up to the reach."""
        window, far = self.window(box, reach), (reach + 0.5) * self.scale
        rows = (np.arange(box.row0, box.row1) + 0.5) * self.scale - window.row0
        columns = (np.arange(box.column0, box.column1) + 0.5) * self.scale - window.column0
        kind, squares = np.empty(box.shape, np.uint8), np.empty(box.shape, np.float32)
        (height, width), span = sources.shape, math.ceil((2 * far + 2) / WIDTH) * WIDTH
        across, lefts = bands(columns, self.scale, width), (columns - far).clip(0).astype(np.int64)
        cells = lefts[:, None] + np.arange(span)
        sideways = (np.abs(cells + (0.5 - columns[:, None])) - 0.5) ** 2
        sideways[(across[:, :1] <= cells) & (cells < across[:, 1:])] = 0.0
        below, line = np.empty((len(rows) + 2, width), np.int32), np.full(width + span, _FAR, "f4")
        upward = rows, bands(rows, self.scale, height), below, line
        along = across, lefts, sideways.astype(np.float32).ravel()
        _coarse_transform(sources, int(lowest), upward, along, kind, squares)
        cell_size = np.float32(self._resolution / self.scale)
        return kind, np.sqrt(np.minimum(squares, np.float32(far * far))) * cell_size


def squared_distances(sources: NDArray[np.uint8], reach: int) -> NDArray[np.float32]:
    """Squared cells to the nearest non-zero cell's centre, capped at (reach + 1) squared.

    `sources` has a margin of `reach` cells on each side, and the answer has none.
    """
    return _squares(sources, reach, reach, 1, False)


def _squares(
    sources: NDArray[np.uint8], margin: int, reach: int, lowest: int, to_edges: bool
) -> NDArray[np.float32]:
    """With `to_edges`, distances are to the cells' squares, and in half cells."""
    height, width = (side - 2 * margin for side in sources.shape)
    squares = np.empty(height * width + WIDTH, np.float32)
    upright, line = np.empty(sources.shape, np.int16), np.zeros(sources.shape[1] + WIDTH, "f4")
    _transform(sources, int(lowest), margin, reach, int(to_edges), upright, line, squares)
    return squares[:-WIDTH].reshape(height, width)


@kernel
def _transform(
    sources: NDArray[np.uint8],
    lowest: int,
    margin: int,
    reach: int,
    shift: int,
    upright: NDArray[np.int16],
    line: NDArray[np.float32],
    squares: NDArray[np.float32],
) -> None:
    height, width = sources.shape
    far, one, kind = np.int16(reach + 1), np.int16(1), np.uint8(lowest)
    step, inset, first = np.int16(1 + shift), np.int16(shift), margin - reach
    for column in range(width):
        upright[first, column] = 0 if sources[first, column] >= kind else far
    for row in range(first + 1, height - first):
        here, below, marks = upright[row], upright[row - 1], sources[row]
        for column in range(width):
            grown = min(np.int16(below[column] + one), far)
            here[column] = np.int16(0) if marks[column] >= kind else grown
    for row in range(height - first - 2, margin - 1, -1):
        here, above = upright[row], upright[row + 1]
        for column in range(width):
            here[column] = min(here[column], np.int16(above[column] + one))

    for row in range(height - 2 * margin):
        here = upright[row + margin]
        for column in range(width):
            gap = np.float32(max(np.int16(step * here[column] - inset), np.int16(0)))
            line[column] = gap * gap
        for column in range(margin, width - margin, WIDTH):
            best = load(line, column)
            for offset in range(1, reach + 1):
                nearer = least(load(line, column - offset), load(line, column + offset))
                best = least(best, nearer + np.float32((step * offset - inset) ** 2))
            # What passes the end of a row is overwritten by the next.
            store(squares, row * (width - 2 * margin) + column - margin, best)


@kernel
def _inflate(
    sources: NDArray[np.uint8],
    blocking: NDArray[np.float32],
    costing: NDArray[np.float32],
    reach: int,
    blocked: int,
    weights: NDArray[np.float32],
    kind: NDArray[np.uint8],
    weight: NDArray[np.float32],
) -> None:
    limit, speck = np.float32(blocked), np.uint8(SPECK)
    for row in range(len(kind)):
        marks, near, nearest = sources[row + reach][reach:], blocking[row], costing[row]
        kinds, costs = kind[row], weight[row]
        for column in range(len(near)):
            kinds[column] = marks[column] if marks[column] > speck else near[column] <= limit
        for column in range(len(near)):
            costs[column] = weights[np.uint32(np.int32(nearest[column]))]
        for column in range(len(near)):
            costs[column] = np.float32(math.inf) if near[column] <= limit else costs[column]


@kernel
def _coarse_transform(
    sources: NDArray[np.uint8],
    lowest: int,
    upward: Any,
    along: Any,
    kind: NDArray[np.uint8],
    squares: NDArray[np.float32],
) -> None:
    """`sideways` has each column's squared gaps to the source columns from its `lefts` on."""
    (rows, row_bands, below, line), (column_bands, lefts, sideways) = upward, along
    (height, width), span = sources.shape, len(sideways) // len(lefts)
    nearest, highest, source = below[-1], below[-2], np.uint8(lowest)
    nearest[:], done = -_FAR, 0
    for row in range(len(rows)):
        for j in range(done, row_bands[row, 1]):
            marks, done = sources[j], j + 1
            for i in range(width):
                nearest[i] = np.int32(j) if marks[i] >= source else nearest[i]
        under = below[row]
        for i in range(width):
            under[i] = nearest[i]
    nearest[:], done = _FAR, height
    for row in range(len(rows) - 1, -1, -1):
        y, under, first, last = rows[row], below[row], row_bands[row, 0], row_bands[row, 1]
        for j in range(done - 1, first - 1, -1):
            marks, done = sources[j], j
            for i in range(width):
                nearest[i] = np.int32(j) if marks[i] >= source else nearest[i]
        for i in range(width):
            gap = min(y - under[i] - 1.0, nearest[i] - y)
            line[i], highest[i] = 0.0 if under[i] >= first else gap * gap, 0
        for j in range(first, last):
            marks = sources[j]
            for i in range(width):
                highest[i] = max(highest[i], np.int32(marks[i]))
        for column, left in enumerate(lefts):
            best, own = load(line, left) + load(sideways, column * span), 0
            for i in range(WIDTH, span, WIDTH):
                best = least(best, load(line, left + i) + load(sideways, column * span + i))
            square = smallest(best)
            for i in range(column_bands[column, 0], 0 if square else column_bands[column, 1]):
                own = max(own, highest[i])
            squares[row, column], kind[row, column] = square, own
