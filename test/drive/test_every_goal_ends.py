"""Every goal arrives within tolerance, or fails with the cause and the place."""

import json
import logging
import math

import numpy as np
import pytest
from drive_scenes import CART, assert_parked, commands_until, floor, trip_on

from rtdp_planner import Navigator
from rtdp_planner.drive.velocity import REST, Velocity
from rtdp_planner.navigation.command import place
from rtdp_planner.navigation.progress import ProgressChecker
from rtdp_planner.sim.base import Base
from rtdp_planner.sim.world import Obstacle, World

ROOM = floor(6, 4)


def two_doors(far):
    """A wall with a door at y = 2, and another at `far`."""
    walls = (5.9, 0, 6.1, 1.4), (5.9, 2.6, 6.1, far - 0.6), (5.9, far + 0.6, 6.1, far + 2)
    return floor(12, far + 2, *walls)


def through_the_wall(far, *doors, **given):
    trip = trip_on(two_doors(far), (1, 2, 0), (11, 2), **{"max_speed": 1.0, **given})
    trip.robot.world.add(*doors)
    return trip


def door(y=2.0, **times):
    return Obstacle(6, y, 0.1, 1.2, **times)


def visits(trip, y):
    near = np.hypot(*(np.array(trip.trail)[:, :2] - (6, y)).T) < 2.0
    return np.count_nonzero(np.diff(near.astype(int)) > 0)


@pytest.mark.parametrize("jammed", [{"gain": 0, "turn_gain": 0}, {"gain": 0}, {"turn_gain": 0}])
def test_a_base_that_does_not_move_is_stopped_within_ten_seconds(jammed):
    trip = trip_on(ROOM, (1, 2, 2), (5, 2), robot={"base": Base(**jammed)})
    trip.run(10)
    assert (trip.command.state, trip.command.velocity) == ("failed", REST)
    assert (
        f"base does not move as it is told at {place(trip.navigator.pose)}" in trip.command.reason
    )


@pytest.mark.parametrize(
    "quirk",
    [
        {"turn_deadband": 0.3},
        {"deadband": 0.12, "turn_deadband": 0.45},
        {"gain": 0.6, "turn_gain": 0.6},
        {"gain": 1.25, "turn_gain": 1.4},
        {"veer": 0.3},
        {"delay": 0.3},
        {"delay": 0.5},
    ],
    ids=str,
)
def test_a_base_that_does_not_move_quite_as_told_still_parks(quirk):
    base = Base(0.5, 1.0, 3.0, **{"delay": 0.05} | quirk)
    assert_parked(trip_on(ROOM, (1, 2, 0), (3, 2.5, 1.57), robot={"base": base}), 25)


def test_a_deadband_does_not_keep_it_from_a_tight_tolerance():
    robot = {"base": Base(0.5, 1.0, 3.0, deadband=0.1, turn_deadband=0.3)}
    tight = {"goal_tolerance": 0.03, "yaw_tolerance": 0.03}
    assert_parked(trip_on(ROOM, (1, 2, 0), (4, 2, 2), noisy=False, robot=robot, **tight), 25)


@pytest.mark.parametrize("y", [1, 5])
def test_a_base_that_is_slow_to_turn_passes_a_door(y):
    grid = floor(8, 6, (5, 0, 5.2, 2.6), (5, 3.4, 5.2, 6))
    slow = {"max_turn_acceleration": 0.5, "max_speed": 1.0, "robot_radius": 0.3}
    assert_parked(trip_on(grid, (3, y, 0), (7, 3), **slow), 20)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("spare", [0.15, 0.25, 0.35])
def test_a_long_body_parks_along_a_wall(spare, reverse):
    grid, goal = floor(7, 4, (0, 0, 7, 0.2)), (5, 0.5 + spare, 0)
    assert_parked(trip_on(grid, (1, 3, 0), goal, max_speed=1.0, allow_reverse=reverse, **CART), 25)


def test_a_long_body_parks_between_two_pallets():
    trip = trip_on(floor(10, 6), (1, 3, 0), (6.5, 3, 0), resolution=0.1, **CART)
    trip.robot.set_boxes([(6.5, 3.71, 1, 0.58), (6.5, 2.29, 1, 0.58)])
    assert_parked(trip, 35)


def test_after_a_stop_at_speed_it_does_not_steer_until_the_base_has_stopped():
    weak = {"max_speed": 2.0, "max_acceleration": 1.0, "max_deceleration": 0.5}
    trip = trip_on(floor(24, 2.6), (1, 1.3, 0), (23, 1.3), **weak)
    trip.run(5)
    trip.navigator.cancel()
    trip.goal = trip.navigator.set_goal((1, 1.3)).pose
    trip.run(3)
    assert set(trip.commands[-55:]) == {REST} and "still braking" in trip.command.reason
    assert_parked(trip)


def test_it_parks_within_tolerance_beside_a_wall_that_is_nearer_than_mapped():
    mapped, real = floor(6, 4, (5.95, 0, 6, 4)), floor(6, 4, (5.85, 0, 6, 4))
    goal = (5.675, 2, 0)
    assert_parked(trip_on(mapped, (3, 2, 0), goal, world=World(real), goal_tolerance=0.25), 12)


def test_a_door_that_opens_soon_is_waited_for_and_the_status_says_why():
    trip = through_the_wall(31, door(goes=12.0))
    commands = commands_until(trip, lambda: trip.done)
    assert trip.arrived and trip.time < 12 + 9 and np.array(trip.trail)[:, 1].max() < 3
    reason = next(command.reason for command in commands if command.state == "waiting")
    assert "waiting for the obstacle at (" in reason and "way round" in reason


def test_a_short_way_round_is_taken_at_once():
    trip = through_the_wall(5, door())
    commands = commands_until(trip, lambda: trip.done)
    assert trip.arrived and trip.time < 17
    assert any("going round the obstacle" in command.reason for command in commands)


def test_a_shut_door_is_not_forgotten_on_a_long_way_round():
    trip = through_the_wall(38, door(), obstacle_lifetime=5.0)
    assert_parked(trip, 140)
    assert visits(trip, 2) <= 2  # before it, and behind it


def test_with_both_doors_shut_it_looks_again_and_fails_in_time():
    trip = through_the_wall(14, door(), door(14), wait_timeout=60.0)
    trip.run(130)
    assert trip.command.state == "failed" and trip.robot.contacts == 0
    assert "a sensed obstacle cuts the way at (" in trip.command.reason
    assert visits(trip, 2) >= 1 and visits(trip, 14) >= 2


def test_a_door_that_opens_out_of_sight_is_found():
    assert_parked(through_the_wall(14, door(goes=40.0), door(14)), 130)


def test_a_gap_that_shuts_whenever_the_robot_comes_near_is_given_up():
    trip = trip_on(floor(4.5, 4, (2.9, 1, 3.1, 3)), (1.0, 0.5, 0), (4, 0.5))
    while not trip.done and trip.time < 60:
        near = math.dist(trip.robot.pose[:2], (3, 0.5)) < 1.2
        if near != bool(trip.robot.world.obstacles):
            trip.robot.set_boxes([(3, 0.5, 0.2, 1)] * near)
        trip.step()
    assert trip.arrived and trip.robot.contacts == 0


@pytest.mark.parametrize("drive", [True, False])
def test_a_localisation_error_at_a_door_is_named_as_a_sensed_obstacle(drive):
    grid = floor(8, 4, (3.9, 0, 4.1, 1.5), (3.9, 2.5, 4.1, 4))
    trip = trip_on(grid, (2, 2, 0), (6, 2), drive=drive, robot_radius=0.36)
    trip.localizer.offset = (0.0, 0.3, 0.0)
    trip.run(8)
    assert trip.command.state == "waiting" and trip.robot.contacts == 0
    assert "a sensed obstacle cuts the way at (" in trip.command.reason


def test_it_learns_to_route_round_a_place_that_is_usually_blocked(tmp_path):
    file = str(tmp_path / "blockages.json")
    first = through_the_wall(6, door(), blockage_file=file, obstacle_range=1.5)
    first.robot.sensors[0].range_max = 1.6
    assert first.run(40)
    for goal in [(1, 2), (11, 2)] * 2:
        first.robot.world.advance(600.0)
        first.navigator.set_goal(goal)
        assert first.run(40)
    # Another navigator, which has seen nothing, and whose laser does not reach the door.
    later = through_the_wall(6, blockage_file=file, obstacle_range=1.0)
    later.run(0.1)
    assert later.command.plan.cells[:, 1].max() > 5
    assert Navigator(two_doors(6)).planner.plan((1, 2), (11, 2)).cells[:, 1].max() < 3


def test_the_log_says_why_the_robot_stands_still(caplog):
    trip = through_the_wall(14, door(), door(14))
    trip.robot.sensors[0].fault = "silent"
    with caplog.at_level(logging.WARNING, "rtdp_planner"):
        trip.run(25)
    lines = [record.getMessage() for record in caplog.records]
    assert len(lines) == 3 and all("stands still" in line and "scan" in line for line in lines)


def test_a_robot_that_ignores_its_actions_fails_too():
    navigator = Navigator(ROOM, drive=False)
    navigator.set_goal((5, 2))
    states = [navigator.step(float(second), (1, 2, 0)).state for second in range(125)]
    assert set(states[:120]) == {"following"} and states[-1] == "failed"
    assert "without progress" in navigator.command.reason


def test_a_gap_that_only_the_planner_takes_for_open_is_given_up_for_another():
    mapped = floor(8, 4, (3.9, 0, 4.1, 0.75), (3.9, 1.25, 4.1, 2.8))
    real = floor(8, 4, (3.9, 0, 4.1, 0.8), (3.9, 1.2, 4.1, 2.8))
    careless = {"slip": 0.0, "clearance_weight": 0.0}
    trip = trip_on(mapped, (1, 1, 0), (7, 1), world=World(real), **careless)
    trip.run(1)
    assert trip.command.plan.cells[:, 1].max() < 1.5
    assert_parked(trip, 60)


@pytest.mark.parametrize("seconds, learnt", [(1.5, False), (60.0, True)])
def test_only_what_stays_is_learnt_as_a_blockage(seconds, learnt, tmp_path):
    file = tmp_path / "blockages.json"
    trip = through_the_wall(5, door(goes=seconds), blockage_file=str(file))
    commands = commands_until(trip, lambda: trip.done)
    assert trip.arrived and any("going round" in command.reason for command in commands)
    assert len(json.loads(file.read_text())["places"]) == learnt


def test_a_blockage_that_grew_is_driven_through_once_it_has_gone():
    trip = trip_on(floor(10, 10), (2, 5, 0), (6, 5), max_speed=0.05)
    for width in (1.2, 2.6):
        trip.robot.set_boxes([(4, 5, 0.2, width)])
        trip.run(3)
        assert "going round" in trip.command.reason
    trip.robot.set_boxes([])
    trip.run(1.5)
    assert np.abs(trip.command.plan.cells[:, 1] - 5).max() < 0.4
    assert "going round" not in trip.command.reason


def test_a_pose_that_goes_stale_during_a_chosen_wait_still_ends_the_goal():
    trip = through_the_wall(31, door(), wait_timeout=15.0)
    commands_until(trip, lambda: "waiting for the obstacle" in trip.command.reason)
    trip.localizer.silent = True
    trip.run(20)
    assert trip.command.state == "failed" and "stale" in trip.command.reason


@pytest.mark.parametrize(("seconds", "is_jammed"), [(0.8, False), (2.0, True)])
def test_a_base_has_time_to_respond_when_it_sets_off_after_shunting(seconds, is_jammed):
    checker = ProgressChecker(0.0)
    shunting = [Velocity(0.05 * (-1) ** (step // 20), 0.0, 0.05) for step in range(160)]
    setting_off = [Velocity(-0.45, 0.0, 0.5)] * round(seconds / 0.05)
    for step, command in enumerate(shunting + setting_off):
        checker.observe(0.05 * step, (0.0, 0.0, 0.0), command, 0.05, True)
    assert checker.is_jammed == is_jammed
