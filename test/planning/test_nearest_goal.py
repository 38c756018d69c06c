"""Several goals in one solve."""

import math
from dataclasses import replace

import numpy as np
import pytest
from grid_oracle import Oracle, assert_bounds_hold, random_cell, random_map, random_settings

from rtdp_planner import OccupancyMap, Planner, Settings
from rtdp_planner.errors import GoalOccupiedError, GoalOutsideMapError, PoseError

START, BEHIND_THE_WALL, FAR = (5.0, 1.0, 0.0), (7.0, 1.0), (1.0, 5.0)


def hall(**settings):
    cells = np.zeros((160, 240), np.int8)
    cells[:120, 118:122] = 100
    return Planner(OccupancyMap(cells, 0.05), Settings(**settings))


@pytest.mark.parametrize("seed", range(12))
def test_the_bounds_are_those_of_the_cheapest_goal(seed):
    rng = np.random.default_rng(seed)
    # Without slip, the cost to a set of goals is the least of the costs to each.
    planner = Planner(random_map(rng, 70), replace(random_settings(rng), slip=0.0))
    start, *goals = (random_cell(rng, planner) for _ in range(5))
    exact = [Oracle(planner.terrain, goal).optimum()[start] for goal in goals]
    poses = [planner.grid.centre(*goal) for goal in goals]
    plan = planner.plan_nearest(planner.grid.centre(*start), poses)
    assert_bounds_hold(plan, min(exact), planner.settings.tolerance)
    if min(exact) < math.inf:
        assert exact[plan.goal_index] <= min(exact) * (1 + planner.settings.tolerance) + 1e-6
        assert tuple(plan.path[-1]) == poses[plan.goal_index]
    else:
        assert plan.goal_index is None


@pytest.mark.parametrize("motion", ["grid8", "grid4", "heading"])
def test_the_nearest_goal_is_by_the_route_and_takes_one_solve(motion):
    planner = hall(motion=motion)
    plan = planner.plan_nearest(START, [BEHIND_THE_WALL, FAR])
    assert (plan.status, plan.goal_index, plan.goal_moved) == ("solved", 1, False)
    assert planner.plan_nearest(START, [BEHIND_THE_WALL, FAR]).backups.heuristic == 0
    assert plan.cost == pytest.approx(planner.plan(START, FAR).cost, rel=0.02)


def test_a_slow_zone_makes_the_further_goal_the_nearer():
    planner, goals = hall(max_speed=1.0), [(2.0, 1.0), FAR]
    assert planner.plan_nearest(START, goals).goal_index == 0
    planner.set_mask("speed", OccupancyMap(np.full((45, 75), 80, np.int8), 0.05))
    assert planner.plan_nearest(START, goals).goal_index == 1


def test_goals_in_one_place_are_told_apart_by_yaw():
    goals = [(5.0, 3.0, -math.pi / 2), (5.0, 3.0, math.pi / 2)]
    assert hall(motion="heading").plan_nearest((5.0, 1.0, math.pi / 2), goals).goal_index == 1


def test_a_blocked_goal_is_left_out_until_it_is_free():
    planner, goals = hall(), [(6.0, 1.0), (3.0, 1.0), FAR]
    planner.set_obstacles([(3.0, 1.0)])
    assert planner.plan_nearest(START, goals).goal_index == 2
    planner.set_obstacles([])
    assert planner.plan_nearest(START, goals).goal_index == 1
    with pytest.raises(GoalOccupiedError):
        planner.plan_nearest(START, [(6.0, 1.0), (6.0, 2.0)])


def test_goals_that_cannot_be_meant_are_refused():
    planner = hall()
    for goals in ([], "dock", None, [FAR] * 1001, [FAR, (1.0,)], FAR):
        with pytest.raises(PoseError):
            planner.plan_nearest(START, goals)
    with pytest.raises(GoalOutsideMapError):
        planner.plan_nearest(START, [FAR, (99.0, 1.0)])
    with pytest.raises(PoseError, match="site_file"):
        planner.plan(START, "dock")
