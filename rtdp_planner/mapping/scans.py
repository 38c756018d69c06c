"""Obstacles that one sensor has seen: marked by echoes, and cleared by rays that pass them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtdp_planner.errors import MapError
from rtdp_planner.jit.decorators import inline, kernel
from rtdp_planner.mapping.occupancy import MAX_COORDINATE

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

MAX_BEAMS = 100_000
MAX_MARKS = 200_000

X, Y, Z, SEEN, WIDTH, MISSES, SURE = COLUMNS = range(7)
"""A mark's columns. `WIDTH` is that of the thing it lies on; `MISSES` counts looks through it.

It is in doubt until it has been `SEEN` at the time `SURE` or later.
"""

BEARING, FREE, ON_WALL = 2, 3, 4
"""A ray's columns, after the `X` and `Y` of its echo, which are NaN without one.

`FREE` is how far it went. `ON_WALL` is 1 where it ended on a mapped wall.
"""

DROPOUT = math.radians(15)
"""The widest gap between readings that is taken for a post or a dropout, and not a blind side."""

_NO_ECHO = 0.98  # Of range_max.
_TILE = 4.0  # Metres.
_FINE_GAP = 0.02  # Rays this close together miss nothing that a laser can see.


@dataclass(frozen=True)
class Scan:
    """The rays that say something, in the map frame, in order of bearing from 0 to 2 pi."""

    origin: tuple[float, float]
    rays: Floats
    range_min: float
    spacing: float
    """The usual angle between beams."""
    dropouts: int
    """The runs of beams with no reading."""

    def passes(self, points: Floats, depth: float, side: float, turn: float = 0.0) -> Flags:
        """Which rows that start x, y the rays pass by `depth`, all within `side` metres of each.

        `turn` widens that by so many radians.
        """
        return (
            self._gaps(points, depth, side, turn, max(2.5 * self.spacing, DROPOUT), 0.0)[:, 0]
            < np.inf
        )

    def misses(self, marks: Floats, depth: float, side: float) -> Floats:
        """How much this scan counts against each mark, from 0 to 1.

        Rays can pass on both sides of a thin thing. They count little, and only if one goes
        through the mark itself and they are about as dense as those that found it. A ray that
        ends on a mapped wall need not pass a mark, or those beside the wall would never go.
        """
        gap, nearest = self._gaps(marks, depth, side, 0.0, 2.5 * self.spacing, 2 * depth).T
        width = marks[:, WIDTH]
        sure = (gap < 0.6 * width) | (gap <= _FINE_GAP)
        return np.where(sure, 1.0, 0.1 * ((gap < 1.25 * width) & (nearest < _FINE_GAP / 4)))

    def _gaps(
        self, points: Floats, depth: float, side: float, turn: float, widest: float, slack: float
    ) -> Floats:
        """Metres between the two rays round each point, and to the nearer; or infinite."""
        gaps = np.full((len(points), 2), math.inf)
        _measure_gaps(
            self.rays, *self.origin, self.range_min, points, gaps, depth, side, turn, widest, slack
        )
        return gaps


def check_scan(
    angles: ArrayLike, ranges: ArrayLike, range_min: float, range_max: float
) -> tuple[Floats, Floats]:
    """The angles and ranges as arrays, or a `MapError`."""
    try:
        angles, ranges = np.asarray(angles, np.float64), np.asarray(ranges, np.float64)
    except (TypeError, ValueError) as error:
        raise MapError(f"the scan cannot be read ({error}); give two lists of numbers") from error
    if angles.ndim != 1 or angles.shape != ranges.shape or angles.size > MAX_BEAMS:
        raise MapError(
            f"the scan has {angles.size} angles and {ranges.size} ranges; "
            f"give one of each for at most {MAX_BEAMS:,} beams"
        )
    if not np.isfinite(angles).all():
        raise MapError("the scan's angles are not finite; check angle_min and angle_increment")
    if not 0 <= range_min < MAX_COORDINATE or not range_min < range_max:
        raise MapError(
            f"range_min is {range_min} and range_max {range_max}; keep 0 <= range_min < range_max"
        )
    return angles, ranges


def check_sensor(pose: Sequence[float], *times: float) -> None:
    """Refuse a sensor's pose or a reading's time that is not finite."""
    if len(pose) != 3 or not all(abs(number) <= MAX_COORDINATE for number in pose):
        raise MapError(f"the sensor's pose is {tuple(pose)}; give a finite x, y and yaw")
    for time in times:
        if not math.isfinite(time):
            raise MapError(f"the scan's time is {time}; give finite seconds")


def read_scan(
    pose: Sequence[float], angles: Floats, ranges: Floats, range_min: float, range_max: float
) -> Scan:
    """Interpret checked ranges.

    +inf, and anything from just under `range_max` up, is no echo. -inf is an echo at `range_min`.
    NaN, 0 and anything else under `range_min` is no reading.
    """
    steps = np.sort(np.abs(angles[1:] - angles[:-1]))
    spacing = float(steps[len(steps) // 2]) if len(steps) else 0.0
    says = ((ranges >= range_min * (1 - 1e-6)) & (ranges > 0)) | (ranges == -math.inf)
    bearings = (angles[says] + pose[2]) % math.tau
    order = bearings.argsort(kind="stable")
    bearings, far = bearings[order], min(range_max, MAX_COORDINATE)
    free = np.minimum(np.maximum(ranges[says][order], max(range_min, 1e-3)), far)
    echo = np.where(free < range_min + _NO_ECHO * (far - range_min), free, math.nan)
    rays = np.zeros((len(free), 5))
    rays[:, X], rays[:, Y] = pose[0] + echo * np.cos(bearings), pose[1] + echo * np.sin(bearings)
    rays[:, BEARING], rays[:, FREE] = bearings, free
    dropouts = int(np.count_nonzero(says[:-1] > says[1:]))
    return Scan((float(pose[0]), float(pose[1])), rays, float(range_min), spacing, dropouts)


def as_marks(points: Floats, time: float, widths: Floats | float) -> Floats:
    """A laser's echoes have no height."""
    marks = np.zeros((len(points), len(COLUMNS)))
    marks[:, Z], marks[:, SURE] = math.inf, -math.inf
    marks[:, : points.shape[1]], marks[:, SEEN], marks[:, WIDTH] = points, time, widths
    return marks


class ScanLayer:
    """At most one mark in each square of `cell_size`, in the map frame.

    An echo beyond `max_range` metres marks nothing, and a mark lasts `lifetime` seconds. Marks
    far from the sensor are put aside in tiles, so that they cost a scan no time.
    """

    def __init__(self, cell_size: float, lifetime: float, max_range: float) -> None:
        if not (0 < cell_size < math.inf and lifetime > 0 and max_range > 0):
            raise MapError(
                f"cell_size is {cell_size}, lifetime {lifetime} and max_range {max_range}; "
                "make them all positive"
            )
        self._cell_size, self._lifetime, self.max_range = float(cell_size), lifetime, max_range
        self.version = 0
        """Rises when marks come or go."""
        self.near = np.empty((0, len(COLUMNS)))
        """The marks round the sensor, in order of their squares."""
        self._squares = np.empty(0, np.int64)
        self._tiles: dict[complex, Floats] = {}
        self._window = (0j, 0.0)

    def observe(
        self,
        sensor_pose: Sequence[float],
        angles: ArrayLike,
        ranges: ArrayLike,
        range_min: float,
        range_max: float,
        now: float,
    ) -> None:
        """Take in a scan from x, y, yaw. A malformed one is a `MapError`, and changes nothing."""
        checked = check_scan(angles, ranges, range_min, range_max)
        check_sensor(sensor_pose, now)
        scan = read_scan(sensor_pose, *checked, range_min, range_max)
        self.move_to(scan.origin)
        passed = scan.misses(self.near, self._cell_size, 0.0) > 0
        self.remove(
            (passed & self.in_range(scan.origin)) | (now - self.near[:, SEEN] > self._lifetime)
        )
        hits = scan.rays[(scan.rays[:, FREE] <= self.max_range) & ~np.isnan(scan.rays[:, X])]
        self.add(as_marks(hits[:, :2], now, math.inf))

    def points(self, now: float) -> Floats:
        """Rows of x, y for the marks that have not expired."""
        marks = self.marks()
        # The distance either way, so that marks also expire after the clock has jumped back.
        return marks[np.abs(now - marks[:, SEEN]) <= self._lifetime, :2]

    def marks(self) -> Floats:
        """A copy of every mark."""
        return np.concatenate([self.near, *self._tiles.values()])

    def move_to(self, origin: tuple[float, float]) -> None:
        """Make `near` hold every mark within `max_range` of the sensor."""
        centre = complex(origin[0] // _TILE, origin[1] // _TILE)
        reach = self.max_range / _TILE + 1
        if (centre, reach) == self._window:
            return
        self._window = centre, reach
        tiles = np.floor(self.near[:, :2] / _TILE) @ (1, 1j)
        self._tiles.update({tile: self.near[tiles == tile] for tile in np.unique(tiles).tolist()})
        wanted = [
            tile
            for tile in self._tiles
            if abs(tile.real - centre.real) <= reach >= abs(tile.imag - centre.imag)
        ]
        self._store(np.concatenate([self.near[:0], *map(self._tiles.pop, wanted)]))

    def in_range(self, origin: tuple[float, float]) -> Flags:
        """Which of `near` are within `max_range` of a point."""
        distances: Floats = np.hypot(self.near[:, X] - origin[0], self.near[:, Y] - origin[1])
        return distances <= self.max_range

    def add(self, marks: Floats) -> None:
        """Add marks within `max_range` of the sensor. Past the limit, the oldest go."""
        if not len(marks):
            return
        self.version += 1
        self._store(np.concatenate([marks, self.near]))
        excess = len(self.near) + sum(map(len, self._tiles.values())) - MAX_MARKS
        while excess > 0 and self._tiles:
            excess -= len(self._tiles.pop(next(iter(self._tiles))))
        if excess > 0:
            self._store(self.near[self.near[:, SEEN].argsort(kind="stable")[excess:]])

    def remove(self, gone: Flags) -> None:
        """Remove some of `near`."""
        if gone.any():
            self.version += 1
            self.near, self._squares = self.near[~gone], self._squares[~gone]

    def edit(self, change: Callable[[Floats], Floats]) -> None:
        """Replace the marks, a part at a time, by those that `change` keeps of them."""
        before = len(self.marks())
        self._store(change(self.near))
        self._tiles = {at: kept for at, old in self._tiles.items() if len(kept := change(old))}
        self.version += len(self.marks()) != before

    def refresh(self, echoes: Floats, radii: Floats) -> Flags:
        """Renew the marks within `radii` of echoes, given as marks. Says which echoes had one.

        A negative width is only an upper limit, of that size.
        """
        known = np.zeros(len(echoes), bool)
        _refresh(self.near, self._squares, self._cell_size, echoes, radii, known)
        return known

    def _store(self, marks: Floats) -> None:
        """Keep the first mark in each square. Squares' numbers repeat only after 2**32 of them."""
        cells = np.floor(marks[:, :2] / self._cell_size).astype(np.int64)
        self._squares, first = np.unique((cells[:, 0] << 32) + cells[:, 1], return_index=True)
        self.near = marks[first]


@inline
def _count_below(values: NDArray[np.float64] | NDArray[np.int64], limit: float) -> int:
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if values[middle] < limit else (low, middle)
    return low


@kernel
def _refresh(
    marks: Floats,
    squares: NDArray[np.int64],
    cell: float,
    echoes: Floats,
    radii: Floats,
    known: Flags,
) -> None:
    for index in range(len(echoes)):
        x, y, width = echoes[index, X], echoes[index, Y], echoes[index, WIDTH]
        radius = radii[index]
        bottom, top = math.floor((y - radius) / cell), math.floor((y + radius) / cell)
        for column in range(math.floor((x - radius) / cell), math.floor((x + radius) / cell) + 1):
            k = _count_below(squares, (column << 32) + bottom)
            while k < len(squares) and squares[k] <= (column << 32) + top:
                if (marks[k, X] - x) ** 2 + (marks[k, Y] - y) ** 2 <= radius**2:
                    known[index] = True
                    marks[k, SEEN], marks[k, MISSES] = echoes[index, SEEN], 0.0
                    marks[k, Z] = min(marks[k, Z], echoes[index, Z])
                    marks[k, WIDTH] = width if width > 0 else min(marks[k, WIDTH], -width)
                k += 1


@kernel
def _measure_gaps(
    rays: Floats,
    x: float,
    y: float,
    range_min: float,
    points: Floats,
    gaps: Floats,
    depth: float,
    side: float,
    turn: float,
    widest: float,
    slack: float,
) -> None:
    """Tracing single rays would leave marks between far rays, and wear away grazed walls."""
    count = len(rays)
    for index in range(len(points) if count > 1 else 0):
        dx, dy = points[index, X] - x, points[index, Y] - y
        distance = math.sqrt(dx * dx + dy * dy)
        if not distance >= range_min * (1 - 1e-9):
            continue
        bearing = math.atan2(dy, dx) % math.tau
        after = _count_below(rays[:, BEARING], bearing)
        gap, nearest, passed = 0.0, math.inf, True
        for way in (-1, 1):
            for step in range(count):
                k = (after + step if way > 0 else after - 1 - step) % count
                angle = (way * (rays[k, BEARING] - bearing)) % math.tau
                if step == 0:
                    gap, nearest = gap + angle, min(nearest, angle)
                elif not passed or (angle - turn) * distance > side:
                    break
                if step == 0 or not slack * rays[k, ON_WALL]:
                    passed = passed and rays[k, FREE] + slack * rays[k, ON_WALL] > distance + depth
        if passed and gap <= widest:
            gaps[index, 0], gaps[index, 1] = gap * distance, nearest * distance
