"""Dubins and Reeds-Shepp curves: they arrive, and no drive is shorter."""

import math

import numpy as np
import pytest

from rtdp_planner.geometry import wrapped
from rtdp_planner.models.heading.curves import (
    BACKWARD,
    EITHER,
    FORWARD,
    Car,
    curve_length,
    curve_poses,
    shortest_curve,
)


def driven(pose, segments):
    x, y, yaw = pose
    for curvature, length in segments:
        half = curvature * length / 2
        chord = length * np.sinc(half / math.pi)
        x, y = x + chord * math.cos(yaw + half), y + chord * math.sin(yaw + half)
        yaw += 2 * half
    return x, y, yaw


@pytest.mark.parametrize("gears", [FORWARD, BACKWARD, EITHER])
def test_a_curve_arrives_and_no_random_drive_is_shorter(gears):
    rng = np.random.default_rng(gears + 1)
    for _ in range(1500):
        radius, start, count = rng.uniform(0.3, 3), tuple(rng.normal(0, 3, 3)), rng.integers(0, 6)
        lengths = rng.choice([*rng.uniform(0, 2, 3), math.pi / 2], count) * radius
        lengths *= gears or rng.choice([-1, 1], count)
        goal = driven(start, zip(rng.integers(-1, 2, count) / radius, lengths, strict=True))
        curve = shortest_curve(start, goal, Car(radius), gears)
        assert curve_length(curve) <= np.abs(lengths).sum() + 1e-5
        assert (curve[:, 1] * gears >= 0).all() and np.abs(curve[:, 0]).max() <= 1 / radius
        poses = curve_poses(start, curve, 0.05)
        for end in (driven(start, curve), poses[-1]):
            assert math.dist(end[:2], goal[:2]) + abs(wrapped(end[2] - goal[2])) < 1e-5
        steps = np.hypot(*np.diff(poses[:, :2], axis=0).T)
        assert steps.sum() == pytest.approx(curve_length(curve), rel=2e-3, abs=1e-5)
        assert (steps <= 0.05 + 1e-6).all()


def test_every_part_of_a_shortest_curve_is_shortest():
    rng = np.random.default_rng(0)
    for start, goal, via in rng.normal(0, 1.5, (1500, 3, 3)):
        direct, *legs = (
            curve_length(shortest_curve(a, b, Car(1.0), EITHER))
            for a, b in (
                (start, goal),
                (goal, start),
                (start, start + via / 20),
                (start + via / 20, goal),
            )
        )
        assert direct == pytest.approx(legs[0]) and direct <= legs[1] + legs[2] + 1e-6


def test_a_costly_cusp_makes_a_loop_of_a_three_point_turn():
    trip = (0, 0, 0), (0, 0, math.pi)
    assert curve_length(shortest_curve(*trip, Car(1), EITHER)) == pytest.approx(math.pi)
    loop = shortest_curve(*trip, Car(1, 1.1, 5), EITHER)
    assert curve_length(loop) == pytest.approx(7 * math.pi / 3) and (loop[:, 1] >= 0).all()
