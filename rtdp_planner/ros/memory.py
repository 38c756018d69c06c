"""Keeps the garbage collector from delaying commands, and the process from growing."""

import ctypes
import gc
import math
from time import monotonic

from rtdp_planner.navigation.worker import Worker

_TRIM_PERIOD = 5.0  # seconds


class Memory:
    """The work is done on the planning thread, after the jobs that wait there."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._kernels: object = None
        self._trimmed_version, self._trimmed_at = -1, -math.inf
        worker.submit(gc.unfreeze)

    def freeze(self, kernels: object, at_rest: bool) -> None:
        """Keep numba's objects from the garbage collector, once other `kernels` are loaded.

        A full collection over them would hold the GIL for several cycles.
        """
        if kernels != self._kernels:
            self._kernels = kernels
            if at_rest:
                self._worker.submit(gc.collect)
            self._worker.submit(gc.freeze)

    def trim(self, world_version: int) -> None:
        """glibc keeps the pages of old maps, in a heap for each thread, unless it is asked."""
        is_due = monotonic() - self._trimmed_at > _TRIM_PERIOD
        if is_due and world_version != self._trimmed_version:
            self._trimmed_version, self._trimmed_at = world_version, monotonic()
            self._worker.submit(lambda: ctypes.CDLL(None).malloc_trim(0))
