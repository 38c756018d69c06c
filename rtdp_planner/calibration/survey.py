"""Slips counted in tiles of the floor, and what they say: the usual slip, and worse places."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.mapping.masks import MAX_SLIP
from rtdp_planner.mapping.occupancy import OccupancyMap

_TILE = 0.5  # metres
# A patch is this many standard errors, this many times and this much above the usual slip.
_SIGMAS, _RATIO, _EXCESS = 4.0, 1.5, 0.03
_FEW_MOVES = 3.0
# A tile's key is row * _SPAN + column, which numpy can sort and search.
_SPAN = 1 << 31
_AROUND = np.add.outer(np.arange(-1, 2) * _SPAN, np.arange(-1, 2)).ravel()

Keys = NDArray[np.int64]
Floats = NDArray[np.float64]


class Estimate(NamedTuple):
    """Tiles are rows of row, column, counted from the map's origin."""

    slip: float
    """Outside the patches."""
    error: float
    """Its standard error."""
    moves: float
    patches: NDArray[np.int64]
    patch_slips: Floats
    cleared: NDArray[np.int64]
    """Tiles that have been crossed often, and are no worse than usual."""


class Survey:
    """`frame` gives the planning grid's origin and cell size. A tile is a whole number of cells.

    A tile that holds `memory` moves forgets the older ones, so that the counts follow the floor.
    """

    def __init__(self, frame: OccupancyMap, memory: float = math.inf) -> None:
        self.frame, self._memory = frame, memory
        self.cells = max(round(_TILE / frame.resolution), 1)
        """Along a tile's side."""
        self._tiles: dict[int, list[float]] = {}

    def add(self, place: complex, slips: float, moves: float) -> None:
        column, row = (u // self.cells for u in self.frame.to_grid(place.real, place.imag))
        if max(abs(row), abs(column)) < _SPAN // 4:
            tile = self._tiles.setdefault(int(row) * _SPAN + int(column), [0.0, 0.0, 0.0])
            kept = min(self._memory / (tile[1] + moves), 1.0)
            tile[:] = (kept * (a + b) for a, b in zip(tile, (slips, moves, slips**2), strict=True))

    def estimate(self, prior: float = 0.0, prior_moves: float = 0.0) -> Estimate:
        """`prior` counts as the slip of so many moves made on the usual floor."""
        keys = np.array(sorted(self._tiles), np.int64)
        counts = np.reshape([self._tiles[key] for key in keys.tolist()], (-1, 3))
        assumed = prior_moves * np.array([prior, 1.0, prior])
        usual, worse = np.ones(len(keys), bool), np.zeros(len(keys), bool)
        for _ in range(3):
            worse = _significantly_worse(keys, counts, assumed + counts[usual].sum(axis=0))
            usual = _near(keys, keys[worse], np.ones((worse.sum(), 1)))[:, 0] == 0
            if not usual.any():
                usual = ~worse
        slips, moves, squares = assumed + counts[usual].sum(axis=0)
        slip = slips / moves if moves else 0.0
        # Moves in one place resemble each other, so the variance between tiles may be the larger.
        by_tile = ((counts[usual, 0] - slip * counts[usual, 1]) ** 2).sum()
        error = math.sqrt(max(by_tile, squares - slip * slips, 0.0)) / moves if moves else math.inf
        # Floor beside a patch is taken to be as bad, until the robot has been there.
        beside = np.setdiff1d(np.add.outer(keys[worse], _AROUND), keys[counts[:, 1] >= _FEW_MOVES])
        patches = np.union1d(keys[worse], beside)
        pooled = _near(patches, keys[worse], counts[worse])
        return Estimate(
            slip=min(max(float(slip), 0.0), MAX_SLIP),
            error=float(error),
            moves=float(counts[:, 1].sum()),
            patches=_tiles(patches),
            patch_slips=np.minimum(pooled[:, 0] / pooled[:, 1], MAX_SLIP),
            cleared=_tiles(keys[usual & (counts[:, 1] >= 5 * self.cells + 25)]),
        )


def _significantly_worse(keys: Keys, counts: Floats, totals: Floats) -> NDArray[np.bool_]:
    """A likelihood ratio test on each tile with its neighbours, scaled by the counts' spread."""
    if not len(keys):
        return np.zeros(0, bool)
    slip = max(totals[0] / totals[1], 1e-3)
    spread = max(totals[2] / totals[0] - slip, slip) if totals[0] > 0.0 else 1.0
    slips, moves, _ = _near(keys, keys, counts).T
    rate = np.maximum(slips / moves, slip)
    deviance = 2.0 * moves * (rate * np.log(rate / slip) - (rate - slip)) / spread
    high = (deviance >= _SIGMAS**2) & (rate >= max(_RATIO * slip, slip + _EXCESS))
    return high & (counts[:, 0] >= counts[:, 1] * (slip + rate) / 2.0)


def _near(places: Keys, keys: Keys, counts: Floats) -> Floats:
    """For each place, the sum of the counts in the three by three tiles around it."""
    sums = np.zeros((len(places), counts.shape[1]))
    for offset in _AROUND if len(keys) else ():
        found = np.minimum(keys.searchsorted(places + offset), len(keys) - 1)
        sums += counts[found] * (keys[found] == places + offset)[:, None]
    return sums


def _tiles(keys: Keys) -> NDArray[np.int64]:
    rows, columns = np.divmod(keys + _SPAN // 2, _SPAN)
    return np.column_stack([rows, columns - _SPAN // 2])
