"""The rule that keeps the nodes simple: of all their threads, one at a time runs their logic.

rclpy's executor takes about a millisecond of CPU for each wake-up. So the cycle and the solver's
answers do not pass through it. They take turns with its callbacks instead.
"""

import threading
import traceback
from collections.abc import Callable
from types import TracebackType

from rclpy.node import Node


class Turn:
    """A lock. An exception in a turn is logged and given to `recover`, and goes no further."""

    def __init__(self, node: Node, recover: Callable[[Exception], None]) -> None:
        self._node, self._recover = node, recover
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> bool:
        try:
            if not isinstance(error, Exception):
                return False
            text = "".join(traceback.format_exception(error))
            self._node.get_logger().error(text, throttle_duration_sec=1.0)
            self._recover(error)
            return True
        finally:
            self._lock.release()
