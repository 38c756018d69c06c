"""A navigator's whole cycle among 30 people, and its repairs, against Dijkstra over the map.

A cycle is all that the navigator does for one command: taking in the pose and any scan, tracking,
repairing the plan, and RTDP. Times are the CPU's, and leave out each goal's first plan.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from time import thread_time
from timeit import repeat
from typing import Any

import numpy as np
from scipy.sparse.csgraph import dijkstra

from benchmarks import closed_loop as loop
from benchmarks.sites import Site, lengths_along, main_map, name_of
from benchmarks.timing import at_most, duration, table
from benchmarks.vehicles import VEHICLES
from rtdp_planner import Navigator, OccupancyMap, Planner, load_map
from rtdp_planner.sim.people import Walkers
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.trip import Trip

PEOPLE = 30
TRIPS, SECONDS = 10, 20.0
ROBOTS: dict[str, dict[str, Any]] = {"round robot": {"max_speed": 1.0}, **VEHICLES}
_SCAN = 0.4 * np.exp(1j * np.linspace(0.0, np.pi, 60))
"""The echoes of a round obstacle."""


def run(folder: Path | None, rng: np.random.Generator) -> None:
    path = main_map(folder)
    site = Site(load_map(path))
    search = partial(dijkstra, site.graph, indices=site.ends[1])
    yardstick = median(repeat(search, timer=thread_time, repeat=5, number=1))
    title = f"{name_of(path)}; Dijkstra takes {duration(yardstick)}"
    header = ("Vehicle", "Cycles", "Median", "99th percentile", "Of Dijkstra", "Target")
    table(
        f"A whole cycle among {PEOPLE} people on {title}", header, _cycle_rows(path, yardstick, rng)
    )
    header = ("Lanes", "New goal", "Repair: median", "Worst", "Median, of Dijkstra", "Target")
    table(
        f"Taking in an obstacle and repairing on {title}",
        header,
        _repair_rows(site, yardstick, rng),
    )


def _cycle_rows(path: Path, yardstick: float, rng: np.random.Generator) -> Iterator[list[object]]:
    for name, given in ROBOTS.items():
        times = np.concatenate([cycles(crowded_trip(path, given, rng)) for _ in range(TRIPS)])
        middle, high = np.percentile(times, (50, 99)).tolist()
        share = at_most(high / yardstick, 0.06)
        yield [name, len(times), duration(middle), duration(high), *share]


def crowded_trip(path: Path, given: dict[str, Any], rng: np.random.Generator) -> Trip:
    """A trip of 40 to 70 m, with everyone walking across its first 20 m."""
    floor = loop.floor_of(path, 1.0)
    longest = min(70.0, np.ptp(floor.places, axis=0).max())
    route = floor.route(rng, (0.57 * longest, longest))
    near, walks = route[lengths_along(route) < 20.0], []
    while len(walks) < PEOPLE:
        middle = near[rng.integers(len(near))]
        there, on = (floor.route(rng, (3.0, 10.0), middle) for _ in range(2))
        if np.hypot(*(there[-1] - route[0])) > 2.0:
            walks.append(np.vstack((there[::-1], on)))
    navigator, world, seed = Navigator(floor.grid, **given), floor.world(), rng.integers(10**6)
    robot = SimulatedRobot(world, navigator.settings, loop.along(route, 0.0), int(seed))
    world.add(Walkers(walks, rng.uniform(0.8, 1.5, PEOPLE)))
    return Trip(navigator, robot, route[-1].tolist(), seed=int(seed))


def cycles(trip: Trip) -> list[float]:
    """The seconds of each cycle from the first in which the robot moves."""
    times = [0.0]

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            began, answer = thread_time(), method(*arguments, **options)
            times[-1] += thread_time() - began
            return answer

        return call

    for name in ("set_pose", "observe", "step"):
        setattr(trip.navigator, name, timed(getattr(trip.navigator, name)))
    while trip.time < SECONDS and not trip.done:
        trip.step()
        times.append(0.0)
    first = next((k for k, command in enumerate(trip.commands) if any(command)), len(times))
    return times[first + 1 : -1]


def _repair_rows(site: Site, yardstick: float, rng: np.random.Generator) -> Iterator[list[object]]:
    """The obstacle is 2 m ahead, on the longer half of 40 random trips."""
    for count in (0, 1, 10):
        planner, firsts, repairs = Planner(site.grid), [], []
        planner.set_mask("lane", _lanes(site, count, rng) if count else None)
        planner.warm_up()
        for trip in site.random_trips(rng, 40):
            planner.set_obstacles([])
            began, plan = thread_time(), planner.plan(*trip)
            first, lengths = thread_time() - began, lengths_along(plan.cells)
            if lengths[-1] > 4.0:
                centre, way = plan.cells[[lengths.searchsorted(2.0), 0]] @ (1, 1j)
                echoes = centre + _SCAN * 1j * (centre - way) / abs(centre - way)
                began = thread_time()
                planner.set_obstacles(np.column_stack((echoes.real, echoes.imag)))
                planner.plan(*trip)
                repairs.append((lengths[-1], thread_time() - began))
                firsts.append(first)
        times = [time for _, time in sorted(repairs)[len(repairs) // 2 :]]
        figures = median(firsts), median(times), max(times)
        yield [count, *map(duration, figures), *at_most(median(times) / yardstick, 0.03)]


def _lanes(site: Site, count: int, rng: np.random.Generator) -> OccupancyMap:
    """Lanes of 12 x 3 m, at random on the free floor."""
    data = np.zeros_like(site.grid.data)
    for row, column in rng.choice(site.cells, count):
        quarter = rng.integers(4)
        height, width = (np.roll((1.5, 6.0), quarter) / site.grid.resolution).astype(int)
        rows, columns = max(row - height, 0), max(column - width, 0)
        data[rows : row + height, columns : column + width] = 10 + 20 * quarter
    return replace(site.grid, data=data)
