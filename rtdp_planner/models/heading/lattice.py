"""The moves from each heading, and the cells that each must find clear.

Headings point at nearby cells, so a straight move ends exactly on a cell's centre
(Pivtoraiko, Knepper and Kelly, "Differentially constrained mobile robot motion planning in
state lattices", 2009). They are 18.4 or 26.6 degrees apart.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import SettingsError
from rtdp_planner.geometry import wrapped
from rtdp_planner.mapping.directions import STEPS
from rtdp_planner.models.escape import Moves
from rtdp_planner.models.footprint import swept_gaps
from rtdp_planner.settings import Settings

HEADINGS = 16
AHEAD, ARC_LEFT, ARC_RIGHT, VEER_LEFT, VEER_RIGHT, CREEP, TURN_LEFT, TURN_RIGHT, REVERSE = range(9)
MOVES = 9
STAND = MOVES
"""Not a move: the pose itself, which needs its own cells clear."""
LONGEST = 8
"""No move goes more cells than this along either axis."""

CENTRE, LANES, BODY = 0, 1, 1 + len(STEPS)
"""What a span must find: a state, no lane against a direction, or no obstacle in a cell's part."""

_MOVE_LENGTH = 0.2
_LARGEST_SPAN = 255
_MOST_PARTS = 4
_TURNS = (0, 1, -1, 0, 0, 0, 1, -1, 0)
_QUARTER = (1, 2 + 1j, 1 + 1j, 1 + 2j)
_UNITS = [unit * 1j**turn for turn in range(4) for unit in _QUARTER]

YAWS = np.angle(_UNITS)
"""Each heading's angle from the grid's east."""


class Lattice(NamedTuple):
    """Tables by heading and move."""

    steps: NDArray[np.int64]
    """The change of row and of column, and the heading at the end."""
    fast: NDArray[np.float64]
    """The cost in the open at full speed, in metres."""
    slow: NDArray[np.float64]

    @classmethod
    def of(cls, settings: Settings, resolution: float) -> "Lattice":
        cells = min(max(round(_MOVE_LENGTH / resolution), 4), LONGEST - 1)
        ends = np.array([_ends(heading, cells) for heading in range(HEADINGS)])
        headings = (np.arange(HEADINGS)[:, None] + _TURNS) % HEADINGS
        steps = np.stack([ends.imag, ends.real, headings], axis=-1).round().astype(np.int64)
        # A turn costs the distance that the robot could have driven meanwhile.
        turning = np.abs(wrapped(YAWS[headings] - YAWS[:, None]))
        turning *= settings.max_speed / settings.max_turn_rate
        lengths = np.abs(ends) * resolution
        slow = np.maximum(lengths / settings.slow_speed, turning)
        return cls(steps, np.maximum(lengths, turning), slow)


def _ends(heading: int, cells: int) -> list[complex]:
    """Where each move ends, as column + row * 1j."""

    def ahead(index: int) -> complex:
        unit = _UNITS[index % HEADINGS]
        return unit * round(cells / abs(unit))

    def arc(side: int) -> complex:
        # Of the cells nearest the midpoint, take the one furthest round: it is the same each way.
        middle = (ahead(heading) + ahead(heading + side)) / 2 * (1 + 1e-6j * side)
        return complex(round(middle.real), round(middle.imag))

    def veer(side: int) -> complex:
        aside = _UNITS[heading] * (0.01 + 1j * side)
        along_rows = abs(aside.real) > abs(aside.imag)
        shift = math.copysign(1, aside.real) if along_rows else 1j * math.copysign(1, aside.imag)
        return ahead(heading) + shift

    unit = _UNITS[heading]
    return [ahead(heading), arc(1), arc(-1), veer(1), veer(-1), unit, 0, 0, -unit]


class Sweeps:
    """The runs of cells, relative to the start's, that each heading's moves must find clear."""

    def __init__(
        self, lattice: Lattice, settings: Settings, resolution: float, finest: float, lanes: bool
    ) -> None:
        """`finest` is the size of the map's own cells."""
        self._lattice, self._resolution = lattice, resolution
        self._corners = np.array(settings.corners).reshape(-1, 2) / resolution
        self._padding = settings.footprint_padding / resolution
        body = np.hypot(*self._corners.T).max() + self._padding + 0.75 if settings.corners else 0.0
        self.reach = math.ceil(body) + LONGEST
        """No span goes more cells than this from the start's."""
        if 2 * self.reach >= _LARGEST_SPAN:
            coarser = resolution * body / (_LARGEST_SPAN // 2 - LONGEST - 2)
            raise SettingsError(
                f"the footprint spans {2 * body:.0f} cells of {resolution:g} m; "
                f"set resolution to {coarser * 1.05:.2g} or more"
            )
        parts = min(math.ceil(resolution / finest - 1e-6), _LARGEST_SPAN // (2 * self.reach + 1))
        self.parts = max(min(parts, _MOST_PARTS), 1) if settings.corners else 1
        """The footprint is checked against so many parts of a cell's side."""
        self._gaps: dict[tuple[int, int], NDArray[np.float64]] = {}
        moves = [move for move in range(MOVES + 1) if move != REVERSE or settings.allow_reverse]
        self._moves = moves
        self.spans = np.array(
            [
                (heading, move, *span)
                for heading in range(HEADINGS)
                for move in moves
                for span in (*self._centre_spans(heading, move, lanes), *self._body(heading, move))
            ],
            np.int64,
        )
        """Rows of heading, move, layer, row, column and length, sorted by the first two."""

    def gaps(self, heading: int, move: int) -> NDArray[np.float64]:
        """How near, in cells, the footprint comes to each part of a cell within `reach`."""
        quarters, first = divmod(heading, HEADINGS // 4)
        if (first, move) not in self._gaps:
            row, column, last = self._step(first, move)
            yaw = YAWS[first] + wrapped(YAWS[last] - YAWS[first])
            ends = np.array([[0.0, 0.0, YAWS[first]], [column, row, yaw]])
            parts, size = self.parts, (2 * self.reach + 1) * self.parts
            start, end = ends * (parts, parts, 1)
            gaps = swept_gaps(self._corners * parts, start, end, size, self._padding * parts)
            self._gaps[first, move] = gaps / parts
        return np.rot90(self._gaps[first, move], -quarters)

    def covered(self, heading: int, move: int) -> NDArray[np.bool_]:
        """Those of `gaps` that must be clear."""
        # Rounding must not let a move end in a pose that STAND refuses.
        return self.gaps(heading, move) <= self._padding + (1e-9 if move == STAND else 2e-9)

    @cached_property
    def escape_moves(self) -> Moves:
        """The slow moves, as the escape search takes them."""
        shape = HEADINGS, MOVES + 1
        steps, costs = np.zeros((*shape, 3), np.int64), np.full(shape, math.inf)
        lines, bodies = np.zeros((*shape, LONGEST + 1, 2), np.int64), {}
        for key in product(range(HEADINGS), self._moves):
            line, steps[key] = self.centre_line(*key), self._step(*key)
            lines[key] = line + line[-1:] * (LONGEST + 1 - len(line))
            costs[key] = 0.0 if key[1] == STAND else self._lattice.slow[key]
            if len(self._corners):
                cells = np.argwhere(self.covered(*key))
                bodies[key] = cells[self.gaps(*key)[tuple(cells.T)].argsort()]
        size = max(map(len, bodies.values())) + 1 if bodies else 0
        body, gaps = np.zeros((*shape, size, 2), np.int64), np.full((*shape, size), self._padding)
        for key, cells in bodies.items():
            body[key][: len(cells)] = cells - self.reach * self.parts
            gaps[key][: len(cells)] = self.gaps(*key)[tuple(cells.T)]
        # Measured from a cell inside the outline, since the pose is known only to a cell.
        rooms = np.maximum(gaps + 1.5, 0.0) * self._resolution
        return Moves(steps, costs, lines, self.reach, self.parts, body, rooms)

    def centre_line(self, heading: int, move: int) -> list[tuple[int, int]]:
        """The cells under the robot's centre during a move, in order."""
        row, column, _ = self._step(heading, move)
        count = max(abs(row), abs(column), 1)
        cells = ((round(k * row / count), round(k * column / count)) for k in range(count + 1))
        return list(dict.fromkeys(cells))

    def _step(self, heading: int, move: int) -> list[int]:
        return [0, 0, heading] if move == STAND else self._lattice.steps[heading, move].tolist()

    def _centre_spans(self, heading: int, move: int, lanes: bool) -> Iterator[tuple[int, ...]]:
        line = self.centre_line(heading, move)
        cells = np.zeros((2 * LONGEST + 1,) * 2, bool)
        cells[LONGEST, LONGEST] = True
        for (row, column), (up, right) in pairwise(line):
            # As in the grid models, a diagonal needs the two cells beside it.
            cells[np.ix_([row + LONGEST, up + LONGEST], [column + LONGEST, right + LONGEST])] = True
            if lanes:
                yield LANES + STEPS.index((up - row, right - column)), row, column, 1
        yield from _runs(CENTRE, cells, 1)

    def _body(self, heading: int, move: int) -> Iterator[tuple[int, ...]]:
        if len(self._corners):
            yield from _runs(BODY, self.covered(heading, move), self.parts)


def _runs(layer: int, cells: NDArray[np.bool_], parts: int) -> Iterator[tuple[int, ...]]:
    """Each part of a cell has a layer of its own, and lengths are in parts."""
    rows, edges = np.nonzero(np.diff(cells, axis=1, prepend=False, append=False))
    middle = len(cells) // parts // 2
    for row, first, end in zip(rows[::2], edges[::2], edges[1::2], strict=True):
        part = row % parts * parts + first % parts
        yield layer + part, row // parts - middle, first // parts - middle, end - first
