"""The node's clock, which may be simulated. Solvers' budgets use the monotonic one instead."""

from rclpy.node import Node
from std_msgs.msg import Header


def now(node: Node) -> float:
    return float(node.get_clock().now().nanoseconds * 1e-9)


def header(node: Node, frame: str) -> Header:
    return Header(stamp=node.get_clock().now().to_msg(), frame_id=frame)
