"""A small depot, and a client that plays the rest of the robot."""

import array
import json
import math

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, Twist
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from nav_msgs.msg import Path
from PIL import Image
from sensor_msgs.msg import LaserScan, PointCloud2, PointField
from std_msgs.msg import String

from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.ros.clock import header
from rtdp_planner.ros.convert import grid_message
from rtdp_planner.ros.node import GROUPS
from rtdp_planner.ros.probe import Probe
from rtdp_planner.ros.topics import EVERY, LATCHED

START, GOAL = (1.05, 1.05, 0.0), (9.05, 1.05, 0.0)
SOUTH_AISLE, NORTH_AISLE = np.s_[:20, 48:52], np.s_[35:, 48:52]
SEALED_ROOM = (9.25, 5.25)
# A busy machine must not make a pose stale, except in the tests that are about that.
TOLERANT = {"pose_source": "pose", "pose_timeout": 1000.0, "scan_timeout": 0.0}
TOLERANT |= {"require_scan": False}  # most tests have no laser


def depot_cells(*blocked):
    """10 x 6 m in cells of 0.1 m: a rack between two aisles, and a sealed room in a corner."""
    cells = np.zeros((60, 100), np.int8)
    cells[20:35, 30:70] = cells[44, 84:] = cells[44:, 84] = 100
    for part in blocked:
        cells[part] = 100
    return cells


def save_map(folder, cells, name="depot"):
    Image.fromarray(np.where(cells[::-1] > 0, 0, 254).astype(np.uint8)).save(folder / f"{name}.png")
    path = folder / f"{name}.yaml"
    path.write_text(
        f"image: {name}.png\nresolution: 0.1\norigin: [0, 0, 0]\n"
        "negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n"
    )
    return str(path)


def save_site(folder, stations, keepouts=None, name="site"):
    """From poses, and the corners of keepout zones, by name."""
    shapes = [
        ({"name": key, **({"yaw": pose[2]} if pose[2:] else {})}, "Point", pose[:2])
        for key, pose in stations.items()
    ]
    zones = (keepouts or {}).items()
    shapes += [({"name": key, "kind": "keepout"}, "Polygon", [ring]) for key, ring in zones]
    features = [
        {"type": "Feature", "properties": facts, "geometry": {"type": kind, "coordinates": where}}
        for facts, kind, where in shapes
    ]
    path = folder / f"{name}.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return str(path)


def wall_points(ahead):
    """A wall across the south aisle, and the floor before it, as the robot sees them."""
    wall = [(ahead, y, z) for y in np.arange(-1, 1, 0.02) for z in (0.3, 0.6)]
    return [*wall, *((ahead / 2, y, 0.0) for y in np.arange(-1, 1, 0.02))]


def places(path):
    return np.reshape([(p.pose.position.x, p.pose.position.y) for p in path.poses], (-1, 2))


def aisle(points):
    """Which aisle some points go through, if any."""
    beside = [y for x, y in points if 4.5 < x < 5.5]
    return beside and ("south" if max(beside) < 2 else "north" if min(beside) > 3.5 else "both")


class Site(Probe):
    """Publishes `pose` while that is set, and keeps what the planner commands."""

    def __init__(self, namespace=""):
        super().__init__(namespace)
        self.pose = None
        self.actions = self.listen("rtdp_planner/action", String, EVERY, lambda m: m.data)
        self.routes = self.listen("rtdp_planner/plan", Path, LATCHED)
        self.node.create_timer(0.03, self._publish_pose)

    def _publish_pose(self):
        if self.pose:
            self.publisher("pose", PoseStamped).publish(self.stamped(self.pose))

    def lifecycle(self):
        return self.call("rtdp_planner/get_state", GetState, GetState.Request()).current_state.label

    def change(self, *labels):
        for label in labels:
            request = ChangeState.Request(transition=Transition(label=label))
            # Activating waits for the compiler.
            assert self.call("rtdp_planner/change_state", ChangeState, request, 900).success, label

    def reset(self):
        down = {"active": ("deactivate", "cleanup"), "inactive": ("cleanup",), "unconfigured": ()}
        self.change(*down[self.lifecycle()])
        defaults = {n: p.default for group in GROUPS for n, p in group.parameters().items()}
        assert not self.set(**defaults | TOLERANT, use_sim_time=False)
        self.change("configure")
        self.expect("waiting", "inactive")
        self.change("activate")
        self.until(lambda: "no map" in self.status["reason"], what="the node to be ready")
        # The last test's messages are out of the way once this one's have come.
        self.expect_stop()
        self.actions.clear()
        self.routes.clear()

    def open(self, **parameters):
        assert not self.set(**parameters)
        self.send_grid("map", depot_cells())
        self.pose = START
        self.expect("waiting", "no goal")

    def grid(self, cells, resolution=0.1, origin=(0.0, 0.0, 0.0), frame="map"):
        return grid_message(
            header(self.node, frame), OccupancyMap(cells, resolution, origin), cells
        )

    def send_grid(self, topic, cells, **geometry):
        self.send(topic, self.grid(cells, **geometry), LATCHED)

    def send_patch(self, topic, x, y, cells):
        kind = pytest.importorskip("map_msgs.msg").OccupancyGridUpdate
        height, width = cells.shape
        data = array.array("b", cells.astype(np.int8).tobytes())
        self.send(topic, kind(x=x, y=y, width=width, height=height, data=data), EVERY)

    def scan(self, wall_x=math.inf, frame="base_link"):
        """What the robot sees, facing east, if a wall at `wall_x` closes the south aisle."""
        angles = np.linspace(-1.0, 1.0, 400)
        ranges = (wall_x - self.pose[0]) / np.cos(angles)
        ranges[np.abs(self.pose[1] + ranges * np.sin(angles) - 1) > 1] = math.inf
        message = LaserScan(header=header(self.node, frame), range_min=0.1, range_max=10.0)
        message.angle_min, message.angle_increment = -1.0, float(angles[1] - angles[0])
        message.ranges = ranges.tolist()
        return message

    def cloud(self, rows, names="xyz", frame="base_link"):
        rows = np.asarray(rows, "<f4").reshape(-1, len(names))
        message = PointCloud2(header=header(self.node, frame), height=1, width=len(rows))
        message.fields = [
            PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
            for index, name in enumerate(names)
        ]
        message.point_step, message.data = 4 * len(names), array.array("B", rows.tobytes())
        return message

    def stream(self, topic, make, period=0.05):
        """Publish `make()` until the returned timer is cancelled."""
        publisher = self.publisher(topic, type(make()))
        return self.node.create_timer(period, lambda: publisher.publish(make()))

    def send_goal(self, goal=GOAL):
        self.send_job("goal_pose", goal if isinstance(goal, PoseStamped) else self.stamped(goal))

    def send_job(self, topic, message):
        """Returns once the status is about this job."""
        before = self.status["goals"]
        self.send(topic, message)
        self.until(lambda: self.status["goals"] != before, what="the goal to be taken")

    def expect(self, state, words=""):
        self.until(
            lambda: self.status["state"] == state and words in self.status["reason"],
            what=f"{state} ({words})",
        )
        return self.status

    def expect_refusal(self, words):
        self.until(lambda: words in self.status["refused"], what=f"a refusal ({words})")

    def expect_aisle(self, name):
        self.until(lambda: self.routes and aisle(places(self.routes[-1])) == name, what=name)
        return places(self.routes[-1])

    def cycles(self, count):
        """Wait for so many more cycles."""
        seen = len(self.actions)
        self.until(lambda: len(self.actions) >= seen + count, what="cycles")

    def expect_stop(self):
        self.until(lambda: self.actions and self.actions[-1] == "stop", what="stop")

    def drive_off(self, **parameters):
        """Set off with `drive`. Returns the velocities, once they are not zero."""
        assert not self.set(drive=True, **parameters)
        velocities = self.listen("cmd_vel", Twist, EVERY)
        self.send_goal()
        self.expect("following")
        self.until(lambda: velocities and velocities[-1].linear.x > 0, what="a forward velocity")
        self.until(lambda: self.actions and self.actions[-1] != "stop", what="a move")
        return velocities

    def expect_rest(self, velocities):
        self.until(lambda: velocities[-1] == Twist(), what="zero velocity")
        self.expect_stop()
