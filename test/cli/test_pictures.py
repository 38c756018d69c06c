"""Pictures put things where they are, and never cost the user a file."""

import numpy as np
import pytest
from PIL import Image

from rtdp_planner import InputError, OccupancyMap, Settings
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.render.figures import new_figure, save_figure
from rtdp_planner.render.picture import VALUE_COLOURS, MapPanel, save_picture
from rtdp_planner.render.recording import Sampler
from rtdp_planner.render.scene import Scene, Viewport
from rtdp_planner.render.trip_film import COLOURS, Snapshot, save_trip_film


@pytest.mark.parametrize("yaw", [0, 1.0, -2.5])
def test_cells_are_drawn_at_their_place_in_the_map_frame(yaw):
    grid = OccupancyMap([[0, 0, 0], [0, 0, 100]], 0.5, (-3, 7, yaw))
    figure = new_figure(3, 3)
    axes = MapPanel(figure.add_subplot(), Scene(grid), Viewport(grid.box, 100)).axes
    figure.canvas.draw()
    pixels = np.asarray(figure.canvas.buffer_rgba())[::-1]
    for (row, column), value in np.ndenumerate(grid.data):
        x, y = axes.transData.transform(grid.centre(row, column)).astype(int)
        assert (pixels[y, x, :3].max() < 80) == (value == 100)


def test_layers_are_blended_with_the_walls_on_top():
    grid = OccupancyMap([[0, 0, 0, 0, 100]], 1.0)
    panel = MapPanel(new_figure(3, 3).add_subplot(), Scene(grid), Viewport(grid.box, 100))
    panel.show_passage(np.array([[0, 0, 1, 0, 1]], np.float32))
    panel.show_values(np.array([[0, 8, 8, np.nan, 8]], np.float32), 8.0)
    low, high, passed, unsolved, wall = panel.axes.images[0].get_array()[0].tolist()
    assert [low, high] == VALUE_COLOURS([0.0, 1.0], bytes=True).tolist()
    assert passed[0] > 2 * high[0] and unsolved == [255] * 4 and max(wall[:3]) < 80


@pytest.mark.parametrize("title", ["short", "far too long " * 9])
def test_a_png_has_all_of_the_figure_within_an_even_margin(tmp_path, title):
    figure = new_figure(3, 2)
    figure.add_subplot().set_title(title)
    save_figure(figure, tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as image:
        inked = np.asarray(image.convert("L")) < 200
    assert (inked.shape[1] > 6 * figure.dpi) == (len(title) > 9)
    for ink in (inked.any(axis=0), inked.any(axis=1)):
        assert 15 < ink.argmax() < 30 and 15 < ink[::-1].argmax() < 30


def test_a_thin_wall_survives_shrinking():
    cells = np.zeros((101, 103), np.uint8)
    cells[100, :], cells[:, 37] = 4, 4
    pooled = Viewport(Box(0, 101, 0, 103), pixels=21).pool(cells)
    assert pooled.shape == (21, 21)
    assert pooled[20].all() and pooled[:, 7].all()
    assert np.count_nonzero(pooled) == 41


def test_the_view_closes_in_on_a_short_trip():
    grid = OccupancyMap(np.zeros((1000, 1000), np.int8), 0.05)
    values = np.full(grid.data.shape, np.nan, np.float32)
    values[480:520, 480:520] = 1
    assert Scene(grid).view() == grid.box
    assert Scene(grid, values=values, route=[(25, 25), (27, 25)]).view() == Box(460, 540, 460, 561)


def test_a_title_stays_text(tmp_path):
    save_picture(tmp_path / "a.svg", Scene(OccupancyMap([[0]], 1)), r"$\nope$ <script>")
    drawn = (tmp_path / "a.svg").read_text(encoding="utf-8")
    assert "nope" in drawn
    assert "<script>" not in drawn


def test_a_failed_write_keeps_the_old_picture(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    save_figure(new_figure(2, 2), file := tmp_path / "a.svg")
    old = file.read_bytes()
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(InputError, match="No space left"):
        save_figure(new_figure(3, 3), file)
    assert list(tmp_path.iterdir()) == [file] and file.read_bytes() == old


def test_a_long_solve_is_sampled_evenly():
    sampler = Sampler(10)
    for step in range(1000):
        sampler.offer(lambda step=step: step)
    assert sampler.items == list(range(0, 1000, 128))


def test_the_footprint_is_drawn_along_the_route_at_its_headings():
    route = [(1.0, 1.0, 0.0), (4.0, 1.0, 0.0), (4.0, 1.0, np.pi / 2), (4.0, 4.0, np.pi / 2)]
    body = [(0.6, 0.3), (-0.6, 0.3), (-0.6, -0.3), (0.6, -0.3)]
    scene = Scene(OccupancyMap(np.zeros((50, 50), np.int8), 0.1), route=route, footprint=body)
    axes = new_figure(4, 4).add_subplot()
    MapPanel(axes, scene, Viewport(scene.view(), 100))
    first, *between, last = (patch.get_xy()[:4] for patch in axes.patches)
    assert np.allclose(first, np.add(body, (1, 1))) and between
    assert np.allclose(last, [(3.7, 4.6), (3.7, 3.4), (4.3, 3.4), (4.3, 4.6)])


def test_speed_zones_show_their_limits_and_lanes_their_directions():
    terrain = Terrain(OccupancyMap(np.zeros((100, 100), int), 0.1), Settings())
    terrain.set_mask("speed", OccupancyMap([[50, 0, 80]], 2.0, (1, 1, 0)))
    terrain.set_mask("lane", OccupancyMap([[10]], 2.0, (6, 6, np.pi / 2)))  # turned to the north
    axes = new_figure(3, 3).add_subplot()
    MapPanel(axes, Scene.of_terrain(terrain), Viewport(terrain.grid.box, 50))
    labels = {text.get_text(): text.get_position() for text in axes.texts}
    assert labels == {
        "0.25 m/s": pytest.approx((2, 2), abs=0.2),
        "0.1 m/s": pytest.approx((6, 2), abs=0.2),
    }
    (arrows,) = axes.collections
    assert np.allclose(arrows.V, 1) and np.abs(arrows.XY - (5, 7)).max() < 1


@pytest.mark.parametrize("yaw", [0.0, np.pi / 2])
def test_a_film_runs_from_left_to_right_and_is_not_mirrored(tmp_path, yaw):
    """A wall and a person are on the robot's left, and the person walks the robot's way."""
    ahead = np.array([np.cos(yaw), np.sin(yaw)])
    left = ahead[::-1] * (-1, 1)
    cells = np.zeros((200, 200), int)
    cells[130:135] = 100
    grid = OccupancyMap(cells, 0.1, (*(-10 * (ahead + left)), yaw))
    person = (*(1.5 * left), *ahead, 0.25)
    first = Snapshot(0.0, (0, 0, yaw), "a\nb", people=[person], tracks=[(*person, 0.1, 0.1, 7)])
    save_trip_film(tmp_path / "a.gif", grid, [first, Snapshot(9.0, (*ahead, yaw))], 0.3)
    pixels = np.asarray(Image.open(tmp_path / "a.gif").convert("RGB"))[40:-40]

    def middle(colour):
        return np.median(np.argwhere((pixels == list(bytes.fromhex(colour[1:]))).all(axis=2)), 0)

    robot, person = middle(COLOURS["robot"]), middle(COLOURS["person"])
    metre = (robot[0] - person[0]) / 1.5
    assert metre > 20 and abs(person[1] - robot[1]) < 0.2 * metre
    assert robot[0] - middle("#22262e")[0] == pytest.approx(3.25 * metre, rel=0.03)
    assert middle(COLOURS["track and prediction"])[1] - person[1] > metre
