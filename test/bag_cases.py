"""Robots with a known slip, and their logs as bags."""

import cmath
import json
import math

import numpy as np
from rosbags import rosbag1
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from rtdp_planner.fleet.intent import NUMBERS

CELL, PERIOD = 0.05, 0.1
WET = (3.0, 5.0, 3.0, 5.0)  # x from, x to, y from, y to

_STORE = get_typestore(Stores.ROS2_HUMBLE)


def is_wet(place):
    return WET[0] <= place.real < WET[1] and WET[2] <= place.imag < WET[3]


def wander(seconds, slip, wet=None, seed=0, pose_noise=0.0, smooth=False):
    """Rows of time, pose, direction and velocity, between random places in an 8 m square.

    The robot makes a grid8 move in each period. A `smooth` one keeps to the axes, and strays
    aside by Gaussian noise of the same variance.
    """
    random, place, target, rows = np.random.default_rng(seed), 1.025 + 1.025j, 0j, []
    for tick in range(round(seconds / PERIOD)):
        if tick == 0 or abs(target - place) < 0.3:
            target = complex(*random.uniform(0, 8, 2))
        step = 2 if smooth else 1
        direction = round(cmath.phase(target - place) / (step * math.pi / 4)) * step % 8
        seen, move = place + complex(*random.normal(0, pose_noise, 2)), _move(direction)
        pose = seen.real, seen.imag, cmath.phase(move)
        rows.append((1.0 + tick * PERIOD, pose, direction, (abs(move) / PERIOD, 0.0, 0.0)))
        here = wet if wet and is_wet(place) else slip
        if smooth:
            place += move * complex(1, random.normal(0, math.sqrt(here)))
        else:
            place += _move(direction + random.choice((-1, 1)) * (random.random() < here))
    return rows


def _move(direction):
    unit = cmath.rect(1, direction * math.pi / 4)
    return CELL * complex(round(unit.real), round(unit.imag))


def make(name, *fields):
    package, kind = name.split("/")
    return _STORE.types[f"{package}/msg/{kind}"](*fields)


def _blank(kind):
    def value(node, detail):
        if node.name == "NAME":
            return _blank(detail)
        if node.name == "BASE":
            return "" if detail[0] == "string" else 0
        return np.empty(0, np.uint8) if detail[0][0].name == "BASE" else []

    return _STORE.types[kind](*(value(*field) for _, field in _STORE.fielddefs[kind][1]))


def header(time, frame):
    stamp = make("builtin_interfaces/Time", *divmod(round(time * 1e9), 10**9))
    return make("std_msgs/Header", stamp, frame)


def _turn(yaw):
    return make("geometry_msgs/Quaternion", 0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2))


def twist(velocity):
    linear = make("geometry_msgs/Vector3", *velocity[:2], 0.0)
    return make("geometry_msgs/Twist", linear, make("geometry_msgs/Vector3", 0, 0, velocity[2]))


def stamped_pose(time, pose, frame="map"):
    inner = make("geometry_msgs/Pose", make("geometry_msgs/Point", *pose[:2], 0.0), _turn(pose[2]))
    return make("geometry_msgs/PoseStamped", header(time, frame), inner)


def transform(time, parent, child, pose):
    shift = make("geometry_msgs/Vector3", *pose[:2], 0.0)
    inner = make("geometry_msgs/Transform", shift, _turn(pose[2]))
    link = make("geometry_msgs/TransformStamped", header(time, parent), child, inner)
    return make("tf2_msgs/TFMessage", [link])


def intent_marker(time, intent):
    marker = _blank("visualization_msgs/msg/Marker")
    fields = {name: getattr(intent, name) for name in (*NUMBERS, "waiting_for")}
    marker.header, marker.ns = header(time, "map"), intent.name
    marker.points = [make("geometry_msgs/Point", *row) for row in intent.trajectory.tolist()]
    marker.text = json.dumps({"version": 1, **fields, "route": intent.route.tolist()})
    return marker


def plain(rows, frame="map"):
    """A pose topic, and velocities."""
    for time, pose, _, velocity in rows:
        yield "/pose", time, stamped_pose(time, pose, frame)
        yield "/cmd_vel", time, twist(velocity)


def write_bag(path, messages, storage="SQLITE3"):
    """`messages` are a topic, a time and a message."""
    with Writer(path, version=8, storage_plugin=StoragePlugin[storage]) as writer:
        topics = {}
        for topic, time, message in messages:
            kind = message.__msgtype__
            if topic not in topics:
                topics[topic] = writer.add_connection(topic, kind, typestore=_STORE)
            writer.write(topics[topic], round(time * 1e9), _STORE.serialize_cdr(message, kind))
    return str(path)


def write_ros1_bag(path, messages):
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(
        get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
    )
    with rosbag1.Writer(path) as writer:
        topics = {}
        for topic, time, message in messages:
            kind = message.__msgtype__
            for item in getattr(message, "transforms", [message]):
                if hasattr(item, "header"):
                    item.header.seq = 0
            if topic not in topics:
                topics[topic] = writer.add_connection(topic, kind, typestore=store)
            writer.write(topics[topic], round(time * 1e9), store.serialize_ros1(message, kind))
    return str(path)
