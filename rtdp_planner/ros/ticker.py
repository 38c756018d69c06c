"""The beat of the cycles."""

import threading
from collections.abc import Callable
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
        self._open, self._due, self._wake = True, 0.0, threading.Event()
        self._timer: Any = None
        backward = JumpThreshold(min_forward=None, min_backward=Duration(nanoseconds=-1))
        self._jumps = node.get_clock().create_jump_callback(
            backward, post_callback=lambda _: self.restart(0.0)
        )
        self.restart()
        threading.Thread(target=self._run, name="cycle", daemon=True).start()

    def set_period(self, period: float) -> None:
        self._period = period
        self._drop_timer()
        self.restart()

    def restart(self, within: float = float("inf")) -> None:
        """Tick a whole period from now, or within so many seconds if that is sooner."""
        if self._timer:
            self._timer.reset()
        self._due = monotonic() + min(self._wall_period, within)
        self._wake.set()

    def close(self) -> None:
        self._open = False
        self._wake.set()
        self._jumps.unregister()
        self._drop_timer()

    @property
    def _wall_period(self) -> float:
        return max(2 * self._period, _WATCH_PERIOD) if self._timer else self._period

    def _run(self) -> None:
        while self._open:
            if self._wake.wait(self._due - monotonic()):
                self._wake.clear()
                continue
            with self._turn:
                if self._open and monotonic() >= self._due:
                    self._follow_clock()
                    period = self._wall_period
                    self._due = max(self._due + period, monotonic() + period / 2)
                    self._tick()

    def _follow_clock(self) -> None:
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
