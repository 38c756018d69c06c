"""A mask means what was painted, or is refused with the cause."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFilter

from rtdp_planner import OccupancyMap, Settings, load_map
from rtdp_planner.errors import MapError
from rtdp_planner.mapping.mask_files import load_mask
from rtdp_planner.mapping.masks import check_mask, on_floor

ZONE, LINE = (40, 20, 59, 39), (50, 3, 50, 56)
SCALE = {"mode": "scale", "free_thresh": 0, "occupied_thresh": 1}
RAW = {"mode": "raw"}


def plan():
    """A walled room with unexplored space beside it, a solid pillar and a hollow shelf."""
    image = Image.new("RGBA", (120, 60), (205, 205, 205))
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 99, 59), (254, 254, 254), "black", 2)
    draw.rectangle((10, 10, 21, 21), "black")
    draw.rectangle((70, 10, 89, 29), (205, 205, 205), "black", 1)
    return image


def save(folder, image, name="mask", **keys):
    image.save(folder / f"{name}.png")
    keys = {"negate": 0, "free_thresh": 0.196, "occupied_thresh": 0.65, **keys}
    lines = [f"{key}: {value}" for key, value in keys.items()]
    text = "\n".join([f"image: {name}.png", "resolution: 0.05", "origin: [-1, 2, 0]", *lines])
    (folder / f"{name}.yaml").write_text(text)
    return folder / f"{name}.yaml"


def painted(colour, shape=ZONE):
    image = plan()
    ImageDraw.Draw(image).rectangle(shape, colour)
    return image


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    return load_map(save(tmp_path_factory.mktemp("map"), plan(), "map"))


def grey(level):
    return (level,) * 3


@pytest.mark.parametrize(
    ("name", "colour", "shape", "keys", "cause"),
    [
        ("keepout", "#ed1c24", ZONE, {}, "painted #ed1c24"),
        ("keepout", "orange", LINE, {}, "painted #ffa500"),
        ("keepout", "yellow", ZONE, {}, "painted #ffff00"),
        ("keepout", "red", ZONE, SCALE, "painted #ff0000"),
        ("keepout", grey(128), LINE, {}, "painted grey 128"),
        ("keepout", grey(192), ZONE, {"free_thresh": 0.25}, "painted grey 192"),
        ("keepout", grey(220), ZONE, {}, "painted grey 220"),
        ("keepout", grey(205), ZONE, {}, "zone of unknown cells"),
        ("keepout", (0, 0, 0, 128), ZONE, {}, "half-transparent"),
        ("keepout", "black", ZONE, RAW, "painted grey 0"),
        ("speed", "black", ZONE, SCALE, "is 100 at .* that is 0%"),
        ("speed", "black", LINE, SCALE, "is 100 at .* that is 0%"),
        ("speed", "black", ZONE, {}, "is 100 at"),
        ("speed", grey(60), ZONE, {"mode": "scale"}, "is 100 at"),
        ("speed", grey(128), ZONE, {}, "mode: scale"),
        ("speed", grey(128), ZONE, RAW, "painted grey 128"),
        ("lane", grey(10), ZONE, {}, "mode trinary"),
        ("lane", grey(15), ZONE, RAW, "is 15 at"),
        ("lane", grey(120), ZONE, RAW, "painted grey 120"),
        ("lane", (100, 0, 0), ZONE, RAW, "painted #640000"),
        ("slip", grey(40), ZONE, {}, "mode trinary"),
        ("slip", grey(150), ZONE, RAW, "painted grey 150"),
    ],
)
def test_paint_that_would_be_lost_is_refused(tmp_path, grid, name, colour, shape, keys, cause):
    with pytest.raises(MapError, match=rf"mask\.yaml: the {name} mask .*{cause}"):
        load_mask(name, save(tmp_path, painted(colour, shape), **keys), Settings(), grid)


@pytest.mark.parametrize(
    ("name", "colour", "keys", "value"),
    [
        ("keepout", "black", {}, 100),
        ("keepout", "navy", {}, 100),
        ("keepout", (0, 0, 0, 0), {}, 0),
        ("keepout", grey(127), SCALE, 50),
        ("speed", grey(127), SCALE, 50),
        ("lane", grey(30), RAW, 30),
        ("slip", grey(40), RAW, 40),
    ],
)
def test_paint_on_a_copy_of_the_map_loads(tmp_path, grid, name, colour, keys, value):
    mask = load_mask(name, save(tmp_path, painted(colour), **keys), Settings(), grid)
    assert (mask.data[20:40, 40:60] == value).all()


def test_soft_edges_and_an_older_map_are_not_paint(tmp_path, grid):
    soft = painted("black").filter(ImageFilter.GaussianBlur(0.8))
    assert load_mask("keepout", save(tmp_path, soft), Settings(), grid).data[30, 50] == 100
    older = painted(grey(205), (93, 0, 119, 59))
    load_mask("keepout", save(tmp_path, older), Settings(), grid)
    older = painted(grey(127))
    ImageDraw.Draw(older).rectangle((10, 35, 30, 50), None, "black", 2)
    load_mask("speed", save(tmp_path, older, **SCALE), Settings(), grid)


@given(st.tuples(*[st.integers(0, 240)] * 3))
def test_a_keepout_zone_of_any_colour_is_kept_out_of_or_refused(tmp_path_factory, grid, colour):
    path = save(tmp_path_factory.mktemp("mask"), painted(colour))
    try:
        mask = load_mask("keepout", path, Settings(), grid)
    except MapError:
        assert max(colour) > 80
    else:
        assert (mask.data[20:40, 40:60] == 100).all()


@pytest.mark.parametrize(
    ("name", "colour", "keys"),
    [("keepout", "orange", {}), ("speed", grey(128), {}), ("speed", "black", SCALE)],
)
def test_a_topic_shows_the_same_faults(tmp_path, grid, name, colour, keys):
    with pytest.raises(MapError, match=f"the {name} mask"):
        check_mask(name, load_map(save(tmp_path, painted(colour), **keys)), Settings(), grid)


def test_a_topic_whose_only_zone_covers_most_of_the_floor(tmp_path, grid):
    mask = load_map(save(tmp_path, painted(grey(128), (25, 2, 97, 57))))
    with pytest.raises(MapError, match="zone of unknown cells"):
        check_mask("speed", mask, Settings(), grid)


def test_unknown_may_be_the_background_of_a_topic(grid):
    data = np.full(grid.data.shape, -1)
    data[20:40, 40:50], data[20:40, 50:60] = 100, 0
    check_mask("keepout", replace(grid, data=data), Settings(), grid)


def test_a_speed_mask_of_only_walls_loads_with_or_without_the_map(grid):
    walls = np.where(grid.data == 100, 100, 0)
    walls[5:-5, 5:-25] = 0
    for under in (grid, None):
        check_mask("speed", replace(grid, data=walls), Settings(), under)


def test_absolute_limits_need_their_own_base(grid):
    zone, absolute = OccupancyMap([[90]], 1.0, (1, 3, 0)), Settings(speed_mask_type="absolute")
    with pytest.raises(MapError, match="speed_mask_base is 100 m/s"):
        check_mask("speed", zone, absolute)
    with pytest.raises(MapError, match="that is 90 m/s"):
        check_mask("speed", zone, replace(absolute, speed_mask_base=0, speed_mask_multiplier=1))
    right = replace(absolute, speed_mask_base=1.0, speed_mask_multiplier=-0.01)
    check_mask("speed", zone, right, grid)


def test_the_floor_under_a_turned_mask(grid):
    mask = OccupancyMap(np.zeros((40, 50), int), 0.13, (0.5, 0.7, 0.4))
    cells = [grid.cell_at(*mask.centre(*cell)) for cell in np.ndindex(40, 50)]
    expected = [cell is not None and grid.data[cell] == 0 for cell in cells]
    assert 300 < sum(expected) < 1700
    assert np.count_nonzero(on_floor(mask, grid).ravel() != expected) <= 2


@pytest.mark.parametrize(
    ("site", "keepout", "speed"),
    [
        ("nav2_depot/depot", "depot_keepout", "depot_speed"),
        ("nav2_warehouse/warehouse", "warehouse_keepout", "warehouse_speed"),
        ("nav2_tb3_sandbox/tb3_sandbox", "keepout_mask", "speed_mask"),
    ],
)
def test_the_masks_of_nav2_load(shared, site, keepout, speed):
    path = shared / "maps" / f"{site}.yaml"
    grid = load_map(path)
    unknown_is_free = replace(grid, data=grid.data.clip(0))  # as map_server may publish it
    for name, stem in (("keepout", keepout), ("speed", speed)):
        for under in (grid, unknown_is_free, None):
            mask = load_mask(name, path.with_stem(stem), Settings(), under)
            assert np.array_equal(mask.data, load_map(path.with_stem(stem)).data)
