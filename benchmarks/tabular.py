"""Our solvers beside QuantEcon, mdpsolver, Storm and scikit-decide, at equal accuracy.

Times are wall times for solving a model that is already built, the best of several runs. Every
solver runs at each of its settings, and its fastest with a right answer counts.
"""

import argparse
import gc
import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from benchmarks import tabular_peers
from benchmarks.tabular_peers import Case, Settings, Solve
from benchmarks.timing import duration
from rtdp_planner import Planner, TabularMdp, load_map, solve
from rtdp_planner import Settings as PlannerSettings
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.mdp.rows import flatten
from rtdp_planner.models.grid.grid_motion import GridMotion
from rtdp_planner.solvers.api import SOLVERS

DISCOUNT, ACCURACY = 0.99, 1e-6
ACTIONS, OUTCOMES = 4, 5
PRECISIONS = (2e-6, 1e-6, 1e-7, 1e-8, 1e-9)
"""Peers mean different things by their precision, so each gets the loosest that is enough."""
PEERS = {
    "QuantEcon": ("quantecon", tabular_peers.quantecon),
    "mdpsolver": ("mdpsolver", tabular_peers.mdpsolver),
    "Storm": ("stormpy", tabular_peers.storm),
}
TABLE_TARGET, LRTDP_TARGET = 2.0, 20.0
HOPELESS = 2.5
"""A peer this many times slower than the best peer on the smaller random model skips the larger."""
SANDBOX = Path("nav2_tb3_sandbox", "tb3_sandbox.yaml")
CORNERS = (-1.6, -1.6), (1.6, 1.6)


class Timing(NamedTuple):
    seconds: float
    setting: str
    precision: float

    def __str__(self) -> str:
        return f"{duration(self.seconds)} ({' '.join(self.setting.split())})"


def timed(prepare: Callable[[], Solve], patience: float) -> tuple[float, Any]:
    """The least time of as many runs as fit in `patience` seconds, and the answer."""
    best, end = math.inf, perf_counter() + patience
    while True:
        call = prepare()
        began = perf_counter()
        fetch = call()
        best = min(best, perf_counter() - began)
        if perf_counter() >= end:
            return best, fetch()


def fastest(settings: Settings, exact: Any, precisions: Sequence[float]) -> Timing | None:
    """The best of the settings that are accurate at some precision."""
    timings = []
    for name, setting in settings.items():
        for precision in precisions:
            seconds, values = timed(partial(setting, precision), 0.02)
            if np.abs(np.asarray(values)[: len(exact)] - exact).max() <= ACCURACY:
                timings.append(Timing(seconds, name, precision))
                break
    if not timings:
        return None
    finalists = [
        best._replace(seconds=min(best.seconds, timed(partial(call, best.precision), 0.3)[0]))
        for best in sorted(timings)[: 3 if len(timings) > 3 else 1]
        for call in [settings[best.setting]]
    ]
    return min(finalists)


def ours(case: Case) -> Settings:
    def setting(options: dict[str, Any], precision: float) -> Solve:
        def call() -> Callable[[], Any]:
            values = solve(case.mdp, tolerance=precision, **options).values
            return lambda: values

        return call

    dials = {f"mpi {dial}": {"evaluation_sweeps": dial} for dial in (0, 2, 3, 5, 10, 20, 30)}
    return {name: partial(setting, options) for name, options in dials.items()}


def gymnasium_cases() -> Iterator[Case]:
    import gymnasium

    for name in ("FrozenLake8x8", "CliffWalking", "Taxi"):
        version = max(key for key in gymnasium.registry if key.startswith(f"{name}-v"))
        table = gymnasium.make(version).unwrapped.P
        count, width = len(table), len(table[0])
        rewards, moves = np.zeros((count + 1, width)), np.zeros((count + 1, width, count + 1))
        moves[count, :, count] = 1.0
        for state, action in np.ndindex(count, width):
            for chance, successor, reward, done in table[state][action]:
                rewards[state, action] += chance * reward
                moves[state, action, count if done else successor] += chance
        mdp = TabularMdp.from_table(table, DISCOUNT)
        yield Case(name, mdp, sparse.csr_matrix(moves.reshape(-1, count + 1)), rewards)


def random_case(count: int) -> Case:
    random, rows = np.random.default_rng(count), count * ACTIONS
    chances = random.dirichlet(np.ones(OUTCOMES), rows).ravel()
    successors = random.integers(count, size=rows * OUTCOMES)
    moves = sparse.csr_matrix((chances, successors, OUTCOMES * np.arange(rows + 1)), (rows, count))
    moves.sum_duplicates()
    rewards = random.random((count, ACTIONS))
    mdp = TabularMdp.from_matrices(moves, rewards, DISCOUNT)
    return Case(f"Random, {count:,} states", mdp, moves, rewards)


def reference(case: Case) -> Any:
    """Values whose residual, worked out by SciPy alone, puts them within 1% of the accuracy."""
    found, values = solve(case.mdp, tolerance=1e-9).values, np.zeros(len(case.rewards))
    values[: len(found)] = found
    q_values = case.rewards + DISCOUNT * (case.moves @ values).reshape(case.rewards.shape)
    if np.abs(q_values.max(axis=1) - values).max() / (1.0 - DISCOUNT) > ACCURACY / 100:
        raise SystemExit(f"our answer for {case.name} is wrong")
    return found


def verdict(ratio: float, target: float) -> str:
    return f"{ratio:.1f}x | {target:g}x | {'met' if ratio >= target else 'missed'}"


def compare(case: Case, tuned: dict[str, Timing] | None, spare: bool) -> dict[str, Timing]:
    """Print one row. With `tuned`, each solver keeps the setting that it won with there."""
    exact, timings, cells = reference(case), {}, []
    for name, (module, build) in {"Ours": ("rtdp_planner", ours), **PEERS}.items():
        if find_spec(module) is None:
            cells.append("not installed")
            continue
        if tuned and name != "Ours":
            best = min(timing.seconds for peer, timing in tuned.items() if peer != "Ours")
            if name not in tuned or (spare and tuned[name].seconds > HOPELESS * best):
                cells.append("not run")
                continue
        settings, precisions = build(case), PRECISIONS if name != "Ours" else (ACCURACY,)
        if tuned:
            settings = {tuned[name].setting: settings[tuned[name].setting]}
            precisions = tuple(one for one in precisions if one <= tuned[name].precision)
        if timing := fastest(settings, exact, precisions):
            timings[name] = timing
        cells.append(str(timing or "wrong answer"))
    rivals = [timing.seconds for name, timing in timings.items() if name != "Ours"]
    ratio = verdict(min(rivals) / timings["Ours"].seconds, TABLE_TARGET) if rivals else "| |"
    print(f"| {case.name} | {' | '.join(cells)} | {ratio} |", flush=True)
    return timings


def tables(quick: bool, spare: bool) -> None:
    print(f"Discount {DISCOUNT}; every value within {ACCURACY:g}.\n")
    print(f"| Model | Ours | {' | '.join(PEERS)} | Against the fastest | Target | |")
    print("|---" * (len(PEERS) + 5) + "|")
    for case in gymnasium_cases() if find_spec("gymnasium") else ():
        compare(case, None, spare)
    tuned = compare(random_case(1000 if quick else 10_000), None, spare)
    if not quick:
        compare(random_case(1_000_000), tuned, spare)


def planned(grid: Any, settings: PlannerSettings) -> Solve:
    planner = Planner(grid, settings)

    def call() -> Callable[[], Any]:
        plan = planner.plan(*CORNERS, deadline=20.0)
        return lambda: plan

    return call


def lrtdp(grid: Any, motion_name: str) -> str:
    """Both stop at the residual that proves the cost to within the default tolerance."""
    settings = PlannerSettings(
        solver="lrtdp", heuristic="distance", motion=motion_name, robot_radius=0.0
    )
    Planner(grid, settings).warm_up()
    seconds, plan = timed(partial(planned, grid, settings), 1.0)
    motion = GridMotion(Terrain(grid, settings))
    motion.set_goal(CORNERS[1])
    states = motion.connected()
    rows, start = (
        flatten(motion.model, states),
        states.tolist().index(motion.enter(CORNERS[0]).state),
    )
    guesses = [motion.heuristic.lower(state) for state in states.tolist()]
    residual = settings.tolerance * rows.costs.min()
    theirs, cost = timed(partial(tabular_peers.scikit_decide, rows, guesses, start, residual), 3.0)
    right = plan.status == "solved" and abs(cost - plan.lower) <= settings.tolerance * plan.lower
    ratio = verdict(theirs / seconds, LRTDP_TARGET) if right else f"{cost} for {plan.cost} | |"
    times = f"{duration(seconds)} | {duration(theirs)}"
    return f"| {motion_name}, {len(states):,} states | {times} | {ratio} |"


def each_solver(grid: Any) -> None:
    """All our solvers on a few kinds of model, for choosing among them."""
    columns: dict[str, Callable[[str], float]] = {}

    def on_table(mdp: TabularMdp, solver: str) -> float:
        solve(mdp, solver, max_steps=1)
        return min(solve(mdp, solver, ACCURACY).seconds for _ in range(2))

    def on_map(settings: PlannerSettings, solver: str) -> float:
        chosen = settings.updated({"solver": solver})
        Planner(grid, chosen).warm_up()
        return timed(partial(planned, grid, chosen), 0.2)[0]

    for case in [*(gymnasium_cases() if find_spec("gymnasium") else ()), random_case(1000)]:
        columns[case.name] = partial(on_table, case.mdp)
    for heuristic in ("wave", "distance") if grid else ():
        settings = PlannerSettings(heuristic=heuristic, motion="grid4", robot_radius=0.0)
        columns[f"Sandbox, {heuristic}"] = partial(on_map, settings)
    print(f"\n| Solver | {' | '.join(columns)} |\n" + "|---" * (len(columns) + 1) + "|")
    for solver in SOLVERS:
        cells = (duration(measure(solver)) for measure in columns.values())
        print(f"| {solver} | {' | '.join(cells)} |", flush=True)


def main(arguments: Sequence[str] = ()) -> None:
    shared = os.environ.get("RTDP_PLANNER_DATA", Path(__file__).resolve().parents[2] / "shared")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only the small tables")
    parser.add_argument("--every-peer", action="store_true", help="slow ones on a million states")
    parser.add_argument(
        "--maps", type=Path, default=Path(shared, "maps"), help=f"a folder that holds {SANDBOX}"
    )
    options = parser.parse_args(arguments)
    # Collections triggered by a peer's millions of lists would land in anyone's time.
    gc.disable()
    try:
        tables(options.quick, not options.every_peer)
    finally:
        gc.enable()
    if options.quick:
        return
    grid = load_map(options.maps / SANDBOX) if (options.maps / SANDBOX).is_file() else None
    if grid and find_spec("skdecide"):
        # Its log would otherwise land between the rows.
        lines = [lrtdp(grid, motion) for motion in ("grid4", "grid8")]
        print("\n| LRTDP, distance heuristic | Ours | scikit-decide | Against it | Target | |")
        print("|---" * 6 + "|", *lines, sep="\n")
    else:
        print(f"\nLRTDP was not compared: it needs scikit-decide and {options.maps / SANDBOX}.")
    each_solver(grid)


if __name__ == "__main__":
    main(sys.argv[1:])
