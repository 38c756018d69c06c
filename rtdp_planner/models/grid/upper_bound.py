"""The wave's upper bound where no slip can be walked back, which is the answer to a harder problem.

In it the robot may use only moves that cannot slip out of the solved cells. The wave's values are
copied and settled again. A cell that has no such move is dropped: its copy is `DROPPED`.
"""

from rtdp_planner.jit.decorators import kernel
from rtdp_planner.jit.simd import least, load, store
from rtdp_planner.models.grid.front import Front, corner_of, schedule_around
from rtdp_planner.models.grid.model import DROPPED
from rtdp_planner.models.grid.tiles import ValueGrid
from rtdp_planner.models.runs import LINE


@kernel
def copy_changed(
    grid: ValueGrid, front: Front, harder: ValueGrid, copies: Front, anew: bool, most_rise: float
) -> None:
    """Copy and schedule the tiles that have changed, and with `anew` those whose copies have."""
    for tile in range(len(front.keys)):
        record, copy = front.tiles[tile], copies.tiles[tile]
        if record["changed"] or (anew and copy["changed"]):
            record["changed"] = copy["changed"] = False
            corner = corner_of(grid, front, tile)
            for row in range(LINE):
                first = corner + row * grid.model.stride
                store(harder.values, first, least(load(grid.values, first), DROPPED))
            # Cells that are left with no way to the goal would otherwise rise for ever.
            copy["ceiling"] = record["high"] + most_rise
            copies.opened[tile] = front.opened[tile]
            schedule_around(copies, tile, record["low"] if front.opened[tile] else 0.0)
