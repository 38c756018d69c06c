"""From commands and poses, in the order of their times, to slips counted by place.

A robot that takes the model's steps either slips or does not. One that takes velocities strays a
little on every move, which counts as the share of a slip that would scatter the model as much.
"""

import cmath
import heapq
import math
from collections.abc import Iterable, Sequence
from typing import Any

from rtdp_planner.calibration.moves import Move, Moves
from rtdp_planner.calibration.survey import Survey
from rtdp_planner.drive.velocity import REST, Velocity
from rtdp_planner.geometry import wrapped

_TIMEOUT = 2.0  # seconds without a command or a pose, after which what the robot did is unknown
_JUMP = 2.5  # cells, for each move's square root: no slip of any model goes so far astray
_STALLED = 0.1  # of the way that it was told to go: a robot that makes less is stalled
_NEAR = 0.35  # cells within which a pose is at the end of a step
_CELLS_PER_RADIAN = 2.0

Timed = tuple[float, Any]
"""Seconds, and a pose or a command. A command is an action's name, or a `Velocity`."""


class Observer:
    """Give it either velocities or actions. Poses are in the map frame."""

    def __init__(self, moves: Moves, survey: Survey) -> None:
        self._moves, self.survey = moves, survey
        self.jumps = 0
        """Changes of pose that no slip explains. They are left out."""
        self.commanded = self.followed = 0.0
        """Metres, over the moves that were counted: as told, and as gone in that direction."""
        self._velocity, self._action = REST, ""
        self._time = self._command_time = self._pose_time = -math.inf
        self._start: complex | None = None
        self._last = self._intended = self._error = 0j
        self._yaw = 0.0
        self._under_way = False

    def replay(self, poses: Iterable[Timed], commands: Iterable[Timed]) -> None:
        """Each is in order of time. A command answers the pose of the same instant."""
        seen = ((time, False, pose) for time, pose in poses)
        told = ((time, True, command) for time, command in commands)
        for time, is_command, item in heapq.merge(seen, told, key=lambda entry: entry[:2]):
            if not is_command:
                self._pose(time, item)
            elif isinstance(item, str):
                self._act(time, item)
            else:
                self._drive(time, item)

    def _drive(self, time: float, velocity: Sequence[float]) -> None:
        self._advance(time)
        self._velocity, self._action, self._command_time = Velocity(*velocity), "", time
        if not all(map(math.isfinite, velocity)):
            self._velocity, self._start = REST, None

    def _act(self, time: float, name: str) -> None:
        if not self._under_way:
            self._action = name
        self._velocity, self._command_time = REST, time

    def _pose(self, time: float, pose: Sequence[float]) -> None:
        self._advance(time)
        if not all(map(math.isfinite, pose)):
            self._start = None
            return
        place, yaw = complex(pose[0], pose[1]), pose[2]
        if self._start is None or (time - self._pose_time > _TIMEOUT and self._intended):
            self._error, done = 0j, True
        elif self._action:
            done = self._step(self._start, place, yaw)
        else:
            done = self._segment(self._start, place)
        if done:
            self._start, self._intended, self._yaw, self._under_way = place, 0j, yaw, False
        self._last, self._pose_time = place, time

    def _advance(self, time: float) -> None:
        """Dead reckoning from the start of the move, by the command in force."""
        elapsed, self._time = time - self._time, time
        if elapsed < 0.0 or (time - self._command_time > _TIMEOUT and self._velocity != REST):
            self._start, self._velocity = None, REST
        elif self._velocity != REST:
            forward, left, turn = self._velocity
            facing = cmath.rect(1.0, self._yaw + 0.5 * turn * elapsed)
            self._intended += complex(forward, left) * elapsed * facing
            self._yaw += turn * elapsed

    def _segment(self, start: complex, place: complex) -> bool:
        """Count the way since `start`, once it is a move long. Says whether a new move begins."""
        distance, bearing = cmath.polar(self._intended)
        if distance < 0.99 * self._moves.shortest:
            return distance == 0.0
        length, variance = self._moves.scatter(bearing)
        along, count = cmath.rect(1.0, bearing), distance / length
        before, self._error = self._error / along, 0j
        error = (place - start - self._intended) / along
        furthest = _JUMP * self._moves.cell_size * math.sqrt(max(count, 1.0))
        if abs(error.imag) > furthest or abs(error.real) > furthest + 0.5 * distance:
            self.jumps += 1
            return True
        self.commanded += distance
        self.followed += distance + error.real
        if abs(place - start) >= _STALLED * distance:
            # Noise in a pose adds to one segment what it takes from the next, and this cancels it.
            self.survey.add(start, error.imag * (error.imag + 2 * before.imag) / variance, count)
            self._error = error * along
        return True

    def _step(self, start: complex, place: complex, yaw: float) -> bool:
        """Count a step, once the robot is at one of its ends. Says whether a new move begins."""
        cell, moved = self._moves.cell_size, place - start
        if abs(moved) < _NEAR * cell:
            self._yaw = yaw
            return False
        ends = self._moves.of(self._action, self._yaw)
        if len(ends) < 2:
            return True

        def miss(end: Move) -> float:
            turned = abs(wrapped(yaw - end.yaw)) if self._moves.has_heading else 0.0
            return abs(moved - end.shift) / cell + _CELLS_PER_RADIAN * turned

        nearest = min(ends, key=miss)
        if miss(nearest) < _NEAR:
            self.survey.add(start, float(nearest is not ends[0]), 1.0)
            self.commanded += abs(ends[0].shift)
            self.followed += abs(ends[0].shift)
            return True
        continuous = abs(place - self._last) < 2.0 * _NEAR * cell
        self._under_way = continuous and abs(moved) < max(abs(end.shift) for end in ends) + cell / 2
        self.jumps += not self._under_way
        return not self._under_way
