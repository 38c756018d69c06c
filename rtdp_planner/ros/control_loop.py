"""The thread that runs the cycles, so that no callback can delay a command."""

import math
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from time import monotonic, sleep
from typing import Any

from rclpy.clock import JumpThreshold
from rclpy.duration import Duration

from rtdp_planner.ros.clock import now

_WATCH_PERIOD = 0.25  # seconds of wall time between cycles while simulated time gives none
_INPUT_TIME = 0.003  # seconds left to the poses and scans that came while the process was held up


class ControlLoop:
    """Calls `cycle` under the node's lock, once a period of the node's time.

    A simulated clock may stop or never start, so then there are slow cycles by the wall clock too.
    """

    def __init__(self, node: Any, cycle: Callable[[], None], period: float) -> None:
        self.period = period
        self._node, self._cycle, self._open = node, cycle, True
        self._due = self._simulated_due = -math.inf
        self._wake: SimpleQueue[None] = SimpleQueue()  # cheaper to wait on than an Event
        any_change = JumpThreshold(
            min_forward=Duration(nanoseconds=1), min_backward=Duration(nanoseconds=-1)
        )
        self._jumps = node.get_clock().create_jump_callback(
            any_change, post_callback=self._on_clock
        )
        threading.Thread(target=self._run, name="control", daemon=True).start()

    def restart(self) -> None:
        """Run the next cycle a whole period from now."""
        self._due = monotonic() + self._wall_period
        self._simulated_due = now(self._node) + self.period

    def hasten(self, seconds: float) -> None:
        """Run the next cycle within so many seconds."""
        if (due := monotonic() + seconds) < self._due:
            self._due = due
            self._wake.put(None)

    def close(self) -> None:
        self._open = False
        self._jumps.unregister()
        self._wake.put(None)

    @property
    def _wall_period(self) -> float:
        simulated = self._node.get_clock().ros_time_is_active
        return max(2 * self.period, _WATCH_PERIOD) if simulated else self.period

    def _run(self) -> None:
        while self._open:
            with suppress(Empty):
                self._wake.get(timeout=max(self._due - monotonic(), 0.0))
            if self.period / 2 < monotonic() - self._due < math.inf:
                sleep(_INPUT_TIME)
            with self._node.lock:
                if self._open and (late := monotonic() - self._due) >= 0:
                    # A computer that is behind gains nothing by catching up on cycles.
                    period = self._wall_period
                    self._due = (self._due if late < period / 2 else monotonic()) + period
                    self._cycle()

    def _on_clock(self, _: object) -> None:
        """Simulated time has moved."""
        time = now(self._node)
        if self._simulated_due > time + 2 * self.period:  # it has jumped back
            self._simulated_due = -math.inf
        if time >= self._simulated_due - 1e-6:
            self._simulated_due = max(self._simulated_due + self.period, time + self.period / 2)
            self._due = -math.inf
            self._wake.put(None)
