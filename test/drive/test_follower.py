"""Driving on a floor where nothing moves: limits, rules, tight places and parking."""

import math
import sys

import numpy as np
import pytest
from drive_scenes import assert_parked, assert_within_limits, floor, trip_on
from hypothesis import given, settings
from hypothesis import strategies as st
from numba.core.dispatcher import Dispatcher

from rtdp_planner import OccupancyMap, Planner, Settings
from rtdp_planner.drive.body import Limits
from rtdp_planner.drive.follower import Follower, Velocity, warm_up
from rtdp_planner.drive.velocity import REST, toward
from rtdp_planner.errors import InputError, PoseError
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.sim.robot import SimulatedRobot

KINEMATICS = ("differential", "omnidirectional")
WESTWARD = 50
CORNER = floor(4, 4, (0, 1.2, 2.8, 4))


@pytest.mark.parametrize("kinematics", KINEMATICS)
@pytest.mark.parametrize("max_speed", [0.5, 2.0])
def test_rounds_a_corner_within_the_limits_and_parks_within_two_centimetres(kinematics, max_speed):
    robot = {"kinematics": kinematics, "max_speed": max_speed}
    trip = trip_on(CORNER, (0.5, 0.6, 2.5), (3.43, 3.31, -2.0), noisy=False, **robot)
    assert_parked(trip, 17)
    assert_within_limits(trip)
    assert math.dist(trip.robot.pose[:2], trip.goal[:2]) < 0.02
    assert min(command.forward for command in trip.commands) >= 0 or kinematics != "differential"
    assert trip.robot.least_gap > 0.09


def test_an_omnidirectional_base_sets_off_sideways():
    trip = trip_on(floor(4, 2), (0.5, 1, 1.57), (3.5, 1), kinematics="omnidirectional")
    trip.run(0.5)
    assert trip.commands[-1].left < -0.2


@pytest.mark.parametrize(("motion", "most"), [("grid8", 0.8), ("grid4", 1.6)])
def test_does_not_weave_along_a_staircase_of_cells(motion, most):
    trip = trip_on(floor(8, 5), (1, 1, 0.4), (7, 3.5), motion=motion)
    assert trip.run(16)
    assert np.abs(np.array(trip.commands)[:, 2]).sum() * trip.dt < most


@pytest.mark.parametrize("seed", range(3))
def test_keeps_to_one_of_two_equal_routes(seed):
    trip = trip_on(floor(7, 4, (2.5, 1, 3.5, 3)), (0.5, 2, 0), (6, 2), seed=seed)
    assert trip.run(18)
    x, y, _ = np.transpose(trip.trail)
    assert len(set(np.sign(y[(x > 1.2) & (x < 4.5)] - 2))) == 1


def test_gives_up_its_route_when_it_becomes_one_way():
    trip = trip_on(floor(6, 4, (2, 1.2, 4, 2.8)), (0.5, 1.7, 0), (5.5, 1.7))
    trip.run(0.5)
    assert trip.command.plan.path[:, 1].min() < 1.2
    trip.navigator.set_grid(trip.time, "lane", floor(6, 4, (2, 0, 4, 1.2), value=WESTWARD))
    assert trip.run(30)
    assert np.array(trip.trail)[:, 1].min() > 1.5


def test_is_already_slow_where_a_speed_zone_begins():
    trip = trip_on(floor(6, 1.5), (0.5, 0.75, 0), (5.5, 0.75), noisy=False, max_speed=1.0)
    trip.navigator.set_grid(0, "speed", floor(6, 1.5, (3, 0, 4, 1.5), value=80))
    assert trip.run(30)
    assert_within_limits(trip)
    x, speeds = np.array(trip.trail)[1:, 0], np.array(trip.commands)[:, 0]
    assert speeds[(x >= 3) & (x < 3.95)].max() == pytest.approx(0.2)
    assert speeds[x < 3].max() > 0.9


def test_keeps_its_whole_body_out_of_a_keepout_zone():
    trip = trip_on(floor(4, 4), (0.5, 0.6, 0), (3.4, 3.4), noisy=False, clearance_weight=0.0)
    trip.navigator.set_grid(0, "keepout", CORNER)
    assert trip.run(40)
    x, y, _ = np.transpose(trip.trail)
    assert np.hypot(np.maximum(x - 2.8, 0), np.maximum(1.2 - y, 0)).min() >= 0.22


@pytest.mark.parametrize("max_speed", [0.5, 2.0])
@pytest.mark.parametrize("solve_time", [0.025, 0.001])
def test_creeps_out_of_a_keepout_zone(max_speed, solve_time):
    trip = trip_on(floor(4, 3), (1, 0.7, -1.57), (3, 2), max_speed=max_speed, solve_time=solve_time)
    trip.navigator.set_grid(0, "keepout", floor(4, 3, (0, 0, 4, 1)))
    assert trip.run(16)
    y = np.array(trip.trail)[1:, 1]
    assert np.array(trip.commands)[y < 1.15, 0].max() <= 0.1 + 1e-6
    assert y.min() >= 0.68


def test_leaves_inflation_without_coming_nearer_to_the_wall():
    grid, padded = floor(4, 3, (0, 0, 4, 1)), {"padding": 0.1}
    trip = trip_on(grid, (1, 1.13, -1.57), (3, 2), noisy=False, robot=padded)
    assert_parked(trip)
    assert np.array(trip.trail)[:, 1].min() >= 1.13 - 3e-3


@pytest.mark.parametrize("kinematics", KINEMATICS)
def test_passes_a_door_with_eleven_centimetres_to_spare(kinematics):
    grid = floor(4, 3, (1.9, 0, 2.1, 1.25), (1.9, 1.8, 2.1, 3))
    assert_parked(trip_on(grid, (1.3, 0.5, 0), (2.7, 0.5), kinematics=kinematics), 15)


def test_follows_one_cell_aisles_of_a_coarse_map():
    data = np.zeros((3, 4), np.int8)
    data[1, :3] = 100
    assert_parked(trip_on(OccupancyMap(data, 1.0), (0.5, 0.5, 0), (0.7, 2.4)), 20)


@pytest.mark.parametrize(
    "planning",
    [{"resolution": 0.2}, {"solver": "vi"}, {"heuristic": "distance"}, {"slip": 0.0}],
    ids=str,
)
def test_drives_on_any_solver_and_cell_size(planning):
    assert_parked(trip_on(CORNER, (0.5, 0.6, 0), (3.43, 3.31), **planning), 25)


def test_does_not_turn_at_the_goal_unless_asked():
    for goal, final_heading in [((2, 1), True), ((2, 1, 3.0), False)]:
        trip = trip_on(floor(3, 2), (1, 1, 0), goal, final_heading=final_heading)
        assert trip.run(10)
        assert abs(trip.robot.pose[2]) < 0.3


@settings(max_examples=12)
@given(st.integers(0, 10_000), st.sampled_from(KINEMATICS), st.floats(-3, 3), st.floats(0.3, 2))
def test_crosses_any_cluttered_room_without_contact(seed, kinematics, map_yaw, max_speed):
    random = np.random.default_rng(seed)
    # Posts stand on a lattice, so that 0.7 m always stays open between them.
    corners = [(x, y) for x in (1.2, 2.4, 3.6) for y in (0.7, 1.9)]
    posts = [(x, y, *np.add((x, y), random.uniform(0.1, 0.5, 2))) for x, y in corners]
    grid = floor(5.3, 3.1, *posts, origin=(-2, 7, map_yaw))
    start, goal = (
        (*grid.centre(random.uniform(10, 50), column), random.uniform(-3, 3)) for column in (10, 95)
    )
    assert_parked(trip_on(grid, start, goal, seed=seed, kinematics=kinematics, max_speed=max_speed))


@pytest.mark.parametrize("motion", ["grid8", "heading"])
def test_no_command_waits_for_the_compiler(motion):
    warm_up()
    kernels = [
        item
        for name, module in list(sys.modules.items())
        if name.startswith("rtdp_planner.drive.")
        for item in vars(module).values()
        if isinstance(item, Dispatcher)
    ]
    compiled = [len(kernel.signatures) for kernel in kernels]
    trip = trip_on(CORNER, (0.5, 0.6, 0), (3, 3), reaction_time=0, motion=motion)
    for mask in ("slip", "lane", "speed"):
        trip.navigator.set_grid(trip.time, mask, floor(4, 4, (3.8, 3, 4, 4), value=WESTWARD))
        trip.run(1)
    assert trip.run(40)
    assert len(kernels) > 5 and [len(kernel.signatures) for kernel in kernels] == compiled


speeds = st.floats(-2, 2)


@given(st.builds(Velocity, speeds, speeds, speeds), st.builds(Velocity, speeds, speeds, speeds))
def test_any_change_of_velocity_is_limited_and_gets_there(now, wanted):
    limits = Limits.of(DriveSettings(), Settings())
    for _ in range(130):
        last, now = now, toward(now, wanted, limits, 0.1)
        assert now.speed - last.speed <= 0.05 + 1e-9
        assert math.dist(now[:2], last[:2]) <= 0.1 + 1e-9
        assert abs(now.turn - last.turn) <= 0.3 + 1e-9
    assert now == pytest.approx(wanted)


class OwnLoop:
    """A follower without a navigator, as the manual shows it."""

    def __init__(self, grid, start, goal, **changes):
        self.planner, self.goal = Planner(grid, Settings(**changes)), goal
        self.follower = Follower(DriveSettings(reaction_time=0), self.planner.settings)
        self.robot = SimulatedRobot(grid, self.planner.settings, start, noise=0)

    def run(self, cycles, plan=None):
        for _ in range(cycles):
            pose, terrain = self.robot.pose, self.planner.terrain
            used = plan or self.planner.plan(pose, self.goal)
            self.robot.drive(self.follower.command(pose, used, self.goal, terrain, 0.05), 0.05)
        return self.follower.velocity


def test_a_loop_of_ones_own_parks_and_comes_back_when_carried_off():
    loop = OwnLoop(CORNER, (0.5, 0.6, 0), (3.4, 3.3, 1.0))
    for _ in range(2):
        assert loop.run(400) == REST and loop.follower.done
        assert loop.robot.pose == pytest.approx(loop.goal, abs=0.04)
        loop.robot.place((2, 0.6, 1.0))
        loop.run(1)
        assert not loop.follower.done


def test_brakes_for_a_wall_that_its_stale_plan_runs_through():
    loop = OwnLoop(floor(8, 2), (0.5, 1, 0), (7.5, 1), max_speed=1.5)
    plan = loop.planner.plan(loop.robot.pose, loop.goal)
    loop.planner.set_obstacles([(5.0, y) for y in np.arange(0, 2, 0.02)])
    assert loop.run(300, plan).speed == 0
    assert 4.0 < loop.robot.pose[0] <= 5.0 - 0.22
    assert "obstacle" in loop.follower.reason


def test_stops_at_once_when_it_is_too_late_to_brake():
    loop = OwnLoop(floor(6, 3), (0.5, 1.5, 0), (5.5, 1.5))
    assert loop.run(60).forward > 0.45
    (x, y, _), plan = loop.robot.pose, loop.planner.plan(loop.robot.pose, loop.goal)
    loop.planner.set_obstacles([(x + 0.28, y)])
    assert loop.run(1, plan) == REST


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
    planner = Planner(floor(3, 2))
    follower = Follower(DriveSettings(), planner.settings)
    with pytest.raises(error, match="give"):
        follower.command(pose, planner.plan((1, 1), (2, 1)), goal, planner.terrain, dt)


@pytest.mark.parametrize("pose", [(-0.5, 1, 0), (1, 50, 0), (1e30, -1e30, 0), (2.0, 0.1, 1.57)])
def test_holds_still_off_the_map_or_inside_a_wall(pose):
    planner = Planner(floor(3, 2, (0, 0, 3, 0.3)))
    follower, plan = Follower(DriveSettings(), planner.settings), planner.plan((1, 1), (2, 1))
    assert follower.command(pose, plan, (2, 1), planner.terrain, 0.05) == REST
