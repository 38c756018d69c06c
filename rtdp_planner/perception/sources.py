"""The lasers and clouds that have been heard, and whether each is live."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rtdp_planner.errors import MapError
from rtdp_planner.geometry import Pose, wrapped
from rtdp_planner.mapping.scans import BEARING, FREE, Floats, Scan, ScanLayer, X
from rtdp_planner.perception.background import range_noise
from rtdp_planner.perception.clouds import FieldOfView
from rtdp_planner.perception.motion import History

MAX_SOURCES = 32
MARK_SIZE = 0.05

_ESTABLISHED = 3  # Readings. Fewer, beside another sensor of that name, were a driver's glitch.
_FROZEN = 0.3  # Metres or radians after which a laser's ranges must have changed.
_STILL = 0.05  # Metres or radians between two scans of a robot that stands.
_PERFECT = 0.002  # Metres of noise.
_MAX_DELAY = 1.0  # Seconds from stamp to arrival, where `scan_timeout` is 0.


class Fan(NamedTuple):
    """A laser's beams. A cloud has none."""

    beams: int = 0
    middle: float = 0.0
    span: float = 0.0

    @classmethod
    def of(cls, angles: Floats) -> "Fan":
        span = float(np.abs(wrapped(angles[1:] - angles[:-1])).sum())
        return cls(len(angles), float(angles[len(angles) // 2]), span)

    def resembles(self, other: "Fan") -> bool:
        """Spinning lasers vary in their count of beams."""
        return max(self.beams, other.beams) <= 1.5 * min(
            self.beams, other.beams
        ) and self.same_view(other)

    def same_view(self, other: "Fan") -> bool:
        """A whole turn may start anywhere."""
        all_round, tolerance = min(self.span, other.span) > 0.9 * math.tau, 0.05 + 0.1 * self.span
        turned = 0.0 if all_round else abs(wrapped(self.middle - other.middle))
        return max(abs(self.span - other.span), turned) <= tolerance


@dataclass(eq=False)
class Source:
    """One sensor, with its own marks."""

    name: str
    fan: Fan | None = None
    """None until it is heard."""
    layer: ScanLayer = field(default_factory=lambda: ScanLayer(MARK_SIZE, math.inf, math.inf))
    history: History = field(default_factory=History)
    view: FieldOfView = field(default_factory=FieldOfView)
    scan: Scan | None = None
    echoes: Floats = field(default_factory=lambda: np.empty((0, 2)))
    measured: float = -math.inf
    """When its latest usable reading was taken, and no later than it arrived."""
    arrived: float = -math.inf
    """When its latest reading with a good stamp arrived."""
    heard: float = -math.inf
    readings: int = 0
    problem: str = ""
    """Why its latest reading was not used."""
    unchanged: tuple[Floats, Pose] | None = None
    """A laser's latest ranges, and its pose when they first came."""
    pose: Pose = (0.0, 0.0, 0.0)
    """A laser's latest."""
    steps: list[float] = field(default_factory=list)
    """Its first few moves between scans with those ranges, in metres or radians."""
    stamps: deque[float] = field(default_factory=lambda: deque(maxlen=64))

    def admit(self, time: float, stamp: float, timeout: float) -> bool:
        """Whether a reading is new and recent. If not, `problem` says why."""
        if time - stamp > (timeout or _MAX_DELAY):
            self.problem = f"its latest reading was stamped {time - stamp:.1f} s before it arrived"
        elif (stamp in self.stamps and time != self.arrived) or min(stamp, time) < self.measured:
            self.problem = "its stamps do not advance"
        else:
            self.problem, self.arrived = "", time
            self.stamps.append(stamp)
        return not self.problem

    def is_frozen(self, scan: Scan, ranges: Floats, pose: Pose) -> bool:
        """Whether the ranges are exactly those of a pose from which they must look different.

        A perfect laser sees no change on open floor, along a corridor, or turning in a round room.
        Nor does it when a standing robot is given a new pose. Poses are interpolated, so that jump
        takes one or two scans, and a robot that drives cannot stop so soon.
        """
        step = max(math.dist(pose[:2], self.pose[:2]), abs(wrapped(pose[2] - self.pose[2])))
        has_jumped = step < _STILL and len(self.steps) <= 2 and sum(self.steps) > _FROZEN - _STILL
        self.pose = pose
        if has_jumped or not (
            self.unchanged and np.array_equal(ranges, self.unchanged[0], equal_nan=True)
        ):
            self.unchanged, self.steps = (ranges.copy(), pose), []
            return False
        if step >= _STILL and len(self.steps) <= 2:
            self.steps.append(step)
        first, echoes = self.unchanged[1], scan.rays[~np.isnan(scan.rays[:, X])]
        course = math.atan2(pose[1] - first[1], pose[0] - first[0])
        ahead = np.cos(echoes[:, BEARING] - course) > 0.999
        must_change = ahead.any() or range_noise(scan) > _PERFECT
        moved = math.dist(pose[:2], first[:2]) > _FROZEN and must_change
        turned = abs(wrapped(pose[2] - first[2])) > _FROZEN
        return bool((moved or turned) and len(np.unique(echoes[:, FREE])) > 8)

    def live(self, time: float, timeout: float) -> bool:
        return self.measured > -math.inf and abs(time - self.measured) <= (timeout or math.inf)

    def restart(self) -> None:
        """Forget all times, so that it is dead until it is heard again."""
        self.measured = self.arrived = self.heard = -math.inf
        self.history, self.problem = History(), ""
        self.stamps.clear()


class Sources:
    """Sensors by name, and within a name by their beams."""

    def __init__(self) -> None:
        self._all: list[Source] = []

    def __iter__(self) -> Iterator[Source]:
        return iter(self._all)

    def named(self, name: str) -> list[Source]:
        return [source for source in self._all if source.name == name]

    def expect(self, name: str) -> None:
        if not self.named(name):
            self._add(name)

    def hear(self, name: str, fan: Fan | None, time: float, timeout: float) -> Source:
        """The source of a reading, which may be a new one. Without `fan`, any of that name."""
        recent = time - max(timeout, _MAX_DELAY)
        self._all = [s for s in self._all if s.heard >= recent or not self._glitch(s)]
        named = self.named(name)
        found = [s for s in named if not (fan and s.fan) or fan.resembles(s.fan)]
        # A driver that starts again with the same view at another resolution is the same sensor.
        restarted = [
            s for s in named if fan and s.fan and s.heard < recent and fan.same_view(s.fan)
        ]
        source = (found or restarted or [self._add(name)])[0]
        source.fan = (found and source.fan) or fan
        source.heard, source.readings = time, source.readings + 1
        return source

    def forget(self, name: str) -> None:
        self._all = [source for source in self._all if source.name != name]

    def fault(self, time: float, timeout: float) -> str:
        """Names the first source that is not live, and says why."""
        for source in self._all:
            if source.live(time, timeout) or self._glitch(source):
                continue
            name = f"the sensor {source.name!r}"
            if source.fan and source.fan.beams and len(self.named(source.name)) > 1:
                name += f" with {source.fan.beams} beams"
            if source.problem and time - source.heard <= max(timeout, _MAX_DELAY):
                return f"{name} is of no use: {source.problem}"
            if source.heard == -math.inf:
                return f"{name} has not been heard"
            return f"{name} has been silent for over {timeout or _MAX_DELAY:g} s"
        return ""

    def _add(self, name: str) -> Source:
        if len(self._all) >= MAX_SOURCES:
            self._all = [source for source in self._all if not self._glitch(source)]
        if len(self._all) >= MAX_SOURCES:
            raise MapError(
                f"{name!r} would be sensor {MAX_SOURCES + 1}; use at most {MAX_SOURCES}, "
                "each with a steady name and steady beams"
            )
        self._all.append(Source(name))
        return self._all[-1]

    def _glitch(self, source: Source) -> bool:
        return (
            source.readings < _ESTABLISHED
            and not source.layer.version
            and any(other.readings >= _ESTABLISHED for other in self.named(source.name))
        )
