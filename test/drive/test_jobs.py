"""Stations, tours, the nearest goal, and pausing, in closed loop."""

import json
import math

import numpy as np
import pytest
from drive_scenes import CART, assert_parked, assert_within_limits, commands_until, floor, trip_on

from rtdp_planner import InputError, Navigator
from rtdp_planner.drive.velocity import REST

STATIONS = {"dock": (5.0, 1.0), "shelf": (5.0, 3.0), "charger": (1.0, 3.0)}
START = 1.0, 1.0, 0.0


@pytest.fixture
def site_file(tmp_path):
    points = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": pose},
            "properties": {"name": name},
        }
        for name, pose in STATIONS.items()
    ]
    path = tmp_path / "site.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": points}))
    return str(path)


def test_a_tour_parks_at_each_stop_for_longer_than_any_timeout(site_file):
    trip = trip_on(floor(6, 4), START, STATIONS["charger"], site_file=site_file, wait_timeout=2.0)
    goal = trip.navigator.visit(["dock", "shelf", "charger"], dwell=3.0)
    for visited, name in enumerate(["dock", "shelf"]):
        commands_until(trip, lambda: "dwells" in trip.command.reason)
        assert name in trip.command.reason
        assert math.dist(trip.robot.pose[:2], STATIONS[name]) < 0.12
        figures = trip.navigator.figures()
        assert (figures["station"], figures["stops_left"]) == (name, 3 - visited)
        dwelling = commands_until(trip, lambda: goal.visited > visited)  # noqa: B023
        assert len(dwelling) * trip.dt == pytest.approx(3.0, abs=0.2)
        assert all(command.velocity == REST for command in dwelling[:-1])
    assert_parked(trip)
    assert "charger" in goal.outcome.reason


def test_the_robot_goes_to_the_next_nearest_when_it_sees_one_taken():
    goals = [(1.0, 7.0), (6.0, 1.0)]
    world = floor(8, 8, (5.6, 0.6, 6.4, 1.4))
    trip = trip_on(floor(8, 8), START, goals[0], world=world)
    goal = trip.navigator.go_to_nearest(goals)
    commands_until(trip, lambda: trip.command.state == "following")
    assert goal.pose == goals[1]
    assert_parked(trip, 90)
    assert goal.pose == goals[0]


@pytest.mark.parametrize("vehicle", [{}, CART])
def test_a_pause_brakes_gently_and_keeps_the_goal_for_any_time(vehicle):
    trip = trip_on(floor(10, 3), START, (9.0, 1.0), max_speed=1.0, wait_timeout=2.0, **vehicle)
    commands_until(trip, lambda: trip.command.velocity.forward > 0.85)
    trip.navigator.pause()
    first = len(trip.commands) - 1
    commands_until(trip, lambda: trip.time > 10.0)
    speeds = np.array([velocity.forward for velocity in trip.commands[first:]])
    assert -np.diff(speeds).min() / trip.dt <= trip.navigator.drive.max_acceleration + 1e-6
    assert trip.command.velocity == REST
    assert (trip.command.state, "paused" in trip.command.reason) == ("waiting", True)
    trip.navigator.resume()
    assert_parked(trip)
    assert_within_limits(trip)


@pytest.mark.parametrize("drive", [True, False])
def test_a_new_goal_does_not_end_a_pause(drive):
    navigator = Navigator(floor(6, 4), drive=drive, require_scan=False)
    navigator.pause()
    navigator.set_goal((5.0, 1.0))
    commands = [navigator.step(0.05 * cycle, START) for cycle in range(10)]
    assert {(each.velocity, each.action) for each in commands} == {(REST, "stop")}
    navigator.resume()
    assert navigator.needs_step
    assert navigator.step(0.5, START).state == "following"


def test_a_rebuilt_planner_keeps_a_site_and_a_mask_whose_files_are_damaged(site_file, tmp_path):
    (tmp_path / "zone.pgm").write_bytes(b"P5 1 1 255 \0")
    (mask := tmp_path / "keepout.yaml").write_text(
        "{image: zone.pgm, resolution: 2, origin: [4, 2, 0], negate: 0, "
        "occupied_thresh: 0.65, free_thresh: 0.25}"
    )
    navigator = Navigator(floor(6, 4), site_file=site_file, keepout_mask=str(mask))
    first = navigator.planner
    for path in tmp_path.iterdir():
        path.write_text("{")
    navigator.set_grid(0.0, "costmap", floor(6, 4))
    navigator.set_grid(0.0, "costmap", None)
    planner = navigator.planner
    assert planner is not first and planner.site is navigator.site
    assert (planner.terrain.kind == first.terrain.kind).all() and planner.terrain.kind[60, 100]


def test_a_job_with_a_bad_stop_is_refused_whole_and_stops_the_robot(site_file):
    navigator = Navigator(floor(6, 4), site_file=site_file, require_scan=False)
    for job, word in (
        (lambda: navigator.visit(["dock", "shelve"]), "shelve"),
        (lambda: navigator.visit(["dock"], dwell=math.nan), "dwell"),
        (lambda: navigator.go_to_nearest([]), "list"),
    ):
        navigator.set_goal("dock")
        with pytest.raises(InputError, match=word):
            job()
        assert navigator.goal is None
        assert navigator.step(0.0, START).state == "failed"
    with pytest.raises(InputError, match="absent"):
        navigator.configure(site_file="absent.geojson")
    assert navigator.set_goal("shelf").pose[:2] == STATIONS["shelf"]
