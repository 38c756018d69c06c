"""Where there is room, two robots that meet each keep to a side, and both know which."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import minimum_filter1d

from rtdp_planner.drive.legs import lengths
from rtdp_planner.drive.local_map import LocalMap, to_cells
from rtdp_planner.fleet.intent import SPACING, Floats, Intent
from rtdp_planner.fleet.sections import ROOM, resampled

_SECONDS = np.arange(0.0, 5.0, 0.125)  # ahead, in which a meeting is looked for
_KEEP_RIGHT = 0.3  # metres by which robots must already pass on the left, to go on doing so
_WALL_GAP = 0.25  # metres
_SHARES = np.linspace(0.0, 1.0, 6)


def side_step(me: Intent, others: Sequence[Intent]) -> float:
    """The metres to the right of its route at which a robot should meet the next oncoming one."""
    steps = []
    for other in others:
        if min(len(me.route), len(other.route)) < 3 or not other.cleared or other.stood > 1:
            continue
        (mine, ahead), (theirs, oncoming) = _driven(me), _driven(other)
        when = int(abs(theirs - mine).argmin())
        offset = (theirs[when] - mine[when]) / ahead[when]
        room = me.half_width + other.half_width + ROOM
        if abs(offset) < room + SPACING and (oncoming[when] / ahead[when]).real < -0.7:
            side = 1.0 if offset.imag > -_KEEP_RIGHT else -1.0
            steps.append((when, side * max(room - side * offset.imag, 0.0) * 0.6))
    return min(steps)[1] if steps else 0.0


def shifted(path: Floats, metres: float, local: LocalMap, radius: float) -> Floats:
    """A path that lies so far to the right, or as far as the walls allow. Its end stays."""
    rows = resampled(path)
    if len(rows) < 5:
        return path
    points = rows[:, 0] + 1j * rows[:, 1]
    steps = -1j * metres * _headings(points) * np.minimum(lengths(rows[::-1])[::-1] / 2, 1.0)
    places = points[:, None] + steps[:, None] * _SHARES
    columns, lines = np.rint(to_cells(local.frame, places.real, places.imag)).astype(int)
    nodes = np.ravel_multi_index((lines, columns), local.distances.shape, "clip")
    gaps = local.distances.ravel()[nodes]
    is_free = gaps >= np.minimum(min(radius + _WALL_GAP, local.horizon), gaps[:, :1])
    shares = _SHARES[is_free.cumprod(axis=1).sum(axis=1) - 1]
    points += steps * minimum_filter1d(shares, 5, mode="nearest")
    return np.column_stack((points.real, points.imag))


def _driven(robot: Intent) -> tuple[Floats, Floats]:
    """Its places and directions over the next seconds, as complex numbers."""
    rows = (_SECONDS * (robot.speed / SPACING)).astype(int)
    route = robot.route[: rows[-1] + 3]
    points = route[:, 0] + 1j * route[:, 1]
    return points.take(rows, mode="clip"), _headings(points).take(rows, mode="clip")


def _headings(points: Floats) -> Floats:
    rows = np.arange(len(points))
    steps = points.take(rows + 2, mode="clip") - points.take(rows - 2, mode="clip")
    headings: Floats = np.exp(1j * np.angle(steps))
    return headings
