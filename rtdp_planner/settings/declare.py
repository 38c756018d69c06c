"""How a parameter is declared and checked. ROS, the command line and the docs read this."""

import difflib
import math
import numbers
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

from rtdp_planner.errors import SettingsError

T = TypeVar("T", bool, int, float, str)
G = TypeVar("G", bound="Group")


@dataclass(frozen=True)
class Parameter:
    """One parameter's facts. Its type is the type of its default."""

    default: Any
    help: str
    unit: str = ""
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    magnitude: bool = False
    """The sign is dropped, and the limits apply to what is left."""

    def check(self, name: str, value: object) -> Any:
        """The value as the parameter's own type, or a `SettingsError`."""
        kind = type(self.default)
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        accepted = {bool: bool, int: numbers.Integral, float: numbers.Real, str: str}[kind]
        fits = isinstance(value, accepted) and isinstance(value, bool) == (kind is bool)
        low, high = self.limits or (-math.inf, math.inf)
        if fits and kind in (int, float):
            value = abs(value) if self.magnitude else value  # type: ignore[arg-type]
            fits = low <= value <= high  # type: ignore[operator]
        if not fits or (self.choices and value not in self.choices):
            raise SettingsError(f"{name} is {value!r}; set it to {self.allowed}")
        return kind(value)

    @property
    def allowed(self) -> str:
        """The values that the parameter takes, in words."""
        if self.choices:
            return "one of " + ", ".join(self.choices)
        noun = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
        span = f" from {self.limits[0]:g} to {self.limits[1]:g}" if self.limits else ""
        return f"{noun[type(self.default)]}{span} {self.unit}".rstrip() + (
            ", of either sign" if self.magnitude else ""
        )


def parameter(
    default: T,
    help: str,
    *,
    unit: str = "",
    limits: tuple[float, float] | None = None,
    choices: tuple[str, ...] = (),
    magnitude: bool = False,
) -> T:
    """Declare a field of a `Group`."""
    facts = Parameter(default, help, unit, limits, choices, magnitude)
    return field(default=default, metadata={"parameter": facts})


@dataclass(frozen=True)
class Group:
    """Frozen parameters that are checked when they are made."""

    def __post_init__(self) -> None:
        for name, facts in self.parameters().items():
            object.__setattr__(self, name, facts.check(name, getattr(self, name)))

    @classmethod
    def parameters(cls) -> dict[str, Parameter]:
        return {item.name: item.metadata["parameter"] for item in fields(cls)}

    def updated(self: G, changes: Mapping[str, Any]) -> G:
        """A copy with some parameters changed."""
        refuse_unknown(changes, self.parameters())
        return replace(self, **changes)


def refuse_unknown(names: Iterable[str], known: Iterable[str]) -> None:
    """Raise for the first name that is not known, suggesting the nearest that is."""
    known = list(known)
    for name in names:
        if name not in known:
            nearest = difflib.get_close_matches(str(name), known, n=1, cutoff=0)
            raise SettingsError(f"there is no parameter {name!r}; the nearest is {nearest[0]!r}")
