"""Simulated robots that share a floor and their intents, and one RViz that shows them all."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from rtdp_planner.mapping.bundled import bundled_map, bundled_site
from rtdp_planner.mapping.site import load_site
from rtdp_planner.settings.simulator import SimulatorSettings

CONFIG = Path(__file__).parents[1] / "config"
ARGUMENTS = {
    "robots": ("6", "How many. They are robot1, robot2 and so on, and start at the first stations"),
    "map": (bundled_map(), "A map YAML"),
    "site_file": (bundled_site(), "Its stations and zones"),
    "params_file": (CONFIG / "fleet.yaml", "Parameters for every node"),
    "dispatch": ("true", "Send each idle robot to a free station"),
    "people": ("", "Routes that people walk, as the simulator's parameter; demo gives eight"),
    "real_time_factor": ("1.0", "The fastest that time runs. It waits for slow planners"),
    "namespace": ("", "The namespace of the whole fleet"),
    "rviz": ("true", "Start RViz"),
}


def nodes(context):
    given = {name: LaunchConfiguration(name).perform(context) for name in ARGUMENTS}
    # launch_ros only warns of a missing file, and a planner waits for ever for its simulator.
    params_file = Path(given["params_file"]).expanduser()
    if not params_file.is_file():
        raise FileNotFoundError(f"params_file is {params_file}; give a file that exists")
    limit = SimulatorSettings.parameters()["robots"].limits[1]
    most = min(len(load_site(given["site_file"]).stations), limit)
    if not (given["robots"].isdecimal() and 1 <= int(given["robots"]) <= most):
        raise ValueError(f"robots is {given['robots']}; give 1 to {most}, one to a station")

    def parameters(**kinds):
        kinds |= {"map": str, "site_file": str}
        values = {n: ParameterValue(LaunchConfiguration(n), value_type=k) for n, k in kinds.items()}
        return [str(params_file), values | {"drive": True}]

    root = f"/{given['namespace'].strip('/')}".rstrip("/")
    clock = ("/clock", f"{root}/clock")
    ours = {"package": "rtdp_planner", "output": "screen"}
    simulator = Node(
        executable="simulator_node",
        name="rtdp_simulator",
        namespace=root,
        parameters=parameters(robots=int, dispatch=bool, people=str, real_time_factor=float),
        remappings=[clock],
        **ours,
    )
    shared = {"fleet_topic": f"{root}/fleet", "pose_source": "pose", "use_sim_time": True}
    planners = [
        Node(
            executable="planner_node",
            name="rtdp_planner",
            namespace=f"{root}/robot{number}",
            parameters=[*parameters(), shared | {"robot_name": f"robot{number}"}],
            remappings=[clock, ("/tf", "tf"), ("/tf_static", "tf_static")],
            **ours,
        )
        for number in range(1, int(given["robots"]) + 1)
    ]
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        namespace=root,
        arguments=["-d", str(CONFIG / "fleet.rviz")],
        parameters=[{"use_sim_time": True}],
        remappings=[clock, ("/tf", "robot1/tf")],
        condition=IfCondition(LaunchConfiguration("rviz")),
    )
    return [simulator, *planners, rviz]


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value=str(default), description=text)
        for name, (default, text) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
