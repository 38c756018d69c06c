"""A picture of rollouts: their trails and bumps on the map, beside their times and bump counts."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rtdp_planner.planner import Planner
from rtdp_planner.render.figures import FilePath, literal, new_figure, save_figure, style_chart
from rtdp_planner.render.picture import MapPanel, panel_inches
from rtdp_planner.render.scene import Scene, Viewport
from rtdp_planner.risk.figures import Risk

if TYPE_CHECKING:
    from rtdp_planner.sim.experiment import Simulation
    from rtdp_planner.sim.rollouts import Rollouts

_COLOURS = ("#2166ac", "#e08214")
_MOST_BARS = 40


def save_episodes(
    path: FilePath,
    planner: Planner,
    runs: Mapping[str, "Simulation"],
    start: Sequence[float],
    goal: Sequence[float],
    title: str = "",
) -> None:
    """Draw one or two simulations of the same trip."""
    shown = [
        (name, colour, run.risk, run.rollouts)
        for (name, run), colour in zip(runs.items(), _COLOURS, strict=False)
        if run.risk and run.rollouts
    ]
    scene = Scene.of_terrain(planner.terrain, start=start, goal=goal)
    trails = [trail[:, :2] for *_, rollouts in shown for trail in rollouts.trails]
    viewport = Viewport(scene.view(np.concatenate(trails) if trails else ()), pixels=1080)
    width, height = panel_inches(planner.grid, viewport.view, 7.5)
    width = max(width, 4.0) + 0.8
    figure = new_figure(width + 4.4, max(height, 4.6) + 1.4)
    layout = figure.add_gridspec(2, 2, width_ratios=(width, 4.4))
    panel = MapPanel(figure.add_subplot(layout[:, 0]), scene, viewport)
    times, bumps = (figure.add_subplot(layout[row, 1]) for row in range(2))
    for name, colour, _, rollouts in shown:
        _draw_trails(panel.axes, name, colour, rollouts)
    if shown:
        _draw_charts(times, bumps, shown)
    style_chart(times, "time (s); dashed: predicted", "episodes")
    style_chart(bumps, "bumps in an episode", "episodes")
    panel.axes.set_title(literal(title), loc="left")
    panel.add_legend()
    save_figure(figure, path)


def _draw_trails(axes: Axes, name: str, colour: str, rollouts: "Rollouts") -> None:
    lines = [trail[:, :2] for trail in rollouts.trails]
    axes.add_collection(LineCollection(lines, color=colour, linewidth=0.7, alpha=0.35, zorder=4))
    axes.plot([], [], color=colour, label=name)
    bumps = [trail[1:][(trail[1:] == trail[:-1]).all(axis=1), :2] for trail in rollouts.trails]
    if sum(map(len, bumps)):
        label = None if "bump" in axes.get_legend_handles_labels()[1] else "bump"
        axes.plot(*np.concatenate(bumps).T, "x", color="#c4151c", ms=4, label=label, zorder=6)


def _draw_charts(times: Axes, bumps: Axes, shown: list[tuple[str, str, Risk, "Rollouts"]]) -> None:
    seconds = np.histogram_bin_edges(np.concatenate([r.seconds for *_, r in shown]), _MOST_BARS)
    most = max(int(rollouts.bumps.max()) for *_, rollouts in shown)
    step = most // _MOST_BARS + 1
    counts = np.arange(-0.5, max(most, 3) + step, step)
    for name, colour, risk, rollouts in shown:
        shares = np.full(len(rollouts.bumps), 1 / len(rollouts.bumps))
        style = {"weights": shares, "color": colour, "alpha": 0.55}
        times.hist(rollouts.seconds, seconds.tolist(), **style)  # type: ignore[arg-type]
        times.axvline(risk.seconds, color=colour, linestyle="--")
        label = f"{name}: {rollouts.bumps.mean():.3f} a trip, predicted {risk.bumps:.3f}"
        bumps.hist(rollouts.bumps, counts.tolist(), label=label, **style)  # type: ignore[arg-type]
    for axes in (times, bumps):
        axes.yaxis.set_major_formatter(PercentFormatter(1.0, decimals=0))
    bumps.xaxis.set_major_locator(MaxNLocator(integer=True))
    bumps.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, fontsize=9)
