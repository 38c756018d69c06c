"""The planner node, and optionally RViz."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

CONFIG = Path(__file__).parents[1] / "config"
# Each robot has its own TF tree under its namespace, as in Nav2.
TF = [("/tf", "tf"), ("/tf_static", "tf_static")]
# Left empty, these keep the value in the parameter file.
OVERRIDES = {
    "map": (str, "A map YAML; without one the node waits for the map topic"),
    "site_file": (str, "A GeoJSON file of stations and zones"),
    "motion": (str, "grid8, grid4, or heading for a cart or a car-like robot"),
    "footprint": (str, "The robot's outline, [[x, y], ...]"),
    "min_turning_radius": (float, "With heading, above 0 the robot steers like a car"),
    "allow_reverse": (bool, "With heading, the robot may drive backward"),
    "fleet_topic": (str, "Where robots share their intents, such as /fleet"),
    "robot_name": (str, "Who this robot is to the others; without it, its namespace"),
    "pose_source": (str, "tf, odom or pose"),
    "drive": (bool, "Follow the policy by publishing cmd_vel"),
    "use_sim_time": (bool, "Take the time from /clock"),
}


def nodes(context):
    given = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, (kind, _) in OVERRIDES.items()
        if LaunchConfiguration(name).perform(context)
    }
    # launch_ros only warns of a missing file, and the robot would then run on the defaults.
    params_file = Path(LaunchConfiguration("params_file").perform(context)).expanduser()
    if not params_file.is_file():
        raise FileNotFoundError(f"params_file is {params_file}; give a file that exists")
    shared = {"namespace": LaunchConfiguration("namespace"), "remappings": TF}
    return [
        Node(
            package="rtdp_planner",
            executable="planner_node",
            name="rtdp_planner",
            parameters=[str(params_file), given],
            output="screen",
            **shared,
        ),
        Node(
            package="rviz2",
            executable="rviz2",
            arguments=["-d", str(CONFIG / "planner.rviz")],
            parameters=[{"use_sim_time": given.get("use_sim_time", False)}],
            condition=IfCondition(LaunchConfiguration("rviz")),
            **shared,
        ),
    ]


def generate_launch_description():
    arguments = {
        **{name: ("", text) for name, (_, text) in OVERRIDES.items()},
        "params_file": (str(CONFIG / "params.yaml"), "The planner's parameter file"),
        "namespace": ("", "The robot's namespace"),
        "rviz": ("false", "Start RViz"),
    }
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
