"""What a planner answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

STOP = "stop"

Rows = NDArray[np.float64]

Status = Literal["solved", "not_converged", "cancelled", "unreachable", "too_risky"]


class Backups(NamedTuple):
    """Bellman backups made for one plan: by the solver, and by the wave."""

    trials: int
    heuristic: int


class _Lazy:
    """A field that may be given as a function, which makes it on first use."""

    def __get__(self, plan: Any, _: Any = None) -> Rows:
        path = vars(plan)["path"]
        if callable(path):
            path = vars(plan)["path"] = path()
        return path

    def __set__(self, plan: Any, path: Rows | Callable[[], Rows]) -> None:
        vars(plan)["path"] = path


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
    path: Rows
    """The smooth route, as rows of x, y[, yaw] about a cell apart; empty without a route.

    It is worked out when first read, on any thread, from the world as it was planned in.
    """
    cells: Rows
    """The policy's likeliest route, cell by cell. Both end at the start and goal as asked."""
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
    goal_moved: bool = False
    """The goal itself is blocked or cut off, and the routes end at the nearest free place."""
    goal_index: int | None = None
    """Which of the goals the routes lead to; None without a route."""

    def changed(self, **fields: Any) -> "Plan":
        """Like `dataclasses.replace`, but leaves `path` unread."""
        return Plan(**{**vars(self), **fields})

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "path": self.path}


# Only now, or the dataclass would take it for a default.
Plan.path = cast(Rows, _Lazy())  # type: ignore[misc]


def with_headings(path: Rows, goal_yaw: float | None = None) -> Rows:
    """Rows of x, y and yaw. Where the path has no yaw, each pose faces along it."""
    if path.shape[1] == 3 or not len(path):
        return path.reshape(-1, 3)
    dx, dy = np.gradient(path, axis=0).T if len(path) > 1 else np.zeros((2, 1))
    yaws = np.arctan2(dy, dx)
    yaws[-1] = yaws[-1] if goal_yaw is None else goal_yaw
    return np.column_stack([path, yaws])
