"""Small floors for the simulator's tests."""

import numpy as np

from rtdp_planner.mapping.occupancy import OccupancyMap

CELL = 0.05


def floor(width, height, *walls, value=100, origin=(0, 0, 0)):
    """A map of that many metres, with walls given as x0, y0, x1, y1 along its own axes."""
    data = np.zeros((round(height / CELL), round(width / CELL)), np.int8)
    for wall in walls:
        x0, y0, x1, y1 = (round(number / CELL) for number in wall)
        data[y0:y1, x0:x1] = value
    return OccupancyMap(data, CELL, origin)
