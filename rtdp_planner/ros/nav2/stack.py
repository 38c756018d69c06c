"""Which of Nav2's servers run beside the planner, and with what parameters. It needs no ROS."""

import logging
from dataclasses import dataclass
from typing import Any, NamedTuple

from rtdp_planner.errors import SettingsError
from rtdp_planner.settings.nav2_file import ParameterFile
from rtdp_planner.settings.nav2_values import (
    overridden,
    planner_values,
    topic_remappings,
    unsupported_layers,
)

PLANNER = "rtdp_planner"
MANAGER = "lifecycle_manager_navigation"

# In Nav2's order of activation: each server's name, package and executable.
_SERVERS = (
    ("controller_server", "nav2_controller", "controller_server"),
    ("smoother_server", "nav2_smoother", "smoother_server"),
    (PLANNER, "rtdp_planner", "planner_node"),
    ("route_server", "nav2_route", "route_server"),
    ("behavior_server", "nav2_behaviors", "behavior_server"),
    ("velocity_smoother", "nav2_velocity_smoother", "velocity_smoother"),
    ("collision_monitor", "nav2_collision_monitor", "collision_monitor"),
    ("bt_navigator", "nav2_bt_navigator", "bt_navigator"),
    ("waypoint_follower", "nav2_waypoint_follower", "waypoint_follower"),
    ("docking_server", "opennav_docking", "opennav_docking"),
    ("following_server", "opennav_following", "opennav_following"),
)
# Not every distribution has these, so they start only if the file has a section for them.
_OPTIONAL = {"route_server", "collision_monitor", "docking_server", "following_server"}
_INTO_SMOOTHER = {"controller_server", PLANNER, "behavior_server", "velocity_smoother"}
# Milliseconds for a request to be acknowledged. Nav2's 20 is too short for a Python node,
# above all while it compiles.
_LEAST_TIMEOUTS = {"default_server_timeout": 2000, "default_cancel_timeout": 2000}
_FOOTPRINT = "local_costmap/published_footprint"
_log = logging.getLogger(__name__)


class Server(NamedTuple):
    name: str
    package: str
    executable: str
    remappings: list[tuple[str, str]]


@dataclass(frozen=True)
class Stack:
    """The nodes to start, and the sections of their two parameter files."""

    servers: list[Server]
    nav2_sections: dict[str, dict[str, Any]]
    planner_sections: dict[str, dict[str, Any]]


def plan_stack(
    nav2: ParameterFile,
    own: ParameterFile | None = None,
    *,
    drive: bool = False,
    stamped: bool | None = None,
    distribution: str = "",
    use_sim_time: bool = False,
    autostart: bool = True,
    use_respawn: bool = False,
    graph: str = "",
) -> Stack:
    """`stamped` overrides the files. `own` is the planner's own parameter file."""
    if not nav2.names("controller_server"):
        raise SettingsError(
            f"{nav2.path} has no parameters for {nav2.namespace}/controller_server; give your "
            "Nav2 parameter file as nav2_params_file"
        )
    given = nav2.node(PLANNER, wildcards=False) | (own.node(PLANNER) if own else {})
    if own and not own.node(PLANNER):
        raise SettingsError(f"{own.path} has no parameters for {PLANNER}; head them with /**")
    if stamped is None:
        # A mismatch is silent, so the smoother's choice holds whatever our own file says.
        usual = distribution not in ("humble", "iron", "jazzy")
        stamped = nav2.node("velocity_smoother").get("enable_stamped_cmd_vel", usual)
    planner = overridden(planner_values(nav2, drive), given) | {
        "autostart": False,
        "drive": drive,
        "navigate": drive,
        "idle_cmd_vel": False,
        "replace_planner_server": True,
        "enable_stamped_cmd_vel": stamped,
        "use_sim_time": use_sim_time,
    }
    for layer in unsupported_layers(nav2):
        _log.warning("the global costmap's %s has no effect on the planner", layer)

    # With `drive` the controller server stays, idle: the collision monitor takes the robot's shape
    # from its local costmap, and behaviours and docking check against that costmap.
    absent = {name for name in _OPTIONAL if not nav2.names(name)}
    if drive:
        absent.add("bt_navigator")
    if distribution >= "lyrical":  # its stock file has no section for this one
        absent.discard("following_server")
    servers = [
        Server(name, package, executable, _remappings(name, nav2, "collision_monitor" in absent))
        for name, package, executable in _SERVERS
        if name not in absent
    ]
    navigator = nav2.node("bt_navigator")
    changes: dict[str, dict[str, Any]] = {
        "bt_navigator": {
            name: least
            for name, least in _LEAST_TIMEOUTS.items()
            if not (isinstance(navigator.get(name), int) and navigator[name] > least)
        },
        "collision_monitor": {
            "cmd_vel_in_topic": "cmd_vel_smoothed",
            "cmd_vel_out_topic": nav2.node("collision_monitor").get("cmd_vel_out_topic", "cmd_vel"),
        },
        "route_server": {"graph_filepath": graph} if graph else {},
        MANAGER: {"autostart": autostart, "node_names": [server.name for server in servers]},
    }
    if use_sim_time and not (use_respawn or "bond_timeout" in nav2.node(MANAGER)):
        # In a pause the collision monitor waits for a transform on the clock that has stopped. Its
        # heartbeat stops too, and the manager would take every node down.
        changes[MANAGER]["bond_timeout"] = 0.0
    sections = {"/**": {}, **nav2.sections}
    sections["/**"] = sections["/**"] | {"use_sim_time": use_sim_time}
    for name, values in changes.items():
        full_name = f"{nav2.namespace}/{name}"
        sections[full_name] = sections.pop(full_name, {}) | values
    return Stack(servers, sections, {"/**": planner})


def _remappings(name: str, nav2: ParameterFile, unmonitored: bool) -> list[tuple[str, str]]:
    remappings = [("/tf", "tf"), ("/tf_static", "tf_static")]
    if name in _INTO_SMOOTHER:
        remappings.append(("cmd_vel", "cmd_vel_nav"))
    if name == "velocity_smoother" and unmonitored:
        remappings.append(("cmd_vel_smoothed", "cmd_vel"))
    if name == "collision_monitor":
        # Jazzy's stock file has this name outside the namespace, where nothing publishes it.
        remappings.append((f"/{_FOOTPRINT}", _FOOTPRINT))
    if name == PLANNER:
        remappings += [("~/plan", "plan"), *topic_remappings(nav2)]
    return remappings
