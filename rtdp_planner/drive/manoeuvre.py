"""Following a route over position and heading, leg by leg: ahead, backward, or on the spot."""

import cmath
import math

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.drive.body import Floats
from rtdp_planner.drive.route import Route
from rtdp_planner.drive.steering import Steering
from rtdp_planner.drive.surroundings import Surroundings
from rtdp_planner.drive.velocity import REST, Velocity, clamped
from rtdp_planner.geometry import Pose, wrapped
from rtdp_planner.mapping.terrain import Terrain

_AIM = (0.2, 0.6)  # metres ahead, beside an obstacle and in the open
_AIM_SECONDS = 0.65  # at this ratio of aim to speed, the steering's lag cancels its corner cutting
_SWAY = (0.05, 0.3)  # radians off the route's heading, beside an obstacle and in the open
_LOST = 0.7  # radians off the route's heading at which the robot needs a new route
_LEG_END = 0.015  # metres
_RUN_UP = 0.4  # metres of a last leg in which the robot can line up with the goal itself


class Manoeuvre(Route):
    """A route whose headings matter, because the body may not fit at others."""

    def __init__(self, path: Floats, terrain: Terrain) -> None:
        # The ends are the poses as asked. On their cells' centres they make exact lattice moves.
        grid, poses = terrain.grid, path.copy()
        for end in (0, -1):
            if cell := grid.cell_at(*poses[end, :2]):
                poses[end, :2] = grid.centre(*cell)
        poses[:, 2] = np.unwrap(poses[:, 2])
        self._gears = _gears(poses, grid.resolution)
        _end_at(path[-1], poses, self._gears)
        super().__init__(poses, terrain)
        self._leg_ends = np.append(np.flatnonzero(np.diff(self._gears)) + 1, len(self._gears))
        self.finished = False

    def advance(self, pose: Pose, window: float) -> None:
        """Move along the present leg only: a later one may pass the same place."""
        if self._gears[self.index]:
            self._project(pose, window, self._leg_end())
            if abs(wrapped(pose[2] - self.at([self.progress])[0, 2])) > _LOST and self._mid_leg():
                self.offset = math.inf
            return
        self.offset = math.dist(pose[:2], self.poses[self.index, :2])
        while self.index + 1 < self._leg_end():
            before, after = self.poses[self.index : self.index + 2, 2]
            if wrapped(after - pose[2]) * (after - before) > 0:
                break
            self.index += 1

    def is_obstructed(self, around: Surroundings, metres: float) -> bool:
        """Whether the body no longer fits somewhere in the next `metres`."""
        last = int(self.along.searchsorted(self.progress + metres))
        ahead = self.poses[self.index + 1 : min(last, len(self.poses) - 1)]
        return len(ahead) > 0 and around.gaps(ahead).min() < min(around.gap, 0.0)

    def velocity(self, steering: Steering) -> Velocity:
        while not self.finished:
            end = self._leg_end()
            leg = self._drive if self._gears[self.index] else self._spin
            if (velocity := leg(steering, end)) is not None:
                return velocity
            self.progress, self.finished = float(self.along[end]), end == len(self._gears)
            self.index = min(end, len(self._gears) - 1)
        return REST

    def _mid_leg(self) -> bool:
        """At a leg's ends, the turns beside it give one distance several headings."""
        return bool(self.along[self.index] < self.progress < self.along[self.index + 1])

    def _leg_end(self) -> int:
        return int(self._leg_ends[self._leg_ends.searchsorted(self.index, "right")])

    def _spin(self, steering: Steering, end: int) -> Velocity | None:
        """Counted from the next heading, since the short way round may be the blocked one."""
        following = self.poses[self.index + 1, 2]
        angle = wrapped(following - steering.around.pose[2]) + self.poses[end, 2] - following
        return Velocity(turn=steering.turn(angle)) if abs(angle) > _sway(steering) / 2 else None

    def _drive(self, steering: Steering, end: int) -> Velocity | None:
        x, y, yaw = steering.around.pose
        gear, remaining = int(self._gears[self.index]), float(self.along[end]) - self.progress
        if remaining <= _LEG_END:
            return None
        length = min(_AIM[0] + max(steering.around.gap, 0.0), _AIM[1])
        aim = complex(*self.at([self.progress + min(length, remaining)])[0, :2])
        last = complex(*(self.poses[end, :2] - self.poses[end - 1, :2]))
        aim += max(length - remaining, 0.0) * last / abs(last)
        soon = min(int(self.along.searchsorted(self.progress + length)), end)
        headings = self.poses[self.index : soon + 1, 2]
        middle, spread = (headings.max() + headings.min()) / 2, float(np.ptp(headings)) / 2
        pursuit = wrapped(cmath.phase(gear * (aim - complex(x, y))) - middle)
        bearing = wrapped(middle + clamped(pursuit, spread + _sway(steering)) - yaw)
        settings = steering.settings
        top = settings.max_speed * (1.0 if gear > 0 else settings.slow_speed)
        wanted = steering.drive_at(
            bearing, min(steering.speed(remaining), length / _AIM_SECONDS, top)
        )
        return wanted._replace(forward=gear * wanted.forward)


def _sway(steering: Steering) -> float:
    """How far the heading may differ from the route's, for the room at hand."""
    around = steering.around
    return min(_SWAY[0] + max(around.gap, 0.0) / (2 * around.body.swing + 0.1), _SWAY[1])


def _gears(poses: Floats, cell_size: float) -> NDArray[np.int_]:
    """For each step, 1 if it is forward, -1 if backward, and 0 if on the spot."""
    steps = np.diff(poses[:, 0] + 1j * poses[:, 1]) * np.exp(-1j * poses[:-1, 2])
    return np.where(np.abs(steps) > cell_size / 2, np.sign(steps.real), 0).astype(int)


def _end_at(goal: Floats, poses: Floats, gears: NDArray[np.int_]) -> None:
    """Make the route end as near the goal as the robot can drive, in place.

    The lattice stops within the goal's tolerance, and the path's last step may then be a jump
    to the goal in any direction. The last leg that moves takes up that jump if it is long enough.
    """
    step = complex(*(poses[-1, :2] - poses[-2, :2])) * cmath.exp(-1j * poses[-2, 2])
    changes_gear = len(gears) > 1 and gears[-1] < 0 <= gears[-2]
    if changes_gear or abs(step.imag) > 0.6 * abs(step.real):
        poses[-1, :2], gears[-1] = poses[-2, :2], 0
    moving = np.flatnonzero(gears)
    if not len(moving):
        return
    end = moving[-1] + 1
    others = np.flatnonzero(gears[:end] != gears[end - 1])
    leg = poses[others[-1] + 1 if len(others) else 0 : end + 1, :2]
    along = np.append(0.0, np.cumsum(np.hypot(*np.diff(leg, axis=0).T)))
    if along[-1] >= _RUN_UP:
        shift, run_up = goal[:2] - poses[end, :2], min(along[-1], 2 * _RUN_UP)
        leg += np.maximum(1 - (along[-1] - along) / run_up, 0)[:, None] * shift
        poses[end + 1 :, :2] += shift
