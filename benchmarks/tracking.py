"""The tracker on a real bag, and on recorded pedestrians seen by the simulated laser.

python -m benchmarks.tracking FOLDER

FOLDER holds general_tracking_moving_1.bag.zip (Leigh, Pineau, Olmedo and Zhang, ICRA 2015) and
text recordings of frame, person, x and y, such as those of ETH and UCY.
"""

import argparse
import cmath
import math
import tempfile
import time
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rosbags.highlevel import AnyReader
from scipy.spatial.distance import cdist

from rtdp_planner import OccupancyMap, Settings
from rtdp_planner.geometry import Pose, compose, quaternion_yaw, wrapped
from rtdp_planner.mapping.scans import Floats
from rtdp_planner.perception.perception import Perception
from rtdp_planner.settings.sensing import SensingSettings
from rtdp_planner.sim.people import Recording, read_tracks
from rtdp_planner.sim.robot import SimulatedRobot
from rtdp_planner.sim.sensors import Laser, Localizer
from rtdp_planner.sim.world import World

BAG = "general_tracking_moving_1.bag"
WHEELCHAIR = "[[0.9, 0.35], [0.9, -0.35], [-0.35, -0.35], [-0.35, 0.35]]"
SECTOR = (-80, 12)
"""The degrees of the laser's view in which the authors score their labels."""
MATCH = 0.5
"""Metres from a person within which a track is theirs."""


class Frame(NamedTuple):
    time: float
    robot: Pose
    laser: Pose
    scan: tuple[Floats, Floats, float, float]
    people: dict[int, tuple[float, float]]


def read_bag(archive: Path) -> list[Frame]:
    """Each scan, posed by odometry: the bag has a map, but no transform to it."""
    topics: dict[str, list[tuple[float, Any]]] = defaultdict(list)
    with (
        tempfile.TemporaryDirectory() as folder,
        zipfile.ZipFile(archive) as zipped,
        AnyReader([Path(zipped.extract(BAG, folder))]) as reader,
    ):
        for connection, recorded, raw in reader.messages():
            if connection.topic != "/tf" or len(topics["/tf"]) < 50:
                message = reader.deserialize(raw, connection.msgtype)
                topics[connection.topic].append((recorded / 1e9, message))

    def stamp(message: Any) -> float:
        return float(message.header.stamp.sec + message.header.stamp.nanosec / 1e9)

    def planar(place: Any, turn: Any) -> Pose:
        return place.x, place.y, quaternion_yaw(turn)

    links = {t.child_frame_id: t.transform for _, m in topics["/tf"] for t in m.transforms}
    link = links[topics["/scan"][0][1].header.frame_id]
    mount = planar(link.translation, link.rotation)
    times = [stamp(m) for _, m in topics["/odom"]]
    path = np.array(
        [planar(m.pose.pose.position, m.pose.pose.orientation) for _, m in topics["/odom"]]
    )
    path[:, 2] = np.unwrap(path[:, 2])
    frames: list[Frame] = []
    for _, m in topics["/scan"]:
        x, y, yaw = (float(np.interp(stamp(m), times, column)) for column in path.T)
        angles: Floats = np.arange(len(m.ranges)) * m.angle_increment + m.angle_min
        scan = angles, m.ranges, m.range_min, m.range_max
        frames.append(Frame(stamp(m), (x, y, yaw), compose((x, y, yaw), mount), scan, {}))
    arrivals = np.array([when for when, _ in topics["/scan"]])
    for when, person in topics["/ground_truth_people_tracks"]:
        frame, place = frames[int(np.abs(arrivals - when).argmin())], person.pose.position
        frame.people[person.id] = compose(frame.laser, (place.x, place.y, 0.0))[:2]
    return frames


def score_bag(frames: list[Frame]) -> dict[str, float]:
    """A ghost is a track that enters the labelled sector and is never near a label."""
    perception = Perception(SensingSettings(), Settings(footprint=WHEELCHAIR))
    paths = defaultdict(list)
    for frame in frames:
        for who, place in frame.people.items():
            paths[who].append(place)
    walkers = {who for who, path in paths.items() if math.dist(path[0], path[-1]) > 1}
    labels, ids, in_sector, matched = [], set(), set(), set()
    for frame in frames:
        perception.observe(frame.time, frame.laser, frame.robot, *frame.scan)
        tracks = perception.tracks(frame.time)
        bearings = np.arctan2(tracks[:, 1] - frame.laser[1], tracks[:, 0] - frame.laser[0])
        bearings = np.degrees(wrapped(bearings - frame.laser[2]))
        ids |= set(tracks[:, 7])
        in_sector |= set(tracks[(bearings >= SECTOR[0]) & (bearings <= SECTOR[1]), 7])
        for who, place in frame.people.items():
            near = cdist([place], tracks[:, :2])[0] <= MATCH
            matched |= set(tracks[near, 7])
            echo = (cdist([place], perception.echoes()) <= MATCH).any()
            labels.append((who in walkers, near.any(), near.any() or echo))
    minutes = (frames[-1].time - frames[0].time) / 60
    figures = {
        "ghosts a minute": len(in_sector - matched) / minutes,
        "unlabelled tracks a minute, all round": len(ids - matched) / minutes,
    }
    if labels:
        walking, tracked, covered = np.transpose(labels)
        figures |= {
            "labels": len(labels),
            "recall": tracked.mean(),
            "walkers' labels": walking.sum(),
            "their recall": tracked[walking].mean(),
            "in tracks or echoes": covered.mean(),
        }
    return figures


def score_recording(path: Path, legs: bool, seconds: float = 60.0) -> dict[str, float]:
    """The robot circles among the people at 0.8 m/s, and its pose wanders by 0.02 m.

    A person counts once within 5 m, faster than 0.4 m/s, and hit by rays in three scans running.
    """
    people = read_tracks(path)
    places = np.concatenate(people)[:, 1:]
    middle, corner = complex(*np.median(places, axis=0)), places.min(axis=0) - 4
    width, height = np.ceil((places.max(axis=0) + 4 - corner) * 10).astype(int)
    cells = np.pad(np.zeros((height, width), np.int8), 1, constant_values=100)
    grid, settings = OccupancyMap(cells, 0.1, (corner[0], corner[1], 0.0)), Settings()
    world, crowd = World(grid), Recording(people, min(track[0, 0] for track in people), legs=legs)
    world.add(crowd)
    laser, localizer, random = Laser(), Localizer(noise=0.02), np.random.default_rng(0)
    robot = SimulatedRobot(world, settings, (middle.real, middle.imag), sensors=[laser])
    perception = Perception(SensingSettings(), settings)
    perception.set_map(grid)
    streaks: dict[int, int] = {}
    errors, spent, wanted, rows, stray = [], [], 0, 0, 0
    for _ in range(round(seconds / laser.period)):
        world.advance(laser.period)
        place = middle + cmath.rect(3.0, world.time * 0.8 / 3)
        robot.place((place.real, place.imag, world.time * 0.8 / 3 + math.pi / 2))
        reading = localizer.read(world.time, robot.pose, random)
        assert reading
        angles, ranges = robot.scan()
        start = time.thread_time()
        perception.observe(world.time, reading[0], reading[0], angles, ranges, 0.05, 8.0)
        spent.append(time.thread_time() - start)
        tracks, truth = perception.tracks(world.time), world.people
        hits = place + np.minimum(np.abs(ranges), 99) * np.exp(1j * (angles + robot.pose[2]))
        lit = (np.abs(hits[:, None] - crowd.positions) < 0.3).sum(axis=0) >= 2
        streaks = {who: streaks.get(who, 0) + 1 for who in crowd.ids[lit].tolist()}
        distances = cdist(truth[:, :2], tracks[:, :2])
        rows, stray = rows + len(tracks), stray + (distances.min(axis=0, initial=9) > MATCH).sum()
        for who, person, apart in zip(crowd.ids.tolist(), truth, distances, strict=True):
            near = abs(complex(*person[:2]) - place) < 5 and math.hypot(*person[2:4]) > 0.4
            if near and streaks.get(who, 0) >= 3:
                wanted += 1
                if apart.min(initial=9) <= MATCH:
                    errors.append(
                        (apart.min(), math.dist(tracks[apart.argmin(), 2:4], person[2:4]))
                    )
    position, velocity = np.transpose(errors)
    return {
        "recall": len(errors) / wanted,
        "position m": float(np.median(position)),
        "velocity m/s": float(np.median(velocity)),
        "its 95th percentile": float(np.percentile(velocity, 95)),
        "stray tracks": stray / rows,
        "scans that changed marks": perception.marks_version / len(spent),
        "ms a scan": 1e3 * float(np.median(spent)),
    }


def show(name: str, figures: dict[str, float]) -> None:
    print(f"{name}: " + ", ".join(f"{key} {value:.3g}" for key, value in figures.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    Perception.warm_up()
    frames = read_bag(folder / f"{BAG}.zip")
    half = len(frames) // 2
    for name, part in ("first half", frames[:half]), ("second half", frames[half:]):
        show(f"bag, {name}", score_bag(part))
    for path in sorted(folder.glob("*.txt")):
        for legs in (False, True):
            show(f"{path.stem}, {'legs' if legs else 'bodies'}", score_recording(path, legs))


if __name__ == "__main__":
    main()
