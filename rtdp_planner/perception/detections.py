"""Where the thing behind each segment of a scan is."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.jit.decorators import inline, kernel
from rtdp_planner.mapping.scans import BEARING, DROPOUT, FREE, Floats, Scan, X, Y
from rtdp_planner.perception.segments import Indices, Segments

LEG_WIDTH, BODY_WIDTH, MAX_WIDTH = 0.3, 0.8, 4.0
"""The widest leg, the widest thing that is one disc, and the longest mover, in metres."""

_BODY_RADIUS = 0.24
_FAINT_RANGE = 8.0  # Dark surfaces stop echoing about here, and sooner the more they are grazed.


class Detection(NamedTuple):
    """Places are complex: x + iy in the map frame."""

    segment: int
    width: float
    centre: complex
    """That of a disc as wide as the segment; for a long segment, the middle of its ends."""
    body: complex
    """That of a person, if this is the part of one that is not hidden."""
    ends: tuple[complex, complex]
    end_errors: tuple[float, float]
    """Standard deviations in metres; infinite where the thing may go on out of sight."""

    @property
    def hidden_ends(self) -> int:
        return self.end_errors.count(math.inf)


def detect(scan: Scan, segments: Segments, which: Indices, reach: float) -> list[Detection]:
    """The detections of some segments, none of which goes beyond `reach` metres."""
    places, errors = np.empty((len(which), 4), complex), np.empty((len(which), 2))
    spans = segments.starts[which], segments.stops[which]
    origin = complex(*scan.origin)
    _locate(
        scan.rays,
        origin,
        scan.spacing,
        reach,
        segments.rays,
        segments.points,
        *spans,
        places,
        errors,
    )
    columns = which.tolist(), segments.widths[which].tolist(), places.tolist(), errors.tolist()
    return [
        Detection(segment, width, centre, body, (first, last), (error[0], error[1]))
        for segment, width, (centre, body, first, last), error in zip(*columns, strict=True)
    ]


@inline
def _hidden(rays: Floats, end: int, way: int, widest: float, reach: float, faint: bool) -> bool:
    """Whether a thing may go on past a ray. A `faint` surface may do so with no echo at all."""
    beside = (end + way) % len(rays)
    angle = (way * (rays[beside, BEARING] - rays[end, BEARING])) % math.tau
    nearer = rays[beside, FREE] < rays[end, FREE] + 0.02
    faded = faint and math.isnan(rays[beside, X])
    joined = math.hypot(rays[beside, X] - rays[end, X], rays[beside, Y] - rays[end, Y]) < 0.12
    return bool(joined or nearer or faded or angle > widest or rays[end, FREE] > reach - 0.2)


@inline
def _disc_centre(
    points: NDArray[np.complex128], origin: complex, ahead: complex, across: float, radius: float
) -> complex:
    """The disc that best fits the points, with its centre `across` from the line of sight."""
    along = 0.0
    for point in points:
        seen = (point - origin) * ahead.conjugate()
        along += seen.real + math.sqrt(max(radius**2 - (seen.imag - across) ** 2, 0.0))
    return origin + complex(along / len(points), across) * ahead


@kernel
def _locate(
    rays: Floats,
    origin: complex,
    spacing: float,
    reach: float,
    chosen: Indices,
    points: NDArray[np.complex128],
    starts: Indices,
    stops: Indices,
    places: NDArray[np.complex128],
    errors: Floats,
) -> None:
    for k in range(len(starts)):
        own, right, left = points[starts[k] : stops[k]], chosen[starts[k]], chosen[stops[k] - 1]
        first, last = own[0], own[-1]
        ahead = (first - origin) / rays[right, FREE] + (last - origin) / rays[left, FREE]
        ahead /= abs(ahead) + 1e-12
        gap = rays[right, FREE] * spacing
        long = abs(last - first) + gap > BODY_WIDTH
        side = (last - first) / (abs(last - first) + 1e-12)
        for end in range(2):
            step = abs(own[-end] - own[1 - 3 * end]) if len(own) > 1 else gap
            ray, sight = (left, last - origin) if end else (right, first - origin)
            sine = abs((sight.conjugate() * side).imag) / abs(sight)
            faint = long and sine < abs(sight) / _FAINT_RANGE + 0.1
            widest = 2.5 * spacing if long else DROPOUT
            hidden = _hidden(rays, ray, 2 * end - 1, widest, reach, faint)
            errors[k, end] = math.inf if hidden else 0.03 + 0.4 * step
        low = ((first - origin) * ahead.conjugate()).imag - gap / 2
        high = ((last - origin) * ahead.conjugate()).imag + gap / 2
        places[k, 0] = _disc_centre(own, origin, ahead, (low + high) / 2, (high - low) / 2)
        radius, across = max((high - low) / 2, _BODY_RADIUS), (low + high) / 2
        if errors[k, 0] != errors[k, 1] and max(errors[k, 0], errors[k, 1]) == math.inf:
            across = low + radius if errors[k, 0] < math.inf else high - radius
        places[k, 1] = _disc_centre(own, origin, ahead, across, radius)
        if long:
            places[k, 0] = places[k, 1] = (first + last) / 2
        places[k, 2], places[k, 3] = first, last
