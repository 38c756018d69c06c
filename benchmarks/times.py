"""Predicted against driven times, how often the 95th percentile is kept, and a matrix's cost.

`predicted` drives between random poses on the real maps and in an open hall. Half the trips have
the vehicle's own limits, and the others draw theirs from LIMITS. `kept` lets one robot learn and
then counts the trips that end by their first `seconds_left_95`: on the blockage benchmark's site,
and between random poses on an empty floor.
"""

import math
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import dijkstra

from benchmarks import blockages, vehicles
from benchmarks import closed_loop as loop
from benchmarks.sites import Site, lengths_along, main_map, name_of
from benchmarks.timing import duration, table
from rtdp_planner import Navigator, Planner, Settings, load_map
from rtdp_planner.cli.options import parameters
from rtdp_planner.errors import PoseError
from rtdp_planner.navigation.command import Command
from rtdp_planner.settings.files import pick
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.trip import Trip
from rtdp_planner.sim.world import World

VEHICLES: dict[str, dict[str, Any]] = {
    "round": {},
    "omnidirectional": {"kinematics": "omnidirectional"},
    **vehicles.VEHICLES,
}
LIMITS = {
    "max_speed": (0.5, 2.0),
    "max_acceleration": (0.3, 1.0),
    "max_deceleration": (0.6, 1.5),
    "max_turn_rate": (0.7, 2.0),
    "max_turn_acceleration": (1.5, 4.0),
}
METRES = (5.0, 25.0)
HALL = (30.0, 20.0)
STATIONS = 100
LEARNING = 50  # trips
LONGEST = 400.0  # seconds


class Outcome(NamedTuple):
    driven: list[float]
    predicted: list[float]
    promised: list[float]
    problem: str


class Recording(Navigator):
    """Keeps each goal's first estimate."""

    def __init__(self, *arguments: Any, **given: Any) -> None:
        super().__init__(*arguments, **given)
        self.firsts: dict[int, Command] = {}

    def step(self, *arguments: Any) -> Command:
        if (command := super().step(*arguments)).seconds_left_95 is not None:
            self.firsts.setdefault(self.goal_count, command)
        return command


def _outcome(trips: list[Trip]) -> Outcome:
    firsts = list(trips[0].navigator.firsts.values())  # type: ignore[attr-defined]
    times = [c.seconds_left for c in firsts], [c.seconds_left_95 for c in firsts]
    return Outcome([trip.time for trip in trips], *times, loop.problems(*map(loop.ending, trips)))


@cache
def _roomy_planner(path: Path | None, settings: Settings) -> Planner:
    grid = load_map(path) if path else loop.hall(*HALL)
    room = {
        name: getattr(settings, name) + loop.MARGIN
        for name in ("robot_radius", "footprint_padding")
    }
    return Planner(grid, settings.updated(room))


def _ends(planner: Planner, random: np.random.Generator) -> list[tuple[float, ...]]:
    """Two poses that a route joins, with MARGIN to spare."""
    cells, world = np.argwhere(planner.terrain.kind == 0), World(planner.terrain.given)
    padding = max(planner.settings.footprint_padding - loop.MARGIN, 0.0)
    settings = planner.settings.updated({"footprint_padding": padding})
    while True:
        chosen = cells[random.integers(len(cells), size=2)].tolist()
        ends = [(*planner.grid.centre(*cell), random.uniform(-math.pi, math.pi)) for cell in chosen]
        if METRES[0] / 2 <= math.dist(ends[0][:2], ends[1][:2]) <= METRES[1]:
            with suppress(PoseError):
                plan = planner.plan(*ends)
                if (
                    len(plan.cells)
                    and not plan.escaping
                    and loop.fits(world, settings, *ends)
                    and METRES[0] <= lengths_along(plan.cells)[-1] <= METRES[1]
                ):
                    return ends


def _drive(navigator: Navigator, planner: Planner, ends: Any, seed: int) -> Trip:
    robot = SimulatedRobot(planner.terrain.given, navigator.settings, ends[0], seed)
    robot.world.advance(seed * 2 * LONGEST)
    trip = Trip(navigator, robot, ends[1], seed=seed)
    trip.run(LONGEST)
    return trip


def predicted_trip(
    path: Path | None, seed: int, vehicle: str, **given: Any
) -> tuple[Outcome, Trip]:
    random, own = np.random.default_rng(seed), VEHICLES[vehicle] | given
    limits = {name: random.uniform(*span) for name, span in LIMITS.items() if seed // 6 % 2}
    planner = _roomy_planner(path, pick(Settings, own))
    navigator, ends = Recording(planner.terrain.given, **own | limits), _ends(planner, random)
    seconds = float(navigator.planner.travel_times(ends[:1], ends[1:])[0, 0])
    trip = _drive(navigator, planner, ends, seed)
    return _outcome([trip])._replace(predicted=[seconds]), trip


def clear_shift(path: Path, seed: int, count: int, **given: Any) -> tuple[Outcome, list[Trip]]:
    given = blockages.ROBOT | given
    planner, random = _roomy_planner(path, pick(Settings, given)), np.random.default_rng(seed)
    navigator = Recording(planner.terrain.given, **given)
    trips = [_drive(navigator, planner, _ends(planner, random), number) for number in range(count)]
    return _outcome(trips), trips


def blocked_shift(seed: int, count: int, **given: Any) -> tuple[Outcome, list[Trip]]:
    trips = blockages.shuttle(seed, "benchmarks.times:Recording", 0, count, **given)[1]
    return _outcome(trips), trips


def _predicted_row(vehicle: str, options: Any) -> list[str]:
    paths, seeds = (
        [*loop.real_maps(options.folder), None],
        range(options.seed, options.seed + options.count),
    )
    cases = [(paths[seed % len(paths)], seed, vehicle) for seed in seeds]
    outcomes = [each for each in loop.run_cases(predicted_trip, cases, options) if not each.problem]
    driven, predicted, promised = np.reshape([each[:3] for each in outcomes], (-1, 3)).T
    errors = np.abs(predicted / driven - 1)
    shares = (
        *np.quantile(errors, (0.5, 0.9, 1)),
        np.mean(errors <= 0.1),
        np.mean(driven <= promised),
    )
    return [vehicle, f"{len(errors)} of {len(cases)}", *(f"{share:.1%}" for share in shares)]


def _kept_row(label: str, outcome: Outcome) -> list[str]:
    driven, predicted, promised = np.array(outcome[:3])
    kept = driven <= promised
    shares = (f"{part.mean():.1%} of {len(part)}" for part in (kept[:LEARNING], kept[LEARNING:]))
    return [
        label,
        *shares,
        *(f"{np.median(each[LEARNING:]):.1f} s" for each in (predicted, promised)),
    ]


def _matrix_row(vehicle: str, site: Site, options: Any) -> list[str]:
    random, grid = np.random.default_rng(options.seed), site.grid
    roomy = Site(grid, Settings(robot_radius=1.2))
    picked = random.integers(len(roomy.cells), size=STATIONS)
    stations = [(*roomy.point(index), random.uniform(-math.pi, math.pi)) for index in picked]
    planner = Navigator(grid, **VEHICLES[vehicle] | parameters(options)).planner
    planner.travel_times(stations[:10], stations[:1])  # loads the kernels
    graph, began = site.graph, perf_counter()
    for _ in range(5):
        dijkstra(graph, indices=0)
    between = perf_counter()
    times = planner.travel_times(stations, stations)
    seconds, unit = perf_counter() - between, (between - began) / 5
    return [vehicle, f"{np.isfinite(times).sum():,}", duration(seconds), f"{seconds / unit:.3g}x"]


def main(arguments: list[str] | None = None) -> int:
    parser = loop.command_line(__doc__, "trips", 120, "maps")
    parts = ("predicted", "kept", "matrix")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--vehicles", nargs="+", choices=VEHICLES, default=list(VEHICLES))
    options = parser.parse_args(arguments)
    path = main_map(options.folder)
    if "predicted" in options.only:
        header = [
            "",
            "Arrived",
            "Error: median",
            "90%",
            "Worst",
            "Within 10%",
            "95th percentile kept",
        ]
        table(
            "Predicted against driven time",
            header,
            (_predicted_row(name, options) for name in options.vehicles),
        )
    if "kept" in options.only:
        shift = options.seed, LEARNING + options.count
        shifts = ("With blockages", blocked_shift, shift), ("Without", clear_shift, (path, *shift))
        header = [
            "",
            "Kept while learning",
            "Kept after",
            "Median estimate",
            "Median 95th percentile",
        ]
        rows = (
            _kept_row(label, *loop.run_cases(case, [row], options)) for label, case, row in shifts
        )
        table("The 95th percentile", header, rows)
    if "matrix" in options.only:
        site, title = Site(load_map(path)), f"{STATIONS} stations on {name_of(path)}"
        rows = (_matrix_row(name, site, options) for name in options.vehicles)
        table(title, ["", "Routes", "Time", "Against Dijkstra"], rows)
    return 0


if __name__ == "__main__":
    sys.exit(main())
