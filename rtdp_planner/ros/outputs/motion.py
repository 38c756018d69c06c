"""Markers for what moves: people and carts, where they will be, and the controller's trials."""

from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import Point
from numpy.typing import NDArray
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from rtdp_planner.ros.convert import marker, pose_message
from rtdp_planner.ros.outputs.cdr import with_points

_PREDICTION = 3.0  # seconds ahead that a track's line reaches
_HEIGHT = 0.05  # metres; lines lie above the grids and the arrows


def tracks_message(header: Header, tracks: NDArray[np.float64]) -> MarkerArray:
    """From rows that begin with x, y, vx, vy and radius."""
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for index, (x, y, vx, vy, radius) in enumerate(tracks[:, :5].tolist()):
        body = marker(header, "tracks", Marker.CYLINDER, (2 * radius, 2 * radius, 0.2))
        body.pose = pose_message((x, y, 0.0))
        line = marker(header, "predictions", Marker.LINE_STRIP, (0.05, 0.0, 0.0))
        line.points = [Point(x=x + t * vx, y=y + t * vy, z=_HEIGHT) for t in (0.0, _PREDICTION)]
        body.id = line.id = index
        body.color = line.color = ColorRGBA(r=1.0, g=0.3, b=0.6, a=0.9)
        markers += [body, line]
    return MarkerArray(markers=markers)


def trials_message(header: Header, trials: Sequence[NDArray[np.float64]]) -> bytes:
    """From each trial's rows of x and y."""
    ends = [np.repeat(trial[:, :2], 2, axis=0)[1:-1] for trial in trials]
    places = np.concatenate([np.empty((0, 2)), *ends])
    lines = marker(header, "trials", Marker.LINE_LIST, (0.01, 0.0, 0.0))
    lines.color = ColorRGBA(r=0.1, g=0.9, b=0.3, a=0.5)
    lines.action = Marker.ADD if len(places) else Marker.DELETE
    points = np.column_stack((places, np.full(len(places), _HEIGHT)))
    return with_points(MarkerArray(markers=[lines]), points)
