"""Nav2's navigation stack with this planner in place of its planner server.

Start localisation and the map server separately, as with Nav2's navigation_launch.py.
"""

import os
from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

CONFIG = Path(__file__).parents[1] / "config"
TF = [("/tf", "tf"), ("/tf_static", "tf_static")]
# Every velocity passes through the smoother and then the collision monitor.
INTO_SMOOTHER = [("cmd_vel", "cmd_vel_nav")]


def nodes(context):
    def flag(name):
        return IfCondition(LaunchConfiguration(name)).evaluate(context)

    def file(name):
        path = Path(LaunchConfiguration(name).perform(context)).expanduser()
        if not path.is_file():
            raise FileNotFoundError(f"{name} is {path}; give a file that exists")
        return str(path)

    def node(package, name, parameters, remappings=(), executable=None):
        return Node(
            package=package,
            executable=executable or name,
            name=name,
            namespace=LaunchConfiguration("namespace"),
            parameters=[*parameters, {"use_sim_time": flag("use_sim_time")}],
            remappings=[*TF, *remappings],
            output="screen",
        )

    drive, nav2, tree = flag("drive"), file("nav2_params_file"), str(CONFIG / "nav2_tree.xml")
    ours = {
        "autostart": False,
        "drive": drive,
        "navigate": drive,
        "idle_cmd_vel": False,
        "enable_stamped_cmd_vel": flag("enable_stamped_cmd_vel"),
    }
    navigator = {
        "default_nav_to_pose_bt_xml": tree,
        # Nav2's own tree for this cannot load without a server for compute_path_through_poses.
        "default_nav_through_poses_bt_xml": tree,
        # Milliseconds for a goal to be acknowledged. Nav2's 20 is tight for a Python node.
        "default_server_timeout": 500,
    }
    planner = [file("params_file"), ours], [*INTO_SMOOTHER, ("~/plan", "plan")], "planner_node"
    # In the order of activation, each as package, name, parameters and remappings.
    managed = [("rtdp_planner", "rtdp_planner", *planner)]
    if not drive:
        managed.append(("nav2_controller", "controller_server", [nav2], INTO_SMOOTHER))
        managed.append(("nav2_behaviors", "behavior_server", [nav2], INTO_SMOOTHER))
    managed.append(("nav2_velocity_smoother", "velocity_smoother", [nav2], INTO_SMOOTHER))
    chain = {"cmd_vel_in_topic": "cmd_vel_smoothed", "cmd_vel_out_topic": "cmd_vel"}
    managed.append(("nav2_collision_monitor", "collision_monitor", [nav2, chain]))
    if not drive:
        managed.append(("nav2_bt_navigator", "bt_navigator", [nav2, navigator]))
    manager = {"autostart": flag("autostart"), "node_names": [entry[1] for entry in managed]}
    return [
        *(node(*entry) for entry in managed),
        node(
            "nav2_lifecycle_manager",
            "lifecycle_manager_navigation",
            [manager],
            executable="lifecycle_manager",
        ),
    ]


def generate_launch_description():
    stamped = os.environ.get("ROS_DISTRO") not in ("humble", "iron", "jazzy")
    arguments = {
        "nav2_params_file": (None, "Your Nav2 parameter file, with a collision_monitor section"),
        "params_file": (str(CONFIG / "params.yaml"), "The planner's parameter file"),
        "drive": ("false", "Follow the policy, in place of Nav2's controller and navigator too"),
        "enable_stamped_cmd_vel": (str(stamped).lower(), "As Nav2's nodes have it"),
        "namespace": ("", "The robot's namespace"),
        "use_sim_time": ("false", "Take the time from /clock"),
        "autostart": ("true", "Have the lifecycle manager bring the nodes up"),
    }
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
