"""This package's parameters, from what a Nav2 parameter file says about the robot."""

import json
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rtdp_planner.errors import InputError, SettingsError
from rtdp_planner.settings.files import PARAMETERS
from rtdp_planner.settings.footprint import outer_radius, parse_footprint
from rtdp_planner.settings.nav2_file import ParameterFile
from rtdp_planner.settings.text import number, read_bytes

Values = dict[str, Any]

GLOBAL_COSTMAP, LOCAL_COSTMAP = "global_costmap/global_costmap", "local_costmap/local_costmap"

# Each limit's array and index in the velocity smoother, then its names in Nav2's controllers.
_LIMITS = {
    "max_speed": (
        ("max_velocity", 0),
        ("vx_max", "max_vel_x", "desired_linear_vel", "max_linear_vel", "v_linear_max"),
    ),
    "max_turn_rate": (
        ("max_velocity", -1),
        ("wz_max", "max_vel_theta", "max_angular_vel", "v_angular_max"),
    ),
    "max_acceleration": (("max_accel", 0), ("ax_max", "acc_lim_x", "max_linear_accel")),
    "max_deceleration": (("max_decel", 0), ("ax_min", "decel_lim_x", "max_linear_decel")),
    "max_turn_acceleration": (("max_accel", -1), ("az_max", "acc_lim_theta", "max_angular_accel")),
}
# Setting one of these in our own file drops what Nav2's file gives for the others.
_REPLACES = {
    "robot_radius": "footprint",
    "keepout_mask": "keepout_info_topic",
    "keepout_topic": "keepout_info_topic",
    "speed_mask": "speed_info_topic",
    "speed_topic": "speed_info_topic",
}
_DEFAULT_LAYERS = {
    "static_layer": "StaticLayer",
    "obstacle_layer": "ObstacleLayer",
    "inflation_layer": "InflationLayer",
}
_MAX_LATTICE_BYTES = 16 * 2**20
_log = logging.getLogger(__name__)


def planner_values(file: ParameterFile, drive: bool) -> Values:
    """With `drive` the planner replaces the controller, so the local costmap counts too."""
    costmap, local = file.node(GLOBAL_COSTMAP), file.node(LOCAL_COSTMAP) if drive else {}
    try:
        values = {
            **_renamed(costmap, global_frame="map_frame", robot_base_frame="base_frame"),
            **_renamed(costmap, always_send_full_costmap="always_send_full_costmap"),
            **_body(local if _body(local) else costmap),
            **_sensors([costmap, local]),
            **_filters(costmap),
            **_planner(file.node("planner_server"), costmap),
            **_limits(file.node("velocity_smoother"), file.node("controller_server")),
            # A tree gives up on TF_ERROR, and Nav2's controller checks the pose's age for itself.
            **(_driving(file) if drive else {"pose_timeout": 2.0}),
        }
        if drive and (turn := _mppi_radius(file)) > values.get("min_turning_radius", 0.0):
            values |= {"motion": "heading", "min_turning_radius": turn}
        for layer in _layers(costmap, "InflationLayer"):
            corners = parse_footprint(values.get("footprint", ""))
            radius = outer_radius(corners) if corners else values.get("robot_radius", 0.0)
            reach = number("inflation_radius", layer.get("inflation_radius", 0.55))
            values["clearance_distance"] = round(max(reach - radius, 0.0), 6)
            values["clearance_weight"] = 2.0  # keeps about as far from walls as NavFn does
        return {name: PARAMETERS[name].check(name, value) for name, value in values.items()}
    except InputError as error:
        raise SettingsError(f"{file.path}: {error}") from error


def overridden(values: Values, own: Mapping[str, Any]) -> Values:
    """Our own file wins. Empty text in it overrides nothing, as a copy of the defaults has that."""
    own = {name: value for name, value in own.items() if value != ""}
    dropped = {
        other
        for name, other in _REPLACES.items()
        if own.get(name, PARAMETERS[name].default) != PARAMETERS[name].default
    }
    if own.get("motion", "heading") != "heading":
        dropped |= {"min_turning_radius", "allow_reverse"}
    for name, value in values.items():
        if own.get(name, value) != value:
            _log.warning("%s is %r, in place of %r from Nav2's file", name, own[name], value)
    return {name: value for name, value in values.items() if name not in dropped} | own


def topic_remappings(file: ParameterFile) -> list[tuple[str, str]]:
    """The map and speed limit topics, where the global costmap has other names for them."""
    costmap = file.node(GLOBAL_COSTMAP)
    topics = {"map": costmap.get("map_topic")}
    for layer in _layers(costmap, "StaticLayer"):
        topics["map"] = layer.get("map_topic") or topics["map"]
    for layer in _layers(costmap, "SpeedFilter"):
        topics["speed_limit"] = layer.get("speed_limit_topic")
    remappings = [(name, topic) for name, topic in topics.items() if topic and topic != name]
    return remappings + [
        ("map_updates", f"{to}_updates") for name, to in remappings if name == "map"
    ]


def unsupported_layers(file: ParameterFile) -> list[str]:
    """The global costmap's layers and filters that the planner has nothing in place of."""
    known = (*_DEFAULT_LAYERS.values(), "KeepoutFilter", "SpeedFilter")
    return [
        f"{layer['name']} ({layer['plugin']})"
        for layer in _layers(file.node(GLOBAL_COSTMAP))
        if not layer["plugin"].endswith(known) and "observation_sources" not in layer
    ]


def _under(entries: Mapping[str, Any], name: str) -> Values:
    prefix = f"{name}."
    return {key[len(prefix) :]: value for key, value in entries.items() if key.startswith(prefix)}


def _renamed(entries: Mapping[str, Any], **names: str) -> Values:
    return {ours: entries[theirs] for theirs, ours in names.items() if theirs in entries}


def _words(value: Any) -> list[str]:
    return [str(word) for word in value] if isinstance(value, list) else str(value).split()


def _layers(costmap: Values, kind: str = "") -> Iterator[Values]:
    """The parameters of each enabled layer and filter whose class name ends with `kind`."""
    names = costmap.get("plugins", [*_DEFAULT_LAYERS] if costmap else [])
    for name in _words(names) + _words(costmap.get("filters", [])):
        layer = {"name": name, "plugin": _DEFAULT_LAYERS.get(name, "")} | _under(costmap, name)
        layer["plugin"] = str(layer["plugin"])
        if layer.get("enabled", True) and layer["plugin"].endswith(kind):
            yield layer


def _body(costmap: Values) -> Values:
    if parse_footprint(str(costmap.get("footprint", ""))):
        padding = _renamed(costmap, footprint_padding="footprint_padding")
        return {"footprint": str(costmap["footprint"]), **padding}
    if "robot_radius" in costmap:
        return {"robot_radius": number("robot_radius", costmap["robot_radius"])}
    return {}


def _sensors(costmaps: list[Values]) -> Values:
    sources = [
        {"topic": name} | _under(layer, name)
        for costmap in costmaps
        for layer in _layers(costmap)
        for name in _words(layer.get("observation_sources", ""))
    ]
    sources = [source for source in sources if source.get("marking", True)]
    clouds = [source for source in sources if source.get("data_type") == "PointCloud2"]
    scans = [source for source in sources if source not in clouds]
    values: Values = {
        name: " ".join(dict.fromkeys(str(source["topic"]) for source in group))
        for name, group in (("scan_topics", scans), ("cloud_topics", clouds))
        if group
    }
    # We have one range and one band of heights for all sensors, so the widest is taken.
    for name, theirs, group, default, widest in (
        ("obstacle_range", "obstacle_max_range", sources, 2.5, max),
        ("min_obstacle_height", "min_obstacle_height", clouds, None, min),
        ("max_obstacle_height", "max_obstacle_height", clouds, None, max),
    ):
        given = [source.get(theirs, default) for source in group]
        if numbers := [number(theirs, value) for value in given if value is not None]:
            values[name] = widest(numbers)
    return values


def _filters(costmap: Values) -> Values:
    values: Values = {}
    for name, kind in (
        ("keepout_info_topic", "KeepoutFilter"),
        ("speed_info_topic", "SpeedFilter"),
    ):
        topics = {str(layer.get("filter_info_topic", "")) for layer in _layers(costmap, kind)}
        if len(topics) > 1:
            raise InputError(f"the global costmap has {len(topics)} {kind}s; merge their masks")
        if topics:
            values[name] = topics.pop()
    return values


def _planner(server: Values, costmap: Values) -> Values:
    """The first plugin's parameters hold for all of their names. The defaults are NavFn's."""
    names = _words(server.get("planner_plugins", "GridBased")) or ["GridBased"]
    plugin = _under(server, names[0])
    return {
        "planner_id": " ".join(names),
        "goal_search_radius": number("tolerance", plugin.get("tolerance", 0.5)),
        "allow_unknown": plugin.get("allow_unknown", True)
        or not costmap.get("track_unknown_space"),
        # NavFn crosses unknown cells at five times the cost of free ones.
        "unknown_weight": 5.0 if costmap.get("track_unknown_space") else 1.0,
        **_smac(plugin),
        **_renamed(plugin, max_planning_time="path_timeout"),
        **_renamed(server, allow_partial_planning="allow_partial_planning"),
    }


def _smac(plugin: Values) -> Values:
    """How the robot moves, if the plugin is one of the two that say. The defaults are Smac's."""
    kind = str(plugin.get("plugin", ""))
    if kind.endswith("Hybrid"):
        radius = number("minimum_turning_radius", plugin.get("minimum_turning_radius", 0.4))
        model = plugin.get("motion_model_for_search", "DUBIN")
        if model not in ("DUBIN", "REEDS_SHEPP"):
            raise InputError(f"motion_model_for_search is {model!r}; give DUBIN or REEDS_SHEPP")
        reverses = model == "REEDS_SHEPP"
    elif kind.endswith("Lattice"):
        path = plugin.get("lattice_filepath")
        radius = _lattice_radius(Path(str(path))) if path else 0.5
        reverses = plugin.get("allow_reverse_expansion", False)
    else:
        return {}
    return {"motion": "heading", "min_turning_radius": radius, "allow_reverse": reverses}


def _lattice_radius(path: Path) -> float:
    """Only the Ackermann primitives lack turns on the spot."""
    try:
        lattice = json.loads(read_bytes(path, _MAX_LATTICE_BYTES))["lattice_metadata"]
        return float(lattice["turning_radius"]) if lattice["motion_model"] == "ackermann" else 0.0
    except InputError as error:
        raise InputError(f"lattice_filepath is {path}: {error}") from error
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(
            f"lattice_filepath is {path}, which has no lattice_metadata with a motion_model and a "
            "turning_radius; give a file from Smac's generator"
        ) from error


def _mppi_model(file: ParameterFile) -> tuple[str, Values]:
    """Its kind and its parameters. Since Lyrical, `motion_model` names a section with a plugin."""
    controller = _controller(file.node("controller_server"))
    name = str(controller.get("motion_model", ""))
    model = _under(controller, "AckermannConstraints") | _under(controller, name)
    return str(model.get("plugin", name)).removeprefix("mppi::").removesuffix("MotionModel"), model


def _mppi_radius(file: ParameterFile) -> float:
    kind, model = _mppi_model(file)
    return number("min_turning_r", model.get("min_turning_r", 0.2)) if kind == "Ackermann" else 0.0


def _controller(server: Values) -> Values:
    """The first controller's parameters, with those of the one that a rotation shim wraps."""
    names = _words(server.get("controller_plugins", "FollowPath")) or [""]
    controller = _under(server, names[0])
    return controller | _under(controller, "primary_controller")


def _limits(smoother: Values, server: Values) -> Values:
    """The robot obeys both the controller and the smoother, so the lower limit holds."""
    values, controller = {}, _controller(server)
    for name, ((array, index), names) in _LIMITS.items():
        given = {key: controller[key] for key in names if key in controller}
        if array in smoother:
            given[array] = (_words(smoother[array]) or [""])[index]
        if limits := [limit for item in given.items() if (limit := abs(number(*item)))]:
            values[name] = min(limits)
    return values


def _driving(file: ParameterFile) -> Values:
    server, smoother = file.node("controller_server"), file.node("velocity_smoother")
    checkers = _words(server.get("goal_checker_plugins", "goal_checker")) or [""]
    tolerances = {"xy_goal_tolerance": "goal_tolerance", "yaw_goal_tolerance": "yaw_tolerance"}
    values = _renamed(_under(server, checkers[0]), **tolerances)
    # A command waits for the smoother's next cycle.
    frequency = number("smoothing_frequency", smoother.get("smoothing_frequency", 20.0))
    values["reaction_time"] = round(PARAMETERS["reaction_time"].default + 1 / max(frequency, 1), 6)
    sideways = _words(smoother.get("max_velocity", []))[1:2]
    if _mppi_model(file)[0].lower() == "omni" and sideways and number("max_velocity", sideways[0]):
        values["kinematics"] = "omnidirectional"
    return values
