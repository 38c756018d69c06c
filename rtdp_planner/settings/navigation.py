"""The parameters of the navigator."""

from dataclasses import dataclass

from rtdp_planner.settings.declare import parameter
from rtdp_planner.settings.fleet import FleetSettings
from rtdp_planner.settings.sensing import SensingSettings

_SECONDS = (0.0, 86_400.0)


@dataclass(frozen=True)
class NavigationSettings(FleetSettings, SensingSettings):
    """When the navigator plans, and when it stops the robot."""

    drive: bool = parameter(False, "Choose velocities, and publish them on cmd_vel")
    rate: float = parameter(20.0, "How often an action is published", unit="Hz", limits=(0.1, 1000))
    solve_time: float = parameter(
        0.025,
        "How long the solver runs before it reports, and takes in new poses and obstacles",
        unit="s",
        limits=(0.001, 60.0),
    )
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
        "The robot stops after this long without a costmap or a patch; 0 goes by its usual rate",
        unit="s",
        limits=_SECONDS,
    )
    require_scan: bool = parameter(
        True, "With drive, the robot moves only while a laser, a cloud or a costmap is live"
    )
    obstacle_lifetime: float = parameter(
        30.0,
        "An obstacle out of sight for this long no longer turns a new goal's route away",
        unit="s",
        limits=(0.1, 86_400.0),
    )
    wait_timeout: float = parameter(
        120.0,
        "A goal fails after this long waiting for a route, a pose or a sensor; 0 is never",
        unit="s",
        limits=_SECONDS,
    )
    blockage_file: str = parameter(
        "", "The file that keeps where the site gets blocked, and for how long, between runs"
    )
    adapt: bool = parameter(False, "Learn slip, and where it is worse, from the robot's own moves")
    adapted_mask: str = parameter("", "With adapt, the map YAML that the slip mask is saved to")
    display_rate: float = parameter(
        1.0,
        "How often at most grids, markers, the route and the risk are rebuilt during a trip",
        unit="Hz",
        limits=(0.01, 30.0),
    )
    step_delay: float = parameter(
        0.0,
        "A pause after each sweep or trial for a new goal, to watch the solve in RViz",
        unit="s",
        limits=(0.0, 60.0),
    )
