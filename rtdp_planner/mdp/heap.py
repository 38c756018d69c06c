"""A binary min-heap of numbered items whose keys can be lowered, for use inside kernels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline


class Heap(NamedTuple):
    """Positions count from 1. `items[0]` is the size, and a place of 0 means absent."""

    items: NDArray[np.int64]
    keys: NDArray[np.float64]
    places: NDArray[np.int64]

    @classmethod
    def of(cls, count: int) -> "Heap":
        """An empty heap for the items 0 to `count` - 1."""
        return cls(np.zeros(count + 1, np.int64), np.empty(count + 1), np.zeros(count, np.int64))


@inline
def push(heap: Heap, item: int, key: float) -> None:
    """Add an item, or lower its key. A higher key than it has is ignored."""
    place = heap.places[item]
    if place == 0:
        heap.items[0] += 1
        place = heap.items[0]
    elif key >= heap.keys[place]:
        return
    while place > 1 and heap.keys[place >> 1] > key:
        _set(heap, place, heap.items[place >> 1], heap.keys[place >> 1])
        place >>= 1
    _set(heap, place, item, key)


@inline
def pop(heap: Heap) -> int:
    """Remove and return the item with the least key; -1 if there is none."""
    size = heap.items[0]
    if size == 0:
        return -1
    first, item, key = heap.items[1], heap.items[size], heap.keys[size]
    heap.items[0] = size - 1
    place, child = 1, 2
    while child < size:
        child += child + 1 < size and heap.keys[child + 1] < heap.keys[child]
        if heap.keys[child] >= key:
            break
        _set(heap, place, heap.items[child], heap.keys[child])
        place, child = child, 2 * child
    _set(heap, place, item, key)
    heap.places[first] = 0
    return first


@inline
def _set(heap: Heap, place: int, item: int, key: float) -> None:
    heap.items[place], heap.keys[place], heap.places[item] = item, key, place
