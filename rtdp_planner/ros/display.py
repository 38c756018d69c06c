"""Publishes the large messages: only on change, only to subscribers, and off the control path."""

import math
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import Any

import numpy as np
from nav_msgs.msg import Path
from rclpy.node import Node
from rclpy.time import Time
from std_msgs.msg import Header

from rtdp_planner.errors import PlannerError
from rtdp_planner.geometry import Pose
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.plan import Plan
from rtdp_planner.ros import wire
from rtdp_planner.ros.annex import Annex
from rtdp_planner.ros.backend import Backend
from rtdp_planner.ros.clock import header
from rtdp_planner.ros.paths import with_yaws
from rtdp_planner.ros.turn import Turn
from rtdp_planner.ros.views import VIEWS, Source
from rtdp_planner.ros.worker import Worker
from rtdp_planner.ros.world import World

_UNREAD_PERIOD = 0.25  # seconds between looks for a first subscriber

Taken = tuple[OccupancyMap, dict[str, tuple[Any, ...]]]


@dataclass
class _Topic:
    publisher: Any
    build: Callable[..., Any]
    subscribers: int = 0
    version: object = None
    """Of the planner, when it was last looked at."""
    digest: object = None
    """Of the last message. A new version often leaves a view as it was."""


class Display:
    """Arrays are copied on the planner's thread, and become messages on a thread of their own."""

    def __init__(self, node: Node, turn: Turn, world: World, backend: Backend) -> None:
        self._node, self._turn, self._world, self._backend = node, turn, world, backend
        self._builder, self._annex = Worker(turn, "display"), Annex(node)
        self._topics = {
            name: _Topic(self._annex.advertise(view.kind, f"~/{name}"), view.build)
            for name, view in VIEWS.items()
        }
        self._topics["plan"] = _Topic(self._annex.advertise(Path, "~/plan"), _route)
        self._route: tuple[Any, float] = np.empty((0, 2)), 0.0
        self._milestone: object = None
        self._plans = 0
        self._busy = self._closed = False
        self._looked_at = self._unread_until = -math.inf

    def hold(self) -> None:
        """A solve begins. Its first action comes before any picture."""
        self._looked_at = monotonic()

    def show(self, plan: Plan | None, goal: Pose) -> None:
        """Note the latest plan. The end of a solve, or of a route, is shown without delay."""
        self._route = (plan.path if plan else np.empty((0, 2))), goal[2]
        self._plans += bool(plan or self._milestone)
        milestone = plan and (goal, plan.status)
        if milestone != self._milestone and not (plan and plan.status == "not_converged"):
            self._looked_at = -math.inf
        self._milestone = milestone

    def refresh(self) -> None:
        """Bring the topics that someone reads up to date, if it is time."""
        if monotonic() < self._unread_until or self._busy:
            return
        if self._backend.preparing or self._backend.fault or self._world.is_new:
            return
        timely = monotonic() - self._looked_at >= 1 / self._world.options.display_rate
        names, changes = [], {"map": 0, "plan": self._plans, "visited": self._plans}
        changes["passage"] = self._backend.engine.outlook.count
        for name, topic in self._topics.items():
            version = self._backend.edits, changes.get(name, self._backend.engine.revision)
            before, topic.subscribers = topic.subscribers, topic.publisher.get_subscription_count()
            if topic.subscribers > before:  # a volatile subscriber is not sent the latched message
                topic.version = topic.digest = None
            wanted = topic.subscribers and (self._plans or name == "map")
            if wanted and version != topic.version and (timely or topic.version is None):
                topic.version = version
                names.append(name)
        if names:
            self._busy, self._looked_at = True, monotonic()
            self._backend.worker.submit(partial(self._take, names), self._taken)
        elif not any(topic.subscribers for topic in self._topics.values()):
            self._unread_until = monotonic() + _UNREAD_PERIOD

    def publish_now(self) -> None:
        """On the planner's thread, in the middle of a slowed solve."""
        names = [name for name in VIEWS if self._topics[name].publisher.get_subscription_count()]
        self._publish(self._take(names))

    def close(self) -> None:
        self._closed = True
        self._builder.close()
        self._annex.close()

    def _take(self, names: Iterable[str]) -> Taken:
        engine = self._backend.engine
        source = Source(engine.planner, self._world.options.arrow_count, engine.outlook.risk)
        arrays = {
            name: VIEWS[name].take(source) if name in VIEWS else self._route for name in names
        }
        return source.planner.grid, arrays

    def _taken(self, future: "Future[Taken]") -> None:
        if future.exception():
            self._done(future)
        else:
            self._builder.submit(partial(self._publish, future.result()), self._done)

    def _done(self, future: "Future[Any]") -> None:
        self._busy = False
        if (error := future.exception()) and not isinstance(error, PlannerError):
            self._node.get_logger().error(f"cannot draw: {error!r}", throttle_duration_sec=5.0)

    def _publish(self, taken: Taken) -> None:
        """Send what differs from the last messages. Each takes a turn, so commands go between."""
        (grid, arrays), frame = taken, self._world.options.map_frame
        for name, lazy in arrays.items():
            topic, parts = self._topics[name], [part() if callable(part) else part for part in lazy]
            sums = [zlib.crc32(np.ascontiguousarray(part).data) for part in parts]
            if (digest := (frame, grid.geometry, sums)) != topic.digest:
                topic.digest = digest
                message = topic.build(header(self._node, frame), grid, *parts)
                with self._turn:
                    if not self._closed:
                        topic.publisher.publish(message)


def _route(stamp: Header, grid: OccupancyMap, path: Any, goal_yaw: float) -> bytes:
    nanoseconds = Time.from_msg(stamp.stamp).nanoseconds
    return wire.path(nanoseconds, stamp.frame_id, with_yaws(path, goal_yaw))
