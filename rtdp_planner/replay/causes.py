"""Why the robot is slow, found by asking the controller again with one thing taken away."""

import copy
import inspect
import math
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from rtdp_planner.drive import contact
from rtdp_planner.drive.body import GOAL_BRAKING
from rtdp_planner.drive.collision_checker import NO_VIEWS
from rtdp_planner.drive.follower import Follower
from rtdp_planner.drive.local_map import Frame
from rtdp_planner.drive.local_model import PARKING_DISTANCE
from rtdp_planner.drive.velocity import Velocity
from rtdp_planner.mapping.distance import Kind
from rtdp_planner.mapping.site import Site
from rtdp_planner.models.endpoints import window
from rtdp_planner.navigation.command import Command, place
from rtdp_planner.navigator import Navigator

Point = tuple[float, float]

_FULL_SPEED = 0.93  # of max_speed
_GAIN = 0.2  # of a cycle's acceleration, by which a command must rise to count as faster
_MOST_MOVERS = 8  # that are tried one by one
_NO_SIZE = -100.0  # metres: the radius of a mover that nothing can touch
_STEER = inspect.signature(Follower.steer)
_SOLIDS = {
    Kind.OCCUPIED: "a mapped obstacle",
    Kind.UNKNOWN: "unmapped space",
    Kind.KEEPOUT: "a keepout zone",
}


class Cause(NamedTuple):
    kind: str
    text: str
    key: object = None
    """Equal, within a kind, for as long as it is the same thing."""
    point: Point | None = None


FREE = Cause("free", "at top speed, or gaining speed")


class WatchedFollower(Follower):
    """While `is_watched`, it keeps what it was asked, and a copy of itself from before that."""

    is_watched = False
    asked: tuple[Follower, dict[str, Any]] | None = None

    def steer(self, *arguments: Any, **options: Any) -> Velocity:
        if self.is_watched:
            call = _STEER.bind(self, *arguments, **options)
            call.apply_defaults()
            self.asked = None
            self.asked = _copy(self), {k: v for k, v in call.arguments.items() if k != "self"}
        return super().steer(*arguments, **options)


def _copy(follower: Follower) -> Follower:
    """It shares the solver's buffers, which carry nothing from one call to the next."""
    shared = follower.local_planner, follower.settings, follower.drive, follower.choice
    return copy.deepcopy(follower, {id(part): part for part in shared})


def find_cause(navigator: Navigator, follower: WatchedFollower, command: Command) -> Cause:
    """What holds the speed of a watched cycle down.

    Things are taken away in turn, and stay away. The cause is the one whose removal first lets
    the controller choose a higher speed.
    """
    if (
        command.waiting_for
        or follower.asked is None
        or command.state not in ("following", "waiting")
    ):
        return _stated(navigator, command)
    (before, call), speed = follower.asked, command.velocity.speed
    step = follower.drive.max_acceleration * call["dt"]
    gains = speed >= before.velocity.speed + (1 - _GAIN) * step
    if gains or speed >= _FULL_SPEED * navigator.settings.max_speed:
        return FREE
    for name in _removals(navigator, command, call):
        is_faster = Follower.steer(_copy(before), **call).speed > speed + _GAIN * step
        if is_faster and (cause := name()):
            return cause
    if command.state == "waiting":
        return _stated(navigator, command)
    # A car's stop is part of the route that it holds, which cannot be taken away.
    braking = speed**2 / (2 * GOAL_BRAKING * follower.drive.max_deceleration) + PARKING_DISTANCE
    if follower.is_parking or math.dist(call["pose"][:2], call["cost"].end) < braking:
        return _ending(navigator, command, call)
    if command.velocity.forward < 0:
        return Cause("curve", "the route goes backward here", "reverse")
    spins = speed < 0.05 and navigator.settings.can_spin
    turning = "turning toward the route" if spins else "a curve in the route"
    return Cause("curve", turning, "turn", call["pose"][:2])


def _removals(
    navigator: Navigator, command: Command, call: dict[str, Any]
) -> Iterator[Callable[[], Cause | None]]:
    """Takes one more thing out of `call` for each item, which is a function that names it."""
    pose, around, local = call["pose"], call["around"], call["around"].local
    site, velocity = navigator.site, command.velocity
    ahead = complex(*pose[:2]) + 0.5 * complex(*velocity[:2]) * np.exp(1j * pose[2])

    def remove(**fields: Any) -> None:
        call["around"] = call["around"]._replace(**fields)

    def remove_local(**fields: Any) -> None:
        remove(local=call["around"].local._replace(**fields))

    if len(around.view_origins):
        remove(view_origins=NO_VIEWS[0], view_ranges=NO_VIEWS[1])
        yield lambda: Cause("unseen", "the sensors do not see far enough along the way")
    # The controller weighs its choices differently with no mover in sight, so they stay in sight.
    tracks = around.tracks.copy()
    remove(tracks=tracks)
    order = np.hypot(tracks[:, 0] - pose[0], tracks[:, 1] - pose[1]).argsort()[::-1]
    for group in np.array_split(order, range(max(len(order) - _MOST_MOVERS, 1), len(order))):
        if len(group):
            tracks[group, contact.RADIUS] = _NO_SIZE
            yield lambda track=tracks[group[-1]]: _mover(track)  # type: ignore[misc]
    if (limited := local.speed_limits < navigator.settings.max_speed).any():
        remove_local(speed_limits=np.full_like(local.speed_limits, math.inf))
        yield lambda: _speed_zone(site, local, limited, complex(*pose[:2]), velocity.speed)
    if local.lanes.any():
        remove_local(lanes=np.zeros_like(local.lanes))
        point = _nearest(local.rules_frame, local.lanes > 0, ahead, 0.5)[0]
        text = _zone(site, "lane", point, "a one-way zone")
        yield lambda: Cause("zone", text, text, point)
    if call["creep"]:
        call["creep"] = False
        yield lambda: Cause("obstacle", "creeping out of inflation or a keepout zone", "escape")
    if call["cost"].stops:
        ending = _ending(navigator, command, call)
        call.update(goal=(), cost=call["cost"]._replace(stops=False))
        yield lambda: ending
    remove_local(
        distances=np.full_like(local.distances, local.horizon),
        inscribed=np.zeros_like(local.inscribed),
    )
    yield lambda: _obstacle(navigator, local, ahead, velocity.speed)


def _stated(navigator: Navigator, command: Command) -> Cause:
    """The navigator's own reason, when the controller has no say."""
    if command.waiting_for:
        return Cause("robot", command.reason, command.waiting_for)
    kind = "goal" if command.state == "arrived" else "rule" if navigator.goal else "idle"
    kind = "rule" if command.state == "failed" else kind
    return Cause(kind, command.reason, re.sub(r"[-\d.]+", "", command.reason))


def _ending(navigator: Navigator, command: Command, call: dict[str, Any]) -> Cause:
    """The route ends at the goal, or else where the navigator has chosen to wait."""
    goal = navigator.goal
    if goal and math.dist(call["cost"].end, goal.ahead[0][:2]) < 0.5:
        text = f"stopping at the goal, {goal.describe(goal.ahead[0])}"
        return Cause("goal", text, text, call["cost"].end)
    return _stated(navigator, command)


def _mover(track: Any) -> Cause:
    x, y, vx, vy = track[:4].tolist()
    where = f"at {place((x, y))}, going {math.hypot(vx, vy):.1f} m/s"
    if math.isinf(track[7]):
        return Cause("robot", f"a robot that only its intent shows, {where}", None, (x, y))
    return Cause("mover", f"mover {track[7]:.0f} {where}", track[7], (x, y))


def _speed_zone(site: Site, local: Any, limited: Any, here: complex, speed: float) -> Cause:
    """The nearest of those that are no faster than the robot goes."""
    slower = local.speed_limits <= speed + 0.02
    point, cell = _nearest(local.rules_frame, slower if slower.any() else limited, here, 0.5)
    limit = float(local.speed_limits[cell])
    text = f"{_zone(site, 'speed', point, 'a speed zone')}, at {limit:.2g} m/s"
    return Cause("zone", text, text, point)


def _obstacle(navigator: Navigator, local: Any, ahead: complex, speed: float) -> Cause | None:
    """The nearest to where the robot is going, if one is near enough to matter."""
    solid = local.distances <= 0.75 / local.frame[4]
    if not solid.any():
        return Cause("obstacle", "the costmap", "costmap") if local.inscribed.any() else None
    point, terrain = _nearest(local.frame, solid, ahead, 0.0)[0], navigator.planner.terrain
    if abs(complex(*point) - ahead) > local.horizon + 2 * speed + 0.3:
        return None
    cell = terrain.given.cell_at(*point)
    kind = terrain.fixed_kinds(window(terrain.given, cell, 0.05)).max() if cell else Kind.OCCUPIED
    what = _SOLIDS.get(Kind(kind), "an obstacle that the map lacks")
    if kind == Kind.KEEPOUT:
        what = _zone(terrain.site, "keepout", point, what)
    return Cause(
        "zone" if kind == Kind.KEEPOUT else "obstacle", f"{what} at {place(point)}", what, point
    )


def _nearest(frame: Frame, flags: Any, to: complex, offset: float) -> tuple[Point, tuple[int, int]]:
    """The nearest flagged element of a window, which lies `offset` cells from its corner."""
    left, bottom, cos, sin, scale = frame
    rows, columns = np.nonzero(flags)
    cells = columns + offset + 1j * (rows + offset)
    points = complex(left, bottom) + cells * complex(cos, sin) / scale
    best = np.abs(points - to).argmin()
    return (float(points[best].real), float(points[best].imag)), (rows[best], columns[best])


def _zone(site: Site, mask: str, point: Point, what: str) -> str:
    """What it is, with the name of the site's strictest zone of that kind there."""
    zones = [zone for zone in site.zones if zone.mask == mask]
    if zones:
        from shapely import geometry

        def distance(zone: Any) -> float:
            shapes = (geometry.Polygon(rings[0], rings[1:]) for rings in zone.polygons)
            return round(min(shape.distance(geometry.Point(point)) for shape in shapes), 1)

        zone = min(zones, key=lambda zone: (distance(zone), zone.value))
        if zone.name and distance(zone) <= 0.5:
            return f"the{what[1:]} {zone.name!r}"
    return what
