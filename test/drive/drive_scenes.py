"""Small floors for the driving tests."""

import numpy as np

from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.planner import Planner
from rtdp_planner.settings import Settings
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.trip import Trip

CELL = 0.05


def floor(width, height, *walls, value=100, origin=(0, 0, 0)):
    """A map of that many metres, with walls given as x0, y0, x1, y1 along its own axes."""
    data = np.zeros((round(height / CELL), round(width / CELL)), np.int8)
    for wall in walls:
        x0, y0, x1, y1 = (round(number / CELL) for number in wall)
        data[y0:y1, x0:x1] = value
    return OccupancyMap(data, CELL, origin)


def trip_on(grid, start, goal, drive=None, *, noisy=False, seed=0, **settings):
    planner = Planner(grid, Settings(**{"vi_max_states": 0, **settings}))
    quiet = {} if noisy else {"noise": 0, "range_noise": 0}
    robot = SimulatedRobot(grid, planner.settings, start, seed, **quiet)
    drive = DriveSettings(**drive or {})
    return Trip(planner, robot, goal, drive, pose_noise=0.01 * noisy, seed=seed)


def kinds_crossed(trip):
    terrain = trip.planner.terrain
    return [terrain.kind[terrain.grid.cell_at(x, y)] for x, y, _ in trip.trail]
