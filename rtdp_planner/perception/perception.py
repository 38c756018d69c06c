"""Turns scans and clouds into marks, echoes, views and tracks, all in the map frame."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from rtdp_planner.geometry import Pose
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.mapping.scans import (
    COLUMNS,
    FREE,
    MISSES,
    ON_WALL,
    SEEN,
    SURE,
    WIDTH,
    Floats,
    Scan,
    X,
    Y,
    as_marks,
    check_scan,
    check_sensor,
    read_scan,
)
from rtdp_planner.perception.background import Body, on_walls, range_noise, wall_distances, within
from rtdp_planner.perception.clouds import Cloud, check_cloud
from rtdp_planner.perception.given import GivenTracks
from rtdp_planner.perception.motion import BACKGROUND, DEPTH, SIDE, UNTRACKED, WANDER, Past
from rtdp_planner.perception.segments import Segments
from rtdp_planner.perception.sources import MARK_SIZE, Fan, Source, Sources
from rtdp_planner.perception.tracker import Tracker
from rtdp_planner.perception.views import free_by_degree
from rtdp_planner.settings.planning import Settings
from rtdp_planner.settings.sensing import SensingSettings

_LOOKS = 3  # A mark goes after this many scans have seen through it.
_BESIDE = 0.25  # Metres round a mover in which nothing is marked.
_STANCE = 0.5  # Seconds for which a new mark among movers may be the standing leg of a walker.
_MAX_DRIFT = 0.15


class Perception:
    """All the robot's sensing. It is a function of its inputs and their times.

    `time` is when a reading arrived, and `stamp` when it was taken, or None for the same.
    """

    def __init__(self, sensing: SensingSettings, settings: Settings) -> None:
        self.scan_count = 0
        """Rises with each scan or cloud that is taken in."""
        self.marks_version = 0
        """Rises when marks come or go."""
        self._sources, self._given, self._tracker = Sources(), GivenTracks(), Tracker()
        self._grid: OccupancyMap | None = None
        self._time = -math.inf
        self.configure(sensing, settings)

    def configure(self, sensing: SensingSettings, settings: Settings) -> None:
        """Change the parameters, and keep the marks."""
        self._sensing, self._body = sensing, Body(settings)
        self._unknown_blocks = not settings.allow_unknown

    def set_map(self, grid: OccupancyMap | None) -> None:
        """Give the static map, whose walls need no marks."""
        self._grid = grid

    @staticmethod
    def warm_up() -> None:
        """Compile or load every kernel, so that no scan waits for that."""
        perception, pose = Perception(SensingSettings(), Settings()), (0.0, 0.0, 0.0)
        perception.set_map(OccupancyMap(np.zeros((2, 2), np.int8), 1.0))
        angles = np.linspace(-0.1, 0.1, 9)
        for time in (0.0, 0.2, 0.4, 0.6):
            perception.observe(time, pose, pose, angles, np.full(9, 3 - time), 0.1, 9.0)
            perception.observe_cloud(time, pose, pose, [(1, 0, 1)], "cloud", None, 1.0)
        perception.views()

    def observe(
        self,
        time: float,
        sensor_pose: Pose,
        robot_pose: Pose,
        angles: ArrayLike,
        ranges: ArrayLike,
        range_min: float,
        range_max: float,
        source: str = "scan",
        stamp: float | None = None,
    ) -> None:
        """Take in a laser scan. A malformed one is a `MapError`, and changes nothing."""
        angles, ranges = check_scan(angles, ranges, range_min, range_max)
        fan = Fan.of(angles) if len(angles) > 0 else None
        sensor = self._admit(time, stamp, sensor_pose, robot_pose, source, fan)
        if sensor:
            scan = read_scan(sensor_pose, angles, ranges, range_min, range_max)
            scan = self._body.removed_from(scan, robot_pose)
            if sensor.is_frozen(scan, ranges, sensor_pose):
                sensor.problem = "its ranges stay the same while the robot moves"
            else:
                self._take(sensor, scan)

    def observe_cloud(
        self,
        time: float,
        sensor_pose: Pose,
        robot_pose: Pose,
        points: ArrayLike,
        source: str,
        stamp: float | None,
        height: float,
    ) -> None:
        """Take in rows of x, y in the sensor's level frame, and z above the floor.

        The sensor is `height` above the floor. Leave the floor's points in: they clear marks.
        """
        points = check_cloud(points, height)
        sensor = self._admit(time, stamp, sensor_pose, robot_pose, source, Fan())
        if not sensor:
            return
        x, y, yaw = sensor_pose
        cos, sin = math.cos(yaw), math.sin(yaw)
        points = points @ np.array([(cos, sin, 0), (-sin, cos, 0), (0, 0, 1)]) + (x, y, 0)
        points = points.compress(self._body.distances(robot_pose, points) > 0, axis=0)
        sensing = self._sensing
        band = sensing.min_obstacle_height, sensing.max_obstacle_height
        cloud = Cloud(sensor_pose, height, points, band, 2 * DEPTH, MARK_SIZE / 2)
        walls = self._wall_distances(cloud.obstacles, 0.0)
        mapped = walls <= sensing.wall_tolerance + _drift(_distances(cloud.obstacles, sensor_pose))
        self._take(sensor, cloud.scan(mapped, sensor.view), cloud)

    def observe_tracks(self, time: float, rows: ArrayLike, stamp: float | None = None) -> None:
        """Take in all the movers of a user's tracker: rows of x, y, vx, vy and radius."""
        self._given.replace(time, rows, time if stamp is None else stamp)

    def expect(self, source: str, time: float) -> None:
        """Count a source as dead until it is heard."""
        self._time = max(self._time, time)
        self._sources.expect(source)

    def forget_source(self, source: str) -> None:
        """Drop a source, with its marks."""
        self.marks_version += any(len(s.layer.marks()) for s in self._sources.named(source))
        self._sources.forget(source)

    def restart_clock(self, time: float) -> None:
        """After the clock has jumped back: marks stay, and every source must be heard again."""

        def redated(marks: Floats) -> Floats:
            marks[:, [SEEN, SURE]] = np.minimum(marks[:, [SEEN, SURE]], time)
            return marks

        self._time, self._given, self._tracker = time, GivenTracks(), Tracker()
        for source in self._sources:
            source.restart()
            source.layer.edit(redated)

    def clear(
        self,
        centre: Sequence[float] | None = None,
        distance: float = math.inf,
        outside: bool = False,
        keep: tuple[Sequence[float], float] | None = None,
    ) -> None:
        """Remove the marks within `distance` of `centre`, or those outside it, or all.

        Those that a live sensor sees now stay, since its next scans would bring them back.
        So do those in `keep`, a centre and a distance.
        """

        def kept(now: float, marks: Floats) -> Floats:
            stay = marks[:, SEEN] == now
            if centre is not None:
                stay |= (_distances(marks, centre) <= distance) == outside
            if keep:
                stay |= _distances(marks, keep[0]) <= keep[1]
            return marks.compress(stay, axis=0)

        for source in self._sources:
            version, live = (
                source.layer.version,
                source.live(self._time, self._sensing.scan_timeout),
            )
            source.layer.edit(partial(kept, source.measured if live else math.nan))
            self.marks_version += source.layer.version != version

    def live(self, time: float) -> bool:
        """Whether some laser or cloud is live."""
        return any(source.live(time, self._sensing.scan_timeout) for source in self._sources)

    def fault(self, time: float) -> str:
        """Names a source that is silent or says nothing; empty if there is none."""
        return self._sources.fault(time, self._sensing.scan_timeout)

    def marks(self) -> tuple[Floats, Floats]:
        """The x and y of still obstacles that the map lacks, and when each was last seen.

        That time is -inf for a mark that may have been a walker's leg.
        """
        layers = (source.layer.marks() for source in self._sources)
        marks = np.concatenate([np.empty((0, len(COLUMNS))), *layers])
        seen = marks[:, SEEN]
        return marks[:, :2].copy(), np.where(seen >= marks[:, SURE], seen, -math.inf)

    def echoes(self) -> Floats:
        """The x and y of each source's latest echoes, except the body's and those of tracks."""
        return np.concatenate([np.empty((0, 2)), *(source.echoes for source in self._sources)])

    def views(self) -> tuple[Floats, Floats]:
        """Each live source's x and y, and the metres that it saw free in each degree of bearing."""
        timeout = self._sensing.scan_timeout
        scans = [s.scan for s in self._sources if s.scan and s.live(self._time, timeout)]
        origins = np.array([scan.origin for scan in scans]).reshape(-1, 2)
        return origins, np.array([free_by_degree(scan) for scan in scans]).reshape(-1, 360)

    def tracks(self, time: float) -> Floats:
        """Rows of x, y, vx, vy, radius, position sigma, velocity sigma and id, at `time`."""
        own, given = self._tracker.rows(time), self._given.rows(time)
        return np.concatenate([own, given]) if len(given) else own

    def _admit(
        self,
        time: float,
        stamp: float | None,
        pose: Pose,
        robot_pose: Pose,
        name: str,
        fan: Fan | None,
    ) -> Source | None:
        stamp = time if stamp is None else stamp
        check_sensor(pose, time, stamp)
        check_sensor(robot_pose)
        self._time = time
        source = self._sources.hear(name, fan, time, self._sensing.scan_timeout)
        return source if source.admit(time, stamp, self._sensing.scan_timeout) else None

    def _take(self, source: Source, scan: Scan, cloud: Cloud | None = None) -> None:
        """Update marks and tracks. A cloud is tracked by its scan, and marked by all its points."""
        if not len(scan.rays):
            source.problem = "its readings are all invalid, or from the robot's own body"
            return
        layer, rays, version = source.layer, scan.rays, source.layer.version
        time = source.measured = min(source.stamps[-1], source.arrived)
        noise = range_noise(scan)
        segments = self._segments(time, scan, noise)

        layer.max_range = self._sensing.obstacle_range + 2 * DEPTH
        layer.move_to(scan.origin)
        if len(layer.near):
            misses = (cloud or scan).misses(layer.near, DEPTH, SIDE)
            layer.near[:, MISSES] += misses * layer.in_range(scan.origin)
        echoes = as_marks(rays[segments.rays, :2], time, segments.mark_widths())
        marked = layer.refresh(echoes, _same_place(scan, echoes, noise))

        ids, moving, hidden = self._tracker.update(
            time, scan, segments, marked, source.history, self._sensing
        )
        shown = ~np.isnan(rays[:, X])
        owners = np.where(shown, BACKGROUND, UNTRACKED)
        owners[segments.rays] = np.where(marked & (ids == UNTRACKED), BACKGROUND, ids)
        shown[segments.rays[hidden]] = False
        points, movers = rays[shown, :2], echoes[moving]
        if cloud:
            discs = self._tracker.rows(time, standing=False)
            points = cloud.obstacles[~within(cloud.obstacles, discs, discs[:, 4]), :2]
            echoes = as_marks(cloud.obstacles[~cloud.mapped], time, math.inf)
            marked = layer.refresh(echoes, _same_place(scan, echoes, noise))

        layer.remove(layer.near[:, MISSES] > _LOOKS - 0.01)
        fresh = echoes[~marked]
        if len(fresh):
            layer.add(self._still(source, scan, fresh, movers, noise))
        source.history.add(Past(time, scan, owners, shown, fresh[:, :2]))
        source.scan, source.echoes = scan, points[~self._given.covers(time, points)]
        self.marks_version += layer.version != version
        self.scan_count += 1

    def _segments(self, time: float, scan: Scan, noise: float) -> Segments:
        """Of the echoes that neither the map nor a user's track explains. Sets `ON_WALL`."""
        sensing, rays = self._sensing, scan.rays
        tolerance = sensing.wall_tolerance + _drift(rays[:, FREE])
        walls = self._wall_distances(rays, noise)
        rays[:, ON_WALL] = walls <= sensing.wall_tolerance / 2
        chosen = ~(np.isnan(rays[:, X]) | on_walls(walls, tolerance, noise))
        chosen &= rays[:, FREE] <= max(sensing.obstacle_range, sensing.tracking_range)
        return Segments(scan, chosen & ~self._given.covers(time, rays, _BESIDE), noise)

    def _wall_distances(self, points: Floats, noise: float) -> Floats:
        reach = self._sensing.wall_tolerance + _MAX_DRIFT + 3 * noise
        return wall_distances(self._grid, self._unknown_blocks, points, reach)

    def _still(
        self, source: Source, scan: Scan, fresh: Floats, movers: Floats, noise: float
    ) -> Floats:
        """The new marks: echoes within range that have stayed in place, away from all movers."""
        fresh = fresh[_distances(fresh, scan.origin) <= self._sensing.obstacle_range]
        fresh = fresh[~within(fresh, movers, np.full(len(movers), _BESIDE))]
        fresh = fresh[~self._given.covers(source.measured, fresh, _BESIDE)]
        radius = max(MARK_SIZE, 3 * noise)
        fresh = fresh[source.history.stood(source.measured, fresh[:, :2], radius)]
        fresh[fresh[:, WIDTH] < 0, WIDTH] /= -2  # Half the upper limit.
        if len(fresh) and len(self._tracker.rows(source.measured, standing=False)):
            fresh[:, SURE] = source.measured + _STANCE
        return fresh


def _distances(points: Floats, centre: Sequence[float]) -> Floats:
    distances: Floats = np.hypot(points[:, X] - centre[0], points[:, Y] - centre[1])
    return distances


def _drift(ranges: Floats) -> Floats:
    """How far the usual error of a pose's yaw moves echoes, beyond what any tolerance holds."""
    return np.minimum(np.maximum(2.5 * WANDER * (ranges - 1.5), 0.0), _MAX_DRIFT)


def _same_place(scan: Scan, echoes: Floats, noise: float) -> Floats:
    """For each echo, how far off a mark may be and still stand for it."""
    return max(MARK_SIZE, 4 * noise) + _drift(_distances(echoes, scan.origin))
