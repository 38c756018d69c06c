"""Random trips on every large map, beside path searches that ignore slip."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pyastar2d

from benchmarks.sites import Site, large_maps, name_of, new_goal
from benchmarks.timing import duration, table, typical
from rtdp_planner import Planner, load_map

TRIPS = 50


def run(folder: Path | None, rng: np.random.Generator) -> None:
    header = (
        "Map",
        "States",
        "Our policy",
        "Our slowest",
        "pyastar2d's path",
        "Whole-map Dijkstra",
    )
    table(f"{TRIPS} random trips a map, geometric means", header, _rows(folder, rng))


def _rows(folder: Path | None, rng: np.random.Generator) -> Iterator[list[str]]:
    for path in large_maps(folder):
        site = Site(load_map(path))
        planner, ours, theirs = Planner(site.grid), [], []
        planner.warm_up()
        for trip in site.random_trips(rng, TRIPS):
            ours.append(new_goal(planner, trip)[0])
            cells = (site.grid.cell_at(*point) for point in trip)
            search = partial(pyastar2d.astar_path, site.terrain.weight, *cells, allow_diagonal=True)
            theirs.append(typical(search, 3))
        times = geometric_mean(ours), max(ours), geometric_mean(theirs), site.dijkstra
        yield [name_of(path), f"{len(site.cells):,}", *map(duration, times)]
