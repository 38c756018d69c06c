"""A car keeps to one route, leg by leg, until it is blocked or the car cannot follow it.

A route from where the car happens to be may loop for the sake of a centimetre, so it does not
take each new one as other robots do.
"""

import math

import numpy as np

from rtdp_planner.drive import car_parking, legs
from rtdp_planner.drive.body import PLANNED_BRAKING, Floats, Limits
from rtdp_planner.drive.legs import GEAR, METRES, ROW_STEP, SPEED, Place
from rtdp_planner.drive.local_map import gap, measure
from rtdp_planner.drive.parking import EXACT, is_parked
from rtdp_planner.drive.rollout import Course, Rollout, roll_out
from rtdp_planner.drive.velocity import REST, Velocity, approach_speed
from rtdp_planner.geometry import Pose

STEERING_SPEED = 0.03
"""The m/s at which a car creeps while its wheels turn. A base steers only while it is to move."""

_BLOCKED = 0.05  # metres by which the route overlaps an obstacle
_LOST = 1.6, 1.3  # metres and radians from the route
_HELD = 1.0  # seconds for which the braking check may refuse to go on
_SEARCH_PERIOD = 0.5  # seconds between searches for a way to park that find none


def turning_room(limits: Limits) -> float:
    """Metres that a car leaves before an obstacle, so that it can still steer round it."""
    return 0.3 if limits.reverse_speed else 1.3 * limits.turning_radius + 0.3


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
        self._offer: Floats | None = None
        self._is_kept = self._has_approach = self._has_ended = self._is_there = False
        self._held = self._search_pause = self._steering_delay = self._wheels = 0.0

    @property
    def route(self) -> Floats | None:
        """The rest of the route that the car keeps to; None if it needs another."""
        if not (self._is_kept and self.legs):
            return None
        first = self.legs[0][min(self.place.row, len(self.legs[0]) - 2) :, :3]
        route = np.vstack([first, *(leg[1:, :3] for leg in self.legs[1:])])
        route[:, 2] = np.angle(np.exp(1j * route[:, 2]))
        return route

    @property
    def pauses(self) -> bool:
        """Whether the car, if it stands, does so at a cusp or at the end of its route."""
        return self.obstacle_at is None and (
            not self.legs or self.place.metres <= EXACT or self._is_there
        )

    def offer(self, path: Floats) -> None:
        """A new route, which the car takes as soon as it can follow it."""
        self._offer = path

    def release(self) -> None:
        """The route is no longer wanted. The car still brakes along it."""
        self._is_kept = self.done = self._has_ended = False
        self._offer = None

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
        self._search_pause -= dt
        self._steering_delay -= dt
        self.speed, self.obstacle_at = 0.0, None
        # A car that is held up just before its goal drives on if it can.
        may_end = goal and now == REST and (self._has_ended or self._held > 0 or not self._is_kept)
        self._is_there = bool(may_end) and is_parked(pose, goal, self._tolerances, self.done)
        self.done = self._is_there and (at_rest or self.done)
        if self._is_there:
            self._is_kept, self.legs, self._has_ended = False, [], True
            return
        self._advance(pose, now)
        if goal and self._has_ended and not (at_rest and may_end):
            return
        if goal and self._has_ended:
            self._park_again(course, pose, goal)
        can_go_on = self._take_offer(course, pose, now)
        if not self.legs:
            return
        if goal and self._is_kept and len(self.legs) == 1:
            self._plan_approach(course, pose, goal)
        rollout = roll_out(course, self.legs[0], self.place.row, pose, now)
        self.offset = rollout.offset
        is_lost = abs(self.place.aside) > _LOST[0] or abs(self.place.yaw_error) > _LOST[1]
        if is_lost or self._held > _HELD or self._is_blocked(course, pose):
            self._is_kept = False
        if can_go_on and not is_lost:
            self.speed = self._top_speed(rollout)

    def limit(self, speed: float, metres: float) -> None:
        """After `update`: keep to a speed, and stop within so many metres."""
        stopping = approach_speed(metres, PLANNED_BRAKING * self._limits.deceleration, 0.1)
        self.speed = min(self.speed, speed, stopping)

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

    def braking(self, pose: Pose, now: Velocity) -> Velocity:
        """Along the route, so that the car can go on from where it stops."""
        self._advance(pose, now)
        return self.steering(now, 0.0, 0.0)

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
            self._has_ended = self._is_kept and not self.legs

    def _follow(self, parts: list[Floats], pose: Pose, has_approach: bool) -> None:
        self.legs, self._offer, self._held = parts, None, 0.0
        self._is_kept, self._has_approach, self._has_ended = True, has_approach, not parts
        self.place = self.place._replace(row=0)
        self._advance(pose, Velocity(1.0))

    def _take_offer(self, course: Course, pose: Pose, now: Velocity) -> bool:
        """Says whether the car may go on. It brakes for a route that it is too fast to follow."""
        if self._offer is None:
            return self._is_kept or self._held > 0 or self._is_blocked(course, pose)
        parts = legs.legs_of(self._offer, self._limits)
        if now == REST or (parts and self._can_follow(course, parts[0], pose, now)):
            self._follow(parts, pose, False)
        elif self._is_kept:
            self._offer = None
        return self._is_kept

    def _can_follow(self, course: Course, leg: Floats, pose: Pose, now: Velocity) -> bool:
        place = legs.place_on(leg, 0, pose)
        if leg[0, GEAR] * now.forward < 0 or now.speed > leg[place.row, SPEED] + 0.1:
            return False
        rollout = roll_out(course, leg, place.row, pose, now)
        return rollout.least_gap >= course.least_gap and rollout.cost < 0.1

    def _is_blocked(self, course: Course, pose: Pose) -> bool:
        """Whether something has come onto the route, as far as the local map shows it."""
        rows, ahead = self.place.row, course.horizon
        least = min(gap(course.local, course.body, *pose), 0.0) - _BLOCKED
        for leg in self.legs:
            part = leg[rows : rows + max(int(ahead / ROW_STEP), 0)]
            if measure(course.local, course.body, self._limits, part)[0].min(initial=0.0) < least:
                return True
            rows, ahead = 0, ahead - leg[rows, METRES]
        return False

    def _top_speed(self, rollout: Rollout) -> float:
        limits, place, leg = self._limits, self.place, self.legs[0]
        metres, braking = place.metres, PLANNED_BRAKING * limits.deceleration
        if rollout.free_metres < math.inf:
            self.obstacle_at = rollout.end
            metres = min(metres, rollout.free_metres - turning_room(limits))
        if metres <= EXACT:
            return 0.0
        stopping = max(min(approach_speed(metres, braking, 0.1), 3 * metres), STEERING_SPEED)
        along = max(leg[min(place.row, len(leg) - 2), SPEED], STEERING_SPEED)
        return float(min(stopping, along, rollout.top_speed))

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
