"""The parameters of the two ROS nodes."""

from dataclasses import dataclass

from rtdp_planner.settings.declare import Group, parameter

_SECONDS = (0.0, 86_400.0)
_METRES = (-1e8, 1e8)


@dataclass(frozen=True)
class NodeSettings(Group):
    """What the planner node listens to, when it stops the robot, and what it publishes."""

    map: str = parameter("", "A map YAML; without it the node waits for the map topic")
    autostart: bool = parameter(True, "Configure and activate without a lifecycle manager")
    rate: float = parameter(20.0, "How often an action is published", unit="Hz", limits=(0.1, 1000))
    solve_time: float = parameter(
        0.025,
        "How long the solver runs before it reports, and takes in new poses and obstacles",
        unit="s",
        limits=(0.001, 60.0),
    )

    pose_source: str = parameter(
        "tf", "TF, or the topic that gives the robot's pose", choices=("tf", "odom", "pose")
    )
    map_frame: str = parameter("map", "The frame of the map, and of all that is published")
    base_frame: str = parameter("base_link", "The robot's frame")
    pose_timeout: float = parameter(
        0.5, "The robot stops once its pose is this old", unit="s", limits=(0.01, 86_400.0)
    )
    map_timeout: float = parameter(
        0.0,
        "The robot stops after this long without a map or a patch; 0 is never",
        unit="s",
        limits=_SECONDS,
    )
    costmap_timeout: float = parameter(
        0.0,
        "The robot stops after this long without a costmap or a patch; 0 is never",
        unit="s",
        limits=_SECONDS,
    )
    scan_timeout: float = parameter(
        1.0,
        "The robot stops once a laser that it has heard is this long silent; 0 is never",
        unit="s",
        limits=_SECONDS,
    )
    require_scan: bool = parameter(False, "The robot does not move before the first scan")
    obstacle_lifetime: float = parameter(
        30.0,
        "How long an obstacle is remembered out of the laser's sight",
        unit="s",
        limits=(0.1, 86_400.0),
    )
    obstacle_range: float = parameter(
        5.0, "Echoes from further away mark nothing", unit="m", limits=(0.1, 100.0)
    )
    wait_timeout: float = parameter(
        120.0,
        "A goal fails after this long waiting for a route, a pose or a sensor; 0 is never",
        unit="s",
        limits=_SECONDS,
    )

    keepout_topic: str = parameter("", "A topic that gives the keepout mask, in place of a file")
    speed_topic: str = parameter("", "A topic that gives the speed mask, in place of a file")
    lane_topic: str = parameter("", "A topic that gives the lane mask, in place of a file")
    slip_topic: str = parameter("", "A topic that gives the slip mask, in place of a file")

    adapt: bool = parameter(False, "Learn slip, and where it is worse, from the robot's own moves")
    adapted_mask: str = parameter("", "With adapt, the map YAML that the slip mask is saved to")

    drive: bool = parameter(False, "Follow the policy by publishing cmd_vel")
    enable_stamped_cmd_vel: bool = parameter(False, "cmd_vel is TwistStamped instead of Twist")
    idle_cmd_vel: bool = parameter(
        True, "Keep publishing zero velocity without a goal; false leaves cmd_vel to others"
    )

    navigate: bool = parameter(
        True, "Take goals from goal_pose and navigate_to_pose; false leaves them to bt_navigator"
    )
    planner_id: str = parameter("GridBased", "The name that compute_path_to_pose answers to")
    path_timeout: float = parameter(
        5.0, "The longest solve for compute_path_to_pose", unit="s", limits=(0.001, 3600.0)
    )

    display_rate: float = parameter(
        1.0,
        "How often at most grids, markers, the route and the risk are rebuilt during a trip",
        unit="Hz",
        limits=(0.01, 30.0),
    )
    arrow_count: int = parameter(
        1500, "About the most arrows that show the policy", limits=(1, 40_000)
    )
    step_delay: float = parameter(
        0.0,
        "A pause after each sweep or trial for a new goal, to watch the solve in RViz",
        unit="s",
        limits=(0.0, 60.0),
    )


@dataclass(frozen=True)
class SimulatorSettings(Group):
    """The simulated robot. Its size and slip come from `Settings`."""

    map: str = parameter("", "The map YAML of the true world; without it, the bundled warehouse")
    start_x: float = parameter(29.5, "Where the robot starts", unit="m", limits=_METRES)
    start_y: float = parameter(3.0, "See start_x", unit="m", limits=_METRES)
    start_yaw: float = parameter(1.57, "See start_x", unit="rad", limits=(-7.0, 7.0))
    rate: float = parameter(
        20.0, "How often the robot moves and reports its pose", unit="Hz", limits=(0.1, 1000)
    )
    drive: bool = parameter(False, "Obey cmd_vel instead of the planner's actions")
    enable_stamped_cmd_vel: bool = parameter(False, "cmd_vel is TwistStamped instead of Twist")
    noise: float = parameter(
        0.02, "The drift after a metre on cmd_vel, in metres and radians", limits=(0.0, 1.0)
    )
    scan_rate: float = parameter(10.0, "The laser's rate; 0 is none", unit="Hz", limits=(0, 100))
    obstacles: str = parameter(
        "",
        "Boxes that the map lacks, parted by semicolons: x y width height in metres, "
        "then optionally the seconds at which each comes and goes",
    )
    map_frame: str = parameter("map", "The frame of the map")
    odom_frame: str = parameter(
        "odom", "The frame of the odometry, which never drifts from the map"
    )
    base_frame: str = parameter("base_link", "The robot's frame")
