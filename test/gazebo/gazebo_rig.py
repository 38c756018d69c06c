"""Gazebo and the planner node as processes, joined as config/gazebo_bridge.yaml joins them.

ros_gz_bridge is in no registry that serves machines without ROS, so this relays its topics.
"""

import json
import math
import os
import signal
import subprocess
import sys
import threading
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import rclpy
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PoseStamped, Quaternion, Twist
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header

BOX = """<sdf version="1.9"><model name="box"><pose>{x} {y} 0.6 0 0 0</pose><link name="box">
<inertial><mass>200</mass><inertia><ixx>50</ixx><iyy>50</iyy><izz>50</izz></inertia></inertial>
<collision name="box"><geometry><box><size>{width} {height} 1</size></box></geometry></collision>
<visual name="box"><geometry><box><size>{width} {height} 1</size></box></geometry></visual>
</link></model></sdf>"""
# An SDF <actor> cannot be touched, so this is a model that is held at one velocity.
ACTOR = """<sdf version="1.9"><model name="{name}"><pose>{x} {y} 0.87 0 0 0</pose>
<link name="trunk">
<gravity>false</gravity>
<inertial><mass>70</mass><inertia><ixx>18</ixx><iyy>18</iyy><izz>2</izz></inertia></inertial>
<collision name="trunk"><geometry>{shape}</geometry></collision>
<visual name="trunk"><geometry>{shape}</geometry></visual></link>
<plugin filename="gz-sim-velocity-control-system" name="gz::sim::systems::VelocityControl">
<initial_linear>{vx} {vy} 0</initial_linear></plugin></model></sdf>"""
ACTOR_RADIUS = 0.25
SLOWEST = 20  # wall seconds that a simulated second may take


class Rig(ExitStack):
    """Records the true poses (time, x, y, yaw), the commands (time, forward, turn) and contacts."""

    def __init__(self, prefix, world, logs):
        super().__init__()
        self.poses, self.commands, self.contacts = [], [], []
        self.actors = {}
        """For each by name, its x and y beside the robot's, as time goes by."""
        self.scan, self.status = None, {}
        self.time = 0.0
        self._prefix, self._world, self._logs = Path(prefix), world, logs
        self._processes = {}
        self._environment = {
            **os.environ,
            "GZ_IP": "127.0.0.1",
            "GZ_PARTITION": uuid.uuid4().hex,
        }

    def __enter__(self):
        try:
            self._start_ros()
            self._start_gazebo()
            self.wait(lambda: self.poses and self.scan, 30, "a pose and a scan from Gazebo")
        except BaseException:
            self.close()
            raise
        return self

    def start_planner(self, params_file, map_file):
        command = [sys.executable, "-m", "rtdp_planner.ros.planner_node", "--ros-args"]
        command += ["--params-file", params_file, "-p", f"map:={map_file}"]
        self._run("planner", [*command, "-p", "use_sim_time:=true"], self._environment)
        self.wait(lambda: "no goal" in self.status.get("reason", ""), 600, "the planner to compile")
        self.wait(self._goals.get_subscription_count, 10, "the planner to listen")

    def send_goal(self, x, y, yaw):
        goal = PoseStamped(header=Header(frame_id="map"))
        goal.pose.position = Point(x=x, y=y)
        goal.pose.orientation = Quaternion(z=math.sin(yaw / 2), w=math.cos(yaw / 2))
        self._goals.publish(goal)

    def drive(self, forward, turn):
        self.commands.append((self.time, forward, turn))
        self._tell(topic="cmd_vel", forward=forward, turn=turn)

    def drop_box(self, x, y, width, height):
        self._tell(topic="create", sdf=BOX.format(x=x, y=y, width=width, height=height))

    def add_actor(self, x, y, vx, vy):
        name = f"actor{len(self.actors)}"
        shape = f"<cylinder><radius>{ACTOR_RADIUS}</radius><length>1.7</length></cylinder>"
        self._tell(topic="create", sdf=ACTOR.format(name=name, shape=shape, x=x, y=y, vx=vx, vy=vy))
        self.wait(lambda: name in self.actors, 5, "the actor to appear")

    def wait(self, condition, seconds, what):
        """Until a condition holds, for at most so many simulated seconds."""
        end, wall_end = self.time + seconds, time.monotonic() + SLOWEST * seconds
        while not condition():
            ended = [name for name, run in self._processes.items() if run.poll() is not None]
            assert not ended, f"{ended} ended while waiting for {what}; see {self._logs}"
            assert self.time < end and time.monotonic() < wall_end, (
                f"waited in vain for {what} at {self.poses[-1:]}: {self.status}; see {self._logs}"
            )
            time.sleep(0.05)

    def pause(self, seconds):
        end = self.time + seconds
        self.wait(lambda: self.time >= end, seconds + 5, "time to pass")

    def _start_ros(self):
        context = rclpy.Context()
        context.init()
        self.callback(context.try_shutdown)
        node = rclpy.create_node("gazebo_relay", context=context)
        self.callback(node.destroy_node)
        self._clock = node.create_publisher(Clock, "clock", 10)
        self._odom = node.create_publisher(Odometry, "odom", 10)
        self._scans = node.create_publisher(LaserScan, "scan", 10)
        self._goals = node.create_publisher(PoseStamped, "goal_pose", 5)
        node.create_subscription(
            Twist, "cmd_vel", lambda twist: self.drive(twist.linear.x, twist.angular.z), 10
        )
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_subscription(DiagnosticStatus, "rtdp_planner/status", self._on_status, latched)
        executor = SingleThreadedExecutor(context=context)
        executor.add_node(node)
        spinner = threading.Thread(target=executor.spin, daemon=True)
        spinner.start()
        self.callback(spinner.join, 5)
        self.callback(executor.shutdown)

    def _start_gazebo(self):
        prefix = self._prefix
        # What activating the conda environment would set, without the paths of a sourced ROS.
        environment = {
            name: value
            for name, value in self._environment.items()
            if name not in ("LD_LIBRARY_PATH", "PYTHONPATH", "GZ_CONFIG_PATH")
        }
        environment["PATH"] = f"{prefix / 'bin'}{os.pathsep}{environment['PATH']}"
        environment["OGRE2_RESOURCE_PATH"] = str(prefix / "lib" / "OGRE-Next")
        server = [prefix / "bin" / "gz", "sim", "-s", "-r", "--headless-rendering", self._world]
        self._run("gazebo", server, environment)
        side = [prefix / "bin" / "python", Path(__file__).with_name("gazebo_side.py")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self._side = self._run("relay", side, environment, **pipes)
        reader = threading.Thread(target=self._relay, daemon=True)
        reader.start()
        self.callback(reader.join, 5)
        self.callback(self._side.stdin.close)

    def _run(self, name, command, environment, **options):
        log = self.enter_context((self._logs / f"{name}.log").open("w"))
        options = {"stdout": log, "stderr": log, **options}
        process = subprocess.Popen(command, env=environment, start_new_session=True, **options)
        self._processes[name] = process
        self.callback(_end, process)
        return process

    def _tell(self, **order):
        with suppress(ValueError, BrokenPipeError):  # a command may arrive while the rig closes
            self._side.stdin.write(json.dumps(order) + "\n")

    def _on_status(self, status):
        self.status = {"state": status.message, **{item.key: item.value for item in status.values}}

    def _relay(self):
        for line in self._side.stdout:
            fields = json.loads(line)
            getattr(self, f"_on_{fields.pop('topic')}")(**fields)

    def _on_clock(self, stamp):
        self.time = _seconds(stamp)
        self._clock.publish(Clock(clock=Time(**stamp)))

    def _on_odom(self, stamp, frame, child, position, orientation, forward, turn):
        message = Odometry(header=Header(stamp=Time(**stamp), frame_id=frame), child_frame_id=child)
        message.pose.pose.position = Point(**position)
        message.pose.pose.orientation = Quaternion(**orientation)
        message.twist.twist.linear.x, message.twist.twist.angular.z = forward, turn
        self._odom.publish(message)
        yaw = math.remainder(2 * math.atan2(orientation["z"], orientation["w"]), math.tau)
        self.poses.append((_seconds(stamp), position["x"], position["y"], yaw))

    def _on_scan(self, stamp, frame, **fields):
        self.scan = LaserScan(header=Header(stamp=Time(**stamp), frame_id=frame), **fields)
        self._scans.publish(self.scan)

    def _on_actors(self, places):
        for name, place in places.items():
            self.actors.setdefault(name, []).append((*place, *self.poses[-1][1:3]))

    def _on_contacts(self, between):
        self.contacts.append((self.time, between))


def _seconds(stamp):
    return stamp["sec"] + stamp["nanosec"] * 1e-9


def _end(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGINT)
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
