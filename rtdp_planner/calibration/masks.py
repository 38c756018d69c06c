"""An estimate as a slip mask, and the mask as files."""

import io
import os
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from rtdp_planner.calibration.survey import Estimate, Survey
from rtdp_planner.errors import InputError
from rtdp_planner.mapping.files import map_files
from rtdp_planner.mapping.images import read_image
from rtdp_planner.mapping.occupancy import OccupancyMap, check_size
from rtdp_planner.saving import FilePath, check_output, replace_file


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


def save_mask(mask: OccupancyMap, path: FilePath, inputs: Sequence[FilePath] = ()) -> Path:
    """Write a map YAML and its image. Whenever this is cut short, the old mask or the new loads.

    The image is named after its content, so that replacing the YAML changes both at once. A mask
    is replaced only if it was written here, is unedited, and is none of the files `inputs`.
    """
    file = Path(os.path.expanduser(path))
    if file.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"cannot write the mask {file}; end its name with .yaml")
    old = map_files(file)[-1]
    # A YAML without a checksum loses nothing if it differs from the new one only in its image.
    check_output(file, inputs, lambda _: old != file and file.read_bytes() == _yaml(mask, old))
    if old != file and os.path.exists(old) and not _is_own_image(old):
        raise InputError(
            f"writing {file} would discard its image {old}, which has been edited; "
            "choose another path, or move both away"
        )
    pixels, content = Image.fromarray(mask.data[::-1].view(np.uint8)), io.BytesIO()
    pixels.save(content, "PNG")
    image = check_output(
        file.with_name(f"{file.stem}.{_digest(pixels)}.png"), inputs, _is_own_image
    )
    replace_file(image, content.getvalue(), "png")
    replace_file(file, _yaml(mask, image), "yaml")
    _remove_old_images(file, inputs)
    return file


def _yaml(mask: OccupancyMap, image: Path) -> bytes:
    keys = {
        "image": image.name,
        "mode": "raw",
        "resolution": mask.resolution,
        "origin": list(mask.origin),
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.196,
    }
    return yaml.safe_dump(keys, sort_keys=False).encode()


def _digest(pixels: Image.Image) -> str:
    return f"{zlib.crc32(pixels.tobytes('raw', 'L', 0, -1), pixels.width):08x}"


def _is_own_image(image: Path) -> bool:
    """Whether the image's name holds the digest of its pixels."""
    with suppress(InputError):
        pixels = read_image(image)
        return pixels.mode == "L" and image.name.endswith(f".{_digest(pixels)}.png")
    return False


def _remove_old_images(file: Path, inputs: Sequence[FilePath]) -> None:
    """Remove the mask's earlier images, except any that an input or a YAML beside it still uses."""
    names = re.compile(re.escape(file.stem) + r"\.[0-9a-f]{8}\.png")
    beside = list(file.parent.iterdir())
    used = map_files(
        *inputs, *(other for other in beside if other.suffix in (".yaml", ".yml")), file
    )
    kept = set(map(os.path.realpath, used))
    for old in beside:
        if names.fullmatch(old.name) and os.path.realpath(old) not in kept and _is_own_image(old):
            old.unlink(missing_ok=True)
