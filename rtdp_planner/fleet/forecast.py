"""Intents as the prediction for movers. The braking check keeps to what the laser sees."""

import math
from collections.abc import Sequence

import numpy as np

from rtdp_planner.drive.contact import FORECAST, FORECAST_STEP, VELOCITY_SIGMA, VX, VY, X, Y
from rtdp_planner.fleet.intent import MAX_TRAJECTORY, Floats, Intent
from rtdp_planner.fleet.roster import Heard

_SECONDS = FORECAST_STEP * np.arange(MAX_TRAJECTORY)
_FRESH = 1.0  # seconds for which a trajectory is believed
_LATE = 0.25  # seconds by which it may have been delayed, give or take as much
_SAME_PLACE, _SAME_VELOCITY = 0.2, 0.6  # metres beyond its body, and m/s
_SLOW = 0.4  # of its top speed
_MET = 1.2  # metres between two bodies
_SIGMA = 0.1  # metres, of the place of a robot that no sensor sees


def with_forecasts(
    tracks: Floats, robots: Sequence[Heard], time: float, me: Intent, own: Floats
) -> Floats:
    """Give each robot's track its trajectory, and add one for each unseen robot that is met.

    `own` is the trajectory of this robot. A track that moves otherwise than its robot says keeps
    its own velocity. A slow robot of later rank is expected to stop, or each would wait for the
    other.
    """
    moving = (h for h in robots if len(tracks) or len(h.intent.trajectory) > 1)
    if not (robots := [heard for heard in moving if time - heard.time < _FRESH]):
        return tracks
    tracks = tracks[:, :FORECAST].copy()
    places, velocities = tracks[:, X] + 1j * tracks[:, Y], tracks[:, VX] + 1j * tracks[:, VY]
    ahead, unseen = velocities[:, None] * _SECONDS, []
    mine = (own[:, 0] + 1j * own[:, 1]).take(range(MAX_TRAJECTORY), mode="clip")
    for heard in robots:
        other, (x, y, seconds) = heard.intent, heard.intent.trajectory.T
        way = np.interp(_SECONDS + (time - heard.time), seconds, x + 1j * y)
        place, velocity = complex(way[0]), complex(way[1] - way[0]) / FORECAST_STEP
        if abs(velocity) < _SLOW * other.speed and other.order > me.order:
            way[2:] = way[1]
        reach = other.radius + _SAME_PLACE + abs(velocity) * _LATE
        near = abs(places - (place + velocity * _LATE)) < reach
        agree = near & (abs(velocities - velocity) < _SAME_VELOCITY)
        if np.count_nonzero(near) == 1 and agree.any():
            # A laser sees a robot's near side, so the intent knows its centre better.
            offset = complex(places[agree][0]) - place
            late = min(max((offset / velocity).real, 0.0), 2 * _LATE) if velocity else 0.0
            ahead[agree] = way - place - offset + late * velocity
            tracks[agree, VELOCITY_SIGMA] = 0.0
        elif near.any():
            ahead[agree] = way - place
        elif len(x) > 1 and abs(way - mine).min() < me.radius + other.radius + _MET:
            row = place.real, place.imag, velocity.real, velocity.imag, other.radius, _SIGMA
            unseen.append(np.append((*row, 0.0, -math.inf), (way - place).view(float)))
    return np.vstack((np.hstack((tracks, ahead.view(float))), *unseen))
