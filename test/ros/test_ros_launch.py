"""The launch files under real `ros2 launch`, which has no wheel."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Twist
from rig import START, depot_cells, save_map
from std_msgs.msg import String

from rtdp_planner.ros.convert import read_status
from rtdp_planner.ros.topics import LATCHED

pytest.importorskip("launch_ros", reason="launch_ros is not installed; source a ROS distribution")

LAUNCH = Path(__file__).parents[2] / "launch"


def launch(site, name, **arguments):
    words = [f"{key}:={value}" for key, value in arguments.items()]
    command = [shutil.which("ros2"), "launch", "--noninteractive", LAUNCH / name, *words]
    site.processes.append(subprocess.Popen([*command, f"namespace:={site.namespace}"]))
    return site.processes[-1]


def test_the_planner_takes_its_map_and_parameter_file(fresh, tmp_path):
    parameters = tmp_path / "robot.yaml"
    parameters.write_text("/**:\n  ros__parameters:\n    solver: brtdp\n    pose_source: pose\n")
    launch(
        fresh, "planner.launch.py", map=save_map(tmp_path, depot_cells()), params_file=parameters
    )
    fresh.pose = START
    fresh.send_goal()
    status = fresh.expect("following")
    assert (status["solver"], status["warning"]) == ("brtdp", "")


def test_the_demo_reaches_a_goal_through_tf(fresh):
    process = launch(fresh, "demo.launch.py", rviz="false")
    fresh.send_goal((30.5, 5.5))
    fresh.expect("arrived")
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0


def test_the_demos_tugger_steers_to_a_station(fresh):
    start = {"start_x": 11.5, "start_y": 7.5, "start_yaw": 1.4}
    launch(fresh, "demo.launch.py", rviz="false", vehicle="tugger", **start)
    twists = fresh.listen("cmd_vel", Twist)
    fresh.send_job("goal_station", String(data="staging_2"))
    fresh.expect("arrived", "staging_2")
    assert all(0.9 * abs(each.angular.z) <= abs(each.linear.x) + 1e-6 for each in twists)


def test_the_fleets_robots_hear_each_other_and_are_sent_to_stations(fresh):
    process = launch(fresh, "fleet.launch.py", rviz="false", robots=2)
    for name in ("robot1", "robot2"):
        heard = fresh.listen(f"{name}/rtdp_planner/status", DiagnosticStatus, LATCHED, read_status)
        wanted = {"state": "following", "robots_heard": "1", "intents_dropped": "0", "warning": ""}
        fresh.until(lambda h=heard, w=wanted: h and w.items() <= h[-1].items(), 900, name)
        assert heard[-1]["station"]
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0
