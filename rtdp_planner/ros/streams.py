"""The inputs that come many times a second, on a thread and a wait set of their own.

For each message rclpy's executor twice builds a wait set over all the node's services, actions
and subscriptions, which costs several times as much as using the message.
"""

import math
from contextlib import ExitStack
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.guard_condition import GuardCondition
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.subscription import Subscription

from rtdp_planner.ros.turn import Turn


class Streams(CallbackGroup):
    """A callback group that executors pass over, and that `spin` serves. Changed in turns."""

    def __init__(self, node: Node, turn: Turn) -> None:
        super().__init__()
        self.unread_since = math.inf
        """While it dozes, the earliest that a message which it takes may have come."""
        self._node, self._turn, self._open = node, turn, True
        self._served: list[Subscription] = []
        self._changed = GuardCondition(None, None, node.context)

    def can_execute(self, entity: Any) -> bool:
        return False

    def add(self, subscription: Subscription) -> None:
        subscription.callback_group = self
        self._served = [*self._served, subscription]
        self._changed.trigger()

    def discard(self, subscription: Subscription) -> None:
        """Call this before destroying a subscription that may have been added."""
        self._served = [other for other in self._served if other is not subscription]
        self._changed.trigger()

    def doze(self, time: float) -> None:
        """Take what is waiting, and leave all that comes after `time` to the next call."""
        self._take_waiting()
        if self.unread_since == math.inf:
            self._changed.trigger()
        self.unread_since = time

    def wake(self) -> None:
        """Take each message as it comes again."""
        if self.unread_since < math.inf:
            self._take_waiting()
            self.unread_since = math.inf
            self._changed.trigger()

    def catch_up(self) -> None:
        """Take what is waiting, so that a goal or request does not overtake the pose before it."""
        with self._turn:
            self._take_waiting()

    def spin(self) -> None:
        """Give each message a turn, until `close`."""
        while self._open:
            with ExitStack() as in_use:
                with self._turn:
                    served = self._served
                    for subscription in served:
                        in_use.enter_context(subscription.handle)
                self._serve(served)

    def close(self) -> None:
        self._open = False
        self._changed.trigger()

    def _take_waiting(self) -> None:
        for subscription in self._served:
            for _ in range(subscription.qos_profile.depth):
                if not _take(subscription):
                    break

    def _serve(self, served: list[Subscription]) -> None:
        """Returns when the subscriptions change."""
        waits = rclpy_implementation.WaitSet(len(served), 1, 0, 0, 0, 0, self._node.context.handle)
        handles, changed = [subscription.handle for subscription in served], self._changed.handle
        while self._open and served is self._served:
            waits.clear_entities()
            waits.add_guard_condition(changed)
            for handle in handles if self.unread_since == math.inf else ():
                waits.add_subscription(handle)
            waits.wait(-1)
            for index, subscription in enumerate(served):
                if waits.is_ready("subscription", index):
                    with self._turn:
                        if served is self._served:
                            _take(subscription)


def _take(subscription: Subscription) -> bool:
    if taken := subscription.handle.take_message(subscription.msg_type, subscription.raw):
        subscription.callback(taken[0])
    return bool(taken)
