"""The planner drives a robot in Gazebo. Click 2D Goal Pose in RViz to send it somewhere."""

import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
)
from launch.conditions import IfCondition
from launch.event_handlers import OnShutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from rtdp_planner.mapping.files import load_map
from rtdp_planner.settings import Settings
from rtdp_planner.settings.files import pick, read_params_file
from rtdp_planner.settings.text import number
from rtdp_planner.sim.gazebo import world_text

SHARE = Path(__file__).parents[1]


def include(path, **arguments):
    source = PythonLaunchDescriptionSource(str(path))
    return IncludeLaunchDescription(source, launch_arguments=arguments.items())


def processes(context):
    def value(name):
        return LaunchConfiguration(name).perform(context)

    folder = TemporaryDirectory(prefix="rtdp_planner_")
    world = Path(value("world") or Path(folder.name) / "site.sdf").expanduser()
    if not value("world"):
        settings = pick(Settings, read_params_file(value("params_file")))
        start = [number("start", word) for word in value("start").split()] or None
        world.write_text(world_text(load_map(value("map")), settings, start), encoding="utf-8")
    elif not world.is_file():
        raise FileNotFoundError(f"world is {world}; give a file that exists")

    window = IfCondition(LaunchConfiguration("gui")).evaluate(context)
    # ros_gz_sim hands these to a shell.
    options = shlex.join(["-r", *([] if window else ["-s", "--headless-rendering"]), str(world)])
    gazebo = Path(get_package_share_directory("ros_gz_sim")) / "launch" / "gz_sim.launch.py"
    bridge = {"config_file": str(SHARE / "config" / "gazebo_bridge.yaml"), "use_sim_time": True}
    return [
        RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: folder.cleanup())),
        include(gazebo, gz_args=options, on_exit_shutdown="true"),
        Node(package="ros_gz_bridge", executable="parameter_bridge", parameters=[bridge]),
        # This one reads map, params_file and rviz as its own arguments.
        include(SHARE / "launch" / "planner.launch.py", use_sim_time="true", drive="true"),
    ]


def generate_launch_description():
    arguments = {
        "map": (SHARE / "maps" / "warehouse.yaml", "A map YAML"),
        "params_file": (SHARE / "config" / "gazebo.yaml", "The planner's and the robot's size"),
        "start": ("", "The robot's 'x y yaw'; without it, the most open place"),
        "world": ("", "An SDF file; without it, one is made from the three arguments above"),
        "gui": ("true", "Show Gazebo's window"),
        "rviz": ("true", "Start RViz"),
    }
    declared = [
        DeclareLaunchArgument(name, default_value=str(default), description=text)
        for name, (default, text) in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=processes)])
