"""A world that changes under the robot: maps, patches, costmaps, scans and masks."""

import math
from pathlib import Path

import numpy as np
import pytest
from faulty_node import SLOW
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import OccupancyGrid
from rig import NORTH_AISLE, SOUTH_AISLE, START, depot_cells, save_map

from rtdp_planner.mapping.messages import read_grid, seconds
from rtdp_planner.ros.clock import now
from rtdp_planner.ros.topics import EVERY, LATCHED

WALL = np.full((20, 4), 100, np.int8)


@pytest.fixture(params=[10_000, 0], ids=["vi", "brtdp"])
def trip(depot, request):
    """A robot that is on its way through the south aisle."""
    depot.set(vi_max_states=request.param, display_rate=20.0)
    depot.send_goal()
    depot.expect_aisle("south")
    return depot


def test_a_patch_closes_an_aisle_and_values_fall_when_it_reopens(trip):
    cost = float(trip.expect("following")["cost"])
    trip.send_patch("map_updates", 48, 0, WALL)
    trip.expect_aisle("north")
    trip.until(lambda: float(trip.status.get("lower", 0)) > cost + 1)
    trip.send_patch("map_updates", 48, 0, 0 * WALL)
    trip.expect_aisle("south")
    trip.until(lambda: float(trip.status.get("upper", math.inf)) < 1.02 * cost)


def test_a_map_that_grows_keeps_the_goal_and_one_that_shrinks_loses_it(trip):
    trip.send_grid("map", np.pad(depot_cells(SOUTH_AISLE), ((0, 9), (10, 0))), origin=(-1, 0, 0))
    trip.expect_aisle("north")
    trip.send_grid("map", depot_cells()[:, :50].copy())
    assert trip.expect("failed")["error"] == "GOAL_OUTSIDE_MAP"
    trip.expect_stop()


def test_a_blocked_route_is_waited_out_and_in_the_end_given_up(trip):
    closed = depot_cells(SOUTH_AISLE, NORTH_AISLE)
    trip.send_grid("map", closed)
    assert trip.expect("waiting")["error"] == "NO_VALID_PATH"
    trip.expect_stop()
    trip.send_grid("map", depot_cells(SOUTH_AISLE))
    trip.expect("following")
    trip.expect_aisle("north")
    trip.set(wait_timeout=0.2)
    trip.send_grid("map", closed)
    assert trip.expect("failed", "wait_timeout")["error"] == "NO_VALID_PATH"


def test_an_answer_that_a_patch_has_overtaken_is_never_published(depot):
    depot.set(seed=SLOW, robot_radius=0.0)
    poses = depot.listen("rtdp_planner/next_pose", PoseStamped, EVERY)
    depot.send_goal()

    def entered(message):
        return message.pose.position.x > 1.1

    depot.until(lambda: any(map(entered, poses)))
    poses.clear()
    depot.pose = (1.05, 1.15, 0.0)
    depot.until(lambda: len(poses) >= 2 and not entered(poses[-1]))  # the next answer is under way
    depot.send_patch("map_updates", 11, 7, np.full((8, 1), 100))
    depot.send_patch("map_updates", 777, 0, WALL)  # its refusal shows that the first has arrived
    depot.expect_refusal("777")
    seen = now(depot.node)

    def moves():
        later = [message for message in poses if seconds(message.header.stamp) > seen]
        return [
            m for m in later if math.dist((m.pose.position.x, m.pose.position.y), depot.pose[:2])
        ]

    assert not any(map(entered, depot.until(moves)))


def test_a_costmap_is_not_inflated_again_and_its_patches_count(depot):
    # A gap of 0.2 m would be closed if robot_radius were added to it.
    window = np.zeros((20, 20), np.int8)
    window[:, 8:12] = 99
    window[4:6] = 0
    depot.send_grid("map", depot_cells(NORTH_AISLE))
    depot.send_grid("costmap", window, origin=(4.0, 0.0, 0.0))
    depot.send_goal()

    def through_the_gap():
        points = depot.expect_aisle("south")
        return all(0.4 < y < 0.6 for x, y in points if 4.8 < x < 5.2)

    depot.until(through_the_gap)
    depot.send_patch("costmap_updates", 8, 4, np.full((2, 4), 100))
    assert depot.expect("waiting")["error"] == "NO_VALID_PATH"
    depot.send_grid("costmap", 0 * window, origin=(1.0, 0.0, 0.0))  # the window rolls on
    depot.expect("following")


def test_a_costmap_alone_is_a_world(site):
    site.pose = (1.05, 1.05, 0.0)
    site.send_grid("costmap", depot_cells(SOUTH_AISLE))
    site.send_goal()
    site.expect_aisle("north")


def test_scans_mark_and_clear(depot):
    depot.set(display_rate=20.0, route_hysteresis=0.0)
    depot.pose, wall = (2.55, 1.05, 0.0), 5.0
    depot.stream("scan", lambda: depot.scan(wall))
    depot.send_goal()
    depot.expect_aisle("north")
    wall = math.inf
    depot.expect_aisle("south")


def test_a_goal_behind_a_sensed_obstacle_waits_instead_of_failing(depot):
    depot.set(scan_topics="scan")
    depot.send_grid("map", depot_cells(NORTH_AISLE))
    depot.expect("waiting", "has not been heard")
    depot.pose, wall = (2.55, 1.05, 0.0), 5.0
    depot.cycles(5)
    depot.stream("scan", lambda: depot.scan(wall))
    depot.expect("waiting", "no goal")
    depot.cycles(15)
    depot.send_goal()
    assert depot.expect("waiting")["error"] == "NO_VALID_PATH"
    wall = math.inf
    depot.expect("following")


def test_a_mask_on_a_topic_is_awaited_and_obeyed(depot):
    depot.set(keepout_topic="zones")
    depot.send_goal()
    depot.expect("waiting", "no keepout mask")
    depot.send_grid("zones", np.full((4, 1), 100, np.int8), resolution=0.5, origin=(4.5, 0, 0))
    depot.expect_aisle("north")
    depot.set(keepout_topic="")
    depot.expect_aisle("south")


def test_a_one_way_aisle_is_not_entered_backward(depot):
    westward = np.zeros((60, 100), np.int8)
    westward[:20, 30:70] = 50
    depot.set(lane_topic="lanes")
    depot.send_grid("lanes", westward)
    depot.send_goal()
    depot.expect_aisle("north")


def test_a_mask_file_is_obeyed_and_outlasts_one_that_cannot_be_read(depot, tmp_path):
    zone = np.zeros((60, 100), np.int8)
    zone[SOUTH_AISLE] = 100
    assert not depot.set(keepout_mask=save_map(tmp_path, zone))
    assert "absent.yaml" in depot.set(keepout_mask=str(tmp_path / "absent.yaml"))
    depot.send_goal()
    depot.expect_aisle("north")
    depot.set(keepout_mask="")
    depot.expect_aisle("south")


def shown_map(site, wanted):
    """Wait until the map as planned on is as wanted."""
    grids = site.listen("rtdp_planner/map", OccupancyGrid, LATCHED, read_grid)
    site.until(lambda: grids and wanted(grids[-1]), what="the map")


def test_a_map_with_a_yaw_is_refused_until_origin_yaw_says_what_it_means(site):
    site.pose = START
    site.send_grid("map", depot_cells(), origin=(0.0, 0.0, 0.3))
    site.expect("waiting", "origin_yaw")
    for choice, yaw in [("ignore", 0.0), ("apply", 0.3)]:
        assert not site.set(origin_yaw=choice)
        site.expect("waiting", "no goal")
        shown_map(site, lambda grid, yaw=yaw: grid.origin[2] == pytest.approx(yaw))


def test_a_turned_map_or_mask_leaves_the_last_good_one(depot):
    depot.set(keepout_topic="zones")
    depot.send_grid("zones", 0 * depot_cells())
    depot.send_goal()
    depot.expect("following")
    for topic, noun in [("map", "the map"), ("zones", "the keepout mask")]:
        depot.send_grid(topic, depot_cells(SOUTH_AISLE), origin=(0.0, 0.0, 0.01))
        depot.expect_refusal(f"{noun} has a yaw")
    depot.send_goal()
    assert float(depot.expect("following")["lower"]) < 9.5


@pytest.mark.parametrize("name", ["map", "keepout_mask"])
def test_a_file_with_a_yaw_is_taken_as_origin_yaw_says(depot, tmp_path, name):
    path = Path(save_map(tmp_path, depot_cells(SOUTH_AISLE)))
    path.write_text(path.read_text().replace("[0, 0, 0]", "[0, 0, -1.5]"))
    assert "origin_yaw" in depot.set(**{name: str(path)})
    assert not depot.set(**{name: str(path)}, origin_yaw="ignore")
    depot.send_goal()
    depot.expect_aisle("north")
    assert "yaw" in depot.set(origin_yaw="none")
    assert not depot.set(origin_yaw="apply")
    if name == "map":
        shown_map(depot, lambda grid: grid.origin[2] == pytest.approx(-1.5))
    else:
        depot.expect_aisle("south")


def test_a_robot_in_inflation_escapes_and_one_in_a_wall_is_refused(depot):
    depot.pose = (5.05, 1.85, 0.0)
    depot.send_goal()
    assert "south" in depot.expect("following", "escapes")["action"]
    depot.pose = (5.05, 2.75, 0.0)
    assert depot.expect("waiting")["error"] == "START_OCCUPIED"
    depot.send_goal()
    assert depot.expect("failed")["error"] == "START_OCCUPIED"
    depot.expect_stop()
