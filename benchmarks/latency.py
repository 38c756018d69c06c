"""How soon the node answers over real DDS, and how much of a core it uses at rest."""

import argparse
import gc
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from time import monotonic

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionClient
from rclpy.serialization import deserialize_message, serialize_message
from scipy import ndimage
from std_msgs.msg import String
from std_srvs.srv import Trigger

from benchmarks.node_load import cpu_seconds
from rtdp_planner import Planner, load_map
from rtdp_planner.mapping.bundled import bundled_map
from rtdp_planner.mapping.terrain import Kind
from rtdp_planner.ros.probe import PLANNER, SIMULATOR, Probe

CYCLE = 0.05
CPU_SECONDS = 5.0
# Stands in for RViz. It is a process of its own, so that its work does not delay the stopwatch.
VIEWER = """
import rclpy
from nav_msgs.msg import OccupancyGrid as Grid, Path
from rclpy.executors import ExternalShutdownException
from visualization_msgs.msg import MarkerArray
rclpy.init()
node = rclpy.create_node("viewer")
kinds = dict(map=Grid, value_grid=Grid, visited=Grid, policy=MarkerArray, plan=Path)
kinds.update(speed_zones=Grid, lanes=MarkerArray)
kinds.update(tracks=MarkerArray, trials=MarkerArray, trajectory=Path)
for name, kind in kinds.items():
    node.create_subscription(kind, "rtdp_planner/" + name, lambda _: None, 1, raw=True)
try:
    rclpy.spin(node)
except (KeyboardInterrupt, ExternalShutdownException):
    pass
"""


class Stopwatch:
    """Plays a robot that is put down at random places in the map's largest free area."""

    def __init__(self, probe: Probe, path: Path, seed: int) -> None:
        planner = Planner(load_map(path))
        labels, _ = ndimage.label(planner.terrain.kind == Kind.FREE)
        largest = 1 + np.bincount(labels.ravel())[1:].argmax()
        self.places = planner.grid.centres(*np.nonzero(labels == largest))
        self.probe, self.random = probe, np.random.default_rng(seed)
        self.actions = probe.listen("rtdp_planner/action", String, read=lambda m: m.data)
        self.targets = probe.listen("rtdp_planner/next_pose", PoseStamped, read=_place)
        # A full collection over the planner's libraries would stop this client for 50 ms or more.
        gc.collect()
        gc.freeze()

    def somewhere(self, away_from: tuple[float, float], metres: float = 3.0) -> tuple[float, float]:
        far = np.hypot(*(self.places - away_from).T) > metres
        return tuple(self.random.choice(self.places[far]).tolist())

    def pause(self, seconds: float) -> None:
        end = monotonic() + seconds
        self.probe.until(lambda: monotonic() > end, timeout=seconds + 60)

    def put(self, place: tuple[float, float]) -> None:
        """Stop the robot, and move it."""
        self.probe.call("rtdp_planner/cancel", Trigger, Trigger.Request())
        while not self.targets or self.targets[-1] != place:
            self.probe.send("pose", self.probe.stamped(place))
            self.pause(CYCLE)

    def time(self, topic: str, place: tuple[float, float], answered: Callable[[], object]) -> float:
        """Seconds from publishing, at a random moment of the node's cycle, to the answer."""
        self.pause(self.random.uniform(0, CYCLE))
        message = self.probe.stamped(place)
        self.actions.clear()
        began = monotonic()
        self.probe.send(topic, message)
        self.probe.until(answered)
        return monotonic() - began

    def moving(self) -> bool:
        return any(action != "stop" for action in self.actions)

    def trips(self, count: int) -> tuple[list[float], list[float]]:
        """Times from a new goal to the first move, and from entering a cell to the next move."""
        goals, poses, here = [], [], tuple(self.places[0].tolist())
        for _ in range(count):
            self.put(here := self.somewhere(here))
            goals.append(self.time("goal_pose", self.somewhere(here), self.moving))
            for _ in range(5):
                self.probe.until(lambda at=here: self.targets[-1] != at)
                here = self.targets[-1]
                moved_on = lambda at=here: self.targets[-1] != at and self.moving()  # noqa: E731
                poses.append(self.time("pose", here, moved_on))
        return goals, poses

    def paths(self, count: int) -> tuple[list[float], list[float]]:
        """Times from asking compute_path_to_pose for a random trip to holding its path.

        Also the times that rclpy takes to make Python objects of those paths, as it has here.
        """
        from nav2_msgs.action import ComputePathToPose

        probe, times, unpacking, start = self.probe, [], [], tuple(self.places[0].tolist())
        client = ActionClient(probe.node, ComputePathToPose, "compute_path_to_pose")
        probe.until(client.server_is_ready)
        self.put(start)
        for _ in range(count):
            ends = probe.stamped(start), probe.stamped(start := self.somewhere(start))
            request = ComputePathToPose.Goal(start=ends[0], goal=ends[1], use_start=True)
            began = monotonic()
            reply = probe.result(probe.result(client.send_goal_async(request)).get_result_async())
            times.append(monotonic() - began)
            if not reply.result.path.poses:
                raise SystemExit(f"no path: {reply.result}")
            data, began = serialize_message(reply.result), monotonic()
            deserialize_message(data, ComputePathToPose.Result)
            unpacking.append(monotonic() - began)
        return times, unpacking

    def while_solving(self, count: int) -> tuple[list[float], list[float]]:
        """Times to the next action, which is `stop`, under a solver that takes many seconds."""
        self.probe.set(solver="vi", heuristic="zero", tolerance=1e-8)
        goals, poses, here = [], [], tuple(self.places[0].tolist())
        self.put(here)
        self.probe.send("goal_pose", self.probe.stamped(self.somewhere(here)))
        self.probe.until(lambda: self.probe.status.get("solver") == "vi")
        for _ in range(count):
            goals.append(self.time("goal_pose", self.somewhere(here), lambda: self.actions))
            poses.append(self.time("pose", here := self.somewhere(here), lambda: self.actions))
        return goals, poses

    def core_share(self, pid: int) -> float:
        self.pause(1.0)
        before, began = cpu_seconds(pid), monotonic()
        self.pause(CPU_SECONDS)
        return (cpu_seconds(pid) - before) / (monotonic() - began)


def _place(message: PoseStamped) -> tuple[float, float]:
    return message.pose.position.x, message.pose.position.y


def _row(name: str, times: list[float]) -> None:
    figures = " | ".join(f"{1e3 * t:.1f}" for t in np.percentile(times, (50, 99, 100)))
    print(f"| {name} | {len(times)} | {figures} |", flush=True)


def _latencies(path: Path, count: int, seed: int) -> None:
    print("| Milliseconds | Samples | Median | 99th percentile | Worst |\n|---|---|---|---|---|")
    with Probe(keep=100) as probe:
        probe.start(PLANNER, map=path, pose_source="pose", pose_timeout=1000.0)
        watch = Stopwatch(probe, path, seed)
        probe.until(lambda: "pose" in probe.status["reason"], timeout=900)
        for case, measure in [
            ("", watch.trips),
            (", RViz's topics read", watch.trips),
            (", RViz's topics read, a long solve running", watch.while_solving),
        ]:
            for name, times in zip(("Goal", "Pose"), measure(count), strict=True):
                _row(f"{name} to action{case}", times)
            if not case:
                if find_spec("nav2_msgs"):
                    whole, unpacking = watch.paths(count)
                    _row("compute_path_to_pose", whole)
                    _row("Of that, unpacking the path in the client", unpacking)
                probe.start(("-c", VIEWER))
                probe.until(
                    lambda: probe.node.count_subscribers(f"{probe.namespace}/rtdp_planner/plan")
                )


def _loads(path: Path, seed: int) -> None:
    print("\n| The node | Share of a core |\n|---|---|")
    with Probe(keep=100) as probe:
        pid = probe.start(PLANNER, map=path, pose_source="pose", drive=True, require_scan=False).pid
        watch = Stopwatch(probe, path, seed)

        def row(name: str, state: str, words: str = "") -> None:
            probe.until(lambda: probe.status["state"] == state and words in probe.status["reason"])
            print(f"| {name} | {watch.core_share(pid):.1%} |", flush=True)

        row("At rest", "waiting", "no robot pose")
        x, y = watch.somewhere((0.0, 0.0))
        probe.start(SIMULATOR, map=path, start_x=x, start_y=y, drive=True, scan_rate=0.0)
        row("At rest, with poses at 20 Hz", "waiting", "no goal")
        probe.set("rtdp_simulator", scan_rate=10.0)
        row("At rest, with a laser at 10 Hz too", "waiting", "no goal")


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--map", type=Path, default=bundled_map(), help="a map YAML")
    parser.add_argument("--goals", type=int, default=100, help="goals in each case")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    _latencies(options.map, options.goals, options.seed)
    _loads(options.map, options.seed)
    return 0


if __name__ == "__main__":
    sys.exit(main())
