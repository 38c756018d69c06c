"""How far a sensor has seen free space, in each degree of bearing."""

import math

import numpy as np

from rtdp_planner.jit.decorators import kernel
from rtdp_planner.mapping.scans import BEARING, DROPOUT, FREE, Floats, Scan


def free_by_degree(scan: Scan) -> Floats:
    """The shortest ray in each degree, or else next to it; NaN where the sensor does not look."""
    free = np.full(360, math.nan)
    _spread(scan.rays, max(DROPOUT, min(1.5 * scan.spacing, 2 * DROPOUT)), free)
    return free


@kernel
def _spread(rays: Floats, bridged: float, free: Floats) -> None:
    for index in range(len(rays)):
        degree = int(math.degrees(rays[index, BEARING]) + 1e-6) % 360
        if not free[degree] <= rays[index, FREE]:
            free[degree] = rays[index, FREE]
    for index in range(len(rays)):
        gap = (rays[index, BEARING] - rays[index - 1, BEARING]) % math.tau
        start = math.degrees(rays[index - 1, BEARING]) + 1e-6
        for degree in range(int(start), int(start + math.degrees(gap)) if gap <= bridged else 0):
            if math.isnan(free[degree % 360]):
                free[degree % 360] = min(rays[index, FREE], rays[index - 1, FREE])
