"""Intents over DDS, and a simulated fleet."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PoseStamped, Twist
from hypothesis import given, settings
from hypothesis import strategies as st
from rclpy.serialization import serialize_message
from rig import START, depot_cells, save_map, save_site
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header, String
from visualization_msgs.msg import Marker

from rtdp_planner import Navigator, OccupancyMap
from rtdp_planner.errors import InputError
from rtdp_planner.fleet.intent import MAX_ROUTE, MAX_TRAJECTORY, MAX_WAITING_FOR, NUMBERS, Intent
from rtdp_planner.fleet.message import read_intent
from rtdp_planner.mapping.messages import seconds
from rtdp_planner.ros.fleet import MAX_BYTES, MAX_RATE, QOS, intent_message
from rtdp_planner.ros.probe import SIMULATOR
from rtdp_planner.ros.topics import LATCHED

MAP = Header(frame_id="map")
OTHER = Intent("other", 1, 1, 1, 0.3, 1.0, np.array([(8.0, 5.0, 0.0)]))
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=6,
)


def test_the_largest_intent_fits_the_limit_and_comes_back_to_a_millimetre():
    random, name = np.random.default_rng(0), "\N{ROBOT FACE}" * 64
    trajectory = random.uniform(-1e8, -9e7, (MAX_TRAJECTORY, 3))
    trajectory[:, 2] = np.arange(MAX_TRAJECTORY) / 3
    sent = Intent(
        name=name,
        trajectory=trajectory,
        route=random.uniform(-1e8, -9e7, (MAX_ROUTE, 3)),
        waiting_for=(name,) * MAX_WAITING_FOR,
        **{key: high for key, (_, _, high) in NUMBERS.items()},
    )
    message = intent_message(MAP, sent)
    assert len(serialize_message(message)) <= MAX_BYTES
    for key, value in vars(read_intent(message, "map")).items():
        if key == "route":
            assert np.abs(value - sent.route).max() <= 0.00051
        else:
            assert np.array_equal(value, vars(sent)[key])


@settings(max_examples=150)
@given(st.sampled_from([None, "version", "route", "waiting_for", *NUMBERS]), JSON)
def test_any_text_gives_an_intent_or_a_refusal(key, value):
    message = intent_message(MAP, OTHER)
    message.text = json.dumps(json.loads(message.text) | {key: value} if key else value)
    try:
        assert read_intent(message, "map").name == "other" and key
    except InputError as error:
        assert len(str(error)) < 400


@pytest.fixture
def member(depot):
    """The planner on a fleet's topic, with its own first intent."""
    assert "robots_heard" not in depot.status
    depot.intents = depot.listen("fleet", Marker, QOS)
    assert not depot.set(fleet_topic="fleet", drive=True)
    depot.own = read_intent(depot.until(lambda: depot.intents)[0], "map")
    depot.until(lambda: "robots_heard" in depot.status)
    return depot


def send_until(site, message, condition):
    """Intents are sent with best effort, so the first may be lost."""
    timer = site.stream("fleet", lambda: message, period=0.2)
    site.until(condition)
    timer.cancel()


def test_a_robot_is_named_after_its_namespace_and_tells_its_route(member):
    assert (member.own.name, member.own.position) == (member.namespace[1:], START[:2])
    assert not member.set(robot_name="tug 7")
    member.send_goal()
    member.until(lambda: '"route":[[' in member.intents[-1].text)
    intent = read_intent(member.intents[-1], "map")
    assert intent.name == "tug 7" and math.dist(intent.route[-1, :2], (9.05, 1.05)) < 0.3
    other = intent_message(MAP, replace(OTHER, map_id=intent.map_id))
    send_until(member, other, lambda: member.status["robots_heard"] == "1")
    assert member.status["intents_dropped"] == "0"


def test_bad_intents_are_dropped_and_counted_while_the_robot_drives_on(member):
    def changed(**fields):
        message = intent_message(MAP, replace(OTHER, map_id=member.own.map_id))
        for name, value in fields.items():
            setattr(message, name, value)
        return message

    member.send_goal()
    faults = {
        "'odom'": changed(header=Header(frame_id="odom")),
        "which is no intent's": changed(text="[" * 20_000),
        "version 2": changed(text='{"version": 2}'),
        "bytes": changed(text=" " * MAX_BYTES),
        "finite": changed(points=[Point(x=math.nan)]),
        "another map": intent_message(MAP, OTHER),
    }
    for words, message in faults.items():
        send_until(member, message, lambda words=words: words in member.status["refused"])
    assert int(member.status["intents_dropped"]) >= len(faults)
    assert member.status["robots_heard"] == "0"

    flood, publisher = serialize_message(changed()), member.publisher("fleet", Marker)
    member.node.create_timer(0.01, lambda: [publisher.publish(flood) for _ in range(MAX_RATE)])
    member.expect_refusal(f"over {MAX_RATE} intents a second")
    member.send_goal((1.05, 5.05))
    member.expect("following")
    member.cycles(5)


def test_a_robot_names_whom_it_waits_for_and_goes_on_when_that_one_falls_silent(member):
    cells = depot_cells(np.s_[35:, 30:70], np.s_[:6, 30:70], np.s_[15:20, 30:70])  # one 0.9 m aisle
    member.send_grid("map", cells)
    other = Navigator(OccupancyMap(cells, 0.1), robot_name="other", require_scan=False)
    other.set_goal((1.05, 5.05))
    times = iter(np.arange(0.0, 1e4, 0.05))

    def intent():
        other.step(next(times), (6.0, 1.05, math.pi))
        return intent_message(MAP, other.intent())

    held = [intent() for _ in range(20)][-1]  # of a robot that is on its way through the aisle
    timer = member.stream("fleet", lambda: renumbered(held), period=0.2)
    member.until(lambda: member.status["robots_heard"] == "1")
    member.pose = (2.0, 1.05, 0.0)
    member.send_goal()
    member.until(lambda: member.status["waiting_for"] == "other")
    timer.cancel()
    member.until(lambda: member.status["robots_heard"] == "0")
    member.expect("following")


def renumbered(message):
    fields = json.loads(message.text)
    message.text = json.dumps(fields | {"sequence": fields["sequence"] + 1})
    return message


def test_simulated_robots_see_each_other_keep_in_step_and_are_sent_to_free_stations(
    fresh, tmp_path
):
    stations = {"a": (1.0, 1.0, 0.0), "b": (4.0, 1.0, 0.0), "c": (4.0, 4.0)}
    files = {"map": save_map(tmp_path, np.zeros((60, 100), np.int8))}
    files["site_file"] = save_site(tmp_path, stations)
    fresh.start(SIMULATOR, robots=2, drive=True, dispatch=True, real_time_factor=50.0, **files)
    scans = fresh.listen("robot1/scan", LaserScan, read=lambda scan: scan.ranges[180])
    assert fresh.until(lambda: scans)[-1] == pytest.approx(3 - 0.22, abs=0.05)

    # Left alone, the clock would run far ahead of this client, which answers five times a second.
    poses = fresh.listen(
        "robot2/pose", PoseStamped, read=lambda m: (seconds(m.header.stamp), m.pose)
    )
    twist, answers = Twist(), []
    twist.linear.x = 0.4
    timer = fresh.stream(
        "robot2/cmd_vel", lambda: answers.append(poses and poses[-1][0]) or twist, 0.2
    )
    fresh.until(
        lambda: (
            len(answers) > 2 and answers[-2] and answers[-1] - answers[-2] == pytest.approx(0.05)
        )
    )
    fresh.until(lambda: poses[-1][1].position.x > 4.005)
    timer.cancel()
    fresh.until(lambda: poses[-1][0] > answers[-1] + 1, what="time to go on without that robot")

    goals = fresh.listen("robot1/goal_station", String, read=lambda message: message.data)
    fresh.until(lambda: fresh.node.count_publishers(f"{fresh.namespace}/robot1/goal_station"))
    fresh.publisher("robot1/rtdp_planner/status", DiagnosticStatus, LATCHED)
    fresh.stream("robot1/rtdp_planner/status", lambda: DiagnosticStatus(message="arrived"))
    assert fresh.until(lambda: goals)[0] in ("a", "c")
