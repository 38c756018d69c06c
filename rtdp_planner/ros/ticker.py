"""The beat of the cycles."""

import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any

from rclpy.clock import JumpThreshold
from rclpy.duration import Duration
from rclpy.node import Node

from rtdp_planner.ros.turn import Turn

_WATCH_PERIOD = 0.25  # seconds of wall time between ticks while simulated time gives none


class Ticker:
    """Calls `tick` in a turn, once a period of the node's time, and when that time jumps back.

    A simulated clock may stop or never start, so then there are slow ticks by the wall clock too.
    """

    def __init__(self, node: Node, turn: Turn, tick: Callable[[], None], period: float) -> None:
        self._node, self._turn, self._tick, self._period = node, turn, tick, period
        self._open, self._due = True, 0.0
        self._wake: SimpleQueue[None] = SimpleQueue()  # an Event would wait in Python
        self._timer: Any = None
        self._clock_known = False
        back = Duration(nanoseconds=-1)
        threshold = JumpThreshold(min_forward=None, min_backward=back, on_clock_change=True)
        self._jumps = node.get_clock().create_jump_callback(threshold, post_callback=self._on_jump)
        self.restart()
        threading.Thread(target=self._run, name="cycle", daemon=True).start()

    def set_period(self, period: float) -> None:
        self._period, self._clock_known = period, False
        self._drop_timer()
        self.restart()

    def restart(self, within: float = float("inf")) -> None:
        """Tick a whole period from now, or within so many seconds if that is sooner."""
        if self._timer:
            self._timer.reset()
        self._due = monotonic() + min(self._wall_period, within)
        self._wake.put(None)

    def close(self) -> None:
        self._open = False
        self._wake.put(None)
        self._jumps.unregister()
        self._drop_timer()

    @property
    def _wall_period(self) -> float:
        return max(2 * self._period, _WATCH_PERIOD) if self._timer else self._period

    def _run(self) -> None:
        while self._open:
            try:
                self._wake.get(timeout=max(self._due - monotonic(), 0.0))
            except Empty:
                with self._turn:
                    self._tick_if_due()

    def _tick_if_due(self) -> None:
        if self._open and monotonic() >= self._due:
            if not self._clock_known:
                self._follow_clock()
            period = self._wall_period
            self._due = max(self._due + period, monotonic() + period / 2)
            self._tick()

    def _on_jump(self, _: object) -> None:
        self._clock_known = False
        self.restart(0.0)

    def _follow_clock(self) -> None:
        self._clock_known = True
        if not self._node.get_clock().ros_time_is_active:
            self._drop_timer()
        elif not self._timer:
            self._timer = self._node.create_timer(self._period, self._on_timer)

    def _on_timer(self) -> None:
        if self._open:
            self._due = monotonic() + self._wall_period
            self._tick()

    def _drop_timer(self) -> None:
        if self._timer:
            self._node.destroy_timer(self._timer)
            self._timer = None
