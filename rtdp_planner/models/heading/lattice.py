"""The moves from each heading.

Headings point at nearby cells, so a straight move ends exactly on a cell's centre
(Pivtoraiko, Knepper and Kelly, "Differentially constrained mobile robot motion planning in
state lattices", 2009). They are 18.4 or 26.6 degrees apart.

A heading is the direction of travel. A car that may reverse has a second set, from `HEADINGS` on,
in which it travels backward. Each move of a car is the Dubins curve between its ends.
"""

import math
from functools import lru_cache
from itertools import count, pairwise, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.geometry import wrapped
from rtdp_planner.models.heading.curves import Car, curve_length, curve_poses, shortest_curve
from rtdp_planner.settings import Settings

HEADINGS = 16
AHEAD, ARC_LEFT, ARC_RIGHT, VEER_LEFT, VEER_RIGHT, CREEP, TURN_LEFT, TURN_RIGHT, REVERSE = range(9)
"""A car's turns are arcs to the next heading but one, and its `REVERSE` changes gear."""
MOVES = 9
STAND = MOVES
"""Not a move: the pose itself, which needs its own cells clear."""

OCTILE = 1.0825
"""A way over eight neighbours is up to this much longer than a straight line.

The last digit is rounded up, which leaves room for rounding in what is divided by it.
"""

_MOVE_LENGTH = 0.2
_CAR_SPACING = 0.1
"""The most metres between a car's states, unless its radius would then span too many."""
_RADIUS_SPACINGS = 8, 40
_CHORDS = 1.001
"""A car's arcs are this much wider than it needs, so that their chords turn no tighter either."""
_TURNS = (0, 1, -1, 0, 0, 0, 1, -1, 0)
_CAR_TURNS = (0, 1, -1, 0, 0, 0, 2, -2, 0)
_QUARTER = (1, 2 + 1j, 1 + 1j, 1 + 2j)
_UNITS = [unit * 1j**turn for turn in range(4) for unit in _QUARTER]

YAWS = np.angle([*_UNITS, *np.negative(_UNITS)])
"""The body's angle from the grid's east in each heading."""


def car_of(settings: Settings) -> Car:
    return Car(settings.min_turning_radius * _CHORDS, settings.reverse_weight, settings.cusp_cost)


class Lattice(NamedTuple):
    """Tables by heading and move."""

    steps: NDArray[np.int64]
    """The change of the state's row and column, and the heading at the end."""
    sources: NDArray[np.int64]
    """The heading from which the move ends on this one."""
    fast: NDArray[np.float64]
    """The cost in the open at full speed, in metres."""
    slow: NDArray[np.float64]
    pitch: int
    """States lie on every so many rows and columns of the planning grid."""
    radius: float
    """Of a car's arcs, in cells of the planning grid; 0 for a robot that turns on the spot."""

    @classmethod
    def of(cls, settings: Settings, resolution: float) -> "Lattice":
        radius = car_of(settings).radius / resolution
        fewest, most = _RADIUS_SPACINGS
        pitch = int(min(_CAR_SPACING / resolution + 1e-6, radius / fewest))
        pitch = max(pitch, math.ceil(radius / most), 1)
        cells = min(max(round(_MOVE_LENGTH / resolution / pitch), 4), 7)
        quarter = np.array([_ends(heading, cells, radius / pitch) for heading in range(4)])
        ends = np.concatenate([quarter * 1j**turn for turn in range(4)])
        headings = (np.arange(HEADINGS)[:, None] + (_CAR_TURNS if radius else _TURNS)) % HEADINGS
        steps = np.stack([ends.imag, ends.real, headings], axis=-1).round().astype(np.int64)
        lattice = cls(steps, steps[..., 2], ends.real, ends.real, pitch, radius)
        lengths = [[lattice.length(heading, move) for move in range(MOVES)] for heading in range(4)]
        metres = np.tile(lengths, (4, 1)) * resolution
        # A turn costs the distance that the robot could have driven meanwhile.
        turning = np.abs(wrapped(YAWS[headings] - YAWS[:HEADINGS, None]))
        turning *= settings.max_speed / settings.max_turn_rate
        costs = np.maximum([metres, metres / settings.slow_speed], turning)
        if radius and settings.allow_reverse:
            steps = np.concatenate([steps, steps + np.array([0, 0, HEADINGS])])
            opposite = (np.arange(HEADINGS) + HEADINGS // 2) % HEADINGS
            steps[:, REVERSE, 2] = np.append(opposite + HEADINGS, opposite)
            costs = np.concatenate([costs, costs * settings.reverse_weight], axis=1)
        if radius:
            costs[..., REVERSE] = settings.cusp_cost
        sources = np.ascontiguousarray(steps[..., 2].argsort(axis=0))
        return cls(steps, sources, costs[0], costs[1], pitch, radius)

    def poses(self, heading: int, move: int) -> NDArray[np.float64]:
        """The body's x, y and yaw during a move, in cells of the planning grid from its start."""
        up, right, end = (0, 0, heading) if move == STAND else self.steps[heading, move].tolist()
        first, quarters = heading % 4, heading // 4
        offset = complex(right, up) * self.pitch / 1j**quarters
        turn = wrapped(YAWS[end] - YAWS[heading])
        start, goal = (0.0, 0.0, YAWS[first]), (offset.real, offset.imag, YAWS[first] + turn)
        poses = np.array([start, goal])
        if self.radius and offset:
            curve = shortest_curve(start, goal, Car(self.radius))
            poses = curve_poses(start, curve, min(0.5, 0.1 * self.radius))
        points = (poses[:, :2] @ [1, 1j]) * 1j**quarters
        yaws = YAWS[heading] + wrapped(poses[:, 2] - YAWS[first])
        return np.column_stack([points.real, points.imag, yaws])

    def centre_line(self, heading: int, move: int) -> list[tuple[int, int]]:
        """The cells of the planning grid under the robot's centre during a move, in order."""
        points = self.poses(heading, move)[:, 1::-1]
        if not self.radius:
            points = np.linspace(points[0], points[1], max(round(np.abs(points).max()), 1) + 1)
        line = [(0, 0)]
        for cell in dict.fromkeys(map(tuple, points.round(9).round().astype(int).tolist()[1:])):
            if len(line) > 1 and math.dist(line[-2], cell) < 1.5:
                line.pop()  # A diagonal step does for two straight ones.
            line += [cell] * (cell != line[-1])
        return line

    def length(self, heading: int, move: int) -> float:
        """In cells, and no less than the 2-D wave allows for the centre's line."""
        driven = np.hypot(*np.diff(self.poses(heading, move)[:, :2], axis=0).T).sum()
        walked = sum(math.dist(*step) for step in pairwise(self.centre_line(heading, move)))
        return max(float(driven), walked / OCTILE)


@lru_cache
def _ends(heading: int, cells: int, radius: float) -> list[complex]:
    """Where each move ends, as column + row * 1j."""
    unit = _UNITS[heading]

    def ahead(index: int) -> complex:
        unit = _UNITS[index % HEADINGS]
        return unit * round(cells / abs(unit))

    def arc(side: int) -> complex:
        # Of the cells nearest the midpoint, take the one furthest round: it is the same each way.
        middle = (ahead(heading) + ahead(heading + side)) / 2 * (1 + 1e-6j * side)
        return complex(round(middle.real), round(middle.imag))

    def veer(side: int) -> complex:
        aside = unit * (0.01 + 1j * side)
        along_rows = abs(aside.real) > abs(aside.imag)
        shift = math.copysign(1, aside.real) if along_rows else 1j * math.copysign(1, aside.imag)
        return ahead(heading) + shift

    def driven(end: complex, turn: int) -> float:
        goal = end.real, end.imag, YAWS[(heading + turn) % HEADINGS]
        return curve_length(shortest_curve((0, 0, YAWS[heading]), goal, Car(radius)))

    def steered(turn: int) -> complex:
        """The cell that takes the shortest drive, near the end of the tightest arc."""
        before, after = (each / abs(each) for each in (unit, _UNITS[(heading + turn) % HEADINGS]))
        tightest = 1j * math.copysign(radius, turn) * (before - after)
        near: Any = product(range(-5, 6), repeat=2)
        ends = (complex(round(tightest.real) + x, round(tightest.imag) + y) for x, y in near)
        return min(ends, key=lambda end: driven(end, turn) if end else math.inf)

    def drifted(side: int) -> complex:
        ends = (veer(side) + more * unit for more in count())
        return next(end for end in ends if driven(end, 0) < 1.1 * abs(end))

    if radius:
        arcs, veers = (steered(1), steered(-1)), (drifted(1), drifted(-1))
        return [ahead(heading), *arcs, *veers, unit, steered(2), steered(-2), 0]
    return [ahead(heading), arc(1), arc(-1), veer(1), veer(-1), unit, 0, 0, -unit]
