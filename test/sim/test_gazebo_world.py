"""The SDF that is made from a map, read back without Gazebo."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from sim_scenes import floor

from rtdp_planner.cli.main import main
from rtdp_planner.errors import MapError, SettingsError, StartOccupiedError, StartOutsideMapError
from rtdp_planner.mapping.bundled import DEMO_START, bundled_map
from rtdp_planner.mapping.files import load_map
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.settings import Settings
from rtdp_planner.sim.gazebo import rectangles, world_text

BUNDLED_WORLD = bundled_map().parents[1] / "worlds" / "warehouse.sdf"


def numbers(element, path):
    return np.array(element.find(path).text.split(), float)


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.booleans()))
def test_rectangles_cover_exactly_the_solid_cells(solid):
    covered = np.zeros_like(solid)
    for box in rectangles(solid):
        covered[box.slices] = True
    assert (covered == solid).all()


def test_the_bundled_world_matches_the_bundled_map_cell_for_cell():
    grid, text = load_map(bundled_map()), BUNDLED_WORLD.read_text()
    built = np.zeros((grid.height + 2, grid.width + 2), bool)
    for wall in ElementTree.fromstring(text).iterfind(".//link[@name='walls']/collision"):
        centre, size = numbers(wall, "pose")[:2], numbers(wall, "geometry/box/size")[:2]
        edges = np.array([centre - size / 2, centre + size / 2]) / grid.resolution
        (x0, y0), (x1, y1) = np.rint(edges).astype(int) + 1
        built[y0:y1, x0:x1] = True
    assert (built == np.pad(grid.data != 0, 1, constant_values=True)).all()
    assert "uri" not in text, "nothing may be downloaded"


def test_the_command_writes_the_bundled_world(tmp_path):
    start, path = map(str, DEMO_START), tmp_path / "my site.sdf"
    assert main(["world", str(bundled_map()), "--start", *start, "--output", str(path)]) == 0
    assert path.read_text() == BUNDLED_WORLD.read_text()


def test_without_a_start_the_robot_stands_in_the_open():
    grid = floor(6, 2, (0, 0, 4, 2), origin=(10, 20, 0))
    world = ElementTree.fromstring(world_text(grid, Settings(robot_radius=0.3)))
    assert numbers(world, ".//model[@name='robot']/pose")[:2] == pytest.approx((15, 21), abs=0.05)
    assert numbers(world, ".//collision[@name='body']//radius") == [0.3]


@pytest.mark.parametrize(
    ("start", "radius", "error"),
    [
        ((9, 1), 0.22, StartOutsideMapError),
        ((1.1, 1), 0.22, StartOccupiedError),
        ((2, 1), 0.02, SettingsError),
        (None, 3.0, StartOccupiedError),
    ],
)
def test_refuses_a_robot_that_cannot_be_built_there(start, radius, error):
    with pytest.raises(error):
        world_text(floor(3, 2, (0, 0, 1, 2)), Settings(robot_radius=radius), start)


def test_refuses_more_walls_than_gazebo_can_run():
    data = np.zeros((400, 400), np.int8)
    data[::2, 20::2] = 100
    with pytest.raises(MapError, match="set resolution"):
        world_text(OccupancyMap(data, 0.05), Settings())


def test_stations_are_marked_and_their_names_stay_text(tmp_path):
    point = {"type": "Point", "coordinates": [11.5, 0.5]}
    feature = {"type": "Feature", "properties": {"name": '<a b="$c">&::'}, "geometry": point}
    (tmp_path / "site.json").write_text(json.dumps(feature))
    settings = Settings(site_file=str(tmp_path / "site.json"))
    text = world_text(load_map(bundled_map("small_warehouse")), settings)
    (disc,) = ElementTree.fromstring(text).find(".//model[@name='stations']/link")
    assert (disc.tag, disc.get("name")) == ("visual", '1 <a b="$c">&__')
    assert disc.findtext("pose").startswith("11.5 0.5 ")
