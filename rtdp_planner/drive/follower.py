"""The controller: RTDP or parking proposes a velocity, and the braking check has the last word."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from rtdp_planner.drive import collision_checker as checker
from rtdp_planner.drive.body import PLANNED_BRAKING, Body, Floats, Limits
from rtdp_planner.drive.collision_checker import NO_VIEWS, Surroundings, check_braking
from rtdp_planner.drive.cost_to_go import CostToGo, make_cost_to_go, remaining
from rtdp_planner.drive.deadband import Deadband
from rtdp_planner.drive.local_map import LocalMapper, gap, with_points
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
from rtdp_planner.drive.parking import Parking
from rtdp_planner.drive.velocity import REST, Velocity, advanced, clamped, toward, turn_rate_for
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
_DEEPEST = 0.1  # metres that a footprint may overlap a wall, and still drive out
_FARTHEST = 6.0  # metres that a trajectory may cover
_STATIC_BACKUPS = 200  # enough where nothing moves
_URGENCY = 2.0, 0.3  # where nothing moves, and among movers
_TURN_PRICE = 0.45, 0.2  # seconds for a radian, likewise
_COURSE_SHARE = 0.7
_CONTACT_PRICE = 7.0  # seconds
_IMPATIENCE = 4.0  # seconds of standing in which that price halves
_SEARCH_PERIOD = 0.2  # seconds between searches for a manoeuvre that find none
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
        self._parking_range = max(2 * PARKING_DISTANCE, settings.goal_tolerance)
        self._horizon = min(settings.max_speed * STEP * STEPS, _FARTHEST)
        braking = settings.max_speed**2 / (2 * PLANNED_BRAKING * drive.max_deceleration)
        self.radius = min(max(self._horizon, braking), 2 * _FARTHEST) + self.body.reach + 1.0
        """Metres round the robot that it must know."""

    @property
    def done(self) -> bool:
        """At rest, within the tolerances of the goal."""
        return self._parking is not None and self._parking.done

    @property
    def is_parking(self) -> bool:
        return self._parking is not None

    def stop(self) -> Velocity:
        """Zero at once. The next command starts from rest."""
        self.velocity, self.choice, self.reason, self._parking = REST, None, "", None
        return REST

    def brake(self, pose: Pose, around: Surroundings | None, dt: float) -> Velocity:
        """Slow down within the limits, or stop at once if that would be too late."""
        braking = toward(self.velocity, REST, self.limits, dt)
        too_late = around and self._check(pose, around, braking, 0.0, 1.0) == checker.OBSTACLE
        self.velocity, self.choice = REST if too_late else braking, None
        return self.velocity

    def slow_down(self, pose: Pose, around: Surroundings | None, dt: float) -> Velocity:
        """Come to rest on the present curve, as gently as the robot sets off if there is room."""
        now, limits = self.velocity, self.limits
        if around is None or not now.speed:
            return self.brake(pose, around, dt)
        change = min(limits.acceleration, PLANNED_BRAKING * limits.deceleration) * dt
        share = max(1.0 - change / now.speed, 0.0)
        self.choice, self.reason, self._parking = None, "", None
        self._obey(pose, around, [Velocity(*(share * speed for speed in now))], dt)
        return self.velocity

    def face(self, pose: Pose, around: Surroundings, point: Sequence[float], dt: float) -> None:
        """Come to rest, and turn a round robot so that its sensors look at a point."""
        bearing = wrapped(math.atan2(point[1] - pose[1], point[0] - pose[0]) - pose[2])
        turns = not self.body.swing and abs(bearing) > (0.1 if self.velocity.turn else 0.4)
        self.choice, self.reason = None, ""
        self._obey(
            pose, around, [Velocity(turn=turns * turn_rate_for(bearing, self.limits, 0.4))], dt
        )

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
        if (plan.action == STOP and not plan.arrived) or not terrain.grid.cell_at(*pose[:2]):
            return self.stop()
        here = float(pose[0]), float(pose[1]), float(pose[2])
        here = advanced(here, self.velocity, self.drive.reaction_time)
        local = with_points(
            self._mapper.cut(terrain, here, self.radius), self.body, terrain.obstacles
        )
        path = plan.path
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
        measured after the base had stopped.
        """
        if goal != self._goal:
            self._goal, self._parking, self._deadband = goal, None, Deadband(self.limits)
        # The route's yaws go on counting past pi, from its first.
        first_yaw = float(cost.route[0, 2])
        pose = pose[0], pose[1], first_yaw + wrapped(pose[2] - first_yaw)
        metres, heading_error = remaining(cost, *pose)
        if self._goal and self.body.swing:
            self._update_manoeuvre(pose, around, dt)
        else:
            self._update_parking(max(metres, math.dist(pose[:2], cost.end)))
        # Some obstacles show only to a sensor that looks ahead, such as a low camera.
        if self.limits.sideways:
            creep |= _watchers(around, pose[2] + heading_error) < _watchers(around, pose[2])
        top_speed = self.limits.creep_speed if creep else self.limits.speed
        self.choice, held, self.is_reconfigured = None, bool(self.reason), False
        if self._parking:
            wanted = [self._parking.velocity(pose, cost.end, at_rest, held, dt)]
        else:
            wanted = list(self._choose(pose, around, cost, top_speed, heading_error, dt))
        self._deadband.observe(pose, self.velocity, dt)
        found = self._obey(pose, around, [self._deadband.raised(each) for each in wanted], dt)
        still = self.velocity.speed == 0 and abs(self.velocity.turn) < 0.05
        self._standing = self._standing + dt if self.velocity.speed < 0.1 else 0.0
        if still and not self._parking and found == checker.CLEAR:
            found = checker.MOVER if len(around.tracks) else checker.OBSTACLE
        self.reason = _REASONS.get(found, "") if still and dt else ""
        return self.velocity

    def _update_parking(self, metres: float) -> None:
        if not self._goal or metres > 2 * self._parking_range:
            self._parking = None
        elif metres <= self._parking_range and not self._parking:
            self._parking = self._new_parking()

    def _update_manoeuvre(self, pose: Pose, around: Surroundings, dt: float) -> None:
        """A long body leaves its route only for a manoeuvre that is known to be free."""
        self._search_pause -= dt
        parking, distance = self._parking, math.dist(pose[:2], self._goal[:2])
        is_due = distance <= self._parking_range and self._search_pause <= 0
        if not (parking.needs_manoeuvre if parking else is_due):
            return
        parking = parking or self._new_parking()
        start = around.local, self.body, self.limits, pose, self.velocity.forward
        moves = find_manoeuvre(*start, parking.goal, parking.tolerances)
        if moves is None:
            self._parking, self._search_pause = None, _SEARCH_PERIOD
        else:
            self._parking = parking
            parking.follow(moves)

    def _new_parking(self) -> Parking:
        goal = self._goal if self.drive.final_heading else self._goal[:2]
        tolerances = self.settings.goal_tolerance, self.settings.yaw_tolerance
        return Parking(goal, self.limits, tolerances)

    def _choose(
        self,
        pose: Pose,
        around: Surroundings,
        cost: CostToGo,
        top_speed: float,
        heading_error: float,
        dt: float,
    ) -> Iterator[Velocity]:
        """RTDP's best first actions."""
        limits, now, tracks = self.limits, self.velocity, around.tracks
        if len(tracks):
            distances = np.hypot(tracks[:, 0] - pose[0], tracks[:, 1] - pose[1])
            reach = self.radius + STEP * STEPS * np.hypot(tracks[:, 2], tracks[:, 3])
            order = distances.argsort()
            tracks = tracks[order[(distances < reach)[order]][:MAX_TRACKS]]
        price = _CONTACT_PRICE * 0.5 ** min(self._standing / _IMPATIENCE, 4.0)
        # A turn must cost less than the heuristic gains by it, or it would be put off for ever.
        turn_price = min(_TURN_PRICE[len(tracks) > 0], 0.7 / course_rate(limits))
        weights = price, _COURSE_SHARE * price, turn_price, _URGENCY[len(tracks) > 0]
        terms = Terms(top_speed, self._least_gap(pose, around), *weights, self._horizon + 0.1)
        graph, backups = self.local_planner.graph, self.drive.control_backups
        model = LocalModel(graph, around.local, cost, tracks, self.body, limits, terms)
        backups = backups if len(tracks) else min(backups, _STATIC_BACKUPS)
        # A base that moves sideways is modelled by its direction of travel.
        course = math.atan2(now.left, now.forward) if now.speed > 0.02 else heading_error
        start = (pose[0], pose[1], pose[2] + course) if limits.sideways else pose
        speed, turn = (now.speed, 0.0) if limits.sideways else (now.forward, now.turn)
        self.choice = self.local_planner.choose(model, start, speed, turn, backups)
        for speed, turn in self.choice.actions[:_ALTERNATIVES]:
            if not limits.sideways:
                yield Velocity(speed, 0.0, turn)
                continue
            # It comes to face the way it goes, as its sensors do, but gently.
            bearing = wrapped(course + turn * STEP)
            facing = clamped(
                turn_rate_for(bearing, limits, 0.5), limits.acceleration / (2 * speed + 1e-9)
            )
            yield Velocity(speed * math.cos(bearing), speed * math.sin(bearing), facing)

    def _obey(self, pose: Pose, around: Surroundings, wanted: list[Velocity], dt: float) -> int:
        """Take the first wanted velocity that is safe, eased if need be, or else brake.

        Returns what the check found against the best.
        """
        braking, first = toward(self.velocity, REST, self.limits, dt), None
        for each in wanted:
            best = toward(self.velocity, each, self.limits, dt)
            eased = Velocity((best[0] + braking[0]) / 2, (best[1] + braking[1]) / 2, best.turn)
            for velocity in (best, eased, braking._replace(turn=best.turn)):
                found = self._check(pose, around, velocity, dt, PLANNED_BRAKING)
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
        return _LEAST_GAP if buried else min(_LEAST_GAP, now - 1e-6)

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
