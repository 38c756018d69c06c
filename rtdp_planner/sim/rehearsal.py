"""Compiles every kernel ahead of time, by rehearsing each vehicle and solver on a small floor."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import partial
from itertools import product
from multiprocessing import get_context
from typing import Any

import numpy as np

from rtdp_planner.errors import InputError
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.navigation.route_planner import compile_kernels
from rtdp_planner.planner import Planner
from rtdp_planner.settings.planning import SOLVERS, Settings
from rtdp_planner.sim.people import Walkers
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.rollouts import roll_out

_MOST_JOBS = 4  # by default; each process takes about half a gigabyte
_BACKUPS = 200_000
_FLOOR = OccupancyMap(np.zeros((40, 40), np.int8), 0.1)
_OUTLINE = "[[0.3, 0.2], [-0.3, 0.2], [-0.3, -0.2], [0.3, -0.2]]"
_CART = {"motion": "heading", "footprint": _OUTLINE}
VEHICLES: dict[str, dict[str, Any]] = {
    "round robots": {},
    "carts": _CART,
    "cars": {**_CART, "min_turning_radius": 0.5, "allow_reverse": True},
}
"""One of each kind whose kernels differ."""


def compile_all(jobs: int | None = None) -> Iterator[tuple[str, float]]:
    """Fill the cache on disk in `jobs` processes. Yields each part's name and seconds when done."""
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs is {jobs}; give 1 or more")
    count = jobs or min(os.cpu_count() or 1, _MOST_JOBS)
    with ProcessPoolExecutor(count, get_context("spawn")) as pool:
        names = {pool.submit(_timed, part): name for name, part in parts().items()}
        for future in as_completed(names):
            yield names[future], future.result()


def parts() -> dict[str, Callable[[], None]]:
    """The rehearsals by name, the longest first."""
    found: dict[str, Callable[[], None]] = {}
    for rehearse, label in ((compile_kernels, ""), (_solve, "other solvers for ")):
        found |= {label + name: partial(rehearse, Settings(**v)) for name, v in VEHICLES.items()}
    return found | {"the simulator": warm_up_simulator}


def _timed(part: Callable[[], None]) -> float:
    began = time.monotonic()
    part()
    return time.monotonic() - began


def _solve(settings: Settings) -> None:
    Planner(_FLOOR, settings).travel_times([(1.0, 2.0, 0.0)] * 8, [(3.0, 2.0)])
    for solver, heuristic in product(SOLVERS, ("wave", "distance")):
        planner = Planner(_FLOOR, settings.updated({"solver": solver, "heuristic": heuristic}))
        planner.warm_up()
        if heuristic == "wave":  # some kernels serve only problems of a thousand states or more
            planner.plan((1.0, 2.0, 0.0), (3.0, 2.0), max_backups=_BACKUPS)
            if policy := planner.trip_policy():
                roll_out(policy, 1)
    if not settings.has_heading:  # with four moves a policy has long cycles, and its own kernel
        four = settings.updated({"motion": "grid4", "solver": "pi"})
        Planner(_FLOOR, four).plan((1.0, 2.0), (3.0, 2.0))


def warm_up_simulator() -> None:
    """Compile or load the kernels of the simulated world, so that no cycle waits for them."""
    robot = SimulatedRobot(_FLOOR, Settings(), (1.0, 1.0, 0.0))
    robot.set_boxes([(3.0, 1.0, 0.2, 0.2)])
    robot.world.add(Walkers([[(1.0, 3.0), (3.0, 3.0)]], 1.0))
    robot.world.advance(0.1)
    robot.drive((0.1, 0.0, 0.0), 0.1)
    robot.scan()
