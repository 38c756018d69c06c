"""The parameters of the node's interface to Nav2."""

from dataclasses import dataclass

from rtdp_planner.settings.declare import Group, parameter


@dataclass(frozen=True)
class Nav2Settings(Group):
    """What the node offers to Nav2's clients, and takes from its costmap filters."""

    replace_planner_server: bool = parameter(
        False, "Also serve is_path_valid, speed_limit and the global costmap, as Nav2's server does"
    )
    always_send_full_costmap: bool = parameter(
        True, "Publish the whole global costmap on each change; false publishes patches"
    )
    allow_partial_planning: bool = parameter(
        False, "compute_path_through_poses ends at the last pose that it can reach, and succeeds"
    )
    keepout_info_topic: str = parameter("", "A costmap filter's info topic that sets keepout_topic")
    speed_info_topic: str = parameter(
        "", "A costmap filter's info topic that sets speed_topic, and what the mask's values mean"
    )
