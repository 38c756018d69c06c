"""Starts nodes on this machine and talks to them, for the demo, the benchmarks and the tests."""

import json
import os
import signal
import subprocess
import sys
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any, TypeVar

import rclpy
from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions

from rtdp_planner.mapping.bundled import shared_file
from rtdp_planner.ros.clock import header
from rtdp_planner.ros.convert import read_status, stamped_pose
from rtdp_planner.ros.topics import STREAM, advertise

T = TypeVar("T")

PLANNER = ("-m", "rtdp_planner.ros.planner_node")
SIMULATOR = ("-m", "rtdp_planner.ros.simulator_node")

_TIMEOUT = 120.0  # seconds
_HISTORY = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def start_ros() -> None:
    """Join a private domain on loopback, so that no real robot can hear these nodes."""
    if rclpy.ok():
        return
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)
    os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 80)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    distribution = os.environ.get("ROS_DISTRO")
    if distribution == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    # Without this profile, a new client's first request sometimes gets no reply.
    prefix = "FASTRTPS" if distribution in ("humble", "jazzy") else "FASTDDS"
    os.environ[f"{prefix}_DEFAULT_PROFILES_FILE"] = str(shared_file("config/fastdds.xml"))
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)


class Probe:
    """A client in a namespace of its own. Its callbacks run only while it waits in `until`."""

    def __init__(self, namespace: str = "", keep: int | None = None) -> None:
        """`keep` is how many messages of each topic are remembered; all, by default."""
        start_ros()
        name = f"probe_{uuid.uuid4().hex[:8]}"
        self.namespace = namespace or f"/{name}"
        self.node = rclpy.create_node(name, namespace=self.namespace, use_global_arguments=False)
        self.processes: list[subprocess.Popen[bytes]] = []
        self._keep = keep
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._publishers: dict[str, Any] = {}
        self._clients: dict[str, Any] = {}
        self.statuses = self.listen("rtdp_planner/status", DiagnosticStatus, _HISTORY, read_status)

    def __enter__(self) -> "Probe":
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.send_signal(signal.SIGINT)
        for process in self.processes:
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
        self._executor.shutdown()
        self.node.destroy_node()

    @property
    def status(self) -> dict[str, str]:
        """The planner's latest status, with its message under `state`."""
        return self.statuses[-1] if self.statuses else {"state": "", "reason": "", "goals": "0"}

    def start(
        self, program: Sequence[str], *ros_args: str, robot: str = "", **parameters: object
    ) -> "subprocess.Popen[bytes]":
        """Run a node in this namespace, or in a robot's beneath it, until the probe closes."""
        command = [sys.executable, *program, "--ros-args", "--log-level", "warn", *ros_args]
        namespace = f"{self.namespace}/{robot}".rstrip("/")
        private = "/tf:=tf", "/tf_static:=tf_static", f"/clock:={self.namespace}/clock"
        for rule in (f"__ns:={namespace}", *private):
            command += ["-r", rule]
        for name, value in parameters.items():
            command += ["-p", f"{name}:={json.dumps(value, default=str, ensure_ascii=False)}"]
        self.processes.append(subprocess.Popen(command))
        return self.processes[-1]

    def listen(
        self,
        topic: str,
        kind: type,
        qos: QoSProfile = STREAM,
        read: Callable[[Any], Any] = lambda message: message,
    ) -> "deque[Any]":
        """What `read` makes of each message, as they come."""
        heard: deque[Any] = deque(maxlen=self._keep)
        self.node.create_subscription(kind, topic, lambda item: heard.append(read(item)), qos)
        return heard

    def publisher(self, topic: str, kind: type, qos: QoSProfile = STREAM) -> Any:
        """The probe's one publisher on a topic."""
        if topic not in self._publishers:
            self._publishers[topic] = advertise(self.node, kind, topic, qos)
        return self._publishers[topic]

    def send(self, topic: str, message: Any, qos: QoSProfile = STREAM) -> None:
        """Publish, once someone listens."""
        publisher = self.publisher(topic, type(message), qos)
        self.until(publisher.get_subscription_count, what=f"a subscriber to {topic}")
        publisher.publish(message)

    def stamped(self, pose: Sequence[float], frame: str = "map") -> Any:
        return stamped_pose(header(self.node, frame), (*pose, 0.0)[:3])

    def call(self, name: str, kind: Any, request: Any, timeout: float = _TIMEOUT) -> Any:
        if name not in self._clients:
            self._clients[name] = self.node.create_client(kind, name)
        self.until(self._clients[name].service_is_ready, what=name)
        return self.result(self._clients[name].call_async(request), timeout)

    def result(self, future: Any, timeout: float = _TIMEOUT) -> Any:
        self.until(future.done, timeout, "a reply")
        return future.result()

    def set(self, node: str = "rtdp_planner", **parameters: object) -> str:
        """Set parameters. Returns why the node refused them, if it did."""
        items = [
            Parameter(name, value=value).to_parameter_msg() for name, value in parameters.items()
        ]
        request = SetParametersAtomically.Request(parameters=items)
        result = self.call(
            f"{node}/set_parameters_atomically", SetParametersAtomically, request
        ).result
        return "" if result.successful else str(result.reason)

    def until(self, condition: Callable[[], T], timeout: float = _TIMEOUT, what: str = "") -> T:
        """Spin until the condition holds. Raises if it does not in time, or if a node dies."""
        end = monotonic() + timeout
        while not (found := condition()):
            if dead := [process for process in self.processes if process.poll()]:
                raise ChildProcessError(f"{dead[0].args!r} ended with status {dead[0].returncode}")
            if monotonic() > end:
                raise TimeoutError(
                    f"waited {timeout:g} s for {what or 'a condition'}: {self.status}"
                )
            self._executor.spin_once(timeout_sec=0.02)
        return found
