"""Every command's CPU time as a process, against a process that only reads its input."""

import json
import os
import resource
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.sites import Site, main_map, name_of
from benchmarks.timing import duration, table
from rtdp_planner import Settings, load_map
from rtdp_planner.mapping.bundled import bundled_map

RUNS = 2
CART = "-p motion:=heading -p footprint:=[[0.35,0.2],[-0.35,0.2],[-0.35,-0.2],[0.35,-0.2]]"
READ = "import sys, rtdp_planner.mapping.files as files; files.load_map(sys.argv[1])"


def run(folder: Path | None, rng: np.random.Generator) -> None:
    header = "Command", "CPU time", "Against reading the map"
    for path, stations in ((bundled_map("small_warehouse"), 10), (main_map(folder), 100)):
        with TemporaryDirectory() as scratch:
            rows = _commands(path.resolve(), stations, Path(scratch), rng)
            table(f"The command line on {name_of(path)}, with {stations} stations", header, rows)


def _commands(
    path: Path, count: int, scratch: Path, rng: np.random.Generator
) -> Iterator[list[str]]:
    floor = Site(load_map(path), Settings(robot_radius=0.45))
    places = [floor.point(index) for index in rng.choice(len(floor.cells), count, replace=False)]
    features = [
        {"properties": {"name": f"s{index}"}, "geometry": {"type": "Point", "coordinates": place}}
        for index, place in enumerate(places)
    ]
    (scratch / "site.json").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    (x, y), (to_x, to_y) = floor.longest_trip()
    trip, site = f"--start {x} {y} 0 --goal {to_x} {to_y}", "--site site.json"
    names = " ".join(f"s{index}" for index in range(1, count))
    reading = _cpu_seconds(["-c", READ, str(path)], scratch)
    yield ["Python, reading the map", duration(reading), "1x"]
    for label, line in {
        "`inspect`": "inspect",
        "`inspect --png`": "inspect --png a.png",
        "`inspect --site`": f"inspect {site}",
        "`inspect --site`, for a cart": f"inspect {site} {CART}",
        "`plan`": f"plan {trip}",
        "`plan`, for a cart": f"plan {trip} {CART}",
        "`plan`, to the nearest station": f"plan {site} --start s0 --goal {names}",
        "`plan --png`": f"plan {trip} --png a.png",
        "`plan --animate`": f"plan {trip} --animate a.gif",
        "`matrix`": f"matrix {site}",
        "`simulate`": f"simulate {trip}",
        "`compare --solvers brtdp lrtdp`": f"compare {trip} --solvers brtdp lrtdp",
        "`world`": f"world {site}",
    }.items():
        command, *words = line.split()
        time = _cpu_seconds(["-m", "rtdp_planner", command, str(path), *words], scratch)
        yield [label, duration(time), f"{time / reading:.2g}x"]


def _cpu_seconds(words: list[str], folder: Path) -> float:
    """The least of some runs, as the first may compile. A trip without a route is timed too."""
    times = []
    variables = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    for _ in range(RUNS):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        done = subprocess.run(
            [sys.executable, *words], capture_output=True, cwd=folder, env=os.environ | variables
        )
        if done.returncode > 1:
            raise SystemExit(done.stderr.decode())
        times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return min(times)
