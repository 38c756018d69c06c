"""Straight moves and turns on the spot that bring a long body to its goal without touching."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rtdp_planner.drive.body import GOAL_BRAKING, Body, Floats, Limits
from rtdp_planner.drive.local_map import LocalMap, gap, gap_at, is_forbidden
from rtdp_planner.geometry import Pose, compose, wrapped
from rtdp_planner.jit.decorators import kernel

RUNS = (0.0, 0.08, -0.08, 0.2, -0.2, 0.4, -0.4, 0.7, -0.7)  # metres, of a first or last move
_WITHIN = 0.75  # the share of the tolerances that a manoeuvre may use
_ERROR_PRICE = 20.0, 8.0  # seconds for a metre and for a radian from the goal
_MOVE_PRICE = 0.8  # seconds to stop and start
SPEED = 0.3  # m/s, to compare moves by
_CURVE = 0.3  # radians of a turn that is made on the move
_MARGINS = 0.03, 0.01  # metres of room: wanted, and needed
_MOST_TRIED = 1500
_SAMPLE = 0.025  # metres that any part of the body moves between two looks


class Move(NamedTuple):
    """One of `metres` and `turn` is 0."""

    metres: float
    turn: float
    end: Pose
    overhang: float = 0.0
    """In the last run of a docking, the metres by which the body leads its centre."""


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
    start, facing, centre = complex(*pose[:2]), np.exp(1j * pose[2]), complex(*goal[:2])
    reach = _WITHIN * tolerances[0]
    ring = reach * np.exp(1j * np.linspace(0, math.tau, 8, endpoint=False))
    abeam = start + facing * ((centre - start) / facing).real
    places = [centre, *(centre + ring / 2), *(centre + ring)]
    places += [place for place in (abeam, start) if abs(place - centre) <= reach]
    slacks = _WITHIN * tolerances[1] * np.array((0, 1, -1) if len(goal) > 2 else (0,))
    place, slack = (grid.ravel() for grid in np.meshgrid(places, slacks))
    prices = _ERROR_PRICE[0] * np.abs(place - centre) + _ERROR_PRICE[1] * np.abs(slack)
    ends = np.column_stack((place.real, place.imag, slack + (*goal, math.nan)[2], prices))
    lasts = RUNS if len(goal) > 2 else (0.0,)
    found = manoeuvre_to(local, body, limits, pose, speed, ends, lasts, _MARGINS)
    return None if found is None else found[0]


def manoeuvre_to(
    local: LocalMap,
    body: Body,
    limits: Limits,
    pose: Pose,
    speed: float,
    ends: Floats,
    lasts: Sequence[float],
    margins: Sequence[float],
) -> tuple[list[Move], int] | None:
    """The moves to one of some ends, and which. They keep the first of the margins that they can.

    An end is x, y, a yaw or NaN, and a price in seconds. `lasts` are the last move's lengths.
    """
    rows = _candidates(limits, pose, speed, ends, lasts)
    now = gap(local, body, *pose) - 1e-3
    for margin in margins:
        if (index := _first_clear(local, body, pose, rows, min(margin, now))) >= 0:
            moves = []
            for column, amount in enumerate(rows[index, :5].tolist()):
                metres, turn = (0.0, amount) if column % 2 else (amount, 0.0)
                pose = compose(pose, (metres, 0.0, turn))
                curves = column == 1 and abs(turn) < _curve(abs(rows[index, 2]))
                if abs(amount) > 1e-6 and not curves:
                    moves.append(Move(metres, turn, pose))
            return moves, int(rows[index, 5])
    return None


def _curve(metres: Floats | float) -> Floats:
    """The largest turn that a move of this length can make on its way."""
    return np.minimum(metres, _CURVE)


def _candidates(
    limits: Limits, pose: Pose, speed: float, ends: Floats, lasts: Sequence[float]
) -> Floats:
    """Rows of metres, radians, metres, radians, metres and an end's index, the cheapest first."""
    start, facing = complex(*pose[:2]), np.exp(1j * pose[2])
    braking = speed * abs(speed) / (2 * limits.deceleration)
    # The robot cannot stop short of its braking distance.
    firsts = (*RUNS, braking / GOAL_BRAKING) if abs(braking) > max(RUNS) else RUNS
    runs = ([run for run in each if run >= 0 or limits.reverse_speed] for each in (firsts, lasts))
    grids = np.meshgrid(np.arange(len(ends)), *runs, (1, -1) if limits.reverse_speed else (1,))
    end, first, last, gear = (grid.ravel() for grid in grids)

    has_yaw, yaws = ~np.isnan(ends[end, 2]), np.nan_to_num(ends[:, 2])
    leg = (ends[:, 0] + 1j * ends[:, 1] - start)[end] - last * np.exp(1j * yaws)[end]
    leg = (leg / facing - first) * gear
    middle = gear * np.abs(leg) * (np.abs(leg) > 1e-4)
    into = np.angle(leg) * (middle != 0)
    out = wrapped(yaws[end] - pose[2] - into) * has_yaw
    # Each turn may go either way round.
    intos = np.stack((into, into, into - math.tau * np.sign(into)))
    outs = np.stack((out, out - math.tau * np.sign(out), out))
    curves = np.abs(intos) <= _curve(np.abs(middle))
    stops = np.count_nonzero((first, middle, last), axis=0) + (np.abs(outs) > 1e-6) + ~curves
    seconds = (np.abs(first) + np.abs(middle) + np.abs(last)) / SPEED + ends[end, 3]
    seconds = seconds + (np.abs(intos) + np.abs(outs)) / limits.turn_rate + _MOVE_PRICE * stops
    ahead = np.where(first != 0, first, middle * curves) * np.sign(speed)
    possible = np.flatnonzero(ahead >= abs(braking) - 0.01)
    if len(possible) > _MOST_TRIED:
        possible = possible[seconds.flat[possible].argpartition(_MOST_TRIED)[:_MOST_TRIED]]
    best = possible[seconds.flat[possible].argsort()]
    row = best % len(end)
    return np.column_stack(
        (first[row], intos.flat[best], middle[row], outs.flat[best], last[row], end[row])
    )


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
