"""Bases, bodies, people, doors and sensors, against figures worked out another way."""

import math
import time
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import distance
from sim_scenes import floor

from rtdp_planner.errors import InputError
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.settings import Settings
from rtdp_planner.sim.base import Base
from rtdp_planner.sim.people import Recording, Walkers, read_tracks
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.sensors import DepthCamera, Laser, Localizer
from rtdp_planner.sim.world import Obstacle, World

HALL = floor(12, 6)
CART = "[[0.5, 0.2], [0.5, -0.2], [-0.3, -0.2], [-0.3, 0.2]]"


def exact(world, pose, base=None, sensors=None, **settings):
    options = {"noise": 0, "range_noise": 0, "base": base, "sensors": sensors}
    return SimulatedRobot(world, Settings(**settings), pose, **options)


@pytest.mark.parametrize("dt", [0.01, 0.05, 0.25])
def test_a_base_needs_its_delay_and_its_braking_distance(dt):
    robot = exact(HALL, (1, 3, 0), Base(acceleration=1, deceleration=2, delay=0.12))
    for _ in range(round(3 / dt)):
        robot.drive((2, 0, 0), dt)
    assert robot.pose[0] == pytest.approx(1 + 2 + 2 * (1 - 0.12))
    for _ in range(round(2 / dt)):
        robot.drive((0, 0, 0), dt)
    assert robot.pose[0] == pytest.approx(1 + 2 + 2 + 1)
    assert robot.velocity == (0, 0, 0)


def test_deadband_gain_veer_and_a_jam():
    base = Base(deadband=0.05, turn_deadband=0.3, gain=0.8, turn_gain=1.1)
    robot = exact(HALL, (1, 3, 0), base)
    robot.drive((0.04, 0, 0.29), 1)
    assert robot.pose == (1, 3, 0)
    robot.drive((1, 0, 0), 1)
    robot.drive((0, 0, 1), 1)
    robot.base = replace(base, gain=0, turn_gain=0)
    robot.drive((1, 0, 1), 1)
    assert robot.pose == pytest.approx((1.8, 3, 1.1))
    robot.base = Base(veer=0.1)
    robot.drive((1, 0, 0), 2)
    assert robot.pose[2] == pytest.approx(1.3)


@given(st.integers(0, 10**6), st.sampled_from(["", CART]))
def test_gaps_and_ranges_agree_with_sampled_squares(seed, footprint):
    random = np.random.default_rng(seed)
    cells = np.zeros((40, 40), np.int8)
    cells[tuple(random.integers(8, 32, (2, 6)))] = 100
    grid = OccupancyMap(cells, 0.1, (1, -2, random.uniform(-3, 3)))
    pose = (*grid.to_world(*random.uniform(15, 25, 2)), random.uniform(-3, 3))
    robot = exact(grid, pose, footprint=footprint)
    offsets = np.mgrid[0:1:11j, 0:1:11j].reshape(2, -1, 1)
    rows, columns = (offsets + np.array(np.nonzero(cells))[:, None]).reshape(2, -1)
    body = robot.shape.outline(0.01)
    samples = np.column_stack(grid.to_world(columns, rows)), np.column_stack((body.real, body.imag))
    sampled = distance.cdist(*samples).min() - robot.shape.radius
    gap = robot.world.nearest(robot.shape, 0.5, robot)[0]
    if gap > 0:
        assert gap == pytest.approx(min(sampled, 0.5), abs=0.008)
    elif not footprint:
        assert sampled < 0.008

    angles = random.uniform(-3, 3, 30)
    ranges = robot.world.ranges(pose, angles, 1.4, own=robot)

    def solid(metres):
        rays = np.exp(1j * (angles + pose[2])) * metres
        u, v = grid.to_grid(pose[0] + rays.real, pose[1] + rays.imag)
        return cells[v.astype(int), u.astype(int)] > 0

    steps = np.linspace(0, 1.4, 700)[:, None]
    assert not (solid(steps) & (steps < ranges - 1e-6)).any()
    assert (solid(np.minimum(ranges, 1.4) + 1e-7) == np.isfinite(ranges)).all()


def test_a_thin_board_cannot_pass_between_a_footprint_s_corners():
    robot = exact(HALL, (2, 3, 0), footprint=CART)
    robot.world.add(Obstacle(2, 3, 0.01, 2))
    assert robot.world.nearest(robot.shape, 0.5, robot)[0] < 0


def test_only_specks_are_floor():
    grid = floor(4, 4, (3, 3, 3.05, 3.05))
    grid.data[20:22, 20:22] = grid.data[40, 20:25] = grid.data[61, 61] = grid.data[0, 9] = -1
    solid = World(grid).walls.solid
    assert not solid[20:22].any()
    assert solid.sum() == 5 + 2 + 1


def test_robots_see_and_stop_each_other():
    world = World(HALL)
    disc, cart = exact(world, (2, 3, 0)), exact(world, (6, 3, math.pi), footprint=CART)
    assert [robot.scan()[1][180] for robot in (disc, cart)] == pytest.approx([3.5, 3.78])
    for _ in range(60):
        disc.drive((1.5, 0, 0), 0.05)
        cart.drive((1.5, 0, 0), 0.05)
    assert cart.pose[0] - disc.pose[0] == pytest.approx(0.725, abs=0.0051)
    for robot in (disc, cart):
        assert [(c.kind, c.speed) for c in robot.contact_log] == [("robot", 1.5)]


def test_a_door_keeps_its_hours_but_does_not_shut_on_a_robot():
    robot = exact(HALL, (3, 3, 0))
    world = robot.world
    world.add(Obstacle(3, 3, 1, 0.1, math.pi / 2, comes=1, goes=5, every=10, room=0.1))
    world.advance(2)
    assert not world.obstacles
    robot.place((1, 3, 0))
    world.advance(1)
    assert robot.scan()[1][180] == pytest.approx(1.95)
    world.advance(2)
    assert robot.scan()[1][180] == np.inf
    world.advance(6)
    assert robot.scan()[1][180] == pytest.approx(1.95)


def test_recorded_people_come_walk_touch_and_go(tmp_path):
    (tmp_path / "walk.txt").write_text("100 7 5 3\n0 2 9 1\n25 7 8 3\n200 7 1 3\n50 2 9 2\n9 1 0 0")
    robot = exact(HALL, (2, 3, 0))
    world = robot.world
    world.add(Recording(read_tracks(tmp_path / "walk.txt"), start=0.5))
    assert world.people == pytest.approx(np.array([(9, 1.25, 0, 0.5, 0.25)]))
    world.advance(2.5)
    assert world.people == pytest.approx(np.array([(6, 3, -1, 0, 0.25)]))
    assert robot.scan()[1][180] == pytest.approx(3.75)
    for _ in range(120):
        world.advance(0.05)
    assert [(c.kind, c.speed, c.time) for c in robot.contact_log] == [("person", 0, 6.05)]
    assert not len(world.people)


def test_a_low_laser_sees_two_swinging_legs_and_a_high_one_a_body():
    robot = exact(HALL, (2, 3, 0), sensors=[Laser(noise=0), Laser(noise=0, height=1.1)])
    robot.world.add(Recording([[(0, 4, 2), (2, 4, 4)]], legs=True))
    counts = []
    for _ in range(19):
        robot.world.advance(0.1)
        echoes = [np.isfinite(robot.scan(sensor)[1]) for sensor in robot.sensors]
        counts.append([np.diff(seen).sum() // 2 for seen in echoes])
    assert {low for low, _ in counts} == {1, 2}
    assert {high for _, high in counts} == {1}


@pytest.mark.parametrize(("width", "passes"), [(1.8, True), (0.8, False)])
def test_walkers_pass_a_robot_where_there_is_room_and_else_turn_back(width, passes):
    robot = exact(floor(12, 3, (0, width, 12, 3)), (6, width / 2, 0))
    walkers = Walkers([[(10, width / 2), (1, width / 2)], [(1, width / 2), (11, width / 2)]])
    robot.world.add(walkers)
    trail = []
    for _ in range(300):
        robot.world.advance(0.05)
        trail.append(robot.world.people[:, :2])
    x, y = np.array(trail).T
    assert robot.contacts == 0
    assert np.abs(y - width / 2).max() < width / 2 - 0.15
    assert (
        (x[0].min() < 2 and x[1].max() > 10)
        if passes
        else (x[0].min() > 6 and x[0, 160:].max() > 9)
    )


def test_sensors_have_a_mount_a_view_a_height_and_limits():
    rear = Laser(mount=(-0.2, 0, math.pi), field_of_view=1, rays=3, noise=0, range_min=0.3)
    robot = exact(HALL, (5, 3, 0), sensors=[rear])
    robot.world.add(Obstacle(3, 3, 1, 0.2, height=0.3))
    assert np.array(robot.scan()) == pytest.approx(
        np.array([(-0.5, 0, 0.5), (np.inf, 1.3, np.inf)])
    )
    assert robot.scan(replace(rear, height=0.4, no_echo=8))[1].tolist() == [8, 8, 8]
    assert robot.scan(replace(rear, posts=((-0.6, 0),)))[1][1] == pytest.approx(0.388)
    assert np.isnan(robot.scan(replace(rear, fault="nan"))[1]).all()
    assert not robot.scan(replace(rear, fault="zero"))[1].any()
    points = robot.scan(DepthCamera(mount=rear.mount, noise=0))[1]
    raised = points[np.isfinite(points[:, 0]) & (points[:, 2] > 0)]
    assert len(raised) and raised[:, [0, 2]] == pytest.approx(
        np.tile((1.3, 0.12), (len(raised), 1))
    )
    robot.place((3.9, 3, 0))
    assert robot.scan()[1][1] == -np.inf


def test_the_reported_pose_wanders_lags_and_jumps():
    random, noisy = np.random.default_rng(0), Localizer(noise=0.02)
    errors = [noisy.read(0.5 * tick, (0, 0, 0), random)[0] for tick in range(2000)]
    assert np.std(errors, axis=0) == pytest.approx((0.02, 0.02, 0.01), rel=0.1)
    late = Localizer(noise=0, age=0.2, offset=(0, 0.3, 0))
    reports = [late.read(tick / 10, (tick, 0, 0), random) for tick in range(4)]
    assert reports == [None, None, ((0, 0.3, 0), 0), ((1, 0.3, 0), 0.1)]


@pytest.mark.parametrize(
    "make",
    [
        lambda: Base(deceleration=0),
        lambda: Base(delay=math.nan),
        lambda: Obstacle(1, 1, 1, 1, comes=2, goes=1),
        lambda: Recording([[(1, 0, 0), (1, 1, 1)]]),
        lambda: Walkers([[(0, 0)]]),
        lambda: Walkers([[(0, 0), (1, 1)]], speeds=0),
        lambda: World(HALL).advance(-1),
        lambda: exact(HALL, (1, 1), sensors=[Laser(fault="dead")]).scan(),
        lambda: read_tracks(__file__),
    ],
)
def test_refuses_bad_input(make):
    with pytest.raises(InputError):
        make()


def test_rays_along_the_edges_of_cells_do_not_stall():
    cells = np.zeros((200, 200), np.int8)
    cells[:, 180] = cells[180] = cells[101, 60:90] = cells[60:90, 101] = 100
    world, angles = World(OccupancyMap(cells, 0.05)), np.array([-math.pi, 1.5 * math.pi, 0.0])
    world.ranges((1.01, 1.01, 0.0), angles, 8.0)
    began = time.process_time()
    ranges = world.ranges((5.0, 5.0, 0.0), angles, 8.0)
    assert time.process_time() - began < 0.5  # it took seconds
    assert ranges == pytest.approx([math.inf, math.inf, 4.0])
