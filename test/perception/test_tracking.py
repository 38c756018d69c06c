"""Movers are found, followed and never hidden; still things make no ghosts."""

import cmath
import math

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sensed_scenes import Scene, room

from rtdp_planner.sim.sensors import DepthCamera, Laser
from rtdp_planner.sim.world import Obstacle


def errors(scene):
    """For each person, the errors of position and velocity of the nearest track."""
    people, tracks = scene.world.people, scene.tracks
    nearest = tracks[cdist(people[:, :2], tracks[:, :2]).argmin(axis=1)]
    return np.hypot(*(nearest - np.pad(people, ((0, 0), (0, 3))))[:, :4].reshape(-1, 2, 2).T)


@pytest.mark.parametrize("legs", [False, True])
@pytest.mark.parametrize("heading", range(0, 360, 45))
def test_a_walker_has_a_velocity_by_the_third_scan_and_leaves_no_marks(heading, legs):
    scene, way = Scene(pose=(4, 4, 0)), cmath.rect(1.3, math.radians(heading))
    scene.walk([(0, 7, 4.3), (2, 7 + 2 * way.real, 4.3 + 2 * way.imag)], legs=legs)
    assert errors(scene.run(0.4 if legs else 0.3))[1] < 0.6
    assert (errors(scene.run(1)) < [[0.15], [0.35]]).all()
    assert scene.tracks[:, 7].tolist() == [1]
    assert scene.perception.marks_version == 0


@pytest.mark.parametrize(
    "sensors",
    [[Laser(period=0.025, rays=1080)], [Laser(period=0.2)], [DepthCamera()], [Laser(), Laser("b")]],
)
@pytest.mark.parametrize("speed", [0.4, 2.0])
def test_other_sensors_and_speeds(sensors, speed):
    scene = Scene(*sensors)
    scene.walk([(0, 6, 4 - speed * 0.7), (2, 6, 4 + speed * 1.3)])
    assert (errors(scene.run(1.4)) < [[0.1], [0.2]]).all()
    assert len(scene.tracks) == 1
    assert scene.perception.marks_version == 0
    assert cdist(scene.tracks[:, :2], scene.perception.echoes()).min(initial=9) > 0.4


def test_tracks_are_predicted_and_grow_less_sure():
    scene = Scene()
    scene.walk([(0, 6, 2), (4, 6, 6)])
    (now,), (later,) = scene.run(1).tracks, scene.perception.tracks(1.5)
    assert later[:2] == pytest.approx((6, 3.5), abs=0.1)
    assert (later[5:7] > now[5:7]).all()
    assert len(scene.perception.tracks(60)) == 0


@pytest.mark.parametrize("legs", [False, True])
def test_two_abreast_are_two(legs):
    scene = Scene()
    scene.walk(*([(0, 8, y), (3, 4.4, y)] for y in (3.7, 4.25)), legs=legs)
    assert (errors(scene.run(2)) < [[0.15], [0.3]]).all()
    assert len(scene.tracks) == 2


def test_a_track_coasts_behind_a_pillar():
    scene = Scene()
    scene.world.add(Obstacle(5, 4, 0.5, 0.7))
    scene.walk([(0, 6, 1.5), (4, 6, 6.7)])
    for _ in scene.run(0.5).scans(3):
        assert errors(scene)[0] < 0.25
        assert len(scene.tracks) == 1


@pytest.mark.parametrize("legs", [False, True])
def test_someone_who_stops_becomes_marks_which_go_when_they_leave(legs):
    scene = Scene()
    scene.walk([(0, 6, 2), (2, 6, 4), (12, 6, 4), (15, 6, 7)], legs=legs)
    assert len(scene.run(2.5).marks) == 0
    assert cdist([(6, 4)], scene.run(1.2).marks).min() < 0.3
    assert scene.tracks[:, :4] == pytest.approx(np.array([(6, 4, 0, 0)]), abs=0.1)
    assert len(scene.run(8.3).tracks) == 0
    assert errors(scene.run(0.6))[1] < 0.5
    assert len(scene.run(1).marks) == 0


@pytest.mark.parametrize("speed", [0.5, 1.0, 2.0])
@pytest.mark.parametrize(
    "start, yaw", [((6, 1.2), math.pi / 2), ((9, 5.2), math.pi), ((5, 3), 0.3), ((9, 6), 3.9)]
)
def test_a_long_cart_is_covered_by_discs_with_its_velocity(start, yaw, speed):
    scene, velocity = Scene(pose=(4.5, 4, 0)), cmath.rect(speed, yaw)
    wrong = []
    for step in range(round(min(55 / speed, 60))):
        place = complex(*start) + velocity * step / 10
        cart = Obstacle(place.real, place.imag, 1.5, 0.7, yaw)
        scene.world.add(cart)
        scene.run(0.1).world.remove(cart)
        if step >= 8:
            wrong.append(np.abs(scene.tracks[:, 2:4] @ (1, 1j) - velocity).max())
    assert np.percentile(wrong, 90) < 0.35
    assert scene.perception.marks_version <= 2


def clutter(random, count=25):
    places = random.uniform((0.5, 0.5), (11.5, 7.5), (count, 2))
    sizes = random.choice([0.03, 0.1, 0.3, 0.6, 1.5], (count, 2))
    rows = zip(places, sizes, random.uniform(0, 3, count), strict=True)
    return [Obstacle(*place, *size, yaw) for place, size, yaw in rows if abs(place[1] - 4) > 1.2]


def test_clutter_and_a_pose_that_wanders_and_jumps_make_hardly_a_ghost_in_two_minutes():
    ghosts = set()
    for seed in range(12):
        random = np.random.default_rng(seed)
        scene = Scene(pose=(1, 4, 0), wander=0.02, seed=seed)
        scene.perception.set_map(room() if seed % 2 else None)
        scene.world.add(*clutter(random))
        for _ in range(5):
            for _ in scene.scans(2, (1, 0, random.normal())):
                ghosts |= {(seed, track[7]) for track in scene.tracks}
            scene.localizer.offset = tuple(random.normal(0, (0.15, 0.15, 0.04)))
    assert len(ghosts) <= 2


@pytest.mark.parametrize("offset", [(0.3, 0, 0), (0.1, -0.1, 0), (0, 0, 0.1), (2, 1, 0)])
def test_a_jump_of_the_pose_makes_no_ghost(offset):
    scene = Scene(pose=(2, 4, 0))
    scene.world.add(*clutter(np.random.default_rng(0)))
    scene.run(1, (0.5, 0, 0)).localizer.offset = offset
    assert not any(len(scene.tracks) for _ in scene.scans(2, (0.5, 0, 0)))


@pytest.mark.parametrize("legs", [False, True])
def test_in_a_crowd_every_echo_is_shown_or_covered_and_velocities_are_right(legs):
    random = np.random.default_rng(1)
    scene = Scene(Laser(noise=0.0), grid=room(20, 20), pose=(10, 10, 0))
    lanes = [y for y in np.arange(5.8, 14.3, 0.7) if abs(y - 10) > 0.5]
    paths = []
    for y in lanes:
        speed, x = random.choice([-1, 1]) * random.uniform(0.7, 1.5), random.uniform(8, 12)
        paths += [[(0, x + k - 2 * speed, y), (5, x + k + 3 * speed, y)] for k in (-2, 0, 2)]
    scene.walk(*paths, legs=legs)
    wrong = []
    for _ in scene.scans(4):
        angles, ranges = scene.robot.scan()
        hits = (ranges.clip(0, 9) * [np.cos(angles), np.sin(angles)]).T[ranges < 7.8] + 10
        tracks, people = scene.tracks, scene.world.people
        shown = cdist(hits, scene.perception.echoes()).min(axis=1, initial=9) < 1e-6
        assert (shown | (cdist(hits, tracks[:, :2]) <= tracks[:, 4]).any(axis=1)).all()
        nearest = people[cdist(tracks[:, :2], people[:, :2]).argmin(axis=1)]
        wrong += np.hypot(*(tracks[:, 2:4] - nearest[:, 2:4]).T).tolist()
    assert len(wrong) > 40 * 15
    assert np.percentile(wrong, 90) < 0.45


@pytest.mark.parametrize("tracking_range", [0.0, 8.0])
def test_a_users_tracks_replace_ours_and_hide_their_echoes(tracking_range):
    scene = Scene(tracking_range=tracking_range)
    scene.walk([(0, 6, 3), (1, 6, 4), (9, 6, 4)])
    scene.perception.observe_tracks(0, [(6, 3, 0, 1, 0.3)])
    for _ in scene.scans(3):
        scene.perception.observe_tracks(scene.time, scene.world.people * (1, 1, 1, 1, 1.2))
        assert scene.tracks[:, :2] == pytest.approx(scene.world.people[:, :2])
    assert cdist([(6, 4)], scene.perception.echoes()).min() > 1
    assert len(scene.marks) == 0
    # Their tracker dies.
    assert len(scene.run(2.5).tracks) == 0
    assert cdist([(6, 4)], scene.marks).min() < 0.3


def test_a_users_tracks_join_ours():
    scene = Scene()
    scene.walk([(0, 6, 2), (4, 6, 6)])
    scene.run(1).perception.observe_tracks(1, [(9, 1, -1, 0, 0.4)], stamp=0.5)
    assert scene.tracks[:, :2] == pytest.approx(np.array([(6, 3), (8.5, 1)]), abs=0.1)


def test_a_laser_with_dropouts_tracks_a_walker_but_not_a_glint_that_keeps_pace():
    scene = Scene(Laser(dropout=0.05))
    scene.walk([(0, 7, 2), (3, 7, 5.6)])
    assert errors(scene.run(0.6))[1] < 0.4
    glint = Scene(Laser(dropout=0.05))
    glint.walk([(0, 3, 6), (3, 6, 6)], legs=True)
    assert not any(len(glint.tracks) for _ in glint.scans(1.2, (1, 0, 0)))
