"""Car-like robots: their paths against the shortest curves, and the time that they take."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import mean, median

import numpy as np

from benchmarks.heading import posed_trips, repair_row
from benchmarks.sites import Site, lengths_along, main_map, name_of
from benchmarks.timing import at_most, duration, seconds, table
from rtdp_planner import OccupancyMap, Planner, Settings, load_map
from rtdp_planner.models.heading.curves import EITHER, FORWARD, Car, curve_length, shortest_curve

TUGGER = "[[0.8, 0.3], [0.8, -0.3], [-0.2, -0.3], [-0.2, 0.3]]"
TRIPS = 40
_GEARS = {False: "forward only", True: "with reversing"}


def run(folder: Path | None, rng: np.random.Generator) -> None:
    header = "Turning radius", "Gears", "Worst", "Mean", "Target"
    table("A car's path on open floor, over the shortest curve", header, _open_floor(rng))
    columns, path = ("Job", "Measured", "Figure", "Target"), main_map(folder)
    table(f"{name_of(path)} for a tugger with a radius of 1 m", columns, _times(path, rng))


def _tugger(grid: OccupancyMap, radius: float, reverses: bool) -> Planner:
    car = {"min_turning_radius": radius, "allow_reverse": reverses}
    return Planner(grid, Settings(motion="heading", footprint=TUGGER).updated(car))


def _open_floor(rng: np.random.Generator) -> Iterator[list[str]]:
    """Random poses in a square of 12 m, between which the shortest curve is over 5 m."""
    grid = OccupancyMap(np.zeros((560, 560), np.int8), 0.05, (-14.0, -14.0, 0.0))
    for radius, reverses in product((0.3, 1.0, 3.0), _GEARS):
        planner = _tugger(grid, radius, reverses)
        ratios: list[float] = []
        while len(ratios) < TRIPS:
            start, goal = rng.uniform(-1.0, 1.0, (2, 3)) * (6.0, 6.0, np.pi)
            curve = shortest_curve(start, goal, Car(radius), EITHER if reverses else FORWARD)
            if curve_length(curve) > 5.0:
                ratios += [lengths_along(planner.plan(start, goal).path)[-1] / curve_length(curve)]
        worst = f"{max(ratios):.3g}x"
        yield [f"{radius:g} m", _GEARS[reverses], worst, *at_most(float(mean(ratios)), 1.05)]


def _times(path: Path, rng: np.random.Generator) -> Iterator[list[str]]:
    site = Site(load_map(path))
    for reverses, gears in _GEARS.items():
        planner = _tugger(site.grid, 1.0, reverses)
        planner.warm_up()
        trips = posed_trips(site, planner, rng)
        time = median(seconds(planner.plan, *trip) for trip in trips)
        job = f"{gears.capitalize()}: median trip with its path, against Dijkstra"
        yield [job, duration(time), f"{time / site.dijkstra:.2g}x", ""]
        yield repair_row(gears.capitalize(), site, planner, trips, rng)
