"""Expected cost, time and bumps, against hand calculations, linear solves and rollouts."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from risk_cases import EAST, PLAIN, WEST, exact, two_ways

from rtdp_planner import InputError, OccupancyMap, Planner, load_map
from rtdp_planner.risk import assessment
from rtdp_planner.risk.assessment import Assessment
from rtdp_planner.risk.figures import risk_figures
from rtdp_planner.sim import sites
from rtdp_planner.sim.experiment import Truth, rival, simulate
from rtdp_planner.sim.rollouts import roll_out
from rtdp_planner.solvers.budget import Budget

CORRIDOR = OccupancyMap(np.zeros((1, 11), np.int8), 1.0)
ENDS = (0.5, 0.5), (10.5, 0.5)


def assert_agrees(found):
    assert found["arrived"] == found["episodes"]
    for predicted, mean, error in (
        ("expected_cost", "mean_cost", "standard_error"),
        ("expected_seconds", "mean_seconds", "seconds_error"),
        ("expected_bumps", "mean_bumps", "bumps_error"),
        ("bump_probability", "bumped_share", "share_error"),
    ):
        assert abs(found[predicted] - found[mean]) <= 4 * found[error] + 3e-4, predicted


def test_a_corridor_by_hand():
    """Each of ten steps takes 1 / 0.8 tries of two seconds, and every slip is a bump."""
    planner = Planner(CORRIDOR, replace(PLAIN, motion="grid4", bump_cost=3.0))
    planner.plan(*ENDS)
    risk = planner.risk()
    assert (risk.seconds, risk.bumps, risk.cost) == pytest.approx((25.0, 2.5, 12.5 + 7.5))
    assert (risk.bump_probability, risk.unresolved) == pytest.approx((1 - 0.8**10, 0.0))
    assert risk.passage() == pytest.approx(np.ones((1, 11)))


def test_a_speed_limit_takes_time_and_clearance_does_not():
    planner = Planner(CORRIDOR, replace(PLAIN, slip=0.0, clearance_weight=5, clearance_distance=3))
    limits = np.zeros((1, 11), np.int8)
    limits[0, 2:6] = 75
    planner.set_mask("speed", replace(CORRIDOR, data=limits))
    found = simulate(planner, *ENDS, episodes=2).figures()
    assert found["expected_cost"] > 30
    assert found["expected_seconds"] == pytest.approx(6 * 2 + 4 * 8)
    assert found["mean_seconds"] == pytest.approx(6 * 2 + 4 * 8)


def test_heading_obeys_a_speed_limit_in_its_own_cells():
    floor = OccupancyMap(np.zeros((9, 44), np.int8), 0.1)
    planner = Planner(floor, replace(PLAIN, motion="heading", slip=0.0))
    planner.set_mask("speed", OccupancyMap(np.full((1, 2), 75), 1.0, (1.0, 0.0, 0.0)))
    planner.plan((0.25, 0.45, 0.0), (4.25, 0.45))
    # Moves of 0.4 m take the limit of the cell that they start in, so the last may overhang.
    assert 2 / 0.5 + 2 / 0.125 - 0.4 / 0.125 <= planner.risk().seconds <= 2 / 0.5 + 2 / 0.125 + 1e-6


def test_a_turn_on_the_spot_takes_its_angle_over_the_turning_speed():
    planner = Planner(two_ways(), replace(PLAIN, motion="heading", max_turn_rate=0.5))
    planner.plan((1.05, 1.05, 0.0), (1.05, 1.05, math.pi / 2))
    assert planner.risk().seconds == pytest.approx(math.pi)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 10**6),
    motion=st.sampled_from(["grid4", "grid8"]),
    slip=st.sampled_from([0.0, 0.05, 0.3, 0.6]),
    true_slip=st.sampled_from([0.1, 0.4]),
    precision=st.sampled_from([1e-2, 1e-8]),
)
def test_the_figures_match_a_linear_solve(seed, motion, slip, true_slip, precision):
    random = np.random.default_rng(seed)
    cells = (random.random((12, 14)) < 0.15).astype(np.int8) * 100
    cells[0, 0] = cells[-1, -1] = 0
    planner = Planner(OccupancyMap(cells, 1.0), replace(PLAIN, motion=motion, slip=slip))
    if seed % 2:
        planner.set_mask("slip", OccupancyMap(random.integers(0, 40, cells.shape), 1.0))
    course = Truth(planner, slip=true_slip).follow(planner, (0.5, 0.5), (13.5, 11.5))[1]
    assume(course)
    risk, (cost, bumps, chance) = Assessment(course, precision).run(Budget()), exact(course)
    assert risk.unresolved <= precision
    assert risk.bump_probability - 1e-9 <= chance <= risk.bump_probability + risk.unresolved + 1e-9
    assert (risk.cost, risk.bumps) == pytest.approx((cost, bumps), rel=precision + 1e-6, abs=0.02)
    if precision < 1e-6:
        assert (risk.cost, risk.bumps) == pytest.approx((cost, bumps), abs=1e-4)


def test_heading_matches_a_linear_solve_and_passes_between_its_states():
    cells = np.zeros((7, 30), np.int8)
    planner = Planner(OccupancyMap(cells, 0.1), replace(PLAIN, motion="heading", bump_cost=0.01))
    planner.plan((0.15, 0.15, 0.0), (2.85, 0.15))
    risk, truth = planner.risk(1e-9), exact(planner.trip_policy())
    assert truth[1] > 1e-3
    assert (risk.cost, risk.bumps, risk.bump_probability) == pytest.approx(truth, abs=1e-6)
    assert risk.passage()[:, 1:29].sum(axis=0).min() > 0.99


@pytest.mark.parametrize("motion", ["grid8", "grid4", "heading"])
@pytest.mark.parametrize(
    ("name", "start", "goal"),
    [
        ("nav2_tb3_sandbox/tb3_sandbox.yaml", (2.2, 0.7, 0.0), (-1.8, -0.12)),
        ("aws_bookstore/map.yaml", (6.6, -2.7, 3.0), (-1.4, -6.1)),
    ],
)
def test_predictions_agree_with_ten_thousand_rollouts(shared, name, start, goal, motion):
    risky = replace(PLAIN, motion=motion, robot_radius=0.22, bump_cost=0.01, goal_tolerance=0.1)
    planner = Planner(load_map(shared / "maps" / name), risky)
    found = simulate(planner, start, goal, 10_000).figures()
    assert found["mean_bumps"] > 0.01
    assert_agrees(found)
    plan = planner.plan(start, goal)
    assert plan.lower <= found["expected_cost"] <= plan.upper


def test_the_rival_takes_the_gap_that_the_policy_avoids():
    planner = Planner(two_ways(), replace(PLAIN, bump_cost=10.0))
    truth = Truth(planner, slip=0.4)
    ours, theirs = (
        simulate(entrant, WEST, EAST, 4000, truth=truth).figures()
        for entrant in (planner, rival(planner))
    )
    assert_agrees(ours)
    assert_agrees(theirs)
    assert theirs["mean_bumps"] > 1 > 5 * ours["mean_bumps"]
    assert theirs["mean_seconds"] < ours["mean_seconds"]


def test_slips_off_the_solved_region_are_owned_up_to_and_then_planned_for():
    floor = OccupancyMap(np.zeros((300, 300), np.int8), 0.1)
    planner = Planner(floor, replace(PLAIN, motion="grid4", slip=0.0, heuristic="distance"))
    trip = (15.05, 15.05), (15.55, 15.05)
    planner.plan(*trip)
    slippery = Truth(planner, slip=0.3).follow(planner.variant(heuristic="wave"), *trip)[1]
    course = replace(planner.trip_policy(), world=slippery.world)
    risk, rollouts = Assessment(course).run(Budget()), roll_out(course, 4000)
    assert risk.unresolved >= risk.stranded > 0.05
    assert rollouts.stranded.mean() == pytest.approx(risk.stranded, abs=0.02)
    assert roll_out(slippery, 4000).arrived.all()


def test_rollouts_follow_the_seed_and_survive_a_full_store(monkeypatch):
    planner = Planner(two_ways(), PLAIN)
    planner.plan(WEST, EAST)
    first = roll_out(planner.trip_policy(), 50, seed=1, trails=2)
    assert [len(trail) - 1 for trail in first.trails] == first.steps[:2].tolist()
    assert not np.array_equal(first.cost, roll_out(planner.trip_policy(), 50, seed=2).cost)
    monkeypatch.setattr(sites, "_FIRST_PAGES", 1)
    assert np.array_equal(first.cost, roll_out(planner.trip_policy(), 50, seed=1).cost)


@pytest.mark.parametrize("motion", ["grid8", "grid4", "heading"])
def test_the_figures_hold_when_states_leave_a_small_table_and_come_back(monkeypatch, motion):
    planner = Planner(two_ways(), replace(PLAIN, motion=motion, slip=0.4, bump_cost=0.01))
    planner.plan(WEST, EAST)
    roomy = planner.risk(1e-9)
    for name, size in (("_FIRST_SIZE", 16), ("_NODES", 7), ("_BACKUPS_PER_CALL", 50)):
        monkeypatch.setattr(assessment, name, size)
    cramped = planner.risk(1e-9)
    assert roomy.bumps > 0.01 and cramped.unresolved <= 1e-9
    assert risk_figures(cramped) == pytest.approx(risk_figures(roomy), abs=1e-7)
    assert cramped.passage() == pytest.approx(roomy.passage(), abs=1e-5)


def test_an_interrupted_assessment_resumes_until_the_map_changes():
    planner = Planner(two_ways(), PLAIN)
    planner.plan(WEST, EAST)
    job, stale = Assessment(planner.trip_policy()), Assessment(planner.trip_policy())
    assert job.run(Budget(cancel=iter([False, True]).__next__)) is None
    assert job.run(Budget()).cost == planner.risk().cost
    planner.set_obstacles([(1.0, 2.0)])
    assert stale.run(Budget()) is None and planner.risk() is None
    with pytest.raises(InputError, match="has changed"):
        roll_out(stale.trip_policy, 1)


def test_no_route_has_no_risk_and_the_goal_has_none_left():
    planner = Planner(two_ways(wide=False), PLAIN)
    assert planner.risk() is None
    planner.plan(EAST, EAST)
    assert (planner.risk().seconds, planner.risk().bump_probability) == (0, 0)
    with pytest.raises(InputError, match="precision is 0"):
        planner.risk(0)
    planner.patch_map(5, 19, [[100]])
    assert planner.plan(WEST, EAST).status == "unreachable" and planner.risk() is None


def test_the_manual_s_examples_run(monkeypatch, capsys):
    root = Path(__file__).resolve().parents[2]
    monkeypatch.chdir(root)
    page = (root / "docs" / "risk.md").read_text(encoding="utf-8")
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert capsys.readouterr().out.count("'arrived': 1000") == 2
