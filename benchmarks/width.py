"""Every kind of map, slip, site rule and solver through the library, and the command line."""

import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.sites import Site, main_map, name_of, new_goal
from benchmarks.timing import duration, seconds, table, typical
from rtdp_planner import OccupancyMap, Planner, Settings, load_map
from rtdp_planner.settings.planning import SOLVERS

SIDE = 1000
GIVE_UP = 10.0


def run(folder: Path | None, rng: np.random.Generator) -> None:
    path = main_map(folder)
    site = Site(load_map(path))
    header = ("Case", "grid8", "Against Dijkstra", "grid4", "Against Dijkstra")
    table("The longest trip: kinds of map", header, _terrains(rng))
    table(f"The longest trip on {name_of(path)}: settings and site rules", header, _rules(site))
    table("Every solver on a 5 m room", ("Solver", "wave", "distance", "zero"), _solvers())
    table(f"The command line on {name_of(path)}", ("Command", "Process"), _commands(path, site))


def _row(
    case: str, site: Site, mask: tuple[str, OccupancyMap] | None = None, **changes: object
) -> list[str]:
    row = [case]
    for motion in ("grid8", "grid4"):
        planner = Planner(site.grid, Settings(motion=motion).updated(changes))
        if mask:
            planner.set_mask(*mask)
        planner.warm_up()
        time = new_goal(planner, site.longest_trip(), runs=1)[0]
        row += [duration(time), f"{time / site.dijkstra:.2g}x"]
    return row


def _terrains(rng: np.random.Generator) -> Iterator[list[str]]:
    empty = np.zeros((SIDE, SIDE), np.int8)
    speckled = np.where(rng.random(empty.shape) < 0.002, 100, 0)
    for case, data in (
        ("Open floor", empty),
        ("SLAM speckle", speckled),
        ("Maze of 1 m aisles", _maze(rng)),
    ):
        yield _row(case, Site(OccupancyMap(data, 0.05)))


def _maze(rng: np.random.Generator) -> np.ndarray:
    """Each room of 20 cells opens to the south or to the west."""
    data = np.zeros((SIDE, SIDE), np.int8)
    for row in range(20, SIDE, 20):
        for column in range(20, SIDE, 20):
            height, width = rng.permutation([1, 21])
            data[row : row + height, column : column + width] = 100
    return data


def _rules(site: Site) -> Iterator[list[str]]:
    for slip in (0.0, 0.1, 0.3, 0.4, 0.5):
        yield _row(f"slip {slip}", site, slip=slip)
    yield _row("tolerance 0.001", site, tolerance=0.001)
    height, width = site.grid.data.shape
    for name, value in (("keepout", 50), ("speed", 50), ("slip", 40), ("lane", 10)):
        data = np.zeros((height, width), np.int8)
        data[height // 2 : height // 2 + height // 10, width // 2 : width // 2 + width // 10] = (
            value
        )
        yield _row(f"{name} mask", site, (name, replace(site.grid, data=data)))


def _solvers() -> Iterator[list[str]]:
    data = np.zeros((100, 100), np.int8)
    data[30:70, 48:52] = 100
    for solver in SOLVERS:
        row = [f"`{solver}`"]
        for heuristic in ("wave", "distance", "zero"):
            planner = Planner(
                OccupancyMap(data, 0.05), Settings(solver=solver, heuristic=heuristic)
            )
            planner.warm_up()
            plan = planner.plan((0.6, 2.0), (4.4, 3.0), deadline=GIVE_UP)
            row.append(("" if plan.status == "solved" else "unproved at ") + duration(plan.seconds))
        yield row


def _commands(path: Path, site: Site) -> Iterator[list[str]]:
    (x, y), (to_x, to_y) = site.longest_trip()
    trip = [str(path), *f"--start {x} {y} --goal {to_x} {to_y}".split()]
    with TemporaryDirectory() as folder:

        def call(words: list[str], **variables: str) -> None:
            command, environment = (
                [sys.executable, "-m", "rtdp_planner", *words],
                os.environ | variables,
            )
            subprocess.run(command, check=True, capture_output=True, env=environment)

        for name, words in {
            "`inspect`": ["inspect", str(path)],
            "`plan`": ["plan", *trip],
            "`plan --png`": ["plan", *trip, "--png", f"{folder}/plan.png"],
            "`simulate --episodes 1000`": ["simulate", *trip, "--episodes", "1000"],
        }.items():
            yield [name, duration(typical(partial(call, words), 3))]
        cold = seconds(call, ["plan", *trip], NUMBA_CACHE_DIR=folder)
        yield ["`plan`, the first time, when kernels compile", duration(cold)]
