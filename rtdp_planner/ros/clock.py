"""The node's clock, which may be simulated. Solvers' budgets use the monotonic one instead."""

from rclpy.node import Node
from std_msgs.msg import Header

from rtdp_planner.ros.convert import seconds


def now(node: Node) -> float:
    return float(node.get_clock().now().nanoseconds * 1e-9)


def header(node: Node, frame: str) -> Header:
    return Header(stamp=node.get_clock().now().to_msg(), frame_id=frame)


def measured_at(node: Node, message_header: Header) -> float:
    """A message's time. One with no stamp, or from the future, counts as measured just now."""
    return min(seconds(message_header.stamp) or float("inf"), now(node))
