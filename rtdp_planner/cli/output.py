"""What subcommands print, and their exit statuses."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rtdp_planner.settings.text import printable

SUCCESS, NO_ROUTE, BAD_INPUT = 0, 1, 2


def print_json(report: Mapping[str, Any]) -> None:
    """JSON has no infinity or NaN, so those become null."""
    print(json.dumps(_finite(report), allow_nan=False))


def print_table(rows: Iterable[Sequence[object]], align: str = "<<") -> None:
    """Columns two spaces apart, with one of < or > in `align` for each."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        columns = zip(row, align, widths, strict=True)
        print("  ".join(f"{cell:{side}{width}}" for cell, side, width in columns).rstrip())


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
