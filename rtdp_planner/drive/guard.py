"""The last word on every command: the robot can always brake before a blocked cell."""

import math

from rtdp_planner.drive.motion import REST, Velocity, braking_run, toward
from rtdp_planner.drive.surroundings import Surroundings
from rtdp_planner.settings.driving import DriveSettings

# The share of the brakes that a command may count on. The rest absorbs noise in the pose.
PLANNED_BRAKING = 0.6


def guarded(
    now: Velocity, wanted: Velocity, around: Surroundings, drive: DriveSettings, dt: float
) -> Velocity:
    """The reachable velocity nearest to the wanted one that leaves room to brake.

    If even full braking is too late, as when something lands in the way, it is zero at once.
    """
    hold = dt + drive.reaction_time
    best = toward(now, wanted, drive, dt)
    braking = toward(now, REST, drive, dt)
    easing = Velocity((best[0] + braking[0]) / 2, (best[1] + braking[1]) / 2, best.turn)
    for choice in (
        best,
        easing,
        braking._replace(turn=best.turn),
        best._replace(turn=braking.turn),
    ):
        if _can_stop(choice, around, drive, hold, PLANNED_BRAKING, obey_limits=True):
            return choice
    return braking if _can_stop(braking, around, drive, hold, 1.0, obey_limits=False) else REST


def _can_stop(
    velocity: Velocity,
    around: Surroundings,
    drive: DriveSettings,
    hold: float,
    effort: float,
    *,
    obey_limits: bool,
) -> bool:
    if velocity == REST:
        return True
    stop_times = (
        velocity.speed / (effort * drive.max_deceleration),
        abs(velocity.turn) / (effort * drive.max_turn_acceleration),
    )
    fastest = velocity.speed + abs(velocity.turn) * around.body.swing
    count = 4 + math.ceil(3 * fastest * (hold + max(stop_times)) / around.cell_size)
    poses, speeds = braking_run(around.pose, velocity, hold, stop_times, count)
    if not around.allows(poses):
        return False
    limit = around.terrain.speed_limit
    return not obey_limits or all(
        speed <= limit(x, y) + 1e-9
        for (x, y, _), speed in zip(poses[::2].tolist(), speeds[::2].tolist(), strict=True)
    )
