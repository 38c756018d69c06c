"""The model's own moves on an open floor, with which a robot's moves are compared."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from rtdp_planner.errors import InputError
from rtdp_planner.mapping.directions import NAMES
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.planner import Planner
from rtdp_planner.settings import Settings

_HALF = 12  # cells from the middle of the floor to its edge, which no move reaches
_SLIP = 0.5
_BEARINGS = 64


class Move(NamedTuple):
    """One outcome, in the map frame."""

    shift: complex
    yaw: float
    probability: float


class Moves:
    """For one motion model, on cells of some size whose axes are turned by `yaw`."""

    def __init__(self, motion: str, cell_size: float, yaw: float = 0.0) -> None:
        self.cell_size, self.has_heading = cell_size, motion == "heading"
        floor = OccupancyMap(np.zeros((2 * _HALF + 1,) * 2, np.int8), cell_size, (0.0, 0.0, yaw))
        settings = Settings(
            motion=motion, slip=_SLIP, robot_radius=0.0, heuristic="zero", allow_reverse=True
        )
        self._planner, self._middle = Planner(floor, settings), floor.centre(_HALF, _HALF)
        self._known: dict[tuple[str, int], list[Move]] = {}
        if self.has_heading:
            ahead = [self.of("forward", k * math.tau / _BEARINGS) for k in range(_BEARINGS)]
        else:
            ahead = [self.of(name, 0.0) for name in NAMES]
        table = sorted({_scatter(moves) for moves in ahead if moves})
        bearings, lengths, variances = np.transpose(table)
        around = np.arange(_BEARINGS) * math.tau / _BEARINGS + yaw
        columns = (np.interp(around, bearings, y, period=math.tau) for y in (lengths, variances))
        self._yaw, self._scatters = yaw, np.column_stack(list(columns)).tolist()
        self.shortest = float(lengths.min())

    def of(self, action: str, yaw: float) -> list[Move]:
        """An action's outcomes, the intended first; none if the model lacks the action."""
        key = action, round(yaw / math.tau * _BEARINGS) % _BEARINGS if self.has_heading else 0
        if key not in self._known:
            try:
                outcomes = self._planner.outcomes((*self._middle, yaw), action)
            except InputError:
                return []
            self._known[key] = [
                Move(complex(x, y) - complex(*self._middle), turned, chance)
                for chance, (x, y, turned), _ in outcomes
            ]
        return self._known[key]

    def scatter(self, bearing: float) -> list[float]:
        """The length of a move toward a bearing, and the mean square that a slip puts it aside."""
        return self._scatters[round((bearing - self._yaw) / math.tau * _BEARINGS) % _BEARINGS]


def _scatter(moves: list[Move]) -> tuple[float, float, float]:
    length, bearing = cmath.polar(moves[0].shift)
    aside = sum(m.probability * (m.shift * cmath.rect(1.0, -bearing)).imag ** 2 for m in moves)
    return bearing, length, aside / _SLIP
