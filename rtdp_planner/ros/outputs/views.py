"""The large messages for RViz. Each view copies arrays from the planner, then builds from them."""

import array
import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from geometry_msgs.msg import Point
from nav_msgs.msg import OccupancyGrid
from numpy.typing import NDArray
from sensor_msgs.msg import Image
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from rtdp_planner.mapping.directions import NAMES
from rtdp_planner.mapping.masks import LANE_STEP, forbidden_moves
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.mapping.terrain import Kind
from rtdp_planner.planner import Planner
from rtdp_planner.risk.figures import Risk
from rtdp_planner.ros.convert import grid_message, label, marker, pose_message
from rtdp_planner.ros.outputs.cdr import with_points

_LOWEST, _HIGHEST = 1, 98  # the cells that RViz's costmap colours shade from blue to red
_SHADES = np.zeros(len(Kind), np.int8)
_SHADES[[Kind.INFLATED, Kind.KEEPOUT, Kind.UNKNOWN, Kind.OCCUPIED]] = 15, 50, -1, 100
# An arrowhead that points along +x, anticlockwise from above so that RViz draws its face.
_ARROW = np.array([0.4, -0.3 + 0.17j, -0.3 - 0.17j])
_SCALE_LENGTH = 20  # times its width
_LANE_SPACING = 0.5  # metres between a lane's arrows, at least
_NO_LIMIT = np.full((1, 1), np.inf, np.float32)
_FAINTEST = 1e-4
_LANE_YAWS = np.full(256, np.nan)  # along the grid's axes, by a cell's bits of forbidden moves
_EIGHTHS = np.arange(len(NAMES))
_LANE_YAWS[forbidden_moves(0.0)[LANE_STEP * (_EIGHTHS + 1)]] = _EIGHTHS * math.pi / 4


class Snapshot:
    """The planner at one moment. Views that need the values share one copy."""

    def __init__(self, planner: Planner, arrow_count: int, risk: Risk | None) -> None:
        self.planner, self._arrow_count, self._risk = planner, arrow_count, risk

    def passage(self) -> tuple[Callable[[], NDArray[Any]]]:
        """It needs no planner, so it is worked out later."""
        blank = partial(np.zeros, self.planner.grid.data.shape, np.float32)
        return (self._risk.passage if self._risk else blank,)

    @cached_property
    def values(self) -> NDArray[np.float32]:
        return self.planner.values()

    def policy(self) -> tuple[NDArray[np.float64], int, float]:
        """The arrows, the cells between them, and the largest value."""
        count = np.count_nonzero(np.isfinite(self.values))
        stride = max(1, math.ceil(math.sqrt(count / self._arrow_count)))
        return self.planner.arrows(stride), stride, _largest(self.values)

    def speed_zones(self) -> tuple[NDArray[np.float32]]:
        """Each cell's limit as a part of the top speed."""
        limits = self.planner.terrain.speed_limits()
        # RViz reports a grid without cells as an error.
        return (limits / self.planner.settings.max_speed if limits.size else _NO_LIMIT,)

    def lanes(self) -> tuple[NDArray[np.uint8], int]:
        lanes = self.planner.terrain.lanes
        return np.zeros((0, 0), np.uint8) if lanes is None else lanes.copy(), self._arrow_count


class View(NamedTuple):
    kind: type
    take: Callable[[Snapshot], tuple[Any, ...]]
    """Runs on the planner's thread, so it only copies. A callable stands for its result."""
    build: Callable[..., Any]
    """From a header, the planning grid and what was taken, to the message or its bytes."""
    of_map: bool = False
    """It shows the map or a mask, and so needs no goal."""


def _largest(values: NDArray[np.float32]) -> float:
    return float(np.fmax.reduce(values, axis=None, initial=0.0))


def _terrain(header: Header, grid: OccupancyMap, kind: NDArray[np.uint8]) -> OccupancyGrid:
    return grid_message(header, grid, _SHADES.take(kind))


def _value_grid(header: Header, grid: OccupancyMap, values: NDArray[np.float32]) -> OccupancyGrid:
    shades = values * np.float32((_HIGHEST - _LOWEST) / (_largest(values) or 1.0))
    shades += _LOWEST + 0.5
    return grid_message(header, grid, np.fmax(shades, 0, out=shades).astype(np.int8))


def _value_image(header: Header, grid: OccupancyMap, values: NDArray[np.float32]) -> Image:
    height, width = values.shape
    image = Image(header=header, height=height, width=width, encoding="32FC1", step=4 * width)
    image.data = array.array("B", values.astype("<f4", copy=False).tobytes())
    return image


def _visited(header: Header, grid: OccupancyMap, visited: NDArray[np.bool_]) -> OccupancyGrid:
    return grid_message(header, grid, visited.view(np.int8) * np.int8(100))


def _passage(header: Header, grid: OccupancyMap, chances: NDArray[np.float32]) -> OccupancyGrid:
    shades, likely = np.zeros(chances.shape, np.int8), chances >= _FAINTEST
    faintness = np.log(chances[likely]) / math.log(_FAINTEST)
    shades[likely] = np.rint(_HIGHEST - (_HIGHEST - _LOWEST) * faintness)
    return grid_message(header, grid, shades)


def _speed_zones(header: Header, grid: OccupancyMap, parts: NDArray[np.float32]) -> OccupancyGrid:
    shades = np.rint(_HIGHEST - (_HIGHEST - _LOWEST) * np.minimum(parts, 1))
    return grid_message(header, grid, np.where(np.isfinite(parts), shades, 0).astype(np.int8))


def _lanes(header: Header, grid: OccupancyMap, lanes: NDArray[np.uint8], count: int) -> bytes:
    """One arrow in each square of cells that has a lane, so that no narrow lane is missed."""
    rows, columns = np.nonzero(lanes)
    one_way = ~np.isnan(_LANE_YAWS[lanes[rows, columns]])  # where two cross, there is no arrow
    rows, columns = rows[one_way], columns[one_way]
    stride = max(math.ceil(math.sqrt(len(rows) / count)), round(_LANE_SPACING / grid.resolution), 1)
    squares = (rows // stride * grid.width + columns // stride) * 256 + lanes[rows, columns]
    _, first, square, sizes = np.unique(squares, True, True, True)
    middles = (np.bincount(square, part, len(sizes)) / sizes for part in (rows, columns))
    yaws = _LANE_YAWS[lanes[rows[first], columns[first]]] + grid.origin[2]
    arrows = np.column_stack((*grid.centre(*middles), yaws))
    heads, points = _arrowheads(header, "lanes", arrows, stride * grid.resolution)
    heads.color = ColorRGBA(r=0.1, g=0.6, b=0.2, a=1.0)
    return with_points(MarkerArray(markers=[heads]), points)


def _policy(
    header: Header, grid: OccupancyMap, arrows: NDArray[np.float64], stride: int, largest: float
) -> bytes:
    heads, points = _arrowheads(header, "arrows", arrows, stride * grid.resolution)
    return with_points(MarkerArray(markers=[heads, *_colour_scale(header, grid, largest)]), points)


def _arrowheads(
    header: Header, name: str, arrows: NDArray[np.float64], size: float
) -> tuple[Marker, NDArray[np.float64]]:
    """A marker and its points, for rows of x, y and yaw."""
    turned = size * np.exp(1j * arrows[:, 2:3]) * _ARROW
    corners = (arrows[:, :1] + 1j * arrows[:, 1:2] + turned).ravel()
    heads = marker(header, name, Marker.TRIANGLE_LIST, (1.0, 1.0, 1.0))
    heads.action = Marker.ADD if corners.size else Marker.DELETE
    return heads, np.column_stack((corners.real, corners.imag, np.full(corners.size, 0.02)))


def _colour_scale(header: Header, grid: OccupancyMap, largest: float) -> list[Marker]:
    """A bar along the map's right edge, labelled in metres."""
    cells = grid.height / 2 / _SCALE_LENGTH
    side = cells * grid.resolution
    # RViz lights cubes, and so darkens them, but not triangles with a colour at each corner.
    bar = marker(header, "scale", Marker.TRIANGLE_LIST, (1.0, 1.0, 1.0))
    bar.pose = pose_message((*grid.to_world(grid.width + 1.5 * cells, 0), grid.origin[2]))
    corners = (0, 0), (1, 0), (1, 1), (0, 0), (1, 1), (0, 1)
    bar.points = [Point(x=x * side, y=y * side * _SCALE_LENGTH) for x, y in corners]
    # The grid's colours at the alpha of config/planner.rviz, 0.6, on a white floor.
    bar.colors = [ColorRGBA(r=0.4 + 0.6 * y, g=0.4, b=1 - 0.6 * y, a=1.0) for _, y in corners]
    markers = [bar]
    for index, part in enumerate((0.0, 0.5, 1.0), start=1):
        place = grid.to_world(grid.width + 5 * cells, part * grid.height / 2)
        markers.append(label(header, "scale", f"{part * largest:.1f}m", place, side))
        markers[-1].id = index
    return markers


VIEWS = {
    "map": View(OccupancyGrid, lambda now: (now.planner.terrain.kind.copy(),), _terrain, True),
    "speed_zones": View(OccupancyGrid, Snapshot.speed_zones, _speed_zones, True),
    "lanes": View(MarkerArray, Snapshot.lanes, _lanes, True),
    "value_grid": View(OccupancyGrid, lambda now: (now.values,), _value_grid),
    "values": View(Image, lambda now: (now.values,), _value_image),
    "policy": View(MarkerArray, Snapshot.policy, _policy),
    "visited": View(OccupancyGrid, lambda now: (now.planner.visited(),), _visited),
    "passage": View(OccupancyGrid, Snapshot.passage, _passage),
}
