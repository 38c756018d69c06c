"""Simulated trips with noise, a laser and boxes that come and go, at default settings.

Starts and goals are joined by a way with MARGIN to spare on each side of the robot. Boxes land
on the route ahead. The first of a trip stays for good if such a way remains; the others go again.
"""

import argparse
import math
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from tqdm import tqdm

from benchmarks.sites import usual_maps
from rtdp_planner.cli.options import add_parameters, parameters
from rtdp_planner.drive.body import Body
from rtdp_planner.mapping.files import load_map
from rtdp_planner.mapping.terrain import Kind, Terrain
from rtdp_planner.planner import Planner
from rtdp_planner.settings import Settings
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.files import pick
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.trip import Trip

REAL_MAPS = (
    "nav2_depot/depot.yaml",
    "nav2_warehouse/warehouse.yaml",
    "aws_warehouse_005/map.yaml",
    "aws_bookstore/map.yaml",
    "tb4_maze/maze.yaml",
)
MARGIN = 0.1
TRIP_DISTANCE = (3.0, 20.0)  # metres in a straight line
BOX_COUNT = 3
BOX_SIDE = (0.3, 1.2)
BOX_AHEAD = (1.0, 4.0)  # metres along the route
BOX_CLEAR = 0.4  # the least metres from the body at which a box lands
BOX_SECONDS = (3.0, 20.0)
POSE_ERROR = 0.05  # what arrival may miss by beyond the tolerances, in metres and in radians


class Outcome(NamedTuple):
    reached: bool
    contacts: int
    least_gap: float
    boxes: int
    metres: float
    seconds: float


class Site:
    """One map, its planner, and where a robot can go with room to spare."""

    def __init__(self, path: Path, settings: Settings, drive: DriveSettings) -> None:
        self.grid, self.settings, self.drive = load_map(path), settings, drive
        self.planner = Planner(self.grid, settings)
        radius = Body.real(settings).reach + MARGIN
        self._roomy = Terrain(self.grid, Settings(robot_radius=radius, clearance_distance=0))
        labels = self._regions(())
        largest = np.bincount(labels[labels > 0]).argmax()
        self._places = np.column_stack(self.grid.centre(*np.nonzero(labels == largest)))

    def travel(self, seed: int) -> tuple[Outcome, Trip]:
        random = np.random.default_rng(seed)
        start, goal = self._ends(random)
        robot = SimulatedRobot(self.grid, self.settings, start, seed)
        trip = Trip(self.planner, robot, goal, self.drive, seed=seed + 1)
        boxes, leaving = [], []
        next_drop, limit = random.uniform(1, 4), 0.0
        while not trip.follower.done and trip.time < 120 + limit:
            trip.step()
            if trip.plan and math.isfinite(trip.plan.cost):
                limit = max(limit, 3 * trip.plan.cost / self.settings.max_speed)
            due = trip.time >= next_drop and len(boxes) < BOX_COUNT
            if due and (box := self._box_ahead(trip, random)):
                stays = not boxes and self._joined(start, goal, box)
                boxes.append(box)
                leaving.append(math.inf if stays else trip.time + random.uniform(*BOX_SECONDS))
                next_drop = trip.time + random.uniform(4, 12)
            present = [box for box, end in zip(boxes, leaving, strict=True) if trip.time < end]
            if present != robot.world.boxes.tolist():
                robot.set_boxes(present)
        tolerance = self.settings.goal_tolerance + self.planner.grid.resolution + POSE_ERROR
        turn = abs(math.remainder(robot.pose[2] - goal[2], math.tau))
        reached = (
            trip.follower.done
            and math.dist(robot.pose[:2], goal[:2]) <= tolerance
            and turn <= self.settings.yaw_tolerance + POSE_ERROR
        )
        metres = float(np.hypot(*np.diff(trip.trail, axis=0).T[:2]).sum())
        outcome = Outcome(reached, robot.contacts, robot.least_gap, len(boxes), metres, trip.time)
        return outcome, trip

    def _ends(self, random: np.random.Generator) -> list[tuple[float, float, float]]:
        for _ in range(1000):
            ends = self._places[random.integers(len(self._places), size=2)]
            if TRIP_DISTANCE[0] <= math.dist(*ends) <= TRIP_DISTANCE[1]:
                return [(x, y, random.uniform(-math.pi, math.pi)) for x, y in ends.tolist()]
        raise SystemExit(f"the map has no open places {TRIP_DISTANCE[0]:g} m apart")

    def _box_ahead(self, trip: Trip, random: np.random.Generator) -> list[float] | None:
        if trip.plan is None or len(trip.plan.path) < 2:
            return None
        route = trip.plan.path[:, :2]
        along = np.cumsum(np.hypot(*np.diff(route, axis=0).T))
        index = along.searchsorted(random.uniform(*BOX_AHEAD))
        if index == len(along):
            return None
        centre, sides = route[index] + random.uniform(-0.2, 0.2, 2), random.uniform(*BOX_SIDE, 2)
        away = np.maximum(np.abs(centre - trip.robot.pose[:2]) - sides / 2, 0)
        clear = math.hypot(*away) >= Body.real(self.settings).reach + BOX_CLEAR
        return [*centre.tolist(), *sides.tolist()] if clear else None

    def _regions(self, points) -> np.ndarray:
        self._roomy.set_obstacles(points)
        return ndimage.label(self._roomy.kind == Kind.FREE)[0]

    def _joined(self, start, goal, box) -> bool:
        across = np.linspace(-0.5, 0.5, 2 + int(2 * max(box[2:]) / self.grid.resolution))
        x, y = np.meshgrid(box[0] + box[2] * across, box[1] + box[3] * across)
        labels = self._regions(np.column_stack((x.ravel(), y.ravel())))
        first, last = (labels[self.grid.cell_at(*end[:2])] for end in (start, goal))
        return bool(first == last != 0)


def main(arguments: list[str] | None = None) -> int:
    """Print a row for each map. The status is 1 if a goal was missed or anything was touched."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="a folder of maps")
    parser.add_argument("--trips", type=int, default=200, help="in all, shared among the maps")
    parser.add_argument("--seed", type=int, default=0, help="the first trip's seed")
    add_parameters(parser)
    options = parser.parse_args(arguments)
    paths, given = usual_maps(options.folder, REAL_MAPS), parameters(options)
    settings, drive = pick(Settings, given), pick(DriveSettings, given)
    print("| Map | Reached | Contacts | Least gap | Boxes | Driven | Mean speed | CPU a cycle |")
    print("|---|---|---|---|---|---|---|---|")
    failed = False
    for number, path in enumerate(paths[: options.trips]):
        site, name = Site(path, settings, drive), f"{path.parent.name}/{path.stem}"
        site.planner.warm_up()
        seeds = range(options.seed + number, options.seed + options.trips, len(paths))
        outcomes, began = [], time.process_time()
        for seed in tqdm(seeds, name, leave=False, disable=None):
            outcome, trip = site.travel(seed)
            outcomes.append(outcome)
            if outcome.contacts or not outcome.reached:
                failed = True
                tqdm.write(f"{name}, seed {seed}: {outcome}", sys.stderr)
        reached, contacts, _, boxes, metres, seconds = np.sum(outcomes, axis=0)
        cycle = (time.process_time() - began) * trip.dt / seconds
        print(
            f"| {name} | {reached:.0f} of {len(outcomes)} | {contacts:.0f} "
            f"| {min(item.least_gap for item in outcomes):.3f} m | {boxes:.0f} | {metres:.0f} m "
            f"| {metres / seconds:.2f} m/s | {cycle * 1e3:.1f} ms |",
            flush=True,
        )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
