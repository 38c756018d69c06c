"""Frequent inputs, which are taken outside rclpy's executor."""

import threading

import pytest
from rclpy.qos import QoSProfile
from std_msgs.msg import String

from rtdp_planner.ros.clock import measured_at, now
from rtdp_planner.ros.probe import Probe
from rtdp_planner.ros.streams import Streams
from rtdp_planner.ros.topics import Feed, Subscriptions
from rtdp_planner.ros.turn import Turn


class Reader(Probe):
    """Hears itself on `words`, and notes on which thread. Its executor spins too."""

    def __init__(self):
        super().__init__()
        self.heard, self.errors = [], []
        self.turn = Turn(self.node, self.errors.append)
        self.streams = Streams(self.node, self.turn)
        self.subscriptions = Subscriptions(self.node, self.streams, self.errors.append)
        self.thread = threading.Thread(target=self.streams.spin, name="streams")
        self.thread.start()
        self.tune("words")

    def tune(self, topic):
        feed = Feed(topic, String, (QoSProfile(depth=3),), self.hear, frequent=True)
        with self.turn:
            self.subscriptions.keep({"words": feed})

    def hear(self, message):
        self.heard.append((str(int(message.data)), threading.current_thread().name))

    def say(self, *words, topic="words"):
        """Returns once DDS has delivered them."""
        for word in words:
            self.send(topic, String(data=word))
        assert self.publisher(topic, String).wait_for_all_acked()


@pytest.fixture
def reader():
    with Reader() as reader:
        yield reader
        reader.streams.close()
        reader.thread.join()


def test_messages_are_taken_by_the_thread_and_an_error_does_not_end_it(reader):
    reader.say("1", "not a number", "2")
    reader.until(lambda: len(reader.heard) == 2)
    assert reader.heard == [("1", "streams"), ("2", "streams")]
    assert [type(error) for error in reader.errors] == [ValueError]


def test_a_subscription_can_be_replaced_while_it_is_waited_on(reader):
    for count in range(1, 20):
        reader.tune(topic := f"words_{count}")
        reader.say(str(count), topic=topic)
        reader.until(lambda count=count: len(reader.heard) == count)
    reader.until(lambda: not reader.publisher("words_1", String).get_subscription_count())
    assert not reader.errors


def test_catching_up_takes_the_newest_in_order(reader):
    with reader.turn:
        reader.say("1", "2", "3", "4")
        reader.streams.catch_up()
        assert reader.heard == [(word, "MainThread") for word in "234"]


def test_what_comes_in_a_doze_is_taken_on_waking(reader):
    with reader.turn:
        reader.streams.doze(5.0)
        reader.say("1", "2")
        reader.streams.wake()
        assert [word for word, _ in reader.heard] == ["1", "2"]
    reader.say("3")
    reader.until(lambda: len(reader.heard) == 3)
    assert reader.heard[-1] == ("3", "streams")


def test_a_doze_makes_no_message_seem_newer_than_it_is(reader):
    with reader.turn:
        reader.streams.doze(5.0)
    stamps = 0.0, now(reader.node) + 100, 7.0
    times = [measured_at(reader.node, stamp, reader.streams.unread_since) for stamp in stamps]
    assert times == [5.0, 5.0, 7.0]
