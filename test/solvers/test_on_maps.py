"""Every solver with every heuristic on the grid models, through the planner."""

import itertools
import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.linalg import spsolve

from rtdp_planner import OccupancyMap, Planner, Settings, TabularMdp, solve
from rtdp_planner.mapping.terrain import Terrain
from rtdp_planner.mdp.rows import flatten
from rtdp_planner.models.grid.grid_motion import GridMotion
from rtdp_planner.models.route import greedy_actions
from rtdp_planner.solvers import linear, prioritized, sweeps
from rtdp_planner.solvers.api import SOLVERS, evaluate_policy, make_solver
from rtdp_planner.solvers.budget import Budget

GOAL = (0.5, 0.5)
every_solver = pytest.mark.parametrize("solver", SOLVERS)


class Floor:
    """A random map with its exact costs, and the start farthest from the goal."""

    def __init__(self, seed, size, **options):
        data = np.where(np.random.default_rng(seed).random((size, size)) < 0.15, 100, 0)
        data[:2, :2] = 0
        self.grid = OccupancyMap(data.astype(np.int8), 1.0)
        self.settings = Settings(robot_radius=0.0, goal_tolerance=0.0, **options)
        self.motion = GridMotion(Terrain(self.grid, self.settings))
        self.motion.set_goal(GOAL)
        self.states = self.motion.connected()
        self.mdp = TabularMdp.from_model(self.motion.model, self.states)
        self.exact = solve(self.mdp, "pi", 1e-9).values
        self.start = int(self.states[-1])

    def pose(self, state):
        return tuple(self.motion.path(np.array([state]))[0, :2])

    def solver(self, name):
        motion = self.motion
        return make_solver(name, motion.model, motion.heuristic, states=motion.connected)

    def policy_cost(self, solver):
        actions = greedy_actions(self.motion.model, solver.policy_values(), self.states)
        # Where nothing is proved there is no greedy action, and any will do.
        fallback = solve(self.mdp).policy
        policy = [
            action if action >= 0 else fallback[state]
            for state, action in zip(self.mdp.states, actions.tolist(), strict=True)
        ]
        return evaluate_policy(self.mdp, policy).values[self.start]


def after(polls):
    clock = itertools.count()
    return lambda: next(clock) >= polls


@every_solver
@pytest.mark.parametrize("heuristic", ["wave", "distance", "zero"])
@pytest.mark.parametrize(("motion", "slip"), [("grid8", 0.2), ("grid4", 0.5), ("grid8", 0.0)])
def test_small_maps_end_proved(solver, heuristic, motion, slip):
    floor = Floor(1, 14, solver=solver, heuristic=heuristic, motion=motion, slip=slip)
    planner = Planner(floor.grid, floor.settings)
    for state, whole_map in (
        (floor.states[40], False),
        (floor.start, False),
        (floor.states[9], True),
    ):
        plan = planner.plan(floor.pose(state), GOAL, whole_map=whole_map)
        assert plan.status == "solved" and plan.action != "stop"
        assert plan.lower - 1e-9 <= floor.exact[state] <= plan.upper + 1e-9
        assert plan.upper - plan.lower <= 0.01 * plan.lower


@every_solver
@settings(max_examples=8)
@given(
    seed=st.integers(0, 1000),
    heuristic=st.sampled_from(["distance", "zero"]),
    motion=st.sampled_from(["grid4", "grid8"]),
    cuts=st.lists(st.integers(0, 12), min_size=3, max_size=3),
    tolerance=st.sampled_from([1e-5, 0.01, 0.5]),
)
def test_bounds_and_policy_hold_wherever_a_run_is_cut(
    solver, seed, heuristic, motion, cuts, tolerance
):
    floor = Floor(seed, 24, heuristic=heuristic, motion=motion)
    assume(len(floor.states) > 100)
    engine, exact = floor.solver(solver), np.array(list(floor.exact.values()))
    for budget in (*(Budget(cancel=after(cut)) for cut in cuts), Budget()):
        # Watching the steps makes the solver return, and poll, after each one.
        result = engine.run(floor.start, tolerance, budget, lambda step: None)
        lower, upper = engine.bounds(floor.states)
        assert (lower - 1e-8 <= exact).all() and (exact <= upper + 1e-8).all()
        assert result.lower - 1e-8 <= exact[-1] <= result.upper + 1e-8
        if result.upper < math.inf:
            assert floor.policy_cost(engine) <= result.upper + 1e-8
    assert result.stop == "converged"


@pytest.fixture(scope="module")
def wide():
    return Floor(2, 90, heuristic="distance")


@every_solver
def test_runs_cut_in_mid_step_resume_and_end(solver, wide):
    engine, exact = wide.solver(solver), wide.exact[wide.start]
    for _ in range(20_000):
        result = engine.run(wide.start, 0.01, Budget(cancel=after(1)))
        assert result.lower - 1e-8 <= exact <= result.upper + 1e-8
        if result.stop == "converged":
            break
    assert result.stop == "converged"
    assert wide.policy_cost(engine) <= result.upper + 1e-8


@pytest.mark.parametrize("solver", ["vi", "mpi", "pi", "prioritized"])
def test_runs_cut_while_buffers_are_set_up_prove_only_what_holds(solver, monkeypatch):
    floor = Floor(3, 12, heuristic="distance")
    monkeypatch.setattr(sweeps, "_BULK", len(floor.states) - 1)
    monkeypatch.setattr(sweeps, "BACKUPS_PER_CALL", 20)
    engine, exact = floor.solver(solver), np.array(list(floor.exact.values()))
    whole = floor.solver(solver).run(floor.start, 0.01, Budget())
    for polls in (2, 5, 9, 10_000):
        engine.reset(floor.motion.model, floor.motion.heuristic)
        for poll in range(polls):
            result = engine.run(floor.start, 0.01, Budget(cancel=after(1)))
            assert poll > 1 or not result.backups
            lower, upper = engine.bounds(floor.states)
            assert (lower - 1e-8 <= exact).all() and (exact <= upper + 1e-8).all()
            if result.stop == "converged":
                break
    assert (result.stop, result.lower, result.upper) == whole[:3]


def test_pi_solves_a_policy_with_short_cycles_as_a_factorisation_would(wide):
    states, model = wide.states, wide.motion.model
    values = np.zeros(model.state_count())
    values[states] = list(wide.exact.values())
    chain = flatten(model, states, greedy_actions(model, values, states))
    system = sparse.identity(len(chain.owners), format="csr") - chain.matrix[:, chain.owners]
    found = linear._substituted(system, chain.costs)
    assert found == pytest.approx(spsolve(system.tocsc(), chain.costs), rel=1e-12)


def test_pi_solves_a_policy_whose_slips_lead_back_without_a_factorisation(monkeypatch):
    grid = OccupancyMap(np.zeros((60, 60), np.int8), 1.0)
    options = {"motion": "grid4", "robot_radius": 0.0, "tolerance": 1e-8}
    exact = Planner(grid, Settings(solver="vi", **options)).plan((50.5, 40.5), GOAL).cost
    monkeypatch.setattr(linear, "linalg", None)
    plan = Planner(grid, Settings(solver="pi", **options)).plan((50.5, 40.5), GOAL)
    assert plan.status == "solved"
    assert plan.backups.trials > 0
    assert plan.cost == pytest.approx(exact, rel=1e-7)


def test_pi_takes_a_fixed_number_of_sweeps_however_long_the_way(monkeypatch):
    monkeypatch.setattr(linear, "linalg", None)
    monkeypatch.setattr(linear, "_WINDOW_SWEEPS", 60)
    data = np.zeros((41, 600), np.int8)
    data[20, :-20] = 100
    settings = Settings(motion="grid4", solver="pi", robot_radius=0.0)
    assert Planner(OccupancyMap(data, 0.05), settings).plan((1, 1.5), (1, 0.5)).status == "solved"


def test_prioritized_lists_no_predecessors_where_one_sweep_proves_the_wave(monkeypatch):
    monkeypatch.setattr(prioritized, "_queue", None)
    planner = Planner(
        OccupancyMap(np.zeros((60, 60), np.int8), 1.0), Settings(solver="prioritized")
    )
    plan = planner.plan((50.5, 40.5), GOAL)
    assert plan.status == "solved"
    assert planner.visited().sum() == plan.backups.trials == planner.state_count()


def test_prioritized_needs_fewer_backups_than_vi_across_a_floor():
    grid = OccupancyMap(np.zeros((120, 120), np.int8), 1.0)
    vi, prioritized = (
        Planner(grid, Settings(solver=name, heuristic="distance")).plan((110.5, 90.5), GOAL)
        for name in ("vi", "prioritized")
    )
    assert prioritized.status == "solved"
    assert prioritized.cost == pytest.approx(vi.cost, rel=0.01)
    assert prioritized.backups.trials < vi.backups.trials


def test_a_process_ends_cleanly_while_a_factorisation_is_left_running():
    script = """
import time
from scipy import sparse
from scipy.sparse.linalg import spsolve
from rtdp_planner.solvers.background import Job
line = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(600, 600))
system = sparse.kronsum(line, line, "csc")
Job(lambda: spsolve(system, system.diagonal()), 10**6)
time.sleep(0.2)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")


@every_solver
def test_reset_forgets_everything(solver):
    floor = Floor(3, 12, heuristic="zero")
    engine = floor.solver(solver)
    first = engine.run(floor.start, 0.01, Budget())
    engine.reset(floor.motion.model, floor.motion.heuristic)
    assert not len(engine.visited())
    second = engine.run(floor.start, 0.01, Budget())
    assert second._replace(seconds=0) == first._replace(seconds=0)
    assert len(engine.visited()) == first.touched


def test_a_proved_start_costs_one_short_trial(wide):
    planner = Planner(wide.grid, wide.settings.updated({"solver": "brtdp", "heuristic": "wave"}))
    plan = planner.plan(wide.pose(wide.start), GOAL)
    assert plan.status == "solved" and 0 < plan.backups.trials <= 100
