"""Replays of bags that a simulated robot has recorded, where the true causes are known."""

import json
import math
import tracemalloc
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.navigator import Navigator
from rtdp_planner.sim.fleet import Fleet
from rtdp_planner.sim.people import Recording
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.sensors import Laser
from rtdp_planner.sim.trip import Trip

bags = pytest.importorskip("bag_cases", reason="rosbags is not installed")

from rtdp_planner.calibration.bags import Bag, Frames  # noqa: E402
from rtdp_planner.replay.player import Player  # noqa: E402

BEGAN = 1.7e9
ANGLES = np.linspace(-math.pi, math.pi, 360, endpoint=False)
ZONE = {
    "type": "Feature",
    "properties": {"kind": "speed", "name": "$low_{", "max_speed": 0.3},
    "geometry": {"type": "Polygon", "coordinates": [[[3, 0], [4, 0], [4, 4], [3, 4]]]},
}


def floor():
    """A corridor of 16 x 3 m, which then turns north."""
    cells = np.full((70, 162), 100, np.int8)
    cells[1:31, 1:161] = cells[1:69, 146:161] = 0
    return OccupancyMap(cells, 0.1)


def grid_message(grid):
    origin = bags.stamped_pose(0, grid.origin).pose
    size = grid.resolution, grid.width, grid.height
    info = bags.make("nav_msgs/MapMetaData", bags.header(0, "").stamp, *size, origin)
    return bags.make("nav_msgs/OccupancyGrid", bags.header(0, "map"), info, grid.data.ravel())


def scan_message(time, ranges, angles=ANGLES, frame="laser"):
    geometry = angles[0], angles[-1], angles[1] - angles[0], 0.0, 0.1, 0.05, 12.0
    arrays = np.asarray(ranges, np.float32), np.empty(0, np.float32)
    return bags.make("sensor_msgs/LaserScan", bags.header(time, frame), *geometry, *arrays)


@cache
def recorded(site_file):
    """Through a speed zone, between two boxes, behind slow walkers and round the corner."""
    navigator = Navigator(floor(), max_speed=1.0, site_file=site_file)
    robot = SimulatedRobot(floor(), navigator.settings, (1.0, 1.6, 0.0), noise=0.0)
    robot.set_boxes([(7.0, 0.65, 0.4, 1.1), (7.0, 2.55, 0.4, 1.1)])
    trip, rows = Trip(navigator, robot, (15.35, 6.0), pose_noise=0.0), []
    has_people = False
    while not trip.done and trip.time < 60:
        if robot.pose[0] > 8 and not has_people:
            abreast = [[(0, 10.5, y), (6, 12.9, y)] for y in (0.55, 1.25, 1.95, 2.65)]
            robot.world.add(Recording(abreast, -trip.time))
            has_people = True
        rows.append((trip.time, robot.pose, robot.scan(Laser(noise=0.005))))
        trip.step()
    assert trip.arrived
    return rows


def messages(rows, upside_down=False, silent=(0, 0)):
    mount = bags.transform(0, "base_link", "laser", (0, 0, 0))
    if upside_down:
        mount.transforms[0].transform.rotation = bags.make("geometry_msgs/Quaternion", 1, 0, 0, 0)
    yield "/tf_static", BEGAN, mount
    yield "/tf", BEGAN, bags.transform(BEGAN, "map", "odom", (1.0, 0.0, 0.0))
    yield "/goal_pose", BEGAN, bags.stamped_pose(BEGAN, (14.35, 6.0, 1.57), "odom")
    for index, (since, (x, y, yaw), (angles, ranges)) in enumerate(rows):
        time = BEGAN + since
        yield "/tf", time, bags.transform(time, "odom", "base_link", (x - 1.0, y, yaw))
        if index % 2 == 0 and not silent[0] <= since < silent[1]:
            yield "/scan", time, scan_message(time, ranges, -angles if upside_down else angles)
        if index == 3:
            yield "/map", time, grid_message(floor())


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    path = tmp_path_factory.mktemp("site") / "site.geojson"
    path.write_text(json.dumps(ZONE))
    return str(path)


def spans(report, kind):
    return [span for span in report["timeline"] if span["kind"] == kind]


def test_each_slowing_gets_its_true_cause(run, site):
    bags.write_bag("bag", messages(recorded(site), upside_down=True), "MCAP")
    line = f"replay bag --site {site} -p max_speed:=1.0 --json --png why.png --animate why.gif"
    status, report, errors = run(line)
    assert (status, errors) == (0, "")
    (zone,) = spans(report, "zone")
    assert (
        zone["reason"] == "the speed zone '$low_{', at 0.3 m/s" and zone["end"] - zone["begin"] > 3
    )
    box = min(spans(report, "obstacle"), key=lambda span: span["speed"])
    assert "the map lacks" in box["reason"] and abs(box["point"][0] - 7.0) < 0.3
    assert spans(report, "mover") and all(10.3 < s["point"][0] < 14 for s in spans(report, "mover"))
    assert all(span["pose"][0] > 14 for span in spans(report, "goal"))
    assert report["seconds"]["goal"] > 1 and "recording" not in report["seconds"]
    assert Image.open("why.gif").n_frames > 50 and Path("why.png").exists()


def test_a_dead_laser_and_a_held_base_are_told_apart(run, site):
    rows = recorded(site)[:20]
    rows += [(1.0 + 0.05 * tick, *rows[-1][1:]) for tick in range(140)]
    bags.write_bag("bag", messages(rows, silent=(4.5, 9)))
    report = run("replay bag --json")[1]
    (held,), rule = spans(report, "recording"), spans(report, "rule")[-1]
    assert held["begin"] < 3.5 and "/scan" in rule["reason"] and 5.2 < rule["begin"] < 5.8
    assert run("replay bag --begin 2 --end 3 --json")[1]["seconds"] == {"free": pytest.approx(1)}
    assert "lasts 8.0 s" in run("replay bag --begin 20")[2]


def test_a_laser_that_looks_aside_leaves_the_way_unseen_unless_the_robot_must_turn(run):
    def looking_left():
        for tick in range(30):
            time = BEGAN + tick / 10
            yield "/robot/pose", time, bags.stamped_pose(time, (4 + tick / 100, 1.6, 0))
            yield "/robot/scan", time, scan_message(time, np.full(40, 1.5), ANGLES[250:290], "")
        yield "/map", time, grid_message(floor())

    bags.write_bag("bag", looking_left())
    seconds = run("replay bag --goal 9 1.6 --json")[1]["seconds"]
    assert max(seconds, key=seconds.get) == "unseen"
    seconds = run("replay bag --goal 0.5 1.6 --json")[1]["seconds"]
    assert max(seconds, key=seconds.get) == "curve"


def walk(seconds, gap=0.0):
    for tick in range(10 * seconds):
        time, turn = BEGAN + tick / 10 + gap * (tick > 10), tick / 60
        pose = 6 + 3 * math.sin(turn), 4.7 + 0.3 * math.cos(turn), 0.0
        yield "/pose", time, bags.stamped_pose(time, pose)


def test_a_bag_of_poses_alone_needs_a_map_and_says_what_it_lacks(run, caplog):
    bags.write_bag("bag", walk(2, gap=1e6))
    assert "no map; give one with --map" in run("replay bag")[2]
    assert run("replay bag --map small_warehouse")[0] == 0
    assert "no scans" in caplog.text and "no goals" in caplog.text
    assert "no poses" in run("replay bag -p map_frame:=world")[2]


def test_memory_does_not_follow_the_bags_length(run):
    def peak(seconds):
        ranges = np.full(20_000, 20.0)
        scans = (("/scan", time, scan_message(time, ranges)) for _, time, _ in walk(seconds))
        bags.write_bag(
            f"bag{seconds}", (m for pair in zip(walk(seconds), scans, strict=True) for m in pair)
        )
        tracemalloc.start()
        run(f"replay bag{seconds} --map small_warehouse --goal 0.5 0.5 -p rate:=2.0")
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    peak(1)
    assert peak(20) < peak(4) + 4e6  # The longer bag has 13 MB more.


def test_stations_pauses_and_cancelling_are_replayed(run):
    point = {"type": "Point", "coordinates": [11.5, 3.5]}
    Path("site.json").write_text(
        json.dumps({**ZONE, "properties": {"name": "a"}, "geometry": point})
    )

    def status(**values):
        pairs = [bags.make("diagnostic_msgs/KeyValue", *pair) for pair in values.items()]
        return "/rtdp_planner/status", bags.make(
            "diagnostic_msgs/DiagnosticStatus", 0, "", "", "", pairs
        )

    events = {
        5: ("/visit_stations", bags.make("std_msgs/String", "a, a")),
        15: status(paused="true", goals="1", goal="11.500 3.500"),
        30: status(paused="false", goals="1", reason="the goal was cancelled"),
        40: status(goals="2", goal="50.000 3.500"),
    }
    rows = [
        [row, (events[tick][0], row[1], events[tick][1])] if tick in events else [row]
        for tick, row in enumerate(walk(5))
    ]
    bags.write_bag("bag", (row for group in rows for row in group))
    timeline = run("replay bag --map small_warehouse --site site.json --json")[1]["timeline"]
    for word, begin in (("no goal", 0.0), ("paused", 1.5), ("cancelled", 3.0), ("(50, 3.5)", 4.0)):
        assert any(word in s["reason"] and abs(s["begin"] - begin) < 0.25 for s in timeline), word


def test_a_wait_for_another_robot_names_it(run):
    cells = np.zeros((50, 140), np.int8)
    cells[:19, 40:100] = cells[31:, 40:100] = 100
    grid = OccupancyMap(cells, 0.1)
    fleet = Fleet(grid, robot_radius=0.35, control_backups=200)
    fleet.add("tugger", (8.0, 2.5, math.pi), [(1.0, 1.0)])
    own = fleet.add("robot1", (2.0, 3.5, 0.0), [(13.0, 2.5)])

    def messages():
        yield "/map", BEGAN, grid_message(grid)
        yield "/robot1/goal_pose", BEGAN, bags.stamped_pose(BEGAN, (13, 2.5, 0))
        while (time := BEGAN + fleet.world.time) < BEGAN + 7:
            yield "/robot1/pose", time, bags.stamped_pose(time, own.robot.pose)
            fleet.step()
            for trip in fleet.trips.values():
                yield "/fleet", time, bags.intent_marker(time, trip.navigator.intent())

    bags.write_bag("bag", messages())
    report = run("replay bag -p fleet_topic:=/fleet -p robot_radius:=0.35 --json")[1]
    assert any("tugger" in span["reason"] for span in spans(report, "robot"))


def test_a_cloud_is_placed_by_its_frame(tmp_path):
    # A camera's z is forward, its x to the right and its y down.
    mount = bags.transform(0, "base_link", "camera", (0.1, 0, 0))
    mount.transforms[0].transform.translation.z = 0.5
    mount.transforms[0].transform.rotation = bags.make("geometry_msgs/Quaternion", -1, 1, -1, 1)
    wall = np.array([(side, 0.2, 0.25) for side in np.linspace(-0.1, 0.3, 30)], np.float32)
    fields = [bags.make("sensor_msgs/PointField", "xyz"[i], 4 * i, 7, 1) for i in range(3)]
    layout = 1, len(wall), fields, False, 12, wall.nbytes, wall.view(np.uint8).ravel(), True

    def messages():
        yield "/tf_static", BEGAN, mount
        yield "/map", BEGAN, grid_message(floor())
        for time in BEGAN + np.arange(10) / 10:
            yield "/tf", time, bags.transform(time, "map", "base_link", (4.0, 1.6, 0.0))
            cloud = bags.make("sensor_msgs/PointCloud2", bags.header(time, "camera"), *layout)
            yield "/points", time, cloud

    with Bag(bags.write_bag(tmp_path / "bag", messages()), Frames()) as bag:
        player = Player(bag, goals=[(9, 1.6)], cloud_topics="points")
        assert list(player.play())
    x, y = player.navigator.planner.terrain.obstacles.T
    assert len(x) and np.allclose(x, 4.35, atol=0.06) and np.allclose(y, 1.5, atol=0.26)
