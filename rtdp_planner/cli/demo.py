"""Drive a simulated robot through the bundled warehouse, without ROS, and draw the trip.

A pallet that is not on the map stands on the route, for the robot's laser to find.

examples:
  rtdp-planner demo
  rtdp-planner demo -p kinematics:=omnidirectional -p max_speed:=1.2 --png fast.png
"""

import argparse
import math
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

from rtdp_planner.cli import options
from rtdp_planner.cli.output import NO_ROUTE, SUCCESS, print_json, print_table
from rtdp_planner.cli.progress import compiling, progress_bar
from rtdp_planner.mapping.bundled import DEMO_GOAL, DEMO_START, bundled_map
from rtdp_planner.settings import Settings
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.files import pick
from rtdp_planner.settings.node import NodeSettings
from rtdp_planner.settings.text import printable

if TYPE_CHECKING:
    from rtdp_planner.plan import Plan
    from rtdp_planner.sim.trip import Trip

_PALLET = (1.2, 1.0)
_PATIENCE = 5  # times the plan's cost at top speed, after which the trip is given up


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_parameters(parser)
    parser.add_argument(
        "--png", default="demo.png", metavar="FILE", help="the picture (default: %(default)s)"
    )


def run(arguments: argparse.Namespace) -> int:
    from rtdp_planner.mapping.files import load_map
    from rtdp_planner.planner import Planner
    from rtdp_planner.render.figures import checked_output
    from rtdp_planner.render.picture import save_picture
    from rtdp_planner.render.scene import Scene
    from rtdp_planner.sim.robot import SimulatedRobot
    from rtdp_planner.sim.trip import Trip

    given, picture = options.parameters(arguments), checked_output(arguments.png)
    settings, node = pick(Settings, given), pick(NodeSettings, given)
    grid = load_map(bundled_map())
    with compiling():
        planner = Planner(grid, settings)
        planner.warm_up(thorough=False)
        robot = SimulatedRobot(grid, settings, DEMO_START, seed=settings.seed)
    first = planner.plan(DEMO_START, DEMO_GOAL, whole_map=settings.motion != "heading")
    scene = Scene.of(planner, first, start=DEMO_START, goal=DEMO_GOAL)
    boxes = [(*first.path[len(first.path) // 4, :2], *_PALLET)] if len(first.path) else []
    robot.set_boxes(boxes)
    trip = Trip(planner, robot, DEMO_GOAL, pick(DriveSettings, given), node, seed=settings.seed)
    if len(first.path):
        _drive(trip, first)

    trail, arrived, seconds = trip.trail, trip.follower.done, trip.time
    distance = sum(math.dist(a[:2], b[:2]) for a, b in pairwise(trail))
    outcome = f"{'arrived' if arrived else 'gave up'} after {distance:.1f} m and {seconds:.0f} s"
    save_picture(
        picture, replace(scene, visited=None, trail=trail, boxes=boxes), f"warehouse: {outcome}"
    )
    if arguments.json:
        driven = {"arrived": arrived, "distance": distance, "trip_seconds": seconds}
        print_json({**driven, "cost": first.cost, "contacts": robot.contacts, "png": str(picture)})
    else:
        print_table(
            [
                ("plan", f"{first.status}, at an expected cost of {first.cost:.2f} m"),
                ("trip", f"{outcome} of simulated time"),
                ("contacts", robot.contacts),
                ("picture", printable(str(picture))),
            ]
        )
    return SUCCESS if arrived else NO_ROUTE


def _drive(trip: "Trip", first: "Plan") -> None:
    layout = "{desc}: {percentage:3.0f}%|{bar}| {n:.1f} of {total:.1f} m"
    with progress_bar("driving", total=first.cost, bar_format=layout) as bar:
        while trip.time < _PATIENCE * first.cost / trip.planner.settings.max_speed:
            trip.step()
            if trip.follower.done or not (trip.plan and len(trip.plan.path)):
                break
            bar.update(max(first.cost - trip.plan.cost - bar.n, 0))
