"""Other people's maps, with answers from other solvers."""

import json
from itertools import groupby

import numpy as np
import pytest

from rtdp_planner import Planner, Settings, load_map
from rtdp_planner.errors import GoalOccupiedError
from rtdp_planner.mapping.terrain import Kind


def test_all_reference_trips_are_bracketed_within_one_percent(shared):
    trips = json.loads((shared / "reference-2.json").read_text())
    assert len(trips) == 54
    for (name, parameters), group in groupby(trips, lambda trip: (trip["map"], trip["params"])):
        planner = Planner(load_map(shared / "maps" / name), Settings(**parameters))
        for trip in group:
            plan = planner.plan(trip["start"], trip["goal"])
            assert plan.status == "solved", trip
            assert plan.lower - 1e-5 <= trip["cost"] <= plan.upper + 1e-5, trip
            assert plan.upper <= 1.01 * plan.lower, trip
            assert plan.solver == ("vi" if trip["reachable_states"] <= 10_000 else "brtdp"), trip
            assert plan.backups.trials > 0 or plan.solver == "vi", trip
        assert planner.state_count() == trip["reachable_states"]


@pytest.mark.parametrize("folder", ["movingai_warehouse", "movingai_maze", "movingai_random"])
def test_zero_slip_gives_the_movingai_lengths(shared, folder):
    (path,), (problems,) = ((shared / "maps" / folder).glob(f"*.{end}") for end in ("map", "scen"))
    grid = load_map(path)
    planner = Planner(grid, Settings(slip=0.0, clearance_weight=0.0))
    for *_, x, y, to_x, to_y, length in map(str.split, problems.read_text().splitlines()[1:201]):
        ends = (x, y), (to_x, to_y)
        plan = planner.plan(*(grid.centre(grid.height - 1 - int(y), int(x)) for x, y in ends))
        assert plan.cost == pytest.approx(float(length), abs=1e-4)
        assert np.hypot(*np.diff(plan.cells, axis=0).T).sum() == pytest.approx(
            float(length), abs=1e-4
        )


def test_a_short_trip_touches_little_of_a_large_map(shared):
    planner = Planner(load_map(shared / "maps/nav2_warehouse/warehouse.yaml"))
    plan = planner.plan((0.0, 0.0), (2.0, 0.0))
    assert plan.status == "solved"
    assert plan.touched < planner.state_count() / 50


def test_a_goal_among_walls_that_load_as_unknown_is_refused_by_name(shared):
    grid = load_map(shared / "maps/willow/willow-2010-02-18-0.10.yaml")
    planner = Planner(grid)
    start = grid.centre(*np.argwhere(planner.terrain.kind == Kind.FREE)[1000])
    with pytest.raises(GoalOccupiedError, match=r"unknown space.*allow_unknown"):
        planner.plan(start, (1.0, 1.0))


def test_an_unconverged_maze_gives_no_route_and_is_not_called_unreachable(shared):
    grid = load_map(shared / "maps/movingai_maze/maze-128-128-2.map")
    planner = Planner(grid, Settings(solver="rtdp", heuristic="distance"))
    start, goal = (grid.centre(*cell) for cell in np.argwhere(grid.data == 0)[[0, -1]])
    plan = planner.plan(start, goal, deadline=0.0)
    assert (plan.status, plan.action, len(plan.path)) == ("not_converged", "stop", 0)


def test_a_robot_inside_a_keepout_zone_leaves_it_and_never_comes_back(shared):
    folder = shared / "maps/nav2_depot"
    settings = Settings(keepout_mask=folder / "depot_keepout.yaml")
    planner = Planner(load_map(folder / "depot.yaml"), settings)
    zone = np.argwhere(planner.terrain.kind == Kind.KEEPOUT)
    plan = planner.plan(planner.grid.centre(*zone[len(zone) // 2]), (3.675, 11.675))
    kinds = [planner.terrain.kind[planner.grid.cell_at(x, y)] for x, y in plan.path]
    assert (plan.status, plan.escaping) == ("solved", True)
    assert kinds == sorted(kinds, reverse=True)
