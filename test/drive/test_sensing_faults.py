"""Sensors and poses that mislead: the robot still touches nothing that it could have seen."""

import math

import numpy as np
import pytest
from drive_scenes import assert_parked, commands_until, floor, trip_on

from rtdp_planner.sim.base import Base
from rtdp_planner.sim.sensors import DepthCamera, Laser
from rtdp_planner.sim.world import Obstacle

ROOM = floor(8, 4)


def trip_with(*sensors, grid=ROOM, start=(1, 2, 0), goal=(7, 2), **given):
    return trip_on(grid, start, goal, robot={"sensors": sensors}, **given)


@pytest.mark.parametrize(
    "low",
    [Laser("low", height=0.1, field_of_view=1.0, rays=60), DepthCamera()],
    ids=["laser", "cloud"],
)
def test_a_high_laser_does_not_erase_what_a_low_sensor_has_seen(low):
    trip = trip_with(Laser(height=0.6), low)
    trip.robot.world.add(Obstacle(3.5, 2, 0.5, 0.5, height=0.3))
    assert_parked(trip)


def test_one_old_scan_and_a_short_lifetime_wipe_nothing():
    trip = trip_with(Laser(field_of_view=1.0, rays=60), obstacle_lifetime=0.1)
    trip.robot.set_boxes([(3.5, 2, 0.5, 0.5)])
    trip.run(3.5)
    trip.robot.sensors[0].stamp_lead = -60.0
    trip.run(0.1)
    trip.robot.sensors[0].stamp_lead = 0.0
    trip.navigator.configure(obstacle_lifetime=0.2)
    assert_parked(trip)


def test_a_box_too_near_to_see_is_never_forgotten_by_age_or_by_a_new_goal():
    aisle = floor(8, 1.2)
    trip = trip_with(Laser(), grid=aisle, start=(1, 0.6, 0), goal=(7, 0.6), wait_timeout=0.0)
    trip.robot.set_boxes([(3, 0.6, 0.4, 1.2)])
    commands_until(trip, lambda: trip.command.state == "waiting")
    trip.robot.sensors[0].range_min = 1.6
    for _ in range(2):
        trip.run(35)
        trip.navigator.set_goal(trip.goal)
    assert trip.robot.least_gap > 0.2


@pytest.mark.parametrize(
    "laser",
    [
        Laser(posts=tuple((x, y) for x in (-0.11, 0.11) for y in (-0.11, 0.11))),
        Laser(range_max=4.0, no_echo=4.0),
        Laser(range_max=4.0, no_echo=5.0),
    ],
    ids=["own posts", "no echo is range_max", "no echo is beyond it"],
)
def test_false_echoes_do_not_hold_it_up(laser):
    assert_parked(trip_with(laser, grid=floor(20, 12), start=(6, 6, 0), goal=(11, 6)), 12.5)


@pytest.mark.parametrize("seed", range(4))
def test_braking_allows_for_the_poses_age(seed):
    grid = floor(12, 8, (0, 2, 10, 8))
    trip = trip_on(grid, (1, 1, 0), (11, 7), seed=seed, max_speed=2.0, max_acceleration=1.0)
    trip.localizer.age = 0.4
    trip.robot.set_boxes([(6 + seed / 2, 0.7, 0.5, 0.5)])
    assert_parked(trip)


@pytest.mark.parametrize("range_max", [8.0, 2.5])
def test_with_weak_brakes_it_does_not_outrun_what_it_sees(range_max):
    fast = {"max_speed": 2.0, "max_acceleration": 1.0, "max_deceleration": 0.4}
    trip = trip_with(
        Laser(range_max=range_max), grid=floor(24, 3), start=(1, 1.5, 0), goal=(23, 1.5), **fast
    )
    trip.robot.set_boxes([(16, 1.5, 0.2, 3)])
    commands_until(trip, lambda: trip.command.state == "waiting")
    trip.run(6)
    assert trip.robot.contacts == 0
    assert 0.8 < max(command.forward for command in trip.commands) < math.sqrt(2 * 0.4 * range_max)


def test_it_can_stop_for_what_stands_round_a_blind_corner():
    grid = floor(12, 8, (0, 2, 10, 8))
    fast = {"max_speed": 2.0, "max_acceleration": 2.0, "max_deceleration": 0.4}
    trip = trip_on(grid, (1, 1, 0), (10.7, 7), clearance_weight=0.0, **fast)
    trip.robot.set_boxes([(11, 2.9, 2, 0.4)])
    commands_until(trip, lambda: trip.command.state == "waiting")
    trip.run(6)
    assert trip.robot.contacts == 0


def test_it_creeps_where_no_sensor_looks():
    backward = Laser(mount=(0, 0, math.pi), field_of_view=2.0)
    trip = trip_with(backward, robot_radius=0.22)
    trip.run(5)
    assert 0 < np.array(trip.commands)[:, 0].max() <= 0.1 + 1e-9


def test_a_slow_base_is_safe_with_its_reaction_time_set():
    slow = {"base": Base(0.5, 1.0, 3.0, delay=0.25)}
    trip = trip_on(ROOM, (1, 2, 0), (7, 2, 1), robot=slow, reaction_time=0.3, max_speed=1.5)
    trip.robot.set_boxes([(4, 2, 0.6, 0.6)])
    assert_parked(trip)


def test_a_scan_that_repeats_with_new_stamps_stops_the_robot():
    trip = trip_with(Laser(), grid=floor(8, 4, (0, 0, 8, 0.1)))
    navigator, scan = trip.navigator, trip.robot.scan()
    for cycle in range(80):
        time, pose = cycle * 0.05, trip.robot.pose
        navigator.observe(time, pose, *scan, 0.1, 8.0)
        command = navigator.step(time, pose)
        trip.robot.drive(command.velocity, 0.05)
    assert command.state == "waiting" and "ranges stay the same" in command.reason


@pytest.mark.parametrize(
    "wrong", [[(1.0, 2.0, 1.0)] * 5, [(1.0, 2.0, 1.0)] * 4 + [(1.0, 2.0, 0.6)], [(1.0, 2.0, 0.6)]]
)
def test_a_new_pose_for_a_standing_robot_does_not_make_a_perfect_laser_frozen(wrong):
    trip = trip_with(
        Laser(noise=0.0), noisy=False, grid=floor(8, 4, (0, 0, 8, 0.1), (7.9, 0, 8, 4))
    )
    navigator, scan, right = trip.navigator, trip.robot.scan(), trip.robot.pose
    navigator.cancel()
    for cycle, pose in enumerate(wrong + [right] * 35):
        if cycle == 30:
            navigator.set_goal((5.0, 2.0))
        navigator.observe(cycle * 0.05, pose, *scan, 0.1, 8.0)
        command = navigator.step(cycle * 0.05, pose)
    assert "ranges stay the same" not in command.reason
    assert command.state == "following"


def test_a_perfect_laser_in_a_corridor_is_not_taken_for_a_frozen_one():
    laser = Laser(noise=0.0, range_max=3.0)
    corridor = {"grid": floor(16, 2.05), "start": (4, 1.025, 0), "goal": (12, 1.025)}
    assert_parked(trip_with(laser, noisy=False, **corridor), 20)


def test_a_base_that_moves_sideways_first_turns_its_low_sensor_to_the_way():
    low = Laser("low", height=0.1, field_of_view=1.0, rays=60)
    omni = {"kinematics": "omnidirectional", "max_speed": 1.0}
    trip = trip_with(Laser(height=0.6), low, start=(1, 2, 2.6), **omni)
    trip.robot.world.add(Obstacle(2.8, 2, 0.5, 0.8, height=0.3))
    assert_parked(trip)
