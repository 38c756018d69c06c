"""Stands in for a warehouse's own system: it sends each idle robot to a free station."""

from collections.abc import Sequence
from functools import partial
from random import Random
from time import monotonic

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node
from std_msgs.msg import String

from rtdp_planner.ros.convert import read_status
from rtdp_planner.ros.topics import LATCHED, STREAM, Feed, advertise

_RETRY = 2.0  # seconds between two goals for one robot, at least


class Dispatcher:
    """The robots start at the first stations, in order."""

    def __init__(
        self, node: Node, names: Sequence[str], stations: Sequence[str], seed: int
    ) -> None:
        self._stations, self._random = stations, Random(seed)
        self._taken = dict(zip(names, stations, strict=False))
        self._sent_at = dict.fromkeys(names, monotonic())
        self._goals = {
            name: advertise(node, String, f"{name}/goal_station", STREAM) for name in names
        }
        self.feeds = {
            f"{name} status": Feed(
                f"{name}/rtdp_planner/status",
                DiagnosticStatus,
                (LATCHED,),
                partial(self._on_status, name),
            )
            for name in names
        }

    def _on_status(self, name: str, message: DiagnosticStatus) -> None:
        status = read_status(message)
        has_ended = status["state"] in ("arrived", "failed")
        is_idle = has_ended or status.get("reason", "").startswith("there is no goal;")
        free = [station for station in self._stations if station not in self._taken.values()]
        if is_idle and free and monotonic() - self._sent_at[name] > _RETRY:
            self._taken[name], self._sent_at[name] = self._random.choice(free), monotonic()
            self._goals[name].publish(String(data=self._taken[name]))
