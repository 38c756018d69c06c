"""A film of a trip among people: what is there, what the robot makes of it, and what it does."""

import cmath
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from rtdp_planner.drive.contact import spread
from rtdp_planner.geometry import Pose
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.mapping.site import Site
from rtdp_planner.render.camera import CIRCLE, FLOOR, Camera, Points, outline_of, points
from rtdp_planner.render.figures import FilePath
from rtdp_planner.render.scene import rows

if TYPE_CHECKING:
    from rtdp_planner.sim.trip import Trip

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
_SIZE = 800, 400  # pixels
_PIXELS_A_METRE = 48
_PREDICTED = np.linspace(0.0, 2.5, 21)  # seconds
_CAMERA_SECONDS = 3.0  # over which the robot's position is averaged
_LEAD = 1.5  # metres by which the camera looks ahead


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
    trail = points([snapshot.pose for snapshot in snapshots])
    ahead = 1j ** round(cmath.phase(trail[-1] - trail[0]) / (math.pi / 2))
    outline = outline_of(radius, corners)
    zones = site.zones if site else ()
    rings = [points(ring) for zone in zones for rings in zone.polygons for ring in rings]
    unused = {
        key for key, name in _FIELDS.items() if not any(len(vars(s)[name]) for s in snapshots)
    }
    unused |= set() if rings else {"zone"}
    keys = {key: colour for key, colour in COLOURS.items() if key not in unused}
    camera = Camera(grid, _SIZE, _PIXELS_A_METRE / ahead, keys)
    for snapshot in snapshots:
        weights = np.maximum(_CAMERA_SECONDS - np.abs(times - snapshot.time), 0.0)
        camera.look_at(complex(np.average(trail, weights=weights)) + _LEAD * ahead)
        for ring in rings:
            camera.line(ring, COLOURS["zone"], 1.5)
        _draw(camera, snapshot, outline)
        camera.keep_frame(f"{snapshot.time:.0f} s", snapshot.caption)
        on_frame()
    # Under a moving camera, storing only the changed pixels makes the file larger.
    camera.save(path, optimize=False)


def _draw(camera: Camera, snapshot: Snapshot, outline: Points) -> None:
    tracks = rows(snapshot.tracks, 8)
    for track in tracks:
        sigma, rate = spread(track)
        for seconds in _PREDICTED:
            centre = complex(*(track[:2] + seconds * track[2:4]))
            camera.disc(centre, track[4] + sigma + rate * seconds, COLOURS["track and prediction"])
    camera.redraw_walls()
    camera.line(route := points(snapshot.route), COLOURS["route"], 1.5)
    for goal in route[-1:]:
        camera.disc(goal, 0.2, FLOOR, COLOURS["robot"])
        camera.disc(goal, 0.08, COLOURS["robot"])
    for obstacle in snapshot.obstacles:
        camera.polygon(points(obstacle), COLOURS["not on the map"])
    for echo in points(snapshot.echoes):
        camera.disc(echo, 0.03, COLOURS["laser"])
    for cause in points(np.reshape(snapshot.cause, (-1, 2))):
        camera.line(cause + 0.45 * CIRCLE, COLOURS["cause"], 4)
    for trial in snapshot.trials:
        camera.line(points(trial), COLOURS["RTDP's trials"], 1)
    for x, y, vx, vy in tracks[:, :4]:
        camera.line(complex(x, y) + _PREDICTED[[0, -1]] * complex(vx, vy), COLOURS["person"], 1)
    for x, y, _, _, radius in rows(snapshot.people, 5):
        camera.disc(complex(x, y), radius, COLOURS["person"], FLOOR)
    camera.line(points(snapshot.trajectory), COLOURS["chosen trajectory"], 4)
    camera.robot(snapshot.pose, outline, COLOURS["robot"])
