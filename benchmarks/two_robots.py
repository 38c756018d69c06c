"""Two robots that do not talk meet at 1.5 m/s: head-on in a hall or an aisle, and crossing."""

import cmath
import math
import sys
from typing import Any, NamedTuple

import numpy as np

from benchmarks import closed_loop as loop
from benchmarks.timing import table
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.trip import Trip, run_together
from rtdp_planner.sim.world import World

MEETINGS = ("head-on", "in an aisle", "crossing")
AISLE = 2.4  # metres wide
HALF = 7.0  # metres from each start to the meeting
LONGEST = 90.0  # seconds


class Outcome(NamedTuple):
    touched: bool
    arrived: bool
    seconds: float
    least_gap: float
    problem: str


def set_up(kind: str, seed: int, name: str, given: dict[str, Any]) -> list[Trip]:
    """Both trips. A third of the seeds meet squarely; the rest are up to 0.3 m out."""
    random, side = np.random.default_rng(seed), 9 - AISLE / 2
    racks = [(3, 0, 15, side), (3, 18 - side, 15, 18)] if kind == "in an aisle" else []
    world, trips = World(loop.hall(18, 18, *racks, origin=(-9, -9))), []
    out = float(seed % 3 > 0)
    angle = math.pi / 2 + out * random.uniform(-0.6, 0.6) if kind == "crossing" else math.pi
    for number, yaw in enumerate((0.0, angle)):
        shift = out * complex(*random.uniform(-0.3, 0.3, 2))
        start, goal = (shift + cmath.rect(metres, yaw) for metres in (-HALF, HALF))
        navigator = loop.make_navigator(name, world.grid, **{"max_speed": 1.5} | given)
        own = 2 * seed + number
        robot = SimulatedRobot(world, navigator.settings, (start.real, start.imag, yaw), own)
        trips.append(Trip(navigator, robot, (goal.real, goal.imag), seed=own))
    return trips


def meeting(
    kind: str, seed: int, name: str = "navigator", **given: Any
) -> tuple[Outcome, list[Trip]]:
    trips = set_up(kind, seed, name, given)
    arrived = run_together(trips, LONGEST)
    touches = [text for trip in trips for text in loop.touches(trip)]
    problem = loop.problems(*touches[:2], *map(loop.ending, trips))
    gap = min(trip.robot.least_gap for trip in trips)
    return Outcome(bool(touches), arrived, trips[0].time, gap, problem), trips


def main(arguments: list[str] | None = None) -> int:
    """The status is 1 if anything was touched or a robot did not arrive."""
    options = loop.command_line(__doc__, "runs", 12).parse_args(arguments)
    rows, failed = [], False
    for name in options.navigators:
        for kind in MEETINGS:
            outcomes = loop.run_cases(meeting, loop.cases_on([kind], options, name), options)
            touched, arrived, seconds, gaps, problems = zip(*outcomes, strict=True)
            counts = [f"{sum(flags)} of {len(outcomes)}" for flags in (touched, arrived)]
            rows.append([name, kind, *counts, f"{np.mean(seconds):.1f} s", f"{min(gaps):.2f} m"])
            failed |= any(problems)
    header = ["", "Meeting", "Runs with contact", "Both arrived", "Mean time", "Least gap"]
    table("Two robots that do not talk", header, rows)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
