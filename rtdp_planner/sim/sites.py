"""A record for each state that rollouts reach, in the solvers' paged store."""

from typing import Any

import numpy as np

from rtdp_planner.risk.working_set import sparse_array
from rtdp_planner.solvers.store import PAGE, Store

# The system lends memory only as it is written, so a generous start costs nothing.
_FIRST_PAGES = 1 << 15


def blank_sites(state_count: int, record: "np.dtype[Any]") -> Store:
    """Records start as zeros."""
    entries = state_count // PAGE + 1
    directory = sparse_array(entries, np.dtype(np.uint32))
    sites = _allocated(directory, min(entries, _FIRST_PAGES), record)
    sites.owners[0] = 1
    return sites


def enlarged(sites: Store) -> Store:
    larger = _allocated(sites.directory, 2 * len(sites.owners), sites.slots.dtype)
    for new, old in zip(larger[1:], sites[1:], strict=True):
        new.view(np.uint8)[: old.nbytes] = old.view(np.uint8)
    return larger


def _allocated(directory: Any, pages: int, record: "np.dtype[Any]") -> Store:
    pages += 1
    size = pages * PAGE
    lowers, slots = sparse_array(size, np.dtype(float)), sparse_array(size, record)
    return Store(directory, np.empty(pages, np.int64), lowers, slots)
