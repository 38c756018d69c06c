"""The package's declarations agree with its code."""

import ast
import re
import runpy
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from rtdp_planner.settings.files import PARAMETERS, read_params_file

ROOT = Path(__file__).parents[2]
KEYS = {"PIL": "python3-pil", "tf2_ros": "tf2_ros_py"}


def test_the_ros_tests_can_run():
    rclpy = pytest.importorskip("rclpy", reason="no ROS test runs without rclpy; run make setup")
    assert rclpy.get_rmw_implementation_identifier()


def test_the_generated_pages_are_current():
    for name, write in runpy.run_path(str(ROOT / "docs" / "generate.py"))["FILES"].items():
        assert (ROOT / name).read_text(encoding="utf-8") == write(), "run python docs/generate.py"


def test_the_parameter_file_holds_every_default():
    defaults = {name: facts.default for name, facts in PARAMETERS.items()}
    assert read_params_file(ROOT / "config" / "params.yaml") == defaults


def test_package_xml_declares_every_import():
    declared = {item.text for item in ElementTree.parse(ROOT / "package.xml").iter("exec_depend")}
    imported = set()
    for path in [*ROOT.glob("rtdp_planner/**/*.py"), *ROOT.glob("launch/*.py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    # llvmlite comes with numba. rosbags is a pip extra, with no rosdep key.
    imported -= {*sys.stdlib_module_names, "rtdp_planner", "llvmlite", "rosbags"}
    assert {"numba", "rclpy"} <= imported
    missing = [n for n in imported if declared.isdisjoint({n, f"python3-{n}", KEYS.get(n)})]
    assert not missing


def test_rviz_asks_for_latched_topics_that_the_manual_lists():
    displays = yaml.safe_load((ROOT / "config" / "planner.rviz").read_text())
    topics = {
        d["Topic"]["Value"]: d["Topic"] for d in displays["Visualization Manager"]["Displays"]
    }
    listed = re.findall(r"`~/(\w+)`", (ROOT / "docs" / "topics.md").read_text(encoding="utf-8"))
    moving = "tracks", "trials", "trajectory"
    for name in ("map", "speed_zones", "lanes", "value_grid", "visited", "policy", "plan", *moving):
        assert topics[f"rtdp_planner/{name}"]["Durability Policy"] == "Transient Local"
        assert name in listed
