"""What a policy is expected to take."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

_REPORTED = {
    "expected_cost": "cost",
    "expected_seconds": "seconds",
    "expected_bumps": "bumps",
    "bump_probability": "bump_probability",
    "unresolved": "unresolved",
}


@dataclass(frozen=True, eq=False)
class Risk:
    """Expectations over all the ways in which a trip may go."""

    cost: float
    """In metres, with each bump at `bump_cost`."""
    seconds: float
    """At `max_speed` or the speed limit, without acceleration."""
    bumps: float
    bump_probability: float
    """The chance of at least one bump. It may be up to `unresolved` more, and is never less."""
    unresolved: float
    """The chance of the ways that were not followed to the goal. Their rest is extrapolated."""
    stranded: float
    """The part of `unresolved` that ends where the policy has no action."""
    passage: Callable[[], NDArray[np.float32]] = field(repr=False)
    """A new array in the map's shape of the expected crossings of each cell, up to 1."""


def risk_figures(risk: Risk | None) -> dict[str, float | None]:
    """The numbers, by the names that they have in reports."""
    return {name: getattr(risk, own) if risk else None for name, own in _REPORTED.items()}
