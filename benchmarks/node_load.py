"""The node's start, its share of a core while it drives, and trips on a quarter of a core.

Each vehicle drives 18 m through the bundled warehouse with a laser, as two processes over real DDS.
The status is 1 if a trip did not arrive, touched something fixed, or had a hard stop.
"""

import argparse
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from time import monotonic, sleep

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import TwistStamped

from benchmarks.timing import table
from rtdp_planner.mapping.bundled import DEMO_START, DEMO_WALKS, bundled_map
from rtdp_planner.mapping.messages import seconds
from rtdp_planner.ros.convert import read_status
from rtdp_planner.ros.probe import PLANNER, SIMULATOR, Probe
from rtdp_planner.ros.topics import EVERY, LATCHED

GOAL = (35.6, 19.0, 1.57)  # in an aisle, beyond the hall that the people cross
CYCLE = 0.05
BASE_TIMEOUT = 0.5  # seconds without a command, after which a base stops by itself
THROTTLE_PERIOD = 0.1  # seconds, as in the kernel's CPU bandwidth control
BASE = {"max_speed": 1.0, "max_acceleration": 1.0, "max_deceleration": 1.5}
CART = {"motion": "heading", "footprint": "[[0.6, 0.3], [-0.6, 0.3], [-0.6, -0.3], [0.6, -0.3]]"}
TUGGER = "[[0.9, 0.3], [-0.25, 0.3], [-0.25, -0.3], [0.9, -0.3]]"
VEHICLES = {
    "round": {},
    "omnidirectional": {"kinematics": "omnidirectional"},
    "cart": {**CART, "allow_reverse": True},
    "tugger": {**CART, "allow_reverse": True, "footprint": TUGGER, "min_turning_radius": 0.9},
}


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def throttled(pid: int, share: float) -> Iterator[None]:
    """Keep a process on one core, and stop it for all but a share of each period.

    That is harsher than a cgroup's quota, which lets a process spend its share at any moment.
    """
    for thread in os.listdir(f"/proc/{pid}/task"):
        os.sched_setaffinity(int(thread), {max(os.sched_getaffinity(0))})
    ended = threading.Event()

    def throttle() -> None:
        while not ended.wait(share * THROTTLE_PERIOD):
            os.kill(pid, signal.SIGSTOP)
            sleep((1 - share) * THROTTLE_PERIOD)
            os.kill(pid, signal.SIGCONT)

    thread = threading.Thread(target=throttle)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def hard_stops(commands: np.ndarray, deceleration: float) -> np.ndarray:
    """From rows of time and speed: when it fell faster than the brakes, or the base timed out."""
    gaps, falls = np.diff(commands[:, 0]), -np.diff(commands[:, 1])
    # A command is stamped when its cycle ends, so a slow cycle shortens the gap after it.
    allowed = deceleration * (gaps + np.append(CYCLE, gaps[:-1]))
    return commands[1:, 0][(falls > allowed) | (gaps > BASE_TIMEOUT) & (commands[:-1, 1] > 0)]


def trip(vehicle: str, people: bool, share: float, failures: list[str]) -> list[object]:
    robot = BASE | VEHICLES[vehicle] | {"drive": True, "enable_stamped_cmd_vel": True}
    start = dict(zip(("start_x", "start_y", "start_yaw"), DEMO_START, strict=True))
    with Probe() as probe:
        probe.start(SIMULATOR, people="demo" * people, **robot, **start)
        counts = probe.listen("rtdp_simulator/status", DiagnosticStatus, LATCHED, read_status)
        probe.until(lambda: counts, 900, "the simulator")
        began = monotonic()
        pid = probe.start(PLANNER, map=bundled_map(), pose_source="pose", **robot).pid
        probe.until(lambda: probe.status["reason"].endswith("on goal_pose"), 900, "the planner")
        ready = f"{monotonic() - began:.1f} s ({cpu_seconds(pid):.1f} s of CPU)"
        commands = probe.listen("cmd_vel", TwistStamped, EVERY, _time_and_speed)
        probe.until(lambda: commands)
        with throttled(pid, share) if share < 1 else nullcontext():
            began, used = monotonic(), cpu_seconds(pid)
            probe.send("goal_pose", probe.stamped(GOAL))
            probe.until(lambda: probe.status["state"] in ("arrived", "failed"), 900, "the trip")
            took = monotonic() - began
            load = (cpu_seconds(pid) - used) / took
        status, rows = probe.status, np.array(commands)
    contacts = int(counts[-1]["contacts"]) - int(counts[-1]["contacts_with_people"])
    stops, arrived = len(hard_stops(rows, BASE["max_deceleration"])), status["state"] == "arrived"
    if stops or contacts or not arrived:
        failures.append(vehicle)
    ending = f"{took:.1f} s" if arrived else status["reason"]
    gaps = "{:.0f} and {:.0f} ms".format(*np.percentile(1e3 * np.diff(rows[:, 0]), (50, 100)))
    return [vehicle, len(DEMO_WALKS) * people, ready, ending, f"{load:.1%}", gaps, stops, contacts]


def _time_and_speed(message: TwistStamped) -> tuple[float, float]:
    return seconds(message.header.stamp), np.hypot(message.twist.linear.x, message.twist.linear.y)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vehicles", nargs="+", choices=VEHICLES, default=list(VEHICLES))
    parser.add_argument(
        "--floors", nargs="+", choices=("empty", "people"), default=["empty", "people"]
    )
    parser.add_argument("--shares", nargs="+", type=float, default=[1.0, 0.25], help="of a core")
    options, failures = parser.parse_args(arguments), list[str]()
    header = (
        "Vehicle",
        "People",
        "Start",
        "Trip",
        "Of a core",
        "Median and longest cycle",
        "Hard stops",
        "Contacts",
    )
    for share in options.shares:
        cases = [(name, floor == "people") for name in options.vehicles for floor in options.floors]
        title = f"Held to {share:.0%} of a core" if share < 1 else "With no limit"
        table(title, header, (trip(*case, share, failures) for case in cases))
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
