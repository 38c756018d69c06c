"""An exact Euclidean distance transform, cut off at a reach, and inflation on top of it.

The transform is separable (Saito and Toriwaki, 1994): first the distance to a source along
each column, then the least of that squared plus the sideways offset squared. With a cut-off both
passes are loops over whole rows without branches, which the compiler vectorises.
"""

import math
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import SettingsError
from rtdp_planner.jit.decorators import kernel
from rtdp_planner.settings.planning import Settings

MAX_REACH = 512
"""The most cells that robot_radius + clearance_distance may span."""

# Relative. Makes "within" hold at exactly the radius, also for a radius that was a float32.
_ROUNDING = 1e-6


class Kind(IntEnum):
    """What a cell is to the planner. Where several apply, the highest wins."""

    FREE = 0
    INFLATED = 1
    KEEPOUT = 2
    UNKNOWN = 3
    OCCUPIED = 4


class Inflation:
    """The blocked band and the clearance weight, tabulated by squared distance in cells."""

    def __init__(self, settings: Settings, resolution: float) -> None:
        radius, fade = settings.blocked_radius, settings.clearance_distance
        self.clearance_reach = int((radius + fade) / resolution * (1 + _ROUNDING))
        if self.clearance_reach > MAX_REACH:
            raise SettingsError(
                f"robot_radius + clearance_distance is {radius + fade:g} m, over {MAX_REACH} cells "
                f"of {resolution:g} m; reduce them, or raise resolution"
            )
        self.blocked = int((radius / resolution * (1 + _ROUNDING)) ** 2)
        self.reach = self.clearance_reach if settings.clearance_weight else math.isqrt(self.blocked)
        metres = np.sqrt(np.arange((self.reach + 1) ** 2 + 1)) * resolution
        nearness = np.clip(1 - (metres - radius) / fade, 0, 1) if fade else 0 * metres
        self.weights = (1 + settings.clearance_weight * nearness**2).astype(np.float32)
        self.weights[: self.blocked + 1] = np.inf

    def apply(self, sources: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
        """The kinds and weights inside a window of kinds that has a margin of `reach` cells."""
        squares = squared_distances(sources, self.reach)
        kind, weight = np.empty(squares.shape, np.uint8), np.empty(squares.shape, np.float32)
        _inflate(sources, squares, self.reach, self.blocked, self.weights, kind, weight)
        return kind, weight


def squared_distances(sources: NDArray[np.uint8], reach: int) -> NDArray[np.int32]:
    """Squared cells to the nearest non-zero cell, capped at (reach + 1) squared.

    `sources` has a margin of `reach` cells on each side, and the answer has none.
    """
    height, width = sources.shape
    squares = np.empty((height - 2 * reach, width - 2 * reach), np.int32)
    _transform(
        sources, reach, np.empty(sources.shape, np.int16), np.empty(width, np.int32), squares
    )
    return squares


@kernel
def _transform(
    sources: NDArray[np.uint8],
    reach: int,
    upright: NDArray[np.int16],
    line: NDArray[np.int32],
    squares: NDArray[np.int32],
) -> None:
    height, width = sources.shape
    far, one = np.int16(reach + 1), np.int16(1)
    for column in range(width):
        upright[0, column] = 0 if sources[0, column] else far
    for row in range(1, height):
        here, below, marks = upright[row], upright[row - 1], sources[row]
        for column in range(width):
            grown = min(np.int16(below[column] + one), far)
            here[column] = np.int16(0) if marks[column] else grown
    for row in range(height - 2, reach - 1, -1):
        here, above = upright[row], upright[row + 1]
        for column in range(width):
            here[column] = min(here[column], np.int16(above[column] + one))

    for row in range(squares.shape[0]):
        here, best = upright[row + reach], squares[row]
        for column in range(width):
            line[column] = np.int32(here[column]) * np.int32(here[column])
        middle = line[reach:]
        for column in range(len(best)):
            best[column] = middle[column]
        for offset in range(1, reach + 1):
            left, right = line[reach - offset :], line[reach + offset :]
            sideways = np.int32(offset * offset)
            for column in range(len(best)):
                nearer = np.int32(min(left[column], right[column]) + sideways)
                best[column] = min(best[column], nearer)


@kernel
def _inflate(
    sources: NDArray[np.uint8],
    squares: NDArray[np.int32],
    reach: int,
    blocked: int,
    weights: NDArray[np.float32],
    kind: NDArray[np.uint8],
    weight: NDArray[np.float32],
) -> None:
    limit = np.int32(blocked)
    for row in range(squares.shape[0]):
        marks, near = sources[row + reach][reach:], squares[row]
        kinds, costs = kind[row], weight[row]
        for column in range(len(near)):
            kinds[column] = max(marks[column], np.uint8(near[column] <= limit))
        for column in range(len(near)):
            costs[column] = weights[np.uint32(near[column])]
