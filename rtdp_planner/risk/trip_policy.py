"""A policy, the state that it starts from, and the world that it is followed in."""

from collections.abc import Callable
from dataclasses import dataclass

from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.mdp.bellman import Values
from rtdp_planner.mdp.model import Model
from rtdp_planner.models.endpoints import Endpoint
from rtdp_planner.models.motion import Entry, Motion


@dataclass(frozen=True, eq=False)
class TripPolicy:
    """What evaluation and rollouts work on. It holds while `is_current()`."""

    planned: Model
    values: Callable[[], Values]
    """The policy is greedy on these in `planned`."""
    is_current: Callable[[], bool]
    entry: Entry
    goal: Endpoint
    world: Motion
    """How the robot really moves, and what that costs. Its states and goal are `planned`'s."""
    terrain: Terrain
    """The world's, with the `bump_cost` that a bump is counted at."""
