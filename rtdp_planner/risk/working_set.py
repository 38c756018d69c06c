"""The states that probability is flowing through just now, with the links between them.

A long trip passes far more states than fit in a processor's cache, but only a few thousand at a
time. So they are held in a small table, and leave it once the flow has gone by.
"""

import mmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline

NEW, MOVING, ARRIVED, STRANDED = range(4)
OUTCOMES = 8
"""More than any action has."""

NODE = np.dtype(
    [
        ("mass", "f8"),  # the chance of being here, and not yet pushed on
        ("clean", "f8"),  # the part of it that has had no bump
        ("limit", "f8"),  # more mass than this is queued; infinite while it is
        ("entries", "f8"),  # the mass pushed on so far
        ("value", "f8"),
        ("bump", "f8"),
        ("travel", "f8"),
        ("seconds", "f8"),
        ("state", "u4"),
        ("ahead", "u4"),  # the intended successor
        ("first", "u4"),  # its links; there are none until it is pushed
        ("count", "u1"),
        ("action", "i1"),
        ("kind", "i1"),
    ],
    align=True,
)
_LINK = np.dtype([("chance", "f8"), ("target", "u8")])
_SPREAD = 0x9E3779B97F4A7C15


class WorkingSet(NamedTuple):
    """Node 0 is not used, so that 0 can mark a free place in `by_state`."""

    nodes: NDArray[Any]
    links: NDArray[Any]
    by_state: NDArray[np.uint32]
    """A hash table of the nodes."""
    queues: NDArray[np.uint32]
    """The round under way reads one row, and fills the other."""

    @classmethod
    def of(cls, size: int) -> "WorkingSet":
        """`size` is a power of two."""
        number = np.dtype(np.uint32)
        return cls(
            sparse_array(size, NODE),
            sparse_array(size * OUTCOMES, _LINK),
            sparse_array(4 * size, number),
            sparse_array(2 * size, number).reshape(2, size),
        )


@inline
def place_of(working: WorkingSet, state: int) -> Any:
    """The place in `by_state` that holds a state's node, or is free for it."""
    mask = np.uint64(len(working.by_state) - 1)
    # States that are side by side share a cache line.
    line = np.uint64(state >> 3) * np.uint64(_SPREAD) >> np.uint64(32)
    place = line + np.uint64(2 * state & 14) & mask
    while working.by_state[place] and working.nodes[working.by_state[place]]["state"] != state:
        place = place + np.uint64(1) & mask
    return place


def sparse_array(count: int, kind: "np.dtype[Any]") -> NDArray[Any]:
    """Zeros in small pages. Numpy asks for huge pages, each of which takes a millisecond."""
    return np.frombuffer(mmap.mmap(-1, count * kind.itemsize, access=mmap.ACCESS_COPY), kind)
