"""Carts and car-like robots on real maps, with inertia, delay, noise and boxes on their routes.

A trip's ends are random poses that the planner joins with 0.1 m more padding. The first box stays
for good if it then still finds a way, from where the robot could stop. The others go again.
"""

import math
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import closed_loop as loop
from benchmarks import trips
from benchmarks.sites import name_of
from benchmarks.timing import table
from rtdp_planner import Navigator, Planner, Settings
from rtdp_planner.drive.velocity import advanced
from rtdp_planner.errors import PlannerError
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.trip import Trip
from rtdp_planner.sim.world import Obstacle

_TUGGER = {
    "motion": "heading",
    "footprint": "[[0.9, 0.3], [-0.25, 0.3], [-0.25, -0.3], [0.9, -0.3]]",
    "min_turning_radius": 0.9,
    "max_speed": 1.0,
}
VEHICLES: dict[str, dict[str, Any]] = {
    "cart": {
        "motion": "heading",
        "footprint": "[[0.6, 0.3], [-0.6, 0.3], [-0.6, -0.3], [0.6, -0.3]]",
        "allow_reverse": True,
        "max_speed": 2.0,
    },
    "tugger": _TUGGER | {"allow_reverse": True},
    "forward_tugger": _TUGGER,
}


@cache
def _roomy_planner(path: Path, settings: Settings) -> Planner:
    padding = settings.footprint_padding + loop.MARGIN
    return Planner(loop.floor_of(path, 0.3).grid, settings.updated({"footprint_padding": padding}))


def _has_way(planner: Planner, start: Any, goal: Any, *boxes: Obstacle) -> bool:
    points = np.concatenate([[], *(box.shape.outline(0.02) for box in boxes)])
    planner.set_obstacles(np.column_stack((points.real, points.imag)))
    try:
        plan = planner.plan(start, goal)
    except PlannerError:
        return False
    return plan.status == "solved" and not plan.escaping


def travel(path: str | Path, seed: int, vehicle: str, **given: Any) -> tuple[trips.Outcome, Trip]:
    floor, random = loop.floor_of(Path(path), 0.3), np.random.default_rng(seed)
    navigator = Navigator(floor.grid, **VEHICLES[vehicle] | given)
    planner = _roomy_planner(Path(path), navigator.settings)
    candidates = (floor.ends(random, trips.TRIP_DISTANCE) for _ in range(1000))
    clear = (ends for ends in candidates if loop.fits(floor.world(), navigator.settings, *ends))
    start, goal = next(ends for ends in clear if _has_way(planner, *ends))
    robot = SimulatedRobot(floor.world(), navigator.settings, start, seed)
    trip = Trip(navigator, robot, goal, seed=seed)

    def may_stay(box: Obstacle) -> bool:
        seconds = 2 * trips.NOTICE + robot.velocity.speed / navigator.drive.max_deceleration
        return _has_way(planner, advanced(robot.pose, robot.velocity, seconds), goal, box)

    outcome, radius = (
        trips.among_boxes(trip, random, may_stay),
        navigator.settings.min_turning_radius,
    )
    if radius and any(abs(turn) > abs(forward) / radius for forward, _, turn in trip.commands):
        outcome = outcome._replace(problem=loop.problems(outcome.problem, "a turn was too tight"))
    return outcome, trip


def straight_run(yaw: float, **given: Any) -> float:
    """Seconds for 25 m at 2 m/s on an open floor."""
    goal = 2 + 25 * math.cos(yaw), 2 + 25 * math.sin(yaw), yaw
    navigator = Navigator(loop.hall(goal[0] + 2, goal[1] + 2), **given | {"max_speed": 2.0})
    trip = Trip(
        navigator, SimulatedRobot(navigator.planner.grid, navigator.settings, (2, 2, yaw)), goal
    )
    return trip.time if trip.run(60) else math.inf


def main(arguments: list[str] | None = None) -> int:
    """The status is 1 if a goal was missed, anything was touched or a turn was too tight."""
    parser = loop.command_line(__doc__, "trips", 200, "maps")
    parser.add_argument("--vehicles", nargs="+", choices=VEHICLES, default=list(VEHICLES))
    options, failed = parser.parse_args(arguments), False
    for vehicle in options.vehicles:
        cases, by_map = loop.cases_on(loop.real_maps(options.folder), options, vehicle), {}
        for case, outcome in zip(cases, loop.run_cases(travel, cases, options), strict=True):
            by_map.setdefault(name_of(case[0]), []).append(outcome)
            failed |= bool(outcome.problem)
        table(
            f"Trips of the {vehicle}", trips.HEADER, (trips.row(*item) for item in by_map.items())
        )
    robots = {"round robot": {}} | {name: VEHICLES[name] for name in options.vehicles}
    rows = (
        [name, *(f"{straight_run(yaw, **given):.1f} s" for yaw in (0.0, 0.2))]
        for name, given in robots.items()
    )
    table("A straight 25 m at 2 m/s", ["", "Along the map's x", "At 0.2 rad to it"], rows)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
