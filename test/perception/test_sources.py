"""Which sensors count as live, and which readings are refused."""

import math
import subprocess
import sys

import numpy as np
import pytest
from sensed_scenes import CIRCLE, ORIGIN

from rtdp_planner import Settings
from rtdp_planner.errors import MapError, SettingsError
from rtdp_planner.perception.perception import Perception
from rtdp_planner.perception.sources import MAX_SOURCES
from rtdp_planner.settings.sensing import SensingSettings


@pytest.fixture
def perception():
    return Perception(SensingSettings(), Settings())


def scan(perception, time, reading=2.0, source="scan", stamp=None, angles=CIRCLE):
    ranges = np.full(len(angles), reading)
    perception.observe(time, ORIGIN, ORIGIN, angles, ranges, 0.1, 8.0, source, stamp)


def times(start, stop):
    return np.arange(round(start * 10), round(stop * 10)) / 10


def test_an_expected_source_is_dead_until_heard(perception):
    perception.expect("rear", 0)
    scan(perception, 0, source="front")
    assert perception.live(0)
    assert perception.fault(0) == "the sensor 'rear' has not been heard"
    scan(perception, 0, source="rear")
    assert perception.fault(0) == ""


def test_each_source_has_its_own_timeout(perception):
    scan(perception, 0, source="front")
    for time in times(0, 1.2):
        scan(perception, time, source="rear")
        assert bool(perception.fault(time)) == (time > 1)
    assert perception.fault(1.1) == "the sensor 'front' has been silent for over 1 s"
    assert len(perception.views()[0]) == 1
    perception.forget_source("front")
    assert perception.fault(1.1) == ""


def test_a_timeout_of_zero_is_never(perception):
    perception.configure(SensingSettings(scan_timeout=0), Settings())
    assert not perception.live(0)
    scan(perception, 0)
    assert perception.live(1e6)


@pytest.mark.parametrize("reading", [math.nan, 0.0, -1.0, 0.05, 0.15, -math.inf])
def test_a_scan_that_says_nothing_is_no_scan(perception, reading):
    for time in times(0, 2):
        scan(perception, time, 2.0 if time < 0.5 else reading)
    assert not perception.live(1.9)
    assert "all invalid, or from the robot's own body" in perception.fault(1.9)
    assert perception.scan_count == 5
    assert len(perception.marks()[0]) > 200


@pytest.mark.parametrize("points", [[], np.full((9, 3), math.nan), [(0.1, 0, 0.5)]])
def test_a_cloud_that_says_nothing_is_no_cloud(perception, points):
    perception.observe_cloud(0, ORIGIN, ORIGIN, points, "cloud", None, 0.5)
    assert not perception.live(0)
    assert "'cloud' is of no use" in perception.fault(0)


@pytest.mark.parametrize("stamp", [0.0, 10.0, 1e9])
def test_a_repeated_stamp_ages_from_its_first_arrival(perception, stamp):
    for time in times(0, 12):
        scan(perception, time, stamp=stamp)
        assert perception.live(time) == (time <= 1)
    scan(perception, 12, stamp=12)
    assert perception.live(12)


def test_a_clock_that_runs_ahead_works_and_still_times_out(perception):
    for time in times(0, 1):
        scan(perception, time, stamp=time + 10)
    assert perception.live(1.8)
    assert not perception.live(2.0)
    assert perception.marks()[1].max() == 0.9


def test_old_scans_neither_clear_nor_count(perception):
    for time in times(100, 101):
        scan(perception, time)
    before = perception.marks()[0].tolist()
    for time in times(101, 103):
        scan(perception, time, math.inf, stamp=time - 60)
    assert perception.marks()[0].tolist() == before != []
    assert "stamped 60.0 s before it arrived" in perception.fault(102.9)


def test_after_the_clock_jumps_back_marks_stay_and_sensors_must_be_heard(perception):
    for time in times(100, 101):
        scan(perception, time)
    count = len(perception.marks()[0])
    perception.restart_clock(5)
    assert not perception.live(5)
    assert perception.marks()[1].tolist() == [5] * count
    scan(perception, 5.1)
    assert perception.fault(5.1) == ""


def test_a_driver_whose_beams_vary_is_one_source(perception):
    random = np.random.default_rng(0)
    for time in times(0, 20):
        start, span = random.uniform(-3, 3), random.uniform(6.1, 6.28)
        angles = start + np.linspace(0, span, random.integers(400, 500))
        scan(perception, time, angles=angles[: {5: 40, 7: 0, 7.1: 0, 7.2: 0, 9: 200}.get(time)])
        assert perception.fault(time) == ""
    assert len(perception.views()[0]) == 1


def test_a_driver_may_restart_at_another_resolution(perception):
    for time in times(0, 1):
        scan(perception, time)
    for time in times(5, 8):
        scan(perception, time, math.inf, angles=CIRCLE[::2])
        assert perception.fault(time) == ""
    assert len(perception.marks()[0]) == 0


@pytest.mark.parametrize("other", [CIRCLE, CIRCLE[:60], CIRCLE[150:210:2]])
def test_two_sensors_of_one_name_time_out_apart(perception, other):
    for time in times(0, 3):
        if time < 1:
            scan(perception, time, angles=CIRCLE[150:210])
        scan(perception, time, angles=other)
    assert "'scan' with 60 beams has been silent" in perception.fault(2.9)


def test_sources_are_limited(perception):
    for number in range(MAX_SOURCES):
        scan(perception, 0, source=str(number))
    with pytest.raises(MapError, match="at most 32"):
        scan(perception, 0)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda p: scan(p, math.nan), "time is nan"),
        (lambda p: scan(p, 0, stamp=math.inf), "time is inf"),
        (lambda p: scan(p, 0, "far"), "cannot be read"),
        (lambda p: p.observe(0, ORIGIN, (math.nan, 0, 0), [0], [1], 0, 1), "pose is"),
        (lambda p: p.observe_cloud(0, ORIGIN, ORIGIN, [(1, 2)], "c", 0, 1), r"shape \(1, 2\)"),
        (lambda p: p.observe_cloud(0, ORIGIN, ORIGIN, [], "c", 0, math.nan), "height is nan"),
        (lambda p: p.observe_tracks(0, [(1, 2, 3)]), r"shape \(1, 3\)"),
        (lambda p: p.observe_tracks(0, [(1, 2, math.nan, 0, 1)]), "finite numbers"),
        (lambda p: p.observe_tracks(0, [(1, 2, 0, 0, -1)]), "radius from 0"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(perception, call, message):
    with pytest.raises(MapError, match=message):
        call(perception)
    assert (perception.fault(0), perception.scan_count, len(perception.tracks(0))) == ("", 0, 0)


def test_an_empty_height_band_is_refused():
    with pytest.raises(SettingsError, match="below max_obstacle_height, 2"):
        SensingSettings(min_obstacle_height=2.5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(10))
def test_any_readings_give_finite_answers(perception, seed):
    random = np.random.default_rng(seed)
    angles = random.choice([0, 1e-9, 0.01, -0.02, 1.0]) * np.arange(random.choice([1, 2, 5, 700]))
    odd = [math.nan, math.inf, -math.inf, 0, 1e300, 1e-300, 0.5]
    for time in times(0, 3):
        ranges = random.uniform(0, 3, len(angles))
        ranges = np.where(random.random(len(angles)) < 0.3, random.choice(odd, len(angles)), ranges)
        pose, far = tuple(random.normal(0, 0.3, 3)), random.choice([3, math.inf])
        perception.observe(time, pose, ORIGIN, angles, ranges, seed % 2 / 10, far)
        cloud = random.choice([*odd, 1, 2, -1], (50, 3))
        perception.observe_cloud(time, pose, ORIGIN, cloud, "cloud", None, 0.5)
        for answer in (*perception.marks(), perception.echoes(), perception.tracks(time)):
            assert np.isfinite(answer).all()
        assert not (perception.views()[1] < 0).any()


def test_after_warming_up_no_reading_waits_for_the_compiler():
    script = """
from numba.core.dispatcher import Dispatcher
from sensed_scenes import *
Perception.warm_up()
scene = Scene(Laser(posts=((0.1, 0.1),)), DepthCamera(), body=Settings(robot_radius=1))
scene.walk([(0, 6, 2), (2, 6, 4), (9, 6, 4)], [(0, 7, 6), (1, 7, 5)])
scene.robot.scan()
scene.world.advance(0.1)
scene.robot.scan()
def refuse(self, *arguments):
    raise AssertionError(self)
Dispatcher._compile_for_args = refuse
scene.run(4).perception.observe_tracks(4, [(1, 1, 0, 0, 1)])
assert len(scene.run(1).marks) and len(scene.perception.views())
"""
    path = f"import sys; sys.path[:0] = {sys.path!r}"
    subprocess.run([sys.executable, "-c", path + script], check=True)
