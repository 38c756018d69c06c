"""is_path_valid, and the global costmap's services."""

import array
import math
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from rtdp_planner.errors import InputError, PlannerError
from rtdp_planner.mapping.messages import read_pose
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.ros.nav2.costmap_topics import fill_costmap, snapshot
from rtdp_planner.ros.nav2.costs import INSCRIBED, LETHAL, UNKNOWN, outline_of, pose_costs
from rtdp_planner.ros.nav2.messages import fill
from rtdp_planner.ros.nav2.servers import outcome
from rtdp_planner.settings.footprint import Corners, parse_footprint

if TYPE_CHECKING:
    from rtdp_planner.ros.node import PlannerNode

T = TypeVar("T")


class CostmapServices:
    """A request that cannot be served is logged, and its reply says so where it has the field."""

    def __init__(self, node: "PlannerNode", services: ModuleType) -> None:
        self._node = node
        table: list[tuple[str, str, Callable[[Any, Any], Any]]] = [
            ("IsPathValid", "is_path_valid", self._check_path),
            ("GetCostmap", "global_costmap/get_costmap", self._get_costmap),
            ("GetCost", _name("get_cost"), self._get_cost),
            ("GetCosts", _name("get_cost"), self._get_costs),
            ("ClearEntireCostmap", _name("clear_entirely"), self._clear),
            ("ClearCostmapAroundRobot", _name("clear_around"), self._clear),
            ("ClearCostmapAroundPose", _name("clear_around_pose"), self._clear),
            ("ClearCostmapExceptRegion", _name("clear_except"), partial(self._clear, outside=True)),
        ]
        self._services = [
            node.create_service(getattr(services, kind), name, partial(self._reply, name, handler))
            for kind, name, handler in table
            if hasattr(services, kind)
        ]

    def close(self) -> None:
        for service in self._services:
            self._node.destroy_service(service)

    async def _reply(self, name: str, handler: Any, request: Any, response: Any) -> Any:
        fill(response, success=True)
        try:
            await handler(request, response)
        except PlannerError as error:
            self._node.refuse(f"{name}: {error}")
            fill(response, success=False, cost=-1.0)
        return response

    async def _ask(self, question: Callable[[Terrain], T]) -> T:
        with self._node.lock:
            job = self._node.navigator.call(lambda planner: question(planner.terrain))
        return await outcome(self._node, job)

    def _corners(self, wanted: bool = True) -> Corners:
        """The body's outline, if that is wanted; a disc's too."""
        return outline_of(self._node.navigator.settings) if wanted else ()

    async def _check_path(self, request: Any, response: Any) -> None:
        node, path = self._node, request.path
        if not path.poses:
            raise InputError("the path is empty; give at least one pose")
        with node.lock:
            robot, frame = node.locate(), node.navigator.options.map_frame
        if path.header.frame_id not in ("", frame):
            raise InputError(f"the path is in the frame {path.header.frame_id!r}; use {frame!r}")
        corners = parse_footprint(getattr(request, "footprint", ""))
        corners = corners or self._corners(bool(node.navigator.settings.corners))
        poses = np.array([(p.pose.position.x, p.pose.position.y, 0.0) for p in path.poses])
        if corners:
            poses[:, 2] = [read_pose(p.pose.position, p.pose.orientation)[2] for p in path.poses]
        # What the robot has passed no longer counts.
        first = int(np.nan_to_num(np.hypot(*(poses - robot)[:, :2].T), nan=math.inf).argmin())
        ahead = poses[first:]
        if (reach := getattr(request, "max_lookahead_distance", 0.0)) > 0:
            metres = np.hypot(*np.diff(ahead[:, :2], axis=0).T).cumsum()
            ahead = ahead[: 1 + np.count_nonzero(~(metres > reach))]
        unknown = LETHAL if getattr(request, "consider_unknown_as_obstacle", False) else 0
        costs = await self._ask(lambda terrain: pose_costs(terrain, ahead, corners, unknown))
        limit = min(getattr(request, "max_cost", LETHAL), LETHAL if corners else INSCRIBED)
        invalid = (first + np.flatnonzero((costs < 0) | (costs >= limit))).tolist()
        only_first = getattr(request, "stop_at_first_collision", True)
        response.is_valid = not invalid
        response.invalid_pose_indices = invalid[:1] if only_first else invalid

    async def _get_costmap(self, _: Any, response: Any) -> None:
        fill_costmap(response.map, self._node, *await self._ask(snapshot))

    async def _get_cost(self, request: Any, response: Any) -> None:
        poses = np.array([(request.x, request.y, request.theta)])
        corners = self._corners(request.use_footprint)
        (cost,) = await self._ask(lambda terrain: pose_costs(terrain, poses, corners))
        response.cost = float(LETHAL if cost < 0 and corners else cost)

    async def _get_costs(self, request: Any, response: Any) -> None:
        poses, corners = (
            np.full((len(request.poses), 3), math.nan),
            self._corners(request.use_footprint),
        )
        for row, pose in zip(poses, request.poses, strict=True):
            try:
                with self._node.lock:
                    row[:] = self._node.frames.read(pose, "goal")
            except InputError as error:
                self._node.refuse(f"{_name('get_cost')}: {error}")
        costs = await self._ask(lambda terrain: pose_costs(terrain, poses, corners))
        unplaced = np.isnan(poses[:, 0])
        response.success = not (unplaced if corners else costs < 0).any()
        costs = np.where(unplaced, UNKNOWN, np.where(costs < 0, LETHAL, costs))
        response.costs = array.array("f", costs.tolist())

    async def _clear(self, request: Any, _: Any, outside: bool = False) -> None:
        node, side = self._node, getattr(request, "reset_distance", None)
        if side is not None and not side >= 0:
            raise InputError(f"reset_distance is {side}; give metres, 0 or more")
        with node.lock:
            if side is None:
                node.navigator.clear_obstacles()
                return
            has_pose = hasattr(request, "pose")
            centre = node.frames.read(request.pose, "goal") if has_pose else node.locate()
            # Nav2's region is a square. This circle clears nothing that the square would keep.
            radius = side / math.sqrt(2) if outside else side / 2
            node.navigator.clear_obstacles(centre[:2], radius, outside)


def _name(verb: str) -> str:
    return f"global_costmap/{verb}_global_costmap"
