"""A plan's path: its cells made smooth, on the same side of each obstacle as the last path."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.geometry import wrapped
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.mapping.snapshot import Snapshot
from rtdp_planner.models.smoothing import Field, Points, in_cells, smoothed
from rtdp_planner.settings import Settings

Rows = NDArray[np.float64]

_MARGIN = 1.0
"""Metres beyond the box of its cells that a path may go."""
_REJOIN = 0.5
"""Metres from the last path within which the robot may stay with it."""
_SWITCH_COST, _SWITCH_SHARE = 0.3, 0.01
"""Another way must be cheaper than the last by so many metres, and this share of its cost."""
_NO_SLIPS, _NO_LANES = np.empty((0, 0), np.float32), np.empty((0, 0), np.uint8)


class _Earlier(NamedTuple):
    path: Rows
    end: list[float]
    snapshot: int


class PathMaker:
    """Remembers the last paths that were read. `make` may be called later, on any thread."""

    def __init__(self, grid: OccupancyMap, settings: Settings) -> None:
        self._grid, self._settings = grid, settings
        self._earlier: deque[_Earlier] = deque(maxlen=8)

    def make(self, cells: Rows, escape: int, snapshot: Snapshot) -> Rows:
        """The first `escape` rows stay as they are, and so do both ends."""
        route, last = cells[escape:], self._last_to(cells[-1].tolist())
        edited = last is None or last.snapshot != snapshot.number
        if len(route) < 2:
            return cells
        if self._settings.has_heading:
            path = _in_steps(cells, self._grid.resolution)
            rest = self._rest(last.path, path[0], 2.0 * self._grid.resolution) if last else None
            # Only the model can check a footprint, so the last path holds until the next edit.
            if rest is not None and not (edited or escape):
                facing = abs(wrapped(rest[1, 2] - path[0, 2])) < 0.3
                path = (
                    rest
                    if facing and self._keeps(rest, path, *map(_length, (rest, path)))
                    else path
                )
        else:
            rest = self._rest(last.path, route[0], _REJOIN) if last else None
            path = self._smooth(route, rest, snapshot, edited)
            path = np.concatenate([cells[:escape], path]) if escape else path
        self._earlier.append(_Earlier(path.copy(), path[-1].tolist(), snapshot.number))
        return path

    def _last_to(self, end: list[float]) -> _Earlier | None:
        return next((each for each in reversed(self._earlier.copy()) if each.end == end), None)

    def _rest(self, path: Rows, start: Rows, within: float) -> Rows | None:
        """From the start onto a path, at a slant; None unless it is `within` metres of it."""
        gaps = np.hypot(path[:, 0] - start[0], path[:, 1] - start[1])
        nearest = int(gaps.argmin())
        # By distance and not by rows, or a path would lose rows each time a standing robot asks.
        beyond = gaps[nearest + 1 :] > 2.0 * gaps[nearest]
        ahead = path[nearest + 1 + beyond.argmax() :] if beyond.any() else path[:0]
        return np.vstack([start, ahead]) if gaps[nearest] <= within and len(ahead) else None

    def _keeps(self, old: Rows, new: Rows, old_cost: float, new_cost: float) -> bool:
        """Whether the old path goes another way than the new, and is nearly as good."""
        if old_cost > new_cost * (1.0 + _SWITCH_SHARE) + _SWITCH_COST:
            return False
        shares = np.linspace(0.0, 1.0, 33)[:, None]
        samples = old[(shares * (len(old) - 1)).astype(np.int64), :2]
        near = (shares * len(new) + np.arange(-12, 13)).astype(np.int64).clip(0, len(new) - 1)
        gaps = np.hypot(*(samples - new[near, :2]).T).min(axis=0)
        return bool(gaps.max() > 2.0 * self._grid.resolution)

    def _smooth(self, route: Rows, rest: Rows | None, snapshot: Snapshot, edited: bool) -> Rows:
        grid, settings = self._grid, self._settings
        rows = np.ascontiguousarray(route if rest is None else np.vstack([route, rest]))
        origin, step = complex(*grid.centre(0, 0)), grid.step
        points, box = in_cells(rows, origin, step)
        box = box.grown(math.ceil(_MARGIN / grid.resolution) + 1).overlap(grid.box) or box
        with snapshot.reading(box.grown(1).overlap(grid.box) or box) as (arrays, (row, column)):
            weights, slips, lanes = arrays
            assert weights is not None
            field = Field(
                weights,
                _NO_SLIPS if slips is None else slips,
                _NO_LANES if lanes is None else lanes,
                complex(box.column0 - column - 1e-7, box.row0 - row - 1e-7),
                complex(box.column1 - 1 - column + 1e-7, box.row1 - 1 - row + 1e-7),
                grid.resolution,
                settings.clearance_weight if settings.clearance_distance else 0.0,
                0.5 * settings.slip * settings.bump_cost / grid.resolution,
                settings.clearance_distance,
            )
            if corner := complex(column, row):
                points, origin = points - corner, origin + corner * step

            def in_metres(points: Points) -> Rows:
                path = (points * step + origin)[:, None].view(np.float64)
                path[0], path[-1] = route[0], route[-1]
                return path

            smooth, cost = smoothed(field, points[: len(route)])
            path, old = in_metres(smooth), points[len(route) :]
            if rest is not None and self._keeps(rest, path, 0.0, cost):
                smooth, old_cost = smoothed(field, old, len(old) - 2 if edited else 1)
                if old_cost < math.inf and self._keeps(in_metres(smooth), path, old_cost, cost):
                    path = in_metres(smooth)
        return path


def _length(path: Rows) -> float:
    return float(np.hypot(*np.diff(path[:, :2], axis=0).T).sum())


def _in_steps(poses: Rows, step: float) -> Rows:
    """Poses between those of the heading model, as it sweeps the footprint between them."""
    moves = np.diff(poses, axis=0)
    moves[:, 2] = wrapped(moves[:, 2])
    counts = np.maximum(np.rint(np.hypot(*moves[:, :2].T) / step), 1).astype(np.int64)
    which = np.repeat(np.arange(len(moves)), counts)
    shares = (np.arange(len(which)) - (np.cumsum(counts) - counts)[which]) / counts[which]
    path = np.vstack([poses[which] + shares[:, None] * moves[which], poses[-1]])
    path[1:-1, 2] = wrapped(path[1:-1, 2])
    return path
