"""The heading model, against value iteration over all of its states, and its repairs."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.grid import peak_memory
from benchmarks.sites import Site, Trip, large_maps, lengths_along, main_map, name_of, new_goal
from benchmarks.timing import apart, at_least, at_most, duration, seconds, table
from rtdp_planner import Planner, Settings, load_map
from rtdp_planner.errors import PoseError

TRIPS = 51
CART = "[[0.6, 0.3], [0.6, -0.3], [-0.6, -0.3], [-0.6, 0.3]]"
VI_SECONDS = 30.0


def run(folder: Path | None, rng: np.random.Generator) -> None:
    usual = [path for path in large_maps(folder) if name_of(path) == "nav2_depot"]
    for path in dict.fromkeys([*usual, main_map(folder)]):
        table(
            f"{name_of(path)} with 16 headings",
            ("Job", "Measured", "Figure", "Target"),
            _rows(path, rng),
        )


def _rows(path: Path, rng: np.random.Generator) -> Iterator[list[str]]:
    site = Site(load_map(path))
    for robot, footprint in (("Default disc", ""), ("1.2 x 0.6 m", CART)):
        planner = Planner(site.grid, Settings(motion="heading", footprint=footprint))
        planner.warm_up()
        trips, states = posed_trips(site, planner, rng), planner.state_count()
        timed = [new_goal(planner, trip, runs=1) for trip in trips]
        time = median(time for time, _ in timed)
        stored = 100 * median(plan.touched for _, plan in timed) / states
        yield [
            f"{robot}: median share of {states:,} states with a value",
            "",
            *at_most(stored, 10, "%"),
        ]
        middle = trips[[each for each, _ in timed].index(time)]
        vi = planner.variant(solver="vi", heuristic="distance")
        vi.warm_up()
        swept = vi.plan(*middle, deadline=VI_SECONDS)
        against = f"{'' if swept.status == 'solved' else 'over '}{duration(swept.seconds)}"
        job = f"{robot}: median trip; VI takes {against}"
        yield [job, duration(time), *at_least(swept.seconds / time, 20)]
        longest = site.longest_roomy_trip()
        time, plan = new_goal(planner, longest)
        yield [
            f"{robot}: longest trip, {lengths_along(plan.path)[-1]:.0f} m, against Dijkstra",
            duration(time),
            *at_most(time / site.dijkstra, 5),
        ]
        if footprint:
            yield repair_row(robot, site, planner, trips, rng)
        else:
            peak = apart(peak_memory, path, "heading", longest) / 1e6
            yield [f"{robot}: its peak memory", "", *at_most(peak, 1000, " MB")]


def repair_row(
    robot: str, site: Site, planner: Planner, trips: list[Trip], rng: np.random.Generator
) -> list[str]:
    """Scans of a box 2.5 m ahead, as the robot drives a metre at five places on a long trip."""
    start, goal = max(trips, key=lambda trip: len(planner.plan(*trip).path))
    path, times = planner.plan(start, goal).path, []
    ring = 0.25 * np.exp(1j * np.linspace(0.0, 2.0 * np.pi, 40))
    lengths = lengths_along(path)
    for first in np.linspace(0.0, 0.3 * lengths[-1], 5):
        planner.set_obstacles([])
        planner.plan(path[lengths.searchsorted(first)], goal)
        for along in np.linspace(first, first + 1.0, 10):
            here, box = path[lengths.searchsorted([along, first + 2.5])]
            points = np.column_stack([ring.real, ring.imag]) + rng.normal(box[:2], 0.02)
            taking = seconds(planner.set_obstacles, points)
            times.append(taking + seconds(lambda here=here: planner.plan(here, goal).path))
    planner.set_obstacles([])
    job = f"{robot}: a scan and repair, {0.85 * lengths[-1]:.0f} m to go, against Dijkstra"
    measured = f"{duration(median(times))}; at worst {duration(max(times))}"
    return [job, measured, *at_most(median(times) / site.dijkstra, 0.03)]


def posed_trips(site: Site, planner: Planner, rng: np.random.Generator) -> list[Trip]:
    """Random poses between which the robot has a way."""
    trips: list[Trip] = []
    while len(trips) < TRIPS:
        start, goal = ((*end, rng.uniform(-np.pi, np.pi)) for end in site.random_trips(rng, 1)[0])
        try:
            planner.plan(goal, start, deadline=0.0)
            plan = planner.plan(start, goal)
        except PoseError:
            continue
        trips += [(start, goal)] * (plan.status == "solved" and not plan.escaping)
    return trips
