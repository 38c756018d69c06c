"""Lasers, clouds and a user's tracker, on any number of topics. Their frames are tested with TF."""

import math

import pytest
from builtin_interfaces.msg import Time
from rig import START, wall_points

from rtdp_planner.mapping.messages import seconds


def stands_still(site, words):
    """With a goal and with `drive`, the robot waits and says why."""
    site.actions.clear()
    site.send_goal()
    site.expect("waiting", words)
    site.cycles(3)
    assert set(site.actions) == {"stop"}


@pytest.mark.parametrize("reading", [None, math.nan, 0.0, "no TF"])
def test_without_a_scan_that_says_something_the_robot_does_not_move(depot, reading):
    def scan():
        message = depot.scan(frame="nowhere" if reading == "no TF" else "base_link")
        if isinstance(reading, float):
            message.ranges = [reading] * len(message.ranges)
        return message

    depot.set(drive=True, require_scan=True)
    if reading is not None:
        depot.stream("scan", scan)
    if reading == "no TF":
        depot.expect_refusal("nowhere")
    stands_still(depot, "of no use" if isinstance(reading, float) else "no scan")


@pytest.mark.parametrize("kind", ["scan", "cloud"])
def test_a_named_topic_that_never_starts_or_that_dies_stops_the_robot(depot, kind):
    topics = {"scan_topics": "front", "cloud_topics": ""}
    topics[f"{kind}_topics"] += " rear"
    depot.set(drive=True, require_scan=True, scan_timeout=1.0, **topics)
    depot.stream("front", depot.scan)
    stands_still(depot, "'rear' has not been heard")
    make = depot.scan if kind == "scan" else lambda: depot.cloud(wall_points(6.0))
    rear = depot.stream("rear", make)
    velocities = depot.drive_off()
    rear.cancel()
    depot.expect("waiting", "'rear (frame base_link)' has been silent")
    depot.expect_rest(velocities)
    depot.drive_off(scan_topics="front", cloud_topics="")


def test_a_cloud_alone_is_sensing_and_marks_what_is_in_the_height_band(depot):
    points = [(x, y, 5.0 * (z > 0)) for x, y, z in wall_points(3.9)]
    depot.set(cloud_topics="points", display_rate=20.0, route_hysteresis=0.0)
    depot.stream("points", lambda: depot.cloud(points))
    depot.expect("waiting", "no goal")
    depot.cycles(20)
    depot.send_goal()
    depot.expect_aisle("south")
    points = wall_points(3.9)
    depot.expect_aisle("north")


def test_a_high_laser_does_not_clear_what_a_low_one_sees(depot):
    depot.pose = (2.55, 1.05, 0.0)
    depot.set(scan_topics="low high", display_rate=20.0, route_hysteresis=0.0)
    depot.stream("low", lambda: depot.scan(5.0))
    depot.stream("high", depot.scan)
    depot.send_goal()
    depot.expect_aisle("north")
    depot.cycles(20)
    depot.send_goal()
    assert float(depot.expect("following")["lower"]) > 8.5


@pytest.mark.parametrize("topic", ["scan", "pose"])
def test_one_message_repeated_with_a_future_stamp_goes_stale(depot, topic):
    source = depot.stream("scan", depot.scan)
    velocities = depot.drive_off(require_scan=True, **{f"{topic}_timeout": 1.0})
    message = depot.scan() if topic == "scan" else depot.stamped(START)
    message.header.stamp = Time(sec=int(seconds(message.header.stamp)) + 1000)
    source.cancel()
    if topic == "pose":
        depot.pose = None
    depot.stream(topic, lambda: message)
    depot.expect("waiting", "do not advance" if topic == "scan" else "pose is stale")
    depot.expect_rest(velocities)


def test_malformed_clouds_and_tracks_are_refused(depot):
    depot.set(cloud_topics="points", tracks_topic="people")
    fields = "x", "y", "vx", "vy"
    for topic, message, words in [
        ("points", depot.cloud([(1.0, 2.0)], "xy"), "no number called 'z'"),
        ("people", depot.cloud([(1.0, 2.0, 0.0)], frame="map"), "no number called 'vx'"),
        ("people", depot.cloud([(1.0, 2.0, 0.0, 0.0)], fields, "nowhere"), "nowhere"),
        ("people", depot.cloud([(math.nan, 2.0, 0.0, 0.0)], fields, "map"), "finite"),
    ]:
        source = depot.stream(topic, lambda message=message: message)
        depot.expect_refusal(words)
        source.cancel()
