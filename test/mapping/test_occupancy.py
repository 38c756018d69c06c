"""Frames, and what a map refuses to hold."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtdp_planner import OccupancyMap
from rtdp_planner.errors import MapError
from rtdp_planner.mapping.directions import NAMES, STEPS

EMPTY = np.zeros((60, 80), np.int8)


def test_waypoints_are_cell_centres():
    assert OccupancyMap(np.zeros((3, 3)), 1.0).centre(1, 1) == (1.5, 1.5)


def test_yaw_turns_the_map_about_its_origin():
    grid = OccupancyMap(EMPTY, 1.0, (2, 3, math.pi / 2))
    assert grid.centre(0, 4) == pytest.approx((1.5, 7.5))
    assert grid.cell_at(1.5, 7.5) == (0, 4)
    assert grid.cell_at(2.5, 3.5) is None


@given(st.integers(0, 59), st.integers(0, 79), st.floats(-7, 7), st.floats(-5e6, 5e6))
def test_a_centre_lies_in_its_own_cell(row, column, yaw, offset):
    grid = OccupancyMap(EMPTY, 0.03, (offset, -offset, yaw))
    assert grid.cell_at(*grid.centre(row, column)) == (row, column)
    listed = grid.centres(np.array([0, row]), np.array([0, column]))
    assert listed == pytest.approx(np.array([grid.centre(0, 0), grid.centre(row, column)]))


@pytest.mark.parametrize("resolution", [0.05, float(np.float32(0.05)), np.float32(0.05)])
def test_an_edge_belongs_to_the_cell_that_starts_there(resolution):
    grid = OccupancyMap(EMPTY, resolution, (-1.1, 0, 0))
    assert grid.resolution == 0.05
    edges = [round(-1.1 + column * 0.05, 2) for column in range(80)]
    assert [grid.cell_at(x, 1.0) for x in edges] == [(20, column) for column in range(80)]


@pytest.mark.parametrize("x", [-0.01, 4.0, math.nan, math.inf, -math.inf, 1e308])
def test_points_off_the_map_have_no_cell(x):
    assert OccupancyMap(EMPTY, 0.05).cell_at(x, 1.0) is None


@pytest.mark.parametrize(
    "arguments, message",
    [
        ((EMPTY, 0), "resolution is 0"),
        ((EMPTY, math.nan), "resolution is nan"),
        ((EMPTY, "0.05"), "resolution is '0.05'"),
        ((EMPTY, 1, (0, 0)), r"origin is \(0, 0\)"),
        ((EMPTY, 1, (0, math.inf, 0)), "origin is"),
        ((np.zeros(4), 1), r"shape \(4,\)"),
        ((np.zeros((2, 2), bool), 1), "bool"),
        (([[0], [0, 0]], 1), "2-D"),
        ((np.zeros((0, 4)), 1), "4 x 0"),
        (([[0, 256]], 1), "column 1 is 256"),
        (([[0.5]], 1), "is 0.5"),
        (([[math.nan]], 1), "is nan"),
        ((np.broadcast_to(np.int8(0), (20_000, 20_000)), 1), "150,000,000"),
    ],
)
def test_malformed_maps_are_refused(arguments, message):
    with pytest.raises(MapError, match=message):
        OccupancyMap(*arguments)


def test_directions_match_their_names():
    for name, (rows, columns) in zip(NAMES, STEPS, strict=True):
        assert rows == ("north" in name) - ("south" in name)
        assert columns == ("east" in name) - ("west" in name)
