"""What a picture shows, and which part of the map it looks at."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtdp_planner.mapping.occupancy import Box, OccupancyMap
from rtdp_planner.mapping.site import Site
from rtdp_planner.solvers.choice import TRIAL_SOLVERS

if TYPE_CHECKING:
    from rtdp_planner.mapping.terrain import Terrain
    from rtdp_planner.plan import Plan
    from rtdp_planner.planner import Planner

ARROWS_ACROSS = 44


@dataclass(frozen=True, eq=False)
class Scene:
    """A map and what to draw on it. Arrays have the map's shape; positions are in metres."""

    grid: OccupancyMap
    kind: NDArray[np.uint8] | None = None
    """A terrain's kinds, to show inflation, zones and sensed obstacles too."""
    values: NDArray[np.float32] | None = None
    """The cost to go; NaN where there is none."""
    visited: NDArray[np.bool_] | None = None
    arrows: ArrayLike = ()
    """Rows of x, y, yaw."""
    route: ArrayLike = ()
    """Rows of x, y, as planned."""
    trail: ArrayLike = ()
    """Rows of x, y, as driven."""
    start: Sequence[float] | None = None
    goal: Sequence[float] | None = None
    boxes: ArrayLike = ()
    """Obstacles that the map lacks: rows of centre x, centre y, width, height."""
    passage: NDArray[np.float32] | None = None
    """How likely the robot is to cross each cell."""
    footprint: ArrayLike = ()
    """The robot's corners, to draw along the trail or else the route, whose rows hold yaws."""
    speed_limits: NDArray[np.float32] | None = None
    """In m/s; infinite where there is none."""
    lanes: NDArray[np.uint8] | None = None
    """As a terrain has them."""
    slips: NDArray[np.float32] | None = None
    """Where a zone or a mask sets the slip; 0 elsewhere."""
    site: Site = field(default_factory=Site)
    unreachable: Collection[str] = ()
    """The stations to mark as such."""

    @classmethod
    def of_terrain(cls, terrain: "Terrain", **more: Any) -> "Scene":
        """A map with its inflation, zones, lanes and stations."""
        limits = terrain.speed_limits()
        zones = {"speed_limits": limits if limits.size else None, "lanes": terrain.lanes}
        if terrain.slip is not None:
            zones["slips"] = terrain.slip * (terrain.slip != np.float32(terrain.settings.slip))
        return cls(terrain.grid, terrain.kind.copy(), site=terrain.site, **zones, **more)  # type: ignore[arg-type]

    @classmethod
    def of(
        cls,
        planner: "Planner",
        plan: "Plan",
        *,
        trail: ArrayLike = (),
        start: Sequence[float] | None = None,
        goal: Sequence[float] | None = None,
    ) -> "Scene":
        """A plan with the planner's present values. The ends default to the route's."""
        if len(plan.path):
            start = plan.path[0] if start is None else start
            goal = plan.path[-1] if goal is None else goal
        scene = cls.of_terrain(
            planner.terrain,
            values=planner.values(),
            visited=planner.visited() if plan.solver in TRIAL_SOLVERS else None,
            route=plan.path,
            start=start,
            goal=goal,
            footprint=planner.settings.corners,
        )
        return replace(scene, arrows=planner.arrows(arrow_stride(scene.view())), trail=trail)

    def view(self, around: ArrayLike = ()) -> Box:
        """The cells that hold the values, the trip and some points, with a margin, on the map."""
        grid = self.grid
        known = Box.of(grid.data >= 0) or grid.box
        shown = None if self.values is None else Box.of(np.isfinite(self.values))
        ends = [end[:2] for end in (self.start, self.goal) if end is not None]
        points = np.concatenate([rows(part, 2) for part in (self.route, self.trail, ends, around)])
        row, column = np.divmod(grid.cells_under(points), grid.width)
        if row.size:
            trip = Box(int(row[0]), int(row[-1]) + 1, int(column.min()), int(column.max()) + 1)
            shown = trip.union(shown)
        solved = self.values is not None and len(rows(self.route, 2))
        if shown is None or not (solved or len(rows(around, 2))):
            shown = known.union(shown)
        margin = max(max(shown.shape) // 8, 20)
        limit = known.union(shown).grown(max(known.shape) // 60)
        return (shown.grown(margin).overlap(limit) or shown).overlap(grid.box) or grid.box


class Viewport:
    """Crops arrays to a view, and shrinks them to about `pixels` along the longer side."""

    def __init__(self, view: Box, pixels: int) -> None:
        self.view, self.stride = view, math.ceil(max(view.shape) / pixels)

    def thin(self, cells: NDArray[Any]) -> NDArray[Any]:
        return cells[self.view.slices][:: self.stride, :: self.stride].copy()

    def pool(self, cells: NDArray[Any]) -> NDArray[Any]:
        """Like `thin`, but keeps each pixel's largest value, so that thin lines survive."""
        shown = cells[self.view.slices]
        for _ in range(2):
            pooled = shown[:: self.stride].copy()
            for offset in range(1, self.stride):
                part = shown[offset :: self.stride]
                np.maximum(pooled[: len(part)], part, out=pooled[: len(part)])
            shown = pooled.T
        return shown


def arrow_stride(view: Box) -> int:
    """Cells between arrows, for a view to be readable."""
    return math.ceil(max(view.shape) / ARROWS_ACROSS)


def rows(table: ArrayLike, columns: int) -> NDArray[np.float64]:
    """The first columns of a table that may be empty."""
    array = np.asarray(table, np.float64)
    return array[:, :columns] if array.size else np.empty((0, columns))
