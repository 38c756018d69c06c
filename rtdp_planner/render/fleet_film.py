"""A film of a fleet from above: each robot's claim, and who waits for whom."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rtdp_planner.geometry import Pose
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.render.camera import FLOOR, Camera, outline_of, points
from rtdp_planner.render.figures import FilePath
from rtdp_planner.render.scene import rows

if TYPE_CHECKING:
    from rtdp_planner.sim.fleet import Fleet

_ROBOTS = ("#1f5fbf", "#1a9850", "#e08214", "#8e44ad", "#008b9a", "#8c6d1f", "#c2479b", "#555b66")
_KEYS = {
    "robot, its claimed route and its goal": _ROBOTS[0],
    "waits for": "#d7191c",
    "person": "#d1345b",
}
_WIDTH, _MOST_HEIGHT = 800, 640  # pixels
_MARGIN = 2.0  # metres round the trails


class Member(NamedTuple):
    pose: Pose
    claim: ArrayLike
    goal: Sequence[float] | None
    waiting_for: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class FleetSnapshot:
    time: float
    robots: dict[str, Member]
    people: ArrayLike = ()
    caption: str = ""

    @classmethod
    def of(cls, fleet: "Fleet") -> "FleetSnapshot":
        """A simulated fleet after its latest cycle."""
        robots = {}
        for name, trip in fleet.trips.items():
            intent, goal = trip.navigator.intent(), trip.navigator.goal
            claim = intent.route[: intent.claimed] if intent else ()
            robots[name] = Member(
                trip.robot.pose, claim, goal.pose if goal else None, trip.command.waiting_for
            )
        waits = (
            f"{name} waits for {' and '.join(robot.waiting_for)}"
            for name, robot in robots.items()
            if robot.waiting_for
        )
        caption = f"{fleet.arrivals} trips done    {', '.join(waits)}"
        return cls(fleet.world.time, robots, fleet.world.people, caption)


def save_fleet_film(
    path: FilePath,
    grid: OccupancyMap,
    snapshots: Sequence[FleetSnapshot],
    radius: float,
    corners: ArrayLike = (),
    on_frame: Callable[[], Any] = tuple,
) -> None:
    """Write a looping GIF of all the floor that robots of this radius, or outline, drive on."""
    places = np.array([robot.pose[:2] for shot in snapshots for robot in shot.robots.values()])
    low, high = places.min(axis=0) - _MARGIN, places.max(axis=0) + _MARGIN
    scale = min((_WIDTH, _MOST_HEIGHT) / (high - low))
    keys = {key: c for key, c in _KEYS.items() if key != "person" or np.size(snapshots[0].people)}
    camera = Camera(grid, (_WIDTH, round(scale * (high - low)[1])), scale, keys, _ROBOTS)
    names = dict.fromkeys(name for snapshot in snapshots for name in snapshot.robots)
    colours, outline = dict(zip(names, cycle(_ROBOTS))), outline_of(radius, corners)
    reach = float(np.abs(outline).max())
    for snapshot in snapshots:
        camera.look_at(complex(*(low + high) / 2))
        at = {name: complex(*robot.pose[:2]) for name, robot in snapshot.robots.items()}
        for name, robot in snapshot.robots.items():
            camera.line(points(robot.claim), colours[name], 2)
            if robot.goal:
                camera.disc(complex(*robot.goal[:2]), 5 / scale, FLOOR, colours[name])
        for x, y, _, _, size in rows(snapshot.people, 5):
            camera.disc(complex(x, y), size, _KEYS["person"])
        for name, robot in snapshot.robots.items():
            camera.robot(robot.pose, outline, colours[name])
        for name, robot in snapshot.robots.items():
            for other in at.keys() & robot.waiting_for:
                _arrow(camera, at[name], at[other], reach, 11 / scale)
        labels = (
            (place + 1j * (reach + 2 / scale), name, colours[name]) for name, place in at.items()
        )
        camera.keep_frame(f"{snapshot.time:.0f} s", snapshot.caption, labels)
        on_frame()
    camera.save(path)


def _arrow(camera: Camera, start: complex, end: complex, gap: float, head: float) -> None:
    way = np.exp(1j * np.angle(end - start))
    tip = end - gap * way
    camera.line(np.array([start + gap * way, tip - head * way / 2]), _KEYS["waits for"], 2.5)
    camera.polygon(tip - head * way * np.array([0, 1 + 0.45j, 1 - 0.45j]), _KEYS["waits for"])
