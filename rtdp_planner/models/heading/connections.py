"""The short curves that join a car's true start and goal to the states of its lattice."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.geometry import Pose
from rtdp_planner.jit.decorators import kernel
from rtdp_planner.models.heading.collision import COLUMNS, Leeway, Scene, price
from rtdp_planner.models.heading.curves import SEGMENTS, Car, Floats, sample, solve
from rtdp_planner.models.heading.lattice import HEADINGS, YAWS
from rtdp_planner.models.heading.model import VALID, HeadingModel
from rtdp_planner.models.motion import States

_STATES = 32
"""About how many a pose in the open is joined to, in each gear."""
_WIDER = (3.0, 9.0)
"""Beside a wall a tight arc swings the body into it, so wider ones are tried too."""
_FURTHER = (1.6, 2.2)
"""And tight ones that are so many times longer: at first, and when those lead nowhere."""
_FEW = 12
_MOST = 1024


class Connections(NamedTuple):
    """Each curve is the Dubins curve of its radius, in its state's gear."""

    states: States
    costs: Floats
    radii: Floats

    @classmethod
    def cheapest(cls, parts: list["Connections"]) -> tuple["Connections", NDArray[np.int64]]:
        """One for each state, in order of state, and the index of the part that each is from."""
        states, costs, radii = map(np.concatenate, zip(*parts, strict=True))
        owners = np.repeat(np.arange(len(parts)), [len(part.states) for part in parts])
        order = costs.argsort(kind="stable")
        kept = order[np.unique(states[order], return_index=True)[1]]
        return cls(states[kept], costs[kept], radii[kept]), owners[kept]


def connect(
    model: HeadingModel, scene: Scene, pose: Pose, leaving: bool, leeway: Leeway, farthest: float
) -> Connections:
    """The states that a pose leads to, or that lead to it.

    In a tight place, and if `farthest` asks for curves of so many metres, more are tried.
    """
    parts = []

    def attempt(radius: float, scale: float, least: float) -> bool:
        longest = max(scale * _reach(model, scene, radius), least)
        states, costs = np.empty(_MOST, np.int64), np.empty(_MOST)
        rows = np.zeros((int(longest / scene.step) + 3, COLUMNS))
        curves = radius, longest, 1.0 if leaving else -1.0
        count, refused = _join(
            model, scene, pose, curves, leeway, states, costs, rows, np.empty((SEGMENTS, 2))
        )
        parts.append(Connections(states[:count], costs[:count], np.full(count, radius)))
        return refused > count or count < _FEW

    if attempt(scene.car.radius, 1.0, 0.0) or farthest:
        for wider in _WIDER:
            attempt(scene.car.radius * wider, 1.0, 0.0)
        attempt(scene.car.radius, _FURTHER[farthest > 0.0], farthest)
    return Connections.cheapest(parts)[0] if len(parts) > 1 else parts[0]


def longest_curve(model: HeadingModel, scene: Scene) -> float:
    """The most metres that `connect` goes without `farthest`."""
    radius = scene.car.radius
    return max(
        _reach(model, scene, _WIDER[-1] * radius), _FURTHER[0] * _reach(model, scene, radius)
    )


def _reach(model: HeadingModel, scene: Scene, radius: float) -> float:
    # The poses within a drive of s take up s ** 4 / (6 radius ** 2) square metre radians.
    spacing = model.lattice.pitch * scene.resolution
    volume = _STATES * spacing**2 * math.tau / HEADINGS
    return max(float((6.0 * volume * radius**2) ** 0.25), 3.0 * spacing)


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
