"""Checking and pricing a path of any poses, against the footprint and the terrain's rules.

A path is rows of x and y in metres along the grid's axes, and then the columns named below.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.geometry import Pose
from rtdp_planner.jit.decorators import inline, kernel, subroutine
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mapping.terrain import Kind, Terrain
from rtdp_planner.models.footprint import extent, square_gap
from rtdp_planner.models.heading.curves import Car, Floats
from rtdp_planner.models.heading.lattice import car_of
from rtdp_planner.models.heading.space import count_runs
from rtdp_planner.models.heading.sweeps import LONGEST_RUN

YAW, GEAR, COST, GAP, COLUMNS = range(2, 7)
"""The body's angle, and of the step into a row: its gear, its cost, and its gap to obstacles."""

SOLID = Kind.KEEPOUT.value
"""The least kind that a body keeps clear of."""

STEERABLE = 1.2
"""In least radii. On a tighter arc a controller cannot mend an error to the outside."""

_ROOM = 0.15
"""Metres beyond the padding within which an obstacle adds to the cost."""
_STEERING = 0.1
"""The cost of a radian at full lock, in metres. A radian of a wider arc costs less."""
_STRETCH = 16
"""So many steps of a path are first checked together."""
_NO_LANES = np.empty((0, 0), np.uint8)


class Leeway(NamedTuple):
    """What a curve may do because one of its ends is in a tight place."""

    gap: float
    """It must keep more than this."""
    inflated: bool = False
    """Its centre may be in blocked cells."""
    solid: int = SOLID
    """The least kind that it keeps clear of."""


class Scene(NamedTuple):
    """A robot, and the obstacles in a box of a terrain."""

    kinds: NDArray[np.uint8]
    """In parts of cells, `size` metres a side. The first lies at `corner`, in those parts."""
    runs: NDArray[np.uint8]
    """How many parts eastward from each are not on an obstacle's edge."""
    corner: tuple[int, int]
    size: float
    weights: NDArray[np.float32]
    lanes: NDArray[np.uint8]
    resolution: float
    corners: Floats
    """The footprint, or the centre of a disc."""
    padding: float
    """The footprint's, or the disc's radius."""
    reach: float
    """Metres from the centre beyond which no obstacle adds to a cost."""
    outlines: Floats
    """Room for the corners at two poses."""
    clearance_weight: float
    car: Car
    step: float
    """The most metres between a path's rows."""
    lock_cost: float = 0.0
    """What a radian costs more if its arc is tighter than `STEERABLE`."""

    @classmethod
    def of(cls, terrain: Terrain, box: Box, parts: int, live: bool = True) -> "Scene":
        """For poses within the box. Unless `live`, only the map and its mask count."""
        settings, resolution = terrain.settings, terrain.grid.resolution
        corners = np.array(settings.corners or [(0.0, 0.0)])
        padding = settings.footprint_padding if settings.corners else settings.robot_radius
        reach = float(np.hypot(*corners.T).max()) + padding + _ROOM
        outer = box.grown(math.ceil(reach / resolution) + 4)
        kinds = terrain.solid_kinds(outer, parts, live)
        scene = cls(
            kinds,
            np.empty_like(kinds),
            (outer.row0 * parts, outer.column0 * parts),
            resolution / parts,
            terrain.weight,
            _NO_LANES if terrain.lanes is None else terrain.lanes,
            resolution,
            corners,
            padding,
            reach,
            np.empty((2, *corners.shape)),
            settings.clearance_weight if settings.clearance_distance else 0.0,
            car_of(settings),
            min(resolution, 0.1, 0.1 * settings.min_turning_radius),
        )
        scene._count(Box(0, len(kinds), 0, kinds.shape[1]))
        return scene

    def refresh(self, terrain: Terrain, box: Box) -> None:
        """Take in a change to the terrain."""
        parts = round(self.resolution / self.size)
        own = Box(*(edge * parts for edge in box)).moved(-self.corner[0], -self.corner[1])
        self.kinds[own.slices] = terrain.solid_kinds(box, parts)
        self._count(own._replace(row0=own.row0 - 1, row1=own.row1 + 1))

    def gap(self, pose: Pose, solid: int = SOLID) -> float:
        """From the robot to the nearest obstacle, up to a little over the padding."""
        return _gap(self, pose, solid)

    def _count(self, box: Box) -> None:
        _mark_edges(self.kinds, self.runs, box.row0, box.row1)
        count_runs(self.runs[box.slices[0]])


@kernel
def _mark_edges(kinds: NDArray[np.uint8], clear: NDArray[np.uint8], first: int, end: int) -> None:
    """An edge is an obstacle's part beside one of a lesser kind."""
    for row in range(first, end):
        south, own, north = kinds[max(row - 1, 0)], kinds[row], kinds[min(row + 1, len(kinds) - 1)]
        flags = clear[row]
        flags[0] = flags[-1] = 1
        for x in range(len(own) - 2):
            west, here, east = np.uint64(x), np.uint64(x + 1), np.uint64(x + 2)
            beside = min(south[here], north[here], own[west], own[east])
            flags[here] = (own[here] < SOLID) | (beside >= own[here])


@kernel
def _gap(scene: Scene, pose: Pose, solid: int) -> float:
    _outline(scene, pose, 0)
    return _swept_gap(scene, pose, 1, Leeway(-math.inf, True, solid))


@inline
def _outline(scene: Scene, pose: Pose, slot: int) -> None:
    """Put the corners at a pose in a slot, in parts from the centre of the first."""
    cos, sin = math.cos(pose[2]) / scene.size, math.sin(pose[2]) / scene.size
    x, y = (
        pose[0] / scene.size - scene.corner[1] - 0.5,
        pose[1] / scene.size - scene.corner[0] - 0.5,
    )
    for k in range(len(scene.corners)):
        ahead, left = scene.corners[k, 0], scene.corners[k, 1]
        scene.outlines[slot, k, 0] = x + cos * ahead - sin * left
        scene.outlines[slot, k, 1] = y + sin * ahead + cos * left


@subroutine
def _swept_gap(scene: Scene, pose: Pose, slot: int, leeway: Leeway) -> float:
    """The gap on the way from the other slot's pose. It stops at any that `leeway` forbids."""
    _outline(scene, pose, slot)
    corners, before = scene.outlines[slot], scene.outlines[1 - slot]
    row, column = math.floor(pose[1] / scene.size), math.floor(pose[0] / scene.size)
    if scene.kinds[row - scene.corner[0], column - scene.corner[1]] >= leeway.solid:
        return -math.inf
    gap, least = (scene.padding + _ROOM) / scene.size, leeway.gap / scene.size
    left, right, bottom, top = extent(corners)
    first, last = int(left - gap), int(right + gap) + 1
    cos = sin = back = front = starboard = port = 0.0
    for row in range(int(bottom - gap), int(top + gap) + 2):
        column = _next_edge(scene, row, first, last)
        while column <= last:
            if cos == sin == 0.0:
                cos, sin = math.cos(pose[2]), math.sin(pose[2])
                back, front, starboard, port = _hull(scene.outlines, cos, sin)
            along, aside = cos * column + sin * row, cos * row - sin * column
            along = max(back - along, along - front, 0.0)
            aside = max(starboard - aside, aside - port, 0.0)
            # Most edges are too far from the box round the sweep to need the exact gap.
            near = gap <= 0.0 or along * along + aside * aside < (gap - 1e-9) ** 2
            if near and scene.kinds[row, column] >= leeway.solid:
                gap = min(gap, square_gap(corners, before, row, column, gap))
                if gap <= least:
                    return gap * scene.size
            column = _next_edge(scene, row, column + 1, last)
    return gap * scene.size


@inline
def _next_edge(scene: Scene, row: int, column: int, last: int) -> int:
    """The first column from this one on that has an edge, or one that is beyond `last`."""
    run = LONGEST_RUN
    while run == LONGEST_RUN and column <= last:
        run = int(np.int64(scene.runs[np.uint64(row), np.uint64(column)]))
        column += run
    return column


@inline
def _hull(outlines: Floats, cos: float, sin: float) -> tuple[float, float, float, float]:
    """The extent of both outlines along a direction and across it, and half a part more."""
    back = starboard = math.inf
    front = port = -math.inf
    for slot in range(2):
        for k in range(outlines.shape[1]):
            x, y = outlines[slot, k, 0], outlines[slot, k, 1]
            along, aside = cos * x + sin * y, cos * y - sin * x
            back, front = min(back, along), max(front, along)
            starboard, port = min(starboard, aside), max(port, aside)
    half = 0.5 * (abs(cos) + abs(sin))
    return back - half, front + half, starboard - half, port + half


@inline
def _in_the_open(scene: Scene, rows: Floats, first: int, last: int) -> bool:
    """Whether no obstacle is near enough to matter, at any yaw, from one row to another."""
    left, right, bottom, top = extent(rows[first : last + 1])
    scale = 1.0 / scene.size
    (row0, column0), reach = scene.corner, scene.reach * scale + 1.0
    west, east = int(left * scale - reach - column0), int(right * scale + reach - column0)
    south, north = int(bottom * scale - reach - row0), int(top * scale + reach - row0)
    for row in range(south, north + 1):
        if _next_edge(scene, row, west, east) <= east:
            return False
    return bool(scene.kinds[south, west] < SOLID)


@inline
def pose_in(rows: Floats, row: int) -> Pose:
    return rows[row, 0], rows[row, 1], rows[row, YAW]


@subroutine
def price(scene: Scene, rows: Floats, first: int, last: int, leeway: Leeway, most: float) -> float:
    """Fill in the steps after row `first`, and return their cost without that of cusps.

    It is infinite if they break a rule or cost over `most`, unless `leeway` allows any gap.
    """
    (height, width), total, checks = scene.weights.shape, 0.0, leeway.gap > -math.inf
    for k in range(first + 1, last + 1):
        x, y = rows[k, 0] / scene.resolution, rows[k, 1] / scene.resolution
        if not (0.0 <= x < width and 0.0 <= y < height):
            return math.inf
        east, north = rows[k, 0] - rows[k - 1, 0], rows[k, 1] - rows[k - 1, 1]
        weight = float(np.float64(scene.weights[int(y), int(x)]))
        if weight == math.inf and leeway.inflated:
            weight = 1.0 + scene.clearance_weight
        if checks and scene.lanes.size:
            direction = round(math.atan2(north, east) * 4.0 / math.pi) & 7
            if scene.lanes[int(y), int(x)] >> direction & 1:
                return math.inf
        length, turn = math.sqrt(east * east + north * north), abs(rows[k, YAW] - rows[k - 1, YAW])
        turn = min(turn, abs(math.tau - turn))
        weight *= scene.car.reverse_weight if rows[k, GEAR] < 0.0 else 1.0
        rows[k, COST] = length * weight + _STEERING * scene.car.radius * turn * turn / (
            length + 1e-9
        )
        rows[k, COST] += (
            scene.lock_cost * turn * (0.99 * STEERABLE * scene.car.radius * turn > length)
        )
        total += rows[k, COST]
        if not total < most:
            return math.inf
    for start in range(first, last, _STRETCH):
        end = min(start + _STRETCH, last)
        if _in_the_open(scene, rows, start, end):
            rows[start + 1 : end + 1, GAP] = scene.padding + _ROOM
            continue
        _outline(scene, pose_in(rows, start), start & 1)
        for k in range(start + 1, end + 1):
            gap = rows[k, GAP] = _swept_gap(scene, pose_in(rows, k), k & 1, leeway)
            share = min(1.0 - (gap - scene.padding) / _ROOM, 1.0)
            more = rows[k, COST] * scene.clearance_weight * share
            rows[k, COST], total = rows[k, COST] + more, total + more
            if (checks and gap <= leeway.gap) or not total < most:
                return math.inf
    return total


@inline
def crosses_blocked(scene: Scene, rows: Floats, first: int, last: int) -> bool:
    """Whether the centre is off the map or in a blocked cell at a row after `first`."""
    height, width = scene.weights.shape
    for k in range(first + 1, last + 1):
        x, y = rows[k, 0] / scene.resolution, rows[k, 1] / scene.resolution
        on_map = 0.0 <= x < width and 0.0 <= y < height
        if not on_map or scene.weights[int(y), int(x)] == math.inf:
            return True
    return False


@inline
def cusps(rows: Floats, first: int, last: int, gear: float) -> int:
    """How often the gear changes from row `first` to `last`, and then to `gear`. 0 is any."""
    count = int(rows[last, GEAR] * gear < 0.0)
    for k in range(first, last):
        count += rows[k, GEAR] * rows[k + 1, GEAR] < 0.0
    return count
