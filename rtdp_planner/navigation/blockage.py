"""At a sensed obstacle across the route: wait for it to go, or go round."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from rtdp_planner.drive.body import Body, Floats
from rtdp_planner.drive.cost_to_go import lengths
from rtdp_planner.geometry import Pose
from rtdp_planner.navigation.blockage_history import BlockageHistory
from rtdp_planner.navigation.command import place
from rtdp_planner.navigation.obstacle_memory import ObstacleMemory
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.node import NodeSettings
from rtdp_planner.settings.planning import Settings

Point = tuple[float, float]

_STANDOFF = 0.8  # metres left between a waiting robot and the blockage
_SAME_PLACE = 1.5  # metres
_NEXT_METRES = 4.0  # of a route, in which the robot's place on it is looked for
_BRIEF = 2.0, 0.25  # one that goes within so many seconds of a detour counts for this share
_NOTE_SECONDS = 10.0  # for which the status says why the robot goes round


@dataclass
class Blockage:
    point: Point
    """The obstacle that the route meets first."""
    marks: Floats
    seen_at: float | None = None
    """When the robot came near enough to watch it."""
    times_gone_round: float = 0.0
    has_reopened: bool = False
    """Whether the route has become shorter again since the robot last turned away."""
    left: tuple[float, float] | None = None
    """When the robot turned away and the detour's seconds, until it is known to have stayed."""


class BlockageMonitor:
    """For one goal. It compares each new route with the one that the robot was on."""

    def __init__(self, history: BlockageHistory, memory: ObstacleMemory) -> None:
        self.route: Floats | None = None
        """What is left of the route that the robot keeps to."""
        self.approach: Floats | None = None
        """While it waits for a blockage: that route, as far as the place to wait at."""
        self.blockage: Blockage | None = None
        self.chose_to_wait = False
        """Whether it waits although there is a way round."""
        self.cut_off_at: float | None = None
        """Since when no route has led past the blockages."""
        self._history, self._memory = history, memory
        self._known: list[Blockage] = []
        self._least_left, self._looked_at = math.inf, -math.inf
        self._had_none = self._has_looked = False
        self._reason, self._reason_until = "", -math.inf

    def reason(self, time: float) -> str:
        """Which of the two was chosen, and why."""
        return self._reason if time <= self._reason_until else ""

    def advance(self, pose: Pose) -> Floats | None:
        """Drop the part of the route that is behind the robot."""
        if self.route is not None:
            soon = self.route[: int(lengths(self.route[:400]).searchsorted(_NEXT_METRES)) + 1]
            self.route = self.route[int(np.hypot(*(soon[:, :2] - pose[:2]).T).argmin()) :]
        return self.route

    def rule_out(self, point: Point) -> None:
        """The robot cannot pass here, although nothing was seen that could go away."""
        self._memory.pin(np.array([point]))
        self._known.append(Blockage(point, np.array([point]), -math.inf))

    def review(
        self,
        time: float,
        pose: Pose,
        fresh: Floats | None,
        obstacles: Floats,
        groups: tuple[Settings, DriveSettings, NodeSettings],
    ) -> None:
        """Take in the planner's route round these obstacles, or None if it has found none."""
        settings, drive, options = groups
        self._follow_up(time, obstacles)
        kept, left = self.advance(pose), math.inf if fresh is None else lengths(fresh)[-1]
        if left < self._least_left - 1.0:
            self._least_left, self.cut_off_at = left, None
        if fresh is None and self.cut_off_at is None:
            self.cut_off_at = self._looked_at = time
        was_blocked, looked = self._had_none or self.blockage, self._has_looked
        self._had_none, self._has_looked = fresh is None, looked and fresh is None
        self.chose_to_wait = False
        along = np.zeros(1) if kept is None else lengths(kept)
        detour, found = (left - along[-1]) / settings.max_speed, None
        may_wait = options.drive and drive.route_hysteresis
        if kept is not None and left - along[-1] > (drive.route_hysteresis if may_wait else 1e9):
            found = _first_obstacle(kept, obstacles, settings)
        if kept is None or found is None:
            if along[-1] - left > drive.route_hysteresis:
                self._reason_until = -math.inf
                for known in self._known:
                    known.has_reopened = True
            # A route that only leaving marks out has opened says nothing of the blockage.
            if was_blocked and fresh is not None and not looked:
                self.cut_off_at = None
                if self.blockage:
                    self._record(time, self.blockage, True, math.inf)
                    self._known.remove(self.blockage)
            self.blockage = self.approach = None
            self._reason_until = self._reason_until if self._reason_until < math.inf else -math.inf
            self.route = kept if fresh is None else fresh
            return

        row, point = found
        blockage = self._blockage_at(point, obstacles)
        unseen = max(along[row] - options.obstacle_range, 0.0) / settings.max_speed
        if blockage.seen_at is None and not unseen:
            blockage.seen_at = time
        waited = 0.0 if blockage.seen_at is None else time - blockage.seen_at
        if fresh is None:
            sensed = blockage.seen_at != -math.inf
            cause = "a sensed obstacle cuts the way" if sensed else "the robot has failed to pass"
            self._say(math.inf, f"no route: {cause} at {place(point)}")
            # Other ways may have opened out of sight.
            period = min(options.obstacle_lifetime, options.wait_timeout / 3 or math.inf)
            if time - self._looked_at >= period:
                self._looked_at, self._has_looked = time, True
                self._memory.look_again(time)
        elif self._is_worth_waiting(point, detour, waited, unseen, options.wait_timeout):
            self.chose_to_wait, wait = True, self._history.expected_wait(point, waited)
            self._say(
                math.inf,
                f"waiting for the obstacle at {place(point)} to go: that should take about "
                f"{wait:.0f} s, and the way round {detour:.0f} s more",
            )
        else:
            self._go_round(time, blockage, detour, waited)
            self.route = fresh
            return
        self.blockage = blockage
        self.approach = kept[: int(along.searchsorted(along[row] - _STANDOFF)) + 1]

    def _is_worth_waiting(
        self, point: Point, detour: float, waited: float, unseen: float, timeout: float
    ) -> bool:
        if waited >= (0.8 * timeout or math.inf):  # a goal must not fail beside an open way round
            return False
        return self._history.patience(point, detour, waited) > waited + unseen

    def _go_round(self, time: float, blockage: Blockage, detour: float, waited: float) -> None:
        blockage.left = blockage.left or (time, detour)
        if blockage.times_gone_round >= 1 and blockage.has_reopened:
            self._memory.pin(blockage.marks)  # it seems to open whenever the robot turns away
        blockage.has_reopened = False
        why = f"it has stayed for {waited:.0f} s" if 1 <= waited < math.inf else "that is quicker"
        self._say(
            time + _NOTE_SECONDS,
            f"going round the obstacle at {place(blockage.point)}, which takes {detour:.0f} s "
            f"more: {why}",
        )
        self.blockage = self.approach = None

    def _follow_up(self, time: float, obstacles: Floats) -> None:
        """A person who only paused is not learnt as a blockage, and the next one starts afresh."""
        for known in self._known:
            if not known.left:
                continue
            if not (np.hypot(*(obstacles - known.point).T) < _SAME_PLACE / 3).any():
                known.times_gone_round += _BRIEF[1]
                known.seen_at = known.left = None
                self._reason_until = -math.inf
            elif time - known.left[0] >= _BRIEF[0]:
                self._record(known.left[0], known, False, known.left[1])
                known.times_gone_round, known.left = known.times_gone_round + 1, None

    def _blockage_at(self, point: Point, obstacles: Floats) -> Blockage:
        marks = obstacles[np.hypot(*(obstacles - point).T) < _SAME_PLACE]
        for known in self._known:
            if math.dist(known.point, point) < _SAME_PLACE:
                known.point, known.marks = point, marks
                return known
        self._known.append(Blockage(point, marks))
        return self._known[-1]

    def _record(self, time: float, blockage: Blockage, cleared: bool, detour: float) -> None:
        if blockage.seen_at != -math.inf and blockage.times_gone_round < 1:
            low, high = blockage.marks.min(axis=0), blockage.marks.max(axis=0)
            seconds = 0.0 if blockage.seen_at is None else max(time - blockage.seen_at, 0.0)
            centre, radius = ((low + high) / 2).tolist(), math.dist(low, high) / 2 + 0.3
            self._history.record(centre, radius, seconds, cleared, detour)

    def _say(self, until: float, reason: str) -> None:
        self._reason, self._reason_until = reason, until


def _first_obstacle(
    route: Floats, obstacles: Floats, settings: Settings
) -> tuple[int, Point] | None:
    """The first row of a route at which the body meets an obstacle, and that obstacle."""
    if not len(obstacles):
        return None
    reach = Body.of(settings).reach + max(settings.resolution, 0.1)
    distances, nearest = cKDTree(obstacles).query(route[:, :2], distance_upper_bound=reach)
    row = int(np.argmax(distances <= max(settings.blocked_radius, distances.min())))
    return (row, tuple(obstacles[nearest[row]].tolist())) if distances[row] < math.inf else None
