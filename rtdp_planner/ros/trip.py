"""A goal in progress, what the node says about it, and the names of its failures."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Event
from typing import Literal, NamedTuple

from rtdp_planner import errors
from rtdp_planner.drive.velocity import REST, Velocity
from rtdp_planner.geometry import Pose
from rtdp_planner.plan import STOP, Plan
from rtdp_planner.risk.figures import Risk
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


class Forecast(NamedTuple):
    """The trip's risk, as it was last worked out."""

    risk: Risk
    seconds: float
    """Its time, scaled to the cost that is left now."""
    age: float


@dataclass(frozen=True)
class Report:
    """One cycle's decision. Unless it says otherwise, the robot stops."""

    state: State
    reason: str
    error: str = ""
    """The name of Nav2's error code for what is wrong."""
    plan: Plan | None = None
    action: str = STOP
    velocity: Velocity = REST
    step: Step | None = None
    """The latest sweep or trial of a slowed solve."""
    forecast: Forecast | None = None


def failure(error: BaseException, state: State = "failed") -> Report:
    known = isinstance(error, errors.PlannerError)
    reason = str(error) if known else f"internal error: {error!r}"
    return Report(state, reason, _CODES.get(type(error), "UNKNOWN"))


@dataclass(eq=False)
class Trip:
    """One goal, from its arrival until it is reached, fails or is replaced."""

    goal: Pose
    listener: Callable[["Trip", Report], None] | None = None
    """Hears every report. For the last one, `over` is set."""
    over: Event = field(default_factory=Event)
    patient: bool = False
    """The goal has had a route, or the map alone gives one, so a blockage is worth waiting out."""
    solved: bool = False
    held_since: float | None = None
    """When the robot began to wait, on the node's clock."""
