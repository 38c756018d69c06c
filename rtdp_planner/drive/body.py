"""The robot's shape and its limits, in the form that kernels take."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.planning import Settings

Floats = NDArray[np.float64]

PLANNED_BRAKING = 0.6
"""The share of the brakes that a command may count on. The rest absorbs noise in the pose."""
GOAL_BRAKING = 0.8
"""The same where the robot only stops at its goal."""
SPEED_PER_GAP = 2.5
"""Metres a second above `creep_speed` for each metre between the body and an obstacle."""


class Body(NamedTuple):
    """A polygon in the robot's frame, grown by a radius. A disc has one corner."""

    corners: Floats
    radius: float
    swing: float
    """How far a corner moves for each radian turned."""
    reach: float
    """From the centre to the farthest point."""
    box: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 0.0)
    """The rectangle round the corners: its middle's x and y, and half its length and width."""

    @classmethod
    def of(cls, settings: Settings) -> "Body":
        """The shape that the planner makes room for."""
        if not (settings.corners and settings.has_heading):
            return cls(np.zeros((1, 2)), settings.blocked_radius, 0.0, settings.blocked_radius)
        swing, padding = max(math.hypot(*c) for c in settings.corners), settings.footprint_padding
        corners = np.array(settings.corners)
        low, high = corners.min(axis=0), corners.max(axis=0)
        x, y, length, width = (np.append(high + low, high - low) / 2).tolist()
        return cls(corners, padding, swing, swing + padding, (x, y, length, width))


class Limits(NamedTuple):
    """What the base can do, in metres, radians and seconds."""

    speed: float
    reverse_speed: float
    """0 if it may not reverse."""
    creep_speed: float
    turn_rate: float
    acceleration: float
    deceleration: float
    turn_acceleration: float
    sideways: bool
    turning_radius: float
    """0 if it can turn on the spot."""
    steering_time: float

    @classmethod
    def of(cls, drive: DriveSettings, settings: Settings) -> "Limits":
        has_heading = settings.has_heading
        return cls(
            settings.max_speed,
            settings.max_speed * settings.slow_speed * (has_heading and settings.allow_reverse),
            min(drive.creep_speed, settings.max_speed),
            settings.max_turn_rate,
            drive.max_acceleration,
            drive.max_deceleration,
            drive.max_turn_acceleration,
            drive.kinematics == "omnidirectional" and not has_heading,
            settings.min_turning_radius,
            drive.steering_time,
        )
