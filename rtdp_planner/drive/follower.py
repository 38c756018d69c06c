"""The controller: RTDP or parking proposes a velocity, and the braking check has the last word."""

import math
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import islice

import numpy as np

from rtdp_planner.drive import collision_checker as checker
from rtdp_planner.drive.body import PLANNED_BRAKING, Body, Floats, Limits
from rtdp_planner.drive.collision_checker import NO_VIEWS, Surroundings, check_braking
from rtdp_planner.drive.cost_to_go import METRES, CostToGo, make_cost_to_go, remaining
from rtdp_planner.drive.deadband import Deadband
from rtdp_planner.drive.departure import SWING_SECONDS, Departure
from rtdp_planner.drive.docking import DOCKING_RANGE, docking_gap, docks, find_docking
from rtdp_planner.drive.local_map import LocalMapper, gap, with_points, with_smoothed_echoes
from rtdp_planner.drive.local_model import (
    PARKING_DISTANCE,
    STEP,
    STEPS,
    LocalModel,
    Terms,
    course_rate,
)
from rtdp_planner.drive.local_planner import MAX_TRACKS, Choice, LocalPlanner
from rtdp_planner.drive.manoeuvre import find_manoeuvre
from rtdp_planner.drive.parking import Parking, parking_range, tolerances_of
from rtdp_planner.drive.path_tracker import PathTracker, turning_room
from rtdp_planner.drive.recovery import Recovery
from rtdp_planner.drive.rollout import Course
from rtdp_planner.drive.velocity import (
    REST,
    Velocity,
    advanced,
    clamped,
    facing_rate,
    toward,
    turn_rate_for,
)
from rtdp_planner.errors import InputError, PoseError
from rtdp_planner.geometry import Pose, wrapped
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.plan import STOP, Plan
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.planning import Settings

__all__ = ["Follower", "Velocity"]

NO_TRACKS = np.empty((0, 8))

_LEAST_GAP = 0.005  # metres
_CLOSE = 0.15  # metres from a long body to a wall
_DEEPEST = 0.1  # metres that a footprint may overlap a wall, and still drive out
_FARTHEST = 6.0  # metres that a trajectory may cover
_SENSED = 5.0  # metres of its route that a car checks for obstacles, at least
_STATIC_BACKUPS = 200  # enough where nothing moves
_URGENCY = 2.0, 0.3  # where nothing moves, and among movers
_TURN_PRICE = 0.45, 0.2  # seconds for a radian, likewise
_PULL, _FREE_METRES = 0.08, 2.0  # of a cart's route among movers, until so near its end
_COURSE_SHARE = 0.7
_CONTACT_PRICE = 7.0  # seconds
_IMPATIENCE = 4.0  # seconds of standing in which that price halves
_SEARCH_PERIOD = 0.2  # seconds between searches for a manoeuvre that find none
_MOVER_ROOM = 1.5  # metres round the body in which a mover ends a recovery
_ALTERNATIVES = 3  # first actions that are tried before the robot brakes
_REASONS = {
    checker.OBSTACLE: "an obstacle leaves no room to move along the route",
    checker.MOVER: "someone or something that moves is in the way",
    checker.UNSEEN: "the sensors do not see the way ahead",
    checker.RULE: "a one-way lane or a costmap closes the way ahead",
}


class Follower:
    """Chooses velocities within the base's limits, one for each cycle."""

    def __init__(self, drive: DriveSettings, settings: Settings) -> None:
        self.velocity = REST
        """The last command."""
        self.reason = ""
        """Why the robot is held still although it has a route; empty otherwise."""
        self.choice: Choice | None = None
        """RTDP's answer in the last cycle, if it was asked."""
        self.hold = 0.0
        """Seconds for which a command may stay in force, if that is longer than a cycle."""
        self.speed_share = 1.0
        """The share of its top speeds that the robot may use."""
        self.tracker: PathTracker | None = None
        """A car's."""
        self._goal: tuple[float, ...] = ()
        self._mapper, self._standing, self._search_pause = LocalMapper(), 0.0, 0.0
        self._adopt(drive, settings)
        self.is_reconfigured = False
        """Whether it has been braking ever since its settings changed."""

    def configure(self, drive: DriveSettings, settings: Settings) -> None:
        """Change the settings. The robot keeps its velocity."""
        if (drive, settings) != (self.drive, self.settings):
            self._adopt(drive, settings)
            self.is_reconfigured = True

    def _adopt(self, drive: DriveSettings, settings: Settings) -> None:
        self.drive, self.settings = drive, settings
        self.body, self.limits = Body.of(settings), Limits.of(drive, settings)
        self.local_planner = LocalPlanner(drive.control_backups)
        self._deadband = Deadband(self.limits)
        self._parking: Parking | None = None
        self._docking_gap: float | None = None
        self._departure = Departure(self.body, self.limits)
        self.recovery, self._is_close = Recovery(self.body, self.limits), False
        self._parking_range, self._docks = parking_range(settings), docks(settings)
        self._horizon = min(settings.max_speed * STEP * STEPS, _FARTHEST)
        braking = settings.max_speed**2 / (2 * PLANNED_BRAKING * drive.max_deceleration)
        self._sight = max(self._horizon, braking, DOCKING_RANGE * bool(self.body.swing))
        last, self.tracker = self.tracker, None
        if not settings.can_spin:
            self.tracker = PathTracker(self.limits, tolerances_of(settings), last)
            self._sight = max(braking + turning_room(self.limits) + 1.0, self._sight, _SENSED)
        self._sight = min(self._sight, 2 * _FARTHEST)
        self.radius = self._sight + self.body.reach + 1.0
        """Metres round the robot that it must know."""

    @property
    def done(self) -> bool:
        """At rest, within the tolerances of the goal."""
        parking = self.tracker or self._parking
        return parking is not None and parking.done

    @property
    def is_docking(self) -> bool:
        """Near a goal that it docks at."""
        return self._docking_gap is not None

    @property
    def is_tight(self) -> bool:
        """Whether noise in echoes could hold it up: it is a car, or a long body near a wall."""
        return bool(self.tracker) or self.is_docking or self._is_close

    @property
    def is_parking(self) -> bool:
        return self._parking is not None

    def stop(self) -> Velocity:
        """Zero at once. The next command starts from rest."""
        self.velocity, self.choice, self.reason, self._parking = REST, None, "", None
        self._docking_gap, self._departure.may_begin = None, True
        self.recovery.cancel()
        if self.tracker:
            self.tracker.done = False
        return REST

    def brake(self, pose: Pose, around: Surroundings | None, dt: float) -> Velocity:
        """Slow down within the limits, or stop at once if that would be too late."""
        now, self.velocity, self.choice = self.velocity, REST, None
        for wanted in [self.tracker.braking(pose, now), REST] if self.tracker else [REST]:
            braking = toward(now, wanted, self.limits, dt)
            if not around or self._check(pose, around, braking, 0.0, 1.0) != checker.OBSTACLE:
                self.velocity = braking
                break
        return self.velocity

    def slow_down(self, pose: Pose, around: Surroundings | None, dt: float) -> Velocity:
        """Come to rest on the present curve, as gently as the robot sets off if there is room."""
        now, limits = self.velocity, self.limits
        if around is None or not now.speed:
            return self.brake(pose, around, dt)
        change = min(limits.acceleration, PLANNED_BRAKING * limits.deceleration) * dt
        share = max(1.0 - change / now.speed, 0.0)
        self.choice, self.reason, self._parking = None, "", None
        self.recovery.cancel()
        speed = share * now.speed
        wanted = self.tracker.braking(pose, now, speed) if self.tracker else now.at_speed(speed)
        self._obey(pose, around, [wanted], dt)
        return self.velocity

    def face(self, pose: Pose, around: Surroundings, point: Sequence[float], dt: float) -> None:
        """Come to rest, and turn a round robot so that its sensors look at a point."""
        bearing = wrapped(math.atan2(point[1] - pose[1], point[0] - pose[0]) - pose[2])
        turns = not self.body.swing and abs(bearing) > (0.1 if self.velocity.turn else 0.4)
        self.choice, self.reason = None, ""
        self.recovery.cancel()
        turn = Velocity(turn=turns * turn_rate_for(bearing, self.limits, 0.4))
        self._obey(pose, around, [] if self.tracker else [turn], dt)

    def command(
        self, pose: Sequence[float], plan: Plan, goal: Sequence[float], terrain: Terrain, dt: float
    ) -> Velocity:
        """`steer` for a loop of your own, along a plan's route and without movers."""
        if len(pose) != 3 or len(goal) not in (2, 3) or not all(map(math.isfinite, (*pose, *goal))):
            self.stop()
            raise PoseError(
                f"the pose is {tuple(pose)} and the goal {tuple(goal)}; "
                "give finite x, y and yaw for the pose, and at least x and y for the goal"
            )
        if not 0 <= dt <= 10:
            self.stop()
            raise InputError(f"dt is {dt!r}; give the length of a cycle, from 0 to 10 s")
        if self.tracker:
            self.tracker.aim_at(tuple(goal))
        keeps = self.tracker and self.tracker.route is not None
        has_route = plan.action != STOP or plan.arrived or keeps
        if not (has_route and terrain.grid.cell_at(*pose[:2])):
            return self.stop()
        here = float(pose[0]), float(pose[1]), float(pose[2])
        here = advanced(here, self.velocity, self.drive.reaction_time)
        local = with_points(
            self._mapper.cut(terrain, here, self.radius), self.body, terrain.obstacles
        )
        path = np.array([here, here]) if keeps else plan.path
        if self.tracker and not keeps:
            self.tracker.offer(path)
        if path.shape[1] == 2:  # the plan may be some cycles old
            path = path[int(np.hypot(*(path - here[:2]).T).argmin()) :]
        cost = make_cost_to_go(path, self.settings, self.drive.lookahead, self.radius)
        around = Surroundings(local, NO_TRACKS, *NO_VIEWS)
        return self.steer(here, around, cost, tuple(goal), dt, plan.escaping, self.velocity == REST)

    def steer(
        self,
        pose: Pose,
        around: Surroundings,
        cost: CostToGo,
        goal: tuple[float, ...],
        dt: float,
        creep: bool = False,
        at_rest: bool = False,
    ) -> Velocity:
        """The velocity for the next `dt` seconds, from the pose at which it will take effect.

        The robot parks at `goal`, unless that is empty. `at_rest` says that the pose was
        measured after the base had stopped. A car follows the route that its tracker has, and
        without a goal it stops where `cost` does.
        """
        if goal != self._goal:
            self._goal, self._parking, self._deadband = goal, None, Deadband(self.limits)
            self.recovery.cancel()
        # The route's yaws go on counting past pi, from its first.
        first_yaw = float(cost.route[0, 2])
        pose = pose[0], pose[1], first_yaw + wrapped(pose[2] - first_yaw)
        metres, heading_error = remaining(cost, *pose)
        self._docking_gap = None
        may_dock = self.body.swing and not self.tracker and len(self._parked()) > 2
        if may_dock and math.dist(pose[:2], goal[:2]) < DOCKING_RANGE + 1:
            dock = goal[0], goal[1], goal[2]
            self._docking_gap = docking_gap(around.local, self.body, dock, self._docks)
        self._departure.update(around.local, pose)
        self._is_close = bool(self.body.swing) and gap(around.local, self.body, *pose) < _CLOSE
        if self.tracker:
            metres = metres if cost.stops and not goal else math.inf
        elif self._goal and self.body.swing:
            self._update_manoeuvre(pose, around, dt)
        else:
            self._update_parking(max(metres, math.dist(pose[:2], cost.end)))
        # Some obstacles show only to a sensor that looks ahead, such as a low camera.
        if self.limits.sideways:
            creep |= _watchers(around, pose[2] + heading_error) < _watchers(around, pose[2])
        top_speed = max(self.limits.speed * self.speed_share * (not creep), self.limits.creep_speed)
        self.choice, held, self.is_reconfigured = None, bool(self.reason), False
        recovering = self._recover(pose, around, cost, dt)
        if tracker := self.tracker:
            local = around.local._replace(distances=around.local.marked)
            least = min(gap(local, self.body, *pose) - 1e-3, -_LEAST_GAP, self._departure.least_gap)
            course = Course(local, self.body, self.limits, least, self._sight)
            tracker.update(course, pose, self.velocity, self._parked(), at_rest, held, dt)
            tracker.limit(self.velocity, top_speed, metres)
            wanted = list(self._steer_car(tracker, course, pose, around, cost, top_speed))
        elif self._parking:
            wanted = [self._parking.velocity(pose, cost.end, at_rest, held, dt)]
            if self.is_docking and wanted[0].speed:  # beside a wall it may have no room to steer
                wanted.append(wanted[0]._replace(turn=0.0))
        elif recovering:
            wanted = [recovering._replace(forward=clamped(recovering.forward, top_speed))]
        elif departing := self._depart(pose, around, cost, heading_error):
            wanted = [departing]
        else:
            wanted = list(self._choose(pose, around, cost, top_speed, heading_error))
        self._deadband.observe(pose, self.velocity, dt)
        wanted = [self._deadband.raised(self._shared(each)) for each in wanted]
        found = self._obey(pose, around, wanted, dt)
        if recovering:
            self.recovery.checked(found != checker.CLEAR and found != checker.UNSEEN, dt)
        still = self.velocity.speed == 0 and abs(self.velocity.turn) < 0.05
        self._standing = self._standing + dt if self.velocity.speed < 0.1 else 0.0
        pauses = self._parking or recovering or (self.tracker and self.tracker.pauses)
        if still and not pauses and found == checker.CLEAR:
            found = checker.MOVER if len(around.tracks) else checker.OBSTACLE
        self.reason = _REASONS.get(found, "") if still and dt else ""
        return self.velocity

    def _shared(self, velocity: Velocity) -> Velocity:
        """Within `speed_share` of the top speeds."""
        limits = self.limits
        if velocity.speed > (top := max(self.speed_share * limits.speed, limits.creep_speed)):
            velocity = velocity.at_speed(top)
        top = limits.turn_rate * (1.0 if self.tracker else max(self.speed_share, 0.2))
        return velocity._replace(turn=clamped(velocity.turn, top))

    def _parked(self) -> tuple[float, ...]:
        """The part of the goal that counts."""
        return self._goal if self.drive.final_heading else self._goal[:2]

    def _recover(
        self, pose: Pose, around: Surroundings, cost: CostToGo, dt: float
    ) -> Velocity | None:
        """Not among movers, nor on the way to a place to wait at, which it might pass."""
        waits = cost.stops and not self._goal
        if self.body.swing and not (self.tracker or self._parking or waits):
            movers = np.hypot(*(around.tracks[:, :2] - pose[:2]).T)
            if not (movers < self.body.reach + _MOVER_ROOM).any():
                now = pose, self.velocity, self._least_gap(pose, around)
                return self.recovery.velocity(around.local, cost.route, *now, dt)
        self.recovery.cancel()
        return None

    def _depart(
        self, pose: Pose, around: Surroundings, cost: CostToGo, heading_error: float
    ) -> Velocity | None:
        """The departure's velocity, unless the robot docks or has no room to drive on."""
        velocity = self._departure.velocity(around.local, cost, pose, heading_error)
        if velocity is None or self.is_docking:
            return None
        found = self._check(pose, around, velocity, SWING_SECONDS / 2, PLANNED_BRAKING)
        return velocity if found in (checker.CLEAR, checker.UNSEEN) else None

    def _update_parking(self, metres: float) -> None:
        if not self._goal or metres > 2 * self._parking_range:
            self._parking = None
        elif metres <= self._parking_range and not self._parking:
            self._parking = self._new_parking()

    def _update_manoeuvre(self, pose: Pose, around: Surroundings, dt: float) -> None:
        """A long body leaves its route only for a manoeuvre that is known to be free."""
        self._search_pause -= dt
        parking, distance = self._parking, math.dist(pose[:2], self._goal[:2])
        is_near = distance <= self._parking_range
        is_due = is_near or (self.is_docking and distance <= DOCKING_RANGE)
        if not (parking.needs_manoeuvre if parking else is_due and self._search_pause <= 0):
            return
        parking = parking or self._new_parking()
        start = around.local, self.body, self.limits, pose, self.velocity.forward
        goal, moves = parking.goal, None
        if self.is_docking:
            room = parking.tolerances[0], self._least_gap(pose, around) + _LEAST_GAP
            moves = find_docking(*start, (goal[0], goal[1], goal[2]), *room)
        if moves is None and (is_near or not self.is_docking):
            moves = find_manoeuvre(*start, goal, parking.tolerances)
        if moves is None:
            self._parking, self._search_pause = None, _SEARCH_PERIOD
        else:
            self._parking = parking
            parking.follow(moves)

    def _new_parking(self) -> Parking:
        return Parking(self._parked(), self.limits, tolerances_of(self.settings))

    def _steer_car(
        self,
        tracker: PathTracker,
        course: Course,
        pose: Pose,
        around: Surroundings,
        cost: CostToGo,
        top_speed: float,
    ) -> Iterator[Velocity]:
        """Among movers, RTDP's best first actions after which the car can return to its route."""
        now, tracks = self.velocity, self._near(pose, around.tracks)
        if not (len(tracks) and tracker.speed and tracker.place.metres > 2 * PARKING_DISTANCE):
            yield tracker.steering(now, tracker.speed, tracker.offset)
            return
        leg = cost._replace(route=tracker.leg)
        choice = self._solve(pose, around._replace(tracks=tracks), leg, top_speed, pose, now)
        can_return = cache(partial(tracker.can_return, course, pose, now))
        actions = (action for action in choice.actions if not action[1] or can_return(action[1]))
        for speed, offset in islice(actions, _ALTERNATIVES):
            yield tracker.steering(now, min(abs(speed), tracker.speed), offset or tracker.offset)

    def _near(self, pose: Pose, tracks: Floats) -> Floats:
        """The movers that could come near within the horizon."""
        if not len(tracks):
            return tracks
        distances = np.hypot(tracks[:, 0] - pose[0], tracks[:, 1] - pose[1])
        reach = self.radius + STEP * STEPS * np.hypot(tracks[:, 2], tracks[:, 3])
        order = distances.argsort()
        near: Floats = tracks[order[(distances < reach)[order]][:MAX_TRACKS]]
        return near

    def _solve(
        self,
        pose: Pose,
        around: Surroundings,
        cost: CostToGo,
        top_speed: float,
        start: Pose,
        now: Velocity,
    ) -> Choice:
        limits, tracks = self.limits, around.tracks
        price = _CONTACT_PRICE * 0.5 ** min(self._standing / _IMPATIENCE, 4.0)
        # A turn must cost less than the heuristic gains by it, or it would be put off for ever.
        turn_price = min(_TURN_PRICE[len(tracks) > 0], 0.7 / course_rate(limits))
        weights = price, _COURSE_SHARE * price, turn_price, _URGENCY[len(tracks) > 0]
        terms = Terms(top_speed, self._least_gap(pose, around), *weights, self._horizon + 0.1)
        graph, backups = self.local_planner.graph, self.drive.control_backups
        model = LocalModel(graph, around.local, cost, tracks, self.body, limits, terms)
        backups = backups if len(tracks) else min(backups, _STATIC_BACKUPS)
        self.choice = self.local_planner.choose(model, start, now.forward, now.turn, backups)
        return self.choice

    def _choose(
        self,
        pose: Pose,
        around: Surroundings,
        cost: CostToGo,
        top_speed: float,
        heading_error: float,
    ) -> Iterator[Velocity]:
        """RTDP's best first actions."""
        limits, now = self.limits, self.velocity
        around = around._replace(tracks=self._near(pose, around.tracks))
        if len(around.tracks) and cost.yaw_weight and cost.route[0, METRES] > _FREE_METRES:
            cost = cost._replace(pull=_PULL)  # its next route will start from where it has stepped
        # A base that moves sideways is modelled by its direction of travel.
        course = math.atan2(now.left, now.forward) if now.speed > 0.02 else heading_error
        start = (pose[0], pose[1], pose[2] + course) if limits.sideways else pose
        now = Velocity(now.speed) if limits.sideways else now
        choice = self._solve(pose, around, cost, top_speed, start, now)
        for speed, turn in choice.actions[:_ALTERNATIVES]:
            if not limits.sideways:
                yield Velocity(speed, 0.0, turn)
                continue
            # It comes to face the way it goes, as its sensors do, but gently.
            bearing = wrapped(course + turn * STEP)
            facing = facing_rate(bearing, max(speed, now.speed), limits)
            bearing -= facing * STEP / 2  # the body's turn carries the velocity round with it
            yield Velocity(speed * math.cos(bearing), speed * math.sin(bearing), facing)

    def _obey(self, pose: Pose, around: Surroundings, wanted: list[Velocity], dt: float) -> int:
        """Take the first wanted velocity that is safe, eased if need be, or else brake.

        Returns what the check found against the best.
        """
        braking, first = toward(self.velocity, REST, self.limits, dt), None
        for each in wanted:
            best = toward(self.velocity, each, self.limits, dt)
            eased = Velocity((best[0] + braking[0]) / 2, (best[1] + braking[1]) / 2, best.turn)
            slower = [eased, braking._replace(turn=best.turn)]
            if self.tracker:
                curves = (best.at_speed(max(each.speed, 1e-9)) for each in slower)
                slower = [toward(self.velocity, each, self.limits, dt) for each in curves]
            for velocity in (best, *slower):
                found = self._check(pose, around, velocity, max(dt, self.hold), PLANNED_BRAKING)
                first = found if first is None else first
                if found == checker.CLEAR:
                    self.velocity = velocity
                    return first
        choice = self.choice
        self.brake(pose, around, dt)
        self.choice = choice
        return checker.OBSTACLE if first is None else first

    def _check(
        self, pose: Pose, around: Surroundings, velocity: Velocity, hold: float, effort: float
    ) -> int:
        if velocity == REST:
            return checker.CLEAR
        # Noise in the pose and the echoes alone is no reason to stop at once.
        least = self._least_gap(pose, around) - (0.02 if effort == 1.0 else 0.0)
        speeds = float(velocity.forward), float(velocity.left), float(velocity.turn)
        return check_braking(around, self.body, self.limits, pose, speeds, hold, effort, least)

    def _least_gap(self, pose: Pose, around: Surroundings) -> float:
        """A robot that is too near an obstacle already may move, but no nearer."""
        now = gap(around.local, self.body, *pose)
        # Deep inside an obstacle, the local map cannot tell nearer from further.
        buried = now + self.body.radius <= (-_DEEPEST if self.body.swing else 0.0)
        least = _LEAST_GAP if self._docking_gap is None else min(self._docking_gap, _LEAST_GAP)
        if self.tracker:  # a car cannot step aside from a route that only just fits
            least = 0.0
        least = min(least, self._departure.least_gap)
        return least if buried else min(least, now - 1e-6)

    def trials(self) -> list[Floats]:
        return self.local_planner.trials() if self.choice else []


def _watchers(around: Surroundings, bearing: float) -> int:
    """How many sensors look that way."""
    ranges = around.view_ranges[:, math.floor(math.degrees(bearing)) % 360]
    return int(np.count_nonzero(~np.isnan(ranges)))


def warm_up() -> None:
    """Compile every kernel that a `Follower` uses."""
    terrain = Terrain(OccupancyMap(np.zeros((40, 40), np.int8), 0.1), Settings())
    follower, pose = Follower(DriveSettings(), terrain.settings), (1.0, 1.0, 0.0)
    local = with_points(LocalMapper().cut(terrain, pose, 2.0), follower.body, np.zeros((1, 2)))
    cost = make_cost_to_go(np.array([(1.0, 1.0), (3.0, 1.0)]), terrain.settings, 1.0, 2.0)
    follower.steer(pose, Surroundings(local, NO_TRACKS, *NO_VIEWS), cost, (3.0, 1.0), 0.05)
    find_manoeuvre(local, follower.body, follower.limits, pose, 0.0, pose, (0.1, 0.1))
    with_smoothed_echoes(local, follower.body, np.zeros((1, 2)), local)
    car = Follower(DriveSettings(), Settings(motion="heading", min_turning_radius=1.0))
    assert car.tracker
    car.tracker.offer(np.array([pose, (2.0, 1.0, 0.0)]))
    car.steer(pose, Surroundings(local, NO_TRACKS, *NO_VIEWS), cost, (2.0, 1.0), 0.05)
