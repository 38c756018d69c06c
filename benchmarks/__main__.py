"""Measure the planner beside its peers, and print Markdown tables. Run it on a quiet machine."""

import argparse
import logging
import os
import platform
import secrets
from importlib import import_module
from pathlib import Path

import numpy as np

PARTS = ("grid", "cycle", "searches", "storm", "heading", "cars", "scale", "width", "commands")
"""The rest have commands of their own: docs/performance.md and docs/simulator.md list them."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="maps; by default the bundled one")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="else a new one")
    options = parser.parse_args()
    logging.getLogger("rtdp_planner").setLevel(logging.ERROR)
    cores = len(os.sched_getaffinity(0))
    print(f"Seed {options.seed}; {cores} cores; Python {platform.python_version()}")
    for part in options.only:
        import_module(f"benchmarks.{part}").run(options.folder, np.random.default_rng(options.seed))


if __name__ == "__main__":
    main()
