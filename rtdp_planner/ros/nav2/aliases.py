"""The names under which Nav2's clients look for the servers that the node replaces."""

import threading
from typing import TYPE_CHECKING, Any

from lifecycle_msgs.msg import State
from lifecycle_msgs.srv import GetState
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

if TYPE_CHECKING:
    from rtdp_planner.ros.node import PlannerNode


class Aliases:
    """RViz reads `planner_plugins` from planner_server, and BasicNavigator waits on a state.

    These are seldom asked for, so they are polled, and cost the node's executors nothing.
    """

    def __init__(self, node: "PlannerNode") -> None:
        self._node, self._lock, options = node, threading.Lock(), node.navigator.options
        alias = Node(
            "planner_server",
            namespace=node.get_namespace(),
            context=node.context,
            use_global_arguments=False,
            enable_rosout=False,
        )
        names = options.planner_id.split() or [""]
        alias.declare_parameter("planner_plugins", names, ParameterDescriptor(read_only=True))
        for name in ("planner_server", "bt_navigator") if options.navigate else ("planner_server",):
            alias.create_service(GetState, f"{name}/get_state", self._get_state)
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(alias)

    def poll(self) -> None:
        with self._lock:
            if self._executor.get_nodes():
                self._executor.spin_once(timeout_sec=0)

    def close(self) -> None:
        with self._lock:
            for alias in self._executor.get_nodes():
                self._executor.remove_node(alias)
                alias.destroy_node()
            self._executor.shutdown()

    def _get_state(self, _: Any, response: Any) -> Any:
        active = State(id=State.PRIMARY_STATE_ACTIVE, label="active")
        inactive = State(id=State.PRIMARY_STATE_INACTIVE, label="inactive")
        response.current_state = active if self._node.active else inactive
        return response
