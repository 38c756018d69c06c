"""Finds the movers among a scan's segments, and follows them."""

import itertools

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import linkage
from scipy.optimize import linear_sum_assignment

from rtdp_planner.mapping.scans import FREE, Flags, Floats, Scan
from rtdp_planner.perception.detections import BODY_WIDTH, LEG_WIDTH, MAX_WIDTH, Detection, detect
from rtdp_planner.perception.motion import History
from rtdp_planner.perception.segments import Indices, Segments
from rtdp_planner.perception.track import ACCELERATION_NOISE, Track
from rtdp_planner.settings.sensing import SensingSettings

MAX_DETECTIONS = 200
"""In one scan. The nearest are followed, and the rest stay echoes."""

_COASTING, _TENTATIVE = 1.2, 0.45  # Seconds unseen after which a mover, or another track, ends.
_OVERLAP = 0.55  # The share of a mover's echoes that may stay in place: one leg does.
_STRIDE = 0.6  # The most metres between one person's legs.


class Tracker:
    """One set of tracks for all sensors."""

    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._ids = itertools.count(1)
        self._states = np.empty((0, 10))

    def rows(self, time: float, standing: bool = True) -> Floats:
        """As `Perception.tracks`, with or without the movers that are standing."""
        if not len(self._states):
            return np.empty((0, 8))
        states = self._states[time - self._states[:, 9] <= 2 * _COASTING]
        states = states if standing else states[states[:, 2:4].any(axis=1)]
        rows, dt = states[:, :8].copy(), time - states[:, 9]
        noise = ACCELERATION_NOISE * np.abs(dt)
        rows[:, :2] += rows[:, 2:4] * dt[:, None]
        rows[:, 5] = np.sqrt(rows[:, 5] + dt * (2 * states[:, 8] + dt * (rows[:, 6] + noise / 3)))
        rows[:, 6] = np.sqrt(rows[:, 6] + noise)
        return rows

    def update(
        self,
        time: float,
        scan: Scan,
        segments: Segments,
        marked: Flags,
        history: History,
        sensing: SensingSettings,
    ) -> tuple[Indices, Flags, Flags]:
        """Take in a scan, given which of its segments' echoes lie on marks.

        Returns for each echo its track's id or 0, whether it may be moving, and whether it is
        within a disc of a mover that is not standing.
        """
        ids = np.zeros(len(segments.starts), np.int64)
        moving, hidden = np.zeros((2, len(ids)), bool)
        if self._tracks or not marked.all():
            jumped = history.note_jump(time, scan)
            self._tracks = [
                t
                for t in self._tracks
                if time - t.seen <= 2 * _COASTING and (t.mover or not jumped)
            ]
            matches = self._match(time, scan, segments, marked, sensing.tracking_range)
            filled, vacated = history.changes(time, scan, segments)
            own_velocity = history.velocity(time, scan)
            for track, parts in matches.items():
                own = [part.segment for part in parts]
                track.update(time, parts)
                changed = max(sum(filled[k] for k in own), vacated[track.id])
                track.judge(
                    changed >= 2
                    and track.wants_proof(own_velocity, history.ragged)
                    and _proved(track, segments.points_of(own), changed, history)
                )
                if track.mover:
                    track.cover(segments.points_of(own), sensing.mover_radius)
                for k in own:
                    ids[k], moving[k] = track.id, track.moving
                    hidden[k] = track.mover and not track.standing
            self._tracks = [t for t in self._tracks if _lasts(t, time, scan, history.ragged)]
            self._publish()
        return ids[segments.labels], moving[segments.labels], hidden[segments.labels]

    def _match(
        self, time: float, scan: Scan, segments: Segments, marked: Flags, reach: float
    ) -> dict[Track, list[Detection]]:
        """Give detections to tracks, and start tracks for those that are left and not marked."""
        unmarked = np.bincount(segments.labels, ~marked)
        fresh = unmarked >= np.minimum(segments.counts / 2, 2)
        distances = scan.rays[segments.rays[segments.starts], FREE]
        wanted = (segments.widths <= MAX_WIDTH) & (distances <= reach)
        if not any(track.mover and abs(track.velocity) < 0.5 for track in self._tracks):
            wanted &= fresh
        which = np.flatnonzero(wanted)
        which = which[distances[which].argsort(kind="stable")[:MAX_DETECTIONS]]
        detections = detect(scan, segments, which, reach)
        matches = self._assign(time, detections, fresh[which]) if detections else {}
        taken = {part.segment for parts in matches.values() for part in parts}
        for parts in _paired(
            [d for d in detections if d.segment not in taken and fresh[d.segment]]
        ):
            self._tracks.append(Track(next(self._ids), time, parts[0].centre))
            matches[self._tracks[-1]] = parts
        return matches

    def _assign(
        self, time: float, detections: list[Detection], fresh: Flags
    ) -> dict[Track, list[Detection]]:
        """The least costly matching, in which a track may take a second leg."""
        tracks = self._tracks
        if not tracks:
            return {}
        states = np.array([(*t.predicted(time)[:2], t.width, t.mover, t.velocity) for t in tracks])
        variances, lengths, movers = states[:, 1:4].real.T
        seen = np.array([(d.centre, d.body, d.width) for d in detections])
        widths = seen[:, 2:].real
        distances = np.minimum(
            np.abs(seen[:, :1] - states[:, 0]), np.abs(seen[:, 1:2] - states[:, 0])
        )
        long = np.maximum(widths, lengths) > BODY_WIDTH
        slack = long * np.abs(widths - lengths) / 2
        gates = np.minimum(0.35 + 2.5 * np.sqrt(variances), 0.9) + slack
        allowed = distances <= gates
        slow = (movers > 0) & (np.abs(states[:, 4]) < 0.5)
        allowed &= fresh[:, None] | (slow & (distances <= 0.3 + slack))
        spread = variances + 0.02 + slack**2
        costs = distances**2 / (2 * spread) + np.log(spread / 0.02) - movers - 8.0
        costs = np.where(allowed, costs, 0.0)
        second = np.where((widths <= LEG_WIDTH) & ~long & (distances <= 0.5), costs + 2.0, 0.0)
        costs = np.minimum(np.hstack([costs, second]), 0.0)
        rows, columns = linear_sum_assignment(costs)
        good = costs[rows, columns] < 0
        matches: dict[Track, list[Detection]] = {}
        for column, row in sorted(zip(columns[good].tolist(), rows[good].tolist(), strict=True)):
            parts, part = matches.setdefault(tracks[column % len(tracks)], []), detections[row]
            if not parts or (
                parts[0].width <= LEG_WIDTH and abs(part.centre - parts[0].centre) <= _STRIDE * 1.2
            ):
                parts.append(part)
        return matches

    def _publish(self) -> None:
        rows = []
        for track in self._tracks:
            pp, pv, vv = track.covariance
            velocity = 0j if track.standing else track.velocity
            for offset, radius in track.discs if track.mover else ():
                centre = track.position + offset
                place = centre.real, centre.imag, velocity.real, velocity.imag
                rows.append((*place, radius, pp, vv, track.id, pv, track.seen))
        self._states = np.array(rows).reshape(-1, 10)


def _lasts(track: Track, time: float, scan: Scan, ragged: bool) -> bool:
    """A mover coasts while it may be hidden, but not through space that is seen to be free."""
    if time - track.seen <= _TENTATIVE:
        return True
    if not track.mover or time - track.seen > _COASTING:
        return False
    place = track.predicted(time)[0]
    return ragged or not scan.passes(np.array([[place.real, place.imag]]), 0.4, 0.4)[0]


def _proved(track: Track, points: NDArray[np.complex128], changed: int, history: History) -> bool:
    """Whether a track's echoes have moved, of which `changed` filled or vacated free space."""
    if len(points) < 2 or changed < (3 if track.width > LEG_WIDTH else 2):
        return False
    if track.width > BODY_WIDTH and track.rigid and (track.mover or not history.ragged):
        return True
    share, ago = (0.7, 0.25) if history.ragged and not track.mover else (0.3, 0.4)
    until = max(track.born, track.seen - ago)
    most = _OVERLAP if len(points) > 4 or track.mover else 0.0
    return changed >= share * len(points) and history.overlap(points, track.id, until) <= most


def _paired(detections: list[Detection]) -> list[list[Detection]]:
    """Group the nearest legs in twos. Everything else stays alone."""
    groups = [[part] for part in detections if part.width <= LEG_WIDTH]
    if len(groups) > 1:
        places = [(part.centre.real, part.centre.imag) for (part,) in groups]
        for first, second, distance, size in linkage(places, "complete").tolist():
            if size == 2 and distance <= _STRIDE:
                groups[int(first)].append(groups[int(second)].pop())
    return [*filter(None, groups), *([part] for part in detections if part.width > LEG_WIDTH)]
