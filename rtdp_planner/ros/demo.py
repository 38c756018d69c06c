"""Drive the simulated robot among people in the bundled warehouse, as two ROS nodes."""

import argparse
import math
import sys
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import OccupancyGrid
from nav_msgs.msg import Path as PathMessage
from sensor_msgs.msg import Image
from tqdm import tqdm
from visualization_msgs.msg import MarkerArray

from rtdp_planner.mapping.bundled import DEMO_GOAL, DEMO_START, DEMO_WALKS, bundled_map
from rtdp_planner.mapping.files import load_map
from rtdp_planner.mapping.messages import read_grid
from rtdp_planner.render.picture import save_picture
from rtdp_planner.render.scene import Scene
from rtdp_planner.ros.convert import read_status
from rtdp_planner.ros.probe import PLANNER, SIMULATOR, Probe
from rtdp_planner.ros.topics import LATCHED

_ROBOT: dict[str, Any] = {
    "drive": True,
    "max_speed": 1.0,
    "max_acceleration": 1.0,
    "max_deceleration": 1.5,
}
_TIMEOUT = 900.0  # seconds; a slow machine's first run compiles for minutes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--png", type=Path, default="demo.png", help="where the picture goes")
    picture = parser.parse_args().png
    with Probe() as probe:
        try:
            return _run(probe, picture)
        except (ChildProcessError, TimeoutError) as error:
            print(f"error: {error}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return 130


def _run(probe: Probe, picture: Path) -> int:
    print("Starting the planner and the simulator. The first run compiles them.", flush=True)
    start: dict[str, Any] = dict(zip(("start_x", "start_y", "start_yaw"), DEMO_START, strict=True))
    probe.start(PLANNER, map=bundled_map(), pose_source="pose", arrow_count=900, **_ROBOT)
    probe.start(SIMULATOR, people="demo", **_ROBOT, **start)
    trail = probe.listen("pose", PoseStamped, read=lambda message: _place(message.pose.position))
    counts = probe.listen("rtdp_simulator/status", DiagnosticStatus, LATCHED, read_status)
    routes = probe.listen("rtdp_planner/plan", PathMessage, LATCHED)
    probe.until(
        lambda: "no goal" in probe.status["reason"] or probe.status["state"] == "failed", _TIMEOUT
    )
    probe.send("goal_pose", probe.stamped(DEMO_GOAL))
    first = _follow(probe)
    if probe.status["state"] != "arrived":
        print(f"error: the trip failed: {probe.status['reason']}", file=sys.stderr)
        return 1

    driven = float(np.hypot(*np.diff(trail, axis=0).T).sum())
    contacts = probe.until(lambda: counts)[-1]["contacts"]
    summary = (
        f"Arrived after {driven:.1f} m among {len(DEMO_WALKS)} people, with {contacts} contacts.\n"
        f"{first['solver']} proved an expected cost of "
        f"{float(first['lower']):.2f} to {float(first['upper']):.2f} m."
    )
    print(summary)
    picture.parent.mkdir(parents=True, exist_ok=True)
    route: list[Any] = max((message.poses for message in routes), key=len, default=[])
    save_picture(picture, _scene(probe, [_place(p.pose.position) for p in route], trail), summary)
    print(f"The picture of the trip is {picture}")
    return 0


def _follow(probe: Probe) -> dict[str, str]:
    """Show progress until the trip ends. Returns the first status that has a route."""
    ends = "arrived", "failed"
    probe.until(
        lambda: probe.status.get("solve") == "solved" or probe.status["state"] in ends, _TIMEOUT
    )
    first = probe.status
    total = float(first.get("cost", 0.0))
    layout = "{l_bar}{bar}| {n:.1f} of {total:.1f} m of cost [{elapsed}]"
    with tqdm(total=total or math.ulp(0), desc="Driving", bar_format=layout) as bar:

        def ended() -> bool:
            if gain := max(total - float(probe.status.get("cost", total)) - bar.n, 0.0):
                bar.update(gain)
            return probe.status["state"] in ends

        probe.until(ended, _TIMEOUT)
    return first


def _scene(probe: Probe, route: list[tuple[float, float]], trail: "deque[Any]") -> Scene:
    """The trip over what the planner publishes for RViz."""
    kinds = {"values": Image, "policy": MarkerArray, "visited": OccupancyGrid}
    heard = [probe.listen(f"rtdp_planner/{name}", kind, LATCHED) for name, kind in kinds.items()]
    image, policy, visited = (probe.until(messages.copy)[-1] for messages in heard)
    corners = np.reshape([complex(*_place(point)) for point in policy.markers[0].points], (-1, 3))
    centres = corners.mean(axis=1)
    return Scene(
        load_map(bundled_map()),
        values=np.frombuffer(image.data, "<f4").reshape(image.height, image.width),
        visited=read_grid(visited).data > 0,
        arrows=np.column_stack([centres.real, centres.imag, np.angle(corners[:, 0] - centres)]),
        route=route,
        trail=list(trail),
        start=DEMO_START,
        goal=DEMO_GOAL,
    )


def _place(point: Any) -> tuple[float, float]:
    return point.x, point.y


if __name__ == "__main__":
    sys.exit(main())
