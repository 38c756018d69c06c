"""Moments of a replay, joined into spans that each have one cause."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from rtdp_planner.geometry import Pose
from rtdp_planner.replay.causes import FREE, Cause

_PAUSE = 1.0  # seconds after which a cause that comes back starts a new span


class Moment(NamedTuple):
    time: float
    """Seconds from the start of the bag."""
    pose: Pose
    speed: float
    """The navigator's command."""
    recorded_speed: float
    cause: Cause


@dataclass
class Span:
    begin: float
    end: float
    slowest: Moment
    recorded_speed: float
    """The least."""


class Timeline(list[Span]):
    """The spans in which the robot was held back, in the order in which they began.

    Two causes that take turns make two spans that overlap.
    """

    def __init__(self, period: float) -> None:
        super().__init__()
        self._period = period
        self._open: dict[object, Span] = {}

    def add(self, moment: Moment) -> None:
        time, cause = moment.time, moment.cause
        if cause is FREE:
            return
        self._open = {key: span for key, span in self._open.items() if time - span.end <= _PAUSE}
        if (span := self._open.get((cause.kind, cause.key))) is None:
            span = self._open[cause.kind, cause.key] = Span(time, time, moment, math.inf)
            self.append(span)
        span.end = time + self._period
        span.recorded_speed = min(span.recorded_speed, moment.recorded_speed)
        if moment.speed < span.slowest.speed - 1e-3:
            span.slowest = moment
