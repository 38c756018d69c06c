"""Frames of a film over a map. Pillow draws them, because matplotlib takes ten times as long."""

import cmath
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.font_manager import findfont
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont

from rtdp_planner.geometry import Pose
from rtdp_planner.mapping.occupancy import OCCUPIED_FROM, OccupancyMap
from rtdp_planner.render.figures import INK, NO_DITHER, FilePath, save_gif
from rtdp_planner.render.scene import rows
from rtdp_planner.settings.text import printable

Points = NDArray[np.complex128]

CIRCLE = np.exp(1j * np.linspace(0.0, math.tau, 33))
FLOOR, _UNKNOWN, _BORDER = "#ffffff", "#d4d8df", "#9aa3b0"
_BAR = 30  # pixels of text above and below the floor
_FINE = 2  # Shapes are drawn this much larger, and then reduced, to smooth their edges.
_MILLISECONDS, _LAST_MILLISECONDS = 80, 1500
_AFFINE: Any = 0  # Pillow's name for it depends on the version.


class Camera:
    """Draws shapes, given in metres as complex numbers, over a part of the map."""

    def __init__(
        self,
        grid: OccupancyMap,
        size: tuple[int, int],
        scale: complex,
        keys: Mapping[str, str],
        more: Iterable[str] = (),
    ) -> None:
        """`scale` is in pixels a metre, and turns the map. `more` colours have no key."""
        self._grid, self._scale, (self._width, self._height) = grid, _FINE * scale, size
        self._palette = _palette([*keys.values(), *more])
        self._frames: list[Image.Image] = []
        shades = np.where(grid.data < 0, np.uint8(0), np.uint8(1) + (grid.data >= OCCUPIED_FROM))
        self._map = Image.fromarray(shades)
        self._map.putpalette([n for c in (_UNKNOWN, FLOOR, INK) for n in ImageColor.getrgb(c)])
        self._font = ImageFont.truetype(findfont("DejaVu Sans"), 13)
        self._page = Image.new("RGB", (self._width, self._height + 2 * _BAR), FLOOR)
        draw, left, middle = ImageDraw.Draw(self._page), 10.0, self._height + 1.5 * _BAR
        for label, colour in keys.items():
            draw.rectangle((left, middle - 5, left + 10, middle + 5), colour)
            draw.text((left + 16, middle), label, INK, self._font, "lm")
            left += 34 + self._font.getlength(label)

    def look_at(self, centre: complex) -> None:
        """Start a frame. The view moves by whole pixels, so that the map's edges do not flicker."""
        corner = centre * self._scale / _FINE - complex(self._width, -self._height) / 2
        self._corner = _FINE * complex(round(corner.real), round(corner.imag))
        probes = (self._corner + np.array([0, 1, -1j])) / self._scale
        u, v = self._grid.to_grid(probes.real, probes.imag)
        to_map = u[1] - u[0], u[2] - u[0], u[0], v[1] - v[0], v[2] - v[0], v[0]
        size = _FINE * self._width, _FINE * self._height
        self._view = self._map.transform(size, _AFFINE, to_map)
        self._image = self._view.convert("RGB")
        self._draw = ImageDraw.Draw(self._image)

    def redraw_walls(self) -> None:
        self._image.paste(self._view, mask=Image.fromarray(np.asarray(self._view) != 1))

    def line(self, way: Points, colour: str, pixels: float) -> None:
        if len(way) > 1:
            self._draw.line(self._pixels(way), colour, round(_FINE * pixels), "curve")

    def polygon(self, way: Points, colour: str) -> None:
        self._draw.polygon(self._pixels(way), colour)

    def robot(self, pose: Pose, outline: Points, colour: str) -> None:
        place, facing = complex(*pose[:2]), cmath.rect(1.0, pose[2])
        self.polygon(place + facing * outline, colour)
        arrow = np.array([0.75, -0.4 + 0.5j, -0.15, -0.4 - 0.5j]) * np.abs(outline).min()
        self.polygon(place + facing * arrow, FLOOR)

    def disc(self, centre: complex, radius: float, colour: str, edge: str | None = None) -> None:
        (x, y), size = self._pixels(np.array([centre])), radius * abs(self._scale)
        self._draw.ellipse((x - size, y - size, x + size, y + size), colour, edge, 3)

    def keep_frame(
        self, clock: str, caption: str, labels: Iterable[tuple[complex, str, str]] = ()
    ) -> None:
        """End a frame. A label is a place, a text to go above it, and a colour."""
        page = self._page.copy()
        page.paste(self._image.reduce(_FINE), (0, _BAR))
        draw = ImageDraw.Draw(page)
        for place, text, colour in labels:
            x, y = (pixel / _FINE for pixel in self._pixels(np.array([place])))
            at, halo = (x, y + _BAR), {"stroke_width": 2, "stroke_fill": FLOOR}
            draw.text(at, printable(text), colour, self._font, "md", **halo)  # type: ignore[arg-type]
        draw.rectangle((0, _BAR, self._width - 1, _BAR + self._height), outline=_BORDER)
        caption = printable(caption)[:200]
        while self._font.getlength(caption) > self._width - 80:
            caption = caption[:-4] + "…"
        draw.text((10, _BAR / 2), caption, INK, self._font, "lm")
        draw.text((self._width - 10, _BAR / 2), clock, INK, self._font, "rm")
        self._frames.append(page.quantize(palette=self._palette, dither=NO_DITHER))

    def save(self, path: FilePath, **options: Any) -> None:
        """Write the frames as a looping GIF."""
        durations = [_MILLISECONDS] * (len(self._frames) - 1) + [_LAST_MILLISECONDS]
        save_gif(path, self._frames, durations, **options)

    def _pixels(self, way: Points) -> list[float]:
        return list(np.conj(way * self._scale - self._corner).view(float).tolist())


def outline_of(radius: float, corners: ArrayLike) -> Points:
    return points(corners) if np.size(corners) else radius * CIRCLE


def points(table: ArrayLike) -> Points:
    return rows(table, 2) @ np.array([1, 1j])


def _palette(colours: Iterable[str]) -> Image.Image:
    """Each colour, and its blends with the floor for smooth edges. Few colours keep a GIF small."""
    shades = np.array(
        [ImageColor.getrgb(c) for c in dict.fromkeys((INK, _UNKNOWN, _BORDER, *colours))]
    )
    blends = [255 - share * (255 - c) for c in shades for share in (1, 0.5)]
    kept = [(255, 255, 255), *(blend for blend in blends if blend.min() < 220)]
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.array(kept, np.uint8).tobytes())
    return palette
