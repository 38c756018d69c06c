"""Questions about a model that depend only on which outcomes are possible.

Baier and Katoen, "Principles of Model Checking", 2008, 10.6, covers both sure arrival and
end components.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from rtdp_planner.jit.decorators import kernel
from rtdp_planner.mdp.rows import Indices, Rows

Mask = NDArray[np.bool_]


def outward(rows: Rows, targets: Mask) -> Indices:
    """The states that may reach a target, fewest steps first."""
    count, matrix = rows.state_count, rows.matrix
    parts = np.ones(matrix.nnz, bool), matrix.indices, matrix.indptr[rows.first_rows()]
    users = sparse.csr_matrix(parts, (count, count)).tocsc()
    order = np.empty(count, np.int64)
    roots = np.flatnonzero(targets)
    order[: len(roots)] = roots
    first, users = users.indptr.astype(np.int64), users.indices.astype(np.int32, copy=False)
    return order[: _spread(first, users, targets.copy(), order, len(roots))]


@kernel
def _spread(first: Indices, users: Any, seen: Mask, queue: Indices, size: int) -> int:
    head = 0
    while head < size:
        for user in users[first[queue[head]] : first[queue[head] + 1]]:
            if not seen[user]:
                seen[user], queue[size] = True, user
                size += 1
        head += 1
    return size


def approach(rows: Rows, targets: Mask) -> Indices:
    """Each state's row that is likeliest to lead nearer to a target, or -1 without rows."""
    order = outward(rows, targets)
    rank = np.full(rows.state_count, rows.state_count)
    rank[order] = np.arange(len(order))
    matrix, chances = rows.matrix, np.zeros(len(rows.owners))
    _add_nearer((matrix.data, matrix.indices, matrix.indptr), rows.owners, rank, chances)
    return rows.least(-chances)


@kernel
def _add_nearer(matrix: Any, owners: Indices, rank: Indices, chances: Any) -> None:
    probabilities, successors, first = matrix
    for row, owner in enumerate(owners):
        for entry in range(first[row], first[row + 1]):
            chances[row] += probabilities[entry] * (rank[successors[entry]] < rank[owner])


def sure_rows(rows: Rows, targets: Mask) -> Mask:
    """The rows that keep a target reachable with probability 1."""
    loops = _loops(rows)
    kept = ~loops
    while True:
        alive = np.zeros(rows.state_count, bool)
        alive[outward(rows.take(kept), targets)] = True
        safe = kept & alive[rows.owners]
        if np.array_equal(safe, kept) and not (rows.matrix @ ~alive)[kept].any():
            return kept | (loops & alive[rows.owners])
        kept = _closed(rows, safe, targets)


def end_components(rows: Rows, allowed: Mask) -> tuple[Mask, Indices]:
    """The allowed rows that a policy can repeat for ever, and a component for each state."""
    loops = allowed & _loops(rows)
    kept, nowhere = allowed & ~loops, np.zeros(rows.state_count, bool)
    sources, successors = _edges(rows)
    while True:
        kept = _closed(rows, kept, nowhere)
        graph = _graph(*_edges(rows.take(kept)), rows.state_count)
        _, components = csgraph.connected_components(graph, connection="strong")
        leaving = _row_sums(rows, components[sources] != components[successors]) > 0
        if not (kept & leaving).any():
            return kept | loops, components
        kept &= ~leaving


def _edges(rows: Rows) -> tuple[Indices, Indices]:
    return np.repeat(rows.owners, np.diff(rows.matrix.indptr)), rows.matrix.indices


def _graph(sources: Indices, successors: Indices, count: int) -> Any:
    return sparse.csr_matrix((np.ones(len(sources)), (sources, successors)), (count, count))


def _row_sums(rows: Rows, entries: NDArray[Any]) -> NDArray[np.float64]:
    return np.add.reduceat(entries.astype(float), rows.matrix.indptr[:-1])


def _loops(rows: Rows) -> Mask:
    """The rows that always stay put. Set apart, they cannot hold up `_closed`."""
    sources, successors = _edges(rows)
    return _row_sums(rows, sources != successors) == 0


def _closed(rows: Rows, kept: Mask, targets: Mask) -> Mask:
    """Drop rows that may lead to a state with none left, unless it is a target."""
    kept, users = kept.copy(), rows.matrix.tocsc()
    left = np.bincount(rows.owners[kept], minlength=rows.state_count) + targets
    first, users = users.indptr.astype(np.int64), users.indices.astype(np.int64)
    _cascade(first, users, rows.owners, kept, left, np.empty_like(left))
    return kept


@kernel
def _cascade(
    first: Indices, users: Indices, owners: Indices, kept: Mask, left: Indices, stack: Indices
) -> None:
    size = 0
    for state in range(len(left)):
        if left[state] == 0:
            stack[size] = state
            size += 1
    while size:
        size -= 1
        state = stack[size]
        for row in users[first[state] : first[state + 1]]:
            if kept[row]:
                kept[row] = False
                left[owners[row]] -= 1
                if left[owners[row]] == 0:
                    stack[size] = owners[row]
                    size += 1
