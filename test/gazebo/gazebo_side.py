"""Gazebo's topics as lines of JSON on the standard streams.

It runs in Gazebo's own Python, which need not be the version that ROS is built for.
"""

import json
import os
import sys
import threading

from gz.msgs11.boolean_pb2 import Boolean
from gz.msgs11.clock_pb2 import Clock
from gz.msgs11.contacts_pb2 import Contacts
from gz.msgs11.entity_factory_pb2 import EntityFactory
from gz.msgs11.laserscan_pb2 import LaserScan
from gz.msgs11.odometry_pb2 import Odometry
from gz.msgs11.pose_v_pb2 import Pose_V
from gz.msgs11.twist_pb2 import Twist
from gz.transport14 import Node

CLOCK_PERIOD_NS = 10_000_000
lock = threading.Lock()


def send(topic, **fields):
    with lock:
        print(json.dumps({"topic": topic, **fields}), flush=True)


def stamp(time):
    return {"sec": time.sec, "nanosec": time.nsec}


def on_clock(message):
    if message.sim.nsec % CLOCK_PERIOD_NS == 0:
        send("clock", stamp=stamp(message.sim))


def on_odom(message):
    frames = {item.key: item.value[0] for item in message.header.data}
    place, turn = message.pose.position, message.pose.orientation
    send(
        "odom",
        stamp=stamp(message.header.stamp),
        frame=frames["frame_id"],
        child=frames["child_frame_id"],
        position={axis: getattr(place, axis) for axis in "xyz"},
        orientation={axis: getattr(turn, axis) for axis in "xyzw"},
        forward=message.twist.linear.x,
        turn=message.twist.angular.z,
    )


def on_scan(message):
    limits = ("angle_min", "angle_max", "range_min", "range_max")
    send(
        "scan",
        stamp=stamp(message.header.stamp),
        frame=message.frame,
        ranges=list(message.ranges),
        angle_increment=message.angle_step,
        **{name: getattr(message, name) for name in limits},
    )


def on_contacts(message):
    if message.contact:
        first = message.contact[0]
        send("contacts", between=[first.collision1.name, first.collision2.name])


def on_models(message):
    places = {p.name: (p.position.x, p.position.y) for p in message.pose if "actor" in p.name}
    if places:
        send("actors", places=places)


def main():
    node = Node()
    node.subscribe(Clock, "/clock", on_clock)
    node.subscribe(Odometry, "/odom", on_odom)
    node.subscribe(LaserScan, "/scan", on_scan)
    node.subscribe(Contacts, "/contacts", on_contacts)
    node.subscribe(Pose_V, "/world/site/dynamic_pose/info", on_models)
    wheels = node.advertise("/cmd_vel", Twist)
    for line in sys.stdin:
        order = json.loads(line)
        if order["topic"] == "cmd_vel":
            twist = Twist()
            twist.linear.x, twist.angular.z = order["forward"], order["turn"]
            wheels.publish(twist)
        else:
            request = EntityFactory(sdf=order["sdf"])
            node.request("/world/site/create", request, EntityFactory, Boolean, 10)
    os._exit(0)  # the bindings' threads would still call into a finalising interpreter


if __name__ == "__main__":
    main()
