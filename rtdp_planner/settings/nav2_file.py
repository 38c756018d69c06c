"""A Nav2 parameter file, read as Nav2's launch files read it."""

import math
import reprlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from rtdp_planner.errors import InputError, SettingsError
from rtdp_planner.settings.files import _matches
from rtdp_planner.settings.text import MAX_YAML_BYTES, read_bytes


@dataclass(frozen=True)
class ParameterFile:
    """The sections of a ROS parameter file, under one robot's namespace."""

    path: Path
    namespace: str
    """Empty, or with a slash in front."""
    sections: dict[str, dict[str, Any]]
    """Each node's full name or pattern, with its parameters. Nested names are joined by dots."""

    @classmethod
    def read(
        cls,
        path: Path,
        namespace: str = "",
        rewrites: Mapping[str, Any] | None = None,
        substitute: Callable[[str], str] = str,
    ) -> "ParameterFile":
        """`rewrites` replaces the parameters of those names, and the values with those words.

        `substitute` resolves `$(...)`. Sections that are not in the namespace are put under it.
        """
        namespace = f"/{namespace.strip('/')}".rstrip("/")
        try:
            tree = yaml.safe_load(read_bytes(path, MAX_YAML_BYTES))
            # Comments are gone by now, so nothing in them is substituted.
            text = yaml.safe_dump(tree, width=math.inf, sort_keys=False)
            tree = yaml.safe_load(substitute(text.replace("<robot_namespace>", namespace)))
            sections: dict[str, dict[str, Any]] = {}
            for name, entries in _sections(tree, ""):
                placed = name.startswith((f"{namespace}/", "/*"))
                section = sections.setdefault(name if placed else namespace + name, {})
                section.update(_flattened(entries, rewrites or {}))
        except (InputError, yaml.YAMLError) as error:
            raise SettingsError(f"{path}: {error}") from error
        return cls(path, namespace, sections)

    def node(self, name: str, wildcards: bool = True) -> dict[str, Any]:
        """A node's parameters. Where sections overlap, the later one wins."""
        return {
            key: value
            for pattern, entries in self.sections.items()
            if _matches(pattern, f"{self.namespace}/{name}") and (wildcards or pattern[-1] != "*")
            for key, value in entries.items()
        }

    def names(self, node: str) -> bool:
        """Whether some section is headed with this node's name."""
        return bool(self.node(node, wildcards=False))


def dump(sections: Mapping[str, Mapping[str, Any]]) -> str:
    """The text of a parameter file. It has no aliases, which ROS refuses."""
    return "".join(
        yaml.safe_dump({name: {"ros__parameters": _flattened(entries, {})}}, width=math.inf)
        for name, entries in sections.items()
        if entries
    )


def _sections(tree: Any, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    if not isinstance(tree, dict):
        raise InputError(
            f"{name or 'the file'} holds {reprlib.repr(tree)}; put parameters under a node's name "
            "and then 'ros__parameters:'"
        )
    for key, value in tree.items():
        if key == "ros__parameters" and name and isinstance(value, dict):
            yield name, value
        elif value is not None:
            yield from _sections(value, f"{name}/{str(key).strip('/')}")


def _flattened(
    entries: Mapping[str, Any], rewrites: Mapping[str, Any], prefix: str = ""
) -> dict[str, Any]:
    flat = {}
    for key, value in entries.items():
        if isinstance(value, dict):
            flat.update(_flattened(value, rewrites, f"{prefix}{key}."))
        elif key in rewrites:
            flat[f"{prefix}{key}"] = rewrites[key]
        elif isinstance(value, str) and value.isupper():
            flat[f"{prefix}{key}"] = rewrites.get(value, value)
        else:
            flat[f"{prefix}{key}"] = list(value) if isinstance(value, list) else value
    return flat
