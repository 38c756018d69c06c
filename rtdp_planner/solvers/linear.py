"""The exact value of a policy, from the linear system that defines it."""

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from rtdp_planner.mdp.rows import Rows
from rtdp_planner.solvers.base import Floats

_FACTOR_UP_TO = 1000
_KRYLOV_STEPS = 60


def policy_costs(chain: Rows, discount: float) -> Floats:
    """Solve V = cost + discount x P V, given one row for each state that is not terminal.

    Without a discount, the policy must be sure to finish.
    """
    values, count = np.zeros(chain.state_count), len(chain.owners)
    if count:
        system = sparse.identity(count, format="csr") - discount * chain.matrix[:, chain.owners]
        found = _iterated(system, chain.costs) if count > _FACTOR_UP_TO else None
        if found is None:
            found = linalg.spsolve(system.tocsc(), chain.costs)
        values[chain.owners] = found
    return values


def _iterated(system: sparse.csr_matrix, costs: Floats) -> Floats | None:
    """The solution to rounding, if BiCGSTAB finds it soon.

    It does where states mix quickly, which is just where a factorisation fills in.
    """
    values = np.zeros(len(costs))
    for _ in range(5):
        residual = costs - system @ values
        size = np.abs(residual).max()
        if size <= 4 * np.finfo(float).eps * np.abs(values).max():
            return values
        with np.errstate(all="ignore"):
            step, failed = linalg.bicgstab(system, residual / size, atol=0, maxiter=_KRYLOV_STEPS)
        if failed:
            return None
        values += size * step
    return values
