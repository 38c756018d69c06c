"""Manners and safety among people and other robots, all found by the robot's own laser."""

import math

import numpy as np
import pytest
from drive_scenes import CART, assert_parked, commands_until, floor, trip_on

from rtdp_planner.sim.people import Recording, Walkers
from rtdp_planner.sim.trip import run_together
from rtdp_planner.sim.world import World

HALL = floor(16, 10)
ROBOT = {"robot_radius": 0.3, "max_speed": 1.0, "max_acceleration": 1.0, "max_deceleration": 1.5}


def walker(start, velocity, seconds=30.0):
    """Someone who ignores the robot."""
    return [(0.0, *start), (seconds, *np.add(start, np.multiply(velocity, seconds)))]


def among(*tracks, grid=HALL, start=(1, 5, 0), goal=(15, 5), legs=False, **given):
    trip = trip_on(grid, start, goal, **ROBOT | given)
    trip.robot.world.add(Recording(tracks, legs=legs))
    return trip


def offsets(trip):
    """Drive to the end. For each cycle, where the robot was from the first person."""
    rows = []
    while not trip.done and trip.time < 29:
        trip.step()
        rows.append(np.subtract(trip.robot.pose[:2], trip.robot.world.people[0, :2]))
    assert trip.arrived and trip.robot.contacts == 0
    return np.array(rows)


@pytest.mark.parametrize("legs", [False, True])
@pytest.mark.parametrize("side", [1, -1])
def test_it_passes_behind_someone_who_crosses(side, legs):
    trip = among(walker((6, 5 - side * 4.4), (0, side * 0.8)), legs=legs)
    x, y = offsets(trip).T
    assert side * y[np.abs(x).argmin()] < -0.6 and trip.time < 17


@pytest.mark.parametrize(
    ("robot", "width"),
    [({}, 2.6), ({"kinematics": "omnidirectional"}, 2.6), (CART, 3.2)],
    ids=["round", "sideways", "cart"],
)
def test_it_steps_aside_in_an_aisle(robot, width):
    aisle, ends = floor(16, width), {"start": (1, width / 2, 0), "goal": (15, width / 2)}
    offsets(among(walker((14, width / 2), (-1.2, 0)), grid=aisle, **ends, **robot))


def test_it_follows_someone_slower_where_it_cannot_pass():
    aisle, ends = floor(12, 1.2), {"start": (1, 0.6, 0), "goal": (9, 0.6)}
    trip = among(walker((3, 0.6), (0.4, 0)), grid=aisle, **ends)
    x = offsets(trip)[:, 0]
    following = slice(round(8 / trip.dt), round(14 / trip.dt))
    assert x[following].min() > -2.5 and x.max() < -0.65
    assert np.array(trip.commands)[following, 0] == pytest.approx(0.4, abs=0.25)


def test_it_gives_more_room_the_faster_it_goes():
    def room(speed):
        trip = among(walker((13, 5), (-0.6, 0)), goal=(12, 5), max_speed=speed)
        return np.hypot(*offsets(trip).T).min() - 0.55

    assert room(1.5) > room(0.5) + 0.05 > 0.2


def test_a_walker_leaves_no_marks_and_causes_no_repair():
    trip = among(walker((14, 3.5), (-1.2, 0)), legs=True)
    commands = commands_until(trip, lambda: trip.time > 8)
    assert not len(trip.navigator.planner.terrain.obstacles)
    assert len({command.plan.backups.heuristic for command in commands[10:]} - {0}) <= 2
    assert np.hypot(*(trip.navigator.tracks(trip.time)[:, 2:4] - (-1.2, 0)).T).max() < 0.35


def test_a_tracker_of_ones_own_is_obeyed():
    trip = among(walker((14, 5), (-1.2, 0)), tracking_range=0.0)
    while not trip.done and trip.time < 25:
        trip.navigator.observe_tracks(trip.time, trip.robot.world.people)
        trip.step()
    assert trip.arrived and trip.robot.contacts == 0


def test_it_does_not_freeze_in_a_crowd():
    random = np.random.default_rng(1)
    routes = [
        [(x, 0.5 + 9 * (i % 2)), (x + random.uniform(-2, 2), 9.5 - 9 * (i % 2))]
        for i, x in enumerate(np.linspace(3, 13, 16))
    ]
    trip = trip_on(HALL, (1, 5, 0), (15, 5), **ROBOT)
    trip.robot.world.add(Walkers(routes, random.uniform(0.6, 1.3, 16)))
    assert trip.run(28)
    assert all(contact.speed <= 0.1 for contact in trip.robot.contact_log)


def test_it_gets_past_someone_who_stands_beside_a_narrow_way():
    aisle, ends = floor(10, 1.7), {"start": (1, 0.85, 0), "goal": (9, 0.85)}
    stops = [(0.0, 8, 0.4), (3.0, 5, 0.4), (60.0, 5, 0.4)]
    assert_parked(among(stops, grid=aisle, **ends), 25)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("angle", [math.pi, math.pi / 2])
def test_two_robots_that_do_not_talk_both_arrive(angle, seed):
    grid, trips = floor(16, 16, origin=(-8, -8, 0)), []
    world = World(grid)
    for number, yaw in enumerate((0.0, angle)):
        x, y = 7 * math.cos(yaw), 7 * math.sin(yaw)
        own = {"world": world, "seed": 2 * seed + number, "max_speed": 1.5}
        trips.append(trip_on(grid, (-x, -y, yaw), (x, y), **own))
    assert run_together(trips, 25)
    assert not any(trip.robot.contacts for trip in trips)
