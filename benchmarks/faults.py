"""The faults that the closed-loop soak draws from. Each is a function that changes a `Scene`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from benchmarks import closed_loop as loop
from benchmarks.sites import lengths_along
from benchmarks.trips import box_ahead
from rtdp_planner import OccupancyMap
from rtdp_planner.sim.sensors import DepthCamera, Laser
from rtdp_planner.sim.trip import Trip
from rtdp_planner.sim.world import Obstacle

Event = Callable[[Trip], object]


@dataclass
class Scene:
    """A trip that is yet to be made."""

    floor: loop.Floor
    route: Any
    random: np.random.Generator
    parameters: dict[str, Any]
    sensors: list[Laser] = field(default_factory=lambda: [Laser()])
    base: dict[str, float] = field(default_factory=dict)
    obstacles: list[Obstacle] = field(default_factory=list)
    events: list[tuple[float, Event]] = field(default_factory=list)
    possible: bool = True
    """Whether a route, working sensors and a working base remain."""

    @property
    def length(self) -> float:
        return float(lengths_along(self.route)[-1])

    def moment(self) -> float:
        """A time at which the robot is likely to be under way."""
        return self.random.uniform(0.5, 2 + self.length / self.parameters["max_speed"] / 2)

    def choice(self, *options: Any) -> Any:
        return options[self.random.integers(len(options))]

    def outage(self, begin: Event, end: Event) -> float:
        """From the start or some moment, for a few seconds or for good. Returns when it begins."""
        time = self.moment() * (self.random.random() < 0.8)
        self.events.append((time, begin))
        if self.random.random() < 0.7:
            self.events.append((time + self.random.uniform(0.5, 6), end))
        else:
            self.possible = False
        return time

    def put(self, box: Obstacle) -> None:
        """Stand a box there from the start, unless it would cover the start or the goal."""
        ends = self.route[[0, -1]]
        if np.hypot(*(ends - (box.x, box.y)).T).min() > math.hypot(box.length, box.width) / 2 + 0.6:
            self.obstacles.append(box)
            staying = [other for other in self.obstacles if other.goes == math.inf]
            self.possible &= self.floor.joined(*ends, staying)

    def on_route(self) -> tuple[float, float, float]:
        return loop.along(self.route, self.length * self.random.uniform(0.35, 0.75))


def _setter(owner: Callable[[Trip], Any], **fields: Any) -> Event:
    return lambda trip: vars(owner(trip)).update(fields)


def _laser(**fields: Any) -> Event:
    return _setter(lambda trip: trip.robot.sensors[0], **fields)


def _pose(**fields: Any) -> Event:
    return _setter(lambda trip: trip.localizer, **fields)


def box(scene: Scene, height: float = 2.0) -> None:
    x, y, yaw = scene.on_route()
    scene.put(Obstacle(x, y, *scene.random.uniform(0.3, 1.0, 2).tolist(), yaw, height))


def laser_fails(scene: Scene) -> None:
    scene.outage(_laser(fault=scene.choice("silent", "nan", "zero", "frozen")), _laser(fault=""))
    box(scene)


def front_laser_fails(scene: Scene) -> None:
    scene.sensors = [
        Laser(name, (0.1 * math.cos(yaw), 0.0, yaw), field_of_view=3.3, rays=190)
        for name, yaw in (("front", 0.0), ("rear", math.pi))
    ]
    laser_fails(scene)


def future_scan_repeats(scene: Scene) -> None:
    began = scene.outage(_laser(stamp_lead=10.0), _laser(stamp_lead=0.0, fault=""))
    scene.events.append((began + 0.1, _laser(fault="frozen")))
    box(scene)


def one_old_scan(scene: Scene) -> None:
    time = scene.moment()
    scene.events += [(time, _laser(stamp_lead=-60.0)), (time + 0.1, _laser(stamp_lead=0.0))]
    box(scene)


def low_pallet(scene: Scene) -> None:
    low = Laser("low", (0.1, 0.0, 0.0), height=0.1, field_of_view=2.0, rays=120)
    scene.sensors = [Laser(height=0.6), scene.choice(low, DepthCamera())]
    box(scene, height=0.3)


def blind_close_up(scene: Scene) -> None:
    scene.sensors = [Laser(range_min=0.45, field_of_view=scene.choice(math.pi, 4.7))]
    scene.parameters["obstacle_lifetime"] = scene.choice(1.0, 30.0)
    box(scene)


def own_posts(scene: Scene) -> None:
    scene.sensors = [Laser(posts=tuple((x, y) for x in (-0.11, 0.11) for y in (-0.11, 0.11)))]
    box(scene)


def short_laser(scene: Scene) -> None:
    most = scene.random.uniform(2.0, 4.0)
    no_echo = scene.choice(math.inf, most, most + 1)
    scene.sensors = [Laser(range_max=most, no_echo=no_echo)]
    box(scene)


def patchy_laser(scene: Scene) -> None:
    scene.sensors = [Laser(noise=0.02, dropout=0.1, period=scene.choice(0.1, 0.2))]
    box(scene)


def old_poses(scene: Scene) -> None:
    scene.events.append((0.0, _pose(age=scene.random.uniform(0.1, 0.4))))


def poses_stamped_ahead(scene: Scene) -> None:
    scene.events.append((0.0, _pose(stamp_lead=1.0)))


def poses_stop(scene: Scene) -> None:
    scene.outage(_pose(silent=True), _pose(silent=False))


def future_pose_then_none(scene: Scene) -> None:
    began = scene.outage(_pose(stamp_lead=10.0), _pose(silent=False, stamp_lead=0.0))
    scene.events.append((began + 0.05, _pose(silent=True)))


def pose_jumps(scene: Scene) -> None:
    x, y, yaw = scene.random.uniform(-1, 1, 3) * (0.2, 0.2, 0.05)
    scene.outage(_pose(offset=(x, y, yaw)), _pose(offset=(0.0, 0.0, 0.0)))


def base_jams(scene: Scene) -> None:
    def gains(gain: float) -> Event:
        def change(trip: Trip) -> None:
            trip.robot.base = replace(trip.robot.base, gain=gain, turn_gain=gain)

        return change

    scene.outage(gains(0.0), gains(1.0))


def deadband(scene: Scene) -> None:
    speed, turn = scene.random.uniform((0.01, 0.05), (0.06, 0.3))
    scene.base |= {"deadband": speed, "turn_deadband": turn}


def wrong_gains(scene: Scene) -> None:
    gain, turn_gain, veer = scene.random.uniform((0.8, 0.75, -0.05), (1.1, 1.2, 0.05))
    scene.base |= {"gain": gain, "turn_gain": turn_gain, "veer": veer}


def weak_brakes(scene: Scene) -> None:
    scene.parameters["max_deceleration"] = 0.4


def slow_base(scene: Scene) -> None:
    scene.base["delay"] = scene.random.uniform(0.1, 0.25)
    scene.parameters["reaction_time"] = scene.base["delay"] + 0.05


def box_lands(scene: Scene) -> None:
    def drop(trip: Trip) -> None:
        if landed := box_ahead(trip, scene.random, goes=trip.time + scene.random.uniform(3, 12)):
            trip.robot.world.add(landed)

    scene.events.append((scene.moment(), drop))


def shut_door(scene: Scene) -> None:
    """A barrier across the narrowest part of the route, from wall to wall or 2 m each way."""
    poses = [scene.on_route() for _ in range(8)]
    world, sides = scene.floor.world(), np.array((math.pi / 2, -math.pi / 2))
    spans = [np.minimum(world.ranges(pose, sides, 2.0), 2.0) for pose in poses]
    (x, y, yaw), (left, right) = min(zip(poses, spans, strict=True), key=lambda pair: sum(pair[1]))
    x, y = x - math.sin(yaw) * (left - right) / 2, y + math.cos(yaw) * (left - right) / 2
    goes = scene.choice(math.inf, scene.random.uniform(5, 15))
    scene.put(Obstacle(x, y, 0.1, left + right, yaw, goes=goes))


def wall_nearer_than_mapped(scene: Scene) -> None:
    """The goal is 0.05 m too near a face that the map lacks."""
    x, y, yaw = loop.along(scene.route, scene.length)
    ahead = loop.reach_of(scene.parameters) - 0.05 + 0.1
    wall = Obstacle(x + ahead * math.cos(yaw), y + ahead * math.sin(yaw), 0.2, 0.8, yaw)
    if math.dist(scene.route[0], (wall.x, wall.y)) > 1.2:
        scene.parameters["goal_tolerance"] = 0.25
        scene.obstacles.append(wall)
        parking = loop.along(scene.route, scene.length - 0.22)
        scene.possible &= scene.floor.joined(scene.route[0], parking, scene.obstacles)


def _patch(centre: Any, side: float, value: int) -> OccupancyMap:
    cells = np.full((round(side * 20),) * 2, value, np.int8)
    return OccupancyMap(cells, 0.05, (centre[0] - side / 2, centre[1] - side / 2, 0.0))


def starts_in_keepout(scene: Scene) -> None:
    start = scene.route[0]
    scene.events.append(
        (0.0, lambda t: t.navigator.set_grid(0.0, "keepout", _patch(start, 0.6, 100)))
    )
    zone = [Obstacle(*start, 0.6, 0.6), *scene.obstacles]
    scene.possible &= scene.floor.joined(loop.along(scene.route, 1.0), scene.route[-1], zone)


def costmap_stops(scene: Scene) -> None:
    costmap, last = _patch(scene.route[0], 0.2, 0), 3 + scene.moment()

    def send(trip: Trip) -> None:
        trip.navigator.set_grid(trip.time, "costmap", costmap)

    scene.events += [(time, send) for time in np.arange(0, last, 0.25)]
    scene.possible = False


def short_solve_time(scene: Scene) -> None:
    scene.parameters["solve_time"] = 0.001


def parameter_changes(scene: Scene) -> None:
    change = scene.choice({"max_speed": 0.5}, {"clearance_weight": 3.0}, {"slip": 0.05})
    scene.events.append((scene.moment(), lambda trip: trip.navigator.configure(**change)))


def omnidirectional(scene: Scene) -> None:
    scene.parameters["kinematics"] = "omnidirectional"


def footprint(scene: Scene) -> None:
    scene.parameters["footprint"] = "[[0.15, 0.12], [0.15, -0.12], [-0.15, -0.12], [-0.15, 0.12]]"
    scene.parameters["footprint_padding"] = 0.025


KINDS = (
    (short_solve_time, parameter_changes, omnidirectional, footprint, costmap_stops),
    (
        laser_fails,
        front_laser_fails,
        future_scan_repeats,
        one_old_scan,
        low_pallet,
        blind_close_up,
        own_posts,
        short_laser,
        patchy_laser,
    ),
    (old_poses, poses_stamped_ahead, poses_stop, future_pose_then_none, pose_jumps),
    (base_jams, deadband, wrong_gains, weak_brakes, slow_base),
    (box, box_lands, shut_door, wall_nearer_than_mapped, starts_in_keepout),
)
"""Of the set-up, the sensors, the pose, the base and the site. A trip has at most one of each."""
