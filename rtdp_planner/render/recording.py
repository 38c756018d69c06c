"""A solve's history, kept in bounded memory however many steps it takes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.models.endpoints import Place, checked_goals, checked_pose
from rtdp_planner.plan import Plan
from rtdp_planner.planner import Planner
from rtdp_planner.render.scene import Scene, Viewport, arrow_stride
from rtdp_planner.solvers.base import Step
from rtdp_planner.solvers.choice import TRIAL_SOLVERS

T = TypeVar("T")

MAX_FRAMES = 60
_MAX_POINTS = 2000


class Point(NamedTuple):
    """The numbers of one step."""

    step: int
    change: float
    lower: float
    upper: float
    bound: float
    touched: int
    seconds: float

    @classmethod
    def of(cls, step: Step) -> "Point":
        return cls(step.index, *(getattr(step, name) for name in cls._fields[1:]))


class Frame(NamedTuple):
    """What the planner held after a step, cropped to the viewport."""

    step: int
    values: NDArray[Any]
    visited: NDArray[np.bool_]
    arrows: NDArray[np.float64]


class Sampler(Generic[T]):
    """Evenly spaced items from a stream of unknown length: at most `limit`, and half at least."""

    def __init__(self, limit: int) -> None:
        self.items: list[T] = []
        self._limit, self._spacing, self._offered = limit, 1, 0

    def offer(self, make: Callable[[], T]) -> None:
        if self._offered % self._spacing == 0:
            self.items.append(make())
            if len(self.items) > self._limit:
                del self.items[1::2]
                self._spacing *= 2
        self._offered += 1


class Recording:
    """Pass `add` to `Planner.plan` as its `on_step`, and then the plan to `finish`."""

    def __init__(
        self, planner: Planner, start: Place, goals: Sequence[Place], whole_map: bool
    ) -> None:
        self._planner, self._goals = planner, checked_goals(goals, planner.site)
        start = checked_pose("start", start, planner.site)
        self.scene = Scene.of_terrain(planner.terrain, start=start, goal=self._goals[0])
        self.viewport = Viewport(self._preview(start, whole_map).view(), pixels=480)
        self._frames, self._points = Sampler[Frame](MAX_FRAMES), Sampler[Point](_MAX_POINTS)
        self.frames, self.points = self._frames.items, self._points.items
        self.has_trials = False
        self._last: Point | None = None

    def add(self, step: Step) -> None:
        point = self._last = Point.of(step)
        self._points.offer(lambda: point)
        self._frames.offer(lambda: self._frame(step.index))

    def finish(self, plan: Plan) -> None:
        """End on the plan's own values, bounds and route."""
        gap = plan.upper - plan.lower if plan.upper < math.inf else math.inf
        last = self._last or Point(0, 0.0, 0.0, 0.0, gap, 0, 0.0)
        self.points.append(last._replace(lower=plan.lower, upper=plan.upper, bound=gap))
        self.frames.append(self._frame(last.step))
        self.scene = replace(self.scene, route=plan.path, goal=self._goals[plan.goal_index or 0])
        self.has_trials = plan.solver in TRIAL_SOLVERS

    def _preview(self, start: Sequence[float], whole_map: bool) -> Scene:
        """The view is needed before the solve, so a quick one shows where it will work."""
        settings = self._planner.settings
        if whole_map or settings.solver not in ("auto", *TRIAL_SOLVERS):
            return self.scene
        preview = Planner(self._planner.grid, replace(settings, solver="auto", heuristic="wave"))
        path = preview.plan_nearest(start, self._goals).path
        return replace(self.scene, values=preview.values(), route=path)

    def _frame(self, step: int) -> Frame:
        planner, viewport = self._planner, self.viewport
        arrows = planner.arrows(arrow_stride(viewport.view))
        return Frame(
            step, viewport.thin(planner.values()), viewport.pool(planner.visited()), arrows
        )


def trace(planner: Planner, start: Place, goal: Place, deadline: float | None) -> list[Point]:
    """Plan, and keep steps at intervals that suit a logarithmic axis, and the last."""
    points: list[Point] = []
    latest: list[Step] = []

    def add(step: Step) -> None:
        latest[:] = [step]
        if not points or step.index >= 1.02 * points[-1].step:
            points.append(Point.of(step))

    plan = planner.plan(start, goal, deadline=deadline, on_step=add)
    last = Point.of(latest[0]) if latest else Point(0, 0.0, 0.0, 0.0, 0.0, 0, plan.seconds)
    return [*points, last._replace(lower=plan.lower, upper=plan.upper, touched=plan.touched)]
