"""The map, its masks and its live layers, merged into the arrays that models plan on."""

import logging
import math
import operator
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtdp_planner.errors import MapError
from rtdp_planner.mapping import masks
from rtdp_planner.mapping.distance import SPECK, Inflation, Kind
from rtdp_planner.mapping.mask_files import load_mask
from rtdp_planner.mapping.occupancy import (
    MAX_COORDINATE,
    OCCUPIED_FROM,
    Box,
    OccupancyMap,
    checked_cells,
)
from rtdp_planner.mapping.resample import VALUES, Layer, cover, look_up, resample
from rtdp_planner.mapping.site import Site, site_of
from rtdp_planner.mapping.snapshot import Snapshots
from rtdp_planner.mapping.static import StaticMap
from rtdp_planner.settings.planning import Settings

__all__ = ["Files", "Kind", "Terrain"]

Files = Mapping[tuple[str, str], Any]
"""The site and the masks that have been read, each by its parameter's name and its path."""

# Windows of about this many cells are painted at a time, so that scratch arrays stay in cache.
_WINDOW_CELLS = 1 << 17
_ONE_CELL = np.zeros((1, 1), np.int8)
_BY_VALUE = VALUES.astype(np.float64)
_KEEPOUT_KINDS = np.where(VALUES == masks.LETHAL, Kind.KEEPOUT, Kind.FREE).astype(np.uint8)
_COSTMAP_KINDS = np.select(
    [VALUES == masks.LETHAL, VALUES == masks.INSCRIBED], [Kind.OCCUPIED, Kind.INFLATED]
).astype(np.uint8)
_log = logging.getLogger(__name__)


class Terrain:
    """C-ordered arrays of the planning grid's shape, kept up to date as the world changes.

    An edit is all or nothing, and returns the box outside which no array changed, or None if
    none did. It works in place, unless the grid's geometry changes or `slip` or `lanes` comes
    or goes: then the arrays are new objects, and the box is the whole map.
    """

    grid: OccupancyMap
    """The map at the planning resolution: a read-only view that follows edits."""
    kind: NDArray[np.uint8]
    """Each cell's `Kind`. The free cells are the states."""
    weight: NDArray[np.float32]
    """The cost of a metre from each state, 1 or more; infinite in other cells."""
    slip: NDArray[np.float32] | None
    """Each cell's slip; None without a slip mask."""
    lanes: NDArray[np.uint8] | None
    """Bit k is set where direction k may not be intended; None without a lane mask."""
    snapshots: Snapshots
    """Of `weight`, `slip` and `lanes`."""
    version = 0
    """Rises with every edit, whether or not that changes a planning cell."""
    _zones: Layer | None
    """The keepout mask on the map's own cells, where those are finer than the planning grid's."""

    def __init__(self, grid: OccupancyMap, settings: Settings, files: Files | None = None) -> None:
        """What is in `files` is not read again."""
        _check_type(grid)
        self.settings = settings
        self._read(grid, files or {})
        self._painted = {name: self._mask_file(name) for name in masks.MASKS}
        """The masks as they were given, without the site's zones."""
        self._sources: dict[str, OccupancyMap | None] = {}
        self.obstacles = np.empty((0, 2))
        """The sensed points, as rows of x, y."""
        self._delays = np.empty((0, 4))
        self._sensed: NDArray[np.int64]
        if files:
            masks.check_mask("speed", self._painted["speed"], settings, grid)
        self._build(grid)

    def with_settings(
        self, settings: Settings, grid: OccupancyMap | None = None, files: Files | None = None
    ) -> "Terrain":
        """A new terrain with the same layers, and the same map unless `grid` is given.

        A mask or site whose path changed is read anew, unless it is in `files`.
        """
        other = Terrain.__new__(Terrain)
        other.settings, other.obstacles = settings, self.obstacles
        other._sources, other._painted = dict(self._sources), dict(self._painted)
        other._delays, grid = self._delays, grid or self.given
        other._read(grid, {**self.files, **(files or {})})
        for name in masks.MASKS:
            if getattr(settings, f"{name}_mask") != getattr(self.settings, f"{name}_mask"):
                other._painted[name] = other._mask_file(name)
        masks.check_mask("speed", other._painted["speed"], settings)
        other._build(grid)
        return other

    @staticmethod
    def warm_up() -> None:
        """Compile every kernel, so that the first turned costmap or mask does not wait."""
        cells = OccupancyMap(np.diag(np.array([0, -1, 0], np.int8)), 0.1)
        Terrain(cells, Settings()).set_costmap(replace(cells, resolution=0.05))
        Terrain(cells, Settings(resolution=0.2))

    @property
    def given(self) -> OccupancyMap:
        """The map as it was given: a read-only view that follows edits."""
        return self._map.given

    @property
    def costmap(self) -> OccupancyMap | None:
        """A copy of the last costmap, which later edits leave alone."""
        return self._sources.get("costmap")

    def fixed_kinds(self, box: Box) -> NDArray[np.uint8]:
        """Each `Kind` in a box of `given`, without inflation and sensed obstacles.

        Specks are free, and all off the map is occupied. Only the costmap makes a cell INFLATED.
        """
        kind = self._given_kinds(box)[0]
        kind[kind == SPECK] = Kind.FREE
        for name, table in (("keepout", _KEEPOUT_KINDS), ("costmap", _COSTMAP_KINDS)):
            if source := self._sources.get(name):
                values = resample(source, self.given, box, _BY_VALUE, 0)
                np.maximum(kind, table.take(values.view(np.uint8)), out=kind)
        return kind

    def mapped_kinds(self, box: Box) -> NDArray[np.uint8]:
        """What `kind` would be in a box without the sensed obstacles and the costmap."""
        return self._inflated(box, live=False)[0]

    def solid_kinds(self, box: Box, parts: int, live: bool = True) -> NDArray[np.uint8]:
        """The obstacles and keepout zones, with each cell of a box cut into `parts` a side.

        Kinds below KEEPOUT mean nothing. Unless `live`, only the map and its mask count.
        """
        if live and parts == 1:
            kind = np.full(box.shape, Kind.OCCUPIED.value, np.uint8)
            if inside := box.overlap(self.grid.box):
                kind[inside.within(box)] = self.kind[inside.slices]
            return kind
        window = self._inflation.window(box, 0)
        kind = self._solids(window) if live else self._to_inflate(window, False)[0]
        fine = OccupancyMap(_ONE_CELL, self.grid.resolution / parts, self.grid.origin)
        return _regridded(kind, self._fine, window, fine, Box(*(edge * parts for edge in box)))

    def speed_limit(self, x: float, y: float) -> float:
        """The speed mask's limit at a point, in m/s; infinity where there is none."""
        mask = self._sources["speed"]
        cell = mask and mask.cell_at(x, y)
        return float(self._speed_limits[mask.data[cell]]) if mask and cell else math.inf

    def speed_limits(self, box: Box | None = None) -> NDArray[np.float32]:
        """Each planning cell's limit in m/s, infinite where there is none; empty without a mask."""
        limits = self._cell_rule("speed", box)
        return np.empty((0, 0), np.float32) if limits is None else limits

    def clearance(self, box: Box, keepout: bool = True) -> NDArray[np.float32]:
        """Metres from each cell's centre to the nearest obstacle's square, or keepout cell's.

        Exact up to robot_radius + clearance_distance; larger values are lower bounds. The box
        may leave the map, where the answer is 0.
        """
        inflation, metres = self._inflation, np.zeros(box.shape, np.float32)
        if inside := box.overlap(self.grid.box):
            sources = self._solids(inflation.window(inside, inflation.clearance_reach))
            least = Kind.KEEPOUT if keepout else Kind.UNKNOWN
            metres[inside.within(box)] = inflation.clearance(sources, inside, least)
        return metres

    def update_map(self, grid: OccupancyMap) -> Box | None:
        """Replace the map, which may have another size, origin or resolution."""
        _check_type(grid)
        if grid.geometry != self._map.given.geometry:
            return self._build(grid)
        return self._repaint(self._map.write(0, 0, grid.data), self._inflation.reach)

    def patch_map(self, row: int, column: int, data: ArrayLike) -> Box | None:
        """Overwrite a rectangle of the map, in the cells of the map as it was given."""
        boxes = self._map.write(operator.index(row), operator.index(column), checked_cells(data))
        return self._repaint(boxes, self._inflation.reach)

    def set_costmap(self, grid: OccupancyMap | None) -> Box | None:
        """Replace the Nav2 costmap, which is in the map frame and is not inflated again."""
        return self._repaint(self._set_layer("costmap", grid and grid.copy()), 0)

    def set_mask(self, name: str, grid: OccupancyMap | None) -> Box | None:
        """Replace or remove the keepout, speed, lane or slip mask."""
        masks.check_mask(name, grid, self.settings, self._map.given)
        grid = grid and grid.copy()
        merged = self.site.mask(name, self.given, grid, self.settings)
        self._painted[name] = grid
        boxes = self._set_layer(name, merged)
        if name == "keepout" and self._fine is not self.grid:
            before, self._zones = self._zones, self._fine_zones()
            boxes += self._planning_boxes(_differences(before, self._zones))
        if name in ("keepout", "speed"):
            return self._repaint(boxes, self._inflation.reach if name == "keepout" else 0)
        attribute = "slip" if name == "slip" else "lanes"
        old, new = getattr(self, attribute), self._cell_rule(name)
        if old is None or new is None:
            setattr(self, attribute, new)
            if old is not new:
                self.snapshots.replace(self.weight, self.slip, self.lanes)
            return None if old is new else self.grid.box
        changed = Box.of(old != new)
        if changed:
            with self.snapshots.editing(changed):
                old[...] = new
        return changed

    def set_obstacles(self, points: ArrayLike) -> Box | None:
        """Replace the sensed obstacles with rows of x, y in metres."""
        self.obstacles = _checked_rows("obstacles", points, "x, y")
        before, self._sensed = self._sensed, self._fine.cells_under(self.obstacles)
        cells = np.setxor1d(before, self._sensed, assume_unique=True)
        # Most of a scan hits walls that the map already has.
        cells = cells[self._fine.data.ravel()[cells] < OCCUPIED_FROM]
        reach, scale = self._inflation.reach, self._inflation.scale
        boxes = _clusters(*np.divmod(cells, self._fine.width), int((2 * reach + 32) * scale))
        return self._repaint(self._planning_boxes(boxes), reach)

    def set_delays(self, rows: ArrayLike) -> Box | None:
        """Replace the discs that cost more to cross with rows of x, y, radius and extra metres."""
        delays = _checked_rows("delays", rows, "x, y, radius, metres")
        if (delays[:, 2:] < 0).any():
            raise MapError(f"a delay has {delays[:, 2:].min():g} m; give sizes of 0 or more")
        before, self._delays = self._delays.tolist(), delays
        after = delays.tolist()
        changed = [row for row in before + after if before.count(row) != after.count(row)]
        return self._repaint(filter(None, (self._disc(*row[:3]) for row in changed)), 0)

    def _read(self, grid: OccupancyMap, known: Files) -> None:
        """Keep the files that the settings name, and read those that are not `known`."""
        key = "site_file", self.settings.site_file
        self.site: Site = known.get(key) or site_of(self.settings)
        self.files: dict[tuple[str, str], Any] = {key: self.site}
        for name in masks.MASKS:
            if path := getattr(self.settings, f"{name}_mask"):
                key = f"{name}_mask", path
                self.files[key] = known.get(key) or load_mask(name, path, self.settings, grid)

    def _mask_file(self, name: str) -> OccupancyMap | None:
        return self.files.get((f"{name}_mask", getattr(self.settings, f"{name}_mask")))

    def _disc(self, x: float, y: float, radius: float) -> Box | None:
        u, v = map(math.floor, self.grid.to_grid(x, y))
        cells = math.ceil(radius / self.grid.resolution) + 1
        return Box(v, v + 1, u, u + 1).grown(cells).overlap(self.grid.box)

    def _build(self, grid: OccupancyMap) -> Box:
        _check_type(grid)
        static = StaticMap(grid, self.settings.resolution)
        planning = static.planning
        fine = static.given if grid.resolution < planning.resolution else planning
        inflation = Inflation(self.settings, planning.resolution, fine)
        self._sources |= self.site.masks(grid, self._painted, self.settings)
        self._map, self.grid, self._inflation = static, planning, inflation
        self.version += 1
        self._fine = fine
        """The finer of `given` and `grid`. Obstacles and zones are squares of its cells."""
        self._speed_limits = masks.speed_limits(self.settings)
        self._slowdowns = np.maximum(self.settings.max_speed / self._speed_limits, 1).astype("f4")
        self._costmap_weights = masks.costmap_weights(self.settings)
        self._sensed = fine.cells_under(self.obstacles)
        self._zones = None if fine is planning else self._fine_zones()
        self._layers: dict[str, Layer | None] = {}
        for name, source in self._sources.items():
            self._place(name, source)
        self.slip, self.lanes = self._cell_rule("slip"), self._cell_rule("lane")
        self.kind = np.empty(self.grid.data.shape, np.uint8)
        self.weight = np.empty(self.grid.data.shape, np.float32)
        for box in self._strips(self.grid.box):
            self.kind[box.slices], self.weight[box.slices] = self._paint(box)
        self.snapshots = Snapshots(self.weight, self.slip, self.lanes)
        return self.grid.box

    def _place(self, name: str, source: OccupancyMap | None) -> None:
        self._layers[name] = masks.place(name, source, self.grid, self.settings) if source else None
        if source and not self._layers[name] and name in masks.MASKS:
            _log.warning("the %s mask lies wholly off the map; check its origin", name)

    def _set_layer(self, name: str, source: OccupancyMap | None) -> list[Box]:
        """Keep a mask or costmap, and say where it may differ from the last."""
        old = self._layers.get(name)
        self._sources[name], self.version = source, self.version + 1
        self._place(name, source)
        return _differences(old, self._layers[name])

    def _fine_zones(self) -> Layer | None:
        source = self._sources["keepout"]
        return masks.place("keepout", source, self._fine, self.settings) if source else None

    def _planning_boxes(self, boxes: Iterable[Box]) -> list[Box]:
        """The planning cells over some boxes of the fine grid."""
        if self._fine is self.grid:
            return list(boxes)
        return list(filter(None, (cover(self._fine, box, self.grid) for box in boxes)))

    def _window(self, name: str, box: Box) -> tuple[tuple[slice, slice], NDArray[np.int8]] | None:
        layer = self._layers.get(name)
        return layer.window(box) if layer else None

    def _cell_rule(self, name: str, box: Box | None = None) -> NDArray[Any] | None:
        """What the slip, lane or speed mask means in each cell."""
        source = self._sources[name]
        if source is None:
            return None
        turn = source.origin[2] - self.grid.origin[2]
        tables: dict[str, NDArray[Any]] = {
            "slip": masks.slips(self.settings),
            "lane": masks.forbidden_moves(turn),
            "speed": self._speed_limits.astype(np.float32),
        }
        table, box = tables[name], box or self.grid.box
        cells = np.full(box.shape, table[0])
        if window := self._window(name, box):
            cells[window[0]] = table[window[1]]
        return cells

    def _strips(self, box: Box) -> list[Box]:
        return box.strips(int(_WINDOW_CELLS / self._inflation.scale), 2 * self._inflation.reach)

    def _repaint(self, boxes: Iterable[Box], margin: int) -> Box | None:
        changed, self.version = None, self.version + 1
        for edited in boxes:
            if self._fine is not self.grid and self.settings.corners:
                changed = edited.union(changed)  # A footprint is checked against the fine cells.
            for box in self._strips(edited.grown(margin).overlap(self.grid.box) or edited):
                kind, weight = self._paint(box)
                old_kind, old_weight = self.kind[box.slices], self.weight[box.slices]
                if differs := Box.of((kind != old_kind) | (weight != old_weight)):
                    differs = differs.moved(box.row0, box.column0)
                    with self.snapshots.editing(differs):
                        old_kind[...], old_weight[...] = kind, weight
                    changed = differs.union(changed)
        return changed

    def _paint(self, box: Box) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
        """The kinds and weights that the layers give to a box."""
        kind, weight = self._inflated(box, live=True)
        if self.settings.allow_unknown and self.settings.unknown_weight > 1:
            unknown = self.grid.data[box.slices] < 0
            np.maximum(weight, np.float32(self.settings.unknown_weight), out=weight, where=unknown)
        if window := self._window("costmap", box):
            where, costs = window
            blocked = _where(costs == masks.INSCRIBED, Kind.INFLATED)
            kind[where] = np.maximum(
                kind[where], blocked | _where(costs == masks.LETHAL, Kind.OCCUPIED)
            )
            # The larger, not the product: both are the price of being near the same obstacles.
            np.maximum(weight[where], look_up(self._costmap_weights, costs), out=weight[where])
        if window := self._window("keepout", box):
            weight[window[0]] *= look_up(masks.KEEPOUT_FACTORS, window[1])
        if window := self._window("speed", box):
            weight[window[0]] *= look_up(self._slowdowns, window[1])
        for x, y, radius, metres in self._delays.tolist():
            if (disc := self._disc(x, y, radius)) and (part := disc.overlap(box)):
                east, north = self.grid.centre(*np.ogrid[part.slices])
                size = max(radius, self.grid.resolution)
                inside = np.hypot(east - x, north - y) <= size
                weight[part.within(box)] += inside * np.float32(metres / (2 * size))
        return kind, weight

    def _inflated(self, box: Box, live: bool) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
        inflation = self._inflation
        sources, has_specks = self._to_inflate(inflation.window(box, inflation.reach), live)
        return inflation.apply(sources, box, has_specks)

    def _given_kinds(self, box: Box) -> tuple[NDArray[np.uint8], bool]:
        """The map's own kinds in a box of its cells, and whether any is a `SPECK`."""
        grid, kind = self.given, np.full(box.shape, Kind.OCCUPIED.value, np.uint8)
        if inside := box.overlap(grid.box):
            data, on_map = grid.data[inside.slices], kind[inside.within(box)]
            on_map[...] = _where(data >= OCCUPIED_FROM, Kind.OCCUPIED)
            if not self.settings.allow_unknown:
                on_map |= _where(data < 0, Kind.UNKNOWN)
        if self.settings.allow_unknown or not self._map.specks.size:
            return kind, False
        specks = _cells_in(self._map.specks, grid, box)
        kind[specks] = SPECK
        return kind, specks[0].size > 0

    def _to_inflate(self, box: Box, live: bool) -> tuple[NDArray[np.uint8], bool]:
        """Like `_given_kinds` on the fine grid, with the zones, and if `live` what is sensed."""
        fine, given = self._fine, self.given
        if fine is given:
            kind, has_specks = self._given_kinds(box)
        else:
            window = cover(fine, box, given) or given.box
            kind, has_specks = self._given_kinds(window)
            kind = _regridded(kind, given, window, fine, box)
        layer = self._layers["keepout"] if fine is self.grid else self._zones
        if layer and (part := layer.window(box)):
            zones = _where(part[1] == masks.LETHAL, Kind.KEEPOUT)
            np.maximum(kind[part[0]], zones, out=kind[part[0]])
        if live and self._sensed.size:
            kind[_cells_in(self._sensed, fine, box)] = Kind.OCCUPIED
        return kind, has_specks

    def _solids(self, box: Box) -> NDArray[np.uint8]:
        """All that the body keeps clear of, in a box of the fine grid."""
        kind = self._to_inflate(box, True)[0]
        cells = cover(self._fine, box, self.grid)
        if cells and self._layers.get("costmap"):
            lethal = np.zeros(cells.shape, np.uint8)
            if window := self._window("costmap", cells):
                lethal[window[0]] = _where(window[1] == masks.LETHAL, Kind.OCCUPIED)
            np.maximum(kind, _regridded(lethal, self.grid, cells, self._fine, box), out=kind)
        return kind


def _regridded(
    kind: NDArray[np.uint8], grid: OccupancyMap, window: Box, target: OccupancyMap, box: Box
) -> NDArray[np.uint8]:
    """The kinds in a window of one grid, on a box of another. All beyond is occupied."""
    origin = *grid.to_world(window.column0, window.row0), grid.origin[2]
    source = OccupancyMap(kind.view(np.int8), grid.resolution, origin)
    return resample(source, target, box, _BY_VALUE, Kind.OCCUPIED.value).view(np.uint8)


def _differences(old: Layer | None, new: Layer | None) -> list[Box]:
    if old and new and old.box == new.box:
        changed = Box.of(old.data != new.data)
        return [changed.moved(new.box.row0, new.box.column0)] if changed else []
    if old and new and old.box.overlap(new.box):
        return [old.box.union(new.box)]
    return [layer.box for layer in (old, new) if layer]


def _cells_in(
    cells: NDArray[np.int64], grid: OccupancyMap, box: Box
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where some sorted `row * width + column` lie in an array that covers a box."""
    first, last = cells.searchsorted((box.row0 * grid.width, box.row1 * grid.width))
    rows, columns = np.divmod(cells[first:last], grid.width)
    near = (columns >= box.column0) & (columns < box.column1)
    return rows[near] - box.row0, columns[near] - box.column0


def _where(flags: NDArray[np.bool_], kind: Kind) -> NDArray[np.uint8]:
    return flags.view(np.uint8) * np.uint8(kind)


def _clusters(rows: NDArray[np.int64], columns: NDArray[np.int64], gap: int) -> Iterator[Box]:
    """Boxes that cover some cells, split wherever over `gap` rows or columns hold none."""
    if not rows.size:
        return
    lines = np.unique(rows), np.unique(columns)
    for along, used in zip((rows, columns), lines, strict=True):
        starts = used[1:][np.diff(used) > gap]
        if starts.size:
            low = along < starts[len(starts) // 2]
            yield from _clusters(rows[low], columns[low], gap)
            yield from _clusters(rows[~low], columns[~low], gap)
            return
    yield Box.around(*lines)


def _check_type(grid: object) -> None:
    if not isinstance(grid, OccupancyMap):
        raise MapError(
            f"the map is a {type(grid).__name__}; give an OccupancyMap, as load_map does"
        )


def _checked_rows(name: str, rows: ArrayLike, columns: str) -> NDArray[np.float64]:
    width, remedy = columns.count(",") + 1, f"give rows of {columns}"
    try:
        array = np.array(rows, np.float64)
    except (TypeError, ValueError) as error:
        raise MapError(f"the {name} are not numbers ({error}); {remedy}") from error
    if array.size and (array.ndim != 2 or array.shape[1] != width):
        raise MapError(f"the {name} have the shape {array.shape}; {remedy}")
    if not (np.abs(array) <= 2 * MAX_COORDINATE).all():
        raise MapError(f"one of the {name} is at {np.abs(array).max()} m; give finite positions")
    return array.reshape(-1, width)
