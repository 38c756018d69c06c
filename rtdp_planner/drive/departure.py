"""A long body that stands beside a wall must swing its tail nearer, to get away from it."""

import math

from rtdp_planner.drive.body import Body, Limits
from rtdp_planner.drive.cost_to_go import GEAR, CostToGo
from rtdp_planner.drive.docking import DOCKING_SPEED
from rtdp_planner.drive.local_map import LocalMap, gap, top_speed_at
from rtdp_planner.drive.velocity import Velocity, clamped, turn_rate_for
from rtdp_planner.geometry import Pose

SWING_SECONDS = 0.7
"""In which the tail takes the room that it has."""

_TIGHT = 0.04  # metres of gap under which a departure begins. It ends at twice that
_SHARE = 0.5  # of the way from the outline to the obstacle that the tail may take


class Departure:
    def __init__(self, body: Body, limits: Limits) -> None:
        self.least_gap = math.inf
        """Until the body is clear again; infinite if it is."""
        self.may_begin = True
        """Only where a trip starts or the body has grown. On its way it keeps its padding."""
        self._body, self._limits = body, limits

    def update(self, local: LocalMap, pose: Pose) -> None:
        body, is_clear = self._body, self.least_gap == math.inf
        if not body.swing or (is_clear and not self.may_begin):
            return
        self.may_begin = False
        now = gap(local._replace(distances=local.marked), body, *pose)
        least = now - min(_SHARE * max(now + body.radius, 0.0), _TIGHT)
        if now > (1 if is_clear else 2) * _TIGHT:
            self.least_gap = math.inf
        else:  # an overlap that it has left does not let it into another
            self.least_gap = (
                least if is_clear else max(self.least_gap, min(least, -body.radius / 2))
            )

    def velocity(
        self, local: LocalMap, cost: CostToGo, pose: Pose, heading_error: float
    ) -> Velocity | None:
        """Drive on, and turn toward the route as the tail gets room. RTDP turns too coarsely."""
        if self.least_gap == math.inf or abs(heading_error) < 0.05:
            return None
        gears = cost.route[cost.route[:, GEAR] != 0, GEAR]
        if not len(gears):
            return None
        body, limits = self._body, self._limits
        now = gap(local, body, *pose)
        speed = min(top_speed_at(local, body, limits, *pose[:2], now, gears[0]), DOCKING_SPEED)
        most = max(now - self.least_gap, 0.0) / (body.swing * SWING_SECONDS)
        turn = clamped(turn_rate_for(heading_error, limits, SWING_SECONDS), most)
        return Velocity(math.copysign(speed, gears[0]), 0.0, turn)
