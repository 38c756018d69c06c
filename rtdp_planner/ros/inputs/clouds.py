"""The numbers in a PointCloud2, whatever its layout."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sensor_msgs.msg import PointCloud2

from rtdp_planner.errors import MapError

MAX_POINTS = 2_000_000
_FEW_POINTS = 10_000
_VOXEL = 0.04  # metres
_FARTHEST = 1000.0  # metres

_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8"), start=1))


def read_fields(cloud: PointCloud2, names: Sequence[str]) -> NDArray[np.float64]:
    """One row for each point, and one column for each name."""
    height, width = cloud.height, cloud.width
    if height * width > MAX_POINTS:
        raise MapError(
            f"the cloud has {height * width:,} points; thin it to {MAX_POINTS:,} or fewer"
        )
    rows = np.empty((height * width, len(names)))
    if not len(rows):
        return rows
    packed = width * cloud.point_step
    row_step = max(cloud.row_step, packed)  # some drivers leave it at 0
    if len(cloud.data) < (needed := (height - 1) * row_step + packed):
        raise MapError(f"the cloud has {len(cloud.data)} bytes of data; its size needs {needed}")
    fields = {field.name: field for field in cloud.fields}
    for column, name in enumerate(names):
        field = fields.get(name)
        if field is None or field.datatype not in _TYPES:
            raise MapError(f"the cloud has no number called {name!r}; give {', '.join(names)}")
        kind = np.dtype("<>"[cloud.is_bigendian] + _TYPES[field.datatype])
        if field.offset + kind.itemsize > cloud.point_step:
            raise MapError(
                f"the field {name!r} ends past point_step, {cloud.point_step}; mend its offset"
            )
        steps = row_step, cloud.point_step
        rows[:, column] = np.ndarray((height, width), kind, cloud.data, field.offset, steps).ravel()
    return rows


def thinned(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """One point from each small cube of a dense cloud, so that it holds up no cycle."""
    if len(points) <= _FEW_POINTS:
        return points
    points = points[(np.abs(points) < _FARTHEST).all(axis=1)]
    x, y, z = np.floor(points / _VOXEL).astype(np.int64).T
    return points[np.unique((x << 40) + (y << 20) + z, return_index=True)[1]]
