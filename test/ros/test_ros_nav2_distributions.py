"""Every handler against each distribution's definitions, which cannot all be built for DDS."""

import copy
import threading
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from distributions import NAMES, nav2_msgs
from nav_msgs.msg import Path
from rclpy.clock import Clock
from rclpy.serialization import deserialize_message, serialize_message
from rig import GOAL, SEALED_ROOM, START, depot_cells, places
from std_msgs.msg import Header

from rtdp_planner import Navigator, OccupancyMap
from rtdp_planner.errors import InputError
from rtdp_planner.mapping.messages import read_pose
from rtdp_planner.ros.convert import stamped_pose
from rtdp_planner.ros.inputs.frames import Frames
from rtdp_planner.ros.nav2 import messages, servers
from rtdp_planner.ros.nav2.navigate_actions import NavigateActions
from rtdp_planner.ros.nav2.path_actions import PathActions

pytest.importorskip("map_msgs.msg")
Goals = getattr(pytest.importorskip("nav_msgs.msg"), "Goals", None)
NORTH, RACK = (5.0, 5.0, 0.0), (5.0, 2.75, 0.0)


class Host:
    """What the handlers use of the node, round a real navigator that plans at once."""

    def __init__(self, name):
        self.name, self.package = name, nav2_msgs(name)
        self.is_since = lambda first: NAMES.index(name) >= NAMES.index(first)
        grid = OccupancyMap(depot_cells(), 0.1)
        self.navigator = Navigator(grid, drive=False, replace_planner_server=True)
        self.command, self.time = self.navigator.step(0.0, START), 0.0
        self.lock, self.frames, self.active, self.fault = threading.RLock(), Frames(), True, ""
        self.display, self.executor, self.get_logger, self.refuse = Mock(), Mock(), Mock(), Mock()
        self.get_clock, self.handlers, self.results_kept = Clock, {}, {}

    def locate(self):
        return self.navigator.pose

    def start_goal(self, read):
        try:
            return self.navigator.set_goal(*read())
        except InputError as error:
            self.navigator.fail(error)
            self.command = self.navigator.command

    def create_service(self, kind, name, callback):
        assert name not in self.handlers
        self.handlers[name] = kind, callback

    def create_action(self, _, kind, name, execute, result_timeout, **callbacks):
        self.create_service(kind, name, execute)
        self.results_kept[name] = result_timeout

    def call(self, name, **fields):
        kind, callback = self.handlers[name]
        return self._finish(callback(kind.Request(**fields), kind.Response()), lambda: None)

    def send(self, name, meanwhile=lambda: None, **fields):
        kind, execute = self.handlers[name]
        handle = Mock(request=kind.Goal(**fields), is_cancel_requested=False)
        handle.goal_id.uuid, self.feedback = bytes(16), []
        handle.publish_feedback = lambda message: self.feedback.append(copy.copy(message))
        return handle, self._finish(execute(handle), meanwhile)

    def poses(self, *points):
        poses = [pose(point) for point in points]
        return Goals(goals=poses) if self.is_since("kilted") else poses

    def _finish(self, coroutine, meanwhile):
        for _ in range(50):
            try:
                coroutine.send(None)
            except StopIteration as end:
                return end.value
            meanwhile()
        raise AssertionError("the handler did not end")


def pose(point):
    return stamped_pose(Header(frame_id="map"), (*point, 0.0)[:3])


@pytest.fixture(params=NAMES)
def host(request, monkeypatch):
    if request.param in ("kilted", "lyrical") and not Goals:
        pytest.skip("this ROS's nav_msgs is older than Kilted's")
    host = Host(request.param)
    monkeypatch.setattr(servers, "ActionServer", host.create_action)
    return host


def test_the_path_actions(host):
    PathActions(host, host.package.action)
    handle, result = host.send("compute_path_through_poses", goals=host.poses(NORTH, GOAL))
    assert handle.succeed.called and places(result.path)[:, 1].max() >= 5.0
    via = {"viapoints": [pose(NORTH)]} if host.name == "lyrical" else {}
    handle, result = host.send("compute_path_to_pose", goal=pose(GOAL), **via)
    assert handle.succeed.called and (places(result.path)[:, 1].max() >= 5.0) == bool(via)
    for name, fields, code in (
        ("compute_path_to_pose", {"goal": pose(RACK)}, 206),
        ("compute_path_through_poses", {"goals": host.poses(NORTH, SEALED_ROOM)}, 308),
        ("compute_path_through_poses", {}, 309),
    ):
        handle, result = host.send(name, **fields)
        assert handle.abort.called and not result.path.poses
        assert host.name == "humble" or (result.error_code == code and result.error_msg)
    host.navigator.configure(allow_partial_planning=True)
    handle, result = host.send("compute_path_through_poses", goals=host.poses(NORTH, RACK, GOAL))
    assert handle.succeed.called and places(result.path)[-1] == pytest.approx(NORTH[:2])
    assert host.name != "lyrical" or result.last_reached_index == 0


def test_the_navigation_actions(host, monkeypatch):
    monkeypatch.setattr("rtdp_planner.ros.nav2.navigate_actions._FEEDBACK_PERIOD", 0.0)
    actions = NavigateActions(host, host.package.action, host.package.msg)
    actions.configure()
    # Humble counts this from the goal's acceptance.
    assert min(host.results_kept.values()) >= 3600

    def moving(*points):
        stops = iter(np.repeat(points, 3, axis=0).tolist())

        def step():
            host.time += 0.05
            actions.on_command(host.navigator.step(host.time, next(stops, points[-1])))

        return step

    poses = host.poses(NORTH, GOAL)
    handle, result = host.send("navigate_through_poses", moving(START, NORTH, GOAL), poses=poses)
    first, last = host.feedback[0], host.feedback[-1]
    assert handle.succeed.called and first.distance_remaining > 10 > last.distance_remaining
    assert (first.number_of_poses_remaining, last.number_of_poses_remaining) == (2, 1)
    if host.is_since("kilted"):
        assert [status.waypoint_status for status in result.waypoint_statuses] == [1, 1]

    poses = host.poses(NORTH, (-5.0, 0.0), GOAL)
    handle, result = host.send("navigate_through_poses", moving(START, NORTH), poses=poses)
    assert handle.abort.called and (host.name == "humble" or result.error_code == 304)
    if host.is_since("kilted"):
        assert 3 in [status.waypoint_status for status in result.waypoint_statuses]

    handle, result = host.send("navigate_to_pose")
    code = 9002 if host.is_since("kilted") else 202
    assert handle.abort.called and (host.name == "humble" or result.error_code == code)


def test_the_services(host):
    from rtdp_planner.ros.nav2.costmap_services import CostmapServices

    CostmapServices(host, host.package.srv)
    name = "global_costmap/{}_global_costmap".format
    assert (name("get_cost") in host.handlers) == host.is_since("jazzy")
    assert (name("clear_around_pose") in host.handlers) == (host.name in ("jazzy", "lyrical"))
    replies = [host.call(name("clear_entirely"))]
    replies += [
        host.call(name(verb), reset_distance=1.0) for verb in ("clear_around", "clear_except")
    ]
    if name("clear_around_pose") in host.handlers:
        replies.append(host.call(name("clear_around_pose"), pose=pose(GOAL), reset_distance=1.0))
    replies.append(host.call("is_path_valid", path=Path(poses=[pose(START), pose(GOAL)])))
    assert replies[-1].is_valid and not host.refuse.called
    assert host.name != "lyrical" or all(reply.success for reply in replies)
    reply = host.call("is_path_valid", path=Path(poses=[pose(START), pose(RACK), pose(RACK)]))
    assert not reply.is_valid and reply.invalid_pose_indices == [1]
    assert host.call("global_costmap/get_costmap").map.data[27 * 100 + 50] == 254
    if host.name == "jazzy":
        assert host.call(name("get_cost"), x=RACK[0], y=RACK[1]).cost == 254
        assert host.call(name("get_cost"), x=-1.0).cost == -1
    elif host.is_since("kilted"):
        reply = host.call(name("get_cost"), poses=[pose(START), pose(RACK)])
        assert reply.success and list(reply.costs) == [0, 254]
        assert not host.call(name("get_cost"), poses=[pose((-1.0, 0.0))]).success


def test_the_costmap_is_patched_where_the_distribution_can(host):
    from rtdp_planner.ros.nav2.costmap_topics import CostmapTopics

    sent = {}

    def advertise(kind, topic, qos=None):
        publish = sent.setdefault(topic.rpartition("/")[2], []).append
        return SimpleNamespace(publish=publish, get_subscription_count=lambda: 1)

    host.display.advertise = advertise
    host.navigator.configure(always_send_full_costmap=False)
    topics = CostmapTopics(host, host.package.msg)
    topics.publish()
    host.navigator.patch_grid(0.0, "map", 10, 20, [[100]])
    topics._checked_at -= 10
    topics.publish()
    first, patch = sent["costmap"][0], sent["costmap_updates"][0]
    cells = np.reshape(first.data, (60, 100))
    where = np.s_[patch.y : patch.y + patch.height, patch.x : patch.x + patch.width]
    cells[where] = np.reshape(patch.data, (patch.height, patch.width))
    assert cells[10, 20] == 100 and patch.width < 30 and len(sent["costmap"]) == 1
    raw = sent["costmap_raw"][1] if host.name == "humble" else sent["costmap_raw_updates"][0]
    assert 254 in raw.data and len(raw.data) == (6000 if host.name == "humble" else len(patch.data))


def test_each_kept_path_is_sent_as_it_was_made(monkeypatch):
    monkeypatch.setattr(messages, "_MOST_REUSED", 30)
    monkeypatch.setattr(messages._Poses, "_reused", [])
    rng = np.random.default_rng(0)
    made = [
        (Header(frame_id=f"frame{count}"), rng.uniform(-3, 3, (count, 3)))
        for count in (5, 50, 0, 20, 31, 1)
    ]
    kept = [messages.path_message(*parts) for parts in made]
    for index in rng.integers(len(made), size=20):
        header, rows = made[index]
        sent = deserialize_message(serialize_message(kept[index]), Path)
        assert {pose.header.frame_id for pose in sent.poses} <= {header.frame_id}
        poses = [read_pose(each.pose.position, each.pose.orientation) for each in sent.poses]
        assert np.reshape(poses, (-1, 3)) == pytest.approx(rows)
    assert len(messages._Poses._reused) == 30
