"""Predicted times against the closed loop, and against what can be worked out by hand."""

import math

import numpy as np
import pytest
from drive_scenes import CART, commands_until, floor, trip_on
from hypothesis import given, settings
from hypothesis import strategies as st

from rtdp_planner import Navigator, Planner, Settings, travel
from rtdp_planner.errors import GoalOutsideMapError, PoseError
from rtdp_planner.navigation.arrival_margin import ArrivalMargin, Promise
from rtdp_planner.navigation.blockage_history import BlockageHistory
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.sim.world import Obstacle

HALL = floor(12, 8, (5, 0, 5.5, 4.5))
START, GOAL = (2.0, 2.0, -2.0), (10.0, 2.0, 1.0)
CAR = {**CART, "min_turning_radius": 1.0, "allow_reverse": True}
PLACES = [(2, 2, 0), (10, 2, 1), (3, 6), (9, 6.5, -2), (7, 3, 3), (1, 5), (5.2, 6.2, 0), (11, 4.5)]


def time_of(planner, start, goal):
    return planner.travel_times([start], [goal])[0, 0]


@pytest.mark.parametrize(
    ("start", "goal", "robot"),
    [
        (START, GOAL, {}),
        (START, GOAL, {"max_speed": 1.5, "max_acceleration": 0.3, "max_turn_rate": 0.7}),
        (START, GOAL, {"max_speed": 1.0, "kinematics": "omnidirectional"}),
        (START, GOAL, {"max_speed": 1.0, **CART}),
        ((2.0, 2.0, 1.5), (10.0, 2.0, -1.2), {"max_speed": 1.0, **CAR}),
    ],
    ids=["round", "sluggish", "omnidirectional", "cart", "car"],
)
def test_the_time_is_that_of_the_drive_from_start_to_finish(start, goal, robot):
    trip = trip_on(HALL, start, goal, **robot)
    predicted = time_of(trip.navigator.planner, start, goal)
    commands = commands_until(trip, lambda: trip.done)
    assert trip.arrived
    assert predicted == pytest.approx(trip.time, rel=0.1)
    left = np.array([(c.seconds_left, c.seconds_left_95) for c in commands])
    true = trip.time - trip.dt * np.arange(1, len(commands) + 1)
    assert left[:, 0] == pytest.approx(true, abs=0.1 * trip.time)
    assert (left[:-1, 1] > left[:-1, 0]).all()
    assert left[-1].tolist() == [0, 0]


def test_a_fast_cart_brakes_in_time_for_its_goal():
    trip = trip_on(floor(18, 4), (2, 2, 0), (16, 2, 0), noisy=False, max_speed=2.0, **CART)
    predicted = time_of(trip.navigator.planner, (2, 2, 0), trip.goal)
    assert trip.run(30)
    assert predicted == pytest.approx(trip.time, rel=0.04)


def test_a_slow_zone_and_a_narrow_aisle_cost_what_they_do_in_the_drive():
    grid = floor(14, 3, (2, 0, 6, 1.1), (2, 1.9, 6, 3))
    trip = trip_on(grid, (1, 1.5, 0), (13, 1.5, 0), max_speed=1.5)
    trip.navigator.set_grid(0.0, "speed", floor(14, 3, (8, 0, 11, 3), value=70))
    predicted = time_of(trip.navigator.planner, (1, 1.5, 0), trip.goal)
    assert trip.run(60)
    assert predicted == pytest.approx(trip.time, rel=0.1)
    assert predicted > 2 * 12 / 1.5


@settings(max_examples=15, deadline=None)
@given(st.floats(0.3, 2), st.floats(0.3, 2), st.floats(0.5, 2), st.floats(0.5, 3))
def test_a_straight_run_and_its_last_turn_take_what_the_limits_allow(speed, gain, rate, turn):
    planner = Planner(floor(24, 4), Settings(max_speed=speed, max_turn_rate=rate))
    planner.drive = DriveSettings(max_acceleration=gain)
    ahead, turned = planner.travel_times([(2, 2, 0)], [(22, 2, 0), (22, 2, turn)])[0]
    least = 20 / speed + speed / (2 * gain) + speed / (2 * planner.drive.max_deceleration)
    assert least - 0.1 <= ahead <= least + 1.0
    assert turn / rate <= turned - ahead <= turn / rate + 1.5


def test_a_yaw_that_is_left_out_costs_no_turn():
    planner = Planner(floor(12, 4))
    times = planner.travel_times([(2, 2), (2, 2, 0), (2, 2, 3)], [(10, 2), (10, 2, 0), (10, 2, 3)])
    assert times[:2, :2] == pytest.approx(times[1, 1], abs=0.2)
    assert min(times[2, 1], times[1, 2]) > times[1, 1] + 1
    planner.drive = DriveSettings(final_heading=False)
    assert time_of(planner, (2, 2, 0), (10, 2, 3)) == pytest.approx(times[1, 0])


@pytest.mark.parametrize("robot", [{}, CART, CAR], ids=["round", "cart", "car"])
def test_a_matrix_agrees_with_its_pairs_and_is_zero_on_the_diagonal(robot):
    planner = Planner(HALL, Settings(**robot))
    times = planner.travel_times(PLACES, PLACES[:3])
    assert np.diag(times).tolist() == [0, 0, 0]
    pairs = np.vstack([planner.travel_times(part, PLACES[:3]) for part in (PLACES[:4], PLACES[4:])])
    assert np.isfinite(times).all()
    assert times == pytest.approx(pairs, rel=0.1)
    assert np.median(np.abs(times - pairs)) < 0.3


@pytest.mark.parametrize("robot", [{}, CART, CAR], ids=["round", "cart", "car"])
def test_two_threads_give_the_matrix_that_one_does(robot, monkeypatch):
    planner, matrices = Planner(HALL, Settings(**robot)), []
    planner.set_obstacles([(8.0, 5.0), (4.0, 7.0)])
    for threads in (1, 2):
        monkeypatch.setattr(travel, "THREADS", threads)
        matrices.append(planner.travel_times(PLACES, PLACES))
    assert np.isfinite(matrices).all()
    assert matrices[1] == pytest.approx(matrices[0], rel=1e-6)


@pytest.mark.parametrize("copies", [1, 4])
def test_no_route_is_infinite_and_a_start_in_inflation_escapes(copies):
    planner = Planner(floor(12, 4, (6, 0, 6.5, 4)))
    starts = [(2, 2), (6.2, 2), (5.9, 2)] * copies
    times = planner.travel_times(starts, [(4, 2), (10, 2), (6.2, 1)])
    assert (
        np.isfinite(times).tolist()
        == [[True, False, False], [False] * 3, [True, False, False]] * copies
    )
    assert times[2, 0] > time_of(planner, (5.7, 2), (4, 2)) + 0.4


def test_a_lane_makes_the_way_back_longer():
    planner = Planner(floor(12, 8, (3, 2, 9, 6)))
    planner.set_mask("lane", floor(12, 8, (4, 0, 8, 2), value=10))
    there, back = planner.travel_times([(1, 1), (11, 1)], [(11, 1), (1, 1)]).diagonal()
    assert back > 1.5 * there


def test_the_planner_s_own_solution_is_left_alone():
    planner = Planner(HALL)
    plan = planner.plan(START, GOAL)
    values, revision = planner.values(), planner.revision
    planner.travel_times(PLACES, PLACES[2:4])
    planner.travel_times(PLACES[:1], PLACES[2:4])
    assert planner.revision == revision
    assert np.array_equal(planner.values(), values, equal_nan=True)
    assert planner.plan(START, GOAL).backups.heuristic == 0
    assert planner.risk().cost == pytest.approx(plan.cost, rel=0.02)


def test_later_calls_follow_edits_and_settings():
    planner = Planner(HALL)
    slow = time_of(planner, START, GOAL)
    planner.configure(Settings(max_speed=1.0))
    assert time_of(planner, START, GOAL) < 0.7 * slow
    planner.update_map(floor(12, 8, (5, 0, 5.5, 8)))
    assert time_of(planner, START, GOAL) == math.inf


def test_a_navigator_s_planner_follows_its_limits_and_any_solver_will_do():
    navigator = Navigator(HALL, max_speed=1.5, solver="pi", heuristic="zero")
    planner = navigator.planner
    quick = time_of(planner, START, GOAL)
    navigator.configure(max_acceleration=0.1)
    assert time_of(planner, START, GOAL) > quick + 3


def test_bad_poses_are_refused_and_none_give_an_empty_matrix():
    planner = Planner(HALL)
    assert planner.travel_times([], PLACES).shape == (0, len(PLACES))
    assert planner.travel_times(np.array([START]), []).shape == (1, 0)
    with pytest.raises(GoalOutsideMapError, match="99"):
        planner.travel_times([START], [(99, 1)])
    for starts in (START, [(1, math.nan)], [START] * 1001, "dock"):
        with pytest.raises(PoseError):
            planner.travel_times(starts, [GOAL])


@pytest.mark.parametrize("job", ["via", "visit"])
def test_the_time_left_counts_via_poses_and_stops(job):
    trip = trip_on(HALL, START, GOAL, max_speed=1.2)
    if job == "via":
        trip.navigator.set_goal(GOAL, via=[(2, 6.5), (10, 6.5)])
    else:
        trip.navigator.visit([(2, 6.5, 0), (10, 6.5), GOAL], dwell=3.0)
    left = [command.seconds_left for command in commands_until(trip, lambda: trip.done)]
    true = trip.time - trip.dt * np.arange(1, len(left) + 1)
    assert trip.arrived
    assert left == pytest.approx(true, abs=0.1 * trip.time)


def test_the_time_left_is_unknown_until_a_later_stop_has_a_route():
    trip = trip_on(floor(30, 4), (2, 2, 0), (1, 2))
    trip.navigator.set_grid(0.0, "costmap", floor(30, 4, (27, 1, 29, 3)))
    trip.navigator.visit([(20, 2), (28, 2)])
    trip.run(1)
    assert trip.command.state == "following"
    assert trip.command.seconds_left is None
    trip.navigator.set_grid(trip.time, "costmap", floor(30, 4))
    commands_until(trip, lambda: trip.command.seconds_left, 11)
    assert trip.command.seconds_left == pytest.approx(26 / 0.5 + 2.5 - trip.time, abs=2)


def test_a_learnt_door_raises_only_the_95th_percentile_and_a_shut_one_both(tmp_path):
    grid, history = (
        floor(12, 3, (6, 0, 6.2, 0.9), (6, 2.1, 6.2, 3)),
        BlockageHistory(tmp_path / "b"),
    )
    for seconds in (10, 15, 20, 25) * 3:
        history.record((6.1, 1.5), 0.9, seconds, True)
    history.save()
    plain, learnt = (
        trip_on(grid, (1, 1.5, 0), (11, 1.5, 0), max_speed=1.0, **given)
        for given in ({}, {"blockage_file": str(history.path)})
    )
    plain.step()
    learnt.step()
    assert learnt.command.seconds_left < plain.command.seconds_left + 4
    assert plain.command.seconds_left_95 < plain.command.seconds_left + 2
    assert 25 < learnt.command.seconds_left_95 - learnt.command.seconds_left < 60
    learnt.robot.world.add(Obstacle(6.1, 1.5, 0.2, 1.2))
    commands_until(learnt, lambda: learnt.command.state == "waiting" and learnt.time > 6)
    assert learnt.command.seconds_left > 15
    assert learnt.command.seconds_left_95 > learnt.command.seconds_left + 5


@pytest.mark.parametrize("spread", [0.2, 1.0, 5.0])
def test_the_margin_is_learnt_whatever_the_robot_s_own_spread(spread):
    margin, kept = ArrivalMargin(), []
    for late in spread * np.random.default_rng(0).standard_t(4, 1500):
        kept.append(late <= margin.scaled(1.0, False))
        margin.learn(Promise(0.0, 1.0, False), late)
    assert 0.93 < np.mean(kept[50:]) < 0.97
    assert margin.scaled(1.0, True) == 1.0


def test_a_place_s_losses_follow_how_often_and_how_long_it_is_blocked():
    history, random = BlockageHistory(), np.random.default_rng(0)
    for trip in range(60):
        history.passed((0.0, 0.0))
        if trip % 2:
            history.record((5.0, 0.0), 0.5, random.lognormal(math.log(12), 0.5), True)
        for position in ((3.0, 0.0), (5.0, 0.0), (7.0, 0.0), (9.0, 0.0), (9.0, 30.0)):
            history.passed(position)
    none, half, most = history.losses((5.0, 0.0), np.array([0.4, 0.75, 0.95]))
    assert none == 0
    assert half == pytest.approx(12, rel=0.25)
    assert most == pytest.approx(12 * math.exp(1.28 * 0.5), rel=0.3)
    there = np.linspace((0, 0), (10, 0), 21)
    assert len(history.entered(np.vstack((there, there[::-1])))) == 2
    assert not history.entered(there[10:])
