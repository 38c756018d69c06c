"""A trip that can be made is planned: in slices of any size, out of a zone, to a blocked goal."""

import math
import subprocess
import sys

import numpy as np
import pytest

from rtdp_planner import OccupancyMap, Planner, Settings, load_map
from rtdp_planner.errors import GoalOccupiedError

BOX = "[[0.3, 0.2], [0.3, -0.2], [-0.3, -0.2], [-0.3, 0.2]]"
MOTIONS = [{}, {"motion": "heading"}, {"motion": "heading", "footprint": BOX}]


def painted(shape, *places, value=100):
    cells = np.zeros(shape, np.int8)
    for place in places:
        cells[place] = value
    return OccupancyMap(cells, 0.05)


def sliced(planner, start, goal, **limit):
    for count in range(30_000):
        plan = planner.plan(start, goal, **limit)
        if plan.status != "not_converged":
            return plan, count
    raise AssertionError("the slices do not add up")


@pytest.mark.parametrize("limit", [{"deadline": 1e-9}, {"max_backups": 1}])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"motion": "grid4", "bump_cost": 1000.0, "slip": 0.3},
        {"slip": 0.6},
        {"motion": "heading"},
        {"motion": "heading", "solver": "vi", "resolution": 0.1},
        {"max_bump_probability": 0.001, "clearance_weight": 0.0, "bump_cost": 0.0},
        *({"solver": name} for name in ("vi", "pi", "mpi", "prioritized", "rtdp")),
        {"solver": "lrtdp", "heuristic": "distance", "resolution": 0.3},
    ],
    ids=str,
)
def test_slices_of_any_size_add_up(changes, limit):
    grid = painted((50, 260), np.s_[:30, 50:54])
    chosen, trip = Settings(vi_max_states=0, **changes), ((1.0, 1.0, 0.0), (4.0, 1.0))
    whole = Planner(grid, chosen).plan(*trip)
    plan, _ = sliced(Planner(grid, chosen), *trip, **limit)
    assert plan.status == "solved"
    assert plan.lower <= whole.upper and whole.lower <= plan.upper


def test_a_long_proof_adds_up_on_the_warehouse(shared):
    grid = load_map(shared / "maps/nav2_warehouse/warehouse.yaml")
    chosen, trip = Settings(motion="grid4", bump_cost=1000.0, slip=0.3), ((0.0, 0.0), (-12.0, 20.0))
    whole, planner = Planner(grid, chosen).plan(*trip), Planner(grid, chosen)
    plan, slices = sliced(planner, *trip, max_backups=whole.backups.heuristic // 50)
    assert plan.status == whole.status == "solved"
    assert 30 < slices < 70


@pytest.mark.parametrize("changes", MOTIONS, ids=str)
@pytest.mark.parametrize("depth", [0.3, 1.2])
def test_a_robot_deep_in_a_zone_escapes_whatever_the_deadline(changes, depth):
    planner = Planner(painted((200, 200)), Settings(**changes))
    planner.set_mask("keepout", painted((200, 200), np.s_[:, :100]))
    plan, _ = sliced(planner, (5.0 - depth, 5.0, 2.0), (7.0, 5.0), deadline=1e-9)
    assert (plan.status, plan.escaping) == ("solved", True)
    kinds = [planner.terrain.kind[planner.grid.cell_at(x, y)] for x, y in plan.cells[:, :2]]
    assert kinds == sorted(kinds, reverse=True)


@pytest.mark.parametrize("changes", MOTIONS, ids=str)
@pytest.mark.parametrize("by", ["scan", "costmap"])
def test_a_goal_that_only_something_sensed_covers_is_approached(changes, by):
    planner = Planner(painted((80, 120), np.s_[:, -2:]), Settings(goal_tolerance=0.25, **changes))
    start, goal = (3.0, 2.0, 0.0), (5.52 if "footprint" in changes else 5.67, 2.02, 0.0)
    assert not planner.plan(start, goal).goal_moved
    if by == "scan":
        planner.set_obstacles([(5.825, y) for y in np.arange(0.025, 4.0, 0.05)])
    else:
        costmap = painted((80, 120), np.s_[:, 112:], value=99)
        costmap.data[:, 116:] = 100
        planner.set_costmap(costmap)
    plan = planner.plan(start, goal)
    assert (plan.status, plan.goal_moved) == ("solved", True)
    assert not planner.terrain.kind[planner.grid.cell_at(*plan.path[-1, :2])]
    assert math.dist(plan.path[-1, :2], goal[:2]) <= 0.25
    if "footprint" not in changes:
        assert plan.path[-1, :2] == pytest.approx((5.575, 2.025))
    assert planner.plan((*plan.path[-1, :2], 0.0), goal).arrived
    with pytest.raises(GoalOccupiedError, match=r"within robot_radius|does not fit"):
        planner.plan(start, (goal[0] + 0.1, 2.0, 0.0))


@pytest.mark.parametrize("changes", MOTIONS, ids=str)
@pytest.mark.parametrize("limit", [{}, {"max_backups": 1000}])
@pytest.mark.parametrize("x", [2.9, 3.2, 3.5])
def test_a_blocked_or_sealed_goal_moves_to_the_nearest_reachable_place(changes, limit, x):
    grid = painted((80, 120), np.s_[:, 60])
    planner = Planner(grid, Settings(goal_search_radius=1.0, **changes))
    plan, _ = sliced(planner, (1.0, 2.0, 0.0), (x, 2.025, math.pi / 2), **limit)
    assert (plan.status, plan.goal_moved) == ("solved", True)
    assert plan.path[-1, :2] == pytest.approx((2.725 if "footprint" in changes else 2.775, 2.025))
    if x == 3.5:
        assert not planner.plan((5.0, 2.0, 0.0), (x, 2.025, math.pi / 2)).goal_moved
    assert planner.plan((1.0, 2.0, 0.0), (4.5, 2.0)).status == "unreachable"


@pytest.mark.parametrize("motion", ["grid8", "heading"])
@pytest.mark.parametrize("offset", range(4))
def test_coarse_cells_leave_an_aisle_open_and_a_narrow_door_shut(motion, offset):
    square = [[0.31, 0.31], [0.31, -0.31], [-0.31, -0.31], [-0.31, 0.31]]
    body = {"footprint": square} if motion == "heading" else {"robot_radius": 0.31}
    for width, columns, status in ((22, 60, "solved"), (12, 1, "unreachable")):
        wall = slice(60 + offset, 60 + offset + columns)
        grid = painted((80, 180), np.s_[: 30 + offset, wall], np.s_[30 + offset + width :, wall])
        planner = Planner(grid, Settings(motion=motion, resolution=0.2, **body))
        assert planner.plan((1.0, 2.0, 0.0), (8.0, 2.0)).status == status


def test_a_footprint_meets_a_sensed_point_within_a_coarse_cell():
    chosen = Settings(motion="heading", resolution=0.2, footprint=BOX, goal_tolerance=0.0)
    planner, trip = Planner(painted((80, 80)), chosen), ((1.1, 2.1, 0.0), (2.1, 2.1, 0.0))
    planner.set_obstacles([(2.475, 2.1)])
    assert planner.plan(*trip).status == "solved"
    planner.set_obstacles([(2.475, 2.1), (2.425, 2.1)])
    with pytest.raises(GoalOccupiedError, match="sensed obstacle"):
        planner.plan(*trip)


def test_a_map_past_the_memory_cap_is_refused_and_the_old_one_kept():
    code = """
import resource, numpy as np, rtdp_planner as r
planner = r.Planner(r.OccupancyMap(np.zeros((40, 40)), 0.05), r.Settings(motion="heading"))
resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))
try:
    planner.update_map(r.OccupancyMap(np.zeros((5000, 6000), np.int8), 0.05))
except r.InputError as error:
    print(error, planner.plan((0.5, 0.5, 0.0), (1.5, 1.5)).status, planner.grid.width)
"""
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "needs more memory" in said and said.endswith("solved 40\n")
