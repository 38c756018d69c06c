"""Where the site gets blocked and for how long, and so how long a blockage is worth waiting for.

The time until a blockage clears is a mixture of log-normal distributions. The prior's weights are
updated by the other places' blockages, and the result by the place's own. A blockage that the robot
did not wait out is a censored observation: it lasted at least that long.
"""

import json
import math
import os
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from rtdp_planner.errors import InputError
from rtdp_planner.saving import FilePath, write_file
from rtdp_planner.settings.text import read_bytes

FORMAT, FORMAT_VERSION = "rtdp_planner blockage history", 1
MAX_PLACES, MAX_DURATIONS = 200, 30

Array = NDArray[np.float64]

_MEDIANS = np.geomspace(1.0, 2.0**14, 29)  # seconds, of the mixture's components
_SIGMA = 0.35  # of a component's logarithm
_TIMES = np.geomspace(0.25, 2.0**16, 361)
_SURVIVAL = ndtr(np.log(_MEDIANS / _TIMES[:, None]) / _SIGMA)
# People and doors take seconds, and pallets minutes: each has a share, a median and a sigma.
_PRIOR = sum(
    share / sigma * np.exp(-0.5 * (np.log(_MEDIANS / median) / sigma) ** 2)
    for share, median, sigma in ((0.7, 9.0, 0.85), (0.3, 500.0, 1.2))
)
_PRIOR_COUNT = 4.0  # The prior counts for as much as this many other places.
_SITE_COUNT = 1.5  # At a place, the site counts for as much as this many blockages.
_PRIOR_PASSES = 2.0
_HALF_LIFE = 3600  # seconds of driving, of the evidence on how often a place is blocked
_FADING = 0.5 ** (1 / _HALF_LIFE)
_MAX_LOSS = 600.0  # seconds that one blockage counts for
_MARGIN = 0.5  # metres round a place's disc that belong to it
_MAX_STEP = 5.0  # metres between positions, beyond which the pose has jumped


@dataclass
class _Place:
    x: float
    y: float
    radius: float
    visits: float = 0.0
    lost: float = 0.0
    """Seconds, over those visits. Both fade."""
    durations: list[tuple[float, bool]] = field(default_factory=list)
    """The latest blockages' seconds, and whether each was seen to clear."""
    blocked: float = 0.0
    """How many of the visits found a blockage. It fades as they do."""
    detours: list[float] = field(default_factory=list)
    """The seconds of the latest ways round. Some only passed the part that had been seen."""
    robot_inside: bool = False
    counted_within: float = 0.0
    """Metres. A blockage has counted this visit, which lasts until the robot is further away."""
    own_weights: Array | None = None

    @property
    def delay(self) -> float:
        return self.lost / (self.visits + _PRIOR_PASSES)


class BlockageHistory:
    """Positions are x and y in the map frame. With a `path`, it starts from what was saved."""

    def __init__(self, path: FilePath = "") -> None:
        self.path = path
        self.version = 0
        """Rises when `delays` changes."""
        self._places = _load(Path(os.path.expanduser(path))) if path else []
        self._trail: deque[tuple[float, float]] = deque(maxlen=_HALF_LIFE)
        self._delays: Array = np.empty((0, 4))
        self._update_delays()

    def patience(self, place: Sequence[float], detour_seconds: float, waited: float = 0.0) -> float:
        """Seconds from first sight at which to give up and go round, for the least expected loss.

        It is at least `waited`, the time for which the blockage is known to have lasted.
        """
        if math.isinf(detour_seconds):
            return math.inf
        times, survival = self._survival(place, waited)
        waits = np.cumsum(np.diff(times) * (survival[1:] + survival[:-1]) / 2)
        return float(times[np.argmin(np.append(0.0, waits) + survival * detour_seconds)])

    def expected_wait(self, place: Sequence[float], waited: float = 0.0) -> float:
        """The median of the seconds to come. The mean would only reflect the rare long blockage."""
        times, survival = self._survival(place, waited)
        return float(np.interp(-0.5, -survival, times)) - waited

    def entered(self, points: Array) -> list[tuple[float, float]]:
        """The known places that a way leads into, once for each time. It is rows of x and y."""
        if not self._places:
            return []
        x, y, radius = np.array([(p.x, p.y, p.radius + _MARGIN) for p in self._places]).T
        inside = (points[:, :1] - x) ** 2 + (points[:, 1:] - y) ** 2 <= radius**2
        return [(x[k], y[k]) for k in np.nonzero(inside[1:] & ~inside[:-1])[1]]

    def losses(self, place: Sequence[float], levels: Array, waited: float | None = None) -> Array:
        """Quantiles of the seconds that a pass loses, by waiting and then going round.

        With `waited`, the place is blocked now, and has been for that long.
        """
        known, since = self._nearest(place), waited or 0.0
        chance = 1.0
        if known and waited is None:
            chance = min(known.blocked / (known.visits + _PRIOR_PASSES / 2), 1.0)
        detour = max(known.detours if known else [], default=math.inf)
        times, survival = self._survival(place, since)
        lasts = np.interp(levels - 1, -chance * survival, times)
        patience = min(self.patience(place, detour, since), since + _MAX_LOSS)
        round_it = detour if detour < math.inf else 0.0
        lost: Array = np.where(lasts <= patience, lasts, patience + round_it)
        return lost - since

    def record(
        self,
        place: Sequence[float],
        radius: float,
        seconds: float,
        cleared: bool,
        detour_seconds: float = math.inf,
    ) -> None:
        """A blockage has cleared so many seconds after first sight, or the robot has left it."""
        x, y, radius, seconds = map(float, (place[0], place[1], radius, seconds))
        if not (math.isfinite(x + y + radius + seconds) and min(radius, seconds) >= 0):
            raise InputError(
                f"the blockage is at ({x}, {y}), of {radius} m and {seconds} s; "
                "give finite numbers, and no negative radius or time"
            )
        known = self._nearest((x, y), radius) or self._add(x, y, radius)
        share = 1 / (len(known.durations) + 1)
        known.x += share * (x - known.x)
        known.y += share * (y - known.y)
        known.radius += share * (radius - known.radius)
        known.durations = [*known.durations, (seconds, bool(cleared))][-MAX_DURATIONS:]
        known.own_weights = None
        known.lost += min(_MAX_LOSS, seconds + (0.0 if cleared else max(detour_seconds, 0.0)))
        known.visits, known.blocked = known.visits + 1, known.blocked + 1
        if not cleared and detour_seconds < math.inf:
            known.detours = [*known.detours, max(float(detour_seconds), 0.0)][-MAX_DURATIONS:]
        seen_from = math.dist(self._trail[-1], (x, y)) if self._trail else 0.0
        known.counted_within = max(seen_from, known.radius) + 2 * _MARGIN
        self._update_delays()

    def passed(self, position: Sequence[float]) -> None:
        """Take the robot's position, about once a second. Evidence fades only while it drives."""
        here = float(position[0]), float(position[1])
        before = self._trail[-1] if self._trail else None
        if not math.isfinite(sum(here)) or (before and math.dist(here, before) < 0.05):
            return
        self._trail.append(here)
        if not self._places:
            return
        centres = np.array([(place.x, place.y) for place in self._places])
        distances = _distances(centres, np.array([before or here]), np.array([here]))
        for place, distance in zip(self._places, distances.tolist(), strict=True):
            place.visits *= _FADING
            place.blocked *= _FADING
            place.lost *= _FADING
            if distance <= place.radius + _MARGIN:
                place.robot_inside = True
            elif place.robot_inside and distance > place.radius + 2 * _MARGIN:
                place.visits += not place.counted_within
                place.robot_inside, place.counted_within = False, 0.0
            elif distance > place.counted_within:
                place.counted_within = 0.0
        self._update_delays()

    def delays(self) -> Array:
        """Rows of x, y, radius, and the expected seconds lost by a trip through that disc."""
        return self._delays

    def save(self, inputs: Sequence[FilePath] = ()) -> None:
        """Write to `path`, if there is one. A file that was not written here is never replaced.

        Another thread may call this while the history is in use.
        """
        if self.path:
            names = "x", "y", "radius", "visits", "lost", "durations", "blocked", "detours"
            places = [{name: getattr(place, name) for name in names} for place in self._places]
            document = {"format": FORMAT, "version": FORMAT_VERSION, "places": places}
            write_file(self.path, json.dumps(document).encode(), "json", inputs)

    def _nearest(self, position: Sequence[float], radius: float = 0.0) -> _Place | None:
        def distance(place: _Place) -> float:
            return math.hypot(place.x - position[0], place.y - position[1])

        near = [p for p in self._places if distance(p) <= max(p.radius, radius, _MARGIN) + _MARGIN]
        return min(near, key=distance, default=None)

    def _add(self, x: float, y: float, radius: float) -> _Place:
        """A new place, with the recent passes that found it open."""
        place = _Place(x, y, radius)
        if len(self._trail) > 1:
            trail = np.array(self._trail)
            inside = _distances(np.array([x, y]), trail[:-1], trail[1:]) <= radius + _MARGIN
            ages = len(inside) - np.flatnonzero(inside[:-1] & ~inside[1:])
            place.visits = float(np.sum(0.5 ** (ages / _HALF_LIFE)))
            place.robot_inside = bool(inside[-1])
        kept = sorted(self._places, key=lambda other: -other.lost)[: MAX_PLACES - 1]
        self._places = [*kept, place]
        return place

    def _survival(self, position: Sequence[float], waited: float) -> tuple[Array, Array]:
        """Times from `waited` on, and the chance of lasting until each, given that much."""
        here, prior = self._nearest(position), np.divide(_PRIOR, np.sum(_PRIOR))
        weights = _PRIOR_COUNT * prior
        for place in self._places:
            if place is not here:
                if place.own_weights is None:
                    place.own_weights = _updated(prior, place.durations)
                weights = weights + place.own_weights
        weights /= weights.sum()
        if here:
            weights = _updated(weights, here.durations)
        times = np.append(waited, _TIMES[waited < _TIMES])
        survival = np.interp(times, _TIMES, _SURVIVAL @ weights)
        return times, survival / survival[0]

    def _update_delays(self) -> None:
        """Each change costs the planner a repair, so small ones wait until they add up."""
        rows = np.array([(p.x, p.y, p.radius, p.delay) for p in self._places if p.delay >= 1.0])
        rows, old = rows.reshape(-1, 4), self._delays
        if (
            rows.shape != old.shape
            or not np.allclose(rows[:, :3], old[:, :3], rtol=0, atol=_MARGIN)
            or not np.allclose(rows[:, 3], old[:, 3], rtol=0.2, atol=0.5)
        ):
            self._delays = rows
            self.version += 1


def _updated(weights: Array, durations: Sequence[tuple[float, bool]]) -> Array:
    """The mixture's weights after these observations, by expectation-maximisation."""
    seconds, cleared = np.array(durations).T[..., None]
    score = np.log(_MEDIANS / seconds.clip(0.5, _MEDIANS[-1])) / _SIGMA
    likelihoods = np.where(cleared, np.exp(-0.5 * score**2), ndtr(score))
    estimate = weights
    for _ in range(10):
        shares = likelihoods * estimate
        counts = (shares / shares.sum(axis=1, keepdims=True)).sum(axis=0)
        estimate = (_SITE_COUNT * weights + counts) / (_SITE_COUNT + len(durations))
    return estimate


def _distances(points: Array, starts: Array, ends: Array) -> Array:
    """From points to the robot's steps. A step that is a jump of the pose is just its end."""
    steps, offsets = starts - ends, points - ends
    lengths = np.sum(steps**2, axis=-1)
    along = (np.sum(offsets * steps, axis=-1) / np.maximum(lengths, 1e-12)).clip(0, 1)
    return np.hypot(*(offsets - (along * (lengths < _MAX_STEP**2))[:, None] * steps).T)


def _load(file: Path) -> list[_Place]:
    if not os.path.exists(file):
        return []
    try:
        content = read_bytes(file, 2**21)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    try:
        document = json.loads(content) if content else {}
        if content and (document["format"] != FORMAT or document["version"] < 1):
            raise ValueError("another format")
        version = document.get("version", FORMAT_VERSION)
        if version == FORMAT_VERSION:
            return [_place(**entry) for entry in document.get("places", [])[:MAX_PLACES]]
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise InputError(
            f"{file} is not a blockage history, or is damaged; "
            "choose another path, or move the file away to start afresh"
        ) from error
    raise InputError(
        f"{file} is a blockage history of version {version}, and only {FORMAT_VERSION} can be "
        "read; upgrade rtdp_planner, or choose another path"
    )


def _place(
    x: Any, y: Any, radius: Any, visits: Any, lost: Any, durations: Any, blocked: Any, detours: Any
) -> _Place:
    pairs = [(float(seconds), bool(cleared)) for seconds, cleared in durations[-MAX_DURATIONS:]]
    place = _Place(float(x), float(y), float(radius), float(visits), float(lost), pairs)
    place.blocked, place.detours = float(blocked), list(map(float, detours[-MAX_DURATIONS:]))
    sizes = [place.radius, place.visits, place.lost, place.blocked, *place.detours]
    sizes += [seconds for seconds, _ in pairs]
    if not (pairs and math.isfinite(place.x + place.y + sum(sizes)) and min(sizes) >= 0):
        raise ValueError("a number is out of range")
    return place
