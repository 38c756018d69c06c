"""Solve one trip, and print its cost, its proved bounds and its first action.

examples:
  rtdp-planner plan warehouse --start 29.5 3 --goal 31 29 --png trip.png
  rtdp-planner plan warehouse --site warehouse --start dock_1 --goal charger_1 pack_1 pack_3
  rtdp-planner plan site.yaml --start -1.5 2 --goal 9 4 -p slip:=0.1 --json
  rtdp-planner plan small_warehouse --start 0.5 8.5 --goal 11.5 0.5 -p solver:=pi --animate pi.gif
"""

import argparse
import math
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

from rtdp_planner.cli import options
from rtdp_planner.cli.output import NO_ROUTE, SUCCESS, print_json, print_table
from rtdp_planner.cli.progress import compiling, progress_bar, solving
from rtdp_planner.settings import Settings
from rtdp_planner.settings.files import pick

if TYPE_CHECKING:
    from rtdp_planner.plan import Plan
    from rtdp_planner.planner import Planner
    from rtdp_planner.solvers.base import Step

# Free cells. The wave solves such a map in one step, which leaves nothing to film.
_SMALL_MAP = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_map(parser)
    options.add_place(parser, "start", "the start", required=True)
    options.add_place(parser, "goal", "the goal, or the nearest of several", True, required=True)
    options.add_parameters(parser)
    parser.add_argument("--whole-map", action="store_true", help="solve every reachable state")
    parser.add_argument(
        "--deadline",
        type=options.seconds,
        metavar="SECONDS",
        help="stop solving after this long, with what is proved by then",
    )
    parser.add_argument("--png", metavar="FILE", help="draw the values, the policy and the route")
    parser.add_argument("--animate", metavar="FILE", help="film the solve, as a .gif")


def run(arguments: argparse.Namespace) -> int:
    from rtdp_planner.risk.figures import risk_figures

    given = options.parameters(arguments)
    planner, seconds = _prepare(arguments, given)
    plan = _film(planner, arguments) if arguments.animate else _solve(planner, arguments)
    seconds["solve"] = plan.seconds
    began = perf_counter()
    risk = planner.risk()
    seconds["risk"] = perf_counter() - began
    goal = arguments.goal[plan.goal_index or 0]
    if arguments.png:
        from rtdp_planner.render.picture import save_picture
        from rtdp_planner.render.scene import Scene

        start, end = map(planner.site.pose, (arguments.start, goal))
        scene = Scene.of(planner, plan, start=start, goal=end)
        scene = replace(scene, passage=risk.passage() if risk else None)
        save_picture(arguments.png, scene, _title(arguments, plan))
    report = {**_report(planner, plan, seconds), **risk_figures(risk)}
    report["goal"] = None if plan.goal_index is None else goal
    if arguments.json:
        print_json(report)
    else:
        chosen = [("goal", options.label(goal))] if arguments.goal[1:] and report["goal"] else []
        print_table([*chosen, *_summary(report, planner.settings)])
    return SUCCESS if len(plan.path) else NO_ROUTE


def _prepare(
    arguments: argparse.Namespace, given: dict[str, Any]
) -> "tuple[Planner, dict[str, float]]":
    """A planner that is ready to solve. Loading or compiling kernels is timed by itself."""
    from rtdp_planner.cli.first_run import compiling_in_two
    from rtdp_planner.planner import Planner

    began = perf_counter()
    grid = options.read_map(arguments)
    loaded = perf_counter()
    if arguments.animate and (grid.data == 0).sum() <= _SMALL_MAP:
        given = {"heuristic": "zero", **given}
    settings = pick(Settings, given)
    with compiling(), compiling_in_two(grid, settings):
        started = perf_counter()
        planner = Planner(grid, settings)
        model = perf_counter() - started
        planner.warm_up(thorough=False)
    kernels = perf_counter() - loaded - model
    return planner, {"load": loaded - began, "model": model, "compile": kernels}


def _solve(planner: "Planner", arguments: argparse.Namespace, record: Any = None) -> "Plan":
    with solving(planner.settings.tolerance) as show:
        watchers = [watcher for watcher in (show, record) if watcher]

        def on_step(step: "Step") -> None:
            for watcher in watchers:
                watcher(step)

        return planner.plan_nearest(
            arguments.start,
            arguments.goal,
            deadline=arguments.deadline,
            whole_map=arguments.whole_map,
            on_step=on_step if watchers else None,
        )


def _film(planner: "Planner", arguments: argparse.Namespace) -> "Plan":
    from rtdp_planner.render.film import save_film
    from rtdp_planner.render.recording import Recording

    recording = Recording(planner, arguments.start, arguments.goal, arguments.whole_map)
    plan = _solve(planner, arguments, recording.add)
    recording.finish(plan)
    with progress_bar("drawing", total=len(recording.frames), unit="frame") as bar:
        title = f"{Path(arguments.map).name}: {plan.solver} from {planner.settings.heuristic}"
        save_film(arguments.animate, recording, title, bar.update)
    return plan


def _title(arguments: argparse.Namespace, plan: "Plan") -> str:
    outcome = _cost(plan.cost, plan.lower, plan.upper) if plan.status == "solved" else plan.reason
    return f"{Path(arguments.map).name}: {outcome}"


def _cost(cost: float, lower: float, upper: float) -> str:
    """Rounds the bounds outward, so that they stay true as printed."""
    if lower == math.inf:
        return "none"
    low = f"{math.floor(lower * 1000) / 1000:.3f}"
    if upper == math.inf:
        return f"at least {low} m"
    return f"{cost:.3f} m, proved between {low} and {math.ceil(upper * 1000) / 1000:.3f}"


def _report(planner: "Planner", plan: "Plan", seconds: dict[str, float]) -> dict[str, Any]:
    """Every field of the plan, and what only the command knows."""
    return {
        **vars(plan),
        "path": plan.path.round(9).tolist(),
        "cells": plan.cells.round(9).tolist(),
        "states": planner.state_count(),
        "backups": plan.backups._asdict(),
        "seconds": seconds,
    }


def _summary(report: dict[str, Any], settings: Settings) -> list[tuple[str, str]]:
    points = [pose[:2] for pose in report["path"]]
    length = sum(map(math.dist, points, points[1:]))
    route = f"{length:.2f} m through {len(points):,} poses" if points else "none"
    escape = ", first leaving inflation or a keepout zone" if report["escaping"] else ""
    counted = "free poses" if settings.has_heading else "reachable"
    raised = report["bump_price"] > settings.bump_cost
    priced = f", with a bump priced at {report['bump_price']:.3g} m" if raised else ""
    times = (f"{name} {seconds * 1000:,.1f} ms" for name, seconds in report["seconds"].items())
    return [
        ("status", "{status}: {reason}".format(**report)),
        ("solver", report["solver"]),
        ("cost", _cost(report["cost"], report["lower"], report["upper"]) + priced),
        ("action", report["action"]),
        ("route", route + escape),
        *_risk_summary(report),
        ("states", "{touched:,} touched of {states:,} ".format(**report) + counted),
        (
            "backups",
            "{trials:,} by the solver, {heuristic:,} by the wave".format(**report["backups"]),
        ),
        ("time", ", ".join(times)),
    ]


def _risk_summary(report: dict[str, Any]) -> list[tuple[str, str]]:
    if report["expected_cost"] is None:
        return []
    expected = (
        "{expected_seconds:.1f} s and {expected_bumps:.4f} bumps, costing {expected_cost:.3f} m"
    )
    low = math.floor(report["bump_probability"] * 1e4) / 1e4
    high = min(math.ceil((report["bump_probability"] + report["unresolved"]) * 1e4) / 1e4, 1.0)
    chance = f"{low:.2%} to {high:.2%}" if low else f"at most {high:.2%}"
    return [("expected", expected.format(**report)), ("risk", f"{chance} chance of a bump")]
