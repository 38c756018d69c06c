"""With `adapt`: what the robot was told and where it went, handed to the planner's thread."""

import math
from collections import deque
from concurrent.futures import Future
from functools import partial
from time import monotonic
from typing import Any

from rclpy.node import Node

from rtdp_planner.calibration.adaptive import Lesson
from rtdp_planner.calibration.masks import save_mask
from rtdp_planner.calibration.observer import Timed
from rtdp_planner.mapping.files import map_files
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.ros.backend import Backend
from rtdp_planner.ros.clock import now
from rtdp_planner.ros.trip import Report, failure
from rtdp_planner.ros.turn import Turn
from rtdp_planner.ros.worker import Worker
from rtdp_planner.ros.world import World

_PERIOD = 1.0  # seconds between updates of the estimates
_BACKLOG = 10_000


class Learning:
    """Used in turns."""

    def __init__(self, node: Node, turn: Turn, world: World, backend: Backend) -> None:
        self._node, self._world, self._backend = node, world, backend
        self._saver = Worker(turn, "mask saver")
        self._poses: deque[Timed] = deque(maxlen=_BACKLOG)
        self._commands: deque[Timed] = deque(maxlen=_BACKLOG)
        self._lesson: Lesson | None = None
        self._saved: tuple[object, str] = None, ""
        self._trouble = ""
        self._asked_at, self._busy = -math.inf, False

    def figures(self) -> dict[str, object]:
        """For the status."""
        lesson = self._lesson
        if not (self._world.options.adapt and lesson):
            return {}
        return {
            "slip": lesson.estimate.slip,
            "slip_moves": round(lesson.estimate.moves),
            "slip_patches": len(lesson.estimate.patches),
            "pose_jumps": lesson.jumps,
            "slip_mask_error": self._trouble,
        }

    def moved(self, pose: Timed | None) -> None:
        if pose and self._world.options.adapt:
            self._poses.append(pose)

    def commanded(self, report: Report) -> None:
        options = self._world.options
        if not options.adapt:
            self._lesson = None
            return
        self._commands.append(
            (now(self._node), report.velocity if options.drive else report.action)
        )
        if not self._busy and self._poses and monotonic() - self._asked_at >= _PERIOD:
            job = partial(self._backend.engine.adapt, list(self._poses), list(self._commands))
            self._poses.clear()
            self._commands.clear()
            self._asked_at, self._busy = monotonic(), True
            self._backend.worker.submit(job, self._learnt)

    def close(self) -> None:
        self._saver.close()

    def _learnt(self, future: "Future[Lesson | None]") -> None:
        self._busy = False
        if error := future.exception():
            self._world.start_over()
            self._complain(error)
            return
        lesson = self._lesson = future.result()
        path = self._world.options.adapted_mask
        if lesson and lesson.mask and path and (lesson.mask, path) != self._saved:
            self._saved = lesson.mask, path
            self._saver.submit(partial(self._save, lesson.mask, path), self._on_saved)

    def _save(self, mask: OccupancyMap, path: str) -> None:
        settings = self._world.settings
        masks = settings.keepout_mask, settings.speed_mask, settings.lane_mask
        save_mask(mask, path, map_files(self._world.options.map, *masks))

    def _on_saved(self, future: "Future[Any]") -> None:
        self._trouble = ""
        if error := future.exception():
            self._saved, self._trouble = (None, ""), failure(error).reason
            self._complain(error)

    def _complain(self, error: BaseException) -> None:
        self._node.get_logger().error(f"adapt: {failure(error).reason}", throttle_duration_sec=30.0)
