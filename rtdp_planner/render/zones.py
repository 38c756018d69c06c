"""Where a picture puts the labels of zones and the arrows of lanes."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.mapping.directions import NAMES
from rtdp_planner.mapping.masks import LANE_STEP, forbidden_moves

SPEED, LANE, SLIP = "#d98a00", "#0b7a5b", "#2a9fd6"

_MOST_LABELS = 24
_ARROWS_ACROSS = 22


def zone_labels(cells: NDArray[Any]) -> list[tuple[int, int, float]]:
    """The row, column and value of the innermost pixel of each of the largest zones."""
    from scipy import ndimage

    found = []
    values, areas = np.unique(cells[np.isfinite(cells)], return_counts=True)
    for value in values[np.argsort(-areas)[:_MOST_LABELS]]:
        zones = ndimage.label(cells == value)[0]
        for number, window in enumerate(ndimage.find_objects(zones), 1):
            if zones[window].size > cells.size / 4000:
                depth = ndimage.distance_transform_cdt(np.pad(zones[window] == number, 1))
                deepest = np.argwhere(depth == depth.max())
                row, column = deepest[np.abs(deepest - deepest.mean(axis=0)).sum(axis=1).argmin()]
                place = row - 1 + window[0].start, column - 1 + window[1].start
                found.append((-np.count_nonzero(depth), *place, float(value)))
    return [(row, column, value) for _, row, column, value in sorted(found)[:_MOST_LABELS]]


def lane_arrows(lanes: NDArray[np.uint8]) -> NDArray[np.float64]:
    """Rows, columns and bearings, in the grid's axes: one for each lane in each square block."""
    side, arrows = math.ceil(max(lanes.shape) / _ARROWS_ACROSS), []
    for direction, bits in enumerate(forbidden_moves(0.0)[LANE_STEP::LANE_STEP][: len(NAMES)]):
        row, column = np.nonzero(lanes == bits)
        block = np.unique(row // side * lanes.shape[1] + column // side, return_inverse=True)[1]
        counts = np.bincount(block)
        middles = [np.bincount(block, along) / counts for along in (row, column)]
        bearings = np.full(len(counts), direction * math.tau / len(NAMES))
        arrows.append(np.array([*middles, bearings])[:, 3 * counts >= counts.max(initial=0)])
    return np.hstack(arrows)
