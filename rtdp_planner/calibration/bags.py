"""The commands and the localised poses in a rosbag2 or a ROS 1 bag, read without ROS."""

import cmath
import logging
import math
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from rtdp_planner.calibration.observer import Timed
from rtdp_planner.errors import InputError, MissingDependencyError, PlannerError, PoseError
from rtdp_planner.geometry import quaternion_yaw

try:
    from rosbags.highlevel import AnyReader
    from rosbags.rosbag2 import Reader
    from rosbags.typesys import Stores, get_typestore
except ImportError as error:
    raise MissingDependencyError(
        f"reading a bag needs rosbags ({error}); install it with: python3 -m pip install rosbags"
    ) from error

_VELOCITIES = ("geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped")
_ACTION, _TF = "std_msgs/msg/String", ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
_POSES = (
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    "nav_msgs/msg/Odometry",
)
_NOT_THE_ROBOT = ("goal_pose", "goal_update", "initialpose", "next_pose")
_SAME_CLOCK = 1.0  # seconds between a stamp and the recorder's time
_log = logging.getLogger(__name__)


class BagError(InputError):
    """A bag is unreadable, or lacks what calibration needs."""


class Frames(NamedTuple):
    map: str = "map"
    base: str = "base_link"


class Log(NamedTuple):
    """Commands and poses, each in order of time."""

    command_topic: str
    commands: list[Timed]
    pose_topic: str
    poses: list[Timed]
    localised: bool
    """The poses are in the map frame."""


def read_log(
    path: str | os.PathLike[str],
    frames: Frames,
    commands: str = "",
    poses: str = "",
    on_message: Callable[[], object] = tuple,
) -> Log:
    """Topics that are not named are chosen by type, name and frame."""
    bag = Path(os.path.expanduser(path))
    bag = bag.parent if bag.name == "metadata.yaml" else bag
    if not bag.exists():
        raise BagError(f"there is no bag {bag}; give the folder that 'ros2 bag record' made")
    try:
        if bag.suffix == ".bag" and bag.is_file():
            with AnyReader([bag]) as old:
                return _Bag(old, old.deserialize, frames, on_message).log(commands, poses)
        # These messages are the same in every distribution, and Humble's bags do not define them.
        decode = get_typestore(Stores.ROS2_HUMBLE).deserialize_cdr
        with Reader(bag) as reader:
            return _Bag(reader, decode, frames, on_message).log(commands, poses)
    except PlannerError:
        raise
    except Exception as error:  # SQLite, the decompressors and CDR each have errors of their own.
        raise BagError(
            f"{bag} is not a readable bag ({error}); give a rosbag2 folder, or an .mcap, .db3 or "
            ".bag file. After a crash, try 'ros2 bag reindex' or 'rosbag reindex'"
        ) from error


class _Bag:
    def __init__(
        self,
        reader: Any,
        decode: Callable[..., Any],
        frames: Frames,
        on_message: Callable[[], object],
    ) -> None:
        self._reader, self._decode, self._frames = reader, decode, frames
        self._on_message = on_message
        # A ROS 1 bag keeps a topic's name as it was typed, with or without the slash.
        self._topics = {
            "/" + name.lstrip("/"): info for name, info in reader.topics.items() if info.msgcount
        }

    def log(self, command_topic: str, pose_topic: str) -> Log:
        command_topic = self._named(command_topic, (*_VELOCITIES, _ACTION)) or self._command_topic()
        commands = [(time, _command(item)) for time, item in self._read(command_topic)]
        named = self._named(pose_topic, (*_POSES, *_TF))
        for topic in [named] if named else self._pose_topics(command_topic):
            frame, poses = self._poses(topic)
            localised = frame in (self._frames.map, "")
            if poses and (localised or named):
                if not localised:
                    _log.warning("%s is in %r, not the map frame; no mask is made", topic, frame)
                poses.sort(key=lambda entry: entry[0])
                return Log(command_topic, commands, topic, poses, localised)
        raise self._lacks(
            f"no poses of {self._frames.base!r} in the frame {self._frames.map!r}",
            "record /tf and /tf_static, or the localiser's pose; or set map_frame and base_frame, "
            "or name a topic with --poses",
        )

    def _named(self, name: str, kinds: tuple[str, ...]) -> str:
        topic = name and "/" + name.lstrip("/")
        if topic and topic not in self._of_type(kinds):
            wanted = ", ".join(kind.rpartition("/")[2] for kind in kinds)
            raise self._lacks(f"no usable messages on {topic}", f"name a topic of type {wanted}")
        return topic

    def _of_type(self, kinds: tuple[str, ...]) -> list[str]:
        """The busiest first."""
        names = [name for name, info in self._topics.items() if info.msgtype in kinds]
        return sorted(names, key=lambda name: -self._topics[name].msgcount)

    def _command_topic(self) -> str:
        velocities = self._of_type(_VELOCITIES)
        found = (
            [name for name in velocities if name.endswith("/cmd_vel")]
            or velocities
            or [name for name in self._of_type((_ACTION,)) if name.endswith("/action")]
        )
        if not found:
            raise self._lacks("no commands", "record cmd_vel, or the planner's action topic")
        if len(found) > 1 and "/cmd_vel" not in found:
            raise BagError(f"commands are on {' and '.join(found)}; choose one with --commands")
        return "/cmd_vel" if len(found) > 1 else found[0]

    def _pose_topics(self, command_topic: str) -> list[str]:
        """TF, and then the pose topics, but none from beside another robot's commands."""
        others = {name.rpartition("/")[0] for name in self._of_type(_VELOCITIES)}
        others = {f"{name}/" for name in others if not command_topic.startswith(f"{name}/")}
        return [
            name
            for name in (*self._of_type(_TF), *self._of_type(_POSES))
            if not name.endswith((*_NOT_THE_ROBOT, "_static"))
            and not name.startswith(tuple(others))
        ]

    def _poses(self, topic: str) -> tuple[str, list[Timed]]:
        """A topic's frame, and its poses."""
        if self._topics[topic].msgtype in _TF:
            return self._frames.map, list(self._transformed(topic))
        frame, poses = "", []
        for time, item in self._read(topic):
            frame, pose = item.header.frame_id.lstrip("/"), getattr(item.pose, "pose", item.pose)
            place = pose.position.x, pose.position.y, _yaw(pose.orientation)
            poses.append((_measured(time, item.header), place))
        return frame, poses

    def _transformed(self, topic: str) -> Iterator[Timed]:
        """The base in the map frame, each time that the link nearest it moves."""
        links: dict[str, tuple[str, complex, float]] = {}
        moving: set[str] = set()

        def take(message: Any) -> dict[str, Any]:
            items = {item.child_frame_id.lstrip("/"): item for item in message.transforms}
            for child, item in items.items():
                shift, yaw = item.transform.translation, _yaw(item.transform.rotation)
                links[child] = item.header.frame_id.lstrip("/"), complex(shift.x, shift.y), yaw
            return items

        if f"{topic}_static" in self._of_type(_TF):
            for _, message in self._read(f"{topic}_static"):
                take(message)
        for time, message in self._read(topic):
            moving.update(items := take(message))
            frame, place, yaw, nearest = self._frames.base, 0j, 0.0, ""
            for _ in links:
                if frame == self._frames.map or frame not in links:
                    break
                nearest = nearest or (frame if frame in moving else "")
                frame, shift, turn = links[frame]
                place, yaw = shift + place * cmath.rect(1.0, turn), yaw + turn
            if frame == self._frames.map and nearest in items:
                yield _measured(time, items[nearest].header), (place.real, place.imag, yaw)

    def _read(self, topic: str) -> Iterator[tuple[float, Any]]:
        for connection, time, data in self._reader.messages(self._topics[topic].connections):
            self._on_message()
            yield time * 1e-9, self._decode(data, connection.msgtype)

    def _lacks(self, what: str, remedy: str) -> BagError:
        topics = ", ".join(sorted(self._topics)[:30]) or "no messages"
        return BagError(f"the bag has {what}; {remedy}. It holds {topics}")


def _command(message: Any) -> Any:
    if hasattr(message, "data"):
        return message.data
    twist = getattr(message, "twist", message)
    return twist.linear.x, twist.linear.y, twist.angular.z


def _measured(recorded: float, header: Any) -> float:
    """A pose's stamp, if it is on the clock that times the commands, which is the recorder's."""
    stamp = header.stamp.sec + header.stamp.nanosec * 1e-9
    return stamp if stamp and abs(stamp - recorded) < _SAME_CLOCK else recorded


def _yaw(quaternion: Any) -> float:
    """NaN for an invalid quaternion, so that the pose is left out."""
    try:
        return quaternion_yaw(quaternion)
    except PoseError:
        return math.nan
