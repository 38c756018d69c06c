"""Runs a node until a signal comes or a thread dies, and then lets it stop the robot."""

import logging
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any

import rclpy
from rclpy.exceptions import InvalidHandle
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from rtdp_planner.errors import PlannerError

_BAD_INPUT = 2


class FatalError(BaseException):
    """Ends its thread, and so the process. No `except Exception` on the way holds it back."""


def run(make_node: Callable[[], Any], *groups: Callable[[Any], bool]) -> int:
    """Spin a node, and end the process. It returns an exit status only if the node cannot start.

    The node's `recover(error)` is called when a callback raises, and its `finish()` at the end.
    The subscriptions that each of `groups` picks get a thread of their own.
    """
    ending, crashed = threading.Event(), threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, lambda *_: ending.set())

    def on_thread_death(death: Any) -> None:
        crashed.set()
        ending.set()
        threading.__excepthook__(death)

    threading.excepthook = on_thread_death
    # A thread waits this long for the GIL while another runs Python. The default is 5 ms.
    sys.setswitchinterval(0.0001)
    try:
        # rclpy's own handlers close the context first, and a final stop could not be published.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        print(f"error: ROS cannot use these arguments: {error}", file=sys.stderr)
        return _BAD_INPUT
    try:
        node = make_node()
    except PlannerError as error:
        print(f"error: {error}", file=sys.stderr)
        return _BAD_INPUT
    executors = [_Executor(node, picks) for picks in groups]
    main = _Executor(node, lambda entity: not any(picks(entity) for picks in groups), *executors)
    main.add_node(node)
    executors.append(main)

    # Python runs signal handlers in the main thread only, and not while that waits in DDS.
    threads = [
        threading.Thread(target=executor.spin_until, args=[ending], name="executor", daemon=True)
        for executor in executors
    ]
    for thread in threads:
        thread.start()
    ending.wait()
    node.finish()
    for executor, thread in zip(executors, threads, strict=True):
        executor.create_task(lambda: None)  # the wait ends only when there is something to run
        thread.join()
    for _ in range(20):  # sends the results of the goals that have just been aborted
        main.spin_once(timeout_sec=0)
    node.destroy_node()
    rclpy.shutdown()
    for thread in set(threading.enumerate()) - {threading.current_thread()}:
        thread.join(0.5)
    # Threads that cannot be stopped crash if Python ends under them: numba's compiler, and on
    # Humble those of Cyclone DDS, whose library is unloaded.
    sys.stdout.flush()
    os._exit(crashed.is_set())


class _Executor(SingleThreadedExecutor):
    """Serves some of a node's subscriptions, services and timers.

    rclpy builds its wait set twice for each message, at a cost that grows with what is in it.
    """

    def __init__(self, node: Any, serves: Callable[[Any], bool], *others: "_Executor") -> None:
        self._served_node, self._serves, self._others = node, serves, others
        super().__init__()

    def get_nodes(self) -> list[Any]:
        return [self._served_node]

    def can_execute(self, entity: Any) -> bool:
        return self._serves(entity) and super().can_execute(entity)

    def wake(self) -> None:
        """A node wakes only one executor when it gains a subscription."""
        super().wake()
        for other in self._others:
            other.wake()

    def spin_until(self, ending: threading.Event) -> None:
        while not ending.is_set():
            task, _, _ = self.wait_for_ready_callbacks()
            task()
            error = task.exception()
            # A handle is invalid when another thread has just destroyed its subscription.
            if error and not isinstance(error, InvalidHandle):
                text = "".join(traceback.format_exception(error))
                self._served_node.get_logger().error(text, throttle_duration_sec=1.0)
                self._served_node.recover(error)


class RosLog(logging.Handler):
    """Passes what the library logs on to a node's logger."""

    def __init__(self, node: Any) -> None:
        super().__init__()
        self._logger = node.get_logger()
        library = logging.getLogger("rtdp_planner")
        library.addHandler(self)
        library.setLevel(logging.INFO)

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy allows one severity for each line of source.
        if record.levelno >= logging.ERROR:
            self._logger.error(self.format(record))
        elif record.levelno >= logging.WARNING:
            self._logger.warning(self.format(record))
        else:
            self._logger.info(self.format(record))
