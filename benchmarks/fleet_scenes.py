"""Seeded scenes for a fleet. Each function takes a seed, a network and parameters."""

import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.closed_loop import floor_of, hall
from rtdp_planner import OccupancyMap, load_map
from rtdp_planner.mapping.bundled import bundled_map, bundled_site
from rtdp_planner.mapping.site import load_site
from rtdp_planner.sim.fleet import Fleet, Network
from rtdp_planner.sim.people import Walkers

ROBOT = {"max_speed": 1.0, "robot_radius": 0.3, "max_acceleration": 1.0, "max_deceleration": 1.5}
MOVINGAI = "movingai_warehouse/warehouse-10-20-10-2-1.map"


def aisle(seed: int, network: Network | None = None, each_way: int = 3, **given: Any) -> Fleet:
    """A 10 m aisle of 1.2 m between two halls. With 0 each way, one robot has it alone."""
    random = np.random.default_rng(seed)
    fleet = Fleet(hall(22, 7, (6, 0, 16, 2.9), (6, 4.1, 16, 7)), network, seed, **ROBOT | given)
    for number, y in enumerate((3.5, 2.0, 5.0)[: max(each_way, 1)]):
        x = 4 + random.uniform(-0.3, 0.3, 2)
        fleet.add(f"east{number}", (x[0], y, 0.0), [(20.0, y)])
        if each_way:
            fleet.add(f"west{number}", (22 - x[1], y, math.pi), [(2.0, y)])
    return fleet


def dead_ends(seed: int, network: Network | None = None, robots: int = 4, **given: Any) -> Fleet:
    """Each robot stands for a second at a place in one of two dead ends, and goes home."""
    random = np.random.default_rng(seed)
    grid = hall(10, 9, (0, 5, 2.4, 9), (3.6, 5, 6.4, 9), (7.6, 5, 10, 9))
    fleet = Fleet(grid, network, seed, **ROBOT | given)
    bays = [(x, y) for x in (3.0, 7.0) for y in (6.0, 7.1, 8.2)]
    starts = random.permutation(bays + [(x, 3.0) for x in (1.0, 3.0, 5.0, 7.0, 9.0)])
    for number, x in enumerate(np.linspace(0.8, 9.2, robots)):
        goals = [bays[random.integers(len(bays))], (x, 0.7)]
        fleet.add(f"r{number}", _facing(random, starts[number]), goals, dwell=1.0)
    return fleet


def doors(seed: int, network: Network | None = None, robots: int = 5, **given: Any) -> Fleet:
    """Three rooms in a row, joined by doors of 1 m. Each robot goes to another room."""
    random = np.random.default_rng(seed)
    heights = {x: random.uniform(1.0, 4.0) for x in (5, 10)}
    walls = [(x, a, x + 0.15, b) for x, y in heights.items() for a, b in ((0, y), (y + 1, 6))]
    fleet = Fleet(hall(15, 6, *walls), network, seed, **ROBOT | given)
    places = [(x + room, y) for room in (0, 5, 10) for x in (1.8, 3.3) for y in (0.8, 3.0, 5.2)]
    goals = [places[index] for index in random.permutation(len(places))]
    for number, start in enumerate(random.permutation(places)[:robots]):
        goal = next(place for place in goals if place[0] // 5 != start[0] // 5)
        goals.remove(goal)
        fleet.add(f"r{number}", _facing(random, start), [goal])
    return fleet


def racks(
    seed: int, network: Network | None = None, robots: int = 6, path: Any = None, **given: Any
) -> Fleet:
    """Starts and goals in 23 x 10 m of a grid of 1 m aisles. A robot stays where it arrives."""
    random, grid = np.random.default_rng(seed), _racks(path)
    fleet = Fleet(grid, network, seed, **ROBOT | given)
    row, column = 1 + 3 * random.integers(17), 25 + 11 * random.integers(9)
    cells = np.add(np.argwhere(grid.data[row : row + 10, column : column + 23] == 0), (row, column))
    places = grid.centres(*random.permutation(cells).T)
    for number in range(robots):
        fleet.add(f"r{number}", _facing(random, places[number]), [tuple(places[robots + number])])
    return fleet


def warehouse(
    seed: int,
    network: Network | None = None,
    robots: int = 20,
    people: int = 0,
    **given: Any,
) -> Fleet:
    """Endless trips between the bundled stations."""
    random, floor = np.random.default_rng(seed), floor_of(bundled_map(), 0.3)
    stations = list(load_site(bundled_site()).stations.values())
    fleet = Fleet(floor.grid, network, seed, **ROBOT | given)
    for number, start in enumerate(random.permutation(len(stations))[:robots]):
        goals = _endless(np.random.default_rng((seed, number)), stations, start)
        fleet.add(f"r{number}", (*stations[start], 0.0)[:3], goals)
    if people:
        fleet.world.add(Walkers([floor.route(random, (15.0, 50.0)) for _ in range(people)]))
    return fleet


def halls(seed: int, count: int, each: int, **given: Any) -> Fleet:
    """So many robots cross each of up to ten halls, which are 40 m apart and have a door."""
    cells = np.full((64, 1600), 100, np.int8)
    cells[1:-1, np.arange(1600) % 160 < 64] = 0
    cells[:30, 32::160] = cells[35:, 32::160] = 100
    fleet = Fleet(OccupancyMap(cells, 0.25), None, seed, **ROBOT | given)
    places = [(x, y) for x in (2, 4, 6, 10, 12, 14) for y in range(2, 16, 2)]
    places = np.random.default_rng(seed).permutation(places)[:each].tolist()
    for number in range(count):
        for index, (x, y) in enumerate(places):
            left = 40 * number
            fleet.add(f"r{number}_{index:02}", (left + x, y, 0.0), [(left + 16 - x, 17 - y)])
    return fleet


def _endless(random: Any, stations: list[Any], here: int) -> Iterator[Any]:
    while True:
        here = (here + random.integers(1, len(stations))) % len(stations)
        yield stations[here]


def _facing(random: Any, place: Any) -> tuple[float, float, float]:
    return place[0], place[1], random.uniform(-math.pi, math.pi)


@cache
def _racks(path: Path | None) -> OccupancyMap:
    """The Moving AI warehouse, or without it a floor of the same pattern."""
    if path:
        return load_map(path)
    rows, columns = np.ogrid[:63, :161]
    solid = (rows % 3 != 1) & (columns > 25) & (columns < 135) & (columns % 11 != 3)
    return OccupancyMap(np.pad(100 * solid[1:-1, 1:-1], 1, constant_values=100), 1.0)
