"""Four planner nodes cross a one-robot aisle over real DDS, and one is killed in the middle of it.

The others must find the second aisle, and arrive without a contact. If not, the status is 1.
"""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from PIL import Image
from rosgraph_msgs.msg import Clock
from std_msgs.msg import String

from benchmarks.timing import table
from rtdp_planner.mapping.messages import seconds
from rtdp_planner.ros.convert import read_status
from rtdp_planner.ros.probe import PLANNER, SIMULATOR, Probe
from rtdp_planner.ros.topics import LATCHED, NEWEST

ROBOT = {"robot_radius": 0.3, "max_speed": 1.0, "max_acceleration": 1.0, "max_deceleration": 1.5}
STARTS = {"a": (2.5, 2.0), "b": (15.5, 2.0), "c": (2.0, 3.5), "d": (16.0, 3.5)}
GOALS = {"e": (17.0, 1.0), "f": (1.0, 1.0), "g": (17.0, 5.0), "h": (1.0, 5.0)}
MIDDLE = 9.0  # the x of the aisles' middles
LONGEST = 300.0  # seconds of simulated time


def save_floor(folder: Path) -> dict[str, Path]:
    """Two halls, joined by two aisles that are 8 m long and 1.2 m wide."""
    pixels = np.full((80, 180), 254, np.uint8)
    pixels[:, 50:130] = 0
    pixels[14:26] = pixels[60:72] = 254
    Image.fromarray(pixels[::-1]).save(folder / "map.png")
    (folder / "map.yaml").write_text(
        "image: map.png\nresolution: 0.1\norigin: [0, 0, 0]\n"
        "negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n"
    )
    features = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": {"type": "Point", "coordinates": at},
        }
        for name, at in (STARTS | GOALS).items()
    ]
    (folder / "site.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    return {"map": folder / "map.yaml", "site_file": folder / "site.geojson"}


def run(probe: Probe, files: dict[str, Path], seed: int, factor: float) -> bool:
    names, shared = [f"robot{n}" for n in (1, 2, 3, 4)], {"drive": True, **ROBOT, **files}
    probe.start(SIMULATOR, robots=4, real_time_factor=factor, seed=seed, **shared)
    shared |= {
        "pose_source": "pose",
        "use_sim_time": True,
        "fleet_topic": f"{probe.namespace}/fleet",
    }
    nodes = {name: probe.start(PLANNER, robot=name, robot_name=name, **shared) for name in names}
    heard = {
        n: probe.listen(f"{n}/rtdp_planner/status", DiagnosticStatus, LATCHED, read_status)
        for n in names
    }
    xs = {
        n: probe.listen(f"{n}/pose", PoseStamped, NEWEST, lambda m: m.pose.position.x)
        for n in names
    }
    clock = probe.listen("clock", Clock, NEWEST, lambda message: seconds(message.clock))
    counts = probe.listen("rtdp_simulator/status", DiagnosticStatus, LATCHED, read_status)

    def is_ready(name: str) -> bool:
        status = heard[name][-1] if heard[name] and xs[name] else {}
        return status.get("robots_heard") == "3" and status["reason"].endswith("on goal_pose")

    probe.until(lambda: clock and all(map(is_ready, names)), 1800, "the robots to hear each other")
    began, wall = clock[-1], monotonic()
    for name, goal in zip(names, GOALS, strict=True):
        probe.send(f"{name}/goal_station", String(data=goal))
    dead = probe.until(lambda: [n for n in names if abs(xs[n][-1] - MIDDLE) < 0.5], 900)[0]
    probe.processes.remove(nodes[dead])
    nodes[dead].kill()
    nodes[dead].wait()
    ended = {dead: ("killed", clock[-1] - began)}

    def have_ended() -> bool:
        for name in names:
            if (status := heard[name][-1])["state"] == "arrived":
                ended.setdefault(name, ("arrived", clock[-1] - began))
            elif status["state"] == "failed" or clock[-1] - began > LONGEST:
                ended.setdefault(name, (status["reason"], clock[-1] - began))
        return len(ended) == len(names)

    probe.until(have_ended, 3600)
    contacts = int(counts[-1]["contacts"])
    title = f"Seed {seed}: {contacts} contacts, in {monotonic() - wall:.0f} s of wall time"
    rows = [
        (name, ended[name][0], f"{ended[name][1]:.1f} s", _waited_for(heard[name]))
        for name in names
    ]
    table(title, ("Robot", "Ending", "After", "Waited for"), rows)
    return not contacts and sum(ending == "arrived" for ending, _ in ended.values()) == 3


def _waited_for(statuses: list[dict[str, str]]) -> str:
    names = {name for status in statuses for name in status.get("waiting_for", "").split(", ")}
    return ", ".join(sorted(names - {""}))


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--real-time-factor", type=float, default=4.0, help="at most")
    options, passed = parser.parse_args(arguments), []
    with TemporaryDirectory() as folder:
        files = save_floor(Path(folder))
        for seed in range(options.seed, options.seed + options.runs):
            with Probe() as probe:
                passed.append(run(probe, files, seed, options.real_time_factor))
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
