"""Adaptive RTDP (Barto, Bradtke and Singh, 1995): plan on the slip that has been seen so far."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.calibration.masks import percent
from rtdp_planner.calibration.moves import Moves
from rtdp_planner.calibration.observer import Observer, Timed
from rtdp_planner.calibration.survey import Estimate, Survey
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.planner import Planner

_PRIOR_MOVES = 300.0
"""The configured slip counts for as much as this many moves."""
_POSE_LAG = 2.0  # seconds for which a command waits for the pose that follows it
_MEMORY = 20.0  # crossings of a tile
# Each change of the mask costs a repair, so a value moves by this many points and this share.
_LEAST_POINTS, _LEAST_SHARE = 2, 0.25


class Lesson(NamedTuple):
    """What has been learnt so far."""

    estimate: Estimate
    jumps: int
    mask: OccupancyMap | None
    """As the planner has it; None until the first change. It is the same object until the next."""


class Adapter:
    """Keeps a planner's slip mask in step with the robot's moves, for one grid and one motion.

    The planner's slip mask at the outset stands wherever the robot has not learnt better.
    """

    def __init__(self, planner: Planner) -> None:
        grid, settings, given = planner.grid, planner.settings, planner.terrain.slip
        self._planner, self._grid, self._prior = planner, grid, settings.slip
        self._survey = Survey(grid, _MEMORY * max(0.5 / grid.resolution, 5.0))
        moves = Moves(settings.motion, grid.resolution, grid.origin[2])
        self._observer = Observer(moves, self._survey)
        self._waiting: list[Timed] = []
        self._mask: OccupancyMap | None = None
        self._given = np.zeros(grid.data.shape, np.int8)
        if given is not None:
            self._given = percent(given) * (given != np.float32(settings.slip))
            # A saved mask has the usual slip everywhere, and that is the prior, not a patch.
            if self._given.all():
                usual = int(np.bincount(self._given.ravel()).argmax())
                self._prior, self._given = usual / 100, self._given * (self._given != usual)
        self._usual = int(percent(self._prior))
        self._tiles: dict[tuple[int, int], int] = {}
        """In percent; 0 for the usual slip in a place where the given mask has another."""

    def learn(self, poses: Sequence[Timed], commands: Sequence[Timed]) -> Lesson:
        """Take in what has happened since the last call. The next plan does the repair."""
        commands, last = [*self._waiting, *commands], poses[-1][0] if poses else -np.inf
        self._waiting = [entry for entry in commands if 0.0 <= entry[0] - last < _POSE_LAG]
        self._observer.replay(poses, (entry for entry in commands if entry[0] < last))
        estimate = self._survey.estimate(self._prior, _PRIOR_MOVES)
        if self._revise(estimate):
            self._mask = self._painted()
            self._planner.set_mask("slip", self._mask)
        return Lesson(estimate, self._observer.jumps, self._mask)

    def _revise(self, estimate: Estimate) -> bool:
        """Says whether the estimates have moved enough to be worth a repair."""
        usual = int(percent(estimate.slip))
        tiles = {
            (row, column): 0
            for row, column in estimate.cleared.tolist()
            if self._window(self._given, row, column).any()
        }
        for (row, column), value in zip(
            estimate.patches.tolist(), percent(estimate.patch_slips).tolist(), strict=True
        ):
            old = self._tiles.get((row, column), 0)
            tiles[row, column] = value if not old or _differs(old, value) else old
        moved = _differs(self._usual, usual) and abs(usual - self._usual) > 200 * estimate.error
        if tiles == self._tiles and not moved:
            return False
        self._tiles, self._usual = tiles, usual if moved else self._usual
        return True

    def _painted(self) -> OccupancyMap:
        data = self._given.copy()
        for (row, column), value in self._tiles.items():
            self._window(data, row, column)[...] = value
        data[data == 0] = self._usual
        return OccupancyMap(data, self._grid.resolution, self._grid.origin)

    def _window(self, cells: NDArray[np.int8], row: int, column: int) -> NDArray[np.int8]:
        side = self._survey.cells
        rows, columns = (slice(max(k * side, 0), max((k + 1) * side, 0)) for k in (row, column))
        return cells[rows, columns]


def _differs(old: int, new: int) -> bool:
    return abs(new - old) >= max(_LEAST_POINTS, _LEAST_SHARE * old)
