"""Malformed messages, floods, bad parameters, restarts and Ctrl-C."""

import array
import math
import signal
import subprocess
import sys

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import DescribeParameters
from rig import GOAL, SOUTH_AISLE, START, TOLERANT, depot_cells, save_map

from rtdp_planner.mapping.bundled import DEMO_GOAL, DEMO_START, bundled_map
from rtdp_planner.ros.node import GROUPS
from rtdp_planner.ros.probe import PLANNER
from rtdp_planner.ros.topics import LATCHED

# Each spoils a grid that would close the south aisle, and gives words of the refusal.
SPOILED = [
    (lambda m: m.data.pop(), "5999 cells"),
    (lambda m: setattr(m.info, "resolution", 0.0), "resolution is 0"),
    (lambda m: setattr(m.info, "resolution", math.nan), "resolution is nan"),
    (lambda m: setattr(m.info, "width", 0), "0 x 60"),
    (lambda m: setattr(m.info, "width", 4_000_000_000), "4000000000 x 60"),
    (lambda m: setattr(m.info.origin.position, "x", math.inf), "origin"),
    (lambda m: setattr(m.info.origin.orientation, "w", 0.0), "quaternion"),
    (lambda m: setattr(m.header, "frame_id", "elsewhere"), "elsewhere"),
    (lambda m: m.data.__setitem__(0, 120), "is 120"),
]


def still_on_course(site):
    """The next answers are as good as those before the bad message."""
    site.statuses.append({**site.status, "state": ""})
    assert float(site.expect("following")["upper"]) < 9.5


@pytest.fixture
def trip(depot):
    depot.send_goal()
    depot.expect("following")
    return depot


@pytest.mark.parametrize("topic", ["map", "costmap"])
def test_a_malformed_grid_leaves_the_last_good_one(trip, topic):
    for spoil, words in SPOILED:
        message = trip.grid(depot_cells(SOUTH_AISLE))
        spoil(message)
        trip.send(topic, message, LATCHED)
        trip.expect_refusal(words)
    still_on_course(trip)


def test_a_malformed_patch_changes_nothing(trip):
    wall = np.full((20, 4), 100)
    for topic, x, y, words in [
        ("map_updates", 48, -1, "y -1"),
        ("map_updates", 97, 0, "x 97"),
        ("costmap_updates", 48, 0, "before its costmap"),
    ]:
        trip.send_patch(topic, x, y, wall)
        trip.expect_refusal(words)
    kind = pytest.importorskip("map_msgs.msg").OccupancyGridUpdate
    trip.send("map_updates", kind(x=48, width=4, height=20, data=array.array("b", [100] * 79)))
    trip.expect_refusal("79 cells")
    still_on_course(trip)


def test_malformed_poses_and_scans_change_nothing(trip):
    unrotated = trip.stamped((5.0, 5.0))
    unrotated.pose.orientation.w = 0.0
    scans = [trip.scan(2.0, "elsewhere"), trip.scan(2.0), trip.scan(2.0), trip.scan(2.0)]
    scans[1].angle_increment, scans[2].range_max, scans[3].ranges = math.nan, -1.0, []
    trip.pose = None
    for topic, message, words in [
        ("pose", trip.stamped((math.nan, 1.0)), "nan"),
        ("pose", unrotated, "quaternion"),
        ("pose", trip.stamped((5.0, 5.0), "nowhere"), "nowhere"),
        *zip(["scan"] * 4, scans, ["elsewhere", "angles", "range_max", "no ranges"], strict=True),
    ]:
        source = trip.stream(topic, lambda message=message: message)
        trip.expect_refusal(words)
        source.cancel()
    still_on_course(trip)


def test_after_a_flood_the_last_goal_and_the_last_map_hold(trip):
    random = np.random.default_rng(0)
    goals = trip.publisher("goal_pose", PoseStamped)
    for _ in range(300):
        goals.publish(trip.stamped(random.uniform(-1, 10, 2)))
        trip.send_grid("map", depot_cells(np.s_[random.integers(60)]))
    trip.send_grid("map", depot_cells(SOUTH_AISLE))
    # Goals on earlier maps may rightly fail, so the last one is sent until the last map is in.
    trip.stream("goal_pose", lambda: trip.stamped((9.05, 1.25)))
    trip.until(lambda: trip.status["goal"] == "9.050 1.250 0.000")
    trip.expect("following")
    trip.expect_aisle("north")


def test_parameters_are_described_checked_and_take_effect(trip):
    names = [name for group in GROUPS for name in group.parameters()]
    request = DescribeParameters.Request(names=names)
    described = trip.call("rtdp_planner/describe_parameters", DescribeParameters, request)
    descriptors = dict(zip(names, described.descriptors, strict=True))
    assert all(descriptor.description for descriptor in descriptors.values())
    assert descriptors["slip"].floating_point_range[0].to_value == 0.9
    for name, value in [
        ("slip", 1.5),
        ("slip", 2),
        ("slip", math.nan),
        ("slip", "0,2"),
        ("solver", "fastest"),
        ("drive", 1),
        ("lane_topic", "no spaces"),
        ("scan_topics", "front 2nd"),
        ("cloud_topics", "{nothing}"),
    ]:
        assert name in trip.set(**{name: value})
    assert not trip.set(max_deceleration=-2.5)
    assert trip.set(solver="pi", slip=-1.0)
    trip.statuses.append({**trip.status, "state": ""})
    assert trip.expect("following")["solver"] == "vi"
    assert not trip.set(slip=0, clearance_weight=0, goal_tolerance=0)
    trip.until(lambda: float(trip.status.get("cost", 0)) == pytest.approx(8.0, rel=0.01))


def test_the_lifecycle_can_go_round_many_times(depot):
    for _ in range(4):
        depot.change("deactivate", "activate", "deactivate", "cleanup", "configure", "activate")
    depot.expect("waiting", "no goal")
    depot.send_goal()
    depot.expect("following")
    depot.until(lambda: depot.node.count_publishers(f"{depot.namespace}/rtdp_planner/plan") == 1)


def test_an_invalid_lifecycle_request_gets_a_reply_and_harms_nothing(trip):
    goals = trip.status["goals"]
    for wrong in ({"id": Transition.TRANSITION_CONFIGURE}, {"id": 99}, {"label": "cleanup"}):
        request = ChangeState.Request(transition=Transition(**wrong))
        assert not trip.call("rtdp_planner/change_state", ChangeState, request).success
    still_on_course(trip)
    assert (trip.lifecycle(), trip.status["goals"]) == ("active", goals)


def test_a_file_that_cannot_be_used_is_refused_and_the_trip_goes_on(trip, tmp_path):
    (tmp_path / "broken.yaml").write_text("image: [")
    for name in ("map", "keepout_mask", "speed_mask", "lane_mask", "slip_mask", "blockage_file"):
        assert "broken.yaml" in trip.set(**{name: str(tmp_path / "broken.yaml")}, slip=0.5)
    assert "absent.yaml" in trip.set(map="absent.yaml")
    assert not trip.set(rate=25.0)
    still_on_course(trip)


def test_without_ros_the_executable_says_what_to_do():
    code = f"import sys; sys.modules['rclpy'] = None; from {PLANNER[1]} import main; exit(main())"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 2
    assert "setup.bash" in result.stderr and "Traceback" not in result.stderr


def test_bad_start_up_values_are_reported_and_can_be_mended(fresh, tmp_path):
    (tmp_path / "broken.yaml").write_text("image: [")
    fresh.start(PLANNER, map=tmp_path / "broken.yaml", slip=1.5, robot_raduis=0.3, **TOLERANT)
    fresh.pose = START
    assert "'robot_radius'" in fresh.expect("failed", "slip is 1.5")["warning"]
    fresh.expect_stop()
    assert not fresh.set(slip=0.1)
    fresh.expect("failed", "broken.yaml")
    fresh.set(map=save_map(tmp_path, depot_cells()))
    fresh.send_goal()
    fresh.expect("following")


def test_without_optional_packages_and_with_another_nodes_file_it_still_plans(fresh, tmp_path):
    (tmp_path / "other.yaml").write_text("planner_server:\n  ros__parameters:\n    slip: 0.5\n")
    absent = dict.fromkeys(["bond", "map_msgs", "nav2_msgs", "tf2_ros"])
    code = f"import sys; sys.modules.update({absent}); from {PLANNER[1]} import main; main()"
    fresh.start(["-c", code], "--params-file", str(tmp_path / "other.yaml"))
    fresh.send_grid("map", depot_cells())
    assert "planner_server" in fresh.expect("waiting", "tf2_ros is not installed")["warning"]
    fresh.pose = START
    fresh.set(**TOLERANT)
    fresh.send_goal(GOAL)
    fresh.expect("following")


def test_a_parameter_file_that_ros_cannot_parse_is_named(tmp_path):
    (tmp_path / "bad.yaml").write_text("slip: 0.5\n")
    command = [sys.executable, *PLANNER, "--ros-args", "--params-file", tmp_path / "bad.yaml"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 2
    assert "bad.yaml" in result.stderr and "Traceback" not in result.stderr


def test_a_long_solve_leaves_callbacks_free_and_ends_cleanly_on_ctrl_c(fresh, capfd):
    slow = {"solver": "vi", "heuristic": "distance", "tolerance": 1e-8, "solve_time": 60.0}
    process = fresh.start(PLANNER, map=bundled_map(), **slow, **TOLERANT)
    fresh.pose = DEMO_START
    fresh.send_goal(DEMO_GOAL)
    fresh.expect("planning")
    assert fresh.lifecycle() == "active"
    fresh.actions.clear()
    fresh.until(lambda: len(fresh.actions) >= 3)
    assert set(fresh.actions) == {"stop"} and fresh.status["state"] == "planning"
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0
    assert "Traceback" not in capfd.readouterr().err


def test_a_managed_node_is_not_active_while_it_compiles(site):
    site.change("deactivate", "cleanup")
    seen = len(site.statuses)
    site.change("configure", "activate")
    site.until(lambda: "no map" in site.status["reason"] and len(site.statuses) > seen + 2)
    assert not [status for status in list(site.statuses)[seen:] if "first run" in status["reason"]]
