"""Seeded trips on real maps at 0.5 to 2 m/s, with inertia, each with one to three random faults.

It passes if nothing is touched, every trip arrives within tolerance or fails with a reason, and
99% arrive of those for which a route, working sensors and a working base remain.
"""

import math
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import closed_loop as loop
from benchmarks.faults import KINDS, Scene
from benchmarks.timing import table
from rtdp_planner.sim.base import Base
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.trip import Trip

METRES = (3.0, 12.0)
SPEEDS = (0.5, 2.0)
WAIT_TIMEOUT = 30.0  # seconds; the default only makes the same trips longer
LONGEST = 600.0  # seconds
LEAST_SHARE = 0.99


class Outcome(NamedTuple):
    faults: list[str]
    touched: bool
    unended: bool
    untruthful: bool
    """It arrived outside its tolerances, or failed with no reason."""
    possible: bool
    arrived: bool
    """False too where it was not possible."""
    problem: str


def faulty_trip(
    path: str | Path,
    seed: int,
    name: str = "navigator",
    watch: Callable[[Trip], object] | None = None,
    **given: Any,
) -> tuple[Outcome, Trip]:
    """`watch` is called after each cycle."""
    floor, random = loop.floor_of(path, loop.reach_of(given)), np.random.default_rng(seed)
    usual = {"max_speed": round(random.uniform(*SPEEDS), 2), "wait_timeout": WAIT_TIMEOUT}
    scene = Scene(floor, floor.route(random, METRES), random, usual | given)
    kinds = sorted(random.choice(len(KINDS), random.integers(1, 4), replace=False))
    faults = [scene.choice(*KINDS[kind]) for kind in kinds]
    for fault in faults:
        fault(scene)
    start, goal = ((*scene.route[i].tolist(), random.uniform(-math.pi, math.pi)) for i in (0, -1))
    navigator = loop.make_navigator(name, floor.grid, **scene.parameters)
    parts = {"base": Base.of(navigator.drive, **scene.base), "sensors": scene.sensors}
    robot = SimulatedRobot(floor.world(), navigator.settings, start, seed, **parts)
    robot.world.add(*scene.obstacles)
    trip, events = Trip(navigator, robot, goal, seed=seed), sorted(scene.events, key=lambda e: e[0])
    while not trip.done and trip.time < LONGEST:
        while events and events[0][0] <= trip.time + 1e-6:
            events.pop(0)[1](trip)
        trip.step()
        if watch:
            watch(trip)

    names, false = [fault.__name__ for fault in faults], loop.miss(trip)
    if trip.done and not trip.arrived and not trip.command.reason:
        false = "it failed with no reason"
    robot.drive((0, 0, 0), 10.0)
    touches = loop.touches(trip)
    ending = loop.ending(trip) if scene.possible or not trip.done else ""
    if problem := loop.problems(*touches[:2], ending, false):
        problem = f"{', '.join(names)} at {scene.parameters['max_speed']} m/s: {problem}"
    flags = bool(touches), not trip.done, bool(false), scene.possible
    return Outcome(names, *flags, scene.possible and trip.arrived, problem), trip


def _row(label: str, outcomes: list[Outcome]) -> list[Any]:
    *counts, possible, arrived = np.sum([outcome[1:6] for outcome in outcomes], axis=0).tolist()
    return [label, len(outcomes), *counts, f"{arrived} of {possible}"]


def main(arguments: list[str] | None = None) -> int:
    """The status is 1 unless it passes."""
    options = loop.command_line(__doc__, "trips", 1000, "maps").parse_args(arguments)
    paths, failed = loop.real_maps(options.folder, loop.OFFICE), False
    header = ["Fault", "Trips", "Touched", "Never ended", "Untruthful", "Arrived, where possible"]
    for name in options.navigators:
        outcomes = loop.run_cases(faulty_trip, loop.cases_on(paths, options, name), options)
        groups = defaultdict(list)
        for outcome in outcomes:
            for fault in outcome.faults:
                groups[fault].append(outcome)
        rows = [*sorted(groups.items()), ("All trips", outcomes)]
        table(f"Trips with faults, by {name}", header, (_row(*row) for row in rows))
        *wrong, possible, arrived = np.sum([outcome[1:6] for outcome in outcomes], axis=0)
        failed |= any(wrong) or arrived < LEAST_SHARE * possible
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
