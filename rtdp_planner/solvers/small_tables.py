"""Modified policy iteration on a small table in one kernel call.

On a hundred states the arithmetic takes a few microseconds, and a solver's buffers and calls
take five times that. This runs the same kernels on pieces of one buffer.
"""

import math
from time import perf_counter
from typing import Any

import numpy as np

from rtdp_planner.jit.decorators import kernel
from rtdp_planner.mdp.problem import Problem
from rtdp_planner.mdp.table import ListedBounds, Table
from rtdp_planner.solvers.base import MARGIN, Floats, Result, States
from rtdp_planner.solvers.chain import Chain
from rtdp_planner.solvers.mpi import iterate
from rtdp_planner.solvers.sweeps import CONVERGED, PROGRESS, WORKING, begin, read_bounds

_MAX_OUTCOMES = 100_000
_MAX_CALLS = 64
_PROGRESS_WORDS = PROGRESS.itemsize // 8


def solve_at_once(
    problem: Problem, tolerance: float, evaluation_sweeps: int
) -> tuple[Result, Floats] | None:
    """The result, without bounds of its own, and the rows of `Solver.read` end to end.

    None if the table is large or does not converge within some milliseconds.
    """
    began, table, order = perf_counter(), problem.table, problem.order
    outcomes = len(table.successors)
    if outcomes > _MAX_OUTCOMES:
        return None
    buffer = np.empty(_PROGRESS_WORDS + 10 * len(table.first_row) + 2 * outcomes)
    steps, backups = _solve(
        *table, *problem.bounds, order, buffer, tolerance * MARGIN, evaluation_sweeps
    )
    if not steps:
        return None
    seconds = perf_counter() - began
    return Result("converged", -math.inf, math.inf, backups, len(order), seconds, steps), buffer


@kernel
def _solve(
    first_row: Any,
    costs: Floats,
    first_outcome: Any,
    successors: Any,
    probabilities: Floats,
    discount: float,
    lowers: Floats,
    uppers: Floats,
    order: States,
    buffer: Floats,
    tolerance: float,
    evaluation_sweeps: int,
) -> tuple[int, int]:
    """Takes plain arrays, which numba unpacks faster than it does tuples."""
    model = Table(first_row, costs, first_outcome, successors, probabilities, discount)
    heuristic, count, room = ListedBounds(lowers, uppers), len(lowers), len(successors)
    rows, rest = buffer[: 3 * count], buffer[3 * count :]
    values, spare, rest = rest[:count], rest[count : 2 * count], rest[2 * count :]
    chain_costs, weights, rest = rest[:count], rest[count : count + room], rest[count + room :]
    safe, rest = rest[:count], rest[count:]
    words, first = rest[:_PROGRESS_WORDS], rest[_PROGRESS_WORDS:][: count + 1].view(np.int64)
    halves = rest[_PROGRESS_WORDS + count + 1 :].view(np.int32)
    policy, actions, halves = halves[:count], halves[count:][:count], halves[2 * count :]
    candidates, targets = halves[:count], halves[count:]
    chain = Chain(
        actions, chain_costs, first, targets.view(np.uint32), weights, safe, candidates, False
    )
    for index in range(_PROGRESS_WORDS):
        words[index] = 0.0
    for state in range(count):
        values[state] = spare[state] = 0.0
    records, first[0] = words.view(PROGRESS), 0

    begin(model, heuristic, order, values, records, True)
    target = values if records[0]["terminals"] else spare
    stop_rule, steps, backups = (-1, -math.inf, math.inf, 0.0, tolerance), 0, 0
    for _ in range(_MAX_CALLS):
        result, finished, made = iterate(
            model, order, values, target, policy, chain, records, stop_rule, evaluation_sweeps, -1
        )
        steps, backups = steps + finished, backups + made
        if result != WORKING:
            break
    if result != CONVERGED:
        return 0, 0
    for state in range(count):
        rows[state], rows[count + state], rows[2 * count + state] = read_bounds(
            model, heuristic, values, records[0], state
        )
    return steps, backups
