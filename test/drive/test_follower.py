"""The follower in a closed loop with the real planner and the simulated robot."""

import math
import sys
from dataclasses import replace

import numpy as np
import pytest
from drive_scenes import floor, kinds_crossed, trip_on
from hypothesis import given, settings
from hypothesis import strategies as st
from numba.core.dispatcher import Dispatcher

from rtdp_planner.drive.follower import Follower, Velocity
from rtdp_planner.drive.velocity import REST, toward
from rtdp_planner.errors import InputError, PoseError
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.mapping.terrain import Kind
from rtdp_planner.settings.driving import DriveSettings

KINEMATICS = ("differential", "omnidirectional")
WESTWARD = 50
CORNER = floor(4, 4, (0, 1.2, 2.8, 4))


def assert_within_limits(trip):
    drive, limits = trip.follower.drive, trip.planner.settings
    commands = np.array([REST, *trip.commands])
    speeds, changes = np.hypot(*commands.T[:2]), np.diff(commands, axis=0) / trip.dt
    assert speeds.max() <= limits.max_speed + 1e-9
    assert np.abs(commands[:, 2]).max() <= limits.max_turn_rate + 1e-9
    assert np.diff(speeds).max() / trip.dt <= drive.max_acceleration + 1e-9
    assert np.hypot(*changes.T[:2]).max() <= drive.max_deceleration + 1e-9
    assert np.abs(changes[:, 2]).max() <= drive.max_turn_acceleration + 1e-9
    if drive.kinematics == "differential":
        assert not commands[:, 1].any()
        assert commands[:, 0].min() >= 0


@pytest.mark.parametrize("kinematics", KINEMATICS)
@pytest.mark.parametrize("max_speed", [0.5, 2.0])
def test_rounds_a_corner_within_the_limits_and_parks(kinematics, max_speed):
    goal = (3.43, 3.31, -2.0)
    trip = trip_on(CORNER, (0.5, 0.6, 2.5), goal, {"kinematics": kinematics}, max_speed=max_speed)
    assert trip.run(30)
    assert_within_limits(trip)
    assert math.dist(trip.robot.pose[:2], goal[:2]) < 0.1
    assert trip.robot.pose[2] == pytest.approx(goal[2], abs=0.1)
    assert trip.commands[-1] == REST
    assert trip.robot.least_gap > 0.15


def test_an_omnidirectional_base_sets_off_sideways():
    trip = trip_on(floor(4, 2), (0.5, 1, 1.57), (3.5, 1), {"kinematics": "omnidirectional"})
    trip.run(0.5)
    assert trip.commands[-1].left < -0.2


@pytest.mark.parametrize(("motion", "most"), [("grid8", 3.0), ("grid4", 4.5)])
def test_does_not_zigzag_along_a_staircase_of_cells(motion, most):
    trip = trip_on(floor(8, 5), (1, 1, 0.4), (7, 3.5), noisy=True, motion=motion)
    assert trip.run(30)
    radians_turned = np.abs(np.array(trip.commands)[:, 2]).sum() * trip.dt
    assert radians_turned < most


def test_keeps_to_one_of_two_equal_routes():
    grid = floor(6, 4, (2.5, 1, 3.5, 3))
    trip = trip_on(grid, (1.5, 2, 0), (5, 2))
    above, below = (trip.planner.plan((1.5, y), trip.goal) for y in (2.1, 1.9))
    assert above.path[:, 1].max() > 3 > 1 > below.path[:, 1].min()
    turns = [
        trip.follower.command((1.5, 2, 0), plan, trip.goal, trip.planner.terrain, 0.05).turn
        for plan in [above, below] * 10
    ]
    assert min(turns) > 0


@pytest.mark.parametrize("hysteresis", [0.5, 0.0])
def test_hysteresis_ends_the_shuttling_at_a_gap_that_shuts_whenever_it_comes_near(hysteresis):
    grid = floor(4.5, 4, (2.9, 1, 3.1, 3))
    trip = trip_on(grid, (1.5, 0.5, 0), (4, 0.5), {"route_hysteresis": hysteresis})
    while not trip.follower.done and trip.time < 45:
        near = math.dist(trip.robot.pose[:2], (3, 0.5)) < 1
        trip.robot.set_boxes([(3, 0.5, 0.2, 1)] if near else [])
        trip.step()
    assert trip.follower.done == (hysteresis > 0)
    assert trip.robot.contacts == 0


def test_gives_up_its_route_at_once_when_it_becomes_one_way():
    trip = trip_on(floor(6, 4, (2, 1.2, 4, 2.8)), (0.5, 1.9, 0), (5.5, 1.9))
    trip.run(0.5)
    assert trip.plan.path[:, 1].min() < 1.2
    trip.planner.set_mask("lane", floor(6, 4, (2, 0, 4, 1.2), value=WESTWARD))
    assert trip.run(30)
    assert np.array(trip.trail)[:, 1].min() > 1.5


def test_leaves_its_route_for_one_that_has_opened():
    grid = floor(7, 5, (3.4, 1.2, 3.6, 4))
    trip = trip_on(grid, (1, 0.6, 0), (6, 0.6))
    trip.robot.set_boxes([(3.5, 0.6, 0.2, 1.2)])
    trip.run(2.5)
    assert trip.plan.path[:, 1].max() > 4
    trip.robot.set_boxes([])
    assert trip.run(30)
    assert np.array(trip.trail)[:, 1].max() < 2


def test_brakes_for_a_wall_that_its_stale_plan_runs_through():
    trip = trip_on(floor(8, 2), (0.5, 1, 0), (7.5, 1), max_speed=1.5)
    plan = trip.planner.plan(trip.robot.pose, trip.goal)
    trip.planner.set_obstacles([(5.0, y) for y in np.arange(0, 2, 0.02)])
    for _ in range(300):
        pose = trip.robot.pose
        trip.commands.append(
            trip.follower.command(pose, plan, trip.goal, trip.planner.terrain, trip.dt)
        )
        trip.robot.drive(trip.commands[-1], trip.dt)
        trip.trail.append(trip.robot.pose)
    assert_within_limits(trip)
    assert 4.5 < trip.robot.pose[0] < 5.025 - 0.21
    assert set(kinds_crossed(trip)) == {Kind.FREE}
    assert trip.commands[-1] == REST
    assert "obstacle" in trip.follower.reason


def test_stops_at_once_when_it_is_too_late_to_brake():
    trip = trip_on(floor(6, 3), (0.5, 1.5, 0), (5.5, 1.5))
    trip.run(3)
    assert trip.commands[-1].forward > 0.45
    x, y, _ = pose = trip.robot.pose
    trip.planner.set_obstacles([(x + 0.33, y)])
    assert trip.follower.command(pose, trip.plan, trip.goal, trip.planner.terrain, 0.05) == REST


def test_waits_at_zero_while_the_aisle_is_shut_and_then_goes_on():
    trip = trip_on(floor(6, 1.2), (0.5, 0.6, 0), (5.5, 0.6), noisy=True)
    trip.run(2)
    trip.robot.set_boxes([(3, 0.6, 0.5, 1.2)])
    trip.run(0.5)
    assert trip.plan.action == "stop"
    assert not trip.run(3)
    assert set(trip.commands[-60:]) == {REST}
    trip.robot.set_boxes([])
    assert trip.run(30)
    assert trip.robot.contacts == 0


def test_a_stop_short_of_the_goal_is_zero_whatever_the_path():
    trip = trip_on(floor(6, 2), (0.5, 1, 0), (5.5, 1))
    trip.run(2)
    plan = replace(trip.plan, action="stop", status="not_converged")
    assert (
        trip.follower.command(trip.robot.pose, plan, trip.goal, trip.planner.terrain, 0.05) == REST
    )
    assert not trip.follower.done


def test_is_already_slow_where_a_speed_zone_begins():
    trip = trip_on(floor(6, 1.5), (0.5, 0.75, 0), (5.5, 0.75), max_speed=1.0)
    trip.planner.set_mask("speed", floor(6, 1.5, (3, 0, 4, 1.5), value=80))
    assert trip.run(30)
    assert_within_limits(trip)
    x, speeds = np.array(trip.trail)[1:, 0], np.array(trip.commands)[:, 0]
    assert speeds[(x >= 3) & (x < 4)].max() == pytest.approx(0.2)
    assert speeds[x < 3].max() > 0.9


def test_keeps_its_whole_body_out_of_a_keepout_zone():
    trip = trip_on(floor(4, 4), (0.5, 0.6, 0), (3.4, 3.4), clearance_weight=0.0)
    trip.planner.set_mask("keepout", CORNER)
    assert trip.run(40)
    assert set(kinds_crossed(trip)) == {Kind.FREE}


@pytest.mark.parametrize("zone", [False, True])
def test_creeps_out_of_inflation_or_a_keepout_zone(zone):
    strip = floor(4, 3, (0, 0, 4, 1))
    start = (1, 0.85, -1.57) if zone else (1, 1.13, -1.57)
    trip = trip_on(floor(4, 3) if zone else strip, start, (3, 2))
    trip.planner.set_mask("keepout", strip if zone else None)
    assert trip.run(30)
    strayed = np.array(kinds_crossed(trip)[1:]) != Kind.FREE
    assert np.array(trip.commands)[strayed, 0].max() <= 0.1 + 1e-9
    assert np.array(trip.trail)[:, 1].min() >= start[1] - 1e-6
    assert trip.robot.contacts == 0


@pytest.mark.parametrize("kinematics", KINEMATICS)
def test_passes_a_door_with_ten_centimetres_to_spare(kinematics):
    grid = floor(4, 3, (1.9, 0, 2.1, 1.25), (1.9, 1.75, 2.1, 3))
    trip = trip_on(grid, (1.3, 0.5, 0), (2.7, 0.5), {"kinematics": kinematics})
    assert trip.run(40)
    assert trip.robot.contacts == 0


def test_follows_one_cell_aisles_of_a_coarse_map():
    data = np.zeros((3, 4), np.int8)
    data[1, :3] = 100
    trip = trip_on(OccupancyMap(data, 1.0), (0.5, 0.5, 0), (0.7, 2.4))
    assert trip.run(50)
    assert math.dist(trip.robot.pose[:2], trip.goal) < 0.1
    assert set(kinds_crossed(trip)) == {Kind.FREE}


def test_does_not_turn_at_the_goal_unless_asked():
    for goal, drive in [((2, 1), {}), ((2, 1, 3.0), {"final_heading": False})]:
        trip = trip_on(floor(3, 2), (1, 1, 0), goal, drive)
        assert trip.run(10)
        assert abs(trip.robot.pose[2]) < 0.3


def test_stays_parked_through_noise_but_comes_back_when_carried_off():
    trip = trip_on(floor(3, 2), (1, 1, 0), (2, 1, 1.0), noisy=True)
    assert trip.run(15)
    for _ in range(100):
        trip.step()
    assert set(trip.commands[-100:]) == {REST}
    trip.robot.place((1, 1, 1.0))
    assert not trip.run(0.1)
    assert trip.run(15)


def test_is_not_done_on_the_word_of_a_plan_for_another_goal():
    trip = trip_on(floor(4, 2), (1, 1, 0), (1, 1))
    assert trip.run(1)
    assert trip.follower.command((1, 1, 0), trip.plan, (3, 1), trip.planner.terrain, 0.05) == REST
    assert not trip.follower.done


@pytest.mark.parametrize(
    ("pose", "goal", "dt", "error"),
    [
        ((1, math.nan, 0), (2, 1), 0.05, PoseError),
        ((1, 1), (2, 1), 0.05, PoseError),
        ((1, 1, 0), (2, 1, math.inf), 0.05, PoseError),
        ((1, 1, 0), (2, 1), -0.05, InputError),
        ((1, 1, 0), (2, 1), math.nan, InputError),
    ],
)
def test_refuses_bad_input(pose, goal, dt, error):
    planner = trip_on(floor(3, 2), (1, 1, 0), (2, 1)).planner
    follower = Follower(DriveSettings(), planner.settings)
    with pytest.raises(error, match="give"):
        follower.command(pose, planner.plan((1, 1), (2, 1)), goal, planner.terrain, dt)


@pytest.mark.parametrize("pose", [(-0.5, 1, 0), (1, 50, 0), (1e30, -1e30, 0), (2.0, 0.1, 1.57)])
def test_holds_still_off_the_map_or_inside_a_wall(pose):
    trip = trip_on(floor(3, 2, (0, 0, 3, 0.3)), (1, 1, 0), (2, 1))
    plan = trip.planner.plan((1, 1), trip.goal)
    assert trip.follower.command(pose, plan, trip.goal, trip.planner.terrain, 0.05) == REST


speeds = st.floats(-2, 2)


@given(st.builds(Velocity, speeds, speeds, speeds), st.builds(Velocity, speeds, speeds, speeds))
def test_any_change_of_velocity_is_limited_and_gets_there(now, wanted):
    drive = DriveSettings()
    for _ in range(130):
        last, now = now, toward(now, wanted, drive, 0.1)
        assert now.speed - last.speed <= 0.05 + 1e-9
        assert math.dist(now[:2], last[:2]) <= 0.1 + 1e-9
        assert abs(now.turn - last.turn) <= 0.3 + 1e-9
    assert now == pytest.approx(wanted)


@settings(max_examples=12)
@given(st.integers(0, 10_000), st.sampled_from(KINEMATICS), st.floats(-3, 3))
def test_crosses_any_cluttered_room_without_contact(seed, kinematics, map_yaw):
    random = np.random.default_rng(seed)
    # Posts stand on a lattice, so that 0.7 m always stays open between them.
    corners = [(x, y) for x in (1.2, 2.4, 3.6) for y in (0.7, 1.9)]
    posts = [(x, y, *np.add((x, y), random.uniform(0.1, 0.5, 2))) for x, y in corners]
    grid = floor(5.3, 3.1, *posts, origin=(-2, 7, map_yaw))
    start, goal = (
        (*grid.centre(random.uniform(10, 50), column), random.uniform(-3, 3)) for column in (10, 95)
    )
    trip = trip_on(grid, start, goal, {"kinematics": kinematics}, noisy=True, seed=seed)
    assert trip.run(45)
    assert trip.robot.contacts == 0
    assert math.dist(trip.robot.pose[:2], goal[:2]) < 0.12


@pytest.mark.parametrize("motion", ["grid8", "heading"])
def test_no_command_waits_for_the_compiler(motion):
    trip = trip_on(CORNER, (0.5, 0.6, 0), (3, 3), {"reaction_time": 0}, motion=motion)
    kernels = [
        item
        for name, module in list(sys.modules.items())
        if name.startswith("rtdp_planner.drive.")
        for item in vars(module).values()
        if isinstance(item, Dispatcher) and item.__name__ != "_outline"  # the simulator's too
    ]
    assert {len(kernel.signatures) for kernel in kernels} == {1}
    for mask in ("slip", "lane", "speed"):
        trip.planner.set_mask(mask, floor(4, 4, (0, 3, 1, 4), value=WESTWARD))
        trip.run(1)
    assert trip.run(40)
    assert {len(kernel.signatures) for kernel in kernels} == {1}
