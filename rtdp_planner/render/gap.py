"""The one figure by which tables, plots and progress bars show convergence."""

import math


def relative_gap(lower: float, upper: float) -> float:
    """What `tolerance` limits; infinity while no upper bound is proved."""
    if upper <= lower < math.inf:
        return 0.0
    return (upper - lower) / lower if 0 < lower < math.inf else math.inf
