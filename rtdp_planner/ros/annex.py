"""A second DDS participant, for the large messages.

Fast DDS gives a participant half a megabyte of shared memory for all that it sends, and a grid is
larger. It overwrites commands that their readers have yet to fetch, and those are then sent again
some tenths of a second late.
"""

from rclpy.context import Context
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.publisher import Publisher

from rtdp_planner.ros.topics import LATCHED, advertise


class Annex:
    """A hidden node that publishes on another's behalf. It is never spun."""

    def __init__(self, owner: Node) -> None:
        self._owner, self._context = owner, Context()
        self._context.init(initialize_logging=False, domain_id=owner.context.get_domain_id())
        self._node = Node(
            f"_{owner.get_name()}_display",
            namespace=owner.get_namespace(),
            context=self._context,
            use_global_arguments=False,
            enable_rosout=False,
            start_parameter_services=False,
            parameter_overrides=[Parameter("start_type_description_service", value=False)],
        )

    def advertise(self, kind: type, topic: str) -> Publisher:
        """A latched topic, named and remapped as the owner's would be."""
        return advertise(self._node, kind, self._owner.resolve_topic_name(topic), LATCHED)

    def close(self) -> None:
        """Its publishers go with it."""
        self._node.destroy_node()
        self._context.shutdown()
        self._context.destroy()
