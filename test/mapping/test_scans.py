"""Marking, clearing and expiry of laser echoes."""

import math

import numpy as np
import pytest

from rtdp_planner.errors import MapError
from rtdp_planner.mapping.scans import ScanLayer

FAN = np.linspace(-1, 1, 101)


def look(layer, ahead, now=0.0, pose=(0, 0, 0), elsewhere=math.inf, angles=FAN):
    ranges = np.where(np.abs(angles) < 1e-9, ahead, elsewhere)
    layer.observe(pose, angles, ranges, 0.1, 10.0, now)
    return layer.points(now)


@pytest.fixture
def layer():
    return ScanLayer(cell_size=0.05, lifetime=5.0, max_range=4.0)


def test_an_echo_is_marked_in_the_map_frame(layer):
    assert look(layer, 2, pose=(1, -1, math.pi / 2)) == pytest.approx(np.array([[1, 1]]))


@pytest.mark.parametrize("reading", [math.nan, 0.0, 0.05, -1.0])
def test_an_invalid_reading_neither_marks_nor_clears(layer, reading):
    look(layer, 2)
    assert look(layer, reading, elsewhere=reading).tolist() == [[2, 0]]


@pytest.mark.parametrize("reading, marks", [(math.inf, []), (11.0, []), (6.0, []), (3.0, [[3, 0]])])
@pytest.mark.parametrize("angles", [FAN, FAN[::-1], np.linspace(0, math.tau, 360, endpoint=False)])
def test_rays_clear_what_they_pass(layer, reading, marks, angles):
    look(layer, 2, angles=angles)
    assert look(layer, reading, angles=angles).tolist() == marks


def test_something_too_near_to_measure_is_marked_and_later_cleared(layer):
    assert look(layer, -math.inf).tolist() == [[0.1, 0]]
    assert len(look(layer, math.inf)) == 0


def test_a_mark_between_two_far_rays_is_cleared(layer):
    look(layer, 3.9)
    assert len(look(layer, math.inf, pose=(0, 0, 0.01))) == 0


def test_a_hidden_mark_stays_until_it_expires(layer):
    look(layer, 2)
    assert look(layer, 1, now=1, elsewhere=1)[:, 0].max() == 2
    assert look(layer, math.inf, now=2, pose=(0, 0, math.pi))[:, 0].max() == 2
    assert layer.points(5.5)[:, 0].max() == 1
    assert len(layer.points(6.5)) == len(layer.points(-10)) == 0


def test_a_mark_out_of_range_is_not_cleared(layer):
    look(layer, 2)
    assert look(layer, math.inf, pose=(-3, 0, 0)).tolist() == [[2, 0]]


def test_a_wall_seen_at_a_grazing_angle_is_not_worn_away(layer):
    angles = np.radians(np.arange(1, 180, 1.0))
    layer.observe((0, 0, 0), angles, 1.01 / np.sin(angles), 0.1, 100.0, 0)
    before = set(np.floor(layer.points(0)[:, 0] / 0.05))
    layer.observe((-2, 0.8, 0), angles, 0.21 / np.sin(angles), 0.1, 100.0, 1)
    assert before <= set(np.floor(layer.points(1)[:, 0] / 0.05))


def test_repeated_scans_do_not_pile_up(layer):
    counts = {len(look(layer, 1, now=step / 10, elsewhere=1)) for step in range(30)}
    assert len(counts) == 1


@pytest.mark.parametrize(
    "change, message",
    [
        ({"ranges": [1.0]}, "101 angles and 1 ranges"),
        ({"angles": FAN * math.nan}, "angles are not finite"),
        ({"sensor_pose": (math.nan, 0, 0)}, "pose is"),
        ({"range_max": 0.0}, "range_max 0.0"),
        ({"range_min": math.nan}, "range_min is nan"),
        ({"now": math.nan}, "time is nan"),
        ({"angles": np.zeros(100_001), "ranges": np.ones(100_001)}, "100,000 beams"),
    ],
)
def test_a_malformed_scan_changes_nothing(layer, change, message):
    look(layer, 2)
    good = {"sensor_pose": (0, 0, 0), "angles": FAN, "ranges": np.full(101, 9.0)}
    with pytest.raises(MapError, match=message):
        layer.observe(**{**good, "range_min": 0.1, "range_max": 10.0, "now": 0.0, **change})
    assert layer.points(0).tolist() == [[2, 0]]
