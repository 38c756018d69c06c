"""The look that all figures share, and writing them to files."""

import io
import os
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from rtdp_planner.errors import InputError
from rtdp_planner.saving import FilePath, check_output, write_file
from rtdp_planner.settings.text import printable

INK = "#22262e"
_FORMATS = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".svg": "xml", ".pdf": "pdf"}
PICTURE_SUFFIXES = tuple(_FORMATS)
FILM_SUFFIXES = (".gif",)

NO_DITHER: Any = 0  # Pillow's name for it depends on the version.
_MARGIN = 0.15  # inches


def new_figure(width: float, height: float, dpi: int = 130) -> Figure:
    """A figure of so many inches that leaves pyplot's global state alone."""
    figure = Figure(figsize=(width, height), dpi=dpi, constrained_layout=True, facecolor="white")
    FigureCanvasAgg(figure)
    return figure


def literal(text: str) -> str:
    """Text that matplotlib prints as it is, and does not typeset as mathematics."""
    return printable(text).replace("$", r"\$")


def style_chart(axes: Axes, x_label: str, y_label: str) -> None:
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(color="#e4e6ea", linewidth=0.7)
    axes.set_axisbelow(True)
    for side in ("top", "right"):
        axes.spines[side].set_visible(False)


def checked_output(path: FilePath, suffixes: tuple[str, ...] = PICTURE_SUFFIXES) -> Path:
    """The path, if a figure can go there. Call it before the work that the figure shows."""
    file = Path(os.path.expanduser(path))
    if file.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {file}; end its name with {' or '.join(suffixes)}")
    return check_output(file)


def save_figure(figure: Figure, path: FilePath) -> None:
    file, content = checked_output(path), io.BytesIO()
    suffix = file.suffix.lower()
    if suffix == ".png" and (image := _cropped(figure)):
        image.save(content, "PNG", dpi=(figure.dpi, figure.dpi), compress_level=3)
    else:
        figure.savefig(content, format=suffix[1:], bbox_inches="tight", pad_inches=_MARGIN)
    write_file(file, content.getvalue(), _FORMATS[suffix])


def save_gif(
    path: FilePath, frames: list[Image.Image], milliseconds: list[int], **options: Any
) -> None:
    first, *rest = frames
    content = io.BytesIO()
    first.save(
        content,
        "GIF",
        save_all=True,
        append_images=rest,
        duration=milliseconds if rest else milliseconds[0],
        loop=0,
        **options,
    )
    write_file(checked_output(path, FILM_SUFFIXES), content.getvalue(), "gif")


def _cropped(figure: Figure) -> Image.Image | None:
    """Draws once, where `savefig` draws twice. None if something reaches beyond the figure."""
    canvas: Any = figure.canvas
    canvas.draw()
    width, height = canvas.get_width_height()
    inches = figure.get_tightbbox(canvas.get_renderer()).extents
    left, bottom, right, top = np.multiply(inches, figure.dpi)
    if min(left, bottom, width - right, height - top) < 0.0:
        return None
    margin = _MARGIN * figure.dpi
    size = int(right - left + 2 * margin), int(top - bottom + 2 * margin)
    image, corner = (
        Image.new("RGB", size, "white"),
        (round(margin - left), round(margin + top - height)),
    )
    image.paste(Image.fromarray(np.asarray(canvas.buffer_rgba())), corner)
    return image
