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

Points = NDArray[np.complex128]

_CLEARANCE_GAIN = 4.0
"""A controller cuts corners where a policy does not, so clearance counts this many times."""
_TURN_COST = 0.2
"""In metres a radian."""
_STEPS = (0.3, 0.15, 0.07, 0.03)
"""In metres: how far corners move in each round of the search."""
_CORNER, _CORNER_COST = 0.5, 0.03
"""In metres: the most of each leg that a rounded corner takes, and what it may add to the cost."""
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


def smoothed(field: Field, cells: Points, unchecked: int = 0) -> tuple[Points, float]:
    """The route in steps of about a cell, and its cost in metres.

    The cost is infinite if one of the first `unchecked` steps breaks a rule.
    """
    room = 4 * len(cells) + 2 * int(np.abs(np.diff(cells)).sum()) + 8
    points, spare = np.empty((2, room), np.complex128)
    points[: len(cells)] = cells
    count, cost = _smooth(field, points, spare, np.empty(room), len(cells), unchecked)
    return spare[:count], cost * field.resolution


@kernel
def _smooth(
    field: Field,
    points: Points,
    spare: Points,
    sums: NDArray[np.float64],
    count: int,
    unchecked: int,
) -> tuple[int, float]:
    """Leaves the route in `spare`. An edge of the cells that is closed here stays as it is."""
    for index in range(1, unchecked + 1):
        if _cost(field, points[index - 1], points[index], math.inf) == math.inf:
            return count, math.inf
    count, most = _shortcut(field, points, sums, count), len(points) // 4
    for metres in _STEPS:
        step = max(metres / field.resolution, 0.25)
        count = _move_corners(field, spare, points, _split(field, points, spare, count, most), step)
    cost = 0.0
    for index in range(1, count):
        cost += _edge_cost(field, points[index - 1], points[index])
    return _round_corners(field, points, spare, count), cost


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


@subroutine
def _integrate(field: Field, a: complex, b: complex, limit: float) -> tuple[float, complex]:
    """A segment's cost in cells, infinite if closed or over `limit`, and its heaviest point."""
    weights, low, high = field.weights, field.low, field.high
    for end in (a, b):
        if not (low.real <= end.real <= high.real and low.imag <= end.imag <= high.imag):
            return math.inf, a
    length = _length(b - a)
    count = max(math.ceil(length - _EDGE), 1)
    step, share = (b - a) * (1.0 / count), length / count
    closed = _against(step) if field.lanes.size else 0
    # Where four weights of 1 show that no obstacle is near and no mask applies, nothing is added.
    open_sum = np.float32(4.0 if field.clearance_weight and not (closed or field.slips.size) else 0)
    total, heaviest, peak = length, 0.0, a  # Each sample adds what its weight exceeds 1 by.
    for index in range(count + 1):
        x, y = a.real + index * step.real, a.imag + index * step.imag
        left, right = int(x + _EDGE), int(x + 1.0 - _EDGE)
        bottom, top = int(y + _EDGE), int(y + 1.0 - _EDGE)
        x0, x1, y0, y1 = np.uint64(left), np.uint64(right), np.uint64(bottom), np.uint64(top)
        corners = weights[y0, x0], weights[y0, x1], weights[y1, x0], weights[y1, x1]
        if (corners[0] + corners[1]) + (corners[2] + corners[3]) == open_sum:
            continue
        south = corners[0] + (x - left) * (corners[1] - corners[0])
        north = corners[2] + (x - left) * (corners[3] - corners[2])
        weight = south + (y - bottom) * (north - south)
        weight += (_CLEARANCE_GAIN - 1.0) * min(weight - 1.0, field.clearance_weight)
        x2, x3 = np.uint64(max(left - 1, 0)), np.uint64(min(right + 1, weights.shape[1] - 1))
        y2, y3 = np.uint64(max(bottom - 1, 0)), np.uint64(min(top + 1, weights.shape[0] - 1))
        if weights[y2, x2] + weights[y2, x3] + weights[y3, x2] + weights[y3, x3] == math.inf:
            weight += field.bump_weight
        if field.slips.size:
            weight *= 1.0 + field.slips[np.uint64(y + 0.5), np.uint64(x + 0.5)]
        if closed:
            lanes = field.lanes
            if (lanes[y0, x0] | lanes[y0, x1] | lanes[y1, x0] | lanes[y1, x1]) & closed:
                return math.inf, a
        total += (weight - 1.0) * (share if 0 < index < count else 0.5 * share)
        if not -math.inf < total < limit:
            return math.inf, a
        if weight > heaviest:
            heaviest, peak = weight, complex(x, y)
    return total if total < limit else math.inf, peak


@inline
def _cost(field: Field, a: complex, b: complex, limit: float) -> float:
    return _integrate(field, a, b, limit)[0]


@inline
def _edge_cost(field: Field, a: complex, b: complex) -> float:
    cost = _cost(field, a, b, math.inf)
    return cost if cost < math.inf else _CLOSED_EDGE_WEIGHT * _length(b - a)


@inline
def _shortcut(field: Field, points: Points, sums: Any, count: int) -> int:
    """From each corner, skip about as far ahead as a straight line is no costlier."""
    sums[0] = 0.0
    for index in range(1, count):
        sums[index] = sums[index - 1] + _edge_cost(field, points[index - 1], points[index])
    first, kept = 0, 1
    while first < count - 1:
        last, stride, growing = first + 1, 4, True
        while stride > (last - first) // 8 and last < count - 1:
            ahead = min(last + stride, count - 1)
            limit = sums[ahead] - sums[first] + 1e-3
            if _cost(field, points[first], points[ahead], limit) < limit:
                last, stride = ahead, stride * 3 if growing else stride // 2
            else:
                stride, growing = stride // 2, False
        first, points[kept] = last, points[last]
        kept += 1
    return kept


@inline
def _split(field: Field, points: Points, split: Points, count: int, most: int) -> int:
    """Add a corner at each segment's heaviest point, for the search to push away."""
    split[0], kept = points[0], 1
    for index in range(1, count):
        a, b = points[index - 1], points[index]
        peak = _integrate(field, a, b, math.inf)[1]
        if min(_length(peak - a), _length(b - peak)) > 2.0 and kept + count - index < most:
            split[kept] = peak
            kept += 1
        split[kept] = b
        kept += 1
    return kept


@subroutine
def _turning(field: Field, before: complex, into: complex, out: complex, after: complex) -> float:
    """The price of three turns between four directions. A direction of 0 has no turn."""
    into, out = _unit(into), _unit(out)
    turns = _length(out - into) + (_length(into - before) if before else 0.0)
    return (turns + (_length(after - out) if after else 0.0)) * _TURN_COST / field.resolution


@inline
def _move_corners(field: Field, points: Points, moved: Points, count: int, step: float) -> int:
    """Move each corner in steps while that pays, and drop it if it then gains nothing."""
    moved[0], kept = points[0], 1
    for index in range(1, count - 1):
        a, corner, b = moved[kept - 1], points[index], points[index + 1]
        before = _unit(a - moved[kept - 2]) if kept > 1 else 0j
        after = _unit(points[index + 2] - b) if index + 2 < count else 0j
        best = _edge_cost(field, a, corner) + _edge_cost(field, corner, b)
        best += _turning(field, before, corner - a, b - corner, after)
        direction = _unit(b - a) * 1j * step
        for _ in range(4):
            for _ in range(8):
                other = corner + direction
                turning = _turning(field, before, other - a, b - other, after)
                lengths = _length(other - a), _length(b - other)
                if min(lengths) < 1.0 or lengths[0] + lengths[1] + turning >= best:
                    break
                cost = turning + _cost(field, a, other, best - turning - lengths[1])
                if cost < best:
                    cost += _cost(field, other, b, best - cost)
                if not cost < best - 1e-3:
                    break
                corner, best = other, cost
            direction *= 1j
        limit = best + 0.05 - _turning(field, before, b - a, b - a, after)
        if _cost(field, a, b, limit) == math.inf:
            moved[kept] = corner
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
                spare += _edge_cost(field, first, corner) + _edge_cost(field, corner, last)
            for k in range(1, curved + 1):
                t, at = k / curved, kept + straight + k - 1
                route[at] = corner + (first - corner) * (1.0 - t) ** 2 + (last - corner) * t * t
                spare -= _cost(field, route[at - 1], route[at], math.inf)
            if spare >= 0.0:
                break
            leg *= 0.5
        kept += straight + curved
    return kept
