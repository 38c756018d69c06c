"""Every solver against independent answers, at its end and wherever it is stopped."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from solver_cases import optimum, policy_value, random_table

from rtdp_planner import TabularMdp, solve
from rtdp_planner.solvers import mpi
from rtdp_planner.solvers.api import SOLVERS, evaluate_policy

KINDS = {
    "shortest path": (1.0, {}),
    "shortest path with a prize": (1.0, {"prize": 30.0}),
    "discounted": (0.9, {"rewards": (-1.0, 3.0), "prize": -5.0}),
    "endless": (0.95, {"rewards": (-1.0, 3.0), "ends": False}),
    "myopic": (0.0, {"rewards": (-1.0, 3.0)}),
}
cases = st.tuples(st.sampled_from(sorted(KINDS)), st.integers(0, 10**6), st.integers(1, 25))
every_solver = pytest.mark.parametrize("solver", SOLVERS)


def built(case):
    kind, seed, size = case
    discount, options = KINDS[kind]
    table = random_table(seed, size, **options)
    return table, TabularMdp.from_table(table, discount), optimum(table, discount)


def assert_bounds(run, exact):
    assert (run.lower <= exact + 1e-9).all() and (exact <= run.upper + 1e-9).all()


@every_solver
@settings(max_examples=25)
@given(case=cases)
def test_values_and_policy_match_an_exact_solve(solver, case):
    table, mdp, exact = built(case)
    run = solve(mdp, solver, 1e-6)
    assert run.converged
    assert np.abs(run.values - exact).max() <= 1e-6
    assert (run.upper - run.lower).max() <= 1e-6
    assert_bounds(run, exact)
    assert (policy_value(table, run.policy, mdp.discount) >= run.lower - 1e-9).all()


@every_solver
@settings(max_examples=25)
@given(case=cases, steps=st.integers(0, 30), tolerance=st.sampled_from([1e-6, 0.1, 5.0]))
def test_bounds_hold_after_every_step(solver, case, steps, tolerance):
    _, mdp, exact = built(case)
    start = len(exact) - 1
    run = solve(mdp, solver, tolerance, start=start, max_steps=steps, history=True)
    assert_bounds(run, exact)
    assert len(run.history) == run.steps <= steps
    assert all(step.lower - 1e-9 <= exact[start] <= step.upper + 1e-9 for step in run.history)
    assert not run.converged or run.upper[start] - run.lower[start] <= tolerance
    if np.isfinite(run.lower[start]):
        assert evaluate_policy(mdp, run.policy).values[start] >= run.lower[start] - 1e-9


@pytest.mark.parametrize("solver", ["vi", "pi", "mpi", "prioritized"])
@settings(max_examples=15)
@given(case=cases)
def test_sweeps_converge_from_any_values_in_any_order(solver, case):
    _, mdp, exact = built(case)
    random = np.random.default_rng(case[1])
    initial, order = random.normal(0, 50, len(exact)), random.permutation(len(exact))
    run = solve(mdp, solver, initial=initial, order=order[: len(order) // 2])
    assert run.converged and np.abs(run.values - exact).max() <= 1e-6


@settings(max_examples=40)
@given(
    seed=st.integers(0, 10**6), scale=st.sampled_from([1.0, 1e6, 1e17]), sweeps=st.integers(1, 4)
)
def test_mpi_skips_only_actions_that_cannot_have_caught_up(seed, scale, sweeps):
    table, mdp, exact = built(("endless", seed, 25))
    initial = np.random.default_rng(seed).normal(0, scale, len(exact))
    run = solve(mdp, "mpi", initial=initial, evaluation_sweeps=sweeps)
    assert run.converged
    assert_bounds(run, exact)
    assert (policy_value(table, run.policy, mdp.discount) >= run.lower - 1e-9).all()


@pytest.mark.parametrize("method", ["exact", "iterative"])
@settings(max_examples=20)
@given(case=cases)
def test_stochastic_policies_are_evaluated(method, case):
    table, mdp, _ = built(case)
    random = np.random.default_rng(case[1])
    policy = [dict(enumerate(random.dirichlet(np.full(len(table[s]), 5.0)))) for s in table]
    run = evaluate_policy(mdp, policy, method)
    assert run.converged
    assert run.values == pytest.approx(policy_value(table, policy, mdp.discount), abs=1e-6)


def large_random_mdp(size):
    random = np.random.default_rng(1)
    matrices = [
        sparse.csr_matrix(
            (
                random.dirichlet(np.ones(3), size).ravel(),
                random.integers(size, size=3 * size),
                3 * np.arange(size + 1),
            ),
            (size, size),
        )
        for _ in range(2)
    ]
    return matrices, random.random((size, 2))


@pytest.mark.parametrize("solver", ["vi", "pi", "mpi", "prioritized", "lrtdp"])
def test_models_too_large_for_one_kernel_call(solver):
    matrices, rewards = large_random_mdp(40_000 if solver != "prioritized" else 5000)
    mdp = TabularMdp.from_matrices(matrices, rewards, 0.6)
    run = solve(mdp, solver, 1e-4)
    backed_up = (rewards.T + [0.6 * (matrix @ run.values) for matrix in matrices]).max(axis=0)
    assert run.converged and np.abs(backed_up - run.values).max() <= 2e-4
    for polls in (0, 3, 7, 12):
        clock = itertools.count()
        cut = solve(mdp, solver, 1e-4, cancel=lambda: next(clock) >= polls)  # noqa: B023
        assert cut.stop == "cancelled" or (polls and cut.converged)
        assert (cut.lower <= run.upper + 1e-9).all() and (run.lower <= cut.upper + 1e-9).all()


def test_prefetching_changes_no_value(monkeypatch):
    mdp = TabularMdp.from_matrices(*large_random_mdp(20_000), 0.9)
    plain = solve(mdp)
    monkeypatch.setattr(mpi, "_CACHED", 0)
    assert np.array_equal(solve(mdp).values, plain.values)


@pytest.mark.parametrize("name", ["FrozenLake8x8", "CliffWalking", "Taxi"])
def test_gymnasium_tables_agree_with_quantecon(name):
    gymnasium = pytest.importorskip("gymnasium")
    markov = pytest.importorskip("quantecon.markov")
    version = max(key for key in gymnasium.registry if key.startswith(f"{name}-v"))
    table = gymnasium.make(version).unwrapped.P
    size, width = len(table), len(table[0])
    rewards, moves = np.zeros((size + 1, width)), np.zeros((size + 1, width, size + 1))
    moves[size, :, size] = 1.0
    for state, action in itertools.product(range(size), range(width)):
        for chance, to, reward, done in table[state][action]:
            rewards[state, action] += chance * reward
            moves[state, action, size if done else to] += chance
    for discount, theirs, error in ((0.99, 0.99, 1e-6), (1.0, 1.0 - 1e-9, 1e-5)):
        exact = markov.DiscreteDP(rewards, moves, theirs).solve("pi").v[:size]
        mdp = TabularMdp.from_table(table, discount)
        for solver in SOLVERS:
            run = solve(mdp, solver, 1e-6)
            assert run.converged and np.abs(run.values - exact).max() <= error, solver
            assert np.abs(evaluate_policy(mdp, run.policy).values - exact).max() <= error, solver
