"""The speed of the risk figures and of rollouts, and what modelling slip buys.

The study evaluates each policy exactly, on the same seeded trips. Its cost is the metres driven
plus bump_cost for each bump, with no clearance cost, so that it favours no clearance weight.
"""

import argparse
import math
import statistics
import sys
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from tqdm import tqdm

from benchmarks.sites import Site as Yardstick
from benchmarks.sites import usual_maps
from rtdp_planner import Planner, Settings, load_map
from rtdp_planner.cli import options
from rtdp_planner.mapping.bundled import DEMO_GOAL, DEMO_START, bundled_map
from rtdp_planner.mapping.terrain import Kind
from rtdp_planner.models.route import greedy_actions
from rtdp_planner.sim.experiment import Truth, rival, simulate
from rtdp_planner.sim.rollouts import roll_out

REAL_MAPS = (
    "nav2_depot/depot.yaml",
    "nav2_warehouse/warehouse.yaml",
    "aws_warehouse_005/map.yaml",
    "aws_bookstore/map.yaml",
    "tb4_maze/maze.yaml",
    "willow/willow-2010-02-18-0.10.yaml",
)
LONGEST = "nav2_warehouse/warehouse.yaml", (-13.435, 5.975), (-10.525, -17.755)
BUNDLED_LONGEST = (5.5, 2.0), (57.5, 42.5)
MOTIONS = ("grid8", "grid4", "heading")
SLIPS = (0.05, 0.1, 0.2)
RIVAL_WEIGHTS = (0.0, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
BUMP_COSTS = (0.5, 2.0, 10.0)
WEIGHTS = (0.0, 0.1, 0.3, 1.0)
TRIP_DISTANCE = (5.0, 25.0)  # metres in a straight line


class Totals(NamedTuple):
    """Means over the trips."""

    cost: float
    seconds: float
    bumps: float


class Site:
    """A map with its trips. Each policy is evaluated in a true world for every slip."""

    def __init__(self, path: Path, settings: Settings, count: int, seed: int) -> None:
        self.name, self.planner = path.parent.name, Planner(load_map(path), settings)
        self.trips = list(self._trips(count, np.random.default_rng(seed)))
        self._truths = {s: Truth(self.planner, slip=s, clearance_weight=0.0) for s in SLIPS}

    def measure(self, planner: Planner, slips=SLIPS) -> dict[float, Totals]:
        rows = {slip: [] for slip in slips}
        for trip in self.trips:
            for slip in slips:
                risk = self._truths[slip].follow(planner, *trip)[2]
                rows[slip].append((risk.cost, risk.seconds, risk.bumps))
        return {slip: Totals(*np.mean(figures, axis=0)) for slip, figures in rows.items()}

    def _trips(self, count: int, random: np.random.Generator):
        """Both ends are 0.2 m clear of blocked cells, in the largest connected region."""
        grid, free = self.planner.grid, self.planner.terrain.kind == Kind.FREE
        labels = ndimage.label(free)[0]
        largest = labels == np.bincount(labels[free]).argmax()
        roomy = ndimage.distance_transform_edt(largest) * grid.resolution >= 0.2
        places = grid.centres(*np.nonzero(roomy))
        for _ in range(1000 * count if len(places) else 0):
            start, goal = places[random.integers(len(places), size=2)].tolist()
            if TRIP_DISTANCE[0] <= math.dist(start, goal) <= TRIP_DISTANCE[1]:
                yield (*start, random.uniform(-math.pi, math.pi)), goal
                if not (count := count - 1):
                    return
        raise SystemExit(f"{self.name} has no open places {TRIP_DISTANCE[0]:g} m apart")


def least_time(job, repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        began = perf_counter()
        job()
        times.append(perf_counter() - began)
    return min(times)


def header(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def speed(folder: Path | None, settings: Settings) -> None:
    path, start, goal = bundled_map(), *BUNDLED_LONGEST
    if folder and (folder / LONGEST[0]).is_file():
        path, start, goal = folder / LONGEST[0], *LONGEST[1:]
    grid = load_map(path)
    peer = Yardstick(grid).dijkstra
    print(f"\nThe longest trip on {path.parent.name}/{path.name}. ", end="")
    print(f"SciPy's Dijkstra takes {peer * 1e3:.0f} ms.")
    header("Motion", "Risk figures", "Of Dijkstra (target 0.3)", "Rollout step", "Bellman backup")
    for motion in MOTIONS:
        planner = Planner(grid, settings.updated({"motion": motion}))
        planner.plan((*start, 0.0), goal)
        course, seconds = planner.trip_policy(), least_time(planner.risk)
        rollouts = roll_out(course, 10_000, trails=1)
        step = least_time(lambda course=course: roll_out(course, 10_000), 2) / rollouts.steps.sum()
        # Backups along a trail, as a trial makes them.
        states = np.array([course.world.enter(tuple(pose)).state for pose in rollouts.trails[0]])
        task = course.planned, course.values(), np.tile(states, 50)
        backup = least_time(lambda task=task: greedy_actions(*task)) / len(task[2])
        times = f"{seconds * 1e3:.1f} ms", f"{seconds / peer:.2f}"
        row(motion, *times, f"{step * 1e9:.1f} ns", f"{backup * 1e9:.1f} ns")


def limit(settings: Settings) -> None:
    print("\nmax_bump_probability on the bundled warehouse, with bumps at 0.01 m and no clearance.")
    header("Limit", "Chance", "Time (s)", "Price (m)", "First plan", "Next cycle")
    grid, cheap = (
        load_map(bundled_map()),
        settings.updated({"bump_cost": 0.01, "clearance_weight": 0}),
    )
    Planner(grid, cheap).warm_up()
    for most in (1.0, 0.3, 0.01, 0.0001):
        planner, began = (
            Planner(grid, cheap.updated({"max_bump_probability": most})),
            perf_counter(),
        )
        plan, first = planner.plan(DEMO_START, DEMO_GOAL), perf_counter() - began
        risk, began = planner.risk(1e-7), perf_counter()
        for pose in plan.path[1:201]:
            planner.plan(pose, DEMO_GOAL)
        times = f"{first * 1e3:.0f} ms", f"{(perf_counter() - began) * 5:.2f} ms"
        found = f"{risk.bump_probability:.2g}", f"{risk.seconds:.1f}", f"{plan.bump_price:.3g}"
        row(f"{most:g}", *found, *times)


def agreement(sites: list[Site]) -> None:
    print("\nPredicted, and the mean of 10,000 rollouts with its standard error.")
    print("Bumps are made cheap, so that there are some.")
    header("Map", "Motion", "Cost (m)", "Time (s)", "Bumps")
    for site in sites:
        for motion in MOTIONS:
            planner = site.planner.variant(motion=motion, clearance_weight=0.0, bump_cost=0.02)
            found = simulate(planner, *site.trips[0], 10_000).figures()
            if not found["arrived"]:
                row(site.name, motion, "no route", "", "")
                continue
            names = ("cost", "standard"), ("seconds", "seconds"), ("bumps", "bumps")
            cells = (
                "{:.3f}; {:.3f} ± {:.3f}".format(
                    *map(found.get, (f"expected_{a}", f"mean_{a}", f"{b}_error"))
                )
                for a, b in names
            )
            row(site.name, motion, *cells)


def study(sites: list[Site]) -> None:
    print("\nEach cell is cost in metres / seconds, as the mean of a trip, / bumps in 100 trips.")
    planned = "Planner", "Planned for half the slip", "For double", "Planner at weight 0"
    header("Map", "Slip", "Rival's best weight", "Rival at that", "Rival at weight 1", *planned)
    for site in tqdm(sites, "maps", leave=False, disable=None):
        rivals = {weight: site.measure(rival(site.planner, weight)) for weight in RIVAL_WEIGHTS}
        ours = {}
        for guess in {slip * factor for slip in SLIPS for factor in (0.5, 1, 2)}:
            true = [slip for slip in SLIPS if guess / slip in (0.5, 1, 2)]
            ours[guess] = site.measure(site.planner.variant(slip=guess), true)
        for slip in SLIPS:
            best = min(RIVAL_WEIGHTS, key=lambda weight, slip=slip: rivals[weight][slip].cost)
            bare = site.measure(site.planner.variant(slip=slip, clearance_weight=0.0), [slip])
            found = rivals[best], rivals[1.0], ours[slip], ours[slip / 2], ours[slip * 2], bare
            row(site.name, slip, f"{best:g}", *(_text(totals[slip]) for totals in found))


def defaults(sites: list[Site]) -> None:
    slip = SLIPS[-1]
    print(f"\nAt slip {slip}: time over the rival's at weight 0, and bumps in 100 trips.")
    header("Policy", "clearance_weight", "bump_cost", "Time", *(site.name for site in sites))
    entrants = [("rival", weight, "") for weight in RIVAL_WEIGHTS]
    entrants += [("planner", weight, price) for weight in WEIGHTS for price in BUMP_COSTS]
    base = None
    for name, weight, price in entrants:
        totals = []
        for site in sites:
            if name == "rival":
                planner = rival(site.planner, weight)
            else:
                planner = site.planner.variant(slip=slip, clearance_weight=weight, bump_cost=price)
            totals.append(site.measure(planner, [slip])[slip])
        base = base or totals
        ratio = statistics.geometric_mean(
            ours.seconds / theirs.seconds for ours, theirs in zip(totals, base, strict=True)
        )
        bumps = (f"{100 * total.bumps:.1f}" for total in totals)
        row(name, f"{weight:g}", price and f"{price:g}", f"{ratio - 1:+.1%}", *bumps)


def _text(totals: Totals) -> str:
    return f"{totals.cost:.2f} / {totals.seconds:.1f} / {100 * totals.bumps:.2f}"


def main(arguments: list[str] | None = None) -> int:
    """Print Markdown tables."""
    tables = {"agreement": agreement, "study": study, "defaults": defaults}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="a folder of maps")
    parser.add_argument("--tables", nargs="+", choices=["speed", *tables], default=["speed"])
    parser.add_argument("--trips", type=int, default=10, help="on each map")
    parser.add_argument("--seed", type=int, default=0)
    options.add_parameters(parser)
    given = parser.parse_args(arguments)
    settings, sites = options.settings(given), []
    for name in given.tables:
        if name == "speed":
            speed(given.folder, settings)
            limit(settings)
            continue
        paths = usual_maps(given.folder, REAL_MAPS)
        sites = sites or [Site(path, settings, given.trips, given.seed) for path in paths]
        tables[name](sites)
    return 0


if __name__ == "__main__":
    sys.exit(main())
