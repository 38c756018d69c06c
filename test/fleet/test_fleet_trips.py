"""Several robots in closed loop. Short scenes, a slow cycle and few backups keep them quick."""

import itertools
import json
import math

import pytest

from benchmarks import fleet_scenes
from benchmarks.closed_loop import hall
from benchmarks.vehicles import VEHICLES
from rtdp_planner.sim.fleet import Fleet, Network
from rtdp_planner.sim.world import Obstacle

QUICK = fleet_scenes.ROBOT | {"rate": 10.0, "control_backups": 200}
AISLE = hall(11, 5, (4, 0, 7, 1.9), (4, 3.1, 7, 5))
TWO_AISLES = hall(11, 6, (3, 0, 8, 0.9), (3, 2.1, 8, 3.9), (3, 5.1, 8, 6))


def run(fleet, seconds):
    """Returns each robot's commands."""
    commands = {name: [] for name in fleet.trips}
    for trip in fleet.trips.values():
        trip.robot.sensors[0].rays, trip.robot.sensors[0].period = 180, 0.2
    end = fleet.world.time + seconds
    while not fleet.done and fleet.world.time < end:
        fleet.step()
        for name, trip in fleet.trips.items():
            commands[name].append(trip.command)
    assert fleet.contacts == 0
    return commands


def all_arrived(fleet):
    return fleet.done and fleet.arrivals == len(fleet.endings)


def test_a_lone_robot_drives_as_it_does_outside_a_fleet():
    trips = []
    for name, loss in (("a", 0.0), ("", 1.0)):
        fleet = Fleet(AISLE, Network(loss), **QUICK)
        fleet.world.add(Obstacle(2.5, 2.5, 0.4, 0.4))
        trips.append(fleet.add("a", (1, 2.5, 0), [(8, 2)], robot_name=name))
        run(fleet, 20)
        assert all_arrived(fleet)
    assert trips[0].commands == trips[1].commands


def test_robots_of_two_sizes_and_one_name_take_turns_on_a_bad_network(tmp_path):
    fleet = Fleet(AISLE, Network(0.2, 0.2, 0.3), **QUICK)
    file = tmp_path / "blockages.json"
    fleet.add("a", (2, 2.5, 0), [(10, 1)], robot_name="twin")
    fleet.add("b", (0.8, 2.5, 0), [(10, 4)], robot_name="twin", robot_radius=0.2)
    trip = fleet.add("c", (9, 2.5, math.pi), [(1, 2.5)], robot_name="west", blockage_file=str(file))
    commands = run(fleet, 30)
    assert all_arrived(fleet) and [each.name for each in fleet.endings] == ["a", "b", "c"]
    waits = [each for each in commands["c"] if each.state == "waiting" and each.waiting_for]
    assert waits and all(each.waiting_for == ("twin",) and "twin" in each.reason for each in waits)
    spot = trip.trail[commands["c"].index(waits[-1])]
    assert math.dist(spot[:2], (7, 2.5)) > 1.1  # it left the mouth free
    assert not file.exists() or not json.loads(file.read_text())["places"]


def test_a_goal_does_not_time_out_while_the_queue_moves():
    grid = hall(9, 7, (2.5, 0, 6.5, 0.7), (2.5, 1.9, 6.5, 7))
    fleet = Fleet(grid, **QUICK)
    for number, start in enumerate([(5.5, 1.3), (3.5, 1.3), (1.4, 1.3)]):
        fleet.add(f"e{number}", (*start, 0), [(8, 3.5 + number)])
    fleet.add("w", (8.3, 0.6, math.pi), [(1, 1)], wait_timeout=1.0)
    commands = run(fleet, 30)
    assert all_arrived(fleet)
    assert sum(each.state == "waiting" for each in commands["w"]) > 20


def test_an_idle_robot_stays_and_is_driven_round_or_named():
    for grid, y, arrives in ((TWO_AISLES, 1.5, True), (AISLE, 2.5, False)):
        fleet = Fleet(grid, wait_timeout=2.0, **QUICK)
        idle = fleet.add("idle", (5.5, y, 0))
        trip = fleet.add("a", (1.5, y, 0), [(9.5, y)])
        run(fleet, 25)
        assert fleet.done and all_arrived(fleet) == arrives
        assert idle.robot.pose == (5.5, y, 0)
    assert "idle, which stands in the way" in fleet.endings[0].command.reason
    assert trip.robot.pose[0] < 3.7


def test_a_dead_robots_claim_lapses_and_the_laser_takes_over():
    fleet = Fleet(AISLE, wait_timeout=6.0, **QUICK)
    fleet.add("dead", (4.2, 2.5, 0), [(10, 2.5)])
    fleet.add("a", (9, 4, math.pi), [(1, 2.5)])
    run(fleet, 1.5)
    fleet.kill("dead")
    run(fleet, 25)
    assert "dead fell silent there" in fleet.endings[0].command.reason


def test_a_shared_goal_is_taken_in_turns():
    fleet = Fleet(hall(7, 5), **QUICK)
    for name, home in zip("abc", [(1, 1), (6, 1), (3.5, 4.4)], strict=True):
        fleet.add(name, (*home, 0), [(3.5, 2), home], dwell=0.5)
    run(fleet, 35)
    assert all_arrived(fleet)


def test_two_robots_swap_places_in_a_dead_end():
    fleet = Fleet(hall(6, 6.5, (0, 3, 2.4, 6.5), (3.6, 3, 6, 6.5)), **QUICK)
    fleet.add("a", (3, 5.8, -1.6), [(3, 4)])
    fleet.add("b", (3, 4.2, 1.6), [(3, 5.8)])
    run(fleet, 45)
    assert all_arrived(fleet)


def test_robots_that_cannot_pass_anywhere_fail_with_each_others_names():
    fleet = Fleet(hall(3.6, 1.2), wait_timeout=3.0, **QUICK)
    fleet.add("left", (0.6, 0.6, 0), [(3.0, 0.6)])
    fleet.add("right", (3.0, 0.6, math.pi), [(0.6, 0.6)])
    run(fleet, 60)
    assert fleet.done and not fleet.arrivals
    for ending in fleet.endings:
        assert ({"left", "right"} - {ending.name}).pop() in ending.command.reason


def test_robots_pass_at_speed_where_there_is_room():
    fleet = Fleet(hall(10, 2.1), **QUICK)
    fleet.add("a", (1, 1.05, 0), [(9, 1.05)])
    fleet.add("b", (9, 1.05, math.pi), [(1, 1.05)])
    commands = run(fleet, 13)
    assert all_arrived(fleet)
    assert not any(each.waiting_for for each in itertools.chain(*commands.values()))


@pytest.mark.parametrize("scene", [fleet_scenes.doors, fleet_scenes.dead_ends])
def test_every_trip_of_a_random_scene_arrives(scene):
    fleet = scene(4, Network(0.2, 0.3), robots=3, **QUICK)
    run(fleet, 90)
    assert all_arrived(fleet)


@pytest.mark.parametrize("bearing", [0.0, 1.0])
def test_a_robot_leaves_a_parked_neighbour_that_it_almost_touches(bearing):
    fleet = Fleet(hall(6, 4), **QUICK)
    fleet.add("idle", (2 + 0.68 * math.cos(bearing), 2 + 0.68 * math.sin(bearing), 0))
    fleet.add("a", (2, 2, 0), [(5, 2)])
    run(fleet, 25)
    assert all_arrived(fleet)


@pytest.mark.parametrize("is_parked", [False, True])
def test_tuggers_pass_in_an_aisle_that_is_too_narrow_for_their_discs(is_parked):
    fleet = Fleet(hall(14, 3.6), **QUICK | VEHICLES["tugger"])
    fleet.add("a", (1.5, 1.8, 0), [(12.5, 1.8)])
    fleet.add("b", (7 if is_parked else 12.5, 1.8, math.pi), [] if is_parked else [(1.5, 1.8)])
    run(fleet, 45)
    assert all_arrived(fleet)


def test_a_robot_does_not_put_off_parking_where_it_would_be_shut_out_in_turn():
    fleet = Fleet(hall(20, 8, (4, 1.4, 16, 3.2), (4, 4.6, 16, 8)), **QUICK)
    fleet.add("a", (8, 3.9, 0), [(13, 3.9)])
    fleet.add("b", (11, 3.9, math.pi), [(7, 3.9)])
    run(fleet, 18)
    assert fleet.arrivals == 1
