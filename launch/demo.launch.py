"""The planner, a simulated robot and RViz. Click 2D Goal Pose to send the robot somewhere."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from rtdp_planner.mapping.bundled import DEMO_START

SHARE = Path(__file__).parents[1]


def generate_launch_description():
    arguments = {
        "map": (SHARE / "maps" / "warehouse.yaml", "A map YAML"),
        "start_x": (DEMO_START[0], "Where the robot starts, in metres"),
        "start_y": (DEMO_START[1], "See start_x"),
        "start_yaw": (DEMO_START[2], "Where it faces, in radians"),
        "drive": ("true", "Drive on cmd_vel; otherwise step from cell to cell"),
        "people": ("demo", "Routes that people walk, as the simulator's parameter"),
        "params_file": (SHARE / "config" / "params.yaml", "Parameters for both nodes"),
        "namespace": ("", "The robot's namespace"),
        "rviz": ("true", "Start RViz"),
    }
    declared = [
        DeclareLaunchArgument(name, default_value=str(default), description=text)
        for name, (default, text) in arguments.items()
    ]
    kinds = {"map": str, "drive": bool, "start_x": float, "start_y": float, "start_yaw": float}
    kinds["people"] = str
    given = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, kind in kinds.items()
    }
    simulator = Node(
        package="rtdp_planner",
        executable="simulator_node",
        name="rtdp_simulator",
        namespace=LaunchConfiguration("namespace"),
        parameters=[LaunchConfiguration("params_file"), given],
        remappings=[("/tf", "tf")],
        output="screen",
    )
    # The included file reads the arguments above as its own.
    planner = PythonLaunchDescriptionSource(str(SHARE / "launch" / "planner.launch.py"))
    return LaunchDescription([*declared, IncludeLaunchDescription(planner), simulator])
