"""The parameters of the simulator node."""

from dataclasses import dataclass

from rtdp_planner.settings.declare import Group, parameter

_METRES = (-1e8, 1e8)


@dataclass(frozen=True)
class SimulatorSettings(Group):
    """The simulated robot. Its size comes from `Settings`, and its inertia from `DriveSettings`."""

    map: str = parameter("", "The map YAML of the true world; without it, the bundled warehouse")
    start_x: float = parameter(29.5, "Where the robot starts", unit="m", limits=_METRES)
    start_y: float = parameter(3.0, "See start_x", unit="m", limits=_METRES)
    start_yaw: float = parameter(1.57, "See start_x", unit="rad", limits=(-7.0, 7.0))
    robots: int = parameter(
        0,
        "A fleet of so many, in the namespaces robot1, robot2 and so on, which start at the "
        "site's first stations; 0 is one robot in the node's own namespace",
        limits=(0, 50),
    )
    dispatch: bool = parameter(False, "Send each idle robot of a fleet to a free station")
    real_time_factor: float = parameter(
        0.0,
        "Publish /clock at up to this many times real time, waiting for each planner's command; "
        "0 follows the node's own clock",
        limits=(0.0, 100.0),
    )
    rate: float = parameter(
        20.0, "How often the robot moves and reports its pose", unit="Hz", limits=(0.1, 1000)
    )
    drive: bool = parameter(False, "Obey cmd_vel instead of the planner's actions")
    enable_stamped_cmd_vel: bool = parameter(False, "cmd_vel is TwistStamped instead of Twist")
    noise: float = parameter(
        0.02, "The drift after a metre on cmd_vel, in metres and radians", limits=(0.0, 1.0)
    )
    base_delay: float = parameter(
        0.05, "The time from cmd_vel to the wheels", unit="s", limits=(0.0, 2.0)
    )
    base_deadband: float = parameter(
        0.005, "The base ignores speeds below this", unit="m/s", limits=(0.0, 10.0)
    )
    base_turn_deadband: float = parameter(
        0.01, "The base ignores turning speeds below this", unit="rad/s", limits=(0.0, 10.0)
    )
    scan_rate: float = parameter(10.0, "The laser's rate; 0 is none", unit="Hz", limits=(0, 100))
    obstacles: str = parameter(
        "",
        "Boxes that the map lacks, parted by semicolons: x y width height in metres, "
        "then optionally the seconds at which each comes and goes",
    )
    doors: str = parameter(
        "",
        "Doors, parted by semicolons: x y of each end in metres, "
        "then the seconds for which it is shut, and then open, over and over",
    )
    people: str = parameter(
        "",
        "Routes that people walk to and fro, parted by semicolons: x y x y ... in metres. "
        "demo is the demo's people, with drive on the bundled warehouse",
    )
    people_speed: float = parameter(1.1, "How fast they walk", unit="m/s", limits=(0.05, 10.0))
    map_frame: str = parameter("map", "The frame of the map")
    odom_frame: str = parameter(
        "odom", "The frame of the odometry, which never drifts from the map"
    )
    base_frame: str = parameter("base_link", "The robot's frame")
