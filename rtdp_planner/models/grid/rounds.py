"""One round of the wave, as one kernel: grow, and then prove the lower bound."""

import math
from typing import NamedTuple

from rtdp_planner.jit.decorators import kernel
from rtdp_planner.mdp.heap import Heap
from rtdp_planner.models.grid.bounds import Distance
from rtdp_planner.models.grid.front import Front, advance, rekey
from rtdp_planner.models.grid.lines import Terms
from rtdp_planner.models.grid.lower_bound import (
    Undo,
    cap_pending,
    exchange,
    restore,
    schedule_frontier,
)
from rtdp_planner.models.grid.tile_values import summary
from rtdp_planner.models.grid.tiles import ValueGrid


class Proof(NamedTuple):
    """What the easier problem needs. A proof is paused while `undo` holds tiles."""

    terms: Terms
    depth: float
    """A cell that is so far under its neighbours' cutoffs gains nothing by them."""
    scratch: Front
    undo: Undo


@kernel
def run_round(
    grid: ValueGrid,
    front: Front,
    heap: Heap,
    proof: Proof,
    robot: Distance,
    keyed: bool,
    watch: int,
    lead: float,
    provable: float,
    lines: int,
) -> tuple[bool, int, float, int, float]:
    """Back up about so many lines. The proof follows if no value is over `provable`.

    Returns whether the tiles have converged, the lines backed up, the largest value, how many
    values there are, and the lower threshold, which is 0 until it is proved.
    """
    scratch, undo = proof.scratch, proof.undo
    paused, converged, made = undo.tiles[0] > 1, True, 0
    if not keyed:
        rekey(grid, front, robot)
    if not paused:
        converged, made = advance(grid, front, heap, robot, watch, lead, lines)
    highest, total, frontier = summary(front)
    if not converged or highest > provable:
        return converged, made, highest, total, 0.0
    if frontier == math.inf:
        return True, made, highest, total, frontier
    easier = ValueGrid(grid.model, grid.values, proof.terms, grid.columns)
    if paused:
        exchange(easier, scratch, undo)
    else:
        schedule_frontier(easier, front, scratch, robot, frontier, proof.depth)
    while cap_pending(easier, scratch, undo, robot, frontier):
        if made >= lines:
            exchange(easier, scratch, undo)
            return True, made, highest, total, 0.0
        made += advance(easier, scratch, heap, robot, watch, -math.inf, lines - made)[1]
    return True, made, highest, total, restore(easier, scratch, undo, robot, frontier)
