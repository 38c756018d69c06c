"""Solving a `TabularMdp`, and evaluating and improving its policies."""

import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Literal

from rtdp_planner.errors import SettingsError
from rtdp_planner.mdp.tabular import TabularMdp
from rtdp_planner.solvers.banded import chain_values
from rtdp_planner.solvers.base import Step, Tolerance
from rtdp_planner.solvers.budget import Budget
from rtdp_planner.solvers.choice import SOLVERS, TRIAL_SOLVERS, make_solver
from rtdp_planner.solvers.history import Recorder
from rtdp_planner.solvers.pi import PolicyIteration
from rtdp_planner.solvers.policies import back_up, improve_policy, under_policy
from rtdp_planner.solvers.small_tables import solve_at_once
from rtdp_planner.solvers.solution import Evaluation, Solution
from rtdp_planner.solvers.starting import first_actions, first_values, sweep_order, trial_bounds
from rtdp_planner.solvers.sweeps import SweepSolver

__all__ = ["SOLVERS", "back_up", "evaluate_policy", "improve_policy", "make_solver", "solve"]

_NEVER = Tolerance(absolute=-1e300)
"""For trials from values that prove nothing: no gap is small enough."""


def solve(
    mdp: TabularMdp,
    solver: str = "auto",
    tolerance: float = 1e-6,
    *,
    start: Hashable | None = None,
    initial: Any = None,
    initial_policy: Any = None,
    order: Iterable[Hashable] | None = None,
    evaluation_sweeps: int = 10,
    seed: int = 0,
    max_steps: int | None = None,
    deadline: float | None = None,
    cancel: Callable[[], bool] | None = None,
    history: bool | Literal["values"] = False,
    on_step: Callable[[Step], None] | None = None,
) -> Solution:
    """Find the optimal values and a policy.

    `tolerance` is absolute: the proved bounds end at most that far apart in every state. Given
    a `start`, the RTDP solvers promise that there alone, and skip what it does not need.
    `auto` is `mpi`. `initial` values for the RTDP solvers must be optimistic, `initial_policy`
    is for `pi`, and `order` names the states that a sweep takes first.
    """
    if not isinstance(mdp, TabularMdp):
        raise SettingsError(f"mdp is a {type(mdp).__name__}; wrap it with TabularMdp.from_table")
    _check("tolerance", tolerance, whole=False)
    _check("evaluation_sweeps", evaluation_sweeps)
    problem, name = mdp.problem, "mpi" if solver == "auto" else solver
    plain = start is initial is initial_policy is order is max_steps is deadline is cancel is None
    if name == "mpi" and plain and not (history or on_step or seed):
        found = solve_at_once(problem, float(tolerance), int(evaluation_sweeps))
        if found:
            return Solution(mdp, *found, problem.order, [])
    _check("seed", seed)
    if max_steps is not None:
        _check("max_steps", max_steps)
    if deadline is not None:
        _check("deadline", deadline, whole=False)
    budget = Budget(deadline, cancel)
    trials = name in TRIAL_SOLVERS
    origin = None if start is None else mdp.number(start)
    values = None if initial is None else first_values(mdp, initial)
    if name == "mpi" and evaluation_sweeps and initial is order is max_steps is None:
        values = chain_values(problem, budget)
    states = problem.order if order is None else sweep_order(mdp, order)
    bounds, optimistic = problem.bounds, True
    if trials and values is not None:
        ends = max_steps is not None or deadline is not None
        bounds, optimistic = trial_bounds(mdp, values, ends)
    engine = make_solver(
        name,
        problem.table,
        bounds,
        states=lambda: states,
        seed=int(seed),
        evaluation_sweeps=int(evaluation_sweeps),
    )
    if isinstance(engine, SweepSolver):
        # Policy iteration, modified or not, is proved to converge from the pessimistic side.
        usual = None if name in ("pi", "mpi") else bounds.lowers
        engine.start_from(usual if values is None else values)
        engine.reported = origin
    if initial_policy is not None:
        if not isinstance(engine, PolicyIteration):
            raise SettingsError(f"solver {name!r} takes no initial_policy; use 'pi', or initial")
        engine.start_with(first_actions(mdp, initial_policy))
    recorder = None
    if history or on_step:
        shown_state = int(states[-1]) if origin is None else origin
        recorder = Recorder(mdp, engine, shown_state, optimistic, history, on_step)
    stop_rule = Tolerance(0.0, float(tolerance)) if optimistic else _NEVER
    result = engine.run(origin if trials else None, stop_rule, budget, recorder, max_steps)
    rows = engine.read(problem.states)
    if not optimistic:
        rows[1] = problem.bounds.lowers
    return Solution(mdp, result, rows.ravel(), engine.visited(), recorder.steps if recorder else [])


def evaluate_policy(
    mdp: TabularMdp,
    policy: Any,
    method: Literal["exact", "iterative"] = "exact",
    tolerance: float = 1e-6,
    **options: Any,
) -> Evaluation:
    """The value of following a policy, by a linear solve or by sweeps.

    The policy gives each state an action, or a probability for each action. `options` are
    those of `solve`, since evaluating a policy is solving the MDP that offers nothing else.
    """
    if method not in ("exact", "iterative"):
        raise SettingsError(f"method is {method!r}; choose 'exact' or 'iterative'")
    solver = "pi" if method == "exact" else "vi"
    return solve(under_policy(mdp, policy), solver, tolerance, **options)


def _check(name: str, number: Any, whole: bool = True) -> None:
    try:
        if 0 <= number < math.inf and not (whole and number % 1):
            return
    except (TypeError, ValueError):
        pass
    kind = "a whole number" if whole else "a finite number"
    raise SettingsError(f"{name} is {number!r}; give {kind} of at least 0")
