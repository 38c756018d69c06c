"""Other ways to choose the velocity, with the navigator's own tracks, costs and braking check."""

import math
from typing import Any

import numpy as np

from rtdp_planner import Navigator, OccupancyMap
from rtdp_planner.drive import local_model as local
from rtdp_planner.drive.local_planner import Choice, LocalPlanner
from rtdp_planner.jit.decorators import kernel

SPEEDS, TURNS, TURN_STEPS = 9, 21, (1, 3, local.STEPS)


class DynamicWindow(LocalPlanner):
    """567 rollouts, after Fox, Burgard and Thrun (1997). Each holds one speed and one turn.

    To do better than the paper's, two thirds of them end their turn early and then steer the
    way that the planner's values fall.
    """

    def choose(self, model, pose, speed, turn, backups) -> Choice:
        local.begin(model, pose, speed, turn)
        rows = np.empty((SPEEDS * TURNS * len(TURN_STEPS), 3))
        _roll_out(model, rows)
        best = rows[rows[:, 0].argsort()[:3]]
        return Choice(
            [(v, w) for cost, v, w in best.tolist() if cost < math.inf], np.array([pose]), 0
        )


@kernel
def _roll_out(model, rows):
    states, limits = model.graph.states, model.limits
    for index in range(len(rows)):
        target = limits.speed * (index % SPEEDS) / (SPEEDS - 1)
        share = 2 * (index // SPEEDS % TURNS) / (TURNS - 1) - 1
        here, total = states[local.START], 0.0
        for step in range(local.STEPS):
            speed = min(
                target, here["wanted_speed"], here["speed"] + limits.acceleration * local.STEP
            )
            speed = max(speed, here["speed"] - limits.deceleration * local.STEP)
            turn = share * abs(share) * local.top_turn_rate(here, limits)
            if step >= TURN_STEPS[index // (SPEEDS * TURNS)]:
                turn = local.guided_turn(here, limits)
            if not step:
                rows[index, 1], rows[index, 2] = speed, turn
            after, facing = states[2 + step], (math.cos(here["yaw"]), math.sin(here["yaw"]))
            local.aim(model, here, facing, speed, turn, 0)
            local.meet_movers(model, here, facing)
            total += local.move(model, here, speed, 0, after)[0]
            here = after
            if total == math.inf or here["step"] >= local.STEPS:
                break
        rows[index, 0] = total + here["seconds"]


def dynamic_window(grid: OccupancyMap, **given: Any) -> Navigator:
    navigator = Navigator(grid, **given)
    navigator.follower.local_planner = DynamicWindow(local.STEPS)
    return navigator


def one_trial(grid: OccupancyMap, **given: Any) -> Navigator:
    return Navigator(grid, **given | {"control_backups": 1})
