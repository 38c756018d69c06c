"""What a robot tells the others: where it will be and when, and what it has claimed."""

import numbers
import reprlib
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtdp_planner.errors import InputError
from rtdp_planner.mapping.occupancy import MAX_COORDINATE
from rtdp_planner.settings.fleet import MAX_NAME

PERIOD = 0.2
"""The least seconds between two intents of one robot."""
LAPSE = 3.0
"""Seconds without a newer intent, on the hearer's clock, after which a robot's claims lapse."""
SPACING = 0.25
"""Metres between the rows of a route."""
MAX_ROUTE, MAX_TRAJECTORY = 512, 16
"""Rows."""
MAX_WAITING_FOR, MAX_ROBOTS = 8, 256

Floats = NDArray[np.float64]

NUMBERS: dict[str, tuple[type, float, float]] = {
    "sender": (int, 0, 2**32 - 1),
    "sequence": (int, 0, 2**48),
    "map_id": (int, 0, 2**32 - 1),
    "radius": (float, 0.0, 20.0),
    "overhang": (float, 0.0, 20.0),
    "speed": (float, 0.01, 10.0),
    "rank": (float, -1e12, 1e12),
    "stood": (float, 0.0, 1e12),
    "waited": (float, 0.0, 1e12),
    "cleared": (int, 0, MAX_ROUTE),
    "claimed": (int, 0, MAX_ROUTE),
    "ends": (bool, 0, 1),
    "urgent": (bool, 0, 1),
    "jammed": (bool, 0, 1),
}
"""Each scalar field's type and limits. Any of them may be given as a float."""


@dataclass(frozen=True, eq=False)
class Intent:
    """Places are in the map frame, and times count from its sending, so clocks may differ.

    One that is malformed or past a limit raises an `InputError` as it is made.
    """

    name: str
    sender: int
    """Tells apart two robots with one name, and a robot from itself before a restart."""
    sequence: int
    """Rises with each intent of a sender."""
    map_id: int
    """A checksum of the map."""
    radius: float
    """Metres from the robot's centre to its farthest point."""
    speed: float
    """The m/s at which it drives its route."""
    trajectory: Floats
    """Rows of x, y and seconds. The first is the robot's place, and it stays at the last."""
    route: Floats = field(default_factory=lambda: np.empty((0, 3)))
    """Rows of x, y and the width of the way there. Empty for a robot that is going nowhere."""
    rank: float = 0.0
    """The lower goes first."""
    stood: float = 0.0
    """Seconds since it last moved."""
    waited: float = 0.0
    """Seconds since it last got further."""
    cleared: int = 0
    """The rows of the route that it may drive now."""
    claimed: int = 0
    """The rows that it keeps against oncoming robots."""
    ends: bool = False
    """Whether it will stay at the route's last row."""
    urgent: bool = False
    """It has waited so long that no robot of a later rank may hold it up."""
    jammed: bool = False
    """It may drive, and yet another robot leaves it no room."""
    waiting_for: tuple[str, ...] = ()
    overhang: float = 0.0
    """The metres of `radius` that a long body needs only ahead and behind."""

    def __post_init__(self) -> None:
        names = self.waiting_for
        if not isinstance(names, (tuple, list)) or len(names) > MAX_WAITING_FOR:
            raise _refusal("waiting_for", names, f"at most {MAX_WAITING_FOR} names")
        for name in (self.name, *names):
            if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME and name.isprintable()):
                raise _refusal("name", name, f"1 to {MAX_NAME} printable characters")
        checked = vars(self)
        for key, (kind, low, high) in NUMBERS.items():
            value = checked[key]
            is_number = isinstance(value, (float, int, np.bool_, numbers.Real))
            if not (is_number and low <= value <= high and kind(value) == value):
                raise _refusal(key, value, f"a {kind.__name__} from {low:g} to {high:g}")
            checked[key] = kind(value)
        checked["waiting_for"] = tuple(names)
        checked["trajectory"] = _rows("trajectory", self.trajectory, 1, MAX_TRAJECTORY)
        checked["route"] = _rows("route", self.route, max(self.claimed, self.ends), MAX_ROUTE)
        times = self.trajectory[:, 2].tolist()
        if times[0] != 0 or times != sorted(set(times)):
            raise _refusal("trajectory's times", times, "seconds that rise from 0")
        if self.cleared > self.claimed:
            raise _refusal("cleared", self.cleared, f"at most claimed, {self.claimed}")

    @property
    def position(self) -> tuple[float, float]:
        return self.trajectory.item(0, 0), self.trajectory.item(0, 1)

    @property
    def half_width(self) -> float:
        """Metres to either side that it needs, to pass."""
        return max(self.radius - self.overhang, 0.0)

    @property
    def order(self) -> tuple[float, str, int]:
        """The same for every hearer, and different for every robot."""
        return self.rank, self.name, self.sender

    def seconds_to(self, row: int) -> float:
        """When it would reach a row of its route, if nothing held it."""
        return row * SPACING / self.speed


def _rows(name: str, given: ArrayLike, least: int, most: int) -> Floats:
    remedy = f"{least} to {most} rows of three finite numbers"
    try:
        rows = np.array(given, np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise _refusal(name, given, remedy) from None
    rows = rows if rows.size else rows.reshape(0, 3)
    fits = rows.ndim == 2 and rows.shape[1] == 3 and least <= len(rows) <= most
    if not (fits and np.abs(rows).max(initial=0.0) <= 2 * MAX_COORDINATE):
        raise _refusal(name, rows, remedy)
    return rows


def _refusal(name: str, value: object, remedy: str) -> InputError:
    return InputError(f"an intent's {name} is {reprlib.repr(value)}; give {remedy}")
