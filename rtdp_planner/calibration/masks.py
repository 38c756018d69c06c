"""An estimate as a slip mask, and the mask as files."""

import os
import re
import zlib
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from rtdp_planner.calibration.survey import Estimate, Survey
from rtdp_planner.errors import InputError
from rtdp_planner.mapping.occupancy import OccupancyMap, check_size
from rtdp_planner.saving import replacing


def percent(slip: ArrayLike) -> NDArray[np.int8]:
    """A mask's values. The least is 1, because 0 means `slip`."""
    return np.maximum(np.rint(np.multiply(slip, 100)), 1).astype(np.int8)


def patch_mask(survey: Survey, estimate: Estimate) -> OccupancyMap | None:
    """A cell for each tile, over just the patches; None if there are none."""
    if not len(estimate.patches):
        return None
    corner, frame = estimate.patches.min(axis=0), survey.frame
    rows, columns = (estimate.patches - corner).T
    check_size(int(columns.max()) + 1, int(rows.max()) + 1)
    data = np.zeros((rows.max() + 1, columns.max() + 1), np.int8)
    data[rows, columns] = percent(estimate.patch_slips)
    x, y = frame.to_world(*(corner[::-1] * survey.cells).tolist())
    return OccupancyMap(data, survey.cells * frame.resolution, (x, y, frame.origin[2]))


def save_mask(mask: OccupancyMap, path: str | os.PathLike[str]) -> Path:
    """Write a map YAML and its image. Whenever this is cut short, the old mask or the new loads.

    The image is named after its content, so that replacing the YAML changes both at once.
    """
    file = Path(os.path.expanduser(path))
    if file.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"cannot write the mask {file}; end its name with .yaml")
    digest = zlib.crc32(mask.data.tobytes(), mask.width)
    image = file.with_name(f"{file.stem}.{digest:08x}.png")
    with replacing(image) as partial:
        Image.fromarray(mask.data[::-1].view(np.uint8)).save(partial)
    keys = {
        "image": image.name,
        "mode": "raw",
        "resolution": mask.resolution,
        "origin": list(mask.origin),
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.196,
    }
    with replacing(file) as partial:
        partial.write_text(yaml.safe_dump(keys, sort_keys=False), encoding="utf-8")
    ours = re.compile(re.escape(file.stem) + r"\.[0-9a-f]{8}\.png")
    for old in file.parent.iterdir():
        if old != image and ours.fullmatch(old.name):
            old.unlink(missing_ok=True)
    return file
