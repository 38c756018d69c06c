"""Keeps the garbage collector from delaying commands, and the process from growing."""

import ctypes
import gc
import math
from time import monotonic
from weakref import WeakSet

from rtdp_planner.navigation.worker import Worker
from rtdp_planner.navigator import Navigator

_TRIM_PERIOD = 5.0  # seconds
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h


def configure_heap() -> None:
    """Call this before threads start.

    By default each thread has a heap, so none reuses what another has freed. And once a large
    array is freed, the next ones come from the heap, where even their unused parts take memory.
    """
    values = {_M_ARENA_MAX: 1, _M_MMAP_THRESHOLD: 4 << 20, _M_TRIM_THRESHOLD: 16 << 20}
    for option, value in values.items():
        ctypes.CDLL(None).mallopt(option, value)


class Memory:
    """The work is done on the planning thread, after the jobs that wait there."""

    def __init__(self) -> None:
        self._navigators: WeakSet[Navigator] = WeakSet()
        self._trimmed_version, self._trimmed_at = -1, -math.inf

    def watch(self, navigator: Navigator, worker: Worker) -> None:
        """The node has been configured anew."""
        self._navigators.add(navigator)
        self._navigator, self._worker = navigator, worker
        self._kernels: object = None

    def tend(self, has_map: bool, at_rest: bool) -> None:
        """Keep numba's objects from the garbage collector, and give back what old maps took.

        A full collection over those objects holds the GIL for several cycles.
        """
        settings, version = self._navigator.settings, self._navigator.world_version
        kernels = settings.motion, settings.can_spin, settings.solver, settings.heuristic, has_map
        is_due = at_rest and monotonic() - self._trimmed_at > _TRIM_PERIOD
        # An old navigator is frozen too, if a thread still held it at that moment.
        if kernels != self._kernels or (is_due and len(self._navigators) > 1):
            self._kernels, self._trimmed_version = kernels, -1
            for job in (gc.unfreeze, gc.collect, gc.freeze) if at_rest else (gc.freeze,):
                self._worker.submit(job)
        if is_due and version != self._trimmed_version:
            self._trimmed_version, self._trimmed_at = version, monotonic()
            self._worker.submit(lambda: ctypes.CDLL(None).malloc_trim(0))
