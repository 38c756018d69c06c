"""Slip measured from bags, through the command line."""

import cmath
import json
import math
import subprocess
import sys

import numpy as np
import pytest

from rtdp_planner import OccupancyMap, Planner, Settings
from rtdp_planner.cli.main import main
from rtdp_planner.mapping.directions import NAMES
from rtdp_planner.settings.files import pick, read_params_file

bags = pytest.importorskip("bag_cases", reason="rosbags is not installed")


@pytest.fixture
def calibrate(tmp_path, capsys):
    def calibrate(messages, *more, storage="SQLITE3"):
        bag = messages
        if not isinstance(bag, str):
            bag = bags.write_bag(tmp_path / "bag", messages, storage)
        line = ["calibrate", bag, "--output", str(tmp_path / "out"), "-p", "resolution:=0.05"]
        status = main([*line, "--json", *more])
        report = json.loads(capsys.readouterr().out)
        assert status == (2 if "error" in report else 0)
        return report

    return calibrate


@pytest.mark.parametrize(
    ("storage", "slip", "wet", "kind"),
    [("MCAP", 0.15, 0.5, {}), ("SQLITE3", 0.1, 0.45, {"smooth": True, "pose_noise": 0.005})],
)
def test_ten_minutes_give_the_slip_and_the_wet_patch(calibrate, storage, slip, wet, kind):
    report = calibrate(bags.plain(bags.wander(600, slip, wet, **kind)), storage=storage)
    assert report["slip"] == pytest.approx(slip, rel=0.1)
    assert abs(report["slip"] - slip) < 3 * report["standard_error"] < 0.25 * slip
    settings = pick(Settings, read_params_file(report["params_file"]))
    floor = OccupancyMap(np.zeros((160, 160), np.int8), 0.05)
    slips = Planner(floor, settings).terrain.slip
    assert np.median(slips[60:100, 60:100]) == pytest.approx(wet, rel=0.25)
    slips[50:110, 50:110] = settings.slip
    assert slips == pytest.approx(report["slip"], rel=0.01)


def test_actions_are_counted_step_by_step(calibrate):
    rows = bags.wander(120, 0.3)
    messages = []
    for time, pose, direction, _ in rows:
        messages.append(("/r1/pose", time, bags.stamped_pose(time, pose)))
        messages.append(
            ("/r1/planner/action", time, bags.make("std_msgs/String", NAMES[direction]))
        )
    steps = np.diff([complex(*row[1][:2]) for row in rows])
    slipped = np.rint(np.angle(steps) / (math.pi / 4)) % 8 != [row[2] for row in rows[:-1]]
    report = calibrate(messages)
    assert (report["moves"], report["slip_mask"]) == (len(steps), None)
    assert report["slip"] == pytest.approx(slipped.mean())


def test_tf_gives_what_a_pose_topic_does(calibrate, tmp_path):
    rows = bags.wander(60, 0.2)
    messages = [("/tf_static", 0.5, bags.transform(0, "base_footprint", "base_link", (0, 0, 1.0)))]
    for time, (x, y, yaw), _, velocity in rows:
        odom = (complex(x, y) - (2 + 1j)) * cmath.rect(1, -0.7)
        base = odom.real, odom.imag, yaw - 1.7
        stamped = bags.make(
            "geometry_msgs/TwistStamped", bags.header(time, ""), bags.twist(velocity)
        )
        messages += [
            ("/tf", time - 0.01, bags.transform(time + 0.9, "map", "odom", (2.0, 1.0, 0.7))),
            ("/tf", time, bags.transform(time, "odom", "base_footprint", base)),
            ("/cmd_vel", time, stamped),
            ("/goal_pose", time, bags.stamped_pose(time, (0.0, 0.0, 0.0))),
        ]
    through_tf = calibrate(messages)
    direct = calibrate(bags.write_bag(tmp_path / "direct", bags.plain(rows)))
    assert through_tf["poses"] == "/tf"
    assert through_tf["slip"] == pytest.approx(direct["slip"])


def test_a_jump_of_the_localiser_is_not_a_slip(calibrate):
    rows = [
        (time, (x + 0.4 * (tick // 50 % 2), y + 0.3 * (tick // 50 % 2), yaw), *rest)
        for tick, (time, (x, y, yaw), *rest) in enumerate(bags.wander(60, 0.0))
    ]
    rows[70] = (rows[70][0], (math.nan, 0.0, 0.0), *rows[70][2:])
    report = calibrate(bags.plain(rows))
    assert report["jumps"] == 11 and report["slip"] == pytest.approx(0, abs=1e-9)


def only(topic, messages):
    return [message for message in messages if message[0] == topic]


def robots(rows):
    return [(f"/{name}{t}", *rest) for t, *rest in bags.plain(rows) for name in ("a", "b")]


def stalled(rows):
    return bags.plain((time, rows[0][1], *rest) for time, _, *rest in rows)


def apart(rows):
    return only("/pose", bags.plain(rows[:20])) + only("/cmd_vel", bags.plain(rows[30:]))


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (bags.plain, "too little driving"),
        (lambda rows: only("/pose", bags.plain(rows)), "no commands; record cmd_vel"),
        (lambda rows: only("/cmd_vel", bags.plain(rows)), "no poses of 'base_link'"),
        (lambda rows: bags.plain(rows, "odom"), "in the frame 'map'"),
        (lambda rows: [], "It holds no messages"),
        (robots, "choose one with --commands"),
        (stalled, "went 0% as far as it was told"),
        (apart, "do not overlap in time"),
    ],
)
def test_too_little_data_gets_a_message_that_says_what_is_missing(
    calibrate, tmp_path, build, words
):
    assert words in calibrate(build(bags.wander(10, 0.2)))["reason"]
    assert not (tmp_path / "out").exists()


def test_one_of_several_robots_can_be_chosen(calibrate):
    report = calibrate(robots(bags.wander(30, 0.2)), "--commands", "b/cmd_vel")
    assert (report["commands"], report["poses"]) == ("/b/cmd_vel", "/b/pose")


def test_what_is_no_bag_is_refused(calibrate, tmp_path):
    assert "there is no bag" in calibrate(str(tmp_path / "absent"))["reason"]
    assert "not a readable bag" in calibrate(str(tmp_path))["reason"]
    bags.write_bag(tmp_path / "cut", bags.plain(bags.wander(30, 0.2)), "MCAP")
    (file,) = (tmp_path / "cut").glob("*.mcap")
    assert calibrate(str(file))["moves"] > 200
    file.write_bytes(file.read_bytes()[:5000])
    assert "not a readable bag" in calibrate(str(file.parent))["reason"]


def test_without_rosbags_the_error_says_how_to_install_it():
    script = (
        "import sys; sys.modules['rosbags'] = None\n"
        "from rtdp_planner.cli.main import main; sys.exit(main(['calibrate', 'bag']))"
    )
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ran.returncode == 2 and "pip install rosbags" in ran.stderr


def test_a_ros_1_bag_gives_what_a_rosbag2_gives(calibrate, tmp_path):
    messages = []
    for time, pose, _, velocity in bags.wander(60, 0.2):
        messages.append(("/tf", time, bags.transform(time, "map", "base_link", pose)))
        messages.append(("/cmd_vel", time, bags.twist(velocity)))
    expected = calibrate(messages)
    assert expected["slip"] == pytest.approx(0.2, rel=0.3)
    relative = [(topic[1:], *rest) for topic, *rest in messages]
    assert calibrate(bags.write_ros1_bag(tmp_path / "old.bag", relative)) == expected
