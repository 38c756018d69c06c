"""Dead ends, free cycles, ties and improper policies: a right answer or a clear refusal."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from solver_cases import optimum, random_table

from rtdp_planner import TabularMdp, solve
from rtdp_planner.errors import ModelError
from rtdp_planner.solvers.api import SOLVERS, evaluate_policy, improve_policy

every_solver = pytest.mark.parametrize("solver", SOLVERS)


def sure(to, payoff):
    return [(1.0, to, payoff)]


@every_solver
def test_dead_ends_are_infinite_and_avoided(solver):
    table = {
        "start": {"gamble": [(0.99, "goal", 1), (0.01, "pit", 1)], "walk": sure("goal", 9)},
        "ledge": {"jump": [(0.5, "goal", 1), (0.5, "pit", 1)]},
        "pit": {"climb": sure("pit", 1)},
        "goal": {},
    }
    mdp = TabularMdp.from_table(table, costs=True)
    run = solve(mdp, solver)
    assert run.values == {"start": 9, "ledge": math.inf, "pit": math.inf, "goal": 0}
    assert run.policy == {"start": "walk", "ledge": None, "pit": None, "goal": None}
    assert solve(mdp, solver, start="pit").lower["pit"] == math.inf


@every_solver
def test_a_free_cycle_is_left_for_a_prize_and_kept_to_avoid_a_cost(solver):
    for prize, value, last in ((5, 5, "leave"), (-5, 0, "back")):
        table = {
            "a": {"wait": sure("a", 0), "on": sure("b", 0)},
            "b": {"back": sure("a", 0), "leave": sure("goal", prize)},
            "goal": {},
        }
        mdp = TabularMdp.from_table(table)
        run = solve(mdp, solver)
        assert run.values == pytest.approx({"a": value, "b": value, "goal": 0}, abs=1e-6)
        assert run.policy["b"] == last
        assert evaluate_policy(mdp, run.policy).values["a"] == pytest.approx(value)


@every_solver
def test_a_reward_on_the_way_that_cannot_be_milked(solver):
    table = [[sure(1, 3), sure(2, -1)], [sure(0, -4), sure(2, -2)], []]
    assert solve(TabularMdp.from_table(table), solver).values == pytest.approx([1, -2, 0], abs=1e-6)


@pytest.mark.parametrize("way_back", [-1, -3])
@pytest.mark.parametrize("has_exit", [True, False])
def test_a_cycle_that_gains_or_swings_is_refused(way_back, has_exit):
    table = {"a": {"milk": sure("b", 3)}, "b": {"back": sure("a", way_back)}, "goal": {}}
    if has_exit:
        table["b"]["leave"] = sure("goal", -1)
    with pytest.raises(ModelError, match=r"state 'a', action 'milk'.*for ever.*discount"):
        solve(TabularMdp.from_table(table))


@every_solver
@pytest.mark.parametrize("discount", [0.9, 1.0])
def test_nothing_to_decide(solver, discount):
    for table in ([[]], [[], []], [[sure(0, 0)]]):
        run = solve(TabularMdp.from_table(table, discount), solver, start=0)
        assert run.converged and np.abs(run.values).max() <= 1e-6
        assert run.policy == [0 if offers else None for offers in table]


@every_solver
def test_ties_end_and_go_to_the_first_action(solver):
    table = [[sure(state + 1, -0.1)] * 3 for state in range(30)] + [[]]
    run = solve(TabularMdp.from_table(table), solver)
    assert run.converged and run.policy == [0] * 30 + [None]


def test_improvement_keeps_the_policy_in_a_tie():
    mdp = TabularMdp.from_table([[sure(1, -1), sure(1, -1), sure(1, -2)], []])
    assert [improve_policy(mdp, 0.0, [kept, None])[0] for kept in (0, 1, 2)] == [0, 1, 0]


def test_an_improper_policy_is_infinite_and_policy_iteration_mends_it():
    table = [{"stay": sure(state, -1), "go": sure(state + 1, -1)} for state in range(3)] + [{}]
    mdp, lazy = TabularMdp.from_table(table), ["go", "stay", "go", None]
    for method in ("exact", "iterative"):
        assert evaluate_policy(mdp, lazy, method).values.tolist() == [-math.inf, -math.inf, -1, 0]
    assert solve(mdp, "pi", initial_policy=lazy).values.tolist() == [-3, -2, -1, 0]


def test_policy_iteration_begins_with_the_given_policy():
    mdp = TabularMdp.from_table([[sure(1, -1), sure(1, -7)], []])
    run = solve(mdp, "pi", initial_policy={0: 1}, history="values")
    assert [step.values()[0] for step in run.history] == [-7, -1]


@every_solver
def test_a_tolerance_finer_than_floating_point_ends(solver):
    table = random_table(3, 20, rewards=(1.0, 1e6), ends=False)
    run = solve(TabularMdp.from_table(table, 0.9), solver, tolerance=0.0)
    assert run.stop in ("converged", "precision")
    assert run.values == pytest.approx(optimum(table, 0.9), rel=1e-12)


@pytest.mark.parametrize("solver", ["vi", "mpi", "prioritized"])
def test_rounding_does_not_prove_an_endless_policy(solver):
    mdp = TabularMdp.from_table([[sure(0, 0.1), sure(1, 50.0)], []], costs=True)
    for initial in (0.0, -30.0):
        run = solve(mdp, solver, initial=initial, history="values", start=0)
        assert run.values[0] == 50.0
        assert all(step.upper == math.inf for step in run.history if step.values()[0] < 49.0)
        assert solve(mdp, solver, initial=initial, max_steps=8).upper[0] == math.inf


def test_free_steps_that_can_go_on_for_an_age_are_refused():
    table = [[[(0.9, max(state - 1, 0), 0), (0.1, state + 1, state == 19)]] for state in range(20)]
    with pytest.raises(ModelError, match=r"go on for too long.*discount below 1"):
        solve(TabularMdp.from_table([*table, []]))


def test_a_long_free_random_walk():
    size = 3000
    table = [[[(0.5, state - 1, 0), (0.5, state + 1, 0)]] for state in range(size)] + [[]]
    table[0], table[size - 1] = [], [[(0.5, size - 2, 0), (0.5, size, 1)]]
    values = solve(TabularMdp.from_table(table), "pi").values
    assert values[:size] == pytest.approx(np.arange(size) / size, abs=1e-6)


def best_total(table):
    """The best total of any policy. Only a last reward is positive, so each has a limit."""
    size, best = len(table), -math.inf
    for policy in itertools.product(*map(range, map(len, table))):
        step = np.zeros((size + 1, size + 1))
        step[size, size] = 1.0
        for state, action in enumerate(policy):
            for chance, to, reward, done in table[state][action]:
                step[state, to] += 0.0 if done else chance
                step[state, size] += chance * reward
        best = np.maximum(best, np.linalg.matrix_power(step, 2**24)[:size, size])
    return np.where(best < -1e4, -math.inf, best)


@st.composite
def rough_tables(draw):
    size = draw(st.integers(1, 5))
    moves = st.tuples(st.integers(0, size - 1), st.sampled_from([0, 0, -1]), st.just(False))
    ends = st.tuples(st.just(0), st.sampled_from([-2, 0, 3]), st.just(True))
    action = st.one_of(
        st.lists(moves, min_size=1, max_size=2), st.lists(ends | moves, min_size=1, max_size=2)
    ).map(lambda outcomes: [(1 / len(outcomes), *outcome) for outcome in outcomes])
    return [draw(st.lists(action, min_size=1, max_size=2)) for _ in range(size)]


@settings(max_examples=60)
@given(table=rough_tables())
def test_free_cycles_and_dead_ends_against_trying_every_policy(table):
    mdp, exact = TabularMdp.from_table(table), best_total(table)
    for solver in SOLVERS:
        run = solve(mdp, solver)
        assert run.converged and run.values == pytest.approx(exact, abs=2e-6), solver
    policy = [action or 0 for action in run.policy]
    assert evaluate_policy(mdp, policy).values == pytest.approx(exact, abs=2e-6)
