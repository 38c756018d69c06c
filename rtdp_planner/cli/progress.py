"""Progress bars. They go to standard error, only at a terminal, and only once work is long."""

import math
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rtdp_planner.render.gap import relative_gap

if TYPE_CHECKING:
    from rtdp_planner.solvers.base import Step


def progress_bar(label: str, **options: Any) -> Any:
    from tqdm import tqdm

    return tqdm(desc=label, **{"delay": 0.5, "leave": False, "disable": None, **options})


@contextmanager
def solving(tolerance: float) -> Iterator["Callable[[Step], None] | None"]:
    """An `on_step` whose bar fills as the gap falls, on a log scale, from 100% to the tolerance."""
    if not sys.stderr.isatty():
        yield None
        return
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
    with progress_bar("solving", total=1.0, bar_format=layout, miniters=0) as bar:

        def show(step: "Step") -> None:
            gap = relative_gap(step.lower, step.upper)
            done = math.log(min(max(gap, tolerance), 1.0)) / math.log(min(tolerance, 0.5))
            bounds = f"cost {step.lower:.2f} to {step.upper:.2f} m, {step.touched:,} states"
            bar.set_postfix_str(bounds, refresh=False)
            bar.update(max(done - bar.n, 0.0))

        yield show


@contextmanager
def compiling() -> Iterator[None]:
    """Explains the wait if kernels turn out not to be cached."""
    notice = "compiling the planner's kernels, which later runs will reuse"
    timer = threading.Timer(2.0, print, [notice], {"file": sys.stderr})
    if sys.stderr.isatty():
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
