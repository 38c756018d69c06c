"""Measuring, and printing what was measured as Markdown."""

import ctypes
import gc
import multiprocessing
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any


def seconds(work: Callable[..., object], *arguments: Any, **options: Any) -> float:
    """The wall time of one call."""
    began = perf_counter()
    work(*arguments, **options)
    return perf_counter() - began


def typical(work: Callable[[], object], runs: int = 5) -> float:
    """The median wall time of several calls."""
    return median(seconds(work) for _ in range(runs))


def duration(time: float) -> str:
    unit, name = (1.0, "s") if time >= 1 else (1e-3, "ms") if time >= 1e-4 else (1e-6, "us")
    return f"{time / unit:.3g} {name}"


def at_most(value: float, target: float, unit: str = "x") -> list[str]:
    """The cells for a figure and its target."""
    return [f"{value:.3g}{unit}", f"at most {target:g}{unit}" + (value > target) * ": MISSED"]


def at_least(value: float, target: float, unit: str = "x") -> list[str]:
    return [
        f"{float(f'{value:.3g}'):g}{unit}",
        f"at least {target:g}{unit}" + (value < target) * ": MISSED",
    ]


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is made."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def resident(field: str = "VmRSS") -> int:
    """Bytes of this process that are in memory; `VmHWM` is their peak."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", status)[0])


def settle_memory() -> int:
    """Hand freed memory back and restart the peak. Returns what is resident."""
    gc.collect()
    ctypes.CDLL("libc.so.6").malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return resident()


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function in a new process, so that its memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()
