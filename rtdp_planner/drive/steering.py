"""How fast the robot would like to move and turn, given the room that it has."""

import math

from rtdp_planner.drive.guard import PLANNED_BRAKING
from rtdp_planner.drive.surroundings import Surroundings
from rtdp_planner.drive.velocity import Velocity, approach_speed
from rtdp_planner.mapping.terrain import Kind
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.planning import Settings

ROOM = 0.2
"""Metres beside the body that count as plenty."""
_SPEED_PER_GAP = 2.5  # m/s above creep_speed for each metre beside the body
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
            abs(angle) * min(_TURN_GAIN, 0.45 / max(self.delay, 0.01)),
            approach_speed(abs(angle), braking, self.delay),
        )
        return math.copysign(rate, angle) if abs(angle) > 1e-3 else 0.0
