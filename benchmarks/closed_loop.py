"""What the closed-loop benchmarks share: navigators, options, running cases, and real floors."""

import argparse
import logging
import math
import multiprocessing
import pkgutil
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage
from tqdm import tqdm

from benchmarks.rivals import dynamic_window, one_trial
from benchmarks.sites import lengths_along, name_of, usual_maps
from rtdp_planner import OccupancyMap, Planner, Settings, load_map
from rtdp_planner.cli.options import add_parameters, parameters
from rtdp_planner.navigator import Navigator
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.trip import Trip
from rtdp_planner.sim.world import Obstacle, World

NAVIGATORS: dict[str, Callable[..., Navigator]] = {
    "navigator": Navigator,
    "one_trial": one_trial,
    "dynamic_window": dynamic_window,
}
"""Each is called with a map, and with parameters by name."""

REAL_MAPS = (
    "nav2_depot/depot.yaml",
    "nav2_warehouse/warehouse.yaml",
    "aws_warehouse_005/map.yaml",
    "aws_bookstore/map.yaml",
    "tb4_maze/maze.yaml",
)
OFFICE = "willow/willow-2010-02-18-0.10.yaml"
MARGIN = 0.1
"""Metres to spare on each side of the robot, on a way that counts as a route."""
MOVING = 0.1
"""The m/s above which a robot counts as moving."""
POSE_ERROR = 0.05
"""What an arrival may miss by beyond the tolerances, in metres and in radians."""


def make_navigator(name: str, grid: OccupancyMap, **given: Any) -> Navigator:
    """One of NAVIGATORS, or any other function of that kind, as `module:function`."""
    return (NAVIGATORS.get(name) or pkgutil.resolve_name(name))(grid, **given)


def command_line(description: str, cases: str, count: int, folder: str = "") -> Any:
    """A parser with the usual options. `cases` names the option that counts them."""
    parser = argparse.ArgumentParser(description=description)
    if folder:
        parser.add_argument("folder", nargs="?", type=Path, help=f"a folder of {folder}")
    parser.add_argument(f"--{cases}", dest="count", type=int, default=count, help="how many")
    parser.add_argument("--seed", type=int, default=0, help="the first one's seed")
    parser.add_argument("--jobs", type=int, default=1, help="processes to run them in")
    parser.add_argument(
        "--navigators",
        nargs="+",
        default=["navigator"],
        help=f"of {', '.join(NAVIGATORS)}, or module:function",
    )
    add_parameters(parser)
    return parser


def run_cases(
    case: Callable[..., Any], arguments: Iterable[tuple[Any, ...]], options: Any
) -> list[Any]:
    """Each `case(*arguments, **parameters)`, less its trip. Each `problem` is printed."""
    calls = [(case, row, parameters(options)) for row in arguments]
    outcomes = []
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        results = (pool.map if options.jobs > 1 else map)(_outcome, calls)
        for (_, row, _), outcome in zip(
            calls, tqdm(results, total=len(calls), leave=False, disable=None), strict=True
        ):
            outcomes.append(outcome)
            if outcome.problem:
                shown = ", ".join(repr(str(x) if isinstance(x, Path) else x) for x in row)
                tqdm.write(f"{case.__name__}({shown}): {outcome.problem}", sys.stderr)
    return outcomes


def _outcome(call: Any) -> Any:
    case, row, given = call
    logging.getLogger("rtdp_planner").setLevel(logging.ERROR)
    try:
        return case(*row, **given)[0]
    except Exception as error:
        raise RuntimeError(f"{case.__name__}{row} raised {error!r}") from error


def cases_on(paths: Sequence[Path], options: Any, *more: Any) -> list[tuple[Any, ...]]:
    """A path and a seed for each case, one file after another. The seed alone picks the file."""
    seeds = range(options.seed, options.seed + options.count)
    return sorted((paths[seed % len(paths)], seed, *more) for seed in seeds)


def real_maps(folder: Path | None, *more: str) -> list[Path]:
    return usual_maps(folder, REAL_MAPS + more)


def ending(trip: Trip) -> str:
    """How a trip ended, unless it arrived."""
    place = "({:.2f}, {:.2f})".format(*trip.robot.pose)
    state, reason = trip.command.state, trip.command.reason
    return "" if trip.arrived else f"{state} at {place} after {trip.time:.1f} s: {reason}"


def touches(trip: Trip, kinds: Sequence[str] = ("wall", "obstacle", "robot")) -> list[str]:
    return [
        f"{kind} touched at ({x:.2f}, {y:.2f}), {time:.2f} s and {speed:.2f} m/s"
        for time, kind, speed, (x, y, _) in trip.robot.contact_log
        if kind in kinds
    ]


def problems(*texts: str) -> str:
    return "; ".join(filter(None, texts))


def miss(trip: Trip) -> str:
    """Let an arrived robot come to rest, and say by how much it is outside its tolerances."""
    if not trip.arrived:
        return ""
    trip.robot.drive((0, 0, 0), 2.0)
    pose, settings = np.add(trip.robot.pose, trip.localizer.offset), trip.navigator.settings
    metres = math.dist(pose[:2], trip.goal[:2])
    turns = len(trip.goal) > 2 and trip.navigator.drive.final_heading
    angle = abs(math.remainder(pose[2] - trip.goal[2], math.tau)) if turns else 0.0
    if max(metres - settings.goal_tolerance, angle - settings.yaw_tolerance) <= POSE_ERROR:
        return ""
    return f"arrived {metres:.3f} m and {angle:.3f} rad from the goal"


def turning(trip: Trip) -> float:
    """Radians commanded, either way."""
    return sum(abs(command.turn) for command in trip.commands) * trip.dt


def hall(width: float, height: float, *walls: Sequence[float], origin: Any = (0, 0)) -> Any:
    """A walled floor of that many metres, with more walls as x0, y0, x1, y1."""
    cells = np.full((round(height * 20), round(width * 20)), 100, np.int8)
    cells[1:-1, 1:-1] = 0
    for wall in walls:
        x0, y0, x1, y1 = (round(20 * metres) for metres in wall)
        cells[y0:y1, x0:x1] = 100
    return OccupancyMap(cells, 0.05, (*origin, 0.0))


@cache
def _empty_world(path: Path) -> World:
    return World(load_map(path))


@cache
def floor_of(path: str | Path, reach: float) -> "Floor":
    return Floor(Path(path), reach)


class Floor:
    """A real map, and where a body that reaches so far can go with MARGIN to spare."""

    def __init__(self, path: Path, reach: float) -> None:
        self.name, self._world, self._radius = name_of(path), _empty_world(path), reach + MARGIN
        self.grid = self._world.grid
        labels = ndimage.label(self._world.walls.clearance > self._radius)[0]
        self._open = labels == np.bincount(labels[labels > 0]).argmax()
        self.places = self.grid.centres(*np.nonzero(self._open))

    def world(self) -> World:
        return self._world.emptied()

    def clearance(self, points: Any) -> Any:
        """Metres from each row of x and y to a wall."""
        u, v = self.grid.to_grid(*np.transpose(points)[:2])
        return self._world.walls.clearance[v.astype(int), u.astype(int)]

    @cached_property
    def _planner(self) -> Planner:
        grid = OccupancyMap(100 * ~self._open, self.grid.resolution, self.grid.origin)
        return Planner(grid, Settings(robot_radius=0, slip=0, goal_tolerance=0, vi_max_states=0))

    def route(self, random: Any, metres: tuple[float, float], start: Any = None) -> Any:
        """Rows of x and y along a random route whose length is in that range."""
        for _ in range(10_000):
            ends = self.places[random.integers(len(self.places), size=2)]
            ends[0] = ends[0] if start is None else start
            if metres[0] / 2 <= math.dist(*ends) <= metres[1]:
                path = self._planner.plan(*ends).path[:, :2]
                if metres[0] <= lengths_along(path)[-1] <= metres[1]:
                    return path
        raise SystemExit(f"{self.name} has no routes of {metres[0]:g} to {metres[1]:g} m")

    def ends(self, random: Any, metres: tuple[float, float]) -> list[tuple[float, float, float]]:
        """Two random poses that are so far apart in a straight line."""
        for _ in range(10_000):
            ends = self.places[random.integers(len(self.places), size=2)]
            if metres[0] <= math.dist(*ends) <= metres[1]:
                return [(x, y, random.uniform(-math.pi, math.pi)) for x, y in ends.tolist()]
        raise SystemExit(f"{self.name} has no open places {metres[0]:g} m apart")

    def joined(self, start: Any, goal: Any, obstacles: Iterable[Obstacle]) -> bool:
        """Whether a route remains among these obstacles."""
        places, free = self.places @ (1, 1j), self._open.copy()
        kept = np.ones(len(places), bool)
        for box in obstacles:
            local = (places - complex(box.x, box.y)) * np.exp(-1j * box.yaw)
            beyond = np.abs(local.real) - box.length / 2, np.abs(local.imag) - box.width / 2
            kept &= np.hypot(*np.maximum(beyond, 0)) > self._radius
        free[self._open] = kept
        labels = ndimage.label(free)[0]
        first, last = (labels[self.grid.cell_at(*end[:2])] for end in (start, goal))
        return bool(first == last != 0)


def fits(world: World, settings: Settings, *poses: Any) -> bool:
    """Whether the padded body is clear at these very poses. A plan rounds them to its states."""
    robots = (SimulatedRobot(world.emptied(), settings, pose) for pose in poses)
    padding = settings.footprint_padding
    return all(world.nearest(robot.shape, 2 * padding)[0] >= padding for robot in robots)


def along(route: Any, metres: float) -> tuple[float, float, float]:
    """The pose so far along a route."""
    lengths = lengths_along(route)
    behind, here, ahead = np.interp(metres + np.array((-0.3, 0, 0.3)), lengths, route @ (1, 1j))
    return float(here.real), float(here.imag), float(np.angle(ahead - behind))


def reach_of(given: dict[str, Any]) -> float:
    """The radius of the disc that holds the robot that these parameters describe."""
    settings = Settings(
        **{key: given[key] for key in ("robot_radius", "footprint") if key in given}
    )
    return settings.blocked_radius
