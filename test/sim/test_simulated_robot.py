"""The simulated robot and its world, against plain geometry."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sim_scenes import floor

from rtdp_planner.errors import InputError, PoseError
from rtdp_planner.settings import Settings
from rtdp_planner.sim.robot import SimulatedRobot

ROOM = floor(6, 4, (4, 0, 4.2, 4))


def exact(grid, pose, **settings):
    return SimulatedRobot(grid, Settings(**settings), pose, noise=0, range_noise=0)


def test_drives_an_arc():
    robot = exact(ROOM, (1, 1, 0))
    robot.drive((0.5, 0, 0.5), math.pi)
    assert robot.pose == pytest.approx((2, 2, math.pi / 2), abs=1e-3)
    robot.drive((0, 0.5, 0), 1)
    assert robot.pose == pytest.approx((1.5, 2, math.pi / 2), abs=1e-3)


@pytest.mark.parametrize("cycles", [1, 20])
def test_drift_over_a_metre_is_the_noise_at_any_rate(cycles):
    robot, ends = SimulatedRobot(floor(6, 4), Settings(), (1, 2, 0), noise=0.03), []
    for _ in range(150):
        robot.place((1, 2, 0))
        for _ in range(cycles):
            robot.drive((1, 0, 0), 1 / cycles)
        ends.append(robot.pose)
    assert np.std(ends, axis=0) == pytest.approx([0.03] * 3, rel=0.3)


def test_the_seed_fixes_the_run_and_rest_is_exact():
    def run(seed):
        robot = SimulatedRobot(ROOM, Settings(), (1, 1, 0), seed)
        robot.drive((0, 0, 0), 5)
        assert robot.pose == (1, 1, 0)
        robot.drive((0.5, 0, 0.2), 1)
        return robot.pose

    assert run(1) == run(1) != run(2)


@pytest.mark.parametrize(("boxes", "surface"), [([], 4.0), ([(3, 2, 0.02, 1)], 2.99)])
def test_cannot_tunnel_and_counts_each_contact_once(boxes, surface):
    robot = exact(ROOM, (1, 2.025, 0))
    robot.set_boxes(boxes)
    for contacts in (1, 2):
        robot.drive((4, 0, 0), 1)
        robot.drive((4, 0, 0), 1)
        assert robot.pose[0] == pytest.approx(surface - 0.225, abs=0.0051)
        assert robot.contacts == contacts
        robot.drive((-0.5, 0, 0), 1)
    assert robot.least_gap < 0


def test_the_edge_of_the_map_and_unknown_cells_are_solid_unless_allowed():
    grid = floor(6, 4, (4, 0, 4.2, 4), value=-1)
    for allow_unknown, end in ((False, 3.775), (True, 5.775)):
        robot = exact(grid, (1, 2, 0), allow_unknown=allow_unknown)
        robot.drive((9, 0, 0), 1)
        assert robot.pose[0] == pytest.approx(end, abs=0.0051)


@given(st.floats(0.5, 3), st.floats(-3, 3), st.floats(-3, 3))
def test_the_laser_measures_a_wall_on_a_turned_map(x, yaw, map_yaw):
    grid = floor(6, 4, (4, 0, 4.2, 4), origin=(3, -1, map_yaw))
    angles, ranges = exact(grid, (*grid.to_world(x / 0.05, 40.0), yaw + map_yaw)).scan()
    across, sideways = np.cos(angles + yaw), np.abs(np.sin(angles + yaw))
    at_wall = sideways * (4 - x) < 1.95 * across
    depth = x + ranges[at_wall] * across[at_wall]
    assert depth == pytest.approx(4, abs=1e-6)
    assert np.isposinf(ranges[across <= 0]).all()


def test_the_laser_sees_boxes_come_and_go():
    robot = exact(ROOM, (1, 2.01, 0))
    robot.set_boxes([(2.5, 2, 1, 1), (1, 3, 0.2, 0.4), (-20, 2, 1, 1)])
    assert robot.scan()[1][[0, 180, 270]] == pytest.approx([np.inf, 1, 0.79])
    robot.set_boxes([])
    assert robot.scan()[1][180] == pytest.approx(3)


def test_model_steps_slip_and_bump_as_the_model_says():
    robot, moves = exact(floor(1, 1), (0.5, 0.5), robot_radius=0, slip=0.4), []
    for _ in range(600):
        robot.place((0.525, 0.025, 0))
        robot.act("east")
        moves.append(round((robot.pose[1] - 0.025) / 0.05))
    assert np.mean(moves) == pytest.approx(0.2, abs=0.05)
    assert robot.bumps / 600 == pytest.approx(0.2, abs=0.05)


def test_model_steps_do_not_enter_a_box():
    robot = exact(floor(2, 1), (0.525, 0.525), slip=0)
    robot.set_boxes([(1.25, 0.5, 0.45, 1)])
    for action in ["stop"] + ["east"] * 20:
        robot.act(action)
    assert robot.pose[0] == pytest.approx(0.775)


def test_refuses_bad_input_and_keeps_its_state():
    robot = exact(ROOM, (1, 1, 0))
    robot.set_boxes([(2, 2, 1, 1)])
    for boxes in ([(1, 1, 1)], [(1, 1, 0, 1)], [(math.nan, 1, 1, 1)], [(1, 1, 1e9, 1)]):
        with pytest.raises(InputError, match="give"):
            robot.set_boxes(boxes)
    for velocity, dt in (((math.nan, 0, 0), 0.1), ((1e9, 0, 0), 0.1), ((1, 0, 0), -1)):
        with pytest.raises(InputError, match="give"):
            robot.drive(velocity, dt)
    for pose in ((-1, 1), (1, math.nan), (1,)):
        with pytest.raises(PoseError):
            robot.place(pose)
    assert robot.pose == (1, 1, 0)
    assert robot.world.boxes.tolist() == [[2, 2, 1, 1]]
