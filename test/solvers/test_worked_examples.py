"""The numbers of the three worked examples, through the production solvers."""

import re
from pathlib import Path

import numpy as np
import pytest
from solver_cases import example

from rtdp_planner import TabularMdp, solve
from rtdp_planner.errors import ModelError
from rtdp_planner.solvers.api import back_up, evaluate_policy, improve_policy


@pytest.fixture(scope="module")
def floor():
    return example("warehouse")


@pytest.fixture(scope="module")
def warehouse(floor):
    return TabularMdp.from_function(floor.successors, floor.START, floor.DISCOUNT)


def listed(values):
    return np.array(list(values.values()))


def test_four_states_trial_by_trial():
    mdp = TabularMdp.from_table(example("four_states").TABLE)
    run = solve(mdp, "rtdp", start="S0", initial=0.0, max_steps=3, history="values")
    first, second, third = (trial.values() for trial in run.history)
    assert [first["S0"], second["S0"], third["S0"]] == [-1, -1, -2]
    assert (first["S1"], first["S2"]) == (-1, 0)
    assert improve_policy(mdp, 0.0)["S0"] == "risky"
    assert improve_policy(mdp, first)["S0"] == "safe"
    assert second["S2"] == -1
    assert solve(mdp, "rtdp", start="S0", max_steps=1).visited == ["S0", "S1"]


def test_seven_by_seven_after_thirty_trials():
    grid = example("seven_by_seven")
    mdp = TabularMdp.from_function(grid.successors, grid.START)
    run = solve(mdp, "rtdp", start=grid.START, initial=grid.minus_manhattan, max_steps=30)
    assert grid.minus_manhattan(grid.START) == -12
    assert (run.steps, run.stop) == (30, "max_steps")
    assert (run.values[grid.START], run.touched, len(mdp.states)) == (-11, 12, 49)
    assert run.visited and all(row == 6 or column == 0 for row, column in run.visited)
    exact = listed(solve(mdp, "pi").values)
    assert (listed(run.lower) <= exact).all() and (exact <= listed(run.upper)).all()


def test_the_pessimistic_heuristic_is_never_relied_on():
    grid = example("seven_by_seven")
    mdp = TabularMdp.from_function(grid.successors, grid.START)
    with pytest.raises(ModelError, match=r"not provably optimistic.*max_steps"):
        solve(mdp, "lrtdp", start=grid.START, initial=grid.minus_manhattan)


def test_policy_iteration_ends_at_an_exact_optimum_in_under_ten_rounds(floor, warehouse):
    assert (len(floor.FLOOR[0]), len(floor.FLOOR), len(warehouse.states)) == (12, 9, 80)
    run = solve(warehouse, "pi", 1e-10)
    assert run.converged and run.steps < 10
    for cell, value in run.values.items():
        worth = [
            sum(p * (reward + 0.95 * run.values[to]) for p, to, reward in outcomes)
            for outcomes in floor.successors(cell).values()
        ]
        assert value == pytest.approx(max(worth, default=0.0), abs=1e-12)
    assert run.values[floor.DOCK] == 0


def test_each_sweep_records_its_change_and_a_bound_that_holds(warehouse):
    best = listed(solve(warehouse, "pi", 1e-10).values)
    run, before = solve(warehouse, "vi", initial=0.0, history="values"), 0.0
    assert [sweep.index for sweep in run.history] == list(range(1, run.steps + 1))
    for sweep in run.history:
        values = listed(sweep.values())
        assert sweep.change == pytest.approx(np.abs(values - before).max())
        assert sweep.bound == pytest.approx(2 * 0.95 * sweep.change / (1 - 0.95))
        assert sweep.touched == 80
        greedy = evaluate_policy(warehouse, improve_policy(warehouse, sweep.values()))
        assert (best - listed(greedy.values)).max() <= sweep.bound + 1e-10
        before = values


def test_the_dial_runs_from_value_iteration_to_policy_iteration(warehouse):
    runs = [solve(warehouse, "mpi", initial=0.0, evaluation_sweeps=dial) for dial in (0, 3, 1000)]
    plain = solve(warehouse, "vi", initial=0.0)
    assert (runs[0].values, runs[0].steps) == (plain.values, plain.steps)
    assert runs[0].steps > runs[1].steps > runs[2].steps
    assert runs[2].steps < 10


def test_backups_in_any_order_converge(warehouse):
    picks = np.random.default_rng(0).integers(80, size=20_000)
    values = back_up(warehouse, 0.0, [warehouse.states[pick] for pick in picks])
    assert listed(values) == pytest.approx(listed(solve(warehouse).values), abs=1e-5)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("four_states", "after trial 3: {'S0': -2.0"),
        ("seven_by_seven", "V(start) = -11 after 30 trials\n12 of 49"),
        ("warehouse", "40 passes in an order of our own: V(start) = -10.9509"),
        ("racetrack", "lrtdp           11.70"),
    ],
)
def test_the_scripts_run(name, line, capsys):
    example(name).main()
    assert line in capsys.readouterr().out


def test_the_manual_s_examples_run():
    page = (Path(__file__).resolve().parents[2] / "docs" / "solvers.md").read_text(encoding="utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["values"]["aisle"] == pytest.approx(-2.6 / 0.85)
