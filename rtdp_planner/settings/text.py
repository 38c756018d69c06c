"""YAML as people type it. Scalars stay text until it is known which type they should have."""

import math
import reprlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from rtdp_planner.errors import InputError

MAX_YAML_BYTES = 256 * 1024
MAX_YAML_DEPTH = 32

_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Section(dict[str, Any]):
    """A YAML mapping as ROS reads it: a repeated key's last value wins, and sections merge."""

    def __init__(self) -> None:
        super().__init__()
        self.repeats: dict[str, int] = {}
        """The line on which a key is given a second, different value."""

    def put(self, key: str, value: Any) -> None:
        old = self.get(key)
        if isinstance(old, Section) and isinstance(value, Section):
            old.repeats |= value.repeats
            for entry in value.items():
                old.put(*entry)
        elif value != "" or not isinstance(old, Section):
            self[key] = value

    def refuse_repeats(self, keys: Iterable[str]) -> None:
        """Raise an `InputError` if one of these keys is ambiguous."""
        for key in keys:
            if line := self.repeats.get(key):
                raise InputError(f"line {line} sets {key!r} a second time; remove one of them")


class _Loader(yaml.composer.Composer, yaml.CBaseLoader):
    """Bounds the nesting, and refuses aliases, as ROS does."""

    def __init__(self, content: bytes) -> None:
        # libyaml parses, because it takes tabs where map_server does.
        yaml.CBaseLoader.__init__(self, content)
        yaml.composer.Composer.__init__(self)
        self.depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event: Any = self.peek_event()
        if isinstance(event, yaml.AliasEvent) and event.start_mark:
            line = event.start_mark.line + 1
            raise yaml.YAMLError(f"line {line} has an alias (*) where a value is needed")
        self.depth += 1
        if self.depth > MAX_YAML_DEPTH:
            raise yaml.YAMLError(f"it is nested more than {MAX_YAML_DEPTH} deep")
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        section = Section()
        for key, item in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.YAMLError(f"line {line} has a list or a mapping where a name is needed")
            value = self.construct_object(item, deep=True)
            if section.get(key.value, value) != value:
                section.repeats[key.value] = line
            section.put(key.value, value)
        return section


def read_bytes(path: Path, limit: int) -> bytes:
    """A regular file's content, or an `InputError` if it has more than `limit` bytes."""
    check_file(path, limit)
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"the file cannot be read ({error.strerror}); check its rights") from error


def check_file(path: Path, limit: int) -> None:
    """Raise an `InputError` unless the path is a regular file of at most `limit` bytes."""
    try:
        size = path.stat().st_size
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"the file cannot be opened ({cause}); check the path") from error
    if not path.is_file():
        raise InputError("this is not a regular file; check the path")
    if size > limit:
        raise InputError(f"the file has {size:,} bytes, and the limit is {limit:,}; check the path")


def read_yaml(path: Path) -> Section:
    """A YAML file's top-level mapping, as sections, lists and strings."""
    content = read_bytes(path, MAX_YAML_BYTES)
    try:
        document = yaml.load(content, _Loader)
    except yaml.reader.ReaderError as error:
        raise InputError(
            f"the file is not text at position {error.position} ({error.reason}); "
            "give a YAML file saved as UTF-8"
        ) from error
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"the YAML is malformed{line} ({error.problem}); "
            "write 'name: value' with plain spaces, and indent without tabs"
        ) from error
    except yaml.YAMLError as error:
        raise InputError(f"{error}; correct the YAML") from error
    if not isinstance(document, Section):
        found = "nothing" if document is None else reprlib.repr(document)
        raise InputError(f"the file holds {found}; write lines of the form 'name: value'")
    return document


def number(name: str, text: object) -> float:
    """A finite number from its text, quoted or not."""
    try:
        value = float(text)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        value = math.nan
    if not math.isfinite(value):
        comma = isinstance(text, str) and "," in text
        remedy = "write it with a decimal point, not a comma" if comma else "give a finite number"
        raise InputError(f"{name} is {reprlib.repr(text)}; {remedy}")
    return value


def flag(name: str, text: object) -> bool:
    """True or false from the words that YAML has for them, or from 1 or 0."""
    word = text.strip().lower() if isinstance(text, str) else ""
    if word not in (*_FLAGS, "0", "1", "0.0", "1.0"):
        raise InputError(f"{name} is {reprlib.repr(text)}; set it to true or false")
    return _FLAGS.get(word, word.startswith("1"))


def printable(text: str) -> str:
    """A user's text, with the control characters that a terminal obeys and XML forbids escaped."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
