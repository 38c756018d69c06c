"""A site's stations and the outlines of its zones, as markers."""

import math

import numpy as np
from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from rtdp_planner.mapping.site import Site
from rtdp_planner.mapping.site_masks import Zone
from rtdp_planner.ros.convert import label, marker, pose_message

_HEIGHT = 0.06  # metres; above the grids and the arrows
_TEXT = 0.6  # metres high, so that it can be read with a whole warehouse in view
_NAME_OFFSET = 0.6  # metres from a station to its name
_STATION = ColorRGBA(r=0.0, g=0.5, b=1.0, a=1.0)
_ZONES = {
    "keepout": ColorRGBA(r=0.9, g=0.1, b=0.1, a=1.0),
    "speed": ColorRGBA(r=1.0, g=0.6, b=0.0, a=1.0),
    "lane": ColorRGBA(r=0.1, g=0.6, b=0.2, a=1.0),
    "slip": ColorRGBA(r=0.0, g=0.7, b=0.8, a=1.0),
}


def site_message(header: Header, site: Site) -> MarkerArray:
    """A station with a yaw is an arrow, and one without is a disc."""
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for name, (x, y, *yaw) in site.stations.items():
        kind, size = (
            (Marker.ARROW, (0.6, 0.12, 0.12)) if yaw else (Marker.CYLINDER, (0.3, 0.3, 0.12))
        )
        spot = marker(header, "stations", kind, size)
        spot.pose = pose_message((x, y, sum(yaw)))
        text = label(header, "station names", name, (x, y + _NAME_OFFSET), _TEXT)
        spot.color = text.color = _STATION
        markers += [spot, text]
    for zone in site.zones:
        rings = [ring for polygon in zone.polygons for ring in polygon]
        ends = np.concatenate([np.repeat(ring, 2, axis=0)[1:-1] for ring in rings])
        outline = marker(header, "zones", Marker.LINE_LIST, (0.08, 0.0, 0.0))
        outline.points = [Point(x=x, y=y, z=_HEIGHT) for x, y in ends.tolist()]
        text = label(header, "zone names", _caption(zone), rings[0][:-1].mean(axis=0), _TEXT)
        outline.color = text.color = _ZONES[zone.mask]
        markers += [outline, text]
    for index, each in enumerate(markers):
        each.id = index
    return MarkerArray(markers=markers)


def _caption(zone: Zone) -> str:
    rules = {
        "keepout": "keep out",
        "speed": f"{zone.value:g} m/s",
        "lane": f"one way, {math.degrees(zone.value):.0f} deg",
        "slip": f"slip {zone.value:.0%}",
    }
    return f"{zone.name}\n{rules[zone.mask]}".lstrip("\n")
