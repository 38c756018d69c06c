"""The parameters of lasers, point clouds and tracking."""

from dataclasses import dataclass

from rtdp_planner.settings.declare import Group, parameter

_SECONDS = (0.0, 86_400.0)


@dataclass(frozen=True)
class SensingSettings(Group):
    """What the sensors' readings mean."""

    scan_timeout: float = parameter(
        1.0,
        "The robot stops once a laser that it has heard is this long silent; 0 is never",
        unit="s",
        limits=_SECONDS,
    )
    obstacle_range: float = parameter(
        5.0, "Echoes from further away mark nothing", unit="m", limits=(0.1, 100.0)
    )
