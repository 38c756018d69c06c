"""`demo --robots N`: a simulated fleet works between the stations of the bundled warehouse."""

import argparse
import math
from pathlib import Path

import numpy as np

from rtdp_planner.cli import options
from rtdp_planner.cli.output import NO_ROUTE, SUCCESS, print_json, print_table
from rtdp_planner.cli.progress import compiling, progress_bar
from rtdp_planner.errors import InputError
from rtdp_planner.mapping.bundled import DEMO_WALKS, bundled_map, bundled_site
from rtdp_planner.mapping.files import load_map
from rtdp_planner.mapping.site import site_of
from rtdp_planner.render.fleet_film import FleetSnapshot, save_fleet_film
from rtdp_planner.render.picture import save_picture
from rtdp_planner.render.recording import Sampler
from rtdp_planner.render.scene import Scene
from rtdp_planner.settings import Settings
from rtdp_planner.settings.files import pick
from rtdp_planner.sim.fleet import Fleet
from rtdp_planner.sim.people import Walkers

# Pallet carriers, too wide to pass each other in the bulk storage.
_ROBOT = {"robot_radius": 0.5, "max_speed": 1.0, "max_acceleration": 1.0, "control_backups": 500}
_BULK_STORAGE = 47.0, 24.0
_TRIPS, _SPARE_STATIONS, _DWELL = 2, 2, 1.0
_MOST_SECONDS, _FRAME_SECONDS, _MOST_FRAMES = 600.0, 0.4, 400


def run(arguments: argparse.Namespace, picture: Path, film: Path) -> int:
    given = {**_ROBOT, "site_file": str(bundled_site()), **options.simulated_parameters(arguments)}
    settings, grid, count = pick(Settings, given), load_map(bundled_map()), arguments.robots
    stations = site_of(settings).stations
    if count > len(stations) - _SPARE_STATIONS:
        raise InputError(f"{count} robots need {count + _SPARE_STATIONS} stations; add some")
    near = sorted(stations, key=lambda name: math.dist(stations[name][:2], _BULK_STORAGE))
    random, fleet = np.random.default_rng(settings.seed), Fleet(grid, seed=settings.seed, **given)
    # Each round shifts the robots along one list, so all move and no two end at one station.
    near = random.permutation(near[: count + _SPARE_STATIONS]).tolist()
    shifts = random.integers(1, len(near), _TRIPS).cumsum()
    with compiling():
        for index, home in enumerate(near[:count]):
            goals = [near[(index + shift) % len(near)] for shift in shifts]
            fleet.add(f"robot{index + 1}", (*stations[home], 0.0)[:3], goals, _DWELL)
        if arguments.people:
            fleet.world.add(Walkers(DEMO_WALKS[: arguments.people]))
        fleet.step()
    snapshots, waited = Sampler[FleetSnapshot](_MOST_FRAMES), dict.fromkeys(fleet.trips, 0.0)
    first = fleet.trips["robot1"]
    with progress_bar("driving", total=_TRIPS * count, unit="trip") as bar:
        while not fleet.done and fleet.world.time < _MOST_SECONDS:
            if (len(first.commands) - 1) % max(round(_FRAME_SECONDS / first.dt), 1) == 0:
                snapshots.offer(lambda: FleetSnapshot.of(fleet))
            fleet.step()
            for name, trip in fleet.trips.items():
                waited[name] += trip.dt * bool(trip.command.waiting_for)
            bar.update(len(fleet.endings) - bar.n)

    outcome = f"{fleet.arrivals} of {_TRIPS * count} trips in {fleet.world.time:.0f} s"
    trails = [pose for trip in fleet.trips.values() for pose in (*trip.trail, (math.nan,) * 3)]
    scene = Scene.of_terrain(first.navigator.planner.terrain, trail=trails)
    save_picture(picture, scene, f"warehouse, {count} robots: {outcome}")
    frames = [*snapshots.items, FleetSnapshot.of(fleet)]
    with progress_bar("drawing", total=len(frames), unit="frame") as bar:
        save_fleet_film(film, grid, frames, settings.robot_radius, settings.corners, bar.update)
    arrived = fleet.arrivals == _TRIPS * count
    failures = [(end.name, end.command.reason) for end in fleet.endings if end.command.error]
    if arguments.json:
        driven = {"arrived": arrived, "trips": fleet.arrivals, "trip_seconds": fleet.world.time}
        met = {"contacts": fleet.contacts, "waited": waited, "failures": failures}
        print_json({**driven, **met, "png": str(picture), "gif": str(film)})
    else:
        waits = ", ".join(f"{name} {seconds:.0f} s" for name, seconds in waited.items())
        rows = [("fleet", f"{outcome} of simulated time"), *failures, ("waited", waits)]
        print_table([*rows, ("contacts", fleet.contacts), ("picture", picture), ("film", film)])
    return SUCCESS if arrived else NO_ROUTE
