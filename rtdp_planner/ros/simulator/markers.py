"""The simulated world for RViz: the robots, the boxes, the doors and the people."""

from collections.abc import Sequence

import numpy as np
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from rtdp_planner.geometry import compose
from rtdp_planner.ros.convert import label, marker, pose_message
from rtdp_planner.ros.simulator.robot import Robot
from rtdp_planner.sim.people import HEIGHT
from rtdp_planner.sim.world import World

_COLOURS = {
    "robot": ColorRGBA(g=0.8, b=0.2, a=1.0),
    "names": ColorRGBA(g=0.45, b=0.1, a=1.0),
    "boxes": ColorRGBA(r=0.8, g=0.5, b=0.1, a=1.0),
    "people": ColorRGBA(r=0.15, g=0.15, b=0.15, a=1.0),
}


def world_message(stamp: Header, world: World, robots: Sequence[Robot]) -> MarkerArray:
    markers = [_body(stamp, robot) for robot in robots]
    markers += [
        _solid(stamp, "boxes", Marker.CUBE, (box.x, box.y, box.yaw), (box.length, box.width, 0.5))
        for box in world.obstacles
    ]
    markers += [
        _solid(stamp, "people", Marker.CYLINDER, (x, y, 0.0), (2 * radius, 2 * radius, HEIGHT))
        for x, y, _, _, radius in world.people.tolist()
    ]
    for robot in robots:
        if robot.name:
            place = robot.body.pose[0], robot.body.pose[1] - robot.body.reach - 0.4
            markers.append(label(stamp, "names", robot.name, place, 0.7))
    for index, each in enumerate(markers):
        each.id, each.color = index, _COLOURS[each.ns]
    return MarkerArray(markers=[Marker(header=stamp, action=Marker.DELETEALL), *markers])


def _body(stamp: Header, robot: Robot) -> Marker:
    """A disc, or the box round a footprint."""
    settings, pose = robot.body.settings, robot.body.pose
    if not settings.corners:
        across = 2 * max(settings.robot_radius, 0.05)
        return _solid(stamp, "robot", Marker.CYLINDER, pose, (across, across, 0.3))
    low, high = np.min(settings.corners, axis=0), np.max(settings.corners, axis=0)
    (x, y), (length, width) = (low + high) / 2, high - low
    return _solid(stamp, "robot", Marker.CUBE, compose(pose, (x, y, 0.0)), (length, width, 0.3))


def _solid(
    stamp: Header, name: str, kind: int, pose: Sequence[float], size: tuple[float, float, float]
) -> Marker:
    shape = marker(stamp, name, kind, size)
    shape.pose = pose_message(pose)
    shape.pose.position.z = size[2] / 2
    return shape
