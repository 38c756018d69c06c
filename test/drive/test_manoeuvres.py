"""A 1.2 x 0.6 m robot, planned over position and heading, in a closed loop."""

import itertools
import math

import numpy as np
import pytest
from drive_scenes import CART, assert_parked, assert_within_limits, commands_until, floor, trip_on

from rtdp_planner import OccupancyMap
from rtdp_planner.drive.collision_checker import CLEAR, OBSTACLE

DEAD_END = floor(4.5, 2.6, (2.2, 0, 4.5, 0.85), (2.2, 1.75, 4.5, 2.6))


def test_passes_a_narrow_aisle_lengthwise_and_never_reverses():
    grid = floor(6, 2.6, (2.2, 0, 3.8, 0.85), (2.2, 1.75, 3.8, 2.6))
    trip = trip_on(grid, (0.9, 0.9, 1.57), (5, 1.6, 2.5), **CART)
    assert_parked(trip)
    assert_within_limits(trip)
    x, _, yaw = np.transpose(trip.trail)
    assert np.abs(yaw[(x > 2.4) & (x < 3.6)]).max() < 0.12
    assert min(command.forward for command in trip.commands) >= 0


def test_backs_out_of_a_dead_end_before_it_turns():
    trip = trip_on(DEAD_END, (3.4, 1.3, 0), (1, 1.6, 3), allow_reverse=True, **CART)
    assert_parked(trip)
    x, _, yaw = np.transpose(trip.trail)
    assert np.abs(yaw[x > 2.2]).max() < 0.15
    assert min(command.forward for command in trip.commands) == pytest.approx(-0.25)


@pytest.mark.parametrize("yaw", [0.0, math.pi])
def test_enters_a_bay_either_way_round(yaw):
    assert_parked(trip_on(DEAD_END, (1, 1.6, 2), (3.4, 1.3, yaw), allow_reverse=True, **CART))


def test_fails_in_a_dead_end_if_it_may_not_reverse():
    trip = trip_on(DEAD_END, (3.4, 1.3, 0), (1, 1.6, 3), **CART)
    trip.run(1)
    assert (trip.command.state, trip.command.error) == ("failed", "NO_VALID_PATH")
    assert trip.robot.pose == (3.4, 1.3, 0)


def test_goes_round_a_box_that_only_its_corner_would_hit():
    trip = trip_on(floor(6, 2.6), (0.9, 1.3, 0), (5, 1.3, 0), **CART)
    trip.run(1)
    trip.robot.set_boxes([(3.2, 0.9, 0.3, 0.3)])
    assert_parked(trip)


def test_turns_the_long_way_round_where_a_post_bars_the_short_one():
    tail = "[[0.2, 0.2], [-0.9, 0.2], [-0.9, -0.2], [0.2, -0.2]]"
    grid = floor(3, 3, (0.9, 0.9, 1.0, 1.0))
    trip = trip_on(grid, (1.5, 1.5, 0), (1.5, 1.5, math.pi / 2), motion="heading", footprint=tail)
    assert_parked(trip)


@pytest.mark.parametrize("zone", [False, True])
def test_does_not_swing_a_corner_into_a_post_or_a_zone_that_comes_late(zone):
    trip = trip_on(floor(3, 3), (1.5, 1.5, 0), (1.5, 1.5, 3), **CART)
    trip.run(0.1)
    posts = (1.5, 2, 1.6, 2.1), (1.5, 0.9, 1.6, 1.0)
    if zone:
        trip.navigator.set_grid(trip.time, "keepout", floor(3, 3, *posts))
    else:
        trip.robot.set_boxes([(x + 0.05, y + 0.05, 0.1, 0.1) for x, y, _, _ in posts])
    trip.run(8)
    corners = np.array(
        [complex(x, y + d) for x0, y, x1, _ in posts for x in (x0, x1) for d in (0, 0.1)]
    )
    for x, y, yaw in trip.trail:
        seen = (corners - complex(x, y)) * np.exp(-1j * yaw)
        assert ((np.abs(seen.real) > 0.6) | (np.abs(seen.imag) > 0.3)).all()
    assert trip.robot.contacts == 0


def test_is_as_quick_as_a_round_robot_along_an_aisle_between_two_headings():
    rows, columns = np.indices((150, 400))
    aside = ((columns + 1j * rows) * 0.05 - (2 + 2j)) * np.exp(-0.23j)
    grid, goal = OccupancyMap(100 * (np.abs(aside.imag) > 1.2), 0.05), (17.6, 5.65, 0.23)
    cart, disc = (trip_on(grid, (2, 2, 0.23), goal, max_speed=2.0, **body) for body in (CART, {}))
    assert cart.run(20) and disc.run(20)
    assert cart.time < 1.1 * disc.time and np.max(cart.commands) > 1.8


@pytest.mark.parametrize(
    ("goal", "reverse"),
    [((5, 4.35, math.pi / 2), False), ((5, 4.35, -math.pi / 2), True), ((5, 4.65, 0), False)],
    ids=["front", "back", "side"],
)
def test_docks_five_centimetres_from_a_wall_and_leaves(goal, reverse):
    fine = {"goal_tolerance": 0.02, "yaw_tolerance": 0.02, "allow_reverse": reverse}
    grid = floor(10, 5.5, (0, 5, 10, 5.5))
    trip = trip_on(grid, (1, 2, 1), goal, robot={"noise": 0.01}, max_speed=1.0, **CART | fine)
    trip.localizer.noise = 0.003
    assert_parked(trip, 35)
    assert math.dist(trip.robot.pose[:2], goal[:2]) < 0.02
    assert abs(trip.robot.pose[2] - goal[2]) < 0.02
    if reverse or not goal[2]:
        trip.goal = 6.5, 2, 0
        trip.navigator.configure(goal_tolerance=0.1, yaw_tolerance=0.1)
        trip.navigator.set_goal(trip.goal)
        assert_parked(trip, 35)
    assert trip.robot.least_gap > 0.01


@pytest.mark.parametrize("seed", [0, 1])
def test_leaves_a_wall_that_it_has_no_room_to_run_along(seed):
    grid, given = floor(6, 4, (0, 0, 6, 0.2)), {"allow_reverse": True, "max_speed": 1.0}
    trip = trip_on(grid, (4.6, 0.56, 0), (2, 2, 2.5), seed=seed, **CART | given)
    assert_parked(trip, 45)
    assert_within_limits(trip)


@pytest.mark.parametrize("seed", [0, 1])
def test_turns_round_in_a_corner_without_dithering(seed):
    grid, given = floor(6, 4), {"allow_reverse": True, "max_speed": 1.0}
    trip = trip_on(grid, (5.085, 3.435, -0.14), (1.5, 2), seed=seed, **CART | given)
    assert_parked(trip, 16)
    assert_within_limits(trip)


def test_gives_up_a_recovery_that_is_refused_in_most_cycles(monkeypatch):
    trip = trip_on(floor(6, 4), (5.085, 3.435, -0.14), (1.5, 2), allow_reverse=True, **CART)
    follower = trip.navigator.follower
    commands_until(trip, lambda: follower.recovery.is_active, 5)
    found = itertools.cycle([OBSTACLE] * 11 + [CLEAR])
    monkeypatch.setattr(follower, "_check", lambda *_: next(found))
    commands_until(trip, lambda: not follower.recovery.is_active, 1)


@pytest.mark.parametrize("car", [{}, {"min_turning_radius": 0.8}], ids=["cart", "car"])
def test_keeps_its_goal_when_a_load_overlaps_its_padding(car):
    loaded = "[[0.6, 0.45], [-0.6, 0.45], [-0.6, -0.45], [0.6, -0.45]]"
    given = {"allow_reverse": True, "footprint_padding": 0.1, "clearance_weight": 0.0} | CART | car
    trip = trip_on(floor(9, 4, (0, 0, 9, 0.5)), (1, 1.02, 0), (7.5, 1.5, 0), noisy=False, **given)
    trip.run(1)
    assert trip.robot.pose[1] < 1.05 and trip.robot.velocity.speed > 0.1
    trip.navigator.configure(footprint=loaded)
    assert_parked(trip, 60)
    assert np.abs(np.diff(np.array(trip.commands)[:, 0])).max() <= 0.05 + 1e-9
    _, y, yaw = np.transpose(trip.trail)
    assert (y - 0.45 * np.cos(yaw) - 0.6 * np.abs(np.sin(yaw))).min() > 0.52
