"""The map, the costmap and the masks, from files and from topics."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from nav_msgs.msg import OccupancyGrid

from rtdp_planner.errors import InputError, MapError
from rtdp_planner.geometry import wrapped
from rtdp_planner.mapping.files import load_map
from rtdp_planner.mapping.mask_files import load_mask
from rtdp_planner.mapping.masks import MASKS
from rtdp_planner.mapping.messages import read_cells, read_grid
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.ros import topics
from rtdp_planner.ros.clock import now
from rtdp_planner.ros.topics import Feed
from rtdp_planner.settings.node import NodeSettings
from rtdp_planner.settings.planning import Settings

if TYPE_CHECKING:
    from rtdp_planner.ros.node import PlannerNode

try:
    from map_msgs.msg import OccupancyGridUpdate
except ImportError:
    OccupancyGridUpdate = None

_PROFILES = (topics.LATCHED, topics.NEWEST, topics.NEWEST_LOSSY)
_LEAST_YAW = 1e-6  # radians; less is rounding in a quaternion


class Source(NamedTuple):
    """Where a grid comes from. For a file, also what it held, or why it cannot be used."""

    topic: str = ""
    path: str = ""
    basis: object = None
    """The parameters with which the file was read."""
    grid: OccupancyMap | None = None
    """None for a mask file that the navigator can read as it is."""
    fault: str = ""


class Grids:
    """A grid that is refused leaves the last good one in place."""

    def __init__(self, node: "PlannerNode") -> None:
        self._node, self._navigator = node, node.navigator
        self._sources: dict[str, Source] = {}
        self._origin_yaw = ""
        self.accepted: set[str] = set()
        self._turned: dict[str, OccupancyGrid] = {}
        """The last message on each topic whose origin has a yaw, in case `origin_yaw` changes."""

    @property
    def fault(self) -> str:
        """What is wrong with the files that were named at start-up."""
        return "; ".join(source.fault for source in self._sources.values() if source.fault)

    def read_files(self, options: NodeSettings, settings: Settings) -> dict[str, Source]:
        """Needs no lock, and changes nothing. A new file that cannot be used is an `InputError`."""
        wanted = {"map": ("" if options.map else "map", options.map), "costmap": ("costmap", "")}
        for name in MASKS:
            topic = getattr(options, f"{name}_topic")
            wanted[name] = topic, "" if topic else getattr(settings, f"{name}_mask")
        sources = {}
        for name, (topic, path) in wanted.items():
            source = Source(topic, path, path and options.origin_yaw)
            old = self._sources.get(name)
            if old and old[:3] == source[:3] and not old.fault:
                source = old
            elif path:
                try:
                    source = source._replace(grid=_read_file(name, path, options, settings))
                except InputError as error:
                    if old and not (old.fault and old.path == path):
                        raise
                    source = source._replace(fault=str(error))
            sources[name] = source
        return sources

    @staticmethod
    def mask_files(sources: dict[str, Source]) -> dict[str, str]:
        """The navigator's mask parameters: the files that it is to read itself."""
        masks = {f"{name}_mask": sources[name] for name in MASKS}
        return {key: "" if mask.grid or mask.fault else mask.path for key, mask in masks.items()}

    def configure(self, options: NodeSettings, sources: dict[str, Source]) -> dict[str, Feed]:
        """Use what `read_files` gave. Returns what to listen to."""
        before, self._sources = self._sources, sources
        for name, source in sources.items():
            if source is not before.get(name):
                self._turned.pop(name, None)
                (self.accepted.add if source.grid else self.accepted.discard)(name)
                self._navigator.set_fault(name, "")
                self._navigator.set_grid(now(self._node), name, source.grid)
        if options.origin_yaw != self._origin_yaw:
            self._origin_yaw = options.origin_yaw
            for name, message in list(self._turned.items()):
                try:
                    self.take(name, message)
                except InputError as error:
                    self._node.refuse(f"{sources[name].topic}: {error}")
        feeds = {
            name: Feed(source.topic, OccupancyGrid, _PROFILES, partial(self.take, name))
            for name, source in sources.items()
            if source.topic
        }
        for name in ("map", "costmap") if OccupancyGridUpdate else ():
            # Patches follow their grid's topic wherever that is remapped to, as in Nav2 and RViz.
            resolve, plain = self._node.resolve_topic_name, f"{name}_updates"
            remapped = resolve(plain) != resolve(plain, only_expand=True)
            topic = plain if remapped else resolve(name) + "_updates"
            callback = partial(self._on_patch, name)
            feeds[plain] = Feed(topic, OccupancyGridUpdate, (topics.EVERY,), callback)
        return feeds

    def take(self, name: str, message: OccupancyGrid) -> None:
        """Hand a grid to the navigator, or raise an `InputError`."""
        options, frame = self._navigator.options, message.header.frame_id
        try:
            grid = read_grid(message)
            if name == "map" and frame.lstrip("/") not in ("", options.map_frame):
                raise MapError(
                    f"the map is in frame {frame!r}, not {options.map_frame!r}; set map_frame"
                )
            self._turned.pop(name, None)
            if name != "costmap" and _has_yaw(grid):
                self._turned[name] = message
                grid = _oriented(name, grid, options)
            with self._node.lock:
                origin = self._node.frames.to_map(frame, grid.origin)
            grid = grid if origin == grid.origin else replace(grid, origin=origin)
            self._navigator.set_grid(now(self._node), name, grid, self._node.lock)
            with self._node.lock:
                self._navigator.set_fault(name, "")
                self.accepted.add(name)
        except InputError as error:
            if name not in self.accepted and name != "costmap":
                with self._node.lock:
                    self._navigator.set_fault(name, f"{_noun(name)} was refused: {error}")
            raise

    def _on_patch(self, name: str, message: Any) -> None:
        data = read_cells(message.width, message.height, message.data)
        with self._node.lock:
            self._navigator.patch_grid(now(self._node), name, message.y, message.x, data)


def _read_file(
    name: str, path: str, options: NodeSettings, settings: Settings
) -> OccupancyMap | None:
    grid = load_mask(name, path, settings) if name in MASKS else load_map(path)
    oriented = _oriented(name, grid, options) if _has_yaw(grid) else grid
    return None if name in MASKS and oriented is grid else oriented


def _has_yaw(grid: OccupancyMap) -> bool:
    return abs(wrapped(grid.origin[2])) > _LEAST_YAW


def _oriented(name: str, grid: OccupancyMap, options: NodeSettings) -> OccupancyMap:
    """A grid whose origin has a yaw, as `origin_yaw` says to take it."""
    x, y, yaw = grid.origin
    if options.origin_yaw == "none":
        raise MapError(
            f"the origin of {_noun(name)} has a yaw of {yaw:.3g} rad, which RViz applies and AMCL "
            "ignores; set origin_yaw to apply or ignore, as your localiser does"
        )
    return replace(grid, origin=(x, y, 0.0)) if options.origin_yaw == "ignore" else grid


def _noun(name: str) -> str:
    return f"the {name} mask" if name in MASKS else f"the {name}"
