"""Intents as the prediction for movers. The laser keeps the last word on where they are."""

import math
from collections.abc import Sequence

import numpy as np

from rtdp_planner.drive.contact import FORECAST, FORECAST_STEP, VX, VY, X, Y
from rtdp_planner.fleet.intent import MAX_TRAJECTORY, Floats, Intent
from rtdp_planner.fleet.roster import Heard

_SECONDS = FORECAST_STEP * np.arange(MAX_TRAJECTORY)
_FRESH = 1.0  # seconds for which a trajectory is believed
_LATE = 0.5  # seconds by which it may have been delayed
_SAME_PLACE, _SAME_VELOCITY = 0.2, 0.6  # metres beyond its body, and m/s
_SLOW = 0.4  # of its top speed
_MET = 1.2  # metres between two bodies
_SIGMAS = 0.1, 0.1  # of the place and the velocity of a robot that no sensor sees


def with_forecasts(
    tracks: Floats, robots: Sequence[Heard], time: float, me: Intent, own: Floats
) -> Floats:
    """Give each robot's track its trajectory, and add one for each unseen robot that is met.

    `own` is the trajectory of this robot. A track that moves otherwise than its robot says keeps
    its own velocity. A slow robot of later rank is expected to wait, or each would wait for the
    other.
    """
    robots = [h for h in robots if len(h.intent.trajectory) > 1 and time - h.time < _FRESH]
    if not robots:
        return tracks
    places, velocities = tracks[:, X] + 1j * tracks[:, Y], tracks[:, VX] + 1j * tracks[:, VY]
    ahead, unseen = velocities[:, None] * _SECONDS, []
    mine = (own[:, 0] + 1j * own[:, 1]).take(range(MAX_TRAJECTORY), mode="clip")
    for heard in robots:
        x, y, seconds = heard.intent.trajectory.T
        way = np.interp(_SECONDS + (time - heard.time), seconds, x + 1j * y)
        place, velocity = complex(way[0]), complex(way[1] - way[0]) / FORECAST_STEP
        if abs(velocity) < _SLOW * heard.intent.speed and heard.intent.order > me.order:
            way[2:] = way[1]
        reach = heard.intent.radius + _SAME_PLACE + abs(velocity) * _LATE / 2
        near = abs(places - (place + velocity * _LATE / 2)) < reach
        if near.any():
            ahead[near & (abs(velocities - velocity) < _SAME_VELOCITY)] = way - place
        elif abs(way - mine).min() < me.radius + heard.intent.radius + _MET:
            row = place.real, place.imag, velocity.real, velocity.imag, heard.intent.radius
            unseen.append(np.append((*row, *_SIGMAS, -math.inf), (way - place).view(float)))
    return np.vstack((np.hstack((tracks[:, :FORECAST], ahead.view(float))), *unseen))
