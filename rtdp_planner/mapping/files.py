"""Map files: map_server's YAML with its image, and MovingAI's `.map`."""

import logging
import os
import re
import reprlib
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from PIL import Image

from rtdp_planner.errors import InputError, MapError
from rtdp_planner.mapping.images import MODES, Shading, read_cells, read_image
from rtdp_planner.mapping.occupancy import MAX_CELLS, OccupancyMap, check_size
from rtdp_planner.settings.text import flag, number, read_bytes, read_yaml

_REQUIRED = ("image", "resolution", "origin", "negate", "occupied_thresh", "free_thresh")
_IMAGE_SUFFIXES = (".pgm", ".png", ".bmp", ".jpg", ".jpeg")
_MOVINGAI_HEADER = re.compile(rb"type\s+\w+\s+height\s+(\d{1,9})\s+width\s+(\d{1,9})\s+map\s")
_MOVINGAI_FREE, _MOVINGAI_BLOCKED = b".GS", b"@OTW"
_log = logging.getLogger(__name__)


def load_map(path: str | os.PathLike[str]) -> OccupancyMap:
    """Read a map or a mask. Any fault is a `MapError` that names the file and the cause."""
    file = Path(os.path.expanduser(path))
    try:
        if file.suffix.lower() in _IMAGE_SUFFIXES:
            raise MapError("this is an image; give the YAML file that names it")
        return _load_movingai(file) if file.suffix.lower() == ".map" else read_map_yaml(file)[0]
    except InputError as error:
        raise MapError(f"{file}: {error}") from error


def map_files(*paths: str | os.PathLike[str]) -> list[Path]:
    """The files that these maps or masks are read from. Empty paths are skipped."""
    files = [Path(os.path.expanduser(path)) for path in paths if path]
    for file in files.copy():
        with suppress(InputError):
            files.append(_image_paths(file, read_yaml(file).get("image"))[1])
    return files


def read_map_yaml(file: Path) -> tuple[OccupancyMap, Image.Image, Shading]:
    """A map, with the image and the rules that it was made from."""
    keys = read_yaml(file)
    keys.refuse_repeats((*_REQUIRED, "mode"))
    missing = [name for name in _REQUIRED if name not in keys]
    if missing:
        raise MapError(f"it lacks {', '.join(missing)}; a map YAML sets {', '.join(_REQUIRED)}")
    resolution, origin = number("resolution", keys["resolution"]), _origin(keys["origin"])
    shading = _shading(keys)
    named, path = _image_paths(file, keys["image"])
    if path != named:
        _log.warning("%s: there is no image %s, so %s is used", file.name, keys["image"], path)
    try:
        image = read_image(path)
    except InputError as error:
        raise MapError(f"image {path}: {error}") from error
    if origin[2]:
        _log.warning(
            "%s: the origin has a yaw of %g rad, which AMCL and Nav2's costmaps ignore",
            file.name,
            origin[2],
        )
    return OccupancyMap(read_cells(image, shading, path.name), resolution, origin), image, shading


def _image_paths(file: Path, text: Any) -> tuple[Path, Path]:
    """The image that a YAML names, and the one to read: if that is gone, its namesake beside it."""
    if not isinstance(text, str) or not text:
        raise MapError(f"image is {reprlib.repr(text)}; set it to the image's path")
    named, beside = file.parent / os.path.expanduser(text), file.parent / PureWindowsPath(text).name
    return named, beside if not os.path.exists(named) and os.path.isfile(beside) else named


def _origin(items: Any) -> tuple[float, float, float]:
    if not isinstance(items, list) or len(items) != 3:
        raise MapError(
            f"origin is {reprlib.repr(items)}; write [x, y, yaw], "
            "with decimal points and no decimal commas"
        )
    x, y, yaw = (number("origin", item) for item in items)
    return x, y, yaw


def _shading(keys: dict[str, Any]) -> Shading:
    mode = keys.get("mode", "trinary")
    if not isinstance(mode, str) or mode.lower() not in MODES:
        raise MapError(f"mode is {reprlib.repr(mode)}; set it to one of {', '.join(MODES)}")
    free, occupied = (number(name, keys[name]) for name in ("free_thresh", "occupied_thresh"))
    if mode.lower() != "raw" and not 0 <= free <= occupied <= 1:
        swapped = 0 <= occupied < free <= 1
        remedy = "swap them: free_thresh is the lower" if swapped else "keep both from 0 to 1"
        raise MapError(f"free_thresh is {free:g} and occupied_thresh {occupied:g}; {remedy}")
    return Shading(mode.lower(), flag("negate", keys["negate"]), free, occupied)


def _load_movingai(file: Path) -> OccupancyMap:
    content = read_bytes(file, 2 * MAX_CELLS)
    header = _MOVINGAI_HEADER.search(content, 0, 200)
    if header is None:
        raise MapError("it lacks a MovingAI header; start it with type, height, width and map")
    height, width = map(int, header.groups())
    check_size(width, height)
    rows = content[header.end() :].split(maxsplit=height)
    if len(rows) != height or any(len(row) != width for row in rows):
        raise MapError(f"its rows do not match its header's {width} x {height}; correct either")
    letters = b"".join(reversed(rows))
    strange = letters.translate(None, _MOVINGAI_FREE + _MOVINGAI_BLOCKED)
    if strange:
        raise MapError(f"it has the cell {chr(strange[0])!r}; use . for free and @ for blocked")
    table = bytes(0 if letter in _MOVINGAI_FREE else 100 for letter in range(256))
    cells = np.frombuffer(bytearray(letters).translate(table), np.int8)
    return OccupancyMap(cells.reshape(height, width), 1.0)
