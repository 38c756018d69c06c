"""Time lost at a door that is blocked for seconds, and an aisle that is blocked for minutes.

A robot shuttles across a site, through a wall and a rack. Each has a near passage, which may be
blocked as a trip starts, and a far one. Loss is against a robot that knows when each clears and
times its arrival. A fixed wait is the navigator held to the near passages by keepout zones, until
it has seen one blocked for so long; it turns back if it sees that clear. Last comes one door, shut
for 12 s, with a 60 m way round.
"""

import itertools
import math
import sys
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from benchmarks import closed_loop as loop
from benchmarks.timing import table
from rtdp_planner import OccupancyMap
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.trip import Trip
from rtdp_planner.sim.world import Obstacle, World

ROBOT = {"max_speed": 1.0, "wait_timeout": 0.0}
LEARNING = 50  # trips
FIXED_WAITS = (0.0, 5.0, 15.0, 45.0)
NEAR = 2.5  # the y of the stations and of the near passages
SIGHT = 4.5  # metres from which a fixed wait starts
BETWEEN = 600.0  # seconds from one trip to the next
LONGEST = 900.0  # seconds


class Barrier(NamedTuple):
    x: float
    thickness: float
    opening: float
    far: float
    """The y of the far passage."""
    share: float = 1.0
    """Of trips that find the near passage blocked."""
    seconds: float = 0.0
    """The mean time that it then stays so."""

    def passage(self, y: float) -> tuple[float, float, float, float]:
        dx, dy = self.thickness / 2, self.opening / 2
        return self.x - dx, y - dy, self.x + dx, y + dy


class Site(NamedTuple):
    width: float
    barriers: tuple[Barrier, ...]


SITE = Site(20.0, (Barrier(6, 0.2, 1.2, 18.5, 0.5, 15.0), Barrier(14, 3.0, 1.6, 9.5, 0.6, 300.0)))
ONE_DOOR = Site(17.0, (Barrier(8.5, 0.2, 1.2, 31.5),))


class Outcome(NamedTuple):
    seconds: list[float]
    lost: list[float]
    problem: str


@cache
def _world(site: Site) -> World:
    height, walls = max(barrier.far for barrier in site.barriers) + 2, []
    for barrier in site.barriers:
        (x0, y0, x1, y1), (_, y2, _, y3) = barrier.passage(NEAR), barrier.passage(barrier.far)
        walls += [(x0, 0, x1, y0), (x0, y1, x1, y2), (x0, y3, x1, height)]
    return World(loop.hall(site.width, height, *walls))


def _start(site: Site, world: World, navigator: Any, number: int, opens: Any) -> Trip:
    """Trip `number`, with each near passage blocked for so many seconds."""
    (start, goal), yaw = (1.0, site.width - 1)[:: 1 - 2 * (number % 2)], math.pi * (number % 2)
    world.robots.clear()
    world.remove(*world.obstacles)
    robot = SimulatedRobot(world, navigator.settings, (start, NEAR, yaw), number)
    for barrier, seconds in zip(site.barriers, opens, strict=True):
        sides = min(barrier.thickness, 1.0), barrier.opening
        world.add(Obstacle(barrier.x, NEAR, *sides, goes=world.time + seconds))
    return Trip(navigator, robot, (goal, NEAR), seed=number)


def _hold_to(trip: Trip, site: Site, far: Any) -> None:
    """Keep the robot out of all but one passage of each barrier."""
    grid = trip.robot.world.grid
    cells = np.zeros_like(grid.data)
    for barrier, round_it in zip(site.barriers, far, strict=True):
        shut = barrier.passage(NEAR if round_it else barrier.far)
        x0, y0, x1, y1 = (round(metres / grid.resolution) for metres in shut)
        cells[y0:y1, (x0 + x1) // 2 - 2 : (x0 + x1) // 2 + 2] = 100
    trip.navigator.set_grid(trip.robot.world.time, "keepout", OccupancyMap(cells, grid.resolution))


@cache
def _clear_runs(site: Site, number: int, given: tuple[Any, ...]) -> list[Any]:
    """For each choice of passages: its time, and the time left after reaching each near one."""
    runs = []
    for far in itertools.product((False, True), repeat=len(site.barriers)):
        world = _world(site).emptied()
        navigator = loop.make_navigator("navigator", world.grid, **ROBOT | dict(given))
        trip = _start(site, world, navigator, number, [0.0] * len(far))
        _hold_to(trip, site, far)
        if not trip.run(LONGEST):
            raise SystemExit(f"a trip with nothing in the way ended {loop.ending(trip)}")
        x, left = np.array(trip.trail)[:, 0], []
        for barrier, round_it in zip(site.barriers, far, strict=True):
            there = np.abs(x - barrier.x) < min(barrier.thickness, 1.0) / 2 + trip.robot.reach
            left.append(-math.inf if round_it else trip.time - there.argmax() * trip.dt)
        runs.append((trip.time, np.array(left)))
    return runs


def _outcome(site: Site, trips: list[tuple[int, Any, Trip]], given: dict[str, Any]) -> Outcome:
    lost, problems = [], []
    for number, opens, trip in trips:
        runs = _clear_runs(site, number % 2, tuple(given.items()))
        lost.append(trip.time - min(max(time, *(opens + left)) for time, left in runs))
        if problem := loop.problems(*loop.touches(trip), loop.ending(trip)):
            problems.append(f"trip {number}: {problem}")
    return Outcome([trip.time for _, _, trip in trips], lost, loop.problems(*problems))


def _wait_then_go_round(trip: Trip, site: Site, wait: float) -> None:
    far, since = [False] * len(site.barriers), {}
    _hold_to(trip, site, far)
    while not trip.done and trip.time < LONGEST:
        trip.step()
        (x, y, _), blocked = trip.robot.pose, {box.x for box in trip.robot.world.obstacles}
        for index, barrier in enumerate(site.barriers):
            if math.hypot(x - barrier.x, y - NEAR) < SIGHT or (index in since and not far[index]):
                waited = trip.time - since.setdefault(index, trip.time)
                if far[index] != (round_it := barrier.x in blocked and waited >= wait):
                    far[index] = round_it
                    _hold_to(trip, site, far)


def _drive(site: Site, schedule: Any, name: str | float, given: Any) -> tuple[Outcome, list[Trip]]:
    """`name` is a navigator, which keeps its memory from trip to trip, or a fixed wait."""
    world, navigator, trips = _world(site).emptied(), None, []
    for number, opens in schedule:
        if navigator is None or not isinstance(name, str):
            kind = name if isinstance(name, str) else "navigator"
            navigator = loop.make_navigator(kind, world.grid, **ROBOT | given)
        trip = _start(site, world, navigator, number, opens)
        if isinstance(name, str):
            trip.run(LONGEST)
        else:
            _wait_then_go_round(trip, site, name)
        trips.append((number, np.array(opens), trip))
        world.advance(BETWEEN)
    return _outcome(site, trips, given), [trip for _, _, trip in trips]


def shuttle(
    seed: int, name: str | float, first: int, count: int, **given: Any
) -> tuple[Outcome, list[Trip]]:
    """Trips `first` to `count` of a seed's schedule. Blockages last a log-normal time."""
    schedule = []
    for number in range(first, count):
        random = np.random.default_rng((seed, number))
        means = [b.seconds * (random.random() < b.share) for b in SITE.barriers]
        schedule.append((number, means * random.lognormal(-0.18, 0.6, len(means))))
    return _drive(SITE, schedule, name, given)


def shut_door(name: str | float = "navigator", **given: Any) -> tuple[Outcome, list[Trip]]:
    return _drive(ONE_DOOR, [(0, [12.0])], name, given)


def main(arguments: list[str] | None = None) -> int:
    parser = loop.command_line(__doc__, "trips", 2 * LEARNING)
    parser.add_argument("--waits", type=float, nargs="*", default=FIXED_WAITS, help="in seconds")
    parser.add_argument("--learning", type=int, default=LEARNING, help="trips before the rest")
    options = parser.parse_args(arguments)
    split = min(options.learning, options.count)
    cases = [(options.seed, name, 0, options.count) for name in options.navigators]
    cases += [(options.seed, wait, split, options.count) for wait in options.waits]
    rows = []
    for (_, name, first, _), outcome in zip(
        cases, loop.run_cases(shuttle, cases, options), strict=True
    ):
        parts = outcome.lost[: split - first], outcome.lost[split - first :]
        label = name if isinstance(name, str) else f"A fixed wait of {name:g} s"
        rows.append([label, *(f"{np.mean(part):.1f} s" if part else "" for part in parts)])
    table("Time lost in a trip", ["", f"The first {split} trips", "The rest"], rows)
    outcomes = loop.run_cases(shut_door, [(n,) for n in (*options.navigators, math.inf)], options)
    names = [*options.navigators, "Waiting it out"]
    rows = [[n, f"{o.seconds[0]:.1f} s"] for n, o in zip(names, outcomes, strict=True)]
    table("A door shut for 12 s, with a 60 m way round", ["", "The trip"], rows)
    return 0


if __name__ == "__main__":
    sys.exit(main())
