"""The world as the node has heard it, and what of that the planner has yet to be told.

Edits to the same thing merge while they wait, so a flood takes no more memory than one message.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import MapError
from rtdp_planner.mapping.masks import MASKS, check_mask
from rtdp_planner.mapping.occupancy import Box, OccupancyMap
from rtdp_planner.mapping.scans import ScanLayer
from rtdp_planner.ros.engine import Edit
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.node import NodeSettings
from rtdp_planner.settings.planning import Settings

_MARK_SIZE = 0.025  # metres; finer than the maps that robots drive on


class World:
    """Used in turns. The planner's jobs are given copies."""

    def __init__(self) -> None:
        self.options, self.settings = NodeSettings(), Settings()
        self.grids: dict[str, OccupancyMap] = {}
        """The map, the costmap and the masks that came on topics, by name."""
        self.version = 0
        """Rises with every change but a scan. An action from an older version is never used."""
        self.basis = 0
        """Rises with each change that may mend a fault: a map, a mask or a setting."""
        self.fault = ""
        """Why the planner cannot use this map with these settings."""
        self._drive: DriveSettings | None = None
        self._heard: dict[str, float] = {}
        self._untold = {"everything"}
        self._patched: Box | None = None
        self._marks_told = 0
        self._forget_marks()

    @property
    def is_new(self) -> bool:
        """Whether the next edits build the planner from nothing."""
        return "everything" in self._untold

    @property
    def cell_size(self) -> float:
        return self.settings.resolution or self.grids["map"].resolution

    def configure(self, options: NodeSettings, settings: Settings, drive: DriveSettings) -> None:
        old, self.options = self.options, options
        if old.adapt and (not options.adapt or settings.slip != self.settings.slip):
            self._touch("everything")  # to be rid of the mask that was learnt
        if settings != self.settings:
            self.settings = settings
            self._touch("settings", "drive")
        if (wanted := drive if options.drive else None) != self._drive:
            self._drive = wanted
            self._touch("drive")
        sources = {"map": "map", **{name: f"{name}_topic" for name in MASKS}}
        for name, parameter in sources.items():
            if getattr(old, parameter) != getattr(options, parameter):
                self.grids.pop(name, None)
                self._heard.pop(name, None)
                self._touch("everything")
        laser = options.obstacle_lifetime, options.obstacle_range
        if laser != (old.obstacle_lifetime, old.obstacle_range):
            self._forget_marks()

    def set_grid(self, name: str, grid: OccupancyMap, now: float) -> None:
        if name in MASKS:
            check_mask(name, grid)
        self._heard[name] = now
        self._store(name, grid)
        self._stand_in()

    def patch(self, name: str, row: int, column: int, data: NDArray[np.int8], now: float) -> None:
        """Overwrite a rectangle of the map or the costmap."""
        if name not in self._heard:
            raise MapError(f"a patch came before its {name}; publish the whole {name} first")
        grid = self.grids[name]
        box = Box(row, row + data.shape[0], column, column + data.shape[1])
        if box.overlap(grid.box) != box:
            raise MapError(
                f"the patch of {data.shape[1]} x {data.shape[0]} cells at x {column}, y {row} "
                f"is outside the {grid.width} x {grid.height} {name}; keep it inside"
            )
        self._heard[name] = now
        if not np.array_equal(grid.data[box.slices], data):
            grid.data[box.slices] = data
            if name == "map":
                self._patched = box.union(self._patched)
            self._touch("patch" if name == "map" else name)
            self._stand_in()

    def observe(
        self,
        sensor: Sequence[float],
        angles: NDArray[np.float64],
        ranges: NDArray[np.float32],
        limits: tuple[float, float],
        stamp: float,
    ) -> None:
        self._marks.observe(sensor, angles, ranges, *limits, stamp)
        self._heard["scan"] = stamp
        self._untold.add("marks")

    def restart_clock(self, now: float) -> None:
        """Time has jumped back, so what was heard has no age any more."""
        self._heard = dict.fromkeys(self._heard, now)
        self._forget_marks()

    def start_over(self, fault: str = "") -> None:
        """The planner is lost. With a fault, it is rebuilt only after the next change."""
        self._touch("everything")
        self.fault = fault

    def missing(self, now: float) -> str:
        """What the robot must not move without, and does not have; empty if all is there."""
        options = self.options
        if "map" not in self.grids:
            return "there is no map yet; publish one on the map topic, or set the map parameter"
        for name in MASKS:
            if (topic := getattr(options, f"{name}_topic")) and name not in self.grids:
                return f"there is no {name} mask yet; publish it on {topic}"
        if options.require_scan and "scan" not in self._heard:
            return "there is no scan yet; start the laser, or unset require_scan"
        if options.costmap_timeout and "costmap" not in self._heard:
            return "there is no costmap yet; publish one, or set costmap_timeout to 0"
        for name in ("map", "costmap", "scan"):
            timeout = getattr(options, f"{name}_timeout")
            if timeout and now - self._heard.get(name, now) > timeout:
                return f"the {name} is stale: none for over {name}_timeout, {timeout:g} s"
        return ""

    def take_edits(self, now: float) -> list[Edit]:
        """What brings the planner up to date, to be applied in order on its thread."""
        if self.fault or "map" not in self.grids or not (self._marks_told or self._untold):
            return []
        points = self._marks.points(now)
        untold, self._untold = self._untold, set()
        box, self._patched = self._patched, None
        settings, drive = self.settings, self._drive
        edits: list[Edit] = []
        if afresh := "everything" in untold:
            whole = self._copy("map")
            edits.append(lambda engine: engine.build(whole, settings))
            untold = {"drive", "marks", *self.grids} - {"map"}
        if "settings" in untold:
            edits.append(lambda engine: engine.configure(settings))
        if "drive" in untold:
            edits.append(lambda engine: engine.set_drive(drive))
        if "map" in untold:
            grid = self._copy("map")
            edits.append(lambda engine: engine.planner.update_map(grid))
        elif "patch" in untold and box:
            patch = box.row0, box.column0, self.grids["map"].data[box.slices].copy()
            edits.append(lambda engine: engine.planner.patch_map(*patch))
        edits += [self._mask_edit(name) for name in MASKS if name in untold]
        if "costmap" in untold:
            costmap = self._copy("costmap")
            edits.append(lambda engine: engine.set_costmap(costmap))
        if "marks" in untold or len(points) != self._marks_told:
            self._marks_told = len(points)
            edits.append(lambda engine: engine.set_obstacles(points))
        if afresh:
            edits.append(lambda engine: engine.settle())
        return edits

    def _store(self, name: str, grid: OccupancyMap) -> None:
        old, self.grids[name] = self.grids.get(name), grid
        if not (old and old.geometry == grid.geometry and np.array_equal(old.data, grid.data)):
            self._touch(name)

    def _stand_in(self) -> None:
        """Until a map comes, a costmap gives the extent of the world and what is unknown."""
        costmap = self.grids.get("costmap")
        if costmap and "map" not in self._heard and not self.options.map:
            self._store("map", replace(costmap, data=np.minimum(costmap.data, 0)))

    def _mask_edit(self, name: str) -> Edit:
        mask = self.grids[name]
        return lambda engine: engine.set_mask(name, mask)

    def _copy(self, name: str) -> OccupancyMap:
        return replace(self.grids[name], data=self.grids[name].data.copy())

    def _touch(self, *names: str) -> None:
        self._untold.update(names)
        self.version += 1
        if not {"everything", "settings", "drive", "map", *MASKS}.isdisjoint(names):
            self.basis += 1
            self.fault = ""

    def _forget_marks(self) -> None:
        options = self.options
        self._marks = ScanLayer(_MARK_SIZE, options.obstacle_lifetime, options.obstacle_range)
        self._untold.add("marks")
