"""Simulated trips with inertia, noise, a laser and boxes that come and go, at default settings.

Starts and goals are joined by a way with 0.1 m to spare on each side of the robot. Boxes land
on the route ahead. The first of a trip stays for good if such a way remains; the others go again.
"""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import closed_loop as loop
from benchmarks.sites import lengths_along, name_of
from benchmarks.timing import table
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.trip import Trip
from rtdp_planner.sim.world import Obstacle

TRIP_DISTANCE = (3.0, 20.0)  # metres in a straight line
BOX_COUNT = 3
BOX_SIDE = (0.3, 1.2)
BOX_AHEAD = (1.0, 4.0)  # metres along the route
BOX_SECONDS = (3.0, 20.0)
NOTICE = 0.4  # seconds to see a new box and begin to brake
BOX_CLEAR = 0.1  # the least metres beyond the stopping distance at which a box lands
HEADER = ["Map", "Reached", "Contacts", "Least gap", "Boxes", "Driven", "Mean speed", "Load"]


class Outcome(NamedTuple):
    reached: bool
    contacts: int
    least_gap: float
    boxes: int
    metres: float
    seconds: float
    cpu: float
    """Seconds for each simulated second."""
    problem: str


def box_ahead(trip: Trip, random: np.random.Generator, **fields: float) -> Obstacle | None:
    """A box on the robot's route, unless that would land where the robot could not stop for it."""
    plan, robot = trip.command.plan, trip.robot
    if plan is None or len(plan.path) < 2:
        return None
    route = plan.path[np.hypot(*(plan.path[:, :2] - robot.pose[:2]).T).argmin() :, :2]
    index = lengths_along(route).searchsorted(random.uniform(*BOX_AHEAD))
    if index == len(route):
        return None
    centre, sides = route[index] + random.uniform(-0.2, 0.2, 2), random.uniform(*BOX_SIDE, 2)
    box, notice = Obstacle(*centre.tolist(), *sides.tolist(), **fields), NOTICE + robot.base.delay
    speed = robot.velocity.speed + notice * robot.base.acceleration
    speed = min(speed, trip.navigator.settings.max_speed)
    stopping = speed * notice + speed**2 / (2 * robot.base.deceleration)
    return box if box.shape.gap(robot.shape) >= stopping + BOX_CLEAR else None


def travel(
    path: str | Path, seed: int, name: str = "navigator", **given: Any
) -> tuple[Outcome, Trip]:
    floor, random = loop.floor_of(path, loop.reach_of(given)), np.random.default_rng(seed)
    start, goal = floor.ends(random, TRIP_DISTANCE)
    navigator = loop.make_navigator(name, floor.grid, **given)
    robot = SimulatedRobot(floor.world(), navigator.settings, start, seed)
    trip = Trip(navigator, robot, goal, seed=seed)
    return among_boxes(trip, random, lambda box: floor.joined(start, goal, [box])), trip


def among_boxes(trip: Trip, random: Any, may_stay: Callable[[Obstacle], bool]) -> Outcome:
    navigator, robot = trip.navigator, trip.robot
    boxes, next_drop, limit, began = 0, random.uniform(1, 4), 0.0, time.process_time()
    while not trip.done and trip.time < 120 + limit:
        trip.step()
        if trip.command.plan and math.isfinite(trip.command.plan.cost):
            limit = max(limit, 3 * trip.command.plan.cost / navigator.settings.max_speed)
        if trip.time >= next_drop and boxes < BOX_COUNT and (box := box_ahead(trip, random)):
            if boxes or not may_stay(box):
                box = replace(box, goes=trip.time + random.uniform(*BOX_SECONDS))
            robot.world.add(box)
            boxes, next_drop = boxes + 1, trip.time + random.uniform(4, 12)
    cpu = (time.process_time() - began) / trip.time
    missed = loop.problems(loop.ending(trip), loop.miss(trip))
    metres = lengths_along(np.array(trip.trail))[-1]
    figures = robot.contacts, robot.least_gap, boxes, metres, trip.time, cpu
    return Outcome(not missed, *figures, loop.problems(*loop.touches(trip), missed))


def row(name: str, outcomes: list[Outcome]) -> list[str]:
    reached, contacts, gaps, boxes, metres, seconds, cpu = np.array([o[:7] for o in outcomes]).T
    return [
        name,
        f"{reached.sum():.0f} of {len(outcomes)}",
        f"{contacts.sum():.0f}",
        f"{gaps.min():.3f} m",
        f"{boxes.sum():.0f}",
        f"{metres.sum():.0f} m",
        f"{metres.sum() / seconds.sum():.2f} m/s",
        f"{np.average(cpu, weights=seconds):.1%}",
    ]


def main(arguments: list[str] | None = None) -> int:
    """Print a row for each map. The status is 1 if a goal was missed or anything was touched."""
    options = loop.command_line(__doc__, "trips", 200, "maps").parse_args(arguments)
    failed = False
    for name in options.navigators:
        cases, by_map = loop.cases_on(loop.real_maps(options.folder), options, name), {}
        for case, outcome in zip(cases, loop.run_cases(travel, cases, options), strict=True):
            by_map.setdefault(name_of(case[0]), []).append(outcome)
            failed |= bool(outcome.problem)
        table(f"Trips with {name}", HEADER, (row(*item) for item in by_map.items()))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
