"""A site's stations, and the names of its zones, on a picture."""

from collections.abc import Collection
from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes

from rtdp_planner.mapping.site import Site
from rtdp_planner.render.figures import INK, literal

STATION, UNREACHABLE = "#1f5fbf", "#d7191c"

_MOST_LABELS, _LONGEST_LABEL = 100, 24
_OUTLINE = [patheffects.withStroke(linewidth=2, foreground="white")]


def draw_site(axes: Axes, site: Site, unreachable: Collection[str]) -> None:
    """What lies within the axes' limits. Where names are too many, only those of faults show."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()

    def label(text: str, point: Any, **style: Any) -> None:
        text = text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
        style |= {"size": 6.5, "zorder": 8, "path_effects": _OUTLINE, "va": "top"}
        axes.annotate(literal(text), point, textcoords="offset points", **style).set_in_layout(
            False
        )

    shown = {
        name: pose
        for name, pose in site.stations.items()
        if left <= pose[0] <= right and bottom <= pose[1] <= top
    }
    for faulty, key, colour, marker in (
        (False, "station", STATION, "o"),
        (True, "unreachable", UNREACHABLE, "X"),
    ):
        poses = {name: pose for name, pose in shown.items() if (name in unreachable) == faulty}
        if poses:
            x, y, yaw = np.array([(*pose, np.nan)[:3] for pose in poses.values()]).T
            size: Any = {"units": "inches", "scale": 6, "width": 0.016, "headwidth": 4}
            axes.quiver(x, y, np.cos(yaw), np.sin(yaw), color=colour, zorder=6.5, **size)
            look: Any = {"ms": 5.5 + 2.5 * faulty, "mec": "white", "mew": 0.6, "zorder": 6.6}
            axes.plot(x, y, marker, color=colour, label=key, **look)
        if faulty or len(shown) <= _MOST_LABELS:
            for name, pose in list(poses.items())[:_MOST_LABELS]:
                points_down = len(pose) > 2 and np.sin(pose[2]) < -0.5
                label(name, pose[:2], xytext=(0, 11 if points_down else -5), ha="center", c=colour)
    named = [zone for zone in site.zones if zone.name]
    for zone in named if len(named) <= _MOST_LABELS else ():
        outline = zone.polygons[0][0]
        corner = outline[(outline[:, 1] - outline[:, 0]).argmax()]
        label(zone.name, corner, xytext=(2, -2), ha="left", c=INK, style="italic")
