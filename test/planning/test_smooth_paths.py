"""`plan.path` is shorter and straighter than the cells, and keeps every rule that they keep."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from rtdp_planner import OccupancyMap, Planner, Settings
from rtdp_planner.plan import with_headings


def painted(shape, where=np.s_[:0], value=100):
    cells = np.zeros(shape, np.int8)
    cells[where] = value
    return OccupancyMap(cells, 0.05)


def steps(path):
    return np.hypot(*np.diff(path[:, :2], axis=0).T)


def turning(path):
    return np.abs(np.diff(np.unwrap(np.arctan2(*np.diff(path, axis=0).T[::-1])))).sum()


def least_gap(path, grid):
    """To the squares of a map's painted cells."""
    rows, columns = np.nonzero(grid.data)
    offsets = path[:, None, :2] - np.column_stack(grid.centre(rows, columns))
    return np.hypot(*(np.abs(offsets) - grid.resolution / 2).clip(0).T).min()


def pillar():
    return painted((120, 240), np.s_[45:75, 105:135])


@pytest.mark.parametrize("motion", ["grid8", "grid4"])
def test_open_floor_is_crossed_in_a_straight_line_with_true_headings(motion):
    plan = Planner(painted((120, 240)), Settings(motion=motion)).plan((1.01, 1.0), (11.0, 4.3))
    assert steps(plan.path).sum() == pytest.approx(math.hypot(9.99, 3.3))
    assert steps(plan.path) == pytest.approx(0.05, rel=0.1)
    assert with_headings(plan.path)[:, 2] == pytest.approx(math.atan2(3.3, 9.99))
    assert with_headings(plan.path, 2.0)[-1].tolist() == [11.0, 4.3, 2.0]


def test_a_diagonal_passes_through_cell_centres():
    planner = Planner(OccupancyMap(np.zeros((3, 3)), 1.0), Settings(slip=0.0))
    assert planner.plan((0.5, 0.5), (2.5, 2.5)).path.tolist() == [[k + 0.5] * 2 for k in range(3)]


@settings(max_examples=150)
@given(st.integers(0, 2**32))
def test_a_path_keeps_the_radius_the_zones_and_the_lanes(seed):
    random = np.random.default_rng(seed)
    grid, zones, lanes = (painted((70, 90)) for _ in range(3))
    for layer, value, count in ((grid, 100, 5), (zones, 100, 2), (lanes, 10, random.integers(2))):
        for row, column, height, width in random.integers(1, (70, 90, 25, 25), (count, 4)):
            layer.data[row : row + height, column : column + width] = value
    chosen = Settings(
        robot_radius=random.choice([0.0, 0.1, 0.22]),
        clearance_weight=random.choice([0.0, 1.0, 1.0, 20.0]),
        slip=random.choice([0.0, 0.2]),
        resolution=random.choice([0.0, 0.0, 0.12]),
        goal_tolerance=0.0,
    )
    planner = Planner(grid, chosen)
    planner.set_mask("keepout", zones)
    planner.set_mask("lane", lanes if lanes.data.any() else None)
    free, size = np.argwhere(planner.terrain.kind == 0), planner.grid.resolution
    start, goal = (planner.grid.centre(*cell) for cell in random.choice(free, 2))
    plan = planner.plan(start, goal)
    assume(len(plan.cells) > 2)
    path = plan.path
    assert (tuple(path[0]), tuple(path[-1])) == (start, goal)
    assert 0.3 * size < steps(path).min() and steps(path).max() < 1.5 * size
    assert not planner.terrain.kind.flat[planner.grid.cells_under(path)].any()
    for layer in (grid, zones):
        assert least_gap(path, layer) > chosen.robot_radius - 0.2 * size
    in_lane = [lanes.data[lanes.cell_at(*point)] > 0 for point in path[:-1]]
    assert (np.diff(path[:, 0])[in_lane] > -1e-6).all()
    assert steps(path).sum() < 1.15 * steps(plan.cells).sum() + size


@pytest.mark.parametrize("changes", [{}, {"clearance_weight": 0.0}, {"clearance_weight": 5.0}])
def test_a_corner_is_rounded_with_the_clearance_of_the_cells(changes):
    grid = painted((160, 200), np.s_[:100, 90:110])
    plan = Planner(grid, Settings(**changes)).plan((1.0, 1.0), (9.0, 2.0))
    assert least_gap(plan.path, grid) > least_gap(plan.cells, grid) - 0.03
    assert steps(plan.path).sum() < steps(plan.cells).sum()
    assert turning(plan.path) < min(2.2, 0.7 * turning(plan.cells))
    assert np.abs(np.diff(np.unwrap(with_headings(plan.path)[:, 2]))).max() < 0.3


@pytest.mark.parametrize("mask, value", [("speed", 70), ("keepout", 80), ("slip", 90)])
def test_a_zone_that_the_policy_goes_round_is_not_cut(mask, value):
    planner, zone = Planner(painted((120, 240))), painted((120, 240), np.s_[50:70, 60:180], value)
    planner.set_mask(mask, zone)
    plan = planner.plan((1.0, 3.0), (11.0, 3.0))
    assert least_gap(plan.cells, zone) > 0.0 < least_gap(plan.path, zone)


@pytest.mark.parametrize("motion, edits", [("grid8", False), ("grid8", True), ("heading", False)])
def test_the_side_of_a_pillar_is_kept_as_the_pose_jitters(motion, edits):
    planner, sides, own = Planner(pillar(), Settings(motion=motion)), set(), set()
    for cycle, y in enumerate((3.025, 2.975) * 5):
        if edits:
            planner.set_obstacles([(0.5 + 0.1 * cycle, 0.2)])
        plan = planner.plan((1.0, y, 0.0), (11.0, 3.0))
        for found, route in ((sides, plan.path), (own, plan.cells)):
            found.add(route[np.abs(route[:, 0] - 6.0).argmin(), 1] > 3.0)
        assert tuple(plan.path[0, :2]) == (1.0, y)
    assert (len(sides), len(own)) == (1, 2)


@pytest.mark.parametrize("cause", ["blocked", "lane", "costly", "moved"])
def test_the_side_changes_when_there_is_a_reason(cause):
    planner, north = Planner(pillar()), np.s_[75:, 110:130]
    planner.set_mask("lane", painted((120, 240)))
    assert planner.plan((1.0, 3.1), (11.0, 3.0)).path[:, 1].max() > 4.0
    if cause == "blocked":
        planner.patch_map(75, 120, np.full((45, 1), 100))
    elif cause != "moved":
        mask = ("lane", 50) if cause == "lane" else ("speed", 60)
        planner.set_mask(mask[0], painted((120, 240), north, mask[1]))
    assert planner.plan((1.0, 2.0 if cause == "moved" else 3.1), (11.0, 3.0)).path[:, 1].max() < 3.2


def test_a_path_that_is_read_late_is_of_the_world_that_it_was_planned_in():
    trip = (1.0, 3.4), (11.0, 3.0)
    expected, planner = Planner(pillar()).plan(*trip).path, Planner(pillar())
    plans = [planner.plan(*trip) for _ in range(12)]
    with ThreadPoolExecutor(1) as pool:
        for index, plan in enumerate(plans):
            path = pool.submit(getattr, plan, "path")
            planner.set_obstacles(expected[5 * index : 200 : 7])
            planner.set_mask("lane", painted((120, 240), np.s_[:], 50) if index > 8 else None)
            assert path.result() == pytest.approx(expected, abs=1e-6)


def test_a_plan_is_still_a_plain_value():
    plan = Planner(pillar()).plan((1.0, 3.4), (11.0, 3.0))
    assert np.array_equal(pickle.loads(pickle.dumps(plan)).path, plan.path)
    assert replace(plan, cost=0.0).path is plan.path
    assert not len(replace(plan, path=plan.cells[:0]).path)


def test_a_heading_path_fills_in_the_models_moves():
    plan = Planner(pillar(), Settings(motion="heading")).plan((1.0, 3.4, 3.0), (11.0, 3.0, 1.0))
    assert steps(plan.path).max() < 0.075 < steps(plan.cells).max()
    assert steps(plan.path).sum() == pytest.approx(steps(plan.cells).sum())
    assert plan.path[[0, -1]].tolist() == [[1.0, 3.4, 3.0], [11.0, 3.0, 1.0]]
