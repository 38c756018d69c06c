"""Small floors for the closed-loop tests, which run the navigator on the simulated robot."""

import math

import numpy as np

from rtdp_planner import Navigator, OccupancyMap
from rtdp_planner.drive.velocity import REST
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.trip import Trip

CELL = 0.05
CART = {"motion": "heading", "footprint": "[[0.6, 0.3], [-0.6, 0.3], [-0.6, -0.3], [0.6, -0.3]]"}


def floor(width, height, *walls, value=100, origin=(0, 0, 0)):
    """A map of that many metres, with walls given as x0, y0, x1, y1 along its own axes."""
    data = np.zeros((round(height / CELL), round(width / CELL)), np.int8)
    for wall in walls:
        x0, y0, x1, y1 = (round(number / CELL) for number in wall)
        data[y0:y1, x0:x1] = value
    return OccupancyMap(data, CELL, origin)


def trip_on(grid, start, goal, *, noisy=True, seed=0, robot=(), worker=None, world=None, **given):
    """`robot` has more arguments for the simulated robot."""
    navigator = Navigator(grid, worker, **{"vi_max_states": 0, **given})
    options = ({} if noisy else {"noise": 0, "range_noise": 0}) | dict(robot)
    body = SimulatedRobot(world or grid, navigator.settings, start, seed, **options)
    return Trip(navigator, body, goal, pose_noise=0.01 * noisy, seed=seed)


def commands_until(trip, condition, seconds=60):
    """Step until the condition holds, and return every command on the way."""
    commands, end = [], trip.time + seconds
    while not (trip.commands and condition()):
        assert trip.time < end, f"{trip.command.state}: {trip.command.reason}, {trip.robot.pose}"
        trip.step()
        commands.append(trip.command)
    return commands


def assert_parked(trip, seconds=45):
    assert trip.run(seconds), trip.command.reason
    trip.robot.drive(REST, 1.0)
    settings, pose = trip.navigator.settings, trip.robot.pose
    assert trip.robot.contacts == 0
    assert math.dist(pose[:2], trip.goal[:2]) <= settings.goal_tolerance + 0.02
    if len(trip.goal) > 2:
        turn = math.remainder(pose[2] - trip.goal[2], math.tau)
        assert abs(turn) <= settings.yaw_tolerance + 0.02


def assert_within_limits(trip):
    drive, limits = trip.navigator.drive, trip.navigator.settings
    commands = np.array([REST, *trip.commands])
    speeds, changes = np.hypot(*commands.T[:2]), np.diff(commands, axis=0) / trip.dt
    assert speeds.max() <= limits.max_speed + 1e-6
    assert np.abs(commands[:, 2]).max() <= limits.max_turn_rate + 1e-6
    assert np.diff(speeds).max() / trip.dt <= drive.max_acceleration + 1e-6
    assert np.hypot(*changes.T[:2]).max() <= drive.max_deceleration + 1e-6
    assert np.abs(changes[:, 2]).max() <= drive.max_turn_acceleration + 1e-6
    if drive.kinematics == "differential":
        assert not commands[:, 1].any()
