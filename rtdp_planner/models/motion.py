"""What the planner needs from a motion model over a terrain."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.mapping.occupancy import Box
from rtdp_planner.mdp.model import Heuristic, Model
from rtdp_planner.models.endpoints import Endpoint, Fits, GoalRegion
from rtdp_planner.models.timing import Timing
from rtdp_planner.solvers.base import States
from rtdp_planner.solvers.budget import Budget


class Entry(NamedTuple):
    """How the robot gets from its pose into the model."""

    state: int
    poses: NDArray[np.float64]
    """The path's rows before `state`: none, unless the robot must first escape."""
    cost: float = 0.0
    action: str = ""
    """The first move of the escape."""


class Outcome(NamedTuple):
    """One thing that may come of an action."""

    probability: float
    pose: tuple[float, float, float]
    bumped: bool


class Motion(Protocol):
    """A model with its goal and its heuristic, and the translation between states and poses."""

    regions: list[GoalRegion]
    """Of the last goals that were set."""

    @property
    def model(self) -> Model: ...

    @property
    def heuristic(self) -> Heuristic:
        """A new object whenever it has changed."""

    @property
    def backups(self) -> int:
        """Spent on heuristics so far."""

    @property
    def touched(self) -> int:
        """States for which the heuristic holds a value."""

    def warm_up(self, thorough: bool) -> None:
        """Compile what a plan might not reach."""

    def edit(self, box: Box) -> None:
        """Take in a change that the terrain has made in place."""

    def set_goal(self, *poses: Endpoint) -> bool:
        """Let any of these end the trip, or check them after an edit. True if the model changed."""

    def fits(self, goal: Endpoint) -> Fits | None:
        """None for a robot that fits in every free cell."""

    def region(self, goal: Endpoint) -> GoalRegion:
        """Where a trip to this goal may end, or a `PoseError`."""

    def enter(self, start: Endpoint) -> Entry: ...

    def join(self, start: Endpoint, entry: Entry, budget: Budget) -> Entry:
        """The entry to use now that the goal is set."""

    def prepare(
        self,
        state: int | None,
        budget: Budget,
        on_round: Callable[[], None] | None,
        margin: float = 0.0,
    ) -> bool:
        """Work on the heuristic for one state, or for all. False if the budget ran out first."""

    def reaches(self, state: int) -> bool:
        """Whether a prepared state has a way to the goal."""

    def at_most(self, count: int) -> bool:
        """Whether no more than `count` states have a way to the goal."""

    def connected(self) -> States:
        """The states with a way to the goal, nearest first."""

    def state_count(self) -> int: ...

    def estimate(self, state: int) -> float:
        """The heuristic's best guess of a cost to go; infinite if it has none."""

    def path(self, states: States) -> NDArray[np.float64]:
        """Rows of x, y[, yaw]."""

    def cells(self, states: States) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The rows and columns of some states."""

    def action_name(self, action: int) -> str: ...

    def image(self, box: Box) -> NDArray[np.float32]:
        """A new array of the heuristic's estimates in a box of the map, infinite where none."""

    def cell_states(self, rows: NDArray[np.int64], columns: NDArray[np.int64]) -> States:
        """A row of states for each of these cells."""

    def bearings(self, states: States, actions: NDArray[np.int64]) -> NDArray[np.float64]:
        """The yaw in the map frame in which each action sets off."""

    def timing(self) -> Timing: ...

    def outcomes(self, pose: Endpoint, action: str) -> Iterable[Outcome]:
        """The intended one first."""
