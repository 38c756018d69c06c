"""What a planner answers."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

STOP = "stop"

Status = Literal["solved", "not_converged", "cancelled", "unreachable", "too_risky"]


class Backups(NamedTuple):
    """Bellman backups made for one plan: by the solver, and by the wave."""

    trials: int
    heuristic: int


@dataclass(frozen=True, eq=False)
class Plan:
    """The policy's action at the start, its most likely route, and what is proved.

    Costs are in metres and poses in the map frame. `lower` is at most the optimal cost and
    `upper` at least the policy's, whatever the status.
    """

    status: Status
    reason: str
    """Why the solver stopped, or why the robot does, in a sentence."""
    solver: str
    cost: float
    """The estimate of the cost to go, between the bounds."""
    lower: float
    upper: float
    action: str
    """The greedy action. `stop` at the goal, and while the policy has no route to it."""
    next_pose: tuple[float, float, float]
    """Where the action leads: x, y, yaw."""
    path: NDArray[np.float64]
    """Rows of x, y[, yaw] from the start to the goal as asked; empty without a route."""
    cells: NDArray[np.float64]
    """The policy's likeliest route in the same form, cell by cell."""
    arrived: bool
    escaping: bool
    """The start is in inflation or a keepout zone, and the route begins by leaving it."""
    touched: int
    """States that hold a value."""
    backups: Backups
    seconds: float
    bump_price: float = 0.0
    """What a bump costs in `cost` and the bounds: `bump_cost`, or more to keep under a limit."""
    least_bump_probability: float | None = None
    """With the status `too_risky`, the least chance of a bump that was found."""
