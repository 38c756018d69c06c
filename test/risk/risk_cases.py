"""Small worlds, and an exact evaluation that shares no code with the one under test."""

import numpy as np

from rtdp_planner import OccupancyMap, Settings
from rtdp_planner.models.route import greedy_actions

# Trials on every map, so that the tests compile few kernels.
PLAIN = Settings(robot_radius=0.0, clearance_weight=0.0, goal_tolerance=0.0, vi_max_states=0)
WEST, EAST = (0.25, 0.55, 0.0), (3.75, 0.55)


def two_ways(wide=True):
    """4 x 3 m: a wall with a gap one cell wide on the straight line, and a wide one far north."""
    cells = np.zeros((30, 40), np.int8)
    cells[: 20 if wide else 30, 19:21] = 100
    cells[5, 19:21] = 0
    return OccupancyMap(cells, 0.1)


def exact(course):
    """Expected cost and bumps, and the chance of a bump, by linear solves."""
    model, states, rows = course.world.model, [course.entry.state], []
    index = {states[0]: 0}
    for state in states:
        if not model.action_count(state):
            rows.append((0.0, []))
            continue
        action = int(greedy_actions(course.planned, course.values(), np.array([state]))[0])
        count = model.outcome_count(state, action)
        ends = [model.outcome(state, action, k) for k in range(count)]
        for successor, _ in ends:
            if successor not in index:
                index[successor] = len(states)
                states.append(successor)
        rows.append((model.action_cost(state, action), ends))
    chain = np.zeros((len(states),) * 2)
    for row, (_, ends) in enumerate(rows):
        for successor, chance in ends:
            chain[row, index[successor]] += chance
    identity, bumps = np.eye(len(states)), chain.diagonal()
    visits = np.linalg.solve((identity - chain).T, identity[0])
    unbumped = np.linalg.solve((identity - chain + np.diag(bumps)).T, identity[0])
    return visits @ [cost for cost, _ in rows], visits @ bumps, unbumped @ bumps
