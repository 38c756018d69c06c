"""`simulate --visit`: a simulated robot drives to several stops in turn."""

import argparse
import math
from itertools import pairwise
from pathlib import Path
from typing import Any

from rtdp_planner.cli import options
from rtdp_planner.cli.output import NO_ROUTE, SUCCESS, print_json, print_table
from rtdp_planner.cli.progress import compiling, progress_bar
from rtdp_planner.models.endpoints import checked_pose
from rtdp_planner.navigator import Navigator
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.trip import Trip


def run(arguments: argparse.Namespace) -> int:
    grid, stops, dwell = options.read_map(arguments), arguments.visit, arguments.dwell or 0.0
    with compiling():
        navigator = Navigator(grid, **options.simulated_parameters(arguments))
        start = (*checked_pose("start", arguments.start, navigator.site), 0.0)[:3]
        robot = SimulatedRobot(grid, navigator.settings, start, seed=navigator.settings.seed)
        trip = Trip(navigator, robot, stops[-1])
        goal = navigator.visit(stops, dwell)
        poses = goal.ahead
        trip.step()
    reached: list[dict[str, Any]] = []
    with progress_bar("driving", total=len(stops), unit="stop") as bar:
        while len(reached) < len(stops):
            if goal.visited + trip.arrived > len(reached):
                dwelt = dwell if goal.visited > len(reached) else 0.0
                metres = sum(math.dist(a[:2], b[:2]) for a, b in pairwise(trip.trail))
                stop = stops[len(reached)]
                reached.append({"stop": stop, "seconds": trip.time - dwelt, "metres": metres})
                bar.update()
            elif trip.done:
                break
            else:
                trip.step()
    outcome = f"{len(reached)} of {len(stops)} stops in {trip.time:.1f} s"
    if arguments.png:
        from rtdp_planner.render.picture import save_picture
        from rtdp_planner.render.scene import Scene

        drawn = {"trail": trip.trail, "footprint": navigator.settings.corners}
        scene = Scene.of_terrain(navigator.planner.terrain, start=start, goal=poses[-1], **drawn)
        save_picture(arguments.png, scene, f"{Path(arguments.map).name}: {outcome}")
    if arguments.json:
        ending = {"arrived": trip.arrived, "reason": trip.command.reason}
        print_json({**ending, "stops": reached, "seconds": trip.time, "contacts": robot.contacts})
    else:
        rows = [
            (options.label(row["stop"]), f"{row['seconds']:.1f} s", f"{row['metres']:.1f} m")
            for row in reached
        ]
        print_table([("stop", "reached after", "driven"), *rows], "<>>")
        print_table([(f"{outcome}, with {robot.contacts} contacts: {trip.command.reason}",)], "<")
    return SUCCESS if trip.arrived else NO_ROUTE
