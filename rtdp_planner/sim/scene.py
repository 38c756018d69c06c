"""The boxes, doors and people that the simulator's parameters describe."""

import cmath
import math
import reprlib
from collections.abc import Container

import numpy as np

from rtdp_planner.errors import SettingsError
from rtdp_planner.mapping.bundled import DEMO_WALKS, bundled_map
from rtdp_planner.mapping.files import load_map
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.settings.simulator import SimulatorSettings
from rtdp_planner.sim.people import Walkers
from rtdp_planner.sim.world import Obstacle

_DOOR_THICKNESS = 0.06
_DOOR_ROOM = 0.3  # metres from a door within which a body holds it open


def read_obstacles(options: SimulatorSettings) -> list[Obstacle]:
    obstacles = []
    for row in _rows("obstacles", options.obstacles, (4, 5, 6), "x y width height [comes [goes]]"):
        x, y, length, width, comes, goes = *row, *(0.0, math.inf)[len(row) - 4 :]
        obstacles.append(Obstacle(x, y, length, width, comes=comes, goes=goes))
    for x0, y0, x1, y1, shut, opened in _rows("doors", options.doors, (6,), "x y x y shut open"):
        length, yaw = cmath.polar(complex(x1 - x0, y1 - y0))
        times = {"comes": 0.0, "goes": shut, "every": shut + opened, "room": _DOOR_ROOM}
        obstacles.append(
            Obstacle((x0 + x1) / 2, (y0 + y1) / 2, length, _DOOR_THICKNESS, yaw, **times)
        )
    return obstacles


def read_people(options: SimulatorSettings, grid: OccupancyMap) -> list[Walkers]:
    """One crowd, or none."""
    if options.people == "demo":
        fits = options.drive and np.array_equal(grid.data, load_map(bundled_map()).data)
        return [Walkers(DEMO_WALKS, options.people_speed)] if fits else []
    rows = _rows("people", options.people, range(4, 2001, 2), "x y x y ..., or demo")
    routes = [np.reshape(row, (-1, 2)) for row in rows]
    for x, y in (point for route in routes for point in route):
        if grid.cell_at(x, y) is None:
            raise SettingsError(f"people has ({x:g}, {y:g}), which is off the map; keep to it")
    return [Walkers(routes, options.people_speed)] if routes else []


def _rows(name: str, text: str, lengths: Container[int], form: str) -> list[tuple[float, ...]]:
    rows = []
    for part in filter(str.strip, text.split(";")):
        try:
            rows.append(tuple(map(float, part.split())))
        except ValueError:
            rows.append(())
        if len(rows[-1]) not in lengths:
            raise SettingsError(f"{name} has {reprlib.repr(part)}; write {form}")
    return rows
