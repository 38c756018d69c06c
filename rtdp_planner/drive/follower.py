"""Plans in, velocities out."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from rtdp_planner.drive.body import Body
from rtdp_planner.drive.commitment import Commitment
from rtdp_planner.drive.guard import PLANNED_BRAKING, guarded
from rtdp_planner.drive.manoeuvre import Manoeuvre
from rtdp_planner.drive.pursuit import Pursuit
from rtdp_planner.drive.route import Route
from rtdp_planner.drive.steering import ROOM, Steering
from rtdp_planner.drive.surroundings import Surroundings
from rtdp_planner.drive.velocity import REST, Velocity
from rtdp_planner.errors import InputError, PoseError
from rtdp_planner.geometry import Pose, wrapped
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.plan import STOP, Plan
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.planning import Settings

__all__ = ["Follower", "Velocity"]

_LOOKAHEAD_SECONDS = 1.2  # a fast robot looks this far ahead, if that is beyond `lookahead`
_STRAY = 0.25  # metres off its route, or off the goal it has reached, before the robot starts anew
_BARELY_TURNING = 0.1  # rad/s
_NEAR_ENOUGH = 0.02  # metres; no base parks more exactly


class Follower:
    """Follows a planner's policy within the base's limits. Call `command` on every cycle."""

    def __init__(self, drive: DriveSettings, settings: Settings) -> None:
        self.drive = drive
        self.settings = settings
        self.done = False
        """At the goal, facing as it asks, and at rest."""
        self.reason = ""
        """Why the robot is held still although it has a route; empty otherwise."""
        self._body = Body.planned(settings)
        self._velocity = REST
        self._goal: tuple[float, ...] = ()
        self._commitment = Commitment(drive.route_hysteresis)
        self._pursuit = Pursuit()
        self._parked = self._held = False
        _compile()

    def stop(self) -> Velocity:
        """Zero at once. The next command starts from rest."""
        self._velocity = REST
        self._start_anew()
        return REST

    def command(
        self, pose: Sequence[float], plan: Plan, goal: Sequence[float], terrain: Terrain, dt: float
    ) -> Velocity:
        """The velocity for the next `dt` seconds. The plan may be a few cycles old."""
        here = self._checked(pose, goal, dt)
        if tuple(goal) != self._goal:
            self._goal, self._commitment = tuple(goal), Commitment(self.drive.route_hysteresis)
            self._start_anew()
        if not plan.arrived and (plan.action == STOP or len(plan.path) == 0):
            return self.stop()
        if terrain.grid.cell_at(*here[:2]) is None:
            self.stop()
            self.reason = "the robot is off the map"
            return REST

        cell_size = terrain.grid.resolution
        speed = self._velocity.speed + self.drive.max_acceleration * dt
        lookahead = max(self.drive.lookahead, 2 * cell_size, _LOOKAHEAD_SECONDS * speed)
        if self.settings.motion == "heading":
            lookahead *= 2  # a long body needs early warning of a blocked route
        braking = speed * speed / (2 * PLANNED_BRAKING * self.drive.max_deceleration)
        reach = max(lookahead, braking + speed * (dt + self.drive.reaction_time)) + ROOM
        around = Surroundings(terrain, self._body, here, reach)
        steering = Steering(self.drive, self.settings, around, dt)
        wanted = self._wanted(steering, plan, lookahead, dt)
        self._velocity = guarded(self._velocity, wanted, around, self.drive, dt)

        still = dt > 0 and self._velocity.speed == 0 and abs(self._velocity.turn) < _BARELY_TURNING
        self._held = still and (wanted.speed > 0 or (wanted.turn != 0 and self._velocity == REST))
        self.done = self._parked and self._velocity == REST and (wanted == REST or self._held)
        if self._held:
            self._pursuit.held_up()
            if self._parked:
                self._commitment.route = None
            # The planner counts this as the goal, and what is left to do is not safe.
            self._parked = plan.arrived
            self.done &= plan.arrived
        stuck = self._held and not self._parked
        self.reason = "an obstacle leaves no room to move along the route" if stuck else ""
        return self._velocity

    def _wanted(self, steering: Steering, plan: Plan, lookahead: float, dt: float) -> Velocity:
        around, kept = steering.around, self._commitment.route
        distance = math.dist(around.pose[:2], self._goal[:2])
        tolerance, turns = self.settings.goal_tolerance, self.settings.motion == "heading"
        finished = isinstance(kept, Manoeuvre) and kept.finished
        if distance > tolerance + around.cell_size + _STRAY:
            self._parked = False
            if plan.arrived:  # for another goal, or from before the robot was moved
                return REST
        elif plan.arrived:
            can_do_no_better = turns and (kept is None or finished)
            self._parked |= can_do_no_better or distance <= max(tolerance / 2, _NEAR_ENOUGH)
        else:
            self._parked |= finished and distance <= tolerance
        if self._parked:
            return self._face_goal(steering)
        route = self._choose_route(plan, around, lookahead, dt)
        if isinstance(route, Manoeuvre):
            return route.velocity(steering)
        return self._pursuit.velocity(steering, route, lookahead, self._velocity.speed * dt)

    def _face_goal(self, steering: Steering) -> Velocity:
        if len(self._goal) < 3 or not self.drive.final_heading:
            return REST
        error = wrapped(self._goal[2] - steering.around.pose[2])
        # Aiming at half the tolerance keeps noise in the pose from starting the turn again.
        allowed = self.settings.yaw_tolerance * (1.0 if self.done else 0.5)
        return REST if abs(error) <= allowed else Velocity(turn=steering.turn(error))

    def _choose_route(self, plan: Plan, around: Surroundings, lookahead: float, dt: float) -> Route:
        terrain, kept, held = around.terrain, self._commitment.route, self._held
        if kept is not None:
            kept.advance(around.pose, lookahead)
        if isinstance(kept, Manoeuvre):
            if plan.arrived:
                return kept
            held |= kept.is_obstructed(around, lookahead)
            spent = kept.finished or kept.offset > _STRAY
        else:
            spent = plan.escaping or (kept is not None and kept.offset > max(_STRAY, lookahead / 2))
        if spent:
            self._commitment.route = None
        if self.settings.motion == "heading":
            fresh: Route = Manoeuvre(plan.path, terrain)
        else:
            last_stretch = np.array([around.pose[:2], self._goal[:2]])
            fresh = Route(last_stretch if plan.arrived else plan.path, terrain)
        fresh.advance(around.pose, math.inf)
        return self._commitment.choose(fresh, terrain, lookahead, held, dt)

    def _start_anew(self) -> None:
        self._pursuit = Pursuit()
        self._parked = self._held = self.done = False
        self.reason = ""

    def _checked(self, pose: Sequence[float], goal: Sequence[float], dt: float) -> Pose:
        if len(pose) != 3 or len(goal) not in (2, 3) or not all(map(math.isfinite, (*pose, *goal))):
            self.stop()
            raise PoseError(
                f"the pose is {tuple(pose)} and the goal {tuple(goal)}; "
                "give finite x, y and yaw for the pose, and at least x and y for the goal"
            )
        if not 0 <= dt <= 10:
            self.stop()
            raise InputError(f"dt is {dt!r}; give the length of a cycle, from 0 to 10 s")
        return float(pose[0]), float(pose[1]), float(pose[2])


@cache
def _compile() -> None:
    """Use every kernel once, so that no command waits for the compiler."""
    floor, drive = OccupancyMap(np.zeros((3, 3), np.int8), 1.0), DriveSettings()
    terrain, pose = Terrain(floor, Settings()), (1.5, 1.5, 0.0)
    terrain.set_mask("lane", floor)
    route = Route(np.array([(1.5, 1.5), (2.5, 1.5)]), terrain)
    route.advance(pose, 1.0)
    route.cost(terrain)
    around = Surroundings(terrain, Body.planned(terrain.settings), pose, 1.0)
    wanted = Pursuit().velocity(Steering(drive, terrain.settings, around, 0.05), route, 1.0, 0.0)
    guarded(REST, wanted, around, drive, 0.05)
