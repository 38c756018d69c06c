"""A thread for slow jobs, which take no turn, and hand in their results in one."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

from rtdp_planner.ros.turn import Turn

T = TypeVar("T")


class Worker:
    """Runs jobs in the order given. Its methods are called in a turn."""

    def __init__(self, turn: Turn, name: str) -> None:
        self.pending = 0
        self._turn, self._open = turn, True
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        threading.Thread(target=self._work, name=name, daemon=True).start()

    def submit(self, job: Callable[[], T], done: Callable[["Future[T]"], Any]) -> None:
        def work() -> None:
            future: Future[T] = Future()
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)
            with self._turn:
                self.pending -= 1
                if self._open:
                    done(future)

        self.pending += 1
        self._jobs.put(work)

    def close(self) -> None:
        """Drop the jobs that are left, and the result of the one in hand."""
        self._open = False
        self._jobs.put(lambda: None)

    def _work(self) -> None:
        while self._open:
            self._jobs.get()()
