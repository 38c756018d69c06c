"""The parameters of the planner node."""

from dataclasses import dataclass

from rtdp_planner.settings.declare import parameter
from rtdp_planner.settings.nav2 import Nav2Settings
from rtdp_planner.settings.navigation import NavigationSettings


@dataclass(frozen=True)
class NodeSettings(Nav2Settings, NavigationSettings):
    """What the planner node listens to and what it publishes."""

    map: str = parameter("", "A map YAML; without it the node waits for the map topic")
    autostart: bool = parameter(True, "Configure and activate without a lifecycle manager")

    pose_source: str = parameter(
        "tf", "TF, or the topic that gives the robot's pose", choices=("tf", "odom", "pose")
    )
    map_frame: str = parameter("map", "The frame of the map, and of all that is published")
    base_frame: str = parameter("base_link", "The robot's frame")

    origin_yaw: str = parameter(
        "none",
        "A yaw in the origin of a map or mask is applied by RViz and ignored by AMCL. "
        "With none, such a map or mask is refused",
        choices=("none", "apply", "ignore"),
    )

    scan_topics: str = parameter(
        "",
        "LaserScan topics, with spaces between, which must all be live; without it, scan is read",
    )
    cloud_topics: str = parameter(
        "", "PointCloud2 topics, with spaces between, which must all be live"
    )
    tracks_topic: str = parameter(
        "", "A PointCloud2 topic from your own tracker, with the fields x, y, vx, vy and radius"
    )

    keepout_topic: str = parameter("", "A topic that gives the keepout mask, in place of a file")
    speed_topic: str = parameter("", "A topic that gives the speed mask, in place of a file")
    lane_topic: str = parameter("", "A topic that gives the lane mask, in place of a file")
    slip_topic: str = parameter("", "A topic that gives the slip mask, in place of a file")

    enable_stamped_cmd_vel: bool = parameter(False, "cmd_vel is TwistStamped instead of Twist")
    idle_cmd_vel: bool = parameter(
        True, "Keep publishing zero velocity without a goal, unless another node publishes cmd_vel"
    )

    navigate: bool = parameter(
        True, "Take goals from topics and navigate_to_pose; false leaves them to bt_navigator"
    )
    dwell_time: float = parameter(
        0.0, "How long the robot stands at each stop of a tour", unit="s", limits=(0.0, 86_400.0)
    )
    planner_id: str = parameter(
        "GridBased", "The names, separated by spaces, that path requests may ask for"
    )
    path_timeout: float = parameter(
        5.0, "The longest solve for each pose of a path request", unit="s", limits=(0.001, 3600.0)
    )

    arrow_count: int = parameter(
        1500, "About the most arrows that show the policy", limits=(1, 40_000)
    )
