"""Drive a simulated robot among people in the bundled warehouse, without ROS, and film the trip.

A pallet that is not on the map stands on the route, for the robot's laser to find.

examples:
  rtdp-planner demo
  rtdp-planner demo -p kinematics:=omnidirectional -p max_speed:=1.2 --png fast.png
  rtdp-planner demo --robots 6
"""

import argparse
import math
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from rtdp_planner.cli import options
from rtdp_planner.cli.output import NO_ROUTE, SUCCESS, print_json, print_table
from rtdp_planner.cli.progress import compiling, progress_bar
from rtdp_planner.mapping.bundled import DEMO_GOAL, DEMO_START, DEMO_WALKS, bundled_map
from rtdp_planner.settings import Settings
from rtdp_planner.settings.files import pick

if TYPE_CHECKING:
    from rtdp_planner.render.trip_film import Snapshot
    from rtdp_planner.sim.trip import Trip

_MOST_ROBOTS = 20
_PALLET = (1.2, 1.0)
_WALKING_SPEEDS = (1.0, 0.8, 1.2, 0.9)
_TIME_LIMIT = 5  # times the plan's cost at top speed, after which the trip is given up
_FRAME_SECONDS, _MOST_FRAMES = 0.2, 400


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_parameters(parser)
    parser.add_argument(
        "--png", default="demo.png", metavar="FILE", help="the picture (default: %(default)s)"
    )
    parser.add_argument(
        "--animate", metavar="FILE", help="the film (default: the picture's name, with .gif)"
    )
    parser.add_argument(
        "--people",
        type=int,
        choices=range(len(DEMO_WALKS) + 1),
        metavar="N",
        help=f"how many people walk about (default: {len(DEMO_WALKS)}, the most; with a fleet, 0)",
    )
    parser.add_argument(
        "--robots",
        type=int,
        choices=range(1, _MOST_ROBOTS + 1),
        default=1,
        metavar="N",
        help=f"film a fleet of 2 to {_MOST_ROBOTS} instead, on trips between stations",
    )


def run(arguments: argparse.Namespace) -> int:
    import numpy as np

    from rtdp_planner.mapping.files import load_map
    from rtdp_planner.planner import Planner
    from rtdp_planner.render.picture import save_picture
    from rtdp_planner.render.scene import Scene
    from rtdp_planner.render.trip_film import save_trip_film
    from rtdp_planner.sim.people import Walkers
    from rtdp_planner.sim.robot import SimulatedRobot
    from rtdp_planner.sim.trip import Trip

    arguments.animate = arguments.animate or Path(arguments.png).with_suffix(".gif")
    options.check_pictures(arguments)
    picture, film = (Path(path).expanduser() for path in (arguments.png, arguments.animate))
    if arguments.robots > 1:
        from rtdp_planner.cli import fleet_demo

        return fleet_demo.run(arguments, picture, film)
    given = options.simulated_parameters(arguments)
    settings, grid = pick(Settings, given), load_map(bundled_map())
    with compiling():
        planner = Planner(grid, settings)
        planner.warm_up(thorough=False)
        first = planner.plan(DEMO_START, DEMO_GOAL, whole_map=not settings.has_heading)
        scene = Scene.of(planner, first, start=DEMO_START, goal=DEMO_GOAL)
        boxes = [(*first.path[len(first.path) // 4, :2], *_PALLET)] if len(first.path) else []
        robot = SimulatedRobot(grid, settings, DEMO_START, seed=settings.seed)
        robot.set_boxes(boxes)
        if count := len(DEMO_WALKS[: arguments.people]):
            robot.world.add(Walkers(DEMO_WALKS[:count], np.resize(_WALKING_SPEEDS, count)))
        trip = Trip(planner, robot, DEMO_GOAL, **given)
        trip.step()
    snapshots = _drive(trip, first.cost if len(first.path) else 0.0)

    trail, arrived, seconds = trip.trail, trip.arrived, trip.time
    distance = sum(math.dist(a[:2], b[:2]) for a, b in pairwise(trail))
    outcome = f"{'arrived' if arrived else 'gave up'} after {distance:.1f} m and {seconds:.0f} s"
    save_picture(
        picture, replace(scene, visited=None, trail=trail, boxes=boxes), f"warehouse: {outcome}"
    )
    with progress_bar("drawing", total=len(snapshots), unit="frame") as bar:
        save_trip_film(film, grid, snapshots, settings.robot_radius, settings.corners, bar.update)
    if arguments.json:
        driven = {"arrived": arrived, "distance": distance, "trip_seconds": seconds}
        files = {"png": str(picture), "gif": str(film)}
        report = {"reason": trip.command.reason, "cost": first.cost, "contacts": robot.contacts}
        print_json({**driven, **report, **files})
    else:
        reason = "" if arrived else f": {trip.command.reason}"
        print_table(
            [
                ("plan", f"{first.status}, at an expected cost of {first.cost:.2f} m"),
                ("trip", f"{outcome} of simulated time{reason}"),
                ("contacts", robot.contacts),
                ("picture", picture),
                ("film", film),
            ]
        )
    return SUCCESS if arrived else NO_ROUTE


def _drive(trip: "Trip", metres: float) -> "list[Snapshot]":
    from rtdp_planner.render.recording import Sampler
    from rtdp_planner.render.trip_film import Snapshot

    snapshots = Sampler[Snapshot](_MOST_FRAMES)
    limit = _TIME_LIMIT * metres / trip.navigator.settings.max_speed
    layout = "{desc}: {percentage:3.0f}%|{bar}| {n:.1f} of {total:.1f} m"
    with progress_bar("driving", total=metres or 1.0, bar_format=layout) as bar:
        while trip.time < limit and not trip.done:
            if len(trip.commands) % max(round(_FRAME_SECONDS / trip.dt), 1) == 0:
                snapshots.offer(lambda: Snapshot.of(trip))
            trip.step()
            bar.update(max(metres - (trip.command.metres_left or metres) - bar.n, 0))
    return [*snapshots.items, Snapshot.of(trip)]
