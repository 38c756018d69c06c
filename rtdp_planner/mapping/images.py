"""Map images, and map_server's rules for turning grey into occupancy."""

import logging
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from rtdp_planner.errors import MapError
from rtdp_planner.mapping.occupancy import MAX_CELLS, check_size
from rtdp_planner.settings.text import check_file

MODES = ("trinary", "scale", "raw")
MAX_IMAGE_BYTES = 2**30
UNEXPLORED_GREY = 205

_FORMATS = ("PPM", "PNG", "BMP", "JPEG", "GIF", "TIFF")
_log = logging.getLogger(__name__)


class Shading(NamedTuple):
    """The keys of a map YAML that say what each grey means."""

    mode: str
    negate: bool
    free_thresh: float
    occupied_thresh: float

    def table(self) -> NDArray[np.int8]:
        """The occupancy of each grey. The arithmetic is float32, as map_server's is."""
        grey = np.arange(256)
        if self.mode == "raw":
            return np.where(grey <= 100, grey, -1).astype(np.int8)
        shade = grey.astype(np.float32) / np.float32(255)
        occupancy = shade if self.negate else np.float32(1) - shade
        free, occupied = np.float32(self.free_thresh), np.float32(self.occupied_thresh)
        table = np.full(256, -1.0)
        if self.mode == "scale" and occupied > free:
            table = np.floor((occupancy - free) / (occupied - free) * np.float32(100) + 0.5)
        table[occupancy >= occupied] = 100
        table[occupancy <= free] = 0
        return table.astype(np.int8)


def read_cells(image: Image.Image, shading: Shading, name: str) -> NDArray[np.int8]:
    """An image as occupancy values, with its bottom row first. Warnings call it `name`."""
    grey, alpha = channels(image)
    pixels = bytearray(grey.tobytes("raw", "L", 0, -1))
    table = shading.table()
    if shading.mode == "trinary" and not shading.negate:
        if table[UNEXPLORED_GREY] == 0 and UNEXPLORED_GREY in pixels:
            _log.warning(
                "%s: grey 205 (unexplored) is kept unknown, though free_thresh %g would free it",
                name,
                shading.free_thresh,
            )
        table[UNEXPLORED_GREY] = -1
    cells = np.frombuffer(pixels.translate(table.tobytes()), np.int8).reshape(grey.size[::-1])
    if alpha is not None and shading.mode != "raw":
        cells[np.asarray(alpha)[::-1] < 255] = -1
    return cells


def read_image(path: Path) -> Image.Image:
    check_file(path, MAX_IMAGE_BYTES)
    try:
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            image = Image.open(file, formats=_FORMATS)
            check_size(*image.size)
            image.load()
    except MapError:
        raise
    except Image.DecompressionBombError as error:
        raise MapError(f"it has over {MAX_CELLS:,} pixels; crop it or scale it down") from error
    except UnidentifiedImageError as error:
        raise MapError("it is not an image that Pillow reads; save it as PNG") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise MapError(f"it is truncated or unreadable ({error}); save or copy it again") from error

    if image.format == "JPEG":
        _log.warning("%s: JPEG blurs greys, so cells may be misread; prefer PNG", path.name)
    if image.mode in ("F", "LAB"):
        raise MapError(f"its pixels are of type {image.mode}; save it as 8-bit or 16-bit grey")
    return image


def channels(image: Image.Image) -> tuple[Image.Image, Image.Image | None]:
    """The image's 8-bit grey, and its alpha if it has any."""
    if image.mode.startswith("I"):
        deep = np.asarray(image)
        clear = image.info.get("transparency")
        alpha = None if clear is None else Image.fromarray(deep != clear).convert("L")
        return Image.fromarray((deep >> 8).astype(np.uint8)), alpha
    if "A" in image.getbands() or "transparency" in image.info:
        coloured = image.convert("RGBA")
        return coloured.convert("L"), coloured.getchannel("A")
    return (image if image.mode == "L" else image.convert("L")), None
