"""What the robot is asked to do: goals and tours, to pause or cancel, and to take a new shape."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from geometry_msgs.msg import Polygon, PoseArray, PoseStamped
from std_msgs.msg import String
from std_srvs.srv import Trigger

from rtdp_planner.errors import InputError
from rtdp_planner.geometry import Pose
from rtdp_planner.mapping.messages import read_footprint, read_names
from rtdp_planner.models.endpoints import MAX_GOALS, Place
from rtdp_planner.navigation.command import Goal
from rtdp_planner.ros.topics import LATCHED, NEWEST, NEWEST_LOSSY, Feed
from rtdp_planner.settings.node import NodeSettings

if TYPE_CHECKING:
    from rtdp_planner.ros.node import PlannerNode

GOAL_TOPIC = "goal_pose"

# Never latched: a restarted node must not set off for an old goal.
_PROFILES = NEWEST, NEWEST_LOSSY


class Jobs:
    def __init__(self, node: "PlannerNode") -> None:
        self._node, self._navigator = node, node.navigator
        self._services = [
            node.create_service(Trigger, f"~/{serve.__name__[1:]}", partial(_answer, serve))
            for serve in (self._cancel, self._pause, self._resume)
        ]

    def configure(self, options: NodeSettings) -> dict[str, Feed]:
        """Returns what to listen to."""
        navigator = self._navigator
        jobs: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Goal]]] = {
            GOAL_TOPIC: (PoseStamped, self._pose, navigator.set_goal),
            "goal_station": (String, lambda message: message.data, navigator.set_goal),
            "nearest_stations": (String, self._names, navigator.go_to_nearest),
            "nearest_poses": (PoseArray, self._poses, navigator.go_to_nearest),
            "visit_stations": (String, self._names, self._visit),
            "visit_poses": (PoseArray, self._poses, self._visit),
        }
        feeds = {
            topic: Feed(topic, kind, _PROFILES, partial(self._on_job, read, start))
            for topic, (kind, read, start) in jobs.items()
            if options.navigate
        }
        # A pallet that was picked up before a restart is still there.
        shape = Feed("footprint", Polygon, (LATCHED, *_PROFILES), self.on_footprint)
        return feeds | {"footprint": shape}

    def close(self) -> None:
        for service in self._services:
            self._node.destroy_service(service)

    def on_footprint(self, polygon: Polygon) -> None:
        """It sets the parameter, so the node checks it and `ros2 param get` shows it."""
        text = read_footprint(polygon)
        if text != self._navigator.settings.footprint:
            self._node.parameters.set(footprint=text)

    def _on_job(
        self, read: Callable[[Any], Any], start: Callable[[Any], Goal], message: Any
    ) -> None:
        with self._node.lock:
            if not self._node.active:
                raise InputError("the node is inactive; activate it first")
            self._node.start_job(lambda: start(read(message)))
        self._node.let_planner_answer()

    def _visit(self, stops: Sequence[Place]) -> Goal:
        return self._navigator.visit(stops, self._navigator.options.dwell_time)

    def _pose(self, message: PoseStamped) -> Pose:
        return self._node.frames.read(message, "goal")

    def _poses(self, message: PoseArray) -> list[Pose]:
        if len(message.poses) > MAX_GOALS:
            raise InputError(f"the job has {len(message.poses)} poses; give 1 to {MAX_GOALS}")
        return [self._pose(PoseStamped(header=message.header, pose=p)) for p in message.poses]

    def _names(self, message: String) -> list[str]:
        return read_names(message.data, self._navigator.site.stations, MAX_GOALS)

    def _cancel(self) -> str:
        return "the goal was cancelled" if self._node.cancel_goal() else "there was no goal"

    def _pause(self) -> str:
        with self._node.lock:
            self._navigator.pause()
            self._node.step_if_needed()
        return "the robot is paused"

    def _resume(self) -> str:
        with self._node.lock:
            was_paused = self._navigator.is_paused
            self._navigator.resume()
            self._node.step_if_needed()
        return "the robot has resumed" if was_paused else "the robot was not paused"


def _answer(serve: Callable[[], str], *_: object) -> Trigger.Response:
    return Trigger.Response(success=True, message=serve())
