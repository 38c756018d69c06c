"""Publishes the large messages: only on change, only to subscribers, and on its own thread."""

import math
import threading
import zlib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, Future
from concurrent.futures import TimeoutError as FutureTimeoutError
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import TYPE_CHECKING, Any

import numpy as np
from nav_msgs.msg import Path
from rclpy.context import Context
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile
from visualization_msgs.msg import MarkerArray

from rtdp_planner.errors import PlannerError
from rtdp_planner.geometry import Pose
from rtdp_planner.navigation.command import Command
from rtdp_planner.plan import Plan, with_headings
from rtdp_planner.planner import Planner
from rtdp_planner.ros.clock import header, now
from rtdp_planner.ros.outputs import cdr
from rtdp_planner.ros.outputs.motion import tracks_message, trials_message
from rtdp_planner.ros.outputs.site import site_message
from rtdp_planner.ros.outputs.views import VIEWS, Snapshot
from rtdp_planner.ros.topics import LATCHED, advertise

if TYPE_CHECKING:
    from rtdp_planner.ros.node import PlannerNode

_PERIOD, _UNREAD_PERIOD = 0.1, 0.25  # seconds between looks, with and without a subscriber
_NO_POSES = np.empty((0, 3))
_MOTION = {
    "tracks": (MarkerArray, tracks_message),
    "trials": (MarkerArray, lambda stamp, *trials: trials_message(stamp, trials)),
    "trajectory": (Path, cdr.path),
}


@dataclass
class _Topic:
    publisher: Publisher
    subscribers: int = 0
    version: object = None
    """Of the planner, when it was last looked at."""
    digest: object = None
    """Of the last message. A new version often leaves a view as it was."""


class Display:
    """Arrays are copied on the planning thread, and become messages here, without the lock.

    They are sent by a second node in a DDS participant of its own. Fast DDS gives a participant
    half a megabyte of shared memory for all that it sends. A larger grid would overwrite commands
    that have yet to be read, and those would be sent again some tenths of a second late.
    """

    def __init__(self, owner: "PlannerNode") -> None:
        self.tasks: list[Callable[[], None]] = []
        """Called on the display's thread several times a second."""
        self._owner, self._navigator, self._context = owner, owner.navigator, Context()
        self._context.init(initialize_logging=False, domain_id=owner.context.get_domain_id())
        self._node = Node(
            f"{owner.get_name()}_display",
            namespace=owner.get_namespace(),
            context=self._context,
            use_global_arguments=False,
            enable_rosout=False,
            start_parameter_services=False,
            parameter_overrides=[Parameter("start_type_description_service", value=False)],
        )
        kinds = {name: entry[0] for name, entry in (VIEWS | _MOTION).items()}
        kinds |= {"plan": Path, "site": MarkerArray}
        self._topics = {
            name: _Topic(self.advertise(kind, f"~/{name}")) for name, kind in kinds.items()
        }
        self._route: tuple[Plan | None, float | None] = None, None
        self._milestone: object = None
        self._plans, self._of_request, self._drawn_at = 0, False, -math.inf
        self._open, self._wake = True, threading.Event()
        threading.Thread(target=self._run, name="display", daemon=True).start()

    def advertise(self, kind: type, topic: str, qos: QoSProfile = LATCHED) -> Publisher:
        """A publisher for large messages, named and remapped as the planner node's would be."""
        return advertise(self._node, kind, self._owner.resolve_topic_name(topic), qos)

    def hold(self) -> None:
        """A solve begins. Its first action comes before any picture."""
        self._drawn_at = monotonic()

    def show(self, command: Command, goal: Sequence[float], of_request: bool = False) -> None:
        """Note the latest plan. The end of a solve, or of a route, is shown without delay."""
        plan, self._of_request = command.plan, of_request
        self._route = plan, goal[2] if len(goal) > 2 else None
        self._plans += bool(plan or command.step or self._milestone)
        milestone = command.step or (plan and (goal, plan.status))
        if milestone != self._milestone and not (plan and plan.status == "not_converged"):
            self._drawn_at = -math.inf
            if any(topic.subscribers for topic in self._topics.values()):
                self._wake.set()
        self._milestone = milestone

    def show_path(self, command: Command, goal: Pose) -> None:
        """Note the answer to a path request. A trip's own plan comes first."""
        with self._owner.lock:
            if self._navigator.goal is None:
                self.show(command, goal, of_request=True)

    def close(self) -> None:
        self._open = False
        self._wake.set()

    def _run(self) -> None:
        while self._open:
            self._wake.clear()
            read = self._read_topics()
            self._draw_motion([name for name in read if name in _MOTION])
            self._draw_plan([name for name in read if name in VIEWS or name == "plan"])
            if "site" in read:
                self._draw_site()
            for task in list(self.tasks):
                task()
            if self._open:
                self._wake.wait(_PERIOD if read else _UNREAD_PERIOD)
        self._node.destroy_node()
        self._context.shutdown()
        self._context.destroy()

    def _read_topics(self) -> list[str]:
        for topic in self._topics.values():
            before, topic.subscribers = topic.subscribers, topic.publisher.get_subscription_count()
            if topic.subscribers > before:  # a volatile subscriber is not sent the latched message
                topic.version = topic.digest = None
        return [name for name, topic in self._topics.items() if topic.subscribers]

    def _draw_motion(self, names: Iterable[str]) -> None:
        for name in names:
            with self._owner.lock:
                if name == "tracks":
                    parts = [self._navigator.tracks(now(self._owner))]
                elif name == "trials":
                    parts = self._navigator.trials() if self._navigator.goal else []
                else:
                    poses = self._owner.command.trajectory
                    parts = [_NO_POSES if poses is None else poses]
            self._send(name, _MOTION[name][1], parts)

    def _draw_site(self) -> None:
        topic, site, frame = (
            self._topics["site"],
            self._navigator.site,
            self._navigator.options.map_frame,
        )
        if topic.version != (site, frame):
            topic.version = site, frame
            topic.publisher.publish(site_message(header(self._owner, frame), site))

    def _draw_plan(self, names: list[str]) -> None:
        if not names:
            return
        navigator = self._navigator
        with self._owner.lock:
            versions = {name: self._version(name) for name in self._due(names)}
            (plan, yaw), risk, of_request = self._route, navigator.risk, self._of_request
            views = [name for name in versions if name in VIEWS]

            def take(planner: Planner) -> tuple[Any, dict[str, tuple[Any, ...]]]:
                planner = navigator.path_planner if of_request else planner
                snapshot = Snapshot(planner, navigator.options.arrow_count, risk)
                return planner.grid, {name: VIEWS[name].take(snapshot) for name in views}

            future = navigator.call(take) if views and self._open else None
            if versions:
                self._drawn_at = monotonic()
        if "plan" in versions:
            self._topics["plan"].version = versions["plan"]
            self._send("plan", cdr.path, [with_headings(plan.path, yaw) if plan else _NO_POSES])
        if taken := future and self._result(future):
            grid, arrays = taken
            for name in views:
                self._topics[name].version = versions[name]
                parts = [part() if callable(part) else part for part in arrays[name]]
                self._send(name, VIEWS[name].build, parts, grid)

    def _due(self, names: list[str]) -> Iterable[str]:
        timely = monotonic() - self._drawn_at >= 1 / self._navigator.options.display_rate
        for name in names:
            old = self._topics[name].version
            exists = self._plans or (name in VIEWS and VIEWS[name].of_map)
            if exists and (old is None or (timely and old != self._version(name))):
                yield name

    def _version(self, name: str) -> object:
        navigator = self._navigator
        world = navigator.world_version, navigator.options.map_frame
        if name in ("speed_zones", "lanes"):
            return world
        if name == "passage":
            return world, id(navigator.risk)
        if name in ("plan", "visited") or (self._of_request and name != "map"):
            return world, self._plans
        with suppress(PlannerError):  # there is no planner
            return world, navigator.goal_count, navigator.planner.revision
        return world

    def _result(self, future: "Future[Any]") -> Any:
        """None if there is no usable map, or if the display closes first."""
        while self._open:
            try:
                return future.result(_UNREAD_PERIOD)
            except FutureTimeoutError:
                continue
            except (PlannerError, CancelledError):
                break
        return None

    def _send(self, name: str, build: Callable[..., Any], parts: list[Any], *grid: Any) -> None:
        topic, frame = self._topics[name], self._navigator.options.map_frame
        sums = [zlib.crc32(np.ascontiguousarray(part).tobytes()) for part in parts]
        if (digest := (frame, [item.geometry for item in grid], sums)) != topic.digest:
            topic.digest = digest
            topic.publisher.publish(build(header(self._owner, frame), *grid, *parts))
