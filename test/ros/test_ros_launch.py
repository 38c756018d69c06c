"""The launch files under real `ros2 launch`, which has no wheel."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from rig import START, depot_cells, save_map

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
