"""Building a `TabularMdp`, and the options of `solve`."""

import math
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from solver_cases import random_table

from rtdp_planner import TabularMdp, solve
from rtdp_planner.errors import InputError, ModelError, SettingsError
from rtdp_planner.solvers.api import back_up, evaluate_policy

STAY, SWAP = np.eye(2), np.eye(2)[::-1]
REWARDS = [[1.0, 0.0], [3.0, 0.0]]
VALUES = [9.0, 12.0]


@pytest.fixture
def pair():
    return TabularMdp.from_matrices([STAY, SWAP], REWARDS, 0.75)


@pytest.mark.parametrize(
    "transitions",
    [
        [sparse.csr_matrix(STAY), sparse.coo_matrix(SWAP)],
        np.array([STAY, SWAP], np.float32),
        {"stay": STAY.astype(int), "swap": SWAP.tolist()},
        sparse.csc_matrix([STAY[0], SWAP[0], STAY[1], SWAP[1]]),
    ],
)
def test_matrices_in_every_layout(transitions):
    run = solve(TabularMdp.from_matrices(transitions, REWARDS, 0.75))
    assert run.values == pytest.approx(VALUES, abs=1e-6)
    assert run.policy == (["swap", "stay"] if isinstance(transitions, dict) else [1, 0])


def test_the_callers_matrix_is_neither_changed_nor_shared():
    matrix = sparse.csr_matrix(([0.5, 0.5, 1.0], [1, 1, 1], [0, 2, 3]), (2, 2))
    mdp = TabularMdp.from_matrices(matrix, [[1.0], [0.0]], 0.5)
    assert (matrix.shape, matrix.data.tolist()) == ((2, 2), [0.5, 0.5, 1.0])
    matrix.data[:] = math.nan
    assert solve(mdp).values == pytest.approx([1, 0], abs=1e-6)


def test_costs_terminal_states_and_withheld_actions():
    costs = [[math.inf, 2.0], [5.0, 5.0]]
    mdp = TabularMdp.from_matrices([0 * STAY, SWAP], costs, costs=True, terminal=[1])
    assert (solve(mdp).values.tolist(), solve(mdp).policy) == ([2, 0], [1, None])


def test_any_hashable_names():
    room, go = frozenset({1, 2}), ("go", 1)
    table = {room: {go: [(0.5, 2.5, -1), (0.5, 2.5, -3), (0.0, "nowhere", 0)]}, 2.5: None}
    for mdp in (TabularMdp.from_table(table), TabularMdp.from_function(table.get, room)):
        assert (solve(mdp).values, solve(mdp).policy) == ({room: -2, 2.5: 0}, {room: go, 2.5: None})


def test_numbered_states_come_back_in_their_order():
    table = {np.int64(1): {0: [(1.0, 0, -1, False)]}, 0: {0: [(1.0, 1, -5, True)]}}
    assert solve(TabularMdp.from_table(table)).values.tolist() == [-5, -6]


@pytest.mark.parametrize(
    ("outcomes", "cause"),
    [
        ([(0.5, "a", 0)], "sum to 0.5"),
        ([], "sum to 0"),
        ([(1.5, "a", 0), (-0.5, "a", 0)], "is -0.5"),
        ([(math.nan, "a", 0)], "is nan"),
        ([(1.0, "a", math.nan)], "is nan"),
        ([(1.0, "a", math.inf)], "is inf"),
        ([(1.0, "elsewhere", 0)], "'elsewhere', which is not in the table"),
        ([(1.0, ["a"], 0)], "hashable"),
        ([("a", 1.0, 0)], "is not .probability"),
        ([(1.0, "a")], "is not .probability"),
        ((1.0, "a", 0), "is not .probability"),
        (None, "is not .probability"),
    ],
)
def test_a_malformed_row_is_named(outcomes, cause):
    table = {"a": {"fine": [(1.0, "a", 0)]}, "b": {"fine": [(1.0, "a", 0)], "odd": outcomes}}
    with pytest.raises(ModelError, match=f"state 'b', action 'odd': .*{cause}"):
        TabularMdp.from_table(table, 0.9)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: TabularMdp.from_table({}), "no states"),
        (lambda: TabularMdp.from_table("P"), "dict or a list"),
        (lambda: TabularMdp.from_table({"a": 3}), "actions of state 'a'"),
        (lambda: TabularMdp.from_table([[]], 1.1), "discount is 1.1"),
        (lambda: TabularMdp.from_table([[]], math.nan), "discount is nan"),
        (lambda: TabularMdp.from_matrices([STAY], REWARDS), "1 actions and rewards 2"),
        (lambda: TabularMdp.from_matrices([STAY, np.eye(3)], REWARDS), r"action 1.*\(3, 3\)"),
        (lambda: TabularMdp.from_matrices([STAY, SWAP / 2], REWARDS), "state 0, action 1"),
        (lambda: TabularMdp.from_matrices([STAY], [1, 2]), "states, actions"),
        (lambda: TabularMdp.from_matrices([STAY], [[-math.inf], [0]]), "state 0 offers no"),
        (lambda: TabularMdp.from_matrices([STAY, SWAP], REWARDS, terminal=[-1]), "holds -1"),
        (lambda: TabularMdp.from_function(lambda n: [[(1, n + 1, 0)]], 0, max_states=9), "past 9"),
    ],
)
def test_a_malformed_model_is_refused(build, cause):
    with pytest.raises(ModelError, match=cause):
        build()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"solver": "VI"}, "'VI'; choose one of rtdp"),
        ({"tolerance": -1}, "tolerance is -1"),
        ({"tolerance": math.nan}, "tolerance is nan"),
        ({"tolerance": "1e-6"}, "tolerance is '1e-6'"),
        ({"evaluation_sweeps": 1.5}, "evaluation_sweeps is 1.5"),
        ({"max_steps": -1}, "max_steps is -1"),
        ({"deadline": math.nan}, "deadline is nan"),
        ({"start": 2}, "2 is not a state"),
        ({"start": -1}, "-1 is not a state"),
        ({"initial": [0.0]}, "each of the 2 states"),
        ({"initial": {0: 0.0}}, "state 1"),
        ({"initial": -math.inf}, "infinite in state 0"),
        ({"order": [1, 1]}, "state 1 more than once"),
        ({"initial_policy": [0, 0]}, "use 'pi'"),
    ],
)
def test_bad_options_are_refused(pair, options, cause):
    with pytest.raises(InputError, match=cause):
        solve(pair, **options)


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ([0, 7], "action 7 in state 1"),
        ({0: 0}, "no action for state 1"),
        ([0, {0: 0.5}], "state 1.*summing to 1"),
        ([0, [1.5, -0.5]], "state 1.*summing to 1"),
        ([0, [1.0]], "state 1.*summing to 1"),
    ],
)
def test_a_malformed_policy_is_refused(pair, policy, cause):
    with pytest.raises(ModelError, match=cause):
        evaluate_policy(pair, policy)


def test_a_policy_as_a_matrix_or_a_function(pair):
    assert evaluate_policy(pair, np.array([[0, 1], [1, 0]])).values == pytest.approx(VALUES)
    assert evaluate_policy(pair, lambda state: 1 - state).values == pytest.approx(VALUES)


def test_backups_follow_the_callers_order(pair):
    zeros = np.zeros(2)
    assert back_up(pair, zeros, [0, 1]).tolist() == [1, 3]
    assert back_up(pair, zeros, [1, 0, 1]).tolist() == [2.25, 5.25]
    assert not zeros.any()
    assert solve(pair, "vi", initial=0, order=[1], max_steps=1).values.tolist() == [2.25, 3]


def test_values_are_kept_only_on_request(pair):
    seen = []
    run = solve(pair, "vi", history=True, on_step=lambda step: seen.append(step.values()))
    assert len(seen) == len(run.history) > 0 and seen[-1].tolist() == run.values.tolist()
    with pytest.raises(SettingsError, match="history='values'"):
        run.history[0].values()


def test_each_stop_is_told(pair):
    limits = {"deadline": 0, "cancel": lambda: True, "max_steps": 0}
    for solver in ("vi", "lrtdp"):
        stops = [solve(pair, solver, **{name: limit}).stop for name, limit in limits.items()]
        assert stops == ["deadline", "cancelled", "max_steps"]


@pytest.mark.parametrize("solver", ["rtdp", "lrtdp", "brtdp"])
def test_the_seed_decides_the_trials(solver):
    mdp = TabularMdp.from_table(random_table(0, 25))
    runs = [solve(mdp, solver, start=24, seed=seed).backups for seed in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]


def test_memory_is_linear_in_transitions():
    size = 100_000
    onward = sparse.eye(size, k=1, format="csr")
    solve(TabularMdp.from_matrices([SWAP], [[1], [1]], costs=True, terminal=[1]), "vi")
    tracemalloc.start()
    mdp = TabularMdp.from_matrices([onward], np.ones((size, 1)), costs=True, terminal=[size - 1])
    values, peak = solve(mdp, "vi").values, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert values[0] == size - 1 and peak < 500 * size


@pytest.mark.parametrize("discount", [1.0, 0.9999])
@pytest.mark.parametrize(
    "actions",
    [
        [{1: 0.8, -1: 0.2}],
        [{-1: 1.0}, {1: 1.0}],
        [{0: 1.0}, {1: 0.9, 0: 0.1}],
        [{-1: 0.8, 1: 0.2}, {1: 0.8, -1: 0.2}],
        [{1: 1.0}, {10**6: 1.0}],
    ],
)
def test_mpi_needs_no_more_rounds_on_a_longer_chain(actions, discount):
    count = 20_000
    states = np.arange(count)
    matrices = [
        sum(
            sparse.csr_matrix(
                (np.full(count, chance), (states, np.clip(states + step, 0, count - 1))),
                (count, count),
            )
            for step, chance in moves.items()
        )
        for moves in actions
    ]
    costs = np.tile([3.0 * count if 10**6 in moves else 1.0 for moves in actions], (count, 1))
    mdp = TabularMdp.from_matrices(matrices, costs, discount, terminal=[count - 1], costs=True)
    solution = solve(mdp, "mpi", 1e-3)
    assert solution.converged and solution.steps <= 3
    backed_up = np.min(
        [costs[:, a] + discount * (m @ solution.values) for a, m in enumerate(matrices)], 0
    )
    assert backed_up[:-1] == pytest.approx(solution.values[:-1], abs=1e-6)
