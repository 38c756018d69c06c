"""A film of a trip among people: what is there, what the robot makes of it, and what it chooses.

Pillow draws it, because matplotlib would take ten times as long over each frame.
"""

import cmath
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.font_manager import findfont
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont

from rtdp_planner.drive.contact import spread
from rtdp_planner.geometry import Pose
from rtdp_planner.mapping.occupancy import OCCUPIED_FROM, OccupancyMap
from rtdp_planner.mapping.site import Site
from rtdp_planner.render.figures import INK, NO_DITHER, FilePath, save_gif
from rtdp_planner.render.scene import rows
from rtdp_planner.settings.text import printable

if TYPE_CHECKING:
    from rtdp_planner.sim.trip import Trip

Points = NDArray[np.complex128]

COLOURS = {
    "robot": "#17457f",
    "chosen trajectory": "#1f78e0",
    "RTDP's trials": "#f5a623",
    "person": "#d1345b",
    "track and prediction": "#f7cdd8",
    "route": "#9aa3b0",
    "not on the map": "#a0622d",
    "laser": "#a0622d",
    "zone": "#0b7a5b",
    "cause": "#f5a623",
}
_FIELDS = {
    "RTDP's trials": "trials",
    "not on the map": "obstacles",
    "laser": "echoes",
    "cause": "cause",
}
"""The keys that a film has only if some snapshot holds that field."""
_FLOOR, _UNKNOWN = "#ffffff", "#d4d8df"
_WIDTH, _HEIGHT, _BAR = 800, 400, 30  # pixels: of the floor, and of the text above and below it
_PIXELS_A_METRE = 48
_FINE = 2  # Shapes are drawn this much larger, and then reduced, to smooth their edges.
_PREDICTED = np.linspace(0.0, 2.5, 21)  # seconds
_CIRCLE = np.exp(1j * np.linspace(0.0, math.tau, 33))
_CAMERA_SECONDS = 3.0  # over which the robot's position is averaged
_LEAD = 1.5  # metres by which the camera looks ahead
_MILLISECONDS, _LAST_MILLISECONDS = 80, 1500
_AFFINE: Any = 0  # Pillow's name for it depends on the version.


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One moment of a trip, in the map frame."""

    time: float
    pose: Pose
    caption: str = ""
    people: ArrayLike = ()
    """Rows of x, y, vx, vy and radius, as they really are."""
    obstacles: Sequence[ArrayLike] = ()
    """The corners of each obstacle that the map lacks, as rows of x, y."""
    tracks: ArrayLike = ()
    """As `Navigator.tracks` gives them."""
    trials: Sequence[ArrayLike] = ()
    trajectory: ArrayLike = ()
    route: ArrayLike = ()
    echoes: ArrayLike = ()
    cause: ArrayLike = ()
    """The x and y of what holds the robot back."""

    @classmethod
    def of(cls, trip: "Trip") -> "Snapshot":
        """A simulated trip after its latest cycle."""
        navigator, command, world = trip.navigator, trip.command, trip.robot.world
        caption = (
            f"{command.state}    {trip.robot.velocity.speed:.1f} m/s    "
            f"chance of contact {command.contact_probability:.1%}"
        )
        return cls(
            world.time,
            trip.robot.pose,
            caption,
            world.people,
            [box.shape.corners.view(float).reshape(-1, 2) for box in world.obstacles],
            navigator.tracks(world.time),
            navigator.trials(),
            () if command.trajectory is None else command.trajectory,
            command.plan.path if command.plan else (),
        )


def save_trip_film(
    path: FilePath,
    grid: OccupancyMap,
    snapshots: Sequence[Snapshot],
    radius: float,
    corners: ArrayLike = (),
    on_frame: Callable[[], Any] = tuple,
    site: Site | None = None,
) -> None:
    """Write a looping GIF that follows a robot of this radius, or with these corners.

    The map is turned by quarter turns so that the trip runs from left to right.
    """
    times = np.array([snapshot.time for snapshot in snapshots])
    trail = _points([snapshot.pose for snapshot in snapshots])
    ahead = 1j ** round(cmath.phase(trail[-1] - trail[0]) / (math.pi / 2))
    outline: Any = _points(corners) if np.size(corners) else radius * _CIRCLE
    zones = site.zones if site else ()
    rings = [_points(ring) for zone in zones for rings in zone.polygons for ring in rings]
    unused = {
        key for key, name in _FIELDS.items() if not any(len(vars(s)[name]) for s in snapshots)
    }
    keys = [key for key in COLOURS if key not in unused and (rings or key != "zone")]
    camera, palette, frames = _Camera(grid, ahead, keys), _palette(), []
    for snapshot in snapshots:
        weights = np.maximum(_CAMERA_SECONDS - np.abs(times - snapshot.time), 0.0)
        camera.look_at(complex(np.average(trail, weights=weights)) + _LEAD * ahead)
        for ring in rings:
            camera.line(ring, COLOURS["zone"], 1.5)
        _draw(camera, snapshot, outline)
        image = camera.frame(f"{snapshot.time:.0f} s", snapshot.caption)
        frames.append(image.quantize(palette=palette, dither=NO_DITHER))
        on_frame()
    durations = [_MILLISECONDS] * (len(frames) - 1) + [_LAST_MILLISECONDS]
    # Under a moving camera, storing only the changed pixels makes the file larger.
    save_gif(path, frames, durations, optimize=False)


def _draw(camera: "_Camera", snapshot: Snapshot, outline: Points) -> None:
    tracks = rows(snapshot.tracks, 8)
    for track in tracks:
        for seconds in _PREDICTED:
            centre = complex(*(track[:2] + seconds * track[2:4]))
            camera.disc(centre, track[4] + spread(track, seconds), COLOURS["track and prediction"])
    camera.redraw_walls()
    camera.line(route := _points(snapshot.route), COLOURS["route"], 1.5)
    for goal in route[-1:]:
        camera.disc(goal, 0.2, _FLOOR, COLOURS["robot"])
        camera.disc(goal, 0.08, COLOURS["robot"])
    for obstacle in snapshot.obstacles:
        camera.polygon(_points(obstacle), COLOURS["not on the map"])
    for echo in _points(snapshot.echoes):
        camera.disc(echo, 0.03, COLOURS["laser"])
    for cause in _points(np.reshape(snapshot.cause, (-1, 2))):
        camera.line(cause + 0.45 * _CIRCLE, COLOURS["cause"], 4)
    for trial in snapshot.trials:
        camera.line(_points(trial), COLOURS["RTDP's trials"], 1)
    for x, y, vx, vy in tracks[:, :4]:
        camera.line(complex(x, y) + _PREDICTED[[0, -1]] * complex(vx, vy), COLOURS["person"], 1)
    for x, y, _, _, radius in rows(snapshot.people, 5):
        camera.disc(complex(x, y), radius, COLOURS["person"], _FLOOR)
    camera.line(_points(snapshot.trajectory), COLOURS["chosen trajectory"], 4)
    place, facing = complex(*snapshot.pose[:2]), cmath.rect(1.0, snapshot.pose[2])
    camera.polygon(place + facing * outline, COLOURS["robot"])
    arrow = np.array([0.75, -0.4 + 0.5j, -0.15, -0.4 - 0.5j]) * np.abs(outline).min()
    camera.polygon(place + facing * arrow, _FLOOR)


class _Camera:
    """Draws shapes, given in metres as complex numbers, over a part of the map."""

    def __init__(self, grid: OccupancyMap, ahead: complex, keys: Sequence[str]) -> None:
        self._grid, self._scale = grid, _FINE * _PIXELS_A_METRE / ahead
        shades = np.where(grid.data < 0, np.uint8(0), np.uint8(1) + (grid.data >= OCCUPIED_FROM))
        self._map = Image.fromarray(shades)
        self._map.putpalette([n for c in (_UNKNOWN, _FLOOR, INK) for n in ImageColor.getrgb(c)])
        self._font = ImageFont.truetype(findfont("DejaVu Sans"), 13)
        self._page = Image.new("RGB", (_WIDTH, _HEIGHT + 2 * _BAR), _FLOOR)
        draw, left, middle = ImageDraw.Draw(self._page), 10.0, _HEIGHT + 1.5 * _BAR
        for label in keys:
            draw.rectangle((left, middle - 5, left + 10, middle + 5), COLOURS[label])
            draw.text((left + 16, middle), label, INK, self._font, "lm")
            left += 34 + self._font.getlength(label)

    def look_at(self, centre: complex) -> None:
        """Start a frame. The view moves by whole pixels, so that the map's edges do not flicker."""
        corner = centre * self._scale / _FINE - complex(_WIDTH, -_HEIGHT) / 2
        self._corner = _FINE * complex(round(corner.real), round(corner.imag))
        probes = (self._corner + np.array([0, 1, -1j])) / self._scale
        u, v = self._grid.to_grid(probes.real, probes.imag)
        to_map = u[1] - u[0], u[2] - u[0], u[0], v[1] - v[0], v[2] - v[0], v[0]
        size = _FINE * _WIDTH, _FINE * _HEIGHT
        self._view = self._map.transform(size, _AFFINE, to_map)
        self._image = self._view.convert("RGB")
        self._draw = ImageDraw.Draw(self._image)

    def redraw_walls(self) -> None:
        self._image.paste(self._view, mask=Image.fromarray(np.asarray(self._view) != 1))

    def line(self, points: Points, colour: str, pixels: float) -> None:
        if len(points) > 1:
            self._draw.line(self._pixels(points), colour, round(_FINE * pixels), "curve")

    def polygon(self, points: Points, colour: str) -> None:
        self._draw.polygon(self._pixels(points), colour)

    def disc(self, centre: complex, radius: float, colour: str, edge: str | None = None) -> None:
        (x, y), size = self._pixels(np.array([centre])), radius * abs(self._scale)
        self._draw.ellipse((x - size, y - size, x + size, y + size), colour, edge, 3)

    def frame(self, clock: str, caption: str) -> Image.Image:
        page = self._page.copy()
        page.paste(self._image.reduce(_FINE), (0, _BAR))
        draw = ImageDraw.Draw(page)
        draw.rectangle((0, _BAR, _WIDTH - 1, _BAR + _HEIGHT), outline=COLOURS["route"])
        caption = printable(caption)[:200]
        while self._font.getlength(caption) > _WIDTH - 80:
            caption = caption[:-4] + "…"
        draw.text((10, _BAR / 2), caption, INK, self._font, "lm")
        draw.text((_WIDTH - 10, _BAR / 2), clock, INK, self._font, "rm")
        return page

    def _pixels(self, points: Points) -> list[float]:
        return list(np.conj(points * self._scale - self._corner).view(float).tolist())


def _points(table: ArrayLike) -> Points:
    return rows(table, 2) @ np.array([1, 1j])


def _palette() -> Image.Image:
    """Each colour, and its blends with the floor for smooth edges. Few colours keep a GIF small."""
    colours = np.array(
        [ImageColor.getrgb(c) for c in (INK, _UNKNOWN, *dict.fromkeys(COLOURS.values()))]
    )
    blends = [255 - share * (255 - c) for c in colours for share in (1, 0.5)]
    kept = [(255, 255, 255), *(blend for blend in blends if blend.min() < 220)]
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.array(kept, np.uint8).tobytes())
    return palette
