"""A plot of how fast several solvers close the gap between their bounds."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.ticker import FuncFormatter

from rtdp_planner.render.figures import INK, FilePath, literal, new_figure, save_figure, style_chart
from rtdp_planner.render.gap import relative_gap
from rtdp_planner.render.recording import Point

_TOP = 10.0  # Wider gaps, and unproved ones, are drawn here.


def save_comparison(
    path: FilePath, curves: Mapping[str, Sequence[Point]], tolerance: float, title: str = ""
) -> None:
    """Plot each solver's relative gap against time, and against the states it has touched."""
    figure = new_figure(11.5, 4.6)
    by_time, by_states = figure.subplots(1, 2, sharey=True)
    floor = tolerance / 100
    for label, points in curves.items():
        gaps = np.clip([relative_gap(point.lower, point.upper) for point in points], floor, _TOP)
        for axes, along in (
            (by_time, [point.seconds * 1000 for point in points]),
            (by_states, [max(point.touched, 1) for point in points]),
        ):
            axes.loglog(along, gaps, "o-", markevery=[-1], label=literal(label), linewidth=1.6)
    for axes, label in ((by_time, "time (ms)"), (by_states, "states touched")):
        axes.axhline(tolerance, color=INK, linestyle=":", label="tolerance")
        style_chart(axes, label, "(upper - lower) / lower" if axes is by_time else "")
    by_time.set_ylim(floor / 1.5, _TOP * 1.5)
    edges = {_TOP: f"{_TOP:.0%} or\nunproved"}
    by_time.yaxis.set_major_formatter(FuncFormatter(lambda y, _: edges.get(y, f"{y * 100:g}%")))
    by_time.set_title(literal(title), loc="left")
    by_states.legend(loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False)
    save_figure(figure, path)
