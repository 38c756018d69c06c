"""The cells that each move of a lattice must find clear."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import SettingsError
from rtdp_planner.mapping.directions import STEPS
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.models.escape import Moves
from rtdp_planner.models.footprint import DEEPEST, swept_gaps
from rtdp_planner.models.heading.lattice import HEADINGS, MOVES, REVERSE, STAND, Lattice

LONGEST_RUN = 255

_LARGEST_BODY = 119
"""In cells or their parts, from the centre."""
_MOST_PARTS = 4


class Sweeps:
    """Runs of cells, relative to the start's, in layers that are laid out as the states are.

    The layers say where the centre may be, then where it may go each way if there are lanes, and
    then where the body may be. Each cell or part between one state and the next has its own.
    """

    def __init__(self, lattice: Lattice, terrain: Terrain) -> None:
        settings, resolution = terrain.settings, terrain.grid.resolution
        self._lattice, self._resolution, pitch = lattice, resolution, lattice.pitch
        self._corners = np.array(settings.corners).reshape(-1, 2) / resolution
        self._padding = settings.footprint_padding / resolution
        body = np.hypot(*self._corners.T).max() + self._padding + 0.75 if settings.corners else 0.0
        if body > _LARGEST_BODY:
            raise SettingsError(
                f"the footprint spans {2 * body:.0f} cells of {resolution:g} m; "
                f"set resolution to {1.05 * resolution * body / (_LARGEST_BODY - 2):.2g} or more"
            )
        self._moves = [m for m in range(MOVES + 1) if m != REVERSE or settings.allow_reverse]
        self._lines = {
            key: lattice.centre_line(*key)
            for key in product(range(len(lattice.steps)), self._moves)
        }
        self.longest = max(int(np.abs(line).max()) for line in self._lines.values()) + 1
        """The centre goes fewer cells than this along either axis."""
        self.reach = math.ceil((body + self.longest) / pitch) * pitch
        """No span goes more cells than this from the start's."""
        parts = math.ceil(resolution / terrain.given.resolution - 1e-6)
        self.parts = max(min(parts, int(_LARGEST_BODY / (body + 1)), _MOST_PARTS), 1)
        """The body is checked against so many parts of a cell's side."""
        self._lanes = len(STEPS) * (terrain.lanes is not None)
        self._gaps: dict[tuple[int, int], NDArray[np.float64]] = {}
        spans = np.array([(*key, *span) for key in self._lines for span in self._spans(*key)])
        codes, tests = np.unique(spans[:, 2] << 8 | spans[:, 5], return_inverse=True)
        self.tests = np.column_stack(np.divmod(codes, 1 << 8))
        """Rows of a layer, and a length that must be clear in it."""
        self.spans = np.column_stack([tests, spans[:, 3:5]])
        """Rows of test, row and column."""
        moves = np.arange(len(lattice.steps) * (MOVES + 1) + 1)
        self.ends = (spans[:, :2] @ (MOVES + 1, 1)).searchsorted(moves)
        """By heading and move, where its spans begin. A move that the robot lacks has none."""

    def gaps(self, heading: int, move: int) -> NDArray[np.float64]:
        """How near, in cells, the footprint comes to each part of a cell within `reach`."""
        quarters = heading % HEADINGS // 4
        first = heading - 4 * quarters
        if (first, move) not in self._gaps:
            parts, size = self.parts, (2 * self.reach + 1) * self.parts
            poses = self._lattice.poses(first, move) * (parts, parts, 1)
            deepest = 0.0 if self._lattice.radius else DEEPEST * parts  # For the escape search.
            gaps = swept_gaps(self._corners * parts, poses, size, self._padding * parts, deepest)
            self._gaps[first, move] = gaps / parts
        return np.rot90(self._gaps[first, move], -quarters)

    def covered(self, heading: int, move: int) -> NDArray[np.bool_]:
        """Those of `gaps` that must be clear."""
        # Rounding must not let a move end in a pose that STAND refuses.
        return self.gaps(heading, move) <= self._padding + (1e-9 if move == STAND else 1e-5)

    @cached_property
    def escape_moves(self) -> Moves:
        """The slow moves, as the escape search takes them."""
        shape, longest = (HEADINGS, MOVES + 1), max(map(len, self._lines.values()))
        steps, costs = np.zeros((*shape, 3), np.int64), np.full(shape, math.inf)
        lines, bodies = np.zeros((*shape, longest, 2), np.int64), {}
        steps[:, :MOVES], steps[:, STAND, 2] = self._lattice.steps, range(HEADINGS)
        for key, line in self._lines.items():
            lines[key] = line + line[-1:] * (longest - len(line))
            costs[key] = 0.0 if key[1] == STAND else self._lattice.slow[key]
            if len(self._corners):
                cells = np.argwhere(self.covered(*key))
                bodies[key] = cells[self.gaps(*key)[tuple(cells.T)].argsort()]
        size = max(map(len, bodies.values())) + 1 if bodies else 0
        body, gaps = np.zeros((*shape, size, 2), np.int64), np.full((*shape, size), self._padding)
        for key, cells in bodies.items():
            body[key][: len(cells)] = cells - self.reach * self.parts
            gaps[key][: len(cells)] = self.gaps(*key)[tuple(cells.T)]
        # Measured from inside the outline, since the pose is known only to a cell.
        rooms = np.maximum(gaps - DEEPEST, 0.0) * self._resolution
        return Moves(steps, costs, lines, self.reach, self.parts, body, rooms)

    def _spans(self, heading: int, move: int) -> Iterator[tuple[int, ...]]:
        line, pitch = self._lines[heading, move], self._lattice.pitch
        middle = int(np.abs(line).max())
        cells = np.zeros((2 * middle + 1,) * 2, bool)
        cells[middle, middle] = True
        for (row, column), (up, right) in pairwise(line):
            # As in the grid models, a diagonal needs the two cells beside it.
            for y, x in ((up, right), (row, right), (up, column)):
                cells[middle + y, middle + x] = True
            if self._lanes:
                yield _span(
                    1 + STEPS.index((up - row, right - column)), pitch, pitch, row, column, 1
                )
        yield from (_span(0, pitch, pitch, *run) for run in _runs(cells, middle))
        if len(self._corners):
            for run in _runs(self.covered(heading, move), self.reach * self.parts):
                yield _span(1 + self._lanes, pitch, pitch * self.parts, *run)


def _span(kind: int, pitch: int, side: int, row: int, column: int, length: int) -> tuple[int, ...]:
    return kind * pitch**2 + row % side * side + column % side, row // side, column // side, length


def _runs(cells: NDArray[np.bool_], middle: int) -> Iterator[tuple[int, int, int]]:
    """The row and first column of each run, counted from the middle, and its length."""
    rows, edges = np.nonzero(np.diff(cells, axis=1, prepend=False, append=False))
    for row, first, end in zip(
        *(each.tolist() for each in (rows[::2], edges[::2], edges[1::2])), strict=True
    ):
        for column in range(first, end, LONGEST_RUN):
            yield row - middle, column - middle, min(end - column, LONGEST_RUN)
