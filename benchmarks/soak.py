"""Thousands of goals over real DDS, with map edits and faults. Exits with 1 if anything slips.

This process plays the robot. It judges each move against its own copy of the map, and each stop
by the stamps on the node's messages.
"""

import argparse
import math
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from map_msgs.msg import OccupancyGridUpdate
from nav_msgs.msg import OccupancyGrid
from std_srvs.srv import Trigger
from tqdm import trange

from rtdp_planner import OccupancyMap, Settings
from rtdp_planner.mapping.messages import seconds
from rtdp_planner.ros.clock import header, now
from rtdp_planner.ros.convert import grid_message
from rtdp_planner.ros.probe import PLANNER, Probe
from rtdp_planner.ros.topics import EVERY, LATCHED

CYCLE, POSE_TIMEOUT, CELL = 0.05, 0.3, 0.05
STEPS = 6  # that the robot takes toward a goal before the next one comes
MOST_GROWTH = 0.05


def racks(width: int) -> OccupancyMap:
    cells = np.zeros((240, width), np.int8)
    for column in range(50, width - 60, 60):
        cells[40:110, column : column + 16] = cells[140:200, column : column + 16] = 100
    return OccupancyMap(cells, CELL)


class Soak:
    def __init__(self, probe: Probe, seed: int) -> None:
        self.probe, self.random, self.counts = probe, np.random.default_rng(seed), Counter()
        options = {
            "pose_timeout": POSE_TIMEOUT,
            "enable_stamped_cmd_vel": True,
            "display_rate": 10.0,
            "require_scan": False,
        }
        self.process = probe.start(PLANNER, "--log-level", "fatal", pose_source="pose", **options)
        self.targets = probe.listen("rtdp_planner/next_pose", PoseStamped, EVERY)
        self.velocities = probe.listen("cmd_vel", TwistStamped, EVERY)
        self.maps = probe.listen("rtdp_planner/map", OccupancyGrid, LATCHED, lambda m: m.info.width)
        self.here, self.posed_at = (1.025, 1.025), 0.0
        self.poses = probe.node.create_timer(CYCLE, self.publish_pose)
        self.slowest_stop = -math.inf
        self.new_map()

    def publish_pose(self) -> None:
        message = self.probe.stamped(self.here)
        self.probe.publisher("pose", PoseStamped).publish(message)
        self.posed_at = seconds(message.header.stamp)

    def gap(self, place: tuple[float, float]) -> float:
        """Metres from a cell's centre to the nearest obstacle cell's square, up to 0.4."""
        row, column = self.grid.cell_at(*place)
        around = np.pad(self.grid.data, 8, constant_values=100)[
            row : row + 17, column : column + 17
        ]
        apart = np.maximum(np.abs(np.argwhere(around) - 8) - 0.5, 0.0)
        return CELL * float(np.hypot(*apart.T).min(initial=8.0))

    def open_place(self) -> tuple[float, float]:
        while True:
            place = self.grid.centre(*self.random.integers((240, 320)).tolist())
            if self.gap(place) > 0.35 and math.dist(place, self.here) > 2.0:
                return place

    def refused(self, send: Callable[[], None]) -> None:
        """Send something malformed. Its refusal shows that the topic's earlier messages are in."""
        before = self.probe.status.get("refusals")
        send()
        self.probe.until(lambda: self.probe.status.get("refusals") != before, what="a refusal")
        self.counts["malformed messages"] += 1

    def new_map(self) -> None:
        """A map of another size, with every pallet gone."""
        self.probe.call("rtdp_planner/cancel", Trigger, Trigger.Request())
        self.grid = racks(320 + 7 * self.counts["new maps"] % 80)
        self.here = self.open_place()
        self.publish_pose()
        stamp = header(self.probe.node, "map")
        self.probe.send("map", grid_message(stamp, self.grid, self.grid.data), LATCHED)
        self.probe.until(lambda: self.maps and self.maps[-1] == self.grid.width, 900, "the map")
        self.counts["new maps"] += 1

    def set_off(self, goal: tuple[float, float]) -> bool:
        """Send a goal. Says whether the robot is told to move."""
        probe, before = self.probe, self.probe.status["goals"]
        probe.send("goal_pose", probe.stamped(goal))
        ends = "following", "failed"
        probe.until(lambda: probe.status["goals"] != before and probe.status["state"] in ends, 900)
        return probe.status["state"] == "following"

    def next_move(self, since: float) -> tuple[float, float] | None:
        """The first move from this cell stamped after a time, judged. None if the way is shut."""
        probe, moves = self.probe, []

        def answered() -> bool:
            while self.targets:
                message = self.targets.popleft()
                place = message.pose.position.x, message.pose.position.y
                step = math.dist(place, self.here) / CELL
                if seconds(message.header.stamp) > since and 0.5 < step < 1.5:
                    moves.append(place)
            return bool(moves) or probe.status["state"] in ("failed", "arrived") or shut()

        def shut() -> bool:
            return probe.status["state"] == "waiting" and probe.status["error"] != "TF_ERROR"

        probe.until(answered, what="a move")
        radius = Settings().robot_radius
        for place in moves:
            self.counts["moves"] += 1
            least = radius if self.gap(self.here) > radius else 0.0  # escaping from inflation
            self.counts["moves into a blocked cell"] += self.gap(place) <= least
        return moves[0] if moves else None

    def drop_pallet(self, ahead: tuple[float, float]) -> None:
        """A box whose margin covers the cell that the robot has just been sent to."""
        row, column = self.grid.cell_at(*self.here)
        to_row, to_column = self.grid.cell_at(*ahead)
        rows, columns = to_row - row, to_column - column
        reach = 4 if rows and columns else 5
        row, column = row + reach * rows, column + reach * columns
        if not (0 <= row < self.grid.height and 0 <= column < self.grid.width):
            return
        self.grid.data[row, column] = 100
        patch = OccupancyGridUpdate(x=column, y=row, width=1, height=1, data=[100])
        self.probe.send("map_updates", patch, EVERY)
        patch.x = -1
        self.refused(lambda: self.probe.send("map_updates", patch, EVERY))
        self.counts["patches"] += 1

    def trip(self) -> None:
        self.counts["goals"] += 1
        if not self.set_off(self.open_place()):
            self.counts["goals with no route"] += 1
            return self.new_map()
        since, edit_at = now(self.probe.node) - CYCLE, self.random.integers(3 * STEPS)
        for step in range(STEPS):
            ahead = self.next_move(since)
            if ahead and step == edit_at:
                self.drop_pallet(ahead)
                ahead = self.next_move(since := now(self.probe.node))
            if ahead is None:
                return self.new_map()
            self.here = ahead
            self.publish_pose()

    def change(self, *labels: str) -> None:
        for label in labels:
            request = ChangeState.Request(transition=Transition(label=label))
            self.probe.call("rtdp_planner/change_state", ChangeState, request)

    def stop_drill(self) -> None:
        """Drive off, cause one reason to stop, and see when the last motion was commanded."""
        probe, velocities = self.probe, self.velocities
        fault = self.random.choice(["cancel", "NaN goal", "stale pose", "deactivate", "cleanup"])
        probe.set(drive=True)
        velocities.clear()
        if self.set_off(self.open_place()):
            probe.until(lambda: velocities and velocities[-1].twist != Twist(), what="motion")
            detectable = now(probe.node)
            if fault == "cancel":
                probe.call("rtdp_planner/cancel", Trigger, Trigger.Request())
            elif fault == "NaN goal":
                self.set_off((math.nan, 0.0))
            elif fault == "stale pose":
                self.poses.cancel()
                detectable = self.posed_at + POSE_TIMEOUT
            else:
                self.change(
                    "deactivate", *["cleanup", "configure"] * (fault == "cleanup"), "activate"
                )
            probe.until(lambda: seconds(velocities[-1].header.stamp) > detectable + 3 * CYCLE)
            stamps = [seconds(message.header.stamp) for message in velocities]
            moved = max(i for i, message in enumerate(velocities) if message.twist != Twist())
            delay = stamps[moved + 1] - detectable if moved + 1 < len(stamps) else math.inf
            self.slowest_stop = max(self.slowest_stop, delay)
            self.counts["stops"] += 1
            self.counts["stops later than two cycles"] += delay > 2 * CYCLE
            self.poses.reset()
        probe.set(drive=False)
        self.new_map()

    def megabytes(self) -> float:
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith("VmRSS")) / 1024


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--goals", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    with Probe(keep=1000) as probe:
        soak, memory = Soak(probe, options.seed), []
        for index in trange(options.goals, unit="goal", mininterval=1.0):
            soak.trip()
            if index % 25 == 24:
                soak.stop_drill()
            memory.append(soak.megabytes())
    tenths = np.array_split(memory, min(10, len(memory)))
    early, late = (float(np.median(part)) for part in (tenths[len(tenths) // 10], tenths[-1]))
    for name, count in sorted(soak.counts.items()):
        print(f"{name}: {count}")
    print(f"slowest stop: {1e3 * soak.slowest_stop:.0f} ms")
    print(
        f"memory: {early:.1f} MB after warm-up, {late:.1f} MB at the end ({late / early - 1:+.1%})"
    )
    slips = soak.counts["moves into a blocked cell"] + soak.counts["stops later than two cycles"]
    return int(bool(slips or soak.process.returncode or late > (1 + MOST_GROWTH) * early))


if __name__ == "__main__":
    sys.exit(main())
