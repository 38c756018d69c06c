"""Where planning jobs run: in the caller's own call, or on a thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import TypeVar

T = TypeVar("T")


class Worker:
    """Runs each job at once. Work is then counted in backups, so that a run repeats exactly."""

    threaded = False

    def submit(self, job: Callable[[], T]) -> "Future[T]":
        future: Future[T] = Future()
        self._start(partial(_run, job, future))
        return future

    @property
    def has_waiting_jobs(self) -> bool:
        return False

    def on_result(self) -> None:
        """Called after each plan, from the job that made it."""

    def close(self) -> None:
        """Drop the jobs that have not started."""

    def _start(self, task: Callable[[], None]) -> None:
        task()


class PlanningThread(Worker):
    """Runs jobs on a thread of its own, in the order given."""

    threaded = True

    def __init__(self, on_result: Callable[[], object] = lambda: None) -> None:
        self._on_result, self._open = on_result, True
        self._tasks: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.thread = threading.Thread(target=self._work, name="planner", daemon=True)
        self.thread.start()

    @property
    def has_waiting_jobs(self) -> bool:
        return not self._tasks.empty()

    def on_result(self) -> None:
        self._on_result()

    def close(self) -> None:
        self._open = False
        self._tasks.put(lambda: None)

    def _start(self, task: Callable[[], None]) -> None:
        self._tasks.put(task)

    def _work(self) -> None:
        while self._open:
            self._tasks.get()()


def _run(job: Callable[[], T], future: "Future[T]") -> None:
    if future.set_running_or_notify_cancel():
        try:
            result = job()
        except Exception as error:
            future.set_exception(error)
        else:
            future.set_result(result)
