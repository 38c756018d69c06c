"""A Gazebo world from a map: its obstacles as walls, and a robot of the planner's own shape."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from string import Template
from xml.sax.saxutils import quoteattr

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import MapError, SettingsError, StartOccupiedError, StartOutsideMapError
from rtdp_planner.mapping.bundled import bundled_map
from rtdp_planner.mapping.occupancy import Box, OccupancyMap
from rtdp_planner.mapping.terrain import Kind, Terrain
from rtdp_planner.models.endpoints import checked_pose
from rtdp_planner.settings.footprint import inner_radius
from rtdp_planner.settings.planning import Settings

MAX_WALLS = 20_000
WALL_HEIGHT = 1.0
_LEAST_HALF_WIDTH = 0.1  # metres from the robot's origin to its outline that the wheels need
_BODY_BOTTOM, _BODY_HEIGHT = 0.05, 0.2
_MATERIAL = (
    "<material><ambient>0.2 0.35 0.6 1</ambient><diffuse>0.2 0.35 0.6 1</diffuse></material>"
)
_DISC = (
    "<geometry><cylinder><radius>0.25</radius><length>0.002</length></cylinder></geometry>"
    "<material><ambient>0.1 0.7 0.3 1</ambient><diffuse>0.1 0.7 0.3 1</diffuse></material>"
)


def world_text(grid: OccupancyMap, settings: Settings, start: Sequence[float] | None = None) -> str:
    """The world as SDF. Without a start (x, y[, yaw]), the robot stands in the most open place."""
    terrain = Terrain(grid, settings)
    grid = terrain.grid
    solid = terrain.kind >= Kind.UNKNOWN.value
    x, y, yaw = (*checked_pose("start", start or _most_open(grid, terrain.kind)), 0.0)[:3]
    cell = grid.cell_at(x, y)
    if cell is None:
        raise StartOutsideMapError(f"the start {(x, y, yaw)} is off the map; choose a place on it")
    if terrain.kind[cell] != Kind.FREE:
        raise StartOccupiedError(f"the robot does not fit at ({x:g}, {y:g}); choose an open place")

    # The planner takes all that is off the map for an obstacle, so a fence goes round it.
    walls = list(islice(rectangles(np.pad(solid, 1, constant_values=True)), MAX_WALLS + 1))
    if len(walls) > MAX_WALLS:
        raise MapError(
            f"the map needs over {MAX_WALLS:,} walls; crop it, "
            f"or set resolution above its {grid.resolution:g} m"
        )
    width, height = grid.width * grid.resolution, grid.height * grid.resolution
    return _filled(
        "site",
        start=_numbers(x, y, 0, 0, 0, yaw),
        origin=_numbers(*grid.origin[:2], 0, 0, 0, grid.origin[2]),
        middle=_numbers(width / 2, height / 2),
        size=_numbers(width, height),
        walls="\n".join(
            _wall(number, box.moved(-1, -1), grid.resolution) for number, box in enumerate(walls)
        ),
        stations=_stations(terrain.site.stations),
        **_robot(settings),
    )


def rectangles(solid: NDArray[np.bool_]) -> Iterator[Box]:
    """Few boxes, which may overlap, whose union is exactly the solid cells."""
    left = solid.copy()
    for row, cells in enumerate(left):
        while cells[column := int(cells.argmax())]:
            height = _run(solid[row:, column])
            width = _run(solid[row, column:])
            corner = (slice(row, row + height), slice(column, column + width))
            # Each width allows a height; take the pair that covers most.
            heights = np.minimum.accumulate(np.logical_and.accumulate(solid[corner]).sum(axis=0))
            best = int((heights * np.arange(1, width + 1)).argmax())
            box = Box(row, row + int(heights[best]), column, column + best + 1)
            left[box.slices] = False
            yield box


def _filled(name: str, **fields: str) -> str:
    template = bundled_map("warehouse").parents[1] / "worlds" / f"{name}.sdf.in"
    return Template(template.read_text(encoding="utf-8")).substitute(fields)


def _run(flags: NDArray[np.bool_]) -> int:
    """How many flags are set before the first that is not, given that the first is set."""
    return int(flags.argmin()) or len(flags)


def _most_open(grid: OccupancyMap, kind: NDArray[np.uint8]) -> tuple[float, float]:
    from scipy import ndimage  # slow to import, and not needed when the start is given

    room = ndimage.distance_transform_cdt(np.pad(kind == Kind.FREE.value, 1))[1:-1, 1:-1]
    row, column = divmod(int(room.argmax()), grid.width)
    return grid.centre(float(row), float(column))


def _wall(number: int, box: Box, cell_size: float) -> str:
    rows, columns = box.shape
    x, y = (box.column0 + columns / 2) * cell_size, (box.row0 + rows / 2) * cell_size
    size = _numbers(columns * cell_size, rows * cell_size, WALL_HEIGHT)
    shape = (
        f"<pose>{_numbers(x, y, WALL_HEIGHT / 2, 0, 0, 0)}</pose>"
        f"<geometry><box><size>{size}</size></box></geometry>"
    )
    return (
        f'        <collision name="wall{number}">{shape}</collision>\n'
        f'        <visual name="wall{number}">{shape}{_MATERIAL}</visual>'
    )


def _stations(stations: Mapping[str, Sequence[float]]) -> str:
    """A model of flat discs, which neither the wheels nor the laser meet."""
    discs = "".join(
        # SDF keeps "::" for nesting, and names that start and end with "__" for itself.
        f"\n        <visual name={quoteattr(f'{number} {name}'.replace(':', '_'))}>"
        f"<pose>{_numbers(*pose[:2], 0.001, 0, 0, 0)}</pose>{_DISC}</visual>"
        for number, (name, pose) in enumerate(stations.items(), 1)
    )
    link = f'<link name="stations">{discs}\n      </link>'
    return (
        discs and f'\n    <model name="stations"><static>true</static>\n      {link}\n    </model>'
    )


def _robot(settings: Settings) -> dict[str, str]:
    inner = inner_radius(settings.corners) if settings.corners else settings.robot_radius
    if inner < _LEAST_HALF_WIDTH:
        raise SettingsError(
            f"the robot's outline is {inner:g} m from its origin; set robot_radius or footprint "
            f"to leave {_LEAST_HALF_WIDTH:g} m all round for the wheels"
        )
    if not settings.corners:
        shape = f"<cylinder><radius>{inner:g}</radius><length>{_BODY_HEIGHT}</length></cylinder>"
        origin = _BODY_BOTTOM + _BODY_HEIGHT / 2
    else:
        points = "".join(f"<point>{_numbers(*corner)}</point>" for corner in settings.corners)
        shape = f"<polyline>{points}<height>{_BODY_HEIGHT}</height></polyline>"
        origin = _BODY_BOTTOM
    half_track, wheelbase = inner - 0.055, 0.0
    track = _numbers(2 * half_track)
    drive = _filled("differential", track=track)
    if radius := settings.min_turning_radius:
        nose = max((x for x, _ in settings.corners), default=inner)
        wheelbase = min(0.7 * nose, 0.7 * radius)
        drive = _ackermann(radius, wheelbase, track)
    return {
        "body": shape,
        "body_z": _numbers(origin),
        "caster": _numbers(inner - 0.03),
        "half_track": _numbers(half_track),
        "centre": _numbers(wheelbase / 3),
        "drive": drive.rstrip(),
    }


def _ackermann(radius: float, wheelbase: float, track: str) -> str:
    """The origin is on the rear axle. The front wheels are close together, as a tugger's are."""
    side = wheelbase / 8
    wheels = (
        _filled("steered_wheel", side=name, place=_numbers(wheelbase, y))
        for name, y in (("left", side), ("right", -side))
    )
    return _filled(
        "ackermann",
        front_wheels="".join(wheels).rstrip(),
        track=track,
        kingpin_width=_numbers(2 * side),
        wheelbase=_numbers(wheelbase),
        steering_limit=_numbers(math.asin(wheelbase / radius)),
    )


def _numbers(*values: float) -> str:
    return " ".join(f"{round(value, 6):.12g}" for value in values)
