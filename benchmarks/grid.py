"""The grid models on one map, against SciPy's Dijkstra over the whole of it."""

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.sites import Site, Trip, lengths_along, main_map, name_of, new_goal
from benchmarks.timing import (
    apart,
    at_least,
    at_most,
    duration,
    resident,
    seconds,
    settle_memory,
    table,
    typical,
)
from rtdp_planner import Planner, Settings, load_map


def run(folder: Path | None, rng: np.random.Generator) -> None:
    path = main_map(folder)
    site = Site(load_map(path))
    title = f"{name_of(path)}: {len(site.cells):,} states; Dijkstra takes {duration(site.dijkstra)}"
    table(title, ("Job", "Measured", "Ratio", "Target"), _rows(path, site, rng))


def _rows(path: Path, site: Site, rng: np.random.Generator) -> Iterator[list[str]]:
    trip = site.longest_trip()

    def row(job: str, time: float, target: float) -> list[str]:
        return [job, duration(time), *at_most(time / site.dijkstra, target)]

    for motion in ("grid8", "grid4"):
        planner = Planner(site.grid, Settings(motion=motion))
        planner.warm_up()
        time, plan = new_goal(planner, trip, runs=5)
        yield row(f"{motion}: longest trip, {lengths_along(plan.path)[-1]:.0f} m", time, 0.6)
        short = [new_goal(planner, each)[0] for each in islice(site.trips_of(planner, rng, 4), 21)]
        yield row(f"{motion}: 4 m trip", median(short), 0.03)
        yield row(
            f"{motion}: next cycle on the longest trip", _next_cycle(planner, trip, rng), 0.005
        )
        yield row(
            f"{motion}: 1 m box 2 m ahead, taken in and repaired", _repair(planner, site, rng), 0.03
        )
        time = new_goal(planner, trip, whole_map=True)[0]
        met = at_least(site.dijkstra / time, 3, "x faster")
        yield [f"{motion}: whole-map policy", duration(time), *met]
        peak = apart(peak_memory, path, motion, trip)
        cells = at_most(peak / site.grid.data.size, 64, " bytes a cell")
        yield [f"{motion}: peak memory above idle", f"{peak / 1e6:.0f} MB", *cells]
    yield row("Loading and inflating", typical(lambda: Planner(load_map(path))), 0.25)
    (x, y), (to_x, to_y) = trip
    plan_command = [
        "-m",
        "rtdp_planner",
        "plan",
        str(path),
        *f"--start {x} {y} --goal {to_x} {to_y}".split(),
    ]
    whole, bare = (
        typical(partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True))
        for words in (plan_command, ["-c", "import numba, scipy.ndimage"])
    )
    yield [
        "`plan` as a process, against the bare import",
        duration(whole),
        *at_most(whole / bare, 2),
    ]


def peak_memory(path: Path, motion: str, trip: Trip) -> int:
    """Bytes, from before the map is read until the trip is solved."""
    settings = Settings(motion=motion)
    Planner(replace(load_map(path), data=np.zeros((3, 3), np.int8)), settings).warm_up()
    idle = settle_memory()
    Planner(load_map(path), settings).plan(*trip)
    return resident("VmHWM") - idle


def _next_cycle(planner: Planner, trip: Trip, rng: np.random.Generator) -> float:
    """The robot moves one cell at a time, and slips as the model says."""
    pose, goal = trip
    plan, times = planner.plan(pose, goal), []
    while len(times) < 200 and not plan.arrived:
        outcomes = planner.outcomes(pose, plan.action)
        pose = outcomes[rng.choice(len(outcomes), p=[each[0] for each in outcomes])].pose
        plan = planner.plan(pose, goal)
        times.append(plan.seconds)
    return median(times)


def _repair(planner: Planner, site: Site, rng: np.random.Generator) -> float:
    """On trips of over 50 m, or half the longest on a small site; the whole map is handed over."""
    grid, times = site.grid, []
    least = min(50.0, 0.6 * lengths_along(planner.plan(*site.longest_trip()).path)[-1])
    half = round(0.5 / grid.resolution)
    while len(times) < 21:
        trip = site.random_trips(rng, 1)[0]
        path = planner.plan(*trip).path
        lengths = lengths_along(path)
        if lengths[-1] > least:
            row, column = grid.cell_at(*path[lengths.searchsorted(2.0)])
            data = grid.data.copy()
            data[max(row - half, 0) : row + half, max(column - half, 0) : column + half] = 100
            changed = replace(grid, data=data)
            times.append(seconds(planner.update_map, changed) + seconds(planner.plan, *trip))
            planner.update_map(grid)
    return median(times)
