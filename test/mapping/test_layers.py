"""Costmaps and the keepout, speed, lane and slip masks."""

import math

import numpy as np
import pytest
from PIL import Image

from rtdp_planner import OccupancyMap, Settings, load_map
from rtdp_planner.mapping.directions import NAMES
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mapping.terrain import Kind, Terrain


def open_floor(**changes):
    return Terrain(OccupancyMap(np.zeros((100, 100), np.int8), 0.05), Settings(**changes))


def at(terrain, array, x, y):
    return array[terrain.grid.cell_at(x, y)]


def test_a_costmap_is_not_inflated_again():
    terrain = open_floor(clearance_weight=2)
    terrain.set_costmap(OccupancyMap([[-1, 0, 49, 99, 100, 99, 98]], 0.05, (2, 2, 0)))
    assert terrain.kind[40, 40:47].tolist() == [0, 0, 0, 1, Kind.OCCUPIED, 1, 0]
    assert terrain.weight[40, 40:47].tolist() == [1, 1, 2, math.inf, math.inf, math.inf, 3]
    assert (terrain.weight[[39, 41], 35:55] == 1).all()


def test_a_costmap_does_not_charge_twice_for_the_same_wall():
    terrain = open_floor()
    before = terrain.weight.copy()
    assert terrain.set_costmap(OccupancyMap(np.full((20, 3), 10), 0.05, (0.2, 2, 0))) is None
    assert np.array_equal(terrain.weight, before)


def test_a_rolling_window_leaves_nothing_behind():
    terrain, window = open_floor(), np.full((10, 10), 100)
    assert terrain.set_costmap(OccupancyMap(window, 0.05, (1, 1, 0))) == Box(20, 30, 20, 30)
    assert terrain.set_costmap(OccupancyMap(window, 0.05, (1.25, 1, 0))) == Box(20, 30, 20, 35)
    assert Box.of(terrain.kind == Kind.OCCUPIED) == Box(20, 30, 25, 35)
    terrain.set_costmap(OccupancyMap(window, 0.05, (-50, 1, 0)))
    assert np.array_equal(terrain.weight, open_floor().weight)


@pytest.mark.parametrize("yaw", [0, 0.3, math.pi / 4, math.pi / 2, -2.5])
@pytest.mark.parametrize("resolution", [0.02, 0.05, 0.3])
def test_a_rotated_window_marks_the_cells_that_it_overlaps_and_no_others(yaw, resolution):
    costmap = OccupancyMap([[0, 0, 0], [0, 0, 100]], resolution, (2.513, 2.488, yaw))
    terrain = open_floor()
    terrain.set_costmap(costmap)

    def under(margin):
        u, v = np.mgrid[2 - margin : 3 + margin : 300j, 1 - margin : 2 + margin : 300j]
        points = np.column_stack(costmap.to_world(u.ravel(), v.ravel()))
        return set(terrain.grid.cells_under(points))

    assert under(-0.005) <= set(np.flatnonzero(terrain.kind == Kind.OCCUPIED)) <= under(0.005)


def test_the_whole_body_stays_out_of_a_keepout_zone():
    terrain = open_floor(robot_radius=0.3)
    terrain.set_mask("keepout", OccupancyMap([[100]], 1.0, (2, 2, 0)))
    assert Box.of(terrain.kind == Kind.KEEPOUT) == Box(40, 60, 40, 60)
    rows, columns = np.nonzero(terrain.kind == Kind.FREE)
    gaps = np.hypot(rows - rows.clip(40, 59), columns - columns.clip(40, 59))
    assert gaps.min() == pytest.approx(math.sqrt(45))
    beside = Box(50, 51, 61, 62)
    assert terrain.clearance(beside)[0, 0] == pytest.approx(0.075)
    assert terrain.clearance(beside, keepout=False)[0, 0] > 0.8


def test_obstacles_win_over_zones_and_lesser_zones_only_cost():
    terrain = open_floor(clearance_weight=0)
    terrain.set_mask("keepout", OccupancyMap([[100, 50, -1]], 1.0, (1, 2, 0)))
    terrain.set_obstacles([(1.5, 2.5)])
    assert at(terrain, terrain.kind, 1.5, 2.5) == Kind.OCCUPIED
    assert [at(terrain, terrain.weight, x, 2.5) for x in (2.5, 3.5)] == [3, 1]


@pytest.mark.parametrize(
    "changes, limits",
    [
        ({}, [math.inf, math.inf, 0.375, 0.1, 0.05]),
        ({"speed_mask_base": 150}, [math.inf, math.inf, math.inf, 0.35, 0.3]),
        (
            {"speed_mask_type": "absolute", "speed_mask_base": 0, "speed_mask_multiplier": 0.01},
            [math.inf, math.inf, 0.25, 0.8, 0.9],
        ),
    ],
)
def test_speed_limits_follow_nav2_and_slow_floor_costs_more(changes, limits):
    terrain = open_floor(clearance_weight=0, **changes)
    terrain.set_mask("speed", OccupancyMap([[-1, 0, 25, 80, 90]], 1.0, (0, 2, 0)))
    for x, limit in zip(np.arange(5) + 0.5, limits, strict=True):
        assert terrain.speed_limit(x, 2.5) == pytest.approx(limit)
        assert at(terrain, terrain.weight, x, 2.5) == pytest.approx(max(1, 0.5 / limit))
    assert terrain.speed_limit(2.5, 4) == math.inf


@pytest.mark.parametrize(
    "value, yaw, forbidden",
    [
        (10, 0, {"north_west", "west", "south_west"}),
        (80, 0, {"north", "north_west", "west"}),
        (10, math.pi / 2, {"south_west", "south", "south_east"}),
        (0, 0, set()),
        (-1, 0, set()),
    ],
)
def test_a_lane_forbids_the_moves_against_it(value, yaw, forbidden):
    terrain, mask = open_floor(), OccupancyMap([[value]], 1.0, (2, 2, yaw))
    assert terrain.set_mask("lane", mask) == terrain.grid.box
    bits = at(terrain, terrain.lanes, *mask.centre(0, 0))
    assert {name for k, name in enumerate(NAMES) if bits >> k & 1} == forbidden
    assert at(terrain, terrain.lanes, 4, 4) == 0


def test_a_slip_mask_gives_percent_and_keeps_the_default_elsewhere():
    terrain = open_floor(slip=0.1)
    terrain.set_mask("slip", OccupancyMap([[-1, 0, 5, 40, 100]], 1.0, (0, 2, 0)))
    assert terrain.slip[50, 10::20] == pytest.approx([0.1, 0.1, 0.05, 0.4, 0.9])
    assert terrain.slip[0, 0] == pytest.approx(0.1)
    assert terrain.set_mask("slip", None) == terrain.grid.box
    assert terrain.slip is None


def test_mask_files_are_read_when_their_setting_changes(tmp_path):
    Image.fromarray(np.array([[30, 255]], np.uint8)).save(tmp_path / "wet.png")
    path = tmp_path / "wet.yaml"
    path.write_text(
        "{image: wet.png, mode: raw, resolution: 1, origin: [0, 0, 0], negate: 0,"
        " free_thresh: 0, occupied_thresh: 1}"
    )
    terrain = open_floor(slip_mask=path)
    path.unlink()
    changed = terrain.with_settings(terrain.settings.updated({"slip": 0.1}))
    assert changed.slip[10, [10, 30]] == pytest.approx([0.3, 0.1])
    assert terrain.with_settings(Settings()).slip is None


def test_a_mask_that_misses_the_map_is_logged(caplog):
    assert open_floor().set_mask("keepout", OccupancyMap([[100]], 1.0, (50, 0, 0))) is None
    assert "keepout mask lies wholly off the map" in caplog.text


def test_nav2s_own_masks_work_unchanged(shared):
    folder = shared / "maps/nav2_depot"
    chosen = Settings(
        keepout_mask=folder / "depot_keepout.yaml", speed_mask=folder / "depot_speed.yaml"
    )
    terrain = Terrain(load_map(folder / "depot.yaml"), chosen)
    bare = Terrain(terrain.given, Settings())
    zones = (load_map(chosen.keepout_mask).data == 100) & (bare.kind < Kind.UNKNOWN)
    assert zones.any()
    assert np.array_equal(terrain.kind == Kind.KEEPOUT, zones)
    row, column = np.argwhere(load_map(chosen.speed_mask).data == 50)[0]
    assert terrain.speed_limit(*terrain.grid.centre(row, column)) == 0.25
