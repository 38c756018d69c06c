"""When a trip's risk figures are worked out. It needs no ROS."""

import numpy as np

from rtdp_planner import OccupancyMap, Settings
from rtdp_planner.ros import outlook
from rtdp_planner.ros.engine import Engine, Question
from rtdp_planner.ros.trip import Trip

HALL = OccupancyMap(np.zeros((30, 400), np.int8), 0.1)
START, NEARBY, GOAL = (1.02, 1.52, 0.0), (1.08, 1.57, 2.0), (39.05, 1.55, 0.0)


def test_the_risk_is_renewed_sooner_when_the_cost_has_moved(monkeypatch):
    engine, trip = Engine(), Trip(GOAL)
    engine.build(HALL, Settings(vi_max_states=0))

    def is_due(pose, seconds):
        monkeypatch.setattr(outlook, "monotonic", lambda: seconds)
        engine.steer(Question(trip, pose, None))
        return engine.outlook.is_due(1.0)

    assert is_due(START, 0.0)
    engine.outlook.work(lambda: False)
    assert not is_due(NEARBY, 100.0)
    assert [is_due((1.32, 1.52, 0.0), seconds) for seconds in (4.9, 5.0)] == [False, True]
    assert [is_due((3.02, 1.52, 0.0), seconds) for seconds in (0.9, 1.0)] == [False, True]
