"""Keeps the planner's thread in step with the world, and puts questions to it."""

import traceback
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from rclpy.node import Node

from rtdp_planner.errors import PlannerError
from rtdp_planner.mapping.files import load_map
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.ros.clock import now
from rtdp_planner.ros.engine import Engine
from rtdp_planner.ros.trip import Report, failure
from rtdp_planner.ros.turn import Turn
from rtdp_planner.ros.worker import Worker
from rtdp_planner.ros.world import World


class Backend:
    """Used in turns. Only jobs given to `worker` may touch `engine`."""

    def __init__(self, node: Node, turn: Turn, world: World) -> None:
        self.engine, self.worker = Engine(), Worker(turn, "planner")
        self.edits = 0
        """How many times the engine has been edited."""
        self._node, self._world = node, world
        self._map_file: str | None = None
        self._map_fault = ""
        self._preparing = 0

    @property
    def fault(self) -> str:
        """Why there can be no plan until the map or a parameter changes."""
        return self._map_fault or self._world.fault

    @property
    def preparing(self) -> bool:
        """Whether the map is being loaded, or the kernels compiled."""
        about_to = self._world.is_new and "map" in self._world.grids and not self.fault
        return self._preparing > 0 or about_to

    def configure(self) -> None:
        """Load the map file if it is new. Without one, compile while the topic is awaited."""
        path = self._world.options.map
        if path != self._map_file or self._map_fault:
            self._map_file, self._map_fault = path, ""
            self._preparing += 1
            if path:
                self.worker.submit(partial(load_map, path), partial(self._loaded, path))
            else:
                job = partial(self.engine.compile, self._world.settings)
                self.worker.submit(job, partial(self._edited, None, True))

    def sync(self) -> None:
        """Pass on the edits that are waiting. Later jobs see them."""
        afresh = self._world.is_new
        if edits := self._world.take_edits(now(self._node)):
            self._preparing += afresh
            job = partial(self.engine.apply, edits)
            self.worker.submit(job, partial(self._edited, self._world.basis, afresh))

    def ask(self, job: Callable[[], Report], done: Callable[[Report], None]) -> None:
        """Run a job on the world as it is now. An exception comes back as a failure."""

        def answered(future: "Future[Report]") -> None:
            error = future.exception()
            if error and not isinstance(error, PlannerError):
                self._log(error)
                self._world.start_over()
            done(failure(error) if error else future.result())

        self.sync()
        self.worker.submit(job, answered)

    def assess(self) -> None:
        """Work on the risk figures if they are due. Any other job interrupts this one."""
        outlook, worker = self.engine.outlook, self.worker

        def done(future: "Future[None]") -> None:
            if error := future.exception():
                self._log(error)

        if not worker.pending and outlook.is_due(1 / self._world.options.display_rate):
            worker.submit(partial(outlook.work, lambda: worker.pending > 1), done)

    def when_loaded(self, call: Callable[[], None]) -> None:
        """Make a call now or, if a map is being loaded, once the world has it."""
        if self.preparing:
            self.worker.submit(lambda: None, lambda _: call())
        else:
            call()

    def _loaded(self, path: str, future: "Future[OccupancyMap]") -> None:
        self._preparing -= 1
        if path != self._map_file:
            return
        if error := future.exception():
            self._map_fault = failure(error).reason
        else:
            self._world.set_grid("map", future.result(), now(self._node))
            self.sync()

    def _edited(self, basis: int | None, afresh: bool, future: "Future[None]") -> None:
        self._preparing -= afresh
        self.edits += 1
        if (error := future.exception()) and basis is not None and not self._world.fault:
            self._log(error)
            # A newer map or setting may have mended it already.
            self._world.start_over(failure(error).reason if basis == self._world.basis else "")

    def _log(self, error: BaseException) -> None:
        if not isinstance(error, PlannerError):
            self._node.get_logger().error("".join(traceback.format_exception(error)))
