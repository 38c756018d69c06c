"""`max_bump_probability`: a policy under the limit, or a robot that stays still."""

from dataclasses import replace

import numpy as np
import pytest
from risk_cases import EAST, PLAIN, WEST, exact, two_ways

from rtdp_planner import Planner
from rtdp_planner.risk import limit

CHEAP_BUMPS = replace(PLAIN, bump_cost=0.05)


def limited(most, wide=True, **changes):
    return Planner(two_ways(wide), replace(CHEAP_BUMPS, max_bump_probability=most, **changes))


def goes_round(plan):
    return plan.path[:, 1].max() > 2.0


@pytest.fixture
def assessments(monkeypatch):
    made, real = [], limit.Assessment
    monkeypatch.setattr(limit, "Assessment", lambda *given: made.append(given) or real(*given))
    return made


def test_a_limit_that_is_already_met_changes_nothing():
    plan, free = limited(0.9).plan(WEST, EAST), limited(1.0).plan(WEST, EAST)
    assert (plan.cost, plan.bump_price, plan.action) == (free.cost, 0.05, free.action)
    assert not goes_round(plan)


@pytest.mark.parametrize("most", [0.3, 0.02, 0.001])
def test_the_policy_is_under_the_limit_and_no_price_gives_a_cheaper_one(most):
    planner = limited(most)
    plan = planner.plan(WEST, EAST)
    assert plan.status == "solved" and goes_round(plan) and plan.bump_price > 0.05
    priced, _, chance = exact(planner.trip_policy())
    assert chance <= most and plan.lower <= priced <= plan.upper
    assert planner.settings.bump_cost == 0.05
    costs = []
    for price in np.geomspace(0.05, 1000, 25):
        other = planner.variant(bump_cost=price, max_bump_probability=1.0)
        other.plan(WEST, EAST)
        if (risk := other.risk()).bump_probability <= most:
            costs.append(risk.cost - (price - 0.05) * risk.bumps)
    assert planner.risk().cost <= 1.01 * min(costs)


def test_a_limit_that_cannot_be_met_stops_the_robot_and_gives_the_least_risk(assessments):
    planner = limited(0.1, wide=False)
    plan = planner.plan(WEST, EAST)
    assert (plan.status, plan.action, len(plan.path)) == ("too_risky", "stop", 0)
    assert plan.next_pose == WEST and planner.risk() is None
    # Three moves lead into, along and out of the gap, and any slip on them is a bump.
    assert plan.least_bump_probability == pytest.approx(1 - 0.8**3, abs=1e-3)
    assert "cannot" in plan.reason and "0.488" in plan.reason
    made = len(assessments)
    assert planner.plan(WEST, EAST).status == "too_risky" and len(assessments) == made
    planner.update_map(two_ways())
    assert goes_round(planner.plan(WEST, EAST))


def test_heading_meets_a_limit_of_nothing_by_going_slowly():
    planner = limited(1e-6, wide=False, motion="heading")
    assert planner.plan(WEST, EAST).status == "solved"
    assert planner.risk(1e-9).bump_probability <= 1e-6
    free = planner.variant(max_bump_probability=1.0)
    free.plan(WEST, EAST)
    assert free.risk().bump_probability > 0.01 and free.risk().seconds < planner.risk().seconds


def test_a_trip_is_checked_once_and_again_when_its_way_changes(assessments):
    planner = limited(0.02)
    plan = planner.plan(WEST, EAST)
    made = len(assessments)
    for pose in plan.path[1:4]:
        assert planner.plan(pose, EAST).backups.heuristic == 0
    planner.set_obstacles([(3.85, 2.85), (0.05, 2.85)])
    assert planner.plan(pose, EAST).status == "solved" and len(assessments) == made
    # These leave a gap on the very route, so only their bumps tell of them.
    x, y = plan.path[np.abs(plan.path[:, 0] - 1.95).argmin()]
    planner.set_obstacles(
        [(x, k / 10 + 0.05) for k in range(20, 30) if abs(k / 10 + 0.05 - y) > 0.01]
    )
    assert planner.plan(pose, EAST).status == "too_risky"
    planner.set_obstacles([])
    assert goes_round(planner.plan(pose, EAST))
    planner.update_map(two_ways(wide=False))
    assert planner.plan(pose, EAST).status == "too_risky"


def test_another_trip_starts_again_from_the_user_s_price():
    planner = limited(0.02)
    assert planner.plan(WEST, EAST).bump_price > 0.05
    assert planner.plan((3.05, 1.05), EAST).bump_price == 0.05
    assert goes_round(planner.plan(WEST, EAST))


def test_no_action_is_given_until_the_limit_is_met():
    planner, statuses = limited(0.02), []
    while len(statuses) < 200:
        polls = iter([False] * 6)
        plan = planner.plan(WEST, EAST, cancel=lambda polls=polls: next(polls, True))
        if plan.action != "stop":
            break
        statuses.append(plan.status)
    assert set(statuses) == {"cancelled"}
    assert plan.status == "solved" and planner.risk().bump_probability <= 0.02
