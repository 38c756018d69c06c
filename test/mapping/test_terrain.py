"""Terrain against the definition, worked out cell by cell, and edits against a fresh build."""

import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from rtdp_planner import OccupancyMap, Settings
from rtdp_planner.errors import MapError, SettingsError
from rtdp_planner.mapping import terrain as terrain_module
from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mapping.terrain import Kind, Terrain

seeds = st.integers(0, 2**32)


def floor(height=41, width=41, resolution=0.05, origin=(0, 0, 0)):
    return OccupancyMap(np.zeros((height, width), np.int8), resolution, origin)


def speckle(random, values, shape=None, resolution=0.1, origin=(0, 0, 0), density=0.04):
    shape = shape or tuple(random.integers(1, 40, 2))
    data = np.where(random.random(shape) < density, random.choice(values, shape), 0)
    return OccupancyMap(data, resolution, origin)


def specks_of(grid):
    patches, count = ndimage.label(grid.data < 0, np.ones((3, 3)))
    walls = ndimage.maximum_filter(grid.data >= 65, 3, mode="constant", cval=True)
    small = np.bincount(patches.ravel(), minlength=count + 1) * grid.resolution**2 <= 0.01 + 1e-9
    return (patches > 0) & small[patches] & ~np.isin(patches, patches[walls])


def metres_to(squares, size, u, v):
    """From points to the nearest flagged square or the map's edge, in the grid's own frame."""
    rows, columns = np.nonzero(np.pad(squares, 1, constant_values=True))
    east = (np.abs(np.asarray(u)[..., None] - (columns - 0.5) * size) - size / 2).clip(0)
    north = (np.abs(np.asarray(v)[..., None] - (rows - 0.5) * size) - size / 2).clip(0)
    return np.hypot(east, north).min(axis=-1)


def centres(terrain):
    return (np.indices(terrain.kind.shape)[::-1] + 0.5) * terrain.grid.resolution


@given(seeds, st.integers(0, 60), st.sampled_from([2, 3, 5, 10]), st.booleans(), st.booleans())
def test_cells_within_the_radius_of_a_square_are_blocked(seed, cm, cell_cm, allow_unknown, narrow):
    random = np.random.default_rng(seed)
    grid = speckle(random, [-1, -1, -1, 100], density=random.choice([0.01, 0.2]))
    number = np.float32 if narrow else float
    grid = replace(grid, resolution=float(number(cell_cm / 100)))
    chosen = Settings(robot_radius=float(number(cm / 100)), allow_unknown=allow_unknown)
    terrain, radius = Terrain(grid, chosen), cm / 100
    costly = (grid.data == 100) | ((grid.data < 0) & (not allow_unknown))
    metres = metres_to(costly & ~specks_of(grid), cell_cm / 100, *centres(terrain))
    blocked = metres <= radius + 1e-9
    assert np.array_equal(terrain.kind != Kind.FREE, blocked)
    assert np.array_equal(np.isinf(terrain.weight), blocked)

    beyond = metres_to(costly, cell_cm / 100, *centres(terrain)) - radius
    nearness = np.clip(1 - beyond / chosen.clearance_distance, 0, 1)
    assert terrain.weight[~blocked] == pytest.approx((1 + nearness**2)[~blocked], rel=1e-5)
    exact = metres <= radius + chosen.clearance_distance
    clearance = terrain.clearance(grid.box)
    assert clearance[exact] == pytest.approx(metres[exact], rel=1e-6)
    assert (clearance <= metres * (1 + 1e-6)).all()


@given(seeds, st.floats(0.03, 0.45), st.floats(0.0, 0.4), st.sampled_from(["map", "scan", "zone"]))
def test_at_any_resolution_moves_keep_the_radius_and_little_more(seed, size, radius, source):
    grid = speckle(np.random.default_rng(seed), [100], (30, 40), 0.05, density=0.004)
    terrain = Terrain(
        grid if source == "map" else floor(30, 40), Settings(resolution=size, robot_radius=radius)
    )
    if source == "scan" and size >= 0.05:
        terrain.set_obstacles(np.column_stack(grid.centre(*np.nonzero(grid.data))))
    elif source != "map":
        terrain.set_mask("keepout", grid)
    (u, v), free = centres(terrain), terrain.kind == Kind.FREE
    slack = 1.5 * size if size < 0.05 else 0.0
    roomy = (
        metres_to(grid.data > 0, 0.05, u, v)
        > math.hypot(max(radius, size / 2), size / 2) + slack + 1e-5
    )
    assert free[roomy & (u < 2.0) & (v < 1.5)].all()
    for share in np.linspace(0, size, 5):
        for east, north, both in (
            (share, 0, free[:, :-1] & free[:, 1:]),
            (0, share, free[:-1] & free[1:]),
        ):
            rows, columns = np.nonzero(both)
            gaps = metres_to(grid.data > 0, 0.05, u[rows, columns] + east, v[rows, columns] + north)
            assert (gaps > radius - 1e-3 * size).all()


@pytest.mark.parametrize("resolution", [0.0, 0.2, 0.025])
def test_an_edit_far_along_a_patch_makes_or_unmakes_a_speck(resolution):
    terrain = Terrain(floor(), Settings(resolution=resolution))
    terrain.patch_map(20, 16, [[-1] * 4])
    assert not terrain.kind[terrain.grid.cell_at(0.81, 1.01)]
    assert terrain.weight[terrain.grid.cell_at(0.81, 1.01)] == 2.0
    for value in (-1, 100):
        terrain.patch_map(21, 20, [[value]])
        assert terrain.kind[terrain.grid.cell_at(0.81, 1.01)] == Kind.UNKNOWN
        terrain.patch_map(21, 20, [[0]])
        assert not terrain.kind[terrain.grid.cell_at(0.81, 1.01)]


def test_the_weight_is_exactly_one_in_the_open():
    terrain = Terrain(floor(), Settings(robot_radius=0.2, clearance_weight=3))
    across = terrain.weight[20, :21]
    assert np.isinf(across[:4]).all()
    assert across[4] == pytest.approx(1 + 3 * 0.95**2)
    assert (np.diff(across[4:15]) < 0).all()
    assert (across[14:] == 1).all()


def test_kinds_name_the_cause():
    grid = floor()
    grid.data[20, [10, 20, 30, 35]] = 100, -1, 65, 64
    grid.data[20:25, 20] = -1
    kinds = Terrain(grid, Settings(robot_radius=0.05)).kind[20]
    expected = [Kind.OCCUPIED, Kind.INFLATED, Kind.FREE, Kind.UNKNOWN, Kind.OCCUPIED, Kind.FREE]
    assert kinds[[10, 11, 12, 20, 30, 35]].tolist() == expected


def test_clearance_is_zero_off_the_map():
    clearance = Terrain(floor(), Settings()).clearance(Box(20, 21, -2, 2))
    assert clearance[0] == pytest.approx([0, 0, 0.025, 0.075])


@given(seeds, st.floats(0.04, 0.7))
def test_another_resolution_never_opens_a_wall(seed, resolution):
    random = np.random.default_rng(seed)
    grid = speckle(random, [-1, 100], origin=(1, -2, random.uniform(-3, 3)))
    terrain = Terrain(grid, Settings(resolution=resolution, robot_radius=0))
    rows, columns = np.nonzero(grid.data * ~specks_of(grid))
    for down, across in ((0.02, 0.02), (0.02, 0.98), (0.5, 0.5), (0.98, 0.02), (0.98, 0.98)):
        points = np.column_stack(grid.to_world(columns + across, rows + down))
        assert (terrain.kind.ravel()[terrain.grid.cells_under(points)] >= Kind.UNKNOWN).all()


def test_coarsening_closes_only_the_cells_that_a_wall_touches():
    grid = floor(4, 7)
    grid.data[0, 2:4] = -1, 100
    grid.data[3, 0] = -1
    coarse = Terrain(grid, Settings(resolution=0.1)).grid
    assert coarse.data.tolist() == [[0, 100, 0, 100], [-1, 0, 0, 100]]  # The last overhangs.


def test_a_callers_array_can_be_edited_and_sent_again():
    grid = floor()
    terrain = Terrain(grid, Settings(robot_radius=0.1, clearance_weight=0))
    grid.data[20, 20] = 100
    assert terrain.kind[20, 20] == Kind.FREE
    assert terrain.update_map(grid) == Box(18, 23, 18, 23)
    assert terrain.update_map(grid) is None
    assert terrain.patch_map(20, 20, [[0]]) == Box(18, 23, 18, 23)
    assert grid.data[20, 20] == 100


def arrays(terrain):
    return [terrain.kind, terrain.weight, terrain.slip, terrain.lanes]


class Site:
    """Makes random edits to a terrain, and remembers their sum."""

    def __init__(self, random):
        self.random, self.layers, self.points = random, {}, []
        self.grid = self.new_map()
        self.settings = self.new_settings()
        self.terrain = Terrain(self.grid, self.settings)

    def new_map(self):
        origin = (*self.random.uniform(-1, 0, 2), self.random.choice([0, 0.4]))
        size = self.random.choice([0.05, 0.1])
        return speckle(self.random, [-1, 50, 100], None, size, origin, density=0.01)

    def new_settings(self):
        pick = self.random.choice
        return Settings(
            robot_radius=pick([0, 0.1, 0.25]),
            clearance_weight=pick([0, 2.0]),
            clearance_distance=pick([0, 0.3]),
            resolution=pick([0, 0, 0.07, 0.2, 0.25]),
            allow_unknown=bool(pick(2)),
        )

    def new_layer(self, values):
        random = self.random
        if random.random() < 0.2:
            return None
        if random.random() < 0.5:
            return speckle(random, values, *self.grid.geometry)
        origin = (*random.uniform(-2, 3, 2), random.choice([0, random.uniform(-4, 4)]))
        return speckle(random, values, None, random.choice([0.04, 0.1, 0.3]), origin)

    def edit(self):
        random, terrain = self.random, self.terrain
        name = random.choice(["patch", "map", "resize", "scan", "scan", "costmap", "mask", "mask"])
        if name in ("patch", "map"):
            row, column = random.integers(self.grid.data.shape)
            data = self.grid.data.copy()
            patch = data[row : row + 5, column : column + 5]
            patch[:] = random.choice([-1, 0, 0, 0, 0, 0, 0, random.choice([0, 100])], patch.shape)
            self.grid = replace(self.grid, data=data)
            if name == "patch":
                return terrain.patch_map(row, column, patch)
            return terrain.update_map(self.grid)
        if name == "resize":
            self.grid = self.new_map()
            return terrain.update_map(self.grid)
        if name == "scan":
            self.points = [*self.points[::2], *random.uniform(-1, 4, (random.integers(6), 2))]
            return terrain.set_obstacles(self.points)
        if name == "costmap":
            self.layers[name] = self.new_layer([-1, 1, 98, 99, 100])
            return terrain.set_costmap(self.layers[name])
        name = random.choice(["keepout", "speed", "lane", "slip"])
        self.layers[name] = self.new_layer([-1, 10, 50, 80 if name in ("lane", "speed") else 100])
        return terrain.set_mask(name, self.layers[name])

    def fresh(self):
        """Built in one piece: `with_settings` paints the whole map from the layers."""
        terrain = Terrain(self.grid, self.settings)
        terrain.set_obstacles(self.points)
        for name, layer in self.layers.items():
            terrain.set_costmap(layer) if name == "costmap" else terrain.set_mask(name, layer)
        return terrain.with_settings(self.settings)


@settings(max_examples=150)
@given(seeds)
def test_any_edits_equal_a_fresh_terrain_and_stay_in_their_box(seed):
    site = Site(np.random.default_rng(seed))
    for step in range(12):
        if step == 6:
            site.settings = site.new_settings()
            site.terrain = site.terrain.with_settings(site.settings)
        before = arrays(site.terrain)
        copies = [None if array is None else array.copy() for array in before]
        box = site.edit()
        for old, copy, new, fresh in zip(
            before, copies, arrays(site.terrain), arrays(site.fresh()), strict=True
        ):
            assert np.array_equal(new, fresh)
            if new is not old:
                assert box == site.terrain.grid.box
            elif new is not None:
                assert new.flags.c_contiguous
                changed = new != copy
                if box:
                    changed[box.slices] = False
                assert not changed.any()
        assert np.array_equal(site.terrain.kind == Kind.FREE, np.isfinite(site.terrain.weight))
        assert (site.terrain.weight >= 1).all()


def test_strips_and_scattered_obstacles_leave_no_seams(monkeypatch):
    random = np.random.default_rng(0)
    grid = speckle(random, [100], (300, 400), density=0.001)
    points = random.uniform(0, 30, (12, 2))
    marked = replace(grid, data=grid.data.copy())
    marked.data.ravel()[grid.cells_under(points)] = 100
    whole = Terrain(marked, Settings())
    monkeypatch.setattr(terrain_module, "_WINDOW_CELLS", 1)
    pieces = Terrain(grid, Settings())
    pieces.set_obstacles(points)
    assert np.array_equal(pieces.weight, whole.weight)
    assert np.array_equal(pieces.kind, whole.kind)


@pytest.mark.parametrize(
    "edit, message",
    [
        (lambda t: t.patch_map(-1, 0, [[100]]), "row -1"),
        (lambda t: t.patch_map(40, 40, [[100, 100]]), "leaves the 41 x 41 map"),
        (lambda t: t.patch_map(20, 20, [[100, 101]]), "is 101"),
        (lambda t: t.patch_map(20, 20, [100]), "2-D"),
        (lambda t: t.set_obstacles([(1, 1), (math.nan, 1)]), "nan"),
        (lambda t: t.set_obstacles([1, 1, 1]), "rows of x, y"),
        (lambda t: t.set_mask("lanes", floor()), "no mask 'lanes'"),
        (lambda t: t.set_mask("lane", OccupancyMap([[0, 15]], 1)), r"15 at \(1.50, 0.50\)"),
        (lambda t: t.update_map("site.yaml"), "is a str; give an OccupancyMap"),
        (lambda t: t.update_map(floor(resolution=0.001)), "over 512 cells"),
    ],
)
def test_a_refused_edit_changes_nothing(edit, message):
    terrain = Terrain(floor(), Settings())
    with pytest.raises((MapError, SettingsError), match=message):
        edit(terrain)
    for kept in (terrain, terrain.with_settings(Settings())):
        assert np.array_equal(kept.weight, Terrain(floor(), Settings()).weight)
        assert kept.lanes is None


def test_a_resolution_that_makes_too_many_cells_is_refused():
    with pytest.raises(SettingsError, match=r"resolution of 0\.0001 m.*20500 x 20500"):
        Terrain(floor(), Settings(resolution=1e-4, robot_radius=0, clearance_distance=0))


def test_memory_is_a_few_bytes_a_cell():
    Terrain(floor(), Settings())
    tracemalloc.start()
    grid = floor(3000, 3000)
    terrain = Terrain(grid, Settings())
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held / terrain.kind.size < 7.1
    assert peak / terrain.kind.size < 9
