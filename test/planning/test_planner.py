"""The planner's behaviour on small drawn maps, and the faults that other planners shipped."""

import math
from dataclasses import replace

import numpy as np
import pytest

from rtdp_planner import OccupancyMap, Planner, Settings, errors
from rtdp_planner.mapping.terrain import Kind
from rtdp_planner.models import route

POINT = {"robot_radius": 0.0, "goal_tolerance": 0.0, "clearance_weight": 0.0}


def floor(height, width, resolution=0.05, origin=(0.0, 0.0, 0.0)):
    return OccupancyMap(np.zeros((height, width), np.int8), resolution, origin)


def painted(grid, where, value=100):
    data = grid.data.copy()
    data[where] = value
    return replace(grid, data=data)


def two_aisles():
    """A 10 m floor with a rack between a near aisle at y = 1 and a far one at y = 9."""
    return painted(floor(200, 200), np.s_[40:160, 60:140])


@pytest.mark.parametrize("motion", ["grid4", "grid8", "heading"])
def test_each_cycles_route_is_the_whole_walk_from_the_robot(motion, monkeypatch):
    grid, rng = painted(floor(60, 1200), np.s_[:40, 600:620]), np.random.default_rng(0)
    reusing, walking = (Planner(grid, Settings(motion=motion)) for _ in range(2))
    pose, goal = (0.5, 1.0, 0.0), (59.0, 1.0)
    for cycle in range(40):
        if cycle == 20:
            for planner in (reusing, walking):
                planner.patch_map(30, 900, np.full((30, 10), 100))
        plan = reusing.plan(pose, goal)
        with monkeypatch.context() as patch:
            patch.setattr(route, "_FIRST_PIECE", 10_000)
            assert np.array_equal(plan.cells, walking.plan(pose, goal).cells)
        outcomes = reusing.outcomes(pose, plan.action)
        pose = outcomes[rng.integers(len(outcomes))].pose
    assert len(plan.cells) > route._FIRST_PIECE


def test_waypoints_are_cell_centres_and_the_ends_are_as_asked():
    plan = Planner(floor(3, 3, 1.0), Settings(slip=0.0, **POINT)).plan(
        (0.2, 0.3), (2.23, 2.56, 1.0)
    )
    assert plan.cells.tolist() == [[0.2, 0.3], [1.5, 1.5], [2.23, 2.56]]
    assert plan.path[[0, -1]].tolist() == [[0.2, 0.3], [2.23, 2.56]]
    assert plan.action == "north_east"
    assert plan.next_pose == pytest.approx((1.5, 1.5, math.pi / 4))


def test_actions_follow_the_grids_axes_on_a_turned_map():
    planner = Planner(floor(1, 5, 1.0, (0.0, 0.0, math.pi / 2)), Settings(**POINT))
    plan = planner.plan((-0.5, 0.5), (-0.5, 4.5))
    assert plan.action == "east"
    assert plan.next_pose == pytest.approx((-0.5, 1.5, math.pi / 2))


def test_a_corridor_costs_what_the_model_says():
    settings = Settings(motion="grid4", slip=0.2, bump_cost=3.0, tolerance=1e-6, **POINT)
    plan = Planner(floor(1, 5, 1.0), settings).plan((0.5, 0.5), (4.5, 0.5))
    assert plan.cost == pytest.approx(4 * (1.0 + 0.2 * 3.0) / 0.8, rel=1e-6)


def test_at_the_goal_it_stops_at_no_cost():
    plan = Planner(floor(40, 40)).plan((1.03, 1.0), (1.0, 1.0))
    assert (plan.status, plan.arrived, plan.action, plan.upper) == ("solved", True, "stop", 0.0)


def test_goal_tolerance_does_not_reach_through_a_wall():
    grid = painted(floor(9, 9, 1.0), np.s_[:8, 4])
    planner = Planner(grid, Settings(**{**POINT, "goal_tolerance": 3.0}))
    assert planner.plan((3.5, 1.5), (5.5, 1.5)).cost > 10.0
    assert planner.plan((7.5, 1.5), (5.5, 1.5)).cost == 0.0


@pytest.mark.parametrize("heuristic", ["wave", "distance"])
@pytest.mark.parametrize("motion", ["grid4", "grid8"])
def test_a_diagonal_wall_one_cell_thick_is_sealed(motion, heuristic):
    grid = painted(floor(9, 9, 1.0), np.eye(9, dtype=bool))
    settings = Settings(motion=motion, heuristic=heuristic, solver="lrtdp", **POINT)
    plan = Planner(grid, replace(settings, goal_tolerance=1.5)).plan((3.5, 4.5), (4.5, 3.5))
    assert (plan.status, plan.action, plan.cost, len(plan.path)) == (
        "unreachable",
        "stop",
        math.inf,
        0,
    )


@pytest.mark.parametrize("goal", [(-0.01, 1.0), (2.0, 1.0), (1.0, math.nan), (math.inf, 1.0)])
def test_points_off_the_map_are_refused_and_nothing_is_lost(goal):
    planner = Planner(floor(40, 40))
    before = planner.plan((0.5, 0.5), (1.5, 1.5))
    with pytest.raises(errors.GoalOutsideMapError, match="x from 0 to 2 and y from 0 to 2"):
        planner.plan((0.5, 0.5), goal)
    with pytest.raises(errors.StartOutsideMapError):
        planner.plan(goal, (1.5, 1.5))
    after = planner.plan((0.5, 0.5), (1.5, 1.5))
    assert (after.cost, after.backups.heuristic) == (before.cost, 0)


@pytest.mark.parametrize(
    "pose", [(1.0,), (1, 1, 0, 0), b"12", None, (1.0, 1.0, math.nan), ("a", 1)]
)
def test_malformed_poses_are_refused(pose):
    with pytest.raises(errors.PoseError, match="give finite x, y"):
        Planner(floor(40, 40)).plan(pose, (1.5, 1.5))


@pytest.mark.parametrize("deadline", [math.nan, -1.0])
def test_a_deadline_that_is_no_time_is_refused(deadline):
    with pytest.raises(errors.InputError, match="deadline"):
        Planner(floor(40, 40)).plan((0.5, 0.5), (1.5, 1.5), deadline=deadline)


def test_a_map_that_shrinks_puts_the_goal_off_it():
    planner = Planner(floor(40, 80))
    planner.plan((0.5, 1.0), (3.5, 1.0))
    planner.update_map(floor(40, 40))
    with pytest.raises(errors.GoalOutsideMapError):
        planner.plan((0.5, 1.0), (3.5, 1.0))
    assert planner.plan((0.5, 1.0), (1.5, 1.0)).status == "solved"


def test_a_robot_in_inflation_leaves_on_its_own_side_of_the_wall():
    planner = Planner(painted(floor(80, 80), np.s_[:60, 40]))
    plan = planner.plan((1.875, 1.0), (3.0, 1.0))
    assert (plan.status, plan.escaping, plan.action) == ("solved", True, "west")
    assert plan.path[:, 1].max() > 3.2
    with pytest.raises(errors.StartOccupiedError, match="in an obstacle"):
        planner.plan((2.02, 1.0), (3.0, 1.0))


def test_an_escape_does_not_squeeze_through_a_tighter_gap():
    walls = np.zeros((80, 80), bool)
    walls[36:45, 36:45] = True
    walls[37:44, 37:44] = walls[40, 44] = False
    with pytest.raises(errors.StartOccupiedError, match="no safe way out"):
        Planner(painted(floor(80, 80), walls)).plan((2.025, 2.025), (3.5, 2.0))


def test_more_slip_never_buys_a_tighter_line_round_a_corner():
    grid = painted(floor(80, 80), np.s_[13:, :67])
    room = []
    for slip in (0.0, 0.1, 0.3):
        planner = Planner(grid, Settings(slip=slip))
        path = planner.plan((0.5, 0.325), (3.675, 3.5)).path
        clearance = planner.terrain.clearance(grid.box)
        room.append(min(clearance[grid.cell_at(x, y)] for x, y in path))
    assert room == sorted(room)
    # The aisle's middle is 0.325 m from its walls, and its inner corner a little less.
    assert room[0] > 0.255


def test_the_next_cycle_needs_no_wave_and_runs_a_trial():
    planner = Planner(two_aisles())
    first = planner.plan((1.0, 1.0), (9.0, 1.0))
    second = planner.plan(first.next_pose, (9.0, 1.0))
    assert (first.solver, second.status, second.backups.heuristic) == ("brtdp", "solved", 0)
    assert second.backups.trials > 0
    assert planner.visited()[planner.grid.cell_at(*first.next_pose[:2])]
    assert planner.values()[planner.grid.cell_at(9.0, 1.0)] == 0.0


def test_a_blocked_aisle_is_avoided_and_used_again_when_it_clears():
    grid, trip = two_aisles(), ((1.0, 1.0), (9.0, 1.0))
    planner = Planner(grid)
    before = planner.plan(*trip)
    planner.update_map(painted(grid, np.s_[:40, 90:110]))
    around = planner.plan(*trip)
    planner.update_map(grid)
    again = planner.plan(*trip)
    assert around.path[:, 1].max() > 8.0 > 2.0 > again.path[:, 1].max()
    assert again.cost == pytest.approx(before.cost, rel=0.01)


def test_a_repair_near_the_robot_keeps_most_of_the_work():
    grid, trip = floor(100, 1200), ((1.0, 2.5), (59.0, 2.5))
    planner = Planner(grid)
    fresh = planner.plan(*trip)
    planner.update_map(painted(grid, np.s_[40:60, 50:70]))
    repaired = planner.plan(*trip)
    assert repaired.lower > fresh.lower
    assert repaired.backups.heuristic < fresh.backups.heuristic / 2


def test_a_goal_that_is_covered_is_refused_until_it_clears():
    planner = Planner(floor(60, 60))
    planner.plan((0.5, 0.5), (2.0, 2.0))
    planner.set_obstacles([(2.0, 2.0)])
    with pytest.raises(errors.GoalOccupiedError):
        planner.plan((0.5, 0.5), (2.0, 2.0))
    planner.set_obstacles([])
    assert planner.plan((0.5, 0.5), (2.0, 2.0)).status == "solved"


@pytest.mark.parametrize("motion", ["grid4", "grid8", "heading"])
def test_a_one_way_aisle_is_used_one_way(motion):
    planner = Planner(two_aisles(), Settings(motion=motion))
    planner.set_mask("lane", painted(floor(200, 200), np.s_[:40, 99:101], 10))
    assert planner.plan((1.0, 1.0, 0.0), (9.0, 1.0)).path[:, 1].max() < 2.0
    assert planner.plan((9.0, 1.0, 0.0), (1.0, 1.0)).path[:, 1].max() > 8.0


@pytest.mark.parametrize("motion", ["grid8", "heading"])
def test_the_whole_body_keeps_out_of_a_keepout_zone(motion):
    planner = Planner(
        floor(200, 200), Settings(motion=motion, robot_radius=0.3, clearance_weight=0)
    )
    planner.set_mask("keepout", two_aisles())
    x, y = planner.plan((2.0, 4.0, 0.0), (5.0, 1.0)).path[:, :2].T
    assert np.hypot((3.0 - x).clip(0), (2.0 - y).clip(0)).min() > 0.3
    assert planner.terrain.kind[planner.grid.cell_at(5.0, 5.0)] == Kind.KEEPOUT


def test_cancelling_stops_the_robot_and_the_next_plan_goes_on():
    planner = Planner(two_aisles())
    plan = planner.plan((1.0, 1.0), (9.0, 9.0), cancel=lambda: True)
    assert (plan.status, plan.action, plan.upper) == ("cancelled", "stop", math.inf)
    assert plan.lower > 11.0
    assert planner.plan((1.0, 1.0), (9.0, 9.0)).status == "solved"


def test_the_same_seed_gives_the_same_plan():
    settings = Settings(solver="lrtdp", heuristic="distance", seed=7, **POINT)
    a, b = (Planner(floor(12, 12, 1.0), settings).plan((0.5, 0.5), (9.5, 6.5)) for _ in range(2))
    assert (a.lower, a.upper, a.backups) == (b.lower, b.upper, b.backups)


def test_settings_that_cannot_be_used_change_nothing():
    planner = Planner(floor(40, 40))
    with pytest.raises(errors.InputError):
        planner.configure(Settings(keepout_mask="no such file.yaml"))
    with pytest.raises(
        errors.SettingsError, match=r"slip is 1\.5; set it to a number from 0 to 0\.9"
    ):
        Settings(slip=1.5)
    assert planner.settings == Settings()
    assert planner.plan((0.5, 0.5), (1.5, 1.5)).status == "solved"
