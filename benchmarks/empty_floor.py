"""Trips between random poses on real maps with nothing in the way: time, turning and parking."""

import math
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import closed_loop as loop
from benchmarks.timing import table
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.trip import Trip

METRES = (5.0, 20.0)
LONGEST = 300.0  # seconds
UNDER_WAY = 1.0  # metres from both ends, beyond which turning is not for the start's or goal's yaw


class Outcome(NamedTuple):
    arrived: bool
    seconds: float
    turning: float
    turning_under_way: float
    parking: float
    """Metres from the goal at rest, by the true pose."""
    problem: str


def empty_trip(
    path: str | Path, seed: int, name: str = "navigator", **given: Any
) -> tuple[Outcome, Trip]:
    floor, random = loop.floor_of(path, loop.reach_of(given)), np.random.default_rng(seed)
    route = floor.route(random, METRES)
    start, goal = ((*route[end].tolist(), random.uniform(-math.pi, math.pi)) for end in (0, -1))
    navigator = loop.make_navigator(name, floor.grid, **given)
    robot = SimulatedRobot(floor.world(), navigator.settings, start, seed)
    trip = Trip(navigator, robot, goal, seed=seed)
    trip.run(LONGEST)
    problem = loop.problems(*loop.touches(trip), loop.ending(trip), loop.miss(trip))
    from_ends = np.linalg.norm(np.array(trip.trail)[1:, None, :2] - route[[0, -1]], axis=2)
    under_way = np.abs(trip.commands)[from_ends.min(axis=1) > UNDER_WAY, 2].sum() * trip.dt
    parking = math.dist(robot.pose[:2], goal[:2])
    return Outcome(trip.arrived, trip.time, loop.turning(trip), under_way, parking, problem), trip


def _row(name: str, paths: list[Path], options: Any) -> list[str]:
    outcomes = loop.run_cases(empty_trip, loop.cases_on(paths, options, name), options)
    figures = np.reshape([outcome[1:5] for outcome in outcomes if outcome.arrived], (-1, 4))
    seconds, turning, under_way = figures[:, :3].mean(axis=0)
    parking = 100 * np.percentile(figures[:, 3], (50, 95, 100))
    return [
        name,
        f"{len(figures)} of {len(outcomes)}",
        f"{seconds:.2f} s",
        f"{turning:.2f} rad",
        f"{under_way:.2f} rad",
        "{:.1f}; {:.1f}; {:.1f} cm".format(*parking),
    ]


def main(arguments: list[str] | None = None) -> int:
    options = loop.command_line(__doc__, "trips", 100, "maps").parse_args(arguments)
    paths = loop.real_maps(options.folder)
    header = ["", "Arrived", "Mean time", "Turning", "Of it, under way"]
    header += ["Parked within: median; 95%; worst"]
    table("An empty floor", header, (_row(name, paths, options) for name in options.navigators))
    return 0


if __name__ == "__main__":
    sys.exit(main())
