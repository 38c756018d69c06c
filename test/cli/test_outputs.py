"""No output destroys a file, and the product's own files can be written again."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from rtdp_planner import InputError, OccupancyMap, load_map
from rtdp_planner.calibration.calibrate import Calibration
from rtdp_planner.calibration.masks import save_mask
from rtdp_planner.calibration.survey import Estimate
from rtdp_planner.mapping.bundled import bundled_map
from rtdp_planner.mapping.files import map_files
from rtdp_planner.saving import is_own, write_file

TRIP = "small_warehouse --start 0.5 8.5 --goal 11.5 0.5"


def contents(folder="."):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def mask(value, resolution=0.5):
    return OccupancyMap(np.full((3, 4), value), resolution)


def calibration(value):
    return Calibration("grid8", 0.05, Estimate(0.1, 0.01, 900, [], [], []), mask(value), 50.0, 0)


@pytest.fixture
def site(run):
    Image.new("L", (40, 40), 254).save("site.png")
    text = bundled_map().read_text()
    Path("site.yaml").write_text(text.replace("warehouse.png", "site.png"))
    Path("copied.yaml").write_text(text.replace("warehouse.png", "/gone/site.png"))
    Path("robot.yaml").write_text("/**: {ros__parameters: {keepout_mask: site.yaml}}")
    Path("link.png").symlink_to("site.png")
    os.link("site.png", "hard.gif")


@pytest.mark.parametrize(
    "line",
    [
        "inspect site.yaml --png site.png",
        "inspect site.yaml --png link.png",
        "inspect copied.yaml --png ./site.png",
        "inspect small_warehouse -p keepout_mask:=site.yaml --png site.png",
        f"plan {TRIP} --params-file robot.yaml --animate hard.gif",
        f"simulate {TRIP} --params-file robot.yaml --png site.png",
        f"compare {TRIP} --params-file robot.yaml --png site.png",
        "demo --params-file robot.yaml --png site.png",
        "world site.yaml --output site.yaml",
        "world site.yaml --params-file robot.yaml --output robot.yaml",
    ],
)
def test_no_output_replaces_an_input(run, site, line):
    before = contents()
    status, _, error = run(line)
    assert status == 2 and "would replace the input" in error
    assert contents() == before


def test_an_own_picture_is_not_replaced_while_it_is_an_input(run, site):
    Path("site.png").unlink()
    assert run("inspect small_warehouse --png site.png")[0] == 0
    assert "would replace the input" in run("inspect site.yaml --png site.png")[2]


@pytest.mark.parametrize(
    ("line", "name", "read"),
    [
        ("inspect small_warehouse --png", "a.png", lambda name: Image.open(name).verify()),
        ("inspect small_warehouse --png", "a.JPG", lambda name: Image.open(name).load()),
        ("inspect small_warehouse --png", "a.svg", ElementTree.parse),
        ("inspect small_warehouse --png", "a.pdf", open),
        (f"plan {TRIP} -p heuristic:=wave --animate", "a.gif", lambda n: Image.open(n).n_frames),
        ("world small_warehouse -o", "a.sdf", ElementTree.parse),
    ],
)
def test_only_an_unedited_output_is_replaced(run, line, name, read):
    file = Path(name)
    assert run(f"{line} {name}")[0] == run(f"{line} {name}")[0] == 0
    read(name)
    for content in (file.read_bytes() + b"\n", b"the user's own"):
        file.write_bytes(content)
        status, _, error = run(f"{line} {name}")
        assert status == 2 and "edited" in error and contents() == {name: content}


@given(st.binary(min_size=12), st.sampled_from(["png", "gif", "json", "xml"]), st.integers(0))
def test_any_changed_byte_is_noticed(tmp_path_factory, content, form, place):
    file = write_file(tmp_path_factory.mktemp("own") / "file", content, form)
    assert is_own(file)
    edited = bytearray(file.read_bytes())
    edited[place % len(edited)] ^= 1
    file.write_bytes(edited)
    assert not is_own(file)


def test_links_rights_and_special_files_are_kept(tmp_path):
    (file := tmp_path / "empty.json").touch(0o640)
    (link := tmp_path / "link.json").symlink_to(file)
    write_file(link, b'{"a": 1}', "json")
    assert link.is_symlink() and json.loads(file.read_text())["a"] == 1
    assert file.stat().st_mode & 0o777 == 0o640
    os.mkfifo(tmp_path / "pipe")
    for other in (tmp_path / "pipe", tmp_path):
        with pytest.raises(InputError, match="not a regular file"):
            write_file(other, b"{}", "json")


def test_a_name_with_control_characters_stays_text(run, site):
    Path("a\x01<&$x$\x1b.yaml").write_text(Path("site.yaml").read_text())
    assert run("inspect 'a\x01<&$x$\x1b.yaml' --png a.svg")[0] == 0
    ElementTree.parse("a.svg")


def test_calibrating_again_replaces_only_its_own_files(tmp_path):
    calibration(30).save(tmp_path)
    first = map_files(tmp_path / "slip_mask.yaml")[1]
    (tmp_path / "slip_mask.20260915.png").write_bytes(first.read_bytes())
    calibration(40).save(tmp_path)
    assert not first.exists() and len(contents(tmp_path)) == 4
    (tmp_path / "backup.yaml").write_bytes((tmp_path / "slip_mask.yaml").read_bytes())
    calibration(50).save(tmp_path)
    assert load_map(tmp_path / "backup.yaml").data.max() == 40
    assert load_map(tmp_path / "slip_mask.yaml").data.max() == 50


@pytest.mark.parametrize("edited", ["slip.yaml", "slip_mask.yaml", "slip_mask.*.png"])
def test_an_edited_calibration_is_left_whole(tmp_path, edited):
    calibration(30).save(tmp_path)
    (file,) = tmp_path.glob(edited)
    if file.suffix == ".png":
        Image.new("L", (4, 3), 31).save(file)
    else:
        file.write_text(file.read_text().replace("0.1", "0.2"))
    before = contents(tmp_path)
    with pytest.raises(InputError, match="edited"):
        calibration(40).save(tmp_path)
    assert contents(tmp_path) == before


def test_a_mask_replaces_neither_an_input_nor_a_map(site):
    save_mask(mask(30), "own.yaml")
    before = contents()
    for path, inputs in (("site.yaml", []), ("own.yaml", map_files("own.yaml"))):
        with pytest.raises(InputError, match="would replace"):
            save_mask(mask(40), path, inputs)
    assert contents() == before


def test_a_mask_without_a_checksum_is_replaced_only_if_nothing_is_lost(tmp_path):
    file = save_mask(mask(30), tmp_path / "mask.yaml")
    image = map_files(file)[1]
    file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()), sort_keys=False))
    Image.fromarray(np.array(Image.open(image))).save(image)
    assert not is_own(file) and not is_own(image)
    with pytest.raises(InputError, match="edited"):
        save_mask(mask(40, resolution=0.25), file)
    assert load_map(save_mask(mask(40), file)).data.max() == 40 and len(contents(tmp_path)) == 2


def test_a_kill_in_mid_save_leaves_the_old_file_and_the_next_save_tidies_up(tmp_path):
    file = write_file(tmp_path / "a.yaml", b"old: 1\n", "yaml")
    (tmp_path / ".partial-notes.txt").write_text("the user's own")
    script = (
        "import os, sys; from rtdp_planner.saving import write_file; "
        "os.fsync = lambda _: os.kill(os.getpid(), 9); write_file(sys.argv[1], b'new', 'yaml')"
    )
    assert subprocess.run([sys.executable, "-c", script, file]).returncode == -signal.SIGKILL
    assert yaml.safe_load(file.read_text()) == {"old": 1} and len(contents(tmp_path)) == 3
    write_file(file, b"newer: 1\n", "yaml")
    assert set(contents(tmp_path)) == {"a.yaml", ".partial-notes.txt"}
