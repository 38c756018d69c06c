"""The velocity that a round robot would like, to follow a route over the grid.

It is pure pursuit (Coulter, 1992) of the farthest point ahead that can be reached in a straight
line with about as much room as the route itself has.
"""

import math

import numpy as np

from rtdp_planner.drive.guard import PLANNED_BRAKING
from rtdp_planner.drive.motion import Velocity, approach_speed, clamped, wrapped
from rtdp_planner.drive.route import Route
from rtdp_planner.drive.surroundings import Surroundings
from rtdp_planner.mapping.terrain import Kind
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.planning import Settings

ROOM = 0.2
"""Metres beside the body that count as plenty."""
_ROOM_GIVEN_UP = 0.15  # the share of the route's own room that a straight line may lose
_SPEED_PER_GAP = 2.5  # m/s above creep_speed for each metre beside the body
_AIM_SECONDS = 1.0  # the robot goes no faster than would reach its aim in this time
_TURN_GAIN = 3.0  # rad/s for each radian of error


class Steering:
    """Speeds and turns for one cycle of `dt` seconds."""

    def __init__(
        self, drive: DriveSettings, settings: Settings, around: Surroundings, dt: float
    ) -> None:
        self.drive = drive
        self.settings = settings
        self.around = around
        self.delay = dt + drive.reaction_time

    def pursue(self, route: Route, lookahead: float) -> Velocity:
        x, y, yaw = self.around.pose
        aim_x, aim_y = self._aim(route, lookahead)
        distance = math.hypot(aim_x - x, aim_y - y)
        bearing = wrapped(math.atan2(aim_y - y, aim_x - x) - yaw)
        speed = min(
            self.speed(max(route.remaining, distance)),
            max(distance / _AIM_SECONDS, self.drive.creep_speed),
        )
        if self.drive.kinematics == "differential":
            return self.drive_at(bearing, speed)
        # It comes to face the way it goes, as its sensors do, but gently enough to hold its line.
        turn = clamped(self.turn(bearing), self.drive.max_acceleration / (2 * speed + 1e-9))
        far = route.remaining > lookahead
        return Velocity(speed * math.cos(bearing), speed * math.sin(bearing), turn if far else 0.0)

    def drive_at(self, bearing: float, speed: float) -> Velocity:
        """Turn toward a bearing, and move once it is near enough ahead for the room at hand."""
        widest = 0.3 + 0.7 * min(max(self.around.gap / ROOM, 0.0), 1.0)
        return Velocity(speed * max(1 - (bearing / widest) ** 2, 0.0), 0.0, self.turn(bearing))

    def speed(self, remaining: float) -> float:
        """The most that the robot should do here, `remaining` metres before it must be at rest."""
        drive, around = self.drive, self.around
        room = max(around.gap, 0.0) if around.kind == Kind.FREE else 0.0
        return min(
            self.settings.max_speed,
            around.terrain.speed_limit(*around.pose[:2]),
            drive.creep_speed + _SPEED_PER_GAP * room,
            approach_speed(remaining, PLANNED_BRAKING * drive.max_deceleration, 2 * self.delay),
        )

    def turn(self, angle: float) -> float:
        """The turning speed that removes an angle without overshooting it."""
        braking = PLANNED_BRAKING * self.drive.max_turn_acceleration
        rate = min(
            self.settings.max_turn_rate,
            abs(angle) * min(_TURN_GAIN, 0.45 / self.delay),
            approach_speed(abs(angle), braking, self.delay),
        )
        return math.copysign(rate, angle)

    def _aim(self, route: Route, lookahead: float) -> tuple[float, float]:
        around = self.around
        count = 2 + math.ceil(3 * lookahead / around.cell_size)
        shares = np.arange(1, count + 1) / count
        ahead = route.at(route.progress + lookahead * shares)
        room = np.minimum.accumulate(np.minimum(around.gaps(ahead), min(around.gap, ROOM)))
        room -= _ROOM_GIVEN_UP * np.abs(room) + 0.1 * around.cell_size
        here = np.array(around.pose)
        last = count - 1
        while last > 1:
            if around.allows(here + shares[:, None] * (ahead[last] - here), room[last]):
                break
            last = last * 3 // 4
        return float(ahead[last, 0]), float(ahead[last, 1])
