"""Which cells of a grid some polygons cover, exactly, in time that follows their outlines."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import MapError
from rtdp_planner.mapping.occupancy import Box, OccupancyMap

Rings = Sequence[NDArray[np.float64]]
"""A polygon's outline and then its holes, each as rows of x, y that end where they began."""

MAX_ROW_CROSSINGS = 2_000_000

_SLIVER = 1e-6  # cells; a thinner overlap is rounding


def edges_of(polygons: Sequence[Rings], grid: OccupancyMap) -> NDArray[np.float64]:
    """Columns of u0, v0, u1, v1 in cells, with v0 <= v1, and the polygon's index."""
    rings = [(index, ring) for index, polygon in enumerate(polygons) for ring in polygon]
    owners = np.repeat([index for index, _ in rings], [len(ring) - 1 for _, ring in rings])
    starts = grid.to_grid(*np.concatenate([ring[:-1] for _, ring in rings]).T)
    ends = grid.to_grid(*np.concatenate([ring[1:] for _, ring in rings]).T)
    return np.where(starts[1] <= ends[1], [*starts, *ends, owners], [*ends, *starts, owners])


def bounding_box(edges: NDArray[np.float64], within: Box) -> Box | None:
    """The part of a box outside which the polygons cover nothing. Refuses too long an outline."""
    u, v = edges[0:4:2], edges[1:4:2]
    crossings = int(np.diff(v.clip(within.row0, within.row1), axis=0).sum())
    if crossings > MAX_ROW_CROSSINGS:
        raise MapError(
            f"the zones' outlines cross {crossings:,} rows of cells, and the limit is "
            f"{MAX_ROW_CROSSINGS:,} for each kind; simplify them"
        )
    sides = np.floor(v.min()), np.ceil(v.max()), np.floor(u.min()), np.ceil(u.max())
    return within.overlap(Box(*map(int, sides)))


def centres_inside(edges: NDArray[np.float64], box: Box) -> NDArray[np.bool_]:
    """The cells of a box whose centres are in one of the polygons."""
    firsts, ends = np.ceil(edges[1:4:2] - 0.5)
    rows, (u0, v0, u1, v1, owners) = _by_row(edges, firsts, ends, box)
    u = u0 + (u1 - u0) * (rows + 0.5 - v0) / (v1 - v0)
    order = np.lexsort((u, rows, owners))
    columns = np.ceil(u[order] - 0.5)
    return _filled(rows[order][::2], columns[::2], columns[1::2], box)


def outlines_through(edges: NDArray[np.float64], box: Box) -> NDArray[np.bool_]:
    """The cells of a box that an edge passes through, and does not merely touch."""
    firsts, ends = np.floor(edges[1] + _SLIVER), np.ceil(edges[3] - _SLIVER)
    rows, (u0, v0, u1, v1, _) = _by_row(edges, firsts, ends, box)
    rise = np.where(v1 > v0, v1 - v0, 1.0)
    low = np.where(v0 < rows, u0 + (u1 - u0) * (rows - v0) / rise, u0)
    high = np.where(v1 > rows + 1, u0 + (u1 - u0) * (rows + 1 - v0) / rise, u1)
    left, right = np.minimum(low, high), np.maximum(low, high)
    return _filled(rows, np.floor(left + _SLIVER), np.ceil(right - _SLIVER), box)


def _by_row(
    edges: NDArray[np.float64], firsts: NDArray[Any], ends: NDArray[Any], box: Box
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Each row of the box from an edge's first up to its end, and that edge."""
    firsts, ends = (rows.clip(box.row0, box.row1).astype(np.int64) for rows in (firsts, ends))
    counts = (ends - firsts).clip(0)
    rows = np.arange(counts.sum()) + np.repeat(firsts + counts - counts.cumsum(), counts)
    return rows, np.repeat(edges, counts, axis=1)


def _filled(
    rows: NDArray[np.int64], firsts: NDArray[Any], ends: NDArray[Any], box: Box
) -> NDArray[np.bool_]:
    """Flags over a box, set in some runs of columns, which may overlap."""
    height, width = box.shape
    offsets = (rows - box.row0) * width - box.column0
    firsts, ends = (
        np.sort(columns.clip(box.column0, box.column1).astype(np.int64) + offsets)
        for columns in (firsts, np.maximum(firsts, ends))
    )
    firsts[1:] = np.maximum(firsts[1:], ends[:-1])
    lengths = np.diff(np.column_stack([firsts, ends]).ravel(), prepend=0, append=height * width)
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(box.shape)
