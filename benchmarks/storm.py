"""The longest trip beside Storm, on the same model and to the same 1%.

Storm is given every help: states numbered so that its sweeps run outward from the goal, start
values from above, no graph analysis, and the loosest precision at which its answer is right.
Building its model is not timed. Unlike ours, its answer comes with no proof.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse.csgraph import dijkstra

from benchmarks.grid import peak_memory
from benchmarks.sites import Site, Trip, main_map, name_of, new_goal
from benchmarks.tabular_peers import storm_model, storm_solve
from benchmarks.timing import apart, at_least, duration, resident, seconds, settle_memory, table
from rtdp_planner import Planner, Settings, load_map
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.mdp.rows import flatten
from rtdp_planner.policy import make_motion

PRECISIONS = (0.9, 0.3, 1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5)
TURNS = 5


def run(folder: Path | None, rng: np.random.Generator) -> None:
    path = main_map(folder)
    header = ("Motion", "Ours", "Storm", "Speed", "Target", "Memory", "Ratio", "Target")
    table(f"{name_of(path)}: the longest trip beside Storm", header, _rows(path))


def _rows(path: Path) -> Iterator[list[str]]:
    site = Site(load_map(path))
    trip = site.longest_trip()
    for motion in ("grid8", "grid4"):
        exact = Planner(site.grid, Settings(motion=motion, tolerance=1e-5)).plan(*trip).cost
        ours, theirs, precision, their_peak = apart(_race, path, motion, trip, exact)
        peak = apart(peak_memory, path, motion, trip)
        yield [
            motion,
            duration(ours),
            f"{duration(theirs)} (precision {precision:g})",
            *at_least(theirs / ours, 400),
            f"{peak / 1e6:.0f} MB against {their_peak / 1e6:.0f} MB",
            *at_least(their_peak / peak, 50, "x less"),
        ]


def _race(path: Path, motion: str, trip: Trip, exact: float) -> tuple[float, float, float, int]:
    """Our seconds, and Storm's seconds, precision and peak bytes.

    The two take turns, so that a change in the machine's speed falls on both.
    """
    solve, precision, peak = _storm(path, motion, trip, exact)
    planner = Planner(load_map(path), Settings(motion=motion))
    planner.warm_up()
    turns = [(new_goal(planner, trip, runs=9)[0], seconds(solve)) for _ in range(TURNS)]
    ours, theirs = np.median(turns, axis=0).tolist()
    return ours, theirs, precision, peak


def _storm(
    path: Path, motion: str, trip: Trip, exact: float
) -> tuple[Callable[[], Any], float, int]:
    """The quickest solve that is right, its precision, and its peak bytes without the handover."""
    idle = settle_memory()
    model, start = _model(path, motion, trip)
    settle_memory()
    for precision in PRECISIONS:
        solve = storm_solve(
            model, 'Rmin=? [F "end"]', "value_iteration", 10 * exact, precision, True
        )
        if abs(solve().get_value_vector()[start] - exact) <= 0.01 * exact:
            return solve, precision, resident("VmHWM") - idle
    raise SystemExit("Storm did not come within 1% at any precision")


def _model(path: Path, name: str, trip: Trip) -> tuple[Any, int]:
    motion = make_motion(Terrain(load_map(path), Settings(motion=name, heuristic="zero")))
    motion.set_goal(trip[1])
    states = motion.connected()
    rows = flatten(motion.model, states)
    acting = rows.acting()
    # Each action's likeliest outcome, at the action's cost, orders the states by distance.
    ends = np.asarray(rows.matrix.argmax(axis=1)).ravel()
    graph = type(rows.matrix)((rows.costs, (ends, rows.owners)), (len(states),) * 2)
    distances = dijkstra(graph, indices=np.flatnonzero(~acting), min_only=True)
    order = np.flatnonzero(acting)[np.argsort(-distances[acting], kind="stable")]
    place = np.zeros(len(states), np.int64)
    place[order] = np.arange(len(order))
    picked = np.argsort(place[rows.owners], kind="stable")
    matrix = rows.matrix[picked]
    groups = np.append(0, np.bincount(rows.owners)[order].cumsum()).tolist()
    model = storm_model(
        matrix[:, order], matrix @ ~acting, np.append(rows.costs[picked], 0), groups
    )
    return model, int(place[np.flatnonzero(states == motion.enter(trip[0]).state)[0]])
