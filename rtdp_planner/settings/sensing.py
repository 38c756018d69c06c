"""The parameters of lasers, point clouds and tracking."""

from dataclasses import dataclass

from rtdp_planner.errors import SettingsError
from rtdp_planner.settings.declare import Group, parameter

_SECONDS = (0.0, 86_400.0)
_HEIGHTS = (-10.0, 100.0)


@dataclass(frozen=True)
class SensingSettings(Group):
    """What the sensors' readings mean."""

    scan_timeout: float = parameter(
        1.0,
        "The robot stops once any laser or cloud has said nothing for this long; 0 is never",
        unit="s",
        limits=_SECONDS,
    )
    obstacle_range: float = parameter(
        5.0, "Echoes from further away mark nothing", unit="m", limits=(0.1, 100.0)
    )
    min_obstacle_height: float = parameter(
        0.05, "A cloud's points below this are floor", unit="m", limits=_HEIGHTS
    )
    max_obstacle_height: float = parameter(
        2.0, "The robot passes under a cloud's points above this", unit="m", limits=_HEIGHTS
    )
    wall_tolerance: float = parameter(
        0.075, "Echoes this near a mapped obstacle mark nothing", unit="m", limits=(0.0, 0.5)
    )
    tracking_range: float = parameter(
        8.0,
        "Movers are found this far from a sensor; 0 leaves tracking to your own tracker",
        unit="m",
        limits=(0.0, 30.0),
    )
    mover_radius: float = parameter(
        0.25,
        "The least radius of a tracked mover, since a low laser sees only a person's legs",
        unit="m",
        limits=(0.0, 2.0),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_obstacle_height >= self.max_obstacle_height:
            raise SettingsError(
                f"min_obstacle_height is {self.min_obstacle_height:g}; "
                f"set it below max_obstacle_height, {self.max_obstacle_height:g}"
            )
