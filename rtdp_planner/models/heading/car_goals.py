"""Where a car's trip may end, and the curves that lead there from its lattice."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rtdp_planner.geometry import Pose, wrapped
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.models.endpoints import Endpoint, GoalRegion, window
from rtdp_planner.models.heading.car_paths import standing
from rtdp_planner.models.heading.collision import Scene
from rtdp_planner.models.heading.connections import Connections, Connector, leeway_at
from rtdp_planner.models.heading.lattice import HEADINGS, YAWS
from rtdp_planner.models.heading.space import HeadingSpace
from rtdp_planner.settings import Settings

_OTHER_PLACES = 8
"""How many of the nearest free places may stand in for a goal that is not free."""
_INEXACT_STATES = 64


class CarGoal(NamedTuple):
    """Poses are in metres along the grid's axes."""

    pose: Endpoint
    targets: list[Pose]
    """The exact poses that may end the trip."""

    @classmethod
    def of(cls, pose: Endpoint, region: GoalRegion, scene: Scene) -> "CarGoal":
        if not region.covered and (targets := fitting(scene, pose)):
            return cls(pose, targets)
        cells = np.column_stack([region.columns, region.rows])[:_OTHER_PLACES]
        places = [(x, y, *pose[2:]) for x, y in ((cells + 0.5) * scene.resolution).tolist()]
        return cls(pose, [target for each in places for target in fitting(scene, each)])

    def within(self, pose: Any, settings: Settings) -> Any:
        """Whether a pose, or each of some columns of them, is within the tolerances."""
        places = {each[:2] for each in (self.pose, *self.targets)}
        apart = np.min([np.hypot(pose[0] - x, pose[1] - y) for x, y in places], axis=0)
        turn = abs(wrapped(pose[2] - self.pose[2])) if len(self.pose) > 2 else 0.0
        return (apart <= settings.goal_tolerance + 1e-6) & (turn <= settings.yaw_tolerance)

    def finishes(
        self, space: HeadingSpace, scene: Scene, terrain: Terrain, thorough: bool
    ) -> Iterator[Connections]:
        """If `thorough`, the trip may also end within the tolerances, for the cost of a loop."""
        for target in self.targets:
            leeway = leeway_at(scene, terrain, target, 0.0)
            connector = Connector(space.model, scene, target, False, leeway)
            yield from (
                connector.further(0.0) if thorough else connector.nearby(len(self.targets) == 1)
            )
        if not thorough:
            return
        cell = int(self.pose[1] / scene.resolution), int(self.pose[0] / scene.resolution)
        box = space.within(window(terrain.grid, cell, terrain.settings.goal_tolerance))
        rows, headings, columns = np.nonzero(space.states_in(box))
        states = space.state(rows + box.row0, headings, columns + box.column0)
        poses, radius = space.poses(states), scene.car.radius
        order = np.hypot(*(poses[:, :2] - self.pose[:2]).T).argsort()
        near = CarGoal(self.pose, []).within(poses[order].T, terrain.settings)
        for k in order[near][:_INEXACT_STATES]:
            cost = np.array([math.tau * radius + 1.0])
            yield Connections.of(states[k : k + 1], cost, radius, standing(poses[k]))


def fitting(scene: Scene, pose: Endpoint) -> list[Pose]:
    """The pose if a footprint fits there; without a yaw, each heading at which it does."""
    poses = [(pose[0], pose[1], yaw) for yaw in pose[2:] or YAWS[:HEADINGS].tolist()]
    return [each for each in poses if len(scene.corners) == 1 or scene.gap(each) > scene.padding]
