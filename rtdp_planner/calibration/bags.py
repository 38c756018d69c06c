"""A rosbag2 or a ROS 1 bag, read without ROS, and the commands and localised poses in it."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from rtdp_planner.calibration.observer import Timed
from rtdp_planner.calibration.transforms import Transforms, yaw_of
from rtdp_planner.errors import InputError, MissingDependencyError
from rtdp_planner.geometry import Pose
from rtdp_planner.mapping.messages import seconds

try:
    from rosbags.highlevel import AnyReader
    from rosbags.rosbag2 import Reader
    from rosbags.typesys import Stores, get_typestore
except ImportError as error:
    raise MissingDependencyError(
        f"reading a bag needs rosbags ({error}); install it with: python3 -m pip install rosbags"
    ) from error

_VELOCITIES = ("geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped")
_ACTION, TF = "std_msgs/msg/String", ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
POSES = (
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    "nav_msgs/msg/Odometry",
)
_NOT_THE_ROBOT = ("goal_pose", "goal_update", "initialpose", "next_pose", "_static", "/goal")
_SAME_CLOCK = 1.0  # seconds between a stamp and the recorder's time
_log = logging.getLogger(__name__)


class BagError(InputError):
    """A bag is unreadable, or lacks what is needed."""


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
    with Bag(path, frames, on_message) as bag:
        commands = bag.named(commands, (*_VELOCITIES, _ACTION)) or _command_topic(bag)
        told = [(time, _command(item)) for _, time, item in bag.read(commands)]
        others = {name.rpartition("/")[0] for name in bag.of_type(_VELOCITIES)}
        others = {f"{name}/" for name in others if not commands.startswith(f"{name}/")}
        topic, frame = bag.pose_topic(poses, tuple(others))
        if not (localised := frame in (frames.map, "")):
            _log.warning("%s is in %r, not the map frame; no mask is made", topic, frame)
        found = sorted(bag.poses(topic), key=lambda entry: entry[0])
        return Log(commands, told, topic, found, localised)


def _command_topic(bag: "Bag") -> str:
    velocities = bag.of_type(_VELOCITIES)
    found = (
        [name for name in velocities if name.endswith("/cmd_vel")]
        or velocities
        or [name for name in bag.of_type((_ACTION,)) if name.endswith("/action")]
    )
    if not found:
        raise bag.lacks("no commands", "record cmd_vel, or the planner's action topic")
    if len(found) > 1 and "/cmd_vel" not in found:
        raise BagError(f"commands are on {' and '.join(found)}; choose one with --commands")
    return "/cmd_vel" if len(found) > 1 else found[0]


class Bag(ExitStack):
    """An open bag. Messages are read as they are asked for, and none is kept."""

    def __init__(
        self, path: str | os.PathLike[str], frames: Frames, on_message: Callable[[], object] = tuple
    ) -> None:
        super().__init__()
        bag = Path(os.path.expanduser(path))
        self.path = bag = bag.parent if bag.name == "metadata.yaml" else bag
        self.frames, self._on_message = frames, on_message
        if not bag.exists():
            raise BagError(f"there is no bag {bag}; give the folder that 'ros2 bag record' made")
        with self._reading():
            is_ros1 = bag.suffix == ".bag" and bag.is_file()
            reader: Any = self.enter_context(AnyReader([bag]) if is_ros1 else Reader(bag))
            # These messages are the same in every distribution, and Humble's bags define none.
            self._decode = (
                reader.deserialize if is_ros1 else get_typestore(Stores.ROS2_HUMBLE).deserialize_cdr
            )
            # A ROS 1 bag keeps a topic's name as it was typed, with or without the slash.
            self._topics = {
                "/" + name.lstrip("/"): info
                for name, info in reader.topics.items()
                if info.msgcount
            }
            self._reader, self.start, self.end = (
                reader,
                reader.start_time / 1e9,
                reader.end_time / 1e9,
            )

    def read(self, *topics: str) -> Iterator[tuple[str, float, Any]]:
        """Each message with its topic and the recorder's time, in that time's order."""
        connections = [each for topic in topics for each in self._topics[topic].connections]
        with self._reading():
            for connection, time, data in self._reader.messages(connections) if topics else ():
                self._on_message()
                message = self._decode(data, connection.msgtype)
                yield "/" + connection.topic.lstrip("/"), time * 1e-9, message

    def named(self, name: str, kinds: tuple[str, ...]) -> str:
        """The topic that a user has named, if any, which must have one of these types."""
        topic = name and "/" + name.lstrip("/")
        if topic and topic not in self.of_type(kinds):
            wanted = ", ".join(kind.rpartition("/")[2] for kind in kinds)
            raise self.lacks(f"no usable messages on {topic}", f"name a topic of type {wanted}")
        return topic

    def of_type(self, kinds: tuple[str, ...]) -> list[str]:
        """The busiest first."""
        names = [name for name, info in self._topics.items() if info.msgtype in kinds]
        return sorted(names, key=lambda name: -self._topics[name].msgcount)

    def pose_topic(self, name: str, not_under: tuple[str, ...] = ()) -> tuple[str, str]:
        """The named topic, or else TF or a pose topic that is in the map frame, and its frame."""
        named = self.named(name, (*POSES, *TF))
        for topic in [named] if named else (*self.of_type(TF), *self.of_type(POSES)):
            if not named and (topic.endswith(_NOT_THE_ROBOT) or topic.startswith(not_under)):
                continue
            if topic not in self.of_type(TF):
                frame = next(self.read(topic))[2].header.frame_id.lstrip("/")
                if named or frame in (self.frames.map, ""):
                    return topic, frame
            elif next(self.poses(topic), None):
                return topic, self.frames.map
        raise self.lacks(
            f"no poses of {self.frames.base!r} in the frame {self.frames.map!r}",
            "record /tf and /tf_static, or the localiser's pose; or set map_frame and base_frame, "
            "or name a topic with --poses",
        )

    def transforms(self, topic: str) -> Transforms:
        """The fixed links that go with a TF topic."""
        tree = Transforms()
        if f"{topic}_static" in self.of_type(TF):
            for *_, message in self.read(f"{topic}_static"):
                tree.add(message, moving=False)
        return tree

    def poses(self, topic: str) -> Iterator[Timed]:
        tree = self.transforms(topic)
        found = (self.pose_in(message, time, tree) for _, time, message in self.read(topic))
        return filter(None, found)

    def pose_in(self, message: Any, time: float, tree: Transforms) -> Timed | None:
        """The robot's pose, if a message gives a new one. TF is added to the tree."""
        if not hasattr(message, "transforms"):
            return measured(time, message.header), stamped_pose(message)
        items = tree.add(message)
        found = tree.pose(self.frames.map, self.frames.base)
        if found is None or found[1] not in items:
            return None
        return measured(time, items[found[1]].header), found[0]

    def lacks(self, what: str, remedy: str) -> BagError:
        topics = ", ".join(sorted(self._topics)[:30]) or "no messages"
        return BagError(f"the bag has {what}; {remedy}. It holds {topics}")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # SQLite, the decompressors and CDR each have their own errors.
            raise BagError(
                f"{self.path} is not a readable bag ({error}); give a rosbag2 folder, or an .mcap, "
                ".db3 or .bag file. After a crash, try 'ros2 bag reindex' or 'rosbag reindex'"
            ) from error


def _command(message: Any) -> Any:
    if hasattr(message, "data"):
        return message.data
    twist = getattr(message, "twist", message)
    return twist.linear.x, twist.linear.y, twist.angular.z


def stamped_pose(message: Any) -> Pose:
    pose = getattr(message.pose, "pose", message.pose)
    return pose.position.x, pose.position.y, yaw_of(pose.orientation)


def measured(recorded: float, header: Any) -> float:
    """A message's stamp, if it is on the recorder's clock, and otherwise the time it came."""
    stamp = seconds(header.stamp)
    return stamp if stamp and abs(stamp - recorded) < _SAME_CLOCK else recorded
