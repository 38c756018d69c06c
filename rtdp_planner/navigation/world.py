"""The maps and settings as the navigator has them, and what the planner has yet to be told.

Edits to the same thing merge while they wait, so a flood takes no more memory than one message.
"""

import zlib
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from rtdp_planner.errors import MapError
from rtdp_planner.mapping.mask_files import load_mask
from rtdp_planner.mapping.masks import MASKS, check_mask
from rtdp_planner.mapping.occupancy import OCCUPIED_FROM, Box, OccupancyMap, checked_cells
from rtdp_planner.mapping.site import site_of
from rtdp_planner.mapping.terrain import Files
from rtdp_planner.planner import Planner
from rtdp_planner.settings.node import NodeSettings
from rtdp_planner.settings.planning import Settings

Edit = Callable[[Planner], object] | tuple[OccupancyMap, Settings, Files]
"""A change to the planner, or what to build a new one from."""

_REGULAR_COUNT = 4  # so many messages at even intervals make a regular stream
_LEAST_SILENCE = 1.0  # seconds
_COSTMAP_SILENCE = 2.5  # seconds for which a costmap that is not yet regular counts as sensing


class World:
    """The planner's jobs copy the grids when they run.

    A copy may catch part of a later patch. That patch's own job follows, and writes all of it.
    """

    def __init__(self, settings: Settings, options: NodeSettings) -> None:
        self.settings, self.options = settings, options
        self.grids: dict[str, OccupancyMap] = {}
        """The map, the costmap and the masks that did not come from files, by name."""
        self.site = site_of(settings)
        self.version = 0
        """Rises with every change. A move is never taken from a plan for an older version."""
        self.map_version = 0
        self.map_id = 0
        """A checksum of the last whole map, by which robots know that they share a floor."""
        self._heard: dict[str, deque[float]] = {}
        self._untold = {"everything"}
        self._patched: Box | None = None

    @property
    def has_edits(self) -> bool:
        return bool(self._untold) and "map" in self.grids

    @property
    def files(self) -> Files:
        """The planner must have this very site, whatever has become of its file."""
        return {("site_file", self.settings.site_file): self.site}

    def configure(self, settings: Settings, options: NodeSettings) -> None:
        """A mask or site file that cannot be used raises an `InputError`, and nothing changes."""
        for name in MASKS:
            path = getattr(settings, f"{name}_mask")
            if path and path != getattr(self.settings, f"{name}_mask"):
                load_mask(name, path, settings, self.grids.get("map"))
        if settings.site_file != self.settings.site_file:
            site = site_of(settings)
            if grid := self.grids.get("map"):
                site.check_on(grid)
            self.site = site
        old, self.options = self.options, options
        if old.adapt and (not options.adapt or settings.slip != self.settings.slip):
            self._touch("everything")  # to be rid of the mask that was learnt
        if settings != self.settings:
            self.settings = settings
            self._touch("settings")
        for name in MASKS:
            if getattr(old, f"{name}_topic") != getattr(options, f"{name}_topic"):
                self._remove(name)

    def prepare_grid(self, time: float, name: str, grid: OccupancyMap | None) -> Callable[[], None]:
        """Check and copy a grid, which takes long and changes nothing. The result stores it."""
        if name not in ("map", "costmap"):
            check_mask(name, grid, self.settings, self.grids.get("map"))
        if grid is None:
            return partial(self._remove, name)
        own, map_id = self._own(name, grid), _checksum(grid) if name == "map" else None

        def store() -> None:
            self.map_id = self.map_id if map_id is None else map_id
            self._hear(name, time)
            self._store(name, own)

        return store

    def patch(self, time: float, name: str, row: int, column: int, cells: ArrayLike) -> None:
        """Overwrite a rectangle of the map or the costmap."""
        if name not in self._heard:
            raise MapError(f"a patch came before its {name}; publish the whole {name} first")
        grid, data = self.grids[name], checked_cells(cells)
        box = Box(row, row + data.shape[0], column, column + data.shape[1])
        if box.overlap(grid.box) != box:
            raise MapError(
                f"the patch of {data.shape[1]} x {data.shape[0]} cells at x {column}, y {row} "
                f"is outside the {grid.width} x {grid.height} {name}; keep it inside"
            )
        self._hear(name, time)
        if not np.array_equal(grid.data[box.slices], data):
            grid.data[box.slices] = data
            if name == "map":
                self._patched = box.union(self._patched)
            self._touch("patch" if name == "map" else name)
            self._stand_in()

    def adopt(self, grid: OccupancyMap) -> None:
        """The planner exists already, on this map."""
        self.prepare_grid(0.0, "map", grid)()
        self._untold.clear()

    def start_over(self) -> None:
        """The planner is lost, so the next edits build a new one."""
        self._untold.add("everything")

    def restart_clock(self, time: float) -> None:
        """Time has jumped back, so what was heard has no age any more."""
        self._heard = {name: deque([time], _REGULAR_COUNT) for name in self._heard}

    def has_live_costmap(self, time: float) -> bool:
        silence = self._timeout("costmap") or _COSTMAP_SILENCE
        return "costmap" in self._heard and time - self._heard["costmap"][-1] <= silence

    def missing(self, time: float) -> str:
        """What the robot must not move without, and does not have; empty if all is there."""
        if "map" not in self.grids:
            return "there is no map yet; publish one on the map topic, or set the map parameter"
        for name in MASKS:
            if (topic := getattr(self.options, f"{name}_topic")) and name not in self.grids:
                return f"there is no {name} mask yet; publish it on {topic}"
        if self.options.costmap_timeout and "costmap" not in self._heard:
            return "there is no costmap yet; publish one, or set costmap_timeout to 0"
        for name in self._heard.keys() & {"map", "costmap"}:
            if (timeout := self._timeout(name)) and time - self._heard[name][-1] > timeout:
                return f"the {name} is stale: none for over {timeout:.3g} s; see {name}_timeout"
        return ""

    def take_edits(self) -> list[Edit]:
        """What brings the planner up to date, to be applied in order."""
        if not self.has_edits:
            return []
        untold, self._untold = self._untold, set()
        box, self._patched, settings = self._patched, None, self.settings
        edits: list[Edit] = []
        files = self.files
        if "everything" in untold:
            edits.append((self.grids["map"], settings, files))
            untold = self.grids.keys() - {"map"}
        if "settings" in untold:
            edits += [lambda planner: planner.configure(settings, files), Planner.warm_up]
        if "map" in untold:
            grid = self.grids["map"]
            edits.append(lambda planner: planner.update_map(grid.copy()))
        elif "patch" in untold and box:
            patch = box.row0, box.column0, self.grids["map"].data[box.slices].copy()
            edits.append(lambda planner: planner.patch_map(*patch))
        edits += [self._mask_edit(name) for name in MASKS if name in untold]
        if "costmap" in untold:
            costmap = self.grids["costmap"]
            edits.append(lambda planner: planner.set_costmap(costmap.copy()))
        return edits

    def _timeout(self, name: str) -> float:
        """A costmap that came at even intervals is expected to go on. A map is often sent once."""
        if (timeout := getattr(self.options, f"{name}_timeout")) or name == "map":
            return float(timeout)
        gaps = [after - before for before, after in pairwise(self._heard.get(name, ()))]
        return max(3 * max(gaps), _LEAST_SILENCE) if len(gaps) == _REGULAR_COUNT - 1 else 0.0

    def _hear(self, name: str, time: float) -> None:
        times = self._heard.setdefault(name, deque(maxlen=_REGULAR_COUNT))
        if name == "costmap" and times and time - times[-1] > (self._timeout(name) or np.inf):
            shift = time - times[-1]  # an outage says nothing of the usual interval
            self._heard[name] = deque((each + shift for each in times), _REGULAR_COUNT)
        else:
            times.append(time)

    def _remove(self, name: str) -> None:
        self._heard.pop(name, None)
        if self.grids.pop(name, None):
            self._touch("everything")

    def _own(self, name: str, grid: OccupancyMap) -> OccupancyMap:
        """A copy, or the grid that is stored if that is the same."""
        old = self.grids.get(name)
        same = old and old.geometry == grid.geometry and np.array_equal(old.data, grid.data)
        return old if old and same else grid.copy()

    def _store(self, name: str, grid: OccupancyMap) -> None:
        if grid is not self.grids.get(name):
            self.grids[name] = grid
            self._touch(name)
            if name == "costmap":
                self._stand_in()

    def _stand_in(self) -> None:
        """Until a map comes, a costmap gives the extent of the world and what is unknown."""
        costmap = self.grids.get("costmap")
        if costmap and "map" not in self._heard and not self.options.map:
            self._store("map", self._own("map", replace(costmap, data=np.minimum(costmap.data, 0))))

    def _mask_edit(self, name: str) -> Edit:
        mask = self.grids[name]
        return lambda planner: planner.set_mask(name, mask)

    def _touch(self, name: str) -> None:
        self._untold.add(name)
        self.version += 1
        self.map_version += name in ("map", "patch")


def _checksum(grid: OccupancyMap) -> int:
    size = grid.width, *(round(1000 * each) for each in (grid.resolution, *grid.origin))
    return zlib.crc32(np.packbits(grid.data >= OCCUPIED_FROM).data, zlib.crc32(b"%a" % (size,)))
