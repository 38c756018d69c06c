"""A robot's outline in Nav2's notation: `[[x, y], [x, y], ...]` in metres, x forward."""

import math
import re
import reprlib

from rtdp_planner.errors import SettingsError

Corners = tuple[tuple[float, float], ...]

MAX_CORNERS = 64
MAX_REACH = 5.0

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_PAIR = rf"\[\s*({_NUMBER})\s*,\s*({_NUMBER})\s*\]"
_LIST = re.compile(rf"\s*\[\s*(?:{_PAIR}\s*(?:,\s*)?)*\]\s*")


def parse_footprint(text: str) -> Corners:
    """The corners; none for `""` or `"[]"`, which leave the robot a disc."""
    if not text.strip():
        return ()
    shown = reprlib.repr(text)
    pairs = re.findall(_PAIR, text) if len(text) < 100 * MAX_CORNERS else [("", "")]
    if len(pairs) in (1, 2) or len(pairs) > MAX_CORNERS or not _LIST.fullmatch(text):
        raise SettingsError(
            f"footprint is {shown}; give 3 to {MAX_CORNERS} corners in metres, with decimal "
            "points, such as '[[0.6, 0.3], [0.6, -0.3], [-0.6, -0.3], [-0.6, 0.3]]'"
        )
    corners = tuple((float(x), float(y)) for x, y in pairs)
    if corners and outer_radius(corners) > MAX_REACH:
        raise SettingsError(
            f"footprint is {shown}; give metres, within {MAX_REACH:g} of the centre"
        )
    turned = sum(
        math.atan2(ax * by - ay * bx, ax * bx + ay * by) for (ax, ay), (bx, by) in _edges(corners)
    )
    if corners and (abs(turned) < math.pi or inner_radius(corners) < 1e-6):
        raise SettingsError(
            f"footprint is {shown}; list the corners in order round the robot, with its centre "
            "of rotation (0, 0) inside them"
        )
    return corners


def outer_radius(corners: Corners) -> float:
    return max(math.hypot(*corner) for corner in corners)


def inner_radius(corners: Corners) -> float:
    """The distance from the centre to the nearest edge."""
    distances = []
    for (ax, ay), (bx, by) in _edges(corners):
        dx, dy = bx - ax, by - ay
        along = min(max(-(ax * dx + ay * dy) / (dx * dx + dy * dy or 1.0), 0.0), 1.0)
        distances.append(math.hypot(ax + along * dx, ay + along * dy))
    return min(distances)


def _edges(corners: Corners) -> list[tuple[tuple[float, float], tuple[float, float]]]:
    return list(zip(corners, corners[1:] + corners[:1], strict=True))
