"""The node's clock, which may be simulated. Solvers' budgets use the monotonic one instead."""

import math

from rclpy.node import Node
from std_msgs.msg import Header


def nanoseconds(node: Node) -> int:
    # `Clock.now` would wrap it in a `Time`, which takes three times as long.
    return int(node.get_clock().handle.get_now().nanoseconds)


def now(node: Node) -> float:
    return nanoseconds(node) * 1e-9


def header(node: Node, frame: str) -> Header:
    return Header(stamp=node.get_clock().now().to_msg(), frame_id=frame)


def measured_at(node: Node, stamp: float, came: float = math.inf) -> float:
    """A message's time. One with no stamp, or from the future, was measured when it came."""
    time = now(node)
    return stamp if 0 != stamp <= time else min(came, time)
