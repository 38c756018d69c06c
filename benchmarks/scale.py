"""How time and memory grow with the site: the same map, with more and more cells."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from benchmarks.sites import Site, Trip, main_map, name_of, new_goal
from benchmarks.timing import apart, duration, resident, settle_memory, table, typical
from rtdp_planner import OccupancyMap, Planner, load_map


class Figures(NamedTuple):
    cells: int
    build: float
    across: float
    short: float
    peak: int


def run(folder: Path | None, rng: np.random.Generator) -> None:
    path = main_map(folder)
    header = (
        "Copies",
        "Cells",
        "Inflating",
        "Whole-map policy",
        "4 m trip",
        "Peak memory",
        "Bytes a cell",
    )
    table(f"{name_of(path)}, tiled", header, _rows(path, rng))


def _rows(path: Path, rng: np.random.Generator) -> Iterator[list[str]]:
    site = Site(load_map(path))
    short = list(islice(site.trips_of(Planner(site.grid), rng, 4), 21))
    side = int((1e8 / site.grid.data.size / 1.6) ** 0.5) + 1
    first = None
    for copies in ((1, 1), (2, 5), (side, -(-(10**8) // (side * site.grid.data.size)))):
        figures = apart(_measure, path, copies, site.longest_trip(), short)
        first = first or figures
        ratios = [f" ({new / old:.3g}x)" for new, old in zip(figures, first, strict=True)]
        yield [
            str(copies[0] * copies[1]),
            f"{figures.cells:,}",
            *(duration(figures[k]) + ratios[k] for k in (1, 2, 3)),
            f"{figures.peak / 1e6:.0f} MB{ratios[4]}",
            f"{figures.peak / figures.cells:.1f}",
        ]


def _measure(path: Path, copies: tuple[int, int], longest: Trip, short: list[Trip]) -> Figures:
    one = load_map(path)
    Planner(replace(one, data=np.zeros((3, 3), np.int8))).warm_up()
    idle = settle_memory()
    grid = _tiled(one, copies)
    build, planner = typical(lambda: Planner(grid), 3), Planner(grid)
    row, column = one.cell_at(*longest[1])
    far = grid.centre(row + (copies[0] - 1) * one.height, column + (copies[1] - 1) * one.width)
    across = new_goal(planner, (longest[0], far), whole_map=True)[0]
    near = median(new_goal(planner, trip)[0] for trip in short)
    return Figures(grid.data.size, build, across, near, resident("VmHWM") - idle)


def _tiled(one: OccupancyMap, copies: tuple[int, int]) -> OccupancyMap:
    """Copies side by side, joined by a wide aisle along the south and the west of each."""
    data, width = one.data.copy(), round(3.0 / one.resolution)
    data[:width] = data[:, :width] = 0
    return OccupancyMap(np.tile(data, copies), one.resolution, one.origin)
