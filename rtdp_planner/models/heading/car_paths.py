"""A car's path: its route's curves, made shorter and gentler, or else the rest of its last path."""

import math

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.geometry import Pose, wrapped
from rtdp_planner.jit.decorators import inline, kernel, subroutine
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.models.heading.collision import (
    COLUMNS,
    COST,
    GAP,
    GEAR,
    SOLID,
    STEERABLE,
    YAW,
    Leeway,
    Scene,
    crosses_blocked,
    cusps,
    pose_in,
    price,
)
from rtdp_planner.models.heading.curves import EITHER, SEGMENTS, Car, Floats, sample, solve

ANY = Leeway(-math.inf, True)
"""For pricing curves that are already known to be free."""

_MARGIN = 0.05
"""Shortcuts are wider than full lock by this share, or so many metres, to leave room to steer."""
_GENTLE = 3.0
_SHRINK = 0.6
_GAINS = (-0.01, 0.03)
"""What a shortcut must save in each round, in metres. The first takes any that is no worse."""
_SAME = 3e-4
"""A curve within so many metres of a stretch's length is taken to be that stretch."""
_COARSE = 0.4  # metres
_REJOIN = 0.5
"""Metres from the last path within which the robot may stay with it."""


def standing(pose: Pose) -> Floats:
    """The path that goes nowhere."""
    return np.array([[*pose, 0.0, 0.0, 0.0]])


def joined(first: Floats, *others: Floats) -> Floats:
    """Paths of which each starts where the last ends."""
    return np.concatenate([first, *(each[1:] for each in others)])


def total_cost(scene: Scene, rows: Floats) -> float:
    """Of a path that has been priced."""
    changes = np.count_nonzero(rows[1:, GEAR] * rows[:-1, GEAR] < 0)
    return float(rows[1:, COST].sum() + scene.car.cusp_cost * changes)


def curves_through(scene: Scene, poses: Floats, gears: NDArray[np.int64], radii: Floats) -> Floats:
    """The path of the cheapest curve into each pose after the first, not yet priced."""
    length = np.hypot(*(poses[1:, :2] - poses[:-1, :2]).T).sum()
    size = int(1.5 * length / scene.step) + 8 * len(poses)
    while True:
        rows = np.zeros((size, COLUMNS))
        if (last := _chain(scene, poses, gears, radii, rows, np.empty((SEGMENTS, 2)))) >= 0:
            return rows[: last + 1]
        size *= 4


def curve_between(scene: Scene, start: Pose, end: Pose, gears: int, radius: float) -> Floats:
    poses = np.array([start, end])
    return curves_through(scene, poses, np.array([gears, gears]), np.array([radius, radius]))


def cost_of(scene: Scene, rows: Floats, leeway: Leeway = ANY) -> float:
    """Price a path, with its cusps; infinite if it breaks a rule."""
    return _cost(scene, rows, leeway)


def smoothed(scene: Scene, rows: Floats, reverses: bool) -> Floats:
    """A priced path with its stretches replaced by single curves, longest first."""
    both = np.empty((2, 2 * len(rows) + 64, COLUMNS))
    both[0, : len(rows)] = rows
    which, last = _smooth(scene, both, len(rows) - 1, reverses, np.empty((2, SEGMENTS, 2)))
    return both[which, : last + 1]


def rejoined(
    scene: Scene, path: Floats, start: Pose, leeway: Leeway, reverses: bool
) -> tuple[Floats, bool] | None:
    """The rest of a priced path from a pose near it, and whether that still ends as it did.

    If no curve leads back onto the path, the same steering is applied from the pose.
    """
    offsets = np.hypot(path[:, 0] - start[0], path[:, 1] - start[1])
    errors = offsets + scene.car.radius * np.abs(wrapped(path[:, YAW] - start[2]))
    nearest = int(errors.argmin())
    if offsets[nearest] > _REJOIN:
        return None
    if errors[nearest] > 1e-9:
        rows = np.zeros((2 * (len(path) - nearest) + 64, COLUMNS))
        rows[0, :3], slack = start, 0.1 + 2.0 * errors[nearest]
        curve = np.empty((SEGMENTS, 2))
        last, row = _rejoin(scene, path[nearest:], rows, leeway, slack, reverses, curve)
        if last >= 0:
            return joined(rows[: last + 1], path[nearest + row :]), True
    rows = path[nearest:].copy()
    rows[0, GEAR:GAP], turn = 0.0, start[2] - rows[0, YAW]
    if errors[nearest] <= 1e-9:
        return rows, True
    points = (rows[:, :2] - rows[0, :2]) @ [1, 1j] * np.exp(1j * turn) + complex(*start[:2])
    rows[:, 0], rows[:, 1], rows[:, YAW] = points.real, points.imag, wrapped(rows[:, YAW] + turn)
    return rows, False


def still_free(scene: Scene, rows: Floats, edited: Box) -> bool:
    """Price a path again near an edit. It may be as near to obstacles as it was."""
    near = edited.grown(math.ceil(scene.reach / scene.resolution) + 4)
    inside = np.flatnonzero(near.holds(*(rows[:, 1::-1].T / scene.resolution)))
    return not len(inside) or _still_free(scene, rows[max(inside[0] - 1, 0) : inside[-1] + 1])


@kernel
def _cost(scene: Scene, rows: Floats, leeway: Leeway) -> float:
    last = len(rows) - 1
    cost = price(scene, rows, 0, last, leeway, math.inf)
    return cost + scene.car.cusp_cost * cusps(rows, 0, last, 0.0)


@kernel
def _still_free(scene: Scene, rows: Floats) -> bool:
    first = 0
    for k in range(1, len(rows)):
        tight = rows[k, GAP] <= scene.padding + scene.resolution
        if tight or k == len(rows) - 1:
            if (
                price(scene, rows, first, k - tight, Leeway(scene.padding, False, SOLID), math.inf)
                == math.inf
            ):
                return False
            leeway, first = (
                Leeway(max(min(rows[k, GAP] - 1e-6, scene.padding), -1e9), True, SOLID),
                k,
            )
            if tight and price(scene, rows, k - 1, k, leeway, math.inf) == math.inf:
                return False
    return True


@kernel
def _chain(
    scene: Scene,
    poses: Floats,
    gears: NDArray[np.int64],
    radii: Floats,
    rows: Floats,
    curve: Floats,
) -> int:
    last = 0
    rows[0, 0], rows[0, 1], rows[0, 2] = pose_in(poses, 0)
    for k in range(1, len(poses)):
        car = Car(radii[k], scene.car.reverse_weight, scene.car.cusp_cost)
        solve(pose_in(poses, k - 1), pose_in(poses, k), car, gears[k], curve, math.inf)
        last = sample(curve, scene.step, rows, last)
        if last < 0:
            break
        rows[last, 0], rows[last, 1], rows[last, 2] = pose_in(poses, k)
    return last


@subroutine
def _replace(
    scene: Scene,
    old: Floats,
    new: Floats,
    ends: tuple[int, int, int],
    choice: tuple[float, bool, float],
    leeway: Leeway,
    curve: Floats,
) -> tuple[int, float]:
    """Try one curve from a row of `new` to a row of `old`, in place of a stretch of `old`.

    `ends` are the stretch's first and last row, and that of `new`. `choice` is the radius, whether
    the gear is free, and the least saving. Returns the new last row, or -1, and the saving.
    """
    (first, last, own), (radius, either, gain), cusp = ends, choice, scene.car.cusp_cost
    after = old[last + 1, GEAR] if last + 1 < len(old) else 0.0
    changes = cusps(old, first + 1, last, after) + (new[own, GEAR] * old[first + 1, GEAR] < 0.0)
    most = cusp * changes - gain
    length = 0.0
    for k in range(first + 1, last + 1):
        most += old[k, COST]
        length += math.sqrt((old[k, 0] - old[k - 1, 0]) ** 2 + (old[k, 1] - old[k - 1, 1]) ** 2)
    free = either and (changes > 0 or first == 0 or after == 0.0)
    gears, car = (
        EITHER if free else int(old[last, GEAR]),
        Car(radius, scene.car.reverse_weight, cusp),
    )
    if solve(pose_in(new, own), pose_in(old, last), car, gears, curve, most) >= most:
        return -1, 0.0
    for k in range(SEGMENTS):
        length -= abs(curve[k, 1])
    if abs(length) < _SAME and pose_in(new, own) == pose_in(old, first):
        return -1, 0.0
    room = new[: len(new) - len(old) + last + 1]
    # Most long curves meet a wall, which a few of their poses show.
    if not leeway.inflated and crosses_blocked(scene, new, own, sample(curve, _COARSE, room, own)):
        return -1, 0.0
    end = sample(curve, scene.step, room, own)
    if end < 0:
        return -1, 0.0
    most -= cusp * cusps(new, own, end, after)
    cost = price(scene, new, own, end, leeway, most)
    if not cost < most:
        return -1, 0.0
    new[end, 0], new[end, 1], new[end, 2] = pose_in(old, last)
    return end, most + gain - cost


@inline
def _copy(old: Floats, first: int, new: Floats, own: int, count: int) -> None:
    for k in range(count):
        for column in range(COLUMNS):
            new[own + k, column] = old[first + k, column]


@kernel
def _smooth(
    scene: Scene, both: Floats, last: int, reverses: bool, curves: Floats
) -> tuple[int, int]:
    """Each pass reads one of `both` and writes the other. Returns the last one, and its end."""
    which, radius, leeway = 0, scene.car.radius, Leeway(scene.padding, False, SOLID)
    steerable = STEERABLE * radius * (scene.lock_cost > 0.0)
    radii = _GENTLE * radius, steerable, radius + _MARGIN * min(radius, 1.0), radius
    for gain in _GAINS:
        span = last
        while span > 1 and (span == last or span * scene.step > 0.7 * radius):
            old, new, first, own = both[which, : last + 1], both[1 - which], 0, 0
            _copy(old, 0, new, 0, 1)
            while first < last:
                ends, end, best, least = (first, min(first + span, last), own), -1, 0.0, gain
                for each in radii:
                    # Full lock is for an end that a wider curve can reach only by a loop.
                    if not each or (each == radius and first > 0 and ends[1] < last):
                        continue
                    choice = each, reverses, least + 0.5 * radius * (each == radius)
                    end, saving = _replace(scene, old, new, ends, choice, leeway, curves[0])
                    if end >= 0:
                        best, least = each, saving + 1e-3
                if end < 0 and best:
                    end = _replace(
                        scene, old, new, ends, (best, reverses, gain), leeway, curves[0]
                    )[0]
                if end >= 0:
                    first, own = ends[1], end
                else:
                    count = last - first if ends[1] == last else max(span // 3, 1)
                    _copy(old, first + 1, new, own + 1, count)
                    first, own = first + count, own + count
            which, span, last = 1 - which, min(int(span * _SHRINK), own - 1), own
    return which, last


@kernel
def _rejoin(
    scene: Scene,
    old: Floats,
    new: Floats,
    leeway: Leeway,
    slack: float,
    reverses: bool,
    curve: Floats,
) -> tuple[int, int]:
    """Returns the last row of a curve onto the path, or -1, and the path's row that it joins."""
    ahead, farthest = 0.3 + 0.2 * scene.car.radius, 3.0 + 5.0 * scene.car.radius
    row = 0
    while row < len(old) - 1 and ahead < farthest:
        row, ahead = min(math.ceil(ahead / scene.step), len(old) - 1), 1.25 * ahead
        # The gear is free only across a cusp, so that no new manoeuvre begins.
        choice = scene.car.radius, reverses and cusps(old, 1, row, 0.0) > 0, -slack
        last = _replace(scene, old, new, (0, row, 0), choice, leeway, curve)[0]
        after = old[row + 1, GEAR] if row + 1 < len(old) else 0.0
        if last >= 0 and cusps(new, 0, last, after) <= cusps(old, 1, row, after):
            return last, row
    return -1, 0
