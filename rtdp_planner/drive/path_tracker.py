"""A car keeps to one route, leg by leg, until it is blocked or the car cannot follow it.

A route from where the car happens to be may loop for the sake of a centimetre, so it does not
take each new one as other robots do.
"""

import math

import numpy as np

from rtdp_planner.drive import car_parking, legs
from rtdp_planner.drive.body import PLANNED_BRAKING, Floats, Limits
from rtdp_planner.drive.legs import GEAR, METRES, ROW_STEP, SPEED, STEERING_SPEED, Place
from rtdp_planner.drive.local_map import gap, measure
from rtdp_planner.drive.parking import EXACT, is_parked
from rtdp_planner.drive.rollout import Course, Rollout, roll_out
from rtdp_planner.drive.velocity import REST, Velocity, approach_speed
from rtdp_planner.geometry import Pose, compose, wrapped
from rtdp_planner.jit.decorators import inline

_BLOCKED = 0.03  # metres by which the route's padding overlaps an obstacle
_CROSSING = 0.012  # metres that the local map may give between an outline and points across it
_EASY = 0.1  # the cost of a rollout that a car need not stop for
_SAME = 0.3  # metres between the ends of two rollouts that go the same way
_LOST = 1.6, 1.3  # metres and radians from the route
_MISS = 1.0  # metres from the goal within which a car parks again by itself
_SHORT, _BACK_OFF = 0.08, 0.25  # metres of a first leg that gains no room, and of one that does
_HELD = 1.0  # seconds for which the braking check may refuse to go on
_SEARCH_PERIOD = 0.5  # seconds between searches for a way to park that find none


def turning_room(limits: Limits) -> float:
    """Metres that a car leaves before an obstacle, so that it can still steer round it."""
    return 0.3 if limits.reverse_speed else 1.3 * limits.turning_radius + 0.3


@inline
def stopping_speed(metres: float, limits: Limits) -> float:
    """A car's m/s so many metres before it must stand."""
    braking = approach_speed(metres, PLANNED_BRAKING * limits.deceleration, 0.1)
    return max(min(braking, 3 * metres), STEERING_SPEED)


def _is_worth_driving(metres: float, now: Velocity) -> bool:
    """Toward a place to wait at, which shifts as the sensors see more."""
    return metres > (0.1 if now.speed else 0.4)


class PathTracker:
    def __init__(
        self, limits: Limits, tolerances: tuple[float, float], last: "PathTracker | None" = None
    ) -> None:
        """The car brakes along the route of the `last` tracker until it has one of its own."""
        self.legs: list[Floats] = last.legs if last else []
        """What is left of the route. The car is on the first."""
        self.place: Place = last.place if last else Place(0, 0.0, 0.0, 0.0)
        self.speed = self.offset = 0.0
        """The most m/s, and the metres beside the leg to aim at, if nothing else moves."""
        self.done = False
        """At rest within the tolerances."""
        self.obstacle_at: Pose | None = None
        """Where the car would meet one, if no offset leads past it."""
        self._limits, self._tolerances = limits, tolerances
        self._target: object = last._target if last else None
        self._offer: Floats | None = None
        self.has_route = False
        """Whether its legs lead to the present target."""
        self._is_usable = self._seems_blocked = self._has_approach = False
        self._short_starts = 0
        self._held = self._age = self._search_pause = self._steering_delay = self._wheels = 0.0

    @property
    def leg(self) -> Floats:
        """The rest of the first leg."""
        return self.legs[0][min(self.place.row, len(self.legs[0]) - 2) :]

    @property
    def is_on_route(self) -> bool:
        """Whether the car needs no other."""
        return self.has_route and self._is_usable and bool(self.legs)

    @property
    def route(self) -> Floats | None:
        """The rest of the route that the car keeps to; None if it needs another."""
        if not self.is_on_route:
            return None
        route = np.vstack([self.leg[:, :3], *(leg[1:, :3] for leg in self.legs[1:])])
        route[:, 2] = wrapped(route[:, 2])
        return route

    @property
    def is_parking(self) -> bool:
        """On an approach or a shunt of its own making."""
        return self._has_approach and self.is_on_route

    @property
    def pauses(self) -> bool:
        """Whether the car, if it stands, does so for a cusp, a new route or its goal."""
        return not (self.legs and self.has_route) or self.place.metres <= EXACT

    def aim_at(self, target: object) -> None:
        """With a new target the car brakes along its route, until it is offered another."""
        if target != self._target:
            self._target, self._offer, self.has_route, self.done = target, None, False, False

    def offer(self, path: Floats) -> None:
        """A new route. The car brakes along the old one until it can follow this."""
        self._offer, self.has_route = path, self.has_route and not self.legs

    def update(
        self,
        course: Course,
        pose: Pose,
        now: Velocity,
        goal: tuple[float, ...],
        at_rest: bool,
        held: bool,
        dt: float,
    ) -> None:
        """Set `speed` and `offset` for a cycle. `held` says that the car could not move."""
        self._held = self._held + dt if held else 0.0
        self._age += dt
        self._search_pause -= dt
        self._steering_delay -= dt
        self.speed, self.obstacle_at = 0.0, None
        self._advance(pose, now)
        # It drives to the end of its route even within the tolerances, unless it is held up.
        may_end = goal and now == REST and (self._held or not (self.has_route and self.legs))
        is_there = bool(may_end) and is_parked(pose, goal, self._tolerances, self.done)
        self.done = is_there and (at_rest or self.done)
        if is_there:
            self.legs, self.has_route = [], True
            return
        if may_end and self.has_route and not self.legs and math.dist(pose[:2], goal[:2]) < _MISS:
            if not at_rest:
                return
            self._park_again(course, pose, goal)
        self._take_offer(course, pose, now)
        if not (self.has_route and self.legs):
            return
        if goal and len(self.legs) == 1:
            self._plan_approach(course, pose, goal)
        rollout = roll_out(course, self.legs[0], self.place.row, pose, now)
        is_lost = abs(self.place.aside) > _LOST[0] or abs(self.place.yaw_error) > _LOST[1]
        # Where the car would come to stand against an obstacle, a route from its pose may not.
        touches = rollout.least_gap < course.least_gap and self._age > _HELD
        fails = is_lost or touches or self._held > _HELD
        self._seems_blocked = self._is_blocked(course, pose)
        self._is_usable = not (fails or self._seems_blocked)
        self.speed, self.offset = 0.0 if is_lost else self._top_speed(rollout, now), rollout.offset

    def limit(self, now: Velocity, speed: float, metres: float) -> None:
        """After `update`: keep to a speed, and stop within so many metres."""
        stopping = approach_speed(metres, PLANNED_BRAKING * self._limits.deceleration, 0.1)
        self.speed = min(self.speed, speed, stopping) if _is_worth_driving(metres, now) else 0.0

    def steering(self, now: Velocity, speed: float, offset: float) -> Velocity:
        """The velocity to ask for. A speed of 0 brakes along the leg."""
        if not self.legs:
            return REST
        leg, limits = self.legs[0], self._limits
        curvature = legs.wanted_curvature(leg, self.place, limits, now.forward, offset)
        if not now.forward:
            self._steering_delay = legs.steering_delay(
                limits, self._wheels, leg[0, GEAR] * curvature
            )
        else:
            self._wheels = now.turn / now.forward
            if offset == self.offset:
                speed = min(speed, legs.steering_speed(limits, curvature - now.turn / now.speed))
        speed = max(min(speed, STEERING_SPEED if self._steering_delay > 0 else math.inf), 1e-9)
        return Velocity(float(leg[0, GEAR] * speed), 0.0, float(curvature * speed))

    def braking(self, pose: Pose, now: Velocity, speed: float = 0.0) -> Velocity:
        """Along the route, so that the car can go on from where it stops."""
        self._advance(pose, now)
        stopping = approach_speed(self.place.metres, self._limits.deceleration, 0.0)
        return self.steering(now, min(speed, stopping), 0.0)

    def can_return(self, course: Course, pose: Pose, now: Velocity, offset: float) -> bool:
        """Whether the car gets back to its route if it begins to swerve so far aside."""
        offsets = np.array([(offset, 0.2 + 0.4 * now.speed)])
        rollout = roll_out(course, self.legs[0], self.place.row, pose, now, offsets)
        misses = rollout.metres_left < ROW_STEP and rollout.miss > 0.5 * min(self._tolerances)
        return rollout.least_gap >= max(course.least_gap, 0.0) + 0.03 and not misses

    def _advance(self, pose: Pose, now: Velocity) -> None:
        while self.legs:
            self.place = legs.place_on(self.legs[0], self.place.row, pose)
            if self.place.metres > EXACT or now != REST:
                return
            self.legs, self.place = self.legs[1:], self.place._replace(row=0)

    def _follow(self, parts: list[Floats], pose: Pose, has_approach: bool) -> None:
        self.legs, self._offer, self._held, self._age = parts, None, 0.0, 0.0
        self.has_route, self._is_usable, self._has_approach = True, True, has_approach
        self.place = legs.place_on(parts[0], 0, pose) if parts else self.place

    def _take_offer(self, course: Course, pose: Pose, now: Velocity) -> None:
        if self._offer is not None:
            parts = legs.legs_of(self._offer, self._limits)
            if now == REST or (parts and self._can_follow(course, parts[0], pose, now)):
                is_short = len(parts) > 1 and parts[0][0, METRES] < _SHORT < parts[1][0, METRES]
                self._short_starts = (self._short_starts + 1) * is_short
                if self._short_starts > 1 and (back := self._backing_off(course, pose, parts[0])):
                    self._short_starts = 0
                    self._follow(back, pose, True)
                else:
                    self._follow(parts, pose, False)

    def _backing_off(self, course: Course, pose: Pose, leg: Floats) -> list[Floats]:
        """A longer move in a short leg's gear, if there is room. A new route is planned after it.

        The car creeps while its wheels turn, which would use up what the short leg gains.
        """
        metres = leg[0, GEAR] * np.linspace(0.0, _BACK_OFF, 6)
        path = np.array([compose(pose, (each, 0.0, 0.0)) for each in metres.tolist()])
        gaps = measure(course.local, course.body, self._limits, path)[0]
        return legs.legs_of(path, self._limits) if gaps.min() > max(course.least_gap, 0.0) else []

    def _can_follow(self, course: Course, leg: Floats, pose: Pose, now: Velocity) -> bool:
        place = legs.place_on(leg, 0, pose)
        if leg[0, GEAR] * now.forward < 0 or now.speed > leg[place.row, SPEED] + 0.1:
            return False
        new = roll_out(course, leg, place.row, pose, now)
        is_clear = new.least_gap >= course.least_gap
        if is_clear and new.cost < _EASY:
            return True
        creeps = now.speed < STEERING_SPEED + 1e-9  # a stop would restart the wait for its wheels
        if not (self.legs and (is_clear or creeps or self._seems_blocked)):
            return False
        # A stop gains nothing if the planner has found much the same way again.
        old = roll_out(course, self.legs[0], self.place.row, pose, now)
        return new.cost < old.cost + _EASY and math.dist(new.end[:2], old.end[:2]) < _SAME

    def _is_blocked(self, course: Course, pose: Pose) -> bool:
        """Whether something has come onto the route, as far as the local map shows it."""
        rows, ahead = self.place.row, course.horizon
        least = max(_CROSSING - course.body.radius, -_BLOCKED)
        least = min(least, gap(course.local, course.body, *pose) - _BLOCKED)
        for leg in self.legs:
            part = leg[rows : rows + max(int(ahead / ROW_STEP), 0)]
            if measure(course.local, course.body, self._limits, part)[0].min(initial=1.0) < least:
                return True
            rows, ahead = 0, ahead - leg[rows, METRES]
        return False

    def _top_speed(self, rollout: Rollout, now: Velocity) -> float:
        limits, place, leg = self._limits, self.place, self.legs[0]
        metres = place.metres
        if rollout.free_metres < math.inf:
            self.obstacle_at = rollout.end
            room = rollout.free_metres - turning_room(limits)
            metres = min(metres, room) if _is_worth_driving(room, now) else 0.0
        if metres <= EXACT:
            return 0.0
        along = max(leg[min(place.row, len(leg) - 2), SPEED], STEERING_SPEED)
        return float(min(stopping_speed(metres, limits), along, rollout.top_speed))

    def _plan_approach(self, course: Course, pose: Pose, goal: tuple[float, ...]) -> None:
        leg = self.legs[0]
        if self._has_approach or self.place.metres > course.horizon:
            return
        self._has_approach, end = True, (goal[0], goal[1], (*goal, leg[-1, legs.YAW])[2])
        if (path := car_parking.with_approach(course, leg, self.place.row, end)) is not None:
            self._follow(legs.legs_of(path, self._limits), pose, True)

    def _park_again(self, course: Course, pose: Pose, goal: tuple[float, ...]) -> None:
        """The route has ended outside the tolerances."""
        if self._search_pause > 0:
            return
        self._search_pause = _SEARCH_PERIOD
        path = car_parking.shunt(course, pose, goal, min(self._tolerances))
        if path is None:
            path = car_parking.loop_to(course, pose, (goal[0], goal[1], (*goal, pose[2])[2]))
        if path is not None:
            self._follow(legs.legs_of(path, self._limits), pose, True)
