"""The last word on every command: the robot can always brake before a blocked cell."""

import math

import numpy as np

from rtdp_planner.drive.body import Floats
from rtdp_planner.drive.surroundings import Space, Surroundings, admits
from rtdp_planner.drive.velocity import REST, Velocity, toward
from rtdp_planner.geometry import Pose
from rtdp_planner.jit.decorators import kernel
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
    run = np.empty((count, 3))
    forward, left, turn = map(float, velocity)
    if not _brake(around.space, around.pose, (forward, left, turn), float(hold), stop_times, run):
        return False
    limit = around.terrain.speed_limit
    return not obey_limits or all(speed <= limit(x, y) + 1e-9 for x, y, speed in run[::2].tolist())


@kernel
def _brake(
    space: Space,
    pose: Pose,
    velocity: tuple[float, float, float],
    hold: float,
    stop_times: tuple[float, float],
    run: Floats,
) -> bool:
    """Hold a velocity and then brake to rest, noting x, y and speed. False if that is not safe.

    `stop_times` are the seconds that it takes to stop moving, and to stop turning.
    """
    x, y, yaw = pose
    forward, left, turn = velocity
    step = (hold + max(stop_times[0], stop_times[1])) / len(run)
    for index in range(len(run)):
        braked = max((index + 0.5) * step - hold, 0.0)
        moving = max(1 - braked / max(stop_times[0], 1e-9), 0.0)
        turned = turn * step * max(1 - braked / max(stop_times[1], 1e-9), 0.0)
        cos, sin = math.cos(yaw + turned / 2), math.sin(yaw + turned / 2)
        x += (cos * forward - sin * left) * step * moving
        y += (sin * forward + cos * left) * step * moving
        yaw += turned
        if not admits(space, x, y, yaw, -math.inf):
            return False
        run[index, 0], run[index, 1], run[index, 2] = x, y, math.hypot(forward, left) * moving
    return True
