"""Runs a node until Ctrl-C, and lets it have the last word."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from rtdp_planner.errors import InputError

_BAD_INPUT = 2


def run(make_node: Callable[[], Any]) -> int:
    """Spin a node that has a `turn`, `streams` and a method `finish`. Returns the exit status."""
    interrupted = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, lambda *_: interrupted.set())
    crashed = threading.Event()

    def on_thread_death(death: Any) -> None:
        threading.__excepthook__(death)
        crashed.set()
        interrupted.set()

    threading.excepthook = on_thread_death
    # A callback waits this long for each turn at the GIL while another thread runs Python.
    sys.setswitchinterval(0.0001)
    try:
        # rclpy's own handlers close the context first, and a final stop could not be published.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        print(f"error: ROS cannot use these arguments: {error}", file=sys.stderr)
        return _BAD_INPUT
    try:
        node = make_node()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return _BAD_INPUT
    logging.getLogger("rtdp_planner").addHandler(_RosLog(node))
    executor = SingleThreadedExecutor()
    executor.add_node(node)

    def spin() -> None:
        while not interrupted.is_set():
            task, _, _ = executor.wait_for_ready_callbacks()
            node.streams.catch_up()
            with node.turn:
                task()
                if error := task.exception():
                    raise error

    # Python runs signal handlers in the main thread only, and not while that waits in DDS.
    spinners = [
        threading.Thread(target=spin, name="executor", daemon=True),
        threading.Thread(target=node.streams.spin, name="streams", daemon=True),
    ]
    for spinner in spinners:
        spinner.start()
    interrupted.wait()
    status = int(crashed.is_set())
    node.streams.close()
    executor.create_task(lambda: None)  # the wait ends only when there is something to run
    for spinner in spinners:
        spinner.join()
    with node.turn:
        node.finish()
        for _ in range(20):  # sends the results of the goals that have just been aborted
            executor.spin_once(timeout_sec=0)
        node.destroy_node()
    rclpy.shutdown()
    for thread in threading.enumerate():
        if thread.name in ("planner", "display"):
            thread.join(0.5)
            if thread.is_alive():
                # numba's compiler cannot be interrupted, and crashes if Python ends under it.
                os._exit(status)
    return status


class _RosLog(logging.Handler):
    """Passes the library's warnings on to the node's logger."""

    def __init__(self, node: Any) -> None:
        super().__init__(logging.WARNING)
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        self._logger.warning(record.getMessage())
