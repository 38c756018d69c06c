"""A copy of the terrain round the robot, which control reads while the planner edits its own."""

import math
import weakref
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.drive.body import SPEED_PER_GAP, Body, Floats, Limits
from rtdp_planner.geometry import Pose
from rtdp_planner.jit.decorators import inline, kernel, subroutine
from rtdp_planner.mapping.distance import Kind, squared_distances
from rtdp_planner.mapping.occupancy import Box, OccupancyMap
from rtdp_planner.mapping.terrain import Terrain

Singles = NDArray[np.float32]
Frame = tuple[float, float, float, float, float]
"""A window's corner as x and y, the cosine and sine of its yaw, and its cells per metre."""

_SPACING = 0.05  # metres between the nodes of the distance field, at most
_DEPTH = 0.15  # metres to which distances inside obstacles are measured
_SNAP = 1.0  # metres; a window moves in such steps, so that most cycles can reuse it
# Interpolation rounds off the distance to a point, which a thin outline could then pass through.
_POINT_RADIUS = 0.015
_ON_WALL = 0.07  # metres


class LocalMap(NamedTuple):
    """Two windows: a fine one for obstacles, and one of planning cells for the site's rules."""

    frame: Frame
    distances: Singles
    """Metres from each corner of the fine cells to the nearest obstacle, up to `horizon`."""
    marked: Singles
    """The same without fleeting echoes, as the planner knows the obstacles."""
    horizon: float
    inscribed: NDArray[np.bool_]
    """The fine cells that a costmap closes to the robot's centre."""
    rules_frame: Frame
    surcharges: Singles
    """What a metre costs in each planning cell, beyond the time that it takes."""
    speed_limits: Singles
    lanes: NDArray[np.uint8]


def window(grid: OccupancyMap, pose: Pose, radius: float) -> Box:
    """Cells that hold all within `radius` metres of a pose. They may leave the map."""
    snap, half = math.ceil(_SNAP / grid.resolution), math.ceil(radius / grid.resolution) + 1
    column, row = (int(at // snap) * snap for at in grid.to_grid(pose[0], pose[1]))
    return Box(row, row + snap, column, column + snap).grown(half)


def frame_of(grid: OccupancyMap, box: Box, spacing: float) -> Frame:
    yaw = grid.origin[2]
    x, y = grid.to_world(float(box.column0), float(box.row0))
    return x, y, math.cos(yaw), math.sin(yaw), 1 / spacing


class LocalMapper:
    """Cuts local maps from a terrain, and keeps the last distance field while that still holds."""

    def __init__(self) -> None:
        self._key: object = None
        self._fields: dict[Kind, Singles] = {}
        self._last: tuple[object, LocalMap] | None = None
        self.count = 0
        """Of the distance fields that it has made."""

    def cut(self, terrain: Terrain, pose: Pose, radius: float) -> LocalMap:
        """The terrain without its sensed obstacles, of which control has newer ones."""
        box, body = window(terrain.given, pose, radius), Body.of(terrain.settings)
        rules = window(terrain.grid, pose, radius)
        key = weakref.ref(terrain), terrain.version, box, rules
        if not self._last or self._last[0] != key:
            self._last = key, self.cut_box(terrain, box, rules)
        local = self._last[1]
        # A robot that overlaps a keepout zone must be able to drive through it to get out.
        is_clear = gap(local, body, *pose) > -0.01
        return local if is_clear else self.cut_box(terrain, box, rules, Kind.UNKNOWN)

    def cut_box(
        self, terrain: Terrain, box: Box, rules: Box, solid: Kind = Kind.KEEPOUT
    ) -> LocalMap:
        """The obstacles in a box of the map's own cells, and the rules in one of planning cells."""
        settings, given, body = terrain.settings, terrain.given, Body.of(terrain.settings)
        horizon = body.reach + min(max(settings.max_speed / SPEED_PER_GAP, 0.3), 0.8)
        kinds = terrain.fixed_kinds(box)
        if (key := (given.geometry, box, horizon, body.swing, kinds.tobytes())) != self._key:
            self._key, self._fields = key, {}
        split = math.ceil(given.resolution / _SPACING - 1e-6)
        skip = max(int(_SPACING / given.resolution + 1e-6), 1)
        cell = given.resolution / split
        kinds = kinds.repeat(split, 0).repeat(split, 1) if split > 1 else kinds
        frame = frame_of(given, box, cell * skip)
        inscribed = np.ascontiguousarray(
            kinds[skip // 2 :: skip, skip // 2 :: skip] == Kind.INFLATED.value
        )
        if solid not in self._fields:
            field = _distances(kinds >= solid.value, cell, horizon)
            if body.swing:  # its outline may be inside an obstacle, and must go no deeper
                field -= _distances(kinds < solid.value, cell, _DEPTH)
            self._fields[solid] = np.ascontiguousarray(field[::skip, ::skip])
            self.count += 1
        field = self._fields[solid]
        return LocalMap(frame, field, field, horizon, inscribed, *_rules(terrain, rules))


def _rules(terrain: Terrain, box: Box) -> tuple[Frame, Singles, Singles, Any]:
    grid, settings = terrain.grid, terrain.settings
    box = box.overlap(grid.box) or Box(0, 1, 0, 1)
    limits, weights = terrain.speed_limits(box), terrain.weight[box.slices]
    slowdown = np.maximum(settings.max_speed / limits, 1) if limits.size else np.float32(1)
    surcharges = weights - slowdown
    surcharges[weights == math.inf] = 0
    lanes = np.empty((0, 0), np.uint8) if terrain.lanes is None else terrain.lanes[box.slices]
    return frame_of(grid, box, grid.resolution), surcharges, np.array(limits), lanes.copy()


def _distances(solid: NDArray[np.bool_], cell: float, horizon: float) -> Singles:
    """Exact at the cells' corners, since the nearest point of a square is then a corner too."""
    reach, (height, width) = math.ceil(horizon / cell), solid.shape
    padded = np.ones((height + 2, width + 2), bool)
    padded[1:-1, 1:-1] = solid
    sides, corners = padded[1:] | padded[:-1], np.zeros(np.add(solid.shape, 1 + 2 * reach), bool)
    np.logical_or(sides[:, 1:], sides[:, :-1], out=corners[reach:-reach, reach:-reach])
    metres = squared_distances(corners.view(np.uint8), reach)
    np.sqrt(metres, out=metres)
    metres *= cell
    return metres.clip(0, horizon, out=metres)


def with_points(local: LocalMap, body: Body, points: Floats) -> LocalMap:
    """The same map with more obstacles, given as rows of x and y."""
    distances, radius = local.distances.copy(), _POINT_RADIUS * (body.swing > 0)
    _add_points(local.frame, distances, local.horizon, np.ascontiguousarray(points), radius)
    return local._replace(distances=distances, marked=distances)


def with_smoothed_echoes(local: LocalMap, body: Body, echoes: Floats, walls: LocalMap) -> LocalMap:
    """`with_points` for scans, less the echoes that only noise has moved off one of `walls`."""
    metres = np.full(len(echoes) + 6, math.inf)
    _distances_at(walls, np.ascontiguousarray(echoes), metres[3:-3])
    usual = np.median([metres[first : first + len(echoes)] for first in range(7)], axis=0)
    on_wall = np.maximum(usual, metres[3:-3]) < _ON_WALL
    local = with_points(local, body, echoes[~on_wall])
    _add_points(
        local.frame, local.distances, local.horizon, echoes[on_wall & (metres[3:-3] <= usual)], 0.0
    )
    return local


@kernel
def _distances_at(local: LocalMap, points: Floats, metres: Floats) -> None:
    for row in range(len(points)):
        metres[row] = distance_at(local.frame, local.distances, points[row, 0], points[row, 1])


@kernel
def _add_points(
    frame: Frame, distances: Singles, horizon: float, points: Floats, radius: float
) -> None:
    (height, width), reach = distances.shape, horizon * frame[4]
    spacing, less = np.float32(1 / frame[4]), np.float32(radius)
    for index in range(len(points)):
        u, v = to_cells(frame, points[index, 0], points[index, 1])
        if -reach < u < width + reach and -reach < v < height + reach:
            first = max(math.ceil(u - reach), 0)
            left = np.float32(first - u)
            for row in range(max(math.ceil(v - reach), 0), min(int(v + reach) + 1, height)):
                line, up = distances[row, first : int(u + reach) + 1], np.float32((row - v) ** 2)
                for column in range(len(line)):
                    across = left + np.float32(np.int32(column))
                    metres = np.sqrt(across * across + up) * spacing - less
                    line[column] = metres if metres < line[column] else line[column]


@inline
def to_cells(frame: Frame, x: float, y: float) -> tuple[float, float]:
    """A point's column and row, with fractions."""
    left, bottom, cos, sin, scale = frame
    dx, dy = x - left, y - bottom
    return (cos * dx + sin * dy) * scale, (cos * dy - sin * dx) * scale


@inline
def cell_value(frame: Frame, cells: NDArray[Any], x: float, y: float, outside: float) -> float:
    u, v = to_cells(frame, x, y)
    if 0 <= u < cells.shape[1] and 0 <= v < cells.shape[0]:
        return float(np.float64(cells[np.uint64(v), np.uint64(u)]))
    return outside


@inline
def distance_at(frame: Frame, distances: Singles, x: float, y: float) -> float:
    """Metres from a point to the nearest obstacle. All beyond the window is an obstacle."""
    u, v = to_cells(frame, x, y)
    return _interpolated(distances, u, v)


@inline
def _interpolated(distances: Singles, u: float, v: float) -> float:
    if not (0 <= u < distances.shape[1] - 1 and 0 <= v < distances.shape[0] - 1):
        return 0.0
    column, row, one = np.uint64(u), np.uint64(v), np.uint64(1)
    right, up = u - np.floor(u), v - np.floor(v)
    low = (1 - right) * distances[row, column] + right * distances[row, column + one]
    high = (1 - right) * distances[row + one, column] + right * distances[row + one, column + one]
    return float((1 - up) * low + up * high)


@inline
def gap_at(local: LocalMap, body: Body, x: float, y: float, yaw: float) -> float:
    """Metres between the body and the nearest obstacle; negative where they overlap."""
    centre = distance_at(local.frame, local.distances, x, y)
    if body.swing == 0.0 or centre >= local.horizon - 1e-3:
        return centre - body.reach
    return _outline_distance(local.frame, local.distances, body.corners, x, y, yaw) - body.radius


@subroutine
def _outline_distance(
    frame: Frame, distances: Singles, corners: Floats, x: float, y: float, yaw: float
) -> float:
    """Steps along each edge by as much as cannot hide a nearer obstacle."""
    (u, v), least = to_cells(frame, x, y), math.inf
    to_grid = complex(math.cos(yaw), math.sin(yaw)) * complex(frame[2], -frame[3]) * frame[4]
    for index in range(len(corners)):
        corner = complex(corners[index - 1, 0], corners[index - 1, 1])
        edge = complex(corners[index, 0], corners[index, 1]) - corner
        length, metres = math.sqrt(edge.real**2 + edge.imag**2) + 1e-9, 0.0
        start, way = complex(u, v) + corner * to_grid, edge * to_grid * (1 / length)
        while metres < length:
            here = _interpolated(
                distances, start.real + metres * way.real, start.imag + metres * way.imag
            )
            least = min(least, here)
            metres += max(here - 0.5 * least, 0.02)
    return least


@kernel
def gap(local: LocalMap, body: Body, x: float, y: float, yaw: float) -> float:
    return gap_at(local, body, x, y, yaw)


@inline
def is_forbidden(local: LocalMap, x: float, y: float, to_x: float, to_y: float) -> bool:
    """Whether a short move enters a costmap's inscribed cells, or goes against a lane."""
    entered = cell_value(local.frame, local.inscribed, to_x, to_y, 0.0)
    if entered and not cell_value(local.frame, local.inscribed, x, y, 0.0):
        return True
    against = int(cell_value(local.rules_frame, local.lanes, to_x, to_y, 0.0))
    if not against or (x == to_x and y == to_y):
        return False
    (u, v), (to_u, to_v) = to_cells(local.frame, x, y), to_cells(local.frame, to_x, to_y)
    return against >> (round(math.atan2(to_v - v, to_u - u) * 4 / math.pi) & 7) & 1 != 0


@inline
def speed_limit_at(local: LocalMap, x: float, y: float) -> float:
    return cell_value(local.rules_frame, local.speed_limits, x, y, math.inf)


@inline
def top_speed_at(
    local: LocalMap, body: Body, limits: Limits, x: float, y: float, gap: float, gear: float
) -> float:
    """By the speed mask, the body's gap there, and its gear: 1, -1, or 0 for a spin."""
    top = limits.speed if gear > 0 else limits.reverse_speed if gear else limits.creep_speed
    if gap + body.reach < local.horizon - 1e-3:
        top = min(top, limits.creep_speed + SPEED_PER_GAP * max(gap, 0.0))
    return min(top, speed_limit_at(local, x, y))


def measure(local: LocalMap, body: Body, limits: Limits, poses: Floats) -> Floats:
    """For rows that start x, y and yaw: the gaps, and the seconds that a metre ahead costs.

    A gap is -inf where a rule forbids the step to it.
    """
    results = np.empty((2, len(poses)))
    _measure(local, body, limits, np.ascontiguousarray(poses), results)
    return results


@kernel
def _measure(local: LocalMap, body: Body, limits: Limits, poses: Floats, results: Floats) -> None:
    for row in range(len(poses)):
        x, y, last = poses[row, 0], poses[row, 1], max(row - 1, 0)
        gap = gap_at(local, body, x, y, poses[row, 2])
        forbidden = is_forbidden(local, poses[last, 0], poses[last, 1], x, y)
        surcharge = cell_value(local.rules_frame, local.surcharges, x, y, 0.0) / limits.speed
        results[0, row] = -math.inf if forbidden else gap
        results[1, row] = 1 / top_speed_at(local, body, limits, x, y, gap, 1.0) + surcharge
