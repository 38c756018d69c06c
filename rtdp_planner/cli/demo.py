"""Drive a simulated robot through the bundled warehouse, without ROS, and draw the trip.

A pallet that is not on the map stands on the route, for the robot's laser to find.

examples:
  rtdp-planner demo
  rtdp-planner demo -p kinematics:=omnidirectional -p max_speed:=1.2 --png fast.png
"""

import argparse
import math
from dataclasses import replace
from typing import TYPE_CHECKING

from rtdp_planner.cli import options
from rtdp_planner.cli.output import NO_ROUTE, SUCCESS, print_json, print_table, printable
from rtdp_planner.cli.progress import compiling, progress_bar
from rtdp_planner.mapping.bundled import DEMO_GOAL, DEMO_START, bundled_map
from rtdp_planner.settings import Settings
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.files import pick
from rtdp_planner.settings.node import NodeSettings

if TYPE_CHECKING:
    from rtdp_planner.plan import Plan
    from rtdp_planner.planner import Planner
    from rtdp_planner.sim.robot import SimulatedRobot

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

    given, picture = options.parameters(arguments), checked_output(arguments.png)
    settings, node = pick(Settings, given), pick(NodeSettings, given)
    grid = load_map(bundled_map())
    with compiling():
        planner = Planner(grid, settings)
        planner.warm_up()
        robot = SimulatedRobot(grid, settings, DEMO_START, seed=settings.seed)
    first = planner.plan(DEMO_START, DEMO_GOAL, whole_map=True)
    scene = Scene.of(planner, first, start=DEMO_START, goal=DEMO_GOAL)
    boxes = [(*first.path[len(first.path) // 4, :2], *_PALLET)] if len(first.path) else []
    robot.set_boxes(boxes)
    trail, arrived = _drive(planner, robot, first, pick(DriveSettings, given), node)

    distance, seconds = sum(map(math.dist, trail, trail[1:])), (len(trail) - 1) / node.rate
    outcome = f"{'arrived' if arrived else 'gave up'} after {distance:.1f} m and {seconds:.0f} s"
    save_picture(
        picture, replace(scene, visited=None, trail=trail, boxes=boxes), f"warehouse: {outcome}"
    )
    if arguments.json:
        trip = {"arrived": arrived, "distance": distance, "trip_seconds": seconds}
        print_json({**trip, "cost": first.cost, "contacts": robot.contacts, "png": str(picture)})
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


def _drive(
    planner: "Planner",
    robot: "SimulatedRobot",
    first: "Plan",
    drive: DriveSettings,
    node: NodeSettings,
) -> tuple[list[tuple[float, float]], bool]:
    """Sense, plan and move on each cycle. Returns the trail, and whether the robot arrived."""
    from rtdp_planner.drive.follower import Follower
    from rtdp_planner.errors import PoseError
    from rtdp_planner.mapping.scans import ScanLayer
    from rtdp_planner.sim.robot import RANGE_MAX, RANGE_MIN

    trail, period = [robot.pose[:2]], 1 / node.rate
    if not len(first.path):
        return trail, False
    follower = Follower(drive, planner.settings)
    marks = ScanLayer(planner.grid.resolution, node.obstacle_lifetime, node.obstacle_range)
    layout = "{desc}: {percentage:3.0f}%|{bar}| {n:.1f} of {total:.1f} m"
    with progress_bar("driving", total=first.cost, bar_format=layout) as bar:
        for cycle in range(int(_PATIENCE * first.cost / planner.settings.max_speed / period)):
            marks.observe(robot.pose, *robot.scan(), RANGE_MIN, RANGE_MAX, cycle * period)
            planner.set_obstacles(marks.points(cycle * period))
            try:
                plan = planner.plan(robot.pose, DEMO_GOAL)
            except PoseError:
                break
            velocity = follower.command(robot.pose, plan, DEMO_GOAL, planner.terrain, period)
            if follower.done or not len(plan.path):
                break
            robot.drive(velocity, period)
            trail.append(robot.pose[:2])
            bar.update(max(first.cost - plan.cost - bar.n, 0))
    return trail, follower.done
