"""A site file: named stations and zones, as GeoJSON in metres in the map's frame."""

import logging
import os
import re
import reprlib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import InputError, MapError, MissingDependencyError, PoseError
from rtdp_planner.geometry import wrapped
from rtdp_planner.mapping import site_json as geojson
from rtdp_planner.mapping.masks import MASKS, MAX_SLIP
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.mapping.polygons import Rings
from rtdp_planner.mapping.site_json import MAX_FEATURES, MAX_VERTICES, Members, items, members
from rtdp_planner.mapping.site_masks import Zone, merged_mask
from rtdp_planner.settings.planning import Settings
from rtdp_planner.settings.text import read_bytes

VERSION = 1
MAX_NAME = 100
MAX_POLYGON_VERTICES = 2000
"""With its holes. The time that checking a polygon takes can grow as the square of this."""
KINDS = {
    "station": ("", "yaw"),
    "keepout": ("keepout", ""),
    "speed": ("speed", "max_speed"),
    "one_way": ("lane", "direction"),
    "slippery": ("slip", "slip"),
}
"""Each kind of feature, with the mask that it goes into and the property that it takes."""

_PROPERTIES = ("kind", "name", *(name for _, name in KINDS.values() if name))
_RANGES = {"max_speed": (0.01, 10.0, "m/s"), "slip": (0.01, MAX_SLIP, "(0.4 is 40%)")}
# Notes, and what QGIS and geojson.io add.
_IGNORED = re.compile(
    r"_.*|(object|f|ogc_f)?id|description|title|notes?|comment|layer|path"
    r"|(stroke|fill|marker)(_(color|opacity|width|size|symbol))?",
    re.DOTALL,
)
_DEGREES_SPAN = 0.02  # As degrees this is about 2 km, and as metres too small for a site.
_METRES = "give metres in the map's frame, not longitude and latitude, pixels or a projection"
_log = logging.getLogger(__name__)

Goal = TypeVar("Goal")


@dataclass(frozen=True, eq=False)
class Site:
    """Stations and zones. `Site()` has none."""

    stations: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """x, y and perhaps yaw, by name, in the file's order."""
    zones: tuple[Zone, ...] = ()

    def pose(self, goal: Goal | str) -> Goal | tuple[float, ...]:
        """The pose of a station, given its name. Anything but a name is returned as it is."""
        if not isinstance(goal, str):
            return goal
        if (name := _normal(goal)) in self.stations:
            return self.stations[name]
        remedy = "give a pose, or set site_file to a file that has stations"
        if self.stations:
            remedy = geojson.suggestion(name, self.stations) + "give its name as in the site file"
        raise PoseError(f"there is no station {goal[:MAX_NAME]!r}; {remedy}")

    def masks(
        self, grid: OccupancyMap, painted: Mapping[str, OccupancyMap | None], settings: Settings
    ) -> dict[str, OccupancyMap | None]:
        """All four masks for the map `grid`: the painted ones, made stricter by the zones.

        They hold only for this map's geometry and these settings.
        """
        self.check_on(grid)
        return {name: self.mask(name, grid, painted.get(name), settings) for name in MASKS}

    def mask(
        self, name: str, grid: OccupancyMap, painted: OccupancyMap | None, settings: Settings
    ) -> OccupancyMap | None:
        """One of `masks`. Without a zone of its kind, it is `painted` itself."""
        zones = [zone for zone in self.zones if zone.mask == name]
        return merged_mask(name, zones, grid, painted, settings) if zones else painted

    def _points(self) -> list[NDArray[np.float64]]:
        """Each zone's outlines, and then each station's position."""
        outlines = [np.concatenate([rings[0] for rings in zone.polygons]) for zone in self.zones]
        return outlines + [np.array([pose[:2]]) for pose in self.stations.values()]

    def check_on(self, grid: OccupancyMap) -> None:
        """Refuse a site that lies wholly off a map, and warn of zones that do."""
        if not (points := self._points()):
            return
        cells = np.column_stack(grid.to_grid(*np.concatenate(points).T))
        firsts = np.cumsum([0, *map(len, points[:-1])])
        low, high = np.minimum.reduceat(cells, firsts), np.maximum.reduceat(cells, firsts)
        off: Any = ((high < 0) | (low >= (grid.width, grid.height))).any(axis=1)
        if off.all():
            x, y = grid.corners(grid.box)
            raise MapError(
                f"the whole site lies off the map: it starts at ({points[0][0, 0]:g}, "
                f"{points[0][0, 1]:g}), and the map spans x {x.min():g} to {x.max():g} and "
                f"y {y.min():g} to {y.max():g}; {_METRES}"
            )
        if lost := [zone.label for zone, gone in zip(self.zones, off, strict=False) if gone]:
            more = f", like {len(lost) - 1} more" if lost[1:] else ""
            _log.warning("%s of the site lies wholly off the map%s", lost[0], more)


def load_site(path: str | os.PathLike[str]) -> Site:
    """Read a site file. Any fault is a `MapError` that names the file, feature and cause."""
    file = Path(os.path.expanduser(path))
    try:
        return _site(read_bytes(file, geojson.MAX_BYTES))
    except InputError as error:
        raise MapError(f"{file}: {error}") from error


def site_of(settings: Settings) -> Site:
    """The site that `site_file` names, or an empty one."""
    return load_site(settings.site_file) if settings.site_file else Site()


def _features(content: Any) -> list[Any]:
    top = members("the file", content, ("type", "version", "features"))
    version = top.get("version", VERSION)
    if geojson.quantity("version", version) != VERSION:
        raise MapError(
            f"it has version {reprlib.repr(version)}, and this release reads version {VERSION}; "
            "upgrade rtdp_planner"
        )
    shape = geojson.keyword(top.get("type"))
    if shape not in ("feature", "featurecollection"):
        raise MapError(f"its type is {reprlib.repr(top.get('type'))}; give a FeatureCollection")
    features = [top] if shape == "feature" else items("features", top.get("features"), 0)
    if len(features) > MAX_FEATURES:
        raise MapError(f"it has {len(features):,} features; keep to {MAX_FEATURES:,}")
    return features


@lru_cache(maxsize=2)  # A navigator and its terrain each load the same file.
def _site(content: bytes) -> Site:
    features = _features(geojson.parse(content))
    stations: dict[str, tuple[float, ...]] = {}
    zones: list[Zone] = []
    vertices = 0
    for index, feature in enumerate(features, 1):
        label = f"feature {index}"
        try:
            given = feature.get("properties") if isinstance(feature, Members) else None
            name = _name(given.get("name", "")) if isinstance(given, Members) else ""
            label += f" ({name!r})" if name else ""
            kind, value, parts = _feature(feature)
            vertices += sum(len(ring) for part in parts for ring in part)
            if vertices > MAX_VERTICES:
                raise MapError(f"it takes the site past {MAX_VERTICES:,} vertices; simplify it")
            if kind != "station":
                polygons = tuple(map(_polygon, parts))
                zones.append(Zone(name, label, KINDS[kind][0], value or 0.0, polygons))
            elif not name or name in stations:
                cause = "an earlier station has that name" if name else "the station has no name"
                raise MapError(f"{cause}; give each its own 'name' property")
            else:
                x, y = geojson.positions(parts[0][0])[0].tolist()
                stations[name] = (x, y) if value is None else (x, y, value)
        except InputError as error:
            raise MapError(f"{label}: {error}") from error
    site = Site(stations, tuple(zones))
    if features:
        points = np.concatenate(site._points())
        span = np.ptp(points, axis=0).max()
        if 0 < span < _DEGREES_SPAN and (np.abs(points) <= 180).all():
            raise MapError(f"the whole site is {span:.2g} across, as if in degrees; {_METRES}")
    return site


def _normal(name: str) -> str:
    return unicodedata.normalize("NFC", name[: 10 * MAX_NAME].strip())


def _name(value: Any) -> str:
    name = _normal(str(value))
    unfit = len(name) > MAX_NAME or re.search("[\0-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", name)
    if unfit or not isinstance(value, (str, float)):
        raise MapError(
            f"its name is {reprlib.repr(value)}; give one line of up to {MAX_NAME} characters"
        )
    return name


def _feature(content: Any) -> tuple[str, float | None, list[list[list[Any]]]]:
    """A feature's kind, its property's value, and its positions by polygon and ring."""
    feature = members("it", content, ("type", "properties", "geometry"))
    if misplaced := [key for key in _PROPERTIES if key in feature]:
        raise MapError(f"it has {misplaced[0]!r} outside its properties; move it into them")
    properties = members("'properties'", feature.get("properties", Members([])))
    geometry = members("its geometry", feature.get("geometry"))
    for key in properties:
        if key not in _PROPERTIES and not _IGNORED.fullmatch(key):
            raise MapError(
                f"there is no property {reprlib.repr(key)}; {geojson.suggestion(key, _PROPERTIES)}"
                f"use {', '.join(_PROPERTIES)}, or start a name of your own with _"
            )
    shape = geojson.keyword(geometry.get("type"))
    kind = geojson.keyword(properties.get("kind", "station" if shape.endswith("point") else ""))
    if kind not in KINDS:
        cause = f"there is no kind {reprlib.repr(kind)}" if kind else "it has no 'kind' property"
        raise MapError(f"{cause}; {geojson.suggestion(kind, KINDS)}use one of {', '.join(KINDS)}")
    needed = "point" if kind == "station" else "polygon"
    if shape.removeprefix("multi") != needed:
        found = reprlib.repr(geometry.get("type"))
        raise MapError(f"its geometry is a {found}; draw the kind {kind} as a {needed.title()}")
    parts = items("'coordinates'", geometry.get("coordinates"))
    parts = [parts] if shape == needed else parts
    if kind != "station":
        parts = [[items("a ring", ring, 3) for ring in items("a polygon", part)] for part in parts]
    elif len(parts) > 1:
        raise MapError(f"it has {len(parts)} points; make each a station of its own")
    return kind, _value(kind, properties), [[parts]] if kind == "station" else parts


def _value(kind: str, properties: Members) -> float | None:
    key = KINDS[kind][1]
    for other, (_, name) in KINDS.items():
        if name and other != kind and name in properties:
            raise MapError(f"{name} is for the kind {other}, not {kind}; remove it, or change kind")
    if not key or key not in properties:
        if key and kind != "station":
            raise MapError(f"it lacks {key}; give every {kind} zone that property")
        return None
    if key not in _RANGES:
        return wrapped(geojson.angle(key, properties[key]))
    value, (low, high, unit) = geojson.quantity(key, properties[key]), _RANGES[key]
    if not low <= value <= high:
        raise MapError(f"{key} is {value:g}; set it to {low:g} to {high:g} {unit}")
    return value


def _polygon(part: list[list[Any]]) -> Rings:
    try:
        from shapely.geometry import Polygon
        from shapely.validation import explain_validity
    except ImportError as error:
        raise MissingDependencyError(
            "a site's zones need shapely; install python3-shapely, or pip install shapely"
        ) from error

    if (count := sum(map(len, part))) > MAX_POLYGON_VERTICES:
        raise MapError(
            f"a polygon has {count:,} vertices; simplify it, or cut it into parts of "
            f"{MAX_POLYGON_VERTICES:,} at most"
        )
    rings = [geojson.positions(ring) for ring in part]
    rings = [np.vstack([ring, ring[:1]]) if (ring[0] != ring[-1]).any() else ring for ring in rings]
    verdict = "Too few points"
    if min(map(len, rings)) > 3:
        verdict = explain_validity(Polygon(rings[0], rings[1:]))
    if verdict != "Valid Geometry":
        raise MapError(
            f"its polygon is not valid ({verdict}); draw an outline that has an area and does "
            "not cross itself, with any holes inside it"
        )
    return tuple(rings)
