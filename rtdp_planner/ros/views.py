"""The large messages for RViz. Each view copies arrays from the planner, then builds from them."""

import array
import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from geometry_msgs.msg import Point, Vector3
from nav_msgs.msg import OccupancyGrid
from numpy.typing import NDArray
from sensor_msgs.msg import Image
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.mapping.terrain import Kind
from rtdp_planner.planner import Planner
from rtdp_planner.risk.figures import Risk
from rtdp_planner.ros.convert import grid_message, pose_message
from rtdp_planner.ros.wire import with_points

_LOWEST, _HIGHEST = 1, 98  # the cells that RViz's costmap colours shade from blue to red
_SHADES = np.zeros(len(Kind), np.int8)
_SHADES[[Kind.INFLATED, Kind.KEEPOUT, Kind.UNKNOWN, Kind.OCCUPIED]] = 15, 50, -1, 100
# An arrowhead that points along +x, anticlockwise from above so that RViz draws its face.
_ARROW = np.array([0.4, -0.3 + 0.17j, -0.3 - 0.17j])
_SCALE_STEPS = 20
_FAINTEST = 1e-4


class Source:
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


class View(NamedTuple):
    kind: type
    take: Callable[[Source], tuple[Any, ...]]
    """Runs on the planner's thread, so it only copies. A callable stands for its result."""
    build: Callable[..., Any]
    """From a header, the planning grid and what was taken, to the message or its bytes."""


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


def _policy(
    header: Header, grid: OccupancyMap, arrows: NDArray[np.float64], stride: int, largest: float
) -> bytes:
    size = stride * grid.resolution * np.exp(1j * arrows[:, 2:3])
    corners = (arrows[:, :1] + 1j * arrows[:, 1:2] + size * _ARROW).ravel()
    heads = marker(header, "arrows", Marker.TRIANGLE_LIST, (1.0, 1.0, 1.0))
    heads.action = Marker.ADD if corners.size else Marker.DELETE
    points = np.column_stack((corners.real, corners.imag, np.full(corners.size, 0.02)))
    return with_points(MarkerArray(markers=[heads, *_colour_scale(header, grid, largest)]), points)


def _colour_scale(header: Header, grid: OccupancyMap, largest: float) -> list[Marker]:
    """A bar along the map's right edge, labelled in metres."""
    cells = grid.height / 2 / _SCALE_STEPS
    side = cells * grid.resolution
    bar = marker(header, "scale", Marker.CUBE_LIST, (side, side, 0.01))
    bar.pose = pose_message((*grid.to_world(grid.width + 2 * cells, cells / 2), grid.origin[2]))
    reds = np.linspace(_LOWEST, _HIGHEST, _SCALE_STEPS) / 100
    bar.points = [Point(y=step * side) for step in range(_SCALE_STEPS)]
    bar.colors = [ColorRGBA(r=red, b=1 - red, a=1.0) for red in reds.tolist()]
    markers = [bar]
    for index, part in enumerate((0.0, 0.5, 1.0), start=1):
        label = marker(header, "scale", Marker.TEXT_VIEW_FACING, (0.0, 0.0, side))
        place = grid.to_world(grid.width + 5 * cells, part * grid.height / 2)
        label.id, label.text, label.pose = (
            index,
            f"{part * largest:.1f}m",
            pose_message((*place, 0)),
        )
        markers.append(label)
    return markers


def marker(header: Header, name: str, kind: int, scale: tuple[float, float, float]) -> Marker:
    """A white marker at the origin."""
    x, y, z = map(float, scale)
    white = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
    return Marker(header=header, ns=name, type=kind, scale=Vector3(x=x, y=y, z=z), color=white)


VIEWS = {
    "map": View(OccupancyGrid, lambda source: (source.planner.terrain.kind.copy(),), _terrain),
    "value_grid": View(OccupancyGrid, lambda source: (source.values,), _value_grid),
    "values": View(Image, lambda source: (source.values,), _value_image),
    "policy": View(MarkerArray, Source.policy, _policy),
    "visited": View(OccupancyGrid, lambda source: (source.planner.visited(),), _visited),
    "passage": View(OccupancyGrid, Source.passage, _passage),
}
