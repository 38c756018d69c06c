"""Crossings of an open floor among recorded people, who ignore the robot.

People are discs of 0.25 m, seen by a laser. A robot of 0.3 m crosses their area from corner to
corner. A contact counts once for a person, and not in the first 1.5 s of that person's track.
"""

import math
import sys
import time
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import closed_loop as loop
from benchmarks.timing import table
from rtdp_planner.sim.base import Base
from rtdp_planner.sim.people import Recording, read_tracks
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.trip import Trip
from rtdp_planner.sim.world import World

ROBOT = {"robot_radius": 0.35, "max_speed": 1.0, "max_acceleration": 1.0, "max_deceleration": 1.5}
PADDING = 0.05
POSE_NOISE = 0.02
GRACE = 1.5  # seconds
DENSE = 15  # people at a time, from which a recording is left to --dense
BORDER = 3.0  # metres of floor round the people's area
LONGEST = 120.0  # seconds


class Outcome(NamedTuple):
    contacts: int
    moving: int
    arrived: bool
    seconds: float
    straight: float
    """Seconds for a straight run at top speed."""
    turning: float
    cycles: Any
    """The CPU seconds of each cycle."""
    problem: str


@cache
def scene(path: str | Path) -> tuple[list[Any], Any, World]:
    """A recording's tracks, the least and the most of their time, x and y, and the empty floor."""
    tracks = read_tracks(path)
    low, high = limits = np.percentile(np.concatenate(tracks), (0, 100), axis=0)
    grid = loop.hall(*(high - low)[1:] + 2 * BORDER, origin=low[1:] - BORDER)
    return tracks, limits, World(grid)


def density(path: Path) -> float:
    """The mean number of people at a time."""
    tracks, limits, _ = scene(path)
    return sum(np.ptp(track[:, 0]) for track in tracks) / np.ptp(limits[:, 0])


def set_up(path: str | Path, seed: int, name: str, legs: bool, given: dict[str, Any]) -> Trip:
    """A crossing before its first cycle, at a time when nobody is within 1 m of the start."""
    (tracks, limits, empty), random = scene(path), np.random.default_rng(seed)
    east, north = random.integers(2, size=2)
    start = limits[east, 1], limits[north, 2]
    goal = limits[1 - east, 1], limits[1 - north, 2]
    for _ in range(1000):
        world, began = (
            empty.emptied(),
            random.uniform(limits[0, 0], max(limits[1, 0] - 30, limits[0, 0])),
        )
        present = [t for t in tracks if t[0, 0] < began + LONGEST and t[-1, 0] > began]
        world.add(Recording(present, began, legs=legs))
        if (np.hypot(*(world.people[:, :2] - start).T) > 1).all():
            break
    else:
        raise SystemExit(f"in {path} someone is always within 1 m of the start")
    navigator = loop.make_navigator(name, world.grid, **ROBOT | given)
    pose = (*start, math.atan2(goal[1] - start[1], goal[0] - start[0]))
    base = Base.of(navigator.drive, deadband=0, turn_deadband=0)
    robot = SimulatedRobot(world, navigator.settings, pose, seed, padding=PADDING, base=base)
    return Trip(navigator, robot, goal, pose_noise=POSE_NOISE, seed=seed)


def crossing(
    path: str | Path, seed: int, name: str = "navigator", legs: bool = False, **given: Any
) -> tuple[Outcome, Trip]:
    trip = set_up(path, seed, name, legs, given)
    robot, world, people = trip.robot, trip.robot.world, trip.robot.world.crowds[0]
    met, cycles = {}, []
    while not trip.done and trip.time < LONGEST:
        began = time.process_time()
        trip.step()
        cycles.append(time.process_time() - began)
        near = np.abs(people.positions - complex(*robot.pose[:2])) < robot.reach + people.radius
        for person in people.ids[near & (people.first[people.ids] + GRACE <= world.time)]:
            met.setdefault(person, (world.time, robot.velocity.speed))
    moving = [
        f"person {person} touched at {when:.2f} s and {speed:.2f} m/s"
        for person, (when, speed) in met.items()
        if speed > loop.MOVING
    ]
    straight = math.dist(trip.trail[0][:2], trip.goal) / trip.navigator.settings.max_speed
    problem = loop.problems(*moving, *loop.touches(trip), loop.ending(trip))
    figures = trip.arrived, trip.time, straight, loop.turning(trip), np.array(cycles)
    return Outcome(len(met), len(moving), *figures, problem), trip


def _row(name: str, paths: list[Path], options: Any) -> list[Any]:
    outcomes = loop.run_cases(crossing, loop.cases_on(paths, options, name, options.legs), options)
    contacts, moving, arrived, seconds, straight, turning = np.mean([o[:6] for o in outcomes], 0)
    cycles = 1e3 * np.concatenate([outcome.cycles for outcome in outcomes])
    return [
        name,
        f"{100 * contacts:.1f}",
        f"{100 * moving:.1f}",
        f"{seconds / straight:.3f}x",
        f"{arrived * len(outcomes):.0f} of {len(outcomes)}",
        f"{turning:.1f} rad",
        f"{np.median(cycles):.1f} ms; {np.percentile(cycles, 99):.1f} ms",
    ]


def main(arguments: list[str] | None = None) -> int:
    parser = loop.command_line(__doc__, "crossings", 300, "recordings: frame, person, x, y")
    parser.add_argument("--legs", action="store_true", help="the laser sees two legs, not a disc")
    parser.add_argument("--dense", action="store_true", help=f"recordings of over {DENSE} people")
    options = parser.parse_args(arguments)
    found = sorted(options.folder.glob("*.txt")) if options.folder else []
    paths = [path for path in found if (density(path) > DENSE) == options.dense]
    if not paths:
        parser.error("give a folder with such recordings, as .txt files")
    table(
        f"Crossings of {', '.join(path.stem for path in paths)}",
        [
            "For 100 crossings",
            "Contacts",
            "While moving",
            "Time, of a straight run",
            "Arrived",
            "Turning in each",
            "CPU a cycle: median; 99%",
        ],
        (_row(name, paths, options) for name in options.navigators),
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
