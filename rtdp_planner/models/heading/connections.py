"""The short curves that join a car's true start and goal to the states of its lattice."""

import math
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.geometry import Pose, compose
from rtdp_planner.jit.decorators import kernel
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.models.heading.car_paths import (
    cost_of,
    curve_between,
    joined,
    standing,
    total_cost,
)
from rtdp_planner.models.heading.collision import (
    COLUMNS,
    GEAR,
    SOLID,
    Leeway,
    Scene,
    pose_in,
    price,
)
from rtdp_planner.models.heading.curves import (
    BACKWARD,
    FORWARD,
    SEGMENTS,
    Car,
    Floats,
    sample,
    solve,
)
from rtdp_planner.models.heading.lattice import HEADINGS, YAWS
from rtdp_planner.models.heading.model import VALID, HeadingModel, place
from rtdp_planner.models.motion import States

_STATES = 32
"""About how many a pose in the open is joined to, in each gear."""
_WIDER = (3.0, 9.0)
"""Beside a wall a tight arc swings the body into it, so wider ones are tried too."""
_FURTHER = 1.6
"""And tight ones that are so many times longer."""
_FEW, _MOST = 12, 8192
_LOCK_STEP, _WIDE_STEP, _LOCK_TURN = 0.25, 1.0, 3.0
"""A turn at full lock may lead to the lattice every so many radians, in a thorough search or a
quick one, and go on for so many."""
_AFTER_LOCK = 0.8
"""In the quick search, the curves that follow such a turn are shorter by this factor."""
_MOST_CUSPS = 8
_COS, _SIN = np.cos(YAWS), np.sin(YAWS)


class Connections(NamedTuple):
    """Each is a Dubins curve in its state's gear, and a path between that and the true pose."""

    states: States
    costs: Floats
    radii: Floats
    paths: NDArray[np.object_]
    """Most are only the pose itself."""

    @classmethod
    def of(cls, states: States, costs: Floats, radius: float, path: Floats) -> "Connections":
        paths = np.empty(len(states), object)
        paths.fill(path)
        return cls(states, costs, np.full(len(states), radius), paths)

    @classmethod
    def cheapest(cls, parts: Iterable["Connections"]) -> "Connections":
        """One for each state, in order of state."""
        states, costs, radii, paths = map(np.concatenate, zip(_NONE, *parts, strict=True))
        order = costs.argsort(kind="stable")
        kept = order[np.unique(states[order], return_index=True)[1]]
        return cls(states[kept], costs[kept], radii[kept], paths[kept])


_NONE = Connections.of(np.empty(0, np.int64), np.empty(0), 0.0, np.empty(0))


class Connector(NamedTuple):
    """Finds the states that a pose leads to if it is `leaving`, or else that lead to it."""

    model: HeadingModel
    scene: Scene
    pose: Pose
    leaving: bool
    leeway: Leeway

    def nearby(self, turning: bool = False) -> Iterator[Connections]:
        """With `turning`, a car that cannot reverse may first turn at full lock."""
        radius, path = self.scene.car.radius, standing(self.pose)
        usual = reach(self.model, self.scene, radius)
        found, refused = self._curves(path, radius, usual)
        yield found
        if refused > len(found.states) or len(found.states) < _FEW:
            for wider, further in ((1.0, _FURTHER), *((each, 1.0) for each in _WIDER)):
                longest = further * reach(self.model, self.scene, wider * radius)
                yield self._curves(path, wider * radius, longest)[0]
        for side in (1, -1) if turning and len(self.model.lattice.steps) == HEADINGS else ():
            for path in self._at_full_lock(side, FORWARD, False, _WIDE_STEP):
                yield self._curves(path, radius, _AFTER_LOCK * usual)[0]

    def further(self, metres: float) -> Iterator[Connections]:
        """Also by curves of so many metres, and by turns that are tighter than the lattice's."""
        radius = self.scene.car.radius
        longest = reach(self.model, self.scene, radius)
        yield from self.nearby()
        yield self._curves(standing(self.pose), radius, max(metres, 2.0 * longest))[0]
        reverses = len(self.model.lattice.steps) > HEADINGS
        for side, gear in product((1, -1), (FORWARD, BACKWARD)[: 1 + reverses]):
            for path in self._at_full_lock(side, gear, reverses, _LOCK_STEP):
                yield self._curves(path, radius, longest * (1.0 if reverses else _FURTHER))[0]

    def _at_full_lock(self, side: int, gear: int, reverses: bool, first: float) -> Iterator[Floats]:
        """Ever longer free paths that turn one way, changing gear wherever they are blocked."""
        radius, way = self.scene.car.radius, 1 if self.leaving else -1
        path, turned, step, cusps = standing(self.pose), 0.0, first, 0
        while turned < _LOCK_TURN and cusps <= _MOST_CUSPS * reverses:
            here = pose_in(path, -self.leaving)
            ahead = gear * way * radius * 2.0 * math.sin(step / 2)
            chord = compose((0.0, 0.0, side * step / 2), (ahead, 0.0, side * step / 2))
            start, end = (here, compose(here, chord))[::way]
            arc = curve_between(self.scene, start, end, gear, radius)
            if cost_of(self.scene, arc, self.leeway) < math.inf:
                path, turned = joined(*(path, arc)[::way]), turned + step
                yield path
            elif first == _LOCK_STEP and step * radius > 0.5 * self.scene.step:
                step /= 2
            else:
                gear, step, cusps = -gear, first, cusps + 1

    def _curves(self, path: Floats, radius: float, longest: float) -> tuple[Connections, int]:
        """Those that continue a priced path, and how many other curves were not free."""
        scene, states, costs = self.scene, np.empty(_MOST, np.int64), np.empty(_MOST)
        rows = np.zeros((int(longest / scene.step) + 3, COLUMNS))
        pose, curve = pose_in(path, -self.leaving), np.empty((SEGMENTS, 2))
        curves = radius, longest, 1.0 if self.leaving else -1.0
        count, refused = _join(
            self.model, scene, pose, curves, self.leeway, states, costs, rows, curve
        )
        states, costs = states[:count].copy(), costs[:count].copy()
        if len(path) > 1:
            costs += total_cost(scene, path)
        if len(path) > 1 and len(self.model.lattice.steps) > HEADINGS:
            changes = gears_of(self.model, states) != path[-1 if self.leaving else 1, GEAR]
            costs += scene.car.cusp_cost * changes
        return Connections.of(states, costs, radius, path), refused


def leeway_at(scene: Scene, terrain: Terrain, pose: Pose, closer: float) -> Leeway:
    """A robot that is within its padding, or nearly, may come `closer`, but not by half."""
    gap, solid = scene.gap(pose), SOLID
    if gap <= scene.padding and (beyond := scene.gap(pose, SOLID + 1)) > gap:
        gap, solid = beyond, SOLID + 1
    cell = int(pose[1] / scene.resolution), int(pose[0] / scene.resolution)
    # Only a costmap blocks cells for a reason that the gap does not show.
    tight = gap < scene.padding + scene.resolution or bool(terrain.kind[cell])
    least = min(scene.padding, gap - max(min(closer, gap / 2), 1e-6))
    return Leeway(least, tight or terrain.costmap is None, solid)


def gears_of(model: HeadingModel, states: States) -> NDArray[np.int64]:
    return np.where(place(model, states)[1] < HEADINGS, FORWARD, BACKWARD)


def reach(model: HeadingModel, scene: Scene, radius: float) -> float:
    """How long a curve may be that joins a pose to the lattice."""
    # The poses within a drive of s take up s ** 4 / (6 radius ** 2) square metre radians.
    spacing = model.lattice.pitch * scene.resolution
    volume = _STATES * spacing**2 * math.tau / HEADINGS
    return max(float((6.0 * volume * radius**2) ** 0.25), 3.0 * spacing)


def longest_nearby(model: HeadingModel, scene: Scene) -> float:
    radius = scene.car.radius
    return max(
        _FURTHER * reach(model, scene, _WIDER[-1] * radius),
        2.0 * radius + reach(model, scene, radius),
    )


@kernel
def _join(
    model: HeadingModel,
    scene: Scene,
    pose: Pose,
    curves: tuple[float, float, float],
    leeway: Leeway,
    states: States,
    costs: Floats,
    rows: Floats,
    curve: Floats,
) -> tuple[int, int]:
    """`curves` is their radius, their greatest length, and 1 from the pose or -1 to it.

    Returns how many states were found, and how many others had a curve that is not free.
    """
    (radius, longest, way), headings = curves, len(model.lattice.steps)
    spacing, half = model.lattice.pitch * scene.resolution, 0.5 * scene.resolution
    cos, sin, count, refused = math.cos(pose[2]), math.sin(pose[2]), 0, 0
    left, bottom = (pose[0] - half - longest) / spacing, (pose[1] - half - longest) / spacing
    side, (height, width) = int(2.0 * longest / spacing) + 2, model.weights.shape
    for row in range(max(int(bottom), 0), min(int(bottom) + side, height)):
        for column in range(max(int(left), 0), min(int(left) + side, width)):
            x, y = column * spacing + half, row * spacing + half
            east, north = x - pose[0], y - pose[1]
            squared, aside = east * east + north * north, abs(cos * north - sin * east)
            if not 2.0 * radius * aside - 1e-9 <= squared <= longest * longest:
                continue
            gear = 1 if (cos * east + sin * north) * way > -1e-9 else -1
            first = 0 if gear > 0 else HEADINGS
            for heading in range(first, min(first + HEADINGS, headings)):
                turn = abs(YAWS[heading] - pose[2])
                if min(turn, abs(math.tau - turn)) * radius > longest or count == len(states):
                    continue
                # Nor may the pose lie inside the state's own turning circles.
                aside = abs(_COS[heading] * north - _SIN[heading] * east)
                if 2.0 * radius * aside - 1e-9 > squared:
                    continue
                ends = (pose, (x, y, YAWS[heading])) if way > 0 else ((x, y, YAWS[heading]), pose)
                if solve(ends[0], ends[1], Car(radius, 1.0, 0.0), gear, curve, longest) >= longest:
                    continue
                state, cost = (row * headings + heading) * model.stride + column, math.inf
                if model.words[state] & VALID:
                    rows[0, 0], rows[0, 1], rows[0, 2] = ends[0]
                    cost = price(scene, rows, 0, sample(curve, scene.step, rows, 0), leeway, cost)
                if cost < math.inf:
                    states[count], costs[count], count = state, cost, count + 1
                else:
                    refused += 1
    return count, refused
