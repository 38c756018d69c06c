"""Narrow stretches, and the critical sections in which two robots' routes share one.

The sections are those of Pecora et al., "A Loosely-Coupled Approach for Multi-Robot Coordination,
Motion Planning and Control" (2018), kept only where the map leaves no room to pass.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import minimum_filter1d

from rtdp_planner.drive.body import Body
from rtdp_planner.drive.cost_to_go import lengths
from rtdp_planner.fleet.intent import MAX_ROUTE, SPACING, Floats, Intent
from rtdp_planner.jit.decorators import kernel
from rtdp_planner.mapping.distance import Kind
from rtdp_planner.mapping.occupancy import Box, OccupancyMap
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.settings.planning import Settings

ROOM = 0.5
"""Metres that two robots need to pass, besides their bodies."""
TOUCH = 0.1
"""A route that passes a body with fewer metres to spare is blocked by it."""
OPPOSING, CROSSING, SAME = -1, 0, 1

_MOUTH = 2  # rows before and after a narrow stretch that count as part of it
_RAYS = 48
# The share of a long body's extra reach that it needs beside it. With less, carts and tuggers
# were slow to pass each other in simulation.
_SIDE_SHARE = 0.4
_SOLID = Kind.KEEPOUT.value


class Section(NamedTuple):
    """Rows of both routes, first and last included."""

    first: int
    last: int
    their_first: int
    their_last: int
    direction: int
    behind: float
    """By how many rows this robot trails the other, if they go the same way."""
    furthest: NDArray[np.int64]
    """For each of this robot's rows, the last of the other's that is near it."""


def passing_width(one: float, other: float) -> float:
    """The least metres between walls in which robots of these half widths pass."""
    return 2 * (one + other) + ROOM


def overhang_of(body: Body) -> float:
    """For an intent. A long body needs part of its length beside it too, as it steers aside."""
    side = abs(body.box[1]) + body.box[3] + body.radius
    return (1.0 - _SIDE_SHARE) * max(body.reach - side, 0.0)


def resampled(path: Floats) -> Floats:
    """A path as rows of a route, of no width. They count from its end, so they stay in place."""
    along = lengths(path)
    count = math.ceil(along[-1] / SPACING - 1e-6)
    metres = along[-1] - SPACING * np.arange(count, max(count - MAX_ROUTE, -1), -1)
    x, y = (np.interp(metres, along, path[:, axis]) for axis in (0, 1))
    return np.column_stack((x, y, np.zeros(len(x))))


def measured(path: Floats, terrain: Terrain, most: float, robots: Sequence[Intent] = ()) -> Floats:
    """A path as a route with its widths, up to `most`. A stretch includes its mouths.

    Round the `robots`, whose marks the terrain has, only the map counts.
    """
    route, cell = resampled(path), terrain.grid.resolution
    us, vs = terrain.grid.to_grid(route[:, 0], route[:, 1])

    def measure(kinds: NDArray[np.uint8], us: Floats, vs: Floats) -> Floats:
        _measure(kinds, us, vs, most / cell, min(0.05 / cell, 1.0), widths := np.empty(len(us)))
        return widths

    widths = measure(terrain.kind, us, vs)
    for robot in robots:
        near = (distances(route, robot.position) < robot.radius + most) & (widths < most / cell)
        if near.any():
            box = Box.around(vs[near], us[near]).grown(math.ceil(most / cell))
            kinds = terrain.solid_kinds(box, 1, live=False)
            widths[near] = measure(kinds, us[near] - box.column0, vs[near] - box.row0)
    route[:, 2] = minimum_filter1d(widths, 2 * _MOUTH + 1, mode="nearest") * cell
    return route


def distances(rows: Floats, point: tuple[float, ...] | Floats) -> Floats:
    metres: Floats = np.hypot(rows[:, 0] - point[0], rows[:, 1] - point[1])
    return metres


def is_beside(one: Intent, other: Intent) -> bool:
    return math.dist(one.position, other.position) < one.radius + other.radius + 2 * ROOM


def find_sections(me: Intent, other: Intent) -> list[Section]:
    """In the order of this robot's route. Two goals that overlap make a section anywhere."""
    bodies, mine, theirs = me.radius + other.radius, me.route, other.route
    shared = me.ends and other.ends and math.dist(mine[-1, :2], theirs[-1, :2]) < bodies + TOUCH
    found, furthest = np.empty((len(mine), 8), np.int64), np.empty(len(mine), np.int64)
    width = passing_width(me.half_width, other.half_width)
    count = _overlap(mine, theirs, bodies + ROOM, width, shared, found, furthest)
    sections = []
    for a, b, c, d, pairs, against, along, behind in found[:count].tolist():
        least, most = sorted((mine[a : b + 1, 2].min(), theirs[c : d + 1, 2].min()))
        if least > 0 and most >= width and not (shared and b == len(mine) - 1):
            continue  # one of them only passes the mouth
        direction = OPPOSING if 6 * against > pairs else SAME if 2 * along > pairs else CROSSING
        sections.append(Section(a, b, c, d, direction, behind / pairs, furthest[a : b + 1]))
    return sections


@kernel
def _measure(
    kinds: NDArray[np.uint8], us: Floats, vs: Floats, most: float, step: float, widths: Floats
) -> None:
    """In cells: from the nearest obstacle to the nearest on the other side of each point."""
    height, width = kinds.shape
    turn = complex(math.cos(math.tau / _RAYS), math.sin(math.tau / _RAYS))
    for index in range(len(widths)):
        nearest, widths[index] = 0j, most
        for is_opposite in (False, True):
            least = most - abs(nearest) if is_opposite else most / 2
            ray = nearest / abs(nearest) * complex(-0.5, math.sqrt(0.75)) if is_opposite else 1 + 0j
            for _ in range(_RAYS // 3 + 1 if is_opposite else _RAYS):
                cells = step
                while cells < least:
                    u, v = us[index] + cells * ray.real, vs[index] + cells * ray.imag
                    if not (0 <= u < width and 0 <= v < height) or kinds[int(v), int(u)] >= _SOLID:
                        hit = (cells - step / 2) * ray
                        if is_opposite:
                            widths[index] = min(widths[index], abs(hit - nearest))
                        else:
                            nearest, least = hit, cells
                        break
                    cells += step
                ray *= turn
            if nearest == 0:
                break


@kernel
def _overlap(
    mine: Floats,
    theirs: Floats,
    reach: float,
    width: float,
    shares_goal: bool,
    found: NDArray[np.int64],
    furthest: NDArray[np.int64],
) -> int:
    """Write each section's rows, its pairs of rows (all, opposing, alike) and their offsets."""
    count, last, their_last, low, high = 0, len(mine) - 1, len(theirs) - 1, -9, -9
    for i in range(last + 1):
        before, after = mine[max(i - 1, 0)], mine[min(i + 1, last)]
        east, north = after[0] - before[0], after[1] - before[1]
        j, first, final, pairs, against, along, offset = 0, -9, -9, 0, 0, 0, 0
        while j <= their_last:
            gap = math.sqrt((mine[i, 0] - theirs[j, 0]) ** 2 + (mine[i, 1] - theirs[j, 1]) ** 2)
            at_goal = shares_goal and (i == last or j == their_last)
            if gap < reach and (min(mine[i, 2], theirs[j, 2]) < width or at_goal):
                before, after = theirs[max(j - 1, 0)], theirs[min(j + 1, their_last)]
                dx, dy = after[0] - before[0], after[1] - before[1]
                half = 0.5 * math.sqrt((east * east + north * north) * (dx * dx + dy * dy))
                against += east * dx + north * dy < -half
                along += east * dx + north * dy > half
                offset += i - j
                first, final, pairs = j if first < 0 else first, j, pairs + 1
            j += 1 + int(max(gap - reach, 0.0) / SPACING)
        if pairs:
            if first > high + 2 or final < low - 2:
                row, count = found[count], count + 1
                row[0], row[2], row[3], row[4:] = i, first, final, 0
            row = found[count - 1]
            row[1], row[2], row[3] = i, min(row[2], first), max(row[3], final)
            row[4], row[5], row[6] = row[4] + pairs, row[5] + against, row[6] + along
            row[7] += offset
        furthest[i], low, high = final, first, final
    return count


def warm_up() -> None:
    """Compile the kernels."""
    grid = OccupancyMap(np.zeros((1, 1), np.int8), 1.0)
    route = measured(np.zeros((1, 2)), Terrain(grid, Settings()), 1.0)
    intent = Intent("a", 0, 0, 0, 1.0, 1.0, np.zeros((1, 3)), route)
    find_sections(intent, intent)
