"""The planner, a simulated robot and RViz. Click 2D Goal Pose to send the robot somewhere."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from rtdp_planner.mapping.bundled import DEMO_START, bundled_map, bundled_site

SHARE = Path(__file__).parents[1]
CART = {
    "motion": "heading",
    "footprint": "[[0.6, 0.3], [-0.6, 0.3], [-0.6, -0.3], [0.6, -0.3]]",
    "allow_reverse": "true",
}
TUGGER = {
    **CART,
    "footprint": "[[0.9, 0.3], [-0.25, 0.3], [-0.25, -0.3], [0.9, -0.3]]",
    "min_turning_radius": "0.9",
}
VEHICLES = {"round": {}, "cart": CART, "tugger": TUGGER}
# What the simulator is told. planner.launch.py declares those that this file does not.
KINDS = {
    **dict.fromkeys(("map", "site_file", "people", "motion", "footprint"), str),
    **dict.fromkeys(("start_x", "start_y", "start_yaw", "min_turning_radius"), float),
    **dict.fromkeys(("drive", "allow_reverse"), bool),
}


def nodes(context):
    given = context.launch_configurations
    defaults = VEHICLES[given["vehicle"]]
    if given["map"] == str(bundled_map()):
        defaults = {**defaults, "site_file": str(bundled_site())}
    given.update({name: value for name, value in defaults.items() if not given.get(name)})
    values = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, kind in KINDS.items()
        if given.get(name)
    }
    simulator = Node(
        package="rtdp_planner",
        executable="simulator_node",
        name="rtdp_simulator",
        namespace=LaunchConfiguration("namespace"),
        parameters=[LaunchConfiguration("params_file"), values],
        remappings=[("/tf", "tf")],
        output="screen",
    )
    # The included file reads the same arguments as its own.
    planner = PythonLaunchDescriptionSource(str(SHARE / "launch" / "planner.launch.py"))
    return [IncludeLaunchDescription(planner), simulator]


def generate_launch_description():
    arguments = {
        "map": (bundled_map(), "A map YAML"),
        "site_file": ("", "Stations and zones; on the bundled map, its own"),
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
    vehicle = DeclareLaunchArgument(
        "vehicle",
        default_value="round",
        choices=list(VEHICLES),
        description="Sets motion, footprint, min_turning_radius and allow_reverse, unless given",
    )
    return LaunchDescription([*declared, vehicle, OpaqueFunction(function=nodes)])
