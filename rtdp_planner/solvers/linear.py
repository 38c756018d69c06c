"""The exact value of a policy, from the linear system that defines it."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from rtdp_planner.jit.decorators import kernel
from rtdp_planner.mdp.rows import Indices, Rows
from rtdp_planner.solvers.base import Floats

_FACTOR_UP_TO = 1000
_KRYLOV_STEPS = 60
_SWEEPS, _WINDOW_SWEEPS = 30, 300
_WINDOW_PACE = 2.0
"""Steps by which the top of a window rises in each sweep."""
_ROUNDING = float(np.finfo(float).eps)


def policy_costs(chain: Rows, discount: float, guess: Floats | None = None) -> Floats:
    """Solve V = cost + discount x P V, given one row for each state that is not terminal.

    Without a discount, the policy must be sure to finish, and a `guess` at V may save time.
    """
    values, count = np.zeros(chain.state_count), len(chain.owners)
    if count:
        system = sparse.identity(count, format="csr") - discount * chain.matrix[:, chain.owners]
        found, methods = None, [_substituted, _iterated]
        if guess is not None and discount == 1.0:
            methods.insert(1, partial(_relaxed, guess=guess[chain.owners]))
        for method in methods if count > _FACTOR_UP_TO else ():
            if (found := method(system, chain.costs)) is not None:
                break
        if found is None:
            found = linalg.spsolve(system.tocsc(), chain.costs)
        values[chain.owners] = found
    return values


def _substituted(system: sparse.csr_matrix, costs: Floats) -> Floats | None:
    """The solution to rounding, if the policy has only short cycles, as with eight moves it has.

    Each strong component is solved after those that it leads to.
    """
    _, components = csgraph.connected_components(system, connection="strong")
    sizes = np.bincount(components)
    if sizes.max() > len(costs) // 10:
        return None
    values, order = np.zeros(len(costs)), np.argsort(components, kind="stable")
    matrix = system.data, system.indices, system.indptr
    return (
        values if _substitute(matrix, costs, components, order, np.cumsum(sizes), values) else None
    )


@kernel
def _substitute(
    matrix: Any, costs: Floats, components: Any, order: Indices, ends: Indices, values: Floats
) -> bool:
    """Solve each component by sweeps. False if that is slow, or SciPy numbered them otherwise."""
    data, columns, rows = matrix
    first, backup_budget = 0, _SWEEPS * len(costs)
    for component, last in enumerate(ends):
        moving = True
        while moving:
            moving, backup_budget = False, backup_budget - (last - first)
            for row in order[first:last]:
                total, own = costs[row], 0.0
                for entry in range(rows[row], rows[row + 1]):
                    if components[columns[entry]] > component or backup_budget < 0:
                        return False
                    if columns[entry] == row:
                        own += data[entry]
                    else:
                        total -= data[entry] * values[columns[entry]]
                old, values[row] = values[row], total / own
                moving |= last - first > 1 and abs(values[row] - old) > _ROUNDING * abs(old)
        first = last
    return True


def _relaxed(system: sparse.csr_matrix, costs: Floats, guess: Floats) -> Floats | None:
    """The solution to rounding, if the policy mostly leads to lower values, as with four moves.

    A window moves up through the values, and is swept until its lower end has settled.
    """
    order = np.argsort(guess)
    ranks = np.empty(len(order), system.indices.dtype)
    ranks[order] = np.arange(len(order))
    diagonal, values, rows = system.diagonal()[order], guess[order], system[order]
    tops = values.searchsorted(values + _WINDOW_PACE * np.median(costs), "right")
    matrix = rows.data, ranks[rows.indices], rows.indptr
    return values[ranks] if _relax(matrix, 1 / diagonal, costs[order], values, tops) else None


@kernel
def _relax(matrix: Any, scales: Floats, costs: Floats, values: Floats, tops: Indices) -> bool:
    """False if it is slow. It ends only when a sweep of every row has changed nothing.

    After each sweep, the window's upper end moves from a row to that row's entry in `tops`.
    """
    (data, columns, rows), count = matrix, len(costs)
    first, last, backup_budget = 0, 1, _WINDOW_SWEEPS * count
    while backup_budget > 0:
        backup_budget, lowest = backup_budget - (last - first), count
        for row in range(np.uint64(first), np.uint64(last)):
            residual, low = costs[row], count
            for entry in range(np.uint64(rows[row]), np.uint64(rows[row + np.uint64(1)])):
                column = columns[entry]
                residual -= data[entry] * values[np.uint64(column)]
                low = min(low, column)
            values[row] += residual * scales[row]
            # A tighter test would take rounding for a change, and never let the window close.
            if not abs(residual) <= 16 * _ROUNDING * abs(values[row]):
                lowest = min(lowest, low)
        if lowest == count and last - first == count:
            return True
        first, last = min(lowest, last) % count, tops[min(last, count - 1)]
    return False


def _iterated(system: sparse.csr_matrix, costs: Floats) -> Floats | None:
    """The solution to rounding, if BiCGSTAB finds it soon.

    It does where states mix quickly, which is just where a factorisation fills in.
    """
    values = np.zeros(len(costs))
    for _ in range(5):
        residual = costs - system @ values
        size = np.abs(residual).max()
        if size <= 4 * _ROUNDING * np.abs(values).max():
            return values
        with np.errstate(all="ignore"):
            step, failed = linalg.bicgstab(system, residual / size, atol=0, maxiter=_KRYLOV_STEPS)
        if failed:
            return None
        values += size * step
    return values
