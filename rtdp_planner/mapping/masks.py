"""What the values of masks and costmaps mean, as tables indexed by value, and which are refused."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rtdp_planner.errors import MapError
from rtdp_planner.mapping.directions import NAMES
from rtdp_planner.mapping.occupancy import OCCUPIED_FROM, OccupancyMap
from rtdp_planner.mapping.resample import VALUES, Layer, cover, resample
from rtdp_planner.settings.planning import Settings

Flags = NDArray[np.bool_]

MASKS = ("keepout", "speed", "lane", "slip")

LETHAL = 100
INSCRIBED = 99
LANE_STEP = 10
"""A lane in direction k is painted LANE_STEP x (k + 1)."""
MAX_SLIP = 0.9
REMEDIES = {
    "keepout": "paint zones black on white, in the default 'mode: trinary'",
    "speed": "paint zones grey, darker for slower but not black, and set 'mode: scale', "
    "'free_thresh: 0' and 'occupied_thresh: 1'",
    "lane": "use 'mode: raw' and a hard-edged pencil of grey 10 (east), 20 (north-east), ... "
    "80 (south-east)",
    "slip": "use 'mode: raw' and a grey from 1 to 100, which is the slip in percent",
}

_ZONE_WIDTH = 0.25  # metres; thinner marks may be the walls of an older map
_TOP_SPEED = 10.0  # m/s; a higher limit is a mistake of units
_AFFINE: Any = 0  # Pillow's name for it depends on the version.
# About as steep as in NavFn, where the costliest passable cell costs five times a free one.
_KEEPOUT_SLOPE = 4.0
_LANES = LANE_STEP * np.arange(1, len(NAMES) + 1)
_IS_LANE = np.isin(VALUES, _LANES)

KEEPOUT_FACTORS = (1 + _KEEPOUT_SLOPE * VALUES.clip(0) / LETHAL).astype(np.float32)
"""What a keepout value below lethal multiplies the weight by."""


class ZoneMask(OccupancyMap):
    """A mask made from a site's zones, and so without the faults of painted ones."""


def costmap_weights(settings: Settings) -> NDArray[np.float32]:
    """A costmap's graded costs span the same weights as our own clearance cost."""
    graded = 1 + settings.clearance_weight * VALUES.clip(0) / (INSCRIBED - 1)
    return np.where(VALUES >= INSCRIBED, np.inf, graded).astype(np.float32)


def speed_limits(settings: Settings) -> NDArray[np.float64]:
    """In m/s. As in Nav2, a result of zero or less, or of over 100%, is no limit."""
    limit = _scaled(settings)
    limited = (VALUES > 0) & (limit > 0)
    if settings.speed_mask_type == "percent":
        limited &= limit <= 100
        limit = limit * settings.max_speed / 100
    return np.where(limited, limit, np.inf)


def _scaled(settings: Settings) -> NDArray[Any]:
    return np.round(settings.speed_mask_base + settings.speed_mask_multiplier * VALUES, 9)


def slips(settings: Settings) -> NDArray[np.float32]:
    """Zero keeps the default, so that a blank background cannot promise perfect grip."""
    return np.where(VALUES > 0, np.minimum(VALUES / 100, MAX_SLIP), settings.slip).astype("f4")


def forbidden_moves(turn: float) -> NDArray[np.uint8]:
    """Bits of the three directions against each lane, for a mask turned by `turn` radians.

    The values between the lanes' stand for overlapping lanes, which only a `ZoneMask` has.
    """
    against = [sum(1 << (lane + away) % 8 for away in (3, 4, 5)) for lane in range(8)]
    unions = {0}
    for bits in against:
        unions |= {bits | union for union in unions}
    overlaps = sorted(unions - {0, *against})
    table = np.zeros(len(VALUES), np.int64)
    table[_LANES] = against
    table[np.flatnonzero(~_IS_LANE)[1 : len(overlaps) + 1]] = overlaps
    table <<= round(turn / (math.pi / 4)) % 8
    return ((table | table >> 8) & 255).astype(np.uint8)


def place(name: str, source: OccupancyMap, grid: OccupancyMap, settings: Settings) -> Layer | None:
    """A mask or the costmap on the planning grid. Where values meet, the strictest wins."""
    box = cover(source, source.box, grid)
    if box is None:
        return None
    if name == "speed":
        rank = -speed_limits(settings)
    elif name == "slip":
        rank = slips(settings).astype(np.float64)
    elif name == "lane":
        rank = (forbidden_moves(0.0) > 0).astype(np.float64)
    else:
        rank = VALUES.astype(np.float64)
    return Layer(box, resample(source, grid, box, rank, outside=0))


def check_mask(
    name: str,
    mask: OccupancyMap | None,
    settings: Settings | None = None,
    grid: OccupancyMap | None = None,
) -> None:
    """Check what a mask's values show, which is all that a topic carries.

    A mask is often a copy of the map's image, so a mark counts as paint only over the free floor
    of the map `grid`. What needs the settings or the map is not checked without them.
    """
    if name not in MASKS:
        raise MapError(f"there is no mask {name!r}; use one of {', '.join(MASKS)}")
    if mask is None or isinstance(mask, ZoneMask):
        return
    if name == "lane":
        strange = (mask.data > 0) & ~_IS_LANE[mask.data]
        refuse(name, mask, strange, "is {value} at {place}, which is no direction")
    if name == "speed" and settings:
        _check_limits(mask, settings, grid)
    if name in ("keepout", "speed") and grid and mask.data.min() < 0:
        cause = "has a zone of unknown cells at {place}, on free floor, which would be ignored"
        refuse(name, mask, _unknown_zones(mask, grid), cause)


def _check_limits(mask: OccupancyMap, settings: Settings, grid: OccupancyMap | None) -> None:
    base, multiplier = settings.speed_mask_base, settings.speed_mask_multiplier
    limits, absolute = _scaled(settings), settings.speed_mask_type == "absolute"
    if absolute and base > _TOP_SPEED:
        raise MapError(
            f"speed_mask_type is absolute, so speed_mask_base is {base:g} m/s; give it and "
            "speed_mask_multiplier in m/s, such as 1.0 and -0.01"
        )
    marked = mask.data > 0
    wrong = marked & ((limits <= 0) | (absolute & (limits > _TOP_SPEED)))[mask.data]
    if wrong.any() and grid:
        marked &= on_floor(mask, grid)
        wrong &= marked
    if (marked & ~wrong).any():  # Beside real limits, thin black marks are walls.
        wrong = zones(wrong, mask) if grid else np.zeros_like(wrong)
    elif grid is None:
        wrong = zones(wrong, mask)
    if wrong.any():
        limit = f"{limits[mask.data.flat[wrong.argmax()]]:g}{' m/s' if absolute else '%'}"
        cause = (
            f"is {{value}} at {{place}}: with speed_mask_base {base:g} and speed_mask_multiplier "
            f"{multiplier:g} that is {limit}, which would limit nothing"
        )
        refuse("speed", mask, wrong, cause)


def _unknown_zones(mask: OccupancyMap, grid: OccupancyMap) -> Flags:
    """Paint that map_server could not classify: unknown patches amid the mask's own free floor."""
    from scipy import ndimage

    unknown, floor = mask.data < 0, on_floor(mask, grid)
    covered, blank = unknown & floor, (mask.data == 0) & floor
    if np.count_nonzero(covered) >= np.count_nonzero(blank) and ((mask.data > 0) & floor).any():
        return np.zeros_like(unknown)  # Unknown is the background of the real zones.
    found = zones(covered, mask, least=3)
    if found.any():
        patches, count = ndimage.label(unknown)
        # map_server may free a map's unexplored space. Its copy in the mask has thin patches too.
        if grid.data.min() >= 0 and len(np.unique(patches[found])) < count:
            return np.zeros_like(unknown)
        whole, inside, edge = (
            np.bincount(patches[part], minlength=count + 1)
            for part in (unknown, covered, unknown & ndimage.maximum_filter(blank, 3))
        )
        found &= ((2 * inside > whole) & (edge * mask.resolution >= 2 * _ZONE_WIDTH))[patches]
    return found


def on_floor(mask: OccupancyMap, grid: OccupancyMap) -> Flags:
    """Which of the mask's cells have their centres on the map's free floor."""
    u, v = grid.to_grid(*mask.to_world(np.array([0.0, 1.0, 0.0]), np.array([0.0, 0.0, 1.0])))
    to_map = u[1] - u[0], u[2] - u[0], u[0], v[1] - v[0], v[2] - v[0], v[0]
    free = Image.fromarray((grid.data.view(np.uint8) < OCCUPIED_FROM).view(np.uint8))
    return np.asarray(free.transform((mask.width, mask.height), _AFFINE, to_map)) > 0


def zones(flags: Flags, mask: OccupancyMap, least: int = 1) -> Flags:
    """The middles of the patches that are as wide as a zone, and `least` cells."""
    from scipy import ndimage

    side = max(math.ceil(_ZONE_WIDTH / mask.resolution), least)
    return ndimage.minimum_filter(flags, side, mode="constant") if flags.any() else flags


def refuse(name: str, mask: OccupancyMap, flags: Flags, cause: str) -> None:
    """Raise for the first flagged cell, if there is one."""
    if flags.any():
        row, column = divmod(int(flags.argmax()), mask.width)
        place = "({:.2f}, {:.2f})".format(*mask.centre(row, column))
        cause = cause.format(value=mask.data[row, column], place=place)
        raise MapError(f"the {name} mask {cause}; {REMEDIES[name]}")
