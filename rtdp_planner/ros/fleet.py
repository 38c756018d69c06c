"""Intents over DDS. Each is a Marker, so RViz can show the fleet's topic as it is."""

import json
import math
from collections import Counter
from time import monotonic, sleep, thread_time
from typing import TYPE_CHECKING, Any

from geometry_msgs.msg import Point
from rclpy.duration import Duration
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker

from rtdp_planner.errors import InputError
from rtdp_planner.fleet.intent import LAPSE, MAX_ROBOTS, NUMBERS, PERIOD, Intent
from rtdp_planner.fleet.message import VERSION, read_intent
from rtdp_planner.ros.clock import header, now
from rtdp_planner.ros.convert import marker
from rtdp_planner.ros.topics import Feed, Subscriptions, advertise

if TYPE_CHECKING:
    from rtdp_planner.ros.node import PlannerNode

MAX_BYTES = 32_768
MAX_RATE = round(4 / PERIOD)
"""Intents a second from one sender. Those that a network has held up come in a burst."""
# A lost intent is replaced by the next, and an old one from before a restart would mislead.
QOS = QoSProfile(depth=MAX_ROBOTS, reliability=ReliabilityPolicy.BEST_EFFORT)

_CORE_SHARE = 0.2  # that reading intents may take
_BURST = 0.2  # seconds' worth of that share which may be spent at once
_COLOUR = ColorRGBA(r=0.0, g=0.8, b=1.0, a=0.8)


def is_intent(entity: Any) -> bool:
    return isinstance(entity, Subscription) and entity.msg_type is Marker


def intent_message(stamp: Header, intent: Intent) -> Marker:
    """The points are the trajectory, with seconds as z. The text holds the rest, as JSON."""
    message = marker(stamp, intent.name, Marker.LINE_STRIP, (0.08, 0.0, 0.0))
    message.color, message.lifetime = _COLOUR, Duration(seconds=LAPSE).to_msg()
    message.points = [Point(x=x, y=y, z=time) for x, y, time in intent.trajectory.tolist()]
    fields = {name: getattr(intent, name) for name in (*NUMBERS, "waiting_for")}
    fields = {"version": VERSION, **fields, "route": intent.route.round(3).tolist()}
    message.text = json.dumps(fields, separators=(",", ":"))
    return message


class Fleet:
    """Sends this robot's intents, and hears the others' on an executor thread of their own."""

    def __init__(self, node: "PlannerNode") -> None:
        self._node, self._navigator = node, node.navigator
        self._subscriptions = Subscriptions(node, self._drop)
        self._publisher: Publisher | None = None
        self._topic = ""
        self._sent: Intent | None = None
        self._dropped = 0
        self._second, self._counts = 0, Counter[tuple[str, int]]()
        self._cpu_used, self._cpu_free_at = 0.0, -math.inf

    def configure(self, topic: str) -> None:
        if topic == self._topic:
            return
        if self._publisher:
            self._node.destroy_publisher(self._publisher)
        self._topic = topic
        self._publisher = advertise(self._node, Marker, topic, QOS) if topic else None
        feed = Feed(topic, Marker, (QOS,), self._on_intent, MAX_BYTES)
        self._subscriptions.keep({"intents": feed} if topic else {})

    def publish(self) -> None:
        """Send the navigator's intent, if it has a new one."""
        intent = self._navigator.intent() if self._publisher else None
        if self._publisher and intent and intent is not self._sent:
            self._sent, frame = intent, self._navigator.options.map_frame
            self._publisher.publish(intent_message(header(self._node, frame), intent))

    def figures(self) -> dict[str, object]:
        return {"intents_dropped": self._dropped} if self._topic else {}

    def _on_intent(self, message: Marker) -> None:
        intent = read_intent(message, self._navigator.options.map_frame)
        self._check_rate(intent)
        with self._node.lock:
            fault = self._navigator.hear(intent)
        if fault:
            raise InputError(fault)
        self._keep_to_share()

    def _drop(self, reason: str) -> None:
        self._dropped += 1
        self._node.refuse(reason)
        self._keep_to_share()

    def _check_rate(self, intent: Intent) -> None:
        second = int(now(self._node))
        if second != self._second or len(self._counts) > 4 * MAX_ROBOTS:
            self._second = second
            self._counts.clear()
        self._counts[sender := (intent.name, intent.sender)] += 1
        if self._counts[sender] > MAX_RATE:
            raise InputError(
                f"{intent.name!r} sends over {MAX_RATE} intents a second; send {1 / PERIOD:g}"
            )

    def _keep_to_share(self) -> None:
        """Sleep off a flood, so that control keeps its time. DDS drops the oldest meanwhile."""
        before, self._cpu_used, time = self._cpu_used, thread_time(), monotonic()
        cost = min((self._cpu_used - before) / _CORE_SHARE, _BURST)
        self._cpu_free_at = max(self._cpu_free_at, time - _BURST) + cost
        if self._cpu_free_at > time:
            sleep(self._cpu_free_at - time + _BURST / 4)  # seldom, as each wake-up has its price
