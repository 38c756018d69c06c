"""Quality of service, and subscriptions that hear publishers of every usual kind."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.publisher import Publisher, PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from rclpy.subscription import SubscriptionEventCallbacks

from rtdp_planner.errors import InputError

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
NEWEST = QoSProfile(depth=1)
NEWEST_LOSSY = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
STREAM = QoSProfile(depth=10)
EVERY = QoSProfile(depth=1000)


def advertise(node: Node, kind: type, topic: str, qos: QoSProfile) -> Publisher:
    """A publisher without rclpy's default event handlers, which slow every executor wake-up."""
    events = PublisherEventCallbacks(use_default_callbacks=False)
    return node.create_publisher(kind, topic, qos, event_callbacks=events)


class Feed(NamedTuple):
    """One input. No single profile matches every publisher, so it may listen with several."""

    topic: str
    kind: type
    profiles: tuple[QoSProfile, ...]
    callback: Callable[[Any], None]
    max_bytes: float = math.inf


class Subscriptions:
    """A node's inputs. One that raises an `InputError` is reported to `refuse`, and dropped."""

    def __init__(self, node: Node, refuse: Callable[[str], None]) -> None:
        self._node, self._refuse = node, refuse
        self._open: dict[tuple[str, str], list[Any]] = {}
        self._last: dict[tuple[str, str], tuple[bytes, set[int]]] = {}

    def keep(self, feeds: Mapping[str, Feed]) -> None:
        """Listen to exactly these, by name. Those that are open already lose no message."""
        wanted = {(name, feed.topic): feed for name, feed in feeds.items()}
        for key in self._open.keys() - wanted.keys():
            self._last.pop(key, None)
            for subscription in self._open.pop(key):
                self._node.destroy_subscription(subscription)
        for key, feed in wanted.items():
            if key not in self._open:
                self._open[key] = []  # a message may come before the list is whole
                self._open[key] += [
                    self._node.create_subscription(
                        feed.kind,
                        feed.topic,
                        partial(self._receive, key, feed, index),
                        profile,
                        event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
                        raw=True,
                    )
                    for index, profile in enumerate(feed.profiles)
                ]

    def _receive(self, key: tuple[str, str], feed: Feed, index: int, data: bytes) -> None:
        if key not in self._open:  # it was taken just before its subscription closed
            return
        if len(feed.profiles) > 1:
            last, heard_by = self._last.get(key, (b"", set()))
            if index not in heard_by and data == last:  # the same message, by another profile
                heard_by.add(index)
                return
            self._last[key] = data, {index}
        try:
            feed.callback(_deserialized(data, feed))
        except InputError as error:
            self._refuse(f"{feed.topic}: {error}")


def _deserialized(data: bytes, feed: Feed) -> Any:
    kind = feed.kind
    if len(data) > feed.max_bytes:
        raise InputError(f"the message has {len(data):,} bytes; keep to {feed.max_bytes:,}")
    try:
        return deserialize_message(data, kind)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"the message cannot be read; send a whole {kind.__name__}") from error
