"""Each part of the package imports only from the parts below it, and only `ros` imports ROS."""

import ast
import re
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1] / "rtdp_planner"
LAYERS = [
    {"errors"},
    {"saving", "geometry"},
    {"settings"},
    {"jit"},
    {"mdp"},
    {"solvers"},
    {"mapping"},
    {"models"},
    {"risk"},
    {"plan"},
    {"drive"},
    {"policy"},
    {"travel"},
    {"planner"},
    {"perception"},
    {"calibration", "fleet"},
    {"navigation"},
    {"navigator"},
    {"sim", "replay"},
    {"render"},
    {"cli", "ros"},
    {"__init__", "__main__"},
]
ROS = re.compile(r"rclpy|tf2_ros|bondpy|launch(_ros)?|ament_\w+|\w+_(msgs|srvs|interfaces)")


def imports():
    """Each file's part of the package, with each module that it imports."""
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                yield from ((part, f"{node.module}.{alias.name}") for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from ((part, alias.name) for alias in node.names)


def test_imports_only_go_down():
    level = {part: index for index, layer in enumerate(LAYERS) for part in layer}
    inner = {
        (part, name.split(".")[1]) for part, name in imports() if name.startswith("rtdp_planner.")
    }
    assert len(inner) > len(LAYERS)
    assert {(a, b) for a, b in inner if a != b and level[b] >= level[a]} == set()


def test_only_the_ros_part_imports_ros():
    assert {part for part, name in imports() if ROS.fullmatch(name.split(".")[0])} == {"ros"}
