"""The way into the heading model from a pose that it does not allow."""

import heapq
import math

import numpy as np

from rtdp_planner.errors import StartOccupiedError
from rtdp_planner.geometry import wrapped
from rtdp_planner.mapping.terrain import Kind, Terrain
from rtdp_planner.models.endpoints import Cell, Endpoint, window
from rtdp_planner.models.heading.lattice import MOVES, REVERSE, STAND, YAWS
from rtdp_planner.models.heading.space import HeadingSpace

Place = tuple[int, int, int]
"""Row, heading and column."""

_MOST_POSES = 4000
# The two headings on either side of a yaw are within this of it.
_BETWEEN_HEADINGS = math.atan(0.5)


def way_in(
    space: HeadingSpace, terrain: Terrain, start: Endpoint, cell: Cell
) -> tuple[list[Place], list[int], float]:
    """The cheapest safe slow moves to a state: their poses, the moves, and what they cost.

    Safe means that the robot comes no nearer to an obstacle than it was, unless it keeps its
    padding, and that its centre enters no keepout zone from outside.
    """
    offsets = np.abs(wrapped(YAWS + terrain.grid.origin[2] - start[2]))
    headings = [int(h) for h in np.argsort(offsets)[:2] if offsets[h] < _BETWEEN_HEADINGS - 1e-6]
    for heading in headings:
        if space.valid(space.state(cell[0], heading, cell[1])):
            return [(cell[0], heading, cell[1])], [], 0.0
    room, lattice = _Room(space, terrain, cell), space.model.lattice
    moves = [move for move in range(MOVES) if move != REVERSE or terrain.settings.allow_reverse]
    firsts = [(cell[0], heading, cell[1]) for heading in headings]
    # Of the two headings, the one that fits better is the truer account of the robot.
    first = max(firsts, key=lambda pose: room.during(pose, STAND))
    queue: list[tuple[float, float, list[Place], list[int]]] = [(0.0, 0.0, [first], [])]
    seen: set[Place] = set()
    while queue and len(seen) < _MOST_POSES and room.during(first, STAND) > 0.0:
        cost, length, way, made = heapq.heappop(queue)
        row, heading, column = pose = way[-1]
        if pose in seen:
            continue
        seen.add(pose)
        if space.valid(space.state(*pose)):
            return way, made, cost
        here = room.during(pose, STAND)
        for move in moves:
            up, right, turned = lattice.steps[heading, move].tolist()
            further = length + math.hypot(up, right) * terrain.grid.resolution
            if (
                further <= terrain.settings.escape_distance
                and room.during(pose, move) >= here - 1e-6
            ):
                ahead = row + up, turned, column + right
                price = cost + float(lattice.slow[heading, move])
                heapq.heappush(queue, (price, further, [*way, ahead], [*made, move]))
    raise StartOccupiedError(
        f"the robot does not fit at the start ({start[0]:g}, {start[1]:g}, yaw {start[2]:g}), and "
        f"has no safe way out within escape_distance ({terrain.settings.escape_distance:g} m); "
        "move it clear of obstacles and keepout zones"
    )


class _Room:
    """How much room the robot has round the start."""

    def __init__(self, space: HeadingSpace, terrain: Terrain, cell: Cell) -> None:
        settings, grid = terrain.settings, terrain.grid
        self._sweeps, self._terrain = space.sweeps, terrain
        inner = window(grid, cell, settings.escape_distance)
        self._box = inner.grown(2 * space.sweeps.reach)
        known = self._box.overlap(grid.box) or inner
        self._kind = np.full(self._box.shape, Kind.OCCUPIED.value, np.uint8)
        self._kind[known.within(self._box)] = terrain.kind[known.slices]
        self._clearance = terrain.clearance(self._box, keepout=False)

    def during(self, pose: Place, move: int) -> float:
        """The least distance to an obstacle, in metres and up to what is enough; 0 if unsafe."""
        settings, reach = self._terrain.settings, self._sweeps.reach
        row, column = pose[0] - self._box.row0, pose[2] - self._box.column0
        rows, columns = np.add(self._sweeps.centre_line(pose[1], move), (row, column)).T
        allowed = Kind.KEEPOUT if self._kind[row, column] == Kind.KEEPOUT else Kind.INFLATED
        if self._kind[rows, columns].max() > allowed:
            return 0.0
        if not settings.corners:
            return min(
                float(self._clearance[rows, columns].min()), max(settings.blocked_radius, 1e-3)
            )
        around = self._kind[row - reach : row + reach + 1, column - reach : column + reach + 1]
        gaps = self._sweeps.gaps(pose[1], move)[around >= Kind.UNKNOWN.value]
        # Measured from a cell inside the outline, since the pose is known only to a cell.
        resolution = self._terrain.grid.resolution
        metres = (gaps.min(initial=math.inf) + 1.0) * resolution
        return max(min(float(metres), settings.footprint_padding + 1.75 * resolution), 0.0)
