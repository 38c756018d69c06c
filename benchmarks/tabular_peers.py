"""Other MDP solvers, each given a problem in its own format and a choice of settings.

A setting takes a precision and returns a call that solves. Only that call is timed; it returns
another that fetches the values.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rtdp_planner import TabularMdp
from rtdp_planner.mdp.rows import Rows

Solve = Callable[[], Callable[[], Any]]
Settings = dict[str, Callable[[float], Solve]]

_DENSE_UP_TO = 100


class Case(NamedTuple):
    """One problem, as ours and as arrays in which the end is a state that leads to itself."""

    name: str
    mdp: TabularMdp
    moves: Any
    """CSR; row `state * actions + action` holds the successors."""
    rewards: Any
    """States x actions."""


def quantecon(case: Case) -> Settings:
    from quantecon.markov import DiscreteDP

    (count, width), discount = case.rewards.shape, case.mdp.discount
    pairs = np.divmod(np.arange(count * width), width)
    forms = {"sparse": DiscreteDP(case.rewards.ravel(), case.moves, discount, *pairs)}
    if count <= _DENSE_UP_TO:
        dense = case.moves.toarray().reshape(count, width, count)
        forms["dense"] = DiscreteDP(case.rewards, dense, discount)

    def setting(model: Any, method: str, sweeps: int, precision: float) -> Solve:
        # Ties keep its policy iteration going to the limit.
        most = 50 if method == "pi" else 100_000

        def solve() -> Callable[[], Any]:
            result = model.solve(method, epsilon=precision, k=sweeps, max_iter=most)
            return lambda: result.v

        return solve

    methods = [("mpi", sweeps) for sweeps in (2, 3, 5, 8, 12, 20, 50)]
    # On the random models the one takes a hundred times as long, and the other's LU fills in.
    methods += [("vi", 0), ("pi", 0)] if count < 1000 else []
    return {
        f"{method} {sweeps or ''} {form}": partial(setting, model, method, sweeps)
        for form, model in forms.items()
        for method, sweeps in methods
    }


def mdpsolver(case: Case) -> Settings:
    import mdpsolver

    count, width = case.rewards.shape

    def nested(entries: list) -> list:
        rows = [entries[first:last] for first, last in pairwise(case.moves.indptr.tolist())]
        return [rows[first : first + width] for first in range(0, len(rows), width)]

    lists = {
        "rewards": case.rewards.tolist(),
        "tranMatProbs": nested(case.moves.data.tolist()),
        "tranMatColumns": nested(case.moves.indices.tolist()),
    }

    def setting(method: str, sweeps: int, update: str, parallel: bool, precision: float) -> Solve:
        # A model that has been solved would start from its answer.
        model = mdpsolver.model()
        model.mdp(discount=case.mdp.discount, **lists)

        def solve() -> Callable[[], Any]:
            model.solve(
                method,
                precision,
                update,
                parIterLim=sweeps,
                makeFinalCheck=False,
                parallel=parallel,
            )
            return model.getValueVector

        return solve

    methods = [("vi", 1), ("pi", 1), *(("mpi", sweeps) for sweeps in (3, 5, 10, 20))]
    updates = [("standard", False), ("standard", True), *([("gs", False)] * (count < 1000))]
    return {
        f"{method} {sweeps if method == 'mpi' else ''} {update} {'threads' * parallel}": partial(
            setting, method, sweeps, update, parallel
        )
        for method, sweeps in methods
        for update, parallel in updates
    }


def storm(case: Case) -> Settings:
    """Storm wants costs of at least 0, and sweeps from its last state to its first."""
    problem, discount = case.mdp.problem, case.mdp.discount
    rows, floor = problem.rows, problem.bounds.lowers
    costs = np.maximum(rows.costs + discount * (rows.matrix @ floor) - floor[rows.owners], 0.0)
    order = problem.order[rows.acting()[problem.order]][::-1]
    count, width = len(order), case.rewards.shape[1]
    picked = (rows.first_rows()[order, None] + np.arange(width)).ravel()
    inner, ending = rows.matrix[picked][:, order], (rows.matrix @ ~rows.acting())[picked]
    costs, groups = np.append(costs[picked], 0.0), list(range(0, count * width + 1, width))

    def setting(
        model: Any, query: str, method: str, guess: float | None, precision: float
    ) -> Solve:
        check = storm_solve(model, query, method, guess, precision, relative=False)

        def solve() -> Callable[[], Any]:
            result = check()

            def values() -> Any:
                found = floor.copy()
                found[order] += result.get_value_vector()[:count]
                return -found

            return values

        return solve

    # A discount is the same as a chance of ending at each step.
    leaking = storm_model(discount * inner, 1.0 - discount * (1.0 - ending), costs, groups)
    high = float((problem.bounds.uppers - floor).max())
    settings = {
        f"{method} from {name}": partial(setting, leaking, 'Rmin=? [F "end"]', method, guess)
        for method in ("value_iteration", "topological", "optimistic_value_iteration")
        for name, guess in (("below", 0.0), ("above", high))
    }
    if count < 1000:
        plain, query = storm_model(inner, ending, costs, groups), f"Rmin=? [Cdiscount={discount}]"
        settings["discounted"] = partial(setting, plain, query, "value_iteration", None)
        settings["policy_iteration"] = partial(
            setting, leaking, 'Rmin=? [F "end"]', "policy_iteration", 0.0
        )
        return settings
    return {name: call for name, call in settings.items() if name.startswith("value")}


def storm_solve(
    model: Any, query: str, method: str, guess: float | None, precision: float, relative: bool
) -> Callable[[], Any]:
    """A call that checks the query. A `guess` is its start, and spares graph analysis."""
    import stormpy

    formula, environment = stormpy.parse_property(query), stormpy.Environment()
    solver = environment.solver().min_max()
    solver.method = getattr(stormpy.environments.MinMaxMethod, method.upper())
    solver.precision, solver.relative_termination_criterion = stormpy.Rational(precision), relative
    hint, count = None, model.nr_states - 1
    if guess is not None:
        hint = stormpy.ExplicitModelCheckerHint[float]()
        hint.set_result_hint([guess] * count + [0.0])
        hint.set_maybe_states(stormpy.datastructures.BitVector(count + 1, list(range(count))))
        hint.set_compute_only_maybe_states(True)
        hint.set_no_end_components_in_maybe_states(True)
    return partial(stormpy.model_checking, model, formula, hint=hint, environment=environment)


def storm_model(inner: Any, ending: Any, costs: Any, groups: list[int]) -> Any:
    """`groups` has each state's first row, and last that of the one state which ends it all."""
    import stormpy

    count = inner.shape[1]
    matrix = sparse.bmat([[inner, ending[:, None]], [None, np.ones((1, 1))]], format="csr")
    matrix.sort_indices()
    entries = matrix.tocoo()
    builder = stormpy.datastructures.SparseMatrixBuilder[float](
        *matrix.shape, matrix.nnz, has_custom_row_grouping=True, row_groups=len(groups)
    )
    builder.add_next_values(
        entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), groups
    )
    labels = stormpy.models.StateLabeling(count + 1)
    for label, state in (("init", 0), ("end", count)):
        labels.add_label(label)
        labels.add_label_to_state(label, state)
    rewards = {"": stormpy.models.SparseRewardModel[float](None, costs.tolist())}
    parts = stormpy.models.SparseModelComponents[float](builder.build(), labels, rewards)
    return stormpy.models.SparseMdp[float](parts)


def scikit_decide(rows: Rows, heuristic: Any, start: int, residual: float) -> Solve:
    """LRTDP on a domain whose every answer is worked out beforehand."""
    from skdecide import DiscreteDistribution, EnumerableSpace, GoalMDPDomain, Value
    from skdecide.hub.solver.lrtdp import LRTDP

    class ListSpace(EnumerableSpace):
        def __init__(self, elements: list[int]) -> None:
            self._elements = elements

        def get_elements(self) -> list[int]:
            return self._elements

    matrix, goals = rows.matrix, np.flatnonzero(~rows.acting()).tolist()
    outcomes = list(zip(matrix.indices.tolist(), matrix.data.tolist(), strict=True))
    spreads = [
        DiscreteDistribution(outcomes[first:last]) for first, last in pairwise(matrix.indptr)
    ]
    offers = [ListSpace(list(range(first, last))) for first, last in pairwise(rows.first_rows())]
    costs = [Value(cost=cost) for cost in rows.costs.tolist()]
    guesses, ends = [Value(cost=cost) for cost in heuristic], set(goals)

    class Floor(GoalMDPDomain):
        def _get_next_state_distribution(self, memory: int, action: int) -> Any:
            return spreads[action]

        def _get_transition_value(self, memory: int, action: int, next_state: Any = None) -> Any:
            return costs[action]

        def _get_applicable_actions_from(self, memory: int) -> Any:
            return offers[memory]

        def _is_terminal(self, state: int) -> bool:
            return state in ends

        def _is_goal(self, observation: int) -> bool:
            return observation in ends

        def _get_goals_(self) -> Any:
            return ListSpace(goals)

        def _get_initial_state_(self) -> int:
            return start

    solver = LRTDP(Floor, lambda _, state: guesses[state], epsilon=residual, max_depth=100_000)

    def solve() -> Callable[[], Any]:
        solver.solve_from(start)
        return lambda: solver.get_utility(start).cost

    return solve
