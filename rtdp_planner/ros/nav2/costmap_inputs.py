"""What Nav2's global costmap listens to: its filters' info topics, and a new footprint."""

from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

from geometry_msgs.msg import Polygon

from rtdp_planner.errors import InputError
from rtdp_planner.ros.topics import LATCHED, NEWEST, Feed, Subscriptions

if TYPE_CHECKING:
    from rtdp_planner.ros.node import PlannerNode

# For each mask, the filter types that it takes, with what each sets.
_TYPES: dict[str, dict[int, dict[str, Any]]] = {
    "keepout": {0: {}},
    "speed": {1: {"speed_mask_type": "percent"}, 2: {"speed_mask_type": "absolute"}},
}


class CostmapInputs:
    """Each message sets parameters, so the node checks it and `ros2 param get` shows it."""

    def __init__(self, node: "PlannerNode", messages: ModuleType) -> None:
        self._node, self._messages = node, messages
        self._subscriptions = Subscriptions(node, node.refuse)
        self._heard: dict[str, str] = {}

    def configure(self) -> None:
        feeds = {
            name: Feed(
                topic, self._messages.CostmapFilterInfo, (LATCHED,), partial(self._on_info, name)
            )
            for name, topic in self._info_topics().items()
        }
        if self._node.navigator.options.replace_planner_server:
            feeds["footprint"] = Feed(
                "global_costmap/footprint", Polygon, (NEWEST,), self._node.jobs.on_footprint
            )
        self._subscriptions.keep(feeds)
        self.check()

    def close(self) -> None:
        self._subscriptions.keep({})

    def check(self) -> None:
        """Hold the robot while a filter's info server exists and has not been heard.

        Nav2's stock files enable filters whose servers are often not started, and it runs without.
        """
        node, topics = self._node, self._info_topics()
        for name in _TYPES:
            topic = topics.get(name, "")
            awaited = topic and topic != self._heard.get(name)
            silent = awaited and node.count_publishers(node.resolve_topic_name(topic))
            reason = f"there is no usable {name} filter info yet; activate the server of {topic}"
            with node.lock:
                node.navigator.set_fault(f"{name}_info", reason if silent else "")

    def _info_topics(self) -> dict[str, str]:
        options = self._node.navigator.options
        return {name: topic for name in _TYPES if (topic := getattr(options, f"{name}_info_topic"))}

    def _on_info(self, name: str, info: Any) -> None:
        if info.type not in _TYPES[name] or not info.filter_mask_topic:
            raise InputError(
                f"the filter's type is {info.type} and its mask topic {info.filter_mask_topic!r}; "
                f"a {name} filter has a topic, and type {' or '.join(map(str, _TYPES[name]))}"
            )
        values = {f"{name}_topic": info.filter_mask_topic, **_TYPES[name][info.type]}
        if name == "speed":
            values |= {"speed_mask_base": info.base, "speed_mask_multiplier": info.multiplier}
        self._node.parameters.set(**values)
        self._heard[name] = self._info_topics().get(name, "")
        self.check()
