"""What ROS messages hold, as plain values, whether they come from rclpy or from a bag.

A malformed message raises an `InputError`.
"""

import json
from collections.abc import Container, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import InputError, MapError
from rtdp_planner.geometry import Pose, quaternion_yaw
from rtdp_planner.mapping.occupancy import OccupancyMap, check_size, checked_cells
from rtdp_planner.mapping.scans import check_scan
from rtdp_planner.settings.footprint import MAX_CORNERS

LEVEL = float(np.cos(np.radians(3.0)))
"""A laser whose up axis has less of the vertical than this is read as a cloud."""
MAX_POINTS = 2_000_000
_FEW_POINTS = 10_000
_VOXEL = 0.04  # metres
_FARTHEST = 1000.0  # metres

_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8"), start=1))


def seconds(stamp: Any) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)


def read_pose(position: Any, orientation: Any) -> Pose:
    return position.x, position.y, quaternion_yaw(orientation)


def read_cells(width: int, height: int, data: Any) -> NDArray[np.int8]:
    check_size(width, height)
    if len(data) != width * height:
        raise MapError(
            f"the data has {len(data)} cells for a grid of {width} x {height}; "
            "send width x height of them"
        )
    return checked_cells(np.frombuffer(data, np.int8).reshape(height, width))


def read_grid(message: Any) -> OccupancyMap:
    """The grid, with its origin in the message's own frame."""
    info = message.info
    origin = read_pose(info.origin.position, info.origin.orientation)
    return OccupancyMap(read_cells(info.width, info.height, message.data), info.resolution, origin)


def read_names(text: str, stations: Container[str], most: int) -> list[str]:
    """Parted by line breaks, and by commas unless the whole line is a station's name."""
    names: list[str] = []
    for line in text.strip().split("\n", most):
        names += [line] if line.strip() in stations else line.split(",", max(most - len(names), 0))
    return [name.strip() for name in names]


def read_footprint(polygon: Any) -> str:
    """As the parameter has it."""
    if not 3 <= (count := len(polygon.points)) <= MAX_CORNERS:
        raise InputError(f"the footprint has {count} corners; give 3 to {MAX_CORNERS}")
    return json.dumps([[round(point.x, 4), round(point.y, 4)] for point in polygon.points])


def read_scan(scan: Any) -> tuple[NDArray[Any], NDArray[Any], float, float]:
    """Angles, ranges, and the least and most range."""
    ranges = np.frombuffer(scan.ranges, np.float32)
    if not len(ranges):
        raise MapError("the scan has no ranges; check the laser's driver")
    angles = scan.angle_min + scan.angle_increment * np.arange(len(ranges), dtype=np.float64)
    check_scan(angles, ranges, scan.range_min, scan.range_max)
    return angles, ranges, scan.range_min, scan.range_max


def scan_points(angles: Any, ranges: Any, least: float, most: float) -> NDArray[np.float64]:
    """A scan's echoes as rows of x, y and z in the laser's frame."""
    echo = (least <= ranges) & (ranges < most) & (ranges > 0)
    rays = np.column_stack((np.cos(angles), np.sin(angles), 0 * angles))
    return np.asarray(rays[echo] * ranges[echo, None])


def read_fields(cloud: Any, names: Sequence[str]) -> NDArray[np.float64]:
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
