"""What marks an obstacle, and what clears it."""

import math

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sensed_scenes import CIRCLE, ORIGIN, Scene, room

from rtdp_planner import OccupancyMap, Settings
from rtdp_planner.mapping.scans import ScanLayer
from rtdp_planner.perception.perception import Perception
from rtdp_planner.settings.sensing import SensingSettings
from rtdp_planner.sim.sensors import DepthCamera, Laser
from rtdp_planner.sim.world import Obstacle

BOX = Obstacle(5, 4, 0.6, 0.6)


def with_box(*sensors, box=BOX, **options):
    scene = Scene(*sensors, **options)
    scene.world.add(box)
    return scene


def test_a_box_is_an_echo_at_once_and_marks_by_the_third_scan():
    scene = with_box().run(0.1)
    assert cdist([(4.7, 4)], scene.perception.echoes()).min() < 0.05
    marks = scene.run(0.2).marks
    assert marks[:, 0] == pytest.approx(4.7, abs=0.04)
    assert np.ptp(marks[:, 1]) > 0.5
    assert scene.perception.marks()[1] == pytest.approx(0.3)


def test_a_new_mark_among_movers_is_in_doubt_for_as_long_as_a_step_takes():
    scene = Scene()
    scene.walk([(0, 6, 1), (6, 6, 7)])
    scene.run(1.5).world.set_boxes([(1, 4, 0.4, 0.4)])
    seen = scene.run(0.4).perception.marks()[1]
    assert len(scene.tracks) and len(seen) and (seen == -math.inf).all()
    assert scene.run(0.6).perception.marks()[1].max() == pytest.approx(scene.time)


def test_a_door_that_shuts_in_full_view_is_marked_and_is_no_mover():
    scene = Scene().run(1)
    scene.world.add(Obstacle(5, 4, 0.1, 1.0))
    assert not any(len(scene.tracks) for _ in scene.scans(0.5))
    assert np.ptp(scene.marks[:, 1]) > 0.9


@pytest.mark.parametrize("noise, wander", [(0.01, 0.0), (0.03, 0.0), (0.01, 0.01), (0.01, 0.02)])
def test_noise_neither_thickens_marks_nor_makes_them_flicker(noise, wander):
    scene = with_box(Laser(noise=noise), wander=wander).run(2)
    version = scene.perception.marks_version
    scene.run(30)
    assert scene.perception.marks_version - version <= 3 + 1000 * wander
    assert np.abs(scene.marks[:, 0] - 4.7).max() < 0.04 + 2 * noise + 3 * wander


@pytest.mark.parametrize("seed", range(20))
def test_a_removed_box_leaves_no_marks_even_against_a_wall(seed):
    random = np.random.default_rng(seed)
    size = random.uniform(0.2, 1.0)
    box = Obstacle(random.uniform(3, 7), 0.05 + size / 2 + seed % 2, size, size)
    scene = with_box(box=box, pose=(3, 2.6, 0), seed=seed).run(4, (0.5, 0, 0.3))
    assert len(scene.marks)
    scene.world.remove(box)
    assert len(scene.run(1).marks) == 0


def test_marks_outlast_any_time_out_of_view():
    scene = with_box(Laser(field_of_view=2.0)).run(1)
    before = scene.marks
    scene.robot.place((3, 4, math.pi))
    scene.world.advance(1e5)
    assert scene.run(1).marks.tolist() == before.tolist()


@pytest.mark.parametrize("reading", [math.inf, math.nan, 0.0])
def test_marks_inside_range_min_stay(reading):
    scene = with_box(Laser(range_min=0.8)).run(1)
    before, pose = scene.marks, (4.3, 4.0, 0.0)
    ranges = np.where(np.abs(CIRCLE) < 1, reading, math.inf)
    for step in range(20):
        scene.perception.observe(1.1 + step / 10, pose, pose, CIRCLE, ranges, 0.8, 8.0)
    assert scene.marks.tolist() == before.tolist() != []


@pytest.mark.parametrize("seed", range(5))
def test_a_thin_pole_is_not_worn_away_by_far_rays_but_goes_when_seen_gone(seed):
    pole = Obstacle(6, 4.003 + seed / 100, 0.02, 0.02)
    scene = with_box(box=pole, pose=(5.2, 4, 0), seed=seed).run(1)
    assert all(len(scene.marks) for _ in scene.scans(4, (-0.9, 0, 0.01)))
    assert all(len(scene.marks) for _ in scene.scans(10))
    scene.world.remove(pole)
    assert len(scene.run(4, (0.9, 0, 0)).run(0.5).marks) == 0


@pytest.mark.parametrize("distance", [2.0, 3.0, 4.0])
def test_a_waiting_robot_sees_that_a_pair_of_legs_has_left(distance):
    scene = Scene(wander=0.01)
    scene.walk([(0, 3 + distance, 4), (3, 3 + distance, 4), (5, 3 + distance, 6.5)], legs=True)
    assert len(scene.run(3).marks)
    assert len(scene.run(1.5).marks) == 0


@pytest.mark.parametrize("nearer, marked", [(0, False), (1, False), (2, True)])
def test_a_wall_is_marked_only_if_it_is_well_short_of_the_map(nearer, marked):
    real = room()
    real.data[:, -1 - nearer] = 100
    scene = Scene(grid=real, pose=(10.5, 4, 0))
    scene.perception.set_map(room())
    assert (len(scene.run(0.5).marks) > 15) == marked
    assert cdist([(11.95 - nearer / 20, 4)], scene.perception.echoes()).min() < 0.04


@pytest.mark.parametrize("rows, marked", [(slice(None), False), (slice(79, 81), True)])
def test_a_wall_of_unknown_cells_needs_no_marks_but_a_post_on_a_speck_does(rows, marked):
    real, mapped = room(), room()
    real.data[rows, 200:202], mapped.data[rows, 200:202] = 100, -1
    scene = Scene(grid=real, pose=(8.5, 4, 0))
    scene.perception.set_map(mapped)
    assert (len(scene.run(1).marks) > 0) == marked


def test_a_turned_map_explains_its_walls():
    grid = OccupancyMap(room().data, 0.05, (2.0, -3.0, 0.7))
    scene = Scene(grid=grid, pose=(*grid.centre(30, 40), 0)).run(1)
    assert len(scene.marks) == 0
    scene.perception.set_map(None)
    assert len(scene.run(1).marks) > 100


@pytest.mark.parametrize("name", ["scan", "high"])
def test_a_high_laser_leaves_a_low_sensors_marks(name):
    low = Laser(height=0.1, field_of_view=1.05, rays=61)
    pallet = Obstacle(5, 4, 0.5, 0.5, height=0.15)
    scene = with_box(low, Laser(name, height=1.0), box=pallet).run(1)
    assert cdist([(4.75, 4)], scene.perception.echoes()).min() < 0.05
    scene.robot.place((3, 4, math.pi))
    assert len(scene.run(2).marks) >= 8


@pytest.mark.parametrize("no_echo", [math.inf, 4.0, 3.99, 4.001, 5.0, 65.535])
def test_no_echo_marks_nothing_and_clears(no_echo):
    scene = with_box(Laser(range_max=4.0, no_echo=no_echo), grid=room(20, 20), pose=(6, 6, 0))
    assert len(scene.run(1).marks)
    scene.world.remove(BOX)
    assert len(scene.run(0.4).marks) == len(scene.perception.echoes()) == 0
    assert scene.perception.views()[1] == pytest.approx(4.0, abs=0.02)


@pytest.mark.parametrize(
    "body, post",
    [
        (Settings(), (0.11, 0.11)),
        (Settings(), (0.225, 0.0)),
        (Settings(footprint="[[1.0, 0.3], [1.0, -0.3], [-0.3, -0.3], [-0.3, 0.3]]"), (0.9, 0.2)),
    ],
)
def test_the_robots_own_posts_are_neither_marks_nor_echoes(body, post):
    scene = Scene(Laser(posts=(post,), noise=0.005), body=body)
    for _ in scene.scans(2, (0.5, 0, 1)):
        assert cdist([scene.robot.pose[:2]], scene.perception.echoes()).min() > 2
    assert len(scene.marks) == len(scene.tracks) == 0
    assert (scene.perception.views()[1] > 2).all()


def test_something_beside_a_long_body_is_marked():
    body = Settings(footprint="[[1.0, 0.3], [1.0, -0.3], [-0.3, -0.3], [-0.3, 0.3]]")
    assert len(with_box(box=Obstacle(3, 4.5, 0.2, 0.2), body=body).run(0.5).marks)


def test_too_near_is_an_obstacle_at_range_min():
    scene = with_box(Laser(range_min=0.6), pose=(4.3, 4, 0)).run(0.5)
    assert cdist([(4.3, 4)], scene.marks) == pytest.approx(0.6)


def test_views_end_at_echoes_and_are_blank_where_the_laser_does_not_look():
    scene = with_box(Laser(field_of_view=math.pi, rays=61, dropout=0.05)).run(0.1)
    (origin,), (free,) = scene.perception.views()
    assert origin.tolist() == [3, 4]
    assert free[[0, 359, 80]] == pytest.approx([1.7, 1.7, 4.0], abs=0.08)
    assert np.isnan(free[92:268]).all()
    assert not np.isnan(free[np.arange(-80, 80)]).any()


def test_clearing_spares_what_is_in_view():
    scene = with_box(Laser(field_of_view=2.0))
    scene.world.add(Obstacle(1, 4, 0.5, 0.5), Obstacle(3, 7, 0.5, 0.5))
    scene.run(4, (0, 0, math.pi / 2))

    def places():
        return (cdist([(5, 4), (1, 4), (3, 7)], scene.marks) < 0.5).any(axis=1).tolist()

    version = scene.perception.marks_version
    scene.perception.clear((3, 4), 0.5)
    scene.perception.clear(keep=((3, 4), 4.0))
    assert (places(), scene.perception.marks_version) == ([True, True, True], version)
    scene.perception.clear((3, 4), 2.4, outside=True)
    assert places() == [True, True, False]
    scene.perception.clear()
    assert (places(), scene.perception.marks_version) == ([True, False, False], version + 2)


def test_far_marks_are_kept_but_not_searched():
    layer = ScanLayer(0.05, math.inf, 5.0)
    for x in range(0, 400, 10):
        layer.observe((x, -x, 0), CIRCLE, np.full(360, 3.0), 0.1, 8.0, 0.0)
    assert len(layer.points(0)) > 20 * len(layer.near)
    count = len(layer.points(0))
    layer.observe(ORIGIN, CIRCLE, np.full(360, math.inf), 0.1, 8.0, 0.0)
    assert cdist([(0, 0)], layer.points(0)).min() > 5
    assert len(layer.points(0)) > 0.97 * count


def test_past_the_limit_the_places_longest_left_are_forgotten(monkeypatch):
    monkeypatch.setattr("rtdp_planner.mapping.scans.MAX_MARKS", 2000)
    layer = ScanLayer(0.05, math.inf, 5.0)
    for x in range(0, 400, 10):
        layer.observe((x, 0, 0), CIRCLE, np.full(360, 3.0), 0.1, 8.0, 0.0)
    assert 1500 < len(layer.points(0)) <= 2000
    assert layer.points(0)[:, 0].min() > 300


def camera_cloud(x, top, height=0.6):
    """What a level camera at x sees of the floor, and of a face 0.4 m wide at x = 3."""
    slopes = np.meshgrid(np.linspace(-0.6, 0.6, 160), np.linspace(-0.45, 0.45, 120))
    across, up = (slope.ravel() for slope in slopes)
    depth = np.where(up < 0, -height / up, math.inf)
    face = (np.abs(across * (3 - x)) < 0.2) & (depth > 3 - x) & (height + up * (3 - x) < top)
    depth = np.where(face, 3 - x, depth)
    depth[(depth > 5) | (depth < 0.3)] = math.nan
    return np.column_stack([depth, across * depth, height + up * depth])


def watch(perception, start, x, top):
    for step in range(5):
        pose = (x, 0.0, 0.0)
        perception.observe_cloud(
            start + step / 10, pose, pose, camera_cloud(x, top), "c", None, 0.6
        )
    return perception.marks()[0]


@pytest.mark.parametrize("top", [0.12, 0.3, 1.5])
def test_a_cloud_keeps_what_has_passed_under_its_view_and_clears_what_it_sees_gone(top):
    perception = Perception(SensingSettings(), Settings())
    marks = watch(perception, 0, 0.5, top)
    assert marks[:, 0] == pytest.approx(3)
    assert np.ptp(marks[:, 1]) > 0.3
    assert len(watch(perception, 1, 2.5, top)) >= len(marks)
    assert len(watch(perception, 2, 2.8, top)) >= len(marks)
    assert len(watch(perception, 3, 1.0, -1)) == 0


def test_only_the_height_band_marks():
    for band, marked in [((0.05, 2.0), True), ((0.35, 2.0), False), ((-1.0, -0.5), False)]:
        sensing = SensingSettings(min_obstacle_height=band[0], max_obstacle_height=band[1])
        assert bool(len(watch(Perception(sensing, Settings()), 0, 0.5, 0.3))) == marked


@pytest.mark.parametrize("grid", [room(7, 8), room(20, 20)])
@pytest.mark.parametrize("height", [0.15, 2.0])
def test_the_simulated_camera_marks_and_clears(grid, height):
    box = Obstacle(5, 4, 0.5, 0.5, height=height)
    scene = with_box(DepthCamera(), box=box, grid=grid).run(1)
    assert scene.marks[:, 0] == pytest.approx(4.75, abs=0.05)
    assert scene.perception.views()[1][0, 0] == pytest.approx(1.75, abs=0.05)
    scene.world.remove(box)
    assert len(scene.run(1).marks) == 0
