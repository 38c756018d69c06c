"""With `adapt`: what the robot was told and where it went, turned into a slip mask."""

import logging
import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from rtdp_planner.calibration.adaptive import Adapter, Lesson
from rtdp_planner.calibration.masks import save_mask
from rtdp_planner.calibration.observer import Timed
from rtdp_planner.errors import InputError
from rtdp_planner.mapping.files import map_files
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.planner import Planner
from rtdp_planner.settings.node import NodeSettings

_PERIOD = 1.0  # seconds between updates of the estimates
_BACKLOG = 10_000
_log = logging.getLogger(__name__)


class SlipLearner:
    def __init__(self) -> None:
        self.poses: deque[Timed] = deque(maxlen=_BACKLOG)
        self.commands: deque[Timed] = deque(maxlen=_BACKLOG)
        self.lesson: Lesson | None = None
        self._last_lesson: Lesson | None = None
        self._adapter: tuple[object, Adapter] | None = None
        self._job: Future[Any] | None = None
        self._asked_at = -math.inf
        self._saved: tuple[object, str] = None, ""
        self._save_error = ""

    def figures(self) -> dict[str, object]:
        if not (lesson := self.lesson):
            return {}
        return {
            "slip": lesson.estimate.slip,
            "slip_moves": round(lesson.estimate.moves),
            "slip_patches": len(lesson.estimate.patches),
            "pose_jumps": lesson.jumps,
            "slip_mask_error": self._save_error,
        }

    def has_new_lesson(self) -> bool:
        """Since the last call."""
        last, self._last_lesson = self._last_lesson, self.lesson
        return last is not self._last_lesson

    def update(
        self,
        time: float,
        options: NodeSettings,
        given_mask: OccupancyMap | None,
        call: Callable[[Callable[[Planner], None]], "Future[None]"],
    ) -> None:
        """Hand the moves so far to the planning thread, through `call`, if it is time."""
        if self.poses and time - self._asked_at >= _PERIOD and (not self._job or self._job.done()):
            moves, self._asked_at = (list(self.poses), list(self.commands)), time
            self.poses.clear()
            self.commands.clear()
            self._job = call(partial(self._learn, options, given_mask, *moves))

    def _learn(
        self,
        options: NodeSettings,
        given_mask: OccupancyMap | None,
        poses: list[Timed],
        commands: list[Timed],
        planner: Planner,
    ) -> None:
        """On another grid, model or slip mask the counts start again."""
        settings = planner.settings
        basis = planner, planner.grid.geometry, settings.motion, settings.slip_mask, given_mask
        if self._adapter is None or self._adapter[0] != basis:
            self._adapter = basis, Adapter(planner)
        self.lesson = lesson = self._adapter[1].learn(poses, commands)
        path = options.adapted_mask
        if lesson.mask and path and (lesson.mask, path) != self._saved:
            masks = settings.keepout_mask, settings.speed_mask, settings.lane_mask
            self._saved, self._save_error = (lesson.mask, path), ""
            try:
                save_mask(lesson.mask, path, map_files(options.map, *masks))
            except InputError as error:
                self._save_error = str(error)
                _log.warning("adapt: %s", error)
