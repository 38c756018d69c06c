"""A tugger that steers like a car, in a closed loop with a base that cannot spin."""

import math

import numpy as np
import pytest
from drive_scenes import assert_parked, commands_until, floor, trip_on
from hypothesis import given
from hypothesis import strategies as st

from rtdp_planner import Settings
from rtdp_planner.drive.body import Body, Limits
from rtdp_planner.drive.legs import CURVATURE, GEAR, METRES, SPEED, legs_of
from rtdp_planner.drive.local_map import LocalMapper
from rtdp_planner.drive.path_tracker import PathTracker
from rtdp_planner.drive.rollout import Course
from rtdp_planner.drive.velocity import REST, Velocity, toward
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.models.heading.curves import EITHER, Car, curve_poses, shortest_curve
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.sim.base import Base
from rtdp_planner.sim.people import Recording
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.world import Obstacle

RADIUS = 0.9
TUGGER = {
    "motion": "heading",
    "footprint": "[[0.9, 0.3], [-0.25, 0.3], [-0.25, -0.3], [0.9, -0.3]]",
    "min_turning_radius": RADIUS,
    "max_speed": 1.0,
}
LIMITS = Limits.of(DriveSettings(), Settings(**TUGGER, allow_reverse=True))


def assert_steered_to_goal(trip, seconds=60):
    assert_parked(trip, seconds)
    forward, left, turn = np.transpose(trip.commands)
    assert (np.abs(turn) <= np.abs(forward) / RADIUS).all() and not left.any()
    assert trip.navigator.settings.allow_reverse or forward.min() >= 0


def gears(trip):
    signs = np.sign([command.forward for command in trip.commands if command.forward])
    return signs[np.append(True, np.diff(signs) != 0)].tolist()


numbers = st.floats(-2, 2)


@given(
    st.lists(st.builds(Velocity, numbers, st.just(0.0), numbers), max_size=30), st.floats(0, 0.5)
)
def test_no_wish_makes_a_turn_tighter_than_the_radius(wishes, dt):
    now = REST
    for wanted in [each for each in wishes for _ in range(5)] + [REST] * 5:
        last, now = now, toward(now, wanted, LIMITS, dt)
        assert abs(now.turn) <= abs(now.forward) / RADIUS
        assert abs(now.forward - last.forward) <= LIMITS.deceleration * dt + 1e-6


@given(st.tuples(numbers, numbers, numbers))
def test_a_legs_speeds_can_be_steered_and_braked(goal):
    path = curve_poses((0, 0, 0), shortest_curve((0, 0, 0), goal, Car(RADIUS), EITHER), 0.05)
    for leg in legs_of(path, LIMITS):
        step, speeds = leg[0, METRES] - leg[1, METRES], leg[:, SPEED]
        assert speeds[-1] == 0 and speeds.max() <= (1.0 if leg[0, GEAR] > 0 else 0.5) + 1e-9
        assert -np.diff(speeds**2).min() <= 2 * LIMITS.deceleration * step
        rates = np.abs(np.diff(leg[:, CURVATURE])) / step * np.minimum(speeds[1:], speeds[:-1])
        assert rates.max() <= 1.05 / (RADIUS * LIMITS.steering_time)


def test_the_simulated_car_cannot_spin_and_takes_time_to_steer():
    base = Base(steering_time=1.0)
    robot = SimulatedRobot(floor(8, 8), Settings(**TUGGER), (4, 4, 0), noise=0, base=base)
    robot.drive((0, 0.5, 1), 1.0)
    assert robot.pose == (4, 4, 0)
    robot.drive((0.5, 0, 5), 0.5)
    assert robot.velocity.turn == pytest.approx(0.45 * 0.5 / RADIUS, rel=0.02)
    robot.drive((0.5, 0, 5), 0.5)
    assert robot.velocity == pytest.approx((0.5, 0, 0.5 / RADIUS))


def test_it_turns_in_three_points_where_it_cannot_in_one():
    trip = trip_on(floor(8, 2.5), (3, 0.7, 0), (2, 1.8, math.pi), allow_reverse=True, **TUGGER)
    assert_steered_to_goal(trip)
    assert 2 <= len(gears(trip)) <= 4


def test_it_backs_into_a_bay():
    grid = floor(9, 5.5, (0, 0, 4, 1.8), (5, 0, 9, 1.8))
    trip = trip_on(grid, (1, 3.5, 0), (4.5, 0.5, math.pi / 2), allow_reverse=True, **TUGGER)
    assert_steered_to_goal(trip)
    assert gears(trip) == [1, -1]


@pytest.mark.parametrize("quirk", [{}, {"deadband": 0.08}, {"delay": 0.2}], ids=str)
def test_forward_only_it_loops_to_a_goal_beside_it(quirk):
    robot = {"base": Base.of(DriveSettings(), **quirk)}
    assert_steered_to_goal(trip_on(floor(8, 8), (4, 3, 0), (4, 3.5, 0), robot=robot, **TUGGER), 40)


def test_forward_only_it_takes_the_last_curve_slowly():
    trip = trip_on(floor(9, 8), (3, 2, 0), (5.5, 5, 2.8), **TUGGER)
    commands_until(trip, lambda: math.dist(trip.robot.pose[:2], trip.goal[:2]) < 0.8)
    assert 0.3 < trip.command.velocity.forward < 0.5
    assert_steered_to_goal(trip, 4)


@pytest.mark.parametrize("reverse", [False, True])
def test_it_parks_again_after_a_miss(reverse):
    trip = trip_on(floor(9, 8), (1.5, 4, 0), (5, 4, 0), allow_reverse=reverse, **TUGGER)
    commands_until(trip, lambda: trip.robot.pose[0] > 4.9)
    trip.robot.place((4.95, 4.25, 0.0))
    assert_steered_to_goal(trip, 40)


def test_it_keeps_to_its_radius_through_a_pause_a_fault_and_a_new_goal():
    trip = trip_on(floor(10, 8), (5, 2, 0), (3, 6, math.pi), **TUGGER)
    navigator = trip.navigator
    for begin, end in [
        (navigator.pause, navigator.resume),
        (
            lambda: navigator.set_fault("bumper", "it is pressed"),
            lambda: navigator.set_fault("bumper", ""),
        ),
        (lambda: navigator.set_goal((2, 2, 0)), lambda: navigator.set_goal(trip.goal)),
    ]:
        commands_until(trip, lambda: abs(trip.command.velocity.turn) > 0.3)
        begin()
        trip.run(1.5)
        end()
    assert_steered_to_goal(trip)


@pytest.mark.parametrize("tracked_by_others", [False, True])
def test_forward_only_it_gets_round_someone_who_stops_in_its_way(tracked_by_others):
    trip = trip_on(floor(14, 4), (1, 2, 0), (12, 2, 0), **TUGGER)
    trip.robot.world.add(Recording([[(0, 9, 2), (3, 7, 2), (99, 7, 2)]]))
    while tracked_by_others and not trip.done and trip.time < 30:
        x, y = trip.robot.world.people[0, :2]
        trip.navigator.observe_tracks(trip.time, [(x, y, -0.67 * (trip.time < 3), 0, 0.25)])
        trip.step()
    assert_steered_to_goal(trip, 30)


def test_it_gives_way_to_someone_who_crosses():
    trip = trip_on(floor(12, 8), (1, 4, 0), (10, 4, 0), **TUGGER)
    trip.robot.world.add(Recording([[(0, 6, 0.3), (9, 6, 7.5)]]))
    commands = commands_until(trip, lambda: trip.done, 25)
    assert any(command.trajectory is not None for command in commands)
    assert_steered_to_goal(trip)


def test_forward_only_it_waits_where_it_can_still_take_the_way_round():
    grid = floor(13, 15, (5, 2, 8, 12.5))
    trip = trip_on(grid, (1, 1, 0), (11, 1, 0), wait_timeout=8.0, **TUGGER | {"max_speed": 0.4})
    trip.robot.world.add(Obstacle(6.3, 1, 0.2, 2, comes=0.5))
    commands = commands_until(trip, lambda: trip.robot.pose[1] > 2.5, 30)
    assert any("waiting for the obstacle" in command.reason for command in commands)
    assert np.min(trip.commands, axis=0)[0] == 0 == trip.robot.contacts


def test_it_drives_on_if_each_new_route_seems_blocked_and_is_the_same(monkeypatch):
    monkeypatch.setattr(PathTracker, "_is_blocked", lambda *_: True)
    trip = trip_on(
        floor(14, 3, (0, 0, 10, 1.1), (0, 1.9, 10, 3)),
        (1, 1.5, 0),
        (12, 1.5, 0),
        noisy=False,
        **TUGGER,
    )
    commands_until(trip, lambda: trip.robot.pose[0] > 2, 8)
    assert all(command.forward > 0 for command in trip.commands[5:])


def test_a_goal_that_no_curve_reaches_fails():
    trip = trip_on(floor(8, 1.6), (3, 0.8, 0), (1, 0.8, 0), **TUGGER)
    trip.run(2)
    assert trip.command.state == "failed" and not np.any(trip.commands)


def test_it_passes_via_poses_to_a_goal_without_a_yaw():
    trip = trip_on(floor(10, 8), (1, 2, 0), (3, 6), **TUGGER)
    trip.navigator.set_goal(trip.goal, [(5, 2), (7, 5)])
    assert_steered_to_goal(trip, 35)
    assert np.hypot(*(np.array(trip.trail)[:, :2] - (7, 5)).T).min() < 0.7


def test_it_sets_off_after_a_solve_that_takes_several_cycles():
    trip = trip_on(floor(16, 12, (6, 0, 7, 9)), (2, 2, 0), (12, 2, 0), solve_time=0.001, **TUGGER)
    plan = trip.navigator.planner.plan(trip.robot.pose, trip.goal, max_backups=1)
    assert not plan.arrived and plan.upper == math.inf
    commands_until(trip, lambda: trip.robot.velocity.speed > 0.3, 10)


@pytest.mark.parametrize(("tail", "metres"), [(1.0, 0.25), (0.15, 0.03)])
def test_a_second_route_that_starts_with_a_tiny_reverse_becomes_a_real_one(tail, metres):
    settings, pose = Settings(**TUGGER, allow_reverse=True), (0.25 + tail, 2.0, 0.0)
    local = LocalMapper().cut(Terrain(floor(6, 4), settings), pose, 4.0)
    course, tracker = (
        Course(local, Body.of(settings), LIMITS, 0.0, 3.0),
        PathTracker(LIMITS, (1, 1)),
    )
    path = np.array([(pose[0] + ahead, 2.0, 0.0) for ahead in (0.0, -0.03, 0.5, 1.0, 1.5)])
    firsts = []
    for _ in range(2):
        tracker.offer(path)
        tracker.update(course, pose, REST, (), True, False, 0.05)
        firsts.append(tracker.legs[0][0, GEAR] * tracker.legs[0][0, METRES])
    assert firsts == pytest.approx([-0.03, -metres])
