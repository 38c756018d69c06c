"""How the heading wave stores its values: a page for each heading of each tile that has any."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, subroutine
from rtdp_planner.jit.simd import load, store
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.models.heading.model import HeadingModel
from rtdp_planner.models.runs import LINE

SHIFT = LINE.bit_length() - 1
PAGE = LINE * (LINE + 1)
"""The spare line puts the same row of different pages in different parts of the cache."""
BLANK = PAGE
"""The page that is all unknown. The one before it is only a margin for loads."""
UNKNOWN = np.float32(1e37)
"""Stands for no value. It is finite, so that a probability of 0 can multiply it."""
LARGEST = np.float32(1e15)
"""A backup above this has met an unknown."""


class Tiling(NamedTuple):
    """Tiles of `LINE` rows and columns of the lattice, inside a border that no move can cross.

    They are numbered column by column, so the lines of a column of tiles are numbered in order.
    """

    height: int
    width: int
    border: int
    headings: int
    stride: int

    @classmethod
    def of(cls, model: HeadingModel) -> "Tiling":
        steps, (rows, stride) = model.lattice.steps, model.weights.shape
        border = int(np.abs(steps[..., :2]).max()) // LINE + 1
        height, width = math.ceil(rows / LINE) + 2 * border, stride // LINE + 2 * border
        return cls(height, width, border, len(steps), stride)

    def tiles_in(self, box: Box) -> NDArray[np.int64]:
        """The rows of tiles that overlap a box of the lattice."""
        rows = np.arange(box.row0 // LINE, -(-box.row1 // LINE)) + self.border
        columns = np.arange(box.column0 // LINE, -(-box.column1 // LINE)) + self.border
        return np.add.outer(rows, columns * self.height)


class Pages(NamedTuple):
    """The tables are by tile and heading, and say where in the pool a page begins."""

    directory: NDArray[np.int64]
    owned: NDArray[np.int64]
    """The page that may be written to, or 0. Any other in `directory` is shared."""
    pool: NDArray[Any]
    used: NDArray[np.int64]
    """One number: how much of the pool is taken."""


@inline
def locate(tiling: Tiling, row: Any, heading: Any, column: Any) -> tuple[Any, Any]:
    """A state's entry in a directory and its place in the page, or those of arrays of states."""
    tile = ((column >> SHIFT) + tiling.border) * tiling.height + (row >> SHIFT) + tiling.border
    return tile * tiling.headings + heading, (row & LINE - 1) * LINE + (column & LINE - 1)


@inline
def corner(tiling: Tiling, tile: Any) -> tuple[Any, Any]:
    """A tile's first row and column, or those of an array of tiles."""
    column, row = divmod(tile, tiling.height)
    return (row - tiling.border) * LINE, (column - tiling.border) * LINE


@inline
def reserved(pages: Pages, table: NDArray[np.int64], entry: int) -> int:
    """The page that a table holds, which is taken from the pool if there is none yet."""
    if not table[entry]:
        table[entry] = pages.used[0]
        pages.used[0] += PAGE
    return int(table[entry])


@subroutine
def writable(pages: Pages, entry: int) -> int:
    """An entry's own page, with the values that it has now."""
    page, shared = reserved(pages, pages.owned, entry), pages.directory[entry]
    for first in range(0, LINE * LINE if page != shared else 0, LINE):
        store(pages.pool, page + first, load(pages.pool, shared + first))
    pages.directory[entry] = page
    return page
