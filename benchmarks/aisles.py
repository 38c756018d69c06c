"""Trips through the aisles and doors of real maps, among people who step aside.

Each route passes a place that is under 2 m wide. One person comes the other way, one walks ahead
more slowly, and one or two cross. The laser sees their legs.
"""

import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import closed_loop as loop
from benchmarks.people import PADDING, POSE_NOISE, ROBOT
from benchmarks.sites import lengths_along
from benchmarks.timing import table
from rtdp_planner.sim.people import Walkers
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.trip import Trip

METRES = (7.0, 14.0)
NARROW = 1.0  # metres from the route to a wall
LONGEST = 180.0  # seconds


class Outcome(NamedTuple):
    contacts: int
    moving: int
    arrived: bool
    seconds: float
    straight: float
    """Seconds for the route at top speed."""
    problem: str


def set_up(path: str | Path, seed: int, name: str, given: dict[str, Any]) -> tuple[Trip, float]:
    """A trip before its first cycle, and the length of its route."""
    given, random = ROBOT | given, np.random.default_rng(seed)
    floor = loop.floor_of(path, loop.reach_of(given))
    for _ in range(200):
        route = floor.route(random, METRES)
        if _has_narrows(floor, route):
            break
    length = lengths_along(route)[-1]
    ahead = route[lengths_along(route) > 2.0]
    # Each goes on past the robot's route, so as not to turn round on its goal or its start.
    routes = [
        np.vstack((route[::-1], floor.route(random, (3, 10), route[0]))),
        np.vstack((ahead, floor.route(random, (3, 10), route[-1]))),
    ]
    speeds = [random.uniform(1.0, 1.5), random.uniform(0.4, 0.8)]
    for _ in range(random.integers(1, 3)):
        middle = route[round(len(route) * random.uniform(0.3, 0.8))]
        there, on = (floor.route(random, (2, 8), middle) for _ in range(2))
        if all(np.hypot(*(there[-1] - other[0])) > 1.2 for other in (route, *routes)):
            routes.append(np.vstack((there[::-1], on)))
            speeds.append(random.uniform(0.8, 1.5))
    world = floor.world()
    navigator = loop.make_navigator(name, floor.grid, **given)
    robot = SimulatedRobot(world, navigator.settings, loop.along(route, 0), seed, padding=PADDING)
    world.add(Walkers(routes, speeds))
    return Trip(navigator, robot, route[-1].tolist(), pose_noise=POSE_NOISE, seed=seed), length


def _has_narrows(floor: loop.Floor, route: Any) -> bool:
    """Whether there are walls on both sides somewhere along the middle of a route."""
    poses = [
        loop.along(route, metres) for metres in np.arange(2, lengths_along(route)[-1] - 1, 0.2)
    ]
    world, sides = floor.world(), np.array((-np.pi / 2, np.pi / 2))
    return any(world.ranges(pose, sides, 2 * NARROW).sum() < 2 * NARROW for pose in poses)


def among_walkers(
    path: str | Path, seed: int, name: str = "navigator", **given: Any
) -> tuple[Outcome, Trip]:
    trip, length = set_up(path, seed, name, given)
    trip.run(LONGEST)
    log = trip.robot.contact_log
    moving = [str(contact) for contact in log if contact.speed > loop.MOVING]
    straight = length / trip.navigator.settings.max_speed
    problem = loop.problems(*moving, loop.ending(trip))
    return Outcome(len(log), len(moving), trip.arrived, trip.time, straight, problem), trip


def main(arguments: list[str] | None = None) -> int:
    """The status is 1 if the robot touched anything while it moved."""
    options = loop.command_line(__doc__, "trips", 500, "maps").parse_args(arguments)
    paths, rows = loop.real_maps(options.folder, loop.OFFICE), []
    for name in options.navigators:
        outcomes = loop.run_cases(among_walkers, loop.cases_on(paths, options, name), options)
        contacts, moving, arrived, seconds, straight = np.sum([o[:5] for o in outcomes], axis=0)
        share = f"{arrived:.0f} of {len(outcomes)}"
        rows.append([name, int(contacts), int(moving), share, f"{seconds / straight:.2f}x"])
    header = ["", "Contacts", "While moving", "Arrived", "Time, of the route at top speed"]
    table("Among people who step aside", header, rows)
    return int(any(row[2] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
