"""Reading a mask from its files, and refusing paint that its values would not show."""

import os
from pathlib import Path

import numpy as np
from PIL import Image

from rtdp_planner.errors import InputError, MapError
from rtdp_planner.mapping import masks
from rtdp_planner.mapping.files import load_map, read_map_yaml
from rtdp_planner.mapping.images import UNEXPLORED_GREY, Shading, channels
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.settings.planning import Settings

_WHITE = 245  # the darkest grey that is background
_COLOURED = 24  # the least difference between a colour's channels
_EDGE = 5  # pixels across the window in which paint fades into its surroundings


def load_mask(
    name: str, path: str | os.PathLike[str], settings: Settings, grid: OccupancyMap | None = None
) -> OccupancyMap:
    """Read and check the keepout, speed, lane or slip mask, for the map `grid`."""
    file = Path(os.path.expanduser(path))
    painted = file.suffix.lower() in (".yaml", ".yml")
    mask = None if painted else load_map(file)
    try:
        if mask is None:
            mask, image, shading = read_map_yaml(file)
            _check_image(name, mask, image, shading, grid)
        masks.check_mask(name, mask, settings, grid)
    except InputError as error:
        raise MapError(f"{file}: {error}") from error
    return mask


def _check_image(
    name: str, mask: OccupancyMap, image: Image.Image, shading: Shading, grid: OccupancyMap | None
) -> None:
    """Refuse paint that is lost on the way from pixels to values. Clears transparent cells."""
    from scipy import ndimage

    raw = shading.mode == "raw"
    if (name == "lane" and not raw) or (name == "slip" and shading.mode == "trinary"):
        raise MapError(f"the {name} mask has the mode {shading.mode}; {masks.REMEDIES[name]}")
    shades, opacity = channels(image)
    grey, alpha = np.asarray(shades)[::-1], np.asarray(opacity)[::-1] if opacity else None
    coloured = np.zeros(grey.shape, bool)
    if Image.getmodebase(image.mode) != "L":
        bands = [np.asarray(band)[::-1] for band in image.convert("RGBA").split()[:3]]
        coloured = np.maximum.reduce(bands) - np.minimum.reduce(bands) >= _COLOURED
    shade = 255 - grey if shading.negate and not raw else grey
    paint = coloured | ((shade < _WHITE) & (grey != UNEXPLORED_GREY))
    if alpha is not None:
        paint &= alpha > 0
        mask.data[alpha == 0] = 0
    if raw and 2 * np.count_nonzero(grey <= 100) > grey.size:  # The background is black.
        paint &= grey > 0
    understood = mask.data > 0
    if name != "speed":
        understood &= ~coloured | ((mask.data == masks.LETHAL) & (name == "keepout"))
    lost = paint & ~understood
    if not lost.any():
        return
    floor = masks.on_floor(mask, grid) if grid else np.ones_like(lost)
    lost &= floor if grid else coloured
    # Black and pale greys also come with a copied map, so only a zone of them is taken for paint.
    doubtful = ~coloured & ((grey == 0) if raw else (shade > UNEXPLORED_GREY))
    near_edge = ndimage.maximum_filter(understood | (grey == UNEXPLORED_GREY) | ~floor, _EDGE)
    lost = (lost & ~doubtful & ~near_edge) | masks.zones(lost, mask, least=3)
    if lost.any():
        row, column = divmod(int(lost.argmax()), mask.width)
        shown = f"grey {grey[row, column]}"
        if coloured[row, column]:
            shown = "#" + "".join(f"{band[row, column]:02x}" for band in bands)
        if alpha is not None and alpha[row, column] < 255:
            shown = f"half-transparent {shown}"
        cause = f"is painted {shown} at {{place}}, which 'mode: {shading.mode}' makes no zone of"
        masks.refuse(name, mask, lost, cause)
