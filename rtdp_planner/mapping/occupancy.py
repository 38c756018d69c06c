"""An occupancy grid, and the one place that converts between metres and cells."""

import cmath
import math
import reprlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtdp_planner.errors import MapError

MAX_CELLS = 150_000_000
MAX_SIDE = 65_535
RESOLUTIONS = (1e-4, 1e3)
MAX_COORDINATE = 1e8

OCCUPIED_FROM = 65
"""The least value that is an obstacle: where ROS's map saver starts to draw a wall."""

# In cells. 0.15 / 0.05 is 2.9999999999999996, and that point belongs to cell 3.
_EDGE = 1e-7

Coordinate = TypeVar("Coordinate", float, NDArray[Any])


class Box(NamedTuple):
    """The cells with row0 <= row < row1 and column0 <= column < column1."""

    row0: int
    row1: int
    column0: int
    column1: int

    @classmethod
    def of(cls, flags: NDArray[np.bool_]) -> "Box | None":
        """The least box that holds every set flag."""
        rows = np.flatnonzero(flags.any(axis=1))
        if not rows.size:
            return None
        columns = np.flatnonzero(flags[rows[0] : rows[-1] + 1].any(axis=0))
        return cls(int(rows[0]), int(rows[-1]) + 1, int(columns[0]), int(columns[-1]) + 1)

    @classmethod
    def around(cls, rows: NDArray[np.int64], columns: NDArray[np.int64]) -> "Box":
        """The least box that holds some cells."""
        return cls(int(rows.min()), int(rows.max()) + 1, int(columns.min()), int(columns.max()) + 1)

    @property
    def shape(self) -> tuple[int, int]:
        return self.row1 - self.row0, self.column1 - self.column0

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.row0, self.row1), slice(self.column0, self.column1)

    def holds(self, row: Any, column: Any) -> Any:
        """Whether a cell is in the box, or each of an array of them."""
        rows = (self.row0 <= row) & (row < self.row1)
        return rows & (self.column0 <= column) & (column < self.column1)

    def grown(self, cells: int) -> "Box":
        return Box(self.row0 - cells, self.row1 + cells, self.column0 - cells, self.column1 + cells)

    def moved(self, rows: int, columns: int) -> "Box":
        row0, row1, column0, column1 = self
        return Box(row0 + rows, row1 + rows, column0 + columns, column1 + columns)

    def strips(self, cells: int, least_rows: int) -> list["Box"]:
        """The box cut into bands of whole rows, each of about this many cells."""
        rows = max(cells // self.shape[1], least_rows, 1)
        firsts = range(self.row0, self.row1, rows)
        return [self._replace(row0=row, row1=min(row + rows, self.row1)) for row in firsts]

    def within(self, outer: "Box") -> tuple[slice, slice]:
        """This box's slices of an array that covers `outer`."""
        return self.moved(-outer.row0, -outer.column0).slices

    def overlap(self, other: "Box") -> "Box | None":
        row0, row1 = max(self.row0, other.row0), min(self.row1, other.row1)
        column0, column1 = max(self.column0, other.column0), min(self.column1, other.column1)
        return Box(row0, row1, column0, column1) if row0 < row1 and column0 < column1 else None

    def union(self, other: "Box | None") -> "Box":
        if other is None:
            return self
        rows = min(self.row0, other.row0), max(self.row1, other.row1)
        return Box(*rows, min(self.column0, other.column0), max(self.column1, other.column1))


@dataclass(frozen=True, eq=False)
class OccupancyMap:
    """Cells from 0 (free) to 100 (occupied), or -1 (unknown), with row 0 at the bottom."""

    data: NDArray[np.int8]
    resolution: float
    """Metres a cell."""
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The x, y and yaw of cell (0, 0)'s outer corner in the map frame."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "data", checked_cells(self.data))
        object.__setattr__(self, "resolution", _checked_resolution(self.resolution))
        object.__setattr__(self, "origin", _checked_origin(self.origin))

    @cached_property
    def width(self) -> int:
        return int(self.data.shape[1])

    @cached_property
    def height(self) -> int:
        return int(self.data.shape[0])

    @cached_property
    def box(self) -> Box:
        """The whole map."""
        return Box(0, self.height, 0, self.width)

    @cached_property
    def step(self) -> complex:
        """From one column to the next, as x + y * 1j."""
        return cmath.rect(self.resolution, self.origin[2])

    @property
    def geometry(self) -> tuple[object, ...]:
        """Equal for maps whose cells lie in the same places."""
        return self.data.shape, self.resolution, self.origin

    def copy(self) -> "OccupancyMap":
        """With cells of its own."""
        return replace(self, data=self.data.copy())

    def to_grid(self, x: Coordinate, y: Coordinate) -> tuple[Coordinate, Coordinate]:
        """Continuous (column, row) coordinates, in which cell (0, 0) spans 0 to 1."""
        left, bottom, yaw = self.origin
        cos, sin = math.cos(yaw), math.sin(yaw)
        dx, dy = x - left, y - bottom
        return (cos * dx + sin * dy) / self.resolution, (cos * dy - sin * dx) / self.resolution

    def to_world(self, u: Coordinate, v: Coordinate) -> tuple[Coordinate, Coordinate]:
        """The inverse of `to_grid`."""
        (left, bottom, _), cos, sin = self.origin, self.step.real, self.step.imag
        return left + (cos * u - sin * v), bottom + (sin * u + cos * v)

    def centre(self, row: Coordinate, column: Coordinate) -> tuple[Coordinate, Coordinate]:
        """The x and y of a cell's centre."""
        return self.to_world(column + 0.5, row + 0.5)

    def centres(self, rows: NDArray[Any], columns: NDArray[Any]) -> NDArray[np.float64]:
        """The centres of a list of cells, as rows of x and y."""
        return np.column_stack(self.centre(rows, columns))

    def corners(self, box: Box) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The x and y of a box's four outer corners."""
        columns = np.array([box.column0, box.column1] * 2, np.float64)
        return self.to_world(columns, np.repeat(np.array(box[:2], np.float64), 2))

    def cell_at(self, x: float, y: float) -> tuple[int, int] | None:
        """The (row, column) under a point; None off the map, which starts at its far edges."""
        u, v = self.to_grid(float(x), float(y))
        u, v = u + _EDGE, v + _EDGE
        return (int(v), int(u)) if 0 <= u < self.width and 0 <= v < self.height else None

    def cells_under(self, points: NDArray[np.float64]) -> NDArray[np.int64]:
        """The distinct `row * width + column` under rows of x, y, in order. Skips the off-map."""
        u, v = self.to_grid(points[:, 0], points[:, 1])
        u, v = u + _EDGE, v + _EDGE
        on_map = (u >= 0) & (u < self.width) & (v >= 0) & (v < self.height)
        return np.unique(v[on_map].astype(np.int64) * self.width + u[on_map].astype(np.int64))


def check_size(width: int, height: int) -> None:
    """Refuse a map that is empty or past the limits, before memory is spent on it."""
    if min(width, height) < 1:
        raise MapError(f"the map is {width} x {height} cells; it needs at least one")
    if max(width, height) > MAX_SIDE or width * height > MAX_CELLS:
        raise MapError(
            f"the map is {width} x {height} cells; crop it or use larger cells, to stay within "
            f"{MAX_SIDE:,} a side and {MAX_CELLS:,} in all"
        )


def checked_cells(values: ArrayLike) -> NDArray[np.int8]:
    """Occupancy values as a C-ordered int8 array, which is `values` itself where it can be."""
    try:
        data = np.asarray(values)
    except ValueError as error:
        raise MapError("the map's rows differ in length; give a 2-D array") from error
    if data.ndim != 2 or data.dtype.kind not in "iuf":
        raise MapError(
            f"the map's data is {data.dtype} of shape {data.shape}; give a 2-D array of numbers"
        )
    check_size(data.shape[1], data.shape[0])
    fractional = data.dtype.kind == "f" and (data != np.rint(data)).any()
    if fractional or data.min() < -1 or data.max() > 100:
        wrong = (data < -1) | (data > 100) | (data != np.rint(data) if fractional else False)
        row, column = np.unravel_index(wrong.argmax(), data.shape)
        raise MapError(
            f"the cell in row {row}, column {column} is {data[row, column]}; "
            "use whole numbers from 0 (free) to 100 (occupied), or -1 (unknown)"
        )
    return np.ascontiguousarray(data, dtype=np.int8)


def _checked_resolution(value: Any) -> float:
    low, high = RESOLUTIONS
    if not isinstance(value, (int, float, np.integer, np.floating)) or not low <= value <= high:
        raise MapError(f"resolution is {value!r}; set it to {low:g} to {high:g} metres a cell")
    # Messages carry float32, so 0.05 arrives as 0.05000000074505806. Recover what was meant.
    narrow = np.float32(value)
    return float(str(narrow)) if float(narrow) == float(value) else float(value)


def _checked_origin(value: Any) -> tuple[float, float, float]:
    try:
        x, y, yaw = map(float, value)
    except (TypeError, ValueError):
        x = y = yaw = math.nan
    if not all(abs(number) <= MAX_COORDINATE for number in (x, y, yaw)):
        raise MapError(
            f"origin is {reprlib.repr(value)}; give x, y and yaw, each within {MAX_COORDINATE:g}"
        )
    return x, y, yaw
