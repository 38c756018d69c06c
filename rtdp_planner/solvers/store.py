"""Lower and upper values for just the states that trials touch.

States are kept in pages of 32 neighbouring numbers, found through a directory. Page 0 stays
blank and stands for every absent page, so a look-up needs no branch and no hashing.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline
from rtdp_planner.mdp.model import Heuristic, lower, upper

_SHIFT = 5
PAGE = 1 << _SHIFT
_FIRST_PAGES = 256

SLOT = np.dtype([("upper", "f8"), ("mark", "i4"), ("backed_up", "?")], align=True)


class Store(NamedTuple):
    """The pages. `owners[0]` counts those in use; `owners[p]` is page p's directory entry."""

    directory: NDArray[np.uint32]
    owners: NDArray[np.int64]
    lowers: NDArray[np.float64]
    slots: NDArray[Any]


class Stored(NamedTuple):
    """One of the two bounds as values for `backup`, the heuristic's where none is stored."""

    store: Store
    heuristic: Heuristic
    optimistic: bool

    def value(self, state: int) -> float:
        slot = find(self.store, state)
        if self.optimistic:
            stored = self.store.lowers[slot]
            return stored if stored > -math.inf else lower(self.heuristic, state)
        return min(self.store.slots[slot]["upper"], upper(self.heuristic, state))


@inline
def find(store: Store, state: int) -> Any:
    """The state's slot, for reading: a blank one if it is not stored."""
    page = np.int64(store.directory[np.uint64(state >> _SHIFT)])
    return np.uint64((page << _SHIFT) | (state & (PAGE - 1)))


@inline
def claim(store: Store, state: int) -> Any:
    """The state's slot, for writing. The caller has made sure of a spare page."""
    entry = state >> _SHIFT
    if store.directory[entry] == 0:
        page = store.owners[0]
        store.owners[0] += 1
        store.owners[page] = entry
        store.directory[entry] = page
        for slot in range(page * PAGE, (page + 1) * PAGE):
            store.lowers[slot] = store.lowers[0]
            store.slots[slot] = store.slots[0]
    return find(store, state)


@inline
def spare_pages(store: Store) -> int:
    return len(store.owners) - store.owners[0]


def emptied(store: Store | None, state_count: int) -> Store:
    """A store without values, in the buffers of the old one."""
    entries = (state_count >> _SHIFT) + 1
    if store is not None and len(store.directory) >= entries:
        store.directory[store.owners[1 : store.owners[0]]] = 0
    else:
        # Zeroed memory is allocated only as it is written, so the directory costs little.
        store = _allocated(np.zeros(entries, np.uint32), _FIRST_PAGES)
        store.lowers[:PAGE] = -math.inf
        store.slots[:PAGE] = (math.inf, 0, False)
    store.owners[0] = 1
    return store


def doubled(store: Store) -> Store:
    """The same values, with twice the room."""
    larger = _allocated(store.directory, 2 * len(store.owners))
    for new, old in zip(larger[1:], store[1:], strict=True):
        new.view(np.uint8)[: old.nbytes] = old.view(np.uint8)
    return larger


def backed_up(store: Store) -> NDArray[np.int64]:
    """The states that have been backed up."""
    slots = np.flatnonzero(store.slots["backed_up"][: store.owners[0] * PAGE])
    return store.owners[slots >> _SHIFT] * PAGE + (slots & (PAGE - 1))


def _allocated(directory: NDArray[np.uint32], pages: int) -> Store:
    size = pages * PAGE
    return Store(directory, np.empty(pages, np.int64), np.empty(size), np.empty(size, SLOT))
