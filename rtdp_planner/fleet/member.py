"""One robot's part in a fleet, from goal to goal: what it hears, and what it says."""

import logging
import math
import zlib
from typing import Any

import numpy as np

from rtdp_planner.drive.local_model import STEP
from rtdp_planner.drive.velocity import Velocity, advanced
from rtdp_planner.fleet.forecast import with_forecasts
from rtdp_planner.fleet.intent import MAX_TRAJECTORY, PERIOD, Floats, Intent
from rtdp_planner.fleet.roster import Heard, Roster
from rtdp_planner.fleet.sections import distances, passing_width
from rtdp_planner.geometry import Pose

_MOVING, _MOVED = 0.08, 0.2  # m/s that are commanded, and metres that noise does not explain
_ON_ROBOT = 0.3  # metres round a robot's body in which a mark is taken to be of it
_IN_VIEW = 0.5  # seconds
_AROUND = 12.0  # metres beyond its body within which a robot matters to sensing and control
_log = logging.getLogger(__name__)


class Member:
    """It does no work until it has been asked for an intent, or has heard one."""

    def __init__(self) -> None:
        self.roster, self.is_active = Roster(), False
        self.name, self.map_id, self.radius, self.overhang, self.speed = "", 0, 0.0, 0.0, 1.0
        """The navigator keeps these current."""
        self._sender: int | None = None
        self._sent: Intent | None = None
        self._time = self._sent_at = self._moved_at = self._looked_at = -math.inf
        self._pose: Pose = (0.0, 0.0, 0.0)
        self._anchor = math.inf, math.inf
        self._around: list[int] = []
        self._robot_marks = np.empty(0, complex)
        self._warned: set[str] = set()

    @property
    def around(self) -> list[Heard]:
        live = self.roster.live
        return [live[sender] for sender in self._around if sender in live]

    @property
    def passing_width(self) -> float:
        """The least metres between walls in which it passes any robot that it hears."""
        own = self.radius - self.overhang
        others = (heard.intent.half_width for heard in self.roster.live.values())
        return passing_width(own, max(others, default=own))

    def next_rank(self) -> float:
        """After that of every robot that has been heard."""
        ranks = (heard.intent.rank for heard in self.roster.live.values())
        return min(math.floor(max(ranks, default=0.0)) + 1.0, 1e12)

    def hear(self, intent: object) -> str:
        """Says what is wrong with an intent, if anything is."""
        if not isinstance(intent, Intent):
            problem = "" if intent is None else "something was heard that is not an Intent"
        elif intent.sender == self._sender:
            problem = ""
        elif intent.map_id != self.map_id:
            problem = f"{intent.name} has another map, and is ignored; give all robots the same"
        else:
            self.is_active, problem = True, self.roster.hear(intent)
            if intent.name == self.name:
                problem = f"another robot is named {self.name} too; give each its own robot_name"
        if problem and problem not in self._warned and len(self._warned) < 100:
            self._warned.add(problem)
            _log.warning("%s", problem)
        return problem

    def advance(self, time: float, pose: Pose, velocity: Velocity) -> None:
        if self._sender is None:  # no two robots start at one place, and none twice at one time
            self._sender = zlib.crc32(repr((self.name, time, pose)).encode())
        if velocity.speed > _MOVING or math.dist(pose[:2], self._anchor) > _MOVED:
            self._anchor, self._moved_at = pose[:2], time
        self._time, self._pose = time, pose
        self.roster.advance(time)
        if self.is_active and abs(time - self._looked_at) >= PERIOD - 1e-6:
            self._looked_at = time
            self._around = [
                sender
                for sender, heard in self.roster.live.items()
                if math.dist(pose[:2], heard.position) < _AROUND + heard.intent.radius
            ]

    def describe(self, trajectory: Floats | None = None, **fields: Any) -> Intent:
        """This robot now. The fields are those of its goal."""
        rows = np.array([(*self._pose[:2], 0.0)]) if trajectory is None else trajectory
        identity = self._sender or 0, self._sent.sequence + 1 if self._sent else 0, self.map_id
        stood = max(self._time - self._moved_at, 0.0)
        fields |= {"stood": stood, "overhang": self.overhang}
        return Intent(self.name, *identity, self.radius, self.speed, rows, **fields)

    def intent(
        self, velocity: Velocity, poses: Floats | None, fields: dict[str, Any]
    ) -> Intent | None:
        """A new one if it is due. `poses` are those that RTDP means to pass."""
        self.is_active = True
        if self._sender is not None and abs(self._time - self._sent_at) >= PERIOD - 1e-6:
            trajectory = None
            if velocity.speed or poses is not None:
                if poses is None or len(poses) < 2:
                    poses = np.array([self._pose, advanced(self._pose, velocity, STEP)])
                trajectory = _timed(poses, self._pose, fields.get("cleared", 0) > 0)
            self._sent, self._sent_at = self.describe(trajectory, **fields), self._time
        return self._sent

    def forecasts(self, tracks: Floats, poses: Floats | None) -> Floats:
        """`poses` are those that RTDP last meant to pass."""
        if not self._around:
            return tracks
        own = np.array([self._pose]) if poses is None else poses
        return with_forecasts(tracks, self.around, self._time, self._sent or self.describe(), own)

    def other_marks(self, points: Floats, seen: Floats, kept: set[int]) -> tuple[Floats, Floats]:
        """Leave out the marks of robots that are heard, also where they have since driven off.

        The senders that are `kept` stay obstacles.
        """
        if not (self._around or len(self._robot_marks)):
            return points, seen
        places = points[:, 0] + 1j * points[:, 1]
        is_robot = (seen < self._time - _IN_VIEW) & np.isin(places, self._robot_marks)
        is_kept = np.zeros(len(points), bool)
        for heard in self.around:
            is_on = distances(points, heard.position) < heard.intent.radius + _ON_ROBOT
            is_robot |= is_on
            is_kept |= is_on & (heard.intent.sender in kept)
        self._robot_marks, is_robot = places[is_robot], is_robot & ~is_kept
        return points[~is_robot], seen[~is_robot]

    def silent_at(self, point: tuple[float, float]) -> tuple[str, ...]:
        """The names of the robots that were last heard about here."""
        return tuple(
            heard.intent.name
            for heard in self.roster.silent.values()
            if math.dist(point, heard.position) < heard.intent.radius + heard.intent.speed + 0.5
        )


def _timed(poses: Floats, now: Pose, goes_on: bool) -> Floats:
    """Rows of x, y and seconds. A robot that is still driving at the last goes straight on."""
    rows = poses[: MAX_TRAJECTORY - 1, :2]
    seconds = STEP * np.arange(len(rows) + 1.0)
    seconds[-1] = STEP * MAX_TRAJECTORY
    steps = goes_on * (MAX_TRAJECTORY - len(rows) + 1) * (len(rows) > 8)
    last = rows[-1] + steps * (rows[-1] - rows[-2])
    return np.column_stack((np.vstack((now[:2], rows[1:], last)), seconds))
