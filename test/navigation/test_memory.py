"""The navigator leaves nothing large to the garbage collector, which runs seldom in a node."""

import gc
import weakref

import numpy as np
import pytest

from rtdp_planner import Navigator, OccupancyMap
from rtdp_planner.navigation.worker import Worker


class ThreadInTurn(Worker):
    threaded = True


@pytest.mark.parametrize(("solver", "drive"), [("brtdp", False), ("vi", False), ("brtdp", True)])
def test_a_map_is_freed_at_once_after_a_trip_whose_risk_was_assessed(solver, drive):
    maps = [OccupancyMap(np.zeros((30, width), np.int8), 0.1) for width in (40, 50)]
    navigator = Navigator(maps[0], ThreadInTurn(), drive=drive, solver=solver, require_scan=False)
    gc.disable()
    try:
        terrains = []
        for time, grid in enumerate(maps):
            navigator.set_grid(time, "map", grid)
            navigator.set_goal((3.0, 1.5))
            for cycle in range(8):
                navigator.step(time + cycle / 20, (1, 1.5, 0))
            assert navigator.risk
            terrains.append(weakref.ref(navigator.planner.terrain))
        assert terrains[0]() is None
    finally:
        gc.enable()
