"""What a bag says that the robot was asked to do, and what other robots told it."""

import math
from collections.abc import Callable
from typing import Any

from rtdp_planner.calibration.bags import stamped_pose
from rtdp_planner.errors import InputError
from rtdp_planner.fleet.message import read_intent
from rtdp_planner.geometry import Pose
from rtdp_planner.mapping.messages import read_footprint, read_names, read_pose
from rtdp_planner.models.endpoints import MAX_GOALS
from rtdp_planner.navigator import Navigator
from rtdp_planner.settings.text import number

_POSE, _POSES = "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseArray"
_TEXT = "std_msgs/msg/String"
GOALS = {
    "goal_pose": _POSE,
    "move_base_simple/goal": _POSE,
    "goal_station": _TEXT,
    "nearest_stations": _TEXT,
    "nearest_poses": _POSES,
    "visit_stations": _TEXT,
    "visit_poses": _POSES,
    "rtdp_planner/status": "diagnostic_msgs/msg/DiagnosticStatus",
}
"""The topics that give goals, and their types. Actions and services show only in the status."""
ROUTES = {"plan": "nav_msgs/msg/Path"}
"""Where a bag has none of those, a goal is where a route ends."""
FOOTPRINTS = {"footprint": "geometry_msgs/msg/Polygon"}
INTENT = "visualization_msgs/msg/Marker"

_SAME_GOAL = 0.3  # metres


class Jobs:
    def __init__(self, on_map: Callable[[str, Pose], Pose]) -> None:
        self._on_map = on_map
        self._route_end = math.inf, math.inf
        self._status_goals = ""

    def give(self, navigator: Navigator, name: str, message: Any) -> None:
        """`name` is a key of one of the tables above, or `intent`."""
        frame = message.header.frame_id if hasattr(message, "header") else ""
        if name == "intent":
            intent = read_intent(message, navigator.options.map_frame)
            if intent.name != navigator.options.robot_name and (fault := navigator.hear(intent)):
                raise InputError(fault)
        elif name == "footprint":
            navigator.configure(footprint=read_footprint(message))
        elif name == "plan":
            for end in (self._on_map(frame, stamped_pose(end)) for end in message.poses[-1:]):
                if math.dist(end[:2], self._route_end) > _SAME_GOAL:
                    self._route_end = end[:2]
                    navigator.set_goal(end)
        elif name.endswith("status"):
            self._follow_status(navigator, {pair.key: pair.value for pair in message.values})
        elif name == "goal_station":
            navigator.set_goal(message.data)
        elif GOALS[name] == _POSE:
            navigator.set_goal(self._on_map(frame, stamped_pose(message)))
        else:
            places: list[Any] = (
                read_names(message.data, navigator.site.stations, MAX_GOALS)
                if GOALS[name] == _TEXT
                else [
                    self._on_map(frame, read_pose(p.position, p.orientation)) for p in message.poses
                ]
            )
            if name.startswith("visit"):
                navigator.visit(places, navigator.options.dwell_time)
            else:
                navigator.go_to_nearest(places)

    def _follow_status(self, navigator: Navigator, values: dict[str, str]) -> None:
        if (values.get("paused") == "true") != navigator.is_paused:
            (navigator.resume if navigator.is_paused else navigator.pause)()
        if values.get("reason", "").startswith("the goal was cancelled"):
            navigator.cancel()
        elif values.get("goals") != self._status_goals and values.get("goal"):
            self._status_goals, goal = values.get("goals", ""), navigator.goal
            pose = [number("the goal", word) for word in values["goal"].split()]
            known = (goal.pose, *goal.choices) if goal else ()
            if not any(math.dist(pose[:2], other[:2]) < 0.01 for other in known if pose[1:]):
                navigator.set_goal(pose)
