"""lower <= exact <= upper on seeded random maps, under deadlines and edits.

RTDP_PLANNER_SEEDS sets how many maps each test draws.
"""

import itertools
import math
import os
from dataclasses import replace

import numpy as np
import pytest
from grid_oracle import (
    Oracle,
    assert_bounds_hold,
    random_box,
    random_cell,
    random_map,
    random_settings,
)
from scipy import ndimage

from rtdp_planner import OccupancyMap, Planner, Settings
from rtdp_planner.mdp.bellman import backup, by_actions
from rtdp_planner.models.grid import wave
from rtdp_planner.models.route import greedy_actions
from rtdp_planner.policy import make_motion
from rtdp_planner.settings.planning import SOLVERS
from rtdp_planner.sim.experiment import Truth

SEEDS = range(int(os.environ.get("RTDP_PLANNER_SEEDS", "30")))


def drawn(seed, largest=110, **fixed):
    """A random planner with a goal cell."""
    rng = np.random.default_rng(seed)
    while True:
        planner = Planner(random_map(rng, largest), random_settings(rng, **fixed))
        if goal := random_cell(rng, planner):
            return rng, planner, goal


def check(planner, start, goal, exact, **options):
    plan = planner.plan(planner.grid.centre(*start), planner.grid.centre(*goal), **options)
    assert_bounds_hold(plan, exact[start], planner.settings.tolerance)
    return plan


def after(polls):
    count = itertools.count()
    return lambda: next(count) >= polls


@pytest.mark.parametrize("seed", SEEDS)
def test_bounds_hold_as_the_wave_grows_and_is_cut_short(seed, monkeypatch):
    monkeypatch.setattr(wave, "_LINES_PER_CALL", 300)
    rng, planner, goal = drawn(seed)
    exact = Oracle(planner.terrain, goal).optimum()
    starts = sorted((random_cell(rng, planner) for _ in range(25)), key=lambda cell: exact[cell])
    for start in starts:
        check(planner, start, goal, exact, cancel=after(rng.integers(6)))
        check(planner, start, goal, exact, deadline=rng.choice([0.0, 1e-4]))
        plan = check(planner, start, goal, exact)
        assert plan.status in ("solved", "unreachable")
        assert len(plan.path) >= 2 or plan.status == "unreachable"


@pytest.mark.parametrize("seed", SEEDS)
def test_repaired_bounds_hold_after_any_edits(seed, monkeypatch):
    monkeypatch.setattr(wave, "_LINES_PER_CALL", 300)
    rng, planner, goal = drawn(10_000 + seed, largest=90)
    for _ in range(6):
        edit_at_random(rng, planner)
        if planner.terrain.kind[goal] or rng.random() < 0.1:
            goal = random_cell(rng, planner)
            if not goal:
                return
        exact = Oracle(planner.terrain, goal).optimum()
        for _ in range(3):
            cancel = after(rng.integers(8)) if rng.random() < 0.3 else None
            check(planner, random_cell(rng, planner), goal, exact, cancel=cancel)


def edit_at_random(rng, planner):
    grid, kind = planner.grid, rng.choice(["map"] * 6 + ["points", "costmap", "slip", "lane"])
    data = grid.data.copy() if kind == "map" else np.zeros_like(grid.data)
    box = random_box(rng, data.shape)
    if kind == "map":
        data[box] = rng.choice([0, 100])
        planner.update_map(replace(grid, data=data))
    elif kind == "points":
        rows, columns = (rng.integers(size, size=8) for size in data.shape)
        planner.set_obstacles(np.column_stack(grid.centre(rows, columns)))
    elif kind == "costmap":
        data[box] = rng.choice([50, 98, 99])
        planner.set_costmap(replace(grid, data=data))
    else:
        data[box] = rng.choice([10, 40, 60] if kind == "slip" else [10, 30, 50, 70])
        planner.set_mask(kind, replace(grid, data=data))


def paint_lanes(rng, planner):
    data = np.zeros_like(planner.grid.data)
    for _ in range(rng.integers(1, 8)):
        rows, columns = random_box(rng, data.shape)
        data[rows.start : rows.stop + rng.integers(12), columns] = 10 * rng.integers(1, 9)
    planner.set_mask("lane", replace(planner.grid, data=data))


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_with_lanes_a_part_of_the_map_proves_the_cost_of_its_own_policy(seed, monkeypatch):
    monkeypatch.setattr(wave, "_LINES_PER_CALL", 300)
    rng, planner, goal = drawn(50_000 + seed, largest=150, motion="grid8")
    paint_lanes(rng, planner)
    for _ in range(2):
        oracle = Oracle(planner.terrain, goal)
        exact = oracle.optimum()
        for start in sorted((random_cell(rng, planner) for _ in range(6)), key=exact.item):
            check(planner, start, goal, exact, cancel=after(rng.integers(12)))
            plan = check(planner, start, goal, exact)
            assert plan.status in ("solved", "unreachable")
            if plan.status == "solved":
                assert cost_of_policy(planner, oracle)[start] <= plan.upper * (1 + 1e-9)
        edit_at_random(rng, planner)
        if planner.terrain.kind[goal]:
            return


def cost_of_policy(planner, oracle):
    """Where the planner has no action, one that leads nearer to the goal stands in."""
    trip, policy = planner.trip_policy(), oracle.nearer()
    states = trip.world.cell_states(*np.indices(oracle.shape).reshape(2, -1)).ravel()
    known = np.array([trip.world.heuristic.upper(state) for state in states.tolist()]) < math.inf
    actions = greedy_actions(trip.planned, trip.values(), states)
    return oracle.evaluate(np.where(known & (actions >= 0), actions, policy))


@pytest.mark.parametrize(("slip", "lane"), [(0.2, 10), (0.6, 0)])
def test_lanes_and_high_slips_cost_what_they_touch(slip, lane):
    data, lanes = np.zeros((2, 640, 640), np.int8)
    lanes[300:330, 280:360] = lanes[20:50, 20:600] = lane
    planner = Planner(OccupancyMap(data, 0.05), Settings(slip=slip))
    planner.set_mask("lane", OccupancyMap(lanes, 0.05) if lane else None)
    plan = planner.plan((16.0, 13.5), (16.5, 18.0))
    assert plan.status == "solved"
    assert plan.touched < data.size / 8
    plan = planner.plan((2.0, 30.0), (30.0, 4.0))
    planner.set_obstacles([(3.5, 28.5)])
    repaired = planner.plan((2.0, 30.0), (30.0, 4.0))
    assert repaired.status == "solved"
    assert repaired.backups.heuristic < plan.backups.heuristic / 2


def test_a_robot_that_may_slip_past_its_goal_in_a_lane_pays_for_the_way_round():
    """A one-way street of 5 x 100 cells, and a way back beside it."""
    data, lanes = np.zeros((2, 12, 104), np.int8)
    data[5, 2:-2], lanes[:5, 2:-2] = 100, 10
    settings = Settings(robot_radius=0.0, goal_tolerance=0.0, vi_max_states=0)
    planner, goal = Planner(OccupancyMap(data, 0.1), settings), (2, 20)
    planner.set_mask("lane", OccupancyMap(lanes, 0.1))
    for blocked in (0, 100, 0):
        planner.patch_map(8, 50, [[blocked]])
        exact = Oracle(planner.terrain, goal).optimum()
        assert exact[4, 20] > 5.0  # two cells from the goal
        for start in ((2, 10), (4, 20), (2, 21), (2, 10)):
            assert check(planner, start, goal, exact).status == "solved"


@pytest.mark.parametrize("motion", ["grid4", "grid8"])
def test_a_goal_that_most_tries_slip_past_takes_a_few_passes_over_the_map(motion):
    """The goal is by the wall that a wide lane leads away from, so a slip means a new try."""
    data, lanes = np.zeros((2, 120, 120), np.int8)
    lanes[:100, 30:90] = 30
    settings = Settings(motion=motion, robot_radius=0.0, goal_tolerance=0.0, vi_max_states=0)
    planner, goal = Planner(OccupancyMap(data, 0.1), settings), (1, 60)
    planner.set_mask("lane", OccupancyMap(lanes, 0.1))
    for blocked in (0, 100):
        planner.patch_map(50, 10, np.full((1, 100), blocked))
        exact = Oracle(planner.terrain, goal).optimum()
        assert exact[110, 5] > 40.0  # 14 m away
        plan = check(planner, (110, 5), goal, exact)
        assert plan.status == "solved"
        assert plan.backups.heuristic < 600 * data.size


def test_a_way_round_in_a_lane_needs_only_the_part_of_the_map_that_it_is_in():
    data, lanes = np.zeros((2, 400, 1000), np.int8)
    lanes[:40, 80:120] = 30
    settings = Settings(robot_radius=0.0, goal_tolerance=0.0)
    planner = Planner(OccupancyMap(data, 0.1), settings)
    planner.set_mask("lane", OccupancyMap(lanes, 0.1))
    plan = planner.plan((7.0, 5.0), (10.05, 0.15))
    assert plan.status == "solved" and plan.cost > 15.0  # 6 m away
    assert plan.touched < data.size / 2


def test_a_goal_with_no_way_to_it_needs_no_upper_bound():
    data = np.zeros((200, 200), np.int8)
    data[100] = 100
    planner = Planner(OccupancyMap(data, 0.1), Settings(slip=0.6, vi_max_states=0))
    plan = planner.plan((10.0, 15.0), (10.0, 5.0))
    assert plan.status == "unreachable"
    assert plan.backups.heuristic < 11.5 * data.size / 2
    assert planner.plan((2.0, 2.0), (10.0, 5.0)).status == "solved"


@pytest.mark.parametrize("seed", SEEDS)
def test_the_grids_own_backup_is_the_general_one_to_the_last_bit(seed):
    rng, planner, _ = drawn(40_000 + seed, largest=30)
    for _ in range(4):
        edit_at_random(rng, planner)
    model = make_motion(planner.terrain).model
    values = rng.choice([0.1, 0.7, 3.3, math.inf], model.state_count())
    for state in np.flatnonzero(model.cells).tolist():
        assert backup(model, values, state) == by_actions(model, values, state)


@pytest.mark.parametrize("heuristic", ["wave", "distance"])
@pytest.mark.parametrize("motion", ["grid4", "grid8"])
def test_a_slip_into_a_trap_is_a_bump_for_as_long_as_it_is_a_trap(motion, heuristic):
    """A corridor along the south wall, and a lane north from it whose way back can be shut."""
    data, lanes = np.full((2, 40, 12), [[[100]], [[0]]], np.int8)
    data[0] = data[:, 4:7] = data[-1, :7] = data[:, 0] = 0
    lanes[1:20, 4:7] = 30
    settings = Settings(
        motion=motion, heuristic=heuristic, robot_radius=0.0, goal_tolerance=0.0, vi_max_states=0
    )
    planner = Planner(OccupancyMap(data, 0.1), settings)
    planner.set_mask("lane", OccupancyMap(lanes, 0.1))
    for shut in (100, 0, 100):
        planner.patch_map(39, 2, [[shut]])
        for goal in ((0, 0), (30, 5), (0, 0)):
            exact = Oracle(planner.terrain, goal).optimum()
            assert math.isinf(exact[10, 5]) == (shut == 100 and goal[0] == 0)
            check(planner, (10, 5), goal, exact)
            assert check(planner, (0, 11), goal, exact).status == "solved"
            poses = planner.grid.centre(0, 11), planner.grid.centre(*goal)
            risk = Truth(planner).follow(planner, *poses)[2]
            assert risk.cost == pytest.approx(exact[0, 11], rel=0.011)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_the_published_policy_costs_no_more_than_upper(seed):
    _, planner, goal = drawn(20_000 + seed, largest=50)
    oracle = Oracle(planner.terrain, goal)
    exact = oracle.optimum()
    start = np.unravel_index(np.nan_to_num(exact, posinf=-1.0).argmax(), exact.shape)
    plan = check(planner, start, goal, exact, whole_map=True)
    policy = np.zeros(exact.shape, int)
    for x, y, yaw, _ in planner.arrows(1):
        turns = (yaw - planner.grid.origin[2]) / math.tau * len(oracle.directions)
        policy[planner.grid.cell_at(x, y)] = round(turns) % len(oracle.directions)
    assert oracle.evaluate(policy)[start] <= plan.upper * (1 + 1e-9)
    assert np.array_equal(np.isnan(planner.values()), np.isinf(exact))


@pytest.mark.parametrize("heuristic", ["wave", "distance", "zero"])
@pytest.mark.parametrize("solver", SOLVERS)
def test_every_solver_proves_the_optimum_with_every_heuristic(solver, heuristic):
    for seed in range(3):
        fixed = {"solver": solver, "heuristic": heuristic, "slip": 0.2, "tolerance": 0.01}
        rng, planner, goal = drawn(30_000 + seed, largest=14, **fixed)
        exact = Oracle(planner.terrain, goal).optimum()
        for whole_map in (False, True):
            start = random_cell(rng, planner)
            check(planner, start, goal, exact, cancel=after(2), whole_map=whole_map)
            plan = check(planner, start, goal, exact, whole_map=whole_map)
            assert plan.solver == solver
            assert plan.status == "unreachable" or (plan.status == "solved" and len(plan.path))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_wave_ends_where_single_precision_is_only_just_enough(seed):
    """Tight tolerances bring that limit down to the cost of a winding way through slow zones."""
    rng, data = np.random.default_rng(seed), np.zeros((256, 256), np.int8)
    width = rng.integers(6, 40)
    data[width :: 2 * width, :-width] = data[2 * width :: 2 * width, width:] = 100
    zones = 30 * (ndimage.gaussian_filter(rng.normal(size=data.shape), 8) > 0)
    tolerance, motion = rng.choice([0.0005, 0.0006, 0.0012]), ("grid4", "grid8")[seed % 2]
    settings = Settings(motion=motion, tolerance=tolerance, slip=0.1, robot_radius=0.0)
    planner = Planner(OccupancyMap(data, 0.05), replace(settings, clearance_weight=0, bump_cost=0))
    planner.set_mask("speed", OccupancyMap(zones, 0.05))
    start = 0.1, 12.7 if data[-1, 2] else 12.78
    assert planner.plan(start, (0.1, 0.1), max_backups=1000 * data.size).status == "solved"


def test_a_trip_too_long_for_single_precision_is_still_proved():
    data = np.zeros((301, 300), np.int8)
    data[1::2] = 100
    data[1::4, -1] = data[3::4, 0] = 0
    settings = random_settings(
        np.random.default_rng(0), slip=0.2, bump_cost=0.5, robot_radius=0.0, tolerance=0.01
    )
    planner = Planner(OccupancyMap(data, 0.1), settings)
    exact = Oracle(planner.terrain, (0, 0)).optimum()
    assert exact[300, 150] > 50_000 * 0.1
    assert check(planner, (300, 150), (0, 0), exact).status == "solved"
