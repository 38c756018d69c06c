"""Site files as users save them, and the masks that their zones become."""

import json
import math
import time
from pathlib import Path

import numpy as np
import pytest
from shapely.geometry import Polygon

from rtdp_planner.errors import MapError, PoseError
from rtdp_planner.mapping import masks, site_json
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.mapping.site import load_site
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.settings import Settings

STORED = Path(__file__).parent / "stored" / "site-1.geojson"
CLEAN = json.dumps(json.loads(STORED.read_bytes()), ensure_ascii=False)
FLOOR = OccupancyMap(np.zeros((9, 12), np.int8), 1.0)
RADII = (2.5, 4.0), (1.0, 1.7)
POINT = Settings(robot_radius=0.0, clearance_weight=0.0)


@pytest.fixture
def load(tmp_path):
    def load(content):
        if isinstance(content, list):
            content = json.dumps({"type": "FeatureCollection", "features": content})
        path = tmp_path / "site.geojson"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_site(path)

    return load


def zone(kind, *rings, **properties):
    geometry = {"type": "Polygon", "coordinates": [np.asarray(ring).tolist() for ring in rings]}
    return {"type": "Feature", "properties": {"kind": kind, **properties}, "geometry": geometry}


def box(x0, y0, x1, y1):
    return [(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)]


def terrain_of(site, grid=FLOOR, settings=POINT, **painted):
    terrain = Terrain(grid, settings)
    for name, mask in site.masks(grid, painted, settings).items():
        terrain.set_mask(name, mask)
    return terrain


def meaning(site):
    terrain = terrain_of(site)
    arrays = terrain.kind, terrain.speed_limits(), terrain.lanes, terrain.slip
    return dict(site.stations), [array.tolist() for array in arrays]


def test_a_version_1_file_opens_whole():
    site = load_site(STORED)
    terrain = terrain_of(site)
    assert site.stations == {"dock": (0.5, 8.5, 1.5), "Bühne 2": (11.5, 0.5)}
    assert np.count_nonzero(terrain.kind) == 8 and not terrain.kind[2, 2]
    assert np.argwhere(terrain.speed_limits() == 0.25).tolist() == [[0, 5], [0, 8]]
    assert np.argwhere(terrain.lanes == 0b11100000).tolist() == [[6, 4], [7, 4]]
    assert np.argwhere(terrain.slip == np.float32(0.4)).tolist() == [[4, 9], [4, 10]]


def test_a_name_gives_its_pose_or_the_near_matches():
    site = load_site(STORED)
    assert site.pose("Bu\u0308hne 2") == (11.5, 0.5) and site.pose([1, 2]) == [1, 2]
    with pytest.raises(PoseError, match="no station 'Dokc'; if you mean 'dock'"):
        site.pose("Dokc")


CRS = '"crs": {"type": "name", "properties": {"name": "urn:ogc:def:crs:OGC:1.3:CRS84"}}'
HARMLESS = [
    ('"version": 1, ', ""),
    ('"version": 1', f'"version": "1", "name": "layer", "xy_coordinate_resolution": 1e-3, {CRS}'),
    ('"kind": "keepout"', '"fid": 3, "Kind": " Keepout", "yaw": null, "slip": "", "owner": null'),
    ('"kind": "speed"', '"kind": "speed", "fill-opacity": 0.5, "stroke": "#555", "_by": "[[{"'),
    ('"kind": "station", ', ""),
    ('"one_way"', '"One-way"'),
    ('"north"', '"90°"'),
    ('"north"', "1.57"),
    ("0.25", '"0.25"'),
    ('"slip": 0.4', '"slip": 0.4, "slip": 0.4'),
    ("[0.5, 8.5]", '["0.5", "8.5", 3]'),
    ('"Point", "coordinates": [11.5, 0.5]', '"MultiPoint", "coordinates": [[11.5, 0.5]]'),
    ("[4, 1], [4, 4], [1, 4], [1, 1]", "[1, 4, 0], [4, 4], [4, 4], [4, 1]"),
    ('{"type": "FeatureC', '\ufeff\r\n{"type": "FeatureC'),
]


@pytest.mark.parametrize(("old", "new"), HARMLESS)
def test_what_editors_write_changes_nothing(load, old, new):
    assert old in CLEAN
    assert meaning(load(CLEAN.replace(old, new))) == meaning(load(CLEAN))


def test_other_encodings(load):
    assert meaning(load(CLEAN.encode("utf-16"))) == meaning(load(CLEAN))
    with pytest.raises(MapError, match="not UTF-8"):
        load(CLEAN.encode("latin-1"))


FAULTS = [
    ('"version": 1', '"version": 2', "version '2'.*upgrade"),
    ('"version": 1', '"verison": 2', "'verison'; if you mean 'version'"),
    ('"keepout"', '"keep_out"', r"feature 3 \('pit'\).*if you mean 'keepout'"),
    ('"kind": "keepout", ', "", "'pit'.*no 'kind'"),
    ('"yaw"', '"yawn"', "'dock'.*no property 'yawn'; if you mean 'yaw'"),
    ('"yaw": 1.5', '"yaw": 90', "'dock'.*radians"),
    ('"yaw": 1.5', '"yaw": NaN', "'dock'.*yaw is nan"),
    ('"yaw": 1.5', '"yaw": true', "'dock'.*yaw is True"),
    ('"yaw": 1.5', '"yaw": 1.5, "Yaw": 0', "'dock'.*'Yaw' twice"),
    (', "yaw": 1.5}', '}, "yaw": 1.5', "'dock'.*outside its properties"),
    ('"name": "pit"', '"name": "pit", "max_speed": 1', "'pit'.*for the kind speed"),
    ("0.25", "null", "feature 4: it lacks max_speed"),
    ("0.25", '"0,25"', "feature 4.*decimal point"),
    ("0.25", "0", "feature 4.*0.01 to 10"),
    ("0.4", "40", "feature 6.*40%"),
    ("Bühne 2", "dock", r"feature 2 \('dock'\).*earlier station"),
    ('"Bühne 2"', "null", "feature 2.*no name"),
    ("Bühne 2", "a\\u001b[2J", r"feature 2.*\\x1b.*one line"),
    ("Bühne 2", "\\ud800", "feature 2.*one line"),
    ("[0.5, 8.5]", "[0.5]", "'dock'.*position"),
    ("[0.5, 8.5]", "[0.5, 1e999]", "'dock'.*finite"),
    ("[0.5, 8.5]", f"[0.5, {'9' * 5000}]", "'dock'.*finite"),
    ("[4, 1], [4, 4], [1, 4]", "[4, 4], [4, 1], [1, 4]", "'pit'.*Self-intersection"),
    ("[[4, 6], [5, 6], [5, 8], [4, 8], [4, 6]]", "[[4, 6], [5, 6], [4, 6]]", "feature 5.*few"),
    ('"Polygon"', '"LineString"', "'pit'.*LineString.*as a Polygon"),
    ('{"type": "Point", "coordinates": [0.5, 8.5]}', "null", "'dock'.*geometry"),
    ('"FeatureCollection"', '"Topology"', "give a FeatureCollection"),
    ("8.5]", "8.5,]", "malformed at line 1"),
]


@pytest.mark.parametrize(("old", "new", "message"), FAULTS, ids=[row[2] for row in FAULTS])
def test_a_bad_feature_is_refused_by_name(load, old, new, message):
    assert old in CLEAN
    with pytest.raises(MapError, match=f"site.geojson: .*{message}"):
        load(CLEAN.replace(old, new))


def test_any_value_in_any_place_gives_a_site_or_a_map_error(load):
    rng, strays = np.random.default_rng(0), [None, True, -1, 1e300, "x", [], [[]], {}, {"a": [1]}]
    for _ in range(400):
        content = parent = json.loads(CLEAN)
        while True:
            keys = list(parent) if isinstance(parent, dict) else range(len(parent))
            key = "features" if parent is content else keys[rng.integers(len(keys))]
            if not isinstance(parent[key], (dict, list)) or rng.random() < 0.2:
                break
            parent = parent[key]
        parent[key] = strays[rng.integers(len(strays))]
        try:
            load(json.dumps(content)).masks(FLOOR, {}, POINT)
        except MapError as error:
            assert "; " in str(error)


def test_other_units_than_metres_are_named(load):
    with pytest.raises(MapError, match="longitude and latitude"):
        load([zone("keepout", box(8.5401, 4.3769, 8.5409, 4.3774))])
    with pytest.raises(MapError, match=r"off the map.*projection"):
        terrain_of(load([zone("keepout", box(465e3, 5247e3, 465e3 + 9, 5247e3 + 9))]))


def test_one_zone_off_the_map_is_named(load, caplog):
    terrain_of(load([zone("keepout", box(x, 1, x + 1, 2), name=f"at {x}") for x in (1, 50)]))
    assert "'at 50'" in caplog.text and "'at 1'" not in caplog.text


def test_input_past_a_limit_is_refused_quickly(load):
    ring = np.zeros((site_json.MAX_VERTICES + 1, 2))
    for content, message in (
        (" " * (site_json.MAX_BYTES + 1), "bytes"),
        ("[" * 1_000_000, "nested"),
        ("[" + "[]," * 2_000_000 + "[]]", "lists and objects"),
        ([{}] * (site_json.MAX_FEATURES + 1), "10,001 features"),
        (json.dumps(zone("keepout", ring)), "past 100,000 vertices"),
        (json.dumps(zone("keepout", ring[:2001])), "2,001 vertices"),
    ):
        began = time.process_time()
        with pytest.raises(MapError, match=message):
            load(content)
        assert time.process_time() - began < 2


@pytest.mark.parametrize("seed", range(12))
def test_a_keepout_takes_exactly_the_cells_that_it_overlaps(load, seed):
    rng = np.random.default_rng(seed)
    grid = OccupancyMap(np.zeros((14, 17), np.int8), 0.7, (3.0, -2.0, rng.uniform(-3, 3) * seed))
    turns = (np.arange(9) + rng.random(9)) * math.tau / 9
    rays = np.column_stack([np.cos(turns), np.sin(turns)])
    features, shapes = [], []
    for squash in (1.0, 1.0, 1e-3):
        centre = grid.to_world(*rng.uniform(0, 14, 2))
        rings = [centre + rays * rng.uniform(*radii, (9, 1)) * (1, squash) for radii in RADII]
        features.append(zone("keepout", *rings))
        shapes.append(Polygon(rings[0], rings[1:]))
    blocked = terrain_of(load(features), grid).kind > 0
    for row, column in np.ndindex(blocked.shape):
        cell = Polygon([grid.to_world(*corner) for corner in box(column, row, column + 1, row + 1)])
        assert blocked[row, column] == any(shape.intersects(cell) for shape in shapes)
    assert 20 < blocked.sum() < 200


@pytest.mark.parametrize("resolution", [0.0, 0.25, 3.0])
def test_a_keepout_thinner_than_a_cell_blocks_at_any_resolution(load, resolution):
    site = load([zone("keepout", box(5.1, -1, 5.101, 20))])
    terrain = terrain_of(site, settings=Settings(robot_radius=0.0, resolution=resolution))
    assert (np.count_nonzero(terrain.kind, axis=1) == 1).all()


@pytest.mark.parametrize(
    "scale",
    [
        {},
        {"speed_mask_base": 0.0, "speed_mask_multiplier": 1.0},
        {"speed_mask_type": "absolute", "speed_mask_base": 1.0, "speed_mask_multiplier": -0.01},
    ],
)
def test_the_stricter_of_zones_and_paint_wins(load, scale):
    settings = Settings(max_speed=1.0, **scale)
    features = [
        zone("speed", box(x, 0, x + 3, 1), max_speed=limit)
        for x, limit in ((0, 0.3), (2, 0.707), (7, 4.0))
    ] + [zone("slippery", box(x, 0, x + 3, 1), slip=slip) for x, slip in ((0, 0.7), (2, 0.3))]
    paint = OccupancyMap(np.array([[50, 0, 0, 50, 50]]), 1.0, (1.0, 0.0, 0.0))
    for order in (features, features[::-1]):
        terrain = terrain_of(load(order), settings=settings, speed=paint, slip=paint)
        limits = [0.3, 0.3, 0.3, 0.7, 0.5, 0.5, math.inf, math.inf]
        assert terrain.speed_limits()[0, :8] == pytest.approx(limits)
        assert terrain.slip[0, :7] == pytest.approx([0.7, 0.7, 0.7, 0.3, 0.5, 0.5, 0.2])


def test_a_limit_that_a_mask_cannot_hold_is_refused(load):
    site = load([zone("speed", box(0, 0, 1, 1), max_speed=0.01, name="crawl")])
    with pytest.raises(MapError, match=r"'crawl'.*0\.02"):
        site.masks(FLOOR, {}, Settings(max_speed=2.0))


def test_overlapping_lanes_forbid_what_either_does_and_neighbours_do_not(load):
    east, north, west = masks.forbidden_moves(0.0)[[10, 30, 50]]
    site = load(
        [
            zone("one_way", box(0, 0, 9, 1.7), direction="east"),
            zone("one_way", box(0, 1.7, 9, 3), direction="west"),
            zone("one_way", box(4, 0, 5, 1), direction="north"),
            zone("one_way", box(0, 5.1, 9, 5.2), direction="west"),
        ]
    )
    turned_east = OccupancyMap(np.array([[10]]), 1.0, (7.0, 0.0, math.pi / 2))
    lanes = terrain_of(site, lane=turned_east).lanes
    assert lanes[:6, 0].tolist() == [east, east, west, 0, 0, west]
    assert lanes[0, 3:8].tolist() == [east, east | north, east, east | north, east]


def test_a_lane_keeps_its_direction_on_a_turned_map(load):
    grid = OccupancyMap(FLOOR.data, 1.0, (0.0, 0.0, math.pi / 2))
    lanes = terrain_of(load([zone("one_way", box(-3, 0, 0, 3), direction="north")]), grid).lanes
    assert (lanes[:3, :3] == masks.forbidden_moves(0.0)[10]).all()
