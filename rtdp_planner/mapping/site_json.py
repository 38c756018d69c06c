"""GeoJSON as editors save it, read within limits."""

import codecs
import difflib
import json
import re
import reprlib
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import MapError
from rtdp_planner.mapping.directions import NAMES
from rtdp_planner.mapping.occupancy import MAX_COORDINATE
from rtdp_planner.settings.text import number

MAX_BYTES = 8 * 2**20
MAX_DEPTH = 32
MAX_MEMBERS = 64
MAX_FEATURES = 10_000
MAX_VERTICES = 100_000

_MAX_CONTAINERS = 2 * MAX_VERTICES + 10 * MAX_FEATURES
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


class Members(dict[str, Any]):
    """A JSON object with its keys as `keyword` makes them, and without null or empty values."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__()
        self.repeated: str | None = None
        """A key that is given two different values."""
        for key, value in pairs:
            if value not in (None, ""):
                if (word := keyword(key)) in self and self[word] != value:
                    self.repeated = key
                self[word] = value


def keyword(text: object) -> str:
    """One spelling for `One-way`, `one way` and `ONE_WAY`."""
    return str(text).strip().lower().replace("-", "_").replace(" ", "_")


def parse(content: bytes) -> Any:
    """A file's content, with `Members` for objects and text for whole numbers."""
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if wide else "utf-8-sig")
        _check_structure(text.encode())
        return json.loads(text, object_pairs_hook=Members, parse_int=str)
    except UnicodeDecodeError as error:
        raise MapError(f"byte {error.start} is not UTF-8; save it as GeoJSON in UTF-8") from error
    except json.JSONDecodeError as error:
        raise MapError(
            f"the JSON is malformed at line {error.lineno}, column {error.colno} ({error.msg}); "
            "save it as GeoJSON, which has no comments and no comma before a closing bracket"
        ) from error


def _check_structure(content: bytes) -> None:
    """Count the brackets outside strings, before the parser spends memory on them."""
    plain = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(plain.translate(None, _NOT_STRUCTURE), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~(quotes | np.logical_xor.accumulate(quotes))]
    opens = (brackets == ord("[")) | (brackets == ord("{"))
    steps = 2 * opens[: 2 * _MAX_CONTAINERS].astype(np.int32) - 1
    if steps.cumsum().max(initial=0) > MAX_DEPTH:
        raise MapError(f"it is nested more than {MAX_DEPTH} deep; save it as plain GeoJSON")
    if opens.sum() > _MAX_CONTAINERS:
        raise MapError(
            f"it has {opens.sum():,} lists and objects, too many for the limits of "
            f"{MAX_FEATURES:,} features and {MAX_VERTICES:,} vertices; simplify it"
        )


def members(what: str, value: Any, known: Collection[str] = ()) -> Members:
    """An object that has no ambiguous key, and none that looks like a `known` one misspelt."""
    if not isinstance(value, Members):
        raise MapError(f"{what} is {reprlib.repr(value)}; give a JSON object")
    if value.repeated is not None:
        raise MapError(f"{what} sets {reprlib.repr(value.repeated)} twice; remove one of them")
    if len(value) > MAX_MEMBERS:
        raise MapError(f"{what} has {len(value):,} members; keep to {MAX_MEMBERS}")
    for key in value if known else ():
        if key not in known and (meant := suggestion(key, known, 0.8)):
            raise MapError(f"{what} has the member {reprlib.repr(key)}; {meant}correct it")
    return value


def suggestion(word: str, known: Collection[str], likeness: float = 0.6) -> str:
    """The start of a remedy, if a word is like some known ones."""
    by_keyword = {keyword(name): name for name in known}
    near = difflib.get_close_matches(keyword(word[:200]), by_keyword, 3, likeness)
    return f"if you mean {' or '.join(repr(by_keyword[key]) for key in near)}, " if near else ""


def quantity(name: str, value: Any) -> float:
    """A finite number, which may be in quotes."""
    return number(name, str(value) if isinstance(value, bool) else value)


def items(what: str, value: Any, least: int = 1) -> list[Any]:
    if not isinstance(value, list) or len(value) < least:
        raise MapError(f"{what} is {reprlib.repr(value)}; give a list of {least} or more")
    return value


def positions(rows: list[Any]) -> NDArray[np.float64]:
    """Rows of x, y. A height is dropped."""
    pairs = (items("a position", row, 2)[:2] for row in rows)
    points = np.array([(quantity("x", x), quantity("y", y)) for x, y in pairs])
    if (far := np.abs(points).max()) > MAX_COORDINATE:
        raise MapError(f"a coordinate is {far:g} m; keep within {MAX_COORDINATE:g}")
    return points


def angle(name: str, value: Any) -> float:
    """Radians, from radians, `90 deg` or a point of the compass."""
    words = [point.replace("_", "") for point in NAMES]
    if (word := keyword(value).replace("_", "")) in words:
        return words.index(word) * 2 * np.pi / len(words)
    degrees = re.fullmatch(r"(.{1,40}?) ?(°|deg|degrees)", str(value).strip())
    try:
        radians = np.radians(float(degrees[1])) if degrees else quantity(name, value)
    except ValueError:
        radians = np.nan
    if not abs(radians) <= 6.3:
        raise MapError(
            f"{name} is {reprlib.repr(value)}; give radians from -6.28 to 6.28 with a decimal "
            "point, degrees as '90 deg', or a word such as 'east' or 'north_west'"
        )
    return float(radians)
