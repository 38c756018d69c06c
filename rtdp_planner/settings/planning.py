"""The parameters of the model and the solver."""

import json
from dataclasses import dataclass
from functools import cached_property

from rtdp_planner.errors import SettingsError
from rtdp_planner.settings.declare import Group, parameter
from rtdp_planner.settings.footprint import Corners, inner_radius, outer_radius, parse_footprint

SOLVERS = ("rtdp", "lrtdp", "brtdp", "vi", "pi", "mpi", "prioritized")
MAX_BUMP_COST = 1000.0
_TIGHTEST_TURN = 0.05


@dataclass(frozen=True)
class Settings(Group):
    """What a `Planner` models, and how it solves it."""

    solver: str = parameter(
        "auto",
        "auto is vi up to vi_max_states reachable states, and brtdp above",
        choices=("auto", *SOLVERS),
    )
    vi_max_states: int = parameter(
        10_000, "The most reachable states for which auto picks vi", limits=(0, 100_000_000)
    )
    heuristic: str = parameter(
        "wave", "The values that a solver starts from", choices=("wave", "distance", "zero")
    )
    tolerance: float = parameter(
        0.01, "Solved means upper - lower <= tolerance x lower at the robot", limits=(1e-8, 1.0)
    )
    evaluation_sweeps: int = parameter(
        10, "Evaluation sweeps in each round of mpi: 0 is vi, many is pi", limits=(0, 100_000)
    )
    seed: int = parameter(0, "Seeds the trials' random slips", limits=(0, 2**31 - 1))

    motion: str = parameter(
        "grid8", "The moves that the robot has", choices=("grid8", "grid4", "heading")
    )
    slip: float = parameter(
        0.2, "The chance that a move goes in a neighbouring direction", limits=(0.0, 0.9)
    )
    bump_cost: float = parameter(
        2.0, "The extra cost of a slip into a blocked cell", unit="m", limits=(0.0, MAX_BUMP_COST)
    )
    max_bump_probability: float = parameter(
        1.0, "The most chance of a bump that a trip may carry; 1 is no limit", limits=(0.0, 1.0)
    )
    clearance_weight: float = parameter(
        1.0, "The extra cost per metre right beside blocked cells", limits=(0.0, 100.0)
    )
    clearance_distance: float = parameter(
        0.5,
        "How far beyond robot_radius the clearance cost reaches",
        unit="m",
        limits=(0.0, 5.0),
    )
    robot_radius: float = parameter(
        0.22, "Cells this near an obstacle are blocked", unit="m", limits=(0.0, 5.0)
    )
    footprint: str = parameter(
        "", "The robot's outline, [[x, y], ...] with x forward; it replaces robot_radius", unit="m"
    )
    footprint_padding: float = parameter(
        0.03, "Room kept all round the footprint", unit="m", limits=(0.0, 1.0)
    )
    allow_reverse: bool = parameter(False, "With heading, the robot may drive backward")
    min_turning_radius: float = parameter(
        0.0,
        "With heading, the tightest turn of a car-like robot's centre; 0 turns on the spot",
        unit="m",
        limits=(0.0, 10.0),
    )
    reverse_weight: float = parameter(
        1.1, "What a metre backward costs a car-like robot", unit="m", limits=(1.0, 100.0)
    )
    cusp_cost: float = parameter(
        0.5, "What a change of direction costs a car-like robot", unit="m", limits=(0.05, 100.0)
    )
    slow_speed: float = parameter(
        0.5,
        "With heading, the share of max_speed at which a move is too slow to slip",
        limits=(0.05, 1.0),
    )
    yaw_tolerance: float = parameter(
        0.1, "How near the goal's yaw the robot ends", unit="rad", limits=(0.005, 3.15)
    )
    goal_tolerance: float = parameter(
        0.1, "Cells this near the goal end the trip", unit="m", limits=(0.0, 5.0)
    )
    goal_search_radius: float = parameter(
        0.0,
        "A goal that is blocked or cut off moves to the nearest reachable place this near it",
        unit="m",
        limits=(0.0, 10.0),
    )
    escape_distance: float = parameter(
        2.0,
        "The longest way out of inflation or a keepout zone that the robot may take",
        unit="m",
        limits=(0.0, 20.0),
    )
    allow_unknown: bool = parameter(False, "Treat unknown cells as free")
    unknown_weight: float = parameter(
        1.0, "With allow_unknown, the cost of a metre of unknown cells", limits=(1.0, 100.0)
    )
    resolution: float = parameter(
        0.0, "The planning cell size; 0 is the map's own", unit="m", limits=(0.0, 10.0)
    )

    site_file: str = parameter("", "GeoJSON file of stations and zones")
    keepout_mask: str = parameter("", "Map YAML of zones that the robot stays out of")
    speed_mask: str = parameter("", "Map YAML of speed limits")
    speed_mask_type: str = parameter(
        "percent",
        "Whether speed limits are in percent of max_speed, or in m/s",
        choices=("percent", "absolute"),
    )
    speed_mask_base: float = parameter(
        100.0, "A speed limit is base + multiplier x mask value", limits=(-1000.0, 1000.0)
    )
    speed_mask_multiplier: float = parameter(-1.0, "See speed_mask_base", limits=(-1000.0, 1000.0))
    lane_mask: str = parameter("", "Map YAML of one-way aisles")
    slip_mask: str = parameter("", "Map YAML of slip in percent, where it differs from slip")

    max_speed: float = parameter(0.5, "The robot's top speed", unit="m/s", limits=(0.01, 10.0))
    max_turn_rate: float = parameter(
        1.5, "The robot's top turning speed", unit="rad/s", limits=(0.01, 20.0)
    )

    def __post_init__(self) -> None:
        if isinstance(self.footprint, (list, tuple)):
            object.__setattr__(self, "footprint", json.dumps(self.footprint, default=str))
        super().__post_init__()
        parse_footprint(self.footprint)
        if 0.0 < self.min_turning_radius < _TIGHTEST_TURN:
            raise SettingsError(
                f"min_turning_radius is {self.min_turning_radius:g}; set it to "
                f"{_TIGHTEST_TURN:g} m or more, or to 0 for a robot that turns on the spot"
            )
        if not (self.can_spin or self.has_heading):
            raise SettingsError(
                f"min_turning_radius is {self.min_turning_radius:g}, but motion {self.motion} "
                "knows no heading; set motion to heading, or min_turning_radius to 0"
            )

    @property
    def has_heading(self) -> bool:
        """Whether a state has a yaw. If so, poses and paths have one, and the footprint turns."""
        return self.motion == "heading"

    @property
    def can_spin(self) -> bool:
        """Whether the robot can turn on the spot."""
        return self.min_turning_radius == 0.0

    @cached_property
    def corners(self) -> Corners:
        """The footprint, unpadded; empty for a disc of `robot_radius`."""
        return parse_footprint(self.footprint)

    @cached_property
    def blocked_radius(self) -> float:
        """How near an obstacle a cell is blocked.

        A grid model knows no heading, so it makes room for the footprint at every one.
        """
        if not self.corners:
            return self.robot_radius
        radius = inner_radius if self.has_heading else outer_radius
        return radius(self.corners) + self.footprint_padding
