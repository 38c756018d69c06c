"""A film of a solve: values, trials and arrows on the map, beside the falling bound."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.typing import NDArray
from PIL import Image

from rtdp_planner.render.figures import (
    FILM_SUFFIXES,
    NO_DITHER,
    FilePath,
    checked_output,
    literal,
    new_figure,
    save_gif,
    style_chart,
)
from rtdp_planner.render.picture import ARROWS, ROUTE, MapPanel, panel_inches
from rtdp_planner.render.recording import Frame, Point, Recording

_MILLISECONDS, _LAST_MILLISECONDS = 6000, 2500
_LEAST_SHOWN = 1e-6  # An exact solve ends on rounding error, which would squash the log axis.


def save_film(
    path: FilePath, recording: Recording, title: str = "", on_frame: Callable[[], Any] = tuple
) -> None:
    """Write a looping GIF. `on_frame` is called as each frame is done."""
    file, frames = checked_output(path, FILM_SUFFIXES), recording.frames
    width, height = panel_inches(recording.scene.grid, recording.viewport.view, 6.0)
    width = max(width, 4.0) + 1.6
    figure = new_figure(width + 4.2, max(height, 4.6) + 1.3, dpi=90)
    layout = figure.add_gridspec(3, 2, width_ratios=(width, 4.2))
    panel = MapPanel(figure.add_subplot(layout[:, 0]), recording.scene, recording.viewport)
    charts = _Charts([figure.add_subplot(layout[row, 1]) for row in range(3)], recording)
    top = float(np.nan_to_num(frames[-1].values).max())

    def show(frame: Frame, before: Frame) -> list[Artist]:
        """Set the figure to a frame, and list what that may have changed, bottom first."""
        panel.show_values(frame.values, top)
        if recording.has_trials:  # The latest trials are where values have just changed.
            panel.show_visited(frame.visited & (frame.values != before.values))
        panel.show_arrows(frame.arrows, np.where(_flipped(frame, before), ROUTE, ARROWS))
        panel.route.set_visible(frame is frames[-1])
        axes = panel.axes
        heading = axes.set_title(literal(f"{title}, step {frame.step:,}"), loc="left")
        layers = [*axes.images, *axes.collections, *axes.lines]
        return [*sorted(layers, key=Artist.get_zorder), heading, *charts.show(frame.step)]

    # Axes and text take most of the drawing time, so they are drawn once, as a backdrop.
    for artist in show(frames[-1], frames[0]):
        artist.set_animated(True)
    panel.add_legend()
    canvas: Any = figure.canvas
    canvas.draw()
    backdrop, images = canvas.copy_from_bbox(figure.bbox), []
    for frame, before in zip(frames, [frames[0], *frames], strict=False):
        canvas.restore_region(backdrop)
        for artist in show(frame, before):
            figure.draw_artist(artist)
        images.append(np.array(canvas.buffer_rgba()))
        on_frame()
    durations = [min(_MILLISECONDS // len(images), 700)] * (len(images) - 1) + [_LAST_MILLISECONDS]
    save_gif(file, _in_one_palette(images), durations)


def _in_one_palette(images: list[NDArray[np.uint8]]) -> list[Image.Image]:
    """Choosing colours is slow, so it is done once, from a sample of all the frames."""
    step = 2 * len(images) + 1
    sample = np.concatenate([image.reshape(-1, 4)[::step, :3] for image in images])
    sample[sample.min(axis=1) > 244] = 255  # Pillow would match white to a near white.
    palette = Image.fromarray(sample[None]).quantize()
    return [
        Image.fromarray(image).convert("RGB").quantize(palette=palette, dither=NO_DITHER)
        for image in images
    ]


def _flipped(frame: Frame, before: Frame) -> NDArray[np.bool_]:
    """Which arrows point another way than in the frame before."""
    earlier = {(x, y): yaw for x, y, yaw, _ in before.arrows.tolist()}
    return np.array([earlier.get((x, y), yaw) != yaw for x, y, yaw, _ in frame.arrows.tolist()])


class _Charts:
    """The bounds at the start, how far from optimal the policy can be, and the work done."""

    def __init__(self, column: list[Axes], recording: Recording) -> None:
        costs, errors, work = column
        table = np.array(recording.points, np.float64)
        table[~(table > 0) | np.isinf(table)] = np.nan
        table = np.maximum(table, _LEAST_SHOWN)
        series = dict(zip(Point._fields, table.T, strict=True))
        self._steps, self._lines = np.nan_to_num(series["step"]), []
        marker = "." if len(table) < 60 else ""
        for axes, name, label, colour in (
            (costs, "upper", "upper bound", ROUTE),
            (costs, "lower", "lower bound", "#2166ac"),
            (errors, "bound", "policy above optimal", ROUTE),
            (errors, "change", "largest change", "#7b8494"),
            (work, "touched", "states touched", "#1a9850"),
        ):
            (line,) = axes.plot(self._steps, series[name], color=colour, label=label, marker=marker)
            self._lines.append((line, series[name]))
        if np.isfinite(series["lower"][-1]):
            costs.set_ylim(0, 2 * series["lower"][-1])
        if np.isfinite([series["bound"], series["change"]]).any():
            errors.set_yscale("log")
        work.set_ylim(bottom=0)
        work.yaxis.set_major_formatter(EngFormatter(sep=""))
        for axes, label in ((costs, "cost (m)"), (errors, "error (m)"), (work, "states")):
            style_chart(axes, "step" if axes is work else "", label)
            axes.set_xlim(0, max(self._steps[-1], 1) * 1.03)
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncol=2, frameon=False, fontsize=9)

    def show(self, step: int) -> list[Artist]:
        past = self._steps <= step
        for line, values in self._lines:
            line.set_data(self._steps[past], values[past])
        return [line for line, _ in self._lines]
