"""Run several solvers on one trip, and tabulate their bounds, work and time.

examples:
  rtdp-planner compare small_warehouse --start 0.5 8.5 --goal 11.5 0.5 --png solvers.png
  rtdp-planner compare warehouse --start 29.5 3 --goal 29.5 8 --solvers brtdp lrtdp:distance
"""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rtdp_planner.cli import options
from rtdp_planner.cli.output import NO_ROUTE, SUCCESS, print_json, print_table
from rtdp_planner.cli.progress import compiling, progress_bar
from rtdp_planner.render.gap import relative_gap
from rtdp_planner.settings import Settings
from rtdp_planner.settings.files import pick
from rtdp_planner.settings.planning import SOLVERS

if TYPE_CHECKING:
    from rtdp_planner.planner import Planner

_COLUMNS = ("solver", "status", "lower", "upper", "gap", "touched", "backups", "time")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_map(parser)
    options.add_trip(parser)
    options.add_parameters(parser)
    parser.add_argument(
        "--solvers",
        nargs="+",
        metavar="SOLVER[:HEURISTIC]",
        help="what to run (default: brtdp:wave, and every solver from the distance heuristic)",
    )
    parser.add_argument(
        "--deadline",
        type=options.seconds,
        default=5.0,
        metavar="SECONDS",
        help="the time that each solver has (default: %(default)s)",
    )
    parser.add_argument("--png", metavar="FILE", help="plot the gap against time and states")


def run(arguments: argparse.Namespace) -> int:
    from rtdp_planner.planner import Planner

    solvers = _solver_settings(arguments)
    if arguments.png:
        from rtdp_planner.render.convergence import save_comparison
        from rtdp_planner.render.recording import trace
    grid = options.read_map(arguments)
    results, curves = [], {}
    with progress_bar("comparing", iterable=solvers.items(), unit="solver") as bar:
        for label, settings in bar:
            bar.set_postfix_str(label, refresh=False)
            results.append(_timed(Planner(grid, settings), arguments))
            if arguments.png:  # A second run, because watching each step slows a solver.
                trip = arguments.start, arguments.goal
                curves[label] = trace(Planner(grid, settings), *trip, arguments.deadline)
    if arguments.png:
        save_comparison(arguments.png, curves, settings.tolerance, Path(arguments.map).name)
    if arguments.json:
        print_json({"results": results})
    else:
        print_table([_COLUMNS, *map(_row, results)], "<<>>>>>>")
    return SUCCESS if any(result["route"] for result in results) else NO_ROUTE


def _solver_settings(arguments: argparse.Namespace) -> dict[str, Settings]:
    given = options.parameters(arguments)
    shared, default_heuristic = pick(Settings, given), given.get("heuristic", "distance")
    solvers = {}
    for name in arguments.solvers or [
        "brtdp:wave",
        *(f"{name}:{default_heuristic}" for name in SOLVERS),
    ]:
        solver, _, heuristic = name.partition(":")
        settings = shared.updated({"solver": solver, "heuristic": heuristic or shared.heuristic})
        solvers[f"{solver}:{settings.heuristic}"] = settings
    return solvers


def _timed(planner: "Planner", arguments: argparse.Namespace) -> dict[str, Any]:
    with compiling():
        planner.warm_up(thorough=False)
    plan = planner.plan(arguments.start, arguments.goal, deadline=arguments.deadline)
    shown = ("solver", "status", "cost", "lower", "upper", "touched", "seconds")
    return {
        **{name: getattr(plan, name) for name in shown},
        "heuristic": planner.settings.heuristic,
        "gap": relative_gap(plan.lower, plan.upper),
        "backups": plan.backups._asdict(),
        "route": len(plan.path) > 0,
    }


def _row(result: dict[str, Any]) -> tuple[str, ...]:
    return (
        "{solver}:{heuristic}".format(**result),
        result["status"],
        *(f"{result[bound]:.3f}" for bound in ("lower", "upper")),
        f"{result['gap']:.2%}" if math.isfinite(result["gap"]) else "-",
        f"{result['touched']:,}",
        f"{sum(result['backups'].values()):,}",
        f"{result['seconds'] * 1000:,.1f} ms",
    )
