"""Nav2's actions and bond, from another process."""

import math
from pathlib import Path

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from faulty_node import SLOW
from geometry_msgs.msg import Twist
from rclpy.action import ActionClient
from rig import GOAL, SEALED_ROOM, START, aisle, places

from rtdp_planner.mapping.messages import read_pose, seconds
from rtdp_planner.ros.topics import EVERY

nav2 = pytest.importorskip("nav2_msgs.action")
Paths, Trips = nav2.ComputePathToPose, nav2.NavigateToPose
NORTH = (5.0, 5.0, 0.0)


class Client:
    def __init__(self, site, kind, name):
        self.site, self.kind, self.feedback = site, kind, []
        self.client = ActionClient(site.node, kind, name)
        site.until(self.client.server_is_ready)

    def send(self, **fields):
        sent = self.client.send_goal_async(
            self.kind.Goal(**fields), lambda message: self.feedback.append(message.feedback)
        )
        return self.site.result(sent)

    def poses(self, field, *points):
        """A field of the goal that holds several, in this distribution's type."""
        blank, poses = getattr(self.kind.Goal(), field), list(map(self.site.stamped, points))
        return {field: type(blank)(goals=poses) if hasattr(blank, "goals") else poses}

    def outcome(self, handle):
        reply = self.site.result(handle.get_result_async())
        return reply.status, reply.result


@pytest.fixture
def paths(depot):
    client = Client(depot, Paths, "compute_path_to_pose")
    yield client
    client.client.destroy()


@pytest.fixture
def trips(depot):
    client = Client(depot, Trips, "navigate_to_pose")
    yield client
    client.client.destroy()


def test_a_path_is_computed_without_moving_the_robot(depot, paths):
    status, result = paths.outcome(paths.send(goal=depot.stamped((9.0, 1.0, 1.0))))
    end = result.path.poses[-1].pose
    assert status == GoalStatus.STATUS_SUCCEEDED and aisle(places(result.path)) == "south"
    assert read_pose(end.position, end.orientation) == pytest.approx((9.0, 1.0, 1.0))
    assert result.path.header.frame_id == "map" and seconds(result.planning_time) > 0
    depot.expect_aisle("south")
    ends = {"start": depot.stamped((1.0, 5.0)), "goal": depot.stamped((7.5, 5.0))}
    _, result = paths.outcome(paths.send(**ends, use_start=True, planner_id="GridBased"))
    assert aisle(places(result.path)) == "north"
    assert set(depot.actions) <= {"stop"}


def test_the_benchmark_times_the_trips_that_have_a_path(depot, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2])
    from benchmarks.path_server import Server, compare

    server = Server(depot.node, depot.node.executor, "compute_path_to_pose", "map")
    assert 0.5 < math.dist(server.ask(START[:2], GOAL[:2]).onward, START[:2]) < 0.7
    trips = [(START[:2], goal) for goal in (GOAL[:2], SEALED_ROOM, NORTH[:2])]
    ((name, paths, *times, new, again),) = compare([server], trips)
    assert (name, paths, new, again) == ("compute_path_to_pose", 2, "1.00x", "1.00x")
    assert all(float(time.split()[0]) > 0 for time in times)
    server.client.destroy()


def test_each_failure_has_nav2s_code(depot, paths):
    def fails(code, goal=GOAL, start=START, frame="map", **fields):
        ends = {"start": depot.stamped(start), "goal": depot.stamped(goal, frame)}
        status, result = paths.outcome(paths.send(**ends, use_start=True, **fields))
        assert status == GoalStatus.STATUS_ABORTED and not result.path.poses
        assert getattr(result, "error_code", code) == code and getattr(result, "error_msg", True)

    fails(201, planner_id="Smac")
    fails(202, frame="elsewhere")
    fails(202, frame="")
    fails(203, start=(-1.0, 1.0))
    fails(204, goal=(math.nan, 1.0))
    fails(205, start=(5.0, 2.75))
    fails(206, goal=(5.0, 2.75))
    fails(208, goal=SEALED_ROOM)
    depot.set(path_timeout=0.001, resolution=0.01)
    fails(207, start=SEALED_ROOM)  # only a search of the whole map shows that there is no route


def test_a_blocked_goal_moves_within_the_tolerance_under_any_of_the_planners_names(depot, paths):
    depot.set(goal_search_radius=0.5, planner_id="Fast Careful")
    status, result = paths.outcome(paths.send(goal=depot.stamped((5.0, 1.9)), planner_id="Careful"))
    x, y = places(result.path)[-1]
    assert (
        status == GoalStatus.STATUS_SUCCEEDED and y < 2 - 0.22 and math.dist((x, y), (5, 1.9)) < 0.5
    )


def test_a_path_leads_through_poses_in_order(depot):
    client = Client(depot, nav2.ComputePathThroughPoses, "compute_path_through_poses")
    status, result = client.outcome(client.send(**client.poses("goals", NORTH, GOAL, (5.0, 1.0))))
    points = places(result.path)
    passed = [np.hypot(*(points - pose[:2]).T) for pose in (START, NORTH, GOAL, (5.0, 1.0))]
    assert status == GoalStatus.STATUS_SUCCEEDED and max(map(min, passed)) < 1e-6
    assert (np.diff([np.argmin(distances) for distances in passed]) > 0).all()
    assert (
        0
        < np.hypot(*np.diff(points, axis=0).T).min()
        <= np.abs(np.diff(points, axis=0)).max()
        < 0.3
    )
    depot.until(lambda: depot.routes and len(depot.routes[-1].poses) == len(points))
    for poses, code, words in (
        ([GOAL, SEALED_ROOM], 308, "pose 2 of 2"),
        ([GOAL] * 1001, 300, "1,000"),
    ):
        status, result = client.outcome(client.send(**client.poses("goals", *poses)))
        assert status == GoalStatus.STATUS_ABORTED and getattr(result, "error_code", code) == code
        assert words in getattr(result, "error_msg", words)
    client.client.destroy()


def test_a_path_request_can_be_cancelled_and_a_flood_of_them_is_refused(depot, paths):
    depot.set(seed=SLOW)
    goal = Paths.Goal(goal=depot.stamped(GOAL))
    handles = []
    while not handles or handles[-1].accepted:
        sent = [paths.client.send_goal_async(goal) for _ in range(5)]
        handles += map(depot.result, sent)
        assert len(handles) < 200
    last = [handle for handle in handles if handle.accepted][-1]
    depot.result(last.cancel_goal_async())
    assert paths.outcome(last)[0] == GoalStatus.STATUS_CANCELED


def test_navigation_gives_feedback_and_succeeds_on_arrival(depot, trips):
    handle = trips.send(pose=depot.stamped(GOAL))
    feedback = depot.until(lambda: [item for item in trips.feedback if item.distance_remaining])[0]
    assert feedback.distance_remaining == pytest.approx(8.0, abs=0.3)
    assert seconds(feedback.estimated_time_remaining) == pytest.approx(16.0, abs=3.0)
    assert feedback.current_pose.pose.position.x == pytest.approx(START[0])
    # Once the risk is known, the time is that of a robot that slips.
    expected = float(depot.until(lambda: depot.status.get("expected_seconds")))
    assert expected > 1.05 * feedback.distance_remaining / 0.5
    depot.until(lambda: abs(seconds(trips.feedback[-1].estimated_time_remaining) - expected) < 0.05)
    depot.pose = GOAL
    status, result = trips.outcome(handle)
    assert status == GoalStatus.STATUS_SUCCEEDED and not getattr(result, "error_code", 0)
    depot.expect("arrived")


def test_navigation_is_preempted_cancelled_refused_and_deactivated(depot, trips):
    first, second = (trips.send(pose=depot.stamped(goal)) for goal in (GOAL, (1.0, 5.0)))
    assert trips.outcome(first)[0] == GoalStatus.STATUS_ABORTED
    depot.until(lambda: "north" in depot.status["action"])
    depot.result(second.cancel_goal_async())
    assert trips.outcome(second)[0] == GoalStatus.STATUS_CANCELED
    depot.expect("waiting", "cancelled")
    depot.expect_stop()

    status, result = trips.outcome(trips.send(pose=depot.stamped(SEALED_ROOM)))
    assert status == GoalStatus.STATUS_ABORTED and getattr(result, "error_code", 208) == 208

    assert trips.outcome(trips.send())[0] == GoalStatus.STATUS_ABORTED
    depot.expect("failed", "no frame")

    third = trips.send(pose=depot.stamped(GOAL))
    depot.expect("following")
    depot.change("deactivate")
    assert trips.outcome(third)[0] == GoalStatus.STATUS_ABORTED
    assert not trips.send(pose=depot.stamped(GOAL)).accepted


def test_goals_can_be_left_to_bt_navigator(depot, trips):
    depot.set(navigate=False)
    depot.until(lambda: not trips.client.server_is_ready())
    depot.until(lambda: not depot.node.count_subscribers(f"{depot.namespace}/goal_pose"))


def test_the_robot_drives_through_poses_without_stopping(depot):
    depot.set(drive=True, max_speed=1.5, max_acceleration=3.0, max_deceleration=3.0)
    client = Client(depot, nav2.NavigateThroughPoses, "navigate_through_poses")
    speeds = []

    def move(twist):
        x, y, yaw = depot.pose
        step = 0.05 * twist.linear.x
        depot.pose = (
            x + step * math.cos(yaw),
            y + step * math.sin(yaw),
            yaw + 0.05 * twist.angular.z,
        )
        speeds.append((x, y, twist.linear.x))

    depot.node.create_subscription(Twist, "cmd_vel", move, EVERY)
    status, _ = client.outcome(client.send(**client.poses("poses", (2.5, 1.4), (4.5, 1.0))))
    assert status == GoalStatus.STATUS_SUCCEEDED
    assert [item.number_of_poses_remaining for item in client.feedback][
        :: len(client.feedback) - 1
    ] == [2, 1]
    near = [speed for x, y, speed in speeds if math.dist((x, y), (2.5, 1.4)) < 0.5]
    assert near and min(near) > 0.2
    client.client.destroy()


def test_the_bond_beats_while_the_node_is_active(site):
    beats = site.listen("bond", pytest.importorskip("bond.msg").Status)
    site.until(lambda: len(beats) > 2)
    assert {(beat.id, beat.active) for beat in beats} == {("rtdp_planner", True)}
    site.set(use_sim_time=True)  # and there is no clock
    site.expect("waiting", "time stands still")
    beats.clear()
    site.until(lambda: len(beats) > 3, what="beats on wall time")
    site.change("deactivate")
    site.until(lambda: not beats[-1].active)
    site.change("activate")
    site.until(lambda: beats[-1].active)
    assert beats[-1].instance_id != beats[0].instance_id
