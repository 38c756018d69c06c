"""Straight moves and turns on the spot that bring a long body to its goal without touching."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from rtdp_planner.drive.body import Body, Floats, Limits
from rtdp_planner.drive.local_map import LocalMap, gap, gap_at, is_forbidden
from rtdp_planner.geometry import Pose, compose
from rtdp_planner.jit.decorators import kernel

_RUNS = (0.0, 0.08, -0.08, 0.2, -0.2, 0.4, -0.4, 0.7, -0.7)  # metres, of a first or last move
_WITHIN = 0.75  # the share of the tolerances that a manoeuvre may use
_ERROR_PRICE = 20.0, 8.0  # seconds for a metre and for a radian from the goal
_MOVE_PRICE = 0.8  # seconds to stop and start
_SPEED = 0.3  # m/s, to compare moves by
_CURVE = 0.3  # radians of a turn that is made on the move
_MARGINS = 0.03, 0.01  # metres of room: wanted, and needed
_MOST_TRIED = 1500
_SAMPLE = 0.025  # metres that any part of the body moves between two looks


class Move(NamedTuple):
    """One of `metres` and `turn` is 0."""

    metres: float
    turn: float
    end: Pose


def find_manoeuvre(
    local: LocalMap,
    body: Body,
    limits: Limits,
    pose: Pose,
    speed: float,
    goal: tuple[float, ...],
    tolerances: tuple[float, float],
) -> list[Move] | None:
    """The quickest of up to three straight moves, with a turn between each two."""
    rows = _candidates(limits, pose, speed, goal, tolerances)
    now = gap(local, body, *pose) - 1e-3
    for margin in _MARGINS:
        if (index := _first_clear(local, body, pose, rows, min(margin, now))) >= 0:
            moves = []
            for column, amount in enumerate(rows[index].tolist()):
                metres, turn = (0.0, amount) if column % 2 else (amount, 0.0)
                pose = compose(pose, (metres, 0.0, turn))
                curves = column == 1 and abs(turn) < _curve(abs(rows[index, 2]))
                if abs(amount) > 1e-6 and not curves:
                    moves.append(Move(metres, turn, pose))
            return moves
    return None


def _curve(metres: Floats | float) -> Floats:
    """The largest turn that a move of this length can make on its way."""
    return np.minimum(metres, _CURVE)


def _candidates(
    limits: Limits,
    pose: Pose,
    speed: float,
    goal: tuple[float, ...],
    tolerances: tuple[float, float],
) -> Floats:
    """Rows of metres, radians, metres, radians and metres, the cheapest first."""
    start, facing, centre = complex(*pose[:2]), np.exp(1j * pose[2]), complex(*goal[:2])
    reach = _WITHIN * tolerances[0]
    ring = reach * np.exp(1j * np.linspace(0, math.tau, 8, endpoint=False))
    abeam = start + facing * ((centre - start) / facing).real
    ends = [centre, *(centre + ring / 2), *(centre + ring)]
    ends += [end for end in (abeam, start) if abs(end - centre) <= reach]
    slack = _WITHIN * tolerances[1] * np.array((0, 1, -1) if len(goal) > 2 else (0,))
    runs = [run for run in _RUNS if run >= 0 or limits.reverse_speed]
    gears = (1, -1) if limits.reverse_speed else (1,)
    grids = np.meshgrid(ends, slack, runs, runs if len(goal) > 2 else [0], gears)
    end, slack, first, last, gear = (grid.ravel() for grid in grids)

    yaw = goal[2] + slack if len(goal) > 2 else slack
    leg = (end - last * np.exp(1j * yaw) - (start + first * facing)) * gear
    middle = gear * np.abs(leg) * (np.abs(leg) > 1e-4)
    into = np.angle(leg / facing) * (middle != 0)
    out = np.angle(np.exp(1j * (yaw - pose[2] - into))) * (len(goal) > 2)
    prices = _ERROR_PRICE[0] * np.abs(end - centre) + _ERROR_PRICE[1] * np.abs(slack)
    rows = np.concatenate(  # each turn either way round
        [
            np.column_stack(
                (first, into - a * np.sign(into), middle, out - b * np.sign(out), last, prices)
            )
            for a, b in product((0.0, math.tau), repeat=2)
            if not (a and b)
        ]
    )
    sizes = np.abs(rows[:, :5])
    curves = sizes[:, 1] <= _curve(sizes[:, 2])
    stops = (sizes > 1e-6).sum(axis=1) - (curves & (sizes[:, 1] > 1e-6))
    seconds = sizes[:, ::2].sum(axis=1) / _SPEED + sizes[:, 1::2].sum(axis=1) / limits.turn_rate
    seconds += rows[:, 5] + _MOVE_PRICE * stops
    # The robot cannot stop short of its braking distance.
    ahead = np.where(rows[:, 0] != 0, rows[:, 0], rows[:, 2] * curves) * np.sign(speed)
    possible = np.flatnonzero(ahead >= speed**2 / (2 * limits.deceleration) - 0.01)
    return np.ascontiguousarray(rows[possible[seconds[possible].argsort()[:_MOST_TRIED]], :5])


@kernel
def _first_clear(local: LocalMap, body: Body, pose: Pose, rows: Floats, least_gap: float) -> int:
    """The first row on which the body keeps this gap and breaks no rule, or -1."""
    for index in range(len(rows)):
        (x, y, yaw), clear = pose, True
        for column in range(5):
            metres, turn = (0.0, rows[index, column]) if column % 2 else (rows[index, column], 0.0)
            east, north = metres * math.cos(yaw), metres * math.sin(yaw)
            travel, done = abs(metres) + abs(turn) * body.swing, 0.0
            clear = not (metres and is_forbidden(local, x, y, x + east, y + north))
            room = 0.0
            while clear and done < travel:
                done = min(done + max(room - least_gap, _SAMPLE), travel)
                share = done / travel
                room = gap_at(local, body, x + share * east, y + share * north, yaw + share * turn)
                clear = room >= least_gap
            if not clear:
                break
            x, y, yaw = x + east, y + north, yaw + turn
        if clear:
            return index
    return -1
