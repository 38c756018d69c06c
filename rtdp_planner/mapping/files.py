"""Map files: map_server's YAML with its image, and MovingAI's `.map`."""

import logging
import os
import re
import reprlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from rtdp_planner.errors import InputError, MapError
from rtdp_planner.mapping.images import MODES, Shading, read_cells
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
        return _load_movingai(file) if file.suffix.lower() == ".map" else _load_yaml(file)
    except InputError as error:
        raise MapError(f"{file}: {error}") from error


def map_files(*paths: str | os.PathLike[str]) -> list[Path]:
    """The files that these maps or masks are read from. Empty paths are skipped."""
    files = [Path(os.path.expanduser(path)) for path in paths if path]
    for file in files.copy():
        with suppress(InputError):
            files.append(file.parent / os.path.expanduser(str(read_yaml(file).get("image"))))
    return files


def _load_yaml(file: Path) -> OccupancyMap:
    keys = read_yaml(file)
    missing = [name for name in _REQUIRED if name not in keys]
    if missing:
        raise MapError(f"it lacks {', '.join(missing)}; a map YAML sets {', '.join(_REQUIRED)}")
    resolution, origin = number("resolution", keys["resolution"]), _origin(keys["origin"])
    shading = _shading(keys)
    if not isinstance(keys["image"], str) or not keys["image"]:
        raise MapError(f"image is {reprlib.repr(keys['image'])}; set it to the image's path")
    image = file.parent / os.path.expanduser(keys["image"])
    try:
        cells = read_cells(image, shading)
    except InputError as error:
        raise MapError(f"image {image}: {error}") from error
    if origin[2]:
        _log.warning(
            "%s: the origin's yaw of %g rad is applied, but AMCL and Nav2's costmaps ignore it",
            file.name,
            origin[2],
        )
    return OccupancyMap(cells, resolution, origin)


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
