"""Map files as savers, editors and people write them."""

import json
import runpy
import struct
import sys
import zlib

import numpy as np
import pytest
from PIL import Image
from PIL import __version__ as pillow_version
from scipy import ndimage

from rtdp_planner import Settings, load_map
from rtdp_planner.errors import MapError
from rtdp_planner.mapping.bundled import DEMO_GOAL, DEMO_START, bundled_map
from rtdp_planner.mapping.terrain import Kind, Terrain

GREYS = np.array([[0, 254, 254], [205, 254, 0]], np.uint8)
CELLS = [[-1, 0, 100], [100, 0, 0]]
CLEAN = """image: map.png
resolution: 0.05
origin: [-1.5, 2.0, 0.0]
negate: 0
occupied_thresh: 0.65
free_thresh: 0.196
"""
needs_ascii_pgm = pytest.mark.skipif(
    tuple(map(int, pillow_version.split(".")[:2])) < (9, 2), reason="ASCII PGM needs Pillow 9.2"
)


def write(folder, text=CLEAN, image=None, name="map.png", **options):
    (Image.fromarray(GREYS) if image is None else image).save(folder / name, **options)
    path = folder / "map.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.replace("map.png", name).encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        "# Halle Süd\n---\n" + CLEAN.replace("\n", "  # note\n\n"),
        CLEAN.replace("0.05", "'0.05'").replace("-1.5", '"-1.5"'),
        CLEAN.replace("0.05", "5e-2").replace("2.0", "2"),
        CLEAN.replace("negate: 0", "negate: False"),
        CLEAN.replace(": 0.", ":\t0."),
        CLEAN.replace("[-1.5, 2.0, 0.0]", "\n- -1.5\n- 2.0\n- 0"),
        CLEAN.replace("map.png", "./map.png"),
        CLEAN + "mode: Trinary\nsaved: {by: 'a tool', on: 2024-01-01}\n",
    ],
)
def test_spellings_of_the_yaml_give_the_same_map(tmp_path, text):
    grid = load_map(write(tmp_path, text))
    assert (grid.data.tolist(), grid.resolution, grid.origin) == (CELLS, 0.05, (-1.5, 2.0, 0.0))


def test_paths_may_have_spaces_accents_and_a_tilde(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    folder = tmp_path / "entrepôt nord"
    folder.mkdir()
    write(folder, name="étage 1.png")
    assert load_map("~/entrepôt nord/map.yaml").data.tolist() == CELLS
    write(folder, CLEAN.replace("map.png", "~/entrepôt nord/map.png"))
    assert load_map(folder / "map.yaml").data.tolist() == CELLS


@pytest.mark.parametrize(
    "mode, suffix",
    [
        *((mode, "png") for mode in ("L", "LA", "P", "RGB", "RGBA")),
        *((mode, "bmp") for mode in ("L", "P", "RGB")),
        *(("L", suffix) for suffix in ("pgm", "gif", "tiff")),
        ("RGB", "ppm"),
    ],
)
def test_image_types_give_the_same_map(tmp_path, mode, suffix):
    path = write(tmp_path, image=Image.fromarray(GREYS).convert(mode), name=f"map.{suffix}")
    assert load_map(path).data.tolist() == CELLS


@pytest.mark.parametrize(
    "content",
    [
        b"P5\n# CREATOR: GIMP\n3 2\n255\n" + GREYS.tobytes(),
        b"P5 3 2 65535\n" + (GREYS.astype(int) * 257).astype(">u2").tobytes(),
        pytest.param(b"P2\r\n3 2\r\n255\r\n0 254 254\r\n205 254 0\r\n", marks=needs_ascii_pgm),
    ],
)
def test_pgm_variants_give_the_same_map(tmp_path, content):
    path = write(tmp_path, name="map.pgm")
    (tmp_path / "map.pgm").write_bytes(content)
    assert load_map(path).data.tolist() == CELLS


def test_16_bit_1_bit_and_jpeg(tmp_path, caplog):
    deep = Image.fromarray(GREYS.astype(np.uint16) * 257)
    assert load_map(write(tmp_path, image=deep)).data.tolist() == CELLS
    shallow = Image.fromarray(GREYS > 0)
    assert load_map(write(tmp_path, image=shallow)).data.tolist() == [[0, 0, 100], [100, 0, 0]]
    blocks = Image.fromarray(GREYS.repeat(8, 0).repeat(8, 1))
    grid = load_map(write(tmp_path, image=blocks, name="map.jpg", quality=95))
    assert grid.data[::8, ::8].tolist() == CELLS
    assert "JPEG" in caplog.text


def test_transparent_pixels_are_unknown_except_in_raw_mode(tmp_path):
    image = Image.fromarray(np.array([[[254, 255], [254, 254], [0, 0]]], np.uint8))
    assert load_map(write(tmp_path, image=image)).data.tolist() == [[0, -1, -1]]
    assert load_map(write(tmp_path, CLEAN + "mode: raw", image)).data.tolist() == [[-1, -1, 0]]
    palette = Image.fromarray(GREYS).convert("P")
    grid = load_map(write(tmp_path, image=palette, transparency=palette.getpixel((0, 0))))
    assert grid.data.tolist() == [[-1, 0, -1], [-1, 0, 0]]


@pytest.mark.parametrize(
    "old, new, expected",
    [
        ("", "", {0: 100, 89: 100, 90: -1, 205: -1, 206: 0, 255: 0}),
        ("negate: 0", "negate: true", {0: 0, 49: 0, 50: -1, 165: -1, 166: 100, 205: 100}),
        ("0.65", "0.6", {102: 100, 103: -1}),
        ("0.196", "0.25", {191: -1, 192: 0, 204: 0, 205: -1, 206: 0}),
        ("0.196", "0.196\nmode: SCALE", {89: 100, 90: 99, 128: 67, 200: 4, 205: 0, 255: 0}),
        ("negate: 0", "negate: 1\nmode: raw", {0: 0, 37: 37, 100: 100, 101: -1, 255: -1}),
    ],
)
def test_greys_follow_map_servers_rules(tmp_path, old, new, expected):
    spectrum = Image.fromarray(np.arange(256).astype(np.uint8)[None])
    cells = load_map(write(tmp_path, CLEAN.replace(old, new), spectrum)).data[0]
    assert {grey: cells[grey] for grey in expected} == expected


def test_surprises_are_logged(tmp_path, caplog):
    load_map(write(tmp_path))
    assert not caplog.text
    load_map(write(tmp_path, CLEAN.replace("0.196", "0.25").replace("0.0]", "1.0]")))
    assert "grey 205" in caplog.text
    assert "AMCL" in caplog.text


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("0.05", "0,05", "resolution is '0,05'.*decimal point"),
        ("[-1.5, 2.0, 0.0]", "[-1,5, 2,0, 0,0]", "origin is .*decimal commas"),
        ("0.05", "-0.05", "resolution is -0.05"),
        ("0.05", ".nan", "resolution is '.nan'"),
        ("0.05", "", "resolution is ''"),
        ("0.196", "0.7", "free_thresh is 0.7 and occupied_thresh 0.65; swap"),
        ("0.65", "65", "from 0 to 1"),
        ("negate: 0", "negate: maybe", "negate is 'maybe'"),
        ("negate: 0", "", "lacks negate"),
        ("negate: 0", "negate: 0\nmode: binary", "mode is 'binary'"),
        ("negate: 0", "negate: 0\nnegate: 1", "line 5 sets 'negate' a second time"),
        ("negate: 0", "  negate: 0", "malformed at line 4"),
        ("map.png", "gone.png", "gone.png.*No such file"),
        ("map.png", ".", "not a regular file"),
        ("map.png", "map.yaml", "not an image"),
        ("map.png", "''", "image is ''"),
        ("0.05", "[" * 33 + "]" * 33, "nested more than 32"),
        ("0.05", "[" * 50_000, "nest"),
        ("0.05", "&a [1]\nb: [*a, *a]", "line 3 has an alias"),
        ("0.05", "0.05 #" + "x" * 300_000, "limit is 262,144"),
        (CLEAN, "", "holds nothing"),
    ],
    ids=lambda text: text[:20],
)
def test_faults_name_the_file_and_the_cause(tmp_path, old, new, message):
    with pytest.raises(MapError, match=f"map.yaml: .*{message}"):
        load_map(write(tmp_path, CLEAN.replace(old, new)))


def test_the_wrong_file_is_named_as_such(tmp_path):
    path = write(tmp_path, ("# Süd\n" + CLEAN).encode("latin-1"))
    with pytest.raises(MapError, match="UTF-8"):
        load_map(path)
    with pytest.raises(MapError, match="give the YAML"):
        load_map(tmp_path / "map.png")
    with pytest.raises(MapError, match="No such file"):
        load_map(tmp_path / "other.yaml")


@pytest.mark.parametrize("name", ["map.png", "map.pgm", "map.bmp", "map.jpg"])
def test_a_truncated_image_is_refused(tmp_path, name):
    noise = np.random.default_rng(0).integers(0, 256, (50, 50), np.uint8)
    path = write(tmp_path, image=Image.fromarray(noise), name=name)
    content = (tmp_path / name).read_bytes()
    for length in (0, 3, 9, 30, len(content) // 2, len(content) - 60):
        (tmp_path / name).write_bytes(content[:length])
        with pytest.raises(MapError, match=f"{name}: it is (truncated|not an image)"):
            load_map(path)


@pytest.mark.parametrize("size", [(13_000, 13_000), (60_000, 60_000), (70_000, 1)])
def test_an_oversized_image_is_refused_from_its_header(tmp_path, size):
    path = write(tmp_path)
    content = bytearray((tmp_path / "map.png").read_bytes())
    content[16:24] = struct.pack(">II", *size)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "map.png").write_bytes(content)
    with pytest.raises(MapError, match="150,000,000"):
        load_map(path)


MOVINGAI = "type octile\nheight 2\nwidth 3\nmap\n@..\n.GT\n"


@pytest.mark.parametrize("text", [MOVINGAI, "\ufeff" + MOVINGAI.replace("\n", "\r\n") + "\r\n"])
def test_movingai_rows_run_from_the_top(tmp_path, text):
    (tmp_path / "a.map").write_bytes(text.encode())
    grid = load_map(tmp_path / "a.map")
    assert (grid.data.tolist(), grid.resolution) == ([[0, 0, 100], [100, 0, 0]], 1.0)


@pytest.mark.parametrize(
    "old, new, message",
    [("type", "", "header"), (".GT", "", "3 x 2"), ("G", "?", "'[?]'"), ("3", "99999", "65,535")],
)
def test_malformed_movingai_is_refused(tmp_path, old, new, message):
    (tmp_path / "a.map").write_text(MOVINGAI.replace(old, new))
    with pytest.raises(MapError, match=message):
        load_map(tmp_path / "a.map")


def test_the_bundled_maps_are_what_their_script_draws(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["draw.py", str(tmp_path)])
    runpy.run_path(str(bundled_map().with_name("draw.py")), run_name="__main__")
    for name, shape in (("small_warehouse", (9, 12)), ("warehouse", (900, 1200))):
        grid = load_map(bundled_map(name))
        assert grid.data.shape == shape
        assert np.array_equal(grid.data, load_map(tmp_path / f"{name}.yaml").data)


def test_the_warehouse_floor_is_connected_and_its_short_cut_is_open():
    terrain = Terrain(load_map(bundled_map()), Settings())
    assert ndimage.label(terrain.kind == Kind.FREE)[1] == 1
    for x, y, *_ in (DEMO_START, DEMO_GOAL, (32.8, 19)):
        assert terrain.kind[terrain.grid.cell_at(x, y)] == Kind.FREE


@pytest.mark.parametrize(
    "name, counts",
    [
        ("nav2_tb3_sandbox/tb3_sandbox.yaml", (7_903, 870, 138_683)),
        ("nav2_depot/depot.yaml", (179_481 - 8_894, 5_947, 8_894)),
        ("nav2_warehouse/warehouse.yaml", (1_422_292, 30_951, 230_801)),
        ("nav2_testmap/testmap.yaml", (71, 29, 0)),
        ("ros1_testmap2/testmap2.yaml", (88, 56, 0)),
        ("aws_warehouse_002/map.yaml", (585_573, 14_173, 1_710_398)),
        ("aws_warehouse_005/map.yaml", (93_698, 3_673, 23_607)),
        ("aws_bookstore/map.yaml", (61_884, 4_954, 80_618)),
        ("tb4_maze/maze.yaml", (313_351, 10_650, 124_229)),
        ("willow/willow-2010-02-18-0.10.yaml", (109_207, 544, 234_377)),
        ("tsudanuma_2_19/map_tsudanuma_2_19.yaml", (453_938 - 311_138, 10_342, 311_138)),
        pytest.param("ueda_cost_raw/cost.yaml", (7_138, 765, 139_553), marks=needs_ascii_pgm),
        ("movingai_warehouse/warehouse-10-20-10-2-1.map", (5_699, 161 * 63 - 5_699, 0)),
        ("movingai_maze/maze-128-128-2.map", (10_858, 128 * 128 - 10_858, 0)),
        ("movingai_random/random-64-64-20.map", (3_270, 64 * 64 - 3_270, 0)),
    ],
)
def test_other_peoples_maps_have_their_known_counts(shared, name, counts):
    cells = load_map(shared / "maps" / name).data
    assert tuple(np.count_nonzero(cells == value) for value in (0, 100, -1)) == counts


def test_an_outdoor_map_keeps_its_unexplored_ground_unknown(shared):
    cells = load_map(shared / "maps/tsukuba/map_tsukuba_nav_2410271328.yaml").data
    assert np.count_nonzero(cells == 100) == 67_693
    assert np.count_nonzero(cells < 0) == pytest.approx(2.83e6, abs=5e3)


def test_nav2s_test_map_is_the_right_way_up(shared):
    grid = load_map(shared / "maps/nav2_testmap/testmap.yaml")
    expected = [[], *[[0, 1, 2, 3, 6, 7, 8]] * 2, [0], [0], *[[0, 6, 7]] * 4, [0]]
    assert [np.flatnonzero(row).tolist() for row in grid.data] == expected
    assert grid.origin == (2, 3, 1)


def test_states_match_an_independent_solvers(shared):
    for trip in json.loads((shared / "reference-2.json").read_text()):
        terrain = Terrain(load_map(shared / "maps" / trip["map"]), Settings(**trip["params"]))
        islands = ndimage.label(terrain.kind == Kind.FREE)[0]
        reachable = np.count_nonzero(islands == islands[terrain.grid.cell_at(*trip["goal"])])
        assert reachable == trip["reachable_states"]


@pytest.mark.parametrize("named", ["/home/robot/a.pgm", "~/gone/a.pgm", r"C:\maps\a.pgm"])
def test_an_image_path_of_another_computer(tmp_path, caplog, named):
    Image.new("L", (20, 10), 254).save(tmp_path / "a.pgm")
    (tmp_path / "a.yaml").write_text(
        f"image: {named}\nresolution: 0.05\norigin: [0, 0, 0]\n"
        "negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n"
    )
    assert load_map(tmp_path / "a.yaml").data.shape == (10, 20)
    assert f"there is no image {named}" in caplog.text
