"""What Nav2's global costmap publishes: its costs, the footprint and the speed limit."""

import array
import math
from collections.abc import Callable
from concurrent.futures import wait
from time import monotonic
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from geometry_msgs.msg import Point32, PolygonStamped
from map_msgs.msg import OccupancyGridUpdate
from nav_msgs.msg import OccupancyGrid
from numpy.typing import NDArray

from rtdp_planner.errors import PlannerError
from rtdp_planner.mapping.occupancy import Box, OccupancyMap
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.ros.clock import header
from rtdp_planner.ros.convert import grid_message, pose_message
from rtdp_planner.ros.nav2.costs import OCCUPANCY, cell_costs, outline_of
from rtdp_planner.ros.topics import LATCHED, STREAM

if TYPE_CHECKING:
    from rtdp_planner.ros.node import PlannerNode

T = TypeVar("T")
Costs = NDArray[np.uint8]

_PATIENCE = 1.0  # seconds that the display thread waits for the planning thread
_RECHECK = 5.0  # seconds; obstacles also leave the planner's memory with age


def snapshot(terrain: Terrain) -> tuple[OccupancyMap, Costs]:
    """The grid, for its geometry, and every cell's cost."""
    return terrain.grid, cell_costs(terrain, terrain.grid.box)


def fill_costmap(message: Any, node: "PlannerNode", grid: OccupancyMap, costs: Costs) -> Any:
    """Make a `nav2_msgs/Costmap` of a snapshot."""
    message.header, facts = header(node, node.navigator.options.map_frame), message.metadata
    facts.map_load_time = facts.update_time = message.header.stamp
    facts.layer, facts.resolution, facts.origin = (
        "master",
        grid.resolution,
        pose_message(grid.origin),
    )
    facts.size_y, facts.size_x = costs.shape
    message.data = array.array("B", costs.tobytes())
    return message


class CostmapTopics:
    """Runs on the display thread, and builds only what someone listens to."""

    def __init__(self, node: "PlannerNode", messages: ModuleType) -> None:
        self._node, self._messages = node, messages
        advertise = node.display.advertise
        self._grid = advertise(OccupancyGrid, "global_costmap/costmap")
        self._raw = advertise(messages.Costmap, "global_costmap/costmap_raw")
        self._grid_patches = advertise(
            OccupancyGridUpdate, "global_costmap/costmap_updates", LATCHED
        )
        self._raw_patches = hasattr(messages, "CostmapUpdate") and advertise(
            messages.CostmapUpdate, "global_costmap/costmap_raw_updates", LATCHED
        )
        self._footprint = advertise(PolygonStamped, "global_costmap/published_footprint", STREAM)
        self._speed_limit = advertise(messages.SpeedLimit, "speed_limit", STREAM)
        self._sent: tuple[object, Costs] | None = None
        self._listeners, self._version, self._checked_at = (0, 0), -1, -math.inf
        self._limit_sent: tuple[float, bool, int] | None = None

    def publish(self) -> None:
        if self._node.active and self._node.navigator.options.replace_planner_server:
            self._publish_footprint()
            self._publish_speed_limit()
            self._publish_costs()

    def _ask(self, question: Callable[[Terrain], T]) -> T | None:
        """None while the planner is busy or has no map."""
        with self._node.lock:
            job = self._node.navigator.call(lambda planner: question(planner.terrain))
        if not wait([job], _PATIENCE).done:
            job.cancel()
            return None
        return None if isinstance(job.exception(), PlannerError) else job.result()

    def _publish_footprint(self) -> None:
        """In the robot's frame, where it holds at any time."""
        if self._footprint.get_subscription_count():
            navigator = self._node.navigator
            message = PolygonStamped(header=header(self._node, navigator.options.base_frame))
            message.polygon.points = [Point32(x=x, y=y) for x, y in outline_of(navigator.settings)]
            self._footprint.publish(message)

    def _publish_speed_limit(self) -> None:
        """For Nav2's controller, to which 0 means no limit."""
        navigator = self._node.navigator
        settings, options, pose = navigator.settings, navigator.options, navigator.pose
        has_mask = bool(settings.speed_mask or options.speed_topic)
        if not (pose and (has_mask or self._limit_sent)):
            return
        limit = self._ask(lambda terrain: terrain.speed_limit(*pose[:2])) if has_mask else math.inf
        if limit is None:
            return
        percent = settings.speed_mask_type == "percent"
        limit = 0.0 if limit == math.inf else limit * (100 / settings.max_speed if percent else 1)
        news = limit, percent, self._speed_limit.get_subscription_count()
        if news != self._limit_sent:
            self._limit_sent, stamp = news, header(self._node, options.map_frame)
            message = self._messages.SpeedLimit(header=stamp, percentage=percent, speed_limit=limit)
            self._speed_limit.publish(message)

    def _publish_costs(self) -> None:
        navigator, age = self._node.navigator, monotonic() - self._checked_at
        listeners = self._grid.get_subscription_count(), self._raw.get_subscription_count()
        if listeners != self._listeners:
            self._listeners, self._sent = listeners, None
        version, options = navigator.world_version, navigator.options
        is_due = age >= (1 / options.display_rate if version != self._version else _RECHECK)
        if not any(listeners) or not (is_due or self._sent is None):
            return
        if (answer := self._ask(snapshot)) is None:
            return
        (grid, costs), last = answer, self._sent
        self._sent, self._version, self._checked_at = (grid.geometry, costs), version, monotonic()
        is_same_grid = last is not None and last[0] == grid.geometry
        box = Box.of(last[1] != costs) if last and is_same_grid else grid.box
        if box is None:
            return
        stamp = header(self._node, options.map_frame)
        patched = is_same_grid and not options.always_send_full_costmap
        corner, (height, width) = {"x": box.column0, "y": box.row0}, box.shape
        if patched:
            data = array.array("b", OCCUPANCY.take(costs[box.slices]).tobytes())
            patch = OccupancyGridUpdate(
                header=stamp, **corner, width=width, height=height, data=data
            )
            self._grid_patches.publish(patch)
        elif listeners[0]:
            self._grid.publish(grid_message(stamp, grid, OCCUPANCY.take(costs)))
        if patched and self._raw_patches:
            data = array.array("B", costs[box.slices].tobytes())
            size = {"size_x": width, "size_y": height}
            self._raw_patches.publish(
                self._messages.CostmapUpdate(header=stamp, **corner, **size, data=data)
            )
        elif listeners[1]:
            self._raw.publish(fill_costmap(self._messages.Costmap(), self._node, grid, costs))
