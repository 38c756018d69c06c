"""An any-angle route from a staircase of cells: shortcuts, then local search, then round corners.

The route minimises its weighted length plus a price for turning. Weights are interpolated between
cell centres, and a point is allowed only amid free centres, so it keeps the robot's radius as they
do. Points are complex: column + row * 1j, with cell centres at whole numbers.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, kernel, subroutine
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.models.footprint import extent

Points = NDArray[np.complex128]

_CLEARANCE_GAIN = 4.0
"""A controller cuts corners where a policy does not, so clearance counts this many times."""
_TURN_COST = 0.2
"""In metres a radian."""
_STEPS = (0.3, 0.15, 0.07, 0.03)
"""In metres: how far corners move in each round of the search."""
_CORNER, _CORNER_COST = 0.5, 0.03
"""In metres: the most of each leg that a rounded corner takes, and what it may add to the cost."""
_SAMPLES = 3.0
"""How many samples the search takes across the clearance distance, away from blocked cells."""
_CLOSED_EDGE_WEIGHT = 10.0
_EDGE = 1e-6


class Field(NamedTuple):
    """What a route costs. `slips` and `lanes` are empty without their masks."""

    weights: NDArray[np.float32]
    slips: NDArray[np.float32]
    lanes: NDArray[np.uint8]
    low: complex
    high: complex
    """The corners of the box that the route stays in."""
    resolution: float
    clearance_weight: float
    bump_weight: float
    """What slips add to the weight beside blocked cells."""
    clearance_distance: float


def in_cells(rows: NDArray[np.float64], origin: complex, step: complex) -> tuple[Points, Box]:
    """Rows of x and y as points, and the box of cells that holds them.

    `origin` is the centre of cell (0, 0), and `step` leads from one column to the next.
    """
    cells = np.empty_like(rows)
    left, right, bottom, top = map(int, _in_cells(rows, origin, 1.0 / step, cells))
    return cells.view(complex)[:, 0], Box(bottom, top + 1, left, right + 1)


def smoothed(field: Field, cells: Points, unchecked: int = 0) -> tuple[Points, float]:
    """The route in steps of about a cell, and its cost in metres.

    The cost is infinite if one of the first `unchecked` steps breaks a rule. The first step and
    the last may have any length, and the others at most two cells.
    """
    ends = abs(cells.item(1) - cells.item(0)) + abs(cells.item(-1) - cells.item(-2))
    room = 8 * len(cells) + 2 * int(ends) + 8
    points, spare, sums = (
        np.empty(room, np.complex128),
        np.empty(room, np.complex128),
        np.empty(room),
    )
    count, cost = _smooth(field, cells, points, spare, sums, unchecked)
    return spare[:count], cost * field.resolution


def warm_up() -> None:
    """Compile the kernels."""
    weights = np.ones((1, 2), np.float32)
    field = Field(weights, weights[:0], np.empty((0, 0), np.uint8), 0j, 1 + 0j, 1.0, 0.0, 0.0, 0.0)
    smoothed(field, in_cells(np.array([[0.0, 0.0], [1.0, 0.0]]), 0j, 1 + 0j)[0])


@kernel
def _in_cells(
    rows: NDArray[np.float64], origin: complex, scale: complex, cells: NDArray[np.float64]
) -> tuple[float, float, float, float]:
    for index in range(len(rows)):
        point = (complex(rows[index, 0], rows[index, 1]) - origin) * scale
        cells[index, 0], cells[index, 1] = point.real, point.imag
    return extent(cells)


@kernel
def _smooth(
    field: Field,
    cells: Points,
    points: Points,
    spare: Points,
    sums: NDArray[np.float64],
    unchecked: int,
) -> tuple[int, float]:
    """Leaves the route in `spare`. An edge of the cells that is closed here stays as it is."""
    for index in range(1, unchecked + 1):
        if _cost(field, cells[index - 1], cells[index], math.inf, 1.0) == math.inf:
            return len(cells), math.inf
    fade = field.clearance_distance / field.resolution if field.clearance_weight else 0.0
    spacing = fade / _SAMPLES if fade >= 2.0 * _SAMPLES else 1.0
    while True:
        count, most = _shortcut(field, cells, points, sums, spacing), len(points) // 8
        for metres in _STEPS:
            step = max(metres / field.resolution, 0.25)
            count = _split(field, points, spare, count, most, spacing)
            count = _move_corners(field, spare, points, count, step, spacing)
        cost, missed = 0.0, False
        for index in range(1, count):
            a, b = points[index - 1], points[index]
            exact = _cost(field, a, b, math.inf, 1.0)
            missed |= spacing > 1.0 and not exact < 1.03 * _cost(field, a, b, math.inf, spacing) + 1
            cost += exact if exact < math.inf else _CLOSED_EDGE_WEIGHT * _length(b - a)
        if not missed:
            return _round_corners(field, points, spare, count), cost
        # Something lay between the samples, such as the corner of a zone.
        spacing = 1.0


@inline
def _length(step: complex) -> float:
    return math.sqrt(step.real * step.real + step.imag * step.imag)


@inline
def _unit(step: complex) -> complex:
    return step * (1.0 / max(_length(step), _EDGE))


@inline
def _against(step: complex) -> int:
    """A bit for each of the eight directions that a step lies on or beside."""
    eighths = math.atan2(step.imag, step.real) * (4.0 / math.pi) + 8.0
    return 1 << (int(eighths + _EDGE) & 7) | 1 << (int(eighths + 1.0 - _EDGE) & 7)


@inline
def _inside(field: Field, point: complex) -> bool:
    low, high = field.low, field.high
    return low.real <= point.real <= high.real and low.imag <= point.imag <= high.imag


@inline
def _weight(field: Field, x: float, y: float, near: float) -> float:
    """What a cell's length costs at a point. Only from `near` up can blocked cells be beside it."""
    weights = field.weights
    left, right = int(x + _EDGE), int(x + 1.0 - _EDGE)
    bottom, top = int(y + _EDGE), int(y + 1.0 - _EDGE)
    x0, x1, y0, y1 = np.uint64(left), np.uint64(right), np.uint64(bottom), np.uint64(top)
    corners = weights[y0, x0], weights[y0, x1], weights[y1, x0], weights[y1, x1]
    weight = 1.0
    if (corners[0] + corners[1]) + (corners[2] + corners[3]) != np.float32(4.0):
        south = corners[0] + (x - left) * (corners[1] - corners[0])
        north = corners[2] + (x - left) * (corners[3] - corners[2])
        weight = south + (y - bottom) * (north - south)
        weight += (_CLEARANCE_GAIN - 1.0) * min(weight - 1.0, field.clearance_weight)
    if weight > near:
        x2, x3 = np.uint64(max(left - 1, 0)), np.uint64(min(right + 1, weights.shape[1] - 1))
        y2, y3 = np.uint64(max(bottom - 1, 0)), np.uint64(min(top + 1, weights.shape[0] - 1))
        if weights[y2, x2] + weights[y2, x3] + weights[y3, x2] + weights[y3, x3] == math.inf:
            weight += field.bump_weight
    if field.slips.size:
        slips = field.slips
        weight *= 1.0 + max(max(slips[y0, x0], slips[y0, x1]), max(slips[y1, x0], slips[y1, x1]))
    return weight


@inline
def _near(field: Field, spacing: float) -> float:
    """The weight over which a blocked cell may lie beside a sample, or between two."""
    if spacing == 1.0:
        return 1.0 if field.clearance_weight else 0.0
    nearness = 1.0 - (0.5 * spacing + 1.0) / (spacing * _SAMPLES)
    return 1.0 + _CLEARANCE_GAIN * field.clearance_weight * nearness * nearness


@inline
def _lanes_at(lanes: NDArray[np.uint8], x: float, y: float) -> int:
    x0, x1 = np.uint64(x + _EDGE), np.uint64(x + 1.0 - _EDGE)
    y0, y1 = np.uint64(y + _EDGE), np.uint64(y + 1.0 - _EDGE)
    return int(lanes[y0, x0] | lanes[y0, x1] | lanes[y1, x0] | lanes[y1, x1])


@subroutine
def _integrate(
    field: Field, a: complex, b: complex, limit: float, spacing: float
) -> tuple[float, complex]:
    """A segment's cost in cells, infinite if closed or over `limit`, and its heaviest point.

    Samples are `spacing` cells apart, but one cell if any of those comes near blocked cells.
    """
    if not (_inside(field, a) and _inside(field, b)):
        return math.inf, a
    length, closed = _length(b - a), _against(b - a) if field.lanes.size else 0
    while True:
        count, near = max(math.ceil(length / spacing - _EDGE), 1), _near(field, spacing)
        step, share = (b - a) * (1.0 / count), length * (1.0 / count)
        total, heaviest, peak = length, 1.0, a  # Each sample adds what its weight exceeds 1 by.
        for index in range(count + 1):
            x, y = a.real + index * step.real, a.imag + index * step.imag
            weight = _weight(field, x, y, near)
            if closed and _lanes_at(field.lanes, x, y) & closed:
                return math.inf, a
            if weight == 1.0:
                continue
            total += (weight - 1.0) * (share if 0 < index < count else 0.5 * share)
            if not -math.inf < total < limit:
                return math.inf, a
            if weight > heaviest:
                heaviest, peak = weight, complex(x, y)
                if heaviest > near and spacing > 1.0:
                    break
        if spacing == 1.0 or heaviest <= near:
            return total if total < limit else math.inf, peak
        spacing = 1.0


@inline
def _cost(field: Field, a: complex, b: complex, limit: float, spacing: float) -> float:
    return _integrate(field, a, b, limit, spacing)[0]


@inline
def _edge_cost(field: Field, a: complex, b: complex, spacing: float) -> float:
    cost = _cost(field, a, b, math.inf, spacing)
    return cost if cost < math.inf else _CLOSED_EDGE_WEIGHT * _length(b - a)


@inline
def _shortcut(field: Field, cells: Points, points: Points, sums: Any, spacing: float) -> int:
    """From each corner, skip about as far ahead as a straight line is no costlier."""
    count, near = len(cells), _near(field, 1.0)
    sums[0], sums[1], before = 0.0, _edge_cost(field, cells[0], cells[1], 1.0), 0.0
    for index in range(1, count):
        point = cells[index]
        weight = _weight(field, point.real, point.imag, near) if _inside(field, point) else math.inf
        weight = weight if -math.inf < weight < math.inf else _CLOSED_EDGE_WEIGHT
        if index > 1:
            sums[index] = sums[index - 1] + 0.5 * (before + weight) * _length(
                point - cells[index - 1]
            )
        before = weight
    points[0], first, kept = cells[0], 0, 1
    while first < count - 1:
        last, stride, growing = first + 1, 4, True
        while stride > (last - first) // 8 and last < count - 1:
            ahead = min(last + stride, count - 1)
            limit = sums[ahead] - sums[first] + 1e-3
            if _cost(field, cells[first], cells[ahead], limit, spacing) < limit:
                last, stride = ahead, stride * 3 if growing else stride // 2
            else:
                stride, growing = stride // 2, False
        first, points[kept] = last, cells[last]
        kept += 1
    return kept


@inline
def _split(
    field: Field, points: Points, split: Points, count: int, most: int, spacing: float
) -> int:
    """Add a corner at each segment's heaviest point, for the search to push away."""
    split[0], kept = points[0], 1
    for index in range(1, count):
        a, b = points[index - 1], points[index]
        peak = _integrate(field, a, b, math.inf, spacing)[1]
        if min(_length(peak - a), _length(b - peak)) > 2.0 and kept + count - index < most:
            split[kept] = peak
            kept += 1
        split[kept] = b
        kept += 1
    return kept


@inline
def _turning(field: Field, before: complex, into: complex, out: complex, after: complex) -> float:
    """The price of three turns between four directions. A direction of 0 has no turn."""
    into, out = _unit(into), _unit(out)
    turns = _length(out - into) + (_length(into - before) if before else 0.0)
    return (turns + (_length(after - out) if after else 0.0)) * _TURN_COST / field.resolution


@inline
def _move_corners(
    field: Field, points: Points, moved: Points, count: int, step: float, spacing: float
) -> int:
    """Move each corner sideways while that pays, and drop it if it then gains nothing."""
    moved[0], kept, into = points[0], 1, _edge_cost(field, points[0], points[1], spacing)
    for index in range(1, count - 1):
        a, corner, b = moved[kept - 1], points[index], points[index + 1]
        before = _unit(a - moved[kept - 2]) if kept > 1 else 0j
        after = _unit(points[index + 2] - b) if index + 2 < count else 0j
        out = _edge_cost(field, corner, b, spacing)
        best = into + out + _turning(field, before, corner - a, b - corner, after)
        direction = _unit(b - a) * 1j * step
        # To the left as far as that pays, or else to the right.
        for attempt in range(9):
            other = corner + direction
            cost = _turning(field, before, other - a, b - other, after)
            first, last = _length(other - a), _length(b - other)
            if min(first, last) >= 1.0 and cost + first + last < best:
                first = _cost(field, a, other, best - cost - last, spacing)
                last = _cost(field, other, b, best - cost - first, spacing) if first < best else 0.0
                cost += first + last
            else:
                cost = math.inf
            if cost < best - 1e-3:
                corner, best, out = other, cost, last
            elif attempt:
                break
            else:
                direction = -direction
        limit = best + 0.05 - _turning(field, before, b - a, b - a, after)
        into = _cost(field, a, b, limit, spacing)
        if into == math.inf:
            moved[kept], into = corner, out
            kept += 1
    moved[kept] = points[count - 1]
    return kept + 1


@inline
def _round_corners(field: Field, points: Points, route: Points, count: int) -> int:
    """Write the route in steps, with the widest parabola in each corner that costs little more."""
    route[0], kept = points[0], 1
    for index in range(1, count):
        a, corner, b = points[index - 1], points[index], points[min(index + 1, count - 1)]
        into, out = _unit(corner - a), _unit(b - corner)
        leg = min(
            _CORNER / field.resolution, (min(_length(corner - a), _length(b - corner)) - 1) / 2
        )
        while True:
            leg = leg if leg >= 1.0 else 0.0
            first, last, start = corner - leg * into, corner + leg * out, route[kept - 1]
            cells = max(abs((first - start).real), abs((first - start).imag))
            straight, curved = max(math.ceil(cells - 1e-3), 1), round(2.0 * leg)
            for k in range(1, straight + 1):
                route[kept + k - 1] = start + (first - start) * (k / straight)
            spare = _CORNER_COST / field.resolution
            if leg:
                spare += _edge_cost(field, first, corner, 1.0) + _edge_cost(
                    field, corner, last, 1.0
                )
            for k in range(1, curved + 1):
                t, at = k / curved, kept + straight + k - 1
                route[at] = corner + (first - corner) * (1.0 - t) ** 2 + (last - corner) * t * t
                spare -= _cost(field, route[at - 1], route[at], math.inf, 1.0)
            if spare >= 0.0:
                break
            leg *= 0.5
        kept += straight + curved
    return kept
