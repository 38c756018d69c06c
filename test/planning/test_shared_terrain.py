"""What a navigator asks of the planner: counted work, local values and a second goal."""

import numpy as np
import pytest

from rtdp_planner import OccupancyMap, Planner, Settings
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mapping.terrain import Kind

START, GOAL = (1.0, 1.0, 0.0), (11.0, 1.0)


def hall():
    cells = np.zeros((160, 240), np.int8)
    cells[:100, 118:122] = 100
    return OccupancyMap(cells, 0.05)


@pytest.mark.parametrize("motion", ["grid8", "heading"])
def test_values_in_a_box_are_those_of_the_whole_map(motion):
    planner = Planner(hall(), Settings(motion=motion))
    planner.plan(START, GOAL)
    whole = np.pad(planner.values(), 50, constant_values=np.nan)
    assert np.isfinite(whole).any()
    for box in (
        Box(3, 70, 33, 150),
        Box(-20, 40, -5, 31),
        Box(150, 200, 230, 260),
        Box(-9, -1, 0, 4),
    ):
        assert np.array_equal(planner.values(box), whole[box.moved(50, 50).slices], equal_nan=True)


def test_counted_slices_repeat_exactly():
    def costs():
        planner = Planner(hall())
        return [planner.plan(START, GOAL, max_backups=20_000).cost for _ in range(40)]

    assert costs() == costs()
    assert Planner(hall()).plan(START, GOAL, max_backups=20_000).status == "not_converged"
    assert costs()[-1] == pytest.approx(Planner(hall()).plan(START, GOAL).cost, rel=0.01)


def test_a_margin_solves_the_cells_of_a_detour():
    planner, start = Planner(hall()), (9.0, 1.0)
    planner.plan(start, GOAL)
    assert np.isnan(planner.values()[100, 180])
    planner.plan(start, GOAL, margin=8.0)
    assert planner.values()[100, 180] == pytest.approx(5.2, abs=0.5)


def test_a_second_goal_follows_edits_and_settings_and_evicts_nothing():
    planner = Planner(hall())
    other = planner.with_own_goal()
    planner.plan(START, GOAL)
    before = other.plan(GOAL, START[:2]).cost
    assert planner.plan(START, GOAL).backups.heuristic == 0
    planner.patch_map(100, 118, np.full((30, 4), 100))
    assert other.trip_policy() is None
    assert other.plan(GOAL, START[:2]).cost > before + 1.0
    other.configure(Settings(robot_radius=0.9))
    assert planner.plan((2.0, 2.0), (10.0, 2.0)).status == "unreachable"


def test_a_delay_costs_about_its_metres_and_can_be_lifted():
    planner = Planner(OccupancyMap(np.zeros((14, 240), np.int8), 0.05), Settings(slip=0.0))
    trip = (1.0, 0.35), (11.0, 0.35)
    before = planner.plan(*trip).cost
    planner.set_delays([(6.0, 0.35, 1.0, 5.0)])
    assert planner.plan(*trip).cost == pytest.approx(before + 5.0, abs=0.2)
    planner.set_delays([])
    assert planner.plan(*trip).cost == pytest.approx(before)


def test_fixed_kinds_are_at_the_maps_own_resolution():
    grid = hall()
    grid.data[50, 50], grid.data[60:63, 50:53] = -1, -1
    planner = Planner(grid, Settings(resolution=0.2))
    planner.set_obstacles([(1.0, 1.0)])
    planner.set_mask("keepout", OccupancyMap(np.full((1, 1), 100), 0.1, (2.0, 0.0, 0.0)))
    planner.set_costmap(OccupancyMap(np.array([[98, 99, 100]]), 0.05, (3.0, 0.0, 0.0)))
    expected = np.where(grid.data == 100, Kind.OCCUPIED, Kind.FREE)
    expected[60:63, 50:53], expected[:2, 40:42] = Kind.UNKNOWN, Kind.KEEPOUT
    expected[0, 61:63] = Kind.INFLATED, Kind.OCCUPIED
    found = planner.terrain.fixed_kinds(grid.box.grown(2))
    assert np.array_equal(found, np.pad(expected, 2, constant_values=Kind.OCCUPIED))
