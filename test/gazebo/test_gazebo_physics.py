"""Generated worlds in real physics, and the planner node driving through the warehouse."""

import math
from pathlib import Path

import numpy as np
import pytest

from rtdp_planner.cli.main import main
from rtdp_planner.geometry import compose
from rtdp_planner.mapping.bundled import DEMO_START, bundled_map
from rtdp_planner.mapping.files import load_map
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.settings import Settings
from rtdp_planner.settings.files import pick, read_params_file
from rtdp_planner.sim.gazebo import world_text
from rtdp_planner.sim.world import World

ROOT = Path(__file__).resolve().parents[2]
PARAMS = {"grid8": "gazebo.yaml", "heading": "gazebo_heading.yaml", "car": "gazebo_car.yaml"}
GOALS = [
    (25.0, 10.0, 0.0),
    (31.0, 14.0, 1.57),
    (32.8, 24.0, 3.14),
    (25.4, 29.0, -1.57),
    (25.4, 18.0, -1.57),
    (20.8, 14.5, 1.57),
    (20.8, 24.0, 0.0),
    (18.5, 29.0, 3.14),
    (16.2, 25.0, 1.57),
    (16.2, 32.0, -0.8),
]
ACTORS = {2.5: (4.5, 0.6, 0.0, 0.85), 6.0: (12.5, 4.0, -0.9, 0.0), 9.5: (11.5, 7.4, 0.0, -0.85)}
"""As the robot passes each x: where an actor appears, and its velocity."""
BOX_GOAL = 4
BOX = (24.95, 23.0, 0.8, 0.8)  # leaves 1.25 m of the 2.4 m aisle


@pytest.mark.parametrize(
    "body",
    [{"robot_radius": 0.3}, {"footprint": "[[0.3, 0.2], [-0.5, 0.2], [-0.5, -0.2], [0.3, -0.2]]"}],
)
def test_a_turned_map_is_where_the_laser_and_the_bumper_find_it(simulation, tmp_path, body):
    data = np.zeros((80, 100), np.int8)
    data[20:60, 70:74] = 100
    data[:15, :30] = -1
    grid, settings = OccupancyMap(data, 0.05, (2.0, -3.0, 0.6)), Settings(**body)
    start = (*grid.centre(40.0, 40.0), 0.6)
    world = tmp_path / "room.sdf"
    world.write_text(world_text(grid, settings, start))
    with simulation(world) as rig:
        rig.pause(1)
        assert rig.poses[-1][1:] == pytest.approx(start, abs=0.005)
        angles = rig.scan.angle_min + rig.scan.angle_increment * np.arange(len(rig.scan.ranges))
        expected = World(grid, settings).ranges(start, angles, 8.0)
        seen = np.isfinite(expected)
        assert seen.sum() > 80
        assert np.quantile(np.abs(np.array(rig.scan.ranges) - expected)[seen], 0.9) < 0.07
        nearest = np.min([np.roll(expected, shift) for shift in (-1, 0, 1)], axis=0)
        assert not (np.array(rig.scan.ranges) < nearest - 0.12)[seen].any(), "a false echo"
        assert not rig.contacts

        rig.drive(0.3, 0.0)
        rig.wait(lambda: rig.contacts, 10, "the robot to hit the wall ahead")
        assert math.dist(rig.poses[-1][1:3], start[:2]) == pytest.approx(1.475 - 0.3, abs=0.03)


def test_a_car_cannot_spin_and_turns_no_tighter_than_its_radius(simulation, tmp_path):
    settings, world = (
        pick(Settings, read_params_file(ROOT / "config" / PARAMS["car"])),
        tmp_path / "a.sdf",
    )
    world.write_text(world_text(OccupancyMap(np.zeros((160, 160), np.int8), 0.05), settings))
    with simulation(world) as rig:
        rig.drive(0.0, 1.0)
        rig.pause(1.5)
        assert rig.poses[-1][1:] == pytest.approx(rig.poses[0][1:], abs=0.02)
        for forward in (0.5, -0.5):
            rig.drive(forward, 2.0)
            rig.pause(2.5)
            first = rig.poses[-1]
            rig.pause(1.5)
            last = rig.poses[-1]
            turned = math.remainder(last[3] - first[3], math.tau)
            radius = math.dist(first[1:3], last[1:3]) / (2 * math.sin(turned / 2))
            assert radius == pytest.approx(settings.min_turning_radius, rel=0.04)


@pytest.mark.parametrize("motion", PARAMS)
def test_ten_goals_in_a_row_without_contact(simulation, tmp_path, motion):
    params, world = ROOT / "config" / PARAMS[motion], tmp_path / "warehouse.sdf"
    start = [str(number) for number in DEMO_START]
    command = ["world", str(bundled_map()), "--params-file", str(params), "--start", *start]
    assert main([*command, "--output", str(world)]) == 0
    with simulation(world) as rig:
        rig.start_planner(params, bundled_map())
        try:
            for number, goal in enumerate(GOALS):
                goal = compose(goal, (-0.325 * (motion == "car"), 0.0, 0.0))  # for its middle
                visit(rig, goal, BOX if number == BOX_GOAL else None)
        finally:
            save_run(rig, motion)
    radius = pick(Settings, read_params_file(params)).min_turning_radius
    assert all(abs(turn) * radius <= abs(forward) + 1e-9 for _, forward, turn in rig.commands)


def test_drives_past_moving_actors_without_contact(simulation, tmp_path):
    """They ignore the robot, and each is timed to hit one that drives straight on."""
    params, room, world = (
        ROOT / "config" / "gazebo.yaml",
        tmp_path / "room.yaml",
        tmp_path / "a.sdf",
    )
    pixels = np.pad(np.full((158, 278), 254, np.uint8), 1)
    (tmp_path / "room.pgm").write_bytes(b"P5 280 160 255\n" + pixels.tobytes())
    room.write_text(bundled_map().read_text().replace("warehouse.png", "room.pgm"))
    world.write_text(world_text(load_map(room), Settings(), (1.0, 4.0, 0.0)))
    with simulation(world) as rig:
        rig.start_planner(params, room)
        rig.send_goal(13.0, 4.0, 0.0)
        for x, (actor_x, actor_y, vx, vy) in ACTORS.items():
            rig.wait(lambda x=x: rig.poses[-1][1] > x or rig.contacts, 40, f"the robot to pass {x}")
            rig.add_actor(actor_x, actor_y, vx, vy)
        rig.wait(lambda: rig.status["state"] == "arrived" or rig.contacts, 40, "arrival")
        assert not rig.contacts
        for name, rows in rig.actors.items():
            actor, robot = np.hsplit(np.array(rows), 2)
            nearest = np.hypot(*(actor - robot).T).min()
            print(f"\n{name} came within {nearest:.2f} m, centre to centre", end="")
            assert math.dist(actor[0], actor[-1]) > 4 and nearest < 2.5, "they never met"

        _, x, y, _ = rig.poses[-1]
        rig.add_actor(x, y - 1, 0.0, 1.0)
        rig.wait(lambda: rig.contacts, 5, "the bumper to feel an actor who walks into it")


def visit(rig, goal, box):
    began, first = rig.time, len(rig.poses)
    rig.send_goal(*goal)
    rig.wait(lambda: rig.status["state"] == "following", 30, f"the robot to leave for {goal}")
    if box:
        near = lambda: math.dist(rig.poses[-1][1:3], box[:2]) < 2.5  # noqa: E731
        rig.wait(near, 60, "the robot to come down the aisle")
        in_the_way = abs(rig.poses[-1][1] - box[0]) < box[2] / 2 + 0.2
        assert in_the_way, "the box would miss the robot's line"
        rig.drop_box(*box)
    rig.wait(lambda: rig.status["state"] == "arrived" or rig.contacts, 150, f"arrival at {goal}")
    assert not rig.contacts
    rig.pause(0.5)
    _, x, y, yaw = rig.poses[-1]
    miss, turn = math.dist((x, y), goal[:2]), abs(math.remainder(yaw - goal[2], math.tau))
    print(f"\n{goal}: {rig.time - began:.0f} s, {miss:.3f} m and {turn:.3f} rad off", end="")
    assert miss <= Settings().goal_tolerance
    assert turn <= 0.1
    assert rig.poses[-5][1:] == pytest.approx(rig.poses[-1][1:], abs=0.002), "it is not at rest"
    assert not rig.contacts
    if box:
        beside = [pose[1] for pose in rig.poses[first:] if abs(pose[2] - box[1]) < box[3] / 2]
        swerve = np.abs(np.subtract(beside, box[0])).min()
        assert swerve > box[2] / 2 + 0.2, "the robot drove through where the box should be"


def save_run(rig, motion):
    """Leave the true poses, the commands and a picture in out/."""
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle

    folder, grid, poses = ROOT / "out", load_map(bundled_map()), np.array(rig.poses)
    folder.mkdir(exist_ok=True)
    np.savez(folder / f"gazebo_{motion}.npz", poses=poses, commands=rig.commands)
    figure = Figure(figsize=(6, 7), layout="constrained")
    axes = figure.subplots()
    extent = (0, grid.width * grid.resolution, 0, grid.height * grid.resolution)
    shades = np.where(grid.data < 0, 20, grid.data)
    axes.imshow(shades, cmap="Greys", origin="lower", extent=extent)
    axes.plot(poses[:, 1], poses[:, 2], color="tab:blue", label="true pose")
    x, y, width, height = BOX
    corner = (x - width / 2, y - height / 2)
    axes.add_patch(Rectangle(corner, width, height, color="tab:red", label="dropped box"))
    for number, (x, y, yaw) in enumerate(GOALS, 1):
        axes.arrow(x, y, math.cos(yaw) / 2, math.sin(yaw) / 2, width=0.1, color="tab:orange")
        axes.annotate(str(number), (x, y), (7, 5), textcoords="offset points", weight="bold")
    axes.set(xlim=(12, 39), ylim=(1, 34), xlabel="x (m)", ylabel="y (m)")
    axes.set_title(f"{motion} in Gazebo: {len(rig.contacts)} contacts")
    axes.legend(loc="lower right")
    figure.savefig(folder / f"gazebo_{motion}.png", dpi=100)
