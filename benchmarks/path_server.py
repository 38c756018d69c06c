"""Time running compute_path_to_pose servers, such as Nav2's and ours, on the same random trips."""

import argparse
import gc
import math
import secrets
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter, thread_time
from typing import Any, NamedTuple

import numpy as np
import rclpy
from action_msgs.msg import GoalStatus
from nav2_msgs.action import ComputePathToPose
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from std_msgs.msg import Header

from benchmarks.sites import Point, Site, Trip, name_of
from benchmarks.timing import duration, table
from rtdp_planner import load_map
from rtdp_planner.ros.convert import stamped_pose

HEADER = ("Server", "Paths", "New goal", "Same goal, 0.5 m on", "The client's reading")
RATIOS = ("New goal, over the first server's", "Same goal, over the first server's")
_TIMEOUT = 120.0  # seconds for a server to appear, or to reply


class Answer(NamedTuple):
    seconds: float
    """From the request to the result, less `reading`."""
    reading: float
    """This client's CPU time to turn the result into Python objects. A C++ client has none."""
    onward: Point
    """Where the path has left its start by half a metre."""


class Server:
    def __init__(self, node: Node, executor: Any, name: str, frame: str) -> None:
        self.name, self._executor, self._header = name, executor, Header(frame_id=frame)
        self.client = ActionClient(node, ComputePathToPose, name)
        if not self.client.wait_for_server(_TIMEOUT):
            raise SystemExit(f"nothing serves {name}; start the server, or give its action's name")

    def ask(self, start: Point, goal: Point) -> Answer | None:
        """None if the server has no path."""
        first, last = (stamped_pose(self._header, (*end, 0.0)) for end in (start, goal))
        request = ComputePathToPose.Goal(start=first, goal=last, use_start=True)
        began = perf_counter()
        handle, _ = self._wait(self.client.send_goal_async(request))
        if not handle.accepted:
            raise SystemExit(f"{self.name} rejected a request; activate its node")
        reply, reading = self._wait(handle.get_result_async())
        seconds = perf_counter() - began - reading
        if reply.status != GoalStatus.STATUS_SUCCEEDED:
            return None
        places = ((each.pose.position.x, each.pose.position.y) for each in reply.result.path.poses)
        onward = next((place for place in places if math.dist(place, start) > 0.5), start)
        return Answer(seconds, reading, onward)

    def _wait(self, future: Any) -> tuple[Any, float]:
        """The reply, and the CPU time of the spin that took it."""
        deadline, mark = perf_counter() + _TIMEOUT, thread_time()
        while not future.done():
            if perf_counter() > deadline:
                raise SystemExit(f"{self.name} did not reply within {_TIMEOUT:g} s")
            mark = thread_time()
            self._executor.spin_once(timeout_sec=1.0)
        return future.result(), thread_time() - mark


def compare(servers: Sequence[Server], trips: Sequence[Trip]) -> list[list[object]]:
    """A row for each server. They take turns, and the means are over the trips that all solve."""
    times = np.full((len(servers), len(trips), 3), np.nan)
    for server in servers:
        server.ask(*trips[0][::-1])  # its first answer may wait for discovery, or for the map
    for index, (start, goal) in enumerate(trips):
        for server, its_times in zip(servers, times, strict=True):
            gc.collect(0)
            if (new := server.ask(start, goal)) and (again := server.ask(new.onward, goal)):
                its_times[index] = new.seconds, again.seconds, new.reading
    solved = np.isfinite(times[:, :, 0])
    if not solved.all(axis=0).any():
        raise SystemExit("no trip has a path from every server; give each this map, in this frame")
    means = np.exp(np.log(times[:, solved.all(axis=0)]).mean(axis=1))
    return [
        [server.name, count, *map(duration, mean), *(f"{x:.2f}x" for x in (mean / means[0])[:2])]
        for server, count, mean in zip(servers, solved.sum(axis=1), means, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.path_server", description=__doc__)
    parser.add_argument("map", type=Path, help="the YAML of the map that the servers have")
    parser.add_argument("actions", nargs="*", default=["compute_path_to_pose"], help="their names")
    parser.add_argument("--frame", default="map", help="the map's frame")
    parser.add_argument("--trips", type=int, default=50)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="else a new one")
    options = parser.parse_args()
    if options.trips < 1:
        parser.error(f"--trips is {options.trips}; give at least 1")
    site = Site(load_map(options.map))
    trips = site.random_trips(np.random.default_rng(options.seed), options.trips)
    rclpy.init(args=[])
    node, executor = Node("path_server_benchmark"), SingleThreadedExecutor()
    executor.add_node(node)
    servers = [Server(node, executor, name, options.frame) for name in options.actions]
    gc.disable()  # a collection would be counted as the server's time
    title = f"{name_of(options.map)}: {len(trips)} trips of seed {options.seed}, geometric means"
    table(title, HEADER + RATIOS, compare(servers, trips))
    rclpy.shutdown()


if __name__ == "__main__":
    main()
