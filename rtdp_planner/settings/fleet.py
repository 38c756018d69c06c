"""The parameters of a robot that shares its floor with others."""

from dataclasses import dataclass

from rtdp_planner.errors import SettingsError
from rtdp_planner.settings.declare import Group, parameter

MAX_NAME = 64


@dataclass(frozen=True)
class FleetSettings(Group):
    """Who the robot is, and where it talks."""

    robot_name: str = parameter(
        "", "Who this robot is to the others; without it, the node uses its namespace"
    )
    fleet_topic: str = parameter(
        "", "The topic on which robots share their intents, such as /fleet; one for each floor"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.robot_name) > MAX_NAME or not self.robot_name.isprintable():
            raise SettingsError(
                f"robot_name is {self.robot_name[:80]!r}; "
                f"set it to at most {MAX_NAME} printable characters"
            )
