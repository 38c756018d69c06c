"""Compiling on a second core. Processes share their kernels through the cache on disk."""

import multiprocessing
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from numba.core import event

from rtdp_planner.jit.decorators import THREADS


@contextmanager
def helped_by(rehearse: Callable[[], object]) -> Iterator[None]:
    """If a kernel has to be compiled here, fork a process that calls `rehearse` meanwhile.

    Only for a program with no other threads at work. The process ends with the block.
    """
    if sys.platform != "linux" or THREADS < 2:
        yield
        return
    helper = _Helper(rehearse)
    try:
        with event.install_listener("numba:compile", helper):
            yield
    finally:
        if helper.started:
            helper.process.kill()
            helper.process.join()


class _Helper(event.Listener):
    def __init__(self, rehearse: Callable[[], object]) -> None:
        self.process = multiprocessing.get_context("fork").Process(target=_quietly, args=[rehearse])
        self.started = False

    def on_start(self, _: Any) -> None:
        if not self.started:
            self.started = True
            self.process.start()

    def on_end(self, _: Any) -> None:
        pass


def _quietly(rehearse: Callable[[], object]) -> None:
    """Whatever goes wrong here also does in the parent, which reports it."""
    with suppress(Exception, KeyboardInterrupt):
        rehearse()
