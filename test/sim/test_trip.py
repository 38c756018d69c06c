"""`Trip`, and the scenes that the simulator's parameters describe."""

import math

import pytest
from sim_scenes import floor

from rtdp_planner import Navigator, Planner, Settings
from rtdp_planner.errors import InputError
from rtdp_planner.settings.simulator import SimulatorSettings
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.scene import read_obstacles, read_people
from rtdp_planner.sim.sensors import Laser
from rtdp_planner.sim.trip import Trip, run_together
from rtdp_planner.sim.world import World

ROOM = floor(6, 4, (0, 0, 6, 0.1), (0, 3.9, 6, 4))


def trip_in(world, y=2, seed=0, **options):
    robot = SimulatedRobot(world, Settings(), (1, y, 0), seed, **options)
    return Trip(Navigator(ROOM), robot, (3, y), seed=seed)


def test_a_planner_is_driven_on_a_base_with_its_limits():
    robot = SimulatedRobot(ROOM, Settings(), (1, 2, 0))
    trip = Trip(Planner(ROOM), robot, goal=(3, 2, 0), max_deceleration=0.7)
    assert trip.run(seconds=20) and robot.contacts == 0
    assert math.dist(robot.pose[:2], (3, 2)) < 0.1
    assert robot.base.deceleration == 0.7
    first = next(index for index, command in enumerate(trip.commands) if any(command))
    assert trip.trail[first + 1] == trip.trail[0], "the base obeys a cycle late"
    assert robot.world.time == pytest.approx(trip.time)


def test_the_seed_fixes_a_trip():
    trips = [trip_in(ROOM, seed=seed) for seed in (1, 1, 2)]
    for trip in trips:
        trip.run(1.5)
    assert trips[0].trail == trips[1].trail != trips[2].trail


@pytest.mark.parametrize(
    ("fault", "count", "stamps"), [("", 8, 8), ("frozen", 8, 1), ("silent", 0, 0)]
)
def test_scans_keep_their_period_between_cycles(fault, count, stamps):
    trip, heard = trip_in(ROOM, sensors=[Laser(period=0.125, fault=fault)]), []
    trip.navigator.observe = lambda *_, stamp, **__: heard.append(stamp)
    trip.run(1)
    assert (len(heard), len(set(heard))) == (count, stamps)


def test_trips_share_a_world_and_its_clock():
    world = World(ROOM)
    trips = [trip_in(world, y) for y in (1, 3)]
    assert run_together(trips, 20)
    assert world.time == pytest.approx(trips[1].time)
    with pytest.raises(InputError, match="one World"):
        run_together([trips[0], trip_in(ROOM)], 1)


def test_parameters_describe_boxes_doors_and_people():
    options = SimulatorSettings(obstacles="1 1 1 2 3; 5 1 1 1 0 4", doors="3 1 3 2 2 5")
    world, standing = World(ROOM), []
    world.add(*read_obstacles(options))
    for _ in range(8):
        standing.append(world.boxes[:, 0].tolist())
        world.advance(1)
    assert standing == [[5, 3], [5, 3], [5], [1, 5], [1], [1], [1], [1, 3]]
    world.add(*read_people(SimulatorSettings(people="1 3 5 3", people_speed=0.5), ROOM))
    world.advance(2)
    assert world.people[0] == pytest.approx((2, 3, 0.5, 0, 0.25), abs=0.05)
    assert read_people(SimulatorSettings(people="demo", drive=True), ROOM) == []


@pytest.mark.parametrize(
    "given", [{"doors": "1 1 2"}, {"doors": "1 1 1 2 0 0"}, {"people": "1 1 9 9"}, {"people": "x"}]
)
def test_refuses_a_scene_that_it_cannot_read(given):
    with pytest.raises(InputError):
        read_obstacles(options := SimulatorSettings(**given))
        read_people(options, ROOM)
