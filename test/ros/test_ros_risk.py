"""The risk figures, the limit on risk, and adapting, as the node shows them."""

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import OccupancyGrid
from rig import GOAL, NORTH_AISLE, START, depot_cells

from rtdp_planner import OccupancyMap, Planner, Settings, load_map
from rtdp_planner.mapping.messages import read_grid
from rtdp_planner.ros.topics import LATCHED


def squeezed():
    """The only way is a gap that the robot just fits through."""
    cells = depot_cells(NORTH_AISLE)
    cells[:8, 48:52] = cells[13:20, 48:52] = 100
    return cells


def test_the_status_and_the_grid_give_the_library_s_risk(depot):
    depot.send_grid("map", squeezed())
    grids = depot.listen("rtdp_planner/passage", OccupancyGrid, LATCHED, read_grid)
    depot.send_goal()
    depot.until(lambda: float(depot.status.get("expected_bumps", 0)) > 0.5)
    planner = Planner(OccupancyMap(squeezed(), 0.1))
    planner.plan(START, GOAL)
    risk, names = planner.risk(), ("expected_seconds", "expected_bumps", "bump_probability")
    assert [float(depot.status[name]) for name in names] == pytest.approx(
        [risk.seconds, risk.bumps, risk.bump_probability], rel=0.01
    )
    shades = depot.until(lambda: [grid.data for grid in grids if grid.data.any()])[-1]
    assert shades[10, 10] == shades[10, 50] == 98 and not shades[35:].any()


def test_a_trip_over_the_limit_fails_with_the_least_risk(depot):
    depot.set(max_bump_probability=0.1)
    depot.send_grid("map", squeezed())
    depot.send_goal()
    status = depot.expect("failed", "cannot keep the chance of a bump")
    assert (status["solve"], status["error"]) == ("too_risky", "NO_VALID_PATH")
    assert float(status["least_bump_probability"]) > 0.5 and set(depot.actions) == {"stop"}
    depot.send_grid("map", depot_cells())
    depot.send_goal()
    depot.expect("following")


def test_an_adapting_robot_turns_from_the_aisle_where_it_slipped(depot, tmp_path):
    file = tmp_path / "learnt.yaml"
    model = {"motion": "grid4", "slip": 0.05}
    depot.set(**model, adapt=True, adapted_mask=str(file), rate=100.0)
    world, wet = Planner(OccupancyMap(depot_cells(), 0.1), Settings(**model)), np.zeros((60, 100))
    wet[:20, 30:70] = 70
    world.set_mask("slip", OccupancyMap(wet, 0.1))
    random, depot.pose = np.random.default_rng(0), None
    targets = depot.listen("rtdp_planner/next_pose", PoseStamped, read=lambda m: m.pose.position)

    def go(pose):
        """Be at a pose, and return the action for it."""
        depot.send("pose", depot.stamped(pose))
        count = len(depot.actions)

        def answered():
            ahead = world.outcomes(pose, depot.actions[-1])[0].pose[:2]
            near = np.allclose(ahead, (targets[-1].x, targets[-1].y))
            return len(depot.actions) > count and depot.actions[-1] != "stop" and near

        depot.until(lambda: depot.actions and targets and answered(), what="an action")
        return depot.actions[-1]

    depot.send_goal()
    depot.expect_aisle("south")
    pose = (1.05, 1.05, 0.0)
    while pose[0] < 7.5:
        chances, ends, _ = zip(*world.outcomes(pose, go(pose)), strict=True)
        pose = ends[random.choice(len(ends), p=np.divide(chances, sum(chances)))]
    depot.pose = START
    depot.expect_aisle("north")
    depot.until(lambda: int(depot.status["pose_jumps"]) and file.exists(), what="the saved mask")
    assert load_map(file).data[:20, 30:70].max() > 50
    assert not depot.set(adapt=False)
    depot.expect_aisle("south")
