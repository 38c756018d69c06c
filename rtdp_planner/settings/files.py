"""Parameters from ROS parameter files and from `name:=value`, checked and in their own types."""

import difflib
import logging
import os
import re
import reprlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from rtdp_planner.errors import InputError, SettingsError
from rtdp_planner.settings.declare import Group, refuse_unknown
from rtdp_planner.settings.driving import DriveSettings
from rtdp_planner.settings.node import NodeSettings
from rtdp_planner.settings.planning import Settings
from rtdp_planner.settings.text import Section, flag, number, read_yaml

G = TypeVar("G", bound=Group)

PARAMETERS = {**Settings.parameters(), **DriveSettings.parameters(), **NodeSettings.parameters()}

_JUMBLED = {"".join(sorted(name)) for name in PARAMETERS}
_SECTION = "ros__parameters"
ROS_OWN = re.compile(r"use_sim_time|start_type_description_service|qos_overrides(\..*)?")
_log = logging.getLogger(__name__)


def read_params_file(
    path: str | os.PathLike[str], node_name: str = "rtdp_planner"
) -> dict[str, Any]:
    """The parameters that a file gives to a node. Where sections overlap, the later one wins.

    A bare `node_name` is found in any one namespace. One that starts with / is matched exactly.
    """
    file = Path(os.path.expanduser(path))
    try:
        sections = list(_sections(read_yaml(file), ""))
        full_name = _full_name([pattern for pattern, _ in sections], node_name)
        values: dict[str, Any] = {}
        for pattern, entries in sections:
            if _matches(pattern, full_name):
                values |= _values(entries, shared=pattern.endswith("*"), file=file)
        return values
    except InputError as error:
        raise SettingsError(f"{file}: {error}") from error


def parse_override(text: str) -> tuple[str, Any]:
    """The name and value in `name:=value`."""
    name, separator, value = (part.strip() for part in text.partition(":="))
    if not separator:
        raise SettingsError(f"the parameter {text!r} has no ':='; write name:=value")
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        value = value[1:-1]
    return name, _typed(name, value)


def pick(group: type[G], values: Mapping[str, Any]) -> G:
    """A group made from those of the values that belong to it."""
    return group(**{name: values[name] for name in group.parameters() if name in values})


def _sections(tree: dict[str, Any], prefix: str) -> Iterator[tuple[str, Section]]:
    """Each node's name or pattern, with its entries. Namespaces may be nested keys."""
    for key, value in tree.items():
        if key == _SECTION and prefix and (value == "" or isinstance(value, Section)):
            yield prefix, value or Section()
        elif isinstance(value, dict):
            yield from _sections(value, f"{prefix}/{key.strip('/')}")
        elif key == _SECTION:
            raise SettingsError(
                f"{key} is {reprlib.repr(value)}; put lines of 'name: value' under it, "
                "with plain spaces"
            )
        else:
            raise SettingsError(
                f"{key!r} is outside a node's parameters; indent it under the node's name "
                f"and then '{_SECTION}:', which has two underscores"
            )


def _full_name(patterns: list[str], name: str) -> str:
    if not name.startswith("/"):
        named = {pattern for pattern in patterns if pattern.endswith(f"/{name}")}
        exact = sorted(pattern for pattern in named if "*" not in pattern)
        if len(exact) > 1 and f"/{name}" not in exact:
            raise SettingsError(f"it has parameters for {' and '.join(exact)}; choose one by name")
        name = exact[0] if len(exact) == 1 else f"/{name}"
    if not any(_matches(pattern, name) for pattern in patterns):
        raise SettingsError(
            f"it has parameters for {', '.join(patterns[:8]) or 'no node'}, but none for {name}; "
            "head them with that name, or with /**"
        )
    return name


def _matches(pattern: str, name: str) -> bool:
    """ROS's wildcards: * is one part of a name, and ** any number of parts."""
    parts = name.split("/")
    ends = {0}
    for token in pattern.split("/"):
        if token == "**":
            ends = set(range(min(ends, default=len(parts) + 1), len(parts) + 1))
        else:
            ends = {end + 1 for end in ends if end < len(parts) and token in ("*", parts[end])}
    return len(parts) in ends


def _values(entries: Section, shared: bool, file: Path) -> dict[str, Any]:
    """A wildcard section may hold other nodes' parameters, so only near misses are typos there."""
    entries.refuse_repeats(PARAMETERS)
    values, foreign = {}, []
    for name, text in entries.items():
        if ROS_OWN.fullmatch(name):
            continue
        if shared and not _resembles_ours(name):
            foreign.append(name)
        else:
            values[name] = _typed(name, text)
    if foreign:
        _log.warning("%s: not parameters of the planner: %s", file.name, reprlib.repr(foreign))
    return values


def _resembles_ours(name: str) -> bool:
    jumbled = "".join(sorted(name)) in _JUMBLED
    return jumbled or bool(difflib.get_close_matches(name, PARAMETERS, n=1, cutoff=0.85))


def _typed(name: str, text: object) -> Any:
    refuse_unknown([name[:100]], PARAMETERS)
    facts = PARAMETERS[name]
    value: Any = text
    try:
        if isinstance(facts.default, bool):
            value = flag(name, text)
        elif isinstance(facts.default, (int, float)):
            value = number(name, text)
            value = int(value) if isinstance(facts.default, int) and value.is_integer() else value
        elif not isinstance(text, str):
            raise InputError(f"{name} is {reprlib.repr(text)}; put it in quotes, as it is text")
    except InputError as error:
        raise SettingsError(str(error)) from error
    return facts.check(name, value)
