"""The closed-loop benchmarks must notice a navigator that does wrong."""

import math
from pathlib import Path

import numpy as np
import pytest

from rtdp_planner import Navigator
from rtdp_planner.drive.velocity import Velocity
from rtdp_planner.mapping.bundled import bundled_map
from rtdp_planner.navigation.command import Command


@pytest.fixture
def always(monkeypatch):
    """Call it with a command, for the name of a navigator that gives no other."""
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2])
    from benchmarks import closed_loop, closed_loop_soak, people

    def register(command):
        def make(grid, **given):
            navigator = Navigator(grid, **given)
            navigator.step = lambda time: command
            return navigator

        monkeypatch.setitem(closed_loop.NAVIGATORS, "always", make)
        return "always"

    monkeypatch.setattr(closed_loop_soak, "LONGEST", 12.0)
    monkeypatch.setattr(people, "LONGEST", 12.0)
    return register


@pytest.mark.parametrize(
    ("command", "flags"),
    [
        (Command("following", "", velocity=Velocity(5.0)), (True, True, False)),
        (Command("waiting", "for ever"), (False, True, False)),
        (Command("arrived", "so it says"), (False, False, True)),
        (Command("failed", ""), (False, False, True)),
        (Command("failed", "with a reason"), (False, False, False)),
    ],
)
def test_the_soak_tells_contacts_stalls_and_untruths_apart(always, command, flags):
    from benchmarks.closed_loop_soak import faulty_trip

    outcome, _ = faulty_trip(bundled_map("small_warehouse"), 1, always(command))
    assert (outcome.touched, outcome.unended, outcome.untruthful) == flags


@pytest.mark.parametrize(("speed", "counts"), [(0.0, (4, 0)), (1.0, (1, 1))])
def test_a_crossing_counts_each_person_once_and_not_newcomers(always, tmp_path, speed, counts):
    """In the middle stand one person for good, and others for under a second each.

    For the robot that stays in its corner, four more walk laps through all the corners.
    """
    from benchmarks import people

    lap = [(0, 0), (4, 0), (4, 4), (0, 4)]
    rows = [(0, 9, 2, 2), (1450, 9, 2, 2), (0, 8, 0, 0), (1, 8, 4, 4)]
    rows += [(25 * k + 20 * end, 10 + k, 2, 2) for k in range(58) for end in (0, 1)]
    if not speed:
        rows += [(50 * k, who, *lap[(k + who) % 4]) for who in range(4) for k in range(30)]
    np.savetxt(tmp_path / "laps.txt", rows)
    name = always(Command("following", "", velocity=Velocity(speed)))
    outcome, trip = people.crossing(tmp_path / "laps.txt", 0, name)
    assert outcome.straight == pytest.approx(math.hypot(4, 4))
    assert (outcome.contacts, outcome.moving) == counts
    assert sum(contact.kind == "person" for contact in trip.robot.contact_log) > counts[0]
