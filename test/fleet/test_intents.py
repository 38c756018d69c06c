"""What robots tell each other, and what they make of a network that misbehaves."""

import math
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.closed_loop import hall
from rtdp_planner import Navigator
from rtdp_planner.drive.contact import FORECAST, place_at
from rtdp_planner.errors import InputError, SettingsError
from rtdp_planner.fleet.forecast import with_forecasts
from rtdp_planner.fleet.intent import LAPSE, MAX_ROBOTS, MAX_ROUTE, NUMBERS, Intent
from rtdp_planner.fleet.roster import Heard, Roster

GRID = hall(8, 4)
IDLE = Intent("a", 1, 0, 0, 0.3, 1.0, [(0, 0, 0)])
WRONG = [
    *((name, value) for name in NUMBERS for value in (math.nan, math.inf, -1e13, "1", None)),
    *(("name", value) for value in ("", "x" * 65, "a\nb", 7)),
    *(("waiting_for", value) for value in ("ab", ("b",) * 9, ("",))),
    *(("route", value) for value in ([(1, 2)], [(0, 0, math.nan)], "x", [(0, 0, 1), (1,)])),
    *(("trajectory", value) for value in ([], [(0, 0, 1)], [(0, 0, 0), (1, 1, 0)], None)),
    ("route", np.zeros((MAX_ROUTE + 1, 3))),
    ("sequence", 0.5),
    ("claimed", 1),
    ("cleared", 1),
    ("ends", True),
]


def standing(name, x, time=0.0, grid=GRID):
    navigator = Navigator(grid, robot_name=name, require_scan=False)
    navigator.step(time, (x, 2.0, 0.0))
    return navigator


def heard_by(navigator):
    return navigator.figures()["robots_heard"]


def test_a_malformed_intent_cannot_be_made():
    for name, value in WRONG:
        with pytest.raises(InputError, match=r"an intent's .*; give"):
            replace(IDLE, **{name: value})
    with pytest.raises(SettingsError, match="robot_name"):
        Navigator(GRID, robot_name="x" * 65)


def test_only_a_usable_intent_of_another_robot_is_kept():
    me, elsewhere = standing("a", 1.0), standing("far", 3.0, grid=hall(8, 4, (5, 0, 6, 1)))
    assert me.hear(None) == me.hear(me.intent()) == ""
    for garbage in (b"\0", 7, {}, np.zeros(3), Intent, vars(IDLE)):
        assert "not an Intent" in me.hear(garbage)
    assert "far has another map" in me.hear(elsewhere.intent())
    assert heard_by(me) == 0
    assert "named a too" in me.hear(standing("a", 5.0).intent())
    assert me.hear(standing("b", 3.0).intent()) == ""
    assert heard_by(me) == 2


def test_intents_come_five_times_a_second_and_only_with_a_fresh_pose():
    navigator, sent = Navigator(GRID, robot_name="a"), []
    assert navigator.intent() is None
    for cycle in range(40):
        navigator.step(1.7e9 + cycle / 20, (1.0, 2.0, 0.0))
        sent.append(navigator.intent())
    assert [each.sequence for each in dict.fromkeys(sent)] == list(range(10))
    navigator.step(1.7e9 + 5)
    assert navigator.intent() is None


@pytest.mark.parametrize("clock", [-1e6, 0.0, 1.7e9])
def test_claims_lapse_on_the_hearers_clock_however_often_they_are_repeated(clock):
    me, last = standing("a", 1.0, clock), standing("b", 3.0, 5e4).intent()
    counts = []
    for cycle in range(1, 50):
        me.hear(last)
        me.step(clock + cycle / 10, (1.0, 2.0, 0.0))
        counts.append(heard_by(me))
    assert counts == sorted(counts, reverse=True)
    assert sum(counts) / 10 == pytest.approx(LAPSE, abs=0.35)
    me.hear(replace(last, sequence=last.sequence + 1))
    assert heard_by(me) == 1


def test_the_newest_intent_holds_in_any_order_and_the_roster_is_bounded():
    roster = Roster()
    for sequence in np.random.default_rng(0).permutation(20):
        roster.hear(replace(IDLE, sequence=sequence))
    assert roster.live[1].intent.sequence == 19
    refusals = [roster.hear(replace(IDLE, sender=sender)) for sender in range(MAX_ROBOTS + 5)]
    assert len(roster.live) == MAX_ROBOTS and sum(map(bool, refusals)) == 5


def forecast(tracks, trajectory):
    other = replace(IDLE, rank=-1.0, trajectory=trajectory)
    heard = [Heard(other, 0.0, other.position, 1.0)]
    return with_forecasts(np.reshape(tracks, (-1, 8)), heard, 0.0, IDLE, np.array([(2.0, 2.0)]))


def test_a_robot_is_expected_round_the_corner_whether_it_is_seen_or_not():
    corner = [(0, 0, 0), (2, 0, 2), (2, 3, 5)]
    for seen in ([], [0.0, 0.1, 1.0, 0.0, 0.3, 0.05, 0.2, 1]):
        (track,) = forecast(seen, corner)
        assert place_at(track, 4.0) == pytest.approx((2, 2))
        assert track[:5].tolist() == (seen[:5] or [0, 0, 1, 0, 0.3])
    assert not len(forecast([], [(-9, 0, 0), (-9, 5, 5)]))


def test_a_robot_that_moves_otherwise_than_it_says_is_believed_by_the_laser():
    seen = [0.1, 0.0, -0.5, 0.0, 0.3, 0.05, 0.2, 1]
    (track,) = forecast(seen, [(0, 0, 0), (5, 0, 5)])
    assert track[:FORECAST].tolist() == seen
    assert place_at(track, 2.0) == pytest.approx((-0.9, 0))


def test_well_formed_nonsense_breaks_no_cycle_and_no_limit():
    random, me = np.random.default_rng(0), standing("a", 1.0)
    me.configure(control_backups=100)
    me.set_goal((7.0, 2.0))
    for cycle in range(1, 80):
        rows = int(random.choice([0, 1, 2, 30]))
        numbers = {
            name: kind(random.choice([low, high, min(max(random.uniform(0, 2), low), high)]))
            for name, (kind, low, high) in NUMBERS.items()
        }
        numbers |= {"sender": cycle % 4, "sequence": cycle, "map_id": me.intent().map_id}
        numbers |= {"cleared": rows // 3, "claimed": rows // 2, "ends": rows > 0 and cycle % 3 > 0}
        route = random.uniform(0, 4, 3) + random.normal(0, 0.3, (rows, 3)).cumsum(axis=0)
        times = 0, 10.0 ** random.integers(-9, 3)
        trajectory = np.column_stack((random.uniform(0, 4, (2, 2)), times))
        names = tuple(random.choice(["a", "b"], 2).tolist())
        me.hear(Intent(names[0], trajectory=trajectory, route=route, waiting_for=names, **numbers))
        command = me.step(cycle / 5, (1.0, 2.0, 0.0))
        assert "internal" not in command.reason and command.velocity.speed <= 0.5
        if command.state == "failed":  # it has not moved
            me.set_goal((7.0, 2.0))
