"""One thing that is followed from scan to scan, by a constant-velocity Kalman filter."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.perception.detections import BODY_WIDTH, LEG_WIDTH, Detection

ACCELERATION_NOISE = 0.25
"""The variance that a mover's velocity gains in a second, in (m/s)^2."""

_FIRST_SPEED = 1.0  # The standard deviation of a new track's velocity, in m/s.
_MIN_SPEED = 0.25
_STRAYED = 0.2  # Metres from where it last was, at which it has moved.
_STANDING = 1.0  # Seconds without moving, after which its echoes are marks.
_REMEMBERED = 5.0  # Seconds without moving, after which it is no mover.
_UNPROVED = 1.5  # Seconds that a mover may seem to move without proof.
_DOUBTED = 0.7  # Seconds for which a new track that seems to move makes no marks.
_DISC_LENGTH = 0.4  # Metres of a long outline in each disc.


@dataclass(eq=False)
class Track:
    """Places and velocities are complex. Both axes share one covariance."""

    id: int
    born: float
    position: complex
    velocity: complex = 0j
    covariance: tuple[float, float, float] = (1.0, 0.0, _FIRST_SPEED**2)
    """The variance of position, its covariance with velocity, and the variance of velocity."""
    mover: bool = False
    """Whether it has been seen to move. Until then it is tentative, and is not reported."""
    discs: list[tuple[complex, float]] = field(default_factory=list)
    """Offsets from `position`, and radii."""
    width: float = 0.0
    rigid: bool = False
    """Whether both ends of a long outline were last seen to move together."""

    def __post_init__(self) -> None:
        self.seen = self._moved = self._proved = self.born
        self._anchor = self._start = self._measured = self.position
        self._ends: tuple[complex, ...] = ()
        self._legs, self._steady, self._bulk = False, 0, 0.0

    @property
    def standing(self) -> bool:
        return self.seen - self._moved > _STANDING

    @property
    def moving(self) -> bool:
        """Whether its echoes must make no marks."""
        if self.mover:
            return not self.standing
        doubted = _DOUBTED * (2 if self.rigid and self._steady > 3 else 1)
        return self.seen - self.born < doubted and abs(self.velocity) > _MIN_SPEED

    def predicted(self, time: float) -> tuple[complex, float, float, float]:
        """Its position and covariance."""
        dt, (pp, pv, vv) = time - self.seen, self.covariance
        noise = ACCELERATION_NOISE * abs(dt)
        pp += dt * (2 * pv + dt * (vv + noise / 3))
        return self.position + self.velocity * dt, pp, pv + dt * (vv + noise / 2), vv + noise

    def update(self, time: float, parts: list[Detection]) -> None:
        """Take in a body, a long outline, or one or two legs."""
        expected, pp, pv, vv = self.predicted(time)
        part, dt = parts[0], time - self.seen
        long = self._ends and len(parts) == 1 and max(part.width, self.width) > BODY_WIDTH
        measured, error = self._by_ends(part, expected) if long else self._centre(parts)
        residual = measured - expected
        # An outlier, from a wrong match or a jump of the pose, moves it without speeding it up.
        pp += max(abs(residual) ** 2 / 12 - pp - error**2, 0.0)
        total = pp + error**2
        self.position = expected + residual * (pp / total)
        self.velocity += residual * (pv / total)
        self.covariance = pp - pp * pp / total, pv - pv * pp / total, vv - pv * pv / total
        if dt > 0.04:
            along = ((measured - self._measured) * self.velocity.conjugate()).real
            self._steady = self._steady + 1 if along > 0.1 * abs(self.velocity) ** 2 * dt else 0
        elif dt > 0 and abs(self.velocity) > _MIN_SPEED:
            self._steady += 1
        if not self._steady:
            self._start = measured
        self._bulk += (sum(p.width for p in parts) - self._bulk) * (0.4 if self._bulk else 1)
        if abs(self.position - self._anchor) > _STRAYED:
            self._anchor, self._moved = self.position, time
        if long:
            shift = part.centre - measured
            self.position, self._anchor = self.position + shift, self._anchor + shift
            self._start, measured = self._start + shift, part.centre
        self._ends = tuple(end - measured for end in part.ends)
        self.seen, self._measured, self.width = time, measured, part.width

    def wants_proof(self, sensor_velocity: complex, ragged: bool) -> bool:
        """Whether it seems to move steadily, and has not lately been shown to."""
        speed = abs(self.velocity)
        if self.mover:
            return self.seen - self._proved > _UNPROVED / 4 and speed > _MIN_SPEED
        if speed <= max(_MIN_SPEED, math.sqrt(self.covariance[2])):
            return False
        way = abs(self._measured - self._start)
        if not ragged:
            return self._steady >= 2 and way >= (0.1 if self.width <= BODY_WIDTH else 0.25)
        # A faint surface echoes only where it faces the sensor, and that patch keeps pace with it.
        keeps_pace = abs(self.velocity - sensor_velocity) < 0.8 * abs(sensor_velocity)
        walker = speed > 0.6 and 0.07 < self._bulk < BODY_WIDTH and self.seen - self.born < 1.5
        return self._steady >= 1 and way >= (0.3 if walker and not keeps_pace else 1.5)

    def judge(self, proved: bool) -> None:
        """Make it a mover, or end that: it has long stood, or it slides along something still."""
        if proved:
            self.mover, self._proved, self._moved = True, self.seen, self.seen
        elif self.seen - self._moved > _REMEMBERED or self._moved - self._proved > _UNPROVED:
            self.mover = False

    def cover(self, points: NDArray[np.complex128], least_radius: float) -> None:
        """Make its discs hold all its latest echoes."""
        offsets = (points - self.position).tolist()
        if self.width <= BODY_WIDTH:
            self.discs = [(0j, max(least_radius, *map(abs, offsets)) + 1e-6)]
            return
        self.discs, start = [], 0
        for stop in range(1, len(offsets) + 1):
            if stop == len(offsets) or abs(offsets[stop] - offsets[start]) > _DISC_LENGTH:
                centre = (offsets[start] + offsets[stop - 1]) / 2
                radius = max(least_radius, *(abs(o - centre) for o in offsets[start:stop]))
                self.discs.append((centre, radius + 1e-6))
                start = stop

    def _centre(self, parts: list[Detection]) -> tuple[complex, float]:
        """Where it was seen, and the standard deviation of that."""
        part = parts[0]
        if not any(part.hidden_ends for part in parts):
            self._legs = part.width <= LEG_WIDTH
        if len(parts) == 2:
            return (part.centre + parts[1].centre) / 2, 0.04
        if part.width <= LEG_WIDTH and (self._legs or not part.hidden_ends):
            return part.centre, 0.12
        return (part.body if part.hidden_ends else part.centre), 0.035 + 0.04 * part.hidden_ends

    def _by_ends(self, part: Detection, expected: complex) -> tuple[complex, float]:
        """The middle of a long outline slides as more or less of it is seen. Its ends do not."""
        (first, error), (last, other) = sorted(
            zip(
                (part.ends[0] - self._ends[0], part.ends[1] - self._ends[1]),
                part.end_errors,
                strict=True,
            ),
            key=lambda end: abs(end[0] - expected) + end[1],
        )
        self.rigid = abs(first - last) < 0.1 + other and other < math.inf
        if error == math.inf:
            return expected, 1.0
        if abs(first - last) < 0.1 and other < 2 * error:
            return (first + last) / 2, error
        return first, 1.4 * error
