"""A thread for slow jobs, whose results come back to the executor's thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

from rclpy.node import Node

T = TypeVar("T")


class Worker:
    """Runs jobs in the order given. Only `post` may be called from other threads."""

    def __init__(self, node: Node, name: str) -> None:
        self.pending = 0
        self._node = node
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._posted: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._closing = threading.Lock()
        self._guard = node.create_guard_condition(self._deliver)
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], T], done: Callable[["Future[T]"], Any]) -> None:
        """Run `job` on this thread, and then `done` on the executor's."""
        future: Future[T] = Future()

        def finish() -> None:
            self.pending -= 1
            done(future)

        def work() -> None:
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)
            self.post(finish)

        self.pending += 1
        self._jobs.put(work)

    def post(self, call: Callable[[], None]) -> None:
        """Have the executor make a call soon."""
        with self._closing:
            if self._guard is not None:
                self._posted.put(call)
                self._guard.trigger()

    def close(self, timeout: float | None) -> None:
        """Drop the jobs and results that are left, and wait a while for the job in hand."""
        with self._closing:
            self._node.destroy_guard_condition(self._guard)
            self._guard = None
        self._jobs.put(None)
        self._thread.join(timeout)

    def _work(self) -> None:
        while (work := self._jobs.get()) and self._guard is not None:
            work()

    def _deliver(self) -> None:
        # One call for each wake-up, so that a stream of results cannot starve the subscriptions.
        if self._guard is not None and not self._posted.empty():
            call = self._posted.get()
            if not self._posted.empty():
                self._guard.trigger()
            call()
