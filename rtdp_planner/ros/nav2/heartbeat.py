"""The node's end of the bond that Nav2's lifecycle manager watches."""

import uuid
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from rtdp_planner.ros.clock import header
from rtdp_planner.ros.topics import STREAM, advertise

_PERIOD, _TIMEOUT = 0.1, 4.0  # seconds, as in Nav2's servers


class Heartbeat:
    """Beats from the executor, so that the manager notices if that hangs.

    Like Nav2's own servers it beats on wall time, and never gives up on the manager. bondpy would
    beat from a thread, and leaves dead subscriptions in the node when it closes.
    """

    def __init__(self, node: Node, kind: Any) -> None:
        self._node, self._kind = node, kind
        self._publisher = advertise(node, kind, "bond", STREAM)
        self._timer = None
        self._instance = ""

    def start(self) -> None:
        self._instance = str(uuid.uuid4())
        clock = Clock(clock_type=ClockType.STEADY_TIME)
        self._timer = self._node.create_timer(_PERIOD, lambda: self._beat(True), clock=clock)

    def stop(self) -> None:
        if self._timer:
            self._node.destroy_timer(self._timer)
            self._timer = None
            self._beat(False)

    def close(self) -> None:
        self._node.destroy_publisher(self._publisher)

    def _beat(self, active: bool) -> None:
        message = self._kind(header=header(self._node, ""), active=active)
        message.id, message.instance_id = self._node.get_name(), self._instance
        message.heartbeat_period, message.heartbeat_timeout = _PERIOD, _TIMEOUT
        self._publisher.publish(message)
