"""A picture of a replay: the trail and the speed, both coloured by what held the robot back."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.collections import LineCollection

from rtdp_planner.render.figures import INK, FilePath, literal, new_figure, save_figure, style_chart
from rtdp_planner.render.picture import MapPanel, panel_inches
from rtdp_planner.render.scene import Scene, Viewport

if TYPE_CHECKING:
    from rtdp_planner.mapping.terrain import Terrain
    from rtdp_planner.replay.timeline import Moment

CAUSE_COLOURS = {
    "free": "#9aa3b0",
    "mover": "#d1345b",
    "robot": "#ff8fb1",
    "obstacle": "#a0622d",
    "zone": "#f0a800",
    "curve": "#1f78e0",
    "unseen": "#8e44ad",
    "goal": "#1a9850",
    "rule": "#22262e",
    "recording": "#00b3b3",
    "idle": "#d4d8df",
}


def save_timeline(
    path: FilePath, terrain: "Terrain", moments: Sequence["Moment"], title: str
) -> None:
    trail = np.array([moment.pose[:2] for moment in moments])
    times, kinds = np.array([m.time for m in moments]), np.array([m.cause.kind for m in moments])
    scene = replace(Scene.of_terrain(terrain), start=trail[0].tolist())
    viewport = Viewport(scene.view(trail), pixels=1080)
    height = min(panel_inches(scene.grid, viewport.view, 9.0)[1], 6.5)
    figure = new_figure(10.5, height + 4.4)
    layout = figure.add_gridspec(2, 1, height_ratios=(height, 2.2))
    panel, chart = (
        MapPanel(figure.add_subplot(layout[0]), scene, viewport),
        figure.add_subplot(layout[1]),
    )
    steps = np.stack([trail, np.vstack([trail[1:], trail[-1:]])], axis=1)
    ends = np.append(times[1:], times[-1] + (times[-1] - times[0]) / len(times))
    top = 1.1 * max(max(m.speed, m.recorded_speed, terrain.settings.max_speed) for m in moments)
    for order, (kind, colour) in enumerate(CAUSE_COLOURS.items()):
        if (own := kinds == kind).any():
            style = {"color": colour, "linewidth": 3 + 2 * (kind != "free"), "capstyle": "round"}
            panel.axes.add_collection(
                LineCollection(list(steps[own]), zorder=5 + order / 100, **style)
            )
            runs = [list(run) for inside, run in groupby(range(len(own)), own.item) if inside]
            bars = [(times[run[0]], ends[run[-1]] - times[run[0]]) for run in runs]
            if kind != "free":
                chart.broken_barh(bars, (0, top), facecolor=colour, alpha=0.45, label=kind)
    chart.plot(times, [m.speed for m in moments], color=INK, label="navigator")
    chart.plot(times, [m.recorded_speed for m in moments], ":", color=INK, label="recorded")
    style_chart(chart, "time in the bag (s)", "speed (m/s)")
    chart.set(xlim=(times[0], max(ends[-1], times[0] + 0.1)), ylim=(0, top))
    chart.legend(loc="upper center", bbox_to_anchor=(0.5, -0.25), ncol=6, frameon=False)
    panel.axes.set_title(literal(title), loc="left")
    save_figure(figure, path)
