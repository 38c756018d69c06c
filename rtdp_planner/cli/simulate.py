"""Follow a trip's policy many times and compare with the prediction, or drive a tour of stops.

examples:
  rtdp-planner simulate warehouse --start 29.5 3 --goal 31 29 --episodes 10000 --png runs.png
  rtdp-planner simulate warehouse --start 29.5 3 --goal 31 29 --true-slip 0.4 --rival 0.1
  rtdp-planner simulate warehouse --site warehouse --start staging_1 --visit pick_a1 dock_2
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rtdp_planner.cli import options
from rtdp_planner.cli.output import NO_ROUTE, SUCCESS, print_json, print_table
from rtdp_planner.cli.progress import compiling, progress_bar
from rtdp_planner.errors import InputError

if TYPE_CHECKING:
    from rtdp_planner.sim.experiment import Simulation

_TRAILS, _EPISODES = 40, 1000
_SAME_WEIGHT = object()
_ROWS = (
    ("cost (m)", "mean_cost", "standard_error", "expected_cost", ".3f"),
    ("time (s)", "mean_seconds", "seconds_error", "expected_seconds", ".2f"),
    ("bumps", "mean_bumps", "bumps_error", "expected_bumps", ".4f"),
    ("with a bump", "bumped_share", "share_error", "bump_probability", ".2%"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_map(parser)
    options.add_place(parser, "start", "the start", required=True)
    ends = parser.add_mutually_exclusive_group(required=True)
    options.add_place(ends, "goal", "the goal")
    options.add_place(ends, "visit", "stops that one simulated robot drives to in order", True)
    parser.add_argument(
        "--dwell", type=options.seconds, metavar="SECONDS", help="the wait at each stop"
    )
    options.add_parameters(parser)
    parser.add_argument(
        "--episodes", type=int, metavar="N", help=f"how many (default: {_EPISODES})"
    )
    parser.add_argument(
        "--true-slip",
        type=options.real,
        metavar="SLIP",
        help="how the robot really slips, while the policy is planned for slip",
    )
    parser.add_argument(
        "--rival",
        nargs="?",
        const=_SAME_WEIGHT,
        type=options.real,
        metavar="WEIGHT",
        help="also follow a shortest path, replanned at every step, with this clearance_weight",
    )
    parser.add_argument("--png", metavar="FILE", help="plot trails, times and bumps")


def run(arguments: argparse.Namespace) -> int:
    for name in ("episodes", "true_slip", "rival") if arguments.visit else ("dwell",):
        if vars(arguments)[name] is not None:
            other = "--goal" if arguments.visit else "--visit"
            raise InputError(f"--{name.replace('_', '-')} goes with {other}; leave it out")
    if arguments.visit:
        from rtdp_planner.cli import tour

        return tour.run(arguments)
    from rtdp_planner.planner import Planner
    from rtdp_planner.sim.experiment import Truth, rival, simulate
    from rtdp_planner.sim.rollouts import check_episodes

    settings = options.settings(arguments)
    episodes = _EPISODES if arguments.episodes is None else arguments.episodes
    slip = settings.slip if arguments.true_slip is None else arguments.true_slip
    check_episodes(episodes)
    planner = Planner(options.read_map(arguments), settings)
    start, goal = map(planner.site.pose, (arguments.start, arguments.goal))
    truth, planners = Truth(planner, slip=slip), {"policy": planner}
    if arguments.rival is not None:
        weight = None if arguments.rival is _SAME_WEIGHT else arguments.rival
        planners["rival"] = rival(planner, weight)
    with compiling():
        planner.warm_up(thorough=False)
    runs = {}
    for name, compared in planners.items():
        with progress_bar(name, total=episodes, unit=" episodes") as bar:
            runs[name] = simulate(
                compared,
                start,
                goal,
                episodes,
                truth=truth,
                trails=_TRAILS if arguments.png else 0,
                on_progress=lambda done, bar=bar: bar.update(done - bar.n),  # type: ignore[misc]
            )
    if arguments.png:
        from rtdp_planner.render.episodes import save_episodes

        title = f"{Path(arguments.map).name}: slip {slip:g}, planned for {settings.slip:g}"
        save_episodes(arguments.png, planner, runs, start, goal, title)
    reports = {name: _report(simulation) for name, simulation in runs.items()}
    if arguments.json:
        print_json({**reports.pop("policy"), "true_slip": slip, **reports})
    else:
        _print(reports)
    return SUCCESS if runs["policy"].rollouts else NO_ROUTE


def _report(simulation: "Simulation") -> dict[str, Any]:
    plan = simulation.plan
    return {"status": plan.status, "reason": plan.reason, **simulation.figures()}


def _print(reports: dict[str, dict[str, Any]]) -> None:
    table = [("", "", "mean", "standard error", "predicted")]
    for name, report in reports.items():
        if "episodes" not in report:
            print("{}: {status}: {reason}".format(name, **report))
            continue
        table.append((name, "arrived", "{arrived:,} of {episodes:,}".format(**report), "", ""))
        for label, mean, error, predicted, layout in _ROWS:
            cells = (format(report[key], layout) for key in (mean, error, predicted))
            table.append(("", label, next(cells), next(cells), next(cells)))
    if len(table) > 1:
        print_table(table, "<<>>>")
