"""A 1.2 x 0.6 m robot, planned over position and heading, in a closed loop."""

import math

import numpy as np
import pytest
from drive_scenes import floor, trip_on
from hypothesis import given
from hypothesis import strategies as st

from rtdp_planner.drive.body import Body
from rtdp_planner.drive.manoeuvre import Manoeuvre
from rtdp_planner.drive.steering import Steering
from rtdp_planner.drive.surroundings import Surroundings
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.settings import Settings
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.sim.robot import SimulatedRobot

FOOTPRINT = "[[0.6, 0.3], [-0.6, 0.3], [-0.6, -0.3], [0.6, -0.3]]"
LONG = {"motion": "heading", "footprint": FOOTPRINT}
DEAD_END = floor(4.5, 2.6, (2.2, 0, 4.5, 0.85), (2.2, 1.75, 4.5, 2.6))


def assert_parked(trip):
    assert trip.run(45)
    assert trip.robot.contacts == 0
    assert math.dist(trip.robot.pose[:2], trip.goal[:2]) < 0.1
    assert abs(math.remainder(trip.robot.pose[2] - trip.goal[2], math.tau)) < 0.1


def test_passes_a_narrow_aisle_lengthwise_and_never_reverses():
    grid = floor(6, 2.6, (2.2, 0, 3.8, 0.85), (2.2, 1.75, 3.8, 2.6))
    trip = trip_on(grid, (0.9, 0.9, 1.57), (5, 1.6, 2.5), noisy=True, **LONG)
    assert_parked(trip)
    x, _, yaw = np.transpose(trip.trail)
    assert np.abs(yaw[(x > 2.4) & (x < 3.6)]).max() < 0.12
    assert min(command.forward for command in trip.commands) >= 0


def test_backs_out_of_a_dead_end_before_it_turns():
    trip = trip_on(DEAD_END, (3.4, 1.3, 0), (1, 1.6, 3), noisy=True, allow_reverse=True, **LONG)
    assert_parked(trip)
    x, _, yaw = np.transpose(trip.trail)
    assert np.abs(yaw[x > 2.2]).max() < 0.12
    assert min(command.forward for command in trip.commands) == pytest.approx(-0.25)


def test_stays_in_a_dead_end_if_it_may_not_reverse():
    trip = trip_on(DEAD_END, (3.4, 1.3, 0), (1, 1.6, 3), **LONG)
    assert not trip.run(1)
    assert trip.robot.pose == (3.4, 1.3, 0)


def test_goes_round_a_box_that_only_its_corner_would_hit():
    trip = trip_on(floor(6, 2.6), (0.9, 1.3, 0), (5, 1.3, 0), noisy=True, **LONG)
    trip.run(1)
    trip.robot.set_boxes([(3.2, 0.9, 0.3, 0.3)])
    assert_parked(trip)


def test_turns_the_long_way_round_where_the_route_does():
    settings = Settings(**LONG)
    terrain, pose = Terrain(floor(3, 3), settings), (1.525, 1.525, 0.0)
    yaws = [math.remainder(yaw, math.tau) for yaw in np.arange(0, 5.6, 0.4)]
    route = Manoeuvre(np.array([(*pose[:2], yaw) for yaw in yaws]), terrain)
    around = Surroundings(terrain, Body.planned(settings), pose, 1.0)
    assert route.velocity(Steering(DriveSettings(), settings, around, 0.05)).turn > 0


@pytest.mark.parametrize("zone", [False, True])
def test_does_not_swing_a_corner_into_what_its_stale_plan_has_not_seen(zone):
    trip = trip_on(floor(3, 3), (1.5, 1.5, 0), (1.5, 1.5, 3), **LONG)
    plan, post = trip.planner.plan(trip.robot.pose, trip.goal), floor(3, 3, (1.5, 2, 1.6, 2.1))
    if zone:
        trip.planner.set_mask("keepout", post)
    else:
        trip.planner.update_map(post)
    robot = SimulatedRobot(post, trip.planner.settings, trip.robot.pose, noise=0)
    for _ in range(100):
        robot.drive(
            trip.follower.command(robot.pose, plan, trip.goal, trip.planner.terrain, 0.05), 0.05
        )
    assert abs(robot.pose[2]) > 0.3
    assert robot.contacts == 0
    assert "obstacle" in trip.follower.reason


def test_the_simulated_robot_touches_with_its_corners():
    robot = SimulatedRobot(DEAD_END, Settings(**LONG), (3.4, 1.3, 0), noise=0)
    robot.drive((0, 0, 1), 1)
    assert robot.contacts == 1
    assert 0.6 * math.sin(robot.pose[2]) + 0.3 * math.cos(robot.pose[2]) == pytest.approx(
        0.475, abs=0.03
    )


metres = st.floats(-2, 2)


@given(st.lists(st.tuples(metres, metres), min_size=1, max_size=8), metres, st.floats(-4, 4))
def test_the_gap_to_a_rectangle_is_what_geometry_says(points, x, yaw):
    seen = (np.array(points) @ (1, 1j) - x) * np.exp(-1j * yaw)
    beyond = np.abs([seen.real, seen.imag]).T - (0.6, 0.3)
    gaps = np.hypot(*np.maximum(beyond, 0).T) + np.minimum(beyond.max(axis=1), 0)
    body = Body.real(Settings(**LONG))
    assert body.gaps((x, 0, yaw), np.array(points)) == pytest.approx([gaps.min()], abs=1e-9)
