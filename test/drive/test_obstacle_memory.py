"""Which marks the planner is told of."""

import numpy as np

from rtdp_planner.navigation.obstacle_memory import ObstacleMemory


def test_pinning_the_same_obstacle_again_adds_nothing():
    memory, marks = ObstacleMemory(), np.array([(1.0, 2.0), (1.0, 2.1)])
    for _ in range(10):
        memory.update(marks, np.zeros(2), None)
        memory.pin(memory.obstacles)
    memory.update(marks[:0], np.zeros(0), None)
    assert memory.obstacles.tolist() == marks.tolist()
