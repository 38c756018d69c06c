"""How long parking takes, found by running it on a base that does as it is told.

Starts are rounded, so that the trips of a matrix and the cycles of a trip share their runs.
"""

import math
import weakref
from collections.abc import Callable
from functools import lru_cache, partial

from rtdp_planner.drive.body import Body, Limits
from rtdp_planner.drive.docking import DOCKING_RANGE, docking_gap, docks, find_docking
from rtdp_planner.drive.local_map import LocalMap
from rtdp_planner.drive.manoeuvre import Move, find_manoeuvre
from rtdp_planner.drive.parking import EXACT, MANOEUVRE_SPEED, Parking, parking_range, tolerances_of
from rtdp_planner.drive.velocity import REST, Velocity, advanced, toward
from rtdp_planner.geometry import Pose, wrapped
from rtdp_planner.settings.planning import Settings

_CYCLE = 0.05  # seconds
_LONGEST = 120.0  # seconds
_GRAIN = 0.05  # metres, radians or m/s to which a start is rounded
_ONWARD = 0.4  # metres between searches for a way to dock
_ORIGIN = 0.0, 0.0


class ParkingTimer:
    def __init__(self, settings: Settings, around: Callable[[float, float], LocalMap]) -> None:
        """`around` gives the map round a point."""
        self._settings, self._around = settings, around
        self._body, self._tolerances = Body.of(settings), tolerances_of(settings)
        self._manoeuvre = lru_cache(maxsize=1000)(
            partial(ParkingTimer._run_manoeuvre, weakref.proxy(self))
        )

    def range(self, goal: tuple[float, ...]) -> float:
        """Metres from a goal at which the robot leaves its route."""
        return parking_range(self._settings) if self._docking_gap(goal) is None else DOCKING_RANGE

    def seconds(
        self, pose: Pose, velocity: Velocity, goal: tuple[float, ...], limits: Limits
    ) -> float:
        """Until the robot stands at the goal."""
        east, north = goal[0] - pose[0], goal[1] - pose[1]
        if self._body.swing:
            offset = _rounded(-east), _rounded(-north), _rounded(wrapped(pose[2]))
            start = goal[0] + offset[0], goal[1] + offset[1], offset[2]
            return self._manoeuvre(start, Velocity(*map(_rounded, velocity)), goal, limits)
        # A disc parks alike from every side, and turns to the goal's yaw only when it is there.
        distance, bearing = math.hypot(east, north), math.atan2(north, east)
        if limits.sideways:  # it keeps its yaw
            start, velocity, bearing = (
                (-_rounded(distance), 0.0, 0.0),
                Velocity(velocity.speed),
                pose[2],
            )
        else:
            start = -_rounded(distance), 0.0, _rounded(wrapped(pose[2] - bearing))
        moving = Velocity(_rounded(velocity.forward))
        seconds, yaw = _run_disc(start, moving, _ORIGIN, limits, self._tolerances)
        if len(goal) > 2:
            end = *_ORIGIN, _rounded(abs(wrapped(goal[2] - bearing - yaw)))
            seconds += _run_disc((*_ORIGIN, 0.0), REST, end, limits, self._tolerances)[0]
        return seconds

    def _docking_gap(self, goal: tuple[float, ...]) -> float | None:
        if len(goal) < 3 or not self._body.swing:
            return None
        local = self._around(goal[0], goal[1])
        return docking_gap(local, self._body, (goal[0], goal[1], goal[2]), docks(self._settings))

    def _run_manoeuvre(
        self, pose: Pose, velocity: Velocity, goal: tuple[float, ...], limits: Limits
    ) -> float:
        local = self._around(goal[0], goal[1])
        start = local, self._body, limits, pose, velocity.forward
        moves: list[Move] | None = None
        if (least := self._docking_gap(goal)) is not None:
            end = goal[0], goal[1], goal[2]
            moves = find_docking(*start, end, self._tolerances[0], min(least, EXACT) + EXACT)
            distance, speed = math.dist(pose[:2], goal[:2]), min(limits.speed, MANOEUVRE_SPEED)
            if not moves and distance > parking_range(self._settings) + _ONWARD:
                # The robot drives on, and looks again.
                x, y = (pose[k] + (goal[k] - pose[k]) * _ONWARD / distance for k in (0, 1))
                slower = velocity.at_speed(min(velocity.speed, speed))
                return _ONWARD / speed + self._manoeuvre((x, y, pose[2]), slower, goal, limits)
        parking = Parking(goal, limits, self._tolerances)
        if moves := moves or find_manoeuvre(*start, goal, self._tolerances):
            parking.follow(moves)
        return _run(parking, pose, velocity, limits)[0]


def _rounded(number: float) -> float:
    return round(number / _GRAIN) * _GRAIN


@lru_cache(maxsize=10_000)
def _run_disc(
    pose: Pose,
    velocity: Velocity,
    goal: tuple[float, ...],
    limits: Limits,
    tolerances: tuple[float, float],
) -> tuple[float, float]:
    return _run(Parking(goal, limits, tolerances), pose, velocity, limits)


def _run(parking: Parking, pose: Pose, velocity: Velocity, limits: Limits) -> tuple[float, float]:
    """The seconds until it first asks for rest and gets it, and the yaw by then."""
    target = parking.goal[0], parking.goal[1]
    seconds = 0.0
    while seconds < _LONGEST:
        wanted = parking.velocity(pose, target, False, False, _CYCLE)
        velocity = toward(velocity, wanted, limits, _CYCLE)
        if wanted == velocity == REST:
            break
        pose, seconds = advanced(pose, velocity, _CYCLE), seconds + _CYCLE
    return seconds, pose[2]
