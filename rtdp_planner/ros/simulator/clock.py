"""Simulated time that waits for the planners, so that a run holds up on a slow computer."""

from collections.abc import Sequence
from time import monotonic

from rclpy.node import Node
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from rtdp_planner.ros.simulator.robot import Robot
from rtdp_planner.ros.topics import NEWEST, advertise

_PATIENCE = 0.8  # seconds; a planner stops its robot once time has stood still for a second


class Lockstep:
    """Publishes /clock. A robot that fails to answer a tick is not awaited until it next does."""

    def __init__(self, node: Node) -> None:
        self.time = Time(seconds=1)
        self._publisher = advertise(node, Clock, "/clock", NEWEST)
        self._awaited: list[Robot] = []
        self._ticked_at = monotonic()

    def tick(self, robots: Sequence[Robot], seconds: float) -> bool:
        """Move time on, unless an answer is still to come."""
        is_answered = all(robot.has_order for robot in self._awaited)
        if not is_answered and monotonic() - self._ticked_at < _PATIENCE:
            return False
        self._awaited = [robot for robot in robots if robot.has_order]
        self._ticked_at = monotonic()
        self.time = Time(nanoseconds=self.time.nanoseconds + round(seconds * 1e9))
        self._publisher.publish(Clock(clock=self.time.to_msg()))
        return True
