"""Where a long body's route is too intricate for RTDP, a manoeuvre takes it past that place.

Each new route starts from the nearest cell and heading, so in a tight place routes contradict each
other and the robot would dither. A manoeuvre starts from the true pose, and outlasts such routes.
"""

import math
from collections import deque
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from rtdp_planner.drive.body import Body, Floats, Limits
from rtdp_planner.drive.cost_to_go import GEAR, LEG_END, METRES, YAW
from rtdp_planner.drive.local_map import LocalMap, gap, measure, top_speed_at
from rtdp_planner.drive.manoeuvre import SPEED, Move, manoeuvre_to
from rtdp_planner.drive.parking import Parking
from rtdp_planner.drive.velocity import Velocity
from rtdp_planner.geometry import Pose, compose, wrapped

_STALL = 0.1, 0.35, 1.5  # the metres and radians that a robot has not gone in so many seconds
_DITHER = 3.0  # seconds in which it changes gear twice
_SLOW = 0.2, 0.4  # the m/s and rad/s under which a manoeuvre may begin
_PAUSE = 1.0  # seconds after a manoeuvre that was not found, or was held up
_REFUSED = 0.4  # seconds in all for which the braking check may refuse one
_MARGINS = 0.04, 0.02  # metres of room: wanted, and needed
_TOLERANCES = 0.1, 0.1
_SHORT, _NEAR, _FARTHEST = 0.25, 1.5, 3.0  # metres of a route
_PLAIN, _ROOM = 0.5, 0.04  # metres of a route that is easy to follow, and its least gap
_GRAZE = 0.03  # metres from a turn to an obstacle
_CUSPS, _WIDE_TURN = 3, 0.8  # changes of gear, and radians, for which it is worth gaining room
_ENDS, _ASIDES = 12, (0.0, 0.04, -0.04, 0.12, -0.12)  # rows of a route, and metres beside each
_TURNS, _RUNS = np.arange(31) * 0.04, np.arange(21) * 0.1  # of a move that gains room
_ROOM_PRICE = 60.0  # seconds for a metre of that room


class Recovery:
    def __init__(self, body: Body, limits: Limits) -> None:
        self._body, self._limits = body, limits
        self._moves: Parking | None = None
        self._recent = deque[tuple[float, Pose, float]]()
        """Times, poses and forward speeds."""
        self._time = self._pause = self._refused = 0.0
        self._metres = math.inf
        """That were left of the route when the manoeuvre began."""

    @property
    def is_active(self) -> bool:
        return self._moves is not None

    def cancel(self) -> None:
        self._moves = None
        self._recent.clear()

    def velocity(
        self,
        local: LocalMap,
        route: Floats,
        pose: Pose,
        now: Velocity,
        least_gap: float,
        dt: float,
    ) -> Velocity | None:
        """The manoeuvre's, if there is need of one. `route` is that of a `CostToGo`."""
        self._pause, self._time = self._pause - dt, self._time + dt
        if not self._moves:
            self._remember(pose, now)
            may_begin = self._pause <= 0 and now.speed < _SLOW[0] and abs(now.turn) < _SLOW[1]
            if not (may_begin and (self._dithers(pose) or self._is_intricate(local, route))):
                return None
            self._pause, self._refused, self._metres = _PAUSE, 0.0, route[0, METRES]
            if not (moves := self._find(local, route, pose, now, least_gap)):
                return None
            self._moves = Parking((), self._limits, _TOLERANCES)
            # There is no room to turn on the move, or to steer sharply.
            turns = (Move(0.0, move.turn, move.end) for move in moves)
            runs = (Move(move.metres, 0.0, move.end, self._body.swing) for move in moves)
            self._moves.follow(list(chain(*zip(turns, runs, strict=True))))
        velocity = self._moves.velocity(pose, pose[:2], False, False, dt)
        is_rerouted = route[0, METRES] > self._metres + _FARTHEST
        if is_rerouted or self._refused > _REFUSED or not self._moves.has_moves:
            self._pause = _PAUSE * self._moves.has_moves
            self.cancel()
            return None
        room = gap(local, self._body, *pose)
        top = top_speed_at(local, self._body, self._limits, *pose[:2], room, velocity.forward)
        return velocity._replace(forward=math.copysign(min(velocity.speed, top), velocity.forward))

    def checked(self, is_refused: bool, dt: float) -> None:
        """Noise lets some commands pass, so a manoeuvre that pushed on would creep into a wall."""
        self._refused = max(self._refused + (dt if is_refused else -dt / 10), 0.0)

    def _remember(self, pose: Pose, now: Velocity) -> None:
        self._recent.append((self._time, pose, now.forward))
        while self._time - self._recent[0][0] > _DITHER:
            self._recent.popleft()

    def _dithers(self, pose: Pose) -> bool:
        """Whether the robot has come to a stand, or goes to and fro."""
        recent = self._recent
        late = [old for time, old, _ in recent if self._time - time <= _STALL[2]]
        stands = len(late) < len(recent) and all(
            math.dist(pose[:2], old[:2]) < _STALL[0] and abs(wrapped(pose[2] - old[2])) < _STALL[1]
            for old in late
        )
        return stands or _cusps([speed for *_, speed in recent]) >= 2

    def _is_intricate(self, local: LocalMap, route: Floats) -> bool:
        """Whether a route starts to and fro, or with a turn on the spot that all but touches."""
        along = route[0, METRES] - route[:-1, METRES]
        turns = np.flatnonzero((along < _SHORT) & (route[:-1, GEAR] == 0))
        poses = np.linspace(route[turns, :3], route[turns + 1, :3], 4)
        grazes = len(turns) > 1 and self._gaps(local, poses).min() < _GRAZE
        return grazes or _cusps(route[:-1, GEAR][along < _NEAR]) >= _CUSPS

    def _find(
        self, local: LocalMap, route: Floats, pose: Pose, now: Velocity, least_gap: float
    ) -> list[Move] | None:
        """To the route's first plain part; else to more room to turn in; else part of the way."""
        route = route[route[0, METRES] - route[:, METRES] < _FARTHEST + _PLAIN]
        along, gaps = route[0, METRES] - route[:, METRES], self._gaps(local, route[:, :3])
        drives = np.flatnonzero((route[:, GEAR] != 0) & (along > 0) & (along < _FARTHEST))
        plain = (
            along[row]
            for row, last in zip(drives, along.searchsorted(along[drives] + _PLAIN), strict=True)
            if last <= route[row, LEG_END] and gaps[row : last + 1].min() >= _ROOM
        )
        first = next(plain, _FARTHEST)

        def joining(low: float, high: float, reward: float) -> list[Move] | None:
            rows = drives[(low <= along[drives]) & (along[drives] <= high)]
            rows = rows[:: len(rows) // _ENDS + 1]
            ends = np.column_stack((route[rows, :3], -reward * along[rows] / SPEED))
            left = np.column_stack((-np.sin(ends[:, YAW]), np.cos(ends[:, YAW]), 0 * ends[:, 2:]))
            ends = np.vstack([ends + metres * left for metres in _ASIDES])
            start = local, self._body, self._limits, pose, now.forward
            found = manoeuvre_to(*start, ends, (0.0,), _MARGINS)
            return found[0] if found else None

        before = route[along <= first]
        needs_room = np.ptp(before[:, YAW]) > _WIDE_TURN or _cusps(before[:, GEAR]) >= _CUSPS
        return (
            joining(first, first + 2 * _PLAIN, 0.8)
            or (self._gaining_room(local, pose, least_gap) if needs_room else None)
            or joining(_SHORT, first, 3.0)
        )

    def _gaining_room(self, local: LocalMap, pose: Pose, least_gap: float) -> list[Move] | None:
        """A turn and a straight move toward where the body could turn all the way round."""
        body, limits, gears = (
            self._body,
            self._limits,
            (1, -1) if self._limits.reverse_speed else (1,),
        )
        turns, metres = np.outer((1, -1), _TURNS)[..., None, None], np.outer(gears, _RUNS)
        places = complex(*pose[:2]) + metres * np.exp(1j * (pose[2] + turns))
        poses = np.stack(np.broadcast_arrays(places.real, places.imag, pose[2] + turns), -1)
        gaps = self._gaps(local, poses)
        gaps[..., 0] = np.minimum.accumulate(self._gaps(local, poses[:, :, :1, 0]), axis=1)
        disc = Body(np.zeros((1, 2)), body.reach, 0.0, body.reach)
        rooms = measure(local, disc, limits, poses.reshape(-1, 3))[0].reshape(gaps.shape)
        gains = np.minimum(rooms, 2 * _ROOM) - gap(local, disc, *pose)
        worth = _ROOM_PRICE * gains - abs(metres) / SPEED - abs(turns) / limits.turn_rate
        worth[np.minimum.accumulate(gaps, axis=-1) < least_gap] = 0.0
        side, turn, gear, run = np.unravel_index(worth.argmax(), worth.shape)
        if worth[side, turn, gear, run] <= 0 or not run:
            return None
        angle, length = float(turns[side, turn, 0, 0]), float(metres[gear, run])
        turned = compose(pose, (0.0, 0.0, angle))
        return [Move(0.0, angle, turned), Move(length, 0.0, compose(turned, (length, 0.0, 0.0)))]

    def _gaps(self, local: LocalMap, poses: Floats) -> Floats:
        gaps: Floats = measure(local, self._body, self._limits, poses.reshape(-1, 3))[0]
        return gaps.reshape(poses.shape[:-1])


def _cusps(speeds: ArrayLike) -> int:
    """How often some speeds change between forward and backward."""
    moving = np.extract(np.abs(speeds) > 0.02, speeds)
    return int(np.count_nonzero(np.diff(moving > 0)))
