"""Nav2's navigation stack with this planner in place of its planner server.

Start localisation and the map server separately, as with Nav2's navigation_launch.py.
"""

import logging
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from ament_index_python import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, RegisterEventHandler
from launch.conditions import IfCondition
from launch.event_handlers import OnShutdown
from launch.frontend.parse_substitution import parse_substitution
from launch.logging import launch_config
from launch.substitutions import LaunchConfiguration
from launch.utilities import perform_substitutions
from launch_ros.actions import Node

from rtdp_planner.ros.nav2.stack import MANAGER, PLANNER, Server, plan_stack
from rtdp_planner.settings.nav2_file import ParameterFile, dump

ARGUMENTS = {
    "params_file": ("", "Your Nav2 parameter file; with nav2_params_file, the planner's own"),
    "nav2_params_file": ("", "Your Nav2 parameter file, if params_file is the planner's own"),
    "drive": ("false", "Drive with this planner, in place of Nav2's controller and navigator"),
    "enable_stamped_cmd_vel": ("", "By default, as Nav2's velocity smoother has it"),
    "namespace": ("", "The robot's namespace"),
    "use_sim_time": ("false", "Take the time from /clock"),
    "autostart": ("true", "Have the lifecycle manager bring the nodes up"),
    "use_respawn": ("false", "Restart a node that dies"),
    "log_level": ("info", "The nodes' log level"),
    "use_keepout_zones": ("true", "The value of KEEPOUT_ZONE_ENABLED in Nav2's file"),
    "use_speed_zones": ("true", "The value of SPEED_ZONE_ENABLED in Nav2's file"),
    "graph": ("", "The route server's graph file"),
}


def nodes(context):
    def text(name):
        return LaunchConfiguration(name).perform(context)

    def flag(name):
        return IfCondition(LaunchConfiguration(name)).evaluate(context) if text(name) else None

    def substitute(content):
        return perform_substitutions(context, parse_substitution(content))

    def read(path):
        rewrites = {
            "use_sim_time": flag("use_sim_time"),
            "autostart": flag("autostart"),
            "KEEPOUT_ZONE_ENABLED": flag("use_keepout_zones"),
            "SPEED_ZONE_ENABLED": flag("use_speed_zones"),
        }
        return ParameterFile.read(Path(path).expanduser(), text("namespace"), rewrites, substitute)

    logging.getLogger("rtdp_planner").addHandler(launch_config.get_screen_handler())
    files = [read(text(name)) for name in ("nav2_params_file", "params_file") if text(name)]
    if not files:
        files = [read(Path(get_package_share_directory("nav2_bringup"), "params/nav2_params.yaml"))]
    stack = plan_stack(
        *files,
        drive=flag("drive"),
        stamped=flag("enable_stamped_cmd_vel"),
        distribution=os.environ.get("ROS_DISTRO", ""),
        use_sim_time=flag("use_sim_time"),
        autostart=flag("autostart"),
        use_respawn=flag("use_respawn"),
        graph=text("graph"),
    )
    folder = TemporaryDirectory(prefix="rtdp_nav2_")
    ours, theirs = Path(folder.name, "planner.yaml"), Path(folder.name, "nav2.yaml")
    ours.write_text(dump(stack.planner_sections))
    theirs.write_text(dump(stack.nav2_sections))

    def node(server):
        return Node(
            package=server.package,
            executable=server.executable,
            name=server.name if server.name == MANAGER else None,
            namespace=files[0].namespace or None,
            parameters=[ours if server.name == PLANNER else theirs],
            remappings=server.remappings,
            ros_arguments=["--log-level", text("log_level")],
            respawn=flag("use_respawn") and server.name != MANAGER,
            respawn_delay=2.0,
            output="screen",
        )

    manager = Server(MANAGER, "nav2_lifecycle_manager", "lifecycle_manager", [])
    cleanup = RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: folder.cleanup()))
    return [cleanup, *map(node, [*stack.servers, manager])]


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
