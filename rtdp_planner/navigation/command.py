"""A goal in progress, what the navigator decides on each cycle, and the names of its failures."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rtdp_planner import errors
from rtdp_planner.drive.velocity import REST, Velocity
from rtdp_planner.models.endpoints import Endpoint, Goals
from rtdp_planner.plan import STOP, Plan
from rtdp_planner.solvers.base import Step

State = Literal["waiting", "planning", "following", "arrived", "failed"]


class FrameError(errors.PoseError):
    """A pose cannot be had in the map frame, or is too old."""


_CODES: dict[type, str] = {
    FrameError: "TF_ERROR",
    errors.StartOutsideMapError: "START_OUTSIDE_MAP",
    errors.GoalOutsideMapError: "GOAL_OUTSIDE_MAP",
    errors.StartOccupiedError: "START_OCCUPIED",
    errors.GoalOccupiedError: "GOAL_OCCUPIED",
}


@dataclass(frozen=True, eq=False)
class Command:
    """One cycle's decision. Unless it says otherwise, the robot stops."""

    state: State
    reason: str
    error: str = ""
    """The name of Nav2's error code for what is wrong."""
    plan: Plan | None = None
    action: str = STOP
    velocity: Velocity = REST
    step: Step | None = None
    """The latest sweep or trial of a solve that `step_delay` slows."""
    seconds_left: float | None = None
    seconds_left_95: float | None = None
    """With `drive`: the time left that is kept on 95% of trips."""
    metres_left: float | None = None
    trajectory: NDArray[np.float64] | None = None
    """Rows of x, y and yaw: where RTDP means to drive in the next few seconds."""
    contact_probability: float = 0.0
    """The chance that this trajectory touches anything."""
    waiting_for: tuple[str, ...] = ()
    """The names of the robots that it waits for, or gives way to."""
    pending: bool = False
    """The planner's answer is due at once, so a caller that will be told of it may skip this."""


NO_GOAL = Command("waiting", "there is no goal")


@dataclass(eq=False)
class Goal:
    """One goal, from its arrival until it is reached, fails or is replaced."""

    pose: Endpoint
    """Where it ends. With `choices`, the one that the robot is making for."""
    via: Goals = ()
    """The poses that are still to be passed on the way."""
    choices: Goals = ()
    """If there are any, the nearest of them will do."""
    stops: Goals = ()
    """The poses before the last at which the robot has yet to park, for `dwell` seconds each."""
    dwell: float = 0.0
    visited: int = 0
    """How many stops it has left behind."""
    names: dict[Endpoint, str] = field(default_factory=dict)
    """Of the poses that were given as stations."""
    outcome: Command | None = None
    """The last command, once the goal has ended."""

    @property
    def ahead(self) -> Goals:
        """Every pose that is left, in order."""
        return *self.via, *self.stops, self.pose

    def describe(self, pose: Endpoint) -> str:
        return f"station {self.names[pose]!r}" if pose in self.names else place(pose)


def failure(error: BaseException, state: State = "failed") -> Command:
    known = isinstance(error, errors.PlannerError)
    reason = str(error) if known else f"internal error: {error!r}"
    return Command(state, reason, _CODES.get(type(error), "UNKNOWN"))


def place(point: Sequence[float]) -> str:
    """A position as reasons give it."""
    return f"({point[0]:.1f}, {point[1]:.1f})"
