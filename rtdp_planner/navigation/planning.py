"""Control's side of the planning thread: it passes on edits and requests, and never waits."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

import numpy as np

from rtdp_planner.drive.body import Floats
from rtdp_planner.navigation.route_planner import Loss, Request, RoutePlanner, compile_kernels
from rtdp_planner.navigation.worker import Worker
from rtdp_planner.navigation.world import World
from rtdp_planner.planner import Planner

T = TypeVar("T")

_MARGIN = 0.03  # metres round a mark, or noise would shut a narrow gap with the robot in it


class Planning:
    def __init__(self, worker: Worker, world: World, planner: Planner | None) -> None:
        self.routes = RoutePlanner(worker, planner)
        self.version = world.version
        """Of the world, as far as the planner has been told."""
        self.obstacles: Floats | None = None
        """The sensed obstacles that it has been given."""
        self.threaded = worker.threaded
        self.has_scan = self.has_planned = False
        """Without a thread: what this cycle has had to do, for which other work may wait."""
        self._had_reading = False
        self._worker, self._world = worker, world
        self._delays: object = None
        self._loss: Loss | None = None
        self._building = (
            worker.submit(partial(compile_kernels, world.settings)) if worker.threaded else None
        )

    @property
    def is_building(self) -> bool:
        """Whether a map is being inflated, or the kernels compiled."""
        return self._building is not None and not self._building.done()

    @property
    def fault(self) -> str:
        """Why there can be no plan until the map or a parameter changes."""
        loss = self.routes.loss
        if loss is not self._loss:
            self._loss = loss
            self._world.start_over()
        return loss.reason if loss and loss.version == self._world.version else ""

    def begin_cycle(self, has_reading: bool) -> None:
        """A scan does not count where every cycle has one."""
        self.has_scan = has_reading and not (self._had_reading or self.threaded)
        self._had_reading, self.has_planned = has_reading, False

    def update_world(self, at_once: bool = False) -> None:
        """Pass on the world's edits. Unless `at_once`, they merge while earlier ones wait."""
        if self.fault or not self._world.has_edits or (self.routes.edits and not at_once):
            return
        edits, self.version = self._world.take_edits(), self._world.version
        self.routes.edits.extend((self.version, edit) for edit in edits)
        if edits and isinstance(edits[0], tuple):
            self.obstacles = self._delays = None
            self._building = self._worker.submit(self.routes.apply_edits)
        else:
            self._worker.submit(self.routes.apply_edits)

    def update_layers(self, obstacles: Floats, delays: Floats) -> None:
        """Pass on the sensed obstacles, and the delays in seconds, where they are new."""
        edits, speed = self.routes.edits, self._world.settings.max_speed
        if obstacles is not self.obstacles:
            self.obstacles = obstacles
            # A cart has its padding, can mend an error on the spot, and must fit into bays.
            settings = self._world.settings
            is_cart = settings.has_heading and settings.can_spin
            grow = _grown if self._world.options.drive and not is_cart else np.asarray
            edits.append((self.version, lambda planner: planner.set_obstacles(grow(obstacles))))
        if (delays.tobytes(), speed) != self._delays:
            self._delays, metres = (delays.tobytes(), speed), delays * (1, 1, 1, speed)
            edits.append((self.version, lambda planner: planner.set_delays(metres)))

    def ask(self, request: Request) -> None:
        """Replace the last request."""
        self.routes.request, self.has_planned = request, not self.threaded
        self.routes.resume()

    def submit(self, job: Callable[[], T]) -> "Future[T]":
        return self._worker.submit(job)


def _grown(points: Floats) -> Floats:
    offsets = _MARGIN * np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])
    grown: Floats = (points[:, None] + offsets).reshape(-1, 2)
    return grown
