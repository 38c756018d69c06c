"""What the values of masks and costmaps mean. Each meaning is a table indexed by cell value."""

import math

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import MapError
from rtdp_planner.mapping.directions import NAMES
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.mapping.resample import VALUES, Layer, cover, resample
from rtdp_planner.settings.planning import Settings

MASKS = ("keepout", "speed", "lane", "slip")

LETHAL = 100
INSCRIBED = 99
LANE_STEP = 10
"""A lane in direction k is painted LANE_STEP x (k + 1)."""
MAX_SLIP = 0.9

# About as steep as in NavFn, where the dearest passable cell costs five times a free one.
_KEEPOUT_SLOPE = 4.0
_IS_LANE = np.isin(VALUES, LANE_STEP * np.arange(1, len(NAMES) + 1))

KEEPOUT_FACTORS = (1 + _KEEPOUT_SLOPE * VALUES.clip(0) / LETHAL).astype(np.float32)
"""What a keepout value below lethal multiplies the weight by."""


def costmap_weights(settings: Settings) -> NDArray[np.float32]:
    """A costmap's graded costs span the same weights as our own clearance cost."""
    graded = 1 + settings.clearance_weight * VALUES.clip(0) / (INSCRIBED - 1)
    return np.where(VALUES >= INSCRIBED, np.inf, graded).astype(np.float32)


def speed_limits(settings: Settings) -> NDArray[np.float64]:
    """In m/s. As in Nav2, a result of zero or less, or of over 100%, is no limit."""
    limit = np.round(settings.speed_mask_base + settings.speed_mask_multiplier * VALUES, 9)
    limited = (VALUES > 0) & (limit > 0)
    if settings.speed_mask_type == "percent":
        limited &= limit <= 100
        limit = limit * settings.max_speed / 100
    return np.where(limited, limit, np.inf)


def slips(settings: Settings) -> NDArray[np.float32]:
    """Zero keeps the default, so that a blank background cannot promise perfect grip."""
    return np.where(VALUES > 0, np.minimum(VALUES / 100, MAX_SLIP), settings.slip).astype("f4")


def forbidden_moves(turn: float) -> NDArray[np.uint8]:
    """Bits of the three directions against each lane, for a mask turned by `turn` radians."""
    table = np.zeros(len(VALUES), np.uint8)
    eighths = round(turn / (math.pi / 4))
    for lane in range(len(NAMES)):
        against = ((lane + eighths + away) % len(NAMES) for away in (3, 4, 5))
        table[LANE_STEP * (lane + 1)] = sum(1 << direction for direction in against)
    return table


def check_mask(name: str, mask: OccupancyMap | None) -> None:
    if name not in MASKS:
        raise MapError(f"there is no mask {name!r}; use one of {', '.join(MASKS)}")
    if name == "lane" and mask is not None:
        strange = (mask.data > 0) & ~_IS_LANE[mask.data]
        if strange.any():
            row, column = divmod(int(strange.argmax()), mask.width)
            x, y = mask.centre(row, column)
            raise MapError(
                f"the lane mask is {mask.data[row, column]} at ({x:.2f}, {y:.2f}); use 'mode: raw' "
                "and a hard-edged pencil of grey 10 (east), 20 (north-east), ... 80 (south-east)"
            )


def place(name: str, source: OccupancyMap, grid: OccupancyMap, settings: Settings) -> Layer | None:
    """A mask or the costmap on the planning grid. Where values meet, the strictest wins."""
    box = cover(source, source.box, grid)
    if box is None:
        return None
    if name == "speed":
        rank = -speed_limits(settings)
    elif name == "slip":
        rank = slips(settings).astype(np.float64)
    else:
        rank = (_IS_LANE if name == "lane" else VALUES).astype(np.float64)
    return Layer(box, resample(source, grid, box, rank, outside=0))
