"""Library calls that cannot be interrupted, run so that a deadline still holds."""

import ctypes
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import Generic, TypeVar

T = TypeVar("T")

_WAIT_SECONDS = 0.002
_SMALL = 500
_THREAD_DATA = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_GetDict", ctypes.pythonapi))


class Job(Generic[T]):
    """A call on a thread of its own, unless it is about few states.

    It must write to nothing shared, because a job that is no longer wanted is left to finish.
    """

    def __init__(self, call: Callable[[], T], states: int) -> None:
        self._future: Future[T] = Future()
        if states <= _SMALL:
            self._future.set_result(call())
        else:
            # Unlike an executor's, a daemon thread does not hold up the end of the process.
            Thread(target=self._run, args=(call,), daemon=True).start()

    def _run(self, call: Callable[[], T]) -> None:
        # SuperLU keeps its memory in the thread's data, which Python would free under it at exit.
        _kept = ctypes.cast(_THREAD_DATA(), ctypes.py_object).value
        try:
            self._future.set_result(call())
        except Exception as error:
            self._future.set_exception(error)

    def result(self) -> T | None:
        """What the call returned, or None if it is still at work after a moment."""
        done, _ = wait([self._future], _WAIT_SECONDS)
        return self._future.result() if done else None
