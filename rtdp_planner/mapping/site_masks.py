"""A site's zones as a mask, merged with the painted one."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import MapError
from rtdp_planner.mapping import masks
from rtdp_planner.mapping.occupancy import Box, OccupancyMap, check_size
from rtdp_planner.mapping.polygons import (
    Rings,
    bounding_box,
    centres_inside,
    edges_of,
    outlines_through,
)
from rtdp_planner.mapping.resample import VALUES
from rtdp_planner.settings.planning import Settings


@dataclass(frozen=True, eq=False)
class Zone:
    name: str
    """Empty if it has none."""
    label: str
    """How a message names it."""
    mask: str
    """`keepout`, `speed`, `lane` or `slip`."""
    value: float
    """The limit in m/s, the direction in radians, or the slip."""
    polygons: tuple[Rings, ...]


def merged_mask(
    name: str,
    zones: Sequence[Zone],
    grid: OccupancyMap,
    painted: OccupancyMap | None,
    settings: Settings,
) -> OccupancyMap | None:
    """On the map's cells, or the planning cells if those are finer. The stricter rule wins."""
    masks.check_mask(name, painted, settings, grid)
    grid = _finest(grid, settings)
    polygons = [polygon for zone in zones for polygon in zone.polygons]
    edges = edges_of(polygons, grid)
    box = bounding_box(edges, grid.box)
    if box is None:
        return painted
    # Cells hold a strictness, or for lanes the forbidden moves, until the last step.
    strictness, rules = _rules(name, zones, grid, painted, settings)
    layer = masks.place(name, painted, grid, settings) if painted else None
    box = box.union(layer and layer.box)
    cells, rims = np.zeros(box.shape, np.uint8), np.zeros(box.shape, np.uint8)
    if layer:
        cells[layer.box.within(box)] = strictness[layer.data]
    owners = defaultdict(list)
    for index, rule in enumerate(np.repeat(rules, [len(zone.polygons) for zone in zones])):
        owners[rule].append(index)
    merge = np.bitwise_or if name == "lane" else np.maximum
    for rule, indices in owners.items():
        own = edges[:, np.isin(edges[4], indices)]
        if part := bounding_box(own, box):
            for target, find in ((cells, centres_inside), (rims, outlines_through)):
                window = target[part.within(box)]
                merge(window, find(own, part) * np.uint8(rule), out=window)
    # Where two lanes meet in a cell, the one under its centre holds.
    merge(cells, rims * (cells == 0) if name == "lane" else rims, out=cells)
    values = np.zeros(256, np.int8)
    meanings = masks.forbidden_moves(0.0) if name == "lane" else strictness
    values[meanings[100::-1]] = VALUES[100::-1]
    origin = *grid.to_world(float(box.column0), float(box.row0)), grid.origin[2]
    return masks.ZoneMask(values[cells], grid.resolution, origin)


def _finest(grid: OccupancyMap, settings: Settings) -> OccupancyMap:
    if not 0 < settings.resolution < grid.resolution:
        return grid
    scale = grid.resolution / settings.resolution
    box = Box(0, math.ceil(grid.height * scale), 0, math.ceil(grid.width * scale))
    check_size(*box.shape[::-1])
    return OccupancyMap(np.zeros(box.shape, np.int8), settings.resolution, grid.origin)


def _rules(
    name: str,
    zones: Sequence[Zone],
    grid: OccupancyMap,
    painted: OccupancyMap | None,
    settings: Settings,
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """How strict each value of the painted mask is, and each zone. 0 is no rule."""
    asked = np.array([zone.value for zone in zones])
    if name == "lane":
        turn = painted.origin[2] - grid.origin[2] if painted else 0.0
        eighths = np.rint((asked - grid.origin[2]) / (math.pi / 4)).astype(int) % 8
        lanes = masks.LANE_STEP * (eighths + 1)
        return masks.forbidden_moves(turn), masks.forbidden_moves(0.0)[lanes]
    if name != "speed":
        percent = np.ceil(100 * asked - 1e-9) if name == "slip" else asked * 0 + masks.LETHAL
        return VALUES.clip(0).astype(np.uint8), percent.astype(np.uint8)
    limits = masks.speed_limits(settings)
    limits[101:] = np.inf
    steps = np.unique(limits)
    chosen = steps.searchsorted(np.where(asked < settings.max_speed, asked + 1e-9, np.inf), "right")
    if not chosen.all():
        zone = zones[int(chosen.argmin())]
        raise MapError(
            f"{zone.label} of the site has a max_speed of {zone.value:g} m/s, and the least that "
            f"speed_mask_base and speed_mask_multiplier can give is {steps[0]:g}; change either"
        )
    strictness = len(steps) - 1 - steps.searchsorted(limits)
    return strictness.astype(np.uint8), (len(steps) - chosen).astype(np.uint8)
