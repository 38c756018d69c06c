"""What the node offers in place of Nav2's global costmap, from another process."""

import math

import numpy as np
import pytest
from geometry_msgs.msg import Point32, Polygon, PolygonStamped
from lifecycle_msgs.srv import GetState
from nav_msgs.msg import OccupancyGrid, Path
from rcl_interfaces.srv import GetParameters
from rig import GOAL, SOUTH_AISLE, aisle, depot_cells, places
from test_ros_nav2 import Client, Paths

from rtdp_planner import OccupancyMap, Planner, Settings
from rtdp_planner.ros.nav2.costs import LETHAL, OCCUPANCY, UNKNOWN, cell_costs, pose_costs
from rtdp_planner.ros.topics import LATCHED

msg, srv = pytest.importorskip("nav2_msgs.msg"), pytest.importorskip("nav2_msgs.srv")
CLEAR = "global_costmap/clear_entirely_global_costmap"


@pytest.fixture
def paths(depot):
    assert not depot.set(replace_planner_server=True, display_rate=10.0)
    client = Client(depot, Paths, "compute_path_to_pose")
    client.ask = lambda: client.outcome(client.send(goal=depot.stamped(GOAL)))[1]
    yield client
    client.client.destroy()


def is_valid(site, path, **fields):
    return site.call("is_path_valid", srv.IsPathValid, srv.IsPathValid.Request(path=path, **fields))


def costs(site):
    reply = site.call("global_costmap/get_costmap", srv.GetCostmap, srv.GetCostmap.Request())
    return np.reshape(reply.map.data, (reply.map.metadata.size_y, reply.map.metadata.size_x))


def clear(site):
    site.call(CLEAR, srv.ClearEntireCostmap, srv.ClearEntireCostmap.Request())


def test_a_path_is_valid_until_something_blocks_the_part_that_is_left(depot, paths):
    path = paths.ask().path
    assert is_valid(depot, path).is_valid and not is_valid(depot, Path()).is_valid
    depot.send_grid("map", depot_cells(SOUTH_AISLE))
    depot.until(lambda: "no goal" in depot.status["reason"])
    for _ in range(100):
        if blocked := is_valid(depot, path).invalid_pose_indices:
            break
    assert places(path)[blocked[0]][0] == pytest.approx(4.6, abs=0.15)
    if hasattr(srv.IsPathValid.Request(), "max_lookahead_distance"):
        assert is_valid(depot, path, max_lookahead_distance=2.0).is_valid
        assert len(is_valid(depot, path, stop_at_first_collision=False).invalid_pose_indices) > 4
        wide = "[[0.2, 1.5], [0.2, -0.2], [-0.2, -0.2], [-0.2, 1.5]]"
        assert not is_valid(depot, path, max_lookahead_distance=2.5, footprint=wide).is_valid
    depot.pose = (7.0, 1.05, 0.0)
    assert any(is_valid(depot, path).is_valid for _ in range(100))


def test_the_costmap_and_the_footprint_are_published_and_follow_a_new_footprint(depot, paths):
    grids = depot.listen("global_costmap/costmap", OccupancyGrid, LATCHED)
    raws = depot.listen("global_costmap/costmap_raw", msg.Costmap, LATCHED)
    shapes = depot.listen("global_costmap/published_footprint", PolygonStamped)
    depot.until(lambda: grids and raws and shapes)
    column = np.reshape(grids[-1].data, (60, 100))[:, 50]
    assert (column[27], column[19], column[10]) == (100, 99, 0) and 0 < column[16] < 99
    assert bytes(raws[-1].data) == costs(depot).tobytes() and raws[-1].header.frame_id == "map"
    radii = [math.hypot(point.x, point.y) for point in shapes[-1].polygon.points]
    assert radii == pytest.approx([0.22] * 16) and shapes[-1].header.frame_id == "base_link"
    corners = [Point32(x=x, y=y) for x, y in ((0.4, 0.3), (0.4, -0.3), (-0.4, -0.3), (-0.4, 0.3))]
    depot.send("global_costmap/footprint", Polygon(points=corners))
    depot.until(lambda: len(shapes[-1].polygon.points) == 4 and grids[-1].data[1650] == 99)


def test_clearing_forgets_what_is_out_of_sight_but_not_what_is_seen_or_beside_the_robot(
    depot, paths
):
    def look(wall_x):
        timer = depot.stream("scan", lambda: depot.scan(wall_x))
        column = round(wall_x * 10 - 0.5)
        assert any(costs(depot)[10, column] == LETHAL for _ in range(2000))
        timer.cancel()

    def turn_away():
        depot.pose = (*depot.pose[:2], math.pi)
        timer = depot.stream("scan", lambda: depot.scan(-math.inf))
        depot.cycles(8)
        timer.cancel()

    depot.pose = (3.55, 1.05, 0.0)
    look(5.05)
    clear(depot)
    assert aisle(places(paths.ask().path)) == "north"
    turn_away()
    assert aisle(places(paths.ask().path)) == "north"
    clear(depot)
    assert aisle(places(paths.ask().path)) == "south"

    depot.pose = (4.55, 1.05, 0.0)
    depot.cycles(4)
    look(5.05)
    turn_away()
    clear(depot)
    assert costs(depot)[10, 50] == LETHAL


def test_the_filters_take_their_masks_from_their_info_topics(depot, paths):
    limits = depot.listen("speed_limit", msg.SpeedLimit)
    depot.set(keepout_info_topic="zones_info", speed_info_topic="slow_info")
    assert aisle(places(paths.ask().path)) == "south"  # no server exists, and Nav2 too plans on
    depot.publisher("zones_info", msg.CostmapFilterInfo, LATCHED)
    depot.expect("waiting", "keepout filter info")
    assert not paths.ask().path.poses
    depot.send("zones_info", msg.CostmapFilterInfo(type=2, filter_mask_topic="zones"), LATCHED)
    depot.expect_refusal("type 0")
    depot.send("zones_info", msg.CostmapFilterInfo(type=0, filter_mask_topic="zones"), LATCHED)
    depot.expect("waiting", "no keepout mask")
    refused = paths.ask()
    assert not refused.path.poses and getattr(refused, "error_code", 207) == 207
    zones = np.zeros((60, 100), np.int8)
    zones[SOUTH_AISLE] = 100
    depot.send_grid("zones", zones)
    depot.expect("waiting", "no goal")
    assert aisle(places(paths.ask().path)) == "north"

    info = msg.CostmapFilterInfo(type=1, filter_mask_topic="slow", base=100.0, multiplier=-1.0)
    depot.send("slow_info", info, LATCHED)
    zones[:], zones[:20, :20] = 0, 60
    depot.send_grid("slow", zones)
    depot.until(lambda: limits and limits[-1].speed_limit == pytest.approx(40.0))
    assert limits[-1].percentage and costs(depot)[10, 10] == 0
    depot.pose = GOAL
    depot.until(lambda: limits[-1].speed_limit == 0)


def test_nav2s_clients_find_the_servers_that_the_node_replaces(depot, paths):
    def state(name):
        return depot.call(f"{name}/get_state", GetState, GetState.Request()).current_state.label

    request = GetParameters.Request(names=["planner_plugins"])
    reply = depot.call("planner_server/get_parameters", GetParameters, request)
    assert reply.values[0].string_array_value == ["GridBased"]
    assert state("planner_server") == state("bt_navigator") == "active"
    names = depot.node.get_node_names_and_namespaces
    depot.until(lambda: ("planner_server", depot.namespace) in names())
    depot.change("deactivate")
    assert state("bt_navigator") == "inactive"
    depot.set(replace_planner_server=False)
    depot.until(lambda: ("planner_server", depot.namespace) not in names())


def test_costs_agree_with_the_cells_under_an_outline():
    rng = np.random.default_rng(0)
    cells = rng.choice([0, 100, -1], (40, 40), p=[0.97, 0.015, 0.015]).astype(np.int8)
    settings = Settings(robot_radius=0.1, allow_unknown=True)
    terrain = Planner(OccupancyMap(cells, 0.1, (1.0, -2.0, 0.3)), settings).terrain
    grid, whole = terrain.grid, cell_costs(terrain, terrain.grid.box)
    assert ((whole == LETHAL) == (cells == 100)).all() and (cells[whole == UNKNOWN] == -1).all()
    assert OCCUPANCY[[0, 1, 252, 253, 254, 255]].tolist() == [0, 1, 98, 99, 100, -1]
    poses = np.column_stack(
        [*grid.to_world(*rng.uniform(-3, 43, (2, 300))), rng.uniform(-4, 4, 300)]
    )
    corners = ((0.3, 0.2), (0.3, -0.2), (-0.3, -0.2), (-0.3, 0.2))
    points, bodies = pose_costs(terrain, poses), pose_costs(terrain, poses, corners)
    for (x, y, yaw), point, body in zip(poses, points, bodies, strict=True):
        assert point == (whole[cell] if (cell := grid.cell_at(x, y)) else -1)
        ends = [complex(x, y) + complex(*corner) * np.exp(1j * yaw) for corner in corners]
        under = [grid.cell_at(end.real, end.imag) for end in ends]
        assert (body == -1) == (None in under)
        assert body == -1 or body == LETHAL or all(whole[cell] != LETHAL for cell in under)
    assert {-1, LETHAL, UNKNOWN} < set(bodies)
