"""Sharing a first run's compiling between two processes."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from rtdp_planner.jit.forks import helped_by
from rtdp_planner.mapping.occupancy import OccupancyMap
from rtdp_planner.models import smoothing
from rtdp_planner.planner import Planner, without_files
from rtdp_planner.settings import Settings


@contextmanager
def compiling_in_two(grid: OccupancyMap, settings: Settings) -> Iterator[None]:
    """For a block that warms up a planner. It needs the wave first, so the other does the rest."""

    def rehearse() -> None:
        is_small = int(np.count_nonzero(grid.data == 0)) <= settings.vi_max_states
        changes = {"heuristic": "distance", "vi_max_states": settings.vi_max_states * is_small}
        floor = OccupancyMap(np.zeros((4, 4), np.int8), 2.0 * settings.blocked_radius + 0.1)
        Planner(floor, without_files(settings).updated({**changes, "resolution": 0.0})).warm_up(
            thorough=False
        )

    with helped_by(rehearse):
        smoothing.warm_up()
        yield
