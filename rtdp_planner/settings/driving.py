"""The parameters of the follower, which turns plans into velocities."""

from dataclasses import dataclass

from rtdp_planner.settings.declare import Group, parameter


@dataclass(frozen=True)
class DriveSettings(Group):
    """How the base moves. Its top speeds are in `Settings`, because they also price routes."""

    kinematics: str = parameter(
        "differential",
        "Whether the base can also move sideways",
        choices=("differential", "omnidirectional"),
    )
    max_acceleration: float = parameter(
        0.5, "How fast the robot gains speed", unit="m/s^2", limits=(0.01, 20.0)
    )
    max_deceleration: float = parameter(
        1.0,
        "How hard the robot can brake when loaded",
        unit="m/s^2",
        limits=(0.05, 20.0),
        magnitude=True,
    )
    max_turn_acceleration: float = parameter(
        3.0, "How fast the turning speed changes", unit="rad/s^2", limits=(0.05, 50.0)
    )
    steering_time: float = parameter(
        1.0,
        "With min_turning_radius, how long steering takes from straight ahead to full lock",
        unit="s",
        limits=(0.05, 10.0),
    )
    reaction_time: float = parameter(
        0.1, "The delay from a command to the wheels obeying it", unit="s", limits=(0.0, 2.0)
    )
    lookahead: float = parameter(
        1.0,
        "Over how long a way the steering smooths the steps of the grid",
        unit="m",
        limits=(0.05, 5),
    )
    creep_speed: float = parameter(
        0.1,
        "The speed right beside an obstacle, and when leaving inflation or a keepout zone",
        unit="m/s",
        limits=(0.01, 10.0),
    )
    route_hysteresis: float = parameter(
        0.5,
        "A longer detour round a sensed obstacle is weighed against waiting; 0 never waits",
        unit="m",
        limits=(0.0, 100.0),
    )
    control_backups: int = parameter(
        4000, "The most backups that RTDP makes to choose one velocity", limits=(1, 100_000)
    )
    final_heading: bool = parameter(True, "Turn to the goal's yaw on arrival")
