"""The node's end of the bond that Nav2's lifecycle manager watches."""

import threading
import uuid
from typing import Any

from rclpy.node import Node

from rtdp_planner.ros.clock import header
from rtdp_planner.ros.topics import STREAM, advertise

_PERIOD, _TIMEOUT = 0.1, 4.0  # seconds, as in Nav2's servers


class Heartbeat:
    """Beats from a thread, as the executor can wait for seconds on the first run's compiler.

    Like Nav2's own servers it beats on wall time, and never gives up on the manager. bondpy leaves
    dead subscriptions in the node when it closes.
    """

    def __init__(self, node: Node, kind: Any) -> None:
        self._node, self._kind = node, kind
        self._publisher = advertise(node, kind, "bond", STREAM)
        self._thread: threading.Thread | None = None
        self._stopping, self._instance = threading.Event(), ""

    def start(self) -> None:
        self._instance = str(uuid.uuid4())
        self._stopping.clear()
        self._thread = threading.Thread(target=self._run, name="bond", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        if self._thread:
            self._stopping.set()
            self._thread.join()
            self._thread = None
            self._beat(False)

    def _run(self) -> None:
        while not self._stopping.wait(_PERIOD):
            self._beat(True)

    def close(self) -> None:
        self._node.destroy_publisher(self._publisher)

    def _beat(self, active: bool) -> None:
        message = self._kind(header=header(self._node, ""), active=active)
        message.id, message.instance_id = self._node.get_name(), self._instance
        message.heartbeat_period, message.heartbeat_timeout = _PERIOD, _TIMEOUT
        self._publisher.publish(message)
