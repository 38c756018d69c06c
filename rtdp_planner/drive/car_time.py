"""How long a car takes over its legs, at the speeds that its tracker allows."""

import math

import numpy as np

from rtdp_planner.drive.body import PLANNED_BRAKING, Floats, Limits
from rtdp_planner.drive.legs import CURVATURE, GEAR, METRES, SPEED, STEERING_SPEED, steering_delay
from rtdp_planner.drive.parking import EXACT
from rtdp_planner.drive.path_tracker import stopping_speed
from rtdp_planner.jit.decorators import kernel

_CYCLE = 0.05  # seconds


def leg_seconds(
    leg: Floats, tops: Floats, limits: Limits, forward: float, wheels: float, within: float
) -> tuple[float, float]:
    """The seconds until `within` metres of a leg's end, and the forward speed then.

    `tops` are its rows' top speeds. `wheels` is turn / forward when the car last moved.
    """
    gear, braking = leg[0, GEAR], 2 * PLANNED_BRAKING * limits.deceleration * leg[:, METRES]
    squares = np.minimum.accumulate((tops**2 - braking)[::-1])[::-1] + braking
    speeds = np.minimum(np.sqrt(squares.clip(0.0)), leg[:, SPEED])
    delay = 0.0 if forward else steering_delay(limits, wheels, gear * leg[0, CURVATURE])
    seconds, speed = _drive(
        speeds, leg[0, METRES], limits, gear * forward, delay, max(within, EXACT)
    )
    return seconds, gear * speed


@kernel
def _drive(
    speeds: Floats, length: float, limits: Limits, speed: float, delay: float, within: float
) -> tuple[float, float]:
    metres, seconds, last = length, 0.0, len(speeds) - 1
    while metres > within:
        row = min(max(math.floor((1 - metres / length) * last + 0.5), 0), last - 1)
        wanted = min(max(speeds[row], STEERING_SPEED), stopping_speed(metres, limits))
        change = (min(wanted, STEERING_SPEED) if seconds < delay else wanted) - speed
        gain = limits.deceleration if speed < 0 else limits.acceleration
        speed += min(max(change, -limits.deceleration * _CYCLE), gain * _CYCLE)
        metres, seconds = metres - speed * _CYCLE, seconds + _CYCLE
    return seconds, speed
