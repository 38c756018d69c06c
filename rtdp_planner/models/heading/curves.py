"""The shortest curves between two poses for a car, with no obstacles.

Dubins, "On curves of minimal length with a constraint on average curvature", 1957; Reeds and
Shepp, "Optimal paths for a car that goes both forwards and backwards", 1990.

A curve is `SEGMENTS` rows of curvature (positive with the wheels to the left) and length
(negative backward, and 0 in a row that is not needed).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.geometry import Pose
from rtdp_planner.jit.decorators import inline, kernel, subroutine

Floats = NDArray[np.float64]

SEGMENTS = 5
FORWARD, BACKWARD, EITHER = 1, -1, 0
"""The gears that a curve may use."""

# Each family starts on a left circle. These are the turns of its three middle segments and of
# its last. Mirroring and driving backward give the rest. The first three are Dubins's.
_TURNS = np.array(
    [
        *((0, 0, 0, 1), (0, 0, 0, -1), (-1, 0, 0, 1), (-1, 1, 0, -1), (-1, 1, 0, -1)),
        *((-1, 0, 0, 1), (-1, 0, 0, -1), (0, -1, 0, 1), (0, 1, 0, -1), (-1, 0, 1, -1)),
    ],
    np.float64,
)
_QUARTER = math.pi / 2
_TINY = 1e-7


class Car(NamedTuple):
    """The tightest turn, and what makes a curve cost more than its length."""

    radius: float
    reverse_weight: float = 1.0
    cusp_cost: float = 0.0


def shortest_curve(start: Pose, goal: Pose, car: Car, gears: int = FORWARD) -> Floats:
    """The cheapest Dubins curve in one gear, or Reeds-Shepp curve in `EITHER`."""
    curve = np.empty((SEGMENTS, 2))
    _solve(_floats(start), _floats(goal), Car(*_floats(car)), gears, curve)
    return curve


def curve_length(curve: Floats) -> float:
    return float(np.abs(curve[:, 1]).sum())


def curve_poses(start: Pose, curve: Floats, step: float) -> Floats:
    """Rows of x, y and yaw at most `step` apart, from the start on. Every cusp is a row."""
    rows = np.empty((int(curve_length(curve) / step) + SEGMENTS + 2, 4))
    rows[0, :3] = start
    return rows[: _sample(curve, float(step), rows) + 1, :3]


def _floats(numbers: Any) -> Any:
    return tuple(map(float, numbers))


@kernel
def _solve(start: Pose, goal: Pose, car: Car, gears: int, curve: Floats) -> float:
    return solve(start, goal, car, gears, curve, math.inf)


@kernel
def _sample(curve: Floats, step: float, rows: Floats) -> int:
    return sample(curve, step, rows, 0)


@subroutine
def solve(start: Pose, goal: Pose, car: Car, gears: int, curve: Floats, best: float) -> float:
    """`shortest_curve` for kernels. If one costs under `best`, it fills in `curve`."""
    cos, sin, turn = math.cos(start[2]), math.sin(start[2]), goal[2] - start[2]
    east, north = (goal[0] - start[0]) / car.radius, (goal[1] - start[1]) / car.radius
    x, y = cos * east + sin * north, cos * north - sin * east
    cos, sin = math.cos(turn), math.sin(turn)
    for circles in range(4):
        mirror, last = 1.0 - (circles & 2), 1.0 - 2 * (circles & 1)
        # From the centre of the first circle to that of the last.
        dx, dy = x - last * mirror * sin, mirror * y + last * cos - 1.0
        apart, bearing = math.sqrt(dx * dx + dy * dy), math.atan2(dy, dx)
        for gear in range(BACKWARD if gears == EITHER else gears, gears + 1 + (gears == EITHER)):
            for index in range(2 * len(_TURNS) if gear == EITHER else 3):
                family, sign = divmod(index, 2) if gear == EITHER else (index, (1 - gear) // 2)
                if _TURNS[family, 3] != last:
                    continue
                middle = _middle(family, apart, 1.0 - 2.0 * sign, gear)
                if not abs(middle[0]) + abs(middle[1]) < best / car.radius:
                    continue
                angle, turned = _across(family, middle)
                first = _arc(bearing - angle if apart > _TINY else 0.0, gear)
                final = _arc(last * (mirror * turn - first - turned), gear)
                lengths = first, middle[0], middle[1], middle[2], final
                cost = _cost(lengths, car)
                if cost < best - _TINY:
                    best = cost
                    for k in range(SEGMENTS):
                        curve[k, 0] = mirror * (_TURNS[family, k - 1] if k else 1.0) / car.radius
                        curve[k, 1] = lengths[k] * car.radius if abs(lengths[k]) > _TINY else 0.0
    return best


@inline
def _middle(family: int, apart: float, sign: float, gear: int) -> tuple[float, float, float]:
    """The middle lengths that put the end circles so far apart; NaN if there are none."""
    squared = apart * apart - 4.0
    tangent = math.sqrt(max(squared, 0.0)) if squared > -_TINY * _TINY else math.nan
    if family < 2:
        return sign * (tangent if family else apart), 0.0, 0.0
    if family < 5:
        cos = (1.0 - apart * apart / 8.0, (2.0 + apart) / 4.0, 1.0 - squared / 16.0)[family - 2]
        arc = _arc(-sign * math.acos(cos), gear) if abs(cos) <= 1.0 else math.nan
        return arc, (0.0, -arc, arc)[family - 2], 0.0
    line, quarter = sign * ((tangent if family & 1 else apart) - 2.0), sign * _QUARTER
    if family == 9:
        return quarter, line - 2.0 * sign, quarter
    return (quarter, line, 0.0) if family < 7 else (line, quarter, 0.0)


@inline
def _across(family: int, middle: tuple[float, float, float]) -> tuple[float, float]:
    """After a first arc that ends facing east: the last circle's bearing, and the middle's turn."""
    x = y = yaw = sin = 0.0
    side = cos = 1.0
    for k in range(4):
        turn, length = _TURNS[family, k], middle[k] if k < 3 else 0.0
        if turn == 0.0:
            x, y = x + length * cos, y + length * sin
            continue
        x, y, side = x - (turn - side) * sin, y + (turn - side) * cos, turn
        if length:
            yaw += turn * length
            cos, sin = math.cos(yaw), math.sin(yaw)
    return math.atan2(y, x), yaw


@inline
def _arc(angle: float, gear: int) -> float:
    """The shortest arc in a gear that turns as this angle does."""
    angle -= math.tau * math.floor(angle / math.tau + 0.5)
    return angle + gear * math.tau if angle * gear < -_TINY else angle


@inline
def _cost(lengths: Any, car: Car) -> float:
    cost = before = 0.0
    for length in lengths:
        if abs(length) > _TINY:
            cost += car.radius * max(length, -length * car.reverse_weight)
            cost, before = cost + car.cusp_cost * (length * before < 0.0), length
    return cost


@subroutine
def sample(curve: Floats, step: float, rows: Floats, last: int) -> int:
    """Append a curve that starts at row `last`, as x, y, yaw and the gear that leads there.

    Steps are equal from one cusp to the next. Returns the new last row, or -1 without room.
    """
    x, y, yaw, first = rows[last, 0], rows[last, 1], rows[last, 2], 0
    while first < SEGMENTS:
        end, run = first, 0.0
        while end < SEGMENTS and curve[end, 1] * run >= 0.0:
            end, run = end + 1, run + curve[end, 1]
        count, gear = math.ceil(abs(run) / step - _TINY), math.copysign(1.0, run)
        if last + count >= len(rows):
            return -1
        done, along, spacing = 0, 0.0, run / max(count, 1)
        for k in range(first, end):
            curvature, length = curve[k, 0], curve[k, 1]
            cos, sin = math.cos(yaw), math.sin(yaw)
            most = min(int((along + length) / spacing), count) if k < end - 1 and count else count
            while done < most:
                done, last = done + 1, last + 1
                pose = _driven((x, y, yaw), cos, sin, curvature, spacing * done - along)
                rows[last, 0], rows[last, 1], rows[last, 2] = pose
                rows[last, 3] = gear
            x, y, yaw = _driven((x, y, yaw), cos, sin, curvature, length)
            along += length
        first = end
    return last


@inline
def _driven(pose: Pose, cos: float, sin: float, curvature: float, length: float) -> Pose:
    x, y, yaw = pose
    if curvature == 0.0 or length == 0.0:
        return x + length * cos, y + length * sin, yaw
    yaw += curvature * length
    yaw -= math.tau * math.floor(yaw / math.tau + 0.5)
    return x + (math.sin(yaw) - sin) / curvature, y - (math.cos(yaw) - cos) / curvature, yaw
